"""The opaque operations over lanes: conversions of small floats, and dot products of floats.

AMD does not say how a dot product rounds. Here it is summed in doubles and rounded once.
"""

from functools import cache, partial

import numpy as np

from waveproof.specs.terms.conversions import RANDOM_TAPS, Conversion, width_of
from waveproof.specs.terms.evaluate_floats import from_doubles, to_doubles
from waveproof.specs.terms.evaluate_integers import U64, Function, Lanes
from waveproof.specs.terms.float_formats import BYTE_FORMATS, SMALL_FORMATS


@cache
def small_values(name: str) -> Lanes:
    """The value of each code of a small format, as a double."""
    format = SMALL_FORMATS[name]
    sizes = np.full(format.sign, np.nan)
    sizes[: format.largest + 1] = [format.size_of(code) for code in range(format.largest + 1)]
    if format.overflow != format.nan:
        sizes[format.overflow] = np.inf
    values = np.concatenate((sizes, -sizes))
    if format.nan == format.sign:
        values[format.nan] = np.nan
    return np.where(np.isnan(values), np.nan, values)


def _rounded(name: str, value: Lanes, random: Lanes | None) -> Lanes:
    """The code of a double, to nearest even, or up if the high bits of `random` carry."""
    format = SMALL_FORMATS[name]
    bits, least = format.fraction_bits, 1 - format.bias
    size = np.where(np.isfinite(value), np.abs(value), 2.0**300)
    exponent = np.frexp(np.maximum(size, 2.0**least))[1] - 1
    steps = np.ldexp(size, bits - exponent)
    if random is None:
        steps = np.rint(steps)
    else:
        steps = np.floor(steps + np.ldexp((random >> 9 + bits).astype(np.float64), bits - 23))
    code = np.minimum(steps.astype(np.int64) + (exponent - least << bits), format.overflow)
    code = np.where(np.isnan(value), format.nan, code)
    is_negative = np.signbit(value) & ((code > 0) | (format.nan != format.sign))
    return np.where(is_negative, code | format.sign, code).astype(U64)


def _from_byte(format: str, a: Lanes) -> Lanes:
    return from_doubles(small_values(format)[a], 32)


def _to_byte(format: str, a: Lanes, random: Lanes | None = None) -> Lanes:
    return _rounded(format, to_doubles(a, 32), random)


def _to_pair(format: str, a: Lanes, b: Lanes) -> Lanes:
    pair: Lanes = _to_byte(format, a) | _to_byte(format, b) << 8
    return pair


def _element(conversion: Conversion, words: tuple[Lanes, ...], element: int) -> Lanes:
    width = width_of(conversion.source)
    word, low = divmod(conversion.first_bit(element), 32)
    both = words[word] | words[word + 1] << 32 if low + width > 32 else words[word]
    code = both >> low & (1 << width) - 1
    return to_doubles(code, 32) if width == 32 else small_values(conversion.source)[code]


def converted_word(conversion: Conversion, word: int, *args: Lanes) -> Lanes:
    """A scale whose exponent has all bits set is a NaN."""
    exponent = (args[-1] >> 23 & 255).astype(np.int64) if conversion.is_scaled else np.array(127)
    power = np.ldexp(1.0, exponent - 127 if conversion.widens else 127 - exponent)
    factor = np.where(exponent == 255, np.nan, power)
    random = args[-1 - conversion.is_scaled] if conversion.is_stochastic else None
    width = width_of(conversion.result)
    result: Lanes = np.zeros(1, U64)
    for element in range(conversion.elements):
        if -width < (low := element * width - 32 * word) < 32:
            value = _element(conversion, args, element) * factor
            code = (
                from_doubles(value, 32)
                if width == 32
                else _rounded(conversion.result, value, random)
            )
            result = result | (code << low if low >= 0 else code >> -low)
        if random is not None:
            random = (random << 1 ^ (random >> 31) * RANDOM_TAPS) & 0xFFFFFFFF
    return result & 0xFFFFFFFF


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
    **{f"from_{format}": partial(_from_byte, format) for format in BYTE_FORMATS},
    **{f"pair_{format}": partial(_to_pair, format) for format in BYTE_FORMATS},
    **{f"stochastic_{format}": partial(_to_byte, format) for format in BYTE_FORMATS},
    **{
        f"dot2_{result}_{factors}": partial(_dot, result, factors)
        for factors in ("f16", "bf16")
        for result in ("f32", factors)
    },
}
