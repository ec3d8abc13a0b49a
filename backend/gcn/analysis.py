"""What selection needs to know of a kernel: its rewritten terms, their blocks and their banks."""

from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any

from waveproof.backend.gcn.banks.assignment import Assignment
from waveproof.backend.gcn.banks.choose import Decision, choose_banks, prefers_scalar_branch
from waveproof.backend.gcn.banks.phis import crowded_phis
from waveproof.backend.gcn.divergence.uniformity import Sharing, Uniformity
from waveproof.backend.gcn.rules.rule import Unit
from waveproof.backend.gcn.select.intrinsics import (
    is_scalar_intrinsic,
)
from waveproof.backend.gcn.select.memory.addressing import Address, split_address
from waveproof.backend.gcn.select.memory.atomics import needs_loop
from waveproof.backend.gcn.select.memory.carried import carriers_of
from waveproof.backend.gcn.select.memory.selector import stored_terms
from waveproof.backend.passes.aliasing import Aliasing
from waveproof.backend.passes.flow import Flow
from waveproof.backend.passes.graph import Graph, pieces
from waveproof.backend.passes.layout import lay_out
from waveproof.backend.passes.rewrite import GCN_FEATURES, Rewriter, float_features
from waveproof.backend.passes.strides import request_alignment
from waveproof.specs.errors import Unsupported
from waveproof.specs.expansions.buffers import SCALAR_WORDS
from waveproof.specs.expansions.catalog import expand, suited
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa import limits, opcodes
from waveproof.specs.gcn.isa.atomics import least_remote_scope
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Access, Kernel, Load, Statement, Store, data_of, operands
from waveproof.specs.objects.model import Descriptor, Variable
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_ARGUMENTS_AT_ENTRY = 56  # words; with more, each is loaded where it is needed
_WIDEST_ACCESS = 16


