"""From a kernel to machine code over virtual registers."""

from waveproof.backend.driving import Options
from waveproof.backend.gcn.abi.entry import AbiCode, Convention, release_registers
from waveproof.backend.gcn.analysis import Analysis
from waveproof.backend.gcn.divergence.masks import MaskLowering
from waveproof.backend.gcn.mir.machine import Function
from waveproof.backend.gcn.schedule.dependences import order_memory
from waveproof.backend.gcn.schedule.occupancy import accumulator_limit, vgpr_limit
from waveproof.backend.gcn.select import phis
from waveproof.backend.gcn.select.dpp import fold_dpp
from waveproof.backend.gcn.select.memory.selector import MemorySelector
from waveproof.backend.gcn.select.packing import pack_floats
from waveproof.backend.gcn.select.selector import Selector
from waveproof.backend.gcn.select.values import Values
from waveproof.backend.passes.graph import Graph
from waveproof.specs.errors import Unsupported, together
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir.program import Collective, Intrinsic

_ACCUMULATOR_GRANULE = 4  # the VGPRs below the accumulators come in runs of this many


def select(
    analysis: Analysis, convention: Convention, uses_scratch: bool, options: Options
) -> Function:
    """`uses_scratch` must be known here, since it decides what the registers hold at entry."""
    kernel, target = analysis.kernel, analysis.target
    function = Function(kernel.name, target, vgpr_limit(kernel, target))
    function.spare_accumulators = accumulator_limit(kernel, target)
    function.scratch_size = analysis.layout.private_size
    values = Values(function, analysis.banks, analysis.rewriter.known, options.with_witness)
    analysis.placed = values.registers
    abi = convention(values, analysis.roots, uses_scratch)
    merges = options.runs("merge-accesses")
    memory = MemorySelector(
        values,
        analysis.addresses,
        analysis.aliasing,
        analysis.scalar_loads,
        analysis.carriers,
        merges,
    )
    refusals = _select_effects(values, memory, abi)
    selector = Selector(values)
    function.counted_headers = _headers_around_collectives(analysis.graph)
    masks = MaskLowering(selector)
    masks.run()
    selector.run()
    if refusals or selector.refusals:
        raise together(refusals + selector.refusals)
    if options.runs("fold-dpp"):
        fold_dpp(function)
    for block in function.blocks:
        order_memory(block, analysis.aliasing)
    if options.runs("pack-floats"):
        pack_floats(values)
    if options.runs("drop-skips"):
        masks.drop_short_skips()
    function.vgpr_limit -= bool(function.reserved_ops)
    lacking = max(function.named_accumulators - function.spare_accumulators, 0)
    function.vgpr_limit -= lacking + -lacking % _ACCUMULATOR_GRANULE
    release_registers(function)
    if uses_scratch and not target.has(Feature.ARCHITECTED_SCRATCH):
        function.blocks[0].opening += abi.scratch_prologue(values)
    function.prologue_length = len(function.blocks[0].opening)
    return function


def _headers_around_collectives(graph: Graph) -> set[int]:
    flow = graph.flow
    blocks = (b for b in flow.order if any(isinstance(s, Collective) for s in graph.statements(b)))
    return {loop.header for block in blocks for loop in flow.loops_left(block, 0)}


def _select_effects(values: Values, memory: MemorySelector, abi: AbiCode) -> list[Unsupported]:
    """Every result gets its registers before any code is selected, since that may read it.

    So selection can go on past an intrinsic that is refused, and return all the refusals.
    """
    graph = values.graph
    variables, ranked, refusals = {}, {}, []
    for block in graph.flow.order:
        everything = enumerate(graph.kernel.blocks[block].statements)
        ranked[block] = [(rank, s) for rank, s in everything if s in graph.operands]
        for phi in graph.phis(block):
            variables[phi] = phis.define_phi(values, phi, block)
        memory.plan(block, ranked[block])
        for _, statement in ranked[block]:
            if isinstance(statement, Intrinsic) and statement not in memory.carriers:
                abi.define_intrinsic(values, statement)
    for block, statements in ranked.items():
        memory.emit(block, statements)
        for rank, statement in statements:
            if isinstance(statement, Intrinsic) and statement not in memory.carriers:
                try:
                    abi.select_intrinsic(values, statement, block, rank)
                except Unsupported as refusal:
                    refusals.append(refusal)
    for phi, variable in variables.items():
        phis.pass_incoming(values, phi, variable)
    return refusals
