"""How a proof stops."""

from waveproof.verify.check.verdict import Status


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


class WrongValue(Failure):
    """A value was not shown to be the IR's. Another rewriting of the IR may match it."""


class Misplaced(Failure):
    """An access does not fit the IR's objects. Another layout of memory may make it fit."""


class Unprovable(Failure):
    """The failure would be the same with any other witness."""


class OutOfBudget(Unprovable):
    """The work that a search was allowed is used up."""
