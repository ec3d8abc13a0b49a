"""The memory of a simulated dispatch, on any target. Every access is checked.

An access is made by many lanes at once. Its addresses are an array of `uint64`, and its data an
array of bytes with a row for each lane.
"""

import bisect
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Space
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.sim.atomics import apply_atomic

# The high words of the flat addresses at which LDS and private memory appear.
LOCAL_APERTURE, PRIVATE_APERTURE = 0x1_0000, 0x2_0000

_JUNK = np.random.default_rng(0).integers(0, 256, 65521, np.uint8)
_PAGE = 4096
_EVERY_LANE = np.array([True])


class Fault(Error):
    """An access that is not allowed. `lane` is one that made it, as the caller numbers them."""

    def __init__(self, lane: int, message: str) -> None:
        super().__init__(message)
        self.lane = lane

    def __reduce__(self) -> tuple[object, ...]:
        return Fault, (self.lane, str(self))


def junk(count: int) -> Lanes:
    """Bytes that look random and are the same in every run."""
    return np.resize(_JUNK, count)


def to_bytes(values: Lanes, size: int) -> Lanes:
    """Values as `specs.terms.evaluate` has them, in a row of bytes each."""
    if size <= 8:
        return values.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :size]
    joined = b"".join(value.to_bytes(size, "little") for value in values)
    return np.frombuffer(joined, np.uint8).reshape(-1, size)


def from_bytes(rows: Lanes) -> Lanes:
    count, size = rows.shape
    if size > 8:
        return np.array([int.from_bytes(row.tobytes(), "little") for row in rows], dtype=object)
    padded = np.zeros((count, 8), np.uint8)
    padded[:, :size] = rows
    return padded.view("<u8")[:, 0]


class MemoryRequest(NamedTuple):
    """`kind` is `load`, `store`, `cmpxchg` or an `atomicrmw` word. Atomics go in lane order."""

    kind: str
    size: int
    lanes: Lanes
    addresses: Lanes
    data: Lanes | None = None
    expected: Lanes | None = None
    flush: bool = False  # whether a float atomic flushes subnormals
    widened: bool = False  # a load that may run past its buffer, if it is aligned to its size
    room: Lanes | None = None  # through a resource: how many bytes of each access are in range

    def only(self, chosen: Lanes) -> "MemoryRequest":
        return self._replace(
            lanes=self.lanes[chosen],
            addresses=self.addresses[chosen],
            data=None if self.data is None else self.data[chosen],
            expected=None if self.expected is None else self.expected[chosen],
            room=None if self.room is None else self.room[chosen],
        )

    def fault(self, offending: Lanes, where: str) -> Fault:
        """`offending` is true for the lanes at fault."""
        first = int(np.argmax(offending))
        what = self.kind if self.kind in ("load", "store") else f"atomic {self.kind}"
        message = f"{what} of {self.size} bytes at {int(self.addresses[first]):#x} {where}"
        return Fault(int(self.lanes[first]), message)


def _carry_out(request: MemoryRequest, content: Lanes, offsets: Lanes) -> Lanes | None:
    size = request.size
    cells = np.ndarray((len(content) - size + 1,), f"V{size}", content, strides=(1,))
    offsets = offsets.view(np.int64)
    if request.kind == "load":
        rows: Lanes = cells[offsets].view(np.uint8).reshape(-1, size)
        return rows
    assert request.data is not None
    if request.kind == "store":
        cells[offsets] = np.ascontiguousarray(request.data).view(cells.dtype)[:, 0]
        return None
    if (request.addresses % size).any():
        raise request.fault(request.addresses % size != 0, "is not aligned")
    data = from_bytes(request.data).tolist()
    expected = data if request.expected is None else from_bytes(request.expected).tolist()
    operands = zip(offsets.tolist(), data, expected, strict=True)
    old = apply_atomic(request.kind, size, request.flush, content.data, operands)
    return to_bytes(np.array(old, dtype=object), size)


def _in_parts(
    request: MemoryRequest, parts: Lanes, access: Callable[[int, MemoryRequest], Lanes | None]
) -> Lanes | None:
    """Make one access for each distinct number in `parts`, by the lanes that have it."""
    if (parts == parts[0]).all():
        return access(int(parts[0]), request)
    rows = np.empty((len(parts), request.size), np.uint8)
    for part in np.unique(parts):
        chosen = parts == part
        read = access(int(part), request.only(chosen))
        if read is not None:
            rows[chosen] = read
    return None if request.kind == "store" else rows


@dataclass
class Region:
    name: str
    start: int
    content: Lanes
    writable: bool
    explain: Callable[[int], str] | None = None  # says more of an offset
    after_write: Callable[[], None] | None = None


