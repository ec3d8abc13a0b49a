"""The integer operations on Python integers, for folding constants."""

from collections.abc import Callable


def ones(width: int) -> int:
    return (1 << width) - 1


def signed(value: int, width: int) -> int:
    return value - (1 << width) if value >> (width - 1) else value


def _sdiv(a: int, b: int, width: int) -> int:
    a, b = signed(a, width), signed(b, width)
    quotient = abs(a) // abs(b) if b else -1
    return -quotient if (a < 0) != (b < 0) else quotient


# The caller cuts each result down to its width.
BINARY: dict[str, Callable[[int, int, int], int]] = {
    "add": lambda a, b, w: a + b,
    "sub": lambda a, b, w: a - b,
    "mul": lambda a, b, w: a * b,
    "umulh": lambda a, b, w: a * b >> w,
    "smulh": lambda a, b, w: signed(a, w) * signed(b, w) >> w,
    "udiv": lambda a, b, w: a // b if b else -1,
    "urem": lambda a, b, w: a % b if b else a,
    "sdiv": _sdiv,
    "srem": lambda a, b, w: a - _sdiv(a, b, w) * b,
    "and": lambda a, b, w: a & b,
    "or": lambda a, b, w: a | b,
    "xor": lambda a, b, w: a ^ b,
    "shl": lambda a, b, w: a << b % w,
    "lshr": lambda a, b, w: a >> b % w,
    "ashr": lambda a, b, w: signed(a, w) >> b % w,
    "umin": lambda a, b, w: min(a, b),
    "umax": lambda a, b, w: max(a, b),
    "smin": lambda a, b, w: min(signed(a, w), signed(b, w)),
    "smax": lambda a, b, w: max(signed(a, w), signed(b, w)),
    "eq": lambda a, b, w: a == b,
    "ult": lambda a, b, w: a < b,
    "slt": lambda a, b, w: signed(a, w) < signed(b, w),
}

UNARY: dict[str, Callable[[int, int], int]] = {
    "popcount": lambda a, w: a.bit_count(),
    "clz": lambda a, w: w - a.bit_length(),
    "ctz": lambda a, w: (a & -a).bit_length() - 1 if a else w,
    "bitreverse": lambda a, w: int(f"{a:0{w}b}"[::-1], 2),
}
