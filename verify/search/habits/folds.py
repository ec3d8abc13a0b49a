"""Choosing folds by what the code was seen to compute, in a walk that failed."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import permutations

from waveproof.specs.ir.program import Kernel
from waveproof.specs.lemmas import folds
from waveproof.specs.lemmas.floats import Floats
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.operations import EQUAL, GREATER, LESS, OPERATIONS, UNORDERED
from waveproof.specs.witness import Step
from waveproof.verify.check.unaided.algebra.reals import is_fast
from waveproof.verify.check.unaided.algebra.samples import Samples
from waveproof.verify.check.unaided.algebra.selections import folded
from waveproof.verify.search.choices import Chooser

_DIVISIONS = ("udiv", "urem", "sdiv", "srem")
_BY_QUOTIENT = folds.FOREIGN["rem.quotient"]
_OUTCOMES = LESS | EQUAL | GREATER | UNORDERED


class Folder(Chooser):
    """Where the code lacks a float operation, a lemma is taken that leads to ones which it has."""

    def __init__(
        self,
        computed: Iterable[Term],
        kernel: Kernel,
        bindings: Mapping[Term, Term],
        strategy: Sequence[str],
        has_minimum: bool,
    ) -> None:
        self._samples = Samples()
        self._computed = {self._signature(term) for term in postorder(computed) if _is_float(term)}
        suffix = Floats(kernel.flush_f32, kernel.flush_f16_f64).suffix
        self._folds = [folds.FOREIGN.get(each.name + suffix, each) for each in folds.LEMMAS]
        super().__init__(kernel, bindings, strategy, has_minimum)

    def _signature(self, term: Term) -> Hashable:
        """The operation with the samples of its operands. A test counts as its opposite too."""
        if term.op == "fmax_ieee" and term.args[0] is term.args[1]:
            term = T.floating("fcanonicalize", term.args[0])
        keys = [self._samples.key(T.resize(arg, min(arg.width, 64))) for arg in term.args]
        if term.op == "fcmp":
            return term.op, frozenset(keys), (term.value & _OUTCOMES).bit_count() % 2
        if OPERATIONS[term.op].commutes:
            keys[:2] = sorted(keys[:2])
        return term.op, term.width, *keys

    def _is_computed(self, term: Term) -> bool:
        return self._signature(term) in self._computed

    def _takes(self, form: Term) -> bool:
        return not _is_float(form) or self._is_computed(form)  # it may have been folded

    def _choose(self, term: Term) -> Step | None:
        if _is_float(term) and self._is_computed(term):
            return None if term.op == "fcanonicalize" else super()._choose(term)
        if new := folded(term) or _over_arms(term):
            return Step(new)
        if term.op in ("urem", "srem") and (new := _BY_QUOTIENT.apply(term, self._known)):
            quotients = (each for each in postorder([new], term.args) if each.op in _DIVISIONS)
            if any(map(self._fold, quotients)):
                return Step(new, _BY_QUOTIENT.name)
        return self._fold(term) or super()._choose(term)

    def _fold(self, term: Term) -> Step | None:
        may_fold = not is_fast(term) or term.op == "fdiv_fast"
        for lemma in self._folds if may_fold else ():
            if new := lemma.apply(term, self._known):
                added = postorder([new], set(postorder(term.args)))
                if all(map(self._is_computed, filter(_is_float, added))):
                    return Step(new, lemma.name)
        if term.op == "fmul" and may_fold:  # the prover itself knows that a sign may move
            for x, y in permutations(term.args):
                if self._is_computed(mirrored := T.rebuild(term, [T.fneg(x), y])):
                    return Step(T.fneg(mirrored))
        return None


def _is_float(term: Term) -> bool:
    return OPERATIONS[term.op].is_float


def _over_arms(term: Term) -> Term | None:
    """An operation on a choice between constants, as a choice between its results."""
    varying = [arg for arg in term.args if arg.op != "const"]
    is_costly = term.op in _DIVISIONS or (_is_float(term) and not OPERATIONS[term.op].loose)
    if not is_costly or is_fast(term) or len(varying) != 1:
        return None
    (choice,) = varying
    if choice.op in ("xor", "and") and choice.args[1].op == "const":  # a change of sign
        choice = choice.args[0]
    if choice.op in ("zext", "sext") and choice.args[0].width == 1:
        (bit,) = choice.args
        return T.ite(bit, *(T.substitute(term, {bit: each}) for each in (T.TRUE, T.FALSE)))
    if choice.op != "ite" or any(arm.op != "const" for arm in choice.args[1:]):
        return None
    arms = [T.substitute(term, {choice: arm}) for arm in choice.args[1:]]
    return T.ite(choice.args[0], *arms)
