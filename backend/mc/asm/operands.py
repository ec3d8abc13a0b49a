"""Parses registers and source operands, and turns numbers into the constants of an operand."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass

from waveproof.backend.mc.asm.assembly import Assembly, fits
from waveproof.backend.mc.asm.expressions import Expression, Scope
from waveproof.backend.mc.asm.source import Cursor, is_float
from waveproof.specs.gcn.encoding.operands import (
    TTMP_COUNT,
    WORD,
    Misfit,
    Slot,
    check_register,
    float_bits,
    special_registers,
)
from waveproof.specs.gcn.isa.chips import ISAS
from waveproof.specs.gcn.isa.instruction import TTMP, Constant, Register
from waveproof.specs.gcn.isa.instruction_set import InstructionSet

_NUMBERED = re.compile(r"(v|s|ttmp|acc|a)(\d{1,9})(?:\.([lh]))?")
_FILES = ("v", "s", "ttmp", "a", "acc")
_TUPLE_SIZES = (*range(1, 13), 16, 32)
_SPECIAL_NAMES = {name for isa in ISAS for name in special_registers(isa)} | {
    f"{name}{half}" for name in ("tba", "tma") for half in ("", "_lo", "_hi")
}
_SMALLEST_NORMAL = {"<e": 2.0**-14, "<f": 2.0**-126}


@dataclass
class Argument:
    """An operand as written. `half` is `l`, `h` or empty. None is `off`."""

    column: int
    value: Register | Expression | float | None
    half: str = ""
    neg: bool = False
    abs: bool = False
    sext: bool = False
    lit: bool = False


def _special_name(token: str) -> str | None:
    return next((name for name in (token, f"src_{token}") if name in _SPECIAL_NAMES), None)


def is_register_name(token: str) -> bool:
    return bool(_NUMBERED.fullmatch(token) or _special_name(token))


def _at_register(cursor: Cursor, ahead: int = 0) -> bool:
    token = cursor.peek(ahead)
    is_range = token in _FILES and cursor.peek(ahead + 1) == "["
    return is_range or token == "[" or is_register_name(token)


def _numbered(file: str, first: int, size: int, isa: InstructionSet) -> Register:
    """Checked here, since `s106` must not become vcc."""
    count = {"s": isa.encoding.sgprs, "ttmp": TTMP_COUNT}.get(file)
    if size not in _TUPLE_SIZES:
        raise Misfit(f"invalid register size: no operand has {size} registers")
    if count and first + size > count:
        raise Misfit(
            f"register is not available on this chip: the last of its kind is {file}{count - 1}"
        )
    register = (
        Register("s", TTMP + first, size) if file == "ttmp" else Register(file[0], first, size)
    )
    check_register(register, isa, aligns=False)
    return register


def _range(assembly: Assembly, cursor: Cursor) -> tuple[int, int]:
    """`[first:last]` or `[first]`, as the first index and the size."""
    cursor.expect("[")
    column = cursor.column
    first = last = assembly.scope.absolute(cursor, range(1024), "the register index")
    if cursor.accept(":"):
        last = assembly.scope.absolute(cursor, range(1024), "the register index")
    if last < first:
        raise cursor.error("the first register index must not exceed the last", column)
    cursor.expect("]")
    return first, last - first + 1


def _register_list(assembly: Assembly, cursor: Cursor) -> Register:
    def kind(register: Register) -> tuple[str, bool, bool]:
        is_special = register in special_registers(isa).values()
        return register.file, is_special, register.file == "s" and register.first >= TTMP

    isa, registers = assembly.target.chip.isa, list[Register]()
    while not registers or cursor.accept(","):
        column = cursor.column
        if cursor.token == "[" or not _at_register(cursor):
            raise cursor.error("expected a register")
        register, half = _register(assembly, cursor)
        if register.size != 1 or half:
            raise cursor.error("a list holds single 32-bit registers", column)
        if registers and kind(register) != kind(registers[0]):
            raise cursor.error("the registers of a list must be of one kind", column)
        if registers and register.first != registers[-1].first + 1:
            raise cursor.error(
                "the registers of a list must be consecutive, the lowest first", column
            )
        registers.append(register)
    cursor.expect("]")
    whole = registers[0]._replace(size=len(registers))
    if kind(registers[0])[1] and whole not in special_registers(isa).values():
        raise Misfit("these registers do not form a pair")
    check_register(whole, isa, aligns=False)
    return whole


def _register(assembly: Assembly, cursor: Cursor) -> tuple[Register, str]:
    """A register and which half of it, if any."""
    isa, column, half = assembly.target.chip.isa, cursor.column, ""
    try:
        token = cursor.take()
        if token == "[":
            return _register_list(assembly, cursor), ""
        if name := _special_name(token):
            if name not in special_registers(isa):
                raise Misfit(f"{assembly.target.chip.name} has no register {token}")
            return special_registers(isa)[name], ""
        if single := _NUMBERED.fullmatch(token):
            file, first, size, half = single[1], int(single[2]), 1, single[3] or ""
        else:
            file, (first, size) = token, _range(assembly, cursor)
            half = cursor.take()[1] if cursor.token in (".l", ".h") else ""
        register = _numbered(file, first, size, isa)
    except Misfit as misfit:
        raise cursor.error(str(misfit), column) from None
    if file in ("v", "s", "a"):
        assembly.count_register(register)
    return register, half


def parse_number(scope: Scope, cursor: Cursor, between_bars: bool = False) -> Expression | float:
    """A float stands alone. Between the bars of `|x|`, an expression needs parentheses."""
    if is_float(cursor.peek(cursor.token == "-")):
        sign, token = -1 if cursor.accept("-") else 1, cursor.take()
        try:
            return sign * (float.fromhex(token) if token[:2] in ("0x", "0X") else float(token))
        except (ValueError, OverflowError):
            raise cursor.error("invalid floating-point number") from None
    return scope.primary(cursor) if between_bars else scope.parse(cursor)


def parse_argument(assembly: Assembly, cursor: Cursor) -> Argument:
    argument = Argument(cursor.column, None)
    if cursor.accept("off"):
        return argument
    closers = []
    if cursor.token == "-" and cursor.peek() == "-":
        raise cursor.error("a double minus is ambiguous: write neg(-x)")
    if cursor.token == "-" and (cursor.peek() in ("|", "abs") or _at_register(cursor, 1)):
        argument.neg = bool(cursor.take())
    for modifier in ("sext", "neg", "abs", "lit"):
        if (
            cursor.token == modifier
            and not getattr(argument, modifier)
            and cursor.accept_call(modifier)
        ):
            setattr(argument, modifier, True)
            closers.append(")")
        if modifier == "abs" and not argument.abs and cursor.accept("|"):
            argument.abs = True
            closers.append("|")
    if _at_register(cursor) and not argument.lit:
        argument.value, argument.half = _register(assembly, cursor)
    else:
        argument.value = parse_number(assembly.scope, cursor, closers[-1:] == ["|"])
    for closer in reversed(closers):
        cursor.expect(closer)
    return argument


def _rounded(value: float, slot: Slot) -> int:
    """Rounding is fine, but not overflow or underflow."""
    if slot.constant_bits == 64:
        return float_bits(value, slot.type)
    format = (
        "<e"
        if slot.type.endswith("16") and slot.type != "pk_b16" and "bf" not in slot.type
        else "<f"
    )
    try:
        (rounded,) = struct.unpack(format, struct.pack(format, value))
    except OverflowError:
        rounded = 0.0
    if rounded != value and abs(rounded) < _SMALLEST_NORMAL[format]:
        raise Misfit(f"{value} is out of the range of this operand's type")
    return float_bits(value, slot.type)


def _from_integer(value: int, argument: Argument, slot: Slot) -> int:
    if slot.constant_bits == 64 and value % (1 << 64) in slot.inline_codes and not argument.lit:
        return value % (1 << 64)
    if slot.type == "f64" and (argument.neg or argument.abs):
        raise Misfit("with neg or abs, write an f64 literal as a floating-point number")
    width = min(slot.bits, 32)
    if not fits(value, width):
        raise Misfit(f"{value:#x} does not fit a literal of {width} bits")
    if slot.type == "f64":
        return (value & WORD) << 32
    if (slot.type == "b16" and value < -16) or slot.field == "literal":
        return value & WORD  # llvm-mc extends the sign through the literal
    return value % (1 << width)


def to_constant(argument: Argument, slot: Slot, fold_sign: bool = False) -> Constant:
    """With `fold_sign`, `neg` and `abs` are applied to the number instead of being encoded."""
    value = argument.value
    assert isinstance(value, int | float)
    bits = (
        _rounded(value, slot) if isinstance(value, float) else _from_integer(value, argument, slot)
    )
    if (
        fold_sign
        and slot.type == "f64"
        and isinstance(value, int)
        and (argument.neg or argument.abs)
    ):
        raise Misfit("neg and abs of an integer need the long form here")
    if fold_sign:
        sign = 1 << slot.constant_bits - 1
        bits = (bits & ~sign if argument.abs else bits) ^ (sign if argument.neg else 0)
    # As a 16-bit integer, 0xffff is a literal, and only -1 is inline.
    is_forced = argument.lit or slot.field == "literal" or (slot.type == "b16" and value > 0x7FFF)
    if bits in slot.inline_codes and not is_forced:
        return Constant(bits)
    if slot.type == "f64":
        return Constant(bits >> 32 << 32, True)
    if slot.constant_bits == 64 and isinstance(value, float):
        raise Misfit("a 64-bit integer operand takes a float only as an inline constant")
    return Constant(slot.from_literal(bits & WORD), True)
