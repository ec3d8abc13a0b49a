"""Approximate instructions that err as far as AMD's guides allow. The simulator's do not err."""

from collections.abc import Callable

import numpy as np

from waveproof.specs.terms.evaluate import function_of
from waveproof.specs.terms.evaluate_floats import from_doubles, to_doubles
from waveproof.specs.terms.evaluate_integers import Function, Lanes
from waveproof.specs.terms.float_formats import FORMATS

# The guides give 0.51 ULP in f16, which is taken as correct rounding, and no bound for sin and cos.
_ULPS = {32: 1, 64: 1 << 29}
_EXACT: dict[str, Function] = {
    "rcp": np.reciprocal,
    "rsq": lambda a: 1 / np.sqrt(a),
    "sqrt": np.sqrt,
    "exp2": np.exp2,
    "log2": np.log2,
}


def ulp(value: Lanes, width: int) -> Lanes:
    """The distance between floats of that size. At a power of two it is the smaller one."""
    form = FORMATS[width]
    fraction, exponent = np.frexp(np.maximum(np.abs(value), 2.0 ** (1 - form.bias)))
    exponent = np.maximum(exponent - (fraction == 0.5), 2 - form.bias)
    result: Lanes = np.ldexp(np.ones_like(value), exponent - 1 - form.fraction_bits)
    return result


def _farthest(op: str, width: int, direction: int, nearest: Function) -> Function:
    """Only a normal result errs, and it stays normal."""
    form = FORMATS[width]
    smallest = 1 << form.fraction_bits

    def estimate(operand: Lanes) -> Lanes:
        rounded = nearest(operand)
        exact = np.abs(_EXACT[op](to_doubles(operand, width).astype(np.longdouble)))
        limit = exact + direction * _ULPS[width] * ulp(exact, width)
        size = from_doubles(limit, width).astype(np.int64)
        size -= direction * (direction * (to_doubles(size, width) - limit) > 0)
        size = np.clip(size, smallest, form.infinity - 1).astype(np.uint64)
        is_normal = (rounded & (form.sign - 1)) - smallest < form.infinity - smallest
        return np.where(is_normal, size | rounded & form.sign, rounded)

    return estimate


def erring(direction: int) -> Callable[..., Function]:
    """A `meaning` for `Program`, whose estimates are too large in size for 1, too small for -1."""

    def meaning(op: str, width: int, value: int, operand_widths: tuple[int, ...]) -> Function:
        nearest = function_of(op, width, value, operand_widths)
        errs = direction and op in _EXACT and width in _ULPS
        return _farthest(op, width, direction, nearest) if errs else nearest

    return meaning
