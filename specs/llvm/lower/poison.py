"""Which scalars are poison, as one truth value for each.

For the interpreter `undef` counts as poison, so a result that is not poison is the only one that
the IR allows, apart from loose operations, NaN payloads, `nsz` zeros and what `freeze` picks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce

from waveproof.specs.ir.arithmetic import Floats, Value, overflows
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.llvm.datatypes import Type
from waveproof.specs.llvm.lower.promises import FLOAT_CLASSES
from waveproof.specs.llvm.lower.values import MOVES, as_float, spread
from waveproof.specs.llvm.syntax import Instruction
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def any_of(bits: Iterable[Term]) -> Term:
    return reduce(T.or_, bits, T.FALSE)


def _bytes_of(low: int, width: int) -> range:
    return range(low // 8, (low + width + 7) // 8)


def _by_byte(bits: Value, type: Type) -> list[list[Term]]:
    """For each byte that a store writes, the bits of the scalars that have a part of it."""
    within: list[list[Term]] = [[] for _ in range(type.store_size)]
    for bit, (low, width) in zip(bits, type.scalars, strict=True):
        for byte in _bytes_of(low, width):
            within[byte].append(bit)
    return within


def to_bytes(poison: Value, type: Type) -> Term:
    """A bit for each byte that a store writes. Padding is poison."""
    return T.concat(*(any_of(bits) if bits else T.TRUE for bits in _by_byte(poison, type)))


def whole_bytes(lost: Value, type: Type) -> Term:
    """The same, but set only if every scalar that has a part of the byte is `lost`."""
    return T.concat(*(T.not_(any_of(map(T.not_, bits))) for bits in _by_byte(lost, type)))


def _is_stray(bits: Term, scalars: Iterable[tuple[int, int]]) -> Term:
    """Bits that only fill a byte are undefined unless a store of the same type wrote them."""
    used = {bit for low, width in scalars if width % 8 for bit in range(low, low + width)}
    filling = {bit for at in used for bit in range(at & -8, at + 8 & -8)} - used
    return T.ne(T.and_(bits, sum(1 << bit for bit in filling)), 0)


def certain_from_bytes(bits: Term, type: Type) -> Value:
    """Of a value that is loaded as `bits`. One member of an aggregate spoils no other."""
    is_aggregate = type.kind in ("struct", "array")
    return (T.FALSE if is_aggregate else _is_stray(bits, type.scalars),) * len(type.scalars)


def from_bytes(bits: Term, poison: Term | None, type: Type) -> Value:
    """What may be poison in such a value. `poison` has a bit for each of its bytes."""
    is_stray = _is_stray(bits, type.scalars)
    if poison is None:
        return (is_stray,) * len(type.scalars)
    spans = (_bytes_of(low, width) for low, width in type.scalars)
    return tuple(T.or_(is_stray, T.ne(T.extract(poison, s.start, len(s)), 0)) for s in spans)


def _wraps(is_signed: bool, op: str, args: Sequence[Term], result: Term) -> Term:
    if op == "trunc":
        return T.ne(T.resize(result, args[0].width, is_signed), args[0])
    if op == "shl":
        return T.ne(T.binary("ashr" if is_signed else "lshr", result, args[1]), args[0])
    return overflows(op, is_signed, args[0], args[1])


def _inexact(op: str, args: Sequence[Term], result: Term) -> Term:
    undo = T.shl if op in ("lshr", "ashr") else T.mul
    return T.ne(undo(result, args[1]), args[0])


# When each flag makes poison, given the opcode, the operands and the result.
_BROKEN: dict[str, Callable[[str, Sequence[Term], Term], Term]] = {
    "nsw": lambda op, args, result: _wraps(True, op, args, result),
    "nuw": lambda op, args, result: _wraps(False, op, args, result),
    "exact": _inexact,
    "disjoint": lambda op, args, result: T.ne(T.and_(*args), 0),
    "nneg": lambda op, args, result: T.slt(args[0], 0),
    "samesign": lambda op, args, result: T.slt(T.xor(*args), 0),
}


def _excluded_classes(flags: frozenset[str]) -> int:
    return sum(FLOAT_CLASSES[kind] for kind in ("nan", "inf") if flags & {f"n{kind}", "fast"})


def _causes(
    instruction: Instruction, op: str, floats: Floats, args: Sequence[Term], result: Term
) -> Iterator[Term]:
    """The ways in which one element becomes poison although no operand is."""
    flags = instruction.flags
    if op != "getelementptr":
        yield from (_BROKEN[flag](op, args, result) for flag in sorted(flags & _BROKEN.keys()))
    if op in ("shl", "lshr", "ashr", "ushl.sat", "sshl.sat"):
        yield T.not_(T.ult(args[1], result.width)) if result.width > 1 else args[1]
    elif op in ("fptosi", "fptoui"):
        yield T.not_(floats.fits(op, as_float(args[0], instruction.operands[0].type), result.width))
    elif op in ("ctlz", "cttz", "abs"):
        yield T.and_(args[1], T.eq(args[0], 1 << (result.width - 1) if op == "abs" else 0))
    if classes := _excluded_classes(flags):
        types = [operand.type for operand in instruction.operands] + [instruction.type]
        for scalar, type in zip([*args, result], types, strict=True):
            if type.scalar.kind in ("float", "bfloat"):
                yield T.floating("fclass", as_float(scalar, type), T.const(classes, 32))


def _moved(instruction: Instruction, args: Sequence[Value], poisons: Sequence[Value]) -> Value:
    op, count = instruction.opcode, instruction.type.scalar_count
    move = MOVES[op]
    if op == "freeze":
        return (T.FALSE,) * count
    if op == "bitcast":
        wide = tuple(T.sext(bit, args[0][0].width) for bit in poisons[0])
        return tuple(T.ne(bits, 0) for bits in move(instruction, [wide]))
    if op in ("extractvalue", "insertvalue"):
        return move(instruction, poisons)
    # One operand of the rest says what goes where.
    steering = 0 if op == "select" else len(args) - 1
    moved = move(instruction, [*poisons[:steering], args[steering], *poisons[steering + 1 :]])
    lost = poisons[steering]
    if op in ("extractelement", "insertelement"):
        index = args[steering][0]
        lost = (T.or_(lost[0], T.not_(T.ult(T.zext(index, index.width + 32), len(args[0])))),)
    return tuple(map(T.or_, moved, spread(lost, count)))


def of_result(
    instruction: Instruction,
    op: str,
    floats: Floats,
    args: Sequence[Value],
    poisons: Sequence[Value],
    result: Value,
) -> Value:
    """The poison of a pure instruction. `op` is its opcode, or the name of its intrinsic."""
    if op == "select" and (classes := _excluded_classes(instruction.flags)):
        chosen = (as_float(scalar, instruction.type) for scalar in result)
        broken = (T.floating("fclass", scalar, T.const(classes, 32)) for scalar in chosen)
        return tuple(map(T.or_, _moved(instruction, args, poisons), broken))
    if op in MOVES:
        return _moved(instruction, args, poisons)
    if op == "vector.reverse":
        return poisons[0][::-1]
    if op in INTRINSICS and INTRINSICS[op].form == "whole":
        return (any_of(bit for poison in poisons for bit in poison),) * len(result)
    # The fields of a struct result each have an element for every element of the operands.
    return tuple(
        T.or_(
            any_of(poison[at % len(poison)] for poison in poisons),
            any_of(_causes(instruction, op, floats, [arg[at % len(arg)] for arg in args], scalar)),
        )
        for at, scalar in enumerate(result)
    )
