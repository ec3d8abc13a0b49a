"""The errors that reach users."""


class Error(Exception):
    """Input that waveproof refuses. The message is complete and meant for the user."""


class Unsupported(Error):
    """Valid input that lies outside what waveproof compiles or models."""


_LONGEST_QUOTE = 200


def quoted(line: str, column: int) -> str:
    """The part of a line of input around `column`, which counts from 0, with a caret below."""
    start = max(0, column - _LONGEST_QUOTE // 2)
    text = "".join(c if c.isprintable() else " " for c in line[start : start + _LONGEST_QUOTE])
    return f"{text}\n{' ' * (column - start)}^"
