"""CDNA 3: gfx9 without graphics, and with matrix instructions and accumulator registers."""

from waveproof.specs.gcn.encoding import formats as E
from waveproof.specs.gcn.encoding import symbols as S
from waveproof.specs.gcn.encoding.formats import bits, changed
from waveproof.specs.gcn.isa import instruction as R
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.generations import gfx9
from waveproof.specs.gcn.isa.generations.cdna import (
    DGEMM,
    SGEMM,
    XDL,
    Timing,
    dense,
    matrix_hazards,
    read_or_kept,
)
from waveproof.specs.gcn.isa.generations.gfx9 import GFX9
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import citations as C
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.caches import PLAIN, CachePolicy, Level, MemoryModel
from waveproof.specs.gcn.timing.citations import Citation
from waveproof.specs.gcn.timing.footprint import Footprint, register_bits
from waveproof.specs.gcn.timing.hazard_rows import (
    FP8_TO_F32,
    VALU_WRITES_SCALAR,
    WIDE_STORE,
    Doubt,
    Pair,
    Side,
    operands,
    states,
    vectors_used,
    wide_store_data,
    writes,
)

_WHOLE_WORD, _DESTINATION_HALF, _DESTINATION_BYTE = 6, 8, 12

# The types of a result and of its inputs.
_HALVES = (("f32", "f16"), ("f32", "bf16"))
_BYTES = (("i32", "i8"), *(("f32", f"{a}_{b}") for a in ("fp8", "bf8") for b in ("fp8", "bf8")))


def _xdl(size: str, depth: int, blocks: str = "") -> tuple[str, ...]:
    """The instructions of one shape, whose `depth` is that for inputs of 16 bits."""
    if blocks:
        return dense(*(f"{d}_{size}x{depth}_{blocks}_{a}" for d, a in (*_HALVES, ("i32", "i8"))))
    inputs = [(d, depth, a) for d, a in _HALVES] + [(d, 2 * depth, a) for d, a in _BYTES]
    plain = dense(*(f"{d}_{size}x{k}_{a}" for d, k, a in inputs))
    return (*plain, *(f"v_smfmac_{d}_{size}x{2 * k}_{a}" for d, k, a in inputs))


def _timing(passes: int, names: tuple[str, ...]) -> Timing:
    overlapping, same = (passes + 1, passes + 1, passes + 1), 2 * (passes == 2)
    return Timing(XDL, names, passes + 3, passes + 3, overlapping, same, passes - 1, passes)


# CDNA 4 has these too.
XDL_BY_PASSES = {
    2: _xdl("4x4", 4, "16b"),
    4: _xdl("16x16", 16),
    8: _xdl("16x16", 4, "4b") + _xdl("32x32", 8),
    16: _xdl("32x32", 4, "2b"),
}
SHARED_TIMINGS = (
    Timing(SGEMM, dense("f32_4x4x1_16b_f32"), 4, 4, (0, 2, 2), 2, 0),
    Timing(SGEMM, dense("f32_16x16x1_4b_f32", "f32_16x16x4_f32"), 10, 10, (0, 8, 8), 0, 0),
    Timing(SGEMM, dense("f32_32x32x1_2b_f32", "f32_32x32x2_f32"), 18, 18, (0, 16, 16), 0, 0),
    Timing(DGEMM, dense("f64_4x4x4_4b_f64"), 6, 9, (0, 4, 4), 4, 0),
)
_XF32 = {4: dense("f32_16x16x8_xf32"), 8: dense("f32_32x32x4_xf32")}
TIMINGS = (
    *SHARED_TIMINGS,
    Timing(DGEMM, dense("f64_16x16x4_f64"), 11, 18, (0, 9, 9), 0, 0),
    *(_timing(n, names + _XF32.get(n, ())) for n, names in XDL_BY_PASSES.items()),
)


def _named_scalars(use: Footprint) -> int:
    """Exec counts only as an operand."""
    named = register_bits(use.instruction.operands)
    return use.reads & F.SCALARS & (named | F.VCC_BITS)


