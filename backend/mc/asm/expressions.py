"""Symbols, and expressions over them in 64-bit arithmetic with the GNU assembler's precedence."""

from __future__ import annotations

import operator
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from waveproof.backend.mc.asm.source import Cursor, Line, is_name, unescape
from waveproof.specs.errors import Error
from waveproof.specs.gcn.abi.descriptor import reserved_sgprs
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.objects.elf import Reloc, Section, Symbol, round_up

SPECIFIERS = {
    "abs32@lo": Reloc.ABS32_LO,
    "abs32@hi": Reloc.ABS32_HI,
    "abs64": Reloc.ABS64,
    "rel32@lo": Reloc.REL32_LO,
    "rel32@hi": Reloc.REL32_HI,
    "rel64": Reloc.REL64,
    "gotpcrel": Reloc.GOTPCREL,
    "gotpcrel32@lo": Reloc.GOTPCREL32_LO,
    "gotpcrel32@hi": Reloc.GOTPCREL32_HI,
}
_ONES = (1 << 64) - 1
_INTEGER = re.compile(r"(?:0[xX]([\da-fA-F]+)|0[bB]([01]+)|(0[0-7]*)|([1-9]\d*))[uU]?[lL]{0,2}")
_LOCAL_LABEL = re.compile(r"(\d+)([bf])")


@dataclass(eq=False)
class Name:
    """A symbol while assembling: a label, a variable with a `formula`, or not yet defined."""

    symbol: Symbol
    formula: Expression | None = None
    is_bound: bool = False  # a directive gave its binding
    line: Line | None = None  # where it was set or first used

    @property
    def is_defined(self) -> bool:
        return self.formula is not None or self.symbol.section is not None

    @property
    def is_temporary(self) -> bool:
        return not self.symbol.name or self.symbol.name.startswith(".L")


class Reference(NamedTuple):
    name: Name
    specifier: Reloc | None = None


class Operation(NamedTuple):
    function: Callable[..., int]
    operands: tuple[Expression, ...]


# What is known at once is an int. The rest waits for the end of the file.
Expression = int | Reference | Operation


class Relocatable(NamedTuple):
    """`plus - minus + addend`, where both symbols are labels or undefined."""

    addend: int
    plus: Name | None = None
    minus: Name | None = None
    specifier: Reloc | None = None

    @property
    def is_absolute(self) -> bool:
        return self.plus is None and self.minus is None


def _signed(value: int) -> int:
    return (value + (1 << 63) & _ONES) - (1 << 63)


def _divide(left: int, right: int) -> int:
    if right == 0:
        raise Error("division by zero")
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


def _unified_count(accumulators: int, vgprs: int) -> int:
    return round_up(vgprs, 4) + accumulators if accumulators else vgprs


def _comparison(holds: Callable[[int, int], bool]) -> Callable[[int, int], int]:
    return lambda left, right: -holds(left, right)


# From the loosest to the tightest.
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda left, right: int(bool(left or right))},
    {"&&": lambda left, right: int(bool(left and right))},
    {
        "==": _comparison(operator.eq),
        "!=": _comparison(operator.ne),
        "<>": _comparison(operator.ne),
        "<": _comparison(operator.lt),
        "<=": _comparison(operator.le),
        ">": _comparison(operator.gt),
        ">=": _comparison(operator.ge),
    },
    {"+": operator.add, "-": operator.sub},
    {
        "|": operator.or_,
        "^": operator.xor,
        "&": operator.and_,
        "!": lambda left, right: left | ~right,
    },
    {
        "*": operator.mul,
        "/": _divide,
        "%": lambda left, right: left - _divide(left, right) * right,
        "<<": lambda left, right: left << (right & 63),
        ">>": lambda left, right: (left & _ONES) >> (right & 63),
    },
)
_BINARY = {
    sign: (level, function) for level, row in enumerate(_LEVELS) for sign, function in row.items()
}
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "~": operator.invert,
    "!": lambda value: int(not value),
}


