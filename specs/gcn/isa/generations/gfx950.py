"""CDNA 4: CDNA 3 with a wider matrix unit, floats of 4 and 6 bits, and more ways into LDS."""

from collections.abc import Callable
from dataclasses import replace

from waveproof.specs.gcn.encoding.formats import Field, Format, bits, changed
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.generations.cdna import (
    DGEMM,
    XDL,
    Timing,
    dense,
    matrix_hazards,
    timed_hazards,
)
from waveproof.specs.gcn.isa.generations.gfx942 import (
    GFX942,
    SHARED_HAZARDS,
    SHARED_TIMINGS,
    TIMINGS,
    XDL_BY_PASSES,
)
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import citations as C
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.footprint import Footprint
from waveproof.specs.gcn.timing.hazard_rows import (
    VALU_WRITES_SCALAR,
    Pair,
    Side,
    fixed,
    reads,
    states,
    vectors_used,
    writes,
)

_LAST_BYTE_FORMAT = 1  # as `cbsz` and `blgp` number the formats of the factors


def _doubled(size: str, depth: int) -> tuple[str, ...]:
    """The new instructions of one shape, whose `depth` is that for dense inputs of 16 bits."""
    inputs = [("f32", depth, "f16"), ("f32", depth, "bf16"), ("i32", 2 * depth, "i8")]
    pairs = [("f32", 2 * depth, f"{a}_{b}") for a in ("fp8", "bf8") for b in ("fp8", "bf8")]
    sparse = (f"v_smfmac_{d}_{size}x{2 * k}_{a}" for d, k, a in inputs + pairs)
    return (*dense(*(f"{d}_{size}x{k}_{a}" for d, k, a in inputs)), *sparse)


def _has_bytes(use: Footprint) -> bool:
    formats = (use.instruction.modifiers.get(name, 0) for name in ("cbsz", "blgp"))
    return min(formats) <= _LAST_BYTE_FORMAT


def _xdl(
    passes: int, names: tuple[str, ...], when: Callable[[Footprint], bool] | None = None
) -> Timing:
    if passes == 2:
        return Timing(XDL, names, 5, 5, (4, 3, 3), 2, 1, passes)
    overlapping = passes + 2, passes + 2, passes + 2
    return Timing(XDL, names, passes + 4, passes + 4, overlapping, 0, passes - 1, passes, when)


def _mixed(passes: int, shape: str) -> tuple[Timing, Timing]:
    """A factor of 8 bits doubles the passes."""
    names = dense(f"f32_{shape}_f8f6f4", f"scale_f32_{shape}_f8f6f4")
    return _xdl(passes, names, lambda use: not _has_bytes(use)), _xdl(2 * passes, names, _has_bytes)


# Those that CDNA 3 has too.
_KEPT_TIMINGS = (
    *SHARED_TIMINGS,
    Timing(DGEMM, dense("f64_16x16x4_f64"), 19, 18, (0, 17, 17), 0, 0, overwritten=11),
    *(_xdl(passes, names) for passes, names in XDL_BY_PASSES.items()),
)
_TIMINGS = (
    *_KEPT_TIMINGS,
    _xdl(4, _doubled("16x16", 32)),
    _xdl(8, _doubled("32x32", 16)),
    *_mixed(4, "16x16x128"),
    *_mixed(8, "32x32x64"),
)

