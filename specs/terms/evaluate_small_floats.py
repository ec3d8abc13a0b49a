"""The opaque operations over lanes: conversions of 8-bit floats, and dot products of floats.

AMD does not say how a dot product rounds. Here it is summed in doubles and rounded once.
"""

from functools import cache, partial

import numpy as np

from waveproof.specs.terms.evaluate_floats import from_doubles, to_doubles
from waveproof.specs.terms.evaluate_integers import U64, Function, Lanes

# Neither format has an infinity or a negative zero. The one NaN is the sign bit alone.
_FRACTION_BITS = {"e4m3fnuz": 3, "e5m2fnuz": 2}
_NAN = 0x80


@cache
def byte_values(format: str) -> Lanes:
    """The value of each byte, as a double."""
    bits = _FRACTION_BITS[format]
    exponent, fraction = np.divmod(np.arange(_NAN), 1 << bits)
    significand = fraction + (exponent > 0) * (1 << bits)
    sizes = np.ldexp(significand, np.maximum(exponent, 1) - (1 << 6 - bits) - bits)
    return np.concatenate((sizes, [np.nan], -sizes[1:]))


def _from_byte(format: str, a: Lanes) -> Lanes:
    return from_doubles(byte_values(format)[a], 32)


def _to_byte(format: str, a: Lanes, random: Lanes | None = None) -> Lanes:
    """To nearest even, or up if the high bits of `random` carry. An overflow gives the NaN."""
    value, bits = to_doubles(a, 32), _FRACTION_BITS[format]
    least = 1 - (1 << 6 - bits)
    size = np.where(np.isfinite(value), np.abs(value), 2.0**64)
    exponent = np.frexp(np.maximum(size, 2.0**least))[1] - 1
    steps = np.ldexp(size, bits - exponent)
    if random is None:
        steps = np.rint(steps)
    else:
        steps = np.floor(steps + np.ldexp((random >> 9 + bits).astype(np.float64), bits - 23))
    code = steps.astype(np.int64) + (exponent - least << bits)
    signed = np.where((code > 0) & (value < 0), code | _NAN, code)
    return np.where(code < _NAN, signed, _NAN).astype(U64)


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


OPAQUE_FUNCTIONS: dict[str, Function] = {
    **{f"from_{format}": partial(_from_byte, format) for format in _FRACTION_BITS},
    **{f"pair_{format}": partial(_to_pair, format) for format in _FRACTION_BITS},
    **{f"stochastic_{format}": partial(_to_byte, format) for format in _FRACTION_BITS},
    **{
        f"dot2_{result}_{factors}": partial(_dot, result, factors)
        for factors in ("f16", "bf16")
        for result in ("f32", factors)
    },
}
