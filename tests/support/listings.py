"""Short listings, as blocks for the late passes and as code objects for the check."""

from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.backend.mc.asm import parse_instructions
from waveproof.specs.gcn.abi.descriptor import complete
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.encoding.syntax import show
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.verify.check.legality import check_kernel
from waveproof.verify.check.verdict import Status, ruled

GFX900 = Target(CHIPS["gfx900"], 64)
GFX90A = Target(CHIPS["gfx90a"], 64)
GFX942 = Target(CHIPS["gfx942"], 64)
GFX950 = Target(CHIPS["gfx950"], 64)
GENERIC_CDNA = Target(CHIPS["gfx9-4-generic"], 64)
GFX1030 = Target(CHIPS["gfx1030"], 32)
GFX1100 = Target(CHIPS["gfx1100"], 32)
GFX1100_WAVE64 = Target(CHIPS["gfx1100"], 64)
GFX1151 = Target(CHIPS["gfx1151"], 32)
GFX1201 = Target(CHIPS["gfx1201"], 32)
TARGETS = (GFX900, GFX1030, GFX1100, GFX1100_WAVE64)


def target_id(value):
    return f"{value.chip.name}w{value.wave_size}" if isinstance(value, Target) else None


def blocks_of(text, target):
    """Statements are separated by `|` or by lines. A label is a statement of its own."""
    blocks, jumps = [CodeBlock("entry", [])], {}
    for statement in filter(None, map(str.strip, text.replace("|", "\n").splitlines())):
        if statement.endswith(":"):
            blocks.append(CodeBlock(statement[:-1], []))
            continue
        name, _, label = statement.partition(" ")
        is_branch = "branch" in name
        blocks[-1].instructions += parse_instructions(
            f"{name} 0" if is_branch else statement, target
        )
        if is_branch or name == "s_endpgm":
            blocks[-1].falls_through = name.startswith("s_cbranch")
            jumps[blocks[-1]] = label
            blocks.append(CodeBlock("", []))
    for block, label in jumps.items():
        block.target = next(b for b in blocks if b.label == label) if label else None
    return blocks


def lines_of(blocks, target):
    return [show(i, target) for block in blocks for i in block.instructions]


def image_of(blocks, target):
    starts, size = {}, 0
    for block in blocks:
        starts[block] = size
        size += sum(len(encode(instruction, target)) for instruction in block.instructions)
    image = b""
    for block in blocks:
        for instruction in block.instructions:
            if "branch" in instruction.name:
                instruction.operands = ((starts[block.target] - len(image) - 4) // 4,)
            image += encode(instruction, target)
    return image


def object_of(image, target, metadata=None, **fields):
    """One kernel, `k`. Its descriptor allows everything that `fields` does not limit."""
    roomy = {
        "next_free_vgpr": 256,
        "next_free_sgpr": target.chip.sgprs,
        "user_sgpr_count": 15,
        "group_segment_fixed_size": 65536,
    }
    if target.has(Feature.ACCUMULATORS):
        roomy |= {"next_free_vgpr": 512, "accum_offset": 256}
    descriptor = complete(roomy | fields, target)
    kernel = LoadedKernel("k", target, 0, len(image), descriptor, metadata or {})
    return CodeObject(target.chip, 6, image, [range(len(image))], [], {"k": kernel}, {})


def verdict_on(code, target, metadata=None, strict=True, **fields):
    """`code` is text, blocks or bytes."""
    blocks = blocks_of(code, target) if isinstance(code, str) else code
    image = code if isinstance(code, bytes) else image_of(blocks, target)
    return ruled(check_kernel(object_of(image, target, metadata, **fields), "k"), strict)


def faults(code, target, metadata=None, **fields):
    findings = verdict_on(code, target, metadata, **fields).findings
    return [finding for finding in findings if finding.status != Status.PROVED]


def rules(code, target, metadata=None, **fields):
    return [finding.rule for finding in faults(code, target, metadata, **fields)]
