"""Check that nothing is used, or overwritten, while a memory instruction may still need it.

The state at an instruction has, for each counter, the streams that may be pending on it and each
access that may still hold registers, with the fewest younger events on any path. A wait for N
ends an access that has at least N younger ones, if the counter is in order. After a finding the
missing wait is taken as present, so that one fault is reported once.

Dependencies through memory are not seen here: only the IR can say which of them matter.
"""

from heapq import heappop, heappush
from typing import NamedTuple

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.events import (
    COUNTERS,
    RAISES_A_COUNTER,
    awaited,
    events,
    is_ordered,
    largest_counts,
    write_port,
)
from waveproof.specs.gcn.timing.footprint import Footprint, register_name
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.legality.report import Report

_ALL_COUNTERS = frozenset(COUNTERS)


class _Access(NamedTuple):
    address: int
    results: int
    sources: int


class _InFlight:
    """The accesses that may be pending at one place.

    `streams` has a key for each counter that may be above zero.
    """

    def __init__(self) -> None:
        self.streams: dict[str, int] = {}
        self.younger: dict[str, dict[_Access, int]] = {counter: {} for counter in COUNTERS}
        self.results = self.sources = 0
        self.idle = _ALL_COUNTERS

    def absorb(self, other: "_InFlight") -> bool:
        """Allow for all that `other` allows for, and say whether that is news."""
        grew = False
        for counter, streams in other.streams.items():
            if streams & ~self.streams.get(counter, 0):
                self.streams[counter] = streams | self.streams.get(counter, 0)
                grew = True
            mine = self.younger[counter]
            for access, count in other.younger[counter].items():
                if access not in mine or count < mine[access]:
                    mine[access] = count
                    grew = True
        self.results |= other.results
        self.sources |= other.sources
        self.idle &= other.idle
        return grew

    def issue(self, use: Footprint, target: Target) -> None:
        for counter, stream, results, sources in events(use, target):
            self.streams[counter] = stream | self.streams.get(counter, 0)
            # An access whose registers are all taken over by a younger one needs no more watching.
            self.younger[counter] = {
                access: count + 1
                for access, count in self.younger[counter].items()
                if access.sources or access.results & ~results
            }
            if results or sources:
                self.younger[counter][_Access(use.instruction.address, results, sources)] = 0
            self.results |= results
            self.sources |= sources
            if counter in self.idle:
                self.idle -= {counter}

    def wait(self, counter: str, count: int) -> None:
        if count == 0:
            self.streams.pop(counter, None)
            self.idle |= {counter}
        elif not is_ordered(self.streams.get(counter, 0)):
            return
        self.younger[counter] = {a: n for a, n in self.younger[counter].items() if n < count}
        self.results = self.sources = 0
        for accesses in self.younger.values():
            for access in accesses:
                self.results |= access.results
                self.sources |= access.sources


def check_waits(paths: Paths, target: Target, report: Report) -> dict[int, frozenset[str]]:
    """Also returns the counters that are certainly zero after each instruction."""
    checker = _WaitChecker(paths, target, report)
    checker.run()
    for rule, message, address in checker.faults:
        report.add(rule, message, address)
    for address, is_needless in sorted(checker.needless.items()):
        if is_needless and not (paths.returns and address == paths.entry):  # a caller's accesses
            wait = report.cite(paths.code[address].instruction)
            report.note("needless-wait", f"nothing can be pending at {wait}; remove it", address)
    return checker.idle


class _WaitChecker:
    def __init__(self, paths: Paths, target: Target, report: Report) -> None:
        self.paths = paths
        self.target = target
        self.report = report
        self.faults: list[tuple[str, str, int]] = []
        self.needless: dict[int, bool] = {}
        self.idle: dict[int, frozenset[str]] = {}

    def run(self) -> None:
        joins = self.paths.joins()
        at_join = {self.paths.entry: _InFlight()}
        faults_from: dict[int, list[tuple[str, str, int]]] = {}
        queue = [self.paths.entry] if self.paths.code else []
        while queue:
            start = heappop(queue)
            if start in queue[:1]:
                continue
            state = _InFlight()
            state.absorb(at_join[start])
            self.faults = faults_from[start] = []  # only the last visit has seen every path
            following: tuple[int, ...] = (start,)
            while True:
                address = following[0]
                self._step(self.paths.code[address], state)
                self.idle[address] = state.idle
                following = self.paths.successors[address]
                if len(following) != 1 or following[0] in joins:
                    break
            for successor in following:
                is_new = successor not in at_join
                if at_join.setdefault(successor, _InFlight()).absorb(state) or is_new:
                    heappush(queue, successor)
        self.faults = [fault for start in sorted(faults_from) for fault in faults_from[start]]

    def _step(self, use: Footprint, state: _InFlight) -> None:
        instruction = use.instruction
        if use.kinds & F.WAIT or Trait.INTERPOLATES in use.traits:
            counts = awaited(instruction, self.target)
            if use.kinds & F.WAIT and counts:
                self.needless[instruction.address] = state.idle.issuperset(counts)
            for counter, count in counts.items():
                state.wait(counter, count)
        if (use.reads | use.writes) & state.results or use.writes & state.sources:
            self._check_registers(use, state)
        if use.kinds & RAISES_A_COUNTER:
            state.issue(use, self.target)
        elif self.target.chip.isa.barrier.drained and Trait.BARRIER in use.traits:
            self._check_barrier(use, state)

    def _check_registers(self, use: Footprint, state: _InFlight) -> None:
        port = write_port(use)
        fixes: dict[str, int] = {}
        culprits = []
        for counter, accesses in state.younger.items():
            for access, younger in accesses.items():
                is_read = bool(use.reads & access.results)
                clash = use.reads & access.results or use.writes & (access.results | access.sources)
                if not clash:
                    continue
                earlier = self.paths.code[access.address]
                if is_read or not port or port != write_port(earlier):
                    count = younger if is_ordered(state.streams[counter]) else 0
                    largest = largest_counts(self.target)[counter]
                    fixes[counter] = min(count, fixes.get(counter, largest))
                    culprits.append((not is_read, younger, access.address, clash))
        if not culprits:
            return
        overwrites, _, address, clash = min(culprits)
        cite = self.report.cite
        rule, verb = ("overwrite", "overwrites") if overwrites else ("use", "reads")
        problem = (
            f"{cite(use.instruction)} {verb} {register_name(clash)} while "
            f"{cite(self.paths.code[address].instruction)} may still be pending"
        )
        self._fault(f"{rule}-before-wait", problem, use, fixes, state)

    def _check_barrier(self, use: Footprint, state: _InFlight) -> None:
        if state.streams:
            problem = f"{self.report.cite(use.instruction)} needs every counter at zero"
            self._fault("barrier-before-wait", problem, use, dict.fromkeys(state.streams, 0), state)

    def _fault(
        self, rule: str, problem: str, use: Footprint, fixes: dict[str, int], state: _InFlight
    ) -> None:
        wait = " ".join(f"{counter}({fixes[counter]})" for counter in COUNTERS if counter in fixes)
        message = f"{problem}; insert `s_waitcnt {wait}` before it"
        self.faults.append((rule, message, use.instruction.address))
        for counter, count in fixes.items():
            state.wait(counter, count)
