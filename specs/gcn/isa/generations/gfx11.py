"""RDNA 3 and RDNA 3.5."""

from dataclasses import replace

from waveproof.specs.gcn.encoding import formats as E
from waveproof.specs.gcn.encoding import symbols as S
from waveproof.specs.gcn.encoding.formats import bits, changed, flags, new_format, vgpr
from waveproof.specs.gcn.isa import instruction as R
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.generations.gfx10 import GFX10
from waveproof.specs.gcn.isa.instruction import EXECZ, VCCZ, Instruction, Operand, Register
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import citations as C
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.caches import CachePolicy
from waveproof.specs.gcn.timing.footprint import Footprint
from waveproof.specs.gcn.timing.hazard_rows import (
    ALWAYS,
    Doubt,
    Limit,
    Pair,
    Side,
    fixed,
    is_release,
    operands,
    reads,
    states,
    vectors_used,
    writes,
)


def _waits_by_field(first: Footprint, then: Footprint, between: tuple[int, ...]) -> bool:
    """Transcendentals finish out of turn, so with one in flight only a count of 0 is any use."""
    valus, transcendentals, _ = between
    allowed = 0 if transcendentals or first.kinds & F.TRANSCENDENTAL else valus
    return then.instruction.modifiers.get("wait_vdst", 0) <= allowed


def _reads_other_half(first: Footprint, then: Footprint, clash: int) -> bool:
    return not clash & F.sharing_a_half(first.written_halves(), then.read_halves())


def _alike_in_parity(use: Footprint) -> int:
    """The VGPRs that the halves of a dual issue read in one position, if both are even or odd."""
    first, second = use.instruction, use.instruction.second
    assert second is not None
    found = 0
    for pair in zip(_gathered(first), _gathered(second), strict=False):
        numbers = [each.first for each in pair if type(each) is Register and each.file == "v"]
        if len(numbers) == 2 and (numbers[0] - numbers[1]) % 2 == 0:
            found |= F.register_bits(pair)
    return found


def _gathered(half: Instruction) -> tuple[Operand, ...]:
    """Its first two sources. The VGPR after a literal factor is an addend."""
    return half.operands[1:3]


_HALVES = C.disputed("Mesa's README-ISA.md speaks of whole VGPRs; llc takes their halves apart")
_LDS_DIRECT_WRITES = Side(F.LDS_DIRECT, writes(F.VECTORS))
_TRANSCENDENTAL_USE = Pair(
    "transcendental-use",
    "a VALU instruction reads the result of a transcendental too soon",
    Side(F.TRANSCENDENTAL, writes(F.VECTORS)),
    Side(F.VALU, reads(F.VECTORS)),
    (Limit(F.VALU, 6), Limit(F.TRANSCENDENTAL, 2), Limit(F.DRAINS_VALU, 1)),
    F.VA_VDST,
    citation=C.RDNA3_HAZARDS,
    doubts=(Doubt("it reads the other half", _reads_other_half, _HALVES),),
)
# No distance is published. This one is the most that `va_vdst` can count.
_DUAL_INTERLOCK = Pair(
    "dual-interlock",
    "the halves of a dual issue read a fresh result and another VGPR of its parity in one position",
    Side(F.VALU, writes(F.VECTORS)),
    Side(F.DUAL, _alike_in_parity),
    (Limit(F.VALU, 15), Limit(F.DRAINS_VALU, 1)),
    F.VA_VDST,
    citation=C.disputed(
        f"{C.llvm_fix(220348).text}; what LLVM compiled before it does this throughout"
    ),
)
SINCE_RDNA3 = (
    Pair(
        "cmpx-permlane",
        "v_permlane is the first VALU instruction after v_cmpx",
        Side(F.VALU, fixed(ALWAYS), Trait.WRITES_EXEC),
        Side(F.VALU, fixed(ALWAYS), Trait.PERMUTES),
        (Limit(F.COMPUTES, 1),),
        F.COMPUTES,
        citation=C.RDNA3_HAZARDS,
    ),
    Pair(
        "valu-lds-direct",
        "an LDS direct load overwrites a VGPR in use by a VALU, and its wait_vdst is too high",
        Side(F.VALU, vectors_used),
        _LDS_DIRECT_WRITES,
        (Limit(F.VALU, 15), Limit(F.TRANSCENDENTAL, 15), Limit(F.DRAINS_VALU, 1)),
        F.VA_VDST,
        _waits_by_field,
        citation=C.RDNA3_HAZARDS,
    ),
    Pair(
        "memory-lds-direct",
        "an LDS direct load overwrites a VGPR in use by a memory instruction",
        Side(F.VMEM | F.DS, vectors_used),
        _LDS_DIRECT_WRITES,
        (Limit(F.VALU | F.EXPORT | F.VM_VSRC, 1),),
        F.VM_VSRC,
        citation=C.RDNA3_HAZARDS,
    ),
    Pair(
        "wmma-source",
        "a WMMA reads the result of the one before as matrix A or B",
        Side(F.VALU, writes(F.VECTORS), Trait.MATRIX),
        Side(F.VALU, operands(1, 2), Trait.MATRIX),
        (Limit(F.VALU, 1),),
        F.VALU,
        citation=C.llvm_fix(76143),
    ),
    Pair(
        "release-without-nop",
        "the message that frees the VGPRs does not follow an s_nop",
        Side(F.ANY, lambda use: ALWAYS * (use.instruction.name != "s_nop")),
        Side(F.MESSAGE, lambda use: ALWAYS * is_release(use), names=("s_sendmsg",)),
        states(1),
        citation=C.ERRATUM,
    ),
)

