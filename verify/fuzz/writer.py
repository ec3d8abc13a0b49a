"""Writes the IR of a recipe's steps, and keeps track of the values that they may use.

Values cross the edges of control flow in variables, which SROA later turns into phis. A value that
no later step uses is stored in the work-item's output record, so nothing that is computed is dead.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from waveproof.specs.llvm.datatypes import align_to
from waveproof.verify.fuzz.program import INPUT_BYTES, WORD_ARGUMENTS, Slot
from waveproof.verify.fuzz.recipe import Key, Recipe, Step, Steps
from waveproof.verify.fuzz.values import I1, I32, I64, Type, edge_literal, literal

GLOBAL, LOCAL, CONSTANT, PRIVATE = (f"ptr addrspace({space})" for space in (1, 3, 4, 5))
PREDICATES = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")


class Kind(NamedTuple):
    """A kind of step. A recipe has it only if it has the features in `needs`."""

    write: Callable[[Writer], None]
    needs: frozenset[str]
    weight: int
    bodies: int


KINDS: dict[str, Kind] = {}


def kind(
    needs: str = "", weight: int = 1, bodies: int = 0
) -> Callable[[Callable[[Writer], None]], Callable[[Writer], None]]:
    def register(write: Callable[[Writer], None]) -> Callable[[Writer], None]:
        KINDS[write.__name__] = Kind(write, frozenset(needs.split()), weight, bodies)
        return write

    return register


@dataclass
class Value:
    """A uniform value is the same in all work-items of a group that compute it."""

    key: Key
    type: Type
    name: str
    is_uniform: bool
    is_used: bool = False


class Variable(NamedTuple):
    type: Type
    address: str
    is_uniform: bool


class Loop(NamedTuple):
    """In a convergent loop the whole group makes every trip together."""

    is_convergent: bool
    leave: Callable[[str], None]


@dataclass
class _Current:
    """The step that is being written. `is_uniform` holds until it takes a divergent operand."""

    step: Step
    rng: Random
    wants_uniform: bool = False
    wants_divergent: bool = False
    is_uniform: bool = True
    counts: dict[str, int] = field(default_factory=dict)

    def key(self, what: str) -> Key:
        self.counts[what] = self.counts.get(what, 0) + 1
        return self.step.number, self.counts[what]


class Writer:
    """`is_convergent` says that the whole group is known to arrive here together."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.types = [Type.named(name) for name in recipe.types]
        self.globals: list[str] = []
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.pool: list[Value] = []
        self.loops: list[Loop] = []
        self.slots: list[Slot] = []
        self.pins: dict[Key, Key | None] = {}
        self.regions: dict[str, str] = {}
        self.is_convergent = True
        self.has_returned = False
        self.has_trips = True  # false inside an irreducible cycle
        self.current = _Current(Step(-1, "", 0), Random(0))
        self._names = 0

    @property
    def rng(self) -> Random:
        return self.current.rng

    def chance(self, percent: int) -> bool:
        return self.rng.randrange(100) < percent

    def has(self, feature: str) -> bool:
        return feature in self.recipe.features

    def fresh(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def emit(self, instruction: str) -> str:
        name = self.fresh("%v")
        self.do(f"{name} = {instruction}")
        return name

    def op(self, opcode: str, type: Type, a: str, b: str | int | float) -> str:
        return self.emit(f"{opcode} {type} {a}, {b if isinstance(b, str) else literal(type, b)}")

    def call(self, name: str, result: Type | str, *args: tuple[Type | str, str]) -> str:
        return self.emit(f"call {result} @llvm.{name}({', '.join(f'{t} {v}' for t, v in args)})")

    def select(self, type: Type, condition: str, a: str, b: str) -> str:
        return self.emit(f"select {type.of_integers(1)} {condition}, {type} {a}, {type} {b}")

    def resize(self, value: str, old: Type, width: int, is_signed: bool = False) -> str:
        if width == old.width:
            return value
        opcode = "trunc" if width < old.width else "sext" if is_signed else "zext"
        return self.emit(f"{opcode} {old} {value} to {old.of_integers(width)}")

    def offset(self, pointer: str, base: str, offset: int | str) -> str:
        return self.emit(f"getelementptr i8, {pointer} {base}, i32 {offset}") if offset else base

    def type(self, is_float: bool | None = None, vectors: bool = True) -> Type:
        """One of the recipe's types. It has few, so that steps can use each other's values."""
        fitting = [t for t in self.types if is_float in (None, t.is_float)]
        chosen = self.rng.choice(fitting or [Type(32, bool(is_float))])
        count = self.rng.choice((0, 0, 0, 2, 2, 3, 4, 5, 8))
        return chosen._replace(lanes=count * (vectors and self.has("vectors")))

    def input(self, type: Type, rng: Random, is_uniform: bool) -> str:
        """A value that no step computed: an argument, an id, or something loaded."""
        self.current.is_uniform &= is_uniform
        if type.width % 8 or type.bits > 8 * INPUT_BYTES:
            wider = type.of_integers(min(align_to(type.width, 32), 64))
            return self.resize(self.input(wider, rng, is_uniform), wider, type.width)
        if is_uniform and type.bits in (32, 64) and rng.random() < 0.7:
            word = (I32, f"%a{rng.randrange(WORD_ARGUMENTS)}") if type.bits == 32 else (I64, "%a")
            return (
                self.emit(f"bitcast {word[0]} {word[1]} to {type}") if word[0] != type else word[1]
            )
        if type == I32 and rng.random() < 0.1:
            return "%group" if is_uniform else "%item"
        size = type.bits // 8
        align = min(size & -size, 8)
        offset = rng.randrange(0, INPUT_BYTES - size + 1, align)
        address = self.offset(GLOBAL, "%in" if is_uniform else "%own.in", offset)
        return self.emit(f"load {type}, {GLOBAL} {address}, align {align}")

    def pick(self, type: Type, constant: bool = True) -> str:
        """An operand: a constant, an input, or most often an earlier step's value."""
        current, rng = self.current, Random(self.rng.getrandbits(32))
        key = current.key("operand")
        if constant and rng.randrange(100) < self.recipe.constant_percent:
            return edge_literal(rng, type)
        is_uniform = current.wants_uniform or rng.randrange(100) < self.recipe.uniform_percent
        fitting = [v for v in self.pool if v.type == type and (v.is_uniform or not is_uniform)]
        if current.wants_divergent:
            is_uniform, fitting = False, [value for value in fitting if not value.is_uniform]
        age, wants_input = int(rng.expovariate(0.4)), rng.random() < 0.15
        chosen = fitting[-1 - age % len(fitting)] if fitting and not wants_input else None
        if key in self.recipe.pins:
            chosen = next((v for v in fitting if v.key == self.recipe.pins[key]), None)
        self.pins[key] = chosen.key if chosen else None
        if chosen is None:
            return self.input(type, rng, is_uniform)
        chosen.is_used = True
        current.is_uniform &= chosen.is_uniform
        return chosen.name

    def condition(self) -> str:
        """A truth value that is often true and often false."""
        style = self.rng.randrange(4)
        if style == 0:
            return self.pick(I1, constant=False)
        type = self.type(False, vectors=False)
        a = self.pick(type, constant=False)
        if style == 1:
            return self.op("icmp eq", type, self.op("and", type, a, 1 << self.rng.randrange(3)), 0)
        return self.op(f"icmp {self.rng.choice(PREDICATES)}", type, a, self.pick(type))

    def plain_bits(self, type: Type, value: str) -> str:
        """`value` with any NaN replaced, since the IR leaves a NaN's sign and payload open."""
        if not type.is_float:
            return value
        return self.select(type, self.op("fcmp ord", type, value, value), value, literal(type, 1.0))

    def result(self, type: Type, name: str) -> None:
        self.pool.append(Value(self.current.key("value"), type, name, self.current.is_uniform))

    def slot(self, size: int, align: int, kind: str = "bits") -> int:
        offset = align_to(self.record_size, align)
        self.slots.append(Slot(offset, size, kind))
        return offset

    @property
    def record_size(self) -> int:
        return self.slots[-1].offset + self.slots[-1].size if self.slots else 0

    def output(self, type: Type, name: str, is_loose: bool = False, volatile: str = "") -> None:
        if type.width % 8:
            name = self.resize(name, type, align_to(type.width, 8))
            type = type.of_integers(align_to(type.width, 8))
        size = type.bits // 8
        align = min(size & -size, 16)
        kind = "loose" if is_loose else f"f{type.width}" if type.is_float else "bits"
        address = self.offset(GLOBAL, "%own.out", self.slot(size, align, kind))
        self.do(f"store {volatile} {type} {name}, {GLOBAL} {address}, align {align}")

    def variable(self, type: Type, initial: str, is_uniform: bool) -> Variable:
        variable = Variable(type, self.fresh("%x"), is_uniform)
        self.entry.append(f"{variable.address} = alloca {type}, addrspace(5)")
        self.assign(variable, initial)
        return variable

    def assign(self, variable: Variable, value: str) -> None:
        self.do(f"store {variable.type} {value}, {PRIVATE} {variable.address}")

    def read(self, variable: Variable) -> str:
        return self.emit(f"load {variable.type}, {PRIVATE} {variable.address}")

    def offer(self, variable: Variable, must_be_used: bool = True) -> None:
        """Let later steps use what a variable holds now."""
        value = Value(self.current.key("value"), variable.type, self.read(variable), False)
        value.is_uniform, value.is_used = variable.is_uniform, not must_be_used
        self.pool.append(value)

    def label(self, name: str) -> None:
        self.do(f"{name}:")

    @contextmanager
    def scope(self, is_convergent: bool) -> Iterator[None]:
        """The values computed inside cannot be used afterwards."""
        known, was_convergent = len(self.pool), self.is_convergent
        self.is_convergent &= is_convergent
        yield
        for value in self.pool[known:]:
            if not value.is_used:
                self.output(value.type, value.name)
        del self.pool[known:]
        self.is_convergent = was_convergent and not self.has_returned

    def write(self, steps: Steps) -> None:
        outer = self.current
        for step in steps:
            self.current = _Current(step, Random(step.salt))
            self.current.wants_uniform = self.chance(self.recipe.uniform_percent)
            KINDS[step.kind].write(self)
        self.current = outer

    def small(self, limit: int) -> str:
        """An i32 below `limit`, which is a power of two."""
        return self.op("and", I32, self.pick(I32, constant=False), limit - 1)
