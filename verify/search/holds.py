"""Guessing what registers hold at a cut, from what they hold on each way of getting there."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Location
from waveproof.verify.check.refinement.facts import Facts
from waveproof.verify.check.refinement.source import Route, SourceKernel
from waveproof.verify.check.unaided.algebra.arithmetic import conjuncts, has_polynomial
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner
from waveproof.verify.check.unaided.algebra.samples import TAME
from waveproof.verify.check.unaided.promises import branches_to
from waveproof.verify.search.machine import Lane
from waveproof.verify.search.sweeping import in_registers

_MAX_DEPTH, _MAX_POOL, _MAX_GUESSES = 12, 1500, 6


class Arrival(NamedTuple):
    """A lane at a would-be cut, with the route that it took."""

    lane: Lane
    route: Route
    facts: Facts

    def value(self, location: Location) -> Term:
        return self.lane.registers.read(location)


class Generalizer:
    """Finds one term, over the `allowed` roots, that has the right value on each arrival.

    `terms` are those of the IR. The `pool` has the ones that mention a phi on the way.
    """

    def __init__(
        self,
        source: SourceKernel,
        prover: Reasoner,
        arrivals: Sequence[Arrival],
        terms: Sequence[Term],
        allowed: int,
    ) -> None:
        self.arrivals, self.samples = arrivals, prover.samples
        self._source, self._roots, self._allowed = source, source.roots, allowed
        # Samples do not keep to the invariants that say which phis move in step.
        self._aliases = [prover.aliases(arrival.facts) for arrival in arrivals]
        changing = 0
        for arrival in arrivals:
            changing |= self._roots.of_all(arrival.route.on_arrival.values)
        usable = [term for term in terms if self._roots.of(term) & changing and self.allows(term)]
        self.pool = sorted(usable, key=lambda term: term.depth)[:_MAX_POOL]
        self._general: dict[tuple[Term, ...], Term | None] = {}

    def allows(self, term: Term) -> bool:
        return not self._roots.of(term) & ~self._allowed

    def values(self, location: Location) -> tuple[Term, ...]:
        return tuple(arrival.value(location) for arrival in self.arrivals)

    def _keys(self, values: Sequence[Term]) -> tuple[Hashable, Hashable]:
        """The second is also the same for values that differ only where an index overflows."""
        values = [same(value) for same, value in zip(self._aliases, values, strict=True)]
        tame = (self.samples.of(value)[TAME].tobytes() for value in values)
        return tuple(map(self.samples.key, values)), (values[0].width, *tame)

    @cached_property
    def _index(self) -> dict[Hashable, dict[Term, None]]:
        index: dict[Hashable, dict[Term, None]] = {}
        for term in self.pool:
            forms = in_registers(term)
            if term.width < 32:
                forms += [extend(form, 32) for form in forms for extend in (T.zext, T.sext)]
            for form in forms:
                keys = self._keys([arrival.route.on_arrival(form) for arrival in self.arrivals])
                for key in keys[: 1 + ((has_polynomial(term) or not term.args) and term.width > 1)]:
                    index.setdefault(key, {})[form] = None
        return index

    def _matches(self, values: Sequence[Term]) -> list[Term]:
        return list(self._index.get(self._keys(values)[0], ())) if values[0].width <= 32 else []

    def likely(self, location: Location) -> list[Term]:
        """Terms of the IR, or the one term that all arrivals have. The likeliest comes first."""
        values = self.values(location)
        found = self._matches(values)[:_MAX_GUESSES]
        if len(set(values)) == 1 and self.allows(values[0]):
            return [*found, values[0]] if len(values) == 1 else [values[0], *found]
        return found

    def possible(self, location: Location) -> list[Term]:
        """Further guesses, which may speak of only the low bits."""
        values = self.values(location)
        if any(value.op == "var" and not self.allows(value) for value in values):
            return []
        found = [self._generalize(values, 0)]
        if values[0].width == 32:
            found += list(self._index.get(self._keys(values)[1], ()))[:2]
            found.append(None if found[0] else self._low_part(values))
        return [term for term in found if term]

    def _low_part(self, values: tuple[Term, ...]) -> Term | None:
        """Narrow values lie side by side, or have anything above them."""
        for width in (16, 8):
            parts = []
            for low in range(0, 32, width):
                if not (part := self._generalize(_slices(values, low, width), 0)):
                    break
                parts.append(part)
            if parts:
                return T.concat(*parts)
        return None

    def _generalize(self, values: tuple[Term, ...], depth: int) -> Term | None:
        if values not in self._general:
            self._general[values] = self._common_form(values, depth)
        return self._general[values]

    def _common_form(self, values: tuple[Term, ...], depth: int) -> Term | None:
        first = values[0]
        if len(set(values)) == 1 and self.allows(first):
            return first
        if found := self._matches(values):
            return found[0]
        if first.width == 1 and (test := self._test(values)):
            return test
        forms = {(v.op, v.value, *(arg.width for arg in v.args)) for v in values}
        if depth < _MAX_DEPTH and first.args and len(forms) == 1:
            columns = zip(*(value.args for value in values), strict=True)
            args = [self._generalize(column, depth + 1) for column in columns]
            if all(args):
                return T.rebuild(first, [arg for arg in args if arg])
        if first.width == 64:
            low, high = (self._generalize(_slices(values, at, 32), _MAX_DEPTH) for at in (0, 32))
            if low and high:
                return T.concat(low, high)
        if first.width <= 64 and len(set(map(self.samples.key, values))) == 1:
            return next(filter(self.allows, values), None)
        return None

    def _test(self, values: Sequence[Term]) -> Term | None:
        """A bit that lanes have branched on is a constant in each of them."""
        tests = [*values, *(test for facts in self._known for test in facts.terms)]
        tests = [*tests, *conjuncts(tests)]
        for test in dict.fromkeys((*tests, *map(T.not_, tests))):
            if self.allows(test) and all(
                facts.simplify(test) is facts.simplify(value)
                for facts, value in zip(self._known, values, strict=True)
            ):
                return test
        return None

    @cached_property
    def _known(self) -> list[Facts]:
        """For each arrival, the branches that it took, also before its last cut."""
        found = []
        for _, route, facts in self.arrivals:
            earlier = map(route.value, branches_to(self._source.control, route.blocks[0]))
            found.append(facts.also(*earlier))
        return found


def _slices(values: Sequence[Term], low: int, width: int) -> tuple[Term, ...]:
    return tuple(T.extract(value, low, width) for value in values)
