"""Integer division, which no chip has. Each expansion keeps the value of a division by zero.

A quotient and a remainder of the same operands are built from the same terms, and so share them.
"""

from waveproof.specs.assumptions import assumption
from waveproof.specs.lemmas.floats import Floats, to_float, to_integer
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones, signed
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.words import (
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
SHORT_DIVIDEND = 20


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


def is_close_enough(factor: int, divisor: int, scale: int, bound: int) -> bool:
    """Whether factor / scale exceeds 1 / divisor by too little to matter for a dividend < bound."""
    excess = factor * divisor - scale
    return excess > 0 and excess * bound <= scale


def _multiplier(divisor: int, width: int, length: int) -> tuple[int, int]:
    """A factor for dividends of `length` bits, and how far to shift the product's high half.

    The first factor that serves has at most `width + 1` bits, and `width` for a shorter dividend.
    """
    for shift in range(width + 1):
        scale = 1 << (width + shift)
        factor = scale // divisor + 1
        if is_close_enough(factor, divisor, scale, 1 << length):
            return factor, shift
    raise ValueError(f"{divisor} has no multiplier")


def scaled_down(x: Term, factor: Term, is_long: bool, shift: int) -> Term:
    """`x * factor / 2 ** (width + shift)`, rounded down. A long factor has one more bit, set."""
    part = umulh(x, factor)
    if not is_long:
        return T.lshr(part, shift)
    # The top bit adds x, which is halved so as not to overflow.
    return T.lshr(T.add(T.lshr(T.sub(x, part), 1), part), shift - 1)


def signed_scaled_down(x: Term, factor: Term, is_long: bool, shift: int) -> Term:
    """As `scaled_down`, of a signed x. A long factor has its sign bit set, yet is positive."""
    part = T.binary("smulh", x, factor)
    return T.ashr(T.add(part, x) if is_long else part, shift)


def toward_zero(floor: Term, x: Term, negate: bool) -> Term:
    return T.sub(sign_mask(x), floor) if negate else T.sub(floor, sign_mask(x))


def halved(x: Term, half_divisor: Term) -> Term:
    return T.binary("udiv", T.lshr(x, 1), half_divisor)


def _unsigned_by_constant(known: KnownBits, x: Term, k: int) -> Term:
    width = x.width
    length = next(n for n in (width // 2, width - 1, width) if known.fits(x, n))
    factor, shift = _multiplier(k, width, length)
    is_long = factor >> width != 0
    if is_long and k % 2 == 0:
        return halved(x, T.const(k // 2, width))
    return scaled_down(x, T.const(factor, width), is_long, shift)


def _signed_by_constant(x: Term, k: int) -> Term | None:
    width, divisor = x.width, signed(k, x.width)
    if abs(divisor).bit_count() < 2:
        return None
    factor, shift = _multiplier(abs(divisor), width, width - 1)
    floor = signed_scaled_down(x, T.const(factor, width), factor >> (width - 1) != 0, shift)
    return toward_zero(floor, x, divisor < 0)


def _by_one_product(fp: Floats, x: Term, y: Term) -> Term:
    return to_integer(fp.mul(fp.add(to_float(x), 0.5), fp.op("rcp", to_float(y))))


def estimate(fp: Floats, y: Term) -> Term:
    """Nearly 2 ** width / y, and scaled down so that no rounding can make it too large."""
    scale = 2.0**y.width * (1 - 2.0**-21)
    return to_integer(fp.mul(fp.op("rcp", to_float(y)), scale), y.width)


def newton_step(y: Term, z: Term) -> Term:
    """Squares the relative error of an estimate, and stays below the true value."""
    return T.add(z, umulh(z, T.mul(T.neg(y), z)))


def reciprocal(fp: Floats, y: Term) -> Term:
    """A z for which y * z falls short of 2 ** width, by at most 2 * y."""
    z = newton_step(y, estimate(fp, y))
    return z if y.width == 32 else newton_step(y, z)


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


def llvm_estimate(fp: Floats, y: Term) -> Term:
    """Scaled down too little for a reciprocal of which only 1 ULP is known."""
    return to_integer(fp.mul(fp.op("rcp", to_float(y)), 2.0**32 * (1 - 2.0**-23)))


def llvm_corrected(op: str, x: Term, y: Term, z: Term) -> Term:
    """As `corrected`, with selections."""
    quotient = umulh(x, z)
    remainder = T.sub(x, T.mul(quotient, y))
    for _ in range(2):
        quotient = T.ite(T.ult(remainder, y), quotient, T.add(quotient, 1))
        remainder = T.ite(T.ult(remainder, y), remainder, T.sub(remainder, y))
    return remainder if op == "urem" else T.ite(T.eq(y, 0), T.const(-1, x.width), quotient)


def _as_llvm_does(t: Term, fp: Floats, x: Term, y: Term) -> Term:
    return llvm_corrected(t.op, x, y, newton_step(y, llvm_estimate(fp, y)))


def bring_down(remainder: Term, bit: Term, y: Term) -> tuple[Term, Term]:
    """One step of long division: the next remainder, and the next bit of the quotient."""
    longer = T.or_(T.shl(remainder, 1), T.zext(bit, y.width))
    too_small = T.ult(longer, y)
    return T.ite(too_small, longer, T.sub(longer, y)), T.not_(too_small)


def _bit_by_bit(t: Term, x: Term, y: Term) -> Term:
    """The remainder is never longer than the part of x that was brought down."""
    remainder, bits = T.const(0, t.width), []
    for at in reversed(range(t.width)):
        remainder, bit = bring_down(remainder, T.extract(x, at, 1), y)
        bits.append(bit)
    return remainder if t.op == "urem" else T.concat(*reversed(bits))


_RCP = (assumption("reciprocal"),)

LEMMAS = (
    Lemma("div.widen", "udiv|urem|sdiv|srem.ragged(x, y)", _widened),
    Lemma("div.narrow", "udiv|urem.whole(x, y)", _narrowed, lambda t: t.width >= 64),
    Lemma(
        "div.not_negative",
        "sdiv|srem.whole(x, y)",
        lambda t, x, y: T.binary(_UNSIGNED[t.op], x, y),
        lambda t, known, x, y: known.fits(x, t.width - 1) and known.fits(y, t.width - 1),
    ),
    Lemma("div.magnitudes", "sdiv|srem.whole(x, y)", _by_magnitudes),
    Lemma(
        "udiv.power_of_two",
        "udiv|urem.whole(x, $k)",
        lambda t, x, k: T.lshr(x, k.bit_length() - 1) if t.op == "udiv" else T.and_(x, k - 1),
        lambda k: k.bit_count() == 1,
    ),
    Lemma("sdiv.power_of_two", "sdiv.word(x, $k)", _signed_by_power),
    Lemma("udiv.constant", "udiv.whole(x, $k)", _unsigned_by_constant, lambda k: k.bit_count() > 1),
    Lemma("sdiv.constant", "sdiv.whole(x, $k)", _signed_by_constant),
    Lemma("rem.quotient", "urem|srem.whole(x, y)", _by_quotient),
    Lemma(
        "udiv.short",
        "udiv.32(x, y)",
        _by_one_product,
        lambda known, x: known.fits(x, SHORT_DIVIDEND),
        assumptions=_RCP,
    ),
    Lemma("udiv.reciprocal", "udiv|urem.word(x, y)", _by_reciprocal, assumptions=_RCP),
    Lemma(
        "udiv.llvm",
        "udiv|urem.32(x, y)",
        _as_llvm_does,
        assumptions=(*_RCP, assumption("low-estimate", bits=32)),
    ),
    Lemma("udiv.bits", "udiv|urem.whole(x, y)", _bit_by_bit, lambda t: t.width > 64),
)