def _is_mask(_: Footprint, then: Footprint, clash: int) -> bool:
    """Whether the SGPRs are read only as the lane mask that is the last operand."""
    sources = then.instruction.operands[2 if then.writes & F.SCALARS else 1 : -1]
    return Trait.MASK_SOURCE in then.traits and not clash & register_bits(sources)


def _is_carry_in(first: Footprint, then: Footprint, clash: int) -> bool:
    return _is_mask(first, then, clash) and bool(then.writes & F.SCALARS)


def _partial_result(use: Footprint) -> int:
    instruction = use.instruction
    modifiers = instruction.modifiers
    if instruction.form == "sdwa":
        is_partial = (
            modifiers.get("dst_sel", 0) != _WHOLE_WORD and instruction.name not in FP8_TO_F32
        )
    else:
        selects = _DESTINATION_BYTE if Trait.STOCHASTIC in use.traits else _DESTINATION_HALF
        is_partial = bool(modifiers.get("op_sel", 0) & selects)
    return use.writes & F.VECTORS if is_partial else 0


def _packed_result(use: Footprint) -> int:
    """llc waits only where the first source has `op_sel_hi`, which is the default."""
    return use.writes & F.VECTORS if use.instruction.modifiers.get("op_sel_hi", 0) & 1 else 0


def _exec_of_whole_wave(use: Footprint) -> int:
    is_lane_access = use.instruction.name in (*_READS_LANE, "v_writelane_b32")
    return F.EXEC_BITS if is_lane_access or Trait.MATRIX in use.traits else 0


_READS_LANE = ("v_readlane_b32", "v_readfirstlane_b32")
_VALU_WRITES_VECTOR = Side(F.VALU, writes(F.VECTORS), unless=Trait.MATRIX)

# Each figure is the number of wait states that `llc-22 -mcpu=gfx942 -run-pass=post-RA-hazard-rec`
# puts between two instructions. A test holds the rows against it. CDNA 4 has them too.
SHARED_HAZARDS = (
    *gfx9.SHARED_HAZARDS,
    Pair(
        "valu-sgpr-valu",
        "a VALU instruction reads an SGPR too soon after another wrote it",
        VALU_WRITES_SCALAR,
        Side(F.VALU, _named_scalars),
        states(2),
        citation=C.CDNA3_WAIT_STATES,
        doubts=(
            Doubt(
                "it is a carry-in", _is_carry_in, C.caution("AMD's guide asks for no wait state")
            ),
            Doubt("it is the mask of a select", _is_mask, C.SHIPPED_WITHOUT),
        ),
    ),
    Pair(
        "valu-exec-whole-wave",
        "a lane access or a matrix instruction comes too soon after a VALU instruction wrote exec",
        VALU_WRITES_SCALAR,
        Side(F.VALU, _exec_of_whole_wave),
        states(4),
        citation=Citation("AMD's CDNA 3 ISA guide, sections 4.5 and 7.5"),
    ),
    Pair(
        "valu-vgpr-readlane",
        "a lane of a VGPR is read too soon after a VALU instruction wrote it",
        _VALU_WRITES_VECTOR,
        Side(F.VALU, operands(1), names=_READS_LANE),
        states(1),
        citation=C.CDNA3_WAIT_STATES,
    ),
    Pair(
        "transcendental-use",
        "a VALU instruction reads the result of a transcendental too soon",
        Side(F.TRANSCENDENTAL, writes(F.VECTORS)),
        Side(F.VALU, read_or_kept, unless=Trait.TRANSCENDENTAL),
        states(1),
        citation=C.CDNA3_WAIT_STATES,
    ),
    Pair(
        "partial-result",
        "a VALU instruction uses a VGPR too soon after a result was placed in part of it",
        Side(F.VALU, _partial_result),
        Side(F.VALU, vectors_used),
        states(1),
        citation=C.CDNA3_WAIT_STATES,
    ),
    Pair(
        "packed-result",
        "a VALU instruction uses the result of a packed one too soon",
        Side(F.VALU, _packed_result, Trait.PACKED),
        Side(F.VALU, vectors_used),
        states(1),
        citation=C.SHIPPED_WITHOUT,
    ),
    Pair(
        "wide-store-data",
        "a VALU instruction overwrites the data of a store of more than 64 bits",
        WIDE_STORE,
        Side(F.VALU, writes(F.VECTORS)),
        states(2),
        citation=C.CDNA3_WAIT_STATES,
    ),
    # It was measured on gfx950. llc 22 lacks this wait.
    Pair(
        "wide-store-data",
        "a VALU instruction overwrites the data of a store of more than 64 bits",
        Side(F.VMEM, wide_store_data, Trait.BUFFER),
        Side(F.VALU, writes(F.VECTORS)),
        states(1),
        citation=C.llvm_fix(197267),
    ),
)

