"""Macros, repetition, conditions and included files: what decides which lines are assembled."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from waveproof.backend.mc.asm.expressions import Scope
from waveproof.backend.mc.asm.source import NAME, STRING, Cursor, Line, read_lines
from waveproof.specs.decoding import decode_text
from waveproof.specs.errors import Error

_COUNTED = re.compile(r"\s*\.rept?\s+[1-9]\d{0,8}\s*")
MAX_NESTING = 100
MAX_EXPANDED_LINES = 1_000_000
MAX_EXPANDED_BYTES = 64 << 20

_FIRST_WORD = re.compile(rf"\s*(?:(?:{NAME}|\d+)\s*:\s*)*({NAME})", re.ASCII)
_PARAMETER = re.compile(r"\\(\(\)|[@+]|[\w$.]+)", re.ASCII)
_BARE_PARAMETER = re.compile(r"\\(\(\)|[@+]|[\w$.]+)|([\w$.]+)&?", re.ASCII)
_BRACKETED = r"<(?:[^>!]|!.)*>"
_PIECE = re.compile(rf"{STRING}|\s+|[\w.$@\\]+|\S")
_ARGUMENT_START = re.compile(rf"\s*(?:({_BRACKETED})|(%))?")
_OPERATORS = frozenset("+-*/%|&^<>=!~:")
_REPEATS = (".rept", ".rep", ".irp", ".irpc")
_TESTS: dict[str, Callable[[int, int], bool]] = {
    ".if": operator.ne,
    ".elseif": operator.ne,
    ".ifne": operator.ne,
    ".ifeq": operator.eq,
    ".ifgt": operator.gt,
    ".ifge": operator.ge,
    ".iflt": operator.lt,
    ".ifle": operator.le,
}
_OTHER_TESTS = (
    ".ifdef",
    ".ifndef",
    ".ifnotdef",
    ".ifb",
    ".ifnb",
    ".ifc",
    ".ifnc",
    ".ifeqs",
    ".ifnes",
)


@dataclass
class _Macro:
    """A parameter's default is None if it is required."""

    defaults: dict[str, str | None]
    takes_rest: bool
    body: list[Line]
    uses: int = 0


@dataclass
class _Condition:
    line: Line
    active: bool
    settled: bool  # no later branch may be taken
    in_else: bool = False


@dataclass
class _Frame:
    lines: Iterator[Line]
    is_macro: bool = False
    conditions: list[_Condition] = field(default_factory=list)


def first_word(line: Line) -> str:
    """The directive or mnemonic, after any labels."""
    found = _FIRST_WORD.match(line.code)
    return found[1].lower() if found else ""


def _split_arguments(text: str, operators: frozenset[str] = _OPERATORS) -> list[tuple[int, str]]:
    """Each argument and its start. A comma ends one, as does a space not beside an operator."""
    found: list[tuple[int, str]] = []
    start, pieces, depth = 0, list[str](), 0
    for match in _PIECE.finditer(text):
        piece = match[0]
        if piece.isspace() and not depth:
            following = text[match.end() : match.end() + 1]
            if not pieces or following in (",", "") or {pieces[-1], following} & operators:
                continue
        elif piece != "," or depth:
            depth = max(0, depth + (piece in "([") - (piece in ")]"))
            pieces.append(piece)
            continue
        found.append((start, "".join(pieces)))
        start, pieces = match.end(), []
    return [*found, (start, "".join(pieces))] if text else []


def _unquoted(argument: str) -> str:
    return argument[1:-1] if re.fullmatch(STRING, argument) else argument