class Analysis:
    """The kernel's legal terms, each with its block. `map_banks` then gives each its bank."""

    def __init__(
        self, source: Kernel, target: Target, variables: Mapping[str, Variable], chooses_banks: bool
    ) -> None:
        kernel, self.expansions = _expand(source, target)
        self.target, self._chooses_banks = target, chooses_banks
        self._analyse(kernel, variables)
        # A loop of turns can make further values divergent.
        while request := _only("buffer-turns", self.kernel, self._has_divergent_resource):
            self.expansions += (request,)
            self._analyse(expand(self.kernel, request), variables)

    def _has_divergent_resource(self, access: Access) -> bool:
        if access not in self.graph.operands:
            return False
        words = self.graph.operands[access][-len(access.buffer) :][:SCALAR_WORDS]
        block = self._block_of[access]
        return any(self.uniformity.seen_from(word, block) is Sharing.VECTOR for word in words)

    def _analyse(self, kernel: Kernel, variables: Mapping[str, Variable]) -> None:
        self.kernel, target = kernel, self.target
        self._block_of = {s: n for n, block in enumerate(kernel.blocks) for s in block.statements}
        self.layout = lay_out(kernel, variables)
        self.layout.bindings |= hsa.launch_bindings(target)
        require_room(kernel, {"group_segment_fixed_size": self.layout.local_size}, target)
        if kernel.saturates and target.has(Feature.UNMODELLED_SATURATION):
            raise Unsupported(f"kernel {kernel.name}: FP16_OVFL cannot be set on this chip")
        if kernel.lacks_stack:
            self.layout.private_size = _WIDEST_ACCESS  # scratch instructions need some memory
        features = GCN_FEATURES | float_features(kernel)
        if opcodes.lookup("v_fma_mix_f32", target):
            features |= {"mix"}
        self.rewriter = Rewriter(features, self.layout.bindings)
        self.rewriter.survey(kernel)
        self.carriers = carriers_of(kernel, target)
        self._into_lds = {load for load, row in self.carriers.values() if row}
        self.addresses: dict[Statement, Address] = {}
        self._whole_addresses: dict[Statement, Term] = {}
        self.graph = graph = Graph(kernel, Flow(kernel), self._needs, self._normal_pieces)
        self.roots = [term for term in graph.terms if term.op == "var"]
        if inputs.WAVE_ID in self.roots:
            raise Unsupported(
                f"kernel {kernel.name}: {target.chip.name} has no llvm.amdgcn.wave.id"
            )
        words = [root for root in self.roots if inputs.segment_place(root)]
        graph.place(self.rewriter.memo, words if len(words) > _ARGUMENTS_AT_ENTRY else ())
        self.aliasing = Aliasing(graph, self._whole_addresses)
        candidates = {
            load
            for load in self.aliasing.unclobbered_loads()
            if isinstance(load, Load) and load.align >= 4 and load.size % 4 == 0 and not load.cache
            if self.addresses[load].offset >= 0 and self.addresses[load].offset % 4 == 0
            if load not in self._into_lds
        }
        self._may_be_scalar = candidates
        scalar_results = candidates | set(filter(is_scalar_intrinsic, graph.operands))
        reads_back = self._chooses_banks and prefers_scalar_branch()
        branches = Sharing.UNIFORM if reads_back else Sharing.SCALAR
        self.uniformity = Uniformity(graph, target, scalar_results, branches)

    def map_banks(self) -> None:
        self.banks = Assignment(self.uniformity)
        self.decisions: dict[Term, Decision] | None = None
        if self._chooses_banks:
            if crowded := crowded_phis(self.banks, self.rewriter.known, self.target):
                self.uniformity.give_up(crowded)
                self.banks = Assignment(self.uniformity, crowded)
            self.decisions = choose_banks(self.banks, self.rewriter.known, self.target)
        self.scalar_loads: set[Statement] = {
            load for load in self._may_be_scalar if self.banks.unit(load.result) is Unit.SCALAR
        }
        self.placed: Container[Term] = ()  # the terms to which selection gives registers

    def _normal_pieces(self, term: Term) -> list[Term]:
        return [self.rewriter.normal(T.extract(term, *piece)) for piece in pieces(term.width)]

    def _needs(self, statement: Statement) -> list[Term]:
        normal = self.rewriter.normal
        if not isinstance(statement, Access):
            return [normal(term) for term in operands(statement)]
        whole = self._whole_addresses[statement] = normal(statement.address)
        address = split_address(statement, whole, self.target, self.rewriter.known)
        if statement in self._into_lds:  # an offset would count in LDS too
            address = address._replace(base=whole, offset=0)
        self.addresses[statement] = address
        if (carrier := self.carriers.get(statement)) and carrier.row:
            return [normal(carrier.row), T.extract(carrier.load.result, 0, 32)]
        rest = stored_terms(statement) if isinstance(statement, Store) else data_of(statement)
        return [address.base, *map(normal, (*rest, *statement.buffer))]


def _expand(kernel: Kernel, target: Target) -> tuple[Kernel, tuple[str, ...]]:
    names = ["flat-atomics", "private-atomics", "atomic-loops"]
    names.append(f"remote-atomics-{least_remote_scope(target).name.lower()}")
    names += ["aligned-accesses"] * (not hsa.allows_unaligned(kernel, target))
    names += ["combined-atomics"] * bool(suited(kernel, "combined-atomics") and _has_trips(kernel))
    applied = []
    for name in names:
        if name == "atomic-loops":
            name = _only(name, kernel, partial(needs_loop, kernel, target))
        if name and (expanded := expand(kernel, name)) is not kernel:
            kernel = expanded
            applied.append(name)
    if request := request_alignment(kernel):
        kernel = expand(kernel, request)
        applied.append(request)
    return kernel, tuple(applied)


def _has_trips(kernel: Kernel) -> bool:
    """Whether every cycle is a natural loop, so that a collective anywhere can be proved."""
    flow = Flow(kernel)
    return all(
        flow.dominators.common(loop.header, block) == loop.header
        for loop in flow.loops
        for block in flow.order[loop.first : loop.last + 1]
    )


def _only(name: str, kernel: Kernel, wanted: Callable[[Any], bool]) -> str:
    """The request for an expansion of just the `wanted` ones, which is empty if there are none."""
    every = suited(kernel, name)
    chosen = [str(each.number) for each in every if wanted(each)]
    if not chosen:
        return ""
    return name if len(chosen) == len(every) else f"{name}:{','.join(chosen)}"


def require_room(kernel: Kernel, descriptor: Descriptor, target: Target) -> None:
    for _, message in limits.excesses(descriptor, kernel.max_group_size, target):
        raise Unsupported(f"kernel {kernel.name}: {message}")
