"""How the front door watches a compile, and where it has each kernel compiled."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Called after each stage, with the stage's name and a function that gives its text form.
Observer = Callable[[str, Callable[[], str]], None]


def unobserved(stage: str, text: Callable[[], str]) -> None:
    pass


class Spread(Protocol):
    """Like `map`, but perhaps in other processes: work, items and results must all pickle."""

    def __call__(
        self, work: Callable[[_Item], _Result], items: Sequence[_Item], /
    ) -> Iterable[_Result]: ...
