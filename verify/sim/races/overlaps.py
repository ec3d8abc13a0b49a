"""Narrows a log down to the few sets of accesses that may hold a race, with no loop over lanes.

Memory is cut into cells that no access splits. A **cluster** is accesses to one cell whose phases
overlap. Between groups there are no phases, so all accesses to a cell that groups share are one.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.sim.races.log import Record

_WIDEST_CELL = 8


class Touch(NamedTuple):
    """One lane's access to one cell. `value` is what a store puts there."""

    record: Record
    lane: int
    address: int
    value: int

    @property
    def wave(self) -> int:
        """Within its batch."""
        return self.lane // self.record.log.batch.wave_size


def near_writes(records: Sequence[Record], by_phase: bool) -> list[Record]:
    """Without the loads that no write comes near: in address, and if asked in phase."""
    if all(record.site.kind == "load" for record in records):
        return []
    writes = np.array([record.site.kind != "load" for record in records])
    kept = _meet([(r.addresses.min(), r.addresses.max() + r.size - 1) for r in records], writes)
    if by_phase:
        kept &= _meet([(r.phases.min(), r.done_phases.max()) for r in records], writes)
    return [record for record, is_kept in zip(records, kept, strict=True) if is_kept]


def _meet(ranges: list[tuple[int, int]], chosen: Lanes) -> Lanes:
    """Which of the closed ranges overlap one of those chosen."""
    low, high = np.array(ranges).T
    starts, ends = np.sort(low[chosen]), np.sort(high[chosen])
    return np.asarray(np.searchsorted(starts, high, "right") > np.searchsorted(ends, low))


class _Table:
    """Columns with a row for each lane, access and cell."""

    def __init__(self, records: Sequence[Record]) -> None:
        bits = _WIDEST_CELL
        for record in records:
            bits |= record.size | int(np.bitwise_or.reduce(record.addresses))
        cell = bits & -bits
        rows = np.array([len(record.lanes) for record in records])
        cells = np.array([record.size // cell for record in records]).repeat(rows)
        self.source = np.arange(len(cells)).repeat(cells)  # the lane's access that a row is part of
        within = np.arange(len(self.source)) - (cells.cumsum() - cells)[self.source]
        self.address = np.concatenate([r.addresses for r in records])[self.source] + cell * within
        self.value = np.concatenate([_values(record, cell) for record in records])
        # These have an entry for each access of a lane.
        self.number = np.arange(len(records)).repeat(rows)
        self.lane = np.concatenate([record.lanes for record in records])
        waves = [record.lanes // record.log.batch.wave_size for record in records]
        pairs = list(zip(records, waves, strict=True))
        self.wave = np.concatenate([own + record.log.first_wave for record, own in pairs])
        self.phase = np.concatenate([record.phases[own] for record, own in pairs])
        self.done = np.concatenate([record.done_phases[own] for record, own in pairs])


def _values(record: Record, cell: int) -> Lanes:
    if record.data is None:
        return np.zeros(len(record.lanes) * (record.size // cell), np.int64)
    return np.ascontiguousarray(record.data).view(f"<i{cell}").ravel().astype(np.int64)


def _varies(column: Lanes, starts: Lanes) -> Lanes:
    return np.asarray(np.minimum.reduceat(column, starts) != np.maximum.reduceat(column, starts))


def _starts(is_new: Lanes) -> Lanes:
    return np.flatnonzero(np.concatenate(([True], is_new)))


def suspects(records: Sequence[Record], groups: Lanes) -> Iterator[list[Touch]]:
    """Clusters with a write that lockstep alone does not order. Of those alike, only the first."""
    if not records:
        return
    table = _Table(records)
    order = np.argsort(table.address, kind="stable")  # within a cell, by time
    source, is_new = table.source[order], np.diff(table.address[order]) != 0
    starts = _starts(is_new)
    if len(starts) == len(order):
        return
    cell = np.concatenate(([0], is_new.cumsum()))
    is_shared = _varies(groups[table.wave[source]], starts)[cell]
    span = int(table.done.max()) + 1
    phase, done = (
        np.where(is_shared, 0, each[source]) + cell * span for each in (table.phase, table.done)
    )
    if (np.diff(phase) < 0).any():
        again = np.argsort(phase, kind="stable")
        order, source, phase, done = order[again], source[again], phase[again], done[again]
    starts = _starts(phase[1:] > np.maximum.accumulate(done)[:-1])
    number, wave, value = table.number[source], table.wave[source], table.value[order]

    def column(values: Sequence[object]) -> Lanes:
        return np.unique(np.array(values), return_inverse=True)[1].astype(np.int8)[number]

    def anywhere(values: Sequence[bool]) -> Lanes:
        return np.asarray(np.logical_or.reduceat(np.array(values)[number], starts))

    sites = [record.site for record in records]
    is_store = np.array([site.kind == "store" for site in sites])[number]
    clashes = np.concatenate(([False], (np.diff(number) == 0) & (np.diff(phase) == 0))) & is_store
    is_apart = _varies(wave, starts) | _varies(column([site.port for site in sites]), starts)
    is_suspect = (is_apart | np.logical_or.reduceat(clashes, starts)) & anywhere(
        [site.kind != "load" for site in sites]
    )
    is_suspect &= anywhere([not site.is_atomic for site in sites])
    if not is_suspect.any():
        return
    sizes = np.diff(starts, append=len(order))
    # Stores that all agree are alike wherever they are. Other clusters differ by their waves too.
    differs = value != value[starts].repeat(sizes)
    agrees = ~(np.logical_or.reduceat(differs | ~is_store, starts))
    places = {place: n for n, place in enumerate(dict.fromkeys(site.place for site in sites))}
    by_site = np.array([places[site.place] for site in sites])[number]
    marks = np.where(agrees.repeat(sizes), by_site, (number << 24 | wave) * 2 + differs + (1 << 62))
    mixed = marks * 0x2545F4914F6CDD1D
    signatures = np.add.reduceat((mixed ^ mixed >> 29) * 0x5851F42D4C957F2D, starts)
    chosen = np.flatnonzero(is_suspect)
    for at in chosen[np.sort(np.unique(signatures[chosen], return_index=True)[1])].tolist():
        rows = slice(starts[at], starts[at] + sizes[at])
        columns = number[rows], table.lane[source[rows]], table.address[order[rows]], value[rows]
        found = zip(*(each.tolist() for each in columns), strict=True)
        yield [Touch(records[n], *rest) for n, *rest in found]
