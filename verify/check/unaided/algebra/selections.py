"""The float operations that need no theory of floats: minima, maxima, and those on constants."""

from collections.abc import Sequence

from waveproof.specs.lemmas.float_identities import CANONICAL
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, fold
from waveproof.specs.terms.evaluate import evaluate
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.operations import EQUAL, FLUSH, FLUSH_RESULT, LESS, OPERATIONS

_EXTREMES = frozenset({"fmin", "fmax", "fmin_ieee", "fmax_ieee", "fcanonicalize"})
_QUIET = frozenset(CANONICAL.split("|"))
_EXACT = _EXTREMES | {"fadd", "fmul", "fma", "fdiv", "frem", "fsqrt", "fldexp", "fconvert"}
_EXACT |= {"ffloor", "fceil", "ftrunc", "frint", "sitofp", "uitofp", "fptosi", "fptoui"}


def _is_strict(term: Term) -> bool:
    return not term.value & ~(FLUSH | FLUSH_RESULT)


def _is_nan(x: Term) -> Term:
    return T.ult(T.const(FORMATS[x.width].infinity, x.width), T.fabs(x))


def _is_signalling(x: Term) -> Term:
    return T.and_(_is_nan(x), T.eq(T.and_(x, FORMATS[x.width].quiet_bit), 0))


def folded(term: Term) -> Term | None:
    """The value of an exact operation on constants, unless that is a NaN, which is open."""
    if term.op not in _EXACT or not _is_strict(term) or any(a.op != "const" for a in term.args):
        return None
    value = T.const(evaluate(term, {}), term.width)
    return value if term.op.startswith("fpto") or _is_nan(value) is T.FALSE else None


def has_extreme(terms: Sequence[Term]) -> bool:
    return any(term.op in _EXTREMES for term in terms)


def spelled_out(terms: Sequence[Term], heeds_signal: bool = True) -> list[Term]:
    """With bit operations for each minimum, and any quiet value for other float arithmetic.

    So two results may differ here that are equal, and whatever holds of these holds of `terms`.
    If it `heeds_signal`, the chip's own minimum makes a NaN of a signalling one. RDNA 4's does not.
    """
    memo: dict[Term, Term] = {}

    def step(term: Term) -> Term:
        args = [memo[arg] for arg in term.args]
        if not (
            OPERATIONS[term.op].is_float and _is_strict(term) and term.op in _QUIET | _EXTREMES
        ):
            return T.rebuild(term, args)
        free = T.var(f"result{len(memo)}", term.width)
        nan = T.or_(free, FORMATS[term.width].nan)
        if term.op in _EXTREMES:
            return _extreme(term, args[0], args[-1], nan, heeds_signal)
        return T.ite(_is_nan(free), nan, free)

    return [fold(term, memo, step) for term in terms]


def _extreme(term: Term, a: Term, b: Term, nan: Term, heeds_signal: bool) -> Term:
    form, is_nan = FORMATS[term.width], T.and_(_is_nan(a), _is_nan(b))
    if heeds_signal and term.op.endswith("_ieee"):
        is_nan = T.or_(is_nan, T.or_(_is_signalling(a), _is_signalling(b)))
    if term.value & FLUSH:
        a, b = (T.ite(T.eq(T.and_(x, form.infinity), 0), T.and_(x, form.sign), x) for x in (a, b))
    less, more = (a, b) if term.op.startswith("fmin") else (b, a)
    wins = T.or_(T.fcmp(LESS, less, more), T.and_(T.fcmp(EQUAL, a, b), T.slt(less, 0)))
    takes_first = T.or_(_is_nan(b), wins)
    return T.ite(is_nan, nan, T.ite(takes_first, a, b))
