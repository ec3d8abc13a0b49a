"""Guessing the bits that phis, and words read from the first lane, always have."""

from itertools import count

from waveproof.specs.ir.program import Kernel
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.known_bits import Bits, KnownBits
from waveproof.verify.check.refinement.roots import Roots
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner
from waveproof.verify.check.unaided.root_bits import Copy, copies, lane_bits

_PATIENCE = 3  # rounds, after which a value's high bits are given up all at once
_SMALL_TEST = 30  # nodes


def guess_bits(kernel: Kernel, wave_size: int) -> dict[Term, Bits]:
    """What holds on the ways into each loop is weakened, until every copy keeps it."""
    found, every = lane_bits(wave_size), list(copies(kernel))
    for copy in (each for each in every if not each.goes_back):
        new = KnownBits(found).of(copy.value) if copy.value.depth < _SMALL_TEST else (0, 0)
        found[copy.root] = _both(new, found.get(copy.root, new))
    for rounds in count():
        before, known = dict(found), KnownBits(found)
        for copy in (each for each in every if any(found.get(each.root, ()))):
            found[copy.root] = _kept(copy, found, known, rounds >= _PATIENCE)
        if found == before:
            break
    return {root: bits for root, bits in found.items() if any(bits)}


def _kept(copy: Copy, found: dict[Term, Bits], known: KnownBits, is_hasty: bool) -> Bits:
    """A counter stays below the constants that it is tested against, or is not negative."""
    plain = _both(old := found[copy.root], known.of(copy.value))
    if plain == old or not copy.goes_back:
        return plain
    fixed, width = plain[0] | plain[1], copy.root.width
    low = _both(plain, (fixed & ~(fixed + 1),) * 2)
    test = postorder([copy.test])
    if copy.root in test and len(test) < _SMALL_TEST:
        limit = max((t.value for t in test if t.op == "const" and t.width > 1), default=1)
        for length in (limit.bit_length(), limit.bit_length() + 1, width - 1):
            high = ones(width) >> length << length
            if high and not high & ~old[0]:
                bits = low[0] | high, low[1] & ~high
                if copy.keeps(bits, _prover(found | {copy.root: bits})):
                    return bits
        return low
    return low if is_hasty else plain


def _prover(bits: dict[Term, Bits]) -> Reasoner:
    return Reasoner(Roots(), has_fast_math=False, root_bits=bits)


def _both(a: Bits, b: Bits) -> Bits:
    return a[0] & b[0], a[1] & b[1]
