"""The code between selection and emission: operations on values that have no registers yet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from waveproof.specs.ir.program import Statement
from waveproof.specs.terms.core import Term


@dataclass(eq=False, slots=True)
class Value:
    """One channel of one register, whose low bits hold `term`.

    A value is written once, unless it `is_variable`: then each block that leads to its phi writes
    it. `partners` must share its register. Once a copy is elided, one side has the other as `home`.
    """

    number: int
    term: Term | None = None
    channel: int | None = None
    register: int | None = None
    is_variable: bool = False
    partners: list[Value] | None = None
    home: Value | None = None
    in_register: bool = False  # false while every reader takes it from PV or PS

    def root(self) -> Value:
        value = self
        while value.home is not None:
            value = value.home
        return value


class From(Enum):
    """Where an operand is, and so what its `number` means."""

    VALUE = auto()
    LITERAL = auto()  # its bits
    ARGUMENT = auto()  # a word of constant buffer 0
    SELECTOR = auto()  # one of the chip's special operands
    PRIVATE = auto()  # a register, unless `value` holds the register's number


class Operand(NamedTuple):
    kind: From
    value: Value | None = None
    number: int = 0
    channel: int = 0
    negate: bool = False
    absolute: bool = False


def use(value: Value) -> Operand:
    return Operand(From.VALUE, value)


def literal(bits: int) -> Operand:
    return Operand(From.LITERAL, number=bits & 0xFFFFFFFF)


# Names of operations that are not ALU opcodes.
FETCH, EXPORT, FENCE, BARRIER = "fetch", "export", "fence", "GROUP_BARRIER"
OUTSIDE_GROUPS = frozenset({FETCH, EXPORT, FENCE, BARRIER})


@dataclass(eq=False, slots=True)
class Op:
    """A fetch has a result for each word, or None. An export reads its index, then its data.

    Besides what it reads, it must come `after` some operations and `not_before` others, with
    which it may share a group. `pop` takes its result from the LDS queue in the next group.
    """

    name: str
    operands: list[Operand] = field(default_factory=list)
    results: list[Value | None] = field(default_factory=list)
    statement: Statement | None = None
    target: Operand | None = None  # where in private memory it writes
    offset: int = 0
    pop: Op | None = None
    is_copy: bool = False
    is_hinted: bool = False
    rank: float | None = None
    after: list[Op] = field(default_factory=list)
    not_before: list[Op] = field(default_factory=list)

    def reads(self) -> list[Value]:
        places = [*self.operands, self.target] if self.target else self.operands
        return [place.value for place in places if place.value is not None]

    def index(self) -> Value | None:
        """What AR must hold."""
        place = self.target or (self.operands[0] if self.operands else None)
        return place.value if place and place.kind is From.PRIVATE else None


@dataclass(slots=True)
class Placed:
    """An operation in a group. `forwarded` has the slot from which PV or PS gives each operand."""

    op: Op
    slots: tuple[int, ...]
    channel: int
    swizzle: int
    forwarded: tuple[int | None, ...]


@dataclass(eq=False)
class AluRun:
    """An ALU clause. `windows` numbers the parts of constant buffer 0 that it reads."""

    groups: list[list[Placed]] = field(default_factory=list)
    windows: list[int] = field(default_factory=list)
    is_shortest: bool = False  # proved so, at -O3


@dataclass(eq=False)
class Code:
    """One block. `test`, if there is one, is among `ops` and ends the last of `steps`.

    `live_in` and `live_out` have the variables of phis too, from where they are written to where
    they are read. `may_carry` are live-out values that can share a home with such a variable.
    """

    ops: list[Op] = field(default_factory=list)
    test: Op | None = None
    live_in: dict[Value, None] = field(default_factory=dict)
    live_out: dict[Value, None] = field(default_factory=dict)
    may_carry: set[Op] = field(default_factory=set)
    steps: list[AluRun | Op] = field(default_factory=list)


def show_op(op: Op) -> str:
    def name(value: Value | None) -> str:
        return "_" if value is None else f"%{value.number}"

    def operand(place: Operand) -> str:
        text = name(place.value) if place.value else hex(place.number)
        if place.kind not in (From.VALUE, From.LITERAL):
            text = f"{place.kind.name.lower()}[{text}]"
        return "-" * place.negate + (f"|{text}|" if place.absolute else text)

    written = ", ".join([operand(op.target)] if op.target else map(name, op.results))
    return f"{written}{' = ' * bool(written)}{op.name} {', '.join(map(operand, op.operands))}"


def show_blocks(blocks: Sequence[Code]) -> str:
    lines = []
    for number, code in enumerate(blocks):
        lines.append(f"block {number}:")
        for step in code.steps or code.ops:
            if isinstance(step, AluRun):
                lines += ["  " + " | ".join(show_op(p.op) for p in group) for group in step.groups]
            else:
                lines.append(f"  {show_op(step)}")
    return "".join(f"{line}\n" for line in lines)
