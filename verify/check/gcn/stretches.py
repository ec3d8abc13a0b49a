"""What straight runs of code do to the scalar cells, as a lane that is parked sees it."""

from typing import NamedTuple

from waveproof.specs.gcn.isa.instruction import EXEC
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning import HANDLERS
from waveproof.specs.gcn.timing import footprint
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.witness import Location
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.execute import execute
from waveproof.verify.check.gcn.registers import (
    EXEC_MASK,
    SCC_VIEW,
    VIEWS,
    Registers,
    Scalars,
    look_up,
)
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.roots import Roots

_MAX_DEPTH = 12  # longer computations are of use only to the lanes that are active


class Stretch(NamedTuple):
    """What instructions up to `last` do, over a variable for each view that they read.

    They end at a branch, a meeting of paths, or a write that may set the lane's bit in exec.
    """

    last: int
    successors: tuple[int, ...]
    passed: tuple[int, ...]  # barriers and collectives, and if the code has any, cuts
    stale: frozenset[Location]
    writes: list[tuple[Location, Term]]
    exec_bit: Term
    reads: dict[Term, Location]
    order: list[Term]
    written: int  # the registers, as in a footprint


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


class Stretches:
    """Summarises each stretch of the code once, for all parked lanes."""

    def __init__(self, code: Code, roots: Roots, collectives: frozenset[int]) -> None:
        self._code, self._collectives = code, collectives
        self._roots = roots
        self._known: dict[int, Stretch] = {}
        names = {inst.name for inst in code.instructions.values()}
        self._has_barrier = bool(collectives) or any(has_trait(n, Trait.BARRIER) for n in names)

    def at(self, start: int) -> Stretch:
        if start not in self._known:
            self._known[start] = self._summarize(start)
        return self._known[start]

    def _summarize(self, start: int) -> Stretch:
        code = self._code
        state = _Recorder(code, self._roots)
        address, barriers, bit, written = start, [], T.FALSE, 0
        while True:
            use = code.uses[address]
            written |= use.writes
            if not self._is_inert(use):
                try:
                    action = execute(
                        state, use.instruction, lambda at: state.junk(8 * at.size), active=False
                    )
                except Failure as failure:
                    failure.address = address
                    raise
                if action.special == "barrier" or address in self._collectives:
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
        is_cut = self._has_barrier and start in code.cuts
        passed = (*barriers, start) if is_cut else tuple(barriers)
        successors = code.successors[address]
        return Stretch(
            address, successors, passed, frozenset(stale), writes, bit, state.reads, order, written
        )

    def _is_inert(self, use: footprint.Footprint) -> bool:
        """A known vector instruction that writes nothing but VGPRs of active lanes."""
        inst = use.instruction
        if inst.address in self._collectives:
            return False
        is_vector = inst.name in HANDLERS and not has_trait(inst.name, Trait.SCALAR)
        return is_vector and not use.writes & self._code.cell_bits and "gds" not in inst.modifiers


def apply(stretch: Stretch, before: Scalars) -> tuple[Scalars, Term | None]:
    """The scalars after a stretch, without exec, and the lane's bit in exec if it is known."""
    values: dict[Term, Term | None] = {}
    for term in stretch.order:
        if term.op != "var":
            values[term] = _partly_known(term, [values[arg] for arg in term.args])
        elif term in stretch.reads:
            values[term] = look_up(before, stretch.reads[term])
        else:
            values[term] = None if term.name[0] == "?" else term
    after = before.copy()
    for view in stretch.stale:
        after.pop(view, None)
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
