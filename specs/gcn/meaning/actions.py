"""What one instruction does, seen from one lane. `specs.gcn.meaning.describe` returns this.

The simulator describes each instruction once, over variables, and evaluates the terms for all
lanes. The checker describes it over what the registers hold.
"""

from dataclasses import dataclass, field
from typing import Protocol

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.ir.program import Space
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Location

SCALAR_ALIGNMENT = 4


class State(Protocol):
    """What an instruction may read. The two flags are the float mode."""

    target: Target
    flush_f32: bool
    flush_f16_f64: bool

    def read(self, location: Location) -> Term:
        """32 bits for kinds `v` and `s`, one bit for `mask` and `scc`."""

    def lane(self) -> Term:
        """The lane's number, in 32 bits."""

    def pc(self, address: int) -> Term:
        """Where `address` of the code object was loaded, in 64 bits."""


@dataclass(slots=True)
class Transfer:
    """`size` bytes moved between memory and registers.

    `kind` is `load`, `store`, or the operation of an `Atomic` statement. What is read lands in
    `result`, a variable over which the action's writes are stated. `data` is what is stored.
    `buffer` is as in an `Access`.
    """

    kind: str
    space: Space
    address: Term
    size: int
    data: Term | None = None
    expected: Term | None = None
    result: Term | None = None
    scalar: bool = False
    buffer: tuple[Term, ...] = ()

    @property
    def unit(self) -> int:
        """A scalar load rounds `address`, which is the plain sum, down to a multiple of this."""
        return min(self.size, SCALAR_ALIGNMENT)


@dataclass(slots=True)
class Action:
    """All terms speak of the state before the instruction.

    A vector instruction writes a `v` location in active lanes only, and a `mask` location in
    every lane, with 0 for an inactive one. A jump to `target` is taken if `condition` holds.
    `special` names what terms over one lane cannot say (`end`, `barrier`, `readfirstlane`, ...).
    Its operands are `args`, and the writes may use the variable `moved` for what it yields.
    """

    writes: list[tuple[Location, Term]] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)
    target: int | None = None
    condition: Term | None = None
    special: str = ""
    args: tuple[Term, ...] = ()
    moved: Term | None = None
