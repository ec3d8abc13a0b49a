"""The IR's side of a proof that has no witness."""

from collections.abc import Iterator
from dataclasses import replace

from waveproof.specs.ir.program import Block, Kernel, terms_of
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Cut, KernelWitness
from waveproof.verify.check.refinement.layout import Layout
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.refinement.source import Route, Source
from waveproof.verify.check.refinement.steps import Replay
from waveproof.verify.check.unaided.algebra.reals import is_fast
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner
from waveproof.verify.check.unaided.promises import apart


class PromisingSource(Source):
    """`kernel` comes from `with_promises`. The conditions of a route include its promises."""

    prover: Reasoner

    def __init__(self, kernel: Kernel, witness: KernelWitness, layout: Layout) -> None:
        kernel, self._promises = apart(kernel)
        self._inheritances: dict[int, list[Term]] = {}
        super().__init__(kernel, witness, layout, keeps_pairs=True)
        self.prover = Reasoner(self.roots, has_fast_math=any(map(is_fast, terms_of(kernel))))
        # A step of rewriting must hold exactly, or it could hand out a permission.
        exact = Reasoner(self.roots, has_fast_math=False)
        exact.counts = self.prover.counts
        self.replay = Replay(witness.steps, layout.bindings, exact, self.roots)

    def cut_at(self, cuts: list[Cut]) -> None:
        self._check_cuts(cuts)
        self.cut_blocks = {cut.block for cut in cuts}

    def routes(self, start: int) -> list[Route]:
        return [self.promising(route) for route in super().routes(start)]

    def _may_renew(self, route: Route, block: Block) -> bool:
        """A promise about the old value of a phi would be taken for one about the new."""
        return False

    def promising(self, route: Route) -> Route:
        made = (each for block in route.blocks for each in self._promises[block])
        promises = list(map(route.value, (*self._inherited(route.blocks[0]), *made)))
        if not promises:
            return route
        return replace(route, conditions=(*route.conditions, self.prover.promise(promises)))

    def _inherited(self, start: int) -> list[Term]:
        """What held in the blocks that dominate `start`, and on the only edges into them.

        No root of such a term is defined again on the way from there to `start`.
        """
        if start not in self._inheritances:
            above = (
                n
                for n in range(len(self._promises))
                if n != start and self.control.dominates(n, start)
            )
            promises = [each for number in above for each in self._promises[number]]
            self._inheritances[start] = promises + self.branches_to(start)
        return self._inheritances[start]

    def branches_to(self, start: int) -> list[Term]:
        found = []
        for number, before in enumerate(self.control.predecessors):
            if len(before) == 1 and self.control.dominates(number, start):
                block = self.kernel.blocks[before[0]]
                if block.condition is not None and len(block.successors) == 2:
                    found.append(T.xor(block.condition, block.successors.index(number)))
        return found

    def edges(self, route: Route) -> Iterator[tuple[int, tuple[Term, ...]]]:
        """Each block that may come next, with the conditions of the route that goes there."""
        return self._edges(route)

    def extended(self, route: Route, target: int, conditions: tuple[Term, ...]) -> Route:
        phis = self.kernel.blocks[target].phis
        inner = Substitution(self.roots, route.passed(phis)) if phis else route.inner
        return Route(self, (*route.blocks, target), conditions, inner)