def _apply(function: Callable[..., int], *operands: Expression) -> Expression:
    if all(isinstance(operand, int) for operand in operands):
        return _signed(function(*operands))
    return Operation(function, operands)


def _sum(left: Relocatable, right: Relocatable) -> Relocatable:
    """Two labels of one section cancel."""
    addend = left.addend + right.addend
    pluses = [name for name in (left.plus, right.plus) if name]
    minuses = [name for name in (left.minus, right.minus) if name]
    specifier = left.specifier or right.specifier
    for plus in [] if specifier else list(pluses):
        section = plus.symbol.section
        minus = next(
            (m for m in minuses if m is plus or (section and m.symbol.section is section)), None
        )
        if minus:
            addend += plus.symbol.value - minus.symbol.value
            pluses.remove(plus)
            minuses.remove(minus)
    if len(pluses) > 1 or len(minuses) > 1:
        raise Error("this expression cannot be a relocation")
    return Relocatable(
        _signed(addend), next(iter(pluses), None), next(iter(minuses), None), specifier
    )


class Evaluator:
    """Evaluates expressions. It remembers variables, so is good only until a symbol is defined."""

    def __init__(self) -> None:
        self._values: dict[Name, Relocatable | None] = {}

    def value(self, expression: Expression) -> Relocatable:
        if isinstance(expression, int):
            return Relocatable(expression)
        if isinstance(expression, Reference):
            value = self._of_name(expression.name)
            return value._replace(specifier=expression.specifier or value.specifier)
        function, operands = expression.function, [self.value(each) for each in expression.operands]
        if all(operand.is_absolute for operand in operands):
            return Relocatable(_signed(function(*(operand.addend for operand in operands))))
        if function in (operator.sub, operator.neg) and not operands[-1].specifier:
            operands[-1] = Relocatable(-operands[-1].addend, operands[-1].minus, operands[-1].plus)
        elif function is not operator.add:
            raise _not_absolute(next(operand for operand in operands if not operand.is_absolute))
        return reduce(_sum, operands)

    def absolute(self, expression: Expression) -> int:
        value = self.value(expression)
        if not value.is_absolute:
            raise _not_absolute(value)
        return value.addend

    def _of_name(self, name: Name) -> Relocatable:
        if name.formula is None:
            return Relocatable(0, name)
        if name not in self._values:
            self._values[name] = None
            self._values[name] = self.value(name.formula)
        value = self._values[name]
        if value is None:
            raise Error(f"'{name.symbol.name}' is defined in terms of itself")
        return value


def _not_absolute(value: Relocatable) -> Error:
    missing = [name for name in (value.plus, value.minus) if name and not name.is_defined]
    cause = f": '{missing[0].symbol.name}' is not defined" if missing else ""
    return Error(f"expected an absolute expression{cause}")


