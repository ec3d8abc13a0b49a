"""One arbitrary work-item's way through a part of a kernel, as terms.

A walk goes forward only. At the header of a loop that it may go round, it stands in any trip: a phi
with a fixed step is its first value plus so many steps, any other is unknown, and the invariants
hold. So a walk passes each block once, and a root has one term in it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import count
from typing import NamedTuple

from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Access, Collective, Phi, Statement, results
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.verify.check.races.launch import Launch, all_of
from waveproof.verify.check.races.shape import Shape, roots_of

_DEEPEST = 64  # a deeper term counts as unknown, which keeps a hash out of the queries


class Reached(NamedTuple):
    """The work-item makes an access if `condition` holds. `walk` gives its operands their terms."""

    access: Access
    condition: Term
    walk: "Walk"
    may_repeat: bool  # within one interval
    block: int


class Stride(NamedTuple):
    """If `condition` holds, `value` is `first` plus some multiple of `step`, and never wrapped."""

    condition: Term
    value: Term
    first: Term
    step: Term


@dataclass
class Context:
    """What all walks of one proof share. The two work-items agree on the variables in `shared`.

    `origins` has the phi or the statement that a variable stands for, and its block. A walk that
    `follows_values` gives terms to all roots, and not only to those that decide where accesses go.
    """

    shape: Shape
    launch: Launch
    invariants: Mapping[int, Sequence[Term]] = field(default_factory=dict)
    unwrapped: frozenset[Term] = frozenset()  # phis that never pass the largest number
    follows_values: bool = False
    origins: dict[Term, tuple[Phi | Statement, int]] = field(default_factory=dict)
    shared: set[Term] = field(default_factory=set)
    made: set[Term] = field(default_factory=set)
    numbers: "count[int]" = field(default_factory=count)

    def follows(self, root: Term) -> bool:
        return self.follows_values or root in self.shape.relevant

    def fresh(self, width: int, is_shared: bool = False) -> Term:
        self.made.add(variable := T.var(f"any.{next(self.numbers)}", width))
        if is_shared:
            self.shared.add(variable)
        return variable


def step_of(shape: Shape, header: int, phi: Phi) -> Term | None:
    """What each trip adds to a phi, if that is the same throughout the loop."""
    body = shape.control.loops[header]
    following, *others = {value for source, value in phi.incoming.items() if source in body}
    if others or following.op != "add" or phi.result not in following.args or following.width > 64:
        return None
    step = following.args[following.args[0] is phi.result]
    return step if roots_of([step]).isdisjoint(defined_in(shape, header)) else None


def defined_in(shape: Shape, header: int) -> set[Term]:
    blocks = [shape.blocks[n] for n in shape.control.loops[header]]
    own = {phi.result for block in blocks for phi in block.phis}
    return own.union(*(results(each) for block in blocks for each in block.statements))


Arrival = tuple[Term, int, "Walk"]  # a condition, the block that is left, and whose terms count


class Walk:
    """With no `whole` this is the walk of the whole kernel, which passes barriers.

    Any other starts in the state that the whole one gives, and ends at barriers. `going_back` has
    what arrives on back edges, by header.
    """

    def __init__(self, context: Context, whole: "Walk | None" = None) -> None:
        self._context, self._shape, self._whole = context, context.shape, whole
        self._roots: dict[Term, Term] = dict(whole._roots if whole else context.launch.bindings)
        self._terms: dict[Term, Term] = {}
        self._depths: dict[Term, int] = {}
        self._arriving: dict[int, list[Arrival]] = {}
        self.entering: dict[int, list[Arrival]] = {}  # loops, from outside
        self.going_back: dict[int, list[Arrival]] = {}
        self.conditions: dict[Statement, Term] = {}  # of reaching each barrier
        self.reached: list[Reached] = []
        self.strides: list[Stride] = []

    def value(self, term: Term) -> Term:
        terms, depths = self._terms, self._depths
        deepest = math.inf if self._context.follows_values else _DEEPEST
        for node in postorder([term], terms):
            if not node.args:
                terms[node], depths[node] = self._roots.get(node, node), 0
            elif (depth := 1 + max(map(depths.__getitem__, node.args))) > deepest:
                terms[node], depths[node] = self._context.fresh(node.width), 0
            else:
                terms[node], depths[node] = T.rebuild(node, [terms[a] for a in node.args]), depth
        return terms[term]

    def start(self, block: int, index: int, condition: Term) -> "Walk":
        """From the statement at `index` of a block."""
        self._run(block, index, condition)
        for later in self._shape.order[self._shape.position[block] + 1 :]:
            if arrivals := self._arriving.pop(later, None):
                self._run(later, 0, self._enter(later, arrivals))
        return self

    def start_trip(self, header: int, arrivals: list[Arrival]) -> "Walk":
        """From the back edges of a loop."""
        assert self._whole is not None
        if header not in self._shape.cyclic:
            return self.start(header, 0, self._join(header, arrivals))
        invariants = self._in_any_trip(header, self._whole.entering[header])
        return self.start(header, 0, T.and_(_any(arrivals), invariants))

    def _enter(self, block: int, arrivals: list[Arrival]) -> Term:
        if block in self._shape.cyclic or (block in self._shape.control.loops and not self._whole):
            self.entering[block] = arrivals
            return T.and_(_any(arrivals), self._in_any_trip(block, arrivals))
        return self._join(block, arrivals)

    def _phis(self, block: int) -> list[Phi]:
        return [phi for phi in self._shape.blocks[block].phis if self._context.follows(phi.result)]

    def _join(self, block: int, arrivals: list[Arrival]) -> Term:
        self._roots |= {phi.result: passed(phi, arrivals) for phi in self._phis(block)}
        return _any(arrivals)

    def _in_any_trip(self, header: int, entries: list[Arrival]) -> Term:
        """Give the phis their terms, and return the invariants.

        At a barrier the two work-items are in the same trip. Between barriers they need not be.
        """
        context, shape = self._context, self._shape
        trips = context.fresh(64, not self._whole and header not in shape.divergent)
        strided = []
        for phi in self._phis(header):
            root = phi.result
            if (step := step_of(shape, header, phi)) is None:
                self._roots[root] = context.fresh(
                    root.width, not self._whole and root not in shape.varying
                )
                context.origins[self._roots[root]] = phi, header
                continue
            first, step = passed(phi, entries), self.value(step)
            self._roots[root] = T.add(first, T.mul(T.extract(trips, 0, root.width), step))
            if root in context.unwrapped:
                strided.append((self._roots[root], first, step))
        holds = all_of([self.value(each) for each in context.invariants.get(header, ())])
        self.strides += [Stride(T.and_(_any(entries), holds), *each) for each in strided]
        return holds

    def _run(self, number: int, index: int, condition: Term) -> None:
        shape = self._shape
        block = shape.blocks[number]
        for each in block.statements[index:]:
            if each in shape.barriers:
                self.conditions[each] = condition
                if self._whole:
                    return
            if isinstance(each, Access) and each in shape.accesses:
                self.reached.append(
                    Reached(each, condition, self, number in shape.repeating, number)
                )
            for root in filter(self._context.follows, results(each)):
                self._roots[root] = self._result(each, root, number)
        taken = self.value(block.condition) if block.condition else T.TRUE
        for target, holds in zip(block.successors, (taken, T.not_(taken)), strict=False):
            table = self.going_back if shape.is_backward(number, target) else self._arriving
            if holds is not T.FALSE:
                table.setdefault(target, []).append((T.and_(condition, holds), number, self))

    def _result(self, statement: Statement, root: Term, block: int) -> Term:
        context, shape = self._context, self._shape
        if root in shape.reloaded:
            return self.value(shape.reloaded[root])
        if isinstance(statement, Collective) and statement.name == "amdgcn.readfirstlane":
            launch, operand = context.launch, self.value(statement.args[0])
            own = {each for each in roots_of([operand]) if each in context.made - context.shared}
            if launch.is_flat and not own and not context.follows_values:
                # It is the operand in some lane of this wave.
                item, bits = inputs.ITEM_ID[0], launch.wave_size.bit_length() - 1
                other = T.concat(context.fresh(bits), T.extract(item, bits, item.width - bits))
                return T.substitute(operand, {item: other})
        may_repeat = self._whole is not None and block in shape.repeating
        result = context.fresh(root.width, root not in shape.varying and not may_repeat)
        context.origins[result] = statement, block
        return result


def _any(arrivals: list[Arrival]) -> Term:
    return reduce(T.or_, (condition for condition, _, _ in arrivals))


def passed(phi: Phi, arrivals: list[Arrival]) -> Term:
    (_, source, walk), *others = arrivals
    value = walk.value(phi.incoming[source])
    for condition, source, walk in others:
        value = T.ite(condition, walk.value(phi.incoming[source]), value)
    return value


def interval(context: Context, whole: Walk, start: tuple[int, int], condition: Term) -> list[Walk]:
    """All that a work-item may do from a block and an index up to its next barrier."""
    walks = [Walk(context, whole).start(*start, condition)]
    loops = context.shape.control.loops
    around = (header for header, body in loops.items() if start[0] in body)
    for header in sorted(around, key=lambda header: len(loops[header])):
        if arrivals := [each for walk in walks for each in walk.going_back.get(header, ())]:
            walks.append(Walk(context, whole).start_trip(header, arrivals))
    return walks
