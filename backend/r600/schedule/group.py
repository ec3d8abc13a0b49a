"""One ALU group in the making: which operations fit together, and in which slots.

Ports depend on the channels of what is read and on who has slot t, but not on which of x to w an
operation has. So those slots, and with them the channels of results, are dealt out at the end.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from waveproof.backend.r600.machine import From, Op, Operand, Placed, Value
from waveproof.backend.r600.schedule.ports import choose_swizzles, claim_literal
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.group_rules import Kind, Read, Shape
from waveproof.specs.r600.opcodes import OPCODES, Unit
from waveproof.specs.r600.schedules import Position

# Every question about ports and constants, with the swizzles found, or None for a refusal.
Decisions = dict[Shape, tuple[int, ...] | None]

INLINE_SELECTORS = {bits: selector for selector, bits in P.INLINE.items()}
WINDOW_WORDS = 4 * P.WINDOW_SIZE
_SPANS = {Unit.THREE: (0, 1, 2), Unit.FOUR: (0, 1, 2, 3)}
_FORWARDED, _IMMEDIATE, _QUEUE = Read(Kind.FORWARDED), Read(Kind.IMMEDIATE), Read(Kind.QUEUE)
# Registers that private memory names get addresses of their own, below those of values.
_RELATIVE, _FIRST_VALUE = P.REGISTERS, P.REGISTERS + 1


class Demand(NamedTuple):
    """What an operation asks of a group. With no `span` it takes any one slot of its `unit`."""

    unit: Unit
    span: tuple[int, ...] = ()
    uses_lds: bool = False

    def can_write(self, channel: int) -> bool:
        return not self.span or channel in self.span


def demand_of(op: Op, chip: Chip) -> Demand:
    opcode = OPCODES[op.name]
    unit = opcode.unit(chip)
    assert unit is not None
    if opcode.form == "lds" or op.name == "MOVA_INT":
        return Demand(Unit.VECTOR, (0,), opcode.form == "lds")
    if op.operands[0].kind is From.SELECTOR and op.operands[0].number == P.QUEUE_POP:
        return Demand(Unit.VECTOR, uses_lds=True)
    # Mesa does not let FLT_TO_INT have slot t.
    return Demand(Unit.VECTOR if op.name == "FLT_TO_INT" else unit, _SPANS.get(unit, ()))


class _Member(NamedTuple):
    op: Op
    demand: Demand
    channel: int | None
    reads: tuple[Read, ...]

    def fixed_slots(self) -> tuple[int, ...]:
        return self.demand.span or (() if self.channel is None else (self.channel,))


def _has_slots(vector: Sequence[_Member], trans: _Member | None) -> bool:
    """An ordinary operation reaches slot t only if the slot of its own channel is taken."""
    fixed = [slot for entry in vector for slot in entry.fixed_slots()]
    free = sum(not entry.fixed_slots() for entry in vector)
    if len(set(fixed)) < len(fixed) or len(fixed) + free > len(P.CHANNELS):
        return False
    if trans is None or trans.demand.unit is Unit.TRANS:
        return True
    return bool(vector) and (free > 0 or trans.channel is None or trans.channel in fixed)


def literals_of(op: Op) -> list[int]:
    numbers = (operand.number for operand in op.operands if operand.kind is From.LITERAL)
    return [bits for bits in numbers if bits not in INLINE_SELECTORS]


def read_of(operand: Operand) -> Read:
    """Values count as different registers, so any later allocation keeps a group legal."""
    kind, value = operand.kind, operand.value
    if kind is From.VALUE:
        assert value is not None and value.channel is not None
        return Read(Kind.REGISTER, _FIRST_VALUE + value.number, value.channel)
    if kind is From.PRIVATE:
        return Read(Kind.REGISTER, _RELATIVE if value else operand.number, operand.channel)
    if kind is From.ARGUMENT:
        return Read(Kind.CONSTANT, *divmod(operand.number, 4))
    return _QUEUE if kind is From.SELECTOR and operand.number == P.QUEUE_POP else _IMMEDIATE


class Group:
    def __init__(
        self, before: Sequence[Placed], windows: Sequence[int], decisions: Decisions | None
    ) -> None:
        """`before` is the group that this one follows in its clause."""
        self._forwarded: dict[Value | None, int] = {
            value: P.TRANS if P.TRANS in placed.slots else placed.channel
            for placed in before
            for value in placed.op.results
            if value and not value.is_variable
        }
        self.windows = list(windows)
        self.literals: list[int] = []
        self._decisions = decisions
        self._vector: list[_Member] = []
        self._trans: _Member | None = None
        self._swizzles: tuple[int, ...] = ()
        self._uses_lds = False
        self.vector_slots = 0

    def __len__(self) -> int:
        return self.vector_slots + self.has_trans

    @property
    def has_trans(self) -> bool:
        return self._trans is not None

    @property
    def words(self) -> int:
        return len(self) + (len(self.literals) + 1) // 2

    def add(self, op: Op, demand: Demand, channel: int | None, may_displace: bool) -> bool:
        """With `may_displace`, this or an earlier ordinary operation may be given slot t."""
        wants_trans = not self.has_trans and (may_displace or demand.unit is Unit.TRANS)
        if not wants_trans and (self.vector_slots == len(P.CHANNELS) or demand.unit is Unit.TRANS):
            return False
        literals, windows = self.literals.copy(), self.windows
        for operand in op.operands:
            if operand.kind is From.ARGUMENT and operand.number // WINDOW_WORDS not in windows:
                windows = [*windows, operand.number // WINDOW_WORDS]
        if (
            not all(claim_literal(literals, bits) for bits in literals_of(op))
            or len(windows) > len(P.WINDOW_BASES)
            or (demand.uses_lds and self._uses_lds)
        ):
            return False
        entry = self._entry(op, demand, channel)
        if not any(self._try(*layout) for layout in self._layouts(entry, may_displace)):
            return False
        self.literals, self.windows = literals, windows
        self._uses_lds |= demand.uses_lds
        return True

    def fill(self, members: Sequence[tuple[Op, Position]], chip: Chip) -> bool:
        """Make this empty group exactly as given, if that is legal."""
        entries = {op: self._entry(op, demand_of(op, chip), at.channel) for op, at in members}
        trans = [entries[op] for op, at in members if at.is_trans]
        vector = [entries[op] for op, at in members if not at.is_trans]
        claims = (claim_literal(self.literals, b) for op in entries for b in literals_of(op))
        is_possible = all(claims) and len(trans) <= 1
        return is_possible and self._try(vector, trans[0] if trans else None)

    def _slot_before(self, operand: Operand) -> int | None:
        return self._forwarded.get(operand.value) if operand.kind is From.VALUE else None

    def _entry(self, op: Op, demand: Demand, channel: int | None) -> _Member:
        reads = (read_of(o) if self._slot_before(o) is None else _FORWARDED for o in op.operands)
        return _Member(op, demand, channel, tuple(reads))

    def _layouts(
        self, entry: _Member, may_displace: bool
    ) -> list[tuple[list[_Member], _Member | None]]:
        vector, unit = self._vector, entry.demand.unit
        if unit is Unit.TRANS:
            return [] if self.has_trans else [(vector, entry)]
        layouts = [([*vector, entry], self._trans)]
        if may_displace and not self.has_trans:
            everyone = [entry, *vector]
            for moved in everyone:
                if moved.demand.unit is Unit.ANY:
                    layouts.append(([other for other in everyone if other is not moved], moved))
        return layouts

    def _try(self, vector: list[_Member], trans: _Member | None) -> bool:
        if not _has_slots(vector, trans):
            return False
        entries = [*vector, trans] if trans else vector
        shape = Shape(tuple(entry.reads for entry in entries), trans is not None)
        swizzles = choose_swizzles(shape)
        if self._decisions is not None:
            self._decisions[shape] = swizzles
        if swizzles is None:
            return False
        self._vector, self._trans, self._swizzles = vector, trans, swizzles
        self.vector_slots = sum(len(entry.demand.span) or 1 for entry in vector)
        return True

    def close(
        self, load: Sequence[int] = (0, 0, 0, 0), lifetime: Callable[[Op], int] = lambda op: 0
    ) -> list[Placed]:
        """The longest-lived results get the channels that have the least `load`."""
        trans = self._trans
        channels = sorted(range(len(P.CHANNELS)), key=load.__getitem__)
        taken = [slot for entry in self._vector for slot in entry.fixed_slots()]
        free = [channel for channel in channels if channel not in taken]
        is_displaced = trans is not None and trans.demand.unit is Unit.ANY
        if trans is not None and is_displaced and trans.channel in free:
            free.sort(key=lambda channel: channel != trans.channel)
        placed = []
        entries = list(zip(self._vector, self._swizzles, strict=False))
        for entry, swizzle in sorted(entries, key=lambda pair: -lifetime(pair[0].op)):
            slots = entry.fixed_slots() or (free.pop(0),)
            taken += slots
            placed.append(self._place(entry, slots, [c for c in channels if c in slots], swizzle))
        if trans is not None:
            allowed = [channel for channel in channels if channel in taken or not is_displaced]
            placed.append(self._place(trans, (P.TRANS,), allowed, self._swizzles[-1]))
        return sorted(placed, key=lambda each: each.slots)

    def _place(
        self, entry: _Member, slots: tuple[int, ...], channels: Sequence[int], swizzle: int
    ) -> Placed:
        forwarded = tuple(map(self._slot_before, entry.op.operands))
        channel = channels[0] if entry.channel is None else entry.channel
        return Placed(entry.op, slots, channel, swizzle, forwarded)
