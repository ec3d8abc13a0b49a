"""A GCN or RDNA kernel, for display."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from waveproof._report.view import Figures, KernelView, Row
from waveproof.backend.gcn.schedule.occupancy import waves_per_simd
from waveproof.specs.errors import Error
from waveproof.specs.gcn.abi.descriptor import reserved_sgprs
from waveproof.specs.gcn.abi.pal_stages import Pipeline
from waveproof.specs.gcn.encoding import syntax
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint
from waveproof.specs.ir.program import Kernel, Space
from waveproof.specs.objects.elf import round_up
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import signed
from waveproof.specs.witness import KernelWitness, Location
from waveproof.verify.check.refinement.layout import MemoryLayout

_HINTS = ("s_delay_alu", "s_clause", "s_code_end")
_NO_SUCCESSOR = ("s_branch", "s_endpgm", "s_setpc_b64")
_UNITS = {"valu": "vector", "salu": "scalar", "control": "control"}
_SIMDS = 4  # that share one LDS
_WAVES_BY_SGPRS = ((80, 10), (88, 9), (100, 8))  # on gfx9, where more allow 7


@dataclass(kw_only=True)
class _GcnView(KernelView):
    target: Target

    def place(self, location: Location, address: int) -> tuple[str, str]:
        kind, number = location
        if kind in ("lane", "lane_mask"):
            return "SGPR spill", f"v{number // 64} lane {number % 64}"
        if kind == "mask":
            return "mask", self._name(Register("s", number, self.target.mask_size))
        if kind in ("v", "s"):
            return f"{kind.upper()}GPR", self._name(Register(kind, number))
        return ("SCC", "scc") if kind == "scc" else ("scratch", f"byte {number}")

    def subject(self, kernel: Kernel, witness: KernelWitness) -> tuple[Kernel, dict[Term, Term]]:
        from waveproof.verify.check.refinement.source import (
            expanded,  # slow to import, for --stats alone
        )

        kernel, _ = expanded(kernel, witness.expansions)
        return kernel, MemoryLayout(kernel, witness.layout, dict.fromkeys(Space, 1 << 32)).bindings

    def _name(self, register: Register) -> str:
        return syntax.show_register(register, self.target.chip.isa)


def _instructions(code: CodeObject, kernel: LoadedKernel) -> Iterator[Instruction]:
    """A word that is no instruction comes with no name."""
    address = kernel.entry
    while address < kernel.entry + kernel.size:
        try:
            instruction = decode(code.image, address, kernel.target)
        except Error:
            instruction = Instruction("", address=address, size=4)
        yield instruction
        address += instruction.size


def _jump_target(instruction: Instruction) -> int | None:
    if not has_trait(instruction.name, Trait.JUMP | Trait.BRANCH):
        return None
    words = signed(footprint.immediate(instruction) & 0xFFFF, 16)
    return instruction.address + instruction.size + 4 * words


def _occupancy(kernel: LoadedKernel, vgprs: int, sgprs: int) -> tuple[int, str]:
    """The waves that a SIMD can hold, and what allows no more."""
    target, descriptor = kernel.target, kernel.descriptor
    limits = {"": target.chip.max_waves, "VGPRs": waves_per_simd(vgprs, target)}
    if target.has(Feature.ALLOCATED_SGPRS):
        limits["SGPRs"] = next((waves for most, waves in _WAVES_BY_SGPRS if sgprs <= most), 7)
    if lds := descriptor.get("group_segment_fixed_size"):
        pool, unit = (128 << 10, 1024) if target.has(Feature.WGP_MODE) else (64 << 10, 512)
        group_size = kernel.metadata.get(".max_flat_workgroup_size", 1024)
        waves = pool // round_up(lds, unit) * -(-group_size // target.wave_size)
        limits["LDS"] = max(waves // _SIMDS, 1)
    cause = min(limits, key=limits.__getitem__)
    return limits[cause], cause


def _with_resources(code: CodeObject, kernel: LoadedKernel) -> LoadedKernel:
    """A shader's are in the PAL note, where the count of SGPRs includes the reserved ones."""
    pipeline = Pipeline(code.metadata)
    for stage in pipeline.stages_of(kernel.name, is_alone=len(code.kernels) == 1):
        launch = pipeline.launch(stage, kernel.target) or {}
        counts = {".sgpr_count": launch.get("next_free_sgpr", 0)}
        return replace(kernel, descriptor=launch, metadata=counts)
    return kernel


def _figures(kernel: LoadedKernel, code: list[Instruction]) -> Figures:
    descriptor, metadata, target = kernel.descriptor, kernel.metadata, kernel.target
    counted = [i for i in code if i.name and i.name not in _HINTS]
    units = Counter(_UNITS.get(opcodes.opcode_of(i, target).unit, "memory") for i in counted)
    vgprs = metadata.get(".vgpr_count", descriptor.get("next_free_vgpr", 0))
    allocated = descriptor.get("next_free_sgpr", 0) + reserved_sgprs(descriptor, target)
    sgprs = metadata.get(".sgpr_count", allocated)
    waves, cause = _occupancy(kernel, vgprs, sgprs)
    values = {
        "bytes": kernel.size,
        "instructions": len(counted),
        **{unit: units[unit] for unit in ("vector", "scalar", "memory")},
        "vgprs": vgprs,
        "sgprs": sgprs,
        "lds": descriptor.get("group_segment_fixed_size", 0),
        "scratch": descriptor.get("private_segment_fixed_size", 0),
        "waves": waves,
    }
    return Figures(values, cause)


def view(code: CodeObject, name: str) -> KernelView:
    kernel = code.kernels[name]
    target = kernel.target
    instructions = list(_instructions(code, kernel))
    numbers = {instruction.address: n for n, instruction in enumerate(instructions)}
    jumps = set(map(_jump_target, instructions))
    reached = [address for address in numbers if address in jumps]
    labels: dict[int | None, str] = {address: f".L{n}" for n, address in enumerate(reached)}
    rows = []
    for instruction in instructions:
        extent = range(instruction.address, instruction.address + instruction.size)
        row = Row(extent, "", label=labels.get(extent.start, ""))
        jump = _jump_target(instruction)
        if instruction.name:
            use = opcodes.footprint_of(instruction, target)
            row.text = syntax.show(instruction, target, labels.get(jump))
            row.reads, row.writes = use.reads & ~footprint.EXEC_BITS, use.writes
        else:
            row.text = f".long 0x{code.image[extent.start : extent.stop][::-1].hex()}"
        following = (jump, None if instruction.name in _NO_SUCCESSOR else extent.stop)
        row.successors = tuple(numbers[to] for to in following if to is not None and to in numbers)
        rows.append(row)
    return _GcnView(
        rows,
        kernel.entry,
        _figures(_with_resources(code, kernel), instructions),
        {"VGPRs": footprint.VECTORS, "SGPRs": footprint.SCALARS},
        [(count, waves_per_simd(count, target)) for count in range(257)],
        target=target,
    )
