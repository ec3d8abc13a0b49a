"""Facts about a kernel's control flow graph, found without the compiler's help.

A set of blocks is an integer with a bit for each.
"""

from collections.abc import Callable, Container
from functools import cached_property, partial

from waveproof.specs.ir.program import Barrier, Collective, Kernel


class ControlFlow:
    """A kernel's predecessors, dominators and loops."""

    def __init__(self, kernel: Kernel) -> None:
        self.blocks = kernel.blocks
        self.predecessors: list[list[int]] = [[] for _ in kernel.blocks]
        for source, block in enumerate(kernel.blocks):
            for target in block.successors:
                self.predecessors[target].append(source)
        self._dominators = self.on_all_paths([1 << n for n in range(len(kernel.blocks))])

    def on_all_paths(self, own: list[int]) -> list[int]:
        """For each block, the bits that every path to its start picks up from `own`."""
        before = [0] + [-1] * (len(self.blocks) - 1)
        changed = True
        while changed:
            changed = False
            for block in range(1, len(self.blocks)):
                found = -1
                for source in self.predecessors[block]:
                    found &= before[source] | own[source]
                if found != before[block]:
                    before[block], changed = found, True
        return before

    def on_some_path(self, own: list[int]) -> list[int]:
        """For each block, the bits that some path to its start picks up from `own`."""
        before = [0] * len(self.blocks)
        changed = True
        while changed:
            changed = False
            for block, sources in enumerate(self.predecessors):
                for source in sources:
                    if (before[source] | own[source]) & ~before[block]:
                        before[block] |= before[source] | own[source]
                        changed = True
        return before

    def dominates(self, first: int, second: int) -> bool:
        return first == second or bool(self._dominators[second] >> first & 1)

    def leading_to(self, goal: int, allowed: Callable[[int, int], bool]) -> set[int]:
        """`goal`, and the blocks that reach it over edges that are `allowed`."""
        found, stack = {goal}, [goal]
        while stack:
            target = stack.pop()
            for source in self.predecessors[target]:
                if source not in found and allowed(source, target):
                    found.add(source)
                    stack.append(source)
        return found

    @cached_property
    def loops(self) -> dict[int, set[int]]:
        """The blocks of each natural loop, by its header."""
        found: dict[int, set[int]] = {}
        for header, sources in enumerate(self.predecessors):
            for latch in (source for source in sources if self.dominates(header, source)):
                body = self.leading_to(latch, partial(_enters_other, header))
                found[header] = found.get(header, {header}) | body
        return found


def _enters_other(header: int, source: int, target: int) -> bool:
    return target != header


class Convergence:
    """Which barriers a wave may run while one of its lanes waits on an edge.

    The IR has all work-items meet at the same barrier in the same trip of each loop around it. So
    a lane that could reach a barrier only in a later trip would, by missing it, have made the
    program undefined. That holds as long as no lane gets a trip ahead of one that waits, and only
    the `watched` headers show when one does. A collective counts as a barrier of the wave.
    """

    def __init__(self, control: ControlFlow, watched: Container[int]) -> None:
        self._control = control
        self._leading: dict[int, set[int]] = {}
        with_barrier = {
            number
            for number, block in enumerate(control.blocks)
            if any(isinstance(statement, Barrier | Collective) for statement in block.statements)
        }
        loops = control.loops.items() if with_barrier else ()
        self._loops = {at: body for at, body in loops if at in watched and body & with_barrier}

    def may_miss_barrier(self, edge: tuple[int, int], block: int) -> bool:
        """Whether a lane on `edge` cannot reach `block` within the present trip of its loops."""

        def allowed(source: int, target: int) -> bool:
            body = self._loops.get(target, ())
            return not (source in body and block in body)

        if block not in self._leading:
            self._leading[block] = self._control.leading_to(block, allowed)
        return not (allowed(*edge) and edge[1] in self._leading[block])

    def counts_trips(self, block: int) -> bool:
        """Whether a lane can come to `block` again only by way of a watched loop's back edge.

        The same must hold of those loops' headers, which a cycle can enter with no trip to `block`.
        """
        headers = (header for header, body in self._loops.items() if block in body)
        return all(
            self.may_miss_barrier((start, target), start)
            for start in (block, *headers)
            for target in self._control.blocks[start].successors
        )

    def is_watched(self, block: int) -> bool:
        """Whether `block` is the header of a loop with a barrier."""
        return block in self._loops

    def may_miss_block(self, edge: tuple[int, int], block: int) -> bool:
        """Whether other lanes may enter `block` without getting a trip ahead of one on `edge`."""
        if block not in self._loops:
            return True
        return edge[1] not in self._loops[block] and self.may_miss_barrier(edge, block)
