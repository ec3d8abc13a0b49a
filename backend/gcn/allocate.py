"""Register allocation: tuples first, then single registers in order of their first use."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from waveproof.backend.gcn.coalesce import Web, coalesce
from waveproof.backend.gcn.liveness import Liveness
from waveproof.backend.gcn.machine import Function
from waveproof.backend.gcn.ranges import live_ranges
from waveproof.backend.gcn.spill import Spiller
from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.instruction import VCC
from waveproof.specs.witness import Location

_ROUNDS = 40


@dataclass
class Allocation:
    """`registers` has each unit that is in one, `spilled` the others, and `counts` the totals."""

    registers: dict[int, int]
    spilled: dict[int, Location]
    counts: dict[str, int]


def allocate(function: Function, vgpr_limit: int) -> Allocation:
    spiller = Spiller(function)
    slack = {"s": 0, "v": 0}
    for _ in range(_ROUNDS):
        limits = {"s": function.target.chip.sgprs, "v": vgpr_limit - spiller.lane_registers}
        ranges = live_ranges(function, Liveness(function))
        webs = coalesce(function, ranges)
        registers: dict[int, int] = {}
        full = [file for file in "sv" if not _assign(webs, file, limits[file], registers)]
        if not full:
            counts = {"s": 0, "v": 0}
            for unit, number in registers.items():
                file = function.tuple_of[unit].file
                if file == "v" or number < VCC:
                    counts[file] = max(counts[file], number + 1)
            spilled = spiller.finish(registers, first_lane_register=counts["v"])
            counts["v"] += spiller.lane_registers
            return Allocation(registers, spilled, counts)
        for file in full:
            slack[file] += 2 + slack[file] // 2
        spiller.relieve(ranges, {file: limits[file] - slack[file] for file in full})
    raise Unsupported(f"in @{function.name}: the kernel does not fit in {vgpr_limit} VGPRs")


class _Occupancy:
    """When one register is taken, as sorted and disjoint intervals."""

    __slots__ = ("starts", "stops")

    def __init__(self) -> None:
        self.starts: list[int] = []
        self.stops: list[int] = []


def _assign(webs: list[Web], file: str, limit: int, registers: dict[int, int]) -> bool:
    taken = [_Occupancy() for _ in range(max(limit, VCC + 2))]
    mine = [web for web in webs if web.file == file]
    mine.sort(key=lambda web: (web.pinned is None, -len(web.lanes), _start(web)))
    for web in mine:
        candidates = _candidates(web, limit, registers)
        first = next((first for first in candidates if _is_free(web, first, taken)), None)
        if first is None:
            return False
        for register, lane in zip(taken[first:], web.lanes, strict=False):
            for start, stop, _ in lane:
                at = bisect_left(register.starts, start)
                register.starts.insert(at, start)
                register.stops.insert(at, stop)
        for unit, offset in web.units.items():
            registers[unit] = first + offset
    return True


def _start(web: Web) -> int:
    return min((lane[0][0] for lane in web.lanes if lane), default=0)


def _candidates(web: Web, limit: int, registers: dict[int, int]) -> Iterator[int]:
    if web.pinned is not None:
        yield web.pinned
        return
    allowed = range(web.remainder, limit - len(web.lanes) + 1, web.align)
    for unit, other in web.related:
        if other in registers and registers[other] - web.units[unit] in allowed:
            yield registers[other] - web.units[unit]
    if web.prefers_vcc:
        yield VCC
    yield from allowed


def _is_free(web: Web, first: int, taken: list[_Occupancy]) -> bool:
    for lane in web.lanes:
        register = taken[first]
        starts, stops = register.starts, register.stops
        for start, stop, _ in lane:
            at = bisect_right(stops, start)
            if at < len(starts) and starts[at] < stop:
                return False
        first += 1
    return True
