"""A named identity between terms. The compiler's own rules have the same form."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from waveproof.specs.lemmas.pattern import Pattern, match, orders, parse
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits

Result = TypeVar("Result")


def call(function: Callable[..., Result], bound: Mapping[str, object]) -> Result:
    """Pass `function` those of `bound` that its parameters name."""
    code = function.__code__
    return function(*[bound[name] for name in code.co_varnames[: code.co_argcount]])


@dataclass(frozen=True, eq=False)
class Identity:
    """A term that matches `pattern` and passes `guard` may be replaced by `result`.

    Both functions take what they name of: the pattern's variables, the whole term `t`, and `known`.
    They may read widths, modes and `extract` offsets, but learn of a variable's value only by
    asking `known`. A proof then covers every path, by trying both answers to each question.
    """

    name: str
    pattern: str
    result: Callable[..., Term | None]
    guard: Callable[..., bool] | None = None

    @cached_property
    def shapes(self) -> tuple[Pattern, ...]:
        return tuple(orders(parse(self.pattern)))

    def conclude(self, bound: Mapping[str, object]) -> Term | None:
        if self.guard is not None and not call(self.guard, bound):
            return None
        return call(self.result, bound)

    def apply(self, term: Term, known: KnownBits) -> Term | None:
        """What `term` may be replaced by, or None if the identity does not apply."""
        for shape in self.shapes:
            bound: dict[str, Term | int] = {}
            if match(shape, term, bound):
                new = self.conclude({**bound, "t": term, "known": known})
                if new is not None:
                    return new
        return None


@dataclass(frozen=True, eq=False)
class Lemma(Identity):
    """An identity that the checker accepts without a proof of its own, because `prove` has one.

    Whatever that proof takes for granted is in `assumptions`, and goes into each verdict that
    relies on the lemma.
    """

    assumptions: tuple[str, ...] = ()
