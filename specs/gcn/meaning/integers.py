"""Integer functions that the scalar and the vector unit both have."""

from collections.abc import Callable
from functools import partial

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones

Binary = Callable[[Term, Term], Term]


def operation(op: str) -> Binary:
    return partial(T.binary, op)


def relations(is_signed: bool) -> dict[str, Binary]:
    """The comparisons, under the names that mnemonics give them."""
    less = T.slt if is_signed else T.ult
    return {
        "eq": T.eq,
        "ne": T.ne,
        "lt": less,
        "gt": lambda a, b: less(b, a),
        "le": lambda a, b: T.not_(less(b, a)),
        "ge": lambda a, b: T.not_(less(a, b)),
    }


def shift(op: str, value: Term, amount: Term) -> Term:
    return T.binary(op, value, T.resize(amount, value.width))


def sign_bit(a: Term) -> Term:
    return T.extract(a, a.width - 1, 1)


def bits_at(a: Term, low: Term, width: int) -> Term:
    """`width` bits of `a` from a position that need not be constant."""
    if low.op == "const" and low.value % a.width + width <= a.width:
        return T.extract(a, low.value % a.width, width)
    return T.extract(shift("lshr", a, low), 0, width)


def low_ones(count: Term, width: int) -> Term:
    return T.sub(shift("shl", T.const(1, width), count), 1)


def bit_mask(count: Term, low: Term, width: int = 32) -> Term:
    return shift("shl", low_ones(count, width), low)


def unsigned_field(a: Term, low: Term, count: Term) -> Term:
    """`count` bits of `a` from `low`, both taken modulo the width."""
    return T.and_(shift("lshr", a, low), low_ones(count, a.width))


def signed_field(a: Term, low: Term, count: Term) -> Term:
    width = a.width
    if low.op == count.op == "const" and count.value % width:
        start = low.value % width
        return T.sext(T.extract(a, start, min(count.value % width, width - start)), width)
    spare = T.neg(count)
    field = shift("ashr", shift("shl", shift("ashr", a, low), spare), spare)
    return T.ite(T.eq(T.and_(count, width - 1), 0), T.const(0, width), field)


def count_or_all_ones(op: str, a: Term) -> Term:
    """The chips count -1 leading or trailing zeros in a zero."""
    return T.ite(T.eq(a, 0), T.const(-1, 32), T.resize(T.unary(op, a), 32))


def leading_signs(a: Term) -> Term:
    return count_or_all_ones("clz", T.xor(a, T.ashr(a, a.width - 1)))


def add_with_carry(a: Term, b: Term, carry: Term = T.FALSE) -> tuple[Term, Term]:
    partial_sum = T.add(a, b)
    if carry is T.FALSE:
        return partial_sum, T.ult(partial_sum, a)
    carried = T.and_(carry, T.eq(partial_sum, -1))
    return T.add(partial_sum, T.zext(carry, a.width)), T.or_(T.ult(partial_sum, a), carried)


def subtract_with_borrow(a: Term, b: Term, borrow: Term = T.FALSE) -> tuple[Term, Term]:
    difference = T.sub(T.sub(a, b), T.zext(borrow, a.width))
    return difference, T.or_(T.ult(a, b), T.and_(T.eq(a, b), borrow))


def signed_add(a: Term, b: Term) -> tuple[Term, Term]:
    """The sum, and whether it overflows."""
    total = T.add(a, b)
    return total, sign_bit(T.and_(T.xor(total, a), T.xor(total, b)))


def signed_subtract(a: Term, b: Term) -> tuple[Term, Term]:
    difference = T.sub(a, b)
    return difference, sign_bit(T.and_(T.xor(a, b), T.xor(difference, a)))


def saturate(exact: Term, width: int, is_signed: bool) -> Term:
    """The value of `width` bits that is nearest to a wider signed one."""
    low, high = (-(1 << (width - 1)), ones(width - 1)) if is_signed else (0, ones(width))
    return T.extract(T.binary("smin", T.binary("smax", exact, low), high), 0, width)


def median(low: Binary, high: Binary, a: Term, b: Term, c: Term) -> Term:
    return high(low(a, b), low(high(a, b), c))


def pieces(a: Term, width: int) -> list[Term]:
    return [T.extract(a, low, width) for low in range(0, a.width, width)]
