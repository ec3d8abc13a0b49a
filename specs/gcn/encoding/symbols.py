"""The names that assembly gives to the values of immediates and modifiers."""

from collections.abc import Mapping, Sequence
from functools import cache

from waveproof.specs.gcn.encoding.formats import GENERATIONS, Field, bits, is_cdna

SDWA_SELECTS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")
SDWA_UNUSED = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE")
OUTPUT_MODIFIERS = ("mul:1", "mul:2", "mul:4", "div:2")
INTERPOLATION_PARAMETERS = ("p10", "p20", "p0")
CHANNELS = "xyzw"
LAST_ATTRIBUTE = 32
ROW_BROADCAST = 0x150  # the first of 16 DPP controls, the only ones that move 64 bits
CDNA_SPELLINGS = {"glc": "sc0", "slc": "nt"}  # in vector memory instructions
INDEX_MODES = ("SRC0", "SRC1", "SRC2", "DST")
SWIZZLE_MODES = ("QUAD_PERM", "BITMASK_PERM", "BROADCAST", "SWAP", "REVERSE", "FFT", "ROTATE")
MICROCODE_VERSIONS = {
    "UC_VERSION_GFX7": 0,
    "UC_VERSION_GFX10": 4,
    "UC_VERSION_GFX11": 6,
    "UC_VERSION_W64_BIT": 0x2000,
    "UC_VERSION_W32_BIT": 0x4000,
    "UC_VERSION_MDP_BIT": 0x8000,
}

_DELAYS = (
    *("NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4"),
    *("TRANS32_DEP_1", "TRANS32_DEP_2", "TRANS32_DEP_3", "FMA_ACCUM_CYCLE_1"),
    *("SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3"),
)
# Immediates written as `name(value)` for each field. A field has names for its values and is 0 if
# left out, or else it is a count that stands at its limit if left out.
NamedFields = dict[str, tuple[Field, Sequence[str]]]
IMMEDIATE_FIELDS: dict[str, NamedFields] = {
    "s_delay_alu": {
        "instid0": (bits(0, 4), _DELAYS),
        "instskip": (bits(4, 3), ("SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4")),
        "instid1": (bits(7, 4), _DELAYS),
    },
    "s_waitcnt_depctr": {
        "depctr_hold_cnt": (bits(7), ()),
        "depctr_sa_sdst": (bits(0), ()),
        "depctr_va_vdst": (bits(12, 4), ()),
        "depctr_va_sdst": (bits(9, 3), ()),
        "depctr_va_ssrc": (bits(8), ()),
        "depctr_va_vcc": (bits(1), ()),
        "depctr_vm_vsrc": (bits(2, 3), ()),
    },
}

_GS_OPERATIONS = {1: "GS_OP_CUT", 2: "GS_OP_EMIT", 3: "GS_OP_EMIT_CUT"}
MESSAGE_OPERATIONS = {
    "MSG_GS": _GS_OPERATIONS,
    "MSG_GS_DONE": {0: "GS_OP_NOP", **_GS_OPERATIONS},
    "MSG_SYSMSG": {
        1: "SYSMSG_OP_ECC_ERR_INTERRUPT",
        2: "SYSMSG_OP_REG_RD",
        4: "SYSMSG_OP_TTRACE_PC",
    },
}

DATA_FORMATS = (
    *("INVALID", "8", "16", "8_8", "32", "16_16", "10_11_11", "11_11_10", "10_10_10_2"),
    *("2_10_10_10", "8_8_8_8", "32_32", "16_16_16_16", "32_32_32", "32_32_32_32", "RESERVED_15"),
)
NUMBER_FORMATS = ("UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT")


def pack_fields(fields: NamedFields, given: Mapping[str, int]) -> int:
    return sum(
        field.put(given.get(name, 0 if names else -1)) for name, (field, names) in fields.items()
    )


@cache
def unified_formats(generation: int) -> tuple[str, ...]:
    """RDNA numbers the pairs of a data and a number format that exist. gfx9 has two fields."""

    def exists(data: str, number: str) -> bool:
        if data.startswith("32"):
            return number in ("UINT", "SINT", "FLOAT")
        if generation == 11 and "11" in data:
            return number == "FLOAT"
        if generation == 11 and data == "10_10_10_2" and "SCALED" in number:
            return False
        return number != "RESERVED_6" and (number != "FLOAT" or "16" in data or "11" in data)

    pairs = (
        f"{data}_{number}"
        for data in DATA_FORMATS[1:-1]
        for number in NUMBER_FORMATS
        if exists(data, number)
    )
    return () if generation == 9 else ("INVALID", *pairs)


