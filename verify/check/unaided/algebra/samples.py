"""The values of terms on a few made-up inputs. Terms that agree on all of them may be equal."""

import random
from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np

from waveproof.specs.lemmas.floats import number
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Lanes, function_of, lanes_of
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import FLUSH
from waveproof.verify.check.unaided.algebra.congruence import as_product

_KINDS, _COUNT = 4, 96
TAME = slice(3, None, _KINDS)  # the samples on which indices seldom overflow

Key = tuple[int, bytes]


@lru_cache(maxsize=20_000)
def _drawn(name: str, width: int) -> Lanes:
    """Any bits; edges, so that comparisons come out both ways; moderate floats; and tame values."""
    rng = random.Random(crc32(name.encode(errors="replace")))

    def word(kind: int) -> int:
        if kind == 0:
            return rng.getrandbits(32)
        if kind == 1:
            return rng.choice((0, 0, 1, 2, 3, rng.randrange(40), ones(32)))
        return rng.getrandbits(1) << 31 | rng.randrange(0x3E000000, 0x42000000)

    def value(kind: int) -> int:
        if kind == TAME.start:
            return sum(rng.randrange(100) << low for low in range(0, width, 64))
        return sum(word(kind) << low for low in range(0, width, 32))

    return lanes_of([value(n % _KINDS) & ones(width) for n in range(_COUNT)], width)


class Samples:
    """The values of terms on fixed sample inputs, which have the bits that are `known` of them.

    If it `splits` each FMA into a product and a sum, it does not matter which were fused.
    """

    def __init__(self, known: KnownBits | None = None, *, splits: bool = False) -> None:
        self._known, self._splits = known or KnownBits(), splits
        self._values: dict[Term, Lanes] = {}

    def of(self, term: Term) -> Lanes:
        values = self._values
        if term not in values:
            with np.errstate(all="ignore"):
                for node in postorder((term,), values):
                    values[node] = self._compute(node)
        return values[term]

    def _compute(self, term: Term) -> Lanes:
        if term.op == "var":
            return self._of_root(term)
        if term.op in ("fma", "fmuladd"):
            (x, y, z), mode = term.args, term.value & FLUSH
            product = T.floating("fmul", x, y, mode=mode)
            if z is number(-0.0, term.width):
                return self.of(product)
            if self._splits:
                return self.of(T.floating("fadd", product, z, mode=mode))
        if term.op == "const":
            return lanes_of(term.value, term.width).repeat(_COUNT)
        if term.op in ("fadd", "fldexp") and (product := as_product(term)[0]) is not term:
            return self.of(product)
        if term.op in ("fmin_ieee", "fmax_ieee"):  # whether a NaN was quieted is often left open
            return self.of(T.floating(term.op[:4], *term.args, mode=term.value))
        widths = tuple(arg.width for arg in term.args)
        function = function_of(term.op, term.width, term.value, widths)
        args = [self._values[arg] for arg in term.args]
        if term.op == "fmul":  # so that a sign can move out of a product, even of NaNs
            sign = np.uint64(1 << term.width - 1)
            return function(args[0] & ~sign, args[1] & ~sign) & ~sign | (args[0] ^ args[1]) & sign
        return function(*args)

    def _of_root(self, root: Term) -> Lanes:
        values, (zeros, set_bits) = _drawn(root.name, root.width), self._known.of(root)
        if not (known := zeros | set_bits) or root.width > 64:
            return values
        shift = np.uint64((known & ~(known + 1)).bit_length() % 64)  # so that small values differ
        return values << shift & np.uint64(ones(root.width) ^ zeros) | np.uint64(set_bits)

    def key(self, term: Term, width: int | None = None) -> Key:
        """The same for terms of up to 64 bits whose low `width` bits agree."""
        values = self.of(term).astype(np.uint64, copy=False)
        if width is None or width == term.width:
            return term.width, values.tobytes()
        return width, (values & np.uint64(ones(width))).tobytes()

    def tell_apart(self, a: Term, b: Term, facts: Sequence[Term]) -> bool:
        """Whether the two differ on a sample on which all of `facts` hold."""
        differs = self.of(a) != self.of(b)
        for fact in facts:
            if not differs.any():
                break
            differs &= self.of(fact) != 0
        return bool(differs.any())
