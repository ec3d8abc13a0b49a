"""Check that nothing is used, or overwritten, while a memory instruction may still need it.

The state at an instruction has, for each counter, the streams that may be pending on it and each
access that may still hold registers, with the fewest younger events of its stream on any path. A
wait for N ends an access that has at least N younger ones, if the counter is in order. After a
finding the missing wait is taken as present, so that one fault is reported once.

Writes to LDS are followed as if they had a register. Which addresses they reach is not seen here,
so they give only warnings. Other dependencies through memory need the IR.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from heapq import heappop, heappush
from typing import NamedTuple

from waveproof.specs.gcn.encoding.remembering import MOST_REMEMBERED
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.counters import capacities, show_waits
from waveproof.specs.gcn.timing.events import (
    COUNTERS,
    RAISES_A_COUNTER,
    UNORDERED,
    Event,
    are_local,
    awaited,
    events,
    finish_in_order,
    is_ordered,
    write_port,
)
from waveproof.specs.gcn.timing.footprint import Footprint, register_name
from waveproof.verify.check.legality.lds_order import accesses_lds, fills_lds
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.legality.report import Report

_MATTERS = RAISES_A_COUNTER | F.WAIT | F.INTERPOLATES | F.BARRIER
_LDS_FILL, _LDS_STORE = 1 << F.NOT_A_REGISTER, 2 << F.NOT_A_REGISTER


class _Access(NamedTuple):
    """With a `doubt`, it has most likely ended, though not by LLVM's rules."""

    address: int
    stream: int
    results: int
    sources: int
    is_half: bool = False
    doubt: str = ""


class _Fault(NamedTuple):
    """`use` comes too soon after `access`, or after anything if that is None."""

    rule: str
    use: Footprint
    access: _Access | None
    clash: int
    fixes: dict[str, int]
    doubt: str = ""


@dataclass(slots=True)
class _InFlight:
    """The accesses that may be pending at one place.

    `streams` has a key for each counter that may be above zero. `is_maintaining` says that an
    instruction on a cache, which may or may not count, has not been waited for.
    """

    streams: dict[str, int] = field(default_factory=dict)
    younger: dict[str, dict[_Access, int]] = field(default_factory=dict)  # for the same counters
    results: int = 0
    sources: int = 0
    idle: frozenset[str] = COUNTERS
    is_maintaining: bool = False

    def copy(self) -> "_InFlight":
        younger = {counter: accesses.copy() for counter, accesses in self.younger.items()}
        streams = self.streams.copy()
        return _InFlight(
            streams, younger, self.results, self.sources, self.idle, self.is_maintaining
        )

    def absorb(self, other: "_InFlight") -> bool:
        """Allow for all that `other` allows for, and say whether that is news."""
        grew = other.is_maintaining and not self.is_maintaining
        for counter, streams in other.streams.items():
            if streams & ~self.streams.get(counter, 0):
                self.streams[counter] = streams | self.streams.get(counter, 0)
                grew = True
            mine = self.younger.setdefault(counter, {})
            for access, count in other.younger[counter].items():
                if access not in mine or count < mine[access]:
                    mine[access] = count
                    grew = True
        self.results |= other.results
        self.sources |= other.sources
        self.idle &= other.idle
        self.is_maintaining |= other.is_maintaining
        return grew

    def issue(self, counter: str, new: _Access) -> None:
        stream = new.stream
        self.streams[counter] = stream | self.streams.get(counter, 0)
        # An access whose registers are all taken over by a younger one needs no more watching.
        kept = -1 if new.is_half else ~new.results
        ordered = 0 if stream == UNORDERED else stream
        self.younger[counter] = {
            access: count + (access.stream == ordered)
            for access, count in self.younger.get(counter, {}).items()
            if access.sources or access.results & kept
        }
        if new.results or new.sources:
            self.younger[counter][new] = 0
            self.results |= new.results
            self.sources |= new.sources
        if counter in self.idle:
            self.idle -= {counter}

    def wait(self, counter: str, count: int) -> None:
        if counter in self.idle:
            return
        if count == 0:
            del self.streams[counter], self.younger[counter]
            self.idle |= {counter}
            self._gather()
        else:
            self.end(
                counter, count, "" if is_ordered(self.streams[counter]) else "beside-scalar-load"
            )

    def end(self, counter: str, count: int, doubt: str) -> None:
        """End the accesses that have so many younger ones, or with a `doubt` only mark them."""
        before = self.younger[counter]
        if not before or max(before.values()) < count:
            return
        after = self.younger[counter] = {}
        for access, younger in before.items():
            if younger < count:
                after[access] = min(younger, after.get(access, younger))
            elif doubt:
                marked = access if access.doubt else access._replace(doubt=doubt)
                after[marked] = min(younger, after.get(marked, younger))
        self._gather()

    def _gather(self) -> None:
        self.results = self.sources = 0
        for accesses in self.younger.values():
            for access in accesses:
                self.results |= access.results
                self.sources |= access.sources


