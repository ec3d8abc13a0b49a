"""Takes the constant out of an array index, where `nsw`, `nuw` or `disjoint` allows it.

`sext(i + 1)` and `sext(i) + 1` differ only where `add nsw` gives poison. The second lets nearby
accesses share an address, and only here are the flags still known.
"""

from collections.abc import Callable, Mapping
from functools import partial

from waveproof.specs.ir.arithmetic import Value
from waveproof.specs.llvm.syntax import Instruction, Operand
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_DEEPEST = 6


def _is_linear(instruction: Instruction, width: int, is_signed: bool) -> bool:
    """Whether extending the result to `width` is the same as extending the operands."""
    if instruction.opcode == "or":
        return "disjoint" in instruction.flags
    exact = instruction.type.width == width or ("nsw" if is_signed else "nuw") in instruction.flags
    return exact and instruction.opcode in ("add", "sub", "mul", "shl")


def wide_index(
    index: Operand,
    width: int,
    definitions: Mapping[str, Instruction],
    value: Callable[[Operand], Value],
) -> Term:
    """A scalar index of at most `width` bits, sign-extended, with its constant outermost."""
    return T.add(*_split(width, definitions, value, index, True, 0))


def _split(
    width: int,
    definitions: Mapping[str, Instruction],
    value: Callable[[Operand], Value],
    operand: Operand,
    is_signed: bool,
    depth: int,
) -> tuple[Term, int]:
    split = partial(_split, width, definitions, value)
    whole = T.resize(value(operand)[0], width, is_signed), 0
    found = definitions.get(operand.text)
    if found is None or depth == _DEEPEST:
        return whole
    op, args = found.opcode, found.operands
    if op == "zext" or (op == "sext" and (is_signed or found.type.width == width)):
        rest, constant = split(args[0], op == "sext", depth + 1)
        return (rest, constant) if constant else whole
    if not _is_linear(found, width, is_signed) or value(args[1])[0].op != "const":
        return whole
    number = T.resize(value(args[1])[0], width, is_signed and op != "shl").value
    rest, constant = split(args[0], is_signed, depth + 1)
    if op in ("add", "or", "sub"):
        return rest, constant + (-number if op == "sub" else number)
    if not constant or (op == "shl" and number >= width):
        return whole
    return T.binary(op, rest, number), constant * number if op == "mul" else constant << number
