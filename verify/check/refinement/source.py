"""The IR's side of a proof: what a work-item does between one cut and the next.

A root's own name serves as its value under its latest definition. That is sound because a cut
mentions only roots whose definitions dominate it, and no route from it loads one of them again.
A route gives such a phi a new value only if none of its statements has used the old one.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import final

from waveproof.specs.expansions.catalog import assumptions_of, expand
from waveproof.specs.ir.intrinsics import INTRINSICS, only_paces
from waveproof.specs.ir.program import (
    Block,
    Collective,
    Intrinsic,
    Kernel,
    MatrixOperation,
    Phi,
    Statement,
    operands,
    results,
)
from waveproof.specs.lemmas.general import LEMMAS
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Cut, Holds, Step
from waveproof.verify.check.refinement.control import ControlFlow
from waveproof.verify.check.refinement.equality import Prover
from waveproof.verify.check.refinement.facts import NO_FACTS, Facts
from waveproof.verify.check.refinement.failure import Failure, Unprovable
from waveproof.verify.check.refinement.layout import MemoryLayout
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.refinement.steps import Replay

_MAX_ROUTES = 256


def expanded(kernel: Kernel, names: Iterable[str]) -> tuple[Kernel, list[str]]:
    """The kernel after the named expansions, and what they assume."""
    assumptions: list[str] = []
    for name in names:
        if (assumed := assumptions_of(name)) is None:
            raise Failure("witness", f"there is no expansion named {name}")
        kernel = expand(kernel, name)
        assumptions += assumed
    return kernel, assumptions


def _is_covered(intrinsic: Intrinsic) -> bool:
    """A walk begins by giving inline assembly its meaning, and fails if it has none."""
    return (
        isinstance(intrinsic, Collective) or intrinsic.name == "asm" or only_paces(intrinsic.name)
    )


@dataclass
class Route:
    """A path through `blocks`, to the start of the block `arrival` or else to the kernel's end.

    `inner` replaces the phis of the blocks on the way. `conditions` hold just if it is taken.
    """

    source: SourceKernel
    blocks: tuple[int, ...]
    conditions: tuple[Term, ...]
    inner: Substitution
    arrival: int | None = None

    @cached_property
    def statements(self) -> list[Statement]:
        return [each for n in self.blocks for each in self.source.kernel.blocks[n].statements]

    @property
    def is_undefined(self) -> bool:
        last = self.blocks[-1] if self.arrival is None else self.arrival
        return self.source.kernel.blocks[last].unreachable

    @property
    def finishes(self) -> bool:
        """Whether the work-item does nothing after this."""
        if self.arrival is None:
            return True
        block = self.source.kernel.blocks[self.arrival]
        return not block.statements and not block.successors

    def value(self, term: Term) -> Term:
        """An operand of the IR, as the compiler rewrote it."""
        return self.inner(self.source.replay.normal(term))

    def passed(self, phis: Iterable[Phi]) -> dict[Term, Term]:
        """What each root means once the edge out of the last block has set `phis`."""
        values = dict(self.inner.values)
        for phi in phis:
            incoming = phi.incoming[self.blocks[-1]]
            size = 64 if incoming.width == 64 else 32  # as the compiler rewrote it
            words = (
                T.extract(incoming, low, min(size, incoming.width - low))
                for low in range(0, incoming.width, size)
            )
            values[phi.result] = T.concat(*map(self.value, words))
        return values

    @cached_property
    def on_arrival(self) -> Substitution:
        """Restates a term of the arrival's cut in the roots of this route."""
        arrives_by_edge = self.arrival is not None and self.blocks
        phis = self.source.kernel.blocks[self.arrival or 0].phis if arrives_by_edge else ()
        return Substitution(self.source.roots, self.passed(phis))

    def unmet(
        self, holds: Iterable[Holds], read: Callable[[Holds], Term], facts: Facts
    ) -> tuple[Holds, Term] | None:
        """The first of `holds` that is not shown on arrival, and the term that was wanted."""
        for each in holds:
            wanted = self.on_arrival(each.term)
            if not self.source.prover.equal(read(each), wanted, facts):
                return each, wanted
        return None