def check_waits(
    paths: Paths, target: Target, report: Report, watches_lds: bool = False, is_called: bool = False
) -> dict[int, frozenset[str]]:
    """Also returns the counters that are certainly zero after each instruction.

    Code that `is_called` may start with its caller's stores pending.
    """
    checker, at_entry = _WaitChecker(paths, target, watches_lds), _InFlight()
    if is_called:
        at_entry.issue(target.chip.isa.counters.vector_store, _Access(paths.entry, UNORDERED, 0, 0))
    warned = set()
    for fault in checker.run(at_entry):
        if not fault.clash & (_LDS_FILL | _LDS_STORE):
            _report(fault, paths, report)
        elif fault.access and (fault.rule, fault.access.address) not in warned:
            warned.add((fault.rule, fault.access.address))
            _warn_of_lds(fault, paths.code[fault.access.address], report)
    # A function's waits may be for the accesses of another caller.
    for address, is_needless in sorted(checker.needless.items()):
        if is_needless and not (paths.returns or paths.calls):
            wait = report.text(paths.code[address].instruction)
            report.note("needless-wait", f"nothing can be pending at {wait}; remove it", address)
    return checker.idle


def _remedy(fault: _Fault, report: Report) -> str:
    return f"insert {show_waits(fault.fixes, report.target)} before it"


def _report(fault: _Fault, paths: Paths, report: Report) -> None:
    later = fault.use.instruction
    problem = "needs every counter at zero"
    if fault.access:
        verb = "reads" if fault.rule == "use-before-wait" else "overwrites"
        earlier = report.cite(paths.code[fault.access.address].instruction)
        problem = f"{verb} {register_name(fault.clash)} while {earlier} may still be pending"
    message = f"{report.cite(later)} {problem}; {_remedy(fault, report)}"
    if fault.doubt:
        report.doubted(fault.doubt, message, later.address, fault.rule)
    else:
        report.add(fault.rule, message, later.address)


def _warn_of_lds(fault: _Fault, write: Footprint, report: Report) -> None:
    later = fault.use.instruction
    what = "a load into LDS" if fault.clash & _LDS_FILL else "a store to LDS"
    where, harm = "a read of LDS", "the two can meet"
    if fault.rule == "lds-past-barrier":
        where, harm = "a barrier", "another wave reads that place before the next barrier"
    message = (
        f"{report.cite(write.instruction)} may still be pending at {report.cite(later)}; "
        f"if {harm}, {_remedy(fault, report)}"
    )
    report.suspect(fault.rule, message, later.address, f"{what} may be pending at {where}")


@lru_cache(MOST_REMEMBERED)
def _timing(use: Footprint, target: Target) -> tuple[dict[str, int], tuple[Event, ...]]:
    counts = awaited(use.instruction, target) if use.kinds & (F.WAIT | F.INTERPOLATES) else {}
    return counts, events(use, target)


