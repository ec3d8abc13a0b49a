"""How long after a vector instruction its user should come, to need no wait state and no stall."""

from functools import cache

from waveproof.backend.gcn.mir.machine import Op
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.traits import Trait

# Instructions between the two.
_TRANSCENDENTAL, _SCALAR_RESULT, _ORDINARY, _BEFORE_DPP = 6, 2, 1, 2


@cache
def _after(name: str, target: Target) -> int:
    opcode = opcodes.lookup(name, target)
    if opcode is None or opcode.unit != "valu" or not opcode.destinations:
        return 0
    if Trait.TRANSCENDENTAL in opcode.traits:
        return _TRANSCENDENTAL
    return _ORDINARY if "v" in opcode.operands[0].accepts else _SCALAR_RESULT


def delay(writer: Op, reader: Op, target: Target) -> int:
    found = _after(writer.instruction.name, target)
    return max(found, _BEFORE_DPP) if found and reader.instruction.form == "dpp" else found
