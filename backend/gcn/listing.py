"""Machine code on physical registers, as the late passes see it."""

from __future__ import annotations

from dataclasses import dataclass

from waveproof.specs.gcn.instruction import Instruction


@dataclass(eq=False)
class CodeBlock:
    """A branch is only ever the last instruction, and goes to `target`. A block may be empty.

    Blocks are laid out in the order of their list. Passes edit `instructions` in place and keep
    each existing object, because the witness is keyed on their identity.
    """

    label: str
    instructions: list[Instruction]
    target: CodeBlock | None = None
    falls_through: bool = True


def successors(blocks: list[CodeBlock]) -> list[list[int]]:
    """For each block, the positions of the blocks that may run next."""
    position = {block: n for n, block in enumerate(blocks)}
    edges: list[list[int]] = []
    for n, block in enumerate(blocks):
        following = [n + 1] if block.falls_through and n + 1 < len(blocks) else []
        if block.target is not None:
            following.append(position[block.target])
        edges.append(following)
    return edges
