"""How a wave walks the blocks when its lanes disagree.

The wave visits **stops** in one order: every block, and after each loop a stop for the lanes that
go round again. Lanes whose target lies beyond a stop where others may be waiting are parked until
the wave gets there. This takes any control flow, irreducible too, and copies no code.
"""

from __future__ import annotations

from bisect import bisect_right, insort
from collections.abc import Container
from dataclasses import dataclass, field

from waveproof.backend.passes.flow import Loop
from waveproof.backend.passes.graph import Graph


@dataclass(eq=False)
class Stop:
    """A block, the end of a loop (`repeats`), or with neither the end of the kernel.

    `direct` and `parked` are the targets of its edges. `next_waiting` is where the wave goes if
    no lane is active after it, and `skip` where it goes if none is active on arrival.
    """

    position: int
    block: int | None = None
    repeats: Loop | None = None
    direct: list[Stop] = field(default_factory=list)
    parked: list[Stop] = field(default_factory=list)
    parkers: list[Stop] = field(default_factory=list)
    splits: bool = False
    entered_directly: bool = False
    may_be_empty: bool = False
    restored_from: Stop | None = None
    next_waiting: Stop | None = None
    skip: Stop | None = None


class WavePlan:
    """The route of a wave. `divergent` has the blocks whose lanes may disagree about the branch."""

    def __init__(self, graph: Graph, divergent: Container[int]) -> None:
        self.flow = graph.flow
        self.stops: list[Stop] = []
        self.stop_of: dict[int, Stop] = {}
        self.loop_end: dict[Loop, Stop] = {}
        self._list_stops(graph)
        # For each stop where lanes wait, the first position after which they may be there.
        self._waiting_since: dict[int, int] = {}
        while self._route(divergent):
            pass
        self.divergent_loops = {
            loop
            for stop in self.stops
            for target in stop.parked
            if target is not self.stops[-1]
            for loop in self._loops_left(stop, target)
        }

    def target(self, source: int, successor: int) -> Stop:
        loop = self.flow.loop_of[successor]
        if loop is not None and self.flow.is_back_edge(source, successor):
            return self.loop_end[loop]
        return self.stop_of[successor]

    def lanes_arrive_together(self, block: int) -> bool:
        """Whether all lanes that run `block` at one time came by one edge, at one time."""
        loop = self.flow.loop_of[block]
        if loop is not None and loop.header == block and self.loop_end[loop].parkers:
            return False
        stop = self.stop_of[block]
        if not stop.parkers:
            return True
        only = len(stop.parkers) == 1 and not stop.entered_directly
        return only and not self._loops_left(stop.parkers[0], stop)

    def _list_stops(self, graph: Graph) -> None:
        """A block that only returns is no stop of its own, but the end."""
        end = Stop(0)
        for at, block in enumerate(self.flow.order):
            if graph.is_empty_return(block):
                self.stop_of[block] = end
                continue
            self.stop_of[block] = Stop(len(self.stops), block)
            self.stops.append(self.stop_of[block])
            loop = self.flow.loop_of[block]
            while loop is not None and loop.last == at:
                self.loop_end[loop] = Stop(len(self.stops), repeats=loop)
                self.stops.append(self.loop_end[loop])
                loop = loop.parent
        end.position = len(self.stops)
        self.stops.append(end)

    def _loops_left(self, source: Stop, target: Stop) -> list[Loop]:
        assert source.block is not None
        left = []
        loop = self.flow.loop_of[source.block]
        while loop is not None and self.loop_end[loop].position < target.position:
            left.append(loop)
            loop = loop.parent
        return left

    def _route(self, divergent: Container[int]) -> bool:
        """One walk down the stops. True if it parked lanes that an earlier stop must heed."""
        starting: dict[int, list[int]] = {}
        for position, since in self._waiting_since.items():
            starting.setdefault(since, []).append(position)
        for stop in self.stops:
            stop.parkers, stop.entered_directly, stop.may_be_empty = [], False, False
        waiting = [self.stops[-1].position]
        again = False
        for stop in self.stops[:-1]:
            del waiting[: bisect_right(waiting, stop.position)]
            stop.skip = self.stops[waiting[0]]
            for position in starting.get(stop.position, ()):
                insort(waiting, position)
            if stop.block is not None:
                again |= self._route_edges(stop, stop.block, stop.block in divergent, waiting)
            stop.next_waiting = self.stops[waiting[0]]
        return again

    def _route_edges(self, stop: Stop, block: int, divergent: bool, waiting: list[int]) -> bool:
        targets = [self.target(block, successor) for successor in self.flow.successors[block]]
        targets = sorted(dict.fromkeys(targets), key=lambda target: target.position)
        reachable = [target for target in targets if target.position <= waiting[0]]
        stop.splits = len(targets) == 2 and (divergent or len(reachable) < 2)
        stop.direct = reachable[:1] if stop.splits else reachable
        stop.parked = [target for target in targets if target not in stop.direct]
        for target in stop.direct:
            target.entered_directly = True
            target.may_be_empty |= stop.splits
        again = False
        for target in stop.parked:
            target.parkers.append(stop)
            target.may_be_empty = True
            insort(waiting, target.position)
            # Lanes that left a loop wait during all of its later trips.
            left = self._loops_left(stop, target)
            since = self.stop_of[left[-1].header].position if left else stop.position
            if since < self._waiting_since.get(target.position, len(self.stops)):
                self._waiting_since[target.position] = since
                again |= since < stop.position
        return again

    def find_restores(self) -> None:
        """Mark each join that gets back exactly the lanes that left one earlier block.

        Such lanes need no mask of their own: they drop out, and exec is restored at the join.
        """
        flow = self.flow
        regions: dict[int, int] = {}
        for join in self.stops:
            if join.block is None or not join.parkers:
                continue
            fork = flow.dominators.parent[join.block]
            # All blocks of a loop have the same dominators outside it.
            while left := next(flow.loops_left(fork, join.block), None):
                fork = flow.dominators.parent[left.header]
            same_loop = flow.loop_of[fork] is self._loop_around(join.block)
            if same_loop and self._is_region(fork, join, regions):
                regions[self.stop_of[fork].position] = join.position
                join.restored_from = self.stop_of[fork]
                join.may_be_empty = False

    def _loop_around(self, block: int) -> Loop | None:
        loop = self.flow.loop_of[block]
        return loop.parent if loop is not None and loop.header == block else loop

    def _is_region(self, fork: int, join: Stop, regions: dict[int, int]) -> bool:
        """Whether only `fork` leads to the stops up to `join`, and they lead only to `join`.

        `regions` has the ends of those already found, whose insides need no second look.
        """
        first = at = self.stop_of[fork].position
        while at <= join.position:
            stop = self.stops[at]
            if stop.block is not None:
                sources = self.flow.predecessors[stop.block] if at > first else ()
                if any(self.stop_of[source].position < first for source in sources):
                    return False
                targets = stop.direct + stop.parked
                leaves = not targets or any(target.position > join.position for target in targets)
                if stop is not join and leaves:
                    return False
            at = regions.get(at, at + 1)
        return True
