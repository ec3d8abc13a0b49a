"""Following one arbitrary lane through the control instructions, from a cut to the next."""

from collections.abc import Collection, Iterator, Sequence
from typing import Protocol, final

from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.encoding.decode import is_end
from waveproof.specs.r600.nesting import Nesting
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers, Holds
from waveproof.verify.check.r600.lane import padded
from waveproof.verify.check.refinement.failure import Failure, OutOfBudget
from waveproof.verify.check.refinement.source import Route, SourceKernel
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner
from waveproof.verify.check.unaided.r600.lane import Channels, Clause, Lane, Undecided, place
from waveproof.verify.check.unaided.r600.memory import Memory
from waveproof.verify.check.unaided.reasoning import INVARIANT

_MAX_STEPS = 8192  # control instructions, on all paths from one cut
_TEMPORARIES = [place(n, each) for n in range(P.USABLE_REGISTERS, P.REGISTERS) for each in range(4)]


class Guide(Protocol):
    """Gives a walk its hints. They are all checked, so a guide need not be right."""

    def begin(self, routes: Sequence[Route]) -> None:
        """A walk starts, and the IR goes one of these ways."""

    def covers(self, lane: Lane, transfer: Transfer) -> Sequence[Covers]:
        """What a transfer carries out."""

    def result(self, lane: Lane, value: Term) -> Term | None:
        """A term of the IR for a value that was just computed."""


@final
class Walker:
    """A path ends at one of the `cuts`. With none, loops are walked trip by trip."""

    def __init__(
        self,
        source: SourceKernel,
        prover: Reasoner,
        nesting: Nesting,
        chip: Chip,
        guide: Guide,
        cuts: Collection[int],
    ) -> None:
        self._prover, self._nesting, self._chip = prover, nesting, chip
        self._guide, self._cuts = guide, cuts
        self._memory = Memory(source, chip, guide.covers)

    def start(self, address: int, claims: Sequence[Holds]) -> Lane:
        roots = self._prover.roots
        words = {at: padded(term, roots) for at, term in claims if at != INVARIANT}
        lane = Lane(address, Channels(roots, words))
        if invariants := [term for at, term in claims if at == INVARIANT]:
            lane.facts = lane.facts.also(self._prover.promise(invariants))
        return lane

    def paths(self, start: Lane, routes: Sequence[Route] | None) -> Iterator[tuple[Lane, bool]]:
        """The lane at the end of each path, and whether that is the program's end and not a cut.

        If `routes` are given, the IR goes one of those ways.
        """
        stack = [start]
        for _ in range(_MAX_STEPS):
            if not stack:
                return
            lane = stack.pop()
            if lane.address in self._cuts and lane.trail:
                yield lane, False
                continue
            index = lane.address // P.WORD
            if lane.turns[-1:] == (index,) and self._prover.rules_out(lane.facts, routes):
                continue
            following = self._step(lane, index, routes)
            if is_end(self._nesting.program[index], self._chip):
                yield from ((each, True) for each, _ in following)
            else:
                stack += [self._moved_on(each, index, passes) for each, passes in following]
        raise Failure("paths", "too many paths lead from here to the next cuts", start.address)

    def _moved_on(self, lane: Lane, index: int, passes: bool) -> Lane:
        goal = (self._nesting.following if passes else self._nesting.otherwise)[index]
        lane.address = P.WORD * goal
        lane.turns += (goal,) * (goal <= index)
        return lane

    def _step(
        self, lane: Lane, index: int, routes: Sequence[Route] | None
    ) -> list[tuple[Lane, bool]]:
        """The lanes after a control instruction, each with whether it is still active."""
        lane.trail.append(lane.address)
        for temporary in _TEMPORARIES:
            lane.registers.words.pop(temporary, None)
        found: list[tuple[Lane, bool]] = []
        cases: list[dict[int, bool]] = [{}]  # outcomes of predicates
        while cases:
            after, outcomes = lane.fork(), cases.pop()
            try:
                test = self._run(after, self._nesting.program[index], outcomes)
            except Undecided as predicate:
                cases += (outcomes | {predicate.address: each} for each in (False, True))
            except Failure as failure:
                if isinstance(failure, OutOfBudget) or not self._prover.rules_out(
                    after.facts, routes
                ):
                    failure.address = lane.address if failure.address is None else failure.address
                    raise
            else:
                found += (after.fork(T.not_(test)), False), (after.fork(test), True)
        return [
            (each, passes)
            for each, passes in found
            if not (each.facts.absurd or self._prover.plainly_conflict(each.facts.terms))
        ]

    def _run(self, lane: Lane, control: P.Control, outcomes: dict[int, bool]) -> Term:
        """The test that the lane must pass to stay active."""
        self._prover.spend(1)
        match control:
            case P.AluClause(groups=groups):
                self._prover.spend(sum(len(group.instructions) for group in groups))
                clause = Clause(lane, self._chip, self._better, self._memory.on_lds, outcomes)
                clause.run(control)
                return clause.test or T.TRUE
            case P.FetchClause(fetches=fetches):
                for fetch in fetches:
                    self._memory.fetch(lane, fetch)
            case P.Export():
                self._memory.export(lane, control)
        return T.TRUE

    def _better(self, lane: Lane, value: Term) -> Term:
        term = self._guide.result(lane, value)
        return term if term and self._prover.equal(value, term, lane.facts) else value
