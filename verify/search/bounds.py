"""Keeps a bound from being tried where no launch would stay within it."""

from collections.abc import Iterator
from contextlib import suppress

from waveproof.specs.errors import Error
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Atomic, Block, Kernel, Store
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.smt.solver import Undecided, counterexample
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.interpret.interpreter import interpret
from waveproof.verify.refute.launches import Launches
from waveproof.verify.refute.models import Model

_BUDGET = 1_000_000
_MODEST = 64  # arguments tend to be sizes and indices, and buffers are small


def require_launch(goal: Goal, trips: int, wave_size: int) -> None:
    """A bound shows something of a store only if some launch within the bound gets past it."""
    kernel, unrolling = goal.kernel, goal.unrolled(trips)
    if unrolling.is_complete:
        return
    if kernel.shader or kernel.callee:
        raise Failure("unroll", "only a kernel can be launched, to show that a bound is met")
    wanted = {
        number
        for number, block in enumerate(kernel.blocks)
        if number == 0 or any(isinstance(each, Store | Atomic) for each in block.statements)
    }
    for blocks, conditions, last in unrolling.whole_paths:
        if wanted & blocks and _is_launched(unrolling.kernel, conditions, last, wave_size):
            wanted -= blocks
    if wanted:
        name = kernel.blocks[max(wanted)].name
        raise Failure("unroll", f"no launch was found that gets past {name} within {trips} trips")


def _is_launched(tree: Kernel, conditions: tuple[Term, ...], last: Block, wave_size: int) -> bool:
    """Whether a work-item can take this path, in a launch that keeps to the bound throughout."""
    launches = Launches(tree, wave_size)
    for model in _models(conditions):
        with suppress(Error):  # the end of a trip too many is `unreachable`
            if last in interpret(tree, *launches.modelled(model), wave_size=wave_size).visited:
                return True
    return False


def _models(conditions: tuple[Term, ...]) -> Iterator[Model]:
    first_group = [T.eq(root, 0) for root in (*inputs.GROUP_ID, *inputs.ITEM_ID[1:])]
    roots = (term for term in postorder(conditions) if term.op == "var" and term.width > 8)
    for further in ([T.ult(root, _MODEST) for root in roots], []):
        assuming = (*conditions, *first_group, *further)
        try:
            values = counterexample(T.FALSE, assuming, budget=_BUDGET, exact=True)
        except Undecided:
            return
        if values is not None:
            yield {root.name: value for root, value in values.items()}
