"""GCN 5, from which the other instruction sets descend."""

from dataclasses import replace

from waveproof.specs.gcn.encoding import formats as E
from waveproof.specs.gcn.encoding import symbols as S
from waveproof.specs.gcn.encoding.formats import Field, bits, flags, new_format, vgpr
from waveproof.specs.gcn.isa import instruction as R
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import EXECZ, VCCZ, Register
from waveproof.specs.gcn.isa.instruction_set import (
    Barrier,
    Counters,
    Encoding,
    InstructionSet,
    Symbols,
)
from waveproof.specs.gcn.isa.reversal import REVERSED_DIFFERENCES, REVERSED_SHIFTS
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import citations as C
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.caches import PLAIN, CachePolicy, MemoryModel, invalidating
from waveproof.specs.gcn.timing.footprint import Footprint, immediate, register_bits
from waveproof.specs.gcn.timing.hazard_rows import (
    ALWAYS,
    VALU_WRITES_SCALAR,
    WIDE_STORE,
    Doubt,
    Limit,
    Pair,
    Side,
    fixed,
    operands,
    reads,
    states,
    writes,
)

_HARDWARE_MODE, _HARDWARE_TRAP_STATUS, _VSKIP_BIT = 1, 3, 28
_LDS_DIRECT_SOURCE = Register("s", R.LDS_DIRECT)


def _hardware_register(use: Footprint) -> int:
    if use.instruction.name == "s_setvskip":
        return ALWAYS << _HARDWARE_MODE
    return ALWAYS << (immediate(use.instruction) & 63)


def _sets_vskip(use: Footprint) -> int:
    if use.instruction.name == "s_setvskip":
        return ALWAYS
    field = immediate(use.instruction)
    low, width = field >> 6 & 31, (field >> 11) + 1
    return ALWAYS if field & 63 == _HARDWARE_MODE and low <= _VSKIP_BIT < low + width else 0


def _early_m0_read(use: Footprint) -> int:
    instruction = use.instruction
    reads_early = (
        Trait.READS_M0_EARLY in use.traits
        or "gds" in instruction.modifiers
        or "lds" in instruction.modifiers
        or _LDS_DIRECT_SOURCE in instruction.operands
    )
    return F.M0_BIT if reads_early else 0


def _tested_for_zero(use: Footprint) -> int:
    """The masks whose vccz or execz is a source operand."""
    given = use.instruction.operands
    return F.VCC_BITS * (Register("s", VCCZ) in given) | F.EXEC_BITS * (
        Register("s", EXECZ) in given
    )


def _half_of_vcc(use: Footprint) -> int:
    return F.VCC_BITS if use.writes & F.VCC_BITS and not use.kinds & F.WHOLE_VCC else 0


def _is_only_exec(_: Footprint, then: Footprint, clash: int) -> bool:
    return not clash & (~F.EXEC_BITS | register_bits(then.instruction.operands))


def _stays_in_lane(_: Footprint, then: Footprint, clash: int) -> bool:
    if then.instruction.name in REVERSED_DIFFERENCES | REVERSED_SHIFTS:
        return False
    operands = then.instruction.operands[1:]
    moved = next(each for each in operands if isinstance(each, Register) and each.file == "v")
    return not clash & register_bits([moved])


def _is_buffer_load(_: Footprint, then: Footprint, __: int) -> bool:
    return Trait.BUFFER in then.traits and not then.kinds & F.STORES


def _is_setvskip(first: Footprint, _: Footprint, __: int) -> bool:
    return first.instruction.name == "s_setvskip"


_EXEC_IS_NO_SGPR = C.caution("AMD's guide names exec wherever it means it, and here does not")
_OTHER_SOURCE = C.disputed("AMD's guide does not say which source; AMD's aiter kernels do not wait")
_VSKIP_INSTRUCTION = C.disputed(
    "AMD's guide delays only a read of MODE after s_setvskip, and AMD's aiter kernels do not wait"
)
_SETTERS = ("s_setreg_b32", "s_setreg_imm32_b32", "s_setvskip")
_SETS_REGISTER = Side(F.ANY, _hardware_register, names=_SETTERS)
_VECTOR_UNITS = F.VALU | F.VMEM | F.DS | F.EXPORT

