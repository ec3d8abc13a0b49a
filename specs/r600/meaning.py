"""What each ALU instruction computes, as a term over its 32-bit operands.

Floats flush subnormals, because Mesa leaves them disabled. A comparison of integers, or one with
the suffix _DX10, gives all ones for true.
"""

from collections.abc import Callable, Sequence
from functools import partial

from waveproof.specs.lemmas.floats import Floats
from waveproof.specs.r600 import abi, program
from waveproof.specs.r600.program import Alu, Source
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.operations import EQUAL, GREATER, LESS, UNORDERED

Meaning = Callable[..., Term]

FLOATS = Floats(flush_f32=True)


def word(value: int) -> Term:
    return T.const(value, 32)


ZERO, ALL_ONES, FLOAT_ONE = word(0), word(-1), word(0x3F800000)
_INFINITY = 0x7F800000

# The operands that are the same whatever the state of the registers.
FIXED_SOURCES: dict[int, Term] = {
    **{select: word(value) for select, value in program.INLINE.items()},
    program.WAVE_SLOT: T.zext(abi.WAVE_SLOT_ID, 32),
    program.ENGINE: T.zext(abi.ENGINE_ID, 32),
}


# By the suffix that they give to SET, PRED_SET and CND.
_FLOAT_TESTS: dict[str, Meaning] = {
    "E": partial(FLOATS.compare, EQUAL),
    "GT": partial(FLOATS.compare, GREATER),
    "GE": partial(FLOATS.compare, GREATER | EQUAL),
    "NE": partial(FLOATS.compare, LESS | GREATER | UNORDERED),
}
_INTEGER_TESTS: dict[str, Meaning] = {
    "E_INT": T.eq,
    "NE_INT": T.ne,
    "GT_INT": lambda a, b: T.slt(b, a),
    "GE_INT": lambda a, b: T.not_(T.slt(a, b)),
    "GT_UINT": lambda a, b: T.ult(b, a),
    "GE_UINT": lambda a, b: T.not_(T.ult(a, b)),
}
_TESTS = _FLOAT_TESTS | _INTEGER_TESTS


def _mask(test: Meaning, a: Term, b: Term) -> Term:
    return T.sext(test(a, b), 32)


def _choice(test: Meaning, then: Term, otherwise: Term, a: Term, b: Term) -> Term:
    return T.ite(test(a, b), then, otherwise)


def _conditional(test: Meaning, a: Term, then: Term, otherwise: Term) -> Term:
    return T.ite(test(a, ZERO), then, otherwise)


def _legacy_multiply(a: Term, b: Term) -> Term:
    """Zero times anything, even a NaN, is zero."""
    has_zero = T.or_(FLOATS.compare(EQUAL, a, ZERO), FLOATS.compare(EQUAL, b, ZERO))
    return T.ite(has_zero, ZERO, FLOATS.op("fmul", a, b))


def _finite(op: str, a: Term) -> Term:
    value = FLOATS.op(op, a)
    return T.ite(T.eq(T.fabs(value), _INFINITY), T.sub(value, 1), value)


def _to_integer(op: str, a: Term) -> Term:
    """Sources differ on how these round, so only code that has truncated already is proved."""
    whole = a.args[0] if a.op == "ftrunc" else FLOATS.op("frint", a)
    return T.floating(op, whole, width=32)


def _low_bits(count: Term) -> Term:
    return T.sub(T.shl(word(1), count), 1)


def _signed_field(a: Term, offset: Term, width: Term) -> Term:
    spare = T.neg(width)
    return T.ite(T.eq(T.and_(width, 31), 0), ZERO, T.ashr(T.shl(T.ashr(a, offset), spare), spare))


def _bit_align(high: Term, low: Term, shift: Term) -> Term:
    return T.extract(T.lshr(T.concat(low, high), T.zext(T.and_(shift, 31), 64)), 0, 32)


def _first_bit(op: str, a: Term) -> Term:
    return T.ite(T.eq(a, 0), ALL_ONES, T.unary(op, a))


def _product24(op: str, is_signed: bool, a: Term, b: Term) -> Term:
    return T.binary(op, *(T.resize(T.extract(x, 0, 24), 32, is_signed) for x in (a, b)))


def _pairs(text: str) -> dict[str, str]:
    words = text.split()
    return dict(zip(words[::2], words[1::2], strict=True))


_BINARY = _pairs(
    """ADD_INT add  SUB_INT sub  AND_INT and  OR_INT or  XOR_INT xor  LSHL shl  LSHR lshr  ASHR ashr
    MAX_INT smax  MIN_INT smin  MAX_UINT umax  MIN_UINT umin
    MULLO_INT mul  MULLO_UINT mul  MULHI_INT smulh  MULHI umulh"""
)
_FLOAT = _pairs(
    """ADD fadd  MUL_IEEE fmul  FMA fma  MAX_DX10 fmax  MIN_DX10 fmin  FRACT fract  TRUNC ftrunc
    CEIL fceil  RNDNE frint  FLOOR ffloor  EXP_IEEE exp2  LOG_IEEE log2  RECIP_IEEE rcp
    RECIPSQRT_IEEE rsq  SQRT_IEEE sqrt  SIN sin  COS cos"""
)

