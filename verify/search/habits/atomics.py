"""Guessing which atomics a compiler has turned into loops, or split by address space."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.meaning import describe
from waveproof.specs.gcn.timing import footprint
from waveproof.specs.gcn.timing.footprint import Footprint
from waveproof.specs.ir.program import Atomic, Space
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Location
from waveproof.verify.check.refinement.layout import region
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.check.unaided.idioms.first_lane import ranks_lanes
from waveproof.verify.search.habits.instructions import uses_of


class _Blank:
    """A `State` in which to see what kind of transfer an instruction is."""

    flush_f32 = flush_f16_f64 = False

    def __init__(self, target: Target) -> None:
        self.target = target

    def read(self, location: Location) -> Term:
        return T.var(str(location), 1 if location.kind in ("mask", "scc") else 32)

    def lane(self) -> Term:
        return T.var("lane", 32)

    def pc(self, address: int) -> Term:
        return T.const(address, 64)


def _transfers(uses: Iterable[Footprint], target: Target) -> Iterator[tuple[str, int, bool]]:
    """The kind and size of each write, and whether it goes to LDS."""
    state = _Blank(target)
    for use in (each for each in uses if each.kinds & (footprint.VMEM | footprint.DS)):
        with suppress(Unsupported):
            for each in describe(use.instruction, state).transfers:
                yield each.kind, each.size, region(each.space) == Space.LOCAL


def expand_atomics(goal: Goal) -> None:
    """An atomic is taken for a loop if the code has a swap, and no instruction of its own kind."""
    if not any(isinstance(each, Atomic) for each in goal.kernel.statements):
        return
    goal.expand("private-atomics")
    goal.expand("cast-atomics")
    loaded = goal.code.kernels[goal.kernel.name]
    uses = uses_of(goal.code, loaded)
    found = set(_transfers(uses, loaded.target))
    loops = [
        each.number
        for each in goal.kernel.statements
        if isinstance(each, Atomic)
        and (each.operation, each.size, each.space == Space.LOCAL) not in found
        and ("cmpxchg", max(each.size, 4), each.space == Space.LOCAL) in found
    ]
    if loops:
        if any(map(ranks_lanes, uses)):
            goal.elect(loops)
        goal.expand(f"swap-loops:{','.join(map(str, loops))}")