@cache
def hardware_registers(isa: str) -> dict[int, str]:
    common = {1: "MODE", 2: "STATUS", 3: "TRAPSTS", 5: "GPR_ALLOC", 6: "LDS_ALLOC", 7: "IB_STS"}
    trap = {16: "TBA_LO", 17: "TBA_HI", 18: "TMA_LO", 19: "TMA_HI"}
    rdna = {20: "FLAT_SCR_LO", 21: "FLAT_SCR_HI", 23: "HW_ID1", 24: "HW_ID2", 29: "SHADER_CYCLES"}
    snapshot = {18: "PERF_SNAPSHOT_PC_LO", 19: "PERF_SNAPSHOT_PC_HI", 27: "PERF_SNAPSHOT_DATA"}
    own = {
        "gfx9": {4: "HW_ID", **trap},
        "gfx10": trap | rdna | {25: "POPS_PACKER"},
        "gfx11": rdna | snapshot,
    }
    counters = ("DATA", "DATA1", "PC_LO", "PC_HI")
    own["gfx942"] = (
        own["gfx9"]
        | {20: "XCC_ID"}
        | {21 + n: f"SQ_PERF_SNAPSHOT_{name}" for n, name in enumerate(counters)}
    )
    return {
        number: f"HW_REG_{name}"
        for number, name in (common | {15: "SH_MEM_BASES"} | own[isa]).items()
    }


@cache
def messages(generation: int) -> dict[int, str]:
    found = {1: "INTERRUPT", 5: "STALL_WAVE_GEN", 6: "HALT_WAVES", 9: "GS_ALLOC_REQ"}
    if generation == 11:
        returning = (
            "GET_DOORBELL",
            "GET_DDID",
            "GET_TMA",
            "GET_REALTIME",
            "SAVE_WAVE",
            "GET_TBA",
            "GET_TBA_TO_PC",
        )
        found |= {2: "HS_TESSFACTOR", 3: "DEALLOC_VGPRS"}
        found |= {number: f"RTN_{name}" for number, name in enumerate(returning, 128)}
    else:
        found |= {2: "GS", 3: "GS_DONE", 4: "SAVEWAVE", 7: "ORDERED_PS_DONE", 15: "SYSMSG"}
        found |= {8: "EARLY_PRIM_DEALLOC", 10: "GET_DOORBELL"}
        found |= {11: "GET_DDID"} if generation == 10 else {}
    return {number: f"MSG_{name}" for number, name in found.items()}


@cache
def dpp_controls(isa: str) -> dict[int, str]:
    found = {
        value: "quad_perm:[" + ",".join(str(value >> 2 * lane & 3) for lane in range(4)) + "]"
        for value in range(0x100)
    }
    for base, name in ((0x100, "row_shl"), (0x110, "row_shr"), (0x120, "row_ror")):
        found |= {base + count: f"{name}:{count}" for count in range(1, 16)}
    found |= {0x140: "row_mirror", 0x141: "row_half_mirror"}
    if is_cdna(isa):
        found |= {ROW_BROADCAST + lane: f"row_newbcast:{lane}" for lane in range(16)}
    if GENERATIONS[isa] == 9:
        found |= {
            0x130: "wave_shl:1",
            0x134: "wave_rol:1",
            0x138: "wave_shr:1",
            0x13C: "wave_ror:1",
        }
        return found | {0x142: "row_bcast:15", 0x143: "row_bcast:31"}
    for base, name in ((0x150, "row_share"), (0x160, "row_xmask")):
        found |= {base + count: f"{name}:{count}" for count in range(16)}
    return found


@cache
def export_targets(generation: int) -> dict[int, str]:
    found = {number: f"mrt{number}" for number in range(8)} | {8: "mrtz"}
    found |= {12 + number: f"pos{number}" for number in range(4)}
    if generation >= 10:
        found |= {16: "pos4", 20: "prim"}
    if generation == 11:
        return found | {21: "dual_src_blend0", 22: "dual_src_blend1"}
    return found | {9: "null"} | {32 + number: f"param{number}" for number in range(32)}
