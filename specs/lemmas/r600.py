"""The f32 operations that Evergreen and Cayman lack, exactly, where subnormals are flushed."""

from functools import reduce

from waveproof.specs.lemmas.floats import Floats
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.operations import FLUSH
from waveproof.specs.terms.words import ZERO, clamp

_FORM = FORMATS[32]
_SMALLEST_NORMAL = 1 << _FORM.fraction_bits
_FLUSHING = Floats(flush_f32=True)


def _flushes(t: Term) -> bool:
    return bool(t.value & FLUSH)


def _is_normal(x: Term) -> Term:
    return T.ult(T.sub(T.fabs(x), _SMALLEST_NORMAL), _FORM.infinity - _SMALLEST_NORMAL)


def _classify(x: Term, mask: Term) -> Term:
    size, negative = T.fabs(x), T.slt(x, 0)
    # Each test, what tells its two classes apart, and the numbers of those classes.
    pairs = (
        (T.ult(T.const(_FORM.infinity, 32), size), T.ne(T.and_(x, _FORM.quiet_bit), 0), 1, 0),
        (T.eq(size, _FORM.infinity), negative, 2, 9),
        (_is_normal(x), negative, 3, 8),
        (T.ult(T.sub(size, 1), _SMALLEST_NORMAL - 1), negative, 4, 7),
        (T.eq(size, 0), negative, 5, 6),
    )
    wanted = (
        T.and_(test, T.ite(which, T.extract(mask, first, 1), T.extract(mask, second, 1)))
        for test, which, first, second in pairs
    )
    return reduce(T.or_, wanted)


def _scale(x: Term, exponent: Term) -> Term:
    """Three normal powers of two reach from the largest float to below the smallest."""
    for _ in range(3):
        step = clamp(exponent, 1 - _FORM.bias, _FORM.bias)
        x = _FLUSHING.mul(x, T.shl(T.add(step, _FORM.bias), _FORM.fraction_bits))
        exponent = T.sub(exponent, step)
    return x


def _exponent(x: Term) -> Term:
    field = T.lshr(T.fabs(x), _FORM.fraction_bits)
    return T.ite(_is_normal(x), T.sub(field, _FORM.bias - 1), ZERO)


def _significand(x: Term) -> Term:
    scaled = T.or_(T.and_(x, ~_FORM.infinity), _FORM.power_of_two(-1))
    return T.ite(_is_normal(x), scaled, _FLUSHING.mul(x, 1))


LEMMAS = (
    Lemma("r600.class", "fclass(x.32, mask)", _classify, lambda t: not _flushes(t)),
    Lemma("r600.canonical", "fcanonicalize.32(x)", lambda x: _FLUSHING.mul(x, 1), _flushes),
    Lemma("r600.scale", "fldexp.32(x, exponent)", _scale, _flushes),
    Lemma("r600.exponent", "frexp_exp(x.32)", _exponent, _flushes),
    Lemma("r600.significand", "frexp_mant.32(x)", _significand, _flushes),
)
