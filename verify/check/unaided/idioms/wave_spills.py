"""A VGPR whose lanes hold spilled scalars, itself spilled or copied with every lane enabled.

The code saves exec, sets all its bits, moves the VGPR, and restores exec. That is restated as moves
of single lanes. A VGPR that the code does not use stands for each slot in scratch memory.
"""

from collections.abc import Iterator
from typing import NamedTuple

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import EXEC, Constant, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing.footprint import FIRST_VGPR
from waveproof.specs.terms.folding import ones
from waveproof.specs.witness import Location
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.unaided.idioms.restating import substitute


class _Move(NamedTuple):
    """Each place is a VGPR or a slot. A buffer instruction reaches its slot by a `resource`."""

    source: Location
    goal: Location
    resource: Register | None = None


class _Spill(NamedTuple):
    """Moves that run with every lane enabled.

    `addresses` end with the instruction that restores exec.
    """

    addresses: list[int]
    saved: Register
    moves: list[_Move]


def restate(paths: Paths, target: Target) -> tuple[set[int], set[Register]]:
    """Changes `paths`. Returns the slots, which the caller must keep all else out of, and the
    resources, which it must show to be those of scratch memory."""
    lanes: set[int] = set()
    holders: set[Location] = set()
    used = 0
    for use in paths.code.values():
        used |= use.reads | use.writes
        match use.instruction.name, use.instruction.operands:
            case "v_writelane_b32", (Register(first=vgpr), _, Constant(bits=lane)):
                holders.add(Location("v", vgpr))
                lanes.add(lane % target.wave_size)
            case "v_writelane_b32", _:  # a register may name any lane
                lanes.update(range(target.wave_size))
    joins = paths.joins()
    found = (_spill_at(paths, address, joins, target) for address in list(paths.code))
    spills = _of_scalars([spill for spill in found if spill], holders)
    moves = [move for spill in spills for move in spill.moves]
    places = {place for move in moves for place in move[:2]}
    slots = sorted(place for place in places if place.kind == "slot")
    free = [vgpr for vgpr in reversed(range(256)) if not used >> FIRST_VGPR + vgpr & 1]
    if len(slots) > len(free):
        return set(), set()
    vgprs = {place: place.number for place in places} | dict(zip(slots, free, strict=False))
    for spill in spills:
        (following,) = paths.successors[spill.addresses[-1]]
        restated = list(_by_lanes(spill, vgprs, sorted(lanes), target))
        substitute(paths, spill.addresses, restated, following, target)
    return {slot.number for slot in slots}, {move.resource for move in moves if move.resource}


def _of_scalars(spills: list[_Spill], holders: set[Location]) -> list[_Spill]:
    """Those that move only what can come from `holders`."""
    moves = [move for spill in spills for move in spill.moves]
    while more := {move.goal for move in moves if move.source in holders} - holders:
        holders = holders | more
    return [spill for spill in spills if all(move.source in holders for move in spill.moves)]


def _spill_at(paths: Paths, start: int, joins: set[int], target: Target) -> _Spill | None:
    first, size = paths.code[start].instruction, target.wave_size
    if first.name != f"s_or_saveexec_b{size}" or first.operands[1] != Constant(ones(size)):
        return None
    saved = first.operands[0]
    if not isinstance(saved, Register) or saved.first >= target.chip.isa.encoding.sgprs:
        return None
    spill, whole = _Spill([start], saved, []), Register("s", EXEC, target.mask_size)
    while len(following := paths.successors[spill.addresses[-1]]) == 1:
        if following[0] in joins:
            break
        spill.addresses.append(following[0])
        inst = paths.code[following[0]].instruction
        if (inst.name, inst.operands) == (f"s_mov_b{size}", (whole, saved)):
            return spill
        if move := _move_of(inst, target):
            spill.moves.append(move)
        elif not has_trait(inst.name, Trait.PAUSE):
            break
    return None


def _move_of(inst: Instruction, target: Target) -> _Move | None:
    slot = Location("slot", inst.modifiers.get("offset", 0))
    is_slot = target.has(Feature.ARCHITECTED_SCRATCH) and slot.number % 4 == 0
    if inst.name in ("buffer_load_b32", "buffer_store_b32"):
        data, index, resource, distance = inst.operands
        is_plain = index is None and distance == Constant(0) and inst.modifiers.keys() <= {"offset"}
        if is_plain and slot.number % 4 == 0 and isinstance(data, Register) and data.file == "v":
            assert isinstance(resource, Register)
            vgpr = Location("v", data.first)
            return _Move(*((slot, vgpr) if "load" in inst.name else (vgpr, slot)), resource)
    match inst.name, inst.operands:
        case "v_mov_b32", (Register(file="v", first=goal), Register(file="v", first=source)):
            if not inst.modifiers and inst.form in ("", "e32"):
                return _Move(Location("v", source), Location("v", goal))
        case "scratch_load_b32", (Register(file="v", first=goal), None, None) if is_slot:
            return _Move(slot, Location("v", goal))
        case "scratch_store_b32", (None, Register(file="v", first=source), None) if is_slot:
            return _Move(Location("v", source), slot)
    return None


def _by_lanes(
    spill: _Spill, vgprs: dict[Location, int], lanes: list[int], target: Target
) -> Iterator[Instruction]:
    word = Register("s", spill.saved.first)
    for move in spill.moves:
        source, goal = (Register("v", vgprs[place]) for place in move[:2])
        for lane in map(Constant, lanes):
            yield Instruction("v_readlane_b32", (word, source, lane))
            yield Instruction("v_writelane_b32", (goal, word, lane))
    yield Instruction("s_cmp_eq_u32", (Constant(0), Constant(0)))  # as exec was full
    whole = Register("s", EXEC, target.mask_size)
    yield Instruction(f"s_mov_b{target.wave_size}", (spill.saved, whole))
