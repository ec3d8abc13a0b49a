"""Spilling: SGPRs to lanes of spare VGPRs, and VGPRs to accumulators or else scratch memory.

A spilled tuple is stored after each write and loaded before reads. What was just stored or loaded
is kept for a few instructions. None of this code touches SCC, so it may go anywhere.
"""

from heapq import heappop, heappush

from waveproof.backend.gcn.allocate.coalesce import Web, coalesce
from waveproof.backend.gcn.allocate.ranges import Range, Ranges, absorb, conflict
from waveproof.backend.gcn.mir.machine import COPY, Function, MachineBlock, Op, copy, part, words
from waveproof.backend.passes.layout import round_up
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import FIRST_ACCUMULATOR, Constant, Operand, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.witness import Location

_KEPT_FOR = 12  # instructions
_NOT_KEPT = Register("v", 0), -_KEPT_FOR - 1
_LOOK_AHEAD = 96  # instructions, for reloads that can share a wait
_WIDEST_ACCESS = 4  # words
_LOOP_WEIGHT = 8


class Spiller:
    """Chooses the tuples to spill, gives them slots, and adds their stores and loads."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.accumulators = function.named_accumulators  # how many are in use
        self._slots: dict[int, Location] = {}  # lanes count from the first of the spare VGPRs
        self._lanes_used = 0
        self._lane_ops: list[Op] = []
        self._first_temporary = function.next_unit
        self._batch = 0

    @property
    def lane_registers(self) -> int:
        return -(-self._lanes_used // self.function.target.wave_size)

    def relieve(self, ranges: Ranges, limits: dict[str, int], batch: int = 0) -> None:
        """Spill until at most `limits` registers of these files are live at once.

        Up to `batch` more VGPRs hold what is reloaded from scratch memory ahead of its use.
        """
        self._batch = batch
        costs = self._costs()
        chosen = [
            whole
            for file, limit in limits.items()
            for whole in self._choose(ranges, costs, file, limit)
        ]
        self._share_slots(chosen, ranges)
        self._spill(chosen)

    def house_sums(self, ranges: Ranges) -> bool:
        """Move the webs that matrix instructions add to into accumulators. Says if any went."""
        function = self.function
        ops = (op for block in function.blocks for op in block.ops)
        sums = [_sums_of(op) for op in ops if has_trait(op.instruction.name, Trait.MATRIX)]
        # An instruction has its addend and its result in one file.
        movable = {each[0].first for each in sums if len(set(each)) == 1}
        stuck = function.fixed - movable
        chosen: dict[Register, None] = {}
        taken: list[Range] = [[] for _ in range(function.spare_accumulators)]
        webs = coalesce(function, ranges) if movable else []
        for web in sorted(webs, key=lambda web: -len(web.lanes)):
            is_sum = web.pinned is None and not movable.isdisjoint(web.units)
            if is_sum and stuck.isdisjoint(web.units) and (first := self._house(web, taken)) >= 0:
                for unit, offset in web.units.items():
                    self._slots[unit] = Location("v", FIRST_ACCUMULATOR + first + offset)
                    chosen[function.tuple_of[unit]] = None
        self._spill(list(chosen))
        return bool(chosen)

    def _house(self, web: Web, taken: list[Range]) -> int:
        """Take the first accumulators that are free while the web lives, or return -1."""
        lowest, size = self.function.named_accumulators, len(web.lanes)
        lowest += (web.remainder - lowest) % web.align
        for first in range(lowest, len(taken) - size + 1, web.align):
            if not any(map(conflict, taken[first : first + size], web.lanes)):
                for at, lane in enumerate(web.lanes, first):
                    absorb(taken[at], lane)
                self.accumulators = max(self.accumulators, first + size)
                return first
        return -1

    def _spill(self, chosen: list[Register]) -> None:
        units = {word.first for whole in chosen for word in words(whole)}
        launched = [whole for whole in chosen if whole.first in self.function.pinned]
        for block in self.function.blocks:
            if any(not units.isdisjoint(op.defs + op.uses) for op in block.ops) or (
                block is self.function.blocks[0]
            ):
                self._rewrite(block, units, launched)

    def _costs(self) -> dict[Register, float]:
        costs: dict[Register, float] = {}
        tuple_of = self.function.tuple_of
        for block in self.function.blocks:
            weight = _LOOP_WEIGHT ** min(block.depth, 4)
            for op in block.ops:
                for unit in op.defs + op.uses:
                    costs[tuple_of[unit]] = costs.get(tuple_of[unit], 0) + weight
        return costs

    def _choose(
        self, ranges: Ranges, costs: dict[Register, float], file: str, limit: int
    ) -> list[Register]:
        """Sweep over the code. Where too much is live, take what is used least for its length."""
        tuple_of = self.function.tuple_of
        events, lengths = [], dict[Register, int]()
        for unit, segments in ranges.items():
            whole = tuple_of[unit]
            for start, stop, _ in segments if whole.file == file else ():
                events += [(start, 1, unit), (stop, -1, unit)]
                lengths[whole] = lengths.get(whole, 0) + stop - start
        live: set[int] = set()
        cheapest: list[tuple[float, int]] = []
        chosen: dict[Register, None] = {}
        for _, change, unit in sorted(events):
            whole = tuple_of[unit]
            if change < 0:
                live.discard(unit)
            elif whole not in chosen:
                live.add(unit)
                if self._may_spill(whole):
                    heappush(cheapest, (costs.get(whole, 0) / lengths[whole], unit))
            while len(live) > limit and cheapest:
                _, victim = heappop(cheapest)
                if victim in live:
                    chosen[tuple_of[victim]] = None
                    live.difference_update(word.first for word in words(tuple_of[victim]))
        return list(chosen)

    def _may_spill(self, whole: Register) -> bool:
        is_free = whole.first not in self._slots and whole.first not in self.function.fixed
        return is_free and whole.first < self._first_temporary

    def _share_slots(self, chosen: list[Register], ranges: Ranges) -> None:
        """A tuple takes the place of one of its kind that is dead for good."""
        spans = []
        for whole in chosen:
            segments = [s for word in words(whole) for s in ranges.get(word.first, ())]
            spans.append((min(s[0] for s in segments), max(s[1] for s in segments), whole))
        tenants: dict[tuple[str, int], list[tuple[int, Register]]] = {}
        for start, stop, whole in sorted(spans):
            earlier = tenants.setdefault((whole.file, whole.size), [])
            if earlier and earlier[0][0] < start:
                for word, old in zip(words(whole), words(heappop(earlier)[1]), strict=True):
                    self._slots[word.first] = self._slots[old.first]
            else:
                self._reserve(whole)
            heappush(earlier, (stop, whole))

    def _reserve(self, whole: Register) -> None:
        function = self.function
        if whole.file == "s":
            # Both halves of a lane mask go in one VGPR.
            self._lanes_used = round_up(self._lanes_used, min(whole.size, 2))
        has_accumulators = self.accumulators + whole.size <= function.spare_accumulators
        for word in words(whole):
            if whole.file == "s":
                self._slots[word.first] = Location("lane", self._lanes_used)
                self._lanes_used += 1
            elif has_accumulators:
                self._slots[word.first] = Location("v", FIRST_ACCUMULATOR + self.accumulators)
                self.accumulators += 1
            else:
                offset = round_up(function.scratch_size, 4)
                self._slots[word.first], function.scratch_size = (
                    Location("slot", offset),
                    offset + 4,
                )

    def _rewrite(self, block: MachineBlock, units: set[int], launched: list[Register]) -> None:
        ops: list[Op] = []
        if block is self.function.blocks[0]:
            ops = block.ops[: self.function.prologue_length]
            ops += [op for whole in launched for op in self._move(whole, whole, store=True)]
            rest = block.ops[self.function.prologue_length :]
        else:
            rest = block.ops
        recent: dict[Register, tuple[Register, int]] = {}
        for at, op in enumerate(rest):
            if units.isdisjoint(op.defs + op.uses):
                ops.append(op)
                continue
            if self._copies_in_place(op):
                recent.clear()
                continue
            if has_trait(op.instruction.name, Trait.MATRIX) and op.defs and op.defs[0] in units:
                self._add_in_place(op)
                recent.clear()
            if self._batch and any(
                at - recent.get(each, _NOT_KEPT)[1] > _KEPT_FOR
                for each in self._in_scratch(op, units)
            ):
                ops += self._reload_ahead(rest, at, units, recent)
            operands = list(op.instruction.operands)
            stores: list[Op] = []
            for index in reversed(range(len(operands))):
                spilled = operands[index]
                if not isinstance(spilled, Register) or spilled.first not in units:
                    continue
                temporary, since = recent.get(spilled, _NOT_KEPT)
                if index < op.written:
                    temporary, since = self._temporary(spilled), at
                    stores += self._move(spilled, temporary, store=True)
                    recent = {
                        other: kept
                        for other, kept in recent.items()
                        if at - kept[1] <= _KEPT_FOR and not _overlap(other, spilled)
                    }
                elif at - since > _KEPT_FOR:
                    temporary, since = self._temporary(spilled), at
                    ops += self._move(spilled, temporary, store=False)
                operands[index], recent[spilled] = temporary, (temporary, since)
            op.set_operands(tuple(operands))
            ops += [op, *stores]
        block.ops = ops

    def _in_scratch(self, op: Op, units: set[int]) -> list[Register]:
        """The sources that must come from scratch memory."""
        return [
            each
            for each in op.instruction.operands[op.written :]
            if isinstance(each, Register)
            and each.first in units
            and self._slots[each.first].kind == "slot"
        ]

    def _reload_ahead(
        self, code: list[Op], at: int, units: set[int], recent: dict[Register, tuple[Register, int]]
    ) -> list[Op]:
        """Load what the next instructions need at once, so that they wait for memory only once."""
        wanted: dict[Register, int] = {}
        written: set[int] = set()
        for later, op in enumerate(code[at : at + _LOOK_AHEAD], at):
            for each in () if self._copies_in_place(op) else self._in_scratch(op, units):
                is_kept = later - recent.get(each, _NOT_KEPT)[1] <= _KEPT_FOR
                if not is_kept and written.isdisjoint(word.first for word in words(each)):
                    wanted[each] = later
            written.update(op.defs)
            if sum(each.size for each in wanted) >= self._batch:
                break
        runs: list[list[Register]] = []
        end = -1
        for each in sorted(wanted, key=lambda each: self._slots[each.first].number):
            offset = self._slots[each.first].number
            if each.size == 1 and offset == end and len(runs[-1]) < _WIDEST_ACCESS:
                runs[-1].append(each)
            else:
                runs.append([each])
            end = offset + 4 if each.size == 1 else -1
        ops = []
        for run in sorted(runs, key=lambda run: min(map(wanted.__getitem__, run))):
            temporary = self._temporary(*run)
            ops += self._move(run[0], temporary, store=False)
            for index, each in enumerate(run):
                recent[each] = part(temporary, index, each.size), wanted[each]
        return ops

    def _copies_in_place(self, op: Op) -> bool:
        if op.instruction.name != COPY or not op.uses:
            return False
        return self._slots.get(op.defs[0]) == self._slots.get(op.uses[0])

    def _add_in_place(self, op: Op) -> None:
        result = _sums_of(op)[0]
        kept = Register("a", self._slots[result.first].number - FIRST_ACCUMULATOR, result.size)
        op.hidden = ()
        op.set_operands(tuple(kept if each == result else each for each in op.instruction.operands))

    def _temporary(self, *spilled: Register) -> Register:
        function, parts = self.function, [word for each in spilled for word in words(each)]
        temporary = function.new(spilled[0].file, len(parts))
        for old, new in zip(parts, words(temporary), strict=True):
            if old.first in function.meaning and old.first not in function.variables:
                function.meaning[new.first] = function.meaning[old.first]
        return temporary

    def _move(self, spilled: Register, temporary: Register, store: bool) -> list[Op]:
        function = self.function
        kind, number = self._slots[spilled.first]
        if kind == "slot":
            starts = range(0, temporary.size, _WIDEST_ACCESS)
            parts = (
                (at, part(temporary, at, min(_WIDEST_ACCESS, temporary.size - at))) for at in starts
            )
            return [
                op for at, data in parts for op in self._scratch_move(number + 4 * at, data, store)
            ]
        if kind == "v":
            return self._accumulator_move(number - FIRST_ACCUMULATOR, temporary, store)
        ops = []
        for old, word in zip(words(spilled), words(temporary), strict=True):
            index, lane = divmod(self._slots[old.first].number, function.target.wave_size)
            vgpr = Register("v", index)
            name, pair = (
                ("v_writelane_b32", (vgpr, word)) if store else ("v_readlane_b32", (word, vgpr))
            )
            ops.append(function.op(name, *pair, Constant(lane)))
            ops[-1].is_move = True
        self._lane_ops += ops
        return ops

    def _accumulator_move(self, first: int, data: Register, store: bool) -> list[Op]:
        name, ops = f"v_accvgpr_{'write' if store else 'read'}_b32", []
        for number, word in enumerate(words(data), first):
            kept = Register("a", number)
            ops.append(self.function.op(name, *((kept, word) if store else (word, kept))))
            ops[-1].is_move = True
        return ops

    def _scratch_move(self, offset: int, data: Register, store: bool) -> list[Op]:
        function, ops = self.function, []
        base: Operand = None
        limit = 1 << (function.target.chip.offset_bits - 1)
        if offset >= limit or not function.target.has(Feature.SCRATCH_WITHOUT_ADDRESS):
            base = function.new("s")
            ops.append(copy(base, Constant(offset)))
            offset = 0
        name = f"scratch_{'store' if store else 'load'}_b{32 * data.size}"
        operands = (None, data, base) if store else (data, None, base)
        ops.append(function.op(name, *operands, offset=offset))
        ops[-1].is_move = True
        return ops

    def finish(self, registers: dict[int, int], first_lane_register: int) -> dict[int, Location]:
        """Put the VGPRs that hold SGPRs above all others, and say where each spilled unit is."""
        for op in self._lane_ops:
            op.instruction.operands = tuple(
                part(operand, first_lane_register)
                if isinstance(operand, Register) and operand.file == "v"
                else operand
                for operand in op.instruction.operands
            )
        places = dict(self._slots)
        for unit, (kind, slot) in self._slots.items():
            if kind == "lane":
                index, lane = divmod(slot, self.function.target.wave_size)
                places[unit] = Location("lane", 64 * (first_lane_register + index) + lane)
        return places


def _sums_of(op: Op) -> list[Register]:
    """A matrix instruction's result, and its addend unless that is a constant."""
    result, *_, last = op.instruction.operands
    both = (result,) if has_trait(op.instruction.name, Trait.ACCUMULATES) else (result, last)
    return [each for each in both if isinstance(each, Register)]


def _overlap(first: Register, second: Register) -> bool:
    return first.first < second.first + second.size and second.first < first.first + first.size
