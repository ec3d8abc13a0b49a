"""The errors that reach users."""

from collections.abc import Iterable


class Error(Exception):
    """Input that waveproof refuses. The message is complete and meant for the user."""


class Unsupported(Error):
    """Valid input that lies outside what waveproof compiles or models.

    Refusals of several places may share a `cause`.
    """

    cause = ""


def refused(place: str, cause: object) -> Unsupported:
    error = Unsupported(f"{place}: {cause}")
    error.cause = str(cause)
    return error


def together(refusals: Iterable[Unsupported]) -> Unsupported:
    """One refusal with a line for each cause, at the first place that has it."""
    first: dict[str, Unsupported] = {}
    for each in refusals:
        first.setdefault(each.cause or str(each), each)
    heading = [f"{len(first)} things are not supported:"] if len(first) > 1 else []
    return Unsupported("\n  ".join((*heading, *map(str, first.values()))))


_LONGEST_QUOTE = 200


def quoted(line: str, column: int) -> str:
    """The part of a line of input around `column`, which counts from 0, with a caret below."""
    start = max(0, column - _LONGEST_QUOTE // 2)
    text = "".join(c if c.isprintable() else " " for c in line[start : start + _LONGEST_QUOTE])
    return f"{text}\n{' ' * (column - start)}^"
