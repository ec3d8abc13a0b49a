"""Guessing which operation across lanes an instruction carries out."""

from collections.abc import Iterable

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.meaning.actions import Action
from waveproof.specs.gcn.meaning.cross_lane import shape_of
from waveproof.specs.ir import lanes
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.program import Collective, MatrixOperation
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Location
from waveproof.verify.check.gcn.collectives import counts_exec
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.refinement.source import Route
from waveproof.verify.check.unaided.algebra.samples import TAME, Samples


def likeliest(
    action: Action, statements: Iterable[Collective], route: Route, lane: Lane, samples: Samples
) -> Collective | None:
    """The one whose operands agree with the action's on the most samples, if any comes near."""
    votes: dict[Collective, float] = {}
    registers, target = lane.registers, lane.registers.target
    written = (Location("mask", at.number) for at, _ in action.writes if at.kind in ("s", "mask"))
    masks = list(map(registers.read, written))
    if counts_exec(registers.code.instructions[lane.address]):
        masks = [T.TRUE]
    for statement in statements:
        pairs = _pairs(action, masks, statement, list(map(route.value, statement.args)), target)
        if pairs and all(found is wanted for found, wanted in pairs):
            return statement
        if any((samples.of(a) != samples.of(b))[TAME].all() for a, b in pairs):
            continue
        rows = [samples.of(found) == samples.of(wanted) for found, wanted in pairs]
        least = 0.95 if pairs and pairs[0][0].width == 1 else 0  # bits often agree by chance
        if rows and all(row[TAME].mean() > 0.5 and row.mean() > least for row in rows):
            votes[statement] = sum(row.mean() for row in rows) + sum(a is b for a, b in pairs)
    return max(votes, key=votes.__getitem__, default=None)


def _pairs(
    action: Action, masks: list[Term], statement: Collective, args: list[Term], target: Target
) -> list[tuple[Term, Term]]:
    """No pairs if the two are of different kinds."""
    if isinstance(statement, MatrixOperation):
        fits = action.special == "matrix" and len(action.args) == len(args)
        return list(zip(action.args, args, strict=True)) if fits else []
    meaning = INTRINSICS[statement.name].meaning
    if (action.special, meaning) == ("readfirstlane", "read-first"):
        return [(action.args[0], args[0])]
    if meaning == "ballot" and not action.special:
        return [(bit, args[0]) for bit in masks[:1]]
    if (action.special, meaning) == ("scatter", "push"):
        return [(action.args[0], args[0])]
    if action.special == "gather" and meaning in lanes.SWAPS:
        swap, (offered, lane) = lanes.Swap(lanes.SWAPS[meaning], lanes.LANE, *args[:2]), action.args
        return [(T.extract(offered, 0, 32), swap.offered), (lane, swap.source)]
    if action.special not in ("gather", "readlane") or meaning not in lanes.GATHERS:
        return []
    (offered, lane), (value, *controls) = action.args, args
    source = lanes.GATHERS[meaning](shape_of(target), *controls).source
    return [(T.extract(offered, 0, 32), value), (lane, T.and_(source, target.wave_size - 1))]
