"""The small folds of other compilers. Only a proof with no witness may name these lemmas."""

from waveproof.specs.assumptions import assumption
from waveproof.specs.lemmas import general
from waveproof.specs.lemmas.division import SHORT_DIVIDEND
from waveproof.specs.lemmas.floats import Floats, number, to_float, to_integer
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import EQUAL, GREATER, UNORDERED

# The operation that gives the negated result on negated operands.
_MIRRORS = {"ffloor": "fceil", "fmin_ieee": "fmax_ieee"}
_MIRRORS |= {second: first for first, second in _MIRRORS.items()}
_FLUSHING = Floats(flush_f32=True)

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
    rest = fp.fma(T.fneg(guess), b, a)
    if not is_fused:
        rest = _FLUSHING.add(_FLUSHING.mul(T.fneg(guess), b), a)
    is_short = fp.compare(GREATER | EQUAL, T.fabs(rest), T.fabs(b) if is_signed else b)
    step = T.ite(is_short, step_toward(x, y) if is_signed else one, T.const(0, 32))
    by_zero = T.ite(T.slt(x, 0) if is_signed else T.FALSE, one, T.const(-1, 32))
    return T.ite(T.eq(y, 0), by_zero, T.add(to_integer(guess, 32, is_signed), step))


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
FOREIGN = general.LEMMAS | {each.name: each for lemma in LEMMAS for each in general.variants(lemma)}
