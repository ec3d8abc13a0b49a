"""Writes one side of a pair: a program and its plain twin, line by line."""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

from waveproof.specs.ir.arithmetic import float_constant
from waveproof.verify.fuzz.pairs.pair import ARGUMENTS, INPUT_WORDS, Side, Words
from waveproof.verify.fuzz.program import KERNEL
from waveproof.verify.fuzz.recipe import Recipe, Step
from waveproof.verify.fuzz.values import Type, edge_integer, scalar_literal

Choice = TypeVar("Choice")

GLOBAL = "ptr addrspace(1)"
F32 = Type(32, True)
_NUMBERS = (1.0, 2.0, 3.0, -1.0, 7.0, 100.0, 4096.0, 5e6, 2.0**23 + 1, -1.2e7, 0.5, 0.1)
_INFINITY = "0x7FF0000000000000"


class PairWriter:
    """The second side differs at the one site that a step's `rule` names."""

    def __init__(self, recipe: Recipe, is_second: bool) -> None:
        self.recipe, self.is_second = recipe, is_second
        self.lines: list[str] = []
        self.twin: list[str] = []
        self.head: list[str] = []
        self.attributes = ['"amdgpu-flat-work-group-size"="1,64"']
        self.promises = [""] * len(ARGUMENTS)
        self.initial: dict[str, Words] = {}
        self.settable: list[str] = []
        self.pools: dict[str, list[str]] = {"i32": [], "float": []}
        self.bounds: dict[str, str] = {}
        self.loose: set[str] = set()  # floats that depend on a choice, and so steer nothing
        self.relaxed: list[int] = []
        self.sites: list[tuple[int, str]] = []
        self.block, self.words, self.nudge, self._names = "entry", 0, 0, 0

    def begin(self, step: Step) -> None:
        self.step, self.rng, self.changes = step, Random(step.salt), Random(f"{step.salt} changed")

    def differs(self, change: str) -> bool:
        """Offers a site. The choices of a change come from `changes`, so they disturb no others."""
        site = self.step.number, f"{self.step.kind}/{change}"
        is_new = site not in self.sites
        self.sites += [site] * is_new
        return self.is_second and is_new and self.step.rule == site[1]

    def pick(self, change: str, options: Sequence[Choice]) -> Choice:
        usual = self.rng.choice(options)
        others = [option for option in options if option != usual]
        return self.changes.choice(others) if others and self.differs(change) else usual

    def name(self) -> str:
        self._names += 1
        return f"%v{self._names}"

    def do(self, line: str, twin: str = "") -> None:
        self.lines.append(line)
        self.twin.append(twin or line)

    def let(self, value: str, twin: str = "") -> str:
        name = self.name()
        self.do(f"{name} = {value}", f"{name} = {twin or value}")
        return name

    def aside(self, value: str) -> str:
        """A value of the twin alone."""
        name = self.name()
        self.twin.append(f"{name} = {value}")
        return name

    def provided(self, holds: str, type: str, value: str) -> str:
        return f"select i1 {holds}, {type} {value}, {type} poison"

    def constant(self, width: int = 32) -> str:
        value = edge_integer(self.rng, width)
        if self.differs("constant"):
            value += self.changes.choice((1, -1, 1 << self.changes.randrange(width)))
        return scalar_literal(Type(width), value)

    def number(self) -> str:
        bits = float_constant(self.rng.choice(_NUMBERS), 32).value
        if self.differs("constant"):
            bits += self.changes.choice((1, -1, 2, -2, 1 << 23, 1 << 31))
        return scalar_literal(F32, bits)

    def input(self, type: str) -> str:
        """The address of a word of this work-item's input."""
        word = self.rng.randrange(INPUT_WORDS // 2) + INPUT_WORDS // 2 * (type == "float")
        return self.let(f"getelementptr i32, {GLOBAL} %own.in, i32 {word}")

    def operand(self, type: str) -> str:
        pool, source = self.pools[type], self.rng.random()
        if pool and source < 0.45:
            return self.rng.choice(pool)
        if source < 0.7:
            return f"%a{self.rng.choice([n for n, each in enumerate(ARGUMENTS) if each == type])}"
        return self.let(f"load {type}, {GLOBAL} {self.input(type)}")

    def bound(self, value: str) -> str:
        """At least the size of any part of a fast-math value, however it is regrouped.

        It is infinite unless all the parts are integers. Below 2^24 nothing is then rounded.
        """
        if value in self.bounds:
            return self.bounds[value]
        size = self.aside(f"call float @llvm.fabs.f32(float {value})")
        whole = self.aside(f"call float @llvm.trunc.f32(float {size})")
        is_whole = self.aside(f"fcmp oeq float {size}, {whole}")
        least = self.aside(f"call float @llvm.maxnum.f32(float {size}, float 1.0)")
        return self.aside(f"select i1 {is_whole}, float {least}, float {_INFINITY}")

    def slot(self, words: int = 1) -> str:
        """The address of new words in this work-item's output."""
        self.words += words
        return self.let(f"getelementptr i32, {GLOBAL} %own.out, i32 {self.words - words}")

    def keep(self, type: str, value: str) -> None:
        """Stores a result, and offers it to later steps."""
        self.pools[type].append(value)
        place, settled = self.slot(), value
        if type == "float":  # One NaN is as good as another.
            is_number = self.aside(f"fcmp ord float {value}, 0.0")
            settled = self.aside(self.provided(is_number, type, value))
            self.relaxed += [self.words - 1] * (value in self.loose)
        self.do(*(f"store {type} {each}, {GLOBAL} {place}" for each in (value, settled)))

    def side(self) -> Side:
        promised = zip(ARGUMENTS, self.promises, strict=True)
        declared = [f"{type} {promise}%a{n}" for n, (type, promise) in enumerate(promised)]
        given = [f"{type} %given{n}" for n, type in enumerate(ARGUMENTS)]
        given += [f"{GLOBAL} %{name}" for name in ("trips", *self.initial)]
        tests = [
            line.format(n=n)
            for n, (type, promise) in enumerate(zip(ARGUMENTS, self.promises, strict=True))
            for line in (
                PROMISES[type][promise],
                "%a{n} = " + self.provided("%ok{n}", type, "%given{n}"),
            )
        ]
        text = self._module(self.head, declared, self.attributes, self.lines)
        return Side(text, self._module([], given, [], tests + self.twin), self.initial)

    def _module(self, head: list[str], args: list[str], marks: list[str], body: list[str]) -> str:
        parameters = ", ".join((f"{GLOBAL} %in", f"{GLOBAL} %out", *args))
        lines = (
            "%id = call i32 @llvm.amdgcn.workitem.id.x()",
            f"%own.in = getelementptr [{INPUT_WORDS} x i32], {GLOBAL} %in, i32 %id",
            f"%own.out = getelementptr [{max(self.words, 1)} x i32], {GLOBAL} %out, i32 %id",
            *body,
            "ret void",
        )
        return "\n".join(
            (
                'target triple = "amdgcn-amd-amdhsa"',
                *head,
                f"define amdgpu_kernel void @{KERNEL}({parameters}) {' '.join(marks)} {{\nentry:",
                *(line if line.endswith(":") else f"  {line}" for line in lines),
                "}\n",
            )
        )


# What an argument may promise, and how the twin tests it.
_CLASS = "%ok{{n}} = call i1 @llvm.is.fpclass.f32(float %given{{n}}, i32 {})".format
PROMISES = {
    "i32": {
        "": "%ok{n} = or i1 true, true",
        "range(i32 0, 256) ": "%ok{n} = icmp ult i32 %given{n}, 256",
        "range(i32 0, 65536) ": "%ok{n} = icmp ult i32 %given{n}, 65536",
        "range(i32 1, 0) ": "%ok{n} = icmp ne i32 %given{n}, 0",
    },
    "float": {
        "": _CLASS(0x3FF),
        "nofpclass(nan) ": _CLASS(0x3FC),
        "nofpclass(nan inf) ": _CLASS(0x1F8),
        "nofpclass(zero) ": _CLASS(0x39F),
    },
}
