"""A prover for terms that were not built with each other in mind."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import permutations
from typing import final

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import Bits, KnownBits
from waveproof.verify.check.refinement.equality import Prover
from waveproof.verify.check.refinement.facts import NO_FACTS, Facts
from waveproof.verify.check.refinement.roots import Roots, Substitution
from waveproof.verify.check.refinement.shapes import TermShape, deepened, outline, unshared_part
from waveproof.verify.check.refinement.source import Route
from waveproof.verify.check.unaided.algebra import shapes
from waveproof.verify.check.unaided.algebra.arithmetic import Arithmetic, conjuncts, has_polynomial
from waveproof.verify.check.unaided.algebra.cases import leave_no_case
from waveproof.verify.check.unaided.algebra.choices import Aliases, determined, merged
from waveproof.verify.check.unaided.algebra.congruence import pairings
from waveproof.verify.check.unaided.algebra.floats import (
    Simplifier,
    as_selection,
    is_open,
    operands_of_extreme,
    results_of,
)
from waveproof.verify.check.unaided.algebra.reals import Reals, is_relaxed, without_flags
from waveproof.verify.check.unaided.algebra.samples import Samples
from waveproof.verify.check.unaided.algebra.selections import folded, has_extreme

_CONGRUENCE_DEPTH, _DEEPENINGS, _MAX_NODES = 6, 6, 150
_DEEP, _SMALL, _PRODUCT_LEVELS = 16, 12, 24
_BITWISE = frozenset({"and", "or", "xor", "shl", "lshr", "extract", "concat"})
_EXTREMES = ("fmin_ieee", "fmax_ieee")
_SOLVER_BUDGET = 400_000  # many questions are wrong guesses
_FULL_EFFORT = 4
_COST_OF_INTEGERS = 1_000
_COST_OF_ASKING = 50  # beyond the size of the question
_NEARNESS, _CLOSEST_PROMISES, _LAST_PROMISES = 4, 4, 8  # which promises the solver is told of


@final
class Reasoner(Prover):
    """The decision procedure for code with no witness.

    A truth value among the facts may stand for many promises of the IR: see `promise`.

    `reals` is set if some operation has the fast-math flags. With `may_choose` it settles what is
    `OPEN`. `root_bits` hold on every path. What the code has comes first in a question, and what
    the IR wants second. Samples only ever spare the solver a question.
    """

    def __init__(
        self,
        roots: Roots,
        *,
        has_fast_math: bool,
        may_choose: bool = False,
        root_bits: Mapping[Term, Bits] | None = None,
    ) -> None:
        super().__init__(roots)
        self.known = KnownBits(root_bits)
        self.samples = Samples(self.known, splits=may_choose)
        self._may_choose, self._simplified = may_choose, Simplifier(self.known)
        self.reals = Reals() if has_fast_math else None
        self._arithmetic = Arithmetic(self.known)
        self._promises: dict[Term, tuple[Term, ...]] = {}
        self._tokens: dict[tuple[Term, ...], Term] = {}
        self._decided: dict[tuple[Term, ...], bool] = {}
        self._substitutions: dict[tuple[Term, ...], Substitution] = {}
        self._choices: dict[Term, Term] = {}
        self._depth = 0
        self.effort = 1  # it multiplies the limits on a question

    def promise(self, conditions: Iterable[Term]) -> Term:
        """A truth value that holds just if all of `conditions` do."""
        key = tuple(dict.fromkeys(conditions))
        if key not in self._tokens:
            self._tokens[key] = self.roots.junk(1)
            self._promises[self._tokens[key]] = key
        return self._tokens[key]

    def promised(self, fact: Term) -> tuple[Term, ...]:
        return self._promises.get(fact, ())

    def is_absurd(self, facts: Facts) -> bool:
        if facts.absurd or self._remembered(T.FALSE, T.TRUE, facts):
            return True
        self.unshown = [*self.unshown[:1], (T.FALSE, T.TRUE, facts)]
        return False

    def rules_out(self, facts: Facts, routes: Sequence[Route] | None) -> bool:
        """Whether no work-item meets the facts, or none that goes one of `routes`."""
        if routes is None:
            return self.is_absurd(facts)
        return all(
            route.is_undefined or self.is_absurd(facts.also(*route.conditions)) for route in routes
        )

    def plainly_conflict(self, conditions: Sequence[Term]) -> bool:
        return leave_no_case(conditions, self.known)

    def must_equal(self, a: Term, b: Term, facts: Facts) -> bool:
        if self.equal(a, b, facts):
            return True
        effort, self.effort = self.effort, max(self.effort, _FULL_EFFORT)
        try:
            return a.width == b.width and self._search((a, b))
        finally:
            self.effort = effort

    def equal_as_polynomials(self, a: Term, b: Term) -> bool:
        return a.width == b.width and (self._are_equal_at_top(a, b) or self._arithmetic.equal(a, b))

    def _are_equal_at_top(self, a: Term, b: Term) -> bool:
        """The polynomial of a whole hash function is slow to find, and seldom needed."""
        if min(a.depth, b.depth) <= _DEEP:
            return False
        part = unshared_part((a, b))
        if shapes.are_equal_polynomials(outline((a, b), part)):
            return True
        is_bitwise = 0 < len(part) <= _SMALL and all(term.op in _BITWISE for term in part)
        return is_bitwise and self._search((a, b))

    @property
    def open_questions(self) -> list[tuple[Term, tuple[Term, ...]]]:
        """The last equality and the last contradiction that were not shown, with their facts."""
        return [
            (
                T.eq(a, b),
                tuple(each for fact in facts.terms for each in self.promised(fact) or (fact,)),
            )
            for a, b, facts in self.unshown
        ]

    def _decide(self, a: Term, b: Term, facts: Facts) -> bool:
        if a is b or a.width != b.width:
            self.counts["identical terms"] += a is b
            return a is b
        if facts.absurd or (a.width == 1 and facts.simplify(a) is facts.simplify(b)):
            return True
        return self._decided.get((a, b)) or self._remembered(a, b, facts)

    def _remembered(self, a: Term, b: Term, facts: Facts) -> bool:
        if (key := (a, b, *facts.terms)) not in self._decided:
            self._decided[key] = self._is_shown(a, b, facts)
        return self._decided[key]

    def _is_shown(self, a: Term, b: Term, facts: Facts) -> bool:
        tests = [fact for fact in facts.terms if fact not in self._promises]
        promised = [each for fact in facts.terms for each in self._promises.get(fact, ())]
        if (a, b) == (T.FALSE, T.TRUE) and self.plainly_conflict((*tests, *promised)):
            return True
        if (same := self.aliases(facts)).replaced & self.roots.of_all((a, b, *tests)):
            a, b, tests, promised = same(a), same(b), [*map(same, tests)], [*map(same, promised)]
            return self._decide(a, b, NO_FACTS.also(self._settled(promised), *tests))
        if self.roots.has_floats and (a, b) != (simpler := (*map(self._simplified, (a, b)),)):
            return self._decide(simpler[0], simpler[1], facts)
        if self.reals and is_relaxed(b) and self._is_choice(a, b, facts):
            return True
        if self.samples.tell_apart(a, b, [*tests, *promised]) and not self.reals:
            return False
        self.spend(1)
        if self._may_choose and is_open(b):
            return (self._is_fusion if b.op == "fmuladd" else self._is_extreme)(a, b, facts)
        if b.op == "ite" and a.op in _EXTREMES and (selection := as_selection(a, self.known)):
            return self._decide(selection, b, facts)
        if (has_polynomial(a) or has_polynomial(b)) and (
            self._are_equal_at_top(a, b) or self._arithmetic.equal(a, b, (*promised, *tests))
        ):
            self.counts["equal polynomials"] += 1
            return True
        if self._is_congruent(a, b, facts) or self._same_constant(a, b):
            return True
        if folded(a) is b or self._multiply_alike(a, b):
            return True
        if about := self.roots.of_all((a, b)):
            tests = [test for test in tests if self.roots.of(test) & about]
        if self._search((a, b)) or (tests and self._search((a, b, *tests))):
            return True
        near = _near((a, b, *tests), _NEARNESS)
        promised = [each for each in promised if not near.isdisjoint(_near((each,), 3))]
        closest = sorted(promised, key=lambda each: len(_near((each,), _NEARNESS) - near))
        tests += dict.fromkeys((*closest[:_CLOSEST_PROMISES], *promised[-_LAST_PROMISES:]))
        return bool(promised) and self._search((a, b, *tests))

    def _is_choice(self, found: Term, wanted: Term, facts: Facts) -> bool:
        """Whether `found` is a result that the flags of `wanted` allow.

        An instruction has one result, so the first that is found is the only one from then on.
        """
        assert self.reals is not None
        exact = without_flags(wanted)
        is_exact = found is exact or self._is_congruent(found, exact, facts)
        if not (is_exact or self.reals.equal(found, wanted) or self._is_twin(found, exact, facts)):
            return False
        found = self._choices.get(found, found)
        opposite = T.not_ if wanted.width == 1 else T.fneg
        self._choices.setdefault(opposite(wanted), opposite(found))
        chosen = self._choices.setdefault(wanted, found)
        if chosen is not found and not self._all_equal([(found, chosen)], facts):
            return False
        self.counts["fast-math equalities"] += not is_exact
        return True

    def _is_twin(self, found: Term, exact: Term, facts: Facts) -> bool:
        """Whether `found` is a result that another instruction allows on equal operands."""
        return is_relaxed(found) and self._is_congruent(without_flags(found), exact, facts)

    def _is_fusion(self, found: Term, wanted: Term, facts: Facts) -> bool:
        """Whether `found` is one of the results that `wanted` allows, and the only one so far."""
        for result in [self._choices[wanted]] if wanted in self._choices else results_of(wanted):
            if self._all_equal([(found, result)], facts):
                self.counts["fused sums"] += result.op == "fma"
                return self._choices.setdefault(wanted, result) is result
        return False

    def second_result(self, restatings: Iterable[Substitution], exact: Prover) -> Term | None:
        """An operation that got two results under the names that `restatings` give it, if any."""
        if not self._choices:
            return None
        for restate in restatings:
            names = restate, self._same, self._simplified
            for wanted, first, second in merged(self._choices, names):
                if not exact.equal(first, second):
                    return wanted
        return None

    def _is_extreme(self, found: Term, wanted: Term, facts: Facts) -> bool:
        """Whether each operand of a nest of minima or maxima is one of the other's."""
        if (operands := operands_of_extreme(found, wanted)) is None:
            return False
        own, theirs, are_quiet = operands
        pairs = [(x, y) for x in own for y in theirs if self._all_equal([(x, y)], facts)]
        if {x for x, _ in pairs} != set(own) or {y for _, y in pairs} != set(theirs):
            return False
        self.counts["unquieted extremes"] += not are_quiet
        return True

    def _multiply_alike(self, a: Term, b: Term) -> bool:
        if not has_polynomial(b) or self.samples.tell_apart(a, b, ()):
            return False
        part = determined(unshared_part((a, b), _PRODUCT_LEVELS))
        if not shapes.has_high_product(shape := outline((a, b), part)):
            return False
        self.spend(_COST_OF_INTEGERS)
        if shapes.are_equal_by_words(shape) or shapes.are_equal_integers(shape):
            return True
        bounded = outline((a, b), part, self.known)
        return bounded != shape and shapes.are_equal_integers(bounded)

    def aliases(self, facts: Facts) -> Substitution:
        """For roots of which something is promised, equal terms that show it."""
        tokens = tuple(fact for fact in facts.terms if fact in self._promises)
        if tokens not in self._substitutions:
            same = Substitution(self.roots, {})
            for promise in conjuncts(each for token in tokens for each in self._promises[token]):
                if promise.op == "eq" and (alias := self._alias(promise, same)):
                    update = Aliases(self.roots, alias)
                    values = {root: update(value) for root, value in same.values.items()}
                    same = Aliases(self.roots, alias | values)
            self._substitutions[tokens] = same
        return self._substitutions[tokens]

    def _settled(self, promises: Iterable[Term]) -> Term:
        """A promise whose aliases have been applied."""
        token = self.promise((T.TRUE, *promises))
        self._substitutions[token,] = Substitution(self.roots, {})
        return token

    def _alias(self, equation: Term, same: Substitution) -> dict[Term, Term]:
        for root, value in permutations(equation.args):
            if root.op == "and" and root.args[1].op == "const" and value is T.const(0, value.width):
                root, value = root.args[0], T.and_(root.args[0], ~root.args[1].value)
                if root.op == "var":
                    return {root: value}
            elif (
                root.op == "var"
                and root not in same.values
                and not self.roots.of(root) & self.roots.of(same(value))
            ):
                return {root: same(value)}
        return {}

    def _search(self, terms: Sequence[Term]) -> bool:
        """Whether the first two are equal where the others hold."""
        if self.samples.tell_apart(terms[0], terms[1], terms[2:]):
            return False
        if self._solve(self._shapes(terms), _SOLVER_BUDGET * self.effort):
            return True
        return self.effort > 1 and self._selects_alike(terms)

    def _selects_alike(self, terms: Sequence[Term]) -> bool:
        near = (each for each in _near(terms, _DEEPENINGS) if each.args)
        part = sorted(determined(near), key=lambda term: term.key)
        if not has_extreme(part):
            return False
        self.spend(_COST_OF_INTEGERS * self.effort)
        return shapes.are_equal_selections(outline(terms, part))

    def _shapes(self, terms: Sequence[Term]) -> Iterator[TermShape]:
        """Fewer than a witness gets, since many of these questions have no proof."""
        part = unshared_part(terms)
        if part:
            yield outline(terms, determined(part), any_constants=True)
        for _ in range(_DEEPENINGS * self.effort):
            self.spend(_COST_OF_ASKING)
            yield outline(terms, determined(part), self.known)
            size, part = len(part), deepened(terms, part)
            if not size < len(part) <= _MAX_NODES * self.effort:
                return

    def _is_congruent(self, a: Term, b: Term, facts: Facts) -> bool:
        """Whether one operation is applied to equal operands."""
        return any(self._all_equal(pairs, facts) for pairs in pairings(a, b, facts))

    def _all_equal(self, pairs: Iterable[tuple[Term, Term]], facts: Facts) -> bool:
        if self._depth == _CONGRUENCE_DEPTH:
            return False
        self._depth += 1
        try:
            return all(self._decide(x, y, facts) for x, y in pairs)
        finally:
            self._depth -= 1


def _near(terms: Sequence[Term], reach: int) -> set[Term]:
    found = set(terms)
    for _ in range(reach):
        found |= {arg for term in found for arg in term.args if arg.op != "const"}
    return found
