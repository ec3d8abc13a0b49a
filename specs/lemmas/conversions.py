"""Conversions that the chips lack, from those between 32-bit integers, f32 and f64."""

from waveproof.specs.lemmas.floats import Floats, number, to_float, to_integer
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import FLUSH, FLUSH_RESULT
from waveproof.specs.terms.words import clamp, high, low, negate_if, sign_mask, umin


def _is_signed(t: Term) -> bool:
    return t.op in ("sitofp", "fptosi")


def _next_width(width: int) -> int:
    return max(1 << (width - 1).bit_length(), 32)


def _from_bit(t: Term, x: Term) -> Term:
    return T.ite(x, number(-1 if _is_signed(t) else 1, t.width), number(0, t.width))


def _from_wider(t: Term, x: Term) -> Term | None:
    width = _next_width(x.width)
    if width == x.width:
        return None
    return to_float(T.resize(x, width, _is_signed(t)), t.width, _is_signed(t))


def _from_word(t: Term, known: KnownBits, x: Term) -> Term | None:
    if known.fits(x, 32):
        return to_float(low(x), t.width)
    return to_float(low(x), t.width, True) if _is_signed(t) and known.fits_signed(x, 32) else None


def _from_magnitude(t: Term, x: Term) -> Term:
    sign = T.shl(T.zext(T.extract(x, x.width - 1, 1), t.width), t.width - 1)
    return T.or_(to_float(negate_if(sign_mask(x), x), t.width), sign)


def _from_leading_half(t: Term, x: Term) -> Term:
    """Convert the leading digits, with a sticky bit for the rest, and then raise the exponent."""
    half, form = x.width // 2, FORMATS[t.width]
    zeros = T.unary("clz", T.extract(x, half, half))
    aligned = T.shl(x, T.zext(zeros, x.width))
    leading = T.or_(T.extract(aligned, half, half), umin(T.extract(aligned, 0, half), 1))
    dropped = T.resize(T.sub(T.const(half, half), zeros), t.width)
    return T.add(to_float(leading, t.width), T.shl(dropped, form.fraction_bits))


def _double_from_words(t: Term, fp: Floats, x: Term) -> Term:
    upper = fp.ldexp(to_float(high(x), 64, _is_signed(t)), T.const(32, 32))
    return fp.add(upper, to_float(low(x), 64))


def _to_fewer_bits(t: Term, x: Term) -> Term:
    wider = to_integer(x, _next_width(t.width), _is_signed(t))
    if _is_signed(t):
        return T.extract(clamp(wider, -(1 << (t.width - 1)), ones(t.width - 1)), 0, t.width)
    return T.extract(umin(wider, ones(t.width)), 0, t.width)


def _double_to_words(t: Term, fp: Floats, x: Term) -> Term:
    """Out of range the upper word saturates, and what is left then saturates the lower."""
    if _is_signed(t):
        x = fp.op("ftrunc", x)
    scaled = fp.ldexp(x, T.const(-32, 32))
    upper = to_integer(fp.op("ffloor", scaled) if _is_signed(t) else scaled, 32, _is_signed(t))
    rest = fp.add(x, T.fneg(fp.ldexp(to_float(upper, 64, _is_signed(t)), T.const(32, 32))))
    return T.concat(to_integer(rest), upper)


def _to_integer_by_shifts(t: Term, x: Term) -> Term:
    form, width = FORMATS[x.width], t.width
    point = form.fraction_bits
    field = T.zext(T.extract(x, point, x.width - 1 - point), 32)
    digits = T.or_(T.zext(T.extract(x, 0, point), width), 1 << point)
    left = T.sub(field, form.bias + point)
    magnitude = T.ite(
        T.slt(left, 0),
        T.lshr(digits, T.zext(T.neg(left), width)),
        T.shl(digits, T.zext(left, width)),
    )
    negative = T.extract(x, x.width - 1, 1)
    in_range = T.ult(field, form.bias + min(t.width - _is_signed(t), form.bias + 1))
    is_zero = T.or_(T.ult(field, form.bias), T.ult(T.const(form.infinity, x.width), T.fabs(x)))
    if _is_signed(t):
        sign = T.sext(negative, t.width)
        value = T.ite(in_range, negate_if(sign, magnitude), T.xor(sign, ones(t.width - 1)))
    else:
        value, is_zero = T.ite(in_range, magnitude, T.const(-1, t.width)), T.or_(is_zero, negative)
    return T.ite(is_zero, T.const(0, t.width), value)


def _through_single(t: Term, fp: Floats, x: Term) -> Term:
    if x.width == 64:
        # Round to odd at the precision of an f32, so that only the last conversion rounds.
        dropped = ones(29)
        sticky = T.or_(low(x), T.add(T.and_(low(x), dropped), dropped))
        x = T.concat(T.and_(sticky, ~dropped), high(x))
    between = fp.flushes(32)
    single = T.floating("fconvert", x, mode=t.value & FLUSH | FLUSH_RESULT * between, width=32)
    mode = FLUSH * between | t.value & FLUSH_RESULT
    return T.floating("fconvert", single, mode=mode, width=t.width)


LEMMAS = (
    Lemma("itofp.bit", "sitofp|uitofp(x.1)", _from_bit),
    Lemma("itofp.widen", "sitofp|uitofp(x)", _from_wider),
    Lemma("itofp.word", "sitofp|uitofp(x.power)", _from_word, lambda x: x.width > 32),
    # An integer that an f32 would round is far beyond the largest f16.
    Lemma(
        "itofp.half",
        "sitofp|uitofp.16(x.power)",
        lambda t, fp, x: fp.convert(to_float(x, 32, _is_signed(t)), 16),
    ),
    Lemma("itofp.double", "sitofp|uitofp.64(x.64)", _double_from_words),
    Lemma(
        "itofp.magnitude", "sitofp.word(x.power)", _from_magnitude, lambda t, x: x.width > t.width
    ),
    Lemma(
        "itofp.leading_half",
        "uitofp.word(x.power)",
        _from_leading_half,
        lambda t, x: x.width > t.width,
    ),
    Lemma(
        "fptoi.half",
        "fptosi|fptoui.power(x.16)",
        lambda t, fp, x: to_integer(fp.convert(x, 32), t.width, _is_signed(t)),
    ),
    Lemma(
        "fptoi.single",
        "fptosi|fptoui.64(x.32)",
        lambda t, fp, x: to_integer(fp.convert(x, 64), 64, _is_signed(t)),
    ),
    Lemma(
        "fptoi.clamp",
        "fptosi|fptoui(x)",
        _to_fewer_bits,
        lambda t: t.width in (1, 4, 8, 16, 24, 48, 96),
    ),
    Lemma("fptoi.double", "fptosi|fptoui.64(x.64)", _double_to_words),
    Lemma(
        "fptoi.shifts", "fptosi|fptoui.power(x.word)", _to_integer_by_shifts, lambda t: t.width > 32
    ),
    Lemma("fconvert.single", "fconvert(x)", _through_single, lambda t, x: t.width + x.width == 80),
)
