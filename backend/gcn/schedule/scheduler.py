"""The order of each block's bundles.

Source order, with every bundle that has none placed just before its first user, needs few
registers. The list scheduler starts from it, and spends the registers that cost no occupancy on
starting loads early and on doing other work while they, and the results of the vector unit, are in
flight.
"""

from __future__ import annotations

from waveproof.backend.gcn.mir.liveness import Liveness
from waveproof.backend.gcn.mir.machine import Function, MachineBlock
from waveproof.backend.gcn.schedule.dependences import Node, dependence_graph
from waveproof.backend.gcn.schedule.listing import ListScheduler
from waveproof.backend.gcn.schedule.occupancy import (
    vgprs_at_same_occupancy,
    vgprs_for,
    waves_per_simd,
)
from waveproof.backend.gcn.schedule.pressure import Pressure, pressure_at_start

_LOOP_WEIGHT, _WORTH_A_WAVE = 4, 1.1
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
            block: pressure_at_start(function, block, nodes, liveness)
            for block, nodes in self._orders.items()
        }
        self._profiles = {b: self._pressure[b].profile(nodes) for b, nodes in self._orders.items()}
        roomy = min(vgpr_limit, vgprs_for(target.chip.max_waves, target)) - MARGINS[0]
        for block, profile in self._profiles.items():
            if reorders and max(profile) > roomy and len(profile) > 2:
                self._try_frugal_order(block, from_ends=False)
                if max(self._profiles[block]) > roomy:
                    self._try_frugal_order(block, from_ends=True)
        peak = max(map(max, self._profiles.values()), default=0)
        self.goal = min(vgpr_limit, vgprs_at_same_occupancy(peak + 1, target))

    def _try_frugal_order(self, block: MachineBlock, from_ends: bool) -> None:
        frugal = _save_registers(self._orders[block], self._pressure[block].copy(), from_ends)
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
                lister = ListScheduler(nodes, pressure, profile, budget, self._function.target)
                nodes, cycles = lister.run(), lister.now
                self._was_cramped |= lister.is_cramped
            self._cycles += cycles * _LOOP_WEIGHT ** min(block.depth, 2)
            middle = [op for node in nodes for op in node.bundle.ops]
            block.ops = block.opening + middle + block.closing

    def release(self) -> None:
        """Cut the cycles of the graphs, since counting frees them faster than the collector."""
        for nodes in self._orders.values():
            for node in nodes:
                node.users.clear()
                node.needs.clear()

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


def _save_registers(nodes: list[Node], pressure: Pressure, from_ends: bool) -> list[Node]:
    """Another order: nothing before it is needed, unless it frees as many VGPRs as it takes.

    `from_ends` finishes one result at a time, where the source does each step for all of them.
    """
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
    for wish in [node for node in nodes if not node.users or _is_wanted(node, from_ends)]:
        stack = [wish]
        while stack:
            waiting = [need for need in stack[-1].needs if not done[need.index]]
            if waiting:
                stack += sorted(waiting, key=lambda need: -need.index)
            else:
                issue(stack.pop())
    return order


def _is_wanted(node: Node, from_ends: bool) -> bool:
    if from_ends:
        return bool(node.bundle.statements) and not node.bundle.latency
    return len(node.uses) > len(node.defs)
