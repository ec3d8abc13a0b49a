"""What a race proof needs to know of a kernel's control flow, for one kind of memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from heapq import heappop, heappush
from itertools import takewhile

from waveproof.specs.ir import cfg, inputs
from waveproof.specs.ir.program import (
    Access,
    Barrier,
    Kernel,
    Load,
    Space,
    Statement,
    ignores_memory,
    operands,
    results,
)
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.verify.check.races.slots import reloaded
from waveproof.verify.check.refinement.aliasing import is_plain
from waveproof.verify.check.refinement.control import ControlFlow
from waveproof.verify.check.refinement.failure import Unprovable

ADDS_LANE = 1 << 23  # in the last word of a resource


def roots_of(terms: Iterable[Term]) -> set[Term]:
    return {term for term in postorder(terms) if term.op == "var"}


def is_shared_load(statement: Statement) -> bool:
    """Whether it gives one value to the work-items that give it the same operands."""
    return (
        isinstance(statement, Load)
        and is_plain(statement)
        and statement.space not in (Space.PRIVATE, Space.FLAT)
        and (not statement.buffer or T.eq(T.and_(statement.buffer[3], ADDS_LANE), 0) is T.TRUE)
    )


def _can_be_passed(statement: Statement) -> bool:
    return isinstance(statement, Access) or ignores_memory(statement)


class Shape:
    """`accesses` are those to this memory, and `barriers` those that order them.

    A block is `divergent` if the work-items of a group may not all run it equally often. A root is
    `varying` if they may not all give it the same value. A loop is `cyclic` if a trip of it can
    pass none of `barriers`, and its blocks are `repeating`. Only the `relevant` roots have any
    bearing on the accesses. A `thinned` block may be run after some work-items have left.
    """

    def __init__(self, kernel: Kernel, accesses: set[Access], barriers: set[Statement]) -> None:
        self.kernel, self.accesses, self.barriers = kernel, accesses, barriers
        self.blocks, self.control = kernel.blocks, ControlFlow(kernel)
        self.order = cfg.reverse_postorder(0, lambda n: kernel.blocks[n].successors)
        self.position = {block: n for n, block in enumerate(self.order)}
        for source, block in enumerate(self.blocks):
            for target in block.successors:
                if self.is_backward(source, target) and not self.control.dominates(target, source):
                    raise Unprovable("unmodelled", "a loop has more than one entry")
        self.cyclic = set(filter(self._has_trip_without_barrier, self.control.loops))
        self.repeating = {n for header in self.cyclic for n in self.control.loops[header]}
        self._heard = self._leading_to(lambda each: each in accesses or isinstance(each, Barrier))
        self.divergent: set[int] = set()
        self.varying: set[Term] = {*inputs.ITEM_ID, inputs.LANE_ID, inputs.WAVE_ID}
        self.thinned: set[int] = set()
        self.some_leave_early = False
        self._find_divergence()
        self.relevant, self.reloaded = self._find_relevant(), reloaded(kernel)
        self._before = cache(self._find_before)
        self._unfenced = cache(self._find_unfenced)

    def is_backward(self, source: int, target: int) -> bool:
        return self.position[target] <= self.position[source]

    def are_in_order(self, first: int, second: int) -> bool:
        """Of two blocks. Those on different sides of a branch have no order, even in one wave."""
        return first in self._before(second) or second in self._before(first)

    def _find_before(self, block: int) -> set[int]:
        return self.control.leading_to(block, lambda *edge: not self.is_backward(*edge))

    def may_pass(self, first: Access, second: Access) -> bool:
        """Whether both are plain, and one can follow the other with nothing to order them."""
        return (is_plain(first) and is_plain(second)) and (
            second in self._unfenced(first) or first in self._unfenced(second)
        )

    def _find_unfenced(self, access: Access) -> set[Statement]:
        home = next(block for block in self.blocks if access in block.statements)
        found, seen = set[Statement](), set[int]()
        work = [(home, home.statements[home.statements.index(access) + 1 :])]
        while work:
            block, statements = work.pop()
            passed = list(takewhile(_can_be_passed, statements))
            found.update(passed)
            new = set(block.successors) - seen if len(passed) == len(statements) else set()
            seen |= new
            work += [(self.blocks[n], self.blocks[n].statements) for n in new]
        return found

    def _has_trip_without_barrier(self, header: int) -> bool:
        body = self.control.loops[header]

        def allowed(source: int, target: int) -> bool:
            return source in body and self.barriers.isdisjoint(self.blocks[source].statements)

        leading = self.control.leading_to(header, allowed)
        successors = self.blocks[header].successors
        return allowed(header, header) and not leading.isdisjoint(successors)

    def _leading_to(self, is_goal: Callable[[Statement], bool]) -> set[int]:
        found = {n for n, block in enumerate(self.blocks) if any(map(is_goal, block.statements))}
        work = list(found)
        while work:
            new = set(self.control.predecessors[work.pop()]) - found
            found |= new
            work += new
        return found

    def _find_divergence(self) -> None:
        """Whatever is uniform has been so until the first race, which is all that a proof needs."""
        joins: set[int] = set()
        branches: set[int] = set()
        before_barrier = self._leading_to(lambda each: isinstance(each, Barrier))
        size = -1
        while size != (size := len(self.varying) + len(branches)):
            varies: dict[Term, bool] = {}
            for n in self.order:
                block, is_divergent = self.blocks[n], n in self.divergent
                for phi in block.phis:
                    if is_divergent or n in joins or self._varies(phi.incoming.values(), varies):
                        self.varying.add(phi.result)
                for each in block.statements:
                    is_shared = is_shared_load(each)
                    if is_divergent or not is_shared or self._varies(operands(each), varies):
                        self.varying.update(results(each))
                if (
                    block.condition
                    and n not in branches
                    and self._varies([block.condition], varies)
                ):
                    branches.add(n)
                    joins.update(self._sweep(n, not before_barrier.isdisjoint(block.successors)))

    def _varies(self, terms: Iterable[Term], memo: dict[Term, bool]) -> bool:
        terms = list(terms)
        for term in postorder(terms, memo):
            memo[term] = term in self.varying or any(memo[arg] for arg in term.args)
        return any(memo[term] for term in terms)

    def _sweep(self, branch: int, precedes_barrier: bool) -> Iterator[int]:
        """Mark the blocks from a divergent branch up to where its ways join, and yield that block.

        A way on which nothing more happens is left out: a barrier does not wait for what has ended.
        Ways do not join inside a loop that one of them went round, as they come in different trips.
        """
        skewed: set[int] = set()
        frontier: list[int] = []
        seen: set[int] = set()
        block, has_ended, is_first = branch, False, True
        while True:
            successors = self.blocks[block].successors
            has_ended |= not successors
            for target in set(successors) - seen:
                seen.add(target)
                if target in self._heard:
                    heappush(frontier, self.position[target])
                else:
                    has_ended |= not is_first
                    self.some_leave_early |= precedes_barrier
                    self._thin_after(block)
            if not frontier:
                return
            block = self.order[heappop(frontier)]
            if not frontier and not has_ended and block not in skewed:
                yield from [] if is_first else [block]
                return
            self.divergent.add(block)
            skewed.update(self.control.loops.get(block, ()))
            is_first = False

    def _thin_after(self, block: int) -> None:
        for target in set(self.blocks[block].successors) - self.thinned:
            self.thinned.update(cfg.reverse_postorder(target, lambda n: self.blocks[n].successors))

    def _find_relevant(self) -> set[Term]:
        feeding = {p.result: tuple(p.incoming.values()) for b in self.blocks for p in b.phis}
        for each in self.kernel.statements:
            feeding |= dict.fromkeys(
                () if isinstance(each, Access) else results(each), operands(each)
            )
        work = [term for each in self.accesses for term in (each.address, *each.buffer)]
        work += [block.condition for block in self.blocks if block.condition]
        seen: set[Term] = set()
        while work:
            new = postorder(work, seen)
            seen.update(new)
            work = [term for root in new for term in feeding.get(root, ())]
        return {term for term in seen if term.op == "var"}
