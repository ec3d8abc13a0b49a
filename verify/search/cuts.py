"""Finding cuts: places where each active lane stands at one block, and what its registers hold.

Lanes are walked through the code in order. Where several meet they are replaced by one, which
starts from a new cut. A loop's first trip is walked as it is, to see which register follows which
phi. The guesses that this gives are then tried on any trip, until all that are left hold.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from waveproof.specs.ir.program import Access, Barrier, Collective, Load, Statement, results
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.witness import Cut, Holds, Location
from waveproof.verify.check.refinement.aliasing import is_plain
from waveproof.verify.check.refinement.facts import NO_FACTS
from waveproof.verify.check.refinement.failure import Failure, Misplaced, Unprovable
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.refinement.source import Route, SourceKernel
from waveproof.verify.check.unaided.algebra.cases import subject_of
from waveproof.verify.check.unaided.reasoning import INVARIANT
from waveproof.verify.search.following import Follower
from waveproof.verify.search.guesses import Guesser
from waveproof.verify.search.holds import Arrival, Generalizer
from waveproof.verify.search.inductions import Inductions
from waveproof.verify.search.machine import Lane, Machine
from waveproof.verify.search.sweeping import demanded, demanded_in

_MAX_LANES, _MAX_ROUNDS, _LOOKAHEAD = 200, 12, 6

_Guesses = dict[Location, list[Term]]


class NoHeader(Failure):
    """The code's loop starts at no header of the IR."""


@dataclass
class _Walk:
    lane: Lane
    follower: Follower
    has_ended: bool = False


@dataclass
class _Region:
    """The kernel, or one trip of a loop. `known` has values for the phis of first trips."""

    known: Mapping[Term, Term]
    header: int | None = None
    cuts: list[Cut] = field(default_factory=list)
    waiting: dict[int, list[_Walk]] = field(default_factory=dict)
    returning: list[_Walk] = field(default_factory=list)
    leaving: list[_Walk] = field(default_factory=list)


def find_cuts(source: SourceKernel, guesser: Guesser, machine: Callable[[], Machine]) -> list[Cut]:
    """`machine` makes one for the stops that its graph has at the time."""
    while True:
        try:
            return CutFinder(source, guesser, walking := machine()).find()
        except NoHeader as failure:
            if failure.address is None or not walking.graph.rotate(failure.address):
                raise


