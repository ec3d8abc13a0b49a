"""Instructions that carry a fact from selection to the late passes."""

from dataclasses import dataclass

from waveproof.specs.gcn.isa.instruction import Instruction


@dataclass(slots=True)
class ClobberableLoad(Instruction):
    """A scalar load of memory that the kernel may write, which must end before any store."""
