"""What is known of a term's bits, whatever its variables hold.

A transfer function looks at one node and the facts about its operands. It uses nothing but integer
arithmetic on those facts, so that `prove` can run this very code on symbolic integers.
"""

from collections.abc import Callable, Mapping

from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.folding import ones

Bits = tuple[int, int]  # the bits known to be zero, and the bits known to be one
UNKNOWN: Bits = (0, 0)


def _exactly(value: int, width: int) -> Bits:
    return ones(width) ^ value, value


def _largest(a: Bits, width: int) -> int:
    return ones(width) ^ a[0]


def _length(a: Bits, width: int) -> int:
    """How many bits the largest possible value has."""
    return _largest(a, width).bit_length()


def _zeros_above(length: int, width: int) -> int:
    return ones(width) >> length << length


def _trailing_zeros(a: Bits) -> int:
    return (a[0] & ~(a[0] + 1)).bit_length()


def _flip_sign(a: Bits, width: int) -> Bits:
    changed = (a[0] | a[1]) & (1 << (width - 1))
    return a[0] ^ changed, a[1] ^ changed


def _sum(a: Bits, b: Bits, carry: int, width: int) -> Bits:
    # Carries are monotonic, so one that agrees in the smallest and the largest sum is known.
    smallest = a[1] + b[1] + carry
    largest = _largest(a, width) + _largest(b, width) + carry
    known = (a[0] | a[1]) & (b[0] | b[1]) & ~(smallest ^ largest)
    return known & ~smallest, known & smallest


def _mul(t: Term, a: Bits, b: Bits) -> Bits:
    low = ones(min(_trailing_zeros(a) + _trailing_zeros(b), t.width))
    return low | _zeros_above(_length(a, t.width) + _length(b, t.width), t.width), 0


def _umulh(t: Term, a: Bits, b: Bits) -> Bits:
    length = max(_length(a, t.width) + _length(b, t.width) - t.width, 0)
    return _zeros_above(length, t.width), 0


def _amount(t: Term) -> int | None:
    return t.args[1].value % t.width if t.args[1].op == "const" else None


def _shl(t: Term, a: Bits, b: Bits) -> Bits:
    if (by := _amount(t)) is not None:
        return (a[0] << by | ones(by)) & ones(t.width), a[1] << by & ones(t.width)
    furthest = min(_largest(b, t.width), t.width)
    return ones(_trailing_zeros(a)) | _zeros_above(_length(a, t.width) + furthest, t.width), 0


def _lshr(t: Term, a: Bits, b: Bits) -> Bits:
    if (by := _amount(t)) is not None:
        return a[0] >> by | _zeros_above(t.width - by, t.width), a[1] >> by
    return _zeros_above(_length(a, t.width), t.width), 0


def _spread_sign(mask: int, width: int, wider: int) -> int:
    return mask | -(mask >> (width - 1)) & _zeros_above(width, wider)


def _ashr(t: Term, a: Bits, b: Bits) -> Bits:
    if (by := _amount(t)) is not None:
        kept = t.width - by
        return _spread_sign(a[0] >> by, kept, t.width), _spread_sign(a[1] >> by, kept, t.width)
    return _zeros_above(_length(a, t.width), t.width), 0


def _sext(t: Term, a: Bits) -> Bits:
    inner = t.args[0].width
    return _spread_sign(a[0], inner, t.width), _spread_sign(a[1], inner, t.width)


def _concat(t: Term, *parts: Bits) -> Bits:
    zeros = set_bits = at = 0
    for part, bits in zip(t.args, parts, strict=True):
        zeros, set_bits = zeros | bits[0] << at, set_bits | bits[1] << at
        at += part.width
    return zeros, set_bits


def _either(a: Bits, b: Bits) -> Bits:
    return a[0] & b[0], a[1] & b[1]


def _umin(t: Term, a: Bits, b: Bits) -> Bits:
    length = min(_length(a, t.width), _length(b, t.width))
    return a[0] & b[0] | _zeros_above(length, t.width), a[1] & b[1]


def _smax(t: Term, a: Bits, b: Bits) -> Bits:
    if (a[0] | b[0]) >> (t.width - 1):
        sign = 1 << (t.width - 1)
        length = max((_largest(a, t.width) & ~sign).bit_length(), _length(b, t.width))
        return a[0] & b[0] | sign | _zeros_above(length, t.width), a[1] & b[1]
    return _either(a, b)


def _smin(t: Term, a: Bits, b: Bits) -> Bits:
    return _umin(t, a, b) if (a[0] & b[0]) >> (t.width - 1) else _either(a, b)


def _eq(t: Term, a: Bits, b: Bits) -> Bits:
    return (1, 0) if a[0] & b[1] | a[1] & b[0] else UNKNOWN


def _ult(t: Term, a: Bits, b: Bits) -> Bits:
    width = t.args[0].width
    if _largest(a, width) < b[1]:
        return 0, 1
    return (1, 0) if a[1] >= _largest(b, width) else UNKNOWN


def _slt(t: Term, a: Bits, b: Bits) -> Bits:
    return _ult(t, _flip_sign(a, t.args[0].width), _flip_sign(b, t.args[0].width))


