"""Which units are live where.

A VGPR holds a separate value for each lane, so it is live along the edges that a lane takes, which
are the IR's. An SGPR is live along the edges that the wave takes.
"""

from collections.abc import Callable, Iterable

from waveproof.backend.gcn.machine import Function, MachineBlock

LiveSets = dict[MachineBlock, set[int]]


class Liveness:
    """`lane_in` has the units, of both files, whose values a lane needs at the start of a body."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._reads: LiveSets = {}
        self._writes: LiveSets = {}
        for block in function.blocks:
            reads, writes = set[int](), set[int]()
            # Bundles are in no order yet, but none reads what a later one overwrites.
            writes.update(unit for bundle in block.bundles for op in bundle.ops for unit in op.defs)
            for op in block.all_ops():
                for unit in op.uses:
                    if unit not in writes:
                        reads.add(unit)
                writes.update(op.defs)
            self._reads[block], self._writes[block] = reads, writes
        tuple_of = function.tuple_of
        self._lane_edges = {block: block.lane_successors for block in function.blocks}
        vector_in, vector_out = self._solve(self._lane_edges, lambda u: tuple_of[u].file == "v")
        scalar_in, scalar_out = self._solve(function.wave_successors(), self._is_scalar)
        self._drop_undefined(scalar_in, scalar_out)
        self.live_in = {block: vector_in[block] | scalar_in[block] for block in function.blocks}
        self.live_out = {block: vector_out[block] | scalar_out[block] for block in function.blocks}
        self._vector_in, self._scalar_in = vector_in, scalar_in

    def _is_scalar(self, unit: int) -> bool:
        return self._function.tuple_of[unit].file == "s"

    def lane_needs(self) -> LiveSets:
        """The units whose `meaning` holds for a lane that is active at the start of a body."""
        masks = self._function.wave_masks
        scalars, _ = self._solve(self._lane_edges, lambda u: self._is_scalar(u) and u not in masks)
        return {
            block: self._vector_in[block] | scalars[block] | (self._scalar_in[block] & masks)
            for block in self._function.blocks
        }

    def _solve(
        self, edges: dict[MachineBlock, list[MachineBlock]], counts: Callable[[int], bool]
    ) -> tuple[LiveSets, LiveSets]:
        blocks = self._function.blocks
        sources: dict[MachineBlock, list[MachineBlock]] = {block: [] for block in blocks}
        for block in blocks:
            for successor in edges[block]:
                if successor in sources:
                    sources[successor].append(block)
        live_in = {block: set(filter(counts, self._reads[block])) for block in blocks}
        live_out: LiveSets = {block: set() for block in blocks}
        news = {block: set(live) for block, live in live_in.items() if live}
        while news:
            for block in reversed(blocks):
                arrived = news.pop(block, set())
                for source in sources[block] if arrived else ():
                    fresh = arrived - live_out[source]
                    live_out[source] |= fresh
                    fresh = fresh - self._writes[source] - live_in[source]
                    if fresh:
                        live_in[source] |= fresh
                        news.setdefault(source, set()).update(fresh)
        return live_in, live_out

    def _drop_undefined(self, live_in: LiveSets, live_out: LiveSets) -> None:
        """The wave may skip a definition and then its uses. Nothing is live before its first."""
        defined = set(_pinned_units(self._function))
        for block in self._function.blocks:
            live_in[block] &= defined
            defined |= self._writes[block]
            live_out[block] &= defined


def _pinned_units(function: Function) -> Iterable[int]:
    for first in function.pinned:
        yield from range(first, first + function.tuple_of[first].size)
