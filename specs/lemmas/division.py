"""Integer division, which no chip has. Each expansion keeps the value of a division by zero.

A quotient and a remainder of the same operands are built from the same terms, and so share them.
"""

from waveproof.specs.lemmas.assumptions import RCP, sampled
from waveproof.specs.lemmas.floats import Floats, to_float, to_integer
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones, signed
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.words import (
    high,
    low,
    negate_if,
    sign_mask,
    umin,
    umulh,
    whole_words,
)

_UNSIGNED = {"sdiv": "udiv", "srem": "urem"}
_QUOTIENT = {"urem": "udiv", "srem": "sdiv"}

# Up to this length of dividend, the error of one float product is less than half of 1 / divisor.
SHORT_DIVIDEND = 21


def _widened(t: Term, x: Term, y: Term) -> Term:
    x, y = (T.resize(side, whole_words(t.width), t.op in _UNSIGNED) for side in (x, y))
    return T.extract(T.binary(t.op, x, y), 0, t.width)


def _narrowed(t: Term, known: KnownBits, x: Term, y: Term) -> Term | None:
    width = 32 if t.width == 64 else 64
    if not (known.fits(x, width) and known.fits(y, width)):
        return None
    x, y = T.extract(x, 0, width), T.extract(y, 0, width)
    above = T.eq(y, 0) if t.op == "udiv" else T.FALSE
    return T.concat(T.binary(t.op, x, y), T.sext(above, t.width - width))


def _magnitude(known: KnownBits, x: Term) -> Term:
    """The absolute value, in a form that shows how short it is."""
    if known.fits(x, x.width - 1):
        return x
    if not known.fits_signed(x, 32):
        return negate_if(sign_mask(x), x)
    word = T.binary("smax", low(x), T.neg(low(x)))
    if known.fits_signed(x, SHORT_DIVIDEND):
        word = T.and_(word, ones(SHORT_DIVIDEND))
    return T.zext(word, x.width)


def _by_magnitudes(t: Term, known: KnownBits, x: Term, y: Term) -> Term:
    sign = sign_mask(T.xor(x, y) if t.op == "sdiv" else x)
    return negate_if(sign, T.binary(_UNSIGNED[t.op], _magnitude(known, x), _magnitude(known, y)))


def _by_quotient(t: Term, x: Term, y: Term) -> Term:
    return T.sub(x, T.mul(T.binary(_QUOTIENT[t.op], x, y), y))


def _signed_by_power(x: Term, k: int) -> Term | None:
    divisor = signed(k, x.width)
    if abs(divisor).bit_count() != 1:
        return None
    shift = abs(divisor).bit_length() - 1
    bias = T.lshr(sign_mask(x), x.width - shift) if shift else T.const(0, x.width)
    quotient = T.ashr(T.add(x, bias), shift)
    return T.neg(quotient) if divisor < 0 else quotient


def multiplier(divisor: int, shift: int) -> tuple[int, int]:
    """The least m with m * divisor > 2 ** shift, and by how much it is greater.

    While excess * |x| < 2 ** shift, x * m / 2 ** shift is less than 1 / divisor from x / divisor.
    """
    factor = (1 << shift) // divisor + 1
    return factor, factor * divisor - (1 << shift)


