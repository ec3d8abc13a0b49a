"""Which values all active lanes share.

A value is scalar if its operands are and its default mapping keeps it so. Seen from outside a loop
that lanes leave at different times, no value of that loop is scalar. Branches, phis and the wave's
route depend on each other, so this starts from "all scalar" and demotes until stable.
"""

from collections.abc import Container
from enum import IntEnum

from waveproof.backend.gcn.banks.table import SCALAR_BANKS, kind_of
from waveproof.backend.gcn.divergence.waves import WavePlan
from waveproof.backend.passes.graph import Graph
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Load, Phi, Statement
from waveproof.specs.terms.core import Term

_PER_LANE = frozenset({*inputs.ITEM_ID, inputs.LANE_ID})


class Sharing(IntEnum):
    SCALAR = 0
    UNIFORM = 1  # by default in a VGPR, but a function of scalars that its own block has seen
    VECTOR = 2


def sharing_of(term: Term, operands: Sharing, target: Target) -> Sharing:
    """From the least shared of its operands."""
    if operands is Sharing.VECTOR:
        return operands
    kind = kind_of(term, target)
    if kind.home in SCALAR_BANKS:
        return Sharing.SCALAR
    return operands if kind.mappings[0].result in SCALAR_BANKS else Sharing.UNIFORM


class Uniformity:
    """`scalar_results` are the statements that the scalar unit could do.

    A branch is scalar if its condition is shared at least as well as `scalar_branches`.
    """

    def __init__(
        self,
        graph: Graph,
        target: Target,
        scalar_results: Container[Statement],
        scalar_branches: Sharing,
    ) -> None:
        self.graph, self.target = graph, target
        self._scalar_results = scalar_results
        self.sharing = dict.fromkeys(graph.terms, Sharing.SCALAR)
        self._divergent: set[int] = set()
        self.plan = WavePlan(graph, self._divergent)
        work = list(reversed(graph.terms))
        while True:
            self._demote(work)
            branches = {
                block
                for block, condition in graph.conditions.items()
                if self.sharing[condition] > scalar_branches or self.escapes(condition, block)
            }
            if branches == self._divergent:
                break
            self._divergent = branches
            self.plan = WavePlan(graph, branches)
            work = [
                term for term in reversed(graph.terms) if self.sharing[term] is not Sharing.VECTOR
            ]
        self.plan.find_restores()

    def give_up(self, roots: list[Term]) -> None:
        """Treat these as vectors from now on. No branch may depend on them."""
        graph = self.graph
        self.sharing.update(dict.fromkeys(roots, Sharing.VECTOR))
        for root in roots:
            self._demote([*graph.users[root], *graph.dependent_roots.get(root, ())])

    def escapes(self, term: Term, block: int) -> bool:
        """Whether lanes in `block` may have got `term` on different trips of a loop."""
        flow, home = self.graph.flow, self.graph.block[term]
        if flow.loop_of[home] is flow.loop_of[block]:
            return False
        return any(loop in self.plan.divergent_loops for loop in flow.loops_left(home, block))

    def is_scalar(self, term: Term, block: int) -> bool:
        if term.op == "const":
            return True
        return self.sharing[term] is Sharing.SCALAR and not self.escapes(term, block)

    def seen_from(self, term: Term, block: int) -> Sharing:
        if self.is_scalar(term, block):
            return Sharing.SCALAR
        here = self.sharing[term] is Sharing.UNIFORM and self.graph.block[term] == block
        return Sharing.UNIFORM if here else Sharing.VECTOR

    def _demote(self, work: list[Term]) -> None:
        graph = self.graph
        while work:
            term = work.pop()
            if self.sharing[term] is Sharing.VECTOR:
                continue
            sharing = self._sharing(term)
            if sharing > self.sharing[term]:
                self.sharing[term] = sharing
                work.extend(graph.users[term])
                work.extend(graph.dependent_roots.get(term, ()))

    def _sharing(self, term: Term) -> Sharing:
        graph = self.graph
        block = graph.block[term]
        if term.args:
            if Sharing.VECTOR in map(self.sharing.__getitem__, term.args):
                return sharing_of(term, Sharing.VECTOR, self.target)
            least = max([self.seen_from(arg, block) for arg in term.args])
            return sharing_of(term, least, self.target)
        definition = graph.definitions.get(term)
        if isinstance(definition, Phi):
            scalar = self.plan.lanes_arrive_together(block) and all(
                self.is_scalar(value, source)
                for source, values in graph.incoming[definition].items()
                for value in values
            )
        elif definition is not None:
            operands = graph.operands[definition] if isinstance(definition, Load) else ()
            scalar = definition in self._scalar_results and all(
                self.is_scalar(operand, block) for operand in operands
            )
        else:
            scalar = term not in _PER_LANE and inputs.shader_file(term) != "v"
        return Sharing.SCALAR if scalar else Sharing.VECTOR