class Preprocessor:
    """Expands macros, conditions and includes. With `folders` None, no file may be included."""

    def __init__(self, lines: list[Line], scope: Scope, folders: Sequence[Path] | None) -> None:
        self._frames = [_Frame(iter(lines))]
        self._scope = scope
        self.included: list[Path] = []
        self._folders = folders
        self._macros: dict[str, _Macro] = {}
        self._is_alternate = False  # in the syntax of `.altmacro`
        self._expansions = self._expanded_lines = self._expanded_bytes = 0
        self._handlers: dict[str, Callable[[Cursor], None]] = {
            ".macro": self._define,
            ".altmacro": lambda _: self._choose_syntax(True),
            ".noaltmacro": lambda _: self._choose_syntax(False),
            ".purgem": self._purge,
            ".exitm": self._exit,
            ".rept": self._repeat,
            ".rep": self._repeat,
            ".irp": lambda cursor: self._iterate(
                cursor, lambda text: [_unquoted(a) for _, a in self._arguments(text, cursor.line)]
            ),
            ".irpc": lambda cursor: self._iterate(cursor, lambda text: list(_unquoted(text))),
            ".include": self._include,
            ".end": lambda _: self._frames.clear(),
        }

    def lines(self) -> Iterator[Line]:
        """The lines to assemble, and those of conditions, which must come back to `handle`."""
        while self._frames:
            frame = self._frames[-1]
            line = next(frame.lines, None)
            if line is None:
                if frame.conditions:
                    raise frame.conditions[-1].line.error("this condition has no .endif")
                self._frames.pop()
            elif not frame.conditions or frame.conditions[-1].active:
                yield line
            elif _is_conditional(word := first_word(line)):
                yield line._replace(code=_without_labels(line.code, word))

    def handle(self, word: str, cursor: Cursor) -> bool:
        """Carries out the statement whose first word was just taken, if it is one of ours."""
        directive = word.lower()
        if word in self._macros:
            self._invoke(self._macros[word], cursor)
        elif directive in self._handlers:
            self._handlers[directive](cursor)
        elif _is_conditional(directive):
            self._condition(directive, cursor)
        else:
            return False
        return True

    def block(self, start: Line, ends: Sequence[str], nests: Sequence[str] = ()) -> list[Line]:
        """Takes the lines up to the one that ends a block, and that one."""
        body, depth = list[Line](), 0
        for line in self._frames[-1].lines:
            word = first_word(line)
            depth += (word in nests) - (word in ends)
            if depth < 0:
                return body
            body.append(line)
        raise start.error(f"no {ends[0]} ends this block")

    def read_file(self, cursor: Cursor) -> tuple[Path, bytes]:
        """The file that the next string names: beside the current one, or in a search folder."""
        column, name = cursor.column, cursor.text()
        if self._folders is None:
            raise cursor.error("no file can be included here", column)
        for folder in (Path(cursor.line.filename).parent, Path(), *self._folders):
            try:
                if (path := folder / name).is_file():
                    self._spend(0, path.stat().st_size)
                    self.included.append(path)
                    return path, path.read_bytes()
            except OSError as error:
                raise cursor.error(f"cannot read {name}: {error.strerror}", column) from None
        raise cursor.error(f"cannot find the file '{name}'", column)

    def _spend(self, lines: int, size: int) -> None:
        self._expanded_lines += lines
        self._expanded_bytes += size
        if self._expanded_lines > MAX_EXPANDED_LINES or self._expanded_bytes > MAX_EXPANDED_BYTES:
            limits = f"{MAX_EXPANDED_LINES:,} lines or {MAX_EXPANDED_BYTES >> 20} MiB"
            raise Error(f"macros, repeats and included files expand to more than {limits}")

    def _push(self, lines: Iterable[Line], is_macro: bool = False) -> None:
        if len(self._frames) > MAX_NESTING:
            raise Error(
                f"macros, repeats and included files are nested more than {MAX_NESTING} deep"
            )
        self._frames.append(_Frame(iter(lines), is_macro))

    def _include(self, cursor: Cursor) -> None:
        path, data = self.read_file(cursor)
        lines = read_lines(decode_text(data, str(path), "assembly"), str(path))
        self._spend(len(lines), 0)
        self._push(lines)

    def _expanded(
        self, body: list[Line], values: dict[str, str], caller: Line | None
    ) -> list[Line]:
        def substitute(match: re.Match[str]) -> str:
            value = "" if match[1] == "()" else values.get(match[1] or match[2], match[0])
            self._spend(0, len(value))
            return value

        self._spend(len(body) + 1, sum(len(line.code) for line in body))
        parameter = _BARE_PARAMETER if self._is_alternate else _PARAMETER
        codes = ((line, parameter.sub(substitute, line.code)) for line in body)
        return [
            Line(line.filename, line.number, code, code, caller or line.caller)
            for line, code in codes
        ]

    def _choose_syntax(self, is_alternate: bool) -> None:
        self._is_alternate = is_alternate

    def _arguments(self, text: str, line: Line) -> list[tuple[int, str]]:
        """In the alternate syntax, `%expression` is its value in decimal, and `<text>` is text."""
        if not self._is_alternate:
            return _split_arguments(text)
        found, at = [], 0
        while at < len(text):
            start = _ARGUMENT_START.match(text, at)
            assert start
            rest = text[start.end() :]
            if start[1]:
                argument = re.sub(r"!(.)", r"\1", start[1][1:-1])
            elif start[2]:
                cursor = Cursor(line._replace(text=rest, code=rest))
                argument, rest = str(self._scope.absolute(cursor)), cursor.rest()
            else:
                (_, argument), *others = _split_arguments(rest, _OPERATORS - {"%"}) or [(0, "")]
                rest = "," + rest[others[0][0] :] if others else ""
            found.append((at, argument))
            at = len(text) - len(rest.lstrip().removeprefix(","))
        return found

    def _define(self, cursor: Cursor) -> None:
        column, name = cursor.column, cursor.name()
        if name in self._macros:
            raise cursor.error(f"macro '{name}' is already defined", column)
        cursor.accept(",")
        macro = _Macro({}, False, [])
        for _, text in _split_arguments(cursor.rest()):
            found = re.fullmatch(rf"({NAME})(?::(req|vararg))?(?:=(.*))?", text)
            if not found or found[1] in macro.defaults or macro.takes_rest:
                raise Error(f"invalid macro parameter '{text}'")
            macro.defaults[found[1]] = None if found[2] == "req" else _unquoted(found[3] or "")
            macro.takes_rest = found[2] == "vararg"
        macro.body = self.block(cursor.line, (".endm", ".endmacro"), (".macro",))
        self._macros[name] = macro

    def _purge(self, cursor: Cursor) -> None:
        name = cursor.name()
        if not self._macros.pop(name, None):
            raise Error(f"macro '{name}' is not defined")

    def _exit(self, _: Cursor) -> None:
        if not self._frames[-1].is_macro:
            raise Error(".exitm outside a macro")
        self._frames.pop()

    def _invoke(self, macro: _Macro, cursor: Cursor) -> None:
        text, names, given = cursor.rest(), list(macro.defaults), {}
        for index, (start, argument) in enumerate(self._arguments(text, cursor.line)):
            key, equals, value = argument.partition("=")
            if equals and key in macro.defaults and not value.startswith("="):
                given[key] = _unquoted(value)
            elif macro.takes_rest and index == len(names) - 1:
                given[names[-1]] = text[start:].strip()
                break
            elif index >= len(names):
                raise Error(f"too many arguments: the macro takes {len(names)}")
            else:
                given[names[index]] = _unquoted(argument)
        values = {"@": str(self._expansions), "+": str(macro.uses)}
        for name, default in macro.defaults.items():
            if default is None and not given.get(name):
                raise Error(f"the macro needs a value for '{name}'")
            values[name] = given.get(name) or default or ""
        self._expansions += 1
        macro.uses += 1
        self._push(self._expanded(macro.body, values, cursor.line), is_macro=True)

    def _repeat(self, cursor: Cursor) -> None:
        count = self._scope.absolute(cursor, range(MAX_EXPANDED_LINES + 1), "the count")
        self._push_rounds(cursor, [{"+": str(round)} for round in range(count)])

    def _iterate(self, cursor: Cursor, split: Callable[[str], list[str]]) -> None:
        name = cursor.name()
        cursor.accept(",")
        self._push_rounds(cursor, [{name: item} for item in split(cursor.rest()) or [""]])

    def _push_rounds(self, cursor: Cursor, rounds: Sequence[dict[str, str]]) -> None:
        body = self.block(cursor.line, (".endr",), _REPEATS)
        if (certain := len(rounds) * _certain_lines(body)) > MAX_EXPANDED_LINES:
            self._spend(certain, 0)
        expanded = [self._expanded(body, values, None) for values in rounds]
        self._push(chain.from_iterable(expanded), is_macro=True)

    def _condition(self, directive: str, cursor: Cursor) -> None:
        conditions = self._frames[-1].conditions
        if directive.startswith(".if"):
            is_skipped = bool(conditions) and not conditions[-1].active
            conditions.append(_Condition(cursor.line, active=False, settled=is_skipped))
        elif not conditions or (conditions[-1].in_else and directive != ".endif"):
            raise Error(f"{directive} does not follow an .if")
        condition = conditions[-1]
        if directive == ".endif":
            conditions.pop()
        elif condition.settled:
            condition.active = False
            cursor.rest()
        else:
            condition.active = condition.settled = directive == ".else" or self._holds(
                directive, cursor
            )
        condition.in_else = directive == ".else"

    def _holds(self, directive: str, cursor: Cursor) -> bool:
        if directive in _TESTS:
            return _TESTS[directive](self._scope.absolute(cursor), 0)
        if directive.endswith("def"):
            name = self._scope.names.get(cursor.name())
            holds = name is not None and name.is_defined
        elif directive.endswith("b"):
            holds = not cursor.rest()
        elif directive.endswith("c"):
            left, _, right = cursor.rest().partition(",")
            holds = left.strip() == right.strip()
        else:
            first = cursor.string()
            cursor.expect(",")
            holds = first == cursor.string()
        return holds != directive.startswith(".ifn")


def _is_conditional(word: str) -> bool:
    return word in _TESTS or word in _OTHER_TESTS or word in (".else", ".endif")


def _without_labels(code: str, word: str) -> str:
    start = code.lower().index(word)
    return " " * start + code[start:]


def _certain_lines(body: Sequence[Line]) -> int:
    """How many lines a body expands to at least, so that one past the limit is refused at once."""
    total, rounds = 0, [1]
    for line in body:
        word = first_word(line)
        if _is_conditional(word) or word in (".exitm", ".end", ".macro"):
            break
        if word in _REPEATS:
            count = line.code.split()[-1]
            rounds.append(rounds[-1] * (int(count) if _COUNTED.fullmatch(line.code) else 0))
        elif word == ".endr":
            rounds.pop()
        else:
            total += rounds[-1]
    return total
