"""The proof of R600 code with no witness: each path of the unrolled IR against one lane's walk."""

from collections.abc import Callable, Iterator, Mapping

from waveproof.specs.ir.program import Statement
from waveproof.specs.lemmas.catalog import LEMMAS
from waveproof.specs.r600 import abi
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.accesses import dependencies
from waveproof.specs.r600.encoding.decode import is_end
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Step
from waveproof.verify.check.r600.lane import LaneContext, R600Guide, R600Lane
from waveproof.verify.check.r600.walk import R600Walker, Walk
from waveproof.verify.check.refinement.facts import NO_FACTS, Facts
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.roots import Roots, Substitution
from waveproof.verify.check.refinement.steps import Replay
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.check.unaided.promises import apart, id_bounds

_HIDDEN_BYTES = 16  # the number of dimensions, and the global offsets


class TreeAttempt:
    """A goal whose IR is unrolled for `trips` into a tree, under one guess at its layout.

    `kernel` is that tree, lowered. Its rewriting and the hints are guessed later, for `check`.
    """

    def __init__(self, goal: Goal, layout: Mapping[str, int], trips: int) -> None:
        self._goal, self._unrolling = goal, goal.unrolled(trips)
        self.prover = Reasoner(Roots(), has_fast_math=False)
        self._walker = R600Walker(apart(self._unrolling.kernel)[0], goal.code, layout, self.prover)
        self.kernel = self._walker.kernel
        if self._walker.barriers is not None:
            raise Failure("unmodelled", "barriers on R600 are proved only with a witness")

    def check(self, steps: Mapping[Term, Step], guide_for: Callable[[Replay], R600Guide]) -> None:
        """Settles the goal if a lane ends on every path, having done just what lies on it."""
        walker, roots = self._walker, self.prover.roots
        replay = Replay(steps, {}, self.prover, LEMMAS)
        context = LaneContext(
            walker.chip,
            guide_for(replay),
            self.prover,
            roots,
            replay,
            walker.private,
            argument_bytes=self.kernel.hidden_offset + _HIDDEN_BYTES,
            never_waits=all(each.name != "WAIT_ACK" for each in walker.program),
        )
        bounded = Substitution(roots, id_bounds(self.kernel))
        at_entry = {key: bounded(term) for key, term in abi.ENTRY_STATE.items()}
        for statements, facts in self._paths(replay):
            self._check_path(R600Lane(context, at_entry, dependencies(statements)), facts)
        self._goal.conclude(self._unrolling, walker.assumptions(replay), self.prover.counts)

    def _check_path(self, lane: R600Lane, facts: Facts) -> None:
        walker, walk = self._walker, Walk(lane, 0, set())
        while True:
            self.prover.spend(20)
            index, walk.test = walk.index, None
            walker.execute(walk, 0)
            if is_end(walker.program[index], walker.chip):
                break
            if walk.test is None:
                walk.index = walker.nesting.following[index]
            elif walker.decide(walk.test, facts, P.WORD * index):
                walk.index = index + 1
            else:
                walk.index = walker.nesting.otherwise[index]
        walker.check_done(walk)

    def _paths(self, replay: Replay) -> Iterator[tuple[list[Statement], Facts]]:
        stack: list[tuple[int, list[Statement], Facts]] = [(0, [], NO_FACTS)]
        while stack:
            number, before, facts = stack.pop()
            block = self.kernel.blocks[number]
            if block.unreachable or self.prover.is_absurd(facts):
                continue
            statements = before + block.statements
            if block.condition is None:
                yield statements, facts
                continue
            taken = replay.normal(block.condition)
            for target, condition in zip(block.successors, (taken, T.not_(taken)), strict=True):
                stack.append((target, statements, facts.also(condition)))
