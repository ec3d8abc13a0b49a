"""Which units are live where.

A VGPR holds a separate value for each lane, so it is live along the edges that a lane takes, which
are the IR's. An SGPR is live along the edges that the wave takes. A set of units is an integer,
with a bit for each unit that some block reads before writing it.
"""

from collections.abc import Iterable
from itertools import compress

from waveproof.backend.gcn.mir.machine import Function, MachineBlock

LiveSets = dict[MachineBlock, int]

_DENSE = 20  # with a member in this many bits, reading every bit beats picking the members out
_DIGIT_VALUES = bytes.maketrans(b"01", b"\0\1")


class Liveness:
    """The units that are live into and out of each block."""

    def __init__(self, function: Function) -> None:
        self._function = function
        exposed = {block: _reads_and_writes(block) for block in function.blocks}
        self._units = sorted({unit for reads, _ in exposed.values() for unit in reads})
        self.bit = {unit: at for at, unit in enumerate(self._units)}
        self._reads = {block: self._set(reads) for block, (reads, _) in exposed.items()}
        self._writes = {block: self._set(writes) for block, (_, writes) in exposed.items()}
        self.vectors = self._set(u for u in self._units if function.tuple_of[u].file == "v")
        self._lane_edges = {block: block.lane_successors for block in function.blocks}
        self.live_in, self.live_out = self._solve(self._lane_edges, self.vectors)
        scalar_in, scalar_out = self._solve(function.wave_successors(), ~self.vectors)
        # The wave may skip a definition and then its uses. Nothing is live before its first.
        defined = self._set(_pinned_units(function))
        for block in function.blocks:
            self.live_in[block] |= scalar_in[block] & defined
            defined |= self._writes[block]
            self.live_out[block] |= scalar_out[block] & defined

    def _set(self, units: Iterable[int]) -> int:
        found = 0
        for unit in units:
            if unit in self.bit:
                found |= 1 << self.bit[unit]
        return found

    def units(self, members: int) -> list[int]:
        if members.bit_count() * _DENSE > members.bit_length():
            digits = format(members, "b").encode().translate(_DIGIT_VALUES)
            return list(compress(self._units[: len(digits)][::-1], digits))
        found = []
        while members:
            top = members.bit_length() - 1
            found.append(self._units[top])
            members ^= 1 << top
        return found

    def is_live_out(self, unit: int, block: MachineBlock) -> bool:
        return unit in self.bit and bool(self.live_out[block] >> self.bit[unit] & 1)

    def lane_needs(self) -> dict[int, list[int]]:
        """The units whose `meaning` holds for a lane that is active at the start of each body."""
        masks = self._set(self._function.wave_masks)
        needed, _ = self._solve(self._lane_edges, ~masks)
        return {
            block.source: self.units(needed[block] | self.live_in[block] & masks)
            for block in self._function.blocks
            if block.source is not None
        }

    def _solve(
        self, edges: dict[MachineBlock, list[MachineBlock]], among: int
    ) -> tuple[LiveSets, LiveSets]:
        live_in = {block: reads & among for block, reads in self._reads.items()}
        live_out = dict.fromkeys(live_in, 0)
        blocks = [block for block in reversed(self._function.blocks) if edges[block]]
        changed = True
        while changed:
            changed = False
            for block in blocks:
                live = 0
                for successor in edges[block]:
                    live |= live_in.get(successor, 0)
                if live != live_out[block]:
                    live_out[block], changed = live, True
                    live_in[block] |= live & ~self._writes[block]
        return live_in, live_out


def _reads_and_writes(block: MachineBlock) -> tuple[set[int], set[int]]:
    # Bundles are in no order yet, but none reads what a later one overwrites.
    unordered = () if block.ops else block.bundles
    writes = {unit for bundle in unordered for op in bundle.ops for unit in op.defs}
    reads = set()
    for op in block.all_ops():
        for unit in op.uses:
            if unit not in writes:
                reads.add(unit)
        writes.update(op.defs)
    return reads, writes


def _pinned_units(function: Function) -> Iterable[int]:
    for first in function.pinned:
        yield from range(first, first + function.tuple_of[first].size)
