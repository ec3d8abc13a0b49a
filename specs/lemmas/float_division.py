"""Float division, remainder and square root, exact and to a stated accuracy."""

import math

from waveproof.specs.assumptions import assumption
from waveproof.specs.lemmas.floats import Floats, is_class, number, value_of
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.operations import EQUAL, GREATER, LESS
from waveproof.specs.terms.words import ZERO, clamp

_ZERO_OR_INFINITY = 0b10_0110_0000  # either zero, and positive infinity
_REMAINDER_STEP = 48  # bits of quotient that one f64 step can guess to within one half


def _refined_reciprocal(fp: Floats, y: Term, estimate: Term | None = None) -> Term:
    estimate = estimate or fp.op("rcp", y)
    for _ in range(y.width // 32):
        estimate = fp.fma(fp.fma(T.fneg(y), estimate, 1), estimate, estimate)
    return estimate


def _refined_quotient(fp: Floats, x: Term, y: Term, inverse: Term) -> Term:
    quotient = fp.mul(x, inverse)
    return fp.fma(fp.fma(T.fneg(y), quotient, x), inverse, quotient)


def scaled_division(fp: Floats, x: Term, y: Term, steps: Floats) -> Term:
    """`steps` is the mode in which the quotient is refined."""
    top, bottom = fp.op("div_scale", x, y, x), fp.op("div_scale", y, y, x)
    inverse = _refined_reciprocal(steps, bottom, fp.op("rcp", bottom))
    quotient = steps.mul(top, inverse)
    if x.width == 32:
        quotient = _refined_quotient(steps, top, bottom, inverse)
    residual = steps.fma(T.fneg(bottom), quotient, top)
    quotient = fp.op("div_fmas", residual, inverse, quotient, fp.op("div_scale_flag", x, y, x))
    return fp.op("div_fixup", quotient, y, x)


def _wider_division(fp: Floats, x: Term, y: Term) -> Term:
    """In twice the width nothing is subnormal or overflows, and rounding twice does no harm."""
    top, bottom = fp.convert(x, 2 * x.width), fp.convert(y, 2 * x.width)
    inverse = fp.op("rcp", bottom) if x.width == 16 else _refined_reciprocal(fp, bottom)
    quotient = fp.convert(_refined_quotient(fp, top, bottom, inverse), x.width)
    return fp.op("div_fixup", quotient, y, x)


def _division(fp: Floats, x: Term, y: Term) -> Term:
    """The residuals of the scaled steps can be subnormal, and must not be flushed."""
    if x.width == 16 or (x.width == 32 and fp.flush_f32):
        return _wider_division(fp, x, y)
    if fp.flushes(x.width):
        # If this makes the divisor overflow, the quotient is zero either way.
        scale = _when(fp.less(T.fabs(x), 2.0**-896), 128)
        x, y = fp.ldexp(x, scale), fp.ldexp(y, scale)
    return scaled_division(fp, x, y, fp)


def _by_constant(t: Term, fp: Floats, x: Term, k: int) -> Term | None:
    divisor, limit = value_of(T.const(k, t.width)), 2.0 ** (FORMATS[t.width].bias - 1)
    if not 1 / limit <= abs(divisor) <= limit:
        return None
    if t.op == "fdiv" and abs(math.frexp(divisor)[0]) != 0.5:
        return None
    return fp.mul(x, 1 / divisor)


def _inverse(t: Term, fp: Floats, k: int, y: Term) -> Term | None:
    numerator = value_of(T.const(k, t.width))
    if abs(numerator) != 1:
        return None
    y = T.fneg(y) if numerator < 0 else y
    if t.op == "fdiv_fast" or t.width == 16 or fp.flush_f32:
        return fp.op("rcp", y)
    return fp.ldexp(fp.op("rcp", fp.op("frexp_mant", y)), T.neg(fp.op("frexp_exp", y)))


def _close_division(fp: Floats, x: Term, y: Term) -> Term:
    """The reciprocal instruction has no subnormals, so its operand is kept far from them."""
    if x.width == 16:
        return fp.convert(fp.mul(fp.convert(x, 32), fp.op("rcp", fp.convert(y, 32))), 16)
    if fp.flush_f32:
        huge = fp.compare(GREATER, T.fabs(y), 2.0**96)
        scale = T.ite(huge, number(2.0**-32, 32), number(1, 32))
        return fp.mul(scale, fp.mul(x, fp.op("rcp", fp.mul(y, scale))))
    quotient = fp.mul(fp.op("frexp_mant", x), fp.op("rcp", fp.op("frexp_mant", y)))
    return fp.ldexp(quotient, T.sub(fp.op("frexp_exp", x), fp.op("frexp_exp", y)))


def _fast_division(fp: Floats, x: Term, y: Term) -> Term:
    if x.width == 64:
        return _refined_quotient(fp, x, y, _refined_reciprocal(fp, y))
    return fp.mul(x, fp.op("rcp", y))


def _remainder(t: Term, fp: Floats, x: Term, y: Term) -> Term:
    """Long division of the significands in f64, with as many steps as the exponents can need.

    Each partial remainder is a multiple of 2 ** -53 and less than 1 in size, so it is exact.
    """
    form = FORMATS[t.width]
    top, bottom = fp.convert(T.fabs(x), 64), fp.convert(T.fabs(y), 64)
    rest, divisor = fp.op("frexp_mant", top), fp.op("frexp_mant", bottom)
    exponent = fp.op("frexp_exp", bottom)
    gap, inverse = T.sub(fp.op("frexp_exp", top), exponent), _refined_reciprocal(fp, divisor)
    for done in range(0, 2 * form.bias + form.fraction_bits, _REMAINDER_STEP):
        rest = fp.ldexp(rest, clamp(T.sub(gap, done), 0, _REMAINDER_STEP))
        rest = fp.fma(T.fneg(fp.op("frint", fp.mul(rest, inverse))), divisor, rest)
    rest = T.ite(fp.less(rest, 0), fp.add(rest, divisor), rest)
    size = fp.convert(fp.ldexp(rest, exponent), t.width)
    size = T.ite(fp.less(top, bottom), fp.op("fcanonicalize", T.fabs(x)), size)
    defined = T.and_(fp.less(top, math.inf), fp.compare(GREATER, bottom, 0))
    return T.ite(defined, T.or_(size, T.and_(x, form.sign)), T.const(form.nan, t.width))


def _when(condition: Term, exponent: int) -> Term:
    return T.ite(condition, T.const(exponent, 32), ZERO)


def nearest_root(fp: Floats, x: Term) -> Term:
    """Of an estimate and its two neighbours, the signs of two residuals pick the nearest."""
    estimate = fp.op("sqrt", x)
    below, above = T.sub(estimate, 1), T.add(estimate, 1)
    too_large = fp.compare(LESS | EQUAL, fp.fma(T.fneg(below), estimate, x), 0)
    too_small = fp.compare(GREATER, fp.fma(T.fneg(above), estimate, x), 0)
    return T.ite(too_small, above, T.ite(too_large, below, estimate))


def iterated_root(fp: Floats, x: Term, steps: int = 2) -> Term:
    """One step of Goldschmidt's iteration, then some of Newton's."""
    inverse = fp.op("rsq", x)
    root, half_inverse = fp.mul(x, inverse), fp.mul(inverse, 0.5)
    error = fp.fma(T.fneg(half_inverse), root, 0.5)
    root, half_inverse = fp.fma(root, error, root), fp.fma(half_inverse, error, half_inverse)
    for _ in range(steps):
        root = fp.fma(fp.fma(T.fneg(root), root, x), half_inverse, root)
    return root


def unless_extreme(x: Term, root: Term) -> Term:
    return T.ite(is_class(x, _ZERO_OR_INFINITY), x, root)


def _square_root(fp: Floats, x: Term) -> Term:
    if x.width == 16:
        return fp.op("sqrt", x)
    # A small operand is scaled up, so that no residual underflows.
    threshold, scale = (2.0**-64, 64) if x.width == 32 else (2.0**-767, 256)
    small = fp.less(x, threshold)
    scaled = fp.ldexp(x, _when(small, scale))
    root = (
        nearest_root(fp, scaled)
        if x.width == 32
        else unless_extreme(scaled, iterated_root(fp, scaled))
    )
    return fp.ldexp(root, _when(small, -scale // 2))


def _llvm_root(fp: Floats, x: Term) -> Term:
    small = fp.less(x, 2.0**-767)
    scaled = fp.ldexp(x, _when(small, 256))
    return unless_extreme(scaled, fp.ldexp(iterated_root(fp, scaled), _when(small, -128)))


def _close_root(t: Term, fp: Floats, x: Term) -> Term:
    if t.op == "fsqrt_fast" or t.width == 16 or fp.flush_f32:
        return fp.op("sqrt", x)
    small = fp.less(x, 2.0**-126)
    return fp.ldexp(fp.op("sqrt", fp.ldexp(x, _when(small, 32))), _when(small, -16))


_EXACT = {"fdiv_2.5ulp": "fdiv", "fsqrt_1ulp": "fsqrt", "fsqrt_fast": "fsqrt"}
_CLOSE = (assumption("close-quotient"),)

# Correct rounding does not follow from the accuracy that the guides give. These say where not.
ROOT_MARGIN = 46
ROUNDED_QUOTIENT = (assumption("rounded-quotient"),)
ROUNDED_ROOT = (assumption("rounded-root", margin=ROOT_MARGIN),)

LEMMAS = (
    Lemma("fdiv.constant", "fdiv|fdiv_2.5ulp|fdiv_fast(x, $k)", _by_constant, assumptions=_CLOSE),
    Lemma("fdiv.exact", "fdiv(x, y)", _division, assumptions=ROUNDED_QUOTIENT),
    Lemma("fdiv.inverse", "fdiv_2.5ulp|fdiv_fast.short($k, y)", _inverse, assumptions=_CLOSE),
    Lemma("fdiv.close", "fdiv_2.5ulp.short(x, y)", _close_division, assumptions=_CLOSE),
    Lemma("fdiv.fast", "fdiv_fast(x, y)", _fast_division, assumptions=_CLOSE),
    Lemma("fdiv.settle", "fdiv_2.5ulp.64(x, y)", lambda t, fp, x, y: fp.op(_EXACT[t.op], x, y)),
    Lemma(
        "frem.exact",
        "frem(x, y)",
        _remainder,
        assumptions=(assumption("remainder"),),
    ),
    Lemma("fsqrt.exact", "fsqrt(x)", _square_root, assumptions=ROUNDED_ROOT),
    Lemma(
        "fsqrt.close",
        "fsqrt_1ulp|fsqrt_fast.short(x)",
        _close_root,
        assumptions=(assumption("close-root"),),
    ),
    Lemma("fsqrt.settle", "fsqrt_1ulp|fsqrt_fast.64(x)", lambda t, fp, x: fp.op(_EXACT[t.op], x)),
)

# The same steps as above, in the order that LLVM has. Our compiler uses none of these.
LLVM_LEMMAS = (Lemma("fsqrt.llvm", "fsqrt.64(x)", _llvm_root, assumptions=ROUNDED_ROOT),)
