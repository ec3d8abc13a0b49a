"""The float arithmetic that NumPy lacks, on arrays of doubles.

`width` is the format of the operands. Each result is a double that rounds to the right value of
that format: where the exact value does not fit a double, it is rounded to odd.
"""

import functools
import math
from fractions import Fraction
from typing import Any

import numpy as np

from waveproof.specs.terms.evaluate_integers import Lanes
from waveproof.specs.terms.float_formats import FORMATS


def _two_sum(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded sum, and exactly what the rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _sum_to_odd(a: Lanes, b: Lanes) -> Lanes:
    total, lost = _two_sum(a, b)
    inexact = np.abs(lost) > 0
    nearer_zero = inexact & ((lost < 0) != (total < 0))
    odd: Lanes = (total.view(np.int64) - nearer_zero) | inexact
    return odd.view(np.float64)


def _halves(a: Lanes) -> tuple[Lanes, Lanes]:
    scaled = a * (2.0**27 + 1)
    high = scaled - (scaled - a)
    return high, a - high


def _two_product(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    product = a * b
    (a1, a0), (b1, b0) = _halves(a), _halves(b)
    return product, ((a1 * b1 - product) + a1 * b0 + a0 * b1) + a0 * b0


def _rational_fma(a: float, b: float, c: float, scale: int) -> float:
    exact = (Fraction(a) * Fraction(b) + Fraction(c)) * Fraction(2) ** scale
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def fma(width: int, a: Lanes, b: Lanes, c: Lanes, scale: Any = 0) -> Lanes:
    """(a * b + c) * 2**scale, rounded once."""
    if width < 64:
        result: Lanes = _sum_to_odd(a * b, c) * 2.0**scale
        return result
    a, b, c, scale = np.broadcast_arrays(a, b, c, scale)
    # Boldo and Melquiond's emulation, which is exact if nothing overflows or underflows.
    product, product_lost = _two_product(a, b)
    total, total_lost = _two_sum(c, product)
    result = total + _sum_to_odd(total_lost, product_lost)
    ordinary = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    result = np.where(ordinary, np.where(np.isfinite(c), result, c), (product + c) * 2.0**scale)
    safe = np.isfinite(result) & (np.abs(product) > 2.0**-900) & (scale == 0)
    for at in zip(*np.nonzero(ordinary & np.isfinite(c) & ~safe), strict=True):
        result[at] = _rational_fma(float(a[at]), float(b[at]), float(c[at]), int(scale[at]))
    return result


def minimum(a: Lanes, b: Lanes) -> Lanes:
    return np.where((a < b) | np.isnan(b) | ((a == b) & np.signbit(a)), a, b)


def fract(width: int, a: Lanes) -> Lanes:
    below_one = 1 - 2.0 ** -(FORMATS[width].fraction_bits + 1)
    result: Lanes = np.minimum(a - np.floor(a), below_one)
    return result


def ldexp(a: Lanes, exponent: Lanes) -> Lanes:
    result: Lanes = np.ldexp(a, np.clip(exponent, -4096, 4096).astype(np.int32))
    return result


def sine_of_turns(a: Lanes) -> Lanes:
    near = a - np.rint(a)
    folded = np.where(np.abs(near) > 0.25, np.copysign(0.5, near) - near, near)
    return np.where(a == 0, a, np.sin(2 * np.pi * folded))


def cosine_of_turns(a: Lanes) -> Lanes:
    result: Lanes = np.sin(2 * np.pi * (0.25 - np.abs(a - np.rint(a))))
    return result


def _exponent_field(width: int, a: Lanes) -> Lanes:
    bias = FORMATS[width].bias
    field = np.where(a == 0, 0, np.maximum(np.frexp(a)[1] - 1 + bias, 0))
    return np.where(np.isfinite(a), field, 2 * bias + 1)


# The power of two by which division scales, and the gap in exponents from which it must.
_DIVISION_SCALE = {32: 64, 64: 128}
_DIVISION_GAP = {32: 96, 64: 768}


def div_scale(width: int, a: Lanes, denominator: Lanes, numerator: Lanes) -> tuple[Lanes, Lanes]:
    """`a`, which is one of the other two, scaled; and whether the quotient is thereby scaled.

    The manuals' pseudocode does not give a working division. These are the thresholds that the
    authors of AMD's emulator, rocjitsu, measured on gfx1100 and gfx1201.
    """
    form, step = FORMATS[width], _DIVISION_SCALE[width]
    top, bottom = _exponent_field(width, numerator), _exponent_field(width, denominator)
    huge_denominator = bottom >= 2 * form.bias - 1
    tiny_quotient = bottom - top >= _DIVISION_GAP[width]
    is_denominator = a == denominator
    cases = [
        (top - bottom >= _DIVISION_GAP[width], step * is_denominator, True),
        (bottom == 0, step, False),
        (huge_denominator & tiny_quotient, -step * is_denominator, True),
        (huge_denominator, -step, False),
        (tiny_quotient, step * ~is_denominator, True),
        (top <= form.fraction_bits + 1, step, False),
    ]
    conditions: list[Any] = [case[0] for case in cases]
    scales: list[Any] = [case[1] for case in cases]
    invalid = (numerator == 0) | (denominator == 0)
    scaled = np.where(invalid, np.nan, ldexp(a, np.select(conditions, scales, 0)))
    return scaled, ~invalid & np.select(conditions, [case[2] for case in cases], False)


def div_fmas(width: int, a: Lanes, b: Lanes, c: Lanes, scaled: Lanes) -> Lanes:
    """The last step of a division. It undoes `div_scale`, in the direction that `c` shows.

    The manuals give one factor, which undoes neither direction.
    """
    step = _DIVISION_SCALE[width]
    return fma(width, a, b, c, np.where(scaled, np.where(np.abs(c) >= 2, step, -step), 0))


def div_fixup(width: int, quotient: Lanes, denominator: Lanes, numerator: Lanes) -> Lanes:
    form = FORMATS[width]
    gap = _exponent_field(width, numerator) - _exponent_field(width, denominator)
    magnitude = np.where(np.isfinite(quotient), np.abs(quotient), np.inf)
    magnitude = np.where(gap < -(form.bias + form.fraction_bits), 0.0, magnitude)
    signed = np.where(np.signbit(numerator) != np.signbit(denominator), -magnitude, magnitude)
    ordinary = np.isfinite(numerator) & np.isfinite(denominator)
    ordinary = ordinary & (numerator != 0) & (denominator != 0)
    return np.where(ordinary, signed, numerator / denominator)


_TABLE_BITS = 1201


@functools.cache
def _two_over_pi() -> int:
    """The first bits of the fraction of 2/pi, by Machin's formula."""
    one = 1 << (_TABLE_BITS + 64)

    def arccotangent(x: int) -> int:
        return sum((-1) ** (n // 2 % 2) * (one // x**n // n) for n in range(1, _TABLE_BITS, 2))

    return (2 * one << _TABLE_BITS) // (16 * arccotangent(5) - 4 * arccotangent(239))


def trig_preop(a: Lanes, segment: Lanes) -> Lanes:
    """The 53 bits of 2/pi that reducing `a` needs, in the given segment."""

    def one_lane(exponent: int, number: int) -> float:
        shift = 53 * (number & 31) + max(exponent - 1077, 0)
        bits = (_two_over_pi() << (shift + 53) >> _TABLE_BITS) % (1 << 53)
        return math.ldexp(bits, -53 - shift + (128 if exponent >= 1968 else 0))

    each = np.frompyfunc(one_lane, 2, 1)
    result = each(_exponent_field(64, a).astype(object), segment.astype(object))
    return np.asarray(result, dtype=np.float64)
