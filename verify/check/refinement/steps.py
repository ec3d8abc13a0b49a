"""Replaying the compiler's rewriting. Each step is proved when it is first used."""

from collections.abc import Callable, Generator, Mapping

from waveproof.specs.lemmas.general import LEMMAS
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Step
from waveproof.verify.check.refinement.equality import Prover
from waveproof.verify.check.refinement.facts import NO_FACTS
from waveproof.verify.check.refinement.failure import Failure, WrongValue


class Normalizer:
    """Applies steps to terms. It proves none, but shows each to `take` first."""

    def __init__(
        self,
        steps: Mapping[Term, Step],
        bindings: Mapping[Term, Term],
        take: Callable[[Term, Step], None] = lambda old, step: None,
    ) -> None:
        self._take = take
        self._steps = steps
        self._bindings = bindings
        self._normal: dict[Term, Term] = {}

    def normal(self, term: Term) -> Term:
        """A term that `term` may be taken to equal. It is the same at each request."""
        normal = self._normal
        if term in normal:
            return normal[term]
        # Terms are too deep for recursion, so each call is a generator that yields what it needs.
        calls = {term: self._normalize(term)}
        while calls:
            needed = next(calls[next(reversed(calls))], None)
            if needed is None:
                calls.popitem()
            elif needed in calls:
                raise Failure("witness", f"the rewriting of {needed} goes round in a circle")
            else:
                calls[needed] = self._normalize(needed)
        return normal[term]

    def _normalize(self, term: Term) -> Generator[Term, None, None]:
        normal = self._normal
        for arg in term.args:
            if arg not in normal:
                yield arg
        result = T.rebuild(term, [normal[arg] for arg in term.args])
        following = self._bindings.get(term)
        if following is None and (step := self._steps.get(result)) is not None:
            self._take(result, step)
            following = step.new
        if following is not None:
            if following not in normal:
                yield following
            result = normal[following]
        normal[term] = result


class Replay:
    """A `Normalizer` whose steps are proved. `assumptions` gathers those of the lemmas used."""

    def __init__(
        self,
        steps: Mapping[Term, Step],
        bindings: Mapping[Term, Term],
        prover: Prover,
        lemmas: Mapping[str, Lemma] = LEMMAS,
    ) -> None:
        self.normal = Normalizer(steps, bindings, self._take).normal
        self.assumptions: dict[str, None] = {}
        self._prover, self._roots, self._lemmas = prover, prover.roots, lemmas
        self._proved: set[Term] = set()

    def _take(self, old: Term, step: Step) -> None:
        if old in self._proved:
            return
        # A new root could give a frozen value two meanings, by changing between its uses.
        if self._roots.of(step.new) & ~self._roots.of(old) & ~self._roots.inputs:
            raise WrongValue("rewrite", f"{step.new} mentions a value that {old} does not")
        if old.width != step.new.width or not self._is_right(old, step):
            reason = f"by the lemma {step.lemma}" if step.lemma else "by the solver"
            raise WrongValue("rewrite", f"{old} was not shown to be {step.new} {reason}")
        self._proved.add(old)
        self._prover.counts["lemma steps" if step.lemma else "rewrite steps"] += 1

    def _is_right(self, old: Term, step: Step) -> bool:
        prover = self._prover
        if step.lemma:
            lemma = self._lemmas.get(step.lemma)
            if lemma is None or lemma.apply(old, prover.known) is not step.new:
                return False
            self.assumptions.update(dict.fromkeys(lemma.assumptions))
            return True
        if old.op == "unless_poison" and step.new is not old:
            defined, value = old.args
            return value is step.new or prover.equal(value, step.new, NO_FACTS.also(defined))
        return prover.equal(old, step.new)
