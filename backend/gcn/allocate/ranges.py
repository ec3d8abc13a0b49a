"""Live ranges. Op n reads at position 2n and writes at 2n + 1.

A range is a sorted list of segments. Each names the value that it holds, so that a copy and its
source do not count as a conflict while both are live.
"""

from bisect import bisect_left

from waveproof.backend.gcn.mir.liveness import Liveness
from waveproof.backend.gcn.mir.machine import COPY, Function, Op
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait

Segment = tuple[int, int, int]  # first position, the one after the last, value
Range = list[Segment]
Ranges = dict[int, Range]  # by unit


def live_ranges(function: Function, liveness: Liveness) -> Ranges:
    ranges: Ranges = {}
    same_as, variables = _single_copies(function), function.variables
    # For each unit with an open segment: its start, its last read or write so far, and its value.
    current: dict[int, list[int]] = {}
    carried: set[int] = set()  # VGPR variables, whose values last up to the next body
    position = live = 0
    for block in function.blocks:
        live_in, live_out = liveness.live_in[block], liveness.live_out[block]
        if not block.ops:
            continue
        if block.source is None:
            # No VGPR is used here, and ranges without such holes have far fewer segments.
            live_in, live_out = (
                members | live & liveness.vectors for members in (live_in, live_out)
            )
        for unit in liveness.units(live & ~live_in):
            current[unit][1] = position
            _close(ranges, unit, current.pop(unit))
        for unit in liveness.units(live_in & ~live):
            current[unit] = [position, position, same_as.get(unit, unit)]
        if block.source is not None:
            for unit in carried & current.keys():
                _forget_value(ranges, unit, current, position)
            carried.clear()
        written = []
        # To write any word of a load is to wait for it, so all its words live until one is read.
        in_flight: dict[int, list[int]] = {}
        for op in block.ops:
            position += 2
            for unit in op.uses:
                current[unit][1] = position + 1 + op.early
                for other in in_flight.get(unit, ()):
                    del in_flight[other]
                    current[other][1] = max(current[other][1], position)
            if len(op.defs) > 1 and has_trait(op.instruction.name, Trait.LOAD):
                in_flight.update(dict.fromkeys(op.defs, op.defs))
            for unit in op.defs:
                value = same_as.get(unit, unit)
                if unit in variables and _is_register_copy(op):
                    value = current[op.uses[0]][2]
                if unit in current:
                    _close(ranges, unit, current[unit])
                current[unit] = [position + 1, position + 2, value]
                written.append(unit)
        position += 2
        for unit in written + liveness.units(live_in & ~live_out):
            if unit in current and not liveness.is_live_out(unit, block):
                _close(ranges, unit, current.pop(unit))
            elif unit in current and unit in variables:
                if function.tuple_of[unit].file == "v":
                    carried.add(unit)
                else:
                    _forget_value(ranges, unit, current, position)
        live = live_out
    for unit, (start, _, value) in current.items():
        _close(ranges, unit, [start, position, value])
    return ranges


def _forget_value(ranges: Ranges, unit: int, current: dict[int, list[int]], position: int) -> None:
    """Other predecessors of the next block may give a variable other values."""
    _close(ranges, unit, [current[unit][0], position, current[unit][2]])
    current[unit] = [position, position, unit]


def _is_register_copy(op: Op) -> bool:
    return op.instruction.name == COPY and bool(op.uses)


def _single_copies(function: Function) -> dict[int, int]:
    """For each unit that is defined once, as a copy of another such, the original."""
    same_as: dict[int, int] = {}
    for block in function.blocks:
        for op in block.ops:
            if _is_register_copy(op) and function.variables.isdisjoint(op.defs + op.uses):
                same_as[op.defs[0]] = same_as.get(op.uses[0], op.uses[0])
    return same_as


def _close(ranges: Ranges, unit: int, segment: list[int]) -> None:
    start, stop, value = segment
    found = ranges.setdefault(unit, [])
    if found and found[-1][1] >= start and found[-1][2] == value:
        found[-1] = (found[-1][0], stop, value)
    elif start < stop:
        found.append((start, stop, value))


def conflict(first: Range, second: Range) -> bool:
    """Whether the two hold different values at some position."""
    if len(first) > len(second):
        first, second = second, first
    for start, stop, value in first:
        at = bisect_left(second, (stop,)) - 1
        while at >= 0 and second[at][1] > start:
            if second[at][2] != value:
                return True
            at -= 1
    return False


def absorb(into: Range, other: Range) -> None:
    """Add `other` to a range with which it has no conflict."""
    for start, stop, value in other:
        after = first = bisect_left(into, (stop,))
        while first > 0 and into[first - 1][1] > start:
            first -= 1
            start, stop = min(start, into[first][0]), max(stop, into[first][1])
        into[first:after] = [(start, stop, value)]
