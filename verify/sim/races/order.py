"""Which waves have heard of an access, by way of atomics and barriers."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.sim.races.log import NEVER, Log, Record, Step

BARRIER, INVALIDATION = "barrier", "invalidation"


class News(NamedTuple):
    """For each wave, the time from which it `knows`, and that from which its caches are `fresh`."""

    knows: Lanes
    fresh: Lanes


class Synchronization:
    """News spreads from a write to each later atomic or polling read of the same address."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.news = cache(self._spread)

    @cached_property
    def _events(self) -> list[Record | Step]:
        records = self._log.records
        reads = [r for r in records if r.site.is_atomic and r.site.kind != "store"]
        if not reads:
            return []
        flags = np.unique(np.concatenate([record.addresses for record in reads]))
        stores = (r for r in records if r.site.kind == "store" and r.size <= 8)
        setting = [r for r in stores if np.isin(r.addresses, flags).any()]
        return sorted([*reads, *setting, *self._log.steps], key=lambda event: event.time)

    def _spread(self, wave: int, start: int) -> News:
        """Of all that `wave` had done at the time `start`."""
        groups = self._log.groups
        knows, fresh = np.full((2, len(groups)), NEVER)
        knows[wave] = fresh[wave] = start
        carrying: set[int] = set()
        for event in (each for each in self._events if each.time > start):
            if isinstance(event, Record):
                waves = event.lanes // event.log.batch.wave_size + event.log.first_wave
                if event.site.kind != "load":
                    carrying.update(event.addresses[knows[waves] < event.time].tolist())
                if event.site.kind != "store" and carrying:
                    told = waves[np.isin(event.addresses, list(carrying))]
                    knows[told] = np.minimum(knows[told], event.time)
            elif event.kind == INVALIDATION:
                told = event.waves[knows[event.waves] < NEVER]
                fresh[told] = np.minimum(fresh[told], event.time)
            else:
                for times in (knows, fresh):
                    told = event.waves[np.isin(groups[event.waves], groups[times < NEVER])]
                    times[told] = np.minimum(times[told], event.time)
        return News(knows, fresh)
