"""Literals, and the initial bytes of globals."""

import math
import struct

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.arithmetic import Value, float_constant
from waveproof.specs.llvm.syntax import Operand, unquote
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

ZEROS = frozenset({"zeroinitializer", "null", "false", "undef", "poison"})


def float_value(text: str) -> float:
    """The number in a `float` or `double` literal. Both are printed as doubles."""
    if text.startswith("0x"):
        return float(struct.unpack("<d", int(text, 16).to_bytes(8, "little"))[0])
    return float(text)


def _float(text: str, width: int) -> Term:
    if text.startswith(("0xH", "0xR")):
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
    if type.kind in ("float", "bfloat"):
        return (_float(text, type.width),)
    if text.startswith('c"'):
        return tuple(T.const(byte, 8) for byte in unquote(text))
    raise Unsupported(f"the constant {text} is not supported")
