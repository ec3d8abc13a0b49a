"""How the front door steers and watches a compile, and where it has each kernel compiled."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from waveproof.specs.errors import Error

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Called after each stage, with the stage's name and a function that gives its text form.
Observer = Callable[[str, Callable[[], str]], None]


def unobserved(stage: str, text: Callable[[], str]) -> None:
    pass


@dataclass(frozen=True)
class Options:
    """What is asked of a backend. With `validates`, GCN machine code is checked between stages."""

    with_witness: bool = False
    after: Observer = unobserved
    disabled: tuple[str, ...] = ()
    validates: bool = False

    def runs(self, name: str) -> bool:
        return name not in self.disabled

    def require_optional(self, optional: Sequence[str]) -> None:
        for name in self.disabled:
            if name not in optional:
                raise Error(f"'{name}' is not an optional pass; those are {', '.join(optional)}")


@dataclass
class Output:
    """An object file, and a function that gives its assembly."""

    binary: bytes
    assembly: Callable[[], str]


class Spread(Protocol):
    """Like `map`, but perhaps in other processes: work, items and results must all pickle."""

    def __call__(
        self, work: Callable[[_Item], _Result], items: Sequence[_Item], /
    ) -> Iterable[_Result]: ...
