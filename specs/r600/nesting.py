"""The branches and loops of a program, and the way that one lane takes through them.

The chip runs all lanes in step and keeps on a stack those that wait. If pushes, pops and jumps
nest as an `if` or a loop does, a lane's way depends on no other lane: the jumps that test the
whole wave pass over only what no lane would have run. `Nesting` refuses any other program.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from waveproof.specs.errors import Unsupported
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.encoding.decode import Malformed, is_end
from waveproof.specs.r600.program import WORD, AluClause, Branch, Control


@dataclass
class _If:
    test: int | None = None
    middle: int | None = None
    jumps: list[int] = field(default_factory=list)


@dataclass
class _Loop:
    start: int
    exits: list[int] = field(default_factory=list)


def is_test(control: Control) -> bool:
    """Whether it turns lanes off."""
    return isinstance(control, AluClause) and any(
        instruction.updates_mask for group in control.groups for instruction in group.instructions
    )


class Nesting:
    """An active lane goes from instruction n to `following[n]`, or to `otherwise[n]` if n is a test
    that it fails. `depths[n]` is the pushes and the loops that are open while n runs, and
    `loops[n]` has the starts of those loops, the outermost first."""

    def __init__(self, program: Sequence[Control], chip: Chip) -> None:
        self.program = program
        self.following = list(range(1, len(program) + 1))
        self.otherwise: dict[int, int] = {}
        self.depths: list[tuple[int, int]] = []
        self.loops: list[list[int]] = []
        self._open: list[_If | _Loop] = []
        for index, control in enumerate(program):
            self._visit(index, control)
            if is_end(control, chip) and (self._open or index + 1 < len(program)):
                raise self._fault(index, "the program ends inside a branch or a loop")

    def _fault(self, index: int, message: str) -> Malformed:
        return Malformed("nesting", WORD * index, message)

    def _visit(self, index: int, control: Control) -> None:
        name = control.name
        if name in ("PUSH", "ALU_PUSH_BEFORE"):
            self._open.append(_If())
        elif name == "LOOP_START_DX10":
            self._open.append(_Loop(index))
        self.loops.append([frame.start for frame in self._open if isinstance(frame, _Loop)])
        loops = len(self.loops[-1])
        self.depths.append((len(self._open) - loops, loops))
        if is_test(control):
            frame = self._innermost_if(index)
            if frame.test is not None or frame.middle is not None:
                raise Unsupported(f"control instruction {index} tests a branch a second time")
            frame.test = index
        if name == "ALU_POP2_AFTER" or (isinstance(control, Branch) and control.pops > 1):
            raise Unsupported(f"control instruction {index} closes several branches at once")
        if name in ("JUMP", "ELSE"):
            frame = self._innermost_if(index)
            if frame.middle is not None:
                raise self._fault(index, f"{name} follows the ELSE of its branch")
            if name == "JUMP":
                frame.jumps.append(index)
            else:
                frame.middle = index
        elif name in ("POP", "ALU_POP_AFTER"):
            self._close_if(index)
        elif name in ("LOOP_BREAK", "CONTINUE"):
            if not loops:
                raise self._fault(index, f"{name} is outside any loop")
            next(f for f in reversed(self._open) if isinstance(f, _Loop)).exits.append(index)
        elif name == "END_LOOP":
            self._close_loop(index)
        if name == "PUSH":
            self._expect(index, index + 1, pops=None)
        elif name == "POP":
            self._expect(index, index + 1, pops=1)
        elif name in ("NOP", "WAIT_ACK"):
            self._expect(index, 0, pops=0)

    def _innermost_if(self, index: int) -> _If:
        if not self._open or not isinstance(self._open[-1], _If):
            raise self._fault(index, f"{self.program[index].name} has no push before it")
        return self._open[-1]

    def _expect(self, index: int, target: int, pops: int | None) -> None:
        branch = self.program[index]
        assert isinstance(branch, Branch)
        if branch.target != target:
            raise self._fault(index, f"{branch.name} goes to {branch.target}, and not to {target}")
        if pops not in (None, branch.pops):
            raise self._fault(index, f"{branch.name} pops {branch.pops}, and not {pops}")

    def _close_if(self, index: int) -> None:
        frame = self._innermost_if(index)
        self._open.pop()
        if frame.middle is not None:
            self._expect(frame.middle, index + 1, pops=1)
            self.following[frame.middle] = index + 1
        for jump in frame.jumps:
            if frame.middle is None:
                self._expect(jump, index + 1, pops=1)
            else:
                self._expect(jump, frame.middle, pops=0)
        if frame.test is not None:
            self.otherwise[frame.test] = (index if frame.middle is None else frame.middle) + 1

    def _close_loop(self, index: int) -> None:
        loop = self._open.pop() if self._open else None
        if not isinstance(loop, _Loop):
            raise self._fault(index, "END_LOOP does not close a loop")
        self._expect(loop.start, index + 1, pops=0)
        self._expect(index, loop.start + 1, pops=0)
        self.following[index] = loop.start + 1
        for leaving in loop.exits:
            self._expect(leaving, index, pops=0)
            self.following[leaving] = index + (self.program[leaving].name == "LOOP_BREAK")
