"""A VGPR whose lanes hold spilled scalars, itself spilled with every lane enabled.

The code saves exec, sets all its bits, moves the VGPR, and restores exec. That is restated as moves
of single lanes to or from a VGPR that the code does not use, which stands for the slot.
"""

from collections.abc import Iterator
from typing import NamedTuple

from waveproof.specs.gcn.chips import Target
from waveproof.specs.gcn.footprint import FIRST_VGPR
from waveproof.specs.gcn.instruction import EXEC, Constant, Instruction, Register
from waveproof.specs.terms.folding import ones
from waveproof.verify.legality.gcn.paths import Paths
from waveproof.verify.refine.unaided.trusted.restating import substitute

_SPECIAL = 102  # the first scalar register that some chip gives a meaning


class _Spill(NamedTuple):
    start: int
    end: int  # the instruction that restores exec
    saved: Register
    vgpr: int
    slot: int
    is_load: bool


def restate(paths: Paths, target: Target) -> set[int]:
    """Changes `paths`. Returns the slots, which the caller must keep all else out of."""
    if not target.has("architected_scratch"):
        return set()
    lanes: dict[int, set[int]] = {}
    used = 0
    for use in paths.code.values():
        used |= use.reads | use.writes
        match use.instruction.name, use.instruction.operands:
            case "v_writelane_b32", (Register(first=vgpr), _, Constant(bits=lane)):
                lanes.setdefault(vgpr, set()).add(lane % target.wave_size)
    joins = paths.joins()
    found = (_spill_at(paths, address, joins, target) for address in list(paths.code))
    spills = [spill for spill in found if spill and spill.vgpr in lanes]
    free = [vgpr for vgpr in range(256) if not used >> FIRST_VGPR + vgpr & 1]
    slots = sorted({spill.slot for spill in spills})
    if len(slots) > len(free):
        return set()
    every_lane = sorted(set().union(*lanes.values()))
    for spill in spills:
        old = sorted(at for at in paths.code if spill.start <= at <= spill.end)
        moves = list(_moves(spill, free[-1 - slots.index(spill.slot)], every_lane, target))
        substitute(paths, old, moves, paths.successors[spill.end][0], target)
    return set(slots)


def _spill_at(paths: Paths, start: int, joins: set[int], target: Target) -> _Spill | None:
    found: list[Instruction] = [paths.code[start].instruction]
    if found[0].name != f"s_or_saveexec_b{target.wave_size}":
        return None
    address = start
    while len(found) < 3:
        following = paths.successors[address]
        if len(following) != 1 or (address := following[0]) in joins:
            return None
        if (inst := paths.code[address].instruction).name not in (
            "s_delay_alu",
            "s_nop",
            "s_waitcnt",
        ):
            found.append(inst)
    (saved, bits), move, restore = found[0].operands, found[1], found[2]
    whole = Register("s", EXEC, target.mask_size)
    is_all = isinstance(bits, Constant) and bits.bits == ones(target.wave_size)
    is_restored = (restore.name, restore.operands) == (f"s_mov_b{target.wave_size}", (whole, saved))
    # The data is the one operand, so the address is the offset alone.
    is_load, slot = move.name == "scratch_load_b32", move.modifiers.get("offset", 0)
    registers = [
        each for n, each in enumerate(move.operands) if each is not None or n == (not is_load)
    ]
    if not (is_all and is_restored and (is_load or move.name == "scratch_store_b32")):
        return None
    match saved, registers:
        case Register(), [Register(file="v", first=vgpr)] if (
            saved.first < _SPECIAL and slot % 4 == 0
        ):
            return _Spill(start, address, saved, vgpr, slot, is_load)
    return None


def _moves(spill: _Spill, stand_in: int, lanes: list[int], target: Target) -> Iterator[Instruction]:
    source, goal = (stand_in, spill.vgpr) if spill.is_load else (spill.vgpr, stand_in)
    word = Register("s", spill.saved.first)
    for lane in map(Constant, lanes):
        yield Instruction("v_readlane_b32", (word, Register("v", source), lane))
        yield Instruction("v_writelane_b32", (Register("v", goal), word, lane))
    yield Instruction("s_cmp_eq_u32", (Constant(0), Constant(0)))  # as exec was full
    whole = Register("s", EXEC, target.mask_size)
    yield Instruction(f"s_mov_b{target.wave_size}", (spill.saved, whole))
