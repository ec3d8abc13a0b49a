"""Putting other instructions in the place of some, in the graph that a proof walks."""

from collections.abc import Sequence
from dataclasses import replace

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import SCC, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import footprint_of
from waveproof.specs.gcn.meaning.context import Context
from waveproof.specs.gcn.timing.footprint import FIRST_VGPR, Footprint, register_bits
from waveproof.verify.check.gcn.registers import Registers
from waveproof.verify.check.legality.paths import Paths

HAVOC = "s_havoc"  # no chip has it: afterwards, nothing is known of its operands
_ADDED = 1 << 128  # between the addresses of added instructions, and beyond those of copies


def havoc(bits: int) -> Instruction:
    """`bits` is a set of registers, as a footprint has it."""
    numbers = (number for number in range(bits.bit_length()) if bits >> number & 1)
    registers = (
        Register("s", number) if number < FIRST_VGPR else Register("v", number - FIRST_VGPR)
        for number in numbers
    )
    return Instruction(HAVOC, tuple(registers))


def forget_operands(cx: Context) -> None:
    """The meaning of `HAVOC`."""
    assert isinstance(cx.state, Registers)
    for operand in cx.inst.operands:
        if operand == Register("s", SCC):
            cx.write_scc(cx.state.junk(1))
        else:
            cx.write(operand, cx.state.junk(32))


def substitute(
    paths: Paths, old: Sequence[int], new: Sequence[Instruction], goal: int, target: Target
) -> list[int]:
    """`new` runs where `old` was entered, and leads to `goal`. Returns its addresses.

    Only the first of `old` may be entered from elsewhere. Others that stay keep their addresses.
    """
    for address in old:
        del paths.code[address], paths.successors[address]
    placed = [
        inst
        if number and inst.address in old[1:]
        else replace(inst, address=old[0] + number * _ADDED, size=_ADDED)
        for number, inst in enumerate(new)
    ]
    addresses = [inst.address for inst in placed]
    for inst, following in zip(placed, [*addresses[1:], goal], strict=True):
        paths.code[inst.address] = _footprint(inst, target)
        paths.successors[inst.address] = (following,)
    return addresses


def _footprint(inst: Instruction, target: Target) -> Footprint:
    if inst.name != HAVOC:
        return footprint_of(inst, target)
    use = footprint_of(Instruction("s_nop", (0,)), target)
    use.instruction, use.writes = inst, register_bits(inst.operands)
    return use


def predecessors(paths: Paths) -> dict[int, list[int]]:
    """The entry counts as its own."""
    found = paths.predecessors()
    found[paths.entry].insert(0, paths.entry)
    return found
