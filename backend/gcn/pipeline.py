"""The GCN and RDNA backend, from kernels to a code object."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from waveproof.backend.driving import Options, Spread
from waveproof.backend.gcn.allocate.allocator import schedule_and_allocate
from waveproof.backend.gcn.allocate.physical import to_registers
from waveproof.backend.gcn.emit.text import show_code, show_kernel_code
from waveproof.backend.gcn.late import branches, dual, hazards, hints, waits
from waveproof.backend.gcn.mir import machine
from waveproof.backend.gcn.mir.liveness import Liveness
from waveproof.backend.gcn.schedule.occupancy import accumulator_limit, vgpr_limit
from waveproof.backend.gcn.select import inline_assembly
from waveproof.backend.gcn.select.lowering import Analysis, Lowering
from waveproof.specs.errors import Unsupported
from waveproof.specs.expansions.catalog import EXPANSIONS
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.abi.descriptor import set_vector_counts
from waveproof.specs.gcn.isa import limits
from waveproof.specs.gcn.isa.atomics import least_remote_scope
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir.program import Kernel, Module
from waveproof.specs.objects.model import BuiltKernel, Descriptor, Variable
from waveproof.specs.witness import KernelWitness

OPTIONAL_PASSES = (
    *("merge-accesses", "pack-floats", "drop-skips", "schedule", "coalesce", "short-forms"),
    *("tidy-branches", "dual-issue", "clause-hints", "delay-hints"),
)


@dataclass
class CompiledKernel:
    built: BuiltKernel
    code: Callable[[], str]
    witness: KernelWitness

    def __reduce__(self) -> tuple[object, ...]:
        return CompiledKernel, (self.built, self.code().__str__, self.witness)


def compile_kernels(
    module: Module,
    targets: Sequence[Target],
    variables: Mapping[str, Variable],
    lower: Callable[[Analysis, bool, Options], Lowering],
    options: Options,
    spread: Spread,
) -> list[CompiledKernel]:
    options.require_optional(OPTIONAL_PASSES)
    work = partial(compile_kernel, variables, options, lower)
    return list(spread(work, list(enumerate(zip(module.kernels, targets, strict=True)))))


def witness_writer(kernels: list[CompiledKernel]) -> Callable[[int], bytes]:
    """The witness can be packed once the data has its address."""
    from waveproof.specs.witness import stored

    def write(data_address: int) -> bytes:
        for kernel in kernels:
            kernel.witness.data_address = data_address
        return stored.pack({kernel.built.name: kernel.witness for kernel in kernels})

    return write


def _expand(kernel: Kernel, target: Target) -> tuple[Kernel, tuple[str, ...]]:
    names = ["flat-atomics", "private-atomics", "atomic-loops"]
    names.append(f"remote-atomics-{least_remote_scope(target).name.lower()}")
    names += ["aligned-accesses"] * (not hsa.allows_unaligned(kernel, target))
    applied = []
    for name in names:
        expanded = EXPANSIONS[name].apply(kernel)
        if expanded is not kernel:
            kernel = expanded
            applied.append(name)
    return kernel, tuple(applied)


def _require_room(kernel: Kernel, descriptor: Descriptor, target: Target) -> None:
    for _, message in limits.excesses(descriptor, kernel.max_group_size, target):
        raise Unsupported(f"kernel {kernel.name}: {message}")


def compile_kernel(
    variables: Mapping[str, Variable],
    options: Options,
    lower: Callable[[Analysis, bool, Options], Lowering],
    numbered: tuple[int, tuple[Kernel, Target]],
) -> CompiledKernel:
    number, (source, target) = numbered
    with_witness, after = options.with_witness, options.after
    kernel, expansions = _expand(source, target)
    analysis = Analysis(kernel, target, variables)
    _require_room(kernel, {"group_segment_fixed_size": analysis.layout.local_size}, target)
    after("rewrite", lambda: analysis.graph.show())
    # Spills show only after allocation, and on some chips scratch memory changes the entry.
    for uses_scratch in (analysis.layout.private_size > 0, True):
        lowering = lower(analysis, uses_scratch, options)
        function, limit = lowering.function, vgpr_limit(kernel, target) - lowering.reserved_vgprs
        function.spare_accumulators = accumulator_limit(kernel, target)
        after("select", lambda: machine.show(function))  # noqa: B023
        liveness = Liveness(function)
        needs = liveness.lane_needs() if with_witness else {}
        allocation = schedule_and_allocate(function, liveness, analysis.aliasing, limit, options)
        after("schedule", lambda: machine.show(function))  # noqa: B023
        if uses_scratch or not function.scratch_size or target.has(Feature.ARCHITECTED_SCRATCH):
            break

    lowering.settle(allocation)
    code = to_registers(function, allocation.registers, options.runs("short-forms"))
    bodies = {
        b: listed for b, listed in code.items() if b.source is not None and listed.instructions
    }
    blocks = list(code.values())
    if options.runs("tidy-branches"):
        blocks = branches.tidy_branches(blocks, set(bodies.values()))
    inline_assembly.expand(function, blocks)
    after("allocate", lambda: show_code(blocks, target))
    if options.runs("dual-issue"):
        dual.pair_instructions(blocks, target)
    waits.insert_waits(blocks, target, {id(op.instruction) for op in lowering.memory.clobberable})
    after("waits", lambda: show_code(blocks, target))
    hazards.fix_hazards(blocks, target)
    hints.add_hints(blocks, target, options.runs("clause-hints"), options.runs("delay-hints"))
    after("hazards", lambda: show_code(blocks, target))
    lowering.finish(blocks)
    binary, starts = branches.assemble(blocks, target)

    layout, descriptor = analysis.layout, lowering.descriptor
    descriptor["group_segment_fixed_size"] = layout.local_size
    descriptor["private_segment_fixed_size"] = (function.scratch_size + 3) & ~3
    if function.scratch_size and target.has(Feature.ARCHITECTED_SCRATCH):
        descriptor["enable_private_segment"] = 1
    counts = allocation.counts
    descriptor["next_free_sgpr"] = max(descriptor["next_free_sgpr"], counts["s"])
    vgprs = max(descriptor["next_free_vgpr"], counts["v"])
    set_vector_counts(descriptor, vgprs, counts.get("a", 0))
    metadata = hsa.kernel_metadata(kernel, target, descriptor, analysis.roots)
    _require_room(kernel, descriptor, target)
    built = BuiltKernel(kernel.name, binary, descriptor, metadata)
    if lowering.data_reference:
        here, low, high = (op.instruction.address for op in lowering.data_reference)
        built.data_references.append((here, low, high))
    witness = KernelWitness(expansions, layout.offsets, steps=analysis.rewriter.steps)
    if with_witness:
        from waveproof.backend.gcn.emit.witness import describe_code

        describe_code(witness, function, allocation, needs, bodies, starts)
    after("emit", lambda: show_code(blocks, target))
    return CompiledKernel(built, partial(show_kernel_code, number, built, blocks, target), witness)
