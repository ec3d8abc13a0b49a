"""The induction over blocks: from each cut, along each edge of the IR, to the next cut."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import final

from waveproof.specs.ir.inputs import is_input
from waveproof.specs.ir.program import Kernel, results
from waveproof.specs.lemmas.catalog import LEMMAS
from waveproof.specs.r600 import abi
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.accesses import dependencies
from waveproof.specs.r600.encoding.decode import is_end
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.words import words
from waveproof.specs.witness import Cut, KernelWitness
from waveproof.verify.check.r600.lane import LaneContext, R600Guide, R600Lane, padded
from waveproof.verify.check.r600.walk import R600Walker, Walk
from waveproof.verify.check.refinement.equality import ShapeProver
from waveproof.verify.check.refinement.facts import NO_FACTS, Facts
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.roots import Roots, Substitution
from waveproof.verify.check.refinement.steps import Replay


@dataclass(frozen=True)
class _Edge:
    """An edge of the IR. `target` is None for a return."""

    source: int
    target: int | None
    facts: Facts


@final
class R600Proof:
    """One run of the induction. Whatever `check` does not show raises `Failure`."""

    def __init__(self, source: Kernel, code: P.CodeObject, witness: KernelWitness) -> None:
        prover = ShapeProver(roots := Roots())
        self._walker = walker = R600Walker(source, code, witness.layout, prover)
        self.kernel, self.program, self.nesting = walker.kernel, walker.program, walker.nesting
        replay, guide = Replay(witness.steps, {}, prover, LEMMAS), R600Guide(witness)
        self.context = LaneContext(code.chip, guide, prover, roots, replay, walker.private)
        self.cuts = {cut.block: cut for cut in witness.cuts}
        self._rank = {block: rank for rank, block in enumerate(self.cuts)}

    def assumptions(self) -> tuple[str, ...]:
        return self._walker.assumptions(self.context.replay)

    def check(self) -> None:
        self._check_cuts()
        self._block(0, 0, abi.ENTRY_STATE)
        for cut in self.cuts.values():
            known = {at.number: padded(term, self.context.roots) for at, term in cut.holds}
            self._block(cut.block, cut.address // P.WORD, known)

    def _check_cuts(self) -> None:
        """A root stands for its latest value, so a cut may not mention what its block loads."""
        roots, blocks = self.context.roots, self.kernel.blocks
        loaded = [roots.of_all(r for s in block.statements for r in results(s)) for block in blocks]
        known = roots.of_all([abi.ENGINE_ID, abi.WAVE_SLOT_ID])
        for block, found in zip(blocks, loaded, strict=True):
            known |= found | roots.of_all(phi.result for phi in block.phis)
        for cut in self.cuts.values():
            in_range = 0 < cut.block < len(blocks) and 0 <= cut.address < P.WORD * len(self.program)
            if not in_range or cut.address % P.WORD or any(t.width > 32 for _, t in cut.holds):
                raise Failure("witness", f"the cut of block {cut.block} is malformed")
            stray = roots.of_all(term for _, term in cut.holds) & (loaded[cut.block] | ~known)
            for root in roots.members(stray) if stray & ~roots.inputs else ():
                if not is_input(root):
                    name = blocks[cut.block].name
                    raise Failure(
                        "witness", f"the cut of {name} mentions {root}, not defined there"
                    )

    def _block(self, number: int, index: int, registers: dict[int, Term]) -> None:
        block = self.kernel.blocks[number]
        edges = [_Edge(number, target, NO_FACTS) for target in block.successors or (None,)]
        if block.condition is not None and len(edges) == 2:
            taken = self.context.replay.normal(block.condition)
            edges = [
                replace(edge, facts=NO_FACTS.also(condition))
                for edge, condition in zip(edges, (taken, T.not_(taken)), strict=True)
            ]
        for edge in edges:
            if edge.target is not None and edge.target not in self.cuts:
                raise Failure("witness", f"{self.kernel.blocks[edge.target].name} has no cut")
        lane = R600Lane(self.context, registers, dependencies(block.statements))
        self._walk(Walk(lane, index, set()), [edge for edge in edges if not edge.facts.absurd])
        self.context.prover.counts["blocks"] += 1

    def _walk(self, walk: Walk, edges: Sequence[_Edge]) -> None:
        """The edges share one walk for as long as nothing tells them apart."""
        while True:
            has_arrived = walk.test is None and any(self._is_at_cut(walk, e) for e in edges)
            if len(edges) > 1 and (has_arrived or walk.test is not None):
                self._walker.check_done(walk)  # so that each statement has one instruction
                for edge in edges:
                    self._walk(replace(walk, lane=walk.lane.fork(), passed={*walk.passed}), [edge])
                return
            if has_arrived:
                self._arrive(walk, edges[0])
                return
            index = walk.index
            if walk.test is not None:
                passes = self._walker.decide(walk.test, edges[0].facts, P.WORD * index)
                walk.index, walk.test = index + 1 if passes else self.nesting.otherwise[index], None
                continue
            if index in walk.passed:
                raise Failure("progress", "the code loops where the IR does not", P.WORD * index)
            walk.passed.add(index)
            self._walker.execute(walk, edges[0].source)
            if is_end(self.program[index], self.context.chip):
                if edges[0].target is not None:
                    raise Failure("control", "the code ends where the IR goes on", P.WORD * index)
                self._arrive(walk, edges[0])
                return
            if walk.test is None:
                walk.index = self.nesting.following[index]
                walk.turns += (walk.index,) * (walk.index <= index)

    def _is_at_cut(self, walk: Walk, edge: _Edge) -> bool:
        """Blocks may have no code, but no cycle of the IR may go without any."""
        if edge.target is None or self.cuts[edge.target].address != P.WORD * walk.index:
            return False
        return bool(walk.passed) or self._rank[edge.target] > self._rank.get(edge.source, -1)

    def _arrive(self, walk: Walk, edge: _Edge) -> None:
        address = P.WORD * walk.index
        self._walker.check_done(walk)
        if edge.target is None:
            return
        cut = self.cuts[edge.target]
        if self._walker.barriers:
            self._walker.barriers.check_edge(edge.source, edge.target, walk.turns, walk.index)
        on_arrival = self._phis(edge.source, cut)
        for location, term in cut.holds:
            found = walk.lane.register(*divmod(location.number, 4), address)
            wanted = on_arrival(term)
            if not self.context.prover.equal(T.extract(found, 0, term.width), wanted, edge.facts):
                register, channel = divmod(location.number, 4)
                place = f"T{register}.{P.CHANNELS[channel].upper()}"
                raise Failure("value", f"{place} holds {found}, not shown to be {wanted}", address)

    def _phis(self, source: int, cut: Cut) -> Substitution:
        roots, normal = self.context.roots, self.context.replay.normal
        mentioned = roots.of_all(term for _, term in cut.holds)
        values = {
            phi.result: T.concat(*map(normal, words(phi.incoming[source])))
            for phi in self.kernel.blocks[cut.block].phis
            if roots.of(phi.result) & mentioned
        }
        return Substitution(roots, values)
