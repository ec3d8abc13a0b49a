"""Numbers on which compilers go wrong, by kind."""

from collections.abc import Callable, Sequence

import numpy as np

from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes
from waveproof.specs.terms.float_formats import FloatFormat
from waveproof.specs.terms.folding import ones
from waveproof.verify.refute.determinism import BFLOAT
from waveproof.verify.refute.roles import Role

_COUNT = 256
_EDGE_BYTES = (0xFF, 0xFF, 0xFF, 0xFF, 0xFE, 0x80, 0x7F, 1, 0, 0)
_PRECISIONS = (8, 11, 24, 53)
_ROUND = (0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 255.0, 65504.0, 65520.0, 2.0**-14, 2.0**-25, 2.0**-126)
_POWERS = tuple(2.0**n for n in (7, 8, 15, 16, 22, 23, 24, 31, 32, 52, 63, 64))

_Kind = Callable[[Role], Lanes]


def _unsigned(values: Sequence[int]) -> Lanes:
    return np.array([value & ones(64) for value in values], np.uint64)


def _encoded(values: Sequence[float] | Lanes, form: FloatFormat) -> Lanes:
    size = 4 if form == BFLOAT else form.width // 8
    with np.errstate(over="ignore"):
        bits = np.asarray(values, np.float64).astype(f"<f{size}").view(f"<u{size}")
    return bits.astype(np.uint64) >> np.uint64(8 * size - form.width)


class Values:
    """Pools of numbers to draw from. Some come from the widths and the constants of `terms`."""

    def __init__(self, terms: Sequence[Term], rng: np.random.Generator) -> None:
        self._rng = rng
        self.constants = sorted({t.value for t in terms if t.op == "const" and 1 < t.width <= 64})
        # Narrow values show in the widths of terms, in shifts and in masks.
        widths = {term.width for term in terms} | {each.bit_length() for each in self.constants}
        widths |= {size - each for each in self.constants for size in (32, 64)}
        self._widths = [width for width in sorted(widths) if 8 <= width <= 64]
        self._near = _unsigned([c + step for c in (0, *self.constants) for step in (-1, 0, 1)])
        self._integers: list[_Kind] = [self._edges, self._edges, self._edges, self._any]
        self._integers += [self._bytes, self._constants, self._powers, self._halves, self._ties]
        self._floats: list[_Kind] = [self._special, self._special, *[self._signs] * 3]
        self._floats += [self._any, self._round, self._constants, self._float_ties, self.modest]

    def pick(self, choices: Sequence[int]) -> int:
        return choices[int(self._rng.integers(len(choices)))]

    def wild(self, role: Role) -> Lanes:
        """Numbers of one kind."""
        kinds = self._floats if role.form else self._integers
        return kinds[self.pick(range(len(kinds)))](role) & np.uint64(ones(role.unit))

    def mixed(self, role: Role, kinds: int = 4) -> Lanes:
        pools = [self.modest(role), *(self.wild(role) for _ in range(kinds))]
        return np.concatenate([self._some(pool) for pool in pools])

    def modest(self, role: Role, extent: int = 64) -> Lanes:
        """Sizes and indices, or floats of which sums and products are mostly exact."""
        if role.form:
            whole = self._rng.integers(-8, 9, _COUNT) / self.pick((1, 1, 4))
            values = whole if self.pick((0, 1, 1)) else self._rng.uniform(-2, 2, _COUNT)
            return _encoded(values, role.form)
        large = (extent - 1, extent, extent, extent + 1, 2 * extent)
        pools = (range(2), range(4), range(1, 4), range(1, 9), range(-2, 6), range(40), large)
        return _unsigned(pools[self.pick(range(len(pools)))]) & np.uint64(ones(role.unit))

    def _some(self, pool: Lanes) -> Lanes:
        return pool[self._rng.integers(len(pool), size=_COUNT)]

    def _any(self, role: Role) -> Lanes:
        return self._rng.integers(0, 1 << 64, 4 * _COUNT, np.uint64)

    def _bytes(self, role: Role) -> Lanes:
        """For values that start at any byte."""
        return self._rng.choice(_EDGE_BYTES, 8 * _COUNT).astype(np.uint8).view("<u8")

    def _constants(self, role: Role) -> Lanes:
        return np.concatenate((self._near, self._near, -self._near))

    def _edges(self, role: Role) -> Lanes:
        """Those of a narrower number, which mostly lies in the low bits."""
        width = self.pick([each for each in self._widths if each < role.unit] + [role.unit] * 2)
        top, shift = 1 << width - 1, self.pick((0, 0, 0, role.unit - width))
        edges = (0, 1, -1, -1, top, -top, top - 1, 2 * top - 1, 2 * top - 2)
        others = self._any(role)[:2] >> np.uint64(64 - width), self._some(self._near)[:1]
        return np.concatenate((_unsigned(edges), *others)) << np.uint64(shift)

    def _powers(self, role: Role) -> Lanes:
        powers = [(1 << n) + step for n in range(role.unit) for step in (-1, 0, 1)]
        return _unsigned([*powers, *(-each for each in powers), *range(2 * role.unit)])

    def _halves(self, role: Role) -> Lanes:
        """For carries, and for vectors."""
        half = Role(role.unit // 2)
        low, high = (self._some(self._edges(half)) & np.uint64(ones(half.unit)) for _ in range(2))
        return np.asarray(low | high << np.uint64(half.unit))

    def _at_ties(self, values: Lanes, top: Lanes) -> Lanes:
        """Halfway between two numbers of a narrower format, or a bit to either side."""
        half = np.uint64(1) << (top - self._rng.choice(_PRECISIONS, _COUNT)).clip(0).astype("u8")
        return np.asarray(((values & -half) | half) + self._some(_unsigned((-1, 0, 1))))

    def _ties(self, role: Role) -> Lanes:
        top = self._rng.integers(role.unit // 2, role.unit, _COUNT)
        values = (self._any(role)[:_COUNT] | np.uint64(1 << 63)) >> (63 - top).astype(np.uint64)
        return self._at_ties(values, top)

    def _float_ties(self, role: Role) -> Lanes:
        assert role.form
        values = _encoded(self._rng.uniform(-4, 4, _COUNT), role.form)
        return self._at_ties(values, np.full(_COUNT, role.form.fraction_bits))

    def _with_signs(self, role: Role, sizes: Lanes) -> Lanes:
        return np.concatenate((sizes, sizes | np.uint64(1 << role.unit - 1)))

    def _signs(self, role: Role) -> Lanes:
        assert role.form
        return self._with_signs(role, _encoded((0.0, 0.0, 1.0), role.form))

    def _special(self, role: Role) -> Lanes:
        form = role.form
        assert form
        least, one = 1 << form.fraction_bits, form.power_of_two(0)
        sizes = [0, one, 2 * one // 3 * 2, form.infinity, form.nan, form.nan, form.infinity + 1]
        return self._with_signs(role, _unsigned([*sizes, form.infinity - 1, 1, least - 1, least]))

    def _round(self, role: Role) -> Lanes:
        """Where a rounding or a conversion changes, and beside it."""
        assert role.form
        sizes = _encoded((*_ROUND, *_POWERS), role.form)
        return self._with_signs(role, np.concatenate((sizes - np.uint64(1), sizes, sizes + 1)))
