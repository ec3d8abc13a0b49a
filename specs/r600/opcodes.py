"""The opcodes, numbered as in Mesa's r600_isa.c and LLVM's EvergreenInstructions.td."""

from enum import Enum
from typing import NamedTuple

from waveproof.specs.r600.chips import Chip


class Unit(Enum):
    """Where an operation runs. The last two need a copy in each of those slots."""

    ANY = "any slot"
    VECTOR = "slot x, y, z or w"
    TRANS = "slot t"
    THREE = "slots x, y and z together"
    FOUR = "slots x, y, z and w together"


class Opcode(NamedTuple):
    """`form` is `op2`, `op3` or `lds`. A unit of None means that such chips lack the operation."""

    name: str
    form: str
    number: int
    operands: int
    with_trans: Unit | None
    without_trans: Unit | None

    def unit(self, chip: Chip) -> Unit | None:
        if self.name == "FMA" and not chip.has("fma"):
            return None
        return self.with_trans if chip.has("trans_slot") else self.without_trans

    @property
    def sets_predicate(self) -> bool:
        return self.name.startswith("PRED_SET")

    @property
    def queues_result(self) -> bool:
        return self.name.endswith("_RET")


_ANYWHERE = (Unit.ANY, Unit.VECTOR)
_VECTOR = (Unit.VECTOR, Unit.VECTOR)

# Form, operands, units, and each name with its number in hexadecimal.
_ALU_ROWS: tuple[tuple[str, int, tuple[Unit | None, Unit | None], str], ...] = (
    ("op2", 0, _ANYWHERE, "NOP 1a  GROUP_BARRIER 54"),
    (
        *("op2", 1, _ANYWHERE),
        """FRACT 10  TRUNC 11  CEIL 12  RNDNE 13  FLOOR 14  MOV 19  NOT_INT 33  FLT_TO_INT 50
        BFREV_INT 51""",
    ),
    (
        *("op2", 2, _ANYWHERE),
        """ADD 00  MUL 01  MUL_IEEE 02  MAX 03  MIN 04  MAX_DX10 05  MIN_DX10 06
        SETE 08  SETGT 09  SETGE 0a  SETNE 0b
        SETE_DX10 0c  SETGT_DX10 0d  SETGE_DX10 0e  SETNE_DX10 0f
        ASHR 15  LSHR 16  LSHL 17  AND_INT 30  OR_INT 31  XOR_INT 32  ADD_INT 34  SUB_INT 35
        MAX_INT 36  MIN_INT 37  MAX_UINT 38  MIN_UINT 39  ADDC_UINT 52  SUBB_UINT 53
        SETE_INT 3a  SETGT_INT 3b  SETGE_INT 3c  SETNE_INT 3d  SETGT_UINT 3e  SETGE_UINT 3f
        PRED_SETGT_UINT 1e  PRED_SETGE_UINT 1f
        PRED_SETE 20  PRED_SETGT 21  PRED_SETGE 22  PRED_SETNE 23
        PRED_SETE_INT 42  PRED_SETGT_INT 43  PRED_SETGE_INT 44  PRED_SETNE_INT 45""",
    ),
    (
        *("op2", 1, (Unit.TRANS, Unit.THREE)),
        """EXP_IEEE 81  LOG_CLAMPED 82  LOG_IEEE 83  RECIP_CLAMPED 84  RECIP_IEEE 86
        RECIPSQRT_CLAMPED 87  RECIPSQRT_IEEE 89  SQRT_IEEE 8a  SIN 8d  COS 8e""",
    ),
    ("op2", 2, (Unit.TRANS, Unit.FOUR), "MULLO_INT 8f  MULHI_INT 90  MULLO_UINT 91  MULHI 92"),
    ("op2", 1, (Unit.TRANS, None), "RECIP_UINT 94"),
    ("op2", 1, (Unit.TRANS, Unit.VECTOR), "FLT_TO_UINT 9a  INT_TO_FLT 9b  UINT_TO_FLT 9c"),
    ("op2", 2, (None, Unit.VECTOR), "MUL_INT24 5b  MULHI_INT24 5c"),
    (
        *("op2", 1, _VECTOR),
        """FLT32_TO_FLT16 a2  FLT16_TO_FLT32 a3  BCNT_INT aa  FFBH_UINT ab  FFBL_INT ac
        MOVA_INT cc""",
    ),
    ("op2", 2, _VECTOR, "BFM_INT a0  MULHI_UINT24 b2  MUL_UINT24 b5"),
    (
        *("op3", 3, _VECTOR),
        "BFE_UINT 04  BFE_INT 05  BFI_INT 06  FMA 07  BIT_ALIGN_INT 0c  MULADD_UINT24 10",
    ),
    ("op3", 3, (None, Unit.VECTOR), "MULADD_INT24 08"),
    (
        *("op3", 3, _ANYWHERE),
        """MULADD 14  MULADD_IEEE 18  CNDE 19  CNDGT 1a  CNDGE 1b
        CNDE_INT 1c  CNDGT_INT 1d  CNDGE_INT 1e""",
    ),
    (
        *("lds", 1, _VECTOR),
        """LDS_READ_RET 32  LDS_BYTE_READ_RET 36  LDS_UBYTE_READ_RET 37  LDS_SHORT_READ_RET 38
        LDS_USHORT_READ_RET 39""",
    ),
    (
        *("lds", 2, _VECTOR),
        """LDS_WRITE 0d  LDS_BYTE_WRITE 12  LDS_SHORT_WRITE 13
        LDS_ADD 00  LDS_SUB 01  LDS_INC 03  LDS_DEC 04  LDS_MIN_INT 05  LDS_MAX_INT 06
        LDS_MIN_UINT 07  LDS_MAX_UINT 08  LDS_AND 09  LDS_OR 0a  LDS_XOR 0b
        LDS_ADD_RET 20  LDS_SUB_RET 21  LDS_INC_RET 23  LDS_DEC_RET 24  LDS_MIN_INT_RET 25
        LDS_MAX_INT_RET 26  LDS_MIN_UINT_RET 27  LDS_MAX_UINT_RET 28  LDS_AND_RET 29
        LDS_OR_RET 2a  LDS_XOR_RET 2b  LDS_WRXCHG_RET 2d""",
    ),
    ("lds", 3, _VECTOR, "LDS_CMPST 10  LDS_CMPST_RET 30"),
)


