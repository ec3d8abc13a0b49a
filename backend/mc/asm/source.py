"""Lines of assembly, their tokens, and errors that point at them."""

from __future__ import annotations

import re
from typing import NamedTuple

from waveproof.specs.errors import Error, quoted

STRING = r'"(?:[^"\\\n]|\\.)*"'
NAME = r"[A-Za-z_.$][\w.$]*"
_CHARACTER = r"'(?:[^'\\\n]|\\.)'"
_COMMENT = re.compile(
    rf"({STRING}|{_CHARACTER})|;[^\n]*|//[^\n]*|^[ \t]*#[^\n]*|/\*.*?(?:\*/|\Z)",
    re.DOTALL | re.MULTILINE,
)
_HEX_FLOAT = r"0[xX][\da-fA-F]*(?:\.[\da-fA-F]*)?[pP][-+]?\d+"
_FLOAT = rf"{_HEX_FLOAT}|(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])|\d+[eE][-+]?\d+"
_TOKEN = re.compile(
    rf"{_FLOAT}|{NAME}|\d\w*|{STRING}|{_CHARACTER}|::|<<|>>|<>|[<>=!]=|&&|\|\||\S", re.ASCII
)
_IS_FLOAT = re.compile(_FLOAT, re.ASCII)
_IS_NAME = re.compile(NAME, re.ASCII)
_ESCAPE = re.compile(rb"\\(?:[xX]([\da-fA-F]+)|([0-7]{1,3})|(.))")
_ESCAPED = dict(zip(b"bfnrt\"'\\", b"\b\f\n\r\t\"'\\", strict=True))


class SourceError(Error):
    """An error whose message already names its place."""


class Line(NamedTuple):
    """A source line. `code` is `text` with no comments, and `caller` the call of its macro."""

    filename: str
    number: int
    text: str
    code: str
    caller: Line | None = None

    def error(self, message: str, column: int | None = None) -> SourceError:
        """`column` counts from 0. By default it is where the code starts."""
        if column is None:
            column = len(self.code) - len(self.code.lstrip())
        place = f"{self.filename}:{self.number}:{column + 1}"
        parts = [f"{place}: error: {message}", quoted(self.text, column)]
        outermost = self.outermost
        if outermost is not self:
            parts.append(f"{outermost.filename}:{outermost.number}: note: expanded from here")
        return SourceError("\n".join(parts))

    @property
    def outermost(self) -> Line:
        line = self
        while line.caller:
            line = line.caller
        return line


def read_lines(text: str, filename: str) -> list[Line]:
    """Comments turn into spaces, so that every column stays where it was."""

    def blank(comment: re.Match[str]) -> str:
        return comment[1] or "\n".join(" " * len(part) for part in comment[0].split("\n"))

    pairs = zip(text.split("\n"), _COMMENT.sub(blank, text).split("\n"), strict=True)
    return [Line(filename, number, *pair) for number, pair in enumerate(pairs, 1)]


def is_name(token: str) -> bool:
    return bool(_IS_NAME.fullmatch(token)) and not is_float(token)


def is_float(token: str) -> bool:
    return bool(_IS_FLOAT.fullmatch(token))


def unescape(string: str) -> bytes:
    """Raises Error for an escape that does not exist."""

    def byte(escape: re.Match[bytes]) -> bytes:
        if escape[3] and escape[3][0] not in _ESCAPED:
            raise Error("invalid escape sequence")
        if escape[3]:
            return bytes([_ESCAPED[escape[3][0]]])
        return bytes([int(escape[1], 16) & 0xFF if escape[1] else int(escape[2], 8) & 0xFF])

    return _ESCAPE.sub(byte, string[1:-1].encode(errors="surrogateescape"))


class Cursor:
    """A position among the tokens of a line. `token` is the next one, or empty at the end."""

    def __init__(self, line: Line) -> None:
        self.line = line
        self._matches = list(_TOKEN.finditer(line.code))
        self._tokens = [match[0] for match in self._matches] + ["", "", ""]
        self._index = 0
        self.token = self._tokens[0]

    @property
    def column(self) -> int:
        return self._matches[self._index].start() if self.token else len(self.line.code.rstrip())

    def peek(self, ahead: int = 1) -> str:
        return self._tokens[self._index + ahead]

    def take(self) -> str:
        token = self.token
        if token:
            self._index += 1
            self.token = self._tokens[self._index]
        return token

    def accept(self, token: str) -> bool:
        return self.token == token and bool(self.take())

    def accept_call(self, function: str) -> bool:
        """Takes `function(`."""
        return self.peek() == "(" and self.accept(function) and self.accept("(")

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.error(f"expected '{token}'")

    def end(self) -> None:
        if self.token:
            raise self.error(f"unexpected '{self.token[:40]}'")

    def rest(self) -> str:
        """Takes the remaining tokens as text."""
        text = self.line.code[self.column :].strip()
        self._index, self.token = len(self._matches), ""
        return text

    @property
    def at_string(self) -> bool:
        return len(self.token) > 1 and self.token[0] == '"'

    def string(self) -> bytes:
        if not self.at_string:
            raise self.error("expected a string")
        return unescape(self.take())

    def text(self) -> str:
        return self.string().decode(errors="surrogateescape")

    def name(self) -> str:
        """A symbol's name, bare or quoted. In quotes only a quote and a backslash are escaped."""
        if self.at_string and len(self.token) > 2:
            return re.sub(r'\\([\\"])', r"\1", self.take()[1:-1])
        if not is_name(self.token):
            raise self.error("expected a name")
        return self.take()

    def error(self, message: str, column: int | None = None) -> SourceError:
        return self.line.error(message, self.column if column is None else column)
