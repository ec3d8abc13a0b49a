"""Checking where the witness says that allocas, LDS variables and globals are."""

from collections.abc import Mapping
from itertools import islice

from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Kernel, MemoryObject, Space
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.verify.check.refinement.failure import Failure, Misplaced


def region(space: Space) -> Space:
    """Constant memory is global memory that nothing writes, and a buffer lies in global memory."""
    return Space.GLOBAL if space in (Space.CONSTANT, Space.BUFFER) else space


class MemoryLayout:
    """The checked places of a kernel's memory objects.

    `sizes` gives the bytes that the launch provides in each region, leaving out dynamic LDS.
    Offsets in the global region count from the data pointer, and its caller checks the contents.
    """

    def __init__(
        self, kernel: Kernel, offsets: Mapping[str, int], sizes: Mapping[Space, int]
    ) -> None:
        self.offsets = offsets
        self.assumptions: list[str] = []
        self.overlapping: set[frozenset[str]] = set()  # pairs that take turns in one place
        self.bindings: dict[Term, Term] = {}
        self.placed: dict[Space, list[tuple[range, MemoryObject]]] = {space: [] for space in Space}
        for item in kernel.objects:
            self._place(item, sizes.get(region(item.space), 0))
        for placed in self.placed.values():
            placed.sort(key=lambda entry: (entry[0].start, entry[0].stop))
            for number, (low, first) in enumerate(placed):
                for high, second in islice(placed, number + 1, None):
                    if low.stop <= high.start:
                        break
                    if second.name not in first.lives_apart_from:
                        raise Misplaced("layout", f"{first.name} and {second.name} overlap")
                    self.overlapping.add(frozenset((first.name, second.name)))

    def _place(self, item: MemoryObject, available: int) -> None:
        offset, space = self.offsets.get(item.name), region(item.space)
        if offset is None:
            raise Failure("layout", f"the witness gives no place for {item.name}")
        is_dynamic = space == Space.LOCAL and item.size == 0
        # Dynamic LDS is whatever follows the fixed part.
        stop = available + 1 if is_dynamic else offset + item.size
        if offset < 0 or offset + item.size > available:
            message = f"{item.name} at {offset} is outside the {available} bytes that are provided"
            raise Misplaced("layout", message)
        if offset % item.align:
            raise Failure("layout", f"{item.name} at {offset} is not aligned to {item.align}")
        self.placed[space].append((range(offset, stop), item))
        width = item.address.width
        start = T.resize(inputs.DATA_POINTER, width) if space == Space.GLOBAL else T.const(0, width)
        self.bindings[item.address] = T.add(start, offset)

    def is_free(self, space: Space, offset: int, size: int) -> bool:
        """Whether no object has any of these bytes."""
        return all(offset + size <= at.start or at.stop <= offset for at, _ in self.placed[space])
