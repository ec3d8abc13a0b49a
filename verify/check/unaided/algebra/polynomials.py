"""Integer polynomials whose atoms include quotients by powers of two, rounded down.

Carries, halves, slices and extensions are all such quotients. Each is kept in one form as far as
that is cheap, so that two ways of computing a value mostly give the same polynomial.
"""

from collections.abc import Hashable, Iterator, Mapping

Monomial = tuple[int, ...]  # atoms by number, in order
Polynomial = Mapping[Monomial, int]  # no coefficient is 0
Range = tuple[int, int]

_MAX_RELATED, _MAX_ELIMINATIONS = 14, 8  # for ranges that take account of what quotients share


def constant(value: int) -> Polynomial:
    return {(): value} if value else {}


def plus(a: Polynomial, b: Polynomial, times: int = 1) -> Polynomial:
    """`a + times * b`."""
    total = dict(a)
    for monomial, factor in b.items():
        if value := total.get(monomial, 0) + times * factor:
            total[monomial] = value
        else:
            total.pop(monomial, None)
    return total


def scaled(a: Polynomial, times: int) -> Polynomial:
    return plus({}, a, times)


def product(a: Polynomial, b: Polynomial) -> Polynomial:
    total: dict[Monomial, int] = {}
    for left, x in a.items():
        for right, y in b.items():
            monomial = tuple(sorted(left + right))
            total[monomial] = total.get(monomial, 0) + x * y
    return {monomial: factor for monomial, factor in total.items() if factor}


def reduced(a: Polynomial, bits: int) -> Polynomial:
    """The polynomial with the smallest coefficients that is congruent modulo 2 ** bits."""
    half, mask = 1 << (bits - 1), (1 << bits) - 1
    return {
        monomial: small
        for monomial, factor in a.items()
        if (small := (factor + half - 1 & mask) - half + 1)
    }


def replaced(a: Polynomial, atom: int, value: Polynomial) -> Polynomial:
    total: Polynomial = {monomial: f for monomial, f in a.items() if atom not in monomial}
    for monomial, factor in a.items():
        if atom in monomial:
            part: Polynomial = {tuple(each for each in monomial if each != atom): factor}
            for _ in range(monomial.count(atom)):
                part = product(part, value)
            total = plus(total, part)
    return total


class Ring:
    """The atoms, each with a range that holds all of its values."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._ranges: list[Range] = []
        self._quotients: dict[int, tuple[Polynomial, int]] = {}

    def atom(self, key: Hashable, low: int, high: int) -> Polynomial:
        """Equal keys must stand for equal values."""
        if key not in self._numbers:
            self._numbers[key] = len(self._ranges)
            self._ranges.append((low, high))
        return {(self._numbers[key],): 1}

    def modulo(self, a: Polynomial, bits: int) -> Polynomial:
        return plus(a, self.floor(a, bits), -(1 << bits))

    def floor(self, a: Polynomial, bits: int) -> Polynomial:
        """`a / 2 ** bits`, rounded down."""
        if not bits:
            return a
        low, high = self._plain_range(a)
        if low >> bits == high >> bits:
            return constant(low >> bits)
        rest = dict(reduced(a, bits))
        if rest.get((), 0) < 0:
            rest[()] += 1 << bits
        whole = {monomial: factor >> bits for monomial, factor in plus(a, rest, -1).items()}
        return plus(whole, self._fraction(rest, bits))

    def _fraction(self, a: Polynomial, bits: int) -> Polynomial:
        """`floor`, where no coefficient is a multiple of the divisor."""
        for low, high in self._ranges_of(a):
            if low >> bits == high >> bits:
                return constant(low >> bits)
        varying = {monomial: factor for monomial, factor in a.items() if monomial}
        (only, *others), offset = varying, a.get((), 0)
        if not others and self._plain_range({only: 1}) == (0, 1):  # a line through its two values
            step = (offset + a[only] >> bits) - (offset >> bits)
            return plus(constant(offset >> bits), {only: step})
        if even := {monomial: f for monomial, f in varying.items() if f % 2 == 0}:
            step = min((factor & -factor).bit_length() - 1 for factor in even.values())
            shifted = {monomial: factor >> step for monomial, factor in even.items()}
            return self.floor(plus(self.floor(plus(a, even, -1), step), shifted), bits - step)
        first = min(varying)
        if varying[first] < 0:  # rounding -a - 1 down mirrors rounding a down
            return plus(constant(-1), self.floor(plus(constant(-1), a, -1), bits), -1)
        if varying == {first: 1} and len(first) == 1 and first[0] in self._quotients:
            inner, inner_bits = self._quotients[first[0]]
            return self.floor(plus(inner, constant(a.get((), 0) << inner_bits)), inner_bits + bits)
        quotient = self.atom((frozenset(a.items()), bits), low >> bits, high >> bits)
        self._quotients[min(quotient)[0]] = a, bits
        return quotient

    def _plain_range(self, a: Polynomial) -> Range:
        low = high = 0
        for monomial, factor in a.items():
            least = most = factor
            for atom in monomial:
                first, last = self._ranges[atom]
                corners = (least * first, least * last, most * first, most * last)
                least, most = min(corners), max(corners)
            low, high = low + least, high + most
        return low, high

    def _ranges_of(self, a: Polynomial) -> Iterator[Range]:
        """Ever tighter ranges. A quotient is its dividend less a remainder, over the divisor.

        At each turn, the polynomial times 2 ** scale is `a` plus something from `least` to `most`.
        """
        low, high = self._plain_range(a)
        yield low, high
        scale = least = most = 0
        for _ in range(_MAX_ELIMINATIONS):
            quotients = [m for m in a if len(m) == 1 and m[0] in self._quotients]
            if not quotients or not 1 < len(a) <= _MAX_RELATED:
                return
            latest = max(quotients)
            (dividend, bits), factor = self._quotients[latest[0]], a[latest]
            a = plus(scaled(plus(a, {latest: -factor}), 1 << bits), dividend, factor)
            error = -factor * ((1 << bits) - 1)
            least, most = (least << bits) + min(error, 0), (most << bits) + max(error, 0)
            scale += bits
            first, last = self._plain_range(a)
            low, high = max(low, -(-(first + least) >> scale)), min(high, last + most >> scale)
            yield low, high
