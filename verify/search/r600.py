"""Looking for a proof of R600 code that has no witness."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Kernel, Space
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.encoding.decode import is_end
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Cut, Holds, KernelWitness, Location
from waveproof.verify.check.refinement.failure import Failure, Unprovable, WrongValue
from waveproof.verify.check.refinement.layout import region
from waveproof.verify.check.refinement.source import Route
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.check.unaided.r600.lane import Lane, place
from waveproof.verify.check.unaided.r600.proof import R600Attempt, as_chips_read, layout_of
from waveproof.verify.check.verdict import Finding, Status
from waveproof.verify.refute.models import Question
from waveproof.verify.search import machine
from waveproof.verify.search.bounds import require_launch
from waveproof.verify.search.choices import R600_STRATEGIES, Chooser
from waveproof.verify.search.cuts import find_cuts
from waveproof.verify.search.explain.failures import explained
from waveproof.verify.search.graph import Graph
from waveproof.verify.search.guesses import Guesser
from waveproof.verify.search.habits.bits import guess_bits
from waveproof.verify.search.habits.folds import Folder
from waveproof.verify.search.layouts import packings
from waveproof.verify.search.limits import Limits

_FOLDINGS = 4
_FEW_BRANCHES = 2  # up to here, all paths are tried before any cut is looked for


class _Guide(Guesser):
    def result(self, lane: Lane, value: Term) -> Term | None:
        self.computed.add(value)
        self._index_ahead(lane)
        better = self.sweeper.better(value)
        return None if better is None or self._is_early(better, value, lane) else better


def _graphs(attempt: R600Attempt) -> Iterator[Graph]:
    """Lanes also meet after a clause with predicates, though a cut there may lose a register."""
    nesting, successors, wakes = attempt.nesting, {}, set()
    for index, control in enumerate(nesting.program):
        goals = (nesting.following[index], *filter(None, [nesting.otherwise.get(index)]))
        ends = is_end(control, attempt.chip)
        successors[P.WORD * index] = [] if ends else [P.WORD * goal for goal in goals]
        if any(instruction.predicate for instruction in _instructions(control)):
            wakes.update(successors[P.WORD * index])
    yield Graph(0, successors, wakes)
    if wakes:
        yield Graph(0, successors, set())


def _instructions(control: P.Control) -> list[P.Alu]:
    groups = control.groups if isinstance(control, P.AluClause) else ()
    return [each for group in groups for each in group.instructions]


class _Machine(machine.Machine):
    def __init__(self, attempt: R600Attempt, guide: _Guide, graph: Graph) -> None:
        self.graph, self.at_entry, self._program = graph, attempt.at_entry, attempt.nesting.program
        self._walker = attempt.walker(guide, [Cut(at, 0, ()) for at in graph.stops])

    def start(self, address: int, holds: Sequence[Holds]) -> Lane:
        return self._walker.start(address, holds)

    def paths(
        self, lane: machine.Lane, routes: Sequence[Route] | None
    ) -> Iterator[tuple[Lane, bool]]:
        assert isinstance(lane, Lane)
        lane.trail, lane.turns = [], ()
        return self._walker.paths(lane, routes)

    def arrived(self, lane: machine.Lane) -> machine.Lane:
        return lane

    def locations(self, lane: machine.Lane) -> list[Location]:
        assert isinstance(lane, Lane)
        return list(lane.registers.words)

    def written(self, address: int) -> set[Location]:
        control = self._program[address // P.WORD]
        fetches = control.fetches if isinstance(control, P.FetchClause) else ()
        loaded = {place(each.register, channel) for each in fetches for channel in range(4)}
        return loaded | {place(i.register, i.channel) for i in _instructions(control) if i.writes}


def _check(attempt: R600Attempt, guide: _Guide, is_unrolled: bool) -> None:
    """With cuts if the code has a loop or many branches, and with none if it has no loop."""
    source, graphs = attempt.source, list(_graphs(attempt))
    branches = sum(len(block.successors) > 1 for block in source.kernel.blocks)
    tries: list[Graph | None] = [*graphs, *[None] * (not graphs[0].loops)]
    if is_unrolled or (branches <= _FEW_BRANCHES and not graphs[0].loops):
        tries = [None]
    failures = []
    for graph in tries:
        try:
            cuts = graph and find_cuts(source, guide, partial(_Machine, attempt, guide, graph))
            attempt.check(guide, cuts or [])
            return
        except Unprovable:
            raise
        except Failure as failure:
            failures.append(failure)
    raise failures[0]


class _Search:
    """Tries layouts and rewritings on one kernel."""

    def __init__(self, goal: Goal, limits: Limits, questions: list[Question]) -> None:
        self._goal, self._questions = goal, questions
        self._allowance: float = 1000 * limits.budget
        self._computed: set[Term] = set()
        self.failures: list[Failure] = []

    def succeeds(self, trips: int | None) -> bool:
        goal = self._goal
        kernel = as_chips_read(goal.unrolled(trips).kernel if trips else goal.kernel, {})
        for offsets in _layouts(kernel, goal.code):
            for witness in self._witnesses(kernel, offsets):
                try:
                    self._prove(kernel, witness, trips)
                    return True
                except Failure as failure:
                    self.failures.append(failure)
                if not isinstance(self.failures[-1], WrongValue):
                    break
            if isinstance(self.failures[-1], Unprovable):
                break
        return False

    def _witnesses(self, kernel: Kernel, offsets: dict[str, int]) -> Iterator[KernelWitness]:
        bindings, tried = layout_of(kernel, self._goal.code, offsets).bindings, []
        choosers = (Chooser(kernel, bindings, each) for each in R600_STRATEGIES)
        # Each walk that fails shows more of what the code computes.
        folders = (
            Folder(self._computed, kernel, bindings, R600_STRATEGIES[0], False)
            for _ in range(_FOLDINGS)
        )
        for chooser in chain(choosers, folders):
            if (steps := chooser.steps) not in tried:
                tried.append(steps)
                yield KernelWitness(layout=offsets, steps=steps)

    def _prove(self, kernel: Kernel, witness: KernelWitness, trips: int | None) -> None:
        bits = guess_bits(kernel, self._goal.code.chip.wave_size)
        attempt = R600Attempt(self._goal, witness, trips, bits)
        prover, source = attempt.prover, attempt.source
        prover.allowance, guide = self._allowance, _Guide(source, prover)
        guide.computed = self._computed
        try:
            _check(attempt, guide, trips is not None)
        except Failure as failure:
            self._questions += [Question(*each) for each in prover.open_questions]
            self._allowance = prover.allowance
            if not self.failures:
                failure.message = explained(failure, attempt, kernel)
            raise


def search(goal: Goal, limits: Limits, questions: list[Question]) -> Finding | None:
    """Returns why no proof was found, if so. What was not shown joins `questions`."""
    name, trying = goal.kernel.name, _Search(goal, limits, questions)
    try:
        if trying.succeeds(None):
            return None
        blocks, failure = goal.kernel.blocks, trying.failures[0]
        has_loop = any(target <= n for n, block in enumerate(blocks) for target in block.successors)
        if has_loop and not isinstance(trying.failures[-1], Unprovable):
            with suppress(Failure):
                require_launch(goal, limits.unroll, goal.code.chip.wave_size)
                if trying.succeeds(limits.unroll):
                    return None
    except Failure as error:
        failure = error
    except Error as error:
        return Finding(Status.UNKNOWN, "unsupported", str(error), name)
    return Finding(Status.UNKNOWN, failure.rule, failure.message, name, failure.address)


def _layouts(kernel: Kernel, code: P.CodeObject) -> Iterator[dict[str, int]]:
    """A constant is where the object first has its bytes."""
    constants = {
        item.name: max(code.text.find(item.data.ljust(item.size, b"\0")), 0)
        for item in kernel.objects
        if region(item.space) == Space.GLOBAL
    }
    local = [item for item in kernel.objects if item.space == Space.LOCAL]
    return (
        constants | each for each in packings(local, code.kernels[kernel.name].local_size, (0,))
    )
