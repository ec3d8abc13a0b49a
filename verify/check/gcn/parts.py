"""What a `Proof` is given. A part can add to what is known or asked, and removes no obligation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.meaning.actions import Action, Transfer
from waveproof.specs.gcn.timing.footprint import Footprint
from waveproof.specs.ir.program import Collective, Kernel
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers, Holds, KernelWitness
from waveproof.verify.check.gcn import launch
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.memory.accesses import Accesses
from waveproof.verify.check.gcn.memory.scratch import Scratch, scratch_setup
from waveproof.verify.check.gcn.memory.segments import Segments
from waveproof.verify.check.gcn.preloading import check_prologue
from waveproof.verify.check.gcn.wave import MaskAnalysis, SingleMasks, Wave
from waveproof.verify.check.refinement.equality import ShapeProver
from waveproof.verify.check.refinement.roots import Roots
from waveproof.verify.check.refinement.source import Route, SourceKernel


class Guide(Protocol):
    """Gives a walk its hints. They are all checked, so a guide need not be right.

    It may look at the lane, which stands at the instruction, but never changes it.
    """

    def begin(self, routes: Sequence[Route]) -> None:
        """A walk starts, and the IR goes one of these ways."""

    def covers(self, lane: Lane, transfer: Transfer, index: int) -> Sequence[Covers]:
        """What the instruction's transfer of this `index` carries out."""

    def results(self, lane: Lane, action: Action) -> Sequence[Holds]:
        """What holds now that the instruction has run."""

    def collective(self, lane: Lane, action: Action) -> Collective | None:
        """What the instruction carried out, if it is at one of `Parts.across_lanes`."""


class WitnessGuide:
    """The `Guide` that reads a witness."""

    def __init__(self, witness: KernelWitness, entry: int) -> None:
        self._witness = witness
        self._entry = entry

    def begin(self, routes: Sequence[Route]) -> None:
        """A witness's hints do not depend on the route."""

    def covers(self, lane: Lane, transfer: Transfer, index: int) -> Sequence[Covers]:
        listed = self._witness.covers.get(lane.address - self._entry, ())
        return [each for each in listed if each.transfer == index]

    def results(self, lane: Lane, action: Action) -> Sequence[Holds]:
        return self._witness.results.get(lane.address - self._entry, ())

    def collective(self, lane: Lane, action: Action) -> Collective | None:
        """A witness names each beforehand, in `covers`."""


class Inference(Protocol):
    """Further rules by which a walk learns what holds of a lane. Unlike a guide, it is trusted."""

    def assume(self, lane: Lane, claims: Sequence[Holds]) -> None:
        """The lane starts from a cut. Add what its claims say beyond what registers hold."""

    def arrive(self, lane: Lane) -> None:
        """The lane ends its path. Prepare it to be held against such claims."""

    def step(self, lane: Lane, inst: Instruction, run: Callable[[], Action]) -> Action:
        """Call `run`, which executes `inst`, and add what else is then known."""

    def stays_in_lockstep(self, use: Footprint) -> bool:
        """Whether the lanes that are active after this write of exec all were before it."""

    def is_impossible(self, lane: Lane, routes: Sequence[Route] | None) -> bool:
        """Whether no work-item gets here, or none that goes one of `routes`."""


@dataclass(frozen=True)
class Parts:
    """The two sides of a proof, and the rules that depend on the kind of code."""

    source: SourceKernel
    code: Code
    guide: Guide
    at_entry: Sequence[Holds]  # what the launch puts in registers
    at_every_cut: Sequence[Holds]  # claims that each cut makes besides its own
    accesses: Accesses
    # The handler of transfers: that of `accesses`, or one that restates some and hands them on.
    carry_out: Callable[[Lane, Instruction, Transfer, Sequence[Covers]], Term]
    masks: MaskAnalysis
    inference: Inference | None = None
    # Headers of loops that are walked through, trip by trip. Only code with no cuts may have any.
    unrolled: frozenset[int] = frozenset()
    # Instructions that move words between lanes, whose statements are left to the guide.
    across_lanes: frozenset[int] = frozenset()
    # Whether a parked lane misses the other lanes at any cut, or only in a loop with a barrier.
    meets_at_every_cut: bool = True
    # Further obligations: instructions that need an active lane, each with the name of its rule,
    # and what is to be shown when all paths have been walked.
    need_a_lane: Mapping[int, str] = field(default_factory=dict)
    final_checks: Sequence[Callable[[Wave], None]] = ()
    # What the VGPRs of a lane that is not active at the entry hold there, and must at the end.
    kept_by_idle_lanes: Sequence[Holds] = ()
    assumptions: Sequence[str] = ()


def kernel_parts(kernel: Kernel, image: CodeObject, witness: KernelWitness) -> Parts:
    """For a compute kernel with a witness. `kernel` is the kernel after its expansions."""
    loaded = image.kernels[kernel.name]
    launch.check_descriptor(kernel, loaded)
    check_prologue(image, loaded)
    layout = launch.check_layout(kernel, image, loaded, witness)
    source = SourceKernel(kernel, witness.steps, layout, ShapeProver(Roots()))
    launch.check_metadata(kernel, loaded, source.inputs_used())
    code, setup = Code(image, loaded, witness), scratch_setup(loaded)
    segments = Segments(code, loaded, source)
    accesses = Accesses(code, source, Scratch(code, source, setup), segments.load)
    return Parts(
        source,
        code,
        WitnessGuide(witness, code.entry),
        at_entry=hsa.entry_registers(loaded.descriptor, code.target),
        at_every_cut=setup or (),
        accesses=accesses,
        carry_out=accesses.carry_out,
        masks=SingleMasks(code),
    )
