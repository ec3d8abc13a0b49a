"""Deciding whether two terms are equal, nearly always without the solver.

Most are the same object. The others are cut down to a shape, and each shape is decided once for
the life of the process. Shapes are tried from the smallest up, and a few sample values weed out
the false ones before the solver sees them.
"""

import math
import random
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from typing import final

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Program
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.verify.check.refinement.facts import NO_FACTS, Facts
from waveproof.verify.check.refinement.failure import OutOfBudget
from waveproof.verify.check.refinement.roots import Roots, Substitution
from waveproof.verify.check.refinement.shapes import (
    TermShape,
    deepened,
    outline,
    terms_of,
    unshared_part,
)
from waveproof.verify.check.smt.export import cached_answers
from waveproof.verify.check.smt.smtlib import is_nonlinear
from waveproof.verify.check.smt.solver import Undecided, counterexample

_DEEPENINGS, _MAX_NODES, _MAX_EXACT_NODES = 7, 400, 20
_SAMPLES = 96
_COST_OF_GIVING_UP = 4_000
_BUDGET, _EXACT_BUDGET = 3_000_000, 300_000


class Prover(ABC):
    """What a proof asks of a decision procedure. False always means "not shown".

    `counts` says how each question was settled, and `unshown` has the last ones that were not.
    `allowance` is the work that is left, in nodes of shapes, whether or not they were in the cache.
    """

    def __init__(self, roots: Roots) -> None:
        self.allowance = math.inf
        self.roots = roots
        self.unshown: list[tuple[Term, Term, Facts]] = []
        self._same = Substitution(roots, {})
        self.known = KnownBits()
        self.counts: Counter[str] = Counter()

    def identify(self, root: Term, low: int, part: Term) -> None:
        """From now on, take the bits of `root` from `low` up to be `part` on every path."""
        old, part, high = self._same(root), self._same(part), low + part.width
        if T.extract(old, low, part.width) is not part:
            below = [T.extract(old, 0, low)] if low else []
            above = [T.extract(old, high, root.width - high)] if high < root.width else []
            new = T.concat(*below, part, *above)
            update = Substitution(self.roots, {root: new})
            values = {each: update(value) for each, value in self._same.values.items()}
            self._same = Substitution(self.roots, values | {root: new})

    def equal(self, a: Term, b: Term, facts: Facts = NO_FACTS) -> bool:
        if a is b:
            self.counts["identical terms"] += 1
            return True
        if a.width != b.width:
            return False
        same = self._same
        if (same.values and self._decide(same(a), same(b), facts)) or self._decide(a, b, facts):
            return True
        self.unshown = [(a, b, facts)]
        return False

    def must_equal(self, a: Term, b: Term, facts: Facts) -> bool:
        """For a question that is no guess, and so is worth more work."""
        return self.equal(a, b, facts)

    def holds(self, claim: Term, facts: Facts = NO_FACTS) -> bool:
        return self.equal(claim, T.TRUE, facts)

    @abstractmethod
    def is_absurd(self, facts: Facts) -> bool:
        """Whether the facts contradict each other."""

    def plainly_conflict(self, conditions: Sequence[Term]) -> bool:
        """The same, as far as that is cheap to see."""
        return False

    @abstractmethod
    def _decide(self, a: Term, b: Term, facts: Facts) -> bool:
        """Whether two terms are equal where the facts hold."""

    def spend(self, work: int) -> None:
        self.allowance -= work
        if self.allowance < 0:
            raise OutOfBudget("budget", "the search used up its budget; `--budget` raises it")

    def _same_constant(self, a: Term, b: Term) -> bool:
        if b.op != "const":
            return False
        return self.known.of(a) == (ones(b.width) ^ b.value, b.value)

    def _solve(self, shapes: Iterable[TermShape], budget: int) -> bool:
        """Whether one of the shapes of a question is valid. `budget` is the solver's, for each."""
        for shape in shapes:
            answer = _answer(shape, budget)
            self.allowance -= _COST_OF_GIVING_UP if answer is None else len(shape.nodes)
            if self.allowance < 0:
                raise OutOfBudget("budget", "the search used up its budget")
            if answer is not False:  # if the solver gave up, a larger shape is harder still
                self.counts["solved shapes"] += bool(answer)
                return bool(answer)
        return False


@final
class ShapeProver(Prover):
    """The decision procedure for code with a witness, whose terms are nearly the IR's."""

    def __init__(self, roots: Roots) -> None:
        super().__init__(roots)
        self._equal: dict[tuple[Term, Term], bool] = {}

    def _decide(self, a: Term, b: Term, facts: Facts) -> bool:
        if a is b:
            self.counts["identical terms"] += 1
            return True
        if a.width != b.width:
            return False
        if a.width == 1 and facts.simplify(a) is facts.simplify(b):
            return True
        if (a, b) not in self._equal:
            self._equal[a, b] = self._same_constant(a, b) or self._search((a, b))
        return self._equal[a, b] or (bool(facts.terms) and self._search((a, b, *facts.terms)))

    def is_absurd(self, facts: Facts) -> bool:
        return facts.absurd or self._search((T.FALSE, T.TRUE, *facts.terms))

    def _search(self, outermost: Sequence[Term]) -> bool:
        """Whether the first two are equal where the others hold."""
        return self._solve(self._shapes(outermost), _BUDGET)

    def _shapes(self, outermost: Sequence[Term]) -> Iterator[TermShape]:
        part = unshared_part(outermost)
        for _ in range(_DEEPENINGS):
            if part:
                yield outline(outermost, part, any_constants=True)
                yield outline(outermost, part)
            yield outline(outermost, part, self.known)
            size, part = len(part), deepened(outermost, part)
            if not size < len(part) <= _MAX_NODES:
                return


@cached_answers(200_000)
def _answer(shape: TermShape, budget: int) -> bool | None:
    """None if the solver gave up."""
    a, b, *facts = terms_of(shape)
    claim = T.eq(a, b)
    if _fails_on_samples(reduce(T.or_, map(T.not_, facts), claim)):
        return False
    try:
        if counterexample(claim, facts, budget=budget) is None:
            return True
    except Undecided:
        return None
    if len(shape.nodes) > _MAX_EXACT_NODES or not any(
        map(is_nonlinear, postorder((claim, *facts)))
    ):
        return False
    try:
        # This serves where both sides simplify to one product, as the low bits of a wider one do.
        return counterexample(claim, facts, budget=_EXACT_BUDGET, exact=True) is None
    except Undecided:
        return False


def _fails_on_samples(claim: Term) -> bool:
    program = Program([claim])
    values = {v: _samples(number % 16, v.width) for number, v in enumerate(program.variables)}
    return not program(values)[0].all()


@cache
def _samples(seed: int, width: int) -> list[int]:
    generator = random.Random(seed)
    edges = (0, 1, ones(width), ones(width) >> 1, 1 << (width - 1), generator.randrange(64))
    return [
        (generator.choice(edges) if n % 2 else generator.getrandbits(width)) & ones(width)
        for n in range(_SAMPLES)
    ]
