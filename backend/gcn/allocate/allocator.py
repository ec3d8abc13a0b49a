"""Register allocation: tuples first, then single registers in order of their first use."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain

from waveproof.backend.gcn.allocate.coalesce import Web, coalesce
from waveproof.backend.gcn.allocate.ranges import Ranges, live_ranges
from waveproof.backend.gcn.allocate.spill import Spiller
from waveproof.backend.gcn.mir.liveness import Liveness
from waveproof.backend.gcn.mir.machine import RESERVED, Function
from waveproof.backend.gcn.schedule.occupancy import vgprs_at_same_occupancy
from waveproof.backend.gcn.schedule.scheduler import MARGINS, Scheduler
from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import VCC, Register
from waveproof.specs.witness import Location

_MOST_REGISTERS = 256
_ROUNDS = 40
_BATCH_SHARE = 16  # one in so many VGPRs is for reloads that start early
_NEVER = 1 << 60


@dataclass
class Allocation:
    """Where a function's units are: in `registers`, or else `spilled`.

    `counts` has the registers used of each file. `liveness` is that from before any spilling.
    """

    function: Function
    liveness: Liveness
    registers: dict[int, int] = field(default_factory=dict)
    spilled: dict[int, Location] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)


def with_scratch_if_needed(attempt: Callable[[bool], Allocation], is_known: bool) -> Allocation:
    """Spills show only after allocation, and on some chips scratch memory changes the entry.

    `attempt` selects and allocates, given whether scratch memory is used.
    """
    allocation = attempt(is_known)
    function = allocation.function
    if is_known or not function.scratch_size or function.target.has(Feature.ARCHITECTED_SCRATCH):
        return allocation
    return attempt(True)


def allocate(function: Function, scheduler: Scheduler, joins: bool = True) -> Allocation:
    """Schedule more cautiously where that wins back a wave, and spill where nothing else helps."""
    liveness, goal, vgpr_limit = scheduler.liveness, scheduler.goal, function.vgpr_limit
    limits = {"s": function.target.chip.sgprs, "v": vgpr_limit}
    allocation = Allocation(function, liveness)
    for margin in MARGINS:
        if margin != MARGINS[0]:
            scheduler.run(goal - margin)
        ranges = live_ranges(function, liveness)
        full = _try(allocation, ranges, limits, joins)
        if "s" in full and goal == vgpr_limit and margin != MARGINS[-1]:
            continue  # spilled SGPRs will need VGPRs too
        if full == ["s"] or (not full and allocation.counts["v"] <= goal):
            break
    else:
        roomier = min(vgpr_limit, vgprs_at_same_occupancy(allocation.counts["v"], function.target))
        if not full and roomier > goal + MARGINS[0]:
            scheduler.run(roomier - MARGINS[1])
            ranges = live_ranges(function, liveness)
            full = _try(allocation, ranges, limits, joins)
    if function.named_accumulators:
        allocation.counts["a"] = function.named_accumulators
    if full:
        _spill(allocation, ranges, limits, full, joins)
    above = Register("v", allocation.counts["v"])
    for op in function.reserved_ops:
        op.set_operands(tuple(above if o is RESERVED else o for o in op.instruction.operands))
    allocation.counts["v"] += bool(function.reserved_ops)
    return allocation


def _spill(
    allocation: Allocation, ranges: Ranges, limits: dict[str, int], full: list[str], joins: bool
) -> None:
    function = allocation.function
    spiller = Spiller(function)
    slack = {"s": 0, "v": 0}
    left = dict(limits)
    if "v" in full and spiller.house_sums(ranges):
        ranges, full = live_ranges(function, Liveness(function)), []
    batch = limits["v"] // _BATCH_SHARE if not function.spare_accumulators else 0
    for _ in range(_ROUNDS):
        for file in full:
            slack[file] += 2 + slack[file] // 2
        ahead, batch = (batch, 0) if "v" in full else (0, batch)
        slack["v"] += ahead
        spiller.relieve(ranges, {file: left[file] - slack[file] for file in full}, ahead)
        left["v"] = limits["v"] - spiller.lane_registers
        ranges = live_ranges(function, Liveness(function))
        full = _try(allocation, ranges, left, joins)
        if not full:
            allocation.spilled = spiller.finish(allocation.registers, allocation.counts["v"])
            allocation.counts["v"] += spiller.lane_registers
            allocation.counts["a"] = spiller.accumulators
            return
    raise Unsupported(f"in @{function.name}: the kernel does not fit in {limits['v']} VGPRs")


def _try(allocation: Allocation, ranges: Ranges, limits: dict[str, int], joins: bool) -> list[str]:
    """Assign all registers anew. Returns the files that are too full for that."""
    webs, full = coalesce(allocation.function, ranges, joins), []
    allocation.registers = {}
    for file, limit in limits.items():
        registers: dict[int, int] = {}
        if not _assign(webs, file, limit, registers):
            full.append(file)
        numbers = set(registers.values()) - ({VCC, VCC + 1} if file == "s" else set())
        allocation.counts[file] = max(numbers, default=-1) + 1
        allocation.registers |= registers
    return full


class _Occupancy:
    """When one register is taken, as sorted and disjoint intervals."""

    __slots__ = ("starts", "stops")

    def __init__(self) -> None:
        self.starts: list[int] = []
        self.stops: list[int] = []


def _assign(webs: list[Web], file: str, limit: int, registers: dict[int, int]) -> bool:
    taken = [_Occupancy() for _ in range(_MOST_REGISTERS)]
    queue = [
        (web.pinned is None, -len(web.lanes), _start(web), number, web)
        for number, web in enumerate(webs)
        if web.file == file
    ]
    # For each register, a position up to which it is known to be taken from the current start on.
    taken_until, previous = [0] * len(taken), 0
    highest = 0
    for _, _, start, _, web in sorted(queue):
        if start < previous:
            taken_until = [0] * len(taken)
        previous = start
        allowed = range(web.remainder, limit - len(web.lanes) + 1, web.align)
        # Only a web whose first register is live from its start can use that knowledge.
        horizon = start if web.lanes[0] and web.lanes[0][0][0] == start else _NEVER
        others: Iterable[int] = allowed if web.pinned is None else ()
        if web.unlike in registers and len(web.lanes) == 1 and others:
            others = chain(allowed[1 - registers[web.unlike] % 2 : highest + 2 : 2], others)
        for first in chain(_preferred(web, allowed, registers), others):
            if taken_until[first] <= horizon and _is_free(web, first, taken, start, taken_until):
                break
        else:
            return False
        for register, lane in enumerate(web.lanes, first):
            starts, stops = taken[register].starts, taken[register].stops
            for segment in lane:
                at = bisect_left(starts, segment[0])
                starts.insert(at, segment[0])
                stops.insert(at, segment[1])
        highest = max(highest, first + len(web.lanes) - 1)
        for unit, offset in web.units.items():
            registers[unit] = first + offset
    return True


def _start(web: Web) -> int:
    return min([lane[0][0] for lane in web.lanes if lane], default=0)


def _preferred(web: Web, allowed: range, registers: dict[int, int]) -> list[int]:
    if web.pinned is not None:
        return [web.pinned]
    wishes = (
        registers[other] - web.units[unit] for unit, other in web.related if other in registers
    )
    return [first for first in wishes if first in allowed] + [VCC] * web.prefers_vcc


def _is_free(
    web: Web, first: int, taken: list[_Occupancy], now: int, taken_until: list[int]
) -> bool:
    for register, lane in enumerate(web.lanes, first):
        starts, stops = taken[register].starts, taken[register].stops
        for start, stop, _ in lane:
            at = bisect_right(stops, start)
            if at < len(starts) and starts[at] < stop:
                if starts[at] <= now:
                    taken_until[register] = stops[at]
                return False
    return True
