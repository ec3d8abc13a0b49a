"""A release or an acquire that does not wait, shown on one run.

The first work-item's accesses are paired with their instructions by the addresses that they really
reach, so nothing is guessed. A write that the IR releases must be complete before the atomic or
the barrier that tells of it. An atomic that the IR acquires must be complete, and the caches then
invalidated, before a later load.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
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
    Store,
    Synchronizing,
)
from waveproof.verify.refute.determinism import StrictOutcome
from waveproof.verify.refute.sharing import Touch
from waveproof.verify.sim.gcn.machine import Machine
from waveproof.verify.sim.gcn.steps import PreparedCode, PreparedInstruction

_NEAREST = 8  # so many accesses on each side of a fence are held to it
_CACHE_BITS = ("glc", "slc", "dlc", "sc1", "scope", "th")

Story = Sequence[Touch | Fence | Barrier]


class _Duty(NamedTuple):
    """`by` puts `first` before `second` at a `scope`. A barrier is given by its number."""

    first: Touch
    by: Synchronizing
    second: Touch | int
    scope: Scope


def has_ordering(kernel: Kernel) -> bool:
    ordering = (each for each in kernel.statements if isinstance(each, Synchronizing))
    return any((each.releases or each.acquires) and _is_wide(each) for each in ordering)


def _is_wide(statement: Synchronizing) -> bool:
    """Whether what it orders includes global memory, as other waves see it."""
    if isinstance(statement, Fence):
        return statement.scope >= Scope.GROUP and Space.GLOBAL in statement.promised
    return statement.scope >= Scope.GROUP and "!mmra" not in statement.source


def _is_atomic(touch: Touch) -> bool:
    """A compare-and-swap may fail, and then it has another ordering and writes nothing."""
    may_fail = isinstance(touch.access, Atomic) and touch.access.expected is not None
    return touch.access.ordering not in ("", "unordered") and not may_fail


def _releases(story: Story) -> Iterator[_Duty]:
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
        if statement.releases and _is_wide(statement):
            released = [(write, statement) for write in writes[-_NEAREST:]]
        if isinstance(each, Touch):
            for write, by in released if _is_atomic(each) else ():
                yield _Duty(write, by, each, min(by.scope, statement.scope))
            writes.append(each)


def _reads_shared(kernel: Kernel, outcome: StrictOutcome, touch: Touch) -> bool:
    """Whether it loads what another work-item may write: nothing invariant, constant or `noalias`.

    The address tells the buffer, since a pointer may be cast, or be one of several.
    """
    load, address = touch.access, int(touch.addresses[0])
    if not isinstance(load, Load) or load.invariant or load.unclobbered:
        return False
    if "!alias.scope" in load.source:  # what inlining leaves of `noalias`
        return False
    for number, start in outcome.addresses.items():
        if 0 <= address - start < len(outcome.open[number]):
            argument = kernel.arguments[number]
            return not argument.noalias and argument.space != Space.CONSTANT
    return any(item.name == load.base for item in kernel.objects)


def _acquires(story: Story, reads_shared: Callable[[Touch], bool]) -> Iterator[_Duty]:
    read: Touch | None = None
    acquired: tuple[Touch, Synchronizing] | None = None
    loads = 0
    for each in (each for each in story if not isinstance(each, Barrier)):
        statement = each.access if isinstance(each, Touch) else each
        if isinstance(each, Touch) and _is_atomic(each) and not isinstance(statement, Store):
            read = each
        elif isinstance(each, Touch):
            if acquired and reads_shared(each) and (loads := loads + 1) <= _NEAREST:
                yield _Duty(*acquired, each, min(acquired[0].access.scope, acquired[1].scope))
            continue
        if read and statement.acquires and _is_wide(statement):
            acquired, loads = (read, statement), 0


class Trail:
    """A tracer that notes the steps of the first wave, and what its first lane accesses."""

    def __init__(self) -> None:
        self._steps: list[PreparedInstruction] = []
        self._accesses: list[tuple[int, bool, range]] = []  # a step, whether it loads, and where
        self._code: PreparedCode | None = None

    def __call__(self, machine: Machine, step: PreparedInstruction) -> None:
        if not machine.registers.running[0]:
            return
        for access in step.accesses if machine.registers.active[0, 0] else ():
            transfer = access.transfer
            if transfer.address.width == 64 and not access.buffer:
                start = int(machine.executor.evaluate(access.operands)[0].flat[0])
                extent = range(start, start + transfer.size)
                self._accesses.append((len(self._steps), transfer.kind == "load", extent))
        self._steps.append(step)
        self._code = machine.job.steps

    def fault(self, kernel: Kernel, outcome: StrictOutcome) -> tuple[str, int] | None:
        """What is wrong, and the address of the instruction that comes too early."""
        if (code := self._code) is None:
            return None
        target, story = code.target, outcome.story
        barriers = [n for n, step in enumerate(self._steps) if step.action.special == "barrier"]
        if len(barriers) != sum(isinstance(each, Barrier) for each in story):
            barriers = []
        # The waves of a group may share one cache that keeps their order, or be just one wave.
        is_ordered = target.cu_mode or kernel.max_group_size <= target.wave_size
        least = Scope.AGENT if is_ordered else Scope.GROUP
        acquires = _acquires(story, partial(_reads_shared, kernel, outcome))
        sides = (_releases(story), self._unreleased), (acquires, self._unacquired)
        for duties, check in sides:
            for first, by, second, scope in (duty for duty in duties if duty.scope >= least):
                start = self._step_of(first, story)
                if isinstance(second, int):
                    stop = barriers[second] if barriers else None
                else:
                    stop = self._step_of(second, story)
                if start is None or stop is None or start >= stop:
                    continue
                if found := check(start, stop, scope, code):
                    verb = "releases" if check == self._unreleased else "acquires"
                    what = "" if by is first.access else f" `{first.access.source}`"
                    message = f"{found[0]}, though `{by.source}` {verb}{what} first; {found[1]}"
                    return message, self._steps[stop].instruction.address
        return None

    def _step_of(self, touch: Touch, story: Story) -> int | None:
        """The step that carries out an access, if both the IR and the code make just one there."""
        address, is_load = int(touch.addresses[0]), isinstance(touch.access, Load)
        alike = (
            each
            for each in story
            if isinstance(each, Touch) and isinstance(each.access, Load) == is_load
            if 0 <= address - int(each.addresses[0]) < each.access.size
        )
        found = [(n, at) for n, loads, at in self._accesses if loads == is_load and address in at]
        if not len(found) == sum(1 for _ in alike) == 1:
            return None
        # A load may take in bytes that it has no use for.
        return None if is_load and found[0][1].start != address else found[0][0]

    def _place(self, number: int, code: PreparedCode) -> str:
        return code.place(self._steps[number].instruction.address)

    def _unreleased(
        self, start: int, stop: int, scope: Scope, code: PreparedCode
    ) -> tuple[str, str] | None:
        """The fault and its cure, if the write or its write-back may be pending."""
        counters, names = _needs("release", scope, code.target)
        write_backs = [n for n in range(start, stop) if self._steps[n].instruction.name in names]
        faults = (self._pending(n, stop, counters, code) for n in (start, *write_backs[:1]))
        return next(filter(None, faults), None)

    def _unacquired(
        self, start: int, stop: int, scope: Scope, code: PreparedCode
    ) -> tuple[str, str] | None:
        counters, names = _needs("acquire", scope, code.target)
        load, stale = self._steps[stop], f"{self._place(stop, code)} may read a stale line"
        if load.accesses[0].transfer.scalar:  # within a group, nothing need write what it reads
            return (stale, "no acquire reaches the scalar cache") if scope > Scope.GROUP else None
        if not names or any(map(load.instruction.modifiers.get, _CACHE_BITS)):
            return self._pending(start, stop, counters, code)
        stronger = code.target.chip.isa.memory_model.stronger
        enough = {*names, *(stronger[name] for name in names if name in stronger)}
        found = [n for n in range(start, stop) if self._steps[n].instruction.name in enough]
        if not found:
            return stale, f"insert {' and '.join(names)} before it"
        return self._pending(start, found[-1], counters, code)

    def _pending(
        self, start: int, stop: int, counters: set[str], code: PreparedCode
    ) -> tuple[str, str] | None:
        for counter in (event.counter for event in self._steps[start].events):
            if counter in counters and not self._is_awaited(start, stop, counter):
                early, late = self._place(start, code), self._place(stop, code)
                return f"{early} may be pending at {late}", f"insert a wait for {counter} there"
        return None

    def _is_awaited(self, start: int, stop: int, counter: str) -> bool:
        """All events of the counter are taken to end in order, which favours the code."""
        later = 0
        for step in self._steps[start + 1 : stop + 1]:
            if step.awaits.get(counter, capacities(step.target)[counter] - 1) <= later:
                return True
            later += sum(event.counter == counter for event in step.events)
        return False


def _needs(ordering: str, scope: Scope, target: Target) -> tuple[set[str], list[str]]:
    """The counters of global memory that such a fence waits for, and its cache instructions."""
    before, after, _ = requirements(Fence(number=0, ordering=ordering, scope=scope), target)
    counters = {name for item in before if isinstance(item, Wait) for name in item.counters}
    names = [item.name for item in (*before, *after) if isinstance(item, Invalidate)]
    return counters - {target.chip.isa.counters.lds}, names