_OLD = GFX9.encoding.formats
_FORMATS = {name: each for name, each in _OLD.items() if name not in ("mimg", "exp", "vintrp")} | {
    **{name: changed(_OLD[name], "lds", sc1=bits(25)) for name in ("flat", "global", "scratch")},
    "mubuf": changed(_OLD["mubuf"], "tfe", sc1=bits(15)),
    "mtbuf": changed(_OLD["mtbuf"], sc1=bits(53)),
    "vop3p": changed(_OLD["vop3p"], cbsz=bits(8, 3), abid=bits(11, 4), blgp=bits(61, 3)),
}

# "Memory Model GFX942" in LLVM 22's AMDGPUUsage, without `tg_split`, as llc 22 writes it.
_GROUP, _AGENT, _SYSTEM = CachePolicy(glc=1), CachePolicy(sc1=1), CachePolicy(glc=1, sc1=1)
_MAINTAINED = ("buffer_inv",), ("buffer_wbl2",)

SINCE_CDNA2 = (
    GFX9.features & ~Feature.GRAPHICS
    | Feature.ACCUMULATORS
    | Feature.UNIFIED_VGPR_FILE
    | Feature.ALIGNED_VGPRS
    | Feature.PACKED_ITEM_IDS
    | Feature.KERNARG_PRELOAD
    | Feature.TG_SPLIT
    | Feature.SRAMECC
)

GFX942 = InstructionSet(
    name="gfx942",
    parent=None,
    title="CDNA 3",
    features=SINCE_CDNA2
    | Feature.AGENT_REMOTE_ATOMICS
    | Feature.ARCHITECTED_SCRATCH
    | Feature.SCRATCH_WITHOUT_ADDRESS
    | Feature.FP8_VOP1_BUG
    | Feature.WIDE_DPP
    | Feature.FULL_COUNTER_STALLS
    | Feature.NO_GDS,
    encoding=GFX9.encoding._replace(
        formats=_FORMATS, scratch_has_vaddr=bits(13), padding=(E.S_NOP, 64, 16)
    ),
    symbols=GFX9.symbols._replace(
        registers={name: n for name, n in GFX9.symbols.registers.items() if n != R.LDS_DIRECT},
        hardware_registers={**GFX9.symbols.hardware_registers, 20: "HW_REG_XCC_ID"}
        | S.prefixed("HW_REG_SQ_PERF_SNAPSHOT_", 21, "DATA", "DATA1", "PC_LO", "PC_HI"),
        dpp_controls={**GFX9.symbols.dpp_controls}
        | S.numbered(S.ROW_BROADCAST, "row_newbcast:", range(16)),
        vector_modifiers={"glc": "sc0", "slc": "nt"},
        aliases={f"v_accvgpr_{name}": f"v_accvgpr_{name}_b32" for name in ("read", "write")}
        | {**GFX9.symbols.aliases},
    ),
    counters=GFX9.counters,
    hazards=(*SHARED_HAZARDS, *matrix_hazards(TIMINGS, C.CDNA3_MATRICES)),
    memory_model=MemoryModel(
        group=Level(True, _GROUP, _GROUP, PLAIN, (), (), PLAIN),
        agent=Level(False, _AGENT, _AGENT, PLAIN, *_MAINTAINED, _AGENT),
        system=Level(False, _SYSTEM, _SYSTEM, _AGENT, *_MAINTAINED, _SYSTEM),
        volatile=(_SYSTEM, _SYSTEM),
        nontemporal=(CachePolicy(slc=1), CachePolicy(slc=1)),
        stronger={},
    ),
    barrier=GFX9.barrier._replace(drained=()),
    scc_of_equal_maximum=(True, False),
)
