"""How long after an instruction its user should come, to need no wait state and no stall."""

from functools import cache

from waveproof.backend.gcn.mir.machine import Bundle
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.ir.program import MatrixProduct

VECTOR_LATENCY, SHORT_LATENCY = 300, 40  # of loads

# Instructions between the two. They are a wish: the pass `hazards` sees to what the chip demands.
_TRANSCENDENTAL, _ORDINARY = 6, 3
_SMALL_PRODUCT, _LARGE_PRODUCT = 4, 8


@cache
def delay_after(name: str, target: Target) -> int:
    opcode = opcodes.lookup(name, target)
    if opcode is None or opcode.unit != "valu":
        return 0
    return _TRANSCENDENTAL if Trait.TRANSCENDENTAL in opcode.traits else _ORDINARY


def busy_for(bundle: Bundle) -> int:
    """About how many other instructions can issue while the matrix unit works on this. Else 0."""
    product = bundle.statements[0] if bundle.statements else None
    if not isinstance(product, MatrixProduct):
        return 0
    return _SMALL_PRODUCT if len(product.results) <= _SMALL_PRODUCT else _LARGE_PRODUCT
