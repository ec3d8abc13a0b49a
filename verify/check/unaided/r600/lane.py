"""One lane's state on one path, and what an ALU clause does to it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from waveproof.specs.r600 import meaning
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.chips import Chip
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.r600.lane import other_operand
from waveproof.verify.check.refinement.facts import NO_FACTS, Facts
from waveproof.verify.check.refinement.failure import Failure, Unprovable
from waveproof.verify.check.refinement.memory import LaneEvent
from waveproof.verify.check.refinement.roots import Roots
from waveproof.verify.check.unaided.reasoning import INVARIANT


def place(register: int, channel: int) -> Location:
    return Location("v", 4 * register + channel)


@dataclass
class Channels:
    """What the registers hold. One that has no entry is junk."""

    roots: Roots
    words: dict[Location, Term]

    def read(self, location: Location) -> Term:
        return T.TRUE if location == INVARIANT else self.words.get(location) or self.roots.junk(32)

    def held(self, holds: Holds) -> Term:
        """The bits of a location that a claim speaks of."""
        if holds.term.width > (word := self.read(holds.location)).width:
            raise Failure("witness", f"{holds.term} does not fit in a channel")
        return T.extract(word, 0, holds.term.width)


@dataclass
class Lane:
    """The lane is about to run the control instruction at `address`.

    `trail` has the control instructions that it ran, each again for every event in it. `turns` has
    those to which it jumped back, by index. `returned` is what its latest atomic read.
    """

    address: int
    registers: Channels
    facts: Facts = NO_FACTS
    trail: list[int] = field(default_factory=list)
    events: list[LaneEvent] = field(default_factory=list)
    turns: tuple[int, ...] = ()
    returned: Term | None = None

    def fork(self, *conditions: Term) -> Lane:
        return replace(
            self,
            registers=replace(self.registers, words=dict(self.registers.words)),
            facts=self.facts.also(*conditions),
            trail=list(self.trail),
            events=list(self.events),
        )

    def new_event(self, address: int) -> LaneEvent:
        self.events.append(LaneEvent(len(self.trail), address))
        self.trail.append(self.address)
        return self.events[-1]


class Undecided(Exception):
    """A predicate depends on `condition`, so the clause has to run once for each outcome."""

    def __init__(self, condition: Term) -> None:
        self.condition = condition


@dataclass
class Clause:
    """One run of an ALU clause. Forwarded results, the queue and the predicate end with it.

    `better` gives a term that was shown equal to a result. `on_lds` carries out an instruction of
    LDS, given its operands and its address, and returns what that reads.
    """

    lane: Lane
    chip: Chip
    better: Callable[[Lane, Term], Term]
    on_lds: Callable[[Lane, P.Alu, Sequence[Term], int], Term]
    test: Term | None = None  # which the lane must pass to stay active
    _previous: dict[int, Term] = field(default_factory=dict)
    _queue: deque[Term] = field(default_factory=deque)
    _predicate: Term | None = None

    def run(self, clause: P.AluClause) -> None:
        for group in clause.groups:
            if self.test is not None:
                raise Unprovable("control", "a group follows its clause's test", group.address)
            self._group(group, clause.locks)

    def _group(self, group: P.Group, locks: Sequence[P.Lock]) -> None:
        """A group reads all of its operands before it writes any result."""
        body, running = group.instructions, []
        for number, (each, slot) in enumerate(zip(body, P.slots(body, self.chip), strict=True)):
            if self._runs(each, at := group.address + P.WORD * number):
                values = (self._operand(source, group, locks, at) for source in each.sources)
                running.append((each, slot, at, list(map(meaning.modified, each.sources, values))))
        if any(source.select == P.QUEUE_POP for each in body for source in each.sources):
            self._queue.popleft()
        self._previous = {}
        for each, slot, at, operands in running:
            if each.opcode.form == "lds":
                read = self.on_lds(self.lane, each, operands, at)
                self._queue += [read] * each.opcode.queues_result
                continue
            if each.opcode.name == "GROUP_BARRIER":
                self.lane.new_event(at)
            self._previous[slot] = self.better(self.lane, meaning.result(each, operands))
            if each.writes:
                self.lane.registers.words[place(each.register, each.channel)] = self._previous[slot]
            if each.updates_predicate:
                self._predicate = meaning.passes(each, operands)
            if each.updates_mask:
                self.test = meaning.passes(each, operands)

    def _runs(self, instruction: P.Alu, address: int) -> bool:
        opcode, sources = instruction.opcode, instruction.sources
        if instruction.relative or any(source.relative for source in sources):
            raise Unprovable(
                "unmodelled", "indexed registers are proved only with a witness", address
            )
        if not instruction.predicate:
            return True
        is_plain = opcode.form != "lds" and opcode.name != "GROUP_BARRIER"
        pops = any(source.select == P.QUEUE_POP for source in sources)
        if self._predicate is None or instruction.updates_mask or pops or not is_plain:
            raise Unprovable("control", "its use of the predicate is not modelled", address)
        if (known := self.lane.facts.simplify(self._predicate)).op != "const":
            raise Undecided(self._predicate)
        return (known is T.TRUE) == (instruction.predicate == P.IF_TRUE)

    def _operand(self, source: P.Source, group: P.Group, locks: Sequence[P.Lock], at: int) -> Term:
        if source.select < P.REGISTERS:
            return self.lane.registers.read(place(source.select, source.channel))
        return other_operand(source, group, locks, self._previous, self._queue, at)
