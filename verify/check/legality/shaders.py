"""Check a PAL shader's registers against the note, which stands in for a descriptor."""

from collections.abc import Iterable, Iterator

from waveproof.specs.gcn.abi.descriptor import reserved_sgprs
from waveproof.specs.gcn.abi.pal_stages import Pipeline
from waveproof.specs.gcn.isa import limits
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import FLAT_SCRATCH, Constant, Instruction
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.footprint import Footprint
from waveproof.specs.objects.model import CodeObject, Descriptor, LoadedKernel
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.verdict import Status

_RELOCATABLE = ("s_mov_b32", "v_mov_b32", "s_add_i32", "s_add_u32", "s_addc_u32")


def check_shader(paths: Paths, code: CodeObject, shader: LoadedKernel, report: Report) -> None:
    if shader.entry + shader.size in paths.code:
        report.note("runs-on", "the shader does not end, but runs on into the code after it")
    for use in paths.code.values() if code.open_words else ():
        _check_open_words(use.instruction, code.open_words, report)
    pipeline = Pipeline(code.metadata)
    for stage in pipeline.stages_of(shader.name, is_alone=len(code.kernels) == 1):
        launch = pipeline.launch(stage, shader.target)
        for rule, message in (
            shortfalls(paths.code.values(), launch, shader.target) if launch else ()
        ):
            report.add(rule, message)


def _check_open_words(instruction: Instruction, places: list[int], report: Report) -> None:
    """Whatever the driver puts in a literal, the instruction stays the same in other ways."""
    start, last = instruction.address, instruction.address + instruction.size - 4
    has_literal = last > start and instruction.name in _RELOCATABLE
    has_literal &= any(isinstance(operand, Constant) for operand in instruction.operands)
    if any(start - 4 < at < last + 4 and not (has_literal and at == last) for at in places):
        message = f"a relocation changes {report.cite(instruction)}"
        report.add("relocation", message, start, Status.UNKNOWN)


def shortfalls(
    code: Iterable[Footprint], launch: Descriptor, target: Target
) -> Iterator[tuple[str, str]]:
    """A rule and a message for each thing of which the launch has too little, or asks too much."""
    used = written = 0
    for use in code:
        used, written = used | use.reads | use.writes, written | use.writes
    needed = {"vgpr": ((used & F.VECTORS) >> F.FIRST_VGPR).bit_length()}
    if target.has(Feature.ALLOCATED_SGPRS):  # on later chips a wave gets every SGPR
        # Every flat access reads flat_scratch, which matters only once it is set up.
        reserved = reserved_sgprs({"reserve_flat_scratch": written >> FLAT_SCRATCH & 3}, target)
        needed["sgpr"] = (used & (1 << target.chip.sgprs) - 1).bit_length() + reserved
    yield from limits.excesses(launch, 0, target)
    for file, count in needed.items():
        if count > (given := launch.get(f"next_free_{file}", count)):
            message = f"the code needs {count} {file.upper()}s, but the note asks for {given}"
            yield f"{file}-count", message
