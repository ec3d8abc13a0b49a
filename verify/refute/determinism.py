"""Running the IR only where it allows one outcome, so that any other outcome is a fault.

The interpreter already knows poison and undefined behaviour. This adds races, promises about
aliasing, and what floats leave open: NaN payloads, flushing, fusing, approximation and the sign of
a minimum of zeros.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.ir.builder import Reading
from waveproof.specs.ir.program import Access, Intrinsic, Kernel, Load, Require, Space, Statement
from waveproof.specs.llvm.lower.function import lower_kernel
from waveproof.specs.llvm.outline import Outline
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes, function_of
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.operations import FLUSH, FLUSH_RESULT, OPERATIONS
from waveproof.verify.check.refinement.layout import region
from waveproof.verify.interpret.compare import Inputs
from waveproof.verify.interpret.interpreter import _Run as Run
from waveproof.verify.interpret.memory import LaunchMemory
from waveproof.verify.interpret.plan import Needs, Plan
from waveproof.verify.sim.grid import Grid
from waveproof.verify.sim.memory import MemoryRequest

MAX_STEPS = 1000  # blocks
_APPROXIMATE = frozenset({"rcp", "rsq", "sqrt", "exp2", "log2", "sin", "cos"})
_UNDOCUMENTED = ("dot2_", "stochastic_")


Computed = list[tuple[Term, Lanes, Lanes]]  # terms in order, with lanes and their values


class Open(Error):
    """The IR allows more than one outcome on these inputs.

    If some `lanes` are to blame, `words` has what they loaded, by argument and index.
    """

    def __init__(self, reason: str, lanes: Lanes | None = None) -> None:
        super().__init__(reason)
        self.lanes = lanes
        self.words: dict[int, Lanes] = {}


def strict_kernel(outline: Outline, name: str) -> Kernel | None:
    """The kernel with all that it leaves open as poison, or None if that cannot be told."""
    function = next(each for each in outline.functions.values() if each.name == name)
    kernel = lower_kernel(outline, function, Reading.STRICT)
    if kernel.unknown or kernel.opaque:
        return None
    # After a branch, which lanes run an intrinsic together is the compiler's choice.
    if len(kernel.blocks) > 1 and any(isinstance(each, Intrinsic) for each in kernel.statements):
        return None
    return kernel


class Touch(NamedTuple):
    access: Access
    lanes: Lanes
    addresses: Lanes


class StrictOutcome(NamedTuple):
    """For each argument that is a buffer, where it was and which of its bytes are poison."""

    args: Sequence[Any]
    addresses: dict[int, int]
    poison: dict[int, Lanes]
    touches: list[Touch]


class _StrictRun(Run):
    """One work-group."""

    touches: list[Touch]  # since the last barrier
    history: list[Touch]  # of global memory
    everything: list[Touch]
    computed: Computed | None

    def request(self, kind: str, access: Access) -> MemoryRequest:
        request = super().request(kind, access)
        reached = request if request.room is None else request.only(request.room > 0)
        if not len(reached.lanes):
            return request
        touch = Touch(access, reached.lanes, reached.addresses)
        self.everything.append(touch)
        if access.space != Space.PRIVATE:
            self.touches.append(touch)
        if region(access.space) in (Space.GLOBAL, Space.FLAT):
            self.history.append(touch)
        return request

    def release(self) -> None:
        self.check_races()
        super().release()

    def check_races(self) -> None:
        """Atomics count too, since their order is open."""
        spaces = {region(touch.access.space) for touch in self.touches}
        if {Space.FLAT, Space.LOCAL} <= spaces and self.batch.launched.sum() > 1:
            raise Open("a flat access may race with one to LDS")
        for is_local in (False, True):
            touches = [t for t in self.touches if (t.access.space == Space.LOCAL) == is_local]
            if touches and _has_race(touches):
                raise Open("two work-items race")
        self.touches = []

    def carry_out(self, statement: Statement) -> list[Lanes]:
        if isinstance(statement, Require):
            self._reject(self.each(statement.condition) == 0, statement.reason)
        return super().carry_out(statement)

    def evaluate(self, needs: Needs) -> None:
        super().evaluate(needs)
        if self.computed is not None:
            terms = (*needs.roots, *(term for term, _ in needs.nodes))
            self.computed += [(term, self.lanes, self.each(term)) for term in terms]
        for term, _ in needs.nodes:
            if OPERATIONS[term.op].is_float:
                for is_open in self._openings(term):
                    self._reject(is_open, f"the result of {term.op} is open")
            elif term.op.startswith(_UNDOCUMENTED):
                raise Open(f"the rounding of {term.op} is open")

    def _reject(self, chosen: Lanes, reason: str) -> None:
        if chosen.any():
            raise Open(reason, self.lanes[np.broadcast_to(chosen, self.lanes.shape)])

    def _openings(self, term: Term) -> Iterator[Lanes]:
        """For each way in which a float operation can be open, the lanes where it is."""
        row, args = OPERATIONS[term.op], [self.values[arg] for arg in term.args]
        if term.op == "fmuladd":
            widths = (term.width, term.width)
            product = function_of("fmul", term.width, term.value, widths)(args[0], args[1])
            split = function_of("fadd", term.width, term.value, widths)(product, args[2])
            yield split != self.values[term]
        elif row.loose or term.op in _APPROXIMATE:
            raise Open(f"the accuracy of {term.op} is open")
        letters = zip((*term.args, term), row.signature.replace(":", ""), strict=True)
        floats = [each for each, letter in letters if letter in "wx"]
        for each in floats[term.op.endswith("itofp") : len(floats) - term.op.startswith("fpto")]:
            form = FORMATS[each.width]
            size = self.values[each] & np.uint64(form.sign - 1)
            if term.value & (FLUSH | FLUSH_RESULT):
                yield (size != 0) & (size < 1 << form.fraction_bits)
            if term.op not in ("fcmp", "fclass"):
                yield size > form.infinity
        if term.op.startswith(("fmin", "fmax")):
            yield (args[0] != args[1]) & ((args[0] | args[1]) == FORMATS[term.width].sign)


def bytes_of(touch: Touch) -> Lanes:
    """A row of addresses for each lane."""
    return touch.addresses[:, None] + np.arange(touch.access.size, dtype=np.uint64)


def _has_race(touches: Sequence[Touch]) -> bool:
    rows = []
    for touch in touches:
        access, lanes, places = touch.access, touch.lanes, bytes_of(touch).ravel()
        is_write = np.full(len(places), not isinstance(access, Load), np.uint64)
        rows.append(np.stack((places, lanes.repeat(access.size).astype(np.uint64), is_write)))
    places, lanes, is_write = np.concatenate(rows, axis=1)
    order = np.argsort(places, kind="stable")
    starts = np.flatnonzero(np.r_[True, np.diff(places[order]) != 0])
    is_shared = np.minimum.reduceat(lanes[order], starts) != np.maximum.reduceat(
        lanes[order], starts
    )
    return bool((is_shared & (np.maximum.reduceat(is_write[order], starts) != 0)).any())


def _check_aliasing(touches: Sequence[Touch]) -> None:
    """Raises `Open` if a load meets a write that the IR says it does not meet."""
    places: dict[Access, list[Lanes]] = {}
    for touch in touches:
        places.setdefault(touch.access, []).append(bytes_of(touch).ravel())
    first_seen = {access: number for number, access in enumerate(places)}
    reached = {access: np.unique(np.concatenate(rows)) for access, rows in places.items()}
    for write in (access for access in reached if not isinstance(access, Load)):
        for other, theirs in reached.items():
            is_apart = _are_promised_apart(write, other, first_seen[write] < first_seen[other])
            if is_apart and np.isin(reached[write], theirs).any():
                raise Open("two accesses meet, against a promise of the IR")


def _are_promised_apart(write: Access, other: Access, write_is_first: bool) -> bool:
    spaces = {region(write.space), region(other.space)}
    if len(spaces) == 2 and Space.FLAT not in spaces:
        return False
    if isinstance(other, Load) and (other.invariant or (other.unclobbered and write_is_first)):
        return True
    if write.padding and (write.padding, write.size) != (other.padding, other.size):
        return True
    classes = {write.alias_class, other.alias_class}
    return len(classes) == 2 and "" not in classes


def copied(args: Sequence[Any]) -> list[Any]:
    return [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]


def only_outcome(
    kernel: Kernel,
    inputs: Inputs,
    wave_size: int,
    computed: Computed | None = None,
    *,
    steps: int = MAX_STEPS,
) -> StrictOutcome:
    """Run one work-group on copies of the buffers. Raises `Error` if no one outcome is due."""
    grid, args = (
        Grid(inputs.global_size, inputs.local_size, inputs.global_offset),
        copied(inputs.args),
    )
    grid.require(kernel.max_group_size, kernel.required_group_size)
    if math.prod(grid.group_size) < kernel.min_group_size:
        raise Open("the work-group is smaller than the IR says that it can be")
    launch = LaunchMemory(kernel, grid, args)
    (batch,) = grid.batches(wave_size)
    run = _StrictRun(kernel, Plan(kernel), launch, batch)
    run.touches, run.history, run.everything, run.computed = [], [], [], computed
    starts = {
        number: next(
            r.start for r in launch.dispatch.memory.regions if np.may_share_memory(r.content, arg)
        )
        for number, arg in enumerate(args)
        if isinstance(arg, np.ndarray)
    }
    try:
        with np.errstate(all="ignore"):
            run.run(steps)
    except Open as error:
        if error.lanes is not None and run.history:
            read = np.concatenate(
                [
                    bytes_of(touch)[np.isin(touch.lanes, error.lanes)].ravel()
                    for touch in run.history
                ]
            )
            for number, start in starts.items():
                words = (read - np.uint64(start)) // 4
                error.words[number] = np.unique(words[words < len(args[number])])
        raise
    run.check_races()
    _check_aliasing(run.everything)
    poison = {n: bits for n, arg in enumerate(args) if (bits := launch.poison_of(arg)) is not None}
    return StrictOutcome(args, starts, poison, run.history)
