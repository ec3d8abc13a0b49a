"""Where a walk gets its hints. They are all checked, so a guide need not be right."""

from collections.abc import Sequence
from typing import Protocol

from waveproof.specs.gcn.meaning.actions import Action, Transfer
from waveproof.specs.witness import Covers, Holds, KernelWitness
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.refinement.source import Route


class Guide(Protocol):
    """A guide may look at the lane, which stands at the instruction, but never changes it."""

    def begin(self, routes: Sequence[Route]) -> None:
        """A walk starts, and the IR goes one of these ways."""

    def covers(self, lane: Lane, transfer: Transfer, index: int) -> Sequence[Covers]:
        """What the instruction's transfer of this `index` carries out."""

    def results(self, lane: Lane, action: Action) -> Sequence[Holds]:
        """What holds now that the instruction has run."""


class WitnessGuide:
    def __init__(self, witness: KernelWitness, entry: int) -> None:
        self._witness = witness
        self._entry = entry

    def begin(self, routes: Sequence[Route]) -> None:
        """A witness's hints do not depend on the route."""

    def covers(self, lane: Lane, transfer: Transfer, index: int) -> Sequence[Covers]:
        listed = self._witness.covers.get(lane.address - self._entry, ())
        return [each for each in listed if each.transfer == index]

    def results(self, lane: Lane, action: Action) -> Sequence[Holds]:
        return self._witness.results.get(lane.address - self._entry, ())
