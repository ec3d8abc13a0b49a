"""The bits that a phi, or a word read from the first lane, has in every work-item and trip.

Compilers know them too, and so turn sums into ors, drop masks and widen counters. They hold by
induction on time, if each value that is copied into such a root has them whenever all roots do.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from waveproof.specs.ir.inputs import LANE_ID
from waveproof.specs.ir.program import Collective, Kernel, Require
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import Bits
from waveproof.verify.check.refinement.facts import NO_FACTS
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.roots import Roots
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner


class Copy(NamedTuple):
    """`value` goes into `root`. It is then known that `test` and the `promises` hold."""

    root: Term
    value: Term
    goes_back: bool = False
    test: Term = T.TRUE
    promises: tuple[Term, ...] = ()

    def keeps(self, bits: Bits, prover: Reasoner) -> bool:
        zeros, ones = prover.known.of(self.value)
        if not (bits[0] & ~zeros or bits[1] & ~ones):
            return True
        facts = NO_FACTS.also(self.test, prover.promise(self.promises))
        return prover.holds(T.eq(T.and_(self.value, bits[0] | bits[1]), bits[1]), facts)


def copies(kernel: Kernel) -> Iterator[Copy]:
    for number, block in enumerate(kernel.blocks):
        for each in (s for s in block.statements if isinstance(s, Collective)):
            if each.name == "amdgcn.readfirstlane":
                yield Copy(each.results[0], each.args[0])
        promises = tuple(s.condition for s in block.statements if isinstance(s, Require))
        for way, target in enumerate(block.successors):
            test = T.xor(block.condition, way) if block.condition else T.TRUE
            for phi in kernel.blocks[target].phis:
                yield Copy(phi.result, phi.incoming[number], target <= number, test, promises)


def lane_bits(wave_size: int) -> dict[Term, Bits]:
    return {LANE_ID: (64 - wave_size, 0)}


def checked_bits(kernel: Kernel, guess: Mapping[Term, Bits], wave_size: int) -> dict[Term, Bits]:
    """Of the roots that something is copied into. Nothing is believed of any other."""
    claimed = [copy for copy in copies(kernel) if copy.root in guess]
    bits = {copy.root: guess[copy.root] for copy in claimed} | lane_bits(wave_size)
    prover = Reasoner(Roots(), has_fast_math=False, root_bits=bits)
    for copy in claimed:
        zeros, ones = bits[copy.root]
        if (
            zeros & ones
            or (zeros | ones) >> copy.root.width
            or not copy.keeps((zeros, ones), prover)
        ):
            raise Failure(
                "witness", f"{copy.root} was not shown to have the bits that were guessed"
            )
    return bits
