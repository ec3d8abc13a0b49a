"""The selection rules. `prove` reads this same table, and the checker never does.

A term in a rule's result stands for a register that holds it: a truth value as 0 or all ones, and
a value of 2 to 31 bits with anything above it. The first rule that applies is used.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import EQUAL, FLUSH, FLUSH_RESULT, GREATER, LESS, UNORDERED


class Call(NamedTuple):
    opcode: str
    args: tuple[Expression, ...]


Expression = Call | Term | int


class Rule(NamedTuple):
    """A pattern and its instructions, for the chips that have them all. `result` and `guard` take
    what they name, as those of an `Identity` do."""

    name: str
    pattern: str
    result: Callable[..., Expression]
    guard: Callable[..., bool] | None = None


def op(opcode: str, *args: Expression) -> Call:
    return Call(opcode, args)


def _word(e: Term) -> Term:
    """The register that the field `e` is in. A phi or a load may be wider than one."""
    whole, low = e.args[0], e.value // 32 * 32
    return T.extract(whole, low, min(32, whole.width - low))


def _is_field(e: Term) -> bool:
    return e.value % 32 + e.width <= 32 and _word(e).width > 1 and _word(e) is not e


def _extended(e: Term, shift: str, extract: str) -> Call:
    low = e.value % 32
    return op(shift, _word(e), low) if low + e.width == 32 else op(extract, _word(e), low, e.width)


def _flushes(t: Term) -> bool:
    return bool(t.value & FLUSH)


def _direct(opcode: str, pattern: str, guard: Callable[..., bool] | None = None) -> Rule:
    return Rule(opcode.lower(), pattern, lambda t: op(opcode, *t.args), guard)


_ALL = LESS | EQUAL | GREATER | UNORDERED
# The chips have no "less": for that the operands change places, or the one operand its sign.
_RELATIONS = {EQUAL: "E", GREATER: "GT", LESS: "GT", GREATER | EQUAL: "GE", LESS | EQUAL: "GE"}


def _float_test(outcomes: int, a: Term, b: Term) -> Call:
    if outcomes == _ALL - EQUAL:
        return op("SETNE_DX10", a, b)
    if outcomes & UNORDERED:
        return op("NOT_INT", _float_test(_ALL - outcomes, a, b))
    if outcomes == LESS | EQUAL | GREATER:
        is_number = op("SETE_DX10", a, a)
        return is_number if a is b else op("AND_INT", is_number, op("SETE_DX10", b, b))
    if outcomes == LESS | GREATER:
        return op("OR_INT", op("SETGT_DX10", a, b), op("SETGT_DX10", b, a))
    if outcomes & LESS:
        a, b = b, a
    return op(f"SET{_RELATIONS[outcomes]}_DX10", a, b)


def _float_choice(c: Term, a: Term, b: Term) -> Call:
    """A comparison that holds for a NaN is the opposite of one that an instruction makes."""
    if c.value & UNORDERED:
        return _float_choice(T.not_(c), b, a)
    return op("CNDE_INT", _float_test(c.value & _ALL, *c.args), b, a)


def _sign_choice(c: Term, x: Term, a: Term, b: Term) -> Call:
    outcomes = c.value & _ALL
    if outcomes & UNORDERED:
        outcomes, a, b = _ALL - outcomes, b, a
    return op(f"CND{_RELATIONS[outcomes]}", T.fneg(x) if outcomes & LESS else x, a, b)


def _is_one_test(c: Term) -> bool:
    return _flushes(c) and (c.value & _ALL in _RELATIONS or ~c.value & _ALL in _RELATIONS)


# Conditions that a CND instruction tests by itself, and whether it then takes its second operand.
_ZERO_TESTS = (
    ("zero", "eq(x.32, 0)", "CNDE_INT", True),
    ("nonzero", "xor.1(eq(x.32, 0), 1)", "CNDE_INT", False),
    ("negative", "slt(x.32, 0)", "CNDGE_INT", False),
    ("natural", "slt(-1, x.32)", "CNDGE_INT", True),
    ("positive", "slt(0, x.32)", "CNDGT_INT", True),
    ("not_positive", "slt(x.32, 1)", "CNDGT_INT", False),
    ("not", "xor.1(x, 1)", "CNDE_INT", True),
)


def _zero_test_rules(name: str, test: str, opcode: str, is_first: bool) -> Iterator[Rule]:
    def choose(x: Term, then: Expression, otherwise: Expression) -> Call:
        return op(opcode, x, then, otherwise) if is_first else op(opcode, x, otherwise, then)

    if not test.startswith("xor"):  # a built `ite` never has a negated condition
        yield Rule(f"select.{name}", f"ite.short({test}, a, b)", lambda x, a, b: choose(x, a, b))
    yield Rule(f"and.{name}", f"and.1({test}, p)", lambda x, p: choose(x, p, 0))
    yield Rule(f"or.{name}", f"or.1({test}, p)", lambda x, p: choose(x, -1, p))
    yield Rule(f"number.{name}", f"zext.value({test})", lambda x: choose(x, 1, 0))


def _fit24(known: KnownBits, x: Term, y: Term) -> bool:
    return x.width <= 24 or (x.width == 32 and known.fits(x, 24) and known.fits(y, 24))


def _fit_signed24(known: KnownBits, x: Term, y: Term) -> bool:
    return known.fits_signed(x, 24) and known.fits_signed(y, 24)


def _is_low_mask(m: int) -> bool:
    return 0 < m < ones(32) and m & (m + 1) == 0


RULES: tuple[Rule, ...] = (
    # Comparisons.
    Rule("equal", "eq(x.32, y)", lambda x, y: op("SETE_INT", x, y)),
    Rule("below", "ult(x.32, y)", lambda x, y: op("SETGT_UINT", y, x)),
    Rule("less", "slt(x.32, y)", lambda x, y: op("SETGT_INT", y, x)),
    Rule("unequal", "xor.1(eq(x.32, y), 1)", lambda x, y: op("SETNE_INT", x, y)),
    Rule("not_below", "xor.1(ult(x.32, y), 1)", lambda x, y: op("SETGE_UINT", x, y)),
    Rule("not_less", "xor.1(slt(x.32, y), 1)", lambda x, y: op("SETGE_INT", x, y)),
    Rule("fcmp", "fcmp(x.32, y)", lambda t: _float_test(t.value & _ALL, *t.args), _flushes),
    # Choices, and truth values as numbers.
    Rule("carry", "zext.value(ult(add.32(x, y), x))", lambda x, y: op("ADDC_UINT", x, y)),
    Rule("borrow", "zext.value(ult(x.32, y))", lambda x, y: op("SUBB_UINT", x, y)),
    *(rule for test in _ZERO_TESTS for rule in _zero_test_rules(*test)),
    Rule("select.sign", "ite.short(c:fcmp(x.32, 0), a, b)", _sign_choice, _is_one_test),
    Rule("select.float", "ite.short(c:fcmp(x.32, y), a, b)", _float_choice, lambda c: _flushes(c)),
    Rule("select", "ite.short(c, a, b)", lambda c, a, b: op("CNDE_INT", c, b, a)),
    Rule("number", "zext.value(p.1)", lambda p: op("AND_INT", p, 1)),
    Rule("mask", "sext.value(p.1)", lambda p: p),
    # Fields.
    Rule("bit", "extract.1(x)", lambda t: _extended(t, "ASHR", "BFE_INT"), lambda t: _is_field(t)),
    Rule(
        "truncate",
        "extract.narrow(x)",
        lambda t: _word(t),
        lambda t: t.value % 32 == 0 and _is_field(t),
    ),
    Rule(
        "field",
        "extract.narrow(x)",
        lambda t: op("LSHR", _word(t), t.value % 32),
        lambda t: _is_field(t),
    ),
    Rule(
        "zext.field",
        "zext.value(e:extract.narrow(x))",
        lambda e: _extended(e, "LSHR", "BFE_UINT"),
        lambda e: _is_field(e) and e.value % 32 > 0,
    ),
    Rule(
        "sext.field",
        "sext.value(e:extract.narrow(x))",
        lambda e: _extended(e, "ASHR", "BFE_INT"),
        lambda e: _is_field(e),
    ),
    Rule("zext", "zext.value(x.narrow)", lambda x: op("AND_INT", x, ones(x.width))),
    Rule("sext", "sext.value(x.narrow)", lambda x: op("BFE_INT", x, 0, x.width)),
    Rule(
        "field.masked",
        "and.32(lshr(x, k), $m)",
        lambda x, k, m: op("BFE_UINT", x, k, m.bit_length()),
        lambda m: _is_low_mask(m),
    ),
    Rule(
        "funnel",
        "or|xor|add.32(shl(x, $j), lshr(y, $k))",
        lambda x, y, k: op("BIT_ALIGN_INT", x, y, k),
        lambda j, k: j + k == 32,
    ),
    Rule(
        "funnel.right",
        "or.32(shl(shl(x, 1), xor(k, -1)), lshr(y, k))",
        lambda x, y, k: op("BIT_ALIGN_INT", x, y, k),
    ),
    Rule("insert", "xor.value(and(xor(a, b), m), b)", lambda m, a, b: op("BFI_INT", m, a, b)),
    Rule(
        "insert.or",
        "or|xor.value(and(m, a), and(xor(m, -1), b))",
        lambda m, a, b: op("BFI_INT", m, a, b),
    ),
    Rule(
        "insert.constant",
        "or.value(and(a, #m), and(b, #n))",
        lambda m, a, b: op("BFI_INT", m, a, b),
        lambda known, m, n: known.holds(T.eq(T.not_(m), n)),
    ),
    Rule(
        "majority",
        "or.value(and(a, b), and(c, or(a, b)))",
        lambda a, b, c: op("BFI_INT", op("XOR_INT", a, b), c, a),
    ),
    Rule("and_not", "and.value(xor(m, -1), b)", lambda m, b: op("BFI_INT", m, 0, b)),
    Rule("or_not", "or.value(xor(m, -1), a)", lambda m, a: op("BFI_INT", m, a, -1)),
    # Products. Those of 24 bits take one ordinary slot.
    Rule(
        "muladd24",
        "add.value(mul(x, y), z)",
        lambda x, y, z: op("MULADD_UINT24", x, y, z),
        _fit24,
    ),
    Rule(
        "muladd24.signed",
        "add.32(mul(x, y), z)",
        lambda x, y, z: op("MULADD_INT24", x, y, z),
        _fit_signed24,
    ),
    Rule(
        "shift_add",
        "add.32(shl(x, $k), z)",
        lambda x, k, z: op("MULADD_UINT24", x, 1 << k, z),
        lambda known, x, k: k < 24 and known.fits(x, min(24, 32 - k)),
    ),
    _direct("MUL_UINT24", "mul.value(x, y)", _fit24),
    _direct("MUL_INT24", "mul.32(x, y)", _fit_signed24),
    _direct("MULLO_INT", "mul.value(x, y)"),
    _direct("MULHI", "umulh.32(x, y)"),
    _direct("MULHI_INT", "smulh.32(x, y)"),
    # Other integer operations.
    Rule("not", "xor.short(x, -1)", lambda x: op("NOT_INT", x)),
    _direct("AND_INT", "and.short(x, y)"),
    _direct("OR_INT", "or.short(x, y)"),
    _direct("XOR_INT", "xor.short(x, y)"),
    _direct("ADD_INT", "add.value(x, y)"),
    _direct("SUB_INT", "sub.value(x, y)"),
    Rule(
        "lshl.narrow", "shl.narrow(x, $k)", lambda x, k: op("LSHL", x, k), lambda x, k: k < x.width
    ),
    _direct("LSHL", "shl.32(x, y)"),
    _direct("LSHR", "lshr.32(x, y)"),
    _direct("ASHR", "ashr.32(x, y)"),
    _direct("MIN_UINT", "umin.32(x, y)"),
    _direct("MAX_UINT", "umax.32(x, y)"),
    _direct("MIN_INT", "smin.32(x, y)"),
    _direct("MAX_INT", "smax.32(x, y)"),
    _direct("BCNT_INT", "popcount.32(x)"),
    _direct("BFREV_INT", "bitreverse.32(x)"),
    Rule("clz", "clz.32(x)", lambda x: op("MIN_UINT", op("FFBH_UINT", x), 32)),
    Rule("ctz", "ctz.32(x)", lambda x: op("MIN_UINT", op("FFBL_INT", x), 32)),
    # Floats. MULADD_IEEE rounds twice, so it is exactly a product and then a sum.
    Rule(
        "muladd_ieee",
        "fadd.32(m:fmul(x, y), z)",
        lambda x, y, z: op("MULADD_IEEE", x, y, z),
        lambda t, m: _flushes(t) and _flushes(m),
    ),
    *(
        _direct(opcode, f"{operation}.32({operands})", _flushes)
        for operands, pairs in (
            ("x, y, z", "FMA:fma"),
            ("x, y", "ADD:fadd MUL_IEEE:fmul MIN_DX10:fmin MAX_DX10:fmax"),
            ("x", "FRACT:fract TRUNC:ftrunc CEIL:fceil RNDNE:frint FLOOR:ffloor SIN:sin COS:cos"),
            ("x", "EXP_IEEE:exp2 LOG_IEEE:log2 RECIP_IEEE:rcp RECIPSQRT_IEEE:rsq SQRT_IEEE:sqrt"),
        )
        for opcode, operation in (pair.split(":") for pair in pairs.split())
    ),
    _direct("INT_TO_FLT", "sitofp.32(x.32)"),
    _direct("UINT_TO_FLT", "uitofp.32(x.32)"),
    Rule("flt_to_int", "fptosi.32(x.32)", lambda x: op("FLT_TO_INT", op("TRUNC", x))),
    Rule("flt_to_uint", "fptoui.32(x.32)", lambda x: op("FLT_TO_UINT", op("TRUNC", x))),
    _direct("FLT32_TO_FLT16", "fconvert.16(x.32)", lambda t: t.value == FLUSH),
    _direct("FLT16_TO_FLT32", "fconvert.32(x.16)", lambda t: t.value == FLUSH_RESULT),
)

# How many of its first operands an instruction reads as floats, which may be negated for free.
FLOAT_OPERANDS = {
    **dict.fromkeys(("MULADD_IEEE", "FMA"), 3),
    **dict.fromkeys(("ADD", "MUL_IEEE", "MIN_DX10", "MAX_DX10"), 2),
    **dict.fromkeys(("SETE_DX10", "SETNE_DX10", "SETGT_DX10", "SETGE_DX10"), 2),
    **dict.fromkeys(("CNDE", "CNDGT", "CNDGE", "FRACT", "TRUNC", "CEIL", "RNDNE", "FLOOR"), 1),
    **dict.fromkeys(("SIN", "COS", "EXP_IEEE", "LOG_IEEE", "SQRT_IEEE"), 1),
    **dict.fromkeys(("RECIP_IEEE", "RECIPSQRT_IEEE"), 1),
}
