"""A kernel's decoded instructions, and the cuts among them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import final

from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import FLAT_SCRATCH, M0, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning import HANDLERS
from waveproof.specs.gcn.timing.events import COUNTERS
from waveproof.specs.gcn.timing.footprint import (
    FIRST_VGPR,
    SCALARS,
    VCC_BITS,
    Footprint,
    register_bits,
)
from waveproof.specs.objects.model import CodeObject, Descriptor, LoadedKernel
from waveproof.specs.witness import Cut, KernelWitness
from waveproof.verify.check.gcn.memory.barriers import require_joined_halves
from waveproof.verify.check.legality.paths import Paths, follow
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.legality.waits import check_waits
from waveproof.verify.check.refinement.failure import Failure, Unprovable

_NEEDED_MODES = {"omod": "ieee_mode", "clamp": "dx10_clamp"}


class CodeGraph:
    """The graph of instructions that a proof walks, in the form that a restating changes.

    `timed` is the graph on which the counters are followed: nothing is known of them after an
    instruction that it lacks, unless that is `inert` and leaves them as they are. `clobbered` are
    VGPRs that may change in a lane that is not active. If the code `is_called`, no counter is known
    to be zero at its entry. After each of `callees`, stores may be pending. Some
    instructions `keep_subnormals` of f32, whatever the kernel's mode.
    """

    def __init__(self, paths: Paths, target: Target) -> None:
        self.paths = self.timed = paths
        self.target = target
        self.handlers = HANDLERS
        self.inert: set[int] = set()
        self.clobbered: set[int] = set()
        self.is_called = False
        self.callees: set[int] = set()
        self.keep_subnormals: set[int] = set()

    @cached_property
    def predecessors(self) -> dict[int, list[int]]:
        return self.paths.predecessors()

    @cached_property
    def idle_after(self) -> dict[int, frozenset[str]]:
        report = Report("", self.target, {})
        timed = check_waits(self.timed, self.target, report, is_called=self.is_called)
        idle = {address: timed.get(address, frozenset()) for address in self.paths.code}
        for address in self.callees:
            idle[address] -= {self.target.chip.isa.counters.vector_store}
        return idle | {
            address: frozenset.intersection(*(idle[each] for each in self.predecessors[address]))
            for address in self.inert
        }


# Changes a graph into one that does the same, and that one lane can be followed through.
Restating = Callable[[CodeGraph], None]


@final
class Code:
    """The machine's side of a proof: the instructions after their `restatings`, and the cuts.

    `spill_vgprs` are those that may change in a lane that is not active. `cell_bits` has those and
    the scalar registers, in the form of a footprint. `offset_table` has the pointers that the
    loader writes outside any variable, counted from the data pointer.
    """

    def __init__(
        self,
        image: CodeObject,
        kernel: LoadedKernel,
        witness: KernelWitness,
        restatings: Iterable[Restating] = (),
    ) -> None:
        self.target = kernel.target
        self.entry = entry = kernel.entry
        self.flush_f32 = kernel.descriptor["float_denorm_mode_32"] == 0
        self.flush_f16_f64 = kernel.descriptor["float_denorm_mode_16_64"] == 0
        self.ieee_mode = bool(kernel.descriptor.get("ieee_mode", True))  # see FIXED_FLOAT_MODE
        self.scratch_size = kernel.descriptor["private_segment_fixed_size"]
        self.data_address = witness.data_address
        self.offset_table = {
            place - witness.data_address: goal - witness.data_address
            for place, goal in image.relocations
            if not any(place in v.place or place + 7 in v.place for v in image.variables.values())
        }
        self.covers = {entry + address: each for address, each in witness.covers.items()}

        self._report = Report(kernel.name, kernel.target, {})
        self._graph = graph = CodeGraph(follow(image, kernel, self._report), kernel.target)
        for finding in self._report.findings:
            raise Failure(finding.rule, finding.message)
        if self.target.chip.isa.barrier.is_split:
            require_joined_halves(graph.paths, self.target)
        for restate in restatings:
            restate(graph)
        self.handlers, self.keep_subnormals = graph.handlers, graph.keep_subnormals
        self.has_calls = graph.paths.calls
        self.uses = graph.paths.code
        self.successors = graph.paths.successors
        self._joins = graph.paths.joins()
        self._set_cuts(witness.cuts)
        self.instructions = {address: use.instruction for address, use in self.uses.items()}
        for use in self.uses.values():
            self._require_modelled(use, kernel.descriptor)
        self.after_getpc = [
            inst.address + inst.size
            for inst in self.instructions.values()
            if inst.name == "s_getpc_b64"
        ]
        self.spill_vgprs = frozenset(
            inst.operands[0].first
            for inst in self.instructions.values()
            if inst.name == "v_writelane_b32" and isinstance(inst.operands[0], Register)
        ).union(graph.clobbered)
        self.cell_bits = SCALARS | sum(1 << FIRST_VGPR + vgpr for vgpr in self.spill_vgprs)

    def with_cuts(self, cuts: Sequence[Cut]) -> Code:
        other = copy(self)
        other._set_cuts(cuts)
        return other

    def _set_cuts(self, cuts: Sequence[Cut]) -> None:
        self.cuts = {self.entry + cut.address: cut for cut in cuts}
        if len(self.cuts) < len(cuts):
            raise Failure("witness", "two cuts have one address")
        self.leaders = self._joins | self.cuts.keys()

    def _require_modelled(self, use: Footprint, descriptor: Descriptor) -> None:
        inst, target = use.instruction, self.target
        for modifier, mode in _NEEDED_MODES.items():
            if (
                inst.modifiers.get(modifier)
                and not descriptor.get(mode, True)
                and has_trait(inst.name, Trait.FLOAT)
            ):
                raise Unprovable(
                    "unmodelled", f"{modifier} is modelled only with {mode}", inst.address
                )
        # Between the SGPRs and m0, only vcc keeps what a kernel puts there.
        special = (1 << M0) - (1 << target.chip.sgprs) & ~VCC_BITS
        if (use.reads | use.writes) & special:
            sources = use.reads & register_bits(inst.operands)
            if target.has(Feature.IDS_IN_TRAP_REGISTERS):
                sources &= ~sum(1 << number for number in hsa.ID_REGISTERS.values())
            settable = 0 if target.has(Feature.ARCHITECTED_SCRATCH) else 3 << FLAT_SCRATCH
            if (sources | use.writes & ~settable) & special:
                message = "a trap temporary, flat_scratch or xnack_mask is no general register"
                raise Unprovable("unmodelled", message, inst.address)

    def cite(self, instruction: Instruction) -> str:
        return self._report.cite(instruction)

    @property
    def predecessors(self) -> dict[int, list[int]]:
        return self._graph.predecessors

    @property
    def idle_after(self) -> dict[int, frozenset[str]]:
        """The counters that are zero just after each instruction, on every path."""
        return self._graph.idle_after

    def idle_before(self, address: int) -> frozenset[str]:
        idle = frozenset() if self._graph.is_called and address == self.entry else COUNTERS
        return idle.intersection(*map(self.idle_after.__getitem__, self.predecessors[address]))
