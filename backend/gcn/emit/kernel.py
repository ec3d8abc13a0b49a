"""A finished kernel: its bytes, descriptor, metadata and witness."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from waveproof.backend.gcn.abi.preloading import prologue
from waveproof.backend.gcn.allocate.allocator import Allocation
from waveproof.backend.gcn.analysis import Analysis, require_room
from waveproof.backend.gcn.banks.account import bank_choices
from waveproof.backend.gcn.emit.text import show_kernel_code
from waveproof.backend.gcn.emit.witness import describe_code
from waveproof.backend.gcn.late import branches
from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.abi.descriptor import set_vector_counts
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.timing.hazards import shift_lacks_neighbour
from waveproof.specs.objects.model import BuiltKernel
from waveproof.specs.witness import KernelWitness


@dataclass
class CompiledKernel:
    """A kernel that is ready for the object file. `code` gives its assembly."""

    built: BuiltKernel
    code: Callable[[], str]
    witness: KernelWitness

    def __reduce__(self) -> tuple[object, ...]:
        return CompiledKernel, (self.built, self.code().__str__, self.witness)


def emit_kernel(
    number: int,
    analysis: Analysis,
    allocation: Allocation,
    blocks: list[CodeBlock],
    with_witness: bool,
) -> CompiledKernel:
    function, counts = allocation.function, allocation.counts
    kernel, target, descriptor = analysis.kernel, analysis.target, function.descriptor
    if function.epilogue:
        branches.run_on(blocks)
    blocks[:0] = prologue(descriptor, target, blocks[0])
    binary, starts = branches.assemble(blocks, target)
    descriptor["group_segment_fixed_size"] = analysis.layout.local_size
    descriptor["private_segment_fixed_size"] = (function.scratch_size + 3) & ~3
    if function.scratch_size and target.has(Feature.ARCHITECTED_SCRATCH):
        descriptor["enable_private_segment"] = 1
    descriptor["next_free_sgpr"] = max(descriptor["next_free_sgpr"], counts["s"])
    vgprs = max(descriptor["next_free_vgpr"], counts["v"])
    code = (instruction for block in blocks for instruction in block.instructions)
    vgprs += any(shift_lacks_neighbour(instruction, vgprs, target) for instruction in code)
    set_vector_counts(descriptor, vgprs, counts.get("a", 0))
    metadata = hsa.kernel_metadata(kernel, target, descriptor, analysis.roots)
    require_room(kernel, descriptor, target)
    built = BuiltKernel(kernel.name, binary, descriptor, metadata)
    if function.data_reference:
        here, low, high = (op.instruction.address for op in function.data_reference)
        built.data_references.append((here, low, high))
    offsets, steps = analysis.layout.offsets, analysis.rewriter.steps
    witness = KernelWitness(analysis.expansions, offsets, steps=steps)
    if with_witness:
        describe_code(witness, allocation, starts)
        witness.banks = list(bank_choices(analysis.banks, analysis.decisions, analysis.placed))
    return CompiledKernel(built, partial(show_kernel_code, number, built, blocks, target), witness)


def witness_writer(kernels: list[CompiledKernel]) -> Callable[[int], bytes]:
    """The witness can be packed once the data has its address."""
    from waveproof.specs.witness import stored

    def write(data_address: int) -> bytes:
        for kernel in kernels:
            kernel.witness.data_address = data_address
        return stored.pack({kernel.built.name: kernel.witness for kernel in kernels})

    return write