def _numbered(text: str) -> dict[str, int]:
    words = text.split()
    return {name: int(number, 16) for name, number in zip(words[::2], words[1::2], strict=True)}


OPCODES: dict[str, Opcode] = {
    name: Opcode(name, form, number, operands, *units)
    for form, operands, units, text in _ALU_ROWS
    for name, number in _numbered(text).items()
}
LDS_ESCAPE = 0x11  # the three-operand opcode under which all LDS operations lie

ALU_CLAUSES = _numbered("ALU 8  ALU_PUSH_BEFORE 9  ALU_POP_AFTER a  ALU_POP2_AFTER b")
FETCH_CLAUSES = _numbered("TEX 1  VTX 2")
FLOW = _numbered(
    """NOP 0  END_LOOP 5  LOOP_START_DX10 6  CONTINUE 8  LOOP_BREAK 9  JUMP a  PUSH b  ELSE d
    POP e  WAIT_ACK 1a  CF_END 20"""
)
RAT_PATHS = _numbered("MEM_RAT 56  MEM_RAT_CACHELESS 57")
RAT_OPERATIONS = _numbered(
    """STORE_RAW 02  STORE_DWORD 14  MSKOR 11  XCHG_INT_RTN 22
    CMPXCHG_INT 04  ADD 07  SUB 08  MIN_INT 0a  MIN_UINT 0b  MAX_INT 0c  MAX_UINT 0d
    AND 0e  OR 0f  XOR 10  INC_UINT 12  DEC_UINT 13
    CMPXCHG_INT_RTN 24  ADD_RTN 27  SUB_RTN 28  MIN_INT_RTN 2a  MIN_UINT_RTN 2b  MAX_INT_RTN 2c
    MAX_UINT_RTN 2d  AND_RTN 2e  OR_RTN 2f  XOR_RTN 30  INC_UINT_RTN 32  DEC_UINT_RTN 33"""
)

# The data format of a fetch, by the bytes that it reads.
FETCH_FORMATS = {1: 0x01, 2: 0x05, 4: 0x0D, 8: 0x1D, 16: 0x22}

# Each `atomicrmw` word, with its name in global memory and in LDS.
ATOMICS = {
    "add": ("ADD", "LDS_ADD"),
    "sub": ("SUB", "LDS_SUB"),
    "min": ("MIN_INT", "LDS_MIN_INT"),
    "max": ("MAX_INT", "LDS_MAX_INT"),
    "umin": ("MIN_UINT", "LDS_MIN_UINT"),
    "umax": ("MAX_UINT", "LDS_MAX_UINT"),
    "and": ("AND", "LDS_AND"),
    "or": ("OR", "LDS_OR"),
    "xor": ("XOR", "LDS_XOR"),
    "uinc_wrap": ("INC_UINT", "LDS_INC"),
    "udec_wrap": ("DEC_UINT", "LDS_DEC"),
    "xchg": ("XCHG_INT", "LDS_WRXCHG"),
    "cmpxchg": ("CMPXCHG_INT", "LDS_CMPST"),
}
# By size. The loads extend with zeros.
LDS_LOADS = {1: "LDS_UBYTE_READ_RET", 2: "LDS_USHORT_READ_RET", 4: "LDS_READ_RET"}
LDS_STORES = {1: "LDS_BYTE_WRITE", 2: "LDS_SHORT_WRITE", 4: "LDS_WRITE"}
