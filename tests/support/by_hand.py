"""Kernels whose code and witness are written by hand, so that no compiler stands in the way.

In a listing, `cut BLOCK: v2 = TERM & ...` is a cut, and `@N` or `@N+SHIFT` after an instruction
says that it carries out the kernel's Nth access or collective.
A term is Python, with `r[N]` for the Nth root
that the kernel defines. Every kernel starts with `in` in s[4:5], `out` in s[6:7], the work-item's
number in v0 and four times that in v1, and every cut says so.
"""

import re

from waveproof.backend.mc.asm import parse_instructions
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Access, Collective, results
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.specs.terms import build as T
from waveproof.specs.witness import Covers, Cut, Holds, KernelWitness, Location
from waveproof.verify.check.gcn import check_kernel
from waveproof.verify.check.verdict import Status

GFX1100 = Target(CHIPS["gfx1100"], 32)

_IR = """
{globals}
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
{body}
}}
"""
_PROLOGUE = "{load} s[4:7], s[0:1], 0\nv_lshlrev_b32 v1, 2, v0\ns_waitcnt lgkmcnt(0)\n"
_ITEM = T.zext(inputs.ITEM_ID[0], 32)
_KEPT = (
    Holds(Location("v", 0), _ITEM),
    Holds(Location("v", 1), T.shl(_ITEM, 2)),
    *(Holds(Location("s", 4 + n), inputs.segment_word("kernarg", 4 * n)) for n in range(4)),
)


def kernel_of(body):
    lines = body.replace("global", "ptr addrspace(1)").strip().splitlines()
    variables = "\n".join(line for line in lines if line.lstrip().startswith("@"))
    rest = "\n".join(line for line in lines if not line.lstrip().startswith("@"))
    text = _IR.format(globals=variables.replace("LDS", "addrspace(3) global"), body=rest)
    return read_module(text).kernels[0]


def _holds(text, kernel):
    roots = [
        root
        for block in kernel.blocks
        for root in (
            *(phi.result for phi in block.phis),
            *(each for statement in block.statements for each in results(statement)),
        )
    ]
    for claim in filter(str.strip, text.split("&")):
        kind, number, term = re.fullmatch(r" *([a-z]+)(\d+) = (.*)", claim).groups()
        yield Holds(Location(kind, int(number)), eval(term, {**vars(T), "r": roots, "t": _ITEM}))


def build(body, listing, target=GFX1100, layout=(), **fields):
    """The arguments of `check_kernel`. `layout` has the offset of each object in turn."""
    kernel = kernel_of(body)
    statements = [each for block in kernel.blocks for each in block.statements]
    accesses = [each.number for each in statements if isinstance(each, Access | Collective)]
    names = [block.name.lstrip("%") for block in kernel.blocks]
    load = opcodes.lookup("s_load_b128", target).spelling
    listing = _PROLOGUE.format(load=load) + listing
    lines = [line.strip() for line in listing.splitlines() if line.strip()]
    plain = "\n".join(line.partition("@")[0] for line in lines if not line.startswith("cut "))
    image = b"".join(encode(inst, target) for inst in parse_instructions(plain, target))
    addresses = [inst.address for inst in parse_instructions(plain, target)]

    witness = KernelWitness(
        layout={o.name: at for o, at in zip(kernel.objects, layout, strict=True)}
    )
    for line in lines:
        if cut := re.fullmatch(r"cut (\w+):(.*)", line):
            holds = (*_KEPT, *_holds(cut[2], kernel))
            witness.cuts.append(Cut(addresses[0], names.index(cut[1]), holds))
        elif not line.endswith(":"):
            covers = re.findall(r"@(\d+)([+-]\d+)?", line)
            found = tuple(Covers(accesses[int(n)], int(shift or 0)) for n, shift in covers)
            witness.covers[addresses.pop(0)] = found

    used = [inputs.segment_word("kernarg", 0)]
    uses_scratch = "private_segment_fixed_size" in fields
    descriptor = hsa.describe_kernel(kernel, target, used, uses_scratch=uses_scratch) | fields
    metadata = hsa.kernel_metadata(kernel, target, descriptor, used)
    loaded = LoadedKernel("k", target, 0, len(image), descriptor, metadata)
    code = CodeObject(target.chip, 6, image, [range(len(image))], [], {"k": loaded}, {})
    return kernel, code, witness


def outcome(kernel, code, witness):
    """`proved`, or the rule and the message of the finding."""
    verdict = check_kernel(kernel, code, witness)
    if verdict.status == Status.PROVED:
        return "proved"
    (finding,) = verdict.findings
    return f"{verdict.status} {finding.rule}: {finding.message}"


def edited(text, old, new):
    assert old in text
    return text.replace(old, new, 1)
