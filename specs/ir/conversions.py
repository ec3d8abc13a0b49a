"""The intrinsics of `specs.terms.conversions`, and what their instructions share with them."""

from collections.abc import Sequence

from waveproof.specs.ir.amdgcn import first_bit
from waveproof.specs.ir.arithmetic import Floats, Value, bytes_of
from waveproof.specs.terms import build as T
from waveproof.specs.terms.conversions import Conversion, width_of
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS, OCP_BYTES, SMALL_FORMATS
from waveproof.specs.terms.words import with_field, words


def _saturated(conversion: Conversion, element: Term, scale: Term, byte: Term) -> Term:
    """Under FP16_OVFL, only a NaN gives no finite result."""
    format, source = SMALL_FORMATS[conversion.result], SMALL_FORMATS.get(conversion.source)
    infinity = T.const(source.overflow if source else FORMATS[32].infinity, element.width)
    is_nan = T.ult(infinity, T.fabs(element))
    is_nan = T.or_(is_nan, T.eq(T.extract(scale, 23, 8), 255))
    overflows = T.and_(T.eq(T.fabs(byte), format.overflow), T.not_(is_nan))
    largest = T.concat(T.const(format.largest, 7), T.extract(element, element.width - 1, 1))
    return T.ite(overflows, largest, byte)


def converted(conversion: Conversion, source: Term, rest: Sequence[Term], saturates: bool) -> Term:
    """All bits of the result. `rest` has any random word and any scale."""
    args = (*words(source), *rest)
    parts = (T.floating(conversion.name, *args, mode=n) for n in range(conversion.result_words))
    result = T.concat(*parts)
    if not saturates or conversion.result not in OCP_BYTES.values():
        return result
    width = width_of(conversion.source)
    elements = (T.extract(source, low, width) for low in range(0, source.width, width))
    pairs = zip(elements, bytes_of(result), strict=True)
    return T.concat(*(_saturated(conversion, each, rest[-1], byte) for each, byte in pairs))


def convert(conversion: Conversion, floats: Floats, *args: Value) -> Value:
    """A result of less than a word goes into the first operand, where the last one says.

    A small source of less than a word is the part that the operand after the scale says.
    """
    given = [T.concat(*arg) for arg in args]
    is_partial = conversion.result_bits < 32
    old, place = (given.pop(0), given.pop()) if is_partial else (None, None)
    source, rest = T.concat(*given[: conversion.operands]), given[conversion.operands :]
    if source.width > conversion.source_bits:
        low = first_bit(rest.pop(), conversion.source_bits)
        source = T.extract(source, low, conversion.source_bits)
    result = converted(conversion, source, rest, floats.saturates)
    if old is not None and place is not None:
        result = with_field(old, first_bit(place, result.width), result)
    is_of_halves = width_of(conversion.result) == 16 or conversion.result_bits == 16
    size = 16 if is_of_halves else 32
    return tuple(T.extract(result, low, size) for low in range(0, result.width, size))
