"""What the front door asks of a family of chips."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from waveproof.specs.errors import Error

if TYPE_CHECKING:
    from waveproof._report.view import KernelView
    from waveproof.backend.driving import Observer, Spread
    from waveproof.specs.ir.program import Kernel, Module
    from waveproof.specs.witness import KernelWitness
    from waveproof.verify.check.legality.report import Places
    from waveproof.verify.check.unaided.goal import Goal
    from waveproof.verify.check.verdict import Finding, KernelVerdict
    from waveproof.verify.refute.models import Question
    from waveproof.verify.search.limits import Limits


@dataclass(frozen=True)
class CompileRequest:
    """What the user asked for, in llc's words. Empty text leaves the choice to the input.

    The settings of a target id are moved from `mcpu` to `mattr`.
    """

    mcpu: str = ""
    mtriple: str = ""
    mattr: str = ""
    optimize: int = 2
    disable_passes: tuple[str, ...] = ()
    validates: bool = False  # machine code is checked between stages
    code_object_version: int | None = None

    def __post_init__(self) -> None:
        if self.optimize not in range(4):
            raise Error(f"the optimisation level is {self.optimize!r}, and must be 0 to 3")
        if ":" in self.mcpu:
            from waveproof.specs.gcn.isa.chips import with_target_id

            mcpu, mattr = with_target_id(self.mcpu, self.mattr)
            vars(self).update(mcpu=mcpu, mattr=mattr)


class Loaded(ABC):
    """An object that was read, and what can be done with it. `code` is its family's form of it."""

    def __init__(self, code: Any) -> None:
        self.code = code
        self.mcpu: str = code.chip.name
        self.kernels: Collection[str] = code.kernels
        # By kernel: the guesses of the latest search, with the form of the IR that they speak of.
        self.guesses: dict[str, tuple[Kernel, KernelWitness]] = {}

    @abstractmethod
    def legality(self, name: str, places: Places | None = None) -> KernelVerdict: ...

    @abstractmethod
    def assume_features(self, mattr: str) -> tuple[str, ...]:
        """Take from `mattr` what the object does not say of how it runs. Returns assumptions."""

    @abstractmethod
    def excerpt(self, names: Sequence[str]) -> str:
        """These kernels as text."""

    @abstractmethod
    def search(self, goal: Goal, limits: Limits, questions: list[Question]) -> Finding | None:
        """Tries guesses at a witness on `goal`. Returns why none held, if so.

        What was not shown is added to `questions`.
        """

    @abstractmethod
    def wave_size(self, name: str) -> int: ...

    @abstractmethod
    def view(self, name: str) -> KernelView: ...

    @abstractmethod
    def run(self, name: str, *launch: Any, **options: Any) -> None:
        """Takes what the family's simulator does, after the object and the kernel's name."""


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
        self,
        module: Module,
        request: CompileRequest,
        verify: bool,
        observer: Observer,
        spread: Spread,
    ) -> Built: ...

    def load(self, binary: bytes, mcpu: str | None) -> Loaded: ...

    def disassemble(self, binary: bytes, mcpu: str | None) -> str: ...
