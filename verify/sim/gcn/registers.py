"""The registers of a batch of waves, as the values of term variables.

A vector register is an array with a row for each wave and a column for each lane, and a scalar
one has a single column. Either may be smaller, and broadcast. Arrays are replaced, never changed.

Small work-groups fill only the first lanes of a wave. The other lanes get their columns when exec
first enables one, or when an instruction reaches across lanes.
"""

import numpy as np

from waveproof.specs.gcn.isa.instruction import EXEC
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes
from waveproof.specs.witness import Location

LANE = T.var("lane.number", 32)
LOAD_ADDRESS = T.var("image.pointer", 64)


def variable(location: Location) -> Term:
    return T.var(f"{location.kind}{location.number}", 1 if location.kind == "scc" else 32)


def scalar(number: int) -> Term:
    return variable(Location("s", number))


EXEC_WORDS = (scalar(EXEC), scalar(EXEC + 1))


class RegisterFile(dict[Term, Lanes]):
    """A register holds junk until it is written. Writes reach only the `running` waves."""

    def __init__(self, waves: int, wave_size: int, columns: int) -> None:
        super().__init__()
        self.shape, self.wave_size = (waves, columns), wave_size
        self[LANE] = np.arange(columns, dtype=np.uint64)
        self._active: Lanes | None = None
        self._all_active = False
        self.select(np.ones(waves, bool))

    def __missing__(self, register: Term) -> Lanes:
        shape = self.shape if register.name.startswith("v") else (self.shape[0], 1)
        generator = np.random.default_rng(abs(register.key))
        self[register] = generator.integers(0, 1 << register.width, shape, np.uint64)
        return self[register]

    def widen(self) -> None:
        """Give every lane a column."""
        waves, columns = self.shape
        if columns == self.wave_size:
            return
        self.shape, self._active = (waves, self.wave_size), None
        self[LANE] = np.arange(self.wave_size, dtype=np.uint64)
        for register in [register for register in self if register.name.startswith("v")]:
            kept = self.pop(register)
            self[register][:, :columns] = kept

    def _exec(self) -> Lanes:
        low, high = EXEC_WORDS
        return self[low] | self[high] << 32 if self.wave_size == 64 else self[low]

    def select(self, running: Lanes) -> None:
        self.running = running
        self._all_running = bool(running.all())
        self._active = None

    def by_wave(self, value: Lanes) -> Lanes:
        """A scalar value, with one entry for each wave."""
        return value.reshape(-1) if value.size > 1 else value.reshape(1).repeat(self.shape[0])

    def by_lane(self, value: Lanes) -> Lanes:
        if value.shape == self.shape:
            return value
        spread = np.empty(self.shape, value.dtype)
        spread[:] = value
        return spread

    @property
    def active(self) -> Lanes:
        """The lanes that exec enables in the running waves."""
        if self._active is None:
            self._active = (self._exec() >> self[LANE] & 1).astype(bool) & self.running[:, None]
            self._all_active = bool(self._active.all())
        return self._active

    def first_lane(self) -> int:
        """A lane to name in a message: an active one if there is any."""
        if self.active.any():
            return int(self.lane_numbers(self.active.reshape(-1).nonzero()[0])[0])
        return int(self.running.argmax()) * self.wave_size

    def lane_numbers(self, places: Lanes) -> Lanes:
        """The batch's numbers for the lanes at these places of a flattened register."""
        columns = self.shape[1]
        if columns == self.wave_size:
            return places
        numbers: Lanes = places // columns * self.wave_size + places % columns
        return numbers

    def write_scalar(self, register: Term, value: Lanes) -> None:
        """Also writes a vector register regardless of exec."""
        if not self._all_running:
            value = np.where(self.running[:, None], value, self[register])
        self[register] = value
        if register in EXEC_WORDS:
            self._active = None
            if self.shape[1] < self.wave_size and (self._exec() >> self.shape[1]).any():
                self.widen()

    def masked(self, register: Term, value: Lanes) -> Lanes:
        """What a vector register holds once its active lanes are given `value`."""
        active = self.active
        return value if self._all_active else np.where(active, value, self[register])

    def mask_words(self, bits: Lanes) -> list[Lanes]:
        """The words of the mask that has `bits` in the active lanes."""
        mask = (self.active & bits) @ (1 << self[LANE])[:, None]
        return [mask] if self.wave_size == 32 else [mask & 0xFFFFFFFF, mask >> 32]
