"""A named identity between terms. The compiler's own rules have the same form."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeVar

from waveproof.specs.lemmas.floats import MODES, Floats
from waveproof.specs.lemmas.pattern import Pattern, match, orders, parse
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits

Result = TypeVar("Result")

# `prove` goes through each of these that a lemma's pattern admits, and a lemma holds at no other.
LEMMA_WIDTHS = frozenset({*range(1, 129), 160, 192, 224, 256})


@cache
def _parameters(function: Callable[..., object]) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount]


def call(function: Callable[..., Result], bound: Mapping[str, object]) -> Result:
    """Pass `function` those of `bound` that its parameters name."""
    return function(*map(bound.__getitem__, _parameters(function)))


@dataclass(frozen=True, eq=False)
class Identity:
    """A term that matches `pattern` and passes `guard` may be replaced by `result`.

    Both functions take what they name of: the pattern's variables, the whole term `t`, `known`,
    and `fp`, which builds floats in `mode`. They may read widths, modes and `extract` offsets, but
    learn of a variable's value only by asking `known`. A proof then covers every path, by trying
    both answers to each question.
    """

    name: str
    pattern: str
    result: Callable[..., Term | None]
    guard: Callable[..., bool] | None = None
    mode: Floats = MODES[0]

    @cached_property
    def shapes(self) -> tuple[Pattern, ...]:
        return tuple(orders(parse(self.pattern)))

    @cached_property
    def needs_mode(self) -> bool:
        return "fp" in _parameters(self.result)

    def conclude(self, term: Term, bound: dict[str, object], known: KnownBits) -> Term | None:
        """The result for a term that has matched. `bound` is added to."""
        bound["t"], bound["known"] = term, known
        if self.needs_mode:
            bound["fp"] = self.mode.following(term)
        if self.guard is not None and not call(self.guard, bound):
            return None
        return call(self.result, bound)

    def apply(self, term: Term, known: KnownBits) -> Term | None:
        """What `term` may be replaced by, or None if the identity does not apply."""
        for shape in self.shapes:
            bound: dict[str, object] = {}
            if match(shape, term, bound) and (new := self.conclude(term, bound, known)):
                return new
        return None


@dataclass(frozen=True, eq=False)
class Lemma(Identity):
    """An identity that the checker accepts without a proof of its own, because `prove` has one.

    Whatever that proof takes for granted is in `assumptions`, and goes into each verdict that
    relies on the lemma.
    """

    assumptions: tuple[str, ...] = ()

    def conclude(self, term: Term, bound: dict[str, object], known: KnownBits) -> Term | None:
        if not LEMMA_WIDTHS.issuperset((term.width, term.args[0].width)):
            return None
        return super().conclude(term, bound, known)
