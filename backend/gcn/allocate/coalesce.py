"""Joining the two sides of copies into webs, which get their registers as one."""

from __future__ import annotations

from dataclasses import dataclass, field

from waveproof.backend.gcn.allocate import ranges as R
from waveproof.backend.gcn.late import dual
from waveproof.backend.gcn.mir.machine import COPY, Function

_WIDEST = 32


@dataclass(eq=False)
class Web:
    """Consecutive registers. The first one's number must be `remainder` modulo `align`."""

    file: str
    lanes: list[R.Range]
    align: int = 1
    remainder: int = 0
    pinned: int | None = None
    prefers_vcc: bool = False
    unlike: int | None = None  # a unit from whose parity it would rather differ
    units: dict[int, int] = field(default_factory=dict)  # each with its offset
    related: list[tuple[int, int]] = field(default_factory=list)  # the two units of kept copies


def coalesce(function: Function, ranges: R.Ranges, joins: bool = True) -> list[Web]:
    """Without `joins` each tuple is a web, which only wishes for the registers of its copies."""
    web_of: dict[int, Web] = {}
    for unit in sorted(ranges):
        if unit not in web_of:
            whole = function.tuple_of[unit]
            units = range(whole.first, whole.first + whole.size)
            web = Web(whole.file, [list(ranges.get(member, ())) for member in units])
            web.align = function.target.alignment(whole.file, whole.size)
            web.pinned = function.pinned.get(whole.first)
            web.prefers_vcc = whole.first in function.lane_masks
            web.units = {member: member - whole.first for member in units}
            web_of.update(dict.fromkeys(units, web))
    copies: list[tuple[int, int, int, int]] = []
    wishes = []
    for block in function.blocks:
        for op in block.ops:
            if op.instruction.name == COPY and op.uses:
                copies.append((-block.depth, len(copies), op.defs[0], op.uses[0]))
            elif op.instruction.name == "v_fma_f32" and op.uses:
                # With its result in the addend's register it has a short form.
                wishes.append((op.defs[0], op.uses[-1]))
    demanded = not function.fixed.isdisjoint(function.pinned)
    for _, _, destination, source in sorted(copies):
        # Registers that an instruction demands may be among those that a launch fills.
        may_join = {web_of[destination].pinned, web_of[source].pinned} == {None} or not demanded
        if not (joins and may_join and _join(web_of, destination, source)):
            wishes.append((destination, source))
    for first, second in wishes:
        if web_of[first].file == web_of[second].file:
            web_of[first].related.append((first, second))
            web_of[second].related.append((second, first))
    for first, second in dual.likely_pairs(function):
        web_of[second].unlike = first
    return list(dict.fromkeys(web_of.values()))


def _join(web_of: dict[int, Web], unit: int, other_unit: int) -> bool:
    web, other = web_of[unit], web_of[other_unit]
    if web is other or web.file != other.file:
        return web is other
    if other.pinned is not None or (web.pinned is None and len(web.units) < len(other.units)):
        web, other, unit, other_unit = other, web, other_unit, unit
    shift = web.units[unit] - other.units[other_unit]
    low, high = min(0, shift), max(len(web.lanes), shift + len(other.lanes))
    # A pinned web must not grow, or it could run into the next one.
    widest = _WIDEST if web.pinned is None else len(web.lanes)
    if other.pinned is not None or high - low > widest:
        return False
    if high - low > max(len(web.lanes), len(other.lanes), 4):
        return False
    remainder = web.remainder if web.pinned is None else web.pinned
    common = other.align if web.pinned is not None else min(web.align, other.align)
    if (remainder + shift - other.remainder) % common:
        return False
    for at, lane in enumerate(other.lanes, shift):
        if 0 <= at < len(web.lanes) and R.conflict(web.lanes[at], lane):
            return False

    if other.align > web.align:
        web.align, web.remainder = other.align, other.remainder - shift
    web.remainder = (web.remainder + low) % web.align
    if low:
        web.units = {member: offset - low for member, offset in web.units.items()}
    web.lanes = [web.lanes[at] if 0 <= at < len(web.lanes) else [] for at in range(low, high)]
    for at, lane in enumerate(other.lanes, shift - low):
        R.absorb(web.lanes[at], lane)
    for member, offset in other.units.items():
        web.units[member], web_of[member] = offset + shift - low, web
    web.prefers_vcc = False
    return True
