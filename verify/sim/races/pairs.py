"""The pairs of accesses in a log that race, and what would mend each."""

from collections.abc import Callable, Hashable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from waveproof.verify.sim.memory import GlobalMemory
from waveproof.verify.sim.races.log import Log, Record, offset_in_lds
from waveproof.verify.sim.races.order import Synchronization
from waveproof.verify.sim.races.overlaps import Touch, near_writes, suspects

_CLUSTERS_AFTER_A_RACE, _PAIRS_AFTER_A_RACE = 300, 3000


class Race(NamedTuple):
    """`first` was issued first. One that `is_harmless` is of two stores of the same value."""

    first: Touch
    second: Touch
    remedy: str
    is_harmless: bool

    def describe(self, cite: Callable[[Any], str], memory: GlobalMemory) -> str:
        def one(touch: Touch) -> str:
            site, item = touch.record.site, touch.record.log.batch.describe(touch.lane)
            verb = {"load": "read", "store": "written"}.get(site.kind, "updated")
            return f"{verb} by {cite(site.place)} in {item.partition(', ')[2]}"

        address = self.first.address
        place = f"LDS byte {offset_in_lds(address)}"
        if not self.first.record.is_local:
            region = next(each for each in reversed(memory.regions) if each.start <= address)
            place = f"byte {address - region.start} of {region.name}"
        accesses = f"{place} is {one(self.first)}, and {one(self.second)}"
        if self.is_harmless:
            return f"{accesses}, in no order but with the same value"
        return f"{accesses}, and nothing orders the two; {self.remedy}"


def _conflict(first: Record, second: Record) -> bool:
    a, b = first.site, second.site
    if a.kind == b.kind == "load" or (a.is_atomic and b.is_atomic):
        return False
    orders = ((first, second), (second, first))
    return not any(x.site.polls and y.site.kind == "store" and y.size <= 8 for x, y in orders)


class _Judge:
    def __init__(self, log: Log) -> None:
        self._groups, self._synchronization = log.groups, Synchronization(log)

    def remedy(self, first: Touch, second: Touch) -> str:
        """Nothing if the two are ordered."""
        a, b = first.record, second.record
        wave, other = first.wave + a.log.first_wave, second.wave + b.log.first_wave
        done = int(a.done_times[first.wave])
        if wave == other and a is b:
            return "give each work-item its own address, or use an atomic"
        if wave == other:
            is_ordered = a.site.port == b.site.port or done < b.time
            return "" if is_ordered else f"put {a.site.wait} between them"
        is_one_group = self._groups[wave] == self._groups[other]
        if is_one_group and a.done_phases[first.wave] < b.phases[second.wave]:
            return ""
        news = self._synchronization.news(
            wave, a.time if is_one_group and a.site.needs_no_wait else done
        )
        if news.knows[other] <= b.time:
            may_be_stale = not is_one_group and b.site.kind == "load" and not b.site.is_atomic
            is_stale = may_be_stale and news.fresh[other] > b.time
            return "put an acquire fence before the second" if is_stale else ""
        if not is_one_group:
            return "no barrier joins two groups, so it takes atomics, with a release and an acquire"
        if a.phases[first.wave] < b.phases[second.wave]:
            return f"put {a.site.wait} before the barrier that follows the first"
        return "put a barrier between them"

    def races(self, cluster: list[Touch]) -> Iterator[Race | None]:
        """None stands for each pair that is ordered, so that the caller can limit the work."""
        by_record: dict[Record, dict[tuple[int, int], Touch]] = {}
        for touch in cluster:
            own = by_record.setdefault(touch.record, {})
            known = own.setdefault((touch.wave, touch.value), touch)
            if known is not touch and touch.record.site.kind == "store":
                yield Race(known, touch, "", True)
        records = sorted(by_record, key=lambda record: record.time)
        writes = [record for record in records if record.site.kind != "load"]
        for b in records:
            for a in writes if b.site.kind == "load" else records:
                if a.time > b.time:
                    break
                for first in by_record[a].values() if _conflict(a, b) else ():
                    for second in (each for each in by_record[b].values() if each is not first):
                        remedy = self.remedy(first, second)
                        agree = (
                            a.site.kind == b.site.kind == "store" and first.value == second.value
                        )
                        yield Race(first, second, remedy, agree) if remedy else None


def find_races(log: Log) -> list[Race]:
    """One for each pair of instructions, the harmful ones first.

    Once one is found the search is limited, so a kernel may have more than are listed.
    """
    judge, found = _Judge(log), dict[tuple[bool, frozenset[Hashable]], Race]()
    parts: dict[object, list[Record]] = {}
    for record in log.records:
        parts.setdefault(record.log if record.is_local else None, []).append(record)
    clusters_left, is_racy = _CLUSTERS_AFTER_A_RACE, False
    for batch, records in parts.items():
        for cluster in suspects(near_writes(records, batch is not None), log.groups):
            pairs = judge.races(cluster)
            while chunk := list(islice(pairs, _PAIRS_AFTER_A_RACE)):
                for race in filter(None, chunk):
                    places = frozenset(each.record.site.place for each in (race.first, race.second))
                    found.setdefault((race.is_harmless, places), race)
                    is_racy |= not race.is_harmless
                if is_racy:
                    break
            clusters_left -= is_racy
            if clusters_left < 0:
                break
    return sorted(found.values(), key=lambda race: race.is_harmless)
