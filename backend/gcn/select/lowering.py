"""From a kernel to machine code over virtual registers."""

from collections.abc import Mapping

from waveproof.backend.driving import Options
from waveproof.backend.gcn.abi import entry
from waveproof.backend.gcn.allocate.allocator import Allocation
from waveproof.backend.gcn.divergence.masks import MaskLowering
from waveproof.backend.gcn.divergence.uniformity import Uniformity
from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.backend.gcn.mir.machine import Function, Op
from waveproof.backend.gcn.select import phis
from waveproof.backend.gcn.select.addressing import Address, split_address
from waveproof.backend.gcn.select.intrinsics import (
    define_intrinsic,
    is_scalar_intrinsic,
    select_intrinsic,
)
from waveproof.backend.gcn.select.memory import MemorySelector, stored_terms
from waveproof.backend.gcn.select.packing import pack_floats
from waveproof.backend.gcn.select.selector import Selector
from waveproof.backend.gcn.select.values import Values
from waveproof.backend.passes.aliasing import Aliasing
from waveproof.backend.passes.flow import Flow
from waveproof.backend.passes.graph import Graph, pieces
from waveproof.backend.passes.layout import lay_out
from waveproof.backend.passes.rewrite import GCN_FEATURES, Rewriter, float_features
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Access, Intrinsic, Kernel, Load, Statement, Store, operands
from waveproof.specs.objects.model import Descriptor, Variable
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_ARGUMENTS_AT_ENTRY = 56  # words; with more, each is loaded where it is needed
_WIDEST_ACCESS = 16


class Analysis:
    """The kernel's legal terms, each with its block and its bank."""

    def __init__(self, kernel: Kernel, target: Target, variables: Mapping[str, Variable]) -> None:
        self.kernel, self.target = kernel, target
        self.layout = lay_out(kernel, variables)
        if kernel.lacks_stack:
            self.layout.private_size = _WIDEST_ACCESS  # scratch instructions need some memory
        self.rewriter = Rewriter(GCN_FEATURES | float_features(kernel), self.layout.bindings)
        self.rewriter.survey(kernel)
        self.addresses: dict[Statement, Address] = {}
        self._whole_addresses: dict[Statement, Term] = {}
        self.graph = graph = Graph(kernel, Flow(kernel), self._needs, self._normal_pieces)
        self.roots = [term for term in graph.terms if term.op == "var"]
        words = [root for root in self.roots if inputs.segment_place(root)]
        graph.place(self.rewriter.memo, words if len(words) > _ARGUMENTS_AT_ENTRY else ())
        self.aliasing = Aliasing(graph, self._whole_addresses)
        candidates = {
            load
            for load in self.aliasing.unclobbered_loads()
            if isinstance(load, Load) and load.align >= 4 and load.size % 4 == 0
            if self.addresses[load].offset >= 0 and self.addresses[load].offset % 4 == 0
        }
        self.uniformity = Uniformity(
            graph, candidates | set(filter(is_scalar_intrinsic, graph.operands))
        )
        self.scalar_loads: set[Statement] = {
            load
            for load in candidates
            if self.uniformity.is_scalar(load.result, graph.block[load.result])
        }

    def _normal_pieces(self, term: Term) -> list[Term]:
        return [self.rewriter.normal(T.extract(term, *piece)) for piece in pieces(term.width)]

    def _needs(self, statement: Statement) -> list[Term]:
        normal = self.rewriter.normal
        if not isinstance(statement, Access):
            return [normal(term) for term in operands(statement)]
        whole = self._whole_addresses[statement] = normal(statement.address)
        address = split_address(statement, whole, self.target, self.rewriter.known)
        self.addresses[statement] = address
        rest = stored_terms(statement) if isinstance(statement, Store) else operands(statement)[1:]
        return [address.base, *map(normal, rest)]


class Lowering:
    """`uses_scratch` must be known here, since it decides what the registers hold at entry.

    This is a compute kernel's. A shader's overrides the public methods.
    """

    def __init__(self, analysis: Analysis, uses_scratch: bool, options: Options) -> None:
        kernel, target, graph = analysis.kernel, analysis.target, analysis.graph
        self.descriptor = self.describe(analysis, uses_scratch)
        self.function = Function(kernel.name, target, scratch_size=analysis.layout.private_size)
        values = Values(self.function, graph, analysis.uniformity, analysis.rewriter.known)
        self.selector = Selector(values)
        self.memory = MemorySelector(
            values,
            analysis.addresses,
            analysis.aliasing,
            analysis.scalar_loads,
            options.runs("merge-accesses"),
        )
        self.data_reference = self.define_inputs(values)
        self._select_effects(values)
        masks = MaskLowering(self.selector)
        masks.run()
        self.selector.run()
        if options.runs("pack-floats"):
            pack_floats(values)
        if options.runs("drop-skips"):
            masks.drop_short_skips()
        entry.release_registers(self.function)
        if uses_scratch and not target.has(Feature.ARCHITECTED_SCRATCH):
            self.function.blocks[0].opening += self.scratch_prologue(values)
        self.function.prologue_length = len(self.function.blocks[0].opening)

    def describe(self, analysis: Analysis, uses_scratch: bool) -> Descriptor:
        kernel, target = analysis.kernel, analysis.target
        return hsa.describe_kernel(kernel, target, analysis.roots, uses_scratch=uses_scratch)

    def define_inputs(self, values: Values) -> list[Op]:
        return entry.define_inputs(values, self.descriptor)

    def scratch_prologue(self, values: Values) -> list[Op]:
        return entry.scratch_prologue(values)

    def define_intrinsic(self, values: Values, intrinsic: Intrinsic) -> None:
        define_intrinsic(values, intrinsic)

    def select_intrinsic(self, values: Values, intrinsic: Intrinsic, block: int, rank: int) -> None:
        select_intrinsic(values, intrinsic, block, rank)

    @property
    def reserved_vgprs(self) -> int:
        """How many `settle` will put above those that are allocated."""
        return 0

    def settle(self, allocation: Allocation) -> None:
        """Called once registers are allocated."""

    def finish(self, blocks: list[CodeBlock]) -> None:
        """Called after the last pass."""

    def _select_effects(self, values: Values) -> None:
        graph = values.graph
        variables, ranked = {}, {}
        for block in graph.flow.order:
            everything = enumerate(graph.kernel.blocks[block].statements)
            ranked[block] = [(rank, s) for rank, s in everything if s in graph.operands]
            for phi in graph.phis(block):
                variables[phi] = phis.define_phi(values, phi, block)
            self.memory.plan(block, ranked[block])
            for _, statement in ranked[block]:
                if isinstance(statement, Intrinsic):
                    self.define_intrinsic(values, statement)
        for block, statements in ranked.items():
            self.memory.emit(block, statements)
            for rank, statement in statements:
                if isinstance(statement, Intrinsic):
                    self.select_intrinsic(values, statement, block, rank)
        for phi, variable in variables.items():
            phis.pass_incoming(values, phi, variable)