def _unsigned_by_constant(known: KnownBits, x: Term, k: int) -> Term:
    width, length = x.width, k.bit_length()
    for shift in range(length):
        factor, excess = multiplier(k, width + shift)
        longest = width + shift - (excess - 1).bit_length()
        if longest >= width or known.fits(x, longest):
            return T.lshr(umulh(x, factor), shift)
    if k % 2 == 0:
        return T.binary("udiv", T.lshr(x, 1), k // 2)
    # The factor has one bit too many. Its top bit adds x, which is halved so as not to overflow.
    part = umulh(x, multiplier(k, width + length)[0])
    return T.lshr(T.add(T.lshr(T.sub(x, part), 1), part), length - 1)


def _signed_by_constant(x: Term, k: int) -> Term | None:
    width, divisor = x.width, signed(k, x.width)
    if abs(divisor).bit_count() < 2:
        return None
    shift = next(s for s in range(width) if multiplier(abs(divisor), width + s)[1] < 2 << s)
    factor = multiplier(abs(divisor), width + shift)[0]
    part = T.binary("smulh", x, factor)
    if factor >> (width - 1):
        part = T.add(part, x)
    floor, sign = T.ashr(part, shift), sign_mask(x)
    return T.sub(floor, sign) if divisor > 0 else T.sub(sign, floor)


def _by_one_product(fp: Floats, x: Term, y: Term) -> Term:
    return to_integer(fp.mul(fp.add(to_float(x), 0.5), fp.op("rcp", to_float(y))))


def reciprocal(fp: Floats, y: Term) -> Term:
    """A z for which y * z falls short of 2 ** width, by at most 2 * y.

    The float estimate is scaled down so that no rounding can make it too large. Newton's steps
    then stay below the true value as well.
    """
    if y.width == 32:
        z = to_integer(fp.mul(fp.op("rcp", to_float(y)), 2.0**32 - 3 * 2.0**8))
    else:
        divisor = fp.add(fp.mul(to_float(high(y)), 2.0**32), to_float(low(y)))
        estimate = fp.mul(fp.op("rcp", divisor), 2.0**64 - 2.0**43)
        upper = to_integer(fp.mul(estimate, 2.0**-32))
        z = T.concat(to_integer(fp.add(estimate, fp.mul(to_float(upper), -(2.0**32)))), upper)
    for _ in range(y.width // 32):
        z = T.add(z, umulh(z, T.mul(T.neg(y), z)))
    return z


def corrected(op: str, x: Term, y: Term, z: Term) -> Term:
    """The quotient or remainder, given a `reciprocal`: its first guess is at most 2 too small."""
    quotient = umulh(x, z)
    remainder = T.sub(x, T.mul(quotient, y))
    for _ in range(2):
        quotient = T.add(quotient, T.zext(T.not_(T.ult(remainder, y)), x.width))
        remainder = umin(remainder, T.sub(remainder, y))
    return remainder if op == "urem" else T.ite(T.eq(y, 0), T.const(-1, x.width), quotient)


def _by_reciprocal(t: Term, fp: Floats, x: Term, y: Term) -> Term:
    return corrected(t.op, x, y, reciprocal(fp, y))


def _bit_by_bit(t: Term, x: Term, y: Term) -> Term:
    """Long division. The remainder is never longer than the part of x that was brought down."""
    remainder, bits = T.const(0, t.width), []
    for at in reversed(range(t.width)):
        remainder = T.or_(T.shl(remainder, 1), T.zext(T.extract(x, at, 1), t.width))
        too_small = T.ult(remainder, y)
        remainder = T.ite(too_small, remainder, T.sub(remainder, y))
        bits.append(T.not_(too_small))
    return remainder if t.op == "urem" else T.concat(*reversed(bits))


LEMMAS = (
    Lemma("div.widen", "udiv|urem|sdiv|srem(x, y)", _widened, lambda t: t.width % 32 != 0),
    Lemma("div.narrow", "udiv|urem.long(x, y)", _narrowed, lambda t: t.width >= 64),
    Lemma(
        "div.not_negative",
        "sdiv|srem(x, y)",
        lambda t, x, y: T.binary(_UNSIGNED[t.op], x, y),
        lambda t, known, x, y: known.fits(x, t.width - 1) and known.fits(y, t.width - 1),
    ),
    Lemma("div.magnitudes", "sdiv|srem(x, y)", _by_magnitudes, lambda t: t.width % 32 == 0),
    Lemma(
        "udiv.power_of_two",
        "udiv|urem(x, $k)",
        lambda t, x, k: T.lshr(x, k.bit_length() - 1) if t.op == "udiv" else T.and_(x, k - 1),
        lambda k: k.bit_count() == 1,
    ),
    Lemma("sdiv.power_of_two", "sdiv(x, $k)", _signed_by_power),
    Lemma("udiv.constant", "udiv(x, $k)", _unsigned_by_constant, lambda k: k.bit_count() > 1),
    Lemma("sdiv.constant", "sdiv(x, $k)", _signed_by_constant),
    Lemma("rem.quotient", "urem|srem(x, y)", _by_quotient),
    Lemma(
        "udiv.short",
        "udiv.32(x, y)",
        _by_one_product,
        lambda known, x: known.fits(x, SHORT_DIVIDEND),
        assumptions=(RCP,),
    ),
    Lemma("udiv.reciprocal", "udiv|urem.32(x, y)", _by_reciprocal, assumptions=(RCP,)),
    Lemma(
        "udiv.long_reciprocal",
        "udiv|urem.64(x, y)",
        _by_reciprocal,
        assumptions=(RCP, *sampled("two Newton steps give a 64-bit reciprocal to within 2")),
    ),
    Lemma("udiv.bits", "udiv|urem(x, y)", _bit_by_bit),
)
