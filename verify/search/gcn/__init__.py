"""Looking for a proof: guesses at a witness are handed to the checker until one holds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.opcodes import has_trait, lookup, traits_of
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.ir.builder import Habits
from waveproof.specs.ir.program import Kernel
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import Bits
from waveproof.specs.witness import KernelWitness
from waveproof.verify.check.gcn import finding_of
from waveproof.verify.check.refinement.failure import (
    Failure,
    Misplaced,
    OutOfBudget,
    Unprovable,
    WrongValue,
)
from waveproof.verify.check.refinement.source import SourceKernel
from waveproof.verify.check.unaided.attempt import Attempt, start_of
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.check.unaided.idioms.calls import original
from waveproof.verify.check.verdict import Finding, Status
from waveproof.verify.refute.barriers import unreleased_store
from waveproof.verify.refute.models import Question
from waveproof.verify.search.bounds import require_launch
from waveproof.verify.search.choices import Chooser, strategies
from waveproof.verify.search.cuts import find_cuts
from waveproof.verify.search.explain.failures import explained
from waveproof.verify.search.gcn.machine import GcnMachine, graph_of
from waveproof.verify.search.gcn.recording import Recorder
from waveproof.verify.search.habits.atomics import expand_atomics
from waveproof.verify.search.habits.bits import guess_bits
from waveproof.verify.search.habits.folds import Folder
from waveproof.verify.search.habits.shapes import likely_habits
from waveproof.verify.search.layouts import has_guests, layouts
from waveproof.verify.search.limits import Limits

_FEW_BRANCHES = 2  # up to here, all paths are tried before any cut is looked for
_SHORT, _LAST_EFFORT, _LAST_ALLOWANCE = 4096, 6, 25_000  # the first counts bytes


class Search:
    """Tries layouts, rewritings and cuts on one kernel. What was not shown joins `questions`."""

    def __init__(self, goal: Goal, limits: Limits, questions: list[Question]) -> None:
        self._goal, self._limits, self._questions = goal, limits, questions
        self._kernel = goal.kernel
        self._code: CodeObject = goal.code
        self._allowance: float = 1000 * limits.budget
        self._failures: list[Failure] = []
        self._global_accesses: set[int] = set()
        self._own_accesses: set[int] = set()  # to LDS and scratch memory
        self._recorders: dict[Failure, Recorder] = {}
        self._kernels: dict[Recorder, Kernel] = {}
        self.recorder: Recorder | None = None  # of the proof, or of the guess that got furthest
        self._bits = cache(self._guess_bits)
        self._computed: set[Term] = set()
        self._last_resort: KernelWitness | None = None

    def run(self) -> Finding | None:
        """If no guess holds, the finding is the failure that lies furthest into the code."""
        self._match_arguments()
        if broken := unreleased_store(self._kernel, self._code):
            return broken
        for habits in likely_habits(self._goal.kernel, self._code):
            self._read(habits)
            if self._try(None):
                return None
        if self._try_harder():
            return None
        failures = list(self._failures)
        if not self._is_hopeless() and self._try_unrolled():
            return None
        furthest = max(
            failures, key=lambda each: (isinstance(each, OutOfBudget), original(each.address or 0))
        )
        if recorder := self._recorders.get(furthest):
            self.recorder = recorder
            furthest.message = explained(furthest, recorder.attempt, self._kernels[recorder])
        furthest.address = furthest.address and original(furthest.address)
        # A guess at what a fence stands between is no ground for refuting.
        return replace(finding_of(furthest, self._kernel.name, self._code), status=Status.UNKNOWN)

    def _read(self, habits: Habits) -> None:
        self._goal.read(habits)
        expand_atomics(self._goal)
        self._kernel, self._last_resort = self._goal.kernel, None
        self._bits.cache_clear()

    def _match_arguments(self) -> None:
        name = self._kernel.name
        if (listed := self._code.kernels[name].metadata.get(".args")) is None:
            return
        found = [
            a.get(".size") for a in listed if not a.get(".value_kind", "").startswith("hidden_")
        ]
        if found != (wanted := [argument.size for argument in self._kernel.arguments]):
            raise Error(
                f"the arguments of '{name}' have {wanted} bytes in the IR,"
                f" but {found} in the object"
            )

    def _is_hopeless(self) -> bool:
        return any(isinstance(failure, Unprovable) for failure in self._failures)

    def _try_unrolled(self) -> bool:
        blocks = self._kernel.blocks
        wave_size = self._code.kernels[self._kernel.name].target.wave_size
        if all(target > n for n, block in enumerate(blocks) for target in block.successors):
            return False
        try:
            require_launch(self._goal, self._limits.unroll, wave_size)
        except Failure:
            return False
        return self._try(self._limits.unroll)

    def _try(self, trips: int | None) -> bool:
        """A wrong layout shows in an address, and a wrong strategy in a value."""
        kernel = self._kernel if trips is None else self._goal.unrolled(trips).kernel
        for offsets in layouts(kernel, self._code):
            for number, witness in enumerate(self._witnesses(kernel, offsets)):
                try:
                    self._prove(witness, trips)
                    return True
                except Failure as failure:
                    is_in_value = isinstance(failure, WrongValue)
                    if number == 0 or isinstance(failure, Unprovable):
                        self._failures.append(failure)
                if self._is_hopeless():
                    return False
                if not is_in_value:
                    break
            if not (self._may_be_misplaced(self._failures[-1]) or has_guests(kernel, offsets)):
                break
        return False

    def _may_be_misplaced(self, failure: Failure) -> bool:
        """Whether another layout could help. Those differ only in LDS and in scratch memory."""
        is_short = self._code.kernels[self._kernel.name].size <= _SHORT
        if is_short and failure.address in self._own_accesses:
            return True  # it may have met another variable's statement
        return isinstance(failure, Misplaced) and failure.address not in self._global_accesses

    def _witnesses(self, kernel: Kernel, offsets: dict[str, int]) -> Iterator[KernelWitness]:
        loaded, witness = self._code.kernels[kernel.name], KernelWitness(layout=offsets)
        try:
            bindings = start_of(kernel, self._code).layout(witness).bindings
        except Failure:
            yield witness  # the checker will say what is wrong
            return
        tried, has_minimum = [], bool(lookup("v_minimum_f32", loaded.target))
        likely = strategies(self._goal.is_tritons, bool(lookup("v_mad_f32", loaded.target)))
        for strategy in likely:
            if (steps := Chooser(kernel, bindings, strategy, has_minimum).steps) not in tried:
                tried.append(steps)
                yield replace(witness, steps=steps)
        steps = Folder(
            self._computed, kernel, bindings, likely[self._goal.is_tritons], has_minimum
        ).steps
        if steps not in tried:
            yield replace(witness, steps=steps)
        self._last_resort = self._last_resort or replace(witness, steps=steps)

    def _try_harder(self) -> bool:
        """Short code that failed in a value gets larger questions, though only a few."""
        if not self._last_resort or self._code.kernels[self._kernel.name].size > _SHORT:
            return False
        allowance = self._allowance
        self._allowance = min(allowance, _LAST_ALLOWANCE)
        try:
            self._prove(self._last_resort, None, _LAST_EFFORT)
        except Failure:
            return False
        finally:
            self._allowance += allowance - min(allowance, _LAST_ALLOWANCE)
        return True

    def _guess_bits(self, trips: int | None) -> dict[Term, Bits]:
        kernel = self._kernel if trips is None else self._goal.unrolled(trips).kernel
        return guess_bits(kernel, self._code.kernels[kernel.name].target.wave_size)

    def _prove(self, witness: KernelWitness, trips: int | None, effort: int = 1) -> None:
        attempt = Attempt(self._goal, witness, trips, self._bits(trips))
        self._global_accesses = {
            address
            for address, inst in attempt.code.instructions.items()
            if has_trait(inst.name, Trait.GLOBAL)
            or Trait.SCALAR | Trait.LOAD in traits_of(inst.name)
        }
        self._own_accesses = {
            address
            for address, use in attempt.code.uses.items()
            if use.traits & (Trait.SCRATCH | Trait.DATA_SHARE)
        }
        prover = attempt.prover
        prover.allowance, prover.effort = self._allowance, effort
        self.recorder = recorder = Recorder(attempt, witness)
        recorder.computed, self._kernels[recorder] = self._computed, self._kernel
        try:
            self._check(attempt, recorder, trips is not None)
        except Failure as failure:
            self._recorders[failure] = recorder
            self._questions += [Question(*each) for each in prover.open_questions]
            raise
        finally:
            self._allowance = prover.allowance

    def _check(self, attempt: Attempt, guesser: Recorder, is_unrolled: bool) -> None:
        graph = graph_of(attempt.code)
        if is_unrolled:
            attempt.check(guesser, [], frozenset(graph.loops))
            return
        branches = _branches(attempt.source)
        if not graph.loops and not guesser.loops and branches <= _FEW_BRANCHES:
            try:
                attempt.check(guesser, [])
                return
            except Failure as failure:
                if not branches or isinstance(failure, Unprovable):
                    raise
        machine = partial(GcnMachine, attempt, guesser, graph)
        attempt.check(guesser, find_cuts(attempt.source, guesser, machine))


def _branches(source: SourceKernel) -> int:
    return sum(len(block.successors) > 1 for block in source.kernel.blocks)