# CDNA has these too.
SHARED_HAZARDS = (
    Pair(
        "valu-sgpr-vmem",
        "vector memory reads an SGPR too soon after a VALU instruction wrote it",
        VALU_WRITES_SCALAR,
        Side(F.VMEM, reads(F.SCALARS)),
        states(5),
        citation=C.WAIT_STATES,
        doubts=(Doubt("that is exec", _is_only_exec, _EXEC_IS_NO_SGPR),),
    ),
    Pair(
        "valu-sgpr-lane-select",
        "a lane number is read too soon after a VALU instruction wrote it",
        VALU_WRITES_SCALAR,
        Side(F.VALU, operands(2), names=("v_readlane_b32", "v_writelane_b32")),
        states(4),
        citation=C.WAIT_STATES,
    ),
    Pair(
        "valu-vcc-div-fmas",
        "v_div_fmas reads vcc too soon after a VALU instruction wrote it",
        VALU_WRITES_SCALAR,
        Side(F.VALU, fixed(F.VCC_BITS), Trait.READS_VCC),
        states(4),
        citation=C.WAIT_STATES,
    ),
    Pair(
        "valu-mask-zero",
        "a VALU instruction reads vccz or execz too soon after another wrote that mask",
        Side(F.VALU, writes(F.VCC_BITS | F.EXEC_BITS)),
        Side(F.ZERO_TEST, lambda use: _tested_for_zero(use) if use.kinds & F.VALU else 0),
        states(5),
        citation=C.WAIT_STATES,
    ),
    Pair(
        "stale-vccz",
        "vccz is used after a write of one half of vcc, which leaves it as it was",
        Side(F.SALU | F.SMEM | F.VALU, _half_of_vcc),
        Side(F.ZERO_TEST, lambda use: _tested_for_zero(use) or F.VCC_BITS),
        (Limit(F.WHOLE_VCC, 1),),
        F.WHOLE_VCC,
        citation=C.ERRATUM,
    ),
    Pair(
        "valu-exec-dpp",
        "DPP comes too soon after a VALU instruction wrote exec",
        VALU_WRITES_SCALAR,
        Side(F.DPP, fixed(F.EXEC_BITS)),
        states(5),
        citation=C.WAIT_STATES,
    ),
    Pair(
        "vgpr-dpp",
        "DPP reads a VGPR too soon after it was written",
        Side(_VECTOR_UNITS, writes(F.VECTORS)),
        Side(F.DPP, reads(F.VECTORS)),
        states(2),
        citation=C.WAIT_STATES,
        doubts=(
            Doubt("a load wrote it", lambda first, *_: not first.kinds & F.VALU, C.NOT_IN_GUIDE),
            Doubt("it is not the source that crosses lanes", _stays_in_lane, _OTHER_SOURCE),
        ),
    ),
    Pair(
        "salu-m0",
        "m0 is used too soon after a SALU instruction wrote it",
        Side(F.SALU, writes(F.M0_BIT)),
        Side(F.ANY, _early_m0_read),
        states(1),
        citation=C.WAIT_STATES,
        doubts=(Doubt("a buffer load to LDS uses it", _is_buffer_load, C.SHIPPED_WITHOUT),),
    ),
    Pair(
        "setreg",
        "a hardware register is accessed too soon after s_setreg",
        _SETS_REGISTER,
        Side(F.ANY, _hardware_register, names=("s_getreg_b32", *_SETTERS[:2])),
        states(2),
        citation=C.WAIT_STATES,
    ),
    Pair(
        "setreg-vskip",
        "a vector instruction comes too soon after MODE.vskip was set",
        Side(F.ANY, _sets_vskip, names=_SETTERS),
        Side(_VECTOR_UNITS, fixed(ALWAYS)),
        states(2),
        citation=C.WAIT_STATES,
        doubts=(Doubt("s_setvskip set it", _is_setvskip, _VSKIP_INSTRUCTION),),
    ),
    Pair(
        "setreg-rfe",
        "s_rfe comes too soon after TRAPSTS was set",
        _SETS_REGISTER,
        Side(
            F.ANY, fixed(ALWAYS << _HARDWARE_TRAP_STATUS), names=("s_rfe_b64", "s_rfe_restore_b64")
        ),
        states(1),
        citation=C.WAIT_STATES,
    ),
)
_WIDE_STORE_DATA = Pair(
    "wide-store-data",
    "a VALU instruction overwrites the data of a store of more than 64 bits",
    WIDE_STORE,
    Side(F.VALU, writes(F.VECTORS)),
    states(1),
    citation=C.WAIT_STATES,
)

