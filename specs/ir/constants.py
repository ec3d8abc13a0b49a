"""Literals, and the initial bytes of globals."""

import math
import struct
from collections.abc import Callable

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.arithmetic import float_constant
from waveproof.specs.ir.syntax import Operand, unquote
from waveproof.specs.ir.values import Value, pack
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

ZEROS = frozenset({"zeroinitializer", "null", "false", "undef", "poison"})


def float_value(text: str) -> float:
    """The number in a `float` or `double` literal. Both are printed as doubles."""
    if text.startswith("0x"):
        return float(struct.unpack("<d", int(text, 16).to_bytes(8, "little"))[0])
    return float(text)


def _float(text: str, width: int) -> Term:
    if text.startswith("0xH"):
        return T.const(int(text[3:], 16), width)
    value = float_value(text)
    if math.isnan(value):  # Converting a NaN on the host would quiet it.
        bits = int(text, 16)
        return T.const(bits if width == 64 else bits >> 63 << 31 | bits >> 29 & 0x7FFFFFFF, width)
    return float_constant(value, width)


def literal(operand: Operand) -> Value:
    """The value of a constant that has no other constants inside it."""
    type, text = operand.type, operand.text
    if text in ZEROS:
        return tuple([T.const(0, width) for _, width in type.scalars])
    if text == "true":
        return (T.TRUE,)
    if type.kind == "int":
        return (T.const(int(text), type.width),)
    if type.kind == "float":
        return (_float(text, type.width),)
    if text.startswith('c"'):
        return tuple(T.const(byte, 8) for byte in unquote(text))
    raise Unsupported(f"the constant {text} is not supported")


def initial_bytes(operand: Operand, evaluate: Callable[[Operand], Value]) -> bytes:
    type = operand.type
    if operand.text in ZEROS:
        return bytes(type.size)
    if operand.text.startswith('c"'):
        return unquote(operand.text)
    if type.kind == "array":
        return b"".join(initial_bytes(element, evaluate) for element in operand.elements)
    if type.kind == "struct":
        data = bytearray(type.size)
        for offset, member in zip(type.offsets, operand.elements, strict=True):
            data[offset : offset + member.type.size] = initial_bytes(member, evaluate)
        return bytes(data)
    if type.kind == "int" and operand.text[-1].isdigit():
        return (int(operand.text) % (1 << type.width)).to_bytes(type.size, "little")
    bits = pack(evaluate(operand), type)
    if bits.op != "const":
        raise Unsupported("the initial value of a global is not a constant")
    return bits.value.to_bytes(type.size, "little")
