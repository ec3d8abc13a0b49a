"""Values in memory, and the operations that only move scalars about."""

from collections.abc import Callable, Sequence

from waveproof.specs.ir import bfloat
from waveproof.specs.ir.arithmetic import Value
from waveproof.specs.llvm.datatypes import Type
from waveproof.specs.llvm.syntax import Instruction
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def unpack(bits: Term, type: Type) -> Value:
    return tuple([T.extract(bits, low, width) for low, width in type.scalars])


def pack(value: Value, type: Type) -> Term:
    """The bytes that a store writes, with zeros for padding."""
    parts, end = [], 0
    for scalar, (low, width) in zip(value, type.scalars, strict=True):
        if low > end:
            parts.append(T.const(0, low - end))
        parts.append(scalar)
        end = low + width
    return T.zext(parts[0] if len(parts) == 1 else T.concat(*parts), 8 * type.store_size)


def spread(value: Value, count: int) -> Value:
    """`value` with `count` elements, where a scalar stands for all of them."""
    return value * count if len(value) == 1 else value


def as_float(scalar: Term, type: Type) -> Term:
    """A scalar of a value of this type, in a format that a float term can take."""
    return bfloat.widen(scalar) if type.has_bfloat and scalar.width == 16 else scalar


def _is_index(index: Term, position: int) -> Term:
    return T.FALSE if position >> index.width else T.eq(index, position)


def _narrow_index(index: Term) -> Term:
    # An index out of range gives poison, so its high bits may be ignored.
    return T.extract(index, 0, min(index.width, 32))


def _extractelement(instruction: Instruction, args: Sequence[Value]) -> Value:
    vector, index = args[0], _narrow_index(args[1][0])
    if index.op == "const":
        return (vector[index.value if index.value < len(vector) else 0],)
    chosen = vector[0]
    for position in range(1, len(vector)):
        chosen = T.ite(_is_index(index, position), vector[position], chosen)
    return (chosen,)


def _insertelement(instruction: Instruction, args: Sequence[Value]) -> Value:
    vector, element, index = args[0], args[1], _narrow_index(args[2][0])
    if index.op == "const" and index.value < len(vector):
        return vector[: index.value] + element + vector[index.value + 1 :]
    return tuple(T.ite(_is_index(index, at), element[0], old) for at, old in enumerate(vector))


def _shufflevector(instruction: Instruction, args: Sequence[Value]) -> Value:
    both = args[0] + args[1]
    return tuple([both[index.value] for index in args[2]])


def _field(instruction: Instruction) -> slice:
    type, first = instruction.operands[0].type, 0
    for index in instruction.indices:
        first += type.scalars_before(index)
        type = type.member(index)
    return slice(first, first + type.scalar_count)


def _insertvalue(instruction: Instruction, args: Sequence[Value]) -> Value:
    field = _field(instruction)
    return args[0][: field.start] + args[1] + args[0][field.stop :]


def _select(instruction: Instruction, args: Sequence[Value]) -> Value:
    return tuple(map(T.ite, spread(args[0], len(args[1])), args[1], args[2]))


def _bitcast(instruction: Instruction, args: Sequence[Value]) -> Value:
    if len(args[0]) == instruction.type.count:
        return args[0]
    return unpack(T.concat(*args[0]), instruction.type)


MOVES: dict[str, Callable[[Instruction, Sequence[Value]], Value]] = {
    "extractelement": _extractelement,
    "insertelement": _insertelement,
    "shufflevector": _shufflevector,
    "extractvalue": lambda instruction, args: args[0][_field(instruction)],
    "insertvalue": _insertvalue,
    "select": _select,
    "bitcast": _bitcast,
    "freeze": lambda instruction, args: args[0],
}