class CutFinder:
    """Guesses the cuts of one attempt."""

    def __init__(self, source: SourceKernel, guesser: Guesser, machine: Machine) -> None:
        self._source, self._guesser, self._prover = source, guesser, guesser.prover
        self._machine, self._graph = machine, machine.graph
        self._terms = postorder(map(source.replay.normal, demanded(source.kernel)))

    def find(self) -> list[Cut]:
        region = _Region({})
        self._explore(region, self._start(self._graph.entry, 0, self._machine.at_entry, {}))
        return region.cuts

    def _explore(self, region: _Region, first: _Walk) -> None:
        self._advance(region, first)
        while region.waiting:
            address = min(region.waiting, key=self._graph.rank.__getitem__)
            walks = region.waiting.pop(address)
            if len(walks) > _MAX_LANES:
                raise Failure("paths", "many paths meet here, at no one block of the IR", address)
            if address in self._graph.loops:
                self._enter_loop(region, address, walks)
                continue
            if len(walks) > 1 or address in self._graph.wakes:
                walks = self._joined(region, address, walks)
            for walk in walks:
                self._advance(region, walk)

    def _advance(self, region: _Region, walk: _Walk) -> None:
        self._guesser.follower = walk.follower
        spare = walk.lane.fork()
        try:
            paths = list(self._machine.paths(walk.lane, None))
        except (Misplaced, Unprovable):  # the IR's promises may rule the path out
            ahead = [self._source.promising(walk.follower.certain(spare.facts))]
            paths = list(self._machine.paths(spare, ahead))
        for lane, has_ended in paths:
            if not self._prover.plainly_conflict(lane.facts.terms):
                self._file(region, _Walk(lane, walk.follower, has_ended))

    def _file(self, region: _Region, walk: _Walk) -> None:
        address, header = walk.lane.address, region.header
        if walk.has_ended or (header is not None and address not in self._graph.loops[header]):
            region.leaving.append(walk)
        elif address == header:
            region.returning.append(walk)
        else:
            region.waiting.setdefault(address, []).append(walk)

    def _start(
        self, address: int, block: int, holds: Sequence[Holds], known: Mapping[Term, Term]
    ) -> _Walk:
        follower = self._guesser.follower_from(block)
        if known:
            inner = Substitution(self._source.roots, known)
            follower = self._guesser.follower_of(Route(self._source, (block,), (), inner))
        return _Walk(self._machine.start(address, holds), follower)

    def _joined(self, region: _Region, address: int, walks: list[_Walk]) -> list[_Walk]:
        """One walk from a new cut, if there can be one here."""
        others = [
            *region.leaving,
            *region.returning,
            *(w for ws in region.waiting.values() for w in ws),
        ]
        if _is_within_switch(walks, others):
            return walks
        for block in self._nearby(walks[0]):
            phis = self._source.kernel.blocks[block].phis
            if block in self._guesser.loops or any(self._may_pass(each, block) for each in others):
                continue
            if not (arrivals := self._arrivals(walks, block)) or self._is_behind(walks, arrivals):
                continue
            general = self._generalizer(region, block, arrivals)
            guesses = {
                at: general.likely(at) or general.possible(at)
                for at in self._machine.locations(arrivals[0].lane)
            }
            holds = _first_of(self._shown(guesses | self._invariants(general, ()), arrivals))
            held = self._source.roots.of_all(term for _, term in holds)
            if self._source.roots.of_all(phi.result for phi in phis) & ~held:
                continue
            region.cuts.append(Cut(address - self._graph.entry, block, holds))
            return [self._start(address, block, holds, region.known)]
        return walks

    def _nearby(self, walk: _Walk) -> list[int]:
        """The blocks at which a lane may stand, the likeliest first."""
        routes = walk.follower.possible(walk.lane.facts)
        behind, before = next(routes).blocks[:0:-1], self._source.control.predecessors
        # A lane's branches so far may decide many later ones, as in several switches on one value.
        joins = [block for block in behind[_LOOKAHEAD:] if len(before[block]) > 1]
        blocks = [*behind[:_LOOKAHEAD], *joins[-_LOOKAHEAD:]]
        blocks += [route.blocks[-1] for route, _ in zip(routes, range(_LOOKAHEAD), strict=False)]
        return list(dict.fromkeys(blocks))

    def _invariants(self, generalizer: Generalizer, new: Iterable[Term]) -> _Guesses:
        """Those of the cut before are worth trying again."""
        facts = generalizer.arrivals[0].lane.facts.terms
        old = (each for fact in facts for each in self._prover.promised(fact))
        terms = filter(generalizer.allows, (*old, *new))
        return {Location("invariant", number): [term] for number, term in enumerate(terms)}

    def _is_behind(self, walks: Sequence[_Walk], arrivals: Sequence[Arrival]) -> bool:
        """Whether the block joins nothing, and a lane has taken a branch that comes after it."""
        if (
            len({arrival.route.blocks for arrival in arrivals}) > 1
            or len({walk.follower for walk in walks}) > 1
        ):
            return False
        blocks, start = self._source.kernel.blocks, len(arrivals[0].route.blocks)
        beyond = (walk.follower.certain(walk.lane.facts).blocks[start:-1] for walk in walks)
        return any(len(blocks[block].successors) > 1 for each in beyond for block in each)

    def _may_pass(self, walk: _Walk, block: int) -> bool:
        route = walk.follower.certain(walk.lane.facts)
        edges = walk.follower.open_edges(route, walk.lane.facts)
        control, last = self._source.control, route.blocks[-1]
        return block in route.blocks[1:] or any(
            not control.dominates(target, last) and self._ahead[target] >> block & 1
            for target, _ in edges
        )

    @cached_property
    def _ahead(self) -> list[int]:
        """For each block, itself and those that it reaches without starting another trip."""
        blocks, control = self._source.kernel.blocks, self._source.control
        found = [1 << number for number in range(len(blocks))]
        for number in reversed(range(len(blocks))):
            for target in blocks[number].successors:
                found[number] |= 0 if control.dominates(target, number) else found[target]
        return found

    def _arrivals(self, walks: Sequence[_Walk], block: int) -> list[Arrival]:
        """Nothing unless each lane gets to `block`, having done just what lies before it."""
        found = []
        for walk in walks:
            if (routes := walk.follower.arrivals(walk.lane.facts, block)) is None:
                return []
            arrived = self._machine.arrived(walk.lane)
            for route in map(self._source.promising, routes):
                facts = walk.lane.facts.also(*route.conditions)
                if len(routes) > 1 and self._prover.is_absurd(facts):
                    continue
                if not _has_done(walk.lane, route.statements, self._unused(route, block)):
                    return []
                found.append(Arrival(arrived, route, facts))
        return found

    def _unused(self, route: Route, block: int) -> set[Statement]:
        """The route's plain loads whose results nothing needs from the start of `block` on."""
        roots, kernel = self._source.roots, self._source.kernel
        needed = self._needed[block]
        for phi in kernel.blocks[block].phis:
            needed |= roots.of(route.on_arrival(phi.result))
        needed |= roots.of_all(
            v for root, v in route.inner.values.items() if roots.of(root) & needed
        )
        loads = (each for each in route.statements if isinstance(each, Load) and is_plain(each))
        return {each for each in loads if not roots.of(each.result) & needed}

    @cached_property
    def _needed(self) -> list[int]:
        """For each block, the roots that it or a later one uses before they are loaded again."""
        kernel, roots = self._source.kernel, self._source.roots
        found = [roots.of_all(demanded_in(kernel, n)) for n in range(len(kernel.blocks))]
        for _ in range(2):  # the second round takes the back edges
            for number, block in reversed(list(enumerate(kernel.blocks))):
                for target in block.successors:
                    found[number] |= found[target]
                found[number] &= ~roots.of_all(r for s in block.statements for r in results(s))
        return found

    def _generalizer(self, region: _Region, block: int, arrivals: Sequence[Arrival]) -> Generalizer:
        roots = self._source.roots
        allowed = self._source.defined[block] | roots.inputs
        terms = [term for term in self._terms if not roots.of(term) & ~allowed]
        if region.known:
            terms = list(map(Substitution(roots, region.known), terms))
            allowed = allowed & ~roots.of_all(region.known) | roots.of_all(region.known.values())
        return Generalizer(self._source, self._prover, arrivals, terms, allowed)

    def _shown(self, guesses: _Guesses, arrivals: Sequence[Arrival]) -> _Guesses:
        """Without the leading guesses that are not shown on each arrival."""

        def holds(place: Location, term: Term) -> bool:
            wanted = _first_of({place: [term]})
            return not any(a.route.unmet(wanted, a.lane.registers.held, a.facts) for a in arrivals)

        for place, terms in guesses.items():
            while terms and not holds(place, terms[0]):
                terms = guesses[place] = terms[1:]
        return guesses

    def _enter_loop(self, region: _Region, address: int, walks: list[_Walk]) -> None:
        block, entries = self._header(address, walks)
        arrivals = [*entries, *self._first_trip(address, block, entries[0])]
        general = self._generalizer(region, block, arrivals)
        inductions = Inductions(general)
        phis = [phi.result for phi in self._source.kernel.blocks[block].phis]
        written = set().union(*map(self._machine.written, self._graph.loops[address]))
        guesses = _loop_guesses(
            general, inductions, self._machine.locations(entries[0].lane), written
        )
        limits = inductions.limits(phis) if len(arrivals) > len(entries) else ()
        facts = (*inductions.relations(phis), *inductions.zeros(phis), *limits)
        guesses |= self._invariants(general, facts)
        for _ in range(_MAX_ROUNDS):
            holds, trip = _first_of(self._shown(guesses, entries)), _Region(region.known, address)
            self._explore(trip, self._start(address, block, holds, region.known))
            returns = self._returns(trip, address, block)
            # Only the guesses that the trip started from can be judged by how it ends.
            tried = self._shown({place: terms[:1] for place, terms in guesses.items()}, returns)
            guesses = {at: terms if tried[at] else terms[1:] for at, terms in guesses.items()}
            if _first_of(tried) == holds:
                region.cuts += [Cut(address - self._graph.entry, block, holds), *trip.cuts]
                for walk in trip.leaving:
                    self._file(region, walk)
                return
        raise Failure("loop", "no invariant was found for this loop", address)

    def _first_trip(self, address: int, block: int, entry: Arrival) -> list[Arrival]:
        """How the lane comes round, with the phis standing for their first values."""
        trip = _Region(entry.route.on_arrival.values, address)
        holds = [Holds(place, entry.value(place)) for place in self._machine.locations(entry.lane)]
        walk = self._start(address, block, holds, trip.known)
        invariants = filter(self._prover.promised, entry.lane.facts.terms)
        walk.lane.facts = NO_FACTS.also(*invariants)
        self._explore(trip, walk)
        return self._returns(trip, address, block)

    def _header(self, address: int, walks: list[_Walk]) -> tuple[int, list[Arrival]]:
        for route in walks[0].follower.possible(walks[0].lane.facts):
            for block, _ in walks[0].follower.open_edges(route, walks[0].lane.facts):
                if block in self._guesser.loops and (entries := self._arrivals(walks, block)):
                    return block, entries
        raise NoHeader("loop", "no loop of the IR was found to start here", address)

    def _returns(self, trip: _Region, address: int, block: int) -> list[Arrival]:
        arrivals = self._arrivals(trip.returning, block)
        if trip.returning and not arrivals:
            raise Failure(
                "loop", "a trip of this loop was not shown to be one of the IR's", address
            )
        return arrivals


