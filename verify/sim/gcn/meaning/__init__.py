"""Meanings that only the simulator has. No proof imports them, so to a proof these are unknown."""

from waveproof.specs.gcn import meaning
from waveproof.specs.gcn.meaning.context import Handler
from waveproof.verify.sim.gcn.meaning import control, formats, memory, vector

HANDLERS: dict[str, Handler] = {
    name: handler
    for family in (control, formats, memory, vector, meaning)
    for name, handler in family.HANDLERS.items()
}