MEANINGS: dict[str, Meaning] = {
    **{name: partial(T.binary, op) for name, op in _BINARY.items()},
    **{name: partial(FLOATS.op, op) for name, op in _FLOAT.items()},
    **{f"SET{name}": partial(_mask, test) for name, test in _INTEGER_TESTS.items()},
    **{f"SET{name}_DX10": partial(_mask, test) for name, test in _FLOAT_TESTS.items()},
    **{
        f"SET{name}": partial(_choice, test, FLOAT_ONE, ZERO) for name, test in _FLOAT_TESTS.items()
    },
    **{f"PRED_SET{name}": partial(_choice, test, ZERO, FLOAT_ONE) for name, test in _TESTS.items()},
    **{f"CND{name}": partial(_conditional, test) for name, test in _TESTS.items()},
    "NOP": lambda: ZERO,
    "GROUP_BARRIER": lambda: ZERO,
    "MOV": lambda a: a,
    "MOVA_INT": lambda a: a,
    "NOT_INT": T.not_,
    "ADDC_UINT": lambda a, b: T.zext(T.ult(T.add(a, b), a), 32),
    "SUBB_UINT": lambda a, b: T.zext(T.ult(a, b), 32),
    "BFREV_INT": partial(T.unary, "bitreverse"),
    "BCNT_INT": partial(T.unary, "popcount"),
    "FFBH_UINT": partial(_first_bit, "clz"),
    "FFBL_INT": partial(_first_bit, "ctz"),
    "BFM_INT": lambda width, offset: T.shl(_low_bits(width), offset),
    "BFE_UINT": lambda a, offset, width: T.and_(T.lshr(a, offset), _low_bits(width)),
    "BFE_INT": _signed_field,
    "BFI_INT": lambda mask, a, b: T.or_(T.and_(mask, a), T.and_(T.not_(mask), b)),
    "BIT_ALIGN_INT": _bit_align,
    "MUL_UINT24": partial(_product24, "mul", False),
    "MUL_INT24": partial(_product24, "mul", True),
    "MULHI_UINT24": partial(_product24, "umulh", False),
    "MULHI_INT24": partial(_product24, "smulh", True),
    "MULADD_UINT24": lambda a, b, c: T.add(_product24("mul", False, a, b), c),
    "MULADD_INT24": lambda a, b, c: T.add(_product24("mul", True, a, b), c),
    "RECIP_UINT": lambda a: T.binary("udiv", ALL_ONES, a),
    "MUL": _legacy_multiply,
    "MULADD": lambda a, b, c: FLOATS.op("fadd", _legacy_multiply(a, b), c),
    "MULADD_IEEE": lambda a, b, c: FLOATS.op("fadd", FLOATS.op("fmul", a, b), c),
    "MAX": lambda a, b: T.ite(FLOATS.compare(GREATER | EQUAL, a, b), a, b),
    "MIN": lambda a, b: T.ite(FLOATS.compare(LESS, a, b), a, b),
    "LOG_CLAMPED": partial(_finite, "log2"),
    "RECIP_CLAMPED": partial(_finite, "rcp"),
    "RECIPSQRT_CLAMPED": partial(_finite, "rsq"),
    "FLT_TO_INT": partial(_to_integer, "fptosi"),
    "FLT_TO_UINT": partial(_to_integer, "fptoui"),
    "INT_TO_FLT": lambda a: T.floating("sitofp", a, width=32),
    "UINT_TO_FLT": lambda a: T.floating("uitofp", a, width=32),
    "FLT32_TO_FLT16": lambda a: T.zext(FLOATS.convert(a, 16), 32),
    "FLT16_TO_FLT32": lambda a: FLOATS.convert(T.extract(a, 0, 16), 32),
}


def modified(source: Source, value: Term) -> Term:
    if source.absolute:
        value = T.fabs(value)
    return T.fneg(value) if source.negate else value


def passes(instruction: Alu, operands: Sequence[Term]) -> Term:
    """The predicate that a PRED_SET instruction gives."""
    return _TESTS[instruction.opcode.name.removeprefix("PRED_SET")](*operands)


def result(instruction: Alu, operands: Sequence[Term]) -> Term:
    """`operands` have their modifiers."""
    value = MEANINGS[instruction.opcode.name](*operands)
    if instruction.clamp:
        value = FLOATS.op("fmin", FLOATS.op("fmax", value, ZERO), FLOAT_ONE)
    return value
