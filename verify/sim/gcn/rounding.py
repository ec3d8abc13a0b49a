"""Float operations in the modes that the term language lacks.

A term of the simulator may have more bits in its `value` than `specs.terms.operations` defines.
A directed rounding starts from the nearest value, and steps once if the exact one lies beyond.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial

import numpy as np

from waveproof.specs.terms.evaluate import Lanes, function_of
from waveproof.specs.terms.evaluate_floats import to_doubles
from waveproof.specs.terms.evaluate_integers import U64, Function, as_signed
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.operations import FLUSH, FLUSH_RESULT, OPERATIONS

DIRECTION_SHIFT = 8  # of two bits, as MODE has them
_UP, _DOWN = 1, 2  # 0 is to nearest, and 3 toward zero
FLUSHES_OPERANDS, FLUSHES_RESULT = 1 << 10, 1 << 11
SATURATES = 1 << 12  # an overflow gives the largest finite value


def _last_division_step(width: int, a: Fraction, b: Fraction, c: Fraction, flag: int) -> Fraction:
    step = 2 * width * int(flag)
    return (a * b + c) * Fraction(2) ** (step if abs(c) >= 2 else -step)


# The operations that round as the mode says. Estimates such as `rcp` have their own error.
EXACT: dict[str, Callable[..., Fraction]] = {
    "fadd": lambda width, a, b: a + b,
    "fmul": lambda width, a, b: a * b,
    "fma": lambda width, a, b, c: a * b + c,
    "fldexp": lambda width, a, n: a * Fraction(2) ** int(max(-4096, min(n, 4096))),
    "div_fmas": _last_division_step,
    **dict.fromkeys(("fconvert", "sitofp", "uitofp"), lambda width, a: a),
}


def _flushed(bits: Lanes, width: int) -> Lanes:
    form = FORMATS[width]
    return np.where(bits & form.infinity, bits, bits & form.sign)


def _float_operands(op: str) -> list[bool]:
    return [kind in "wx" and "itofp" not in op for kind in OPERATIONS[op].signature[:-2]]


def _directed(op: str, width: int, direction: int, bits: int, near: float, *args: float) -> int:
    """In one lane, `bits` and `near` are the nearest value."""
    if not all(map(math.isfinite, args)):
        return bits
    exact = EXACT[op](width, *map(Fraction, args))
    if exact == 0:
        if direction == _DOWN and op in ("fadd", "fma", "div_fmas"):
            # A zero sum is negative here, unless both its terms are +0.
            first, second = args[:2] if op == "fadd" else (args[0] * args[1], args[2])
            if math.copysign(1, first) < 0 or math.copysign(1, second) < 0:
                return FORMATS[width].sign
        return bits
    if direction == (_UP if exact > 0 else _DOWN):
        return bits + (abs(near) < abs(exact))
    return bits - (abs(near) > abs(exact))


@cache
def function_in_mode(op: str, width: int, value: int, widths: tuple[int, ...]) -> Function:
    """Stands in for `function_of`."""
    if not OPERATIONS[op].is_float or not value >> DIRECTION_SHIFT:
        return function_of(op, width, value, widths)
    direction, are_floats = value >> DIRECTION_SHIFT & 3, _float_operands(op)
    nearest = function_of(op, width, value & FLUSH - 1, widths)
    # The residual of a division may be subnormal, and `div_fmas` keeps it in every mode.
    flushes_operands = value & (FLUSH | FLUSHES_OPERANDS) and op != "div_fmas"
    flushes_result = value & (FLUSHES_RESULT | (FLUSH_RESULT if op == "fconvert" else FLUSH))
    gives_float = OPERATIONS[op].signature[-1] in "wx"

    def number(bits: Lanes, size: int, is_float: bool) -> Lanes:
        if is_float:
            return to_doubles(bits, size)
        return bits if op == "uitofp" or size == 1 else as_signed(bits, size)

    def compute(*args: Lanes) -> Lanes:
        if flushes_operands:
            typed = zip(args, widths, are_floats, strict=True)
            args = tuple(_flushed(a, size) if is_float else a for a, size, is_float in typed)
        bits, numbers = nearest(*args), list(map(number, args, widths, are_floats))
        if direction:
            each = np.frompyfunc(partial(_directed, op, width, direction), len(args) + 2, 1)
            bits = np.asarray(each(bits, to_doubles(bits, width), *numbers)).astype(U64)
        if value & SATURATES:
            overflows = np.isinf(to_doubles(bits, width))
            for operand in numbers:
                overflows = overflows & np.isfinite(operand)
            bits = bits - overflows
        return _flushed(bits, width) if flushes_result and gives_float else bits

    return compute
