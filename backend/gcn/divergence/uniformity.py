"""Which values all active lanes share, and so which unit computes each.

A value is scalar if its operands are and the scalar unit has the operation. Seen from outside a
loop that lanes leave at different times, no value of that loop is scalar. Branches, phis and the
wave's route depend on each other, so this starts from "all scalar" and demotes until stable.
"""

from collections.abc import Container

from waveproof.backend.gcn.divergence.banks import Bank, bank_of
from waveproof.backend.gcn.divergence.waves import WavePlan
from waveproof.backend.passes.graph import Graph
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Load, Phi, Statement
from waveproof.specs.terms.core import Term

_PER_LANE = frozenset({*inputs.ITEM_ID, inputs.LANE_ID})


class Uniformity:
    """The bank of each term. `scalar_results` are the statements that the scalar unit could do."""

    def __init__(self, graph: Graph, scalar_results: Container[Statement]) -> None:
        self.graph = graph
        self._scalar_results = scalar_results
        self.bank = dict.fromkeys(graph.terms, Bank.SCALAR)
        self._divergent: set[int] = set()
        self.plan = WavePlan(graph, self._divergent)
        work = list(reversed(graph.terms))
        while True:
            self._demote(work)
            branches = {b for b, c in graph.conditions.items() if not self.is_scalar(c, b)}
            if branches == self._divergent:
                break
            self._divergent = branches
            self.plan = WavePlan(graph, branches)
            work = [term for term in reversed(graph.terms) if self.bank[term] is not Bank.VECTOR]
        self.plan.find_restores()

    def escapes(self, term: Term, block: int) -> bool:
        """Whether lanes in `block` may have got `term` on different trips of a loop."""
        flow, home = self.graph.flow, self.graph.block[term]
        if flow.loop_of[home] is flow.loop_of[block]:
            return False
        return any(loop in self.plan.divergent_loops for loop in flow.loops_left(home, block))

    def is_scalar(self, term: Term, block: int) -> bool:
        if term.op == "const":
            return True
        return self.bank[term] is Bank.SCALAR and not self.escapes(term, block)

    def seen_from(self, term: Term, block: int) -> Bank:
        if self.is_scalar(term, block):
            return Bank.SCALAR
        here = self.bank[term] is Bank.UNIFORM and self.graph.block[term] == block
        return Bank.UNIFORM if here else Bank.VECTOR

    def _demote(self, work: list[Term]) -> None:
        graph = self.graph
        while work:
            term = work.pop()
            if self.bank[term] is Bank.VECTOR:
                continue
            bank = self._bank(term)
            if bank > self.bank[term]:
                self.bank[term] = bank
                work.extend(graph.users[term])
                work.extend(graph.dependent_roots.get(term, ()))

    def _bank(self, term: Term) -> Bank:
        graph = self.graph
        block = graph.block[term]
        if term.args:
            return bank_of(term.op, max(self.seen_from(arg, block) for arg in term.args))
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
        return Bank.SCALAR if scalar else Bank.VECTOR
