"""What the waves of a launch did to memory, and when each access was known to be done.

Time is the position in the log. A wave's **phase** is the number of barriers that it has passed.
Accesses finish in **streams**, which the caller names, and within a stream in order.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from waveproof.specs.ir.program import Space
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.sim.grid import Batch
from waveproof.verify.sim.memory import LOCAL_APERTURE, PRIVATE_APERTURE, MemoryRequest

NEVER = 1 << 40
_GROUP_SHIFT = 20  # above any address in LDS


class Site(NamedTuple):
    """An instruction or a statement that accesses memory.

    Accesses of one wave through one `port` keep their order with no wait. One that `is_atomic`
    races with no other that is. One that `polls` may be waiting for a store that looks plain.
    `wait` names what shows that it is done, and one that `needs_no_wait` is ordered by a barrier
    alone.
    """

    place: Any
    kind: str
    stream: Hashable
    port: str
    wait: str
    is_atomic: bool = False
    polls: bool = False
    needs_no_wait: bool = False


@dataclass(eq=False, slots=True)
class Record:
    """One access by many lanes. `numbers` and the last three have an entry for each wave."""

    site: Site
    time: int
    log: "BatchLog"
    is_local: bool
    size: int
    lanes: Lanes
    addresses: Lanes  # in LDS, with the group's number on top
    data: Lanes | None
    numbers: Lanes  # its place in its stream
    phases: Lanes
    done_times: Lanes = field(init=False)
    done_phases: Lanes = field(init=False)


class Step(NamedTuple):
    """A barrier or an invalidation of caches. `waves` are numbered through the whole launch."""

    time: int
    kind: str
    waves: Lanes


@dataclass
class _Stream:
    issued: Lanes
    done: Lanes
    waits: list[tuple[int, Lanes, Lanes]] = field(default_factory=list)  # time, done, phases
    records: list[Record] = field(default_factory=list)


class Log:
    """Of a whole launch. `groups` has the group of each wave."""

    def __init__(self) -> None:
        self.clock = count()
        self.records: list[Record] = []
        self.steps: list[Step] = []
        self.groups: Lanes = np.zeros(0, np.int64)


class BatchLog:
    """Of one batch of groups. A set of waves is an array of truth values."""

    def __init__(self, log: Log, batch: Batch) -> None:
        self._log, self.batch = log, batch
        groups = batch.group_of_lane[:: batch.wave_size]
        self.first_wave = len(log.groups)
        self._first_group = int(log.groups[-1]) + 1 if len(log.groups) else 0
        log.groups = np.concatenate((log.groups, groups + self._first_group))
        self._phases = np.zeros(len(groups), np.int64)
        self.streams: dict[Hashable, _Stream] = {}

    def issue(self, name: Hashable, waves: Lanes) -> None:
        if name not in self.streams:
            self.streams[name] = _Stream(np.zeros_like(self._phases), np.zeros_like(self._phases))
        self.streams[name].issued = self.streams[name].issued + waves

    def wait(self, name: Hashable, left: int, waves: Lanes) -> None:
        """All but the last `left` accesses of the stream are done."""
        stream = self.streams[name]
        if (advances := waves & (stream.issued - left > stream.done)).any():
            stream.done = np.where(advances, stream.issued - left, stream.done)
            stream.waits.append((next(self._log.clock), stream.done, self._phases))

    def barrier(self, waves: Lanes) -> None:
        self._phases = self._phases + waves

    def step(self, kind: str, waves: Lanes) -> None:
        numbers = np.flatnonzero(waves) + self.first_wave
        self._log.steps.append(Step(next(self._log.clock), kind, numbers))

    def access(self, local: Site, other: Site, space: Space, request: MemoryRequest) -> None:
        """The sites are those of its part in LDS and of its part in global memory."""
        if space == Space.FLAT:
            high = request.addresses >> 32
            self._add(local, True, request.only(high == LOCAL_APERTURE))
            self._add(
                other, False, request.only((high != LOCAL_APERTURE) & (high != PRIVATE_APERTURE))
            )
        elif request.room is not None:
            step = min(request.size, 4) if other.kind in ("load", "store") else request.size
            rooms = request.room - request.room % step
            is_whole = (rooms == request.size).all()
            for room in [request.size] if is_whole else np.unique(rooms[rooms > 0]).tolist():
                part = request if is_whole else request.only(rooms == room)
                self._add(other, False, part._replace(size=room))
        elif space != Space.PRIVATE:
            self._add(local if space == Space.LOCAL else other, space == Space.LOCAL, request)

    def _add(self, site: Site, is_local: bool, request: MemoryRequest) -> None:
        if not len(request.lanes):
            return
        addresses, stream = request.addresses.astype(np.int64), self.streams[site.stream]
        if is_local:
            groups = self.batch.group_of_lane[request.lanes] + self._first_group
            addresses = addresses & 0xFFFFFFFF | groups << _GROUP_SHIFT
        data = request.data[:, : request.size] if request.data is not None else None
        record = Record(
            *(site, next(self._log.clock), self, is_local, request.size, request.lanes, addresses),
            *(data if site.kind == "store" else None, stream.issued, self._phases),
        )
        stream.records.append(record)
        self._log.records.append(record)

    def close(self) -> None:
        """Work out when each access was done. One that no wait showed ends with its wave."""
        apart = np.arange(len(self._phases)) * NEVER
        for stream in (each for each in self.streams.values() if each.records):
            waits = [*stream.waits, (NEVER, stream.issued, self._phases)]
            times, done, phases = map(np.array, zip(*waits, strict=True))
            numbers = np.array([record.numbers for record in stream.records])
            found = np.searchsorted((done + apart).T.ravel(), numbers + apart)
            for record, places in zip(stream.records, found, strict=True):
                record.done_times = times[places % len(waits)]
                record.done_phases = phases.T.ravel()[places]
                if record.site.needs_no_wait:
                    record.done_phases = record.phases


def offset_in_lds(address: int) -> int:
    return address & (1 << _GROUP_SHIFT) - 1
