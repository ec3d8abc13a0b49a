"""CDNA 2: the registers of CDNA 3, with the scratch memory, the images and the caches of gfx9."""

from dataclasses import replace

from waveproof.specs.gcn.encoding.formats import bits, changed
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.generations.cdna import (
    DGEMM,
    MEMORY,
    XDL,
    Timing,
    dense,
    matrix_hazards,
)
from waveproof.specs.gcn.isa.generations.gfx9 import GFX9
from waveproof.specs.gcn.isa.generations.gfx942 import GFX942, SINCE_CDNA2
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import citations as C
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.hazard_rows import (
    VALU_WRITES_SCALAR,
    Limit,
    Pair,
    Side,
    fixed,
    reads,
    states,
    writes,
)


def _xdl(passes: int, *shapes: str) -> Timing:
    overlapping = passes, passes, passes + 1
    return Timing(XDL, dense(*shapes), passes + 3, passes + 3, overlapping, 0, passes - 1)


def _shapes(size: str, blocks: str, depth: int = 0) -> list[str]:
    """Those of several blocks, and those of one, whose `depth` is that for f32."""
    several = [f"f32_{size}x1_{blocks}_f32", f"f32_{size}x2bf16", f"i32_{size}x4_{blocks}_i8"]
    several += [f"f32_{size}x4_{blocks}_{half}" for half in ("f16", "bf16")]
    one = [f"f32_{size}x{depth}_f32", f"f32_{size}x{2 * depth}bf16", f"i32_{size}x{4 * depth}i8"]
    one += [f"f32_{size}x{4 * depth}_{half}" for half in ("f16", "bf16")]
    return several + one * bool(depth)


_TIMINGS = (
    _xdl(2, *_shapes("4x4", "16b")),
    _xdl(8, *_shapes("16x16", "4b", 4)),
    _xdl(16, *_shapes("32x32", "2b", 2)),
    Timing(DGEMM, dense("f64_4x4x4_4b_f64"), 6, 9, (0, 0, 4), 4, 0),
    Timing(DGEMM, dense("f64_16x16x4_f64"), 11, 18, (0, 0, 9), 0, 0),
)
_HAZARDS = (
    *GFX9.hazards,
    Pair(
        "valu-exec-whole-wave",
        "a matrix instruction comes too soon after a VALU instruction wrote exec",
        VALU_WRITES_SCALAR,
        Side(F.VALU, fixed(F.EXEC_BITS), Trait.MATRIX),
        states(4),
        citation=C.CDNA2_MATRICES,
    ),
    Pair(
        "double-matrix-between",
        "a matrix instruction on doubles hides a VALU result from the memory instruction after it",
        Side(F.VALU, writes(F.VECTORS), unless=Trait.MATRIX),
        Side(MEMORY, reads(F.VECTORS)),
        (Limit(F.ANY, 2), Limit(F.DOUBLE_MATRIX, 2)),
        excused=lambda first, then, between: not between[1],
        citation=C.ERRATUM,
    ),
    *matrix_hazards(_TIMINGS, C.CDNA2_MATRICES),
)

_OLD = GFX9.encoding.formats
# The modifiers of an image are written in the order of their format.
_AFTER_SCC = {name: _OLD["mimg"].modifiers[name] for name in ("a16", "lwe", "da", "d16")}
_IMAGE = changed(_OLD["mimg"], "tfe", *_AFTER_SCC, sc1=bits(7))
_FORMATS = {name: each for name, each in _OLD.items() if name not in ("exp", "vintrp")} | {
    **{name: changed(_OLD[name], sc1=bits(25)) for name in ("flat", "global", "scratch")},
    **{name: GFX942.encoding.formats[name] for name in ("mubuf", "mtbuf", "vop3p")},
    "mimg": replace(_IMAGE, modifiers=_IMAGE.modifiers | _AFTER_SCC),
}
# "Memory Model GFX90A" in LLVM 22's AMDGPUUsage, without `tg_split`, as llc 22 writes it.
_SYSTEM = GFX9.memory_model.agent._replace(
    invalidate=("buffer_invl2", "buffer_wbinvl1_vol"), write_back=("buffer_wbl2",)
)

GFX90A = InstructionSet(
    name="gfx90a",
    parent=GFX942,
    title="CDNA 2",
    features=SINCE_CDNA2
    | Feature.WIDE_DPP
    | Feature.NO_GDS
    | Feature.FLUSHING_ATOMICS
    | Feature.LAST_SHIFT_DISTANCE_BUG,
    encoding=GFX942.encoding._replace(formats=_FORMATS, scratch_has_vaddr=None),
    symbols=GFX942.symbols._replace(
        hardware_registers=GFX9.symbols.hardware_registers, vector_modifiers={"sc1": "scc"}
    ),
    counters=GFX9.counters,
    hazards=_HAZARDS,
    memory_model=GFX9.memory_model._replace(system=_SYSTEM),
    barrier=GFX942.barrier,
    scc_of_equal_maximum=GFX9.scc_of_equal_maximum,
)
