"""The operands of inline assembly, as its constraints give them."""

import re
from itertools import islice
from typing import NamedTuple

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.program import Intrinsic
from waveproof.specs.terms.core import Term

REFERENCE = re.compile(r"\$(?:\$|(\d+)|\{(\d+)(?::\w)?\}|(\{:uid\}))")
IMMEDIATE = ("i", "n", "I")

_REGISTER = re.compile(r"([sva])(?:(\d{1,3})|\[(\d{1,3}):(\d{1,3})\])")


class AssemblyOperand(NamedTuple):
    """`constraint` has no `=` or `&`. `terms` are one scalar, or the words of a vector."""

    constraint: str
    terms: tuple[Term, ...]

    @property
    def size(self) -> int:
        return sum((term.width + 31) // 32 for term in self.terms)


def outputs_and_inputs(statement: Intrinsic) -> tuple[list[AssemblyOperand], list[AssemblyOperand]]:
    """The text numbers them in this order."""
    constraints = [text for text in statement.constraints.split(",") if text and text[0] != "~"]
    if len(constraints) != len(statement.sizes) or any("*" in text for text in constraints):
        raise Unsupported("an operand in memory is not supported")
    terms = iter((*statement.results, *statement.args))
    found = [
        AssemblyOperand(text.lstrip("=&"), tuple(islice(terms, size)))
        for text, size in zip(constraints, statement.sizes, strict=True)
    ]
    count = sum(text[0] == "=" for text in constraints)
    return found[:count], found[count:]


def scalar_arguments(statement: Intrinsic) -> list[bool]:
    """For each of its `args`, whether that is a number which is passed in SGPRs."""
    written, read = outputs_and_inputs(statement)
    tied = {str(number): each.constraint for number, each in enumerate(written)}
    return [
        tied.get(constraint, constraint).startswith(("s", "{s")) and term.width > 1
        for constraint, terms in read
        for term in terms
    ]


def named_register(text: str) -> tuple[str, int, int] | None:
    """The file, the first register and the count of `v7` or `s[4:5]`."""
    if (named := _REGISTER.fullmatch(text)) is None:
        return None
    first = int(named[2] or named[3])
    return named[1], first, int(named[4] or first) - first + 1
