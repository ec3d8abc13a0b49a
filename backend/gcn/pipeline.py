"""The stages of the GCN and RDNA backend, in order."""

from collections.abc import Mapping, Sequence
from functools import partial

from waveproof.backend.driving import Options, Spread
from waveproof.backend.gcn.abi.entry import Convention
from waveproof.backend.gcn.allocate.allocator import Allocation, allocate, with_scratch_if_needed
from waveproof.backend.gcn.allocate.physical import to_registers
from waveproof.backend.gcn.analysis import Analysis
from waveproof.backend.gcn.banks.account import show_banks
from waveproof.backend.gcn.emit.kernel import CompiledKernel, emit_kernel
from waveproof.backend.gcn.emit.text import observe, show_code
from waveproof.backend.gcn.late import branches, dual, hazards, hints, waits
from waveproof.backend.gcn.schedule.scheduler import schedule
from waveproof.backend.gcn.select import inline_assembly
from waveproof.backend.gcn.select.lowering import select
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.ir.program import Kernel
from waveproof.specs.objects.model import Variable

OPTIONAL_PASSES = (
    *("merge-accesses", "pack-floats", "drop-skips", "schedule", "coalesce", "short-forms"),
    *("choose-banks", "fold-dpp", "tidy-branches", "dual-issue", "clause-hints", "delay-hints"),
)


def compile_kernels(
    kernels: Sequence[Kernel],
    targets: Sequence[Target],
    variables: Mapping[str, Variable],
    convention: Convention,
    options: Options,
    spread: Spread,
) -> list[CompiledKernel]:
    """`targets` has one for each kernel. They differ in CU mode at most."""
    options.require_optional(OPTIONAL_PASSES)
    work = partial(_compile, variables, convention, options)
    return list(spread(work, list(enumerate(zip(kernels, targets, strict=True)))))


def _compile(
    variables: Mapping[str, Variable],
    convention: Convention,
    options: Options,
    numbered: tuple[int, tuple[Kernel, Target]],
) -> CompiledKernel:
    number, (kernel, target) = numbered
    after, runs = options.after, options.runs
    analysis = Analysis(kernel, target, variables, runs("choose-banks"))
    after("rewrite", analysis.graph.show)
    analysis.map_banks()
    after("banks", partial(show_banks, analysis.banks, analysis.decisions))

    def select_and_allocate(uses_scratch: bool) -> Allocation:
        function = select(analysis, convention, uses_scratch, options)
        observe(options, "select", function)
        scheduler = schedule(function, runs("schedule"))
        observe(options, "schedule", function)
        allocation = allocate(function, scheduler, runs("coalesce"))
        scheduler.release()
        observe(options, "allocate", function, allocation.registers)
        return allocation

    allocation = with_scratch_if_needed(select_and_allocate, analysis.layout.private_size > 0)
    blocks = to_registers(allocation.function, allocation.registers, runs("short-forms"))
    if runs("tidy-branches"):
        blocks = branches.tidy_branches(blocks)
    inline_assembly.expand(allocation.function, blocks)
    listing = partial(show_code, blocks, target)
    after("physical", listing)
    if runs("dual-issue"):
        dual.pair_instructions(blocks, target)
    after("dual-issue", listing)
    waits.insert_waits(blocks, target)
    after("waits", listing)
    hazards.fix_hazards(blocks, target)
    after("hazards", listing)
    hints.add_hints(blocks, target, runs("clause-hints"), runs("delay-hints"))
    after("hints", listing)
    compiled = emit_kernel(number, analysis, allocation, blocks, options.with_witness)
    after("emit", listing)
    allocation.function.release()
    return compiled