_SWAP = Trait.PERMUTES | Trait.SWAPS
_TO_BYTES = (
    *(f"v_cvt_{way}_{kind}_f32" for way in ("pk", "sr") for kind in ("fp8", "bf8")),
    *(
        f"v_cvt_scalef32_{way}_{kind}_{source}"
        for way in ("pk", "sr")
        for kind in ("fp8", "bf8")
        for source in ("f32", "f16", "bf16")
    ),
)
_HAZARDS = (
    *SHARED_HAZARDS,
    Pair(
        "valu-exec-permlane",
        "lanes are swapped too soon after a VALU instruction wrote exec",
        VALU_WRITES_SCALAR,
        Side(F.VALU, fixed(F.EXEC_BITS), _SWAP),
        states(4),
        citation=C.CDNA4_WAIT_STATES,
    ),
    Pair(
        "valu-vgpr-permlane",
        "the lanes of a VGPR are swapped too soon after a VALU instruction wrote it",
        Side(F.VALU, writes(F.VECTORS), unless=Trait.MATRIX),
        Side(F.VALU, reads(F.VECTORS), _SWAP),
        states(2),
        citation=C.CDNA4_WAIT_STATES,
    ),
    Pair(
        "partial-result",
        "a VALU instruction uses a VGPR too soon after 4-bit floats were placed in it",
        Side(F.VALU, writes(F.VECTORS), Trait.NIBBLES),
        Side(F.VALU, vectors_used),
        states(1),
        citation=C.llvm_fix(118589),
    ),
    Pair(
        "partial-result",
        "two conversions in a row write parts of one VGPR",
        Side(F.VALU, writes(F.VECTORS), names=_TO_BYTES),
        Side(F.VALU, writes(F.VECTORS), names=_TO_BYTES),
        states(1),
        citation=C.disputed("AMD's CDNA 4 ISA guide, section 7.3, asks this; llc does not wait"),
    ),
    *matrix_hazards(_TIMINGS, C.CDNA4_MATRICES),
)

_OLD = GFX942.encoding.formats


def _in_second_half(field: Field) -> Field:
    return field._replace(pieces=tuple((low + 64, width) for low, width in field.pieces))


# Two VOP3P instructions as one. The first has the scales, and the second has `abid` set.
_SCALED = Format(
    prefix=0xD3AC0000 | (_OLD["vop3p"].prefix | 1 << 11) << 64,
    prefix_mask=0xFFFF0000 | (_OLD["vop3p"].prefix_mask | 15 << 11) << 64,
    size=16,
    opcode=_in_second_half(_OLD["vop3p"].opcode),
    operands={name: _in_second_half(at) for name, at in _OLD["vop3p"].operands.items()}
    | {"scale0": bits(32, 9), "scale1": bits(41, 9)},
    modifiers={"op_sel": bits(11, 2), "op_sel_hi": bits(59, 2)}
    | {name: _in_second_half(_OLD["vop3p"].modifiers[name]) for name in ("cbsz", "blgp")},
    filler=(Field(((13, 2), (50, 9))), 0),
)
_TRUTH_TABLE = Field(((61, 3), (8, 3), (59, 2)))
_FORMATS = {"vop3px": _SCALED, **_OLD} | {
    "vop3": changed(_OLD["vop3"], bitop3=_TRUTH_TABLE, fi=bits(11), bound_ctrl=bits(12))
}

GFX950 = replace(
    GFX942,
    name="gfx950",
    parent=GFX942,
    title="CDNA 4",
    features=GFX942.features
    | Feature.OCP_BYTE_FLOATS
    | Feature.SCALED_CONVERSIONS
    | Feature.WIDE_LDS_LOADS,
    encoding=GFX942.encoding._replace(formats=_FORMATS),
    hazards=_HAZARDS,
)


def _of_both(timings: tuple[Timing, ...]) -> list[Timing]:
    lacking = ("fp8", "bf8", "xf32")
    return [t._replace(names=tuple(n for n in t.names if not n.endswith(lacking))) for t in timings]


# What both CDNA 3 and CDNA 4 run. It has no floats of 8 bits, since their formats differ.
_ON_CDNA4 = C.disputed("gfx950 needs this, by AMD's CDNA 4 ISA guide; llc waits as for gfx942")
GFX9_4_GENERIC = replace(
    GFX942,
    name="gfx9_4_generic",
    parent=GFX942,
    hazards=(
        *SHARED_HAZARDS,
        *matrix_hazards(_of_both(TIMINGS), C.CDNA3_MATRICES),
        *timed_hazards(_of_both(_KEPT_TIMINGS), _ON_CDNA4),
    ),
)
