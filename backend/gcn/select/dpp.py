"""Folds a DPP move into the one instruction that reads it, after selection."""

from collections import Counter

from waveproof.backend.gcn.mir.machine import Function, MachineBlock, Op
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.instruction import Register
from waveproof.specs.ir.lanes import Dpp

_COMMUTING = (
    "v_add_nc_u32 v_and_b32 v_or_b32 v_xor_b32 v_min_u32 v_max_u32 v_min_i32 v_max_i32 "
    "v_add_f32 v_mul_f32 v_min_f32 v_max_f32"
)
# For each user, the same operation with its sources swapped. An integer subtraction has none that
# would serve, since DPP moves the other source of `v_subrev_nc_u32`.
_SWAPPED = {name: name for name in _COMMUTING.split()} | {
    "v_sub_f32": "v_subrev_f32",
    "v_subrev_f32": "v_sub_f32",
    "v_sub_nc_u32": "",
}


def fold_dpp(function: Function) -> None:
    moves = {block: _moves(block) for block in function.blocks}
    if not any(moves.values()):
        return
    uses = Counter(unit for block in function.blocks for op in block.all_ops() for unit in op.uses)
    uses.update(unit for op in function.epilogue for unit in op.uses)
    for block, found in moves.items():
        folded = set()
        for bundle in block.bundles if found else ():
            for op in bundle.ops:
                for move in [found[unit] for unit in op.uses if unit in found and uses[unit] == 1]:
                    if _fold(move, op, function):
                        folded.add(move)
        block.bundles = [each for each in block.bundles if folded.isdisjoint(each.ops)]


def _moves(block: MachineBlock) -> dict[int, Op]:
    """Those that write every active lane, by their result."""
    alone = (bundle.ops[0] for bundle in block.bundles if len(bundle.ops) == 1)
    return {op.defs[0]: op for op in alone if op.covers and _always_writes(op)}


def _always_writes(op: Op) -> bool:
    fields, form = op.instruction.modifiers, op.instruction.form
    dpp = Dpp(*(fields.get(name, 0) for name in Dpp._fields))
    return form == "dpp8" or (form == "dpp" and dpp.always_writes)


def _fold(move: Op, user: Op, function: Function) -> bool:
    instruction, (moved, source) = user.instruction, move.instruction.operands
    if instruction.name not in _SWAPPED or instruction.modifiers or instruction.form:
        return False
    result, first, second = instruction.operands
    name, other = (
        (instruction.name, second) if first == moved else (_SWAPPED[instruction.name], first)
    )
    opcode = opcodes.lookup(name, function.target)
    if opcode is None or not isinstance(other, Register) or other.file != "v":
        return False
    instruction.name, instruction.form = name, move.instruction.form
    instruction.modifiers, user.covers = move.instruction.modifiers, move.covers
    user.set_operands((result, source, other))
    return True
