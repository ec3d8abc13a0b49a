"""What a proof with no witness has on any chip: the IR's side, its prover, and its conclusion."""

from collections.abc import Iterator, Mapping, Sequence

from waveproof.specs.assumptions import assumption
from waveproof.specs.ir.program import Kernel, terms_of
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import Bits
from waveproof.specs.terms.operations import OPEN
from waveproof.specs.witness import Cut, Location, Step
from waveproof.verify.check.refinement.failure import Failure, WrongValue
from waveproof.verify.check.refinement.layout import MemoryLayout
from waveproof.verify.check.refinement.roots import Roots, Substitution
from waveproof.verify.check.refinement.source import SourceKernel
from waveproof.verify.check.unaided.algebra import floats, reals
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.check.unaided.promises import Promises, apart
from waveproof.verify.check.unaided.root_bits import checked_bits

# What a cut gives for this place holds whenever a lane is there.
INVARIANT = Location("mask", 256)


class Reasoning:
    """A goal under some guesses. With `trips`, its IR is unrolled so far, and is then `kernel`."""

    source: SourceKernel
    prover: Reasoner

    def __init__(self, goal: Goal, trips: int | None) -> None:
        self._goal, self._shape_assumes = goal, goal.assumed
        self._unrolling = None if trips is None else goal.unrolled(trips)
        self.kernel = self._unrolling.kernel if self._unrolling else goal.kernel
        self.shown_from: list[int] = []  # the blocks from which all paths hold, for a message

    def _stated(self, kernel: Kernel) -> Kernel:
        """The IR, with no promises, in the form that the code is held against."""
        return kernel

    def _read(
        self,
        kernel: Kernel,
        steps: Mapping[Term, Step],
        lemmas: Mapping[str, Lemma],
        layout: MemoryLayout,
        bits: Mapping[Term, Bits],
        wave_size: int,
    ) -> None:
        """`bits` is a guess at what is known of some roots."""
        if any(old.op == "fmuladd" and old.value & OPEN for old in steps):
            # Its addend could take the leave to be fused elsewhere.
            raise Failure("witness", "only the prover settles a sum that may be fused")
        (plain, promised), roots = apart(kernel), Roots()
        terms = terms_of(plain)
        self.prover = Reasoner(
            roots,
            has_fast_math=any(map(reals.is_fast, terms)),
            may_choose=any(map(floats.is_open, terms)),
            root_bits=checked_bits(kernel, bits, wave_size),
        )
        # A step of rewriting must hold exactly, or it could hand out a permission.
        self._exact = exact = Reasoner(roots, has_fast_math=False)
        exact.counts = self.prover.counts
        promises = Promises(promised, self.prover)
        self.source = SourceKernel(
            self._stated(plain), steps, layout, self.prover, exact, promises, lemmas
        )

    def _conclude(
        self, cuts: Sequence[Cut], assumptions: Sequence[str], counts: Mapping[str, int]
    ) -> None:
        """Every path between the `cuts` has been shown."""
        if twice := self.prover.second_result(self._restatings(cuts), self._exact):
            raise WrongValue("value", f"the code may give {twice} two different results")
        settled = self.prover.counts
        applies = {
            assumption("reals"): settled["fast-math equalities"],
            assumption("quiet-extremes"): settled["unquieted extremes"],
            assumption("triton-fuses"): settled["fused sums"] and self._goal.is_tritons,
        }
        assumed = (*assumptions, *filter(applies.get, applies), *self._shape_assumes)
        self._goal.conclude(self._unrolling, assumed, counts)

    def _restatings(self, cuts: Sequence[Cut]) -> Iterator[Substitution]:
        """A route names a value by what its phis get, and a later route by the phis."""
        source, blocks = self.source, {cut.block for cut in cuts}
        later = (route for block in sorted(blocks) for route in source.routes(block, blocks))
        for route in (*source.entry_routes(blocks), *later):
            yield from (route.inner, route.on_arrival)