class _WaitChecker:
    def __init__(self, paths: Paths, target: Target, watches_lds: bool) -> None:
        self.paths = paths
        self.target = target
        self.watches_lds = watches_lds
        self.capacities = capacities(target)
        self.doubt_when_full = "" if target.has(Feature.FULL_COUNTER_STALLS) else "full-counter"
        self.faults: list[_Fault] = []
        self.needless: dict[int, bool] = {}
        self.idle: dict[int, frozenset[str]] = {}

    def run(self, at_entry: _InFlight) -> list[_Fault]:
        joins, idle = self.paths.joins(), self.idle
        code, successors = self.paths.code, self.paths.successors
        at_join = {self.paths.entry: at_entry}
        faults_from: dict[int, list[_Fault]] = {}
        queue = [self.paths.entry] if self.paths.code else []
        while queue:
            start = heappop(queue)
            if start in queue[:1]:
                continue
            state = at_join[start].copy()
            self.faults = faults_from[start] = []  # only the last visit has seen every path
            address = start
            while True:
                use = code[address]
                if (
                    use.kinds & _MATTERS
                    or (use.reads | use.writes) & state.results
                    or state.sources
                ):
                    self._step(use, state)
                idle[address], following = state.idle, successors[address]
                if len(following) != 1 or (address := following[0]) in joins:
                    break
            for successor in following:
                if successor not in at_join:
                    at_join[successor] = state.copy()
                elif not at_join[successor].absorb(state):
                    continue
                heappush(queue, successor)
        return [fault for start in sorted(faults_from) for fault in faults_from[start]]

    def _step(self, use: Footprint, state: _InFlight) -> None:
        counts, raised = _timing(use.original or use, self.target)
        if counts:
            self._wait(use, counts, state)
        for event in raised:
            # The instruction cannot issue until there is room.
            if event.stream != UNORDERED and event.counter in state.younger:
                most = self.capacities[event.counter] - 1
                state.end(event.counter, most, self.doubt_when_full)
        if (use.reads | use.writes) & state.results or use.writes & state.sources:
            self._check_registers(use, state)
        if raised:
            self._issue(use, raised, state)
        elif use.kinds & F.VMEM:
            state.is_maintaining = True
        elif use.kinds & F.BARRIER:
            self._check_barrier(use, state)

    def _wait(self, use: Footprint, counts: dict[str, int], state: _InFlight) -> None:
        if use.kinds & F.WAIT:
            # With a write to LDS in flight, the wait may have been meant for that.
            may_order = state.is_maintaining or state.results & (_LDS_FILL | _LDS_STORE)
            self.needless[use.instruction.address] = state.idle.issuperset(counts) and not may_order
        if counts.get(self.target.chip.isa.counters.vector_load) == 0:
            state.is_maintaining = False
        for counter, count in counts.items():
            state.wait(counter, count)

    def _issue(self, use: Footprint, raised: tuple[Event, ...], state: _InFlight) -> None:
        in_lds = 0
        if self.watches_lds and accesses_lds(use):
            if use.writes and state.results & _LDS_FILL:
                self._suspect("lds-before-wait", _LDS_FILL, use, state)
            in_lds = 0 if Trait.LOAD in use.traits else _LDS_STORE
        elif self.watches_lds and fills_lds(use):
            in_lds = _LDS_FILL
        address, is_half = use.instruction.address, bool(use.halves and use.writes)
        for counter, stream, results, sources in raised:
            state.issue(counter, _Access(address, stream, results | in_lds, sources, is_half))

    def _enough(self, counter: str, younger: int, state: _InFlight) -> int:
        """The weakest wait that certainly ends an access."""
        is_counted = is_ordered(state.streams[counter])
        return min(younger, self.capacities[counter] - 1) if is_counted else 0

    def _suspect(self, rule: str, writes: int, use: Footprint, state: _InFlight) -> None:
        for counter, accesses in state.younger.items():
            for access, younger in accesses.items():
                if access.results & writes and not access.doubt:
                    fixes = {counter: self._enough(counter, younger, state)}
                    self.faults.append(_Fault(rule, use, access, access.results & writes, fixes))

    def _check_registers(self, use: Footprint, state: _InFlight) -> None:
        fixes: dict[str, int] = {}
        culprits = []
        for counter, accesses in state.younger.items():
            for access, younger in accesses.items():
                if not (
                    use.reads & access.results or use.writes & (access.results | access.sources)
                ):
                    continue
                read, written, doubt = self._clashes(use, access, counter)
                if read or written:
                    count = self._enough(counter, younger, state)
                    fixes[counter] = min(count, fixes.get(counter, count))
                    culprits.append((doubt, not read, younger, access, read or written, counter))
        if not culprits:
            return
        doubt, overwrites, _, access, clash, _ = min(culprits)
        rule = "overwrite-before-wait" if overwrites else "use-before-wait"
        self.faults.append(_Fault(rule, use, access, clash, fixes, doubt))
        if not doubt:
            for counter, count in fixes.items():
                state.wait(counter, count)
            return
        # A mere warning must hide no firm fault, so it ends nothing that is surely pending.
        for *_, access, _, counter in culprits:
            if access.doubt:
                del state.younger[counter][access]

    def _clashes(self, use: Footprint, access: _Access, counter: str) -> tuple[int, int, str]:
        """The registers that are read too soon, those that are written, and any doubt of that."""
        earlier = self.paths.code[access.address]
        read, written = use.reads & access.results, use.writes & (access.results | access.sources)
        doubt = access.doubt
        if finish_in_order(earlier, use, self.target):
            # A load of one half may disturb the other, but not for accesses that stay in order.
            read &= F.sharing_a_half(earlier.written_halves(), use.read_halves())
            written &= F.sharing_a_half(earlier.written_halves(), use.written_halves())
            if not are_local(earlier, use):
                written = 0
            elif not read:
                doubt = doubt or "lds-over-lds"
        elif earlier.kinds & F.FLAT and not (read or earlier.halves or use.halves):
            counters = self.target.chip.isa.counters
            is_in_order = write_port(use) == "plain" and "plain" in counters.ordered_ports
            if is_in_order and counter == counters.vector_load:
                doubt = doubt or "load-over-flat"
        return read, written, doubt

    def _check_barrier(self, use: Footprint, state: _InFlight) -> None:
        if self.target.chip.isa.barrier.drained and state.streams:
            fixes = dict.fromkeys(state.streams, 0)
            self.faults.append(_Fault("barrier-before-wait", use, None, 0, fixes))
            for counter in fixes:
                state.wait(counter, 0)
        if state.results & (_LDS_FILL | _LDS_STORE):
            self._suspect("lds-past-barrier", _LDS_FILL | _LDS_STORE, use, state)
