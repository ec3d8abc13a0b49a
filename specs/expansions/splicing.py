"""Putting other statements, and whole blocks, in the place of some statements of a kernel."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar

from waveproof.specs.ir.program import Access, Block, Kernel, Phi
from waveproof.specs.terms.core import Term

Chosen = TypeVar("Chosen", bound=Access)

_KEPT = ("source", "space", "address", "size", "align", "volatile", "base", "scope", "buffer")


class Splicer:
    """Statements go to the end of the last of `blocks`."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.blocks: list[Block] = []
        self._numbers = count(max(statement.number for statement in kernel.statements) + 1)

    def new_number(self) -> int:
        return next(self._numbers)

    def like(self, access: Access, **changes: Any) -> dict[str, Any]:
        """The fields of a new access to the same place."""
        fields = {name: getattr(access, name) for name in _KEPT}
        return fields | {"number": self.new_number()} | changes

    def join(self, name: str, root: Term, incoming: dict[int, Term]) -> None:
        """Go on in a block that gives `root` the value from each of these."""
        for source in incoming:
            self.blocks[source].successors = (len(self.blocks),)
        self.blocks.append(Block(name, [Phi(root, incoming)]))


def splice(
    kernel: Kernel, chosen: list[Chosen], write: Callable[[Splicer, Chosen], None]
) -> Kernel:
    """A kernel in which `write` has replaced each of `chosen`. The others keep their numbers."""
    if not chosen:
        return kernel
    splicer, by_number = Splicer(kernel), {each.number: each for each in chosen}
    firsts, lasts = [], []
    for block in kernel.blocks:
        firsts.append(len(splicer.blocks))
        splicer.blocks.append(Block(block.name))
        for statement in block.statements:
            if statement.number in by_number:
                write(splicer, by_number[statement.number])
            else:
                splicer.blocks[-1].statements.append(statement)
        lasts.append(len(splicer.blocks) - 1)
    for block, first, last in zip(kernel.blocks, firsts, lasts, strict=True):
        head, tail = splicer.blocks[first], splicer.blocks[last]
        head.phis = [
            Phi(phi.result, {lasts[source]: value for source, value in phi.incoming.items()})
            for phi in block.phis
        ]
        tail.successors = tuple(firsts[target] for target in block.successors)
        tail.condition, tail.unreachable = block.condition, block.unreachable
    homes = {
        term: (firsts[block], position)
        for term, (block, position) in kernel.homes.items()
        if firsts[block] == lasts[block]
    }
    return replace(kernel, blocks=splicer.blocks, homes=homes)
