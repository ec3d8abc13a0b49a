"""What following one lane does not show: exports still under way, and lanes meeting at barriers."""

from collections.abc import Sequence

from waveproof.specs.r600.nesting import Nesting
from waveproof.specs.r600.program import WORD, Export
from waveproof.verify.check.refinement.control import ControlFlow
from waveproof.verify.check.refinement.failure import Failure


def exports_under_way(nesting: Nesting) -> list[frozenset[str]]:
    """Before each control instruction, the kinds of export that no WAIT_ACK may have followed."""
    program = nesting.program
    before: list[frozenset[str]] = [frozenset()] * (len(program) + 1)
    work = list(range(len(program)))
    while work:
        index = work.pop()
        control = program[index]
        after = frozenset() if control.name == "WAIT_ACK" else before[index]
        if isinstance(control, Export):
            after |= {control.name}
        for target in (nesting.following[index], nesting.otherwise.get(index)):
            if target is not None and target < len(program) and not after <= before[target]:
                before[target] |= after
                work.append(target)
    return before


class Barriers:
    """Work-items that are in the same trips of the IR's loops must reach a barrier together.

    A wave runs each instruction once in each trip of the loops around it, and each statement has
    one instruction. So it is enough that those loops are the IR's, trip for trip.
    """

    def __init__(self, control: ControlFlow, nesting: Nesting) -> None:
        self._control, self._nesting = control, nesting
        self._loops = sorted(control.loops.items(), key=lambda loop: -len(loop[1]))
        self._pairs: set[tuple[int, int]] = set()  # a header, and the start of its loop in the code

    def check_edge(self, source: int, target: int, turns: Sequence[int], index: int) -> None:
        """`turns` are where the lane jumped back to, and `index` is where it arrived."""
        self.check_turns(self._control.dominates(target, source), turns, index)
        self.check_place(target, index)

    def check_turns(self, goes_back: bool, turns: Sequence[int], index: int) -> None:
        if list(turns) != [index] * goes_back:
            raise Failure("barrier", "the code's loops do not turn with the IR's", WORD * index)

    def check_place(self, block: int, index: int) -> None:
        # A cut lies before its instruction, which may be the start of another loop.
        starts = [start for start in self._nesting.loops[index] if start != index]
        headers = [header for header, blocks in self._loops if block in blocks]
        self._pairs.update(zip(headers, starts, strict=False))
        sides = (set(side) for side in zip(*self._pairs, strict=True))
        if len(starts) != len(headers) or any(len(side) < len(self._pairs) for side in sides):
            raise Failure("barrier", "the code's loops do not nest as the IR's do", WORD * index)
