"""The induction over blocks: from each cut, along each edge of the IR, to the next cut."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from waveproof.specs.ir.program import Barrier, Kernel, Space, results
from waveproof.specs.r600 import abi
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.accesses import Place, Read, Write, dependencies
from waveproof.specs.r600.encoding.decode import decode, is_end
from waveproof.specs.r600.lower import lower
from waveproof.specs.r600.nesting import Nesting
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.words import words
from waveproof.specs.witness import Cut, KernelWitness
from waveproof.verify.check.r600.lane import Context, Lane, is_optional, padded
from waveproof.verify.check.r600.waves import Barriers, exports_under_way
from waveproof.verify.check.refinement.control import Control
from waveproof.verify.check.refinement.equality import Prover
from waveproof.verify.check.refinement.facts import NO_FACTS, Facts
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.layout import Layout
from waveproof.verify.check.refinement.roots import Roots, Substitution, is_input
from waveproof.verify.check.refinement.steps import Replay

_ALWAYS = (
    "the IR has no undefined behaviour and no data race",
    "the chip and the runtime behave as specs/ says",
    "specs/r600/lower.py splits accesses into the chip's own, and keeps their meaning",
)
_FLOATS = "which NaN a float operation returns is not compared"
_BARRIERS = "a group's work-items reach the same barriers, in the same trips of their loops"
_VISIBLE = (
    "a fetch sees every export that WAIT_ACK waited for, and exports of one kind stay in order"
)
_RETURNED = (
    "the loader binds the buffer for the results of atomics as Mesa does for its own shaders"
)
_FOLD_DEPTH = 4  # from a guard's test down to the condition that chose its operand


@dataclass(frozen=True)
class _Edge:
    """`target` is None for a return."""

    source: int
    target: int | None
    facts: Facts


@dataclass
class Walk:
    """`passed` are the control instructions since the cut, and `turns` the trips begun."""

    lane: Lane
    index: int
    passed: set[int]
    turns: tuple[int, ...] = ()
    test: Term | None = None


class Proof:
    def __init__(self, source: Kernel, code: P.CodeObject, witness: KernelWitness) -> None:
        loaded = code.kernels[source.name]
        self.chip = code.chip
        self.program = decode(loaded.code, code.chip)
        self.nesting = Nesting(self.program, code.chip)
        self.under_way = exports_under_way(self.nesting)
        private = _check_layout(source, code, witness)
        self.kernel, self._assumed = lower(source, witness.layout)
        roots = Roots()
        prover = Prover(roots)
        replay = Replay(witness.steps, {}, prover, roots)
        self.context = Context(code.chip, witness, prover, roots, replay, private)
        self.cuts = {cut.block: cut for cut in witness.cuts}
        self._rank = {block: rank for rank, block in enumerate(self.cuts)}
        self.statements = [s for block in self.kernel.blocks for s in block.statements]
        self._barriers = None
        if any(isinstance(statement, Barrier) for statement in self.statements):
            self._barriers = Barriers(self.kernel, Control(self.kernel), self.nesting)

    def assumptions(self) -> tuple[str, ...]:
        memory = [s for s in self.statements if isinstance(s, Read | Write)]
        applies = {
            _FLOATS: self.context.roots.has_floats,
            _BARRIERS: self._barriers is not None,
            _VISIBLE: any(isinstance(s, Write) and s.place is Place.GLOBAL for s in memory),
            _RETURNED: any(s.place is Place.RETURNED for s in memory),
        }
        chosen = (assumption for assumption, holds in applies.items() if holds)
        return (*_ALWAYS, *self._assumed, *chosen, *self.context.replay.assumptions)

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
        lane = Lane(self.context, registers, dependencies(block.statements))
        self._walk(Walk(lane, index, set()), [edge for edge in edges if not edge.facts.absurd])
        self.context.prover.counts["blocks"] += 1

    def _walk(self, walk: Walk, edges: Sequence[_Edge]) -> None:
        """The edges share one walk for as long as nothing tells them apart."""
        while True:
            has_arrived = walk.test is None and any(self._is_at_cut(walk, e) for e in edges)
            if len(edges) > 1 and (has_arrived or walk.test is not None):
                self._check_done(walk)  # so that each statement has one instruction
                for edge in edges:
                    self._walk(replace(walk, lane=walk.lane.fork(), passed={*walk.passed}), [edge])
                return
            if has_arrived:
                self._arrive(walk, edges[0])
                return
            index = walk.index
            if walk.test is not None:
                passes = self._decide(walk.test, edges[0].facts, P.WORD * index)
                walk.index, walk.test = index + 1 if passes else self.nesting.otherwise[index], None
                continue
            if index in walk.passed:
                raise Failure("progress", "the code loops where the IR does not", P.WORD * index)
            walk.passed.add(index)
            self._execute(walk, edges[0].source)
            if is_end(self.program[index], self.chip):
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

    def _execute(self, walk: Walk, block: int) -> None:
        control, lane, address = self.program[walk.index], walk.lane, P.WORD * walk.index
        under_way, must_wait = self.under_way[walk.index], False
        match control:
            case P.AluClause():
                walk.test = lane.alu_clause(control)
                names = (i.opcode.name for group in control.groups for i in group.instructions)
                if self._barriers and "GROUP_BARRIER" in names:
                    self._barriers.check_place(block, walk.index)
                    must_wait = True
            case P.FetchClause():
                for read in [lane.fetch(fetch) for fetch in control.fetches]:
                    must_wait |= read.place in (Place.GLOBAL, Place.RETURNED) and not read.invariant
            case P.Export():
                lane.export(control, address)
                must_wait = bool(under_way - {control.name})
            case P.Branch(name="WAIT_ACK"):
                lane.wait(address)
        if must_wait and under_way:
            raise Failure(
                "wait", "an earlier export may not have arrived: WAIT_ACK is missing", address
            )

    def _decide(self, test: Term, facts: Facts, address: int) -> bool:
        def folded(term: Term, depth: int) -> Term:
            if term.width == 1 and (simple := facts.simplify(term)).op == "const":
                return simple
            return T.rebuild(term, [folded(arg, depth - 1) for arg in term.args]) if depth else term

        if (plain := folded(test, _FOLD_DEPTH)).op == "const":
            return plain is T.TRUE
        for outcome in (T.TRUE, T.FALSE):
            if self.context.prover.equal(test, outcome, facts):
                return outcome is T.TRUE
        raise Failure("control", f"the IR's branch does not settle the test {test}", address)

    def _check_done(self, walk: Walk) -> None:
        for statement in walk.lane.open.values():
            if not is_optional(statement):
                message = f"`{statement.source}` is not carried out"
                raise Failure("memory", message, P.WORD * walk.index)

    def _arrive(self, walk: Walk, edge: _Edge) -> None:
        address = P.WORD * walk.index
        self._check_done(walk)
        if edge.target is None:
            return
        cut = self.cuts[edge.target]
        if self._barriers:
            self._barriers.check_edge(edge.source, edge.target, walk.turns, walk.index)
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


def _check_layout(kernel: Kernel, code: P.CodeObject, witness: KernelWitness) -> range:
    """Returns the registers that private memory takes."""
    loaded = code.kernels[kernel.name]
    sizes = {
        Space.GLOBAL: len(code.text),
        Space.LOCAL: loaded.local_size,
        Space.PRIVATE: abi.ROW_BYTES * loaded.registers,
    }
    placed = Layout(kernel, witness.layout, sizes).placed
    for span, item in placed[Space.GLOBAL]:
        if item.may_change or item.pointers:
            raise Failure(
                "unmodelled", f"on R600 a global is a constant, and @{item.symbol} is not"
            )
        if code.text[span.start : span.stop] != item.data.ljust(item.size, b"\0"):
            raise Failure("layout", f"the object does not have the contents of {item.name}")
    spans = [span for span, _ in placed[Space.PRIVATE]]
    if not spans:
        return range(0)
    return range(spans[0].start // abi.ROW_BYTES, -(-spans[-1].stop // abi.ROW_BYTES))