class GlobalMemory:
    """Regions far apart. Each is the very array that was mapped, so stores land in place."""

    def __init__(self, pointer_bits: int = 64) -> None:
        self.regions: list[Region] = []
        self._starts: list[int] = []
        # With 64-bit pointers every region has a high word of its own, and a low word that is
        # negative if it is taken for signed.
        self._gap, self._next = (
            (1 << 32, 0x7F00_8000_0000) if pointer_bits == 64 else (1 << 20,) * 2
        )
        self._limit = 1 << pointer_bits

    def map(self, name: str, content: Lanes | bytes, writable: bool = True) -> int:
        """Give an address to a flat array of bytes, or to a copy of `bytes`."""
        if isinstance(content, bytes):
            content = np.frombuffer(bytearray(content), np.uint8)
        start = self.reserve(len(content))
        self.map_at(start, name, content, writable)
        return start

    def reserve(self, size: int) -> int:
        """The address of a range in which nothing is mapped yet."""
        start = self._next
        if start + size > self._limit:
            raise Error("the buffers do not fit the target's address space")
        self._next += ((size + _PAGE) // self._gap + 2) * self._gap
        return start

    def map_at(
        self,
        start: int,
        name: str,
        content: Lanes,
        writable: bool,
        explain: Callable[[int], str] | None = None,
    ) -> None:
        position = bisect.bisect(self._starts, start)
        self._starts.insert(position, start)
        self.regions.insert(position, Region(name, start, content, writable, explain))

    def access(self, request: MemoryRequest) -> Lanes | None:
        addresses = request.addresses
        low = bisect.bisect(self._starts, int(addresses.min()))
        if low == bisect.bisect(self._starts, int(addresses.max())):
            return self._in_region(low, request)
        numbers = np.searchsorted(np.array(self._starts, np.uint64), addresses, side="right")
        return _in_parts(request, numbers, self._in_region)

    def _in_region(self, regions_below: int, request: MemoryRequest) -> Lanes | None:
        if regions_below == 0:
            raise request.fault(_EVERY_LANE, self._describe(int(request.addresses[0])))
        region = self.regions[regions_below - 1]
        offsets = request.addresses - np.uint64(region.start)
        content = region.content
        last = len(content) - request.size
        if int(offsets.max()) > last:
            stray = offsets > last
            if request.widened:
                stray &= (offsets >= len(content)) | (offsets % request.size != 0)
                content = np.concatenate((content, junk(request.size)))
            if stray.any():
                address = int(request.addresses[np.argmax(stray)])
                raise request.fault(stray, self._describe(address))
        if request.kind != "load" and not region.writable:
            raise request.fault(_EVERY_LANE, f"is in {region.name}, which is read-only")
        rows = _carry_out(request, content, offsets)
        if region.after_write and request.kind != "load":
            region.after_write()
        return rows

    def _describe(self, address: int) -> str:
        for region in reversed(self.regions):
            offset, size = address - region.start, len(region.content)
            if 0 <= offset < size + self._gap // 2 or -self._gap // 2 < offset < 0:
                more = f": that is {region.explain(offset)}" if region.explain else ""
                return f"is at offset {offset} of {region.name}, which has {size} bytes{more}"
        return "is outside every buffer"


class Slabs:
    """A block of junk for each owner: LDS for each group, or private memory for each lane."""

    def __init__(self, name: str, size: int, owner_of_lane: Lanes) -> None:
        self.name, self.size = name, size
        self._bases = owner_of_lane.astype(np.uint64) * np.uint64(size)
        self._content = junk((int(owner_of_lane.max()) + 1) * size)

    def access(self, request: MemoryRequest) -> Lanes | None:
        last = self.size - request.size
        if int(request.addresses.max()) > last:
            where = f"is outside the {self.size} bytes of {self.name}"
            raise request.fault(request.addresses > last, where)
        return _carry_out(request, self._content, self._bases[request.lanes] + request.addresses)


class AddressSpaces:
    """What the lanes of a batch of work-groups can reach. Lanes are numbered from 0."""

    def __init__(
        self, memory: GlobalMemory, group_of_lane: Lanes, local_size: int, private_size: int
    ) -> None:
        self.memory = memory
        self.local = Slabs("LDS", local_size, group_of_lane)
        self.private = Slabs("private memory", private_size, np.arange(len(group_of_lane)))

    def access(self, space: Space, request: MemoryRequest) -> Lanes | None:
        """The bytes that were read, or None for a store."""
        if not len(request.lanes):
            return None if request.kind == "store" else np.empty((0, request.size), np.uint8)
        if request.room is not None:
            return _in_parts(request, request.room, self._in_range)
        if space == Space.FLAT:
            return _in_parts(request, request.addresses >> 32, self._by_high_word)
        if space == Space.LOCAL:
            return self.local.access(request)
        return (self.private if space == Space.PRIVATE else self.memory).access(request)

    def _in_range(self, room: int, request: MemoryRequest) -> Lanes | None:
        """A word out of range reads as zero, and is not written. An atomic is in or out whole."""
        size = request.size
        step = min(size, 4) if request.kind in ("load", "store") else size
        if (inside := room - room % step) == size:
            return self.memory.access(request)
        rows = np.zeros((len(request.lanes), size), np.uint8)
        if inside:
            data = None if request.data is None else request.data[:, :inside]
            if (read := self.memory.access(request._replace(size=inside, data=data))) is not None:
                rows[:, :inside] = read
        return None if request.kind == "store" else rows

    def _by_high_word(self, high: int, request: MemoryRequest) -> Lanes | None:
        slabs = {LOCAL_APERTURE: self.local, PRIVATE_APERTURE: self.private}.get(high)
        if slabs is None:
            return self.memory.access(request)
        return slabs.access(request._replace(addresses=request.addresses & 0xFFFFFFFF))
