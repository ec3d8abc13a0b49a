"""Following one lane through the control instructions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import final

from waveproof.specs.assumptions import assumption
from waveproof.specs.ir.program import Barrier, Kernel, Space
from waveproof.specs.r600 import abi
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.accesses import Place, Read, Write
from waveproof.specs.r600.encoding.decode import decode
from waveproof.specs.r600.lower import lower
from waveproof.specs.r600.nesting import Nesting
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.verify.check.r600.lane import R600Lane, is_optional
from waveproof.verify.check.r600.waves import Barriers, exports_under_way
from waveproof.verify.check.refinement import assumptions
from waveproof.verify.check.refinement.control import ControlFlow
from waveproof.verify.check.refinement.equality import Prover
from waveproof.verify.check.refinement.facts import Facts
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.layout import MemoryLayout
from waveproof.verify.check.refinement.steps import Replay

_FOLD_DEPTH = 4  # from a guard's test down to the condition that chose its operand


@dataclass
class Walk:
    """A lane before the control instruction at `index`, or with a `test` to pass there.

    `passed` are the control instructions since the cut, and `turns` the trips begun.
    """

    lane: R600Lane
    index: int
    passed: set[int]
    turns: tuple[int, ...] = ()
    test: Term | None = None


@final
class R600Walker:
    """The decoded program and the lowered kernel, and the rule for each step of a walk."""

    def __init__(
        self, source: Kernel, code: P.CodeObject, layout: Mapping[str, int], prover: Prover
    ) -> None:
        self.chip, self._prover = code.chip, prover
        self.program = decode(code.kernels[source.name].code, code.chip)
        self.nesting = Nesting(self.program, code.chip)
        self.under_way = exports_under_way(self.nesting)
        self.private = _private_rows(check_layout(source, code, layout))
        self.kernel, self._assumed = lower(source, layout)
        self.statements = [s for block in self.kernel.blocks for s in block.statements]
        self.barriers = None
        if any(isinstance(statement, Barrier) for statement in self.statements):
            self.barriers = Barriers(ControlFlow(self.kernel), self.nesting)

    def assumptions(self, replay: Replay) -> tuple[str, ...]:
        memory = [s for s in self.statements if isinstance(s, Read | Write)]
        applies = {
            assumption("r600-exports"): any(
                isinstance(s, Write) and s.place is Place.GLOBAL for s in memory
            ),
            assumption("r600-returned"): any(s.place is Place.RETURNED for s in memory),
        }
        chosen = (
            *assumptions.of(self.statements, self._prover.roots),
            *filter(applies.get, applies),
        )
        return (
            *assumptions.ALWAYS,
            assumption("r600-accesses"),
            *self._assumed,
            *chosen,
            *replay.assumptions,
        )

    def execute(self, walk: Walk, block: int) -> None:
        control, lane, address = self.program[walk.index], walk.lane, P.WORD * walk.index
        under_way, must_wait = self.under_way[walk.index], False
        match control:
            case P.AluClause():
                walk.test = lane.alu_clause(control)
                names = (i.opcode.name for group in control.groups for i in group.instructions)
                if self.barriers and "GROUP_BARRIER" in names:
                    self.barriers.check_place(block, walk.index)
                    must_wait = True
            case P.FetchClause():
                for fetch in control.fetches:
                    must_wait |= lane.fetch(fetch)
            case P.Export():
                lane.export(control, address)
                must_wait = bool(under_way - {control.name})
            case P.Branch(name="WAIT_ACK"):
                lane.wait(address)
        if must_wait and under_way:
            raise Failure(
                "wait", "an earlier export may not have arrived: WAIT_ACK is missing", address
            )

    def decide(self, test: Term, facts: Facts, address: int) -> bool:
        def folded(term: Term, depth: int) -> Term:
            if term.width == 1 and (simple := facts.simplify(term)).op == "const":
                return simple
            return T.rebuild(term, [folded(arg, depth - 1) for arg in term.args]) if depth else term

        if (plain := folded(test, _FOLD_DEPTH)).op == "const":
            return plain is T.TRUE
        for outcome in (T.TRUE, T.FALSE):
            if self._prover.equal(test, outcome, facts):
                return outcome is T.TRUE
        raise Failure("control", f"the IR's branch does not settle the test {test}", address)

    def check_done(self, walk: Walk) -> None:
        for statement in walk.lane.open.values():
            if not is_optional(statement):
                message = f"`{statement.source}` is not carried out"
                raise Failure("memory", message, P.WORD * walk.index)


def check_layout(kernel: Kernel, code: P.CodeObject, offsets: Mapping[str, int]) -> MemoryLayout:
    loaded = code.kernels[kernel.name]
    sizes = {
        Space.GLOBAL: len(code.text),
        Space.LOCAL: loaded.local_size,
        Space.PRIVATE: abi.ROW_BYTES * loaded.registers,
    }
    layout = MemoryLayout(kernel, offsets, sizes)
    for span, item in layout.placed[Space.GLOBAL]:
        if item.may_change or item.pointers:
            raise Failure(
                "unmodelled", f"on R600 a global is a constant, and @{item.symbol} is not"
            )
        if code.text[span.start : span.stop] != item.data.ljust(item.size, b"\0"):
            raise Failure("layout", f"the object does not have the contents of {item.name}")
    return layout


def _private_rows(layout: MemoryLayout) -> range:
    spans = [span for span, _ in layout.placed[Space.PRIVATE]]
    if not spans:
        return range(0)
    return range(spans[0].start // abi.ROW_BYTES, -(-spans[-1].stop // abi.ROW_BYTES))
