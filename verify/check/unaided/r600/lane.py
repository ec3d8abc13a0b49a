"""One lane's state on one path, and what an ALU clause does to it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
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
    """The predicate that is set at `address` may go either way, so the clause runs for each."""

    def __init__(self, address: int) -> None:
        self.address = address


@dataclass
class Clause:
    """One run of an ALU clause. Forwarded results, the queue and the predicate end with it.

    `better` gives a term that was shown equal to a result. `on_lds` carries out an instruction of
    LDS, given its operands and its address, and returns what that reads. `outcomes` are those to
    take for some predicates, by the address of the instruction that sets each.
    """

    lane: Lane
    chip: Chip
    better: Callable[[Lane, Term], Term]
    on_lds: Callable[[Lane, P.Alu, Sequence[Term], int], Term]
    outcomes: Mapping[int, bool]
    test: Term | None = None  # which the lane must pass to stay active
    _previous: dict[int, Term] = field(default_factory=dict)
    _queue: deque[Term] = field(default_factory=deque)
    _idle_entries: int = 0
    _predicate: tuple[int, Term] | None = None  # after the address at which it was set

    def run(self, clause: P.AluClause) -> None:
        for group in clause.groups:
            if self.test is not None:
                raise Unprovable("control", "a group follows its clause's test", group.address)
            self._group(group, clause.locks)

    def _group(self, group: P.Group, locks: Sequence[P.Lock]) -> None:
        """A group reads all of its operands before it writes any result."""
        body, running, idle = group.instructions, [], []
        for number, (each, slot) in enumerate(zip(body, P.slots(body, self.chip), strict=True)):
            if self._runs(each, at := group.address + P.WORD * number):
                values = (self._operand(source, group, locks, at) for source in each.sources)
                running.append((each, slot, at, list(map(meaning.modified, each.sources, values))))
            else:
                idle.append(each)
        ran = [each for each, *_ in running]
        self._check_queue(ran, idle, group.address)
        if any(map(_pops, ran)):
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
                self._predicate = at, self.better(self.lane, meaning.passes(each, operands))
            if each.updates_mask:
                self.test = self.better(self.lane, meaning.passes(each, operands))

    def _runs(self, instruction: P.Alu, address: int) -> bool:
        opcode, sources = instruction.opcode, instruction.sources
        if instruction.relative or any(source.relative for source in sources):
            raise Unprovable(
                "unmodelled", "indexed registers are proved only with a witness", address
            )
        if (instruction.updates_mask or instruction.updates_predicate) > opcode.sets_predicate:
            raise Unprovable("opcode", f"{opcode.name} has no predicate to update", address)
        if not instruction.predicate:
            return True
        if self._predicate is None or instruction.updates_mask or opcode.name == "GROUP_BARRIER":
            raise Unprovable("control", "its use of the predicate is not modelled", address)
        return self._is_set(*self._predicate) == (instruction.predicate == P.IF_TRUE)

    def _check_queue(self, running: Sequence[P.Alu], idle: Sequence[P.Alu], address: int) -> None:
        """An instruction that does not run may still push or pop, so those must cancel out."""
        pushes, pops = sum(each.opcode.queues_result for each in idle), any(map(_pops, idle))
        is_used = self._queue or any(each.opcode.queues_result for each in running)
        if (is_used and (pushes or self._idle_entries)) or pops > self._idle_entries:
            raise Unprovable("control", "the queue of LDS depends on a predicate", address)
        self._idle_entries += pushes - pops

    def _is_set(self, address: int, predicate: Term) -> bool:
        if address in self.outcomes:
            known = T.const(self.outcomes[address], 1)
            self.lane.facts = self.lane.facts.also(predicate if known.value else T.not_(predicate))
        elif (known := self.lane.facts.simplify(predicate)).op != "const":
            raise Undecided(address)
        return known is T.TRUE

    def _operand(self, source: P.Source, group: P.Group, locks: Sequence[P.Lock], at: int) -> Term:
        if source.select < P.REGISTERS:
            return self.lane.registers.read(place(source.select, source.channel))
        return other_operand(source, group, locks, self._previous, self._queue, at)


def _pops(instruction: P.Alu) -> bool:
    return any(source.select == P.QUEUE_POP for source in instruction.sources)
