"""A kernel's decoded instructions, and the cuts among them."""

from functools import cached_property

from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import FLAT_SCRATCH, M0, Instruction, Register
from waveproof.specs.gcn.meaning import HANDLERS
from waveproof.specs.gcn.timing.footprint import (
    FIRST_VGPR,
    SCALARS,
    VCC_BITS,
    Footprint,
    register_bits,
)
from waveproof.specs.objects.model import CodeObject, Descriptor, LoadedKernel
from waveproof.specs.witness import KernelWitness
from waveproof.verify.check.legality.paths import Paths, follow
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.legality.waits import check_waits
from waveproof.verify.check.refinement.failure import Failure

_NEEDED_MODES = {"omod": "ieee_mode", "clamp": "dx10_clamp"}


class Code:
    """`spill_vgprs` are those of which some instruction writes a single lane.

    `cell_bits` has those and the scalar registers, in the form of a footprint. `offset_table` has
    the pointers that the loader writes outside any variable, counted from the data pointer.
    """

    def __init__(self, image: CodeObject, kernel: LoadedKernel, witness: KernelWitness) -> None:
        self.target = kernel.target
        self.handlers = HANDLERS
        self.entry = entry = kernel.entry
        self.flush_f32 = kernel.descriptor["float_denorm_mode_32"] == 0
        self.flush_f16_f64 = kernel.descriptor["float_denorm_mode_16_64"] == 0
        self.ieee_mode = bool(kernel.descriptor["ieee_mode"])
        self.scratch_size = kernel.descriptor["private_segment_fixed_size"]
        self.data_address = witness.data_address
        self.offset_table = {
            place - witness.data_address: goal - witness.data_address
            for place, goal in image.relocations
            if not any(place in v.place or place + 7 in v.place for v in image.variables.values())
        }
        self.covers = {entry + address: each for address, each in witness.covers.items()}
        self.cuts = {entry + cut.address: cut for cut in witness.cuts}

        self._report = Report(kernel.name, kernel.target, {})
        self._paths = self._follow(image, kernel)
        for finding in self._report.findings:
            raise Failure(finding.rule, finding.message)
        self.has_calls = self._paths.calls
        self.uses = self._paths.code
        self.successors = self._paths.successors
        self.leaders = self._paths.joins() | self.cuts.keys()
        self.instructions = {address: use.instruction for address, use in self.uses.items()}
        for use in self.uses.values():
            self._require_modelled(use, kernel.descriptor)
        self.spill_vgprs = frozenset(
            inst.operands[0].first
            for inst in self.instructions.values()
            if inst.name == "v_writelane_b32" and isinstance(inst.operands[0], Register)
        )
        self.cell_bits = SCALARS | sum(1 << FIRST_VGPR + vgpr for vgpr in self.spill_vgprs)

    def _follow(self, image: CodeObject, kernel: LoadedKernel) -> Paths:
        return follow(image, kernel, self._report)

    def _require_modelled(self, use: Footprint, descriptor: Descriptor) -> None:
        inst, target = use.instruction, self.target
        for modifier, mode in _NEEDED_MODES.items():
            if inst.modifiers.get(modifier) and not descriptor[mode] and "_f" in inst.name:
                raise Failure(
                    "unmodelled", f"{modifier} is modelled only with {mode}", inst.address
                )
        # Between the SGPRs and m0, only vcc keeps what a kernel puts there.
        special = (1 << M0) - (1 << target.chip.sgprs) & ~VCC_BITS
        if (use.reads | use.writes) & special:
            sources = use.reads & register_bits(inst.operands)
            settable = 0 if target.has(Feature.ARCHITECTED_SCRATCH) else 3 << FLAT_SCRATCH
            if (sources | use.writes & ~settable) & special:
                message = "a trap temporary, flat_scratch or xnack_mask is no general register"
                raise Failure("unmodelled", message, inst.address)

    def cite(self, instruction: Instruction) -> str:
        return self._report.cite(instruction)

    @cached_property
    def idle_after(self) -> dict[int, frozenset[str]]:
        """The counters that are zero just after each instruction, on every path."""
        return check_waits(self._paths, self.target, Report("", self.target, {}))

    def idle_before(self, address: int) -> frozenset[str]:
        idle = frozenset({"vmcnt", "lgkmcnt", "vscnt"})
        return idle.intersection(*map(self.idle_after.__getitem__, self._predecessors[address]))

    @cached_property
    def _predecessors(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {address: [] for address in self.successors}
        for address, following in self.successors.items():
            for successor in following:
                found[successor].append(address)
        return found
