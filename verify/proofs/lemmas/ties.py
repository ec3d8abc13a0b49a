"""Operands whose quotient or root lies next to a tie, halfway between two floats.

Only these need the last steps of a refinement, and chance finds none in f64. With p digits in a
float, a tie is an odd number of p + 1 digits, for which a congruence gives operands at a chosen
small distance.
"""

import math
from functools import cache
from random import Random

import numpy as np

from waveproof.specs.terms.evaluate_floats import from_doubles
from waveproof.specs.terms.evaluate_integers import Lanes
from waveproof.specs.terms.float_formats import FORMATS, FloatFormat


def _distance(generator: Random, digits: int) -> int:
    return generator.choice((1, -1)) * generator.getrandbits(generator.randint(1, digits // 2))


def _quotient(generator: Random, digits: int) -> tuple[int, ...]:
    """x and y with tie * y = x + distance."""
    y = generator.getrandbits(digits) | 1 << (digits - 1) | 1
    distance = _distance(generator, digits) | 1
    tie = distance * pow(y, -1, 1 << digits) % (1 << digits) | 1 << digits
    return tie * y - distance, y


def _root(generator: Random, digits: int) -> tuple[int, ...]:
    """x with tie * tie = x + distance. An odd square is 1 modulo 8."""
    distance, root = 8 * _distance(generator, digits) + 1, 1
    for bit in range(3, digits + 1):
        root += ((root * root - distance) >> bit & 1) << (bit - 1)
    tie = generator.choice((root, -root)) % (1 << digits) | 1 << digits
    return (tie * tie - distance,)


# The digits of a root stay the same only if the exponent moves by two.
_MAKERS = {"fdiv": (_quotient, 1), "fsqrt": (_root, 2)}


def _scaled(generator: Random, value: int, form: FloatFormat, step: int) -> float:
    """By steps of the exponent: to near 1, or until it or a residual nears an end of the range."""
    inside = generator.choice((1, form.fraction_bits, form.fraction_bits)) + generator.randrange(3)
    near_end = generator.choice((1, -1)) * (form.bias - 1 - inside)
    exponent = generator.choice((0, near_end, generator.randint(2 - form.bias, form.bias - 2)))
    return math.ldexp(value, (exponent - value.bit_length() + step) // step * step)


@cache
def near_ties(op: str, width: int, count: int) -> list[Lanes]:
    """A column for each operand of `op`, or none if it is no exact division or root."""
    if op not in _MAKERS:
        return []
    form, generator = FORMATS[width], Random(width)
    (make, step), digits = _MAKERS[op], form.fraction_bits + 1
    rows: list[list[float]] = []
    while len(rows) < count:
        values = make(generator, digits)
        if all(value // (value & -value) < 1 << digits for value in values):
            rows.append([_scaled(generator, value, form, step) for value in values])
    return [from_doubles(column, width) for column in np.array(rows).T]
