"""The opaque operations over lanes: conversions of 8-bit floats, and dot products of floats.

AMD does not say how a dot product rounds. Here it is summed in doubles and rounded once.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from waveproof.specs.terms.evaluate_floats import from_doubles, to_doubles
from waveproof.specs.terms.evaluate_integers import U64, Function, Lanes
from waveproof.specs.terms.operations import BYTE_FORMATS, OCP_FORMATS

_SIGN = 0x80


class _Format(NamedTuple):
    """`overflow` is the first code past the finite ones."""

    fraction_bits: int
    bias: int
    overflow: int
    nan: int


# The first two have one NaN, in place of the negative zero. Only the last has infinities.
_FORMATS = {
    "e4m3fnuz": _Format(3, 8, _SIGN, _SIGN),
    "e5m2fnuz": _Format(2, 16, _SIGN, _SIGN),
    "e4m3fn": _Format(3, 7, 0x7F, 0x7F),
    "e5m2": _Format(2, 15, 0x7C, 0x7E),
}


@cache
def byte_values(format: str) -> Lanes:
    """The value of each byte, as a double."""
    bits, bias, overflow, nan = _FORMATS[format]
    exponent, fraction = np.divmod(np.arange(_SIGN), 1 << bits)
    significand = fraction + (exponent > 0) * (1 << bits)
    sizes = np.ldexp(significand, np.maximum(exponent, 1) - bias - bits)
    values = np.concatenate((sizes, -sizes))
    for sign, infinity in ((0, np.inf), (_SIGN, -np.inf)) if overflow < _SIGN else ():
        values[sign + overflow : sign + _SIGN] = np.nan
        values[sign + overflow] = np.nan if overflow == nan else infinity
    values[nan] = np.nan
    return values


def _from_byte(format: str, a: Lanes) -> Lanes:
    return from_doubles(byte_values(format)[a], 32)


def _to_byte(format: str, a: Lanes, random: Lanes | None = None) -> Lanes:
    """To nearest even, or up if the high bits of `random` carry. It does not saturate."""
    value, (bits, bias, overflow, nan) = to_doubles(a, 32), _FORMATS[format]
    least = 1 - bias
    size = np.where(np.isfinite(value), np.abs(value), 2.0**64)
    exponent = np.frexp(np.maximum(size, 2.0**least))[1] - 1
    steps = np.ldexp(size, bits - exponent)
    if random is None:
        steps = np.rint(steps)
    else:
        steps = np.floor(steps + np.ldexp((random >> 9 + bits).astype(np.float64), bits - 23))
    code = np.minimum(steps.astype(np.int64) + (exponent - least << bits), overflow)
    code = np.where(np.isnan(value), nan, code)
    is_negative = (a >> 31 == 1) & ((code > 0) | (nan != _SIGN))
    return np.where(is_negative, code | _SIGN, code).astype(U64)


def _to_pair(format: str, a: Lanes, b: Lanes) -> Lanes:
    pair: Lanes = _to_byte(format, a) | _to_byte(format, b) << 8
    return pair


def _number(format: str, bits: Lanes) -> Lanes:
    """Of the subnormals, only those of a half count."""
    if format == "f16":
        return to_doubles(bits, 16)
    return to_doubles(bits << 16 if format == "bf16" else bits, 32, flush=True)


def _dot(result: str, factors: str, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    low, high = (
        _number(factors, a >> at & 0xFFFF) * _number(factors, b >> at & 0xFFFF) for at in (0, 16)
    )
    total = low + high + _number(result, c)
    if result == "bf16":
        fraction, exponent = np.frexp(total)
        return from_doubles(np.ldexp(np.rint(fraction * 256), exponent - 8), 32, flush=True) >> 16
    return from_doubles(total, 16) if result == "f16" else from_doubles(total, 32, flush=True)


def _conversions(formats: dict[str, str]) -> dict[str, Function]:
    ways: dict[str, Function] = {"from": _from_byte, "pair": _to_pair, "stochastic": _to_byte}
    return {
        f"{way}_{BYTE_FORMATS[name]}": partial(function, format)
        for way, function in ways.items()
        for name, format in formats.items()
    }


OCP_FUNCTIONS = _conversions(OCP_FORMATS)
OPAQUE_FUNCTIONS: dict[str, Function] = {
    **_conversions(BYTE_FORMATS),
    **{
        f"dot2_{result}_{factors}": partial(_dot, result, factors)
        for factors in ("f16", "bf16")
        for result in ("f32", factors)
    },
}
