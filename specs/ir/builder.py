"""Appends blocks, statements and fresh roots while one kernel is read."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from waveproof.specs.ir.program import Block, Phi, Require, Statement
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


@dataclass(eq=False, kw_only=True)
class Computed(Statement):
    """Marks where the IR has a phi or a pure value. It ends up in `homes` and `sources`."""

    terms: tuple[Term, ...]


class Reading(Enum):
    """What is made of poison. An approximation of it is safe in one direction only."""

    PLAIN = auto()  # nothing, for the compiler and for a proof with a witness
    POISON = auto()  # whatever may be poison counts as poison, for the interpreter
    STRICT = auto()  # so does whatever has several allowed values, for a counterexample
    PROMISES = auto()  # only what certainly is poison does, so a `Require` may be relied on


class Habits(NamedTuple):
    """Shapes that a compiler gives the IR before it selects. None changes what the IR means.

    The 64-bit divisions on the `bypassed` lines branch to a 32-bit one where that will do. With
    `wide_copies`, `memcpy` and its kin have longer rows and wider steps.
    """

    bypassed: frozenset[str] = frozenset()
    wide_copies: bool = False


OWN_HABITS = Habits()


class Builder:
    """Statements go to the end of block `current`, and cite the line in `source`."""

    def __init__(self, reading: Reading, habits: Habits = OWN_HABITS) -> None:
        self.reading, self.habits = reading, habits
        self.track_poison = reading is not Reading.PLAIN
        self.suspects_poison = reading in (Reading.POISON, Reading.STRICT)
        self.blocks: list[Block] = []
        self.current = 0
        self.source = ""
        self._roots = self._poison_roots = self._rows = 0

    def new_block(self, name: str = "") -> int:
        self.blocks.append(Block(name or self.blocks[self.current].name))
        return len(self.blocks) - 1

    def root(self, width: int) -> Term:
        self._roots += 1
        return T.var(f"%{self._roots}", width)

    def poison_root(self, width: int) -> Term:
        """These are counted apart, so that a value has one name in every reading."""
        self._poison_roots += 1
        return T.var(f"%poison{self._poison_roots}", width)

    def new_row(self) -> int:
        """For `Access.row`."""
        self._rows += self.reading is Reading.PROMISES
        return self._rows

    def phi(self, width: int, *, of_poison: bool = False) -> Phi:
        phi = Phi(self.poison_root(width) if of_poison else self.root(width), {})
        self.blocks[self.current].phis.append(phi)
        self.computed((phi.result,))
        return phi

    def emit(self, statement: Statement) -> None:
        statement.source = self.source
        self.blocks[self.current].statements.append(statement)

    def computed(self, terms: tuple[Term, ...]) -> None:
        self.emit(Computed(number=0, terms=terms))

    def require(self, condition: Term, reason: str, *, is_certain: bool = False) -> None:
        """Unless the IR `is_certain` to be undefined otherwise, this only sets inputs aside."""
        applies = self.track_poison if is_certain else self.suspects_poison
        if applies and condition is not T.TRUE:
            self.emit(Require(number=0, condition=condition, reason=reason))

    def jump(self, target: int) -> None:
        self.blocks[self.current].successors = (target,)

    def branch(self, condition: Term, then: int, otherwise: int) -> None:
        if then == otherwise:
            self.jump(then)
        else:
            block = self.blocks[self.current]
            block.successors, block.condition = (then, otherwise), condition
