"""Check a PAL shader's registers against the note, which stands in for a descriptor."""

from collections.abc import Iterable, Iterator

from waveproof.specs.gcn import footprint as F
from waveproof.specs.gcn.chips import Target
from waveproof.specs.gcn.footprint import Footprint
from waveproof.specs.gcn.instruction import FLAT_SCRATCH
from waveproof.specs.objects.descriptor import reserved_sgprs
from waveproof.specs.objects.model import CodeObject, Descriptor, LoadedKernel
from waveproof.specs.objects.pal_stages import Pipeline
from waveproof.verify.legality.gcn.paths import Paths
from waveproof.verify.legality.gcn.report import Report


def check_shader(paths: Paths, code: CodeObject, shader: LoadedKernel, report: Report) -> None:
    if shader.entry + shader.size in paths.code:
        report.note("runs-on", "the shader does not end, but runs on into the code after it")
    pipeline = Pipeline(code.metadata)
    for stage in pipeline.stages_of(shader.name, is_alone=len(code.kernels) == 1):
        launch = pipeline.launch(stage, shader.target)
        for rule, message in (
            shortfalls(paths.code.values(), launch, shader.target) if launch else ()
        ):
            report.add(rule, message)


def shortfalls(
    code: Iterable[Footprint], launch: Descriptor, target: Target
) -> Iterator[tuple[str, str]]:
    """A rule and a message for each register file of which the launch provides too little."""
    used = 0
    for use in code:
        used |= use.reads | use.writes
    needed = {"vgpr": ((used & F.VECTORS) >> F.FIRST_VGPR).bit_length()}
    if target.has("flat_scratch_register"):  # on later chips a wave gets every SGPR
        reserved = reserved_sgprs({"reserve_flat_scratch": used >> FLAT_SCRATCH & 3}, target)
        needed["sgpr"] = (used & (1 << target.chip.sgprs) - 1).bit_length() + reserved
    for file, count in needed.items():
        if count > (given := launch.get(f"next_free_{file}", count)):
            message = f"the code needs {count} {file.upper()}s, but the note asks for {given}"
            yield f"{file}-count", message
