"""Guesses at what GCN instructions compute, and at which of them work across lanes."""

from collections.abc import Sequence

from waveproof.specs.gcn.meaning.actions import Action
from waveproof.specs.ir.program import Access, Collective
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.refinement.aliasing import is_constant
from waveproof.verify.check.refinement.source import SourceKernel
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner
from waveproof.verify.search.gcn.collectives import likeliest
from waveproof.verify.search.guesses import Guesser

_RECENT = 8  # events, among which a move may be repeated


class GcnGuesser(Guesser):
    """A `Guide` that guesses."""

    def __init__(self, source: SourceKernel, prover: Reasoner) -> None:
        super().__init__(source, prover)
        self._early: set[Term] = set()  # these get the IR's term once that is defined

    def results(self, lane: Lane, action: Action) -> Sequence[Holds]:
        places = [location for location, _ in action.writes]
        self.computed.update(term for _, term in action.writes)
        if self._index_ahead(lane):
            held = (*lane.registers.vectors.items(), *lane.registers.scalars.items())
            places += [at for at, term in held if term in self._early and at.kind in ("v", "s")]
        hints = []
        for location in dict.fromkeys(places):
            if location.kind == "s" and lane.registers.view(location) is None:
                location = Location("mask", location.number)
                if lane.registers.view(Location("low", location.number)) is None:
                    continue
            if better := self.sweeper.better(term := lane.registers.read(location)):
                if self._is_early(better, term, lane):
                    self._early.add(term)
                else:
                    hints.append(Holds(location, better))
        return hints

    def collective(self, lane: Lane, action: Action) -> Collective | None:
        done = {event.collective for event in lane.events}
        if not action.writes and not action.special:
            return self._meeting(lane)
        for route in self.follower.possible(lane.facts):
            left = [s for s in route.statements if isinstance(s, Collective) and s not in done]
            if found := likeliest(action, left, route, lane, self._samples):
                return found
        route, latest = self.follower.certain(lane.facts), lane.events[-_RECENT:]
        again = [event.collective for event in latest if event.collective]
        return likeliest(action, again, route, lane, self._samples) if action.moved else None

    def _meeting(self, lane: Lane) -> Collective | None:
        """The next one, if all that has to come before it is done."""
        done = {event.collective for event in lane.events}
        accessed = {piece.statement for event in lane.events for piece in event.pieces} | self.dead
        for each in self.follower.certain(lane.facts).statements:
            if isinstance(each, Collective) and each.orders_memory and each not in done:
                return each
            if isinstance(each, Access) and each not in accessed and not is_constant(each):
                break
        return None