_SDST, _SSRC0, _SSRC1, _SDATA = bits(16, 7), bits(0, 8), bits(8, 8), bits(6, 7)
_IMMEDIATES = {"imm": bits(0, 16), "target": bits(0, 16, signed=True)}
_SOP1 = {"sdst": _SDST, "ssrc0": _SSRC0, "imm": _SSRC0}
_SOPC = {"ssrc0": _SSRC0, "ssrc1": _SSRC1, "imm": _SSRC1}
_SOPK = {"sdst": _SDST, "ssrc": _SDST, "literal": E.IMPLIED_LITERAL, **_IMMEDIATES}
_SOP2 = {"sdst": _SDST, "ssrc0": _SSRC0, "ssrc1": _SSRC1, "literal": E.IMPLIED_LITERAL}
_SMEM = dict.fromkeys(("sdst", "sdata", "imm"), _SDATA)
_SMEM |= {"sbase": bits(0, 6, shift=1), "soffset": bits(57, 7)}
_SHORT = {"src0": bits(0, 9), "src1": vgpr(9)}
_VOP1 = {"vdst": vgpr(17), "sdst": bits(17, 8), "src0": bits(0, 9)}
_VOP2 = {"vdst": vgpr(17), "carry": E.IMPLIED_VCC, **_SHORT, "src2": E.IMPLIED_VCC}
_VOP3P = {"vdst": vgpr(0), "src0": bits(32, 9), "src1": bits(41, 9), "src2": bits(50, 9)}
_VOP3 = _VOP3P | {"sdst": bits(0, 8), "carry": bits(8, 7)}
_VOP3 |= {"attribute": Field(((38, 2), (32, 6))), "parameter": bits(41, 9)}
_LONG = {"neg": bits(61, 3), "op_sel": bits(11, 4), "clamp": bits(15), "abs": bits(8, 3)}
_PACKED = {"op_sel": bits(11, 3), "op_sel_hi": E.scattered(59, 60, 14), "neg_lo": bits(61, 3)}
_PACKED |= {"neg_hi": bits(8, 3), "neg": bits(61, 3), "abs": bits(8, 3), "clamp": bits(15)}
_VINTRP = {"vdst": vgpr(18), "src1": vgpr(0), "parameter": bits(0, 8), "attribute": bits(8, 8)}
_DATA = {"vdst": vgpr(40), "vdata": vgpr(40), "vaddr": vgpr(32), "srsrc": bits(48, 5, shift=2)}
_BUFFER, _MIMG = _DATA | {"soffset": bits(56, 8)}, _DATA | {"ssamp": bits(53, 5, shift=2)}
_TYPED = flags(idxen=13, offen=12) | {"offset": bits(0, 12)} | flags(glc=14, slc=54)
_IMAGE = flags(unorm=12, glc=13, slc=25, a16=15, tfe=16, lwe=17, da=14, d16=63)
_DS = {"vdst": vgpr(56), "vaddr": vgpr(32), "data0": vgpr(40), "data1": vgpr(48)}
_OFFSETS = {"offset": bits(0, 16), "offset0": bits(0, 8), "offset1": bits(8, 8)}
_EXP = {"export": bits(4, 6)} | {f"data{n}": vgpr(32 + 8 * n) for n in range(4)}
_FORMATS = {
    "sop1": new_format("101111101", 4, bits(8, 8), _SOP1, literal=True),
    "sopc": new_format("101111110", 4, bits(16, 7), _SOPC, literal=True),
    "sopp": new_format("101111111", 4, bits(16, 7), _IMMEDIATES, {"code": bits(0, 16)}),
    "sopk": new_format("1011", 4, bits(23, 5), _SOPK, literal=True),
    "sop2": new_format("10", 4, bits(23, 7), _SOP2, literal=True),
    "smem": new_format(
        "110000", 8, bits(18, 8), _SMEM, {"offset": bits(32, 21, signed=True), "glc": bits(16)}
    ),
    "vop1": new_format("0111111", 4, bits(9, 8), _VOP1, literal=True),
    "vopc": new_format("0111110", 4, bits(17, 8), {"sdst": E.IMPLIED_VCC, **_SHORT}, literal=True),
    "vop2": new_format("0", 4, bits(25, 6), _VOP2 | {"literal": E.IMPLIED_LITERAL}, literal=True),
    "vop3p": new_format("110100111", 8, bits(16, 7), _VOP3P, _PACKED),
    "vop3": new_format(
        "110100", 8, bits(16, 10), _VOP3, _LONG | {"omod": bits(59, 2), "high": bits(40)}
    ),
    "vintrp": new_format("110101", 4, bits(16, 2), _VINTRP),
    **E.flat_formats(13, bits(14, 2), flags(glc=16, slc=17, lds=13)),
    "mubuf": new_format("111000", 8, bits(18, 7), _BUFFER, _TYPED | flags(slc=17, lds=16, tfe=55)),
    "mtbuf": new_format("111010", 8, bits(15, 4), _BUFFER, {"format": bits(19, 7), **_TYPED}),
    "mimg": new_format("111100", 8, bits(18, 7), _MIMG, {"dmask": bits(8, 4), **_IMAGE}),
    "ds": new_format("110110", 8, bits(17, 8), _DS, _OFFSETS | flags(gds=16)),
    "exp": new_format("110001", 8, E.NO_FIELD, _EXP, flags(done=11, compr=10, vm=12)),
}

