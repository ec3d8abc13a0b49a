"""Where the compiler chooses which lanes run a collective together.

No compiler may copy a collective, or move it past a branch. So its group is open only where trips
can be counted in two ways, and on the way out of a loop that has several exits.
"""

from functools import partial

from waveproof.specs.ir.program import Collective, Kernel
from waveproof.verify.check.refinement.control import ControlFlow


def unsettling_branches(kernel: Kernel) -> dict[int, set[int]]:
    """For each block with a collective, those whose branch leaves its group open if lanes part."""
    blocks = kernel.blocks
    found: dict[int, set[int]] = {
        number: set()
        for number, block in enumerate(blocks)
        if any(isinstance(each, Collective) for each in block.statements)
    }
    if not found:
        return {}
    flow = ControlFlow(kernel)
    edges = [(source, to) for source, block in enumerate(blocks) for to in block.successors]
    if any(to <= source and not flow.dominates(to, source) for source, to in edges):
        return {number: set(range(len(blocks))) for number in found}
    ends = [n for n, block in enumerate(blocks) if not (block.successors or block.unreachable)]
    for header, body in flow.loops.items():
        has_one_latch = sum(source in body for source in flow.predecessors[header]) == 1
        has_one_exit = len({to for source, to in edges if source in body and to not in body}) < 2
        for number, branches in found.items():
            if number in body:
                is_settled = has_one_latch
            elif has_one_exit or header not in flow.leading_to(number, lambda *edge: True):
                is_settled = True
            else:
                ways_round = (flow.leading_to(end, partial(_avoids, number)) for end in ends)
                is_settled = not any(header in way for way in ways_round)
            branches |= set() if is_settled else body
    return found


def _avoids(block: int, source: int, target: int) -> bool:
    return target != block