_OLD = GFX10.encoding.formats
_VOP3 = {n: at for n, at in _OLD["vop3"].operands.items() if n not in ("attribute", "parameter")}
_VINTERP = {"neg": bits(61, 3), "op_sel": bits(11, 4), "clamp": bits(15), "wait_exp": bits(8, 3)}
_LDSDIR = {"vdst": vgpr(0), "attribute": bits(8, 8)}
_TYPED = flags(idxen=55, offen=54) | {"offset": bits(0, 12)} | flags(glc=14, slc=12, dlc=13)
_MIMG = _OLD["mimg"].operands | {"ssamp": bits(58, 5, shift=2)}
_IMAGE = {"dmask": bits(8, 4), "dim": bits(2, 3)}
_IMAGE |= flags(unorm=7, glc=14, slc=12, dlc=13, r128=15, a16=16, tfe=53, lwe=54, d16=17)
_FORMATS = {name: each for name, each in _OLD.items() if name != "vintrp"} | {
    "smem": changed(_OLD["smem"], glc=bits(14), dlc=bits(13)),
    "vop3": replace(changed(_OLD["vop3"], "high"), operands=_VOP3),
    "vinterp": new_format("110011010", 8, bits(16, 7), _OLD["vop3p"].operands, _VINTERP),
    "ldsdir": new_format("11001110", 4, bits(20, 2), _LDSDIR, {"wait_vdst": bits(16, 4)}),
    **E.flat_formats(13, bits(16, 2), flags(glc=14, slc=15, dlc=13)),
    "mubuf": replace(_OLD["mubuf"], modifiers=_TYPED | flags(tfe=53)),
    "mtbuf": replace(_OLD["mtbuf"], opcode=bits(15, 4), modifiers=_OLD["mtbuf"].modifiers | _TYPED),
    "mimg": replace(_OLD["mimg"], opcode=bits(18, 8), operands=_MIMG, modifiers=_IMAGE),
    "exp": changed(_OLD["exp"], "compr", "vm", row_en=bits(13)),
}

_NAMES = GFX10.symbols
_LOST_SOURCES = (VCCZ, EXECZ, R.LDS_DIRECT, R.POPS_EXITING_WAVE_ID)
_LOST_FORMATS = {f"{d}_{n}" for d in ("10_11_11", "11_11_10") for n in S.NUMBER_FORMATS[:-1]}
_LOST_FORMATS |= {"10_10_10_2_USCALED", "10_10_10_2_SSCALED"}
_AGENT = GFX10.memory_model.agent._replace(load=CachePolicy(glc=1))

