"""How a proof stops."""

from typing import Any, NamedTuple, Self

from waveproof.specs.ir.program import Statement
from waveproof.specs.terms.core import Term
from waveproof.verify.check.refinement.facts import Facts
from waveproof.verify.check.verdict import Status


class Comparison(NamedTuple):
    """Two terms that were not shown equal, for whoever words that. `matched` came before."""

    role: str
    found: Term
    wanted: Term
    facts: Facts
    statement: Statement | None = None
    matched: tuple[Statement, ...] = ()


class Failure(Exception):
    """An obligation that was not met. `address` is that of the instruction, in the code object.

    Only a named rule that the code breaks, whatever the witness says, is `refuted`.
    """

    def __init__(
        self, rule: str, message: str, address: int | None = None, status: Status = Status.UNKNOWN
    ) -> None:
        super().__init__(message)
        self.rule = rule
        self.message = message
        self.address = address
        self.status = status
        self.comparison: Comparison | None = None

    def comparing(self, *parts: Any) -> Self:
        self.comparison = Comparison(*parts)
        return self


class WrongValue(Failure):
    """A value was not shown to be the IR's. Another rewriting of the IR may match it."""


class Misplaced(Failure):
    """An access does not fit the IR's objects. Another layout of memory may make it fit."""


class Unprovable(Failure):
    """The failure would be the same with any other witness."""


class OutOfBudget(Unprovable):
    """The work that a search was allowed is used up."""