def _count(t: Term, a: Bits) -> Bits:
    return _zeros_above(t.width.bit_length(), t.width), 0


TRANSFERS: dict[str, Callable[..., Bits]] = {
    "const": lambda t: _exactly(t.value, t.width),
    "and": lambda t, a, b: (a[0] | b[0], a[1] & b[1]),
    "or": lambda t, a, b: (a[0] & b[0], a[1] | b[1]),
    "xor": lambda t, a, b: (a[0] & b[0] | a[1] & b[1], a[0] & b[1] | a[1] & b[0]),
    "add": lambda t, a, b: _sum(a, b, 0, t.width),
    "sub": lambda t, a, b: _sum(a, (b[1], b[0]), 1, t.width),
    "mul": _mul,
    "umulh": _umulh,
    "shl": _shl,
    "lshr": _lshr,
    "ashr": _ashr,
    "extract": lambda t, a: (a[0] >> t.value & ones(t.width), a[1] >> t.value & ones(t.width)),
    "zext": lambda t, a: (a[0] | _zeros_above(t.args[0].width, t.width), a[1]),
    "sext": _sext,
    "concat": _concat,
    "ite": lambda t, c, a, b: _either(a, b),
    "umin": _umin,
    "umax": lambda t, a, b: _either(a, b),
    "smin": _smin,
    "smax": _smax,
    "eq": _eq,
    "ult": _ult,
    "slt": _slt,
    "popcount": _count,
    "clz": _count,
    "ctz": _count,
}


def _sign_concat(t: Term, *parts: int) -> int:
    low, high = t.args[0], t.args[-1]
    extends = high.op == "ashr" and high.args[0] is low and _amount(high) == low.width - 1
    return low.width + parts[0] if extends and len(parts) == 2 else parts[-1]


# How many leading bits are copies of the sign, itself included. A result below 1 says nothing.
SIGN_TRANSFERS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("and", "or", "xor", "smin", "smax"), lambda t, a, b: min(a, b)),
    **dict.fromkeys(("add", "sub"), lambda t, a, b: min(a, b) - 1),
    "mul": lambda t, a, b: a + b - t.width - 1,
    "shl": lambda t, a, b: 0 if (by := _amount(t)) is None else a - by,
    "ashr": lambda t, a, b: min(a + (_amount(t) or 0), t.width),
    "ite": lambda t, c, a, b: min(a, b),
    "sext": lambda t, a: a + t.width - t.args[0].width,
    "extract": lambda t, a: min(a - (t.args[0].width - t.value - t.width), t.width),
    "concat": _sign_concat,
}


def leading_known(bits: Bits, width: int) -> int:
    """The sign bits that follow from known bits alone."""
    return max(width - min(_length(bits, width), (ones(width) ^ bits[1]).bit_length()), 1)


class KnownBits:
    """Answers questions about terms, and remembers the answers. False means "not known".

    What is `given` of some variables is taken as true.
    """

    def __init__(self, given: Mapping[Term, Bits] | None = None) -> None:
        self._bits: dict[Term, Bits] = dict(given or {})
        self._signs: dict[Term, int] = {}

    def of(self, term: Term) -> Bits:
        """The bits known to be zero, and those known to be one."""
        memo = self._bits
        bits = memo.get(term)
        if bits is not None:
            return bits
        ready = all(map(memo.__contains__, term.args))
        for node in (term,) if ready else postorder((term,), memo):
            transfer = TRANSFERS.get(node.op)
            memo[node] = transfer(node, *map(memo.__getitem__, node.args)) if transfer else UNKNOWN
        return memo[term]

    def sign_bits(self, term: Term) -> int:
        """How many leading bits are known to be equal: at least 1."""
        memo = self._signs
        if term not in memo:
            for node in postorder((term,), memo):
                count = leading_known(self.of(node), node.width)
                if transfer := SIGN_TRANSFERS.get(node.op):
                    count = max(count, transfer(node, *map(memo.__getitem__, node.args)))
                memo[node] = count
        return memo[term]

    def holds(self, condition: Term) -> bool:
        return self.of(condition)[1] == 1

    def fits(self, term: Term, width: int) -> bool:
        """Whether `term` is below 2 to the power of `width`."""
        return _length(self.of(term), term.width) <= width

    def fits_signed(self, term: Term, width: int) -> bool:
        """Whether `term` is the sign extension of its low `width` bits."""
        return self.sign_bits(term) > term.width - width

    def disjoint(self, a: Term, b: Term) -> bool:
        """Whether no bit is set in both."""
        return self.of(a)[0] | self.of(b)[0] == ones(a.width)

    def covers(self, mask: Term, term: Term) -> bool:
        """Whether each bit that is set in `term` is set in `mask`."""
        return self.of(mask)[1] | self.of(term)[0] == ones(term.width)

    def sum_fits(self, a: Term, b: Term, width: int) -> bool:
        """Whether the unsigned sum, without wrapping, is below 2 to the power of `width`."""
        return _largest(self.of(a), a.width) + _largest(self.of(b), b.width) <= ones(width)
