"""The meaning of LLVM's own intrinsics that are no single operation of the term language."""

import math

from waveproof.specs.ir.arithmetic import Floats, float_constant, overflows
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import EQUAL, GREATER, UNORDERED


def count_zeros(op: str, a: Term, zero_is_poison: Term) -> Term:
    count = T.unary(op, a)
    return T.unless_poison(T.ne(a, 0), count) if zero_is_poison is T.TRUE else count


def funnel(left: bool, high: Term, low: Term, amount: Term) -> Term:
    width = high.width
    if amount.op == "const" or width & (width - 1) or width == 1:
        amount = T.binary("urem", amount, width) if width > 1 else T.FALSE
        rest = T.sub(T.const(width, width), amount)
        up, down = (amount, rest) if left else (rest, amount)
        joined = T.or_(T.shl(high, up), T.lshr(low, down))
        return T.ite(T.eq(amount, 0), high if left else low, joined)
    if left:
        return T.or_(T.shl(high, amount), T.lshr(T.lshr(low, 1), T.not_(amount)))
    return T.or_(T.shl(T.shl(high, 1), T.not_(amount)), T.lshr(low, amount))


def limit_like(a: Term) -> Term:
    """The largest or the smallest signed number, by the sign of `a`."""
    return T.xor(T.ashr(a, a.width - 1), ones(a.width - 1))


def signed_saturating(op: str, a: Term, b: Term) -> Term:
    result = T.binary(op, a, b)
    return T.ite(overflows(op, True, a, b), T.not_(limit_like(result)), result)


def saturating_shift(back: str, a: Term, b: Term) -> Term:
    shifted = T.shl(a, b)
    limit = limit_like(a) if back == "ashr" else T.const(-1, a.width)
    return T.ite(T.eq(T.binary(back, shifted, b), a), shifted, limit)


def copysign(a: Term, b: Term) -> Term:
    return T.or_(T.fabs(a), T.and_(b, 1 << (b.width - 1)))


def round_away(floats: Floats, a: Term) -> Term:
    whole = floats.apply("ftrunc", a)
    rest = T.fabs(floats.apply("fadd", a, T.fneg(whole)))
    away = floats.compare(GREATER | EQUAL, rest, float_constant(0.5, a.width))
    step = T.ite(away, float_constant(1.0, a.width), T.const(0, a.width))
    return floats.apply("fadd", whole, copysign(step, a))


def ignoring_nan(op: str, floats: Floats, a: Term, b: Term) -> Term:
    return floats.apply(f"{op}_ieee" if floats.flags & {"nnan", "fast"} else op, a, b)


def keeping_nan(op: str, floats: Floats, a: Term, b: Term) -> Term:
    nan = float_constant(math.nan, a.width)
    return T.ite(floats.compare(UNORDERED, a, b), nan, floats.apply(op, a, b))


def ldexp(floats: Floats, a: Term, exponent: Term) -> Term:
    if exponent.width > 32:
        exponent = T.binary("smax", T.binary("smin", exponent, 1 << 16), -(1 << 16))
    return floats.apply("fldexp", a, T.resize(exponent, 32, True))


def integer_power(floats: Floats, a: Term, exponent: Term) -> Term:
    if exponent.op != "const":
        return floats.apply("fpow", a, floats.from_integer("sitofp", exponent, a.width))
    is_negative = exponent.value >> (exponent.width - 1)
    one = result = float_constant(1.0, a.width)
    for bit in f"{(T.neg(exponent) if is_negative else exponent).value:b}":
        result = result if result is one else floats.apply("fmul", result, result)
        if bit == "1":
            result = a if result is one else floats.apply("fmul", result, a)
    return floats.divide(one, result) if is_negative else result


def three_way(less: str, floats: Floats, width: int, a: Term, b: Term) -> Term:
    return T.ite(T.binary(less, a, b), T.const(-1, width), T.zext(T.binary(less, b, a), width))


def saturating_conversion(op: str, floats: Floats, width: int, a: Term) -> Term:
    wide = T.floating(op, a, width=32 if width <= 32 else max(width, 64))
    if wide.width == width:
        return wide
    if op == "fptoui":
        return T.extract(T.binary("umin", wide, ones(width)), 0, width)
    largest = ones(width - 1)
    return T.extract(T.binary("smax", T.binary("smin", wide, largest), ~largest), 0, width)


def exponent_of(floats: Floats, width: int, a: Term) -> Term:
    exponent = floats.apply("frexp_exp", a)
    return T.resize(T.extract(exponent, 0, 16) if a.width == 16 else exponent, width, True)


def fraction(floats: Floats, a: Term) -> Term:
    rest = floats.apply("fadd", a, T.fneg(floats.apply("ftrunc", a)))
    is_infinite = T.eq(T.fabs(a), float_constant(math.inf, a.width))
    return copysign(T.ite(is_infinite, T.const(0, a.width), rest), a)
