"""The order of each block's bundles.

Source order, with every bundle that has none placed just before its first user, needs few
registers. The list scheduler starts from it, and spends the registers that cost no occupancy on
starting loads early and on doing other work while they, and the results of the vector unit, are in
flight.
"""

from __future__ import annotations

from heapq import heappop, heappush

from waveproof.backend.gcn.mir.liveness import Liveness
from waveproof.backend.gcn.mir.machine import Function, MachineBlock
from waveproof.backend.gcn.schedule.delays import delay_after
from waveproof.backend.gcn.schedule.dependences import Node, dependence_graph
from waveproof.backend.gcn.schedule.occupancy import (
    vgprs_at_same_occupancy,
    vgprs_for,
    waves_per_simd,
)
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Register

_SCALAR_BUDGET = 72
_LOOP_WEIGHT, _WORTH_A_WAVE = 4, 1.1
_WINDOW = 400  # how far a bundle may move up, which keeps the pass linear
# Registers left to the allocator, whose tuples do not pack perfectly. The first usually does.
MARGINS = (4, 12, 28)


def schedule(function: Function, reorders: bool = True) -> Scheduler:
    """Order every block. The allocator may ask the scheduler for a more cautious order."""
    scheduler = Scheduler(function, reorders)
    scheduler.run(scheduler.goal - MARGINS[0])
    scheduler.trade_waves()
    return scheduler


class Scheduler:
    """Orders the blocks of a function for any budget of VGPRs, or keeps to source order.

    `goal` is the most VGPRs that cost no more occupancy than the kernel must lose anyway.
    """

    def __init__(self, function: Function, reorders: bool) -> None:
        target, vgpr_limit = function.target, function.vgpr_limit
        self.liveness = liveness = Liveness(function)
        self._function, self._reorders = function, reorders
        self._cycles, self._was_cramped = 0, False  # of the last run
        self._orders = {b: dependence_graph(b) for b in function.blocks if b.bundles}
        self._pressure = {
            block: _pressure_at_start(function, block, nodes, liveness)
            for block, nodes in self._orders.items()
        }
        self._profiles = {b: self._pressure[b].profile(nodes) for b, nodes in self._orders.items()}
        roomy = min(vgpr_limit, vgprs_for(target.chip.max_waves, target)) - MARGINS[0]
        for block, profile in self._profiles.items():
            if reorders and max(profile) > roomy and len(profile) > 2:
                self._try_frugal_order(block)
        peak = max(map(max, self._profiles.values()), default=0)
        self.goal = min(vgpr_limit, vgprs_at_same_occupancy(peak + 1, target))

    def _try_frugal_order(self, block: MachineBlock) -> None:
        frugal = _save_registers(self._orders[block], self._pressure[block].copy())
        profile = self._pressure[block].profile(frugal)
        if max(profile) < max(self._profiles[block]):
            self._orders[block], self._profiles[block] = frugal, profile
            for index, node in enumerate(frugal):
                node.index = index

    def run(self, budget: int) -> None:
        """Set the `ops` of every block."""
        self._cycles, self._was_cramped = 0, False
        for block in self._function.blocks:
            nodes = self._orders.get(block, [])
            cycles = len(nodes)
            if self._reorders and len(nodes) > 2:
                pressure, profile = self._pressure[block].copy(), list(self._profiles[block])
                nodes, cycles, is_cramped = _hide_latency(
                    nodes, pressure, profile, budget, self._function.target
                )
                self._was_cramped |= is_cramped
            self._cycles += cycles * _LOOP_WEIGHT ** min(block.depth, 2)
            middle = [op for node in nodes for op in node.bundle.ops]
            block.ops = block.opening + middle + block.closing

    def trade_waves(self) -> None:
        """Give up a wave for more loads in flight, while that wins more than the wave was worth."""
        target = self._function.target
        while self._was_cramped and self.goal < self._function.vgpr_limit:
            waves, cycles = waves_per_simd(self.goal, target), self._cycles
            roomier = min(self._function.vgpr_limit, vgprs_at_same_occupancy(self.goal + 1, target))
            self.run(roomier - MARGINS[0])
            if self._cycles * waves * _WORTH_A_WAVE >= cycles * waves_per_simd(roomier, target):
                self.run(self.goal - MARGINS[0])
                return
            self.goal = roomier


