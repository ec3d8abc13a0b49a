"""Long values as 32-bit words, and other small combinations of terms."""

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

ZERO = T.const(0, 32)


def low(x: Term) -> Term:
    return T.extract(x, 0, 32)


def high(x: Term) -> Term:
    return T.extract(x, 32, 32)


def words(x: Term) -> list[Term]:
    """The lowest first. The last may be narrower."""
    return [T.extract(x, at, min(32, x.width - at)) for at in range(0, x.width, 32)]


def whole_words(width: int) -> int:
    """`width`, rounded up to a multiple of 32."""
    return -(-width // 32) * 32


def with_field(x: Term, first: int, field: Term) -> Term:
    """`x` with `field` in place of its bits from `first` up."""
    parts = ((0, first), (first + field.width, x.width - first - field.width))
    below, above = ([T.extract(x, *part)] if part[1] else [] for part in parts)
    return T.concat(*below, field, *above)


def sign_mask(x: Term) -> Term:
    return T.ashr(x, x.width - 1)


def negate_if(mask: Term, x: Term) -> Term:
    """`-x` where `mask` is all ones, and `x` where it is zero."""
    return T.sub(T.xor(x, mask), mask)


def umin(a: Term, b: Term | int) -> Term:
    return T.binary("umin", a, b)


def umulh(a: Term, b: Term | int) -> Term:
    return T.binary("umulh", a, b)


def clamp(x: Term, lowest: int, highest: int) -> Term:
    """`x`, which is signed, brought into the range."""
    return T.binary("smin", T.binary("smax", x, lowest), highest)
