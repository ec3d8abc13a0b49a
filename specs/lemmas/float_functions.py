"""Exponentials, logarithms and circular functions, from the chips' approximations."""

import math
from collections.abc import Callable

from waveproof.specs.assumptions import assumption
from waveproof.specs.lemmas.floats import Floats, number, to_integer, value_of
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.operations import EQUAL, GREATER, LESS

_LOG2_OF_BASE = {"fexp": math.log2(math.e), "fexp10": math.log2(10)}
LOG_OF_TWO = {"flog": math.log(2), "flog10": math.log10(2)}


def _either(condition: Term, then: float, otherwise: float) -> Term:
    return T.ite(condition, number(then, 32), number(otherwise, 32))


def _split(factor: float) -> tuple[float, float]:
    """An f32 and what it lacks, for twice the digits."""
    head = value_of(number(factor, 32))
    return head, factor - head


def _split_short(factor: float) -> tuple[float, float]:
    """LLVM rounds both parts toward zero."""

    def cut(value: float) -> float:
        return value_of(T.and_(number(value, 64), -1 << 29))

    return cut(factor), cut(factor - cut(factor))


def _product(fp: Floats, x: Term, head: float, tail: float) -> tuple[Term, Term]:
    """`x * (head + tail)` as a rounded product and a correction."""
    product = fp.mul(x, head)
    return product, fp.fma(x, tail, fp.fma(x, head, T.fneg(product)))


def _exp2(fp: Floats, x: Term) -> Term:
    if fp.flush_f32:
        return fp.op("exp2", x)
    subnormal = fp.less(x, -126)
    power = fp.op("exp2", fp.add(x, _either(subnormal, 64, 0)))
    return fp.mul(power, _either(subnormal, 2.0**-64, 1))


def _exp(t: Term, fp: Floats, x: Term) -> Term:
    factor = _LOG2_OF_BASE[t.op]
    return _reduced(fp, x, _split(factor), -151 / factor, 129 / factor)


def _exp_as_llvm(t: Term, fp: Floats, x: Term) -> Term:
    factor = _LOG2_OF_BASE[t.op]
    return _reduced(fp, x, _split_short(factor), -149 / factor, 128 / factor)


def _reduced(fp: Floats, x: Term, factor: tuple[float, float], least: float, most: float) -> Term:
    product, correction = _product(fp, x, *factor)
    whole = fp.op("frint", product)
    fraction = fp.add(fp.add(product, T.fneg(whole)), correction)
    power = fp.ldexp(fp.op("exp2", fraction), to_integer(whole, 32, True))
    power = T.ite(fp.less(x, least), number(0, 32), power)
    return T.ite(fp.compare(GREATER, x, most), number(math.inf, 32), power)


def _log(t: Term, fp: Floats, x: Term, split: Callable[[float], tuple[float, float]]) -> Term:
    subnormal = fp.less(x, 2.0**-126)
    result = fp.op("log2", x if fp.flush_f32 else fp.mul(x, _either(subnormal, 2.0**32, 1)))
    factor = LOG_OF_TWO.get(t.op, 1)
    if t.op != "flog2":
        finite = fp.less(T.fabs(result), math.inf)
        result = T.ite(finite, fp.add(*_product(fp, result, *split(factor))), result)
    return result if fp.flush_f32 else fp.add(result, T.fneg(_either(subnormal, 32 * factor, 0)))


def half_exp(t: Term, fp: Floats, x: Term) -> Term:
    return fp.convert(fp.op("exp2", fp.mul(fp.convert(x, 32), _LOG2_OF_BASE[t.op])), 16)


def _circular(t: Term, fp: Floats, x: Term) -> Term:
    return fp.op(t.op[1:], fp.mul(x, 1 / math.tau))


def _power(fp: Floats, x: Term, y: Term) -> Term:
    """The error grows with the size of the exponent, as it does for OpenCL's `native_powr`."""
    form = FORMATS[32]
    logarithm = fp.op("flog2", T.fabs(x))
    trivial = T.or_(fp.compare(EQUAL, y, 0), fp.compare(EQUAL, logarithm, 0))
    size = T.ite(trivial, number(1, 32), fp.op("fexp2", fp.mul(y, logarithm)))
    half = fp.mul(y, 0.5)
    whole = fp.compare(EQUAL, fp.op("ftrunc", y), y)
    odd = T.and_(whole, fp.compare(LESS | GREATER, fp.op("ftrunc", half), half))
    signed = T.ite(odd, T.or_(size, T.and_(x, form.sign)), size)
    negative = T.and_(fp.less(x, 0), fp.compare(GREATER, x, -math.inf))
    return T.ite(T.and_(negative, T.not_(whole)), T.const(form.nan, 32), signed)


def _in_single(t: Term, fp: Floats) -> Term:
    return fp.convert(fp.op(t.op, *(fp.convert(arg, 32) for arg in t.args)), 16)


ACCURATE = (assumption("functions"),)

LEMMAS = tuple(
    Lemma(name, pattern, result, assumptions=ACCURATE)
    for name, pattern, result in (
        ("fexp2.scaled", "fexp2.32(x)", _exp2),
        ("fexp.reduced", "fexp|fexp10.32(x)", _exp),
        ("flog.scaled", "flog|flog2|flog10.32(x)", lambda t, fp, x: _log(t, fp, x, _split)),
        ("fsin.turns", "fsin|fcos.32(x)", _circular),
        ("fpow.logarithm", "fpow.32(x, y)", _power),
        ("half.single", "fexp|fexp2|fexp10|flog|flog2|flog10|fsin|fcos|fpow.16(*)", _in_single),
    )
)

# For chips that have approximations in f16, where no subnormal needs scaling.
HALF = Lemma(
    "half.direct", "fexp2|flog2.16(x)", lambda t, fp, x: fp.op(t.op[1:], x), assumptions=ACCURATE
)

# Where LLVM's expansions differ from those above.
LLVM_LEMMAS = (
    HALF,
    Lemma("fexp.llvm", "fexp|fexp10.32(x)", _exp_as_llvm, assumptions=ACCURATE),
    Lemma(
        "flog.llvm",
        "flog|flog10.32(x)",
        lambda t, fp, x: _log(t, fp, x, _split_short),
        assumptions=ACCURATE,
    ),
    Lemma("fexp.half", "fexp.16(x)", half_exp, assumptions=ACCURATE),
)