class Scope:
    """The symbols of one assembly, and the parser of expressions over them."""

    def __init__(self, target: Target, here: Callable[[], tuple[Section, int]]) -> None:
        self.names: dict[str, Name] = {}
        self._here = here
        self._local_counts: Counter[str] = Counter()
        # How many operands each takes, if that is fixed. llc writes these for register counts.
        self._functions: dict[str, tuple[int | None, Callable[..., int]]] = {
            "max": (None, lambda *values: max(values)),
            "or": (None, lambda *values: reduce(operator.or_, values)),
            "alignto": (2, lambda value, unit: _divide(value + unit - 1, unit) * unit),
            "totalnumvgprs": (2, _unified_count if target.has(Feature.UNIFIED_VGPR_FILE) else max),
            "extrasgprs": (
                3,
                lambda vcc, flat, _: reserved_sgprs(
                    {
                        "reserve_vcc": int(vcc != 0),
                        "reserve_flat_scratch": flat or target.has(Feature.ARCHITECTED_SCRATCH),
                    },
                    target,
                ),
            ),
        }

    def name(self, text: str, line: Line | None = None) -> Name:
        if text not in self.names:
            self.names[text] = Name(Symbol(text), line=line)
        return self.names[text]

    def here(self) -> Name:
        return Name(Symbol("", *self._here()))

    def define_label(self, text: str) -> None:
        if text.isdigit():
            self._local_counts[text] += 1
            text = self._local_label(text, 0)
        name = self.name(text)
        if name.is_defined:
            raise Error(f"symbol '{text}' is already defined")
        name.symbol.section, name.symbol.value = self._here()

    def assign(self, text: str, formula: Expression, line: Line | None = None) -> None:
        name = self.name(text)
        if name.symbol.section:
            raise Error(f"symbol '{text}' is already defined as a label")
        if name.is_defined:
            # Earlier uses keep the earlier value.
            name = self.names[text] = Name(name.symbol, is_bound=name.is_bound)
        name.formula, name.line = formula, line

    def _local_label(self, number: str, ahead: int) -> str:
        return f".L{number}:{self._local_counts[number] + ahead}"

    def absolute(self, cursor: Cursor, within: range | None = None, what: str = "the value") -> int:
        """An expression that must be known by now."""
        column = cursor.column
        expression = self.parse(cursor)
        try:
            value = expression if isinstance(expression, int) else Evaluator().absolute(expression)
        except Error as error:
            raise cursor.error(str(error), column) from None
        if within is not None and value not in within:
            raise cursor.error(
                f"{what} is out of range: expected {within[0]} to {within[-1]}", column
            )
        return value

    def parse(self, cursor: Cursor, loosest: int = 0) -> Expression:
        left = self.primary(cursor)
        while cursor.token in _BINARY and _BINARY[cursor.token][0] >= loosest:
            level, function = _BINARY[cursor.take()]
            left = _apply(function, left, self.parse(cursor, level + 1))
        return left

    def primary(self, cursor: Cursor) -> Expression:
        token = cursor.token
        if token[:1].isdigit():
            return self._number(cursor)
        if cursor.accept("+"):
            return self.primary(cursor)
        if token in _UNARY:
            return _apply(_UNARY[cursor.take()], self.primary(cursor))
        if cursor.accept("("):
            inner = self.parse(cursor)
            cursor.expect(")")
            return inner
        if len(token) > 2 and token[0] == "'":
            return unescape(cursor.take())[0]
        if cursor.accept("."):
            return Reference(self.here())
        if token in self._functions and cursor.accept_call(token):
            return self._call(cursor, token)
        if not (is_name(token) or cursor.at_string):
            raise cursor.error("expected an expression")
        name = self.name(cursor.name(), cursor.line)
        if cursor.token == "@":
            return Reference(name, _specifier(cursor))
        return name.formula if isinstance(name.formula, int) else Reference(name)

    def _number(self, cursor: Cursor) -> Expression:
        token = cursor.token
        if len(token) < 80 and (digits := _INTEGER.fullmatch(token)) and digits.lastindex:
            value = int(digits[digits.lastindex], (16, 2, 8, 10)[digits.lastindex - 1])
            if value > _ONES:
                raise cursor.error("the number does not fit 64 bits")
            cursor.take()
            return _signed(value)
        if local := _LOCAL_LABEL.fullmatch(token):
            cursor.take()
            return Reference(self.name(self._local_label(local[1], local[2] == "f"), cursor.line))
        raise cursor.error("expected an integer")

    def _call(self, cursor: Cursor, name: str) -> Expression:
        count, function = self._functions[name]
        operands = [self.parse(cursor)]
        while cursor.accept(","):
            operands.append(self.parse(cursor))
        if count not in (None, len(operands)):
            raise cursor.error(f"{name} takes {count} operands")
        cursor.expect(")")
        return _apply(function, *operands)


def _specifier(cursor: Cursor) -> Reloc:
    column, words = cursor.column, []
    while cursor.accept("@"):
        words.append(cursor.take().lower())
    if "@".join(words) not in SPECIFIERS:
        raise cursor.error(f"unknown relocation: expected one of {', '.join(SPECIFIERS)}", column)
    return SPECIFIERS["@".join(words)]
