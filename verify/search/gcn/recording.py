"""Keeping the guesses of a walk as a witness, so that a report can link the code to the IR."""

from collections.abc import Sequence

from waveproof.specs.gcn.meaning.actions import Action, Transfer
from waveproof.specs.ir.program import Collective
from waveproof.specs.witness import Covers, Holds, KernelWitness
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.unaided.attempt import Attempt
from waveproof.verify.check.unaided.idioms.calls import original
from waveproof.verify.search import machine
from waveproof.verify.search.gcn.guide import GcnGuesser


class Recorder(GcnGuesser):
    """Each instruction has the guesses of the last path through it. They are for display only."""

    def __init__(self, attempt: Attempt, witness: KernelWitness) -> None:
        super().__init__(attempt.source, attempt.prover)
        self.attempt = attempt
        self.witness = KernelWitness(layout=witness.layout, steps=witness.steps)

    def _place(self, lane: machine.Lane) -> int:
        return original(lane.address) - self.attempt.code.entry

    def results(self, lane: Lane, action: Action) -> Sequence[Holds]:
        hints = super().results(lane, action)
        held = dict(action.writes) | dict(hints)
        self.witness.results[self._place(lane)] = tuple(map(Holds, held, held.values()))
        return hints

    def covers(self, lane: machine.Lane, transfer: Transfer, index: int = 0) -> Sequence[Covers]:
        if found := super().covers(lane, transfer, index):
            self.witness.covers[self._place(lane)] = tuple(found)
        return found

    def collective(self, lane: Lane, action: Action) -> Collective | None:
        if found := super().collective(lane, action):
            self.witness.covers[self._place(lane)] = (Covers(found.number),)
        return found
