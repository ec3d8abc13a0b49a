"""Looking for a proof: guesses at a witness are handed to the checker until one holds."""

import re
from collections.abc import Iterator
from dataclasses import replace

from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Kernel
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.witness import KernelWitness
from waveproof.verify.check.gcn import finding_of
from waveproof.verify.check.gcn.launch import check_descriptor, check_layout
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.source import Source
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.check.unaided.idioms.calls import original
from waveproof.verify.check.unaided.proof import UnaidedProof
from waveproof.verify.check.unaided.unrolling import Unrolling
from waveproof.verify.check.verdict import Finding, Status
from waveproof.verify.refute.barriers import unreleased_store
from waveproof.verify.refute.models import Question
from waveproof.verify.search.bounds import unrolled
from waveproof.verify.search.choices import HABITS, Chooser
from waveproof.verify.search.cuts import CutFinder
from waveproof.verify.search.graph import Graph
from waveproof.verify.search.guesses import Guesser
from waveproof.verify.search.layouts import layouts
from waveproof.verify.search.limits import Limits

# Where a failure would be the same with any other guess.
_FINAL_RULES = frozenset({"unmodelled", "descriptor", "metadata", "budget"})
_VALUE_RULES = frozenset({"value", "control", "rewrite"})
_MISPLACED = re.compile(r"no statement|does not run|extent|each byte|slot|overlap|outside")
_FEW_BRANCHES = 2  # up to here, all paths are tried before any cut is looked for


class Search:
    """Tries layouts, rewritings and cuts on one kernel. What was not shown joins `questions`."""

    def __init__(self, goal: Goal, limits: Limits, questions: list[Question]) -> None:
        self._goal, self._limits, self._questions = goal, limits, questions
        self._kernel = goal.kernel
        self._code: CodeObject = goal.code
        self._allowance: float = 1000 * limits.budget
        self._failures: list[Failure] = []
        self._global_accesses: set[int] = set()

    def run(self) -> Finding | None:
        """If no guess holds, the finding is the failure that lies furthest into the code."""
        self._match_arguments()
        if broken := unreleased_store(self._kernel, self._code):
            return broken
        if self._try(None):
            return None
        failures = list(self._failures)
        if not self._is_hopeless() and self._try_unrolled():
            return None
        furthest = max(
            failures, key=lambda each: (each.rule == "budget", original(each.address or 0))
        )
        furthest.address = furthest.address and original(furthest.address)
        # A guess at what a fence stands between is no ground for refuting.
        return replace(finding_of(furthest, self._kernel.name, self._code), status=Status.UNKNOWN)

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
        return any(failure.rule in _FINAL_RULES for failure in self._failures)

    def _try_unrolled(self) -> bool:
        blocks = self._kernel.blocks
        wave_size = self._code.kernels[self._kernel.name].target.wave_size
        if all(target > n for n, block in enumerate(blocks) for target in block.successors):
            return False
        try:
            unrolling = unrolled(self._kernel, self._limits.unroll, wave_size)
        except Failure:
            return False
        return self._try(unrolling)

    def _try(self, unrolling: Unrolling | None) -> bool:
        """A wrong layout shows in an address, and a wrong habit in a value."""
        kernel = unrolling.kernel if unrolling else self._kernel
        for offsets in layouts(kernel, self._code):
            for number, witness in enumerate(self._witnesses(kernel, offsets)):
                try:
                    self._prove(kernel, witness, unrolling)
                    return True
                except Failure as failure:
                    is_in_value = (
                        failure.message.startswith("the data") or failure.rule in _VALUE_RULES
                    )
                    if number == 0 or failure.rule in _FINAL_RULES:
                        self._failures.append(failure)
                if self._is_hopeless():
                    return False
                if not is_in_value:
                    break
            if not self._may_be_misplaced(self._failures[-1]):
                break
        return False

    def _may_be_misplaced(self, failure: Failure) -> bool:
        """Whether another layout could help. Those differ only in LDS and in scratch memory."""
        return failure.address not in self._global_accesses and bool(
            _MISPLACED.search(failure.message)
        )

    def _witnesses(self, kernel: Kernel, offsets: dict[str, int]) -> Iterator[KernelWitness]:
        loaded, witness = self._code.kernels[kernel.name], KernelWitness(layout=offsets)
        try:
            check_descriptor(kernel, loaded)
            bindings = check_layout(kernel, self._code, loaded, witness).bindings
        except Failure:
            yield witness  # the checker will say what is wrong
            return
        tried = []
        for habit in HABITS:
            if (steps := Chooser(kernel, bindings, habit).steps) not in tried:
                tried.append(steps)
                yield replace(witness, steps=steps)

    def _prove(self, kernel: Kernel, witness: KernelWitness, unrolling: Unrolling | None) -> None:
        proof = UnaidedProof(kernel, self._code, witness)
        self._global_accesses = {
            address
            for address, inst in proof.code.instructions.items()
            if inst.name.startswith(("global_", "s_load"))
        }
        prover = proof.source.prover
        prover.allowance = self._allowance
        try:
            self._check(proof, unrolling is not None)
        except Failure:
            self._questions += [Question(*each) for each in prover.open_questions]
            raise
        finally:
            self._allowance = prover.allowance
        counts = {"instructions": len(proof.code.instructions), **prover.counts}
        self._goal.conclude(unrolling, proof.assumptions(), counts)

    def _check(self, proof: UnaidedProof, is_unrolled: bool) -> None:
        proof.guide = guesser = Guesser(proof.source)
        graph = Graph(proof.code)
        if is_unrolled:
            proof.check_with([], frozenset(graph.loops))
            return
        branches = _branches(proof.source)
        if not graph.loops and not guesser.loops and branches <= _FEW_BRANCHES:
            try:
                proof.check_with([])
                return
            except Failure as failure:
                if not branches or failure.rule in _FINAL_RULES:
                    raise
        proof.check_with(CutFinder(proof, guesser, graph).find())


def _branches(source: Source) -> int:
    return sum(len(block.successors) > 1 for block in source.kernel.blocks)
