"""A release that does not wait, shown on one run.

The first work-item's writes are paired with their instructions by the addresses that they really
reach, so nothing is guessed. A write that the IR releases must be complete before the atomic or
the barrier that tells of it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.timing.counters import capacities
from waveproof.specs.gcn.timing.memory_model import Invalidate, Wait, requirements
from waveproof.specs.ir.program import (
    Atomic,
    Barrier,
    Fence,
    Kernel,
    Load,
    Scope,
    Space,
    Statement,
    Synchronizing,
)
from waveproof.verify.refute.sharing import Touch
from waveproof.verify.sim.gcn.machine import Machine
from waveproof.verify.sim.gcn.steps import PreparedCode, PreparedInstruction

_MOST_WRITES = 8  # the latest that each release is held to

Story = Sequence[Touch | Fence | Barrier]


class _Duty(NamedTuple):
    """`write` comes before `signal` at a `scope`. A barrier is given by its number."""

    write: Touch
    release: Statement
    signal: Touch | int
    scope: Scope


def has_release(kernel: Kernel) -> bool:
    return any(isinstance(each, Synchronizing) and _releases(each) for each in kernel.statements)


def _releases(statement: Synchronizing) -> bool:
    """Whether it orders the earlier writes to global memory, for other waves."""
    if isinstance(statement, Fence) and Space.GLOBAL not in statement.promised:
        return False
    is_confined = "!mmra" in statement.source and not isinstance(statement, Fence)
    return statement.releases and statement.scope >= Scope.GROUP and not is_confined


def _duties(story: Story) -> Iterator[_Duty]:
    writes: list[Touch] = []
    released: list[tuple[Touch, Synchronizing]] = []
    barriers = 0
    for each in story:
        if isinstance(each, Barrier):
            yield from (_Duty(write, by, barriers, Scope.GROUP) for write, by in released)
            barriers += 1
            continue
        statement = each.access if isinstance(each, Touch) else each
        if isinstance(statement, Load):
            continue
        if _releases(statement):
            released = [(write, statement) for write in writes[-_MOST_WRITES:]]
        if isinstance(each, Touch):
            may_fail = isinstance(statement, Atomic) and statement.expected is not None
            if statement.ordering not in ("", "unordered") and not may_fail:
                for write, by in released:
                    yield _Duty(write, by, each, min(by.scope, statement.scope))
            writes.append(each)


class Trail:
    """A tracer that notes the steps of the first wave, and what its first lane writes."""

    def __init__(self) -> None:
        self._steps: list[PreparedInstruction] = []
        self._writes: list[tuple[int, range]] = []  # each with the number of its step
        self._code: PreparedCode | None = None

    def __call__(self, machine: Machine, step: PreparedInstruction) -> None:
        if not machine.registers.running[0]:
            return
        for access in step.accesses if machine.registers.active[0, 0] else ():
            transfer = access.transfer
            if transfer.kind != "load" and transfer.address.width == 64 and not access.buffer:
                start = int(machine.executor.evaluate(access.operands)[0].flat[0])
                self._writes.append((len(self._steps), range(start, start + transfer.size)))
        self._steps.append(step)
        self._code = machine.job.steps

    def missing_wait(self, kernel: Kernel, story: Story) -> tuple[str, int] | None:
        """What is wrong, and the address of the instruction that comes too early."""
        if (code := self._code) is None:
            return None
        target = code.target
        barriers = [n for n, step in enumerate(self._steps) if step.action.special == "barrier"]
        if len(barriers) != sum(isinstance(each, Barrier) for each in story):
            barriers = []
        # The waves of a group may share one cache that keeps their order, or be just one wave.
        is_ordered = target.cu_mode or kernel.max_group_size <= target.wave_size
        for write, release, signal, scope in _duties(story):
            if scope < Scope.GROUP or (scope == Scope.GROUP and is_ordered):
                continue
            start = self._step_of(write, story)
            if isinstance(signal, int):
                stop = barriers[signal] if barriers else None
            else:
                stop = self._step_of(signal, story)
            if start is None or stop is None or start >= stop:
                continue
            if found := self._pending(start, stop, scope, target):
                early, late = (self._steps[n].instruction.address for n in (found[0], stop))
                return (
                    f"{code.place(early)} may be pending at {code.place(late)}, though"
                    f" `{release.source}` releases `{write.access.source}` first;"
                    f" insert a wait for {found[1]} between them"
                ), late
        return None

    def _step_of(self, touch: Touch, story: Story) -> int | None:
        """The step that carries out a write, if both the IR and the code write there just once."""
        address = int(touch.addresses[0])
        alike = (
            each
            for each in story
            if isinstance(each, Touch) and not isinstance(each.access, Load)
            if 0 <= address - int(each.addresses[0]) < each.access.size
        )
        steps = [number for number, extent in self._writes if address in extent]
        return steps[0] if len(steps) == sum(1 for _ in alike) == 1 else None

    def _pending(
        self, start: int, stop: int, scope: Scope, target: Target
    ) -> tuple[int, str] | None:
        """The write or its write-back, if it may be pending at `stop`, with its counter."""
        items = requirements(Fence(number=0, ordering="release", scope=scope), target).before
        counters = {name for item in items if isinstance(item, Wait) for name in item.counters}
        counters.discard(target.chip.isa.counters.lds)
        names = {item.name for item in items if isinstance(item, Invalidate)}
        write_backs = [n for n in range(start, stop) if self._steps[n].instruction.name in names]
        for number in (start, *write_backs[:1]):
            for event in self._steps[number].events:
                if event.counter in counters and not self._is_awaited(number, stop, event.counter):
                    return number, event.counter
        return None

    def _is_awaited(self, start: int, stop: int, counter: str) -> bool:
        """All events of the counter are taken to end in order, which favours the code."""
        later = 0
        for step in self._steps[start + 1 : stop + 1]:
            if step.awaits.get(counter, capacities(step.target)[counter] - 1) <= later:
                return True
            later += sum(event.counter == counter for event in step.events)
        return False
