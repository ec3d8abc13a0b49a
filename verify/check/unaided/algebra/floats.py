"""Exact forms that a float term may take: by the lemmas, and by what the IR leaves open."""

from collections.abc import Callable

from waveproof.specs.ir.contraction import factors, is_fusable, toggled
from waveproof.specs.lemmas.float_identities import CANONICAL
from waveproof.specs.lemmas.folds import FOREIGN
from waveproof.specs.lemmas.general import LEMMAS
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, fold
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import FAST, FLUSH, FUSABLE, OPEN, UNORDERED

# Instructions that mix precisions have only the form of an FMA. None of these assumes anything.
_SIMPLIFYING = {
    "fma": ("fma.one", "fma.zero"),
    "fmul": ("fmul.quieting",),
    "fcanonicalize": ("canonical.result",),
    "fconvert": ("fold.widen",),
    "fmax_ieee": ("max.itself",),
}
_QUIET = frozenset({*CANONICAL.split("|"), "fmin", "fmax"})


class Simplifier:
    """Gives a term that is exactly equal."""

    def __init__(self, known: KnownBits) -> None:
        self._known = known
        self._done: dict[Term, Term] = {}

    def __call__(self, term: Term) -> Term:
        return fold(term, self._done, self._step)

    def _step(self, old: Term) -> Term:
        term = T.rebuild(old, [self._done[arg] for arg in old.args])
        if term.op == "ite" and (test := term.args[0]).op == "fcmp":
            is_negative = test.value & (UNORDERED | FAST) == UNORDERED  # so each has one form
            return T.ite(T.not_(test), term.args[2], term.args[1]) if is_negative else term
        if term.op == "fma":
            term = T.rebuild(term, list(map(self._sign_outside, term.args)))
        for name in () if term.value & (FAST | FUSABLE) else _SIMPLIFYING.get(term.op, ()):
            if new := LEMMAS[name].apply(term, self._known):
                return self(new)
        return term

    def _sign_outside(self, operand: Term) -> Term:
        """A widened NaN may change its sign by this, which no result of arithmetic shows."""
        if operand.op != "fconvert" or operand.value & FAST:
            return operand
        (x,) = operand.args
        is_mirrored = x.width < operand.width and T.fneg(x) in x.args
        return (is_mirrored and FOREIGN["mirror.rounding"].apply(operand, self._known)) or operand


def is_open(term: Term) -> bool:
    return term.op in ("fmuladd", "fmin", "fmax") and term.value & (OPEN | FAST) == OPEN


def as_selection(term: Term, known: KnownBits) -> Term | None:
    """A minimum or maximum with a constant, as the comparison from which a compiler made it."""
    x, limit = term.args
    quieted = T.floating("fcanonicalize", x, mode=term.value)
    if x.op != "fcanonicalize" and LEMMAS["canonical.result"].apply(quieted, known):
        term = T.rebuild(term, (quieted, limit))
    return None if term.value & FAST else LEMMAS["select.quieted"].apply(term, known)


def results_of(term: Term) -> list[Term]:
    """The exact operations that an open `fmuladd` allows."""
    (x, y, z), mode = term.args, term.value & FLUSH
    product, other = T.floating("fmul", x, y, mode=mode), factors(z) if is_fusable(z) else None
    z = toggled(z) if other else z
    found = [T.floating("fma", x, y, z, mode=mode)]
    if other:
        found.append(T.floating("fma", *other, product, mode=mode))
    return [*found, T.floating("fadd", product, z, mode=mode)]


def operands_of_extreme(found: Term, wanted: Term) -> tuple[list[Term], list[Term], bool] | None:
    """Those that only one of two nests of minima or maxima has, and whether all are quiet.

    Where no operand is a signalling NaN, the nests are equal if those are, in any grouping.
    """
    mode = wanted.value & FLUSH
    kinds = {(wanted.op, wanted.value), (f"{wanted.op}_ieee", mode)}
    if (found.op, found.value) not in kinds:
        return None
    theirs = _leaves(wanted, lambda term: (term.op, term.value) == (wanted.op, wanted.value))
    quieted = {T.floating("fcanonicalize", leaf, mode=mode): leaf for leaf in theirs}

    def is_inner(term: Term) -> bool:
        is_quieting = (term.op, term.value) == ("fcanonicalize", mode)
        return (
            term not in theirs
            and term not in quieted
            and (is_quieting or (term.op, term.value) in kinds)
        )

    own = _leaves(found, is_inner)
    are_quiet = all(leaf.op in _QUIET for leaf in own)
    own = [leaf if leaf in theirs else quieted.get(leaf, leaf) for leaf in own]
    return [x for x in own if x not in theirs], [x for x in theirs if x not in own], are_quiet


def _leaves(top: Term, is_inner: Callable[[Term], bool]) -> list[Term]:
    found, stack = {}, [top]
    while stack:
        if (term := stack.pop()) not in found:
            found[term] = is_inner(term)
            stack += term.args * found[term]
    return [term for term, was_entered in found.items() if not was_entered]
