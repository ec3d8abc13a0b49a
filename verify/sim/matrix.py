"""The arithmetic of a matrix operation, for the simulator and the interpreter alike.

Floats of up to 32 bits are summed as doubles and rounded once, to nearest.
A chip rounds on the way, so the last bits of a sum that is not exact may differ there.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import accumulate, product

import numpy as np

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa.matrix import BITS, Matrix, Setting
from waveproof.specs.terms.evaluate import Lanes
from waveproof.specs.terms.evaluate_arithmetic import fma
from waveproof.specs.terms.evaluate_small_floats import small_values
from waveproof.specs.terms.float_formats import SMALL_FORMATS

_XF32_KEPT = np.uint32(0xFFFFE000)  # ten bits of the fraction
_SCALED_RUN = 32
_TRANSPOSED_LANES = 16


def transpose(element_bits: int, words: Sequence[Lanes]) -> list[Lanes]:
    """The elements of each 16 lanes, in order, make rows of 16, and each lane gets a column.

    That is as AMD's simulator, rocjitsu, has it for 8 and 16 bits. No source gives it for 6.
    """
    if element_bits == 6:
        raise Unsupported("the meaning of a transposed read of 6-bit elements is not modelled")
    table = np.stack(words, axis=-1).astype("<u4")
    bits = np.unpackbits(table.view("u1"), bitorder="little")
    rows = 32 * len(words) // element_bits
    moved = bits.reshape(-1, rows, _TRANSPOSED_LANES, element_bits).swapaxes(1, 2)
    table = np.packbits(moved, bitorder="little").view("<u4").reshape(table.shape)
    return list(np.moveaxis(table, -1, 0).astype(np.uint64, "C"))


def multiply(matrix: Matrix, words: Sequence[Lanes], setting: Setting) -> list[Lanes]:
    """The words of D from those of the operands. Each has a value for every lane of some waves."""
    table = np.empty((*words[0].shape, len(words)), "<u4")
    for n, word in enumerate(words):
        table[..., n] = word
    table = table.reshape(-1, matrix.lanes, len(words))
    parts = np.split(table, list(accumulate(matrix.operand_words[:-1])), axis=-1)
    a, b, c, indices = map(np.ascontiguousarray, parts)
    a, b = _one_copy(matrix, a), _one_copy(matrix, b)
    in_a, in_b, in_d = _places(matrix, setting)
    # An element that is padded shares its word with a half that passes through.
    held = c.view("<u2")[..., setting.high :: 2] if matrix.pads_halves else c
    with np.errstate(all="ignore"):
        left = _numbers(a, matrix.a, setting.signed_a).take(in_a, axis=1)
        right = _numbers(b, matrix.b, setting.signed_b).take(in_b, axis=1)
        sums = _numbers(np.ascontiguousarray(held), matrix.output)
        addend = sums.take(in_d, axis=1)
        if matrix.flushes:
            left, right = _flushed(left, matrix.a), _flushed(right, matrix.b)
            addend = _flushed(addend, matrix.output)
        if matrix.is_scaled:
            left, right = (
                x * _scales(matrix, indices, setting, n) for n, x in enumerate((left, right))
            )
        if matrix.is_sparse:
            rows = _rows_of_b(matrix, indices, setting).take(in_a, axis=1)
            chosen = right[np.arange(len(a))[:, None, None, None], 0, :, _groups(matrix) + rows]
            sums[:, in_d] = addend + (left[..., None, :] @ chosen)[..., 0, :]
        elif matrix.output == "f64":
            sums[:, in_d] = _fused(left, right, addend, setting.negated)
        else:
            sums[:, in_d] = addend + left @ right.swapaxes(-1, -2)
        rounded = _rounded(sums, matrix.output, setting)
        if matrix.flushes:
            rounded = _flushed(rounded, matrix.output)
        held[:] = rounded.view(held.dtype).reshape(held.shape)
    return [word.reshape(words[0].shape) for word in np.moveaxis(c, -1, 0).astype(np.uint64, "C")]


def _flushed(numbers: Lanes, type: str) -> Lanes:
    least = 2.0**-14 if type == "f16" else 2.0**-126
    return np.where(np.abs(numbers) < least, numbers * 0, numbers)


def _one_copy(matrix: Matrix, words: Lanes) -> Lanes:
    copies = words.reshape(len(words), matrix.copies, -1)
    if (copies[:, 1:] != copies[:, :1]).any():
        span = matrix.lanes // matrix.copies
        raise Unsupported(f"{matrix.mnemonic} is modelled only if each {span} lanes repeat A and B")
    return np.ascontiguousarray(copies[:, 0])


def _rows_of_b(matrix: Matrix, indices: Lanes, setting: Setting) -> Lanes:
    """For each element of a sparse A, which of its group of four it is."""
    first = 0 if setting.first_indices else setting.index_set * matrix.a_elements
    rows: Lanes = indices >> 2 * (first + np.arange(matrix.a_elements)) & 3
    return rows.reshape(len(indices), -1)


def _groups(matrix: Matrix) -> Lanes:
    return np.arange(matrix.depth // 2) // 2 * 4


def _fused(left: Lanes, right: Lanes, sums: Lanes, negated: int) -> Lanes:
    """Doubles are added one product at a time, each with one rounding."""
    left, right, sums = (-x if negated >> n & 1 else x for n, x in enumerate((left, right, sums)))
    for k in range(left.shape[-1]):
        sums = fma(64, left[..., :, None, k], right[..., None, :, k], sums)
    return sums


def _fields(words: Lanes, width: int) -> Lanes:
    """The bytes of the last axis, cut into fields of up to 8 bits."""
    if width == 8:
        return words.view("u1")
    bits = np.unpackbits(words.view("u1"), axis=-1, bitorder="little")
    fields = bits.reshape(*words.shape[:-1], -1, width)
    return np.packbits(fields, axis=-1, bitorder="little")[..., 0]


def _scales(matrix: Matrix, words: Lanes, setting: Setting, factor: int) -> Lanes:
    """For each element of a factor, by wave, block, line and position."""
    byte = (setting.odd_scales >> factor & 1) + 2 * (setting.high_scales >> factor & 1)
    exponents = (words[..., factor] >> 8 * byte & 255).astype(np.int64)
    powers = np.where(exponents == 255, np.nan, np.ldexp(1.0, exponents - 127))
    return powers.reshape(len(words), 1, -1, matrix.size).swapaxes(-1, -2).repeat(_SCALED_RUN, -1)


def _numbers(words: Lanes, type: str, is_signed: int = 0) -> Lanes:
    """A row of doubles for each wave, lane after lane. They hold every integer sum exactly."""
    words = words.reshape(len(words), -1)
    if type in SMALL_FORMATS and BITS[type] <= 8:
        elements = small_values(type)[_fields(words, BITS[type])]
    elif type == "bf16":
        elements = (words.view("<u2").astype("<u4") << 16).view("<f4")
    elif type == "xf32":
        elements = np.where(np.isnan(words.view("<f4")), words | 1 << 22, words) & _XF32_KEPT
        elements = elements.view("<f4")
    elif type == "iu4":
        nibbles = words.view("u1")[..., None] >> np.array([0, 4]) & 15
        elements = (nibbles - (nibbles & 8) * 2 * is_signed).reshape(len(words), -1)
    elif type == "iu8":
        elements = words.view("i1" if is_signed else "u1")
    else:
        elements = words.view(f"<{type[0]}{BITS[type] // 8}")
    numbers: Lanes = elements.astype(np.float64)
    return numbers


def _rounded(sums: Lanes, type: str, setting: Setting) -> Lanes:
    if type == "i32":
        exact = sums.astype(np.int64)
        return (exact.clip(-(1 << 31), (1 << 31) - 1) if setting.saturates else exact).astype("<i4")
    if type == "bf16":
        unit = np.ldexp(1.0, np.maximum(np.frexp(sums)[1], -125) - 8)
        singles = (np.rint(sums / unit) * unit).astype("<f4")
        halves: Lanes = (singles.view("<u4") >> 16).astype("<u2")
        return halves
    return sums.astype(f"<f{BITS[type] // 8}")


@cache
def _places(matrix: Matrix, setting: Setting) -> tuple[Lanes, Lanes, Lanes]:
    """For A, B and D: where in a wave's row each element is, by block, line and element."""

    def table(place: Callable[..., tuple[int, int]], length: int, in_a_lane: int) -> Lanes:
        shape = (matrix.blocks, matrix.size, length)
        places = (place(*element) for element in product(*map(range, shape)))
        return np.array([lane * in_a_lane + position for lane, position in places]).reshape(shape)

    held_depth = matrix.depth >> matrix.is_sparse
    return (
        table(partial(matrix.place_in_a, setting=setting), held_depth, matrix.a_elements),
        table(partial(matrix.place_in_b, setting=setting), matrix.depth, matrix.b_elements),
        table(matrix.place_in_d, matrix.size, matrix.size**2 * matrix.blocks // matrix.lanes),
    )
