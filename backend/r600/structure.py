"""Any control flow graph as the nested branches and loops that the chips have.

A block that has one predecessor is nested in that block's branch. A block where paths join
follows its dominator. If lanes that are bound elsewhere pass that place, the block is guarded by
a test of the variable `next`, which the edges that lead past the guard then set.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from waveproof.backend.passes.flow import Flow, Loop
from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.program import Barrier, Kernel

RETURN = -1  # where a lane that is done is bound
_MAX_NESTING = 24  # beyond this, guards take the place of nesting


@dataclass
class Branch:
    """An if and else on `next == guard`. With no guard, the block just before has the test."""

    guard: int | None
    then: list[Node] = field(default_factory=list)
    otherwise: list[Node] = field(default_factory=list)


@dataclass
class Repeat:
    body: list[Node] = field(default_factory=list)


class Break:
    pass


Node = int | Branch | Repeat | Break
_Bound = dict[int, list[int]]  # the blocks that passing lanes are bound for, and come from


class Structure:
    """Control flow as nested branches and loops.

    `tests` has, for a block that ends in a test, the successor of the lanes that pass it.
    `announced` has the edges along which `next` must hold the target.
    """

    def __init__(self, kernel: Kernel, flow: Flow) -> None:
        self._flow = flow
        self.body: list[Node] = []
        self.tests: dict[int, int] = {}
        self.announced: set[tuple[int, int]] = set()
        self._exits: dict[Loop, _Bound] = defaultdict(dict)
        self._children: dict[tuple[Loop | None, int], list[int]] = defaultdict(list)
        if self._is_reducible():
            self._find_children()
            self._sequence(0, None, self.body, 0)
        elif any(isinstance(s, Barrier) for block in kernel.blocks for s in block.statements):
            raise Unsupported("a kernel with a barrier cannot have a loop with several entries")
        else:
            self._dispatch()

    def _is_reducible(self) -> bool:
        flow = self._flow
        return all(
            flow.holds(loop, source)
            for loop in flow.loops
            for block in flow.order[loop.first + 1 : loop.last + 1]
            for source in flow.predecessors[block]
        )

    def _dispatch(self) -> None:
        """One loop that offers every block in turn."""
        for source, targets in enumerate(self._flow.successors):
            self.announced.update((source, target) for target in targets or (RETURN,))
        guarded: list[Node] = [Branch(block, [block]) for block in self._flow.order[1:]]
        self.body += [0, Repeat([*guarded, Branch(RETURN, [Break()])])]

    def _find_children(self) -> None:
        """Within a loop, an inner loop is one node, and its header stands for it."""
        flow = self._flow
        for block in flow.order[1:]:
            region = flow.loop_of[block]
            if region is not None and region.header == block:
                region = region.parent
            parent = flow.dominators.parent[block]
            inner = flow.loop_of[parent]
            while inner is not None and inner is not region:
                parent, inner = inner.header, inner.parent
            self._children[region, parent].append(block)

    def _announce(self, bound: _Bound) -> None:
        self.announced.update((s, target) for target, sources in bound.items() for s in sources)

    def _sequence(self, first: int, loop: Loop | None, out: list[Node], depth: int) -> _Bound:
        """A node and all that it dominates in `loop`."""
        bound: _Bound = {first: []}
        work = [first]
        while work:
            node = work.pop()
            if len(bound) == 1:
                bound, followers = self._node(node, loop, out, depth)
            else:
                self._announce(bound)
                del bound[node]
                out.append(branch := Branch(node))
                if depth < _MAX_NESTING:
                    inner, followers = self._sequence(node, loop, branch.then, depth + 1), []
                else:
                    inner, followers = self._node(node, loop, branch.then, depth)
                _merge(bound, inner)
            work += reversed(followers)
        return bound

    def _node(
        self, node: int, loop: Loop | None, out: list[Node], depth: int
    ) -> tuple[_Bound, list[int]]:
        """Where lanes are bound after it, and the nodes that it dominates and did not nest."""
        flow, children = self._flow, self._children[loop, node]
        inner = flow.loop_of[node]
        if inner is not None and inner is not loop:
            return self._loop(inner, out, depth), children
        out.append(node)
        targets = flow.successors[node] or (RETURN,)
        bound = {target: [node] for target in targets}
        leaving = [target for target in targets if loop and not flow.holds(loop, target)]
        arms = [t for t in targets if t in children and flow.predecessors[t] == [node]]
        if loop and leaving:
            self.tests[node] = leaving[0]
            out.append(Branch(None, [Break()]))
            _merge(self._exits[loop], {leaving[0]: bound.pop(leaving[0])})
        elif len(targets) == 2 and arms and depth < _MAX_NESTING:
            self.tests[node] = arms[0]
            out.append(branch := Branch(None))
            for arm, body in zip(arms, (branch.then, branch.otherwise), strict=False):
                del bound[arm]
                _merge(bound, self._sequence(arm, loop, body, depth + 1))
            children = [child for child in children if child not in arms]
        return bound, children

    def _loop(self, loop: Loop, out: list[Node], depth: int) -> _Bound:
        out.append(repeat := Repeat())
        self._sequence(loop.header, loop, repeat.body, depth + 1)
        bound, outer = self._exits.pop(loop, {}), loop.parent
        for target in list(bound):
            if outer is not None and not self._flow.holds(outer, target):
                self._announce(bound)
                out.append(Branch(target, [Break()]))
                _merge(self._exits[outer], {target: bound.pop(target)})
        return bound


def _merge(bound: _Bound, more: _Bound) -> None:
    for target, sources in more.items():
        bound.setdefault(target, []).extend(sources)
