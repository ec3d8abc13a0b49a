"""Runs ordinary Python on symbolic values, once for each way through its branches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

Result = TypeVar("Result")


class Path:
    """One way through a function: the answers it was given, and what they imply."""

    def __init__(self, answers: list[bool]) -> None:
        self.answers = answers
        self.facts: list[Term] = []

    def decide(self, condition: Term, otherwise: Term | None = None) -> bool:
        """A no implies `otherwise`, which by default is the opposite of `condition`."""
        if condition.op == "const":
            return condition is T.TRUE
        if len(self.facts) == len(self.answers):
            self.answers.append(True)
        answer = self.answers[len(self.facts)]
        self.facts.append(condition if answer else otherwise or T.not_(condition))
        return answer


def explore(function: Callable[[Path], Result]) -> Iterator[tuple[Result, tuple[Term, ...]]]:
    """Each result, with the facts under which it is reached."""
    answers: list[bool] = []
    while True:
        path = Path(answers)
        result = function(path)
        yield result, tuple(fact for fact in path.facts if fact is not T.TRUE)
        while answers and not answers[-1]:
            answers.pop()
        if not answers:
            return
        answers[-1] = False


def _operator(op: str, reflected: bool = False) -> Callable[[Integer, Integer | int], Integer]:
    def apply(self: Integer, other: Integer | int) -> Integer:
        a, b = self.term, self.lift(other)
        return Integer(T.binary(op, *((b, a) if reflected else (a, b))), self.path)

    return apply


def _shift(op: str, reflected: bool = False) -> Callable[[Integer, Integer | int], Integer]:
    def apply(self: Integer, other: Integer | int) -> Integer:
        a, b = (self.lift(other), self.term) if reflected else (self.term, self.lift(other))
        beyond = T.const(0, a.width) if op == "shl" else T.ashr(a, a.width - 1)
        return Integer(T.ite(T.ult(b, a.width), T.binary(op, a, b), beyond), self.path)

    return apply


class Integer:
    """Stands in for an `int`, in two's complement. The caller's width must not overflow."""

    def __init__(self, term: Term, path: Path) -> None:
        self.term = term
        self.path = path

    def lift(self, other: Integer | int) -> Term:
        return other.term if isinstance(other, Integer) else T.const(other, self.term.width)

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")
    __xor__ = __rxor__ = _operator("xor")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __lshift__, __rlshift__ = _shift("shl"), _shift("shl", reflected=True)
    __rshift__, __rrshift__ = _shift("ashr"), _shift("ashr", reflected=True)

    def __invert__(self) -> Integer:
        return self ^ -1

    def __neg__(self) -> Integer:
        return ~self + 1

    def bit_length(self) -> Integer:
        size = T.binary("smax", self.term, T.neg(self.term))
        return self.term.width - Integer(T.unary("clz", size), self.path)

    def __bool__(self) -> bool:
        return self.path.decide(T.ne(self.term, 0))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Integer | int) and not self ^ other

    def __lt__(self, other: Integer | int) -> bool:
        return self.path.decide(T.slt(self.term, self.lift(other)))

    def __gt__(self, other: Integer | int) -> bool:
        return self.path.decide(T.slt(self.lift(other), self.term))

    def __le__(self, other: Integer | int) -> bool:
        return not self > other

    def __ge__(self, other: Integer | int) -> bool:
        return not self < other
