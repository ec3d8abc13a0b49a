"""The work-items of a dispatch, in batches of whole work-groups."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.ir import inputs
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes

LARGEST_GROUP = 1024
BATCH_LANES = 2048  # enough to hide NumPy's cost per call, few enough to stay in the cache


@dataclass
class Batch:
    """Flat arrays with an entry for each lane. Every group has the same whole number of waves.

    `roots` has the item, group, wave and lane ids of `specs.ir.inputs`. A lane that is not
    `launched` only fills its wave.
    """

    wave_size: int
    launched: Lanes
    group_of_lane: Lanes
    roots: dict[Term, Lanes]

    def describe(self, lane: int) -> str:
        item, group = (
            ", ".join(str(self.roots[root][lane]) for root in roots)
            for roots in (inputs.ITEM_ID, inputs.GROUP_ID)
        )
        return f"lane {lane % self.wave_size}, work-item ({item}) of group ({group})"


def _triple(what: str, values: Any, fill: int, allowed: range) -> tuple[tuple[int, ...], int]:
    try:
        numbers = [operator.index(n) for n in (values if np.ndim(values) else (values,))]
    except (TypeError, ValueError):
        numbers = []
    if not 1 <= len(numbers) <= 3 or not all(number in allowed for number in numbers):
        bounds = f"from {allowed.start} to {allowed.stop - 1}"
        raise Error(f"the {what} must be one to three integers {bounds}, not {values!r}")
    return (*numbers, fill, fill)[:3], len(numbers)


class Grid:
    """Checked sizes, each with three axes. The last group of an axis may be smaller."""

    def __init__(
        self,
        global_size: Sequence[int],
        local_size: Sequence[int],
        global_offset: Sequence[int] = (0, 0, 0),
    ) -> None:
        self.size, self.dimensions = _triple("global size", global_size, 1, range(1, 1 << 32))
        self.group_size, _ = _triple("local size", local_size, 1, range(1, LARGEST_GROUP + 1))
        self.offset, _ = _triple("global offset", global_offset, 0, range(1 << 64))
        axes = list(zip(self.size, self.group_size, strict=True))
        self.groups = tuple(-(-size // group) for size, group in axes)
        self.whole_groups = tuple(size // group for size, group in axes)
        self.remainder = tuple(size % group for size, group in axes)
        self.require(LARGEST_GROUP)

    def require(
        self, largest: int, exactly: Sequence[int] | None = None, uniform: bool = False
    ) -> None:
        """Refuse a launch that breaks what the kernel was compiled for."""
        items = math.prod(self.group_size)
        if items > largest:
            raise Error(f"a work-group may have at most {largest} work-items, not {items}")
        if exactly and tuple(exactly) != self.group_size:
            raise Error(f"the local size must be {tuple(exactly)}, not {self.group_size}")
        if uniform and any(self.remainder):
            raise Error(
                f"the kernel needs whole work-groups, and the local size {self.group_size}"
                f" does not divide the global size {self.size}"
            )

    def batches(self, wave_size: int, lanes: int = BATCH_LANES) -> Iterator[Batch]:
        """All groups in order, with about `lanes` lanes in a batch and at least one group."""
        slots = -(-math.prod(self.group_size) // wave_size) * wave_size
        step, total = max(lanes // slots, 1), math.prod(self.groups)
        for first in range(0, total, step):
            yield self._batch(first, min(step, total - first), slots, wave_size)

    def _batch(self, first: int, count: int, slots: int, wave_size: int) -> Batch:
        # A row is a group and a column a lane. Most values vary in only one of the two.
        row, slot = np.arange(count)[:, None], np.arange(slots)
        roots: dict[Term, Lanes] = {inputs.LANE_ID: slot % wave_size}
        roots[inputs.WAVE_ID] = slot // wave_size
        group = first + row
        for axis in range(3):
            group, number = np.divmod(group, self.groups[axis])
            full = self.group_size[axis]
            left = self.size[axis] - number * full if self.remainder[axis] else full
            slot, item = np.divmod(slot, np.minimum(full, left))
            roots[inputs.GROUP_ID[axis]], roots[inputs.ITEM_ID[axis]] = number, item

        def flat(value: Lanes) -> Lanes:
            return np.broadcast_to(value, (count, slots)).flatten()

        words = {root: flat(value.astype(np.uint64)) for root, value in roots.items()}
        return Batch(wave_size, flat(slot == 0), flat(row), words)
