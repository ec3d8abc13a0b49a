"""Turning a kernel's control flow into a tree, with loops followed for a number of trips."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import count

from waveproof.specs.ir.program import (
    Access,
    Atomic,
    Barrier,
    Block,
    Collective,
    Intrinsic,
    Kernel,
    Load,
    Statement,
    results,
)
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.verify.check.refinement.control import ControlFlow
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.roots import Roots, Substitution
from waveproof.verify.check.unaided.promises import restated

_MAX_BRANCHES, _MAX_WORK = 120, 6000  # the work counts blocks and statements


@dataclass
class _Path:
    """A path that is being unrolled.

    `trips` counts, by header, those of a loop in which the work-item might have left it.
    """

    into: Block
    previous: int
    block: int
    values: dict[Term, Term]
    trips: dict[int, int]
    could_leave: frozenset[int] = frozenset()
    seen: frozenset[int] = frozenset()
    conditions: tuple[Term, ...] = ()


class Unrolling:
    """A work-item that would start a trip beyond `limit` gets to an `unreachable` block.

    Trips that are certain to happen do not count. `is_complete` says that no path was cut short.
    `whole_paths` has the old blocks, the conditions and the last new block of each path that ends.
    It `splits_a_group` if work-items may reach different copies of one collective or barrier.
    """

    def __init__(self, kernel: Kernel, limit: int) -> None:
        self.is_complete = True
        self.whole_paths: list[tuple[frozenset[int], tuple[Term, ...], Block]] = []
        self._original, self.limit = kernel.blocks, limit
        self._loops = ControlFlow(kernel).loops
        self._roots, self._numbers, self._work = Roots(), count(), 0
        self._collectives: list[tuple[Block, Statement]] = []  # the old ones, and where copies went
        self._blocks = [Block(kernel.blocks[0].name)]
        paths = [_Path(self._blocks[0], 0, 0, {}, {})]
        while paths:
            paths += self._follow(paths.pop())
            if len(self._blocks) > 2 * _MAX_BRANCHES or self._work > _MAX_WORK:
                raise Failure(
                    "unroll", f"with {limit} trips of each loop, there are too many paths"
                )
        copies = Counter(each for block, each in self._collectives if block is not self._blocks[0])
        self.splits_a_group = any(count > 1 for count in copies.values())
        self.kernel = replace(kernel, blocks=self._blocks, homes={}, sources={})

    def _follow(self, path: _Path) -> list[_Path]:
        """Add one block to the path."""
        block = self._original[path.block]
        self._work += 1 + len(block.statements)
        if not self._may_enter(path):
            path.into.unreachable, self.is_complete = True, False
            return []
        before = Substitution(self._roots, path.values)
        values = path.values | {
            phi.result: before(phi.incoming[path.previous]) for phi in block.phis
        }
        numbers = [next(self._numbers) for _ in block.statements]
        for number, statement in zip(numbers, block.statements, strict=True):
            for result in results(statement):
                values[result] = T.var(f"{result.name}.{number}", result.width)
        value = Substitution(self._roots, values)
        for number, statement in zip(numbers, block.statements, strict=True):
            path.into.statements.append(copy := restated(statement, value))
            copy.number = number
            if isinstance(copy, Access):
                copy.row = 0  # each trip's is another
            self._collectives += [(path.into, statement)] * isinstance(
                statement, Collective | Barrier
            )
            if isinstance(copy, Load | Atomic):
                copy.result = values[copy.result]
            elif isinstance(copy, Intrinsic):
                copy.results = tuple(map(values.__getitem__, copy.results))
        path = replace(path, previous=path.block, values=values, seen=path.seen | {path.block})
        if not block.successors:
            path.into.unreachable = block.unreachable
            self.whole_paths += [(path.seen, path.conditions, path.into)] * (not block.unreachable)
            return []
        condition = value(block.condition) if block.condition else T.TRUE
        if condition.op == "const":
            return [replace(path, block=block.successors[not condition.value])]
        exits = {h for h, body in self._loops.items() if len(body & set(block.successors)) == 1}
        path.could_leave |= {header for header in exits if path.block in self._loops[header]}
        first = len(self._blocks)
        path.into.condition, path.into.successors = condition, (first, first + 1)
        self._blocks += [Block(self._original[target].name) for target in block.successors]
        ways = self._blocks[first:], block.successors, (condition, T.not_(condition))
        return [
            replace(path, into=into, block=target, conditions=(*path.conditions, holds))
            for into, target, holds in zip(*ways, strict=True)
        ]

    def _may_enter(self, path: _Path) -> bool:
        header = path.block
        if header not in self._loops:
            return True
        trips = 1
        if path.previous in self._loops[header]:
            trips = path.trips[header] + (header in path.could_leave)
        path.trips, path.could_leave = path.trips | {header: trips}, path.could_leave - {header}
        return trips <= self.limit
