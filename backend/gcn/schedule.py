"""The order of each block's bundles.

Source order, with every bundle that has none placed just before its first user, needs few
registers. The list scheduler starts from it, and spends the registers that cost no occupancy on
starting loads early and on doing other work while they are in flight.
"""

from __future__ import annotations

from heapq import heappop, heappush

from waveproof.backend.gcn.dependences import Node, dependence_graph
from waveproof.backend.gcn.liveness import Liveness
from waveproof.backend.gcn.machine import Function, MachineBlock
from waveproof.backend.gcn.occupancy import vgprs_at_same_occupancy
from waveproof.backend.passes.aliasing import Aliasing

_SCALAR_BUDGET = 72
_MARGIN = 4  # registers left to the allocator, whose tuples do not pack perfectly


def schedule(function: Function, liveness: Liveness, aliasing: Aliasing, vgpr_limit: int) -> None:
    graphs = {b: dependence_graph(b, aliasing) if b.bundles else [] for b in function.blocks}
    trackers = {b: _Pressure(function, b, nodes, liveness) for b, nodes in graphs.items() if nodes}
    profiles = {b: tracker.copy().profile(graphs[b]) for b, tracker in trackers.items()}
    peak = max(map(max, profiles.values()), default=0)
    budget = min(vgpr_limit, vgprs_at_same_occupancy(peak + _MARGIN, function.target)) - _MARGIN
    for block, nodes in graphs.items():
        if any(node.bundle.latency for node in nodes):
            nodes = _hide_latency(nodes, trackers[block], profiles[block], budget)
        middle = [op for node in nodes for op in node.bundle.ops]
        block.ops = block.opening + middle + block.closing
        block.opening, block.bundles, block.closing = [], [], []


class _Pressure:
    """The registers in use, by file, as bundles are issued one by one."""

    def __init__(
        self, function: Function, block: MachineBlock, nodes: list[Node], liveness: Liveness
    ) -> None:
        self._tuple_of = function.tuple_of
        self._readers: dict[int, int] = {}
        closing = {unit for op in block.closing for unit in op.uses}
        for node in nodes:
            for unit in node.uses:
                self._readers[unit] = self._readers.get(unit, 0) + 1
        for unit in [*self._readers, *(unit for node in nodes for unit in node.defs)]:
            if unit in closing or liveness.is_live_out(unit, block):
                self._readers[unit] = self._readers.get(unit, 0) + 1
        live = liveness.live_in[block]
        vectors = (live & liveness.vectors).bit_count()
        self.used = {"s": live.bit_count() - vectors, "v": vectors}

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

    def profile(self, nodes: list[Node]) -> list[int]:
        """The VGPRs in use after each of `nodes`. This uses the tracker up."""
        found = []
        for node in nodes:
            self.issue(node)
            found.append(self.used["v"])
        return found

    def copy(self) -> _Pressure:
        other = object.__new__(_Pressure)
        other._tuple_of, other._readers = self._tuple_of, dict(self._readers)
        other.used = dict(self.used)
        return other


def _hide_latency(
    nodes: list[Node], pressure: _Pressure, needed: list[int], budget: int
) -> list[Node]:
    """Issue a bundle ahead of its turn only if source order could still follow within `budget`.

    `needed` has the VGPRs in use at each step of source order, and grows by what is issued ahead.
    """
    for node in reversed(nodes):
        node.leads_to_load = bool(node.bundle.latency) or any(
            user.leads_to_load for user in node.users
        )
    urgent: list[int] = []
    others: list[int] = []
    stalled: list[tuple[int, int]] = []
    missing = [len(node.needs) for node in nodes]
    ready_at = [0] * len(nodes)
    done = [False] * len(nodes)
    for node in nodes:
        if not node.needs:
            heappush(urgent if node.leads_to_load else others, node.index)
    order: list[Node] = []
    now = turn = 0

    def fits(index: int) -> bool:
        growth = pressure.growth(nodes[index])
        if growth["s"] > 0 and pressure.used["s"] + growth["s"] > _SCALAR_BUDGET:
            return False
        if growth["v"] > 0 and max(needed[turn:index]) + growth["v"] > budget:
            return False
        if growth["v"]:
            needed[turn:index] = [count + growth["v"] for count in needed[turn:index]]
        return True

    def choose() -> int:
        for queue in (urgent, others):
            while queue and done[queue[0]]:
                heappop(queue)
            if queue and (queue[0] == turn or (queue[0] - turn < _WINDOW and fits(queue[0]))):
                return heappop(queue)
        return turn

    while len(order) < len(nodes):
        while done[turn]:
            turn += 1
        while stalled and stalled[0][0] <= now:
            index = heappop(stalled)[1]
            heappush(urgent if nodes[index].leads_to_load else others, index)
        node = nodes[choose()]
        if ready_at[node.index] > now:
            # Nothing else can go. After the wait, more may have become ready than this one.
            now = min(ready_at[node.index], stalled[0][0])
            continue
        done[node.index] = True
        order.append(node)
        pressure.issue(node)
        now += len(node.bundle.ops)
        for user in node.users:
            if node.bundle.latency and not set(node.defs).isdisjoint(user.uses):
                ready_at[user.index] = max(ready_at[user.index], now + node.bundle.latency)
            missing[user.index] -= 1
            if not missing[user.index]:
                heappush(stalled, (ready_at[user.index], user.index))
    return order


_WINDOW = 400  # how far a bundle may move up, which keeps the pass linear
