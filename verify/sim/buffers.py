"""Where an access through a buffer resource goes, and how much of it is in range.

The rules are those of the ISA guides. The scalar offset counts for the range, as they say and as
was measured on gfx950, though LLVM's manual says that it does not.
"""

from collections.abc import Sequence

import numpy as np

from waveproof.specs.errors import Unsupported
from waveproof.specs.terms.evaluate import Lanes

_SWIZZLED, _ADDS_LANE = 1 << 31, 1 << 23  # in the second word, and in the last
_BY_INDEX_AND_OFFSET = 0


def locate(
    words: Sequence[Lanes], offsets: Lanes, size: int, selects: bool | None
) -> tuple[Lanes, Lanes]:
    """Each lane's address, and how many of its `size` bytes lie within the buffer.

    `words` are those of `Access.buffer`. On some chips the resource `selects` its range check. With
    None the chip is not known, and the answer must not depend on it.
    """
    low, high, records, flags, added, *index = (each.astype(np.int64) for each in words)
    if (high & _SWIZZLED).any() or (flags & _ADDS_LANE).any():
        raise Unsupported("a swizzled buffer resource is modelled only for scratch memory")
    stride, within = high >> 16 & 0x3FFF, offsets.astype(np.int64)
    record = index[0] if index else np.zeros_like(within)
    addresses = (low | (high & 0xFFFF) << 32) + added + record * stride + within
    by_bytes, by_index = records - added - within, size * (record < records)
    room = np.where(bool(index) & (stride != 0), by_index, by_bytes).clip(0, size)
    if selects is not False:
        check = flags >> 28 & 3
        choices = (np.minimum(by_index, stride - within), by_index, size * (records != 0), by_bytes)
        selected = np.choose(check, choices).clip(0, size)
        is_older = (check == _BY_INDEX_AND_OFFSET) & (not index)
        if selects and (is_older & (room != selected)).any():
            raise Unsupported("the resource is laid out for gfx9: a raw one needs 3 in OOB_SELECT")
        if selects:
            room = selected
        elif (~is_older & (room != selected)).any():
            raise Unsupported("chips differ on whether this access is in range")
    return addresses.astype(np.uint64), room