_QUADS = (",".join(str(value >> 2 * lane & 3) for lane in range(4)) for value in range(0x100))
_GLC, _STREAMING = CachePolicy(glc=1), CachePolicy(glc=1, slc=1)
_AGENT = invalidating("buffer_wbinvl1_vol", load=_GLC)

GFX9 = InstructionSet(
    name="gfx9",
    parent=None,
    title="GCN 5",
    features=Feature.ALLOCATED_SGPRS
    | Feature.FLAT_SCRATCH_REGISTER
    | Feature.GRAPHICS
    | Feature.DPP_MOVES_SHIFTED
    | Feature.ZEROES_HIGH_HALF
    | Feature.XNACK
    | Feature.NEGATIVE_SCRATCH_OFFSET_BUG
    | Feature.SMEM_OFFSET_FLAGS,
    encoding=Encoding(
        formats=_FORMATS,
        forms=("e32", "e64", "sdwa", "dpp"),
        long_opcode_bases={"vopc": 0, "vop2": 0x100, "vop1": 0x140, "vintrp": 0x270},
        sgprs=102,
        no_saddr=0x7F,
        scratch_has_vaddr=None,
        image_extra_words=E.NO_FIELD,
        image_addresses=0,
        padding=None,
        unmodelled=(),
    ),
    symbols=Symbols(
        registers={"m0": R.M0, "src_scc": R.SCC, "src_vccz": VCCZ, "src_execz": EXECZ}
        | {"src_shared_base": R.SHARED_BASE, "src_shared_limit": R.SHARED_LIMIT}
        | {"src_private_base": R.PRIVATE_BASE, "src_private_limit": R.PRIVATE_LIMIT}
        | {"src_lds_direct": R.LDS_DIRECT, "src_pops_exiting_wave_id": R.POPS_EXITING_WAVE_ID},
        register_pairs={"vcc": R.VCC, "exec": R.EXEC}
        | {"flat_scratch": R.FLAT_SCRATCH, "xnack_mask": R.XNACK_MASK},
        hardware_registers=S.prefixed("HW_REG_", 1, "MODE", "STATUS", "TRAPSTS", "HW_ID")
        | S.prefixed("HW_REG_", 5, "GPR_ALLOC", "LDS_ALLOC", "IB_STS")
        | S.prefixed("HW_REG_", 15, "SH_MEM_BASES", "TBA_LO", "TBA_HI", "TMA_LO", "TMA_HI"),
        messages=S.prefixed("MSG_", 1, "INTERRUPT", "GS", "GS_DONE", "SAVEWAVE", "STALL_WAVE_GEN")
        | S.prefixed("MSG_", 6, "HALT_WAVES", "ORDERED_PS_DONE", "EARLY_PRIM_DEALLOC")
        | {9: "MSG_GS_ALLOC_REQ", 10: "MSG_GET_DOORBELL", 15: "MSG_SYSMSG"},
        dpp_controls={value: f"quad_perm:[{lanes}]" for value, lanes in enumerate(_QUADS)}
        | S.numbered(0x100, "row_shl:", range(1, 16))
        | S.numbered(0x110, "row_shr:", range(1, 16))
        | S.numbered(0x120, "row_ror:", range(1, 16))
        | {0x130: "wave_shl:1", 0x134: "wave_rol:1", 0x138: "wave_shr:1", 0x13C: "wave_ror:1"}
        | S.prefixed("row_", 0x140, "mirror", "half_mirror", "bcast:15", "bcast:31"),
        export_targets=S.numbered(0, "mrt", range(8))
        | {8: "mrtz", 9: "null"}
        | S.numbered(12, "pos", range(4))
        | S.numbered(32, "param", range(32)),
        buffer_formats=(),
        vector_modifiers={},
        aliases={"v_mul_lo_i32": "v_mul_lo_u32"},
        older_spellings=None,
        marks_low_halves=True,
    ),
    counters=Counters(
        waitcnt={"vmcnt": Field(((0, 4), (14, 2))), "expcnt": bits(4, 3), "lgkmcnt": bits(8, 4)},
        waits={},
        sizes={"vscnt": 63},
        scalar_load="lgkmcnt",
        vector_load="vmcnt",
        vector_store="vmcnt",
        lds="lgkmcnt",
        attribute_load="expcnt",
        export="expcnt",
        message="lgkmcnt",
        flat_is_ordered=False,
        ordered_ports=("plain", "sampler", "ray"),
    ),
    hazards=(*SHARED_HAZARDS, _WIDE_STORE_DATA),
    memory_model=MemoryModel(
        group=invalidating()._replace(in_order=True),
        agent=_AGENT,
        system=_AGENT,
        volatile=(_GLC, PLAIN),
        nontemporal=(_STREAMING, _STREAMING),
        stronger={"buffer_wbinvl1_vol": "buffer_wbinvl1"},
    ),
    barrier=Barrier(("s_barrier",), drained=("vmcnt", "lgkmcnt")),
    scc_of_equal_maximum=(False, True),
)

# These differ in a few opcodes: `v_fma_mix` for `v_mad_mix`, dot products, or neither kind of mix.
GFX904 = replace(GFX9, name="gfx904", parent=GFX9)
GFX906 = replace(GFX9, name="gfx906", parent=GFX9, features=GFX9.features | Feature.SRAMECC)
GFX9_GENERIC = replace(GFX9, name="gfx9_generic", parent=GFX9)
