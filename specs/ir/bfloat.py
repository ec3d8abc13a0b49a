"""The meaning of `bfloat`, which is the high half of a `float`.

A float term has its format from its width, so these are operations on `float` and on bits. A
`float` has more than twice the precision, so rounding a sum, product, quotient or root to it first
changes nothing. Anything else is first rounded to odd, which keeps what the last rounding needs.
"""

from collections.abc import Callable
from functools import partial

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.arithmetic import PRECISION, Floats
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import GREATER, LESS, UNORDERED

_QUIET = 1 << 22


def widen(a: Term) -> Term:
    return T.concat(T.const(0, 16), a)


def rounded(a: Term) -> Term:
    """In the high half, the nearest to a `float`, with ties to even. A NaN becomes a quiet one."""
    carried = T.add(T.add(a, T.and_(T.lshr(a, 16), 1)), ones(15))
    return T.ite(T.fcmp(UNORDERED, a, a), T.or_(a, _QUIET), carried)


def narrow(a: Term) -> Term:
    return T.extract(rounded(a), 16, 16)


def _to_odd(nearest: Term, is_inexact: Term, is_too_large: Term) -> Term:
    """Of the two floats around an inexact number, the one whose last bit is set."""
    toward_zero = T.sub(nearest, T.zext(is_too_large, nearest.width))
    return T.ite(is_inexact, T.or_(toward_zero, 1), nearest)


def from_double(floats: Floats, a: Term) -> Term:
    nearest = floats.convert(a, 32)
    back = floats.convert(nearest, 64)
    is_too_large = floats.compare(GREATER, T.fabs(back), T.fabs(a))
    return narrow(_to_odd(nearest, floats.compare(LESS | GREATER, back, a), is_too_large))


def from_integer(op: str, floats: Floats, a: Term) -> Term:
    if a.width > 64:
        raise Unsupported("an integer of more than 64 bits cannot be converted to bfloat")
    width, is_signed = 32 if a.width <= 32 else 64, op == "sitofp"
    if (spare := a.width - PRECISION[width]) > 0:
        sticky = T.and_(T.add(T.and_(a, ones(spare)), ones(spare)), 1 << spare)
        fits = T.eq(T.resize(T.extract(a, 0, PRECISION[width]), a.width, is_signed), a)
        a = T.ite(fits, a, T.or_(T.and_(a, ~ones(spare)), sticky))
    exact = floats.from_integer(op, a, width)
    return narrow(exact) if width == 32 else from_double(floats, exact)


def fused(floats: Floats, a: Term, b: Term, c: Term) -> Term:
    """The product is exact as a `double`. Knuth's two-sum gives what the sum then loses."""

    def minus(x: Term, y: Term) -> Term:
        return floats.apply("fadd", x, T.fneg(y))

    a, b, c = (floats.convert(widen(each), 64) for each in (a, b, c))
    product = floats.apply("fmul", a, b)
    total = floats.apply("fadd", product, c)
    part = minus(total, product)
    lost = floats.apply("fadd", minus(product, minus(total, part)), minus(c, part))
    is_inexact = floats.compare(LESS | GREATER, lost, T.const(0, 64))
    return from_double(floats, _to_odd(total, is_inexact, T.slt(T.xor(lost, total), 0)))


def unfused(floats: Floats, a: Term, b: Term, c: Term) -> Term:
    product = narrow(floats.apply("fmul", widen(a), widen(b)))
    return narrow(floats.apply("fadd", widen(product), widen(c)))


# The opcodes and intrinsics that are not the operation on `float`, rounded.
ROUNDED_APART: dict[str, Callable[..., Term]] = {
    "fptrunc": from_double,
    **{op: partial(from_integer, op) for op in ("sitofp", "uitofp")},
    "fma": fused,
    "fmuladd": unfused,
}
