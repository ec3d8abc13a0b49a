"""The shape of a kernel's control flow: one order of the blocks, its loops and its dominators.

In the order every loop is contiguous and starts with its header, and the only edges that point
backward go to the header of a loop that holds their source. An irreducible loop has the same
shape, with extra forward edges into its middle.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from waveproof.specs.ir.program import Kernel


@dataclass(eq=False)
class Loop:
    """A loop of blocks. `first` and `last` are positions in the order."""

    header: int
    parent: Loop | None
    depth: int
    first: int
    last: int = 0


class Dominators:
    """The dominator tree of nodes 0 to n - 1. `order` is topological, but for loops."""

    def __init__(self, order: Sequence[int], predecessors: Sequence[Sequence[int]]) -> None:
        self._position = {node: at for at, node in enumerate(order)}
        self.parent = {order[0]: order[0]}
        self._refine(order, predecessors)
        if not self._is_settled(order, predecessors):
            while self._refine(order, predecessors):
                pass

    def _refine(self, order: Sequence[int], predecessors: Sequence[Sequence[int]]) -> bool:
        changed = False
        for node in order[1:]:
            known = [source for source in predecessors[node] if source in self.parent]
            if known and self.parent.get(node) != (found := self.common(*known)):
                self.parent[node], changed = found, True
        return changed

    def _is_settled(self, order: Sequence[int], predecessors: Sequence[Sequence[int]]) -> bool:
        """Whether each node's parent is above all its predecessors, as in reducible graphs."""
        if len(self.parent) < len(order):
            return False
        below = {node: 1 << node for node in order}
        for node in reversed(order[1:]):
            below[self.parent[node]] |= below[node]
        return all(
            below[self.parent[node]] >> source & 1
            for node in order[1:]
            for source in predecessors[node]
        )

    def common(self, first: int, *others: int) -> int:
        """The nearest node that dominates all of these."""
        position, parent = self._position, self.parent
        if len(others) > 1:  # from the deepest up, no stretch of the tree is climbed twice
            first, *rest = sorted((first, *others), key=position.__getitem__, reverse=True)
            others = tuple(rest)
        for other in others:
            while first != other:
                if position[first] > position[other]:
                    first = parent[first]
                else:
                    other = parent[other]
        return first


class Flow:
    """A kernel's control flow: its edges, block order, dominators and loops."""

    def __init__(self, kernel: Kernel) -> None:
        self.successors = [block.successors for block in kernel.blocks]
        self.predecessors: list[list[int]] = [[] for _ in kernel.blocks]
        for source, targets in enumerate(self.successors):
            for target in targets:
                self.predecessors[target].append(source)
        self.order: list[int] = []
        self.loops: list[Loop] = []
        self.loop_of: list[Loop | None] = [None] * len(kernel.blocks)
        self._lay_out()
        self.position = [0] * len(kernel.blocks)
        for at, block in enumerate(self.order):
            self.position[block] = at
        self.dominators = Dominators(self.order, self.predecessors)

    def depth(self, block: int) -> int:
        loop = self.loop_of[block]
        return loop.depth if loop else 0

    def holds(self, loop: Loop, block: int) -> bool:
        return loop.first <= self.position[block] <= loop.last

    def loops_left(self, source: int, target: int) -> Iterator[Loop]:
        """The loops that hold `source` but not `target`, innermost first."""
        loop = self.loop_of[source]
        while loop is not None and not self.holds(loop, target):
            yield loop
            loop = loop.parent

    def is_back_edge(self, source: int, target: int) -> bool:
        return self.position[target] <= self.position[source]

    def _lay_out(self) -> None:
        everything = list(range(len(self.successors)))
        stack: list[tuple[Loop | None, list[list[int]]]] = [(None, self._components(everything))]
        while stack:
            loop, components = stack[-1]
            if not components:
                if loop is not None:
                    loop.last = len(self.order) - 1
                stack.pop()
                continue
            component = components.pop()
            head = component[0]
            if len(component) > 1 or head in self.successors[head]:
                loop = Loop(head, loop, len(stack), len(self.order))
                self.loops.append(loop)
                # Without the edges to its head, the head is the component's first part.
                stack.append((loop, self._components(component)[:-1]))
            self.loop_of[head] = loop
            self.order.append(head)

    def _components(self, nodes: list[int]) -> list[list[int]]:
        """Tarjan's components of `nodes` without the edges to the first, the last one first."""
        allowed = set(nodes[1:])
        index = {nodes[0]: 0}
        low = {nodes[0]: 0}
        open_nodes, found = [nodes[0]], []
        stack = [(nodes[0], reversed(self.successors[nodes[0]]))]
        while stack:
            node, rest = stack[-1]
            for target in rest:
                if target not in allowed:
                    continue
                if target not in index:
                    index[target] = low[target] = len(open_nodes)
                    open_nodes.append(target)
                    stack.append((target, reversed(self.successors[target])))
                    break
                low[node] = min(low[node], index[target])
            else:
                stack.pop()
                if stack:
                    low[stack[-1][0]] = min(low[stack[-1][0]], low[node])
                if low[node] == index[node]:
                    found.append(open_nodes[index[node] :])
                    del open_nodes[index[node] :]
                    allowed.difference_update(found[-1])
        return found
