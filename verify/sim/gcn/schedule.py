"""Which waves of a batch run next.

Waves that stand in the same place run as one. The lowest address goes first, so that waves which
have parted meet again. A loop that runs for long gives up its turn, in case it is waiting for
another wave.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.sim.gcn.waits import InFlight


class Position(NamedTuple):
    """All that waves must share to run as one. They are taken in this order."""

    turn: int
    address: int
    mode: int
    in_flight: InFlight


def _add(table: dict[Position, Lanes], position: Position, waves: Lanes) -> None:
    if waves.any():
        table[position] = table[position] | waves if position in table else waves


class Schedule:
    """A set of waves is an array of truth values.

    With `apart`, each wave runs by itself from one barrier to the next. That is slower, but waves
    that keep in step hide a missing barrier.
    """

    def __init__(self, group_of_wave: Lanes, start: Position, waves: Lanes, apart: bool) -> None:
        self._group_of_wave, self._apart = group_of_wave, apart
        self._ready: dict[Position, Lanes] = {}
        self._at_barrier: dict[Position, Lanes] = {}
        self._turn = 0
        self.on_release: Callable[[Lanes], None] | None = None  # is told who leaves a barrier
        self._start(start, waves)

    def _start(self, position: Position, waves: Lanes) -> None:
        if not self._apart:
            self.add(position._replace(turn=self._turn), waves)
            return
        for wave in waves.nonzero()[0].tolist():
            self.add(position._replace(turn=self._turn + wave), np.arange(len(waves)) == wave)

    def add(self, position: Position, waves: Lanes) -> None:
        _add(self._ready, position, waves)

    def wait_at_barrier(self, position: Position, waves: Lanes) -> None:
        _add(self._at_barrier, position, waves)

    def give_way(self, position: Position, waves: Lanes) -> None:
        self.add(position._replace(turn=position.turn + 1), waves)
        self._open_barriers()

    def _open_barriers(self) -> None:
        """A group goes on once each of its waves has arrived or ended."""
        busy = np.zeros(len(self._group_of_wave), bool)
        for waves in self._ready.values():
            busy[self._group_of_wave[waves]] = True
        held = busy[self._group_of_wave]
        waiting, self._at_barrier = self._at_barrier, {}
        for position, waves in waiting.items():
            self.wait_at_barrier(position, waves & held)
            self._start(position, waves & ~held)
            if self.on_release:
                self.on_release(waves & ~held)

    def take(self) -> tuple[Position, Lanes] | None:
        """The waves to run now, or None when all have ended."""
        if not self._ready:
            self._open_barriers()
        if not self._ready:
            return None
        position = min(self._ready)
        self._turn = position.turn
        return position, self._ready.pop(position)

    def next_meeting(self, position: Position) -> int:
        """The nearest address ahead at which other waves are ready, or -1."""
        ahead = (other.address for other in self._ready if other.address > position.address)
        return min(ahead, default=-1)
