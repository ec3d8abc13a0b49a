"""The form of a row of the vector ALU's tables."""

from collections.abc import Callable
from typing import NamedTuple

from waveproof.specs.gcn.meaning.context import Context
from waveproof.specs.terms.core import Term

Function = Callable[..., Term | tuple[Term, Term]]


class Kind(NamedTuple):
    """An operand's type. `letter` is `f` for a float, `m` for a lane mask, else `i` or `u`."""

    letter: str
    width: int


class Row(NamedTuple):
    """`function` takes the context and the sources, and gives the results.

    A source beyond the instruction's operands is its destination, or vcc if it is a mask.
    `clamped` is the function that an integer instruction has with the `clamp` modifier.
    """

    sources: tuple[Kind, ...]
    results: tuple[Kind, ...]
    function: Function
    clamped: Function | None = None


def _kinds(text: str) -> tuple[Kind, ...]:
    return tuple(Kind(word[0], int(word[1:] or 1)) for word in text.split())


def row(signature: str, function: Function, clamped: Function | None = None) -> Row:
    """`signature` reads like `f32 f32 m: f32`."""
    sources, _, results = signature.partition(":")
    return Row(_kinds(sources), _kinds(results), function, clamped)


def plain(signature: str, function: Function, clamped: Function | None = None) -> Row:
    """A row whose functions need no context."""

    def adapted(inner: Function) -> Function:
        def call(cx: Context, *args: Term) -> Term | tuple[Term, Term]:
            return inner(*args)

        return call

    return row(signature, adapted(function), clamped and adapted(clamped))


def alike(kind: str, count: int) -> str:
    """The signature of `count` sources and a result of one kind."""
    return f"{' '.join([kind] * count)}: {kind}"
