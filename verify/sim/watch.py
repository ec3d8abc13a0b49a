"""What a simulator tells a caller that watches each instruction."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from waveproof.specs.terms.evaluate import Lanes


class Seen(NamedTuple):
    """One word that an instruction gave in some `lanes`. `key` is the same each time it runs.

    With `stored`, the instruction wrote that many bytes of global memory, and `values` are where.
    """

    key: tuple[int, int]  # the instruction's address, and which of its results this is
    place: str
    lanes: Lanes
    values: Lanes
    stored: int = 0

    def value_in(self, lane: int) -> int | None:
        found = np.flatnonzero(self.lanes == lane)
        return int(self.values[found[0]]) if len(found) else None


Watcher = Callable[[Seen], None]
