"""The list scheduler of one block.

It issues a bundle ahead of its turn only if source order could still follow within the budget.
Of the bundles that are ready, a matrix product goes first if its unit is free, then a load that
needs nothing of the block, then what leads to a load, and then the rest in source order.
"""

from heapq import heappop, heappush

from waveproof.backend.gcn.schedule.delays import SHORT_LATENCY, busy_for, delay_after
from waveproof.backend.gcn.schedule.dependences import Node
from waveproof.backend.gcn.schedule.pressure import Pressure
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.ir.program import Barrier, Fence

_SCALAR_BUDGET = 72
_WINDOW = 400  # how far a bundle may move up, which keeps the pass linear


class ListScheduler:
    """`needed` has the VGPRs in use at each step of source order, and grows by what goes ahead.

    After `run`, `now` is the block's cycles, and `is_cramped` says if the budget held back a load.
    """

    def __init__(
        self, nodes: list[Node], pressure: Pressure, needed: list[int], budget: int, target: Target
    ) -> None:
        self._nodes, self._pressure, self._needed = nodes, pressure, needed
        self._budget, self._target = budget, target
        self._products: list[int] = []
        self._unhindered: list[int] = []
        self._urgent: list[int] = []
        self._others: list[int] = []
        self._stalled: list[tuple[int, int]] = []
        self._missing = [len(node.needs) for node in nodes]
        self._ready_at = [0] * len(nodes)
        self._done = [False] * len(nodes)
        self._turn = self._matrix_free_at = self.now = 0
        self.is_cramped = False

    def run(self) -> list[Node]:
        nodes, stalled = self._nodes, self._stalled
        for node in reversed(nodes):
            node.leads_to_load = bool(node.bundle.latency) or any(
                user.leads_to_load for user in node.users
            )
            if not node.needs:
                heappush(self._queue(node), node.index)
        order: list[Node] = []
        while len(order) < len(nodes):
            while self._done[self._turn]:
                self._turn += 1
            while stalled and stalled[0][0] <= self.now:
                index = heappop(stalled)[1]
                heappush(self._queue(nodes[index]), index)
            node = nodes[self._choose()]
            if self._ready_at[node.index] > self.now:
                # Nothing else can go. After the wait, more may have become ready than this one.
                events = [self._ready_at[node.index], stalled[0][0]]
                if self._products and self._matrix_free_at > self.now:
                    events.append(self._matrix_free_at)
                self.now = min(events)
            else:
                order.append(node)
                self._issue(node)
        return order

    def _queue(self, node: Node) -> list[int]:
        if node.bundle.statements and busy_for(node.bundle):
            return self._products
        if node.bundle.latency and not node.needs:
            return self._unhindered
        return self._urgent if node.leads_to_load else self._others

    def _choose(self) -> int:
        for queue in (self._products, self._unhindered, self._urgent, self._others):
            while queue and self._done[queue[0]]:
                heappop(queue)
            is_busy = queue is self._products and self._matrix_free_at > self.now
            if queue and not is_busy and (queue[0] == self._turn or self._fits(queue[0])):
                return heappop(queue)
        return self._turn

    def _fits(self, index: int) -> bool:
        turn, needed = self._turn, self._needed
        if index - turn >= _WINDOW:
            return False
        growth = self._pressure.growth(self._nodes[index])
        scalars, vectors = growth["s"], growth["v"]
        if scalars > 0 and self._pressure.used["s"] + scalars > _SCALAR_BUDGET:
            return False
        if vectors > 0 and max(needed[turn:index]) + vectors > self._budget:
            self.is_cramped |= self._nodes[index].leads_to_load
            return False
        if vectors:
            needed[turn:index] = [count + vectors for count in needed[turn:index]]
        return True

    def _issue(self, node: Node) -> None:
        self._done[node.index] = True
        self._pressure.issue(node)
        ops, latency = node.bundle.ops, node.bundle.latency
        if node.bundle.statements and (busy := busy_for(node.bundle)):
            self.now = max(self.now, self._matrix_free_at) + 1  # its copies mostly go away
            self._matrix_free_at, delay = self.now + busy - 1, busy
        else:
            self.now += len(ops)
            delay = delay_after(ops[-1].instruction.name, self._target) if ops else 0
        for user in node.users:
            index = user.index
            ready = self.now + (latency if latency and _awaits(user, node) else delay)
            self._ready_at[index] = max(self._ready_at[index], ready)
            self._missing[index] -= 1
            if not self._missing[index]:
                heappush(self._stalled, (self._ready_at[index], index))


def _awaits(user: Node, load: Node) -> bool:
    """A barrier or a fence waits for the short loads before it, which are those of LDS."""
    if user.bundle.statements and isinstance(user.bundle.statements[0], Barrier | Fence):
        return load.bundle.latency == SHORT_LATENCY
    return not set(load.defs).isdisjoint(user.uses)
