"""List scheduling of one block into ALU groups, clauses, fetches and exports.

Operations are taken by the length of the path that follows them. A result takes the channel of
its slot, so this pass also decides every channel, and elides the copies that it can.
"""

from __future__ import annotations

from collections import defaultdict

from waveproof.backend.r600 import machine as M
from waveproof.backend.r600.machine import AluRun, Op, Value, use
from waveproof.backend.r600.schedule.group import Decisions, Group, demand_of
from waveproof.backend.r600.schedule.order import Order
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.opcodes import Unit

_HORIZON = 800  # how far ahead of its place an operation may run
_TRIES = 14  # of candidates for one group
# A clause keeps room for two full groups, as an LDS operation and its result go together.
_FULL_CLAUSE = P.MAX_CLAUSE_WORDS - 2 * (5 + P.MAX_LITERALS // 2)


class _Room:
    """How many more values could be live after each operation of the sequence that remains."""

    def __init__(self, order: Order, budget: int) -> None:
        self._order = order
        self.position = {op: n for n, op in enumerate(order.ops)}
        self._spare = [max(budget - live, 0) for live in order.pressure]
        self._done = [False] * len(order.ops) + [False]
        self.front = 0
        self.readers: dict[Value, list[int]] = defaultdict(list)
        for n, op in enumerate(order.ops):
            for value in order.reads[op]:
                self.readers[value].append(n)
        for value in order.code.live_out:
            if not value.is_variable:
                self.readers[value].append(len(order.ops))
        self._find_limit()

    def _find_limit(self) -> None:
        self._limit = self.front + _HORIZON
        try:
            self._limit = self._spare.index(0, self.front, self._limit)
        except ValueError:
            return

    def _growth(self, op: Op) -> int:
        freed = sum(len(self.readers[value]) == 1 for value in self._order.reads[op])
        return len(op.results) + (op.pop is not None) - freed

    def allows(self, op: Op) -> bool:
        position = self.position[op]
        if position <= self._limit and len(op.results) <= 1:
            return True
        growth = self._growth(op)
        if growth <= 0 or position == self.front:
            return True
        return position <= self._limit and min(self._spare[self.front : position]) >= growth

    def take(self, op: Op) -> list[Value]:
        """Returns the values that nothing reads any more."""
        position, dead = self.position[op], []
        self._done[position] = True
        for value in self._order.reads[op]:
            readers = self.readers[value]
            readers.remove(position)
            if not readers:
                dead.append(value)
            elif readers[-1] < position:
                self._change(readers[-1], position, 1)
        self._change(self.front, position, len(dead) - len(op.results))
        while self._done[self.front]:
            self.front += 1
        self._find_limit()
        return dead

    def _change(self, start: int, stop: int, amount: int) -> None:
        if amount and start < stop:
            stop = min(stop, start + _HORIZON) if amount > 0 else stop
            self._spare[start:stop] = [
                spare + amount if spare > -amount else 0 for spare in self._spare[start:stop]
            ]


def schedule(order: Order, chip: Chip, budget: int, decisions: Decisions | None) -> None:
    """Fills the block's `steps`. At most about `budget` values are live at once."""
    _Scheduler(order, chip, budget, decisions).run()


class _Scheduler:
    def __init__(self, order: Order, chip: Chip, budget: int, decisions: Decisions | None) -> None:
        self.code, self.order, self.decisions = order.code, order, decisions
        self.width = 4 + chip.has("trans_slot")
        self.chip = chip
        self.room = _Room(order, budget)
        self.demands = {
            op: demand_of(op, chip) for op in order.ops if op.name not in M.OUTSIDE_GROUPS
        }
        self.later: dict[Op, list[Op]] = {op: [] for op in order.ops}
        self.not_earlier: dict[Op, list[Op]] = {op: [] for op in order.ops}
        self.waiting = {op: len(order.after[op]) + len(order.not_before[op]) for op in order.ops}
        self.copies: dict[Value, list[Op]] = defaultdict(list)
        self.height = dict.fromkeys(order.ops, 0)
        for op in reversed(order.ops):
            self._note(op)
        self.priority = {op: (-self.height[op], self.room.position[op]) for op in order.ops}
        self.load = [0] * len(P.CHANNELS)
        for value in self.code.live_in:
            assert value.channel is not None
            self.load[value.channel] += 1
        self.ready: dict[Op, None] = {}
        self.elided: set[Op] = set()
        self.fresh: list[Op] = []  # became ready while the current group was filled
        self.forced: Op | None = None
        self._end_clause()

    def _note(self, op: Op) -> None:
        height = self.height
        for other in self.order.after[op]:
            self.later[other].append(op)
            height[other] = max(height[other], height[op] + (not op.is_copy))
        for other in self.order.not_before[op]:
            self.not_earlier[other].append(op)
            height[other] = max(height[other], height[op])
        source = op.operands[0].value if op.is_copy else None
        if source is not None:
            self.copies[source].append(op)

    def _end_clause(self) -> None:
        self.clause = AluRun()
        self.words = 0
        self.address: Value | None = None

    def run(self) -> None:
        for op in [op for op, count in self.waiting.items() if not count]:
            self._become_ready(op)
        while self.ready:
            allowed = sorted(filter(self.room.allows, self.ready), key=self.priority.__getitem__)
            alu = [op for op in allowed if op in self.demands]
            memory = [op for op in allowed if op not in self.demands]
            if self.forced is None and memory and self._is_memory_due(memory, alu):
                self._memory(memory)
            else:
                if self.forced is None and self.words > _FULL_CLAUSE:
                    self._end_clause()
                self._group(alu)

    def _is_memory_due(self, memory: list[Op], alu: list[Op]) -> bool:
        """Each turn to memory ends a clause, so it waits while there is other work as urgent."""
        if not alu:
            return True
        urgency = self.height[memory[0]]
        if len(alu) >= self.width + 1:
            return urgency > self.height[alu[0]] + 2
        return not any(
            self.height[op] >= urgency and user.name == M.FETCH
            for op in alu
            for user in self.later[op]
        )

    def _become_ready(self, op: Op) -> None:
        if op in self.elided:
            return
        source, result = op.operands[0].value if op.is_copy else None, op.results[:1]
        if source and result[0] and self._is_in_place(source, result[0]):
            result[0].home = source
            self._elide(op)
            self._release(self.later[op] + self.not_earlier[op])
        else:
            self.ready[op] = None
            self.fresh.append(op)

    def _is_in_place(self, source: Value, copy: Value) -> bool:
        """A copy that only has to be in a certain channel is needless if its source is there."""
        is_fixed = copy.is_variable or copy.partners is not None or source.is_variable
        return not is_fixed and source.channel == copy.channel

    def _elide(self, copy: Op) -> None:
        self.elided.add(copy)
        self.room.take(copy)

    def _release(self, ops: list[Op]) -> None:
        for op in ops:
            self.waiting[op] -= 1
            if not self.waiting[op]:
                self._become_ready(op)

    def _take(self, op: Op) -> None:
        del self.ready[op]
        for value in self.room.take(op):
            assert value.channel is not None
            self.load[value.channel] -= 1
        self._release(self.not_earlier[op])

    def _wishes(self, op: Op, value: Value) -> list[Op]:
        """The copies of `value` whose destination `op` could write at once."""
        return [
            copy
            for copy in self.copies.get(value, ())
            if self.waiting[copy] == 1 + (op in self.order.not_before[copy])
            and (copy in self.code.may_carry or not _result(copy).is_variable)
        ]

    def _define(self, value: Value, channel: int, copy: Op | None) -> None:
        value.channel = channel
        self.load[channel] += 1
        if copy is not None:
            value.home = _result(copy)
            value.home.channel = channel

    def _memory(self, ops: list[Op]) -> None:
        """All the fetches that have room, or else all the other operations."""
        self._end_clause()
        fetches = [op for op in ops if op.name == M.FETCH]
        for op in fetches or ops:
            if not self.room.allows(op):
                continue
            copies = self._fetch_results(op)
            self.code.steps.append(op)
            self._take(op)
            for copy in copies:
                self._elide(copy)
                self._release(self.later[copy] + self.not_earlier[copy])
            self._release(self.later[op])

    def _fetch_results(self, op: Op) -> list[Op]:
        """A fetch can put each word in any channel, but all in one register."""
        values = [value for value in op.results if value]
        wishes = [found[0] for value in values if (found := self._wishes(op, value))]
        homes = [_result(copy) for copy in wishes]
        is_whole = len(wishes) == len(values) and all(
            home.partners is not None and home.partners is homes[0].partners for home in homes[1:]
        )
        if not is_whole:
            wishes = []
        channels = sorted(range(len(P.CHANNELS)), key=self.load.__getitem__)
        for n, value in enumerate(values):
            wanted = homes[n].channel if wishes else None
            self._define(
                value, channels[n] if wanted is None else wanted, wishes[n] if wishes else None
            )
            if not wishes and len(values) > 1:
                value.partners = values
        return wishes

    def _group(self, candidates: list[Op]) -> None:
        before = self.clause.groups[-1] if self.clause.groups else ()
        group = Group(before, self.clause.windows, self.decisions)
        members: dict[Op, Op | None] = {}
        candidates = [self.forced, *candidates] if self.forced else candidates
        self._steer_address(group, candidates)
        # Slot t is first kept for the operations that can have no other.
        for may_displace in range(self.width - 3):
            self.fresh, tries = candidates, 0
            for op in candidates:
                if tries == _TRIES or len(group) == self.width:
                    break
                if (
                    op in self.ready
                    and op in self.demands
                    and self._may_fit(op, group, may_displace)
                ):
                    tries += not self._add(op, group, members, bool(may_displace))
        if not len(group):  # the clause has no window left for the constants
            assert self.clause.groups
            self._end_clause()
            return
        self._commit(group, members)

    def _steer_address(self, group: Group, candidates: list[Op]) -> None:
        """Load AR if that is all that an operation waits for, and nothing else needs it now."""
        indexes = [index for op in candidates if (index := op.index()) is not None]
        self.coming: Value | None = None
        if indexes and self.address not in indexes and self.forced is None:
            move = Op("MOVA_INT", [use(indexes[0])])
            group.add(move, demand_of(move, self.chip), None, False)
            self.address, self.coming = None, indexes[0]

    def _may_fit(self, op: Op, group: Group, may_displace: int) -> bool:
        demand = self.demands[op]
        if demand.unit is Unit.TRANS:
            if group.has_trans:
                return False
        elif group.vector_slots + (len(demand.span) or 1) > len(P.CHANNELS) + may_displace:
            return False
        index = op.index()
        return (index is None or index is self.address) and (
            op is self.forced or self.room.allows(op)
        )

    def _add(self, op: Op, group: Group, members: dict[Op, Op | None], may_displace: bool) -> bool:
        demand, copy = self.demands[op], None
        channel = op.target.channel if op.target else None
        if op.results:
            channel = _result(op).channel
            for wish in self._wishes(op, _result(op)) if channel is None else ():
                wanted = _result(wish).channel
                if wanted is None or demand.can_write(wanted):
                    copy, channel = wish, wanted
                    break
        if not group.add(op, demand, channel, may_displace):
            return False
        members[op] = copy
        self._take(op)
        if copy is not None:
            self._elide(copy)
            self._release(self.not_earlier[copy])
        return True

    def _commit(self, group: Group, members: dict[Op, Op | None]) -> None:
        placed = group.close(self.load, self._last_use)
        if not self.clause.groups:
            self.code.steps.append(self.clause)
        self.clause.groups.append(placed)
        self.clause.windows = group.windows
        self.words += group.words
        self.address = self.coming or self.address
        self.forced = next((op.pop for op in members if op.pop), None)
        for each in placed:
            if each.op.results:
                self._define(_result(each.op), each.channel, members[each.op])
        for op, copy in members.items():
            self._release(self.later[op] + (self.later[copy] if copy else []))

    def _last_use(self, op: Op) -> int:
        return max(self.room.readers[_result(op)][-1:], default=0) if op.results else 0


def _result(op: Op) -> Value:
    assert op.results[0] is not None
    return op.results[0]
