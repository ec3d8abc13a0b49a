"""The small folds of other compilers. Only a proof with no witness may name these lemmas."""

from functools import partial

from waveproof.specs.assumptions import assumption
from waveproof.specs.lemmas import expansions, general
from waveproof.specs.lemmas.division import SHORT_DIVIDEND, llvm_corrected, newton_step
from waveproof.specs.lemmas.expansions import multiply_add
from waveproof.specs.lemmas.floats import Floats, number, to_float, to_integer
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import EQUAL, GREATER, UNORDERED
from waveproof.specs.terms.words import high, low, umulh

# The operation that gives the negated result on negated operands.
_MIRRORS = {"ffloor": "fceil", "fmin_ieee": "fmax_ieee"}
_MIRRORS |= {second: first for first, second in _MIRRORS.items()}

UNQUIETED = assumption("unquieted")


def _is(known: KnownBits, c: Term, value: float) -> bool:
    return known.holds(T.eq(c, number(value, c.width)))


def _signed_by(known: KnownBits, x: Term, c: Term, size: float) -> Term | None:
    """`x` with the sign of `c`, if that has this size."""
    return x if _is(known, c, size) else T.fneg(x) if _is(known, c, -size) else None


def _doubled(fp: Floats, known: KnownBits, x: Term, c: Term) -> Term | None:
    half = _signed_by(known, x, c, 2)
    return half and fp.add(half, half)


def _mirrored(t: Term) -> Term:
    args = map(T.fneg, t.args)
    return T.fneg(T.floating(_MIRRORS.get(t.op, t.op), *args, mode=t.value, width=t.width))


def _compared(t: Term, fp: Floats, x: Term, is_signed: bool) -> Term:
    """A saturating conversion that tests the float, and not the integer."""
    least, most = (-1 << t.width - 1, ones(t.width - 1)) if is_signed else (0, ones(t.width))
    value = T.extract(to_integer(x, 32, is_signed), 0, t.width)
    value = T.ite(fp.compare(GREATER | EQUAL, x, least), value, T.const(least, t.width))
    value = T.ite(fp.compare(GREATER, x, most), T.const(most, t.width), value)
    return T.ite(fp.compare(UNORDERED, x, x), T.const(0, t.width), value) if is_signed else value


def _saturations(width: int) -> tuple[Lemma, Lemma]:
    signed = f"smax(smin(fptosi.32(x.word), {ones(width - 1)}), {-1 << width - 1})"
    return (
        Lemma(
            f"fptosi.compared{width}",
            f"extract.{width}({signed})",
            lambda t, fp, x: _compared(t, fp, x, True),
            lambda t: t.value == 0,
        ),
        Lemma(
            f"fptoui.compared{width}",
            f"extract.{width}(umin(fptoui.32(x.word), {ones(width)}))",
            lambda t, fp, x: _compared(t, fp, x, False),
            lambda t: t.value == 0,
        ),
    )


def step_toward(x: Term, y: Term) -> Term:
    """The sign of a quotient of short operands."""
    return T.or_(T.ashr(T.xor(x, y), 30), 1)


def _are_short(t: Term, known: KnownBits, x: Term, y: Term) -> bool:
    fits = known.fits_signed if t.op == "sdiv" else known.fits
    return fits(x, SHORT_DIVIDEND) and fits(y, SHORT_DIVIDEND)


def _short_quotient(t: Term, fp: Floats, x: Term, y: Term, is_fused: bool) -> Term:
    """LLVM divides up to 24 bits so, though the longest of them wrongly."""
    is_signed, one = t.op == "sdiv", T.const(1, 32)
    a, b = to_float(x, 32, is_signed), to_float(y, 32, is_signed)
    guess = fp.op("ftrunc", fp.mul(a, fp.op("rcp", b)))
    rest = multiply_add(fp, is_fused, T.fneg(guess), b, a)
    is_short = fp.compare(GREATER | EQUAL, T.fabs(rest), T.fabs(b) if is_signed else b)
    step = T.ite(is_short, step_toward(x, y) if is_signed else one, T.const(0, 32))
    by_zero = T.ite(T.slt(x, 0) if is_signed else T.FALSE, one, T.const(-1, 32))
    return T.ite(T.eq(y, 0), by_zero, T.add(to_integer(guess, 32, is_signed), step))


def long_estimate(fp: Floats, is_fused: bool, upper: Term, lower: Term) -> Term:
    """Nearly 2 ** 64 over the number with these words, as a float."""
    divisor = multiply_add(fp, is_fused, to_float(upper), 2.0**32, to_float(lower))
    return fp.mul(fp.op("rcp", divisor), 2.0**64 * (1 - 2.0**-22))


