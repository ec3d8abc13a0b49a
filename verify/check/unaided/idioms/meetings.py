"""Where a wave's lanes meet with no instruction: at `wave.barrier`, and in a group of one wave.

A no-op changes nothing, wherever it stands. Some are put in, the search says at which of them the
lanes meet, and the proof shows as usual that all of them pass it together.
"""

from dataclasses import replace

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.isa.opcodes import footprint_of
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.ir.program import Barrier, Collective, Kernel, Scope, Statement, Synchronizing
from waveproof.verify.check.gcn.code import CodeGraph
from waveproof.verify.check.unaided.activity import may_wake

MEETING = "amdgcn.wave.barrier"


def as_one_wave(kernel: Kernel) -> Kernel:
    """The same kernel, if no group has more than one wave: the group's scope is then the wave's."""

    def restated(each: Statement) -> Statement:
        if isinstance(each, Barrier):
            return Collective(
                number=each.number, source=each.source, name=MEETING, orders_memory=True
            )
        if isinstance(each, Synchronizing) and each.scope == Scope.GROUP:
            return replace(each, scope=Scope.WAVE)
        return each

    blocks = [replace(b, statements=list(map(restated, b.statements))) for b in kernel.blocks]
    return replace(kernel, blocks=blocks)


def add_places(places: set[int], graph: CodeGraph) -> None:
    """The addresses of the no-ops join `places`."""
    paths = graph.paths
    free = (at for at in paths.code if at != paths.entry and at - 1 not in paths.code)
    moved = {at: at - 1 for at in free if _is_deadline(paths.code[at], graph.target)}
    for address, following in paths.successors.items():
        paths.successors[address] = tuple(moved.get(each, each) for each in following)
    for address, before in moved.items():
        paths.code[before] = footprint_of(
            Instruction("s_nop", (0,), address=before, size=1), graph.target
        )
        paths.successors[before] = (address,)
    paths.code = dict(sorted(paths.code.items()))
    graph.inert.update(moved.values())
    places.update(moved.values())


def _is_deadline(use: F.Footprint, target: Target) -> bool:
    """Whether it is an access, ends the wave, or may be a branch of the IR."""
    if use.kinds & F.CONTROL:
        return not use.reads & F.EXEC_BITS and Trait.JUMP not in use.traits
    return bool(
        use.kinds & (F.DS | F.VMEM) or (use.writes & F.EXEC_BITS and not may_wake(use, target))
    )
