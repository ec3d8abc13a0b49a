"""How LLVM expands conversions, divisions and roots of floats. Our compiler has other ways."""

from waveproof.specs.ir import arithmetic
from waveproof.specs.lemmas.float_division import (
    ROUNDED_QUOTIENT,
    ROUNDED_ROOT,
    iterated_root,
    nearest_root,
    scaled_division,
    unless_extreme,
)
from waveproof.specs.lemmas.float_functions import ACCURATE, LOG_OF_TWO, half_exp
from waveproof.specs.lemmas.floats import Floats, to_float, to_integer
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.words import high, low, negate_if, sign_mask, umin

_FLUSHING = Floats(flush_f32=True)


def multiply_add(fp: Floats, is_fused: bool, a: Term, b: Term | float, c: Term) -> Term:
    """LLVM takes the instruction that rounds twice and flushes, on a chip that has it."""
    return fp.fma(a, b, c) if is_fused else _FLUSHING.add(_FLUSHING.mul(a, b), c)


def _from_leading_word(t: Term, fp: Floats, x: Term) -> Term:
    """A signed number keeps one of its sign bits."""
    upper, is_signed = high(x), t.op == "sitofp"
    shift = T.unary("clz", upper)
    if is_signed:
        others = T.xor(upper, sign_mask(upper))
        signs = T.ite(T.eq(others, 0), T.const(-1, 32), T.unary("clz", others))
        shift = umin(T.add(signs, -1), T.add(sign_mask(T.xor(low(x), upper)), 32))
    aligned = T.shl(x, T.zext(shift, 64))
    leading = T.or_(high(aligned), umin(low(aligned), 1))
    return fp.ldexp(to_float(leading, 32, is_signed), T.sub(T.const(32, 32), shift))


def _to_two_words(t: Term, fp: Floats, x: Term) -> Term:
    """LLVM gives anything out of range, so the saturated value stands apart."""
    whole, is_signed = fp.op("ftrunc", x), t.op == "fptosi"
    by_size = is_signed and x.width == 32  # the low word of a negative f32 would be rounded
    split = T.fabs(whole) if by_size else whole
    upper = fp.op("ffloor", fp.mul(split, 2.0**-32))
    lower = fp.fma(upper, -(2.0**32), split)
    value = T.concat(to_integer(lower), to_integer(upper, 32, is_signed and not by_size))
    if by_size:
        value = negate_if(T.sext(sign_mask(whole), 64), value)
    largest = ones(64 - is_signed)
    limit = T.ite(T.slt(x, 0), T.const(~largest, 64), T.const(largest, 64))
    is_nan = T.ult(T.const(FORMATS[x.width].infinity, x.width), T.fabs(x))
    fits = arithmetic.Floats(*fp).fits(t.op, x, 64)
    return T.ite(fits, value, T.ite(is_nan, T.const(0, 64), limit))


def _half_quotient(fp: Floats, is_fused: bool, x: Term, y: Term) -> Term:
    """Of the second correction it keeps only the sign and the exponent."""
    top, bottom = fp.convert(x, 32), fp.convert(y, 32)
    inverse = fp.op("rcp", bottom)
    quotient = fp.mul(top, inverse)
    error = multiply_add(fp, is_fused, T.fneg(bottom), quotient, top)
    quotient = multiply_add(fp, is_fused, error, inverse, quotient)
    error = multiply_add(fp, is_fused, T.fneg(bottom), quotient, top)
    nudge = T.and_(fp.mul(error, inverse), -1 << FORMATS[32].fraction_bits)
    return fp.op("div_fixup", fp.convert(fp.add(nudge, quotient), 16), y, x)


def _flushed_quotient(fp: Floats, x: Term, y: Term) -> Term:
    """The mode is switched for the steps whose residuals can be subnormal."""
    return scaled_division(fp, x, y, fp._replace(flush_f32=False))


def _single_root(fp: Floats, x: Term) -> Term:
    is_small = fp.less(x, 2.0**-96)
    scaled = T.ite(is_small, fp.mul(x, 2.0**32), x)
    root = iterated_root(fp, scaled, 1) if fp.flush_f32 else nearest_root(fp, scaled)
    return unless_extreme(scaled, T.ite(is_small, fp.mul(root, 2.0**-16), root))


def _from_short(t: Term, known: KnownBits, x: Term) -> Term | None:
    fits = known.fits_signed if t.op == "sitofp" else known.fits
    return to_float(T.extract(x, 0, 16), 16, t.op == "sitofp") if fits(x, 16) else None


def _half_logarithm(t: Term, fp: Floats, x: Term) -> Term:
    return fp.mul(fp.op("log2", x), LOG_OF_TWO[t.op])


LEMMAS = (
    Lemma("itofp.llvm", "sitofp|uitofp.32(x.64)", _from_leading_word),
    Lemma("itofp.short", "sitofp|uitofp.16(x.32)", _from_short),
    Lemma("fsqrt.single", "fsqrt.32(x)", _single_root, assumptions=ROUNDED_ROOT),
    Lemma("fexp10.half", "fexp10.16(x)", half_exp, assumptions=ACCURATE),
    Lemma("flog.half", "flog|flog10.16(x)", _half_logarithm, assumptions=ACCURATE),
    Lemma("fptoi.llvm", "fptosi|fptoui.64(x.word)", _to_two_words),
    Lemma("fdiv.switched", "fdiv.32(x, y)", _flushed_quotient, assumptions=ROUNDED_QUOTIENT),
    Lemma(
        "fdiv.half.fused",
        "fdiv.16(x, y)",
        lambda fp, x, y: _half_quotient(fp, True, x, y),
        assumptions=ROUNDED_QUOTIENT,
    ),
    Lemma(
        "fdiv.half.unfused",
        "fdiv.16(x, y)",
        lambda fp, x, y: _half_quotient(fp, False, x, y),
        assumptions=ROUNDED_QUOTIENT,
    ),
)
