"""Machine code on physical registers, as the late passes see it."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.isa.opcodes import footprint_of
from waveproof.specs.gcn.timing.footprint import Footprint

State = TypeVar("State")


@dataclass(eq=False)
class CodeBlock:
    """A basic block, perhaps empty. A branch is only ever last, and goes to `target`.

    Blocks are laid out in the order of their list. Passes edit instructions in place, because the
    witness asks each for its address. `source` is the IR block whose body starts here, if any.
    """

    label: str
    instructions: list[Instruction]
    target: CodeBlock | None = None
    falls_through: bool = True
    source: int | None = None
    _known: dict[int, Footprint] = field(default_factory=dict, repr=False)

    def footprints(self, target: Target) -> list[Footprint]:
        """Each is worked out once, so whoever changes an instruction's registers must `forget`."""
        known, found = self._known, []
        for instruction in self.instructions:
            use = known.get(id(instruction))
            if use is None:
                use = known[id(instruction)] = footprint_of(instruction, target)
            found.append(use)
        return found

    def forget(self, instruction: Instruction) -> None:
        self._known.pop(id(instruction), None)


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


def flow_forward(
    blocks: list[CodeBlock],
    initial: State,
    run_block: Callable[[int, State], State],
    join: Callable[[State, State], State],
) -> None:
    """Run each block that can be reached, until the state on entry to none of them grows.

    The last run of a block sees a state that covers every path to it.
    """
    edges = successors(blocks)
    on_entry = {0: initial}
    waiting = [0] if blocks else []
    while waiting:
        position = heapq.heappop(waiting)
        while waiting and waiting[0] == position:
            heapq.heappop(waiting)
        state = run_block(position, on_entry[position])
        for following in edges[position]:
            is_new = following not in on_entry
            joined = state if is_new else join(on_entry[following], state)
            if is_new or joined != on_entry[following]:
                on_entry[following] = joined
                heapq.heappush(waiting, following)
