"""Constructors for terms. They fold constants and a few identities, and are trusted.

Cleverer rewriting belongs in the compiler, where each step is checked. Operands of a commutative
operation are sorted, with a constant last. A Python integer operand takes the other's width.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

from waveproof.specs.terms.core import Term, fold, intern
from waveproof.specs.terms.folding import BINARY, UNARY, ones, signed
from waveproof.specs.terms.operations import (
    EQUAL,
    GREATER,
    LESS,
    OPERAND_WIDTHS,
    OPERATIONS,
    UNORDERED,
)

_COMPARISONS = frozenset({"eq", "ult", "slt"})
_SHIFTS = frozenset({"shl", "lshr", "ashr"})
_COMMUTATIVE = frozenset(name for name, row in OPERATIONS.items() if row.commutes)
_OUTCOMES = LESS | EQUAL | GREATER | UNORDERED

_FEW_PARTS = 16  # of a `concat`: with more, a part is found by bisection


def const(value: int, width: int) -> Term:
    return intern("const", width, (), value & ((1 << width) - 1))


def var(name: str, width: int) -> Term:
    return intern("var", width, (), 0, name)


FALSE, TRUE = const(0, 1), const(1, 1)


def _out_of_order(a: Term, b: Term) -> bool:
    return (a.op == "const", a.key) > (b.op == "const", b.key)


def binary(op: str, a: Term, b: Term | int) -> Term:
    """An integer operation or comparison on two operands of one width."""
    width = a.width
    if isinstance(b, int):
        b = const(b, width)
    elif b.width != width:
        raise ValueError(f"{op} of widths {width} and {b.width}")
    result_width = 1 if op in _COMPARISONS else width
    if a.op == "const" and b.op == "const":
        return const(BINARY[op](a.value, b.value, width), result_width)
    if op in _COMMUTATIVE and _out_of_order(a, b):
        a, b = b, a
    if b.op == "const":
        if op in _SHIFTS and b.value >= width:
            b = const(b.value % width, width)
        folded = _with_constant(op, a, b)
        if folded is not None:
            return folded
    elif a is b:
        if op in ("and", "or"):
            return a
        if op in ("xor", "sub", "eq", "ult", "slt"):
            return const(op == "eq", result_width)
    return intern(op, result_width, (a, b))


def _with_constant(op: str, a: Term, b: Term) -> Term | None:
    value, width = b.value, a.width
    if op == "sub":
        return binary("add", a, -value)
    if value == 0:
        if op in ("add", "or", "xor") or op in _SHIFTS:
            return a
        if op in ("and", "mul"):
            return b
    elif value == ones(width) and op in ("and", "or"):
        return a if op == "and" else b
    elif value == 1 and op == "mul":
        return a
    if op == a.op and op in ("add", "and", "or", "xor") and a.args[1].op == "const":
        return binary(op, a.args[0], BINARY[op](a.args[1].value, value, width))
    if op == "xor" and a.op == "fcmp":
        return intern("fcmp", 1, a.args, a.value ^ _OUTCOMES)
    if op == "eq" and width == 1:
        return a if value else not_(a)
    return None


def unary(op: str, a: Term) -> Term:
    if a.op == "const":
        return const(UNARY[op](a.value, a.width), a.width)
    return intern(op, a.width, (a,))


def ite(condition: Term, then: Term, otherwise: Term) -> Term:
    if condition.width != 1 or then.width != otherwise.width:
        raise ValueError(f"ite of widths {condition.width}, {then.width} and {otherwise.width}")
    if condition is TRUE or then is otherwise:
        return then
    if condition is FALSE:
        return otherwise
    if is_not(condition):
        condition, then, otherwise = condition.args[0], otherwise, then
    if then is TRUE and otherwise is FALSE:
        return condition
    if then is FALSE and otherwise is TRUE:
        return not_(condition)
    return intern("ite", then.width, (condition, then, otherwise))


def extract(a: Term, low: int, width: int) -> Term:
    """`width` bits of `a`, from bit `low` up."""
    if low < 0 or width < 1 or low + width > a.width:
        raise ValueError(f"extract of bits {low} to {low + width} from {a.width}")
    if width == a.width:
        return a
    if a.op == "const":
        return const(a.value >> low, width)
    if a.op == "extract":
        return extract(a.args[0], a.value + low, width)
    if a.op == "concat":
        if len(a.args) <= _FEW_PARTS:
            return _extract_parts(a.args, low, width)
        starts = _part_starts(a)
        first, stop = bisect_right(starts, low) - 1, bisect_left(starts, low + width)
        return _extract_parts(a.args[first:stop], low - starts[first], width)
    if a.op in ("zext", "sext"):
        inner = a.args[0]
        if low < inner.width:
            kept = extract(inner, low, min(width, inner.width - low))
            return zext(kept, width) if a.op == "zext" else sext(kept, width)
        if a.op == "zext":
            return const(0, width)
    return intern("extract", width, (a,), low)


@lru_cache(maxsize=16)
def _part_starts(joined: Term) -> list[int]:
    return list(accumulate((part.width for part in joined.args), initial=0))


def _extract_parts(parts: Sequence[Term], low: int, width: int) -> Term:
    kept = []
    for part in parts:
        start, stop = max(low, 0), min(low + width, part.width)
        if start < stop:
            kept.append(extract(part, start, stop - start))
        low -= part.width
    return concat(*kept)


def concat(*parts: Term) -> Term:
    """The parts side by side, the lowest first."""
    joined: list[Term] = []
    for part in parts:
        for piece in part.args if part.op == "concat" else (part,):
            last = joined[-1] if joined else None
            if last is not None and last.op == piece.op == "const":
                width = last.width + piece.width
                joined[-1] = const(last.value | piece.value << last.width, width)
            elif last is not None and _adjacent(last, piece):
                joined[-1] = extract(last.args[0], last.value, last.width + piece.width)
            else:
                joined.append(piece)
    if len(joined) == 1:
        return joined[0]
    width = sum(piece.width for piece in joined)
    if len(joined) == 2 and joined[1].op == "const" and joined[1].value == 0:
        return zext(joined[0], width)
    return intern("concat", width, tuple(joined))


def _adjacent(low: Term, high: Term) -> bool:
    return (
        low.op == high.op == "extract"
        and low.args[0] is high.args[0]
        and low.value + low.width == high.value
    )


def zext(a: Term, width: int) -> Term:
    if width < a.width:
        raise ValueError(f"zext from {a.width} to {width} bits")
    if width == a.width:
        return a
    if a.op == "const":
        return const(a.value, width)
    return intern("zext", width, a.args if a.op == "zext" else (a,))


def sext(a: Term, width: int) -> Term:
    if width < a.width:
        raise ValueError(f"sext from {a.width} to {width} bits")
    if width == a.width:
        return a
    if a.op == "const":
        return const(signed(a.value, a.width), width)
    if a.op in ("zext", "sext"):
        return intern(a.op, width, a.args)
    return intern("sext", width, (a,))


def resize(a: Term, width: int, is_signed: bool = False) -> Term:
    """`a` cut down or extended to `width`."""
    if width <= a.width:
        return extract(a, 0, width)
    return sext(a, width) if is_signed else zext(a, width)


def unless_poison(defined: Term, value: Term) -> Term:
    if defined is TRUE:
        return value
    return intern("unless_poison", value.width, (defined, value))


def fcmp(outcomes: int, a: Term, b: Term) -> Term:
    """Whether `a` and `b` compare in one of `outcomes`, to which FLUSH may be added."""
    if outcomes & _OUTCOMES in (0, _OUTCOMES):
        return const(outcomes, 1)
    if _out_of_order(a, b):
        a, b = b, a
        if bool(outcomes & LESS) != bool(outcomes & GREATER):
            outcomes ^= LESS | GREATER
    return intern("fcmp", 1, (a, b), outcomes)


def floating(op: str, *args: Term, mode: int = 0, width: int | None = None) -> Term:
    """A float or opaque operation. Only a conversion needs `width`. None is folded here."""
    if op == "fcmp":
        return fcmp(mode, *args)
    if op in _COMMUTATIVE and _out_of_order(args[0], args[1]):
        args = (args[1], args[0], *args[2:])
    if width is None:
        width = OPERAND_WIDTHS.get(OPERATIONS[op].signature[-1], args[0].width)
    return intern(op, width, args, mode)


def make(op: str, width: int, args: Sequence[Term], value: int = 0) -> Term:
    """Any operation that has operands, by name."""
    if op in BINARY:
        return binary(op, args[0], args[1])
    match op:
        case "extract":
            return extract(args[0], value, width)
        case "concat":
            return concat(*args)
        case "zext":
            return zext(args[0], width)
        case "sext":
            return sext(args[0], width)
        case "ite":
            return ite(*args)
        case "unless_poison":
            return unless_poison(*args)
    if op in UNARY:
        return unary(op, args[0])
    return floating(op, *args, mode=value, width=width)


def rebuild(term: Term, args: Sequence[Term]) -> Term:
    """`term` with other operands."""
    return term if tuple(args) == term.args else make(term.op, term.width, args, term.value)


def substitute(term: Term, memo: dict[Term, Term]) -> Term:
    """`term` with the keys of `memo` replaced by their values. `memo` grows, and can be reused."""
    return fold(term, memo, lambda node: rebuild(node, [memo[arg] for arg in node.args]))


def add(a: Term, b: Term | int) -> Term:
    return binary("add", a, b)


def sub(a: Term, b: Term | int) -> Term:
    return binary("sub", a, b)


def mul(a: Term, b: Term | int) -> Term:
    return binary("mul", a, b)


def and_(a: Term, b: Term | int) -> Term:
    return binary("and", a, b)


def or_(a: Term, b: Term | int) -> Term:
    return binary("or", a, b)


def xor(a: Term, b: Term | int) -> Term:
    return binary("xor", a, b)


def shl(a: Term, b: Term | int) -> Term:
    return binary("shl", a, b)


def lshr(a: Term, b: Term | int) -> Term:
    return binary("lshr", a, b)


def ashr(a: Term, b: Term | int) -> Term:
    return binary("ashr", a, b)


def eq(a: Term, b: Term | int) -> Term:
    return binary("eq", a, b)


def ult(a: Term, b: Term | int) -> Term:
    return binary("ult", a, b)


def slt(a: Term, b: Term | int) -> Term:
    return binary("slt", a, b)


def not_(a: Term) -> Term:
    return binary("xor", a, -1)


def is_not(a: Term) -> bool:
    return a.op == "xor" and a.args[1].op == "const" and a.args[1].value == ones(a.width)


def neg(a: Term) -> Term:
    return binary("sub", const(0, a.width), a)


def ne(a: Term, b: Term | int) -> Term:
    return not_(eq(a, b))


def fneg(a: Term) -> Term:
    return xor(a, 1 << (a.width - 1))


def fabs(a: Term) -> Term:
    return and_(a, ones(a.width - 1))


def split_offset(address: Term) -> tuple[Term, int]:
    """A base, and the signed constant that is added to it."""
    if address.op == "const":
        return const(0, address.width), signed(address.value, address.width)
    if address.op == "add" and address.args[1].op == "const":
        return address.args[0], signed(address.args[1].value, address.width)
    return address, 0
