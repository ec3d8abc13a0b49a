"""The names that assembly gives to the values of immediates and modifiers."""

from collections.abc import Mapping, Sequence

from waveproof.specs.gcn.encoding.formats import Field, bits

SDWA_SELECTS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")
SDWA_UNUSED = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE")
OUTPUT_MODIFIERS = ("mul:1", "mul:2", "mul:4", "div:2")
INTERPOLATION_PARAMETERS = ("p10", "p20", "p0")
CHANNELS = "xyzw"
LAST_ATTRIBUTE = 32
ROW_BROADCAST = 0x150  # the first of 16 DPP controls, the only ones that move 64 bits
INDEX_MODES = ("SRC0", "SRC1", "SRC2", "DST")
SWIZZLE_MODES = ("QUAD_PERM", "BITMASK_PERM", "BROADCAST", "SWAP", "REVERSE", "FFT", "ROTATE")
MICROCODE_VERSIONS = {
    "UC_VERSION_GFX7": 0,
    "UC_VERSION_GFX10": 4,
    "UC_VERSION_GFX11": 6,
    "UC_VERSION_GFX12": 9,
    "UC_VERSION_W64_BIT": 0x2000,
    "UC_VERSION_W32_BIT": 0x4000,
    "UC_VERSION_MDP_BIT": 0x8000,
}

SCOPES = ("SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS")
_HINTS = {
    "LOAD": ("RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT"),
    "STORE": ("RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"),
    "ATOMIC": ("RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT"),
}
_BYPASS = 3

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


def temporal_hints(kind: str, scope: int) -> dict[int, str]:
    """The names of `th` on a `LOAD`, a `STORE` or an `ATOMIC`."""
    names = {value: name for value, name in enumerate(_HINTS[kind]) if name}
    if kind != "ATOMIC" and scope == len(SCOPES) - 1:
        names[_BYPASS] = "BYPASS"
    return {value: f"TH_{kind}_{name}" for value, name in names.items()}


def pack_fields(fields: NamedFields, given: Mapping[str, int]) -> int:
    return sum(
        field.put(given.get(name, 0 if names else -1)) for name, (field, names) in fields.items()
    )


def numbered(first: int, prefix: str, counts: range) -> dict[int, str]:
    return {first + count: f"{prefix}{count}" for count in counts}


def prefixed(prefix: str, first: int, *names: str) -> dict[int, str]:
    """Names for consecutive numbers."""
    return {number: prefix + name for number, name in enumerate(names, first)}


def without(names: Mapping[int, str], *numbers: int) -> dict[int, str]:
    return {number: name for number, name in names.items() if number not in numbers}
