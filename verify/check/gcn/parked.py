"""Where a lane gets to while its bit in exec is off.

The wave may go either way at each branch, since that depends on other lanes. The lane's VGPRs and
scratch memory stay as they are. Scalar instructions still run, so what is known of scalar cells is
carried along, and where paths meet only what they agree on is kept.

In a deep nest, each lane would pass through all the levels below its own. A **shortcut** is code
in which no parked lane wakes, whatever the scalars hold. It is found once and serves all lanes.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Location
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.registers import Scalars
from waveproof.verify.check.gcn.stretches import Stretch, Stretches, apply
from waveproof.verify.check.refinement.equality import Prover
from waveproof.verify.check.refinement.failure import Failure

_LONG = 32  # stretches. A shorter way is followed exactly, since a shortcut forgets more.
_STEPS_A_UNIT = 2  # of the budget
_MAX_SEARCH = 32


@dataclass
class Reachable:
    """Where a parked lane may get to.

    `wakes` has the scalars where the lane may become active, just before those addresses. `passed`
    and `written` are as in a stretch. With `question` set, nothing else is complete: the answer
    depends on that truth value, and the caller should ask again for each case.
    """

    wakes: dict[int, Scalars] = field(default_factory=dict)
    ends: list[int] = field(default_factory=list)
    passed: dict[int, None] = field(default_factory=dict)
    written: int = 0
    question: Term | None = None


class _Shortcut(NamedTuple):
    """Every way on leads to `goal`. `changed` has a bit for each view that may change before."""

    goal: int
    length: int
    changed: int
    passed: frozenset[int]


class _Frontier:
    """The addresses that are yet to be followed, lowest first, and what is known at each."""

    def __init__(self, start: int, scalars: Scalars) -> None:
        self.pending = {start}
        self._known = {start: scalars}
        self._queue = [start]

    def pop(self) -> tuple[int, Scalars]:
        self.pending.remove(address := heappop(self._queue))
        return address, self._known[address]

    def add(self, address: int, scalars: Scalars) -> None:
        if _meet(self._known, address, scalars) and address not in self.pending:
            self.pending.add(address)
            heappush(self._queue, address)


class ParkedAnalysis:
    """Follows the wave from where a lane is parked to where it may wake."""

    def __init__(self, code: Code, prover: Prover, collectives: frozenset[int]) -> None:
        self.takes_shortcuts = self.took_shortcut = False
        self._code, self._spend = code, prover.spend
        self._stretches = Stretches(code, prover.roots, collectives)
        self._has_searched = False
        self._shortcuts: dict[int, _Shortcut] = {}
        self._bits: dict[Location, int] = {}

    def reach(self, start: int, scalars: Scalars, may_ask: bool) -> Reachable:
        reachable, frontier = Reachable(), _Frontier(start, scalars)
        steps = 0
        while frontier.pending:
            address, before = frontier.pop()
            self._spend(steps % _STEPS_A_UNIT == 0)
            if (steps := steps + 1) > _LONG and not self._has_searched:
                self._find_shortcuts()
            shortcut = self._shortcuts.get(address)
            if self.takes_shortcuts and shortcut and shortcut.length > _LONG:
                self.took_shortcut, reachable.written = True, -1
                reachable.passed.update(dict.fromkeys(sorted(shortcut.passed)))
                frontier.add(shortcut.goal, self._after(shortcut, before))
                continue
            stretch = self._stretches.at(address)
            reachable.passed.update(dict.fromkeys(stretch.passed))
            reachable.written |= stretch.written
            after, bit = apply(stretch, before)
            if may_ask and bit is not None and bit.op != "const":
                return Reachable(question=bit)
            if not stretch.successors and stretch.last not in reachable.ends:
                reachable.ends.append(stretch.last)
            for successor in stretch.successors:
                if bit is not T.FALSE:
                    _meet(reachable.wakes, successor, after)
                if bit is not T.TRUE:
                    frontier.add(successor, after)
        return reachable

    def _find_shortcuts(self) -> None:
        """From the last address back, so that each search can use those inside its own."""
        self._has_searched = True
        for start in sorted(self._code.leaders & self._code.instructions.keys(), reverse=True):
            with suppress(Failure):  # a lane that comes this way will meet it again
                self._search(start)

    def _search(self, start: int) -> None:
        """Follow the wave knowing nothing, and keep the last place through which all ways lead."""
        frontier = _Frontier(start, {})
        length, changed, passed = 0, 0, frozenset[int]()
        for _ in range(_MAX_SEARCH):
            if not frontier.pending:
                return
            address, before = frontier.pop()
            if address > start and not frontier.pending:
                self._shortcuts[start] = _Shortcut(address, length, changed, passed)
            if address > start and (inner := self._shortcuts.get(address)):
                frontier.add(inner.goal, self._after(inner, before))
                length, changed = length + inner.length, changed | inner.changed
                passed |= inner.passed
                continue
            stretch = self._stretches.at(address)
            after, bit = apply(stretch, before)
            if bit is not T.FALSE or not stretch.successors:
                return
            for successor in stretch.successors:
                frontier.add(successor, after)
            length, changed = length + 1, changed | self._changed_by(stretch)
            passed = passed.union(stretch.passed)

    def _changed_by(self, stretch: Stretch) -> int:
        kept = {view for view, term in stretch.writes if stretch.reads.get(term) == view}
        changed = 0
        for view in stretch.stale - kept:
            changed |= self._bits.setdefault(view, 1 << len(self._bits))
        return changed

    def _after(self, shortcut: _Shortcut, before: Scalars) -> Scalars:
        bit, changed = self._bits.get, shortcut.changed
        return {view: term for view, term in before.items() if not bit(view, 0) & changed}


def _meet(states: dict[int, Scalars], address: int, scalars: Scalars) -> bool:
    """Keep at `address` only what `scalars` agrees with, and say whether that is news."""
    old = states.get(address)
    if old is None:
        states[address] = scalars
        return True
    common = old.copy()
    for view, _ in old.items() ^ scalars.items():
        common.pop(view, None)
    states[address] = common
    return len(common) < len(old)
