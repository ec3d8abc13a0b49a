"""Settles which chip is meant, and finds the family of chips that serves it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol

from waveproof.specs.errors import Error

if TYPE_CHECKING:
    from waveproof._report.view import KernelView
    from waveproof.backend.driving import Observer, Spread
    from waveproof.specs.ir.program import Module
    from waveproof.verify.check.unaided.goal import Goal
    from waveproof.verify.check.verdict import Finding, KernelVerdict
    from waveproof.verify.interpret.compare import Inputs
    from waveproof.verify.refute.models import Question
    from waveproof.verify.search.limits import Limits
    from waveproof.verify.sim.watch import Watcher


@dataclass(frozen=True)
class Request:
    """What the user asked for, in llc's words. Empty text leaves the choice to the input."""

    mcpu: str = ""
    mtriple: str = ""
    mattr: str = ""
    optimize: int = 2
    disable_passes: tuple[str, ...] = ()
    validates: bool = False  # machine code is checked between stages

    def __post_init__(self) -> None:
        if self.optimize not in range(4):
            raise Error(f"the optimisation level is {self.optimize!r}, and must be 0 to 3")


class Loaded(Protocol):
    """An object that was read, and what can be done with it."""

    mcpu: str
    kernels: Collection[str]
    witness: bytes | None
    code: Any

    def legality(self, name: str) -> KernelVerdict: ...

    def search(self, goal: Goal, limits: Limits, questions: list[Question]) -> Finding | None:
        """Tries guesses at a witness on `goal`. Returns why none held, if so.

        What was not shown is added to `questions`.
        """

    def wave_size(self, name: str) -> int: ...

    def view(self, name: str) -> KernelView: ...

    def watch(self, name: str, inputs: Inputs, max_steps: int, watcher: Watcher | None) -> None: ...

    def run(
        self,
        name: str,
        global_size: Sequence[int],
        local_size: Sequence[int],
        args: Sequence[Any],
        global_offset: Sequence[int],
        variables: Mapping[str, Any],
    ) -> None: ...


@dataclass(frozen=True)
class Built:
    """`checks` are verdicts on the compiler's own decisions, which the bytes do not show."""

    binary: bytes
    listing: Callable[[], str]
    checks: Mapping[str, KernelVerdict] | None = None


class Family(Protocol):
    """The chips that share a backend. A module of the front door stands for each family."""

    TRIPLE: str
    SUFFIX: str

    def chips(self) -> Mapping[str, str]:
        """A short description of each chip, by name."""

    def build(
        self, module: Module, request: Request, verify: bool, observer: Observer, spread: Spread
    ) -> Built: ...

    def load(self, binary: bytes, mcpu: str | None) -> Loaded: ...

    def disassemble(self, binary: bytes, mcpu: str | None) -> str: ...


def families() -> Iterator[Family]:
    from waveproof import _gcn

    yield _gcn
    from waveproof import _r600

    yield _r600


def family_of_binary(binary: bytes) -> Family:
    is_r600 = binary.startswith(b"\x7fELF\x01")  # only R600 has 32-bit objects
    return next(islice(families(), is_r600, None))


def family_of_chip(mcpu: str) -> Family:
    for family in families():
        if mcpu in family.chips():
            return family
    from difflib import get_close_matches

    from waveproof.specs.r600.chips import GRAPHICS_ONLY

    if mcpu in GRAPHICS_ONLY:
        raise Error(f"{mcpu} cannot run compute kernels, which need Evergreen or later")
    names = [name for family in families() for name in family.chips()]
    bare = mcpu.lower().partition(":")[0]  # without the features of a target id
    nearest = "".join(f"; did you mean {name}?" for name in get_close_matches(bare, names, 1))
    raise Error(f"unknown chip '{mcpu}'{nearest or '.'} `waveproof chips` lists them")


def architecture(triple: str) -> str:
    return triple.partition("-")[0]


def settle(request: Request, module: Module) -> Request:
    """The request with a chip and a triple that agree with each other and with the IR."""
    mcpu = request.mcpu or module.mcpu
    if not mcpu:
        raise Error("the IR names no chip: choose one with --mcpu (`waveproof chips` lists them)")
    if " and " in mcpu:
        raise Error(f"the kernels are for {mcpu}: choose one with --mcpu")
    family = family_of_chip(mcpu)
    for triple in (request.mtriple, module.triple):
        if triple and architecture(triple) != architecture(family.TRIPLE):
            raise Error(f"the triple is {triple}, but {mcpu} needs {family.TRIPLE}")
    triple = request.mtriple or module.triple or family.TRIPLE
    return replace(request, mcpu=mcpu, mtriple=triple)
