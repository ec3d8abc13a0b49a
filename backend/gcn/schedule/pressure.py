"""The registers in use within a block."""

from __future__ import annotations

from waveproof.backend.gcn.mir.liveness import Liveness
from waveproof.backend.gcn.mir.machine import Function, MachineBlock
from waveproof.backend.gcn.schedule.dependences import Node
from waveproof.specs.gcn.isa.instruction import Register


class Pressure:
    """The registers in use, by file, as bundles are issued one by one."""

    def __init__(
        self, tuple_of: dict[int, Register], readers: dict[int, int], used: dict[str, int]
    ) -> None:
        self._tuple_of, self._readers, self.used = tuple_of, readers, used

    def issue(self, node: Node) -> None:
        readers, used, tuple_of = self._readers, self.used, self._tuple_of
        for unit in node.uses:
            readers[unit] -= 1
            if not readers[unit]:
                used[tuple_of[unit].file] -= 1
        for unit in node.defs:
            if unit in readers:
                used[tuple_of[unit].file] += 1

    def growth(self, node: Node) -> dict[str, int]:
        change = {"s": 0, "v": 0}
        for unit in node.uses:
            change[self._tuple_of[unit].file] -= self._readers[unit] == 1
        for unit in node.defs:
            change[self._tuple_of[unit].file] += 1
        return change

    def has_one_reader(self, unit: int) -> bool:
        return self._readers[unit] == 1

    def profile(self, nodes: list[Node]) -> list[int]:
        """The VGPRs in use after each of `nodes`."""
        tracker, found = self.copy(), []
        for node in nodes:
            tracker.issue(node)
            found.append(tracker.used["v"])
        return found

    def copy(self) -> Pressure:
        return Pressure(self._tuple_of, dict(self._readers), dict(self.used))


def pressure_at_start(
    function: Function, block: MachineBlock, nodes: list[Node], liveness: Liveness
) -> Pressure:
    readers: dict[int, int] = {}
    closing = {unit for op in block.closing for unit in op.uses}
    for node in nodes:
        for unit in node.uses:
            readers[unit] = readers.get(unit, 0) + 1
    for unit in [*readers, *(unit for node in nodes for unit in node.defs)]:
        if unit in closing or liveness.is_live_out(unit, block):
            readers[unit] = readers.get(unit, 0) + 1
    live = liveness.live_in[block]
    vectors = (live & liveness.vectors).bit_count()
    return Pressure(function.tuple_of, readers, {"s": live.bit_count() - vectors, "v": vectors})
