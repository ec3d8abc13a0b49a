"""How long after a vector instruction its user should come, to need no wait state and no stall."""

from functools import cache

from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.traits import Trait

# Instructions between the two. They are a wish: the pass `hazards` sees to what the chip demands.
_TRANSCENDENTAL, _ORDINARY = 6, 3


@cache
def delay_after(name: str, target: Target) -> int:
    opcode = opcodes.lookup(name, target)
    if opcode is None or opcode.unit != "valu":
        return 0
    return _TRANSCENDENTAL if Trait.TRANSCENDENTAL in opcode.traits else _ORDINARY