@final
class SourceKernel:
    """The IR's side of a proof. `kernel` is the kernel after its expansions.

    The steps of its rewriting are proved by `step_prover`, if that is not `prover`. With
    `promises`, each route's conditions include what the IR promises along it.
    """

    def __init__(
        self,
        kernel: Kernel,
        steps: Mapping[Term, Step],
        layout: MemoryLayout,
        prover: Prover,
        step_prover: Prover | None = None,
        promises: Callable[[Route], Route] | None = None,
        lemmas: Mapping[str, Lemma] = LEMMAS,
    ) -> None:
        self.kernel = kernel
        self.layout = layout
        self.roots = prover.roots
        self.prover = prover
        self.replay = Replay(steps, layout.bindings, step_prover or prover, lemmas)
        self._promises = promises
        self.control = ControlFlow(kernel)
        self.statements = {s.number: s for block in kernel.blocks for s in block.statements}
        self.block_of = {s: n for n, block in enumerate(kernel.blocks) for s in block.statements}
        self.has_unaligned_transfer = False
        for each in self.statements.values():
            if isinstance(each, Intrinsic) and not _is_covered(each):
                raise Unprovable("unmodelled", f"llvm.{each.name} is outside what the proof covers")

    @cached_property
    def lane_operations(self) -> list[Collective]:
        """All collectives but the matrix operations, which have every lane."""
        found = (each for each in self.statements.values() if isinstance(each, Collective))
        return [each for each in found if not isinstance(each, MatrixOperation)]

    def refuse_lane_operations(self, reason: str, but: Container[str] = ()) -> None:
        """For a proof that restates the code. `but` has the meanings that it can deal with."""
        for operation in self.lane_operations:
            if INTRINSICS[operation.name].meaning not in but:
                raise Unprovable("unmodelled", f"llvm.{operation.name} is not proved {reason}")

    def refuse_assembly(self, reason: str) -> None:
        for each in self.statements.values():
            if isinstance(each, Intrinsic) and each.name == "asm":
                raise Unprovable("unmodelled", f"inline assembly is not proved {reason}")

    @cached_property
    def defined(self) -> list[int]:
        """For each block, the roots that a cut of it may mention besides the inputs."""
        roots, blocks = self.roots, self.kernel.blocks
        phis = [roots.of_all(phi.result for phi in block.phis) for block in blocks]
        own = [roots.of_all(r for s in block.statements for r in results(s)) for block in blocks]
        before = self.control.on_all_paths([a | b for a, b in zip(phis, own, strict=True)])
        return [a | b for a, b in zip(before, phis, strict=True)]

    def check_cuts(self, cuts: Iterable[Cut]) -> None:
        roots, blocks = self.roots, self.kernel.blocks
        for cut in cuts:
            if not 0 <= cut.block < len(blocks):
                raise Failure("witness", f"a cut names block {cut.block}, and there is none")
            mentioned = roots.of_all({each.term: None for each in cut.holds})
            if early := mentioned & ~(self.defined[cut.block] | roots.inputs):
                name, block = roots.members(early)[0].name, blocks[cut.block].name
                raise Failure("witness", f"the cut of {block} mentions {name}, not defined there")

    def inputs_used(self) -> list[Term]:
        """The roots of the launch that the kernel mentions."""
        terms = []
        for block in self.kernel.blocks:
            terms += [value for phi in block.phis for value in phi.incoming.values()]
            terms += [term for statement in block.statements for term in operands(statement)]
            terms += [block.condition] if block.condition else []
        return self.roots.members(self.roots.of_all(terms) & self.roots.inputs)

    def entry_routes(self, cut_blocks: Container[int]) -> list[Route]:
        if 0 in cut_blocks:
            return [Route(self, (), (), Substitution(self.roots, {}), 0)]
        return self.routes(0, cut_blocks)

    def within(self, block: int) -> Route:
        """The start of every route from `block`."""
        return Route(self, (block,), (), Substitution(self.roots, {}))

    def routes(self, start: int, cut_blocks: Container[int]) -> list[Route]:
        """Every way from just after the phis of `start` to a cut or to the end."""
        found: list[Route] = []
        stack = [self.within(start)]
        while stack:
            route = stack.pop()
            if not self.kernel.blocks[route.blocks[-1]].successors:
                found.append(route)
            for target, conditions in self.edges(route):
                if self.prover.plainly_conflict(conditions):
                    continue
                if target in cut_blocks:
                    found.append(Route(self, route.blocks, conditions, route.inner, target))
                    continue
                block = self.kernel.blocks[target]
                is_again = self.control.dominates(target, start)
                if target in route.blocks or (is_again and not self._may_renew(route, block)):
                    if self.prover.is_absurd(NO_FACTS.also(*conditions)):
                        continue
                    raise Failure("witness", f"the loop through {block.name} needs a cut there")
                inner = Substitution(self.roots, route.passed(block.phis))
                stack.append(Route(self, (*route.blocks, target), conditions, inner))
            if len(found) + len(stack) > _MAX_ROUTES:
                name = self.kernel.blocks[start].name
                raise Failure("witness", f"too many paths lead from {name} to the next cut")
        return list(map(self.promising, found))

    def promising(self, route: Route) -> Route:
        return self._promises(route) if self._promises else route

    def _may_renew(self, route: Route, block: Block) -> bool:
        """Whether `route` may go on through a block that ran before its start.

        The new values of its phis stand in all of the route's statements, the earlier ones too.
        A promise about the old value of a phi would be taken for one about the new.
        """
        if self._promises:
            return False
        used = self.roots.of_all(term for each in route.statements for term in operands(each))
        renewed = self.roots.of_all(phi.result for phi in block.phis)
        return not block.statements and not used & renewed

    def edges(self, route: Route) -> Iterator[tuple[int, tuple[Term, ...]]]:
        """Each block that may come next, with the conditions of the route that goes there."""
        block = self.kernel.blocks[route.blocks[-1]]
        if len(block.successors) == 1:
            yield block.successors[0], route.conditions
        elif block.successors:
            assert block.condition is not None
            taken = route.value(block.condition)
            for target, condition in zip(block.successors, (taken, T.not_(taken)), strict=True):
                yield target, (*route.conditions, condition)
