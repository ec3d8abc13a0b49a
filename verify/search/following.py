"""Guessing where in the IR a lane is, from the branches that it has taken."""

from collections.abc import Iterator, Sequence

from waveproof.specs.terms.core import Term
from waveproof.verify.check.refinement.facts import NO_FACTS, Facts
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.refinement.source import Route, SourceKernel
from waveproof.verify.check.unaided.algebra.cases import leave_no_case, subject_of
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner
from waveproof.verify.check.unaided.promises import branches_to

_MAX_VISITS = 48  # of blocks beyond the branches that a lane has decided
_COST_OF_DECIDING = 10  # even where the answer is remembered

Edge = tuple[int, tuple[Term, ...]]


class Follower:
    """Follows routes from `origin`, and never into one of the loop `headers`."""

    def __init__(
        self, source: SourceKernel, prover: Reasoner, origin: Route, headers: frozenset[int]
    ) -> None:
        self.origin = origin
        self._source, self._prover, self._headers = source, prover, headers
        self._earlier = list(map(origin.value, branches_to(source.control, origin.blocks[0])))
        self._certain: dict[tuple[Term, ...], Route] = {}
        self._open: dict[tuple[tuple[int, ...], tuple[Term, ...]], Sequence[Edge]] = {}
        self._spent: dict[Term, Term] = {}  # a condition of the IR that says all that a fact does
        self._longer: dict[tuple[tuple[int, ...], int], Route] = {}

    def certain(self, facts: Facts) -> Route:
        """As far as `facts` leave only one way."""
        if facts.terms not in self._certain:
            earlier = (facts.terms[:count] for count in reversed(range(len(facts.terms))))
            route = next(filter(None, map(self._certain.get, earlier)), self.origin)
            while len(edges := self.open_edges(route, facts)) == 1 and self._may_enter(
                route, edges[0]
            ):
                route = self._extended(route, edges[0])
            self._certain[facts.terms] = route
        return self._certain[facts.terms]

    def possible(self, facts: Facts) -> Iterator[Route]:
        """The certain route, and then longer ones, the shortest first."""
        routes = [self.certain(facts)]
        for route in routes:
            yield route
            edges = self.open_edges(route, facts) if len(routes) < _MAX_VISITS else ()
            routes += [
                self._extended(route, edge) for edge in edges if self._may_enter(route, edge)
            ]

    def arrivals(self, facts: Facts, block: int) -> list[Route] | None:
        """The routes that lead to `block`, or None if the lane may miss it."""
        certain, route = self.certain(facts), self.origin
        for target in certain.blocks[1:]:
            longer = self._longer[route.blocks, target]
            if target == block:
                return [Route(self._source, route.blocks, longer.conditions, route.inner, block)]
            route = longer
        found, routes = [], [certain]
        for route in routes:
            if (
                len(routes) > _MAX_VISITS
                or not self._source.kernel.blocks[route.blocks[-1]].successors
            ):
                return None
            for edge in self.open_edges(route, facts):
                if edge[0] == block:
                    found.append(Route(self._source, route.blocks, edge[1], route.inner, block))
                elif self._may_enter(route, edge):
                    routes.append(self._extended(route, edge))
                else:
                    return None
        return found

    def open_edges(self, route: Route, facts: Facts) -> Sequence[Edge]:
        if (key := (route.blocks, facts.terms)) not in self._open:
            self._open[key] = self._undecided(route, facts)
        return self._open[key]

    def _undecided(self, route: Route, facts: Facts) -> Sequence[Edge]:
        edges = list(self._source.edges(route))
        if len(edges) < 2:
            return edges
        tests = [facts.simplify(conditions[-1]) for _, conditions in edges]
        if tests[0].op == "const":
            return [edges[not tests[0].value]]
        if (cases := self._open_cases(route, edges, facts)) is not None:
            return cases
        roots, prover = self._source.roots, self._prover
        about = roots.of(tests[0])
        for invariant in (each for fact in facts.terms for each in prover.promised(fact)):
            about |= roots.of(invariant) if roots.of(invariant) & about & ~roots.inputs else 0
        # A lane that has only taken the route's own branches has not decided another.
        taken = set(map(prover.samples.key, route.conditions))
        fresh = [
            fact
            for fact in facts.terms
            if roots.of(fact) & about
            and self._spent.get(fact) not in route.conditions
            and (prover.samples.key(fact) not in taken or self._is_rare(fact, route))
        ]
        if not fresh:
            return edges
        prover.spend(_COST_OF_DECIDING)
        promises = self._source.promising(route).conditions[len(route.conditions) :]
        given = NO_FACTS.also(*filter(prover.promised, facts.terms), *promises)
        edges = [edge for edge in edges if not prover.is_absurd(given.also(*fresh, edge[1][-1]))]
        if len(edges) == 1 and prover.equal(fresh[0], edges[0][1][-1], given):
            self._spent[fresh[0]] = edges[0][1][-1]
        return edges

    def _open_cases(self, route: Route, edges: list[Edge], facts: Facts) -> list[Edge] | None:
        """With no solver, if the code tests the same values against constants as the IR does."""
        roots, known = self._source.roots, self._prover.known
        if not (subject := subject_of(edges[0][1][-1])):
            return None
        taken = (*self._earlier, *route.conditions, *facts.terms)
        own = [each for each in taken if subject_of(each) is subject]
        left = [edge for edge in edges if not leave_no_case((*own, edge[1][-1]), known)]
        subjects = {subject, *map(subject_of, route.conditions)} - {None}
        related = (fact for fact in facts.terms if roots.of(fact) & roots.of(subject))
        has_invariants = any(map(self._prover.promised, facts.terms))
        is_all = not has_invariants and subjects.issuperset(map(subject_of, related))
        return left if is_all or len(left) == 1 else None

    def _is_rare(self, fact: Term, route: Route) -> bool:
        """Whether samples say too little of it, and it is not plainly a condition of the route."""
        values = self._prover.samples.of(fact)
        return fact not in route.conditions and bool((values == values[0]).all())

    def _may_enter(self, route: Route, edge: Edge) -> bool:
        return edge[0] not in self._headers and edge[0] not in route.blocks

    def _extended(self, route: Route, edge: Edge) -> Route:
        if (key := (route.blocks, edge[0])) not in self._longer:
            (target, conditions), source = edge, self._source
            phis = source.kernel.blocks[target].phis
            inner = Substitution(source.roots, route.passed(phis)) if phis else route.inner
            self._longer[key] = Route(source, (*route.blocks, target), conditions, inner)
        return self._longer[key]
