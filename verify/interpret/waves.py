"""The intrinsics that look across the lanes of a wave, for the interpreter."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa.matrix import MATRICES, Matrix
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.sim.matrix import multiply
from waveproof.verify.sim.memory import Fault


class Active(NamedTuple):
    """The lanes that run a statement, in rising order, numbered through all waves."""

    lanes: Lanes
    wave_size: int

    @property
    def first_of_wave(self) -> Lanes:
        first: Lanes = self.lanes - self.lanes % self.wave_size
        return first

    def find(self, numbers: Lanes) -> tuple[Lanes, Lanes]:
        """For each lane, where the lane of that number in its wave stands, and if it is active."""
        wanted = self.first_of_wave + (numbers % np.uint64(self.wave_size)).astype(np.int64)
        positions = np.searchsorted(self.lanes, wanted).clip(max=len(self.lanes) - 1)
        return positions, self.lanes[positions] == wanted


def _read_first(active: Active, *values: Lanes) -> list[Lanes]:
    return [value[np.searchsorted(active.lanes, active.first_of_wave)] for value in values]


def _require_uniform(active: Active, *values: Lanes) -> None:
    for value, first in zip(values, _read_first(active, *values), strict=True):
        if (differs := value != first).any():
            raise Fault(int(active.lanes[np.argmax(differs)]), "an operand must be uniform")


def _require_lane_number(active: Active, number: Lanes) -> None:
    _require_uniform(active, number)
    if (beyond := number >= active.wave_size).any():
        raise Fault(int(active.lanes[np.argmax(beyond)]), "the wave has no lane of that number")


def _read_lane(active: Active, *args: Lanes) -> list[Lanes]:
    _require_lane_number(active, args[-1])
    positions, is_active = active.find(args[-1])
    if not is_active.all():
        raise Fault(int(active.lanes[np.argmin(is_active)]), "the lane that is read is inactive")
    return [value[positions] for value in args[:-1]]


def _write_lane(active: Active, *args: Lanes) -> list[Lanes]:
    half = len(args) // 2
    values, number, olds = args[:half], args[half], args[half + 1 :]
    _require_uniform(active, *values)
    _require_lane_number(active, number)
    chosen = (active.lanes % active.wave_size).astype(np.uint64) == number
    return [np.where(chosen, value, old) for value, old in zip(values, olds, strict=True)]


def _ballot(active: Active, bit: Lanes) -> list[Lanes]:
    waves, numbers = np.divmod(active.lanes, active.wave_size)
    masks = np.zeros(waves[-1] + 1, np.uint64)
    np.bitwise_or.at(masks, waves, bit << numbers.astype(np.uint64))
    return [masks[waves]]


def _gather(active: Active, address: Lanes, value: Lanes) -> list[Lanes]:
    numbers = address >> np.uint64(2)
    crosses = (numbers.astype(np.int64) ^ active.lanes) % active.wave_size >= 32
    if crosses.any():
        cause = "whether a permute reaches the other half of a wave depends on the chip"
        raise Fault(int(active.lanes[np.argmax(crosses)]), cause)
    positions, is_active = active.find(numbers)
    return [np.where(is_active, value[positions], np.uint64(0))]


def _multiply(intrinsic: str, active: Active, *args: Lanes) -> list[Lanes]:
    matrix = _MATRICES.get((intrinsic, active.wave_size, len(args)))
    count = sum(matrix.operand_words) if matrix else 0
    setting = matrix.setting([int(each[0]) for each in args[count:]]) if matrix else None
    if matrix is None or setting is None:
        raise Unsupported(f"this matrix operation has no meaning in a wave of {active.wave_size}")
    waves = active.lanes // matrix.lanes
    is_short = np.bincount(waves)[waves] < matrix.lanes
    if is_short.any():
        raise Fault(int(active.lanes[np.argmax(is_short)]), "a lane of the wave is inactive")
    return multiply(matrix, args[:count], setting)


_MATRICES: dict[tuple[str, int, int], Matrix] = {
    (f"amdgcn.{each.intrinsic}", each.lanes, sum(each.operand_words) + len(each.controls)): each
    for rows in MATRICES.values()
    for each in rows
}

# By the name of a matrix operation, or by what the table of intrinsics says that another does.
WAVE_OPERATIONS: dict[str, Callable[..., list[Lanes]]] = {
    **{name: partial(_multiply, name) for name, _, _ in _MATRICES},
    "read-first": _read_first,
    "read-lane": _read_lane,
    "write-lane": _write_lane,
    "ballot": _ballot,
    "gather": _gather,
    "wave-size": lambda active: [np.array([active.wave_size], np.uint64)],
    "pace": lambda *_: [],
}