def _is_within_switch(walks: Sequence[_Walk], others: Sequence[_Walk]) -> bool:
    """Whether other lanes took other cases of the latest value that these have tested twice.

    A cut would forget the case, on which a compiler may have threaded later branches.
    """
    subjects = [each for each in map(subject_of, walks[0].lane.facts.terms) if each]
    switched = next((each for each in subjects[::-1] if subjects.count(each) > 1), None)
    facts = (fact for walk in others for fact in walk.lane.facts.terms)
    return switched is not None and any(subject_of(fact) is switched for fact in facts)


def _loop_guesses(
    generalizer: Generalizer,
    inductions: Inductions,
    places: Sequence[Location],
    written: set[Location],
) -> _Guesses:
    guesses = {at: generalizer.likely(at) for at in places}
    words = [place for place in guesses if place.kind in ("v", "s", "slot")]
    for place in words:
        if place in written and guesses[place][1:] and len(set(generalizer.values(place))) == 1:
            guesses[place].append(guesses[place].pop(0))  # it may be the same by chance
        elif not guesses[place] or guesses[place][0].depth > 1:
            guesses[place] += inductions.guesses(generalizer.values(place))
    for place in words:
        below = Location(place.kind, place.number - (4 if place.kind == "slot" else 1))
        is_moving = len(set(generalizer.values(place))) > 1
        is_unclear = not guesses[place] or (is_moving and guesses[place][0].depth > 1)
        if is_unclear and below in guesses:
            pairs = list(map(T.concat, generalizer.values(below), generalizer.values(place)))
            found = list(inductions.guesses(pairs))
            if not guesses[place]:
                guesses[below] = [T.extract(pair, 0, 32) for pair in found] + guesses[below]
            guesses[place] += [T.extract(pair, 32, 32) for pair in found]
    return {place: terms or generalizer.possible(place) for place, terms in guesses.items()}


def _first_of(guesses: _Guesses) -> tuple[Holds, ...]:
    return tuple(
        Holds(INVARIANT if place.kind == "invariant" else place, terms[0])
        for place, terms in guesses.items()
        if terms
    )


def _has_done(lane: Lane, statements: Sequence[Statement], unused: set[Statement]) -> bool:
    done = {piece.statement for event in lane.events for piece in event.pieces}
    done_across = {event.collective for event in lane.events if event.collective}
    barriers = sum(
        not (event.transfer or event.collective or event.recomputed) for event in lane.events
    )
    return (
        done | unused == {each for each in statements if isinstance(each, Access)}
        and done_across == {each for each in statements if isinstance(each, Collective)}
        and barriers == sum(isinstance(each, Barrier) for each in statements)
    )
