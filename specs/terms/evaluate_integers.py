"""The integer operations over lanes. `folding` states the same for one lane."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waveproof.specs.terms.folding import BINARY, UNARY, ones, signed

Lanes = NDArray[Any]
Function = Callable[..., Lanes]

U64 = np.dtype(np.uint64)
_I64 = np.dtype(np.int64)


def lanes_of(value: ArrayLike, width: int) -> Lanes:
    """The low `width` bits of integers, as an array with at least one axis."""
    if isinstance(value, int):
        return np.array([value & ones(width)], dtype=U64 if width <= 64 else object)
    array = np.atleast_1d(value if isinstance(value, np.ndarray) else np.array(value, object))
    if width > 64 or array.dtype == object:
        return narrowed(array.astype(object) & ones(width), width)
    return array.astype(U64, copy=False) & _word(ones(width))


def narrowed(wide: Lanes, width: int) -> Lanes:
    """Python integers in the form that their width calls for."""
    return wide.astype(U64) if width <= 64 else wide


def _word(value: int) -> Lanes:
    # NumPy takes an array faster than a scalar.
    return np.array(value, dtype=U64)


def as_signed(a: Lanes, width: int) -> Lanes:
    sign = np.uint64(1 << (width - 1))
    return ((a ^ sign) - sign).view(_I64)


def _high_product(a: Lanes, b: Lanes) -> Lanes:
    """The upper 64 bits of an unsigned product of 64-bit values."""
    low = 0xFFFFFFFF
    a0, a1, b0, b1 = a & low, a >> 32, b & low, b >> 32
    middle = a1 * b0 + (a0 * b0 >> 32)
    high: Lanes = a1 * b1 + (middle >> 32) + (a0 * b1 + (middle & low) >> 32)
    return high


def _smeared(a: Lanes) -> Lanes:
    for distance in (1, 2, 4, 8, 16, 32):
        a = a | a >> distance
    return a


_REVERSED_BYTES = np.array([UNARY["bitreverse"](n, 8) for n in range(256)], dtype=np.uint8)


def _reversed(a: Lanes) -> Lanes:
    swapped = np.ascontiguousarray(a).byteswap()
    return _REVERSED_BYTES[swapped.view(np.uint8)].view(U64)


def _narrow_functions(width: int) -> dict[str, Function]:
    """The operations whose operands have one width, of at most 64 bits."""
    mask, sign, bits = _word(ones(width)), _word(1 << (width - 1)), _word(width)

    def umulh(a: Lanes, b: Lanes) -> Lanes:
        return a * b >> bits if width <= 32 else _high_product(a << (64 - width), b)

    def smulh(a: Lanes, b: Lanes) -> Lanes:
        high: Lanes = umulh(a, b) - (a >= sign) * b - (b >= sign) * a
        return high & mask

    def udiv(a: Lanes, b: Lanes) -> Lanes:
        return np.where(b == 0, mask, a // b)

    def negated_if(condition: Lanes, a: Lanes) -> Lanes:
        return np.where(condition, -a & mask, a)

    def sdiv(a: Lanes, b: Lanes) -> Lanes:
        quotient = udiv(negated_if(a >= sign, a), negated_if(b >= sign, b))
        return negated_if((a ^ b) >= sign, quotient)

    def popcount(a: Lanes) -> Lanes:
        return np.bitwise_count(a).astype(U64)

    return {
        "add": lambda a, b: (a + b) & mask,
        "sub": lambda a, b: (a - b) & mask,
        "mul": lambda a, b: (a * b) & mask,
        "umulh": umulh,
        "smulh": smulh,
        "udiv": udiv,
        "urem": lambda a, b: np.where(b == 0, a, a % b),
        "sdiv": sdiv,
        "srem": lambda a, b: (a - sdiv(a, b) * b) & mask,
        "and": np.bitwise_and,
        "or": np.bitwise_or,
        "xor": np.bitwise_xor,
        "shl": lambda a, b: (a << b % bits) & mask,
        "lshr": lambda a, b: a >> b % bits,
        "ashr": lambda a, b: (as_signed(a, width) >> (b % bits).view(_I64)).view(U64) & mask,
        "umin": np.minimum,
        "umax": np.maximum,
        "smin": lambda a, b: np.minimum(a ^ sign, b ^ sign) ^ sign,
        "smax": lambda a, b: np.maximum(a ^ sign, b ^ sign) ^ sign,
        "eq": lambda a, b: (a == b).astype(U64),
        "ult": lambda a, b: (a < b).astype(U64),
        "slt": lambda a, b: ((a ^ sign) < (b ^ sign)).astype(U64),
        "popcount": popcount,
        "clz": lambda a: bits - popcount(_smeared(a)),
        "ctz": lambda a: popcount(~a & (a - 1) & mask),
        "bitreverse": lambda a: _reversed(a) >> (64 - width),
    }


def lane_by_lane(function: Callable[..., int], arity: int, width: int) -> Function:
    """A function of Python integers, applied to each lane."""
    each = np.frompyfunc(lambda *args: int(function(*args)) & ones(width), arity, 1)
    return lambda *args: narrowed(np.asarray(each(*[a.astype(object) for a in args])), width)


def _concat(width: int, widths: tuple[int, ...]) -> Function:
    offsets = [sum(widths[:n]) for n in range(1, len(widths))]
    shifts: list[Any] = offsets if width > 64 else [_word(offset) for offset in offsets]

    def concat(*parts: Lanes) -> Lanes:
        if width > 64:
            parts = tuple(part.astype(object) for part in parts)
        whole = parts[0]
        for part, shift in zip(parts[1:], shifts, strict=True):
            whole = whole | part << shift
        return whole

    return concat


def _extract(low: int, width: int, source: int) -> Function:
    if source > 64:
        return lambda a: narrowed(a >> low & ones(width), width)
    shift, mask = _word(low), _word(ones(width))
    if low == 0:
        return lambda a: a & mask
    if low + width == source:
        return lambda a: a >> shift
    return lambda a: a >> shift & mask


def _sext(width: int, source: int) -> Function:
    if width > 64:
        return lane_by_lane(lambda a: signed(a, source), 1, width)
    sign, mask = _word(1 << (source - 1)), _word(ones(width))
    return lambda a: ((a ^ sign) - sign) & mask


def integer_function(op: str, width: int, value: int, widths: tuple[int, ...]) -> Function:
    source = widths[0]
    match op:
        case "extract":
            return _extract(value, width, source)
        case "concat":
            return _concat(width, widths)
        case "zext":
            return (lambda a: a.astype(object)) if width > 64 else lambda a: a
        case "sext":
            return _sext(width, source)
        case "ite":
            return np.where
        case "unless_poison":
            return lambda defined, a: a
    if source <= 64:
        return _narrow_functions(source)[op]
    scalar: Callable[..., int] = BINARY[op] if op in BINARY else UNARY[op]
    return lane_by_lane(lambda *args: scalar(*args, source), len(widths), width)
