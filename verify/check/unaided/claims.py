"""What a cut may claim besides what registers hold. Each is a truth value in a made-up place."""

from collections.abc import Sequence

from waveproof.specs.terms import build as T
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.registers import lane_cell
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner

# What a cut gives for this place holds whenever a lane is there.
INVARIANT = Location("mask", 256)

# From this cell on, each mask says that one VGPR is the same in all active lanes.
_FIRST_FLAG = lane_cell(512, 0)


def assume(lane: Lane, holds: Sequence[Holds], prover: Reasoner) -> Lane:
    """`lane` starts from a cut."""
    if invariants := [term for location, term in holds if location == INVARIANT]:
        lane.facts = lane.facts.also(prover.promise(invariants))
    for (kind, number), term in holds:
        if kind == "mask" and number >= _FIRST_FLAG and term is T.TRUE:
            assert lane.company is not None
            lane.company.share(lane.registers.read(Location("v", (number - _FIRST_FLAG) // 2)))
    return lane


def arrive(lane: Lane) -> Lane:
    """Give the places their values, against which a cut's claims are then held."""
    registers, company = lane.registers, lane.company
    for view in [view for view in registers.scalars if view.number >= _FIRST_FLAG]:
        del registers.scalars[view]
    registers.note(INVARIANT, T.TRUE)
    for (kind, number), term in registers.vectors.items():
        if kind == "v" and company is not None and company.is_uniform(term):
            registers.note(Location("mask", _FIRST_FLAG + 2 * number), T.TRUE)
    return lane
