"""The parts of a proof of GCN code that has no witness."""

from collections.abc import Mapping, Sequence
from functools import partial

from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning.cross_lane import reads_other_lanes
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.lanes import GATHERS, SWAPS
from waveproof.specs.ir.program import Kernel
from waveproof.specs.lemmas.folds import FOREIGN
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import Bits
from waveproof.specs.witness import Cut, Holds, KernelWitness
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.collectives import counts_exec
from waveproof.verify.check.gcn.parts import Guide, Parts
from waveproof.verify.check.gcn.proof import Proof
from waveproof.verify.check.legality.paths import follow
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.unaided.activity import MaskUnions
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.check.unaided.idioms import buffers, meetings
from waveproof.verify.check.unaided.idioms.combining import Combiner
from waveproof.verify.check.unaided.idioms.whole_wave import WaveIdioms
from waveproof.verify.check.unaided.inference import UnaidedInference
from waveproof.verify.check.unaided.promises import id_bounds
from waveproof.verify.check.unaided.reasoning import Reasoning
from waveproof.verify.check.unaided.starts.kernel import KernelStart

# The collectives whose instruction the search can name.
_MOVES = frozenset({*GATHERS, *SWAPS, "push", "read-first", "ballot", "meet"})


def start_of(kernel: Kernel, image: CodeObject) -> KernelStart:
    """A proof imports only its own kind."""
    if kernel.shader:
        from waveproof.verify.check.unaided.starts.shader import ShaderStart

        return ShaderStart(kernel, image)
    if kernel.callee:
        from waveproof.verify.check.unaided.starts.function import FunctionStart

        return FunctionStart(kernel, image)
    return KernelStart(kernel, image)


class Attempt(Reasoning):
    """A goal under one guess at its layout and rewriting, which `witness` holds.

    `bits` is a guess at what is known of some roots. With `trips`, the IR is unrolled so far.
    The cuts and hints are guessed later, for `check`.
    """

    def __init__(
        self, goal: Goal, witness: KernelWitness, trips: int | None, bits: Mapping[Term, Bits]
    ) -> None:
        super().__init__(goal, trips)
        kernel, image = self.kernel, goal.code
        self._start = start = start_of(kernel, image)
        loaded, layout = start.loaded, start.layout(witness)

        if _lacks_barriers(kernel, image):
            kernel = meetings.as_one_wave(kernel)
        self._read(kernel, witness.steps, FOREIGN, layout, bits, loaded.target.wave_size)
        followed = () if self._unrolling and self._unrolling.splits_a_group else _MOVES
        self.source.refuse_lane_operations("in code with no witness", followed)

        self._idioms = WaveIdioms()
        restatings = start.restatings(self.source, self._idioms)
        self._meeting_places: set[int] = set()
        if any(each.name == meetings.MEETING for each in self.source.lane_operations):
            restatings.append(partial(meetings.add_places, self._meeting_places))
        self.code = Code(image, loaded, witness, restatings)
        self.source.roots.inputs |= self.source.roots.of_all(buffers.ROOTS)

    def _stated(self, kernel: Kernel) -> Kernel:
        return self._start.stated(kernel)

    def parts(
        self, guide: Guide, cuts: Sequence[Cut], unrolled: frozenset[int] = frozenset()
    ) -> Parts:
        """Fresh ones, so nothing that an earlier walk found is remembered."""
        source, start, idioms = self.source, self._start, self._idioms
        code = self.code.with_cuts(cuts)
        accesses = start.accesses(code, source, idioms)
        accesses.may_assume_carry = True
        combiner = Combiner(code, source, idioms, accesses)
        bounded = Substitution(source.roots, id_bounds(source.kernel))
        at_entry = start.at_entry(code)
        parts = Parts(
            source,
            code,
            guide,
            at_entry=[Holds(location, bounded(term)) for location, term in at_entry],
            at_every_cut=(),  # each access checks how scratch memory is set up
            accesses=accesses,
            carry_out=combiner.carry_out,
            masks=MaskUnions(code),
            inference=UnaidedInference(self.prover, combiner, code.target),
            unrolled=unrolled,
            across_lanes=self._across_lanes(),
            meets_at_every_cut=False,
            need_a_lane=dict.fromkeys((*idioms.scans, *idioms.steps), "atomic"),
        )
        return start.completed(parts)

    def _across_lanes(self) -> frozenset[int]:
        """An instruction that was restated runs with other lanes than the proof sees."""
        instructions, moves = self.code.instructions, bool(self.source.lane_operations)
        found = {at for at, inst in instructions.items() if moves and reads_other_lanes(inst)}
        found |= {at for at, inst in instructions.items() if has_trait(inst.name, Trait.MATRIX)}
        if any(INTRINSICS[each.name].meaning == "ballot" for each in self.source.lane_operations):
            found |= {at for at, use in self.code.uses.items() if _may_be_ballot(use)}
        return frozenset(found | self._meeting_places) - self._idioms.restated

    def check(
        self, guide: Guide, cuts: Sequence[Cut], unrolled: frozenset[int] = frozenset()
    ) -> None:
        """Settles the goal if the code is right, and otherwise raises `Failure`."""
        proof = Proof(self.parts(guide, cuts, unrolled))
        self.shown_from = proof.shown_from
        proof.check()
        self._conclude(cuts, proof.assumptions(), proof.counts())


def _lacks_barriers(kernel: Kernel, image: CodeObject) -> bool:
    """Whether a group is one wave, and the code has left out the barriers for that reason."""
    loaded = image.kernels[kernel.name]
    if kernel.max_group_size > loaded.target.wave_size or kernel.callee:
        return False
    return not follow(image, loaded, Report("", loaded.target, {})).of_kind(F.BARRIER)


def _may_be_ballot(use: F.Footprint) -> bool:
    """A comparison, scalar logic on exec, or a count of its bits."""
    if counts_exec(use.instruction):
        return True
    sources = use.kinds & F.VALU or (use.kinds & F.SALU and use.reads & F.EXEC_BITS)
    return bool(sources and use.writes & F.SCALARS) and not use.writes & (F.EXEC_BITS | F.VECTORS)
