"""What a walk of other compilers' code has to infer, beyond what our own needs.

A cut may also claim things besides what registers hold. Each is a truth value in a made-up place.
"""

from collections.abc import Callable, Sequence

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.meaning.actions import Action, Transfer
from waveproof.specs.gcn.timing.footprint import Footprint
from waveproof.specs.ir.program import Space
from waveproof.specs.terms import build as T
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.gcn.lane import Lane, Lockstep
from waveproof.verify.check.gcn.registers import lane_cell
from waveproof.verify.check.refinement.aliasing import is_plain
from waveproof.verify.check.refinement.source import Route
from waveproof.verify.check.unaided.activity import may_wake
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner
from waveproof.verify.check.unaided.idioms.combining import Combiner
from waveproof.verify.check.unaided.reasoning import INVARIANT

# From this cell on, each mask says that one VGPR is the same in all active lanes.
_FIRST_FLAG = lane_cell(512, 0)


def arrive(lane: Lane) -> Lane:
    """Give the places their values, against which a cut's claims are then held."""
    registers, lockstep = lane.registers, lane.lockstep
    for view in [view for view in registers.scalars if view.number >= _FIRST_FLAG]:
        del registers.scalars[view]
    registers.note(INVARIANT, T.TRUE)
    for (kind, number), term in registers.vectors.items():
        if kind == "v" and lockstep is not None and lockstep.is_uniform(term):
            registers.note(Location("mask", _FIRST_FLAG + 2 * number), T.TRUE)
    return lane


_COMMON = (Space.GLOBAL, Space.CONSTANT, Space.LOCAL)
_ADDS_LANE = 1 << 23  # in the last word of a resource


class UnaidedInference:
    """The `Inference` for code with no witness."""

    def __init__(self, reasoner: Reasoner, combiner: Combiner, target: Target) -> None:
        self._reasoner, self._combiner, self._target = reasoner, combiner, target

    def assume(self, lane: Lane, claims: Sequence[Holds]) -> None:
        if invariants := [term for location, term in claims if location == INVARIANT]:
            lane.facts = lane.facts.also(self._reasoner.promise(invariants))
        for (kind, number), term in claims:
            if kind == "mask" and number >= _FIRST_FLAG and term is T.TRUE:
                assert lane.lockstep is not None
                lane.lockstep.share(lane.registers.read(Location("v", (number - _FIRST_FLAG) // 2)))

    def arrive(self, lane: Lane) -> None:
        arrive(lane)

    def step(self, lane: Lane, inst: Instruction, run: Callable[[], Action]) -> Action:
        self._reasoner.spend(1)
        count, notes = len(lane.events), self._combiner.notes(lane, inst)
        action = run()
        if results := self._combiner.results:
            notes += [(at, results[term]) for at, term in action.writes if term in results]
        for location, term in notes:
            lane.registers.note(location, term)
            if lane.lockstep is not None and location.kind == "s":
                lane.lockstep.share(term)
        for event in lane.events[count:]:
            is_plain_access = all(is_plain(piece.statement) for piece in event.pieces)
            if lane.lockstep is not None and event.transfer is not None and is_plain_access:
                _share_loaded(lane.lockstep, event.transfer)
        return action

    def stays_in_lockstep(self, use: Footprint) -> bool:
        return not may_wake(use, self._target)

    def is_impossible(self, lane: Lane, routes: Sequence[Route] | None) -> bool:
        return self._reasoner.rules_out(lane.facts, routes)


def _share_loaded(lockstep: Lockstep, transfer: Transfer) -> None:
    """Lanes that read one place with one instruction get one value, unless it is their own."""
    is_common = transfer.space in _COMMON or (
        transfer.space == Space.BUFFER and T.and_(transfer.buffer[3], _ADDS_LANE) is T.const(0, 32)
    )
    is_one_place = is_common and all(map(lockstep.is_uniform, (transfer.address, *transfer.buffer)))
    if transfer.kind == "load" and transfer.result is not None and is_one_place:
        lockstep.share(transfer.result)
