"""Exact facts about float operations. A result that is a NaN may become any other quiet NaN."""

from waveproof.specs.lemmas.floats import Floats
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import FLUSH, FLUSH_RESULT, GREATER, LESS

# These never give a signalling NaN, nor a subnormal that their mode would flush.
CANONICAL = (
    "fadd|fmul|fma|fmuladd|fmin_ieee|fmax_ieee|ffloor|fceil|ftrunc|frint|fldexp|fcanonicalize|fconvert"
    "|sitofp|uitofp|rcp|rsq|sqrt|exp2|log2|sin|cos|div_fixup"
)


def _flushes_result(x: Term) -> bool:
    if x.op in ("sitofp", "uitofp"):
        return True
    return bool(x.value & (FLUSH_RESULT if x.op == "fconvert" else FLUSH))


def _is_normal(known: KnownBits, c: Term) -> bool:
    form = FORMATS[c.width]
    smallest = 1 << form.fraction_bits
    return known.holds(T.ult(T.sub(T.fabs(c), smallest), form.infinity - smallest))


def _is_canonical(known: KnownBits, c: Term) -> bool:
    size = T.fabs(c)
    extreme = T.or_(T.eq(size, 0), T.eq(size, FORMATS[c.width].infinity))
    return known.holds(extreme) or _is_normal(known, c)


def _is_sign_operation(known: KnownBits, s: Term, c: Term) -> bool:
    sign = FORMATS[c.width].sign
    return known.holds(T.eq(c, sign - 1 if s.op == "and" else sign))


def _exponent(c: Term) -> Term:
    form = FORMATS[c.width]
    return T.sub(T.resize(T.lshr(T.fabs(c), form.fraction_bits), 32), form.bias - 1)


def _significand(c: Term) -> Term:
    form = FORMATS[c.width]
    return T.or_(T.and_(c, ~form.infinity), form.power_of_two(-1))


def _widened_constant(t: Term, c: Term) -> Term:
    source, result = FORMATS[c.width], FORMATS[t.width]
    size = T.shl(T.zext(T.fabs(c), t.width), result.fraction_bits - source.fraction_bits)
    sign = T.shl(T.zext(T.and_(c, source.sign), t.width), t.width - c.width)
    return T.or_(T.add(size, (result.bias - source.bias) << result.fraction_bits), sign)


def _quieted(t: Term, fp: Floats, x: Term, y: Term) -> Term:
    return fp.op(f"{t.op}_ieee", fp.op("fcanonicalize", x), fp.op("fcanonicalize", y))


def _may_select(t: Term, known: KnownBits, q: Term, c: Term) -> bool:
    """A comparison takes -0 for +0, and a selection flushes nothing."""
    is_rectifier = t.op == "fmax_ieee" and known.holds(T.eq(c, 0))
    is_infinite = known.holds(T.eq(T.fabs(c), FORMATS[c.width].infinity))
    return not (t.value | q.value) & FLUSH and (is_rectifier or is_infinite or _is_normal(known, c))


def _selected(t: Term, x: Term, c: Term) -> Term:
    return T.ite(T.fcmp(GREATER if t.op == "fmax_ieee" else LESS, x, c), x, c)


def _canonical_arms(fp: Floats, c: Term, x: Term, y: Term) -> Term:
    return T.ite(c, fp.op("fcanonicalize", x), fp.op("fcanonicalize", y))


LEMMAS = (
    Lemma("fmuladd.fused", "fmuladd(x, y, z)", lambda fp, x, y, z: fp.fma(x, y, z)),
    Lemma("fmuladd.split", "fmuladd(x, y, z)", lambda fp, x, y, z: fp.add(fp.mul(x, y), z)),
    Lemma("fma.one", "fma.32(x, 0x3f800000, z)", lambda fp, x, z: fp.add(x, z)),
    Lemma("fma.zero", "fma.32(x, y, 0x80000000)", lambda fp, x, y: fp.mul(x, y)),
    Lemma("fadd.fused", "fadd.32(x, z)", lambda fp, x, z: fp.fma(x, 1, z)),
    Lemma("fmul.fused", "fmul.32(x, y)", lambda fp, x, y: fp.fma(x, y, -0.0)),
    Lemma("fmul.quieting", "fmul.32(x, 0x3f800000)", lambda fp, x: fp.op("fcanonicalize", x)),
    Lemma("max.itself", "fmax_ieee(x, x)", lambda fp, x: fp.op("fcanonicalize", x)),
    Lemma("select.quieted", "fmin_ieee|fmax_ieee(q:fcanonicalize(x), #c)", _selected, _may_select),
    Lemma("minmax.quieted", "fmin|fmax(x, y)", _quieted),
    Lemma(
        "canonical.result",
        f"fcanonicalize(x:{CANONICAL}(*))",
        lambda x: x,
        lambda t, x: x.args[0].width in FORMATS and (not t.value & FLUSH or _flushes_result(x)),
    ),
    Lemma("canonical.constant", "fcanonicalize(#c)", lambda c: c, _is_canonical),
    Lemma(
        "canonical.sign",
        "fcanonicalize(s:and|xor|or(x, #c))",
        lambda fp, s, x, c: T.binary(s.op, fp.op("fcanonicalize", x), c),
        _is_sign_operation,
    ),
    Lemma("canonical.select", "fcanonicalize(ite(c, x, y))", _canonical_arms),
    Lemma("fold.exponent", "frexp_exp(#c)", _exponent, _is_normal),
    Lemma("fold.significand", "frexp_mant(#c)", _significand, _is_normal),
    Lemma(
        "fold.widen",
        "fconvert(#c)",
        _widened_constant,
        lambda t, known, c: t.width > c.width and _is_normal(known, c),
    ),
)
