"""Where a lane gets to while its bit in exec is off.

The wave may go either way at each branch, since that depends on other lanes. The lane's VGPRs and
scratch memory stay as they are. Scalar instructions still run, so what is known of scalar cells is
carried along, and where paths meet only what they agree on is kept.
"""

from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple

from waveproof.specs.gcn import footprint
from waveproof.specs.gcn.instruction import EXEC
from waveproof.specs.gcn.matrix import BY_MNEMONIC
from waveproof.specs.gcn.meaning import HANDLERS
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.witness import Location
from waveproof.verify.refine.failure import Failure
from waveproof.verify.refine.gcn.code import Code
from waveproof.verify.refine.gcn.execute import execute
from waveproof.verify.refine.gcn.registers import (
    EXEC_MASK,
    SCC_VIEW,
    VIEWS,
    Registers,
    Scalars,
    look_up,
)
from waveproof.verify.refine.roots import Roots

_MAX_DEPTH = 12  # longer computations are of use only to the lanes that are active


@dataclass
class Journey:
    """`wakes` has the scalars where the lane may become active, just before those addresses.

    `passed` has the barriers and cuts on the way. With `question` set, nothing else is complete:
    the answer depends on that truth value, and the caller should ask again for each case.
    """

    wakes: dict[int, Scalars] = field(default_factory=dict)
    ends: list[int] = field(default_factory=list)
    passed: dict[int, None] = field(default_factory=dict)
    question: Term | None = None


class _Stretch(NamedTuple):
    """What instructions up to `last` do, over a variable for each view that they read.

    They end at a branch, a meeting of paths, or a write that may set the lane's bit in exec.
    """

    last: int
    barriers: list[int]
    stale: frozenset[Location]
    writes: list[tuple[Location, Term]]
    exec_bit: Term
    reads: dict[Term, Location]
    order: list[Term]


class _Recorder(Registers):
    """Registers that answer a first read with a variable, and remember what they forget."""

    def __init__(self, code: Code, roots: Roots) -> None:
        super().__init__(code, roots)
        self.reads: dict[Term, Location] = {}
        self.stale: set[int] = set()
        self.note(EXEC_MASK, T.FALSE)

    def view(self, view: Location) -> Term | None:
        found = look_up(self.scalars, view)
        if found is None and (view == SCC_VIEW or view.number not in self.stale):
            found = T.var(f"?{view.kind}{view.number}", 32 if view.kind == "s" else 1)
            self.reads[found] = view
        return found

    def forget(self, cell: int) -> None:
        super().forget(cell)
        self.stale.add(cell)


class Traveller:
    def __init__(self, code: Code, roots: Roots) -> None:
        self._code = code
        self._roots = roots
        self._stretches: dict[int, _Stretch] = {}

    def travel(self, start: int, scalars: Scalars, may_ask: bool) -> Journey:
        journey = Journey()
        waiting = {start: scalars}
        queue = [start]
        while queue:
            address = heappop(queue)
            if queue and queue[0] == address:
                continue
            stretch = self._stretches.get(address) or self._summarize(address)
            journey.passed.update(dict.fromkeys(stretch.barriers))
            if address in self._code.cuts:
                journey.passed[address] = None
            after, bit = _apply(stretch, waiting[address])
            if may_ask and bit is not None and bit.op != "const":
                return Journey(question=bit)
            successors = self._code.successors[stretch.last]
            if not successors and stretch.last not in journey.ends:
                journey.ends.append(stretch.last)
            for successor in successors:
                if bit is not T.FALSE:
                    _meet(journey.wakes, successor, after)
                if bit is not T.TRUE and _meet(waiting, successor, after):
                    heappush(queue, successor)
        return journey

    def _summarize(self, start: int) -> _Stretch:
        code = self._code
        state = _Recorder(code, self._roots)
        address, barriers, bit = start, [], T.FALSE
        while True:
            use = code.uses[address]
            if not self._is_inert(use):
                try:
                    action = execute(
                        state, use.instruction, lambda at: state.junk(8 * at.size), active=False
                    )
                except Failure as failure:
                    failure.address = address
                    raise
                if action.special in ("barrier", "matrix"):
                    barriers.append(address)
                if use.writes & footprint.EXEC_BITS:
                    bit = state.read(EXEC_MASK)
            following = code.successors[address]
            if bit is not T.FALSE or len(following) != 1 or following[0] in code.leaders:
                break
            address = following[0]
        stale = {Location(kind, cell) for cell in state.stale for kind in VIEWS}
        stale.update(state.scalars)
        writes = [
            (view, term)
            for view, term in state.scalars.items()
            if term.depth <= _MAX_DEPTH and view.number not in (EXEC, EXEC + 1)
        ]
        order = postorder([bit, *(term for _, term in writes)])
        stretch = _Stretch(address, barriers, frozenset(stale), writes, bit, state.reads, order)
        self._stretches[start] = stretch
        return stretch

    def _is_inert(self, use: footprint.Footprint) -> bool:
        """A known vector instruction that writes nothing but VGPRs of active lanes."""
        inst = use.instruction
        if inst.name in BY_MNEMONIC:
            return False
        is_vector = inst.name in HANDLERS and not inst.name.startswith("s_")
        return is_vector and not use.writes & self._code.cell_bits and "gds" not in inst.modifiers


def _apply(stretch: _Stretch, before: Scalars) -> tuple[Scalars, Term | None]:
    """The scalars after a stretch, without exec, and the lane's bit in exec if it is known."""
    values: dict[Term, Term | None] = {}
    for term in stretch.order:
        if term.op != "var":
            values[term] = _partly_known(term, [values[arg] for arg in term.args])
        elif term in stretch.reads:
            values[term] = look_up(before, stretch.reads[term])
        else:
            values[term] = None if term.name[0] == "?" else term
    stale = stretch.stale
    after = {view: term for view, term in before.items() if view not in stale}
    for view, term in stretch.writes:
        if (value := values[term]) is not None:
            after[view] = value
    return after, values[stretch.exec_bit]


def _partly_known(term: Term, args: list[Term | None]) -> Term | None:
    known = [arg for arg in args if arg is not None]
    if len(known) == len(args):
        return T.rebuild(term, known)
    decisive = {"and": T.FALSE, "or": T.TRUE}.get(term.op)
    return decisive if decisive in known else None


def _meet(states: dict[int, Scalars], address: int, scalars: Scalars) -> bool:
    """Keep at `address` only what `scalars` agrees with, and say whether that is news."""
    old = states.get(address)
    if old is None:
        states[address] = scalars
        return True
    common = dict(old.items() & scalars.items())
    states[address] = common
    return len(common) < len(old)
