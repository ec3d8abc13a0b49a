"""The left side of a rewrite, written as text: `shl.32(add(x, #c), $k)`.

x           any term; a name that comes twice matches the same term twice
#c          a constant, bound as a term, which a proof leaves symbolic
$k          a constant, bound as a Python integer, whose values a proof goes through
0, -1       that constant
add|sub(..) either operation; commutative operands match in both orders
s:add(..)   binds the whole node, too
x.32        only at that width, or at the widths of a class in `WIDTHS`
concat(*)   with any operands
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import OPERATIONS

_ANY = range(1, 1 << 24)


class _Ragged:
    """The widths that do not fill their last word."""

    def __contains__(self, width: object) -> bool:
        return isinstance(width, int) and width % 32 != 0


WIDTHS: dict[str, Container[int]] = {
    "any": _ANY,
    "narrow": range(2, 32),
    "small": range(1, 32),
    "short": range(1, 33),
    "value": range(2, 33),
    "word": (32, 64),
    "whole": (32, 64, 96, 128),
    "power": (32, 64, 128),
    "ragged": _Ragged(),
    "odd": range(33, 64),
    "long": range(33, _ANY.stop),
    "wide": range(65, _ANY.stop),
    "float": (16, 32, 64),
}

_TOKEN = re.compile(r"[(),*]|[^\s(),*]+")
_HEAD = re.compile(r"(?:(\w+):)?(.+?)(?:\.(\d+|[a-z]+))?")


class Pattern(NamedTuple):
    """`ops` is empty for a leaf that matches anything. `args` is None if operands are ignored."""

    ops: tuple[str, ...] = ()
    widths: Container[int] = _ANY
    args: tuple[Pattern, ...] | None = None
    name: str = ""
    literal: int | None = None
    as_integer: bool = False

    def admits(self, op: str, width: int) -> bool:
        return (not self.ops or op in self.ops) and width in self.widths


def parse(text: str) -> Pattern:
    tokens = _TOKEN.findall(text)[::-1]
    pattern = _parse(tokens)
    if tokens:
        raise ValueError(f"text after the end of the pattern {text}")
    return pattern


def top_operations(text: str) -> list[str]:
    """The operations that a pattern may start with, found without parsing all of it."""
    head = _HEAD.fullmatch(text.partition("(")[0])
    assert head is not None
    return head[2].split("|")


def _parse(tokens: list[str]) -> Pattern:
    head = _HEAD.fullmatch(tokens.pop())
    assert head is not None
    name, body, suffix = head.groups("")
    widths = (int(suffix),) if suffix.isdigit() else WIDTHS[suffix or "any"]
    if not tokens or tokens[-1] != "(":
        if body[0] in "#$":
            return Pattern(("const",), widths, name=body[1:], as_integer=body[0] == "$")
        if body[0] in "-0123456789":
            return Pattern(("const",), widths, literal=int(body, 0))
        return Pattern((), widths, name=body)
    ops = tuple(body.split("|"))
    if unknown := [op for op in ops if op not in OPERATIONS]:
        raise ValueError(f"a pattern names the unknown operation {unknown[0]}")
    if tokens[-2] == "*":
        del tokens[-3:]
        return Pattern(ops, widths, None, name)
    args = []
    while tokens.pop() != ")":
        args.append(_parse(tokens))
    return Pattern(ops, widths, tuple(args), name)


def orders(pattern: Pattern) -> Iterator[Pattern]:
    """The pattern with its commutative operands in each order that a built term can have."""
    if pattern.args is None:
        yield pattern
        return
    commuting = tuple(op for op in pattern.ops if OPERATIONS[op].commutes)
    for args in itertools.product(*map(orders, pattern.args)):
        yield pattern._replace(args=args)
        if commuting and args[1].ops != ("const",):
            yield pattern._replace(ops=commuting, args=(args[1], args[0], *args[2:]))


def match(pattern: Pattern, term: Term, bound: dict[str, object]) -> bool:
    """Match operands in the order written, and add to `bound`."""
    ops, widths, args, name, literal, as_integer = pattern
    if (ops and term.op not in ops) or term.width not in widths:
        return False
    if name:
        value = term.value if as_integer else term
        if bound.setdefault(name, value) != value:
            return False
    if args is None:
        return literal is None or term.value == literal & ones(term.width)
    if len(args) != len(term.args):
        return False
    for part, arg in zip(args, term.args, strict=True):  # noqa: SIM110 (hot: a loop is faster)
        if not match(part, arg, bound):
            return False
    return True
