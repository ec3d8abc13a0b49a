"""What the IR promises by having no undefined behaviour, and what a launch promises.

Other compilers rely on `nsw` and its kin. A flag says something only where its poison would reach
an address, a branch or a divisor, so each promise belongs to the block that has such a use.
"""

from collections.abc import Callable
from dataclasses import replace

from waveproof.specs.ir import cfg, inputs
from waveproof.specs.ir.builder import OWN_HABITS, Habits, Reading
from waveproof.specs.ir.program import (
    Access,
    Atomic,
    Intrinsic,
    Kernel,
    Phi,
    Require,
    Statement,
    Store,
)
from waveproof.specs.llvm.lower.function import lower_kernel
from waveproof.specs.llvm.outline import Function, Outline
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.verify.check.refinement.control import ControlFlow
from waveproof.verify.check.refinement.roots import Roots, Substitution
from waveproof.verify.check.refinement.source import Route
from waveproof.verify.check.unaided.algebra.arithmetic import conjuncts
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner


def restated(statement: Statement, value: Callable[[Term], Term]) -> Statement:
    """A copy with other operands."""
    match statement:
        case Require():
            return replace(statement, condition=value(statement.condition))
        case Intrinsic():
            return replace(statement, args=tuple(map(value, statement.args)))
        case Store():
            statement = replace(statement, value=value(statement.value))
        case Atomic():
            expected = statement.expected and value(statement.expected)
            statement = replace(statement, value=value(statement.value), expected=expected)
    if isinstance(statement, Access):
        buffer, arbitrary = tuple(map(value, statement.buffer)), statement.arbitrary
        statement = replace(statement, arbitrary=arbitrary and value(arbitrary))
        return replace(statement, address=value(statement.address), buffer=buffer)
    return replace(statement)


def id_bounds(kernel: Kernel) -> dict[Term, Term]:
    """Each work-item id, without the bits that no allowed size of group can set."""
    sizes = kernel.required_group_size or (kernel.max_group_size,) * 3
    lengths = (min((size - 1).bit_length(), 10) for size in sizes)
    return {
        root: T.zext(T.extract(root, 0, length) if length else T.FALSE, root.width)
        for root, length in zip(inputs.ITEM_ID, lengths, strict=True)
    }


def _within_fences(function: Function) -> Function:
    """Nothing may be regrouped across `arithmetic.fence`, and no term shows where one stands."""
    if not any("@llvm.arithmetic.fence" in line for line in function.lines):
        return function
    lines = (line.replace(" fast ", " nnan ninf nsz arcp contract afn ") for line in function.lines)
    return replace(function, lines=[line.replace(" reassoc ", " ") for line in lines])


def with_terms(
    kernel: Kernel, value: Callable[[Term], Term], kept: Callable[[Statement], list[Statement]]
) -> Kernel:
    """A copy with the `value` of each term, and with what is `kept` of each statement."""
    blocks = [
        replace(
            block,
            phis=[Phi(p.result, {n: value(v) for n, v in p.incoming.items()}) for p in block.phis],
            statements=[new for statement in block.statements for new in kept(statement)],
            condition=block.condition and value(block.condition),
        )
        for block in kernel.blocks
    ]
    sources = {value(term): line for term, line in reversed(kernel.sources.items())}
    return replace(kernel, blocks=blocks, homes={}, sources=sources)


def with_promises(outline: Outline, name: str, habits: Habits = OWN_HABITS) -> Kernel:
    """The kernel with a `Require` statement for each thing that it certainly promises."""
    function = next(each for each in outline.functions.values() if each.name == name)
    tracked = lower_kernel(outline, _within_fences(function), Reading.PROMISES, habits)
    value = Substitution(Roots(), id_bounds(tracked))

    def kept(statement: Statement) -> list[Statement]:
        if isinstance(statement, Atomic) and statement.may_be_private and not tracked.has_stack:
            is_shared = T.ne(T.extract(value(statement.address), 32, 32), inputs.PRIVATE_APERTURE)
            promise = Require(number=statement.number, condition=is_shared, reason="no object")
            return [promise, restated(statement, value)]
        if not isinstance(statement, Require):
            return [restated(statement, value)]
        parts = map(value, conjuncts([statement.condition]))
        return [replace(statement, condition=part) for part in parts if part.op != "const"]

    kernel = with_terms(tracked, value, kept)
    cfg.tidy(kernel, assume_defined=True, keeps_loads=True)
    return kernel


def apart(kernel: Kernel) -> tuple[Kernel, list[list[Term]]]:
    """The kernel without its `Require` statements, and their conditions by block."""
    promises = [
        list(dict.fromkeys(s.condition for s in block.statements if isinstance(s, Require)))
        for block in kernel.blocks
    ]
    blocks = [
        replace(block, statements=[s for s in block.statements if not isinstance(s, Require)])
        for block in kernel.blocks
    ]
    return replace(kernel, blocks=blocks), promises


class Promises:
    """Adds to a route's conditions what is promised on it. `made` has the promises by block."""

    def __init__(self, made: list[list[Term]], reasoner: Reasoner) -> None:
        self._made, self._reasoner = made, reasoner
        self._inheritances: dict[int, list[Term]] = {}

    def __call__(self, route: Route) -> Route:
        inherited = self._inherited(route.source.control, route.blocks[0])
        made = (each for block in route.blocks for each in self._made[block])
        promises = list(map(route.value, (*inherited, *made)))
        if not promises:
            return route
        return replace(route, conditions=(*route.conditions, self._reasoner.promise(promises)))

    def _inherited(self, control: ControlFlow, start: int) -> list[Term]:
        """What held in the blocks that dominate `start`, and on the only edges into them.

        No root of such a term is defined again on the way from there to `start`.
        """
        if start not in self._inheritances:
            above = (
                n for n in range(len(self._made)) if n != start and control.dominates(n, start)
            )
            promises = [each for number in above for each in self._made[number]]
            self._inheritances[start] = promises + branches_to(control, start)
        return self._inheritances[start]


def branches_to(control: ControlFlow, start: int) -> list[Term]:
    """The conditions of the edges that every path to `start` takes."""
    found = []
    for number, before in enumerate(control.predecessors):
        if len(before) == 1 and control.dominates(number, start):
            block = control.blocks[before[0]]
            if block.condition is not None and len(block.successors) == 2:
                found.append(T.xor(block.condition, block.successors.index(number)))
    return found
