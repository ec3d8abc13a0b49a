"""The arithmetic of a matrix operation, for the simulator and the interpreter alike.

Floats are summed as doubles and rounded once, with subnormals kept. A chip rounds on the way, so
the last bits of a sum that is not exact may differ there.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product

import numpy as np

from waveproof.specs.gcn.isa.matrix import LANES, Matrix
from waveproof.specs.terms.evaluate import Lanes


def multiply(matrix: Matrix, words: Sequence[Lanes], modifiers: Sequence[int]) -> list[Lanes]:
    """The words of D from those of A, B and C. Each has a value for every lane of some waves."""
    table = np.stack(words, axis=-1).astype("<u4").reshape(-1, LANES, len(words))
    a, b, c = np.split(table, [matrix.input_words, 2 * matrix.input_words], axis=-1)
    in_a, in_b, in_d = _places(matrix, *modifiers)
    with np.errstate(all="ignore"):
        left, right = _numbers(a, matrix.input)[:, *in_a], _numbers(b, matrix.input)[:, *in_b]
        sums = _numbers(c, matrix.output)
        sums[:, *in_d] += np.einsum("wbik,wbjk->wbij", left, right)
        result = sums.astype("<f4" if matrix.output == "f32" else "<i4").view("<u4")
    return [word.reshape(words[0].shape) for word in np.moveaxis(result.astype(np.uint64), -1, 0)]


def _numbers(words: Lanes, type: str) -> Lanes:
    words = np.ascontiguousarray(words)
    if type == "bf16":
        return _numbers(words.view("<u2").astype("<u4") << 16, "f32")
    elements = words.view(f"<{type[0]}{int(type[1:]) // 8}")
    return elements.astype(np.float64 if type[0] == "f" else np.int64)


@cache
def _places(matrix: Matrix, cbsz: int, abid: int, blgp: int) -> tuple[Lanes, Lanes, Lanes]:
    """For A, B and D: an array of lanes and one of positions, each by block, line and element."""

    def table(place: Callable[[int, int, int], tuple[int, int]], length: int) -> Lanes:
        shape = (matrix.blocks, matrix.size, length)
        places = [place(*element) for element in product(*map(range, shape))]
        return np.array(places).T.reshape(2, *shape)

    return (
        table(partial(matrix.place_in_a, cbsz=cbsz, abid=abid), matrix.depth),
        table(partial(matrix.place_in_b, blgp=blgp), matrix.depth),
        table(matrix.place_in_d, matrix.size),
    )
