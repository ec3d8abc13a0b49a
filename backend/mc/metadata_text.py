"""Metadata as the YAML that LLVM's assembler reads, whose scalars differ from YAML's own.

LLVM guesses a scalar's type from its text even when it is quoted. Only `!str` keeps it a string.
"""

import re
from functools import lru_cache
from typing import Any

import yaml

from waveproof.specs.errors import Error
from waveproof.specs.objects.metadata import MAX_DEPTH, Metadata, in_order

_TRUTH = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"-?(0[xX][0-9a-fA-F]+|0[bB][01]+|0o?[0-7]+|[1-9][0-9]*|0)")
_FLOAT = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)", re.I | re.A)
_ODD_IN_YAML = re.compile(r"null|\.inf|\.nan|\.[\d_]+(e-\d+)?|", re.I)
_PLAIN = re.compile(r"[A-Za-z_.][\w.-]*( [\w.-]+)*", re.A)
# What stands under these keys is text, whatever it looks like.
_TEXT_KEYS = frozenset(
    {".name", ".symbol", ".type_name", ".language", ".vec_type_hint", ".device_enqueue_symbol"}
    | {".entry_point", ".entry_point_symbol", "amdhsa.printf", "amdhsa.target"}
)
_SCALAR = r"""'(?:[^']|'')*'|"[^"]*\""""
_TAGGED = re.compile(rf"(?P<nil>!nil '')|(?:!str |(?=['\"]))(?P<text>{_SCALAR}|[\w. -]+)")
_MAX_NODES = 4_000_000


def _guess(text: str) -> Any:
    if len(text) < 70 and _INTEGER.fullmatch(text):
        number = int(text, 8 if re.fullmatch(r"-?0[0-7]+", text) else 0)
        if -(1 << 63) <= number < 1 << 64:
            return number
    if text in _TRUTH:
        return _TRUTH[text]
    return float(text) if _FLOAT.fullmatch(text) else text


def _scalar(value: Any, hexadecimal: bool) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if hexadecimal and isinstance(value, int) and value >= 0:
        return hex(value)
    if isinstance(value, int | float):
        return repr(value)
    if value is None:
        return "!nil ''"
    if isinstance(value, dict | list) and not value:
        return str(value)
    return _text(value.decode(errors="replace") if isinstance(value, bytes) else str(value))


@lru_cache(maxsize=256)  # the same keys come in every kernel
def _text(text: str) -> str:
    tag = "" if isinstance(_guess(text), str) and not _ODD_IN_YAML.fullmatch(text) else "!str "
    if _PLAIN.fullmatch(text) and not text.startswith("..."):
        return tag + text
    if text.isascii() and text.isprintable() and not {";", "/"} & set(text):
        return tag + "'" + text.replace("'", "''") + "'"
    # The assembler's lexer sees this text first, so comment signs are escaped too.
    escaped = (c if c.isascii() and c.isalnum() else f"\\U{ord(c):08x}" for c in text)
    return tag + '"' + "".join(escaped) + '"'


def _lines(value: Any, hexadecimal: bool) -> list[str]:
    lines = []
    if isinstance(value, dict) and value:
        for key, item in value.items():
            name, inner = _scalar(key, hexadecimal), _lines(item, hexadecimal)
            if isinstance(item, dict | list) and item:
                lines += [f"{name}:", *(f"  {line}" for line in inner)]
            else:
                lines.append(f"{name}: {inner[0]}")
    elif isinstance(value, list) and value:
        for item in value:
            first, *rest = _lines(item, hexadecimal)
            lines += [f"- {first}", *(f"  {line}" for line in rest)]
    return lines or [_scalar(value, hexadecimal)]


def without_tags(text: str) -> str:
    """The output of `show_metadata` as standard YAML, in which quotes are what keeps a string."""
    return _TAGGED.sub(lambda found: "null" if found["nil"] else _quoted(found["text"]), text)


def _quoted(scalar: str) -> str:
    return scalar if scalar[0] in "'\"" else f"'{scalar}'"


def show_metadata(metadata: Metadata, hexadecimal: bool = False) -> str:
    return "\n".join(["---", *_lines(in_order(metadata), hexadecimal), "...", ""])


def parse_metadata(text: str) -> Metadata:
    """An error's message starts with `line:column: ` within `text`, where there is a place."""
    try:
        root = yaml.compose(text, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{mark.line + 1}:{mark.column + 1}: " if mark else ""
        raise Error(f"{place}bad metadata: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise Error("bad metadata: it is not YAML") from None
    if not isinstance(root, yaml.MappingNode):
        raise Error("bad metadata: it is not a map")
    metadata: Metadata = _Converter().convert(root, 0)
    return metadata


class _Converter:
    def __init__(self) -> None:
        self.nodes = 0  # aliases can make a short text into a huge tree

    def convert(self, node: yaml.Node, depth: int, is_text: bool = False) -> Any:
        self.nodes += 1
        if depth > MAX_DEPTH or self.nodes > _MAX_NODES:
            raise Error("bad metadata: it is too large or nested too deeply")
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, depth + 1, is_text) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
                raise Error("bad metadata: a key is not a scalar")
            return {
                self.convert(k, depth): self.convert(v, depth + 1, k.value in _TEXT_KEYS)
                for k, v in node.value
            }
        if node.tag == "!nil":
            return None
        return node.value if is_text or node.tag == "!str" else _guess(node.value)