class _Pressure:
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

    def copy(self) -> _Pressure:
        return _Pressure(self._tuple_of, dict(self._readers), dict(self.used))


def _pressure_at_start(
    function: Function, block: MachineBlock, nodes: list[Node], liveness: Liveness
) -> _Pressure:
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
    return _Pressure(function.tuple_of, readers, {"s": live.bit_count() - vectors, "v": vectors})


def _save_registers(nodes: list[Node], pressure: _Pressure) -> list[Node]:
    """Another order: nothing before it is needed, unless it frees as many VGPRs as it takes."""
    missing = [len(node.needs) for node in nodes]
    done = [False] * len(nodes)
    readers: dict[int, list[Node]] = {}
    for node in nodes:
        for unit in node.uses:
            readers.setdefault(unit, []).append(node)
    order: list[Node] = []

    def issue(first: Node) -> None:
        work = [first]
        while work:
            node = work.pop()
            if done[node.index] or missing[node.index]:
                continue
            if node is not first and (not node.uses or pressure.growth(node)["v"] > 0):
                continue
            done[node.index] = True
            order.append(node)
            pressure.issue(node)
            for user in node.users:
                missing[user.index] -= 1
            work += reversed(node.users)
            for unit in node.uses:
                work += readers[unit] if pressure.has_one_reader(unit) else ()

    # Source order decides among the bundles that take no more registers than they free.
    for wish in [node for node in nodes if not node.users or len(node.uses) > len(node.defs)]:
        stack = [wish]
        while stack:
            waiting = [need for need in stack[-1].needs if not done[need.index]]
            if waiting:
                stack += sorted(waiting, key=lambda need: -need.index)
            else:
                issue(stack.pop())
    return order


def _hide_latency(
    nodes: list[Node], pressure: _Pressure, needed: list[int], budget: int, target: Target
) -> tuple[list[Node], int, bool]:
    """Issue a bundle ahead of its turn only if source order could still follow within `budget`.

    `needed` has the VGPRs in use at each step of source order, and grows by what is issued ahead.
    Returns the order, its cycles, and whether the budget held back a load.
    """
    for node in reversed(nodes):
        node.leads_to_load = bool(node.bundle.latency) or any(
            user.leads_to_load for user in node.users
        )
    unhindered: list[int] = []  # loads that need nothing of this block
    urgent: list[int] = []
    others: list[int] = []
    stalled: list[tuple[int, int]] = []
    missing = [len(node.needs) for node in nodes]
    ready_at = [0] * len(nodes)
    done = [False] * len(nodes)
    for node in nodes:
        if not node.needs:
            queue = urgent if node.leads_to_load else others
            heappush(unhindered if node.bundle.latency else queue, node.index)
    order: list[Node] = []
    now = turn = 0
    is_cramped = False

    def fits(index: int) -> bool:
        nonlocal is_cramped
        growth = pressure.growth(nodes[index])
        if growth["s"] > 0 and pressure.used["s"] + growth["s"] > _SCALAR_BUDGET:
            return False
        if growth["v"] > 0 and max(needed[turn:index]) + growth["v"] > budget:
            is_cramped |= nodes[index].leads_to_load
            return False
        if growth["v"]:
            needed[turn:index] = [count + growth["v"] for count in needed[turn:index]]
        return True

    def choose() -> int:
        for queue in (unhindered, urgent, others):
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
        ops, latency = node.bundle.ops, node.bundle.latency
        delay = delay_after(ops[-1].instruction.name, target) if ops else 0
        for user in node.users:
            is_awaited = latency and not set(node.defs).isdisjoint(user.uses)
            ready = now + (latency if is_awaited else delay)
            ready_at[user.index] = max(ready_at[user.index], ready)
            missing[user.index] -= 1
            if not missing[user.index]:
                heappush(stalled, (ready_at[user.index], user.index))
    return order, now, is_cramped
