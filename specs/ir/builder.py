"""Appends blocks, statements and fresh roots while one kernel is read."""

from dataclasses import dataclass

from waveproof.specs.ir.program import Block, Phi, Require, Statement
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


@dataclass(eq=False, kw_only=True)
class Computed(Statement):
    """Marks where the IR has a phi or a pure value. It ends up in `homes` and `sources`."""

    terms: tuple[Term, ...]


class Builder:
    """Statements go to the end of block `current`, and cite the line in `source`."""

    def __init__(self, track_poison: bool) -> None:
        self.track_poison = track_poison
        self.blocks: list[Block] = []
        self.current = 0
        self.source = ""
        self._roots = 0

    def new_block(self, name: str = "") -> int:
        self.blocks.append(Block(name or self.blocks[self.current].name))
        return len(self.blocks) - 1

    def root(self, width: int) -> Term:
        self._roots += 1
        return T.var(f"%{self._roots}", width)

    def phi(self, width: int) -> Phi:
        phi = Phi(self.root(width), {})
        self.blocks[self.current].phis.append(phi)
        self.computed((phi.result,))
        return phi

    def emit(self, statement: Statement) -> None:
        statement.source = self.source
        self.blocks[self.current].statements.append(statement)

    def computed(self, terms: tuple[Term, ...]) -> None:
        self.emit(Computed(number=0, terms=terms))

    def require(self, condition: Term, reason: str) -> None:
        if self.track_poison and condition is not T.TRUE:
            self.emit(Require(number=0, condition=condition, reason=reason))

    def jump(self, target: int) -> None:
        self.blocks[self.current].successors = (target,)

    def branch(self, condition: Term, then: int, otherwise: int) -> None:
        if then == otherwise:
            self.jump(then)
        else:
            block = self.blocks[self.current]
            block.successors, block.condition = (then, otherwise), condition
