"""Instructions that can take a shorter form, once their registers are known."""

from waveproof.specs.gcn.encoding.encode import is_inline
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Constant, Instruction, Operand, Register


def _is_vgpr(operand: Operand) -> bool:
    return type(operand) is Register and operand.file == "v"


def _is_literal(operand: Operand) -> bool:
    return type(operand) is Constant and not is_inline(operand.bits, 32, True)


def shorten(instruction: Instruction, target: Target) -> None:
    """Only the short forms of a fused multiply-add can be issued beside another instruction."""
    if instruction.name != "v_fma_f32" or instruction.modifiers:
        return
    result, first, second, addend = instruction.operands
    if not _is_vgpr(second):
        first, second = second, first
    operands: tuple[Operand, ...]
    if result == addend:
        name, operands = "v_fmac_f32", (result, first, second)
    elif _is_literal(addend) and _is_vgpr(second):
        name, operands = "v_fmaak_f32", (result, first, second, addend)
    elif _is_literal(first) and _is_vgpr(addend):
        name, operands = "v_fmamk_f32", (result, second, first, addend)
    else:
        return
    if opcodes.lookup(name, target):
        instruction.name, instruction.operands = name, operands
