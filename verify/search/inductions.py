"""Guesses for the counters and pointers that a compiler makes move in step with the IR's own."""

from collections.abc import Container, Iterator, Sequence
from functools import cached_property

import numpy as np

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.check.unaided.algebra.arithmetic import conjuncts
from waveproof.verify.check.unaided.algebra.samples import TAME
from waveproof.verify.search.holds import Generalizer

_LINEAR = frozenset({"var", "add", "sub", "mul", "shl", "sext", "zext", "extract"})
_MAX_GUESSES, _MAX_TERMS = 4, 300


class Inductions:
    """Guesses which registers move in step with a loop's phis.

    The first arrival of `generalizer` enters a loop, and the last comes from its first trip.
    """

    def __init__(self, generalizer: Generalizer) -> None:
        self._generalizer, self._samples = generalizer, generalizer.samples
        self._arrivals = [arrival.route.on_arrival for arrival in generalizer.arrivals]

    def guesses(
        self, values: Sequence[Term], among: Container[Term] | None = None
    ) -> Iterator[Term]:
        """Terms that have `values` on the arrivals, as a start plus a multiple of a distance."""
        start, allows = values[0], self._generalizer.allows
        if start is values[-1] or not allows(start):
            return
        step = T.sub(values[-1], start)
        moved, factors = self._tame(step), []
        for term, strides in self._strides[start.width] if moved.any() else ():
            if among is not None and term not in among:
                continue
            at = np.abs(strides.astype(float)).argmax()
            if (factor := int(moved[at]) // int(strides[at])) and _mostly(
                moved == factor * strides
            ):
                factors.append((term, T.const(factor, start.width)))
            elif strides[at] in (1, -1) and _mostly(strides == strides[at]) and allows(step):
                factors.append((term, T.mul(step, int(strides[at]))))
        factors.sort(key=lambda pair: (pair[1].op != "const", pair[0].depth))
        symbolic = [pair for pair in factors if pair[1].op != "const"][:2]
        for term, times in dict.fromkeys((*factors[:2], *symbolic, *factors[2:_MAX_GUESSES])):
            guess = T.add(start, T.mul(T.sub(term, self._arrivals[0](term)), times))
            if allows(guess) and all(
                _mostly(self._tame(arrival(guess)) == self._tame(value))
                for arrival, value in zip(self._arrivals, values, strict=True)
            ):
                yield guess

    def relations(self, phis: Sequence[Term]) -> Iterator[Term]:
        """That one phi moves in step with another."""
        free = [phi for phi in phis if phi.width in self._strides]
        for phi in reversed(free):
            others = [each for each in free if each is not phi]
            forms = {T.resize(each, phi.width) for each in others if each.width >= phi.width}
            forms |= {T.zext(each, phi.width) for each in others if each.width < phi.width}
            for guess in self.guesses([arrival(phi) for arrival in self._arrivals], forms):
                free = others
                yield T.eq(phi, guess)
                break

    def zeros(self, phis: Sequence[Term]) -> Iterator[Term]:
        """That a counter is not negative, and that it is a multiple of a power of two."""
        for phi in (each for each in phis if each.width in self._strides):
            first, last = (
                self._tame(arrival(phi)) for arrival in (self._arrivals[0], self._arrivals[-1])
            )
            if not (last > first).all() or not _mostly(last - first == (last - first)[0]):
                continue
            used = int(np.bitwise_or.reduce(first | last))
            for mask in ((used & -used) - 1, int((first >= 0).all()) << phi.width - 1):
                if mask:
                    yield T.eq(T.and_(phi, int(mask)), 0)

    def limits(self, phis: Sequence[Term]) -> Iterator[Term]:
        """What the tests on the way round say of the phis, or of a counter's range."""
        route = self._generalizer.arrivals[-1].route
        blocks = route.source.kernel.blocks
        header, latch = blocks[route.arrival or 0], blocks[route.blocks[-1]]
        normal = route.source.replay.normal
        renamed = {normal(phi.incoming[route.blocks[-1]]): phi.result for phi in header.phis}
        if latch.condition is None or len(latch.successors) < 2:
            return
        goes_on = T.xor(normal(latch.condition), latch.successors.index(route.arrival or 0))
        for test in conjuncts([goes_on]):
            stop = T.not_(test)
            if stop.op != "eq":
                known = {old: new for old, new in renamed.items() if old.op != "const"}
                if (restated := T.substitute(test, known)) is not test:
                    yield restated
            elif stop.args[1].op == "const":
                phi, step = T.split_offset(stop.args[0])
                if phi in phis and (start := self._arrivals[0](phi)).op == "const":
                    last = T.add(stop.args[1], -step)
                    most = last if start.value <= last.value else start
                    yield T.not_(T.ult(most, phi))
                    yield T.eq(T.and_(phi, -1 << most.value.bit_length()), 0)
            else:
                for counter, bound in (stop.args, stop.args[::-1]):
                    phi, step = T.split_offset(counter)
                    if phi in phis and step in (0, 1):
                        yield T.ult(phi, bound) if step else T.not_(T.ult(bound, phi))

    def _tame(self, term: Term) -> Lanes:
        return self._samples.of(term)[TAME].astype(f"i{term.width // 8}").astype(np.int64)

    @cached_property
    def _strides(self) -> dict[int, list[tuple[Term, Lanes]]]:
        """The integer terms that a first trip changes, at each width, with how far they move."""
        first, last = self._arrivals[0], self._arrivals[-1]
        found: dict[int, list[tuple[Term, Lanes]]] = {32: [], 64: []}
        terms = [t for t in self._generalizer.pool if t.op in _LINEAR and 8 <= t.width <= 64]
        forms = (
            T.resize(term, width, is_signed)
            for term in terms[:_MAX_TERMS]
            for width in found
            for is_signed in (True, False)
        )
        for form in dict.fromkeys(forms):
            if (strides := self._tame(T.sub(last(form), first(form)))).any():
                found[form.width].append((form, strides))
        return found


def _mostly(truths: Lanes) -> bool:
    return bool(4 * np.count_nonzero(truths) > 3 * len(truths))