GFX11 = InstructionSet(
    name="gfx11",
    parent=None,
    title="RDNA 3",
    features=GFX10.features & ~(Feature.UNALIGNED_SCRATCH_OFFSET_BUG | Feature.DPP_MOVES_SHIFTED)
    | Feature.PACKED_ITEM_IDS
    | Feature.INSTRUCTION_PREFETCH
    | Feature.TRUE16
    | Feature.DUAL_ISSUE
    | Feature.ATTRIBUTE_LOADS
    | Feature.ALU_DELAYS
    | Feature.VGPR_RELEASE
    | Feature.ARCHITECTED_SCRATCH
    | Feature.MAD64_OVERLAP_BUG
    | Feature.WAVE64_FORWARDING_BUG
    | Feature.TRAP_IS_NO_OP
    | Feature.DUAL_INTERLOCK_BUG
    | Feature.SWAPPED_M0_AND_NULL
    | Feature.VECTOR_IMAGE_ADDRESSES
    | Feature.WAITS_WITHOUT_REGISTER
    | Feature.PLAIN_BOUND_CTRL,
    encoding=GFX10.encoding._replace(
        formats=_FORMATS,
        forms=("e32", "e64", "dpp", "dpp8", "e64_dpp", "e64_dpp8", "dual"),
        long_opcode_bases={"vopc": 0, "vop2": 0x100, "vop1": 0x180},
        no_saddr=0x7C,
        scratch_has_vaddr=bits(55),
        image_extra_words=bits(0),
        image_addresses=5,
        padding=(E.S_CODE_END, 128, 3),
    ),
    symbols=_NAMES._replace(
        registers={name: n for name, n in _NAMES.registers.items() if n not in _LOST_SOURCES},
        hardware_registers=S.without(_NAMES.hardware_registers, 16, 17, 25)
        | S.prefixed("HW_REG_PERF_SNAPSHOT_", 18, "PC_LO", "PC_HI")
        | {27: "HW_REG_PERF_SNAPSHOT_DATA"},
        messages=S.without(_NAMES.messages, 4, 7, 8, 10, 11, 15)
        | S.prefixed("MSG_", 2, "HS_TESSFACTOR", "DEALLOC_VGPRS")
        | S.prefixed("MSG_RTN_GET_", 128, "DOORBELL", "DDID", "TMA", "REALTIME")
        | S.prefixed("MSG_RTN_", 132, "SAVE_WAVE", "GET_TBA", "GET_TBA_TO_PC"),
        export_targets=S.without(_NAMES.export_targets, 9, *range(32, 64))
        | S.numbered(21, "dual_src_blend", range(2)),
        buffer_formats=tuple(name for name in _NAMES.buffer_formats if name not in _LOST_FORMATS),
        aliases={f"v_{name}_u32": f"v_{name}_nc_u32" for name in ("add", "sub", "subrev")}
        | {f"v_{name}_i32": f"v_{name}_nc_i32" for name in ("add", "sub")}
        | {"v_dot4_i32_i8": "v_dot4_i32_iu8", "v_dot8_i32_i4": "v_dot8_i32_iu4"},
        older_spellings=GFX10,
    ),
    counters=GFX10.counters._replace(
        waitcnt={"vmcnt": bits(10, 6), "expcnt": bits(0, 3), "lgkmcnt": bits(4, 6)}
    ),
    hazards=(_TRANSCENDENTAL_USE, _DUAL_INTERLOCK, *SINCE_RDNA3),
    memory_model=GFX10.memory_model._replace(
        agent=_AGENT,
        system=_AGENT,
        volatile=(CachePolicy(glc=1, dlc=1), CachePolicy(dlc=1)),
        nontemporal=(CachePolicy(slc=1, dlc=1), CachePolicy(glc=1, slc=1, dlc=1)),
    ),
    barrier=GFX10.barrier,
    scc_of_equal_maximum=(False, False),
)

GFX115 = replace(
    GFX11,
    name="gfx115",
    parent=GFX11,
    title="RDNA 3.5",
    features=GFX11.features & ~(Feature.MAD64_OVERLAP_BUG | Feature.TRAP_IS_NO_OP)
    | Feature.SCALAR_DPP_SOURCE
    | Feature.SCALAR_FLOATS
    | Feature.EXPORT_PRIORITY_BUG,
    # A sample of one texel may take the way of a plain load, and so pass another sample.
    counters=GFX11.counters._replace(ordered_ports=("plain", "ray")),
    hazards=(_DUAL_INTERLOCK, *SINCE_RDNA3),
)
