"""The values of terms on a few made-up inputs. Terms that agree on all of them may be equal."""

import random
from zlib import crc32

import numpy as np

from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Lanes, function_of, lanes_of
from waveproof.specs.terms.folding import ones, signed

_COUNT = 48


def _drawn(root: Term) -> list[int]:
    """A third are small, so that comparisons come out both ways, and a third moderate floats."""
    rng = random.Random(crc32(root.name.encode(errors="replace")))

    def word(kind: int) -> int:
        if kind == 0:
            return rng.getrandbits(32)
        if kind == 1:
            return rng.choice((0, 0, 1, 2, 3, rng.randrange(40), ones(32)))
        return rng.getrandbits(1) << 31 | rng.randrange(0x3E000000, 0x42000000)

    return [sum(word(n % 3) << low for low in range(0, root.width, 32)) for n in range(_COUNT)]


class Samples:
    def __init__(self) -> None:
        self._values: dict[Term, Lanes] = {}

    def of(self, term: Term) -> Lanes:
        values = self._values
        if term not in values:
            with np.errstate(all="ignore"):
                for node in postorder((term,), values):
                    values[node] = self._compute(node)
        return values[term]

    def _compute(self, term: Term) -> Lanes:
        if not term.args:
            drawn = _drawn(term) if term.op == "var" else [term.value] * _COUNT
            return lanes_of([value & ones(term.width) for value in drawn], term.width)
        widths = tuple(arg.width for arg in term.args)
        function = function_of(term.op, term.width, term.value, widths)
        return function(*map(self._values.__getitem__, term.args))

    def key(self, term: Term, width: int | None = None) -> tuple[int, bytes]:
        """The same for terms of up to 64 bits whose low `width` bits agree."""
        width = width or term.width
        return width, (self.of(term).astype(np.uint64) & np.uint64(ones(width))).tobytes()

    def distance(self, first: Term, second: Term) -> int | None:
        """`first` less `second`, if that is the same on all samples."""
        gaps = (self.of(first) - self.of(second)) & np.uint64(ones(first.width))
        gap = int(gaps[0])
        return signed(gap, first.width) if (gaps == gap).all() else None
