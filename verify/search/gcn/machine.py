"""GCN code, as the search for cuts walks it."""

from collections.abc import Iterator, Sequence

from waveproof.specs.gcn.isa.instruction import EXEC
from waveproof.specs.gcn.timing.footprint import FIRST_VGPR
from waveproof.specs.witness import Cut, Holds, Location
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.parts import Guide
from waveproof.verify.check.gcn.walk import Walker
from waveproof.verify.check.refinement.source import Route
from waveproof.verify.check.unaided.activity import may_wake
from waveproof.verify.check.unaided.attempt import Attempt
from waveproof.verify.check.unaided.inference import arrive
from waveproof.verify.check.unaided.reasoning import INVARIANT
from waveproof.verify.search import machine
from waveproof.verify.search.graph import Graph


def graph_of(code: Code) -> Graph:
    wakers = (at for at, use in code.uses.items() if may_wake(use, code.target))
    return Graph(
        code.entry, code.successors, {at for each in wakers for at in code.successors[each]}
    )


class GcnMachine(machine.Machine):
    """A lane is parked only on its way from one stop to the next."""

    def __init__(self, attempt: Attempt, guide: Guide, graph: Graph) -> None:
        self.graph, self._code = graph, attempt.code
        parts = attempt.parts(guide, [Cut(at - graph.entry, 0, ()) for at in graph.stops])
        self._walker, self.at_entry = Walker(parts), parts.at_entry

    def start(self, address: int, holds: Sequence[Holds]) -> Lane:
        return self._walker.start(address, self._walker.invariants.of(holds))

    def paths(
        self, lane: machine.Lane, routes: Sequence[Route] | None
    ) -> Iterator[tuple[Lane, bool]]:
        assert isinstance(lane, Lane)
        lane.trail, lane.parked_at = [], ()
        return self._walker.paths(lane, routes, leaves_cut=True)

    def arrived(self, lane: machine.Lane) -> Lane:
        assert isinstance(lane, Lane)
        return arrive(lane.fork())

    def locations(self, lane: machine.Lane) -> list[Location]:
        assert isinstance(lane, Lane)
        found = list(lane.registers.vectors)
        for view in lane.registers.scalars:
            if view.kind != "high" and view.number not in (EXEC, EXEC + 1, INVARIANT.number):
                found.append(Location("mask", view.number) if view.kind == "low" else view)
        return found

    def written(self, address: int) -> set[Location]:
        bits, found = self._code.uses[address].writes, set()
        while bits:
            number = bits.bit_length() - 1
            is_vector, bits = number >= FIRST_VGPR, bits ^ 1 << number
            found.add(Location("v", number - FIRST_VGPR) if is_vector else Location("s", number))
        return found
