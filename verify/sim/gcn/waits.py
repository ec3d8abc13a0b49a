"""Loads in flight. The simulator delivers their data at once, but objects to any early use."""

from typing import NamedTuple

from waveproof.specs.gcn.timing import events
from waveproof.specs.gcn.timing.footprint import Footprint, register_name, sharing_a_half
from waveproof.verify.sim.gcn.steps import PreparedInstruction


class Load(NamedTuple):
    """`later` counts the events that were issued after it and cannot finish before it."""

    event: events.Event
    later: int
    address: int
    footprint: Footprint


InFlight = tuple[Load, ...]


def _not_awaited(loads: InFlight, step: PreparedInstruction) -> InFlight:
    """An interpolation has a wait built in, which comes before its own reads.

    So has any access, for room in its counter.
    """
    for counter, count in (step.needs_room | step.awaits).items():
        loads = tuple(x for x in loads if x.event.counter != counter or x.later < count)
    return loads


def early_use(loads: InFlight, step: PreparedInstruction) -> tuple[Load, str] | None:
    """A load whose destination the step touches, and what the step does to it."""
    footprint = step.footprint
    touched = footprint.reads | footprint.writes
    for load in _not_awaited(loads, step):
        clash = load.event.results & touched
        if clash and events.finish_in_order(load.footprint, footprint, step.target):
            clash &= sharing_a_half(load.footprint.written_halves(), footprint.read_halves())
        if clash:
            verb = "read" if footprint.reads & clash & -clash else "overwritten"
            return load, f"{register_name(clash)} is {verb}"
    return None


def advance(loads: InFlight, step: PreparedInstruction) -> InFlight:
    """What is in flight after the step."""
    loads = _not_awaited(loads, step)
    for event in step.events:
        if events.is_ordered(event.stream):
            loads = tuple(
                load._replace(later=load.later + 1) if load.event[:2] == event[:2] else load
                for load in loads
            )
        if event.results:
            loads += (Load(event, 0, step.instruction.address, step.footprint),)
    return loads