def in_two_words(fp: Floats, is_fused: bool, estimate: Term) -> Term:
    upper = fp.op("ftrunc", fp.mul(estimate, 2.0**-32))
    lower = multiply_add(fp, is_fused, upper, -(2.0**32), estimate)
    return T.concat(to_integer(lower), to_integer(upper))


def long_corrected(op: str, x: Term, y: Term, z: Term) -> Term:
    """As `division.corrected`, with the second test within the first."""
    quotient = umulh(x, z)
    rest = T.sub(x, T.mul(quotient, y))
    less = T.sub(rest, y)
    results = (
        [T.add(quotient, n) for n in range(3)] if op == "udiv" else [rest, less, T.sub(less, y)]
    )
    result = T.ite(T.ult(rest, y), results[0], T.ite(T.ult(less, y), *results[1:]))
    return result if op == "urem" else T.ite(T.eq(y, 0), T.const(-1, 64), result)


def _long_quotient(t: Term, fp: Floats, x: Term, y: Term, is_fused: bool) -> Term:
    z = in_two_words(fp, is_fused, long_estimate(fp, is_fused, high(y), low(y)))
    return long_corrected(t.op, x, y, newton_step(y, newton_step(y, z)))


_LONG_DIVISION = partial(
    Lemma,
    pattern="udiv|urem.64(x, y)",
    assumptions=(assumption("reciprocal"), assumption("low-estimate", bits=64)),
)

LONG_DIVISIONS = (
    _LONG_DIVISION("udiv.long.fused", result=lambda t, fp, x, y: _long_quotient(t, fp, x, y, True)),
    _LONG_DIVISION(
        "udiv.long.unfused", result=lambda t, fp, x, y: _long_quotient(t, fp, x, y, False)
    ),
)


def integer_reciprocal(y: Term) -> Term:
    """What R600's RECIP_UINT gives."""
    return T.binary("udiv", T.const(-1, 32), y)


BY_INTEGER_RECIPROCAL = Lemma(
    "udiv.integer",
    "udiv|urem.32(x, y)",
    lambda t, x, y: llvm_corrected(t.op, x, y, newton_step(y, integer_reciprocal(y))),
    assumptions=(assumption("r600-reciprocal"),),
)

LEMMAS = (
    Lemma(
        "div.fused",
        "udiv|sdiv.32(x, y)",
        lambda t, fp, x, y: _short_quotient(t, fp, x, y, True),
        _are_short,
        assumptions=(assumption("reciprocal"),),
    ),
    Lemma(
        "div.unfused",
        "udiv|sdiv.32(x, y)",
        lambda t, fp, x, y: _short_quotient(t, fp, x, y, False),
        _are_short,
        assumptions=(assumption("reciprocal"),),
    ),
    Lemma("fmul.doubled", "fmul(x, #c)", _doubled),
    Lemma(
        "fmul.one",
        "fmul(x, #c)",
        lambda known, x, c: _signed_by(known, x, c, 1),
        assumptions=(UNQUIETED,),
    ),
    Lemma(
        "fadd.zero",
        "fadd(x, #c)",
        lambda x: x,
        lambda known, c: _is(known, c, -0.0),
        assumptions=(UNQUIETED,),
    ),
    Lemma(
        "fadd.quieting",
        "fadd(x, #c)",
        lambda fp, x: fp.op("fcanonicalize", x),
        lambda known, c: _is(known, c, -0.0),
    ),
    Lemma(
        "canonical.nan",
        "fcanonicalize(#c)",
        lambda c: T.const(FORMATS[c.width].nan, c.width),
        lambda known, c: known.holds(T.ult(T.const(FORMATS[c.width].infinity, c.width), T.fabs(c))),
    ),
    Lemma(
        "exponent.sign",
        "frexp_exp(s:xor|or|and(x, #c))",
        lambda t, x: T.rebuild(t, [x]),
        lambda known, s, c: known.holds(T.eq(c, ones(c.width - 1) ^ -(s.op != "and"))),
    ),
    Lemma("mirror.rounding", "fconvert|fcanonicalize|ftrunc|frint|ffloor|fceil(*)", _mirrored),
    Lemma("mirror.extreme", "fmin_ieee|fmax_ieee(*)", _mirrored),
    *_saturations(8),
    *_saturations(16),
    Lemma(
        "fdiv.root",
        "fdiv_fast.short($k, sqrt(x))",
        lambda t, fp, k, x: fp.op("rsq", x) if T.const(k, t.width) is number(1, t.width) else None,
        assumptions=(assumption("close-quotient"),),
    ),
)

# All that such a proof may name.
STATED = (*expansions.LEMMAS, *LONG_DIVISIONS, BY_INTEGER_RECIPROCAL, *LEMMAS)
FOREIGN = general.LEMMAS | {each.name: each for lemma in STATED for each in general.variants(lemma)}
