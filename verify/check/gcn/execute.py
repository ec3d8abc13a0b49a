"""One instruction's effect on the registers, for a lane that is active or not."""

from collections.abc import Callable

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa.instruction import (
    EXEC,
    NULL,
    SCC,
    Constant,
    Instruction,
    Operand,
    Register,
)
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning import describe, mask_writes
from waveproof.specs.gcn.meaning.actions import Action, Transfer
from waveproof.specs.gcn.meaning.control import FLAT_SCR_HI, FLAT_SCR_LO, SHORT_ADDRESS_BITS
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.witness import Location
from waveproof.verify.check.gcn.registers import FIRST_HARDWARE_CELL, SCC_VIEW, Registers, lane_cell
from waveproof.verify.check.refinement.failure import Unprovable

# The caller sees to these.
_CONTROL = frozenset({"end", "barrier", "jump"})


def execute(
    registers: Registers,
    inst: Instruction,
    loaded: Callable[[Transfer], Term] | None,
    *,
    active: bool,
) -> Action:
    """Update `registers`. The caller deals with transfers and control, and may know more."""
    registers.misses, code = [], registers.code
    registers.flush_f32 = code.flush_f32 and inst.address not in code.keep_subnormals
    try:
        action = describe(inst, registers, loaded, code.handlers)
    except Unsupported as error:
        raise Unprovable("unmodelled", str(error)) from None
    if action.special and action.special not in _CONTROL:
        _special(registers, inst, action, active)
    elif has_trait(inst.name, Trait.SCALAR):
        _scalar(registers, inst, action)
    else:
        for location, term in action.writes:
            registers.write(location, term if active or location.kind != "mask" else T.FALSE)
    return action


def _scalar(registers: Registers, inst: Instruction, action: Action) -> None:
    destination, source = (*inst.operands, None, None)[:2]
    if inst.name == "s_mov_b32" and _is_cell(destination) and _is_cell(source):
        assert isinstance(destination, Register) and isinstance(source, Register)
        registers.move_cell(source.first, destination.first)  # it may be half a mask
        return
    if inst.name == "s_sext_i32_i16":
        action.writes[:] = [(at, _whole_address(registers, term)) for at, term in action.writes]
    bits = mask_writes(inst, registers.target, lambda operand: _bit(registers, operand))
    for location, term in action.writes:
        registers.write(location, term)
    if bits is None:
        return
    # A word made from junk is a lane mask, of which only this lane's bit is worth following.
    for location, term in action.writes if registers.misses else ():
        if location == SCC_VIEW and bits:
            registers.note(SCC_VIEW, T.or_(bits[-1][1], registers.junk(1)))
        elif location != SCC_VIEW and _is_near(registers.misses, term):
            registers.forget(location.number)
    for first, bit in bits:
        registers.note(Location("mask", first), bit)


def _whole_address(registers: Registers, word: Term) -> Term:
    """The high word of an address in the code is the extension of its low 16 bits."""
    for address in registers.code.after_getpc:
        high = T.extract(registers.pc(address), 32, 32)
        if word is T.sext(T.extract(high, 0, SHORT_ADDRESS_BITS - 32), 32):
            return high
    return word


def _is_near(words: list[Term], term: Term, reach: int = 3) -> bool:
    return term in words or (reach > 0 and any(_is_near(words, a, reach - 1) for a in term.args))


def _is_cell(operand: Operand) -> bool:
    return isinstance(operand, Register) and operand.first != NULL and operand.first <= EXEC + 1


def _bit(registers: Registers, operand: Operand) -> Term:
    if isinstance(operand, Register):
        if _is_cell(operand):
            return registers.read(Location("mask", operand.first))
        if operand == Register("s", SCC):
            return registers.read(SCC_VIEW)
        if operand.first == NULL:
            return T.FALSE
    if isinstance(operand, Constant) and operand.bits in (0, ones(registers.target.wave_size)):
        return T.const(operand.bits, 1)
    return registers.junk(1)


def _special(registers: Registers, inst: Instruction, action: Action, active: bool) -> None:
    destination, source = (*inst.operands, None, None)[:2]
    constants = [arg.value if arg.op == "const" else None for arg in action.args]
    match action.special, constants, destination, source:
        case "matrix" | "transpose" | "gather" | "scatter", _, _, _:
            for location, term in action.writes:  # the caller may know more
                is_known = location.kind == "mask" and not active
                registers.write(location, T.FALSE if is_known else registers.junk(term.width))
        case "readfirstlane", _, Register(), _:
            registers.forget(destination.first)
        case "readlane", [_, int(lane)], Register(), Register():
            registers.move_cell(lane_cell(source.first, lane), destination.first)
        case "readlane", _, Register(), _:
            registers.forget(destination.first)
        case "writelane", [_, int(lane)], Register(), _:
            registers.vectors.pop(Location("v", destination.first), None)
            cell = lane_cell(destination.first, lane)
            if isinstance(source, Register) and _is_cell(source):
                registers.move_cell(source.first, cell)
            else:
                registers.forget(cell)
                registers.note(Location("s", cell), action.args[0])
        case "setreg", [int(number), 0, _], _, _ if (
            number in (FLAT_SCR_LO, FLAT_SCR_HI) and action.args[2].width == 32
        ):
            registers.write(Location("s", FIRST_HARDWARE_CELL + number), action.args[2])
        case _:
            raise Unprovable(
                "unmodelled", f"this use of {inst.name} is outside what the proof covers"
            )
