"""Decode a kernel along every path from its entry, into a graph of instructions.

Both ways of every branch are followed. A jump or call through registers is followed when they
hold one address on all paths, built from `s_getpc_b64`. A return goes to every place from which
its function is called.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.gcn.encoding.remembering import ByEncoding
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.isa.opcodes import footprint_of, has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.footprint import Footprint, immediate
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.verify.check.legality.addresses import AddressFinder
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.verdict import Status

_COMPUTED_BRANCHES = ("s_cbranch_g_fork", "s_cbranch_i_fork", "s_cbranch_join")
_RETURN_ADDRESS = Register("s", 30, 2)
# What a caller sees of a function that keeps the calling convention, by offset.
_STAND_IN = {
    0: Instruction("s_waitcnt", (0,), size=4),
    4: Instruction("s_setpc_b64", (_RETURN_ADDRESS,), size=4),
}


@dataclass
class Paths:
    """Everything is keyed by address.

    `calls` says whether a function is called, and `returns` whether the code is itself one.
    """

    entry: int
    code: dict[int, Footprint] = field(default_factory=dict)
    successors: dict[int, tuple[int, ...]] = field(default_factory=dict)
    calls: bool = False
    returns: bool = False

    def predecessors(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {address: [] for address in self.successors}
        for address, following in self.successors.items():
            for successor in following:
                found[successor].append(address)
        return found

    def of_kind(self, kinds: int) -> list[Footprint]:
        return [use for use in self.code.values() if use.kinds & kinds]

    def joins(self) -> set[int]:
        """The entry, and each address that is reached other than by plain succession."""
        targets = {self.entry}
        for address, following in self.successors.items():
            if len(following) != 1 or following[0] != address + self.code[address].instruction.size:
                targets.update(following)
        return targets


def follow(code: CodeObject, kernel: LoadedKernel, report: Report) -> Paths:
    return _Explorer(code, kernel, report).explore()


@cache
def _footprints(target: Target) -> ByEncoding[Footprint]:
    return ByEncoding(target, lambda instruction, _: footprint_of(instruction, target))


class _Explorer:
    """While exploring, a call leads to the next instruction. Calls are linked in at the end."""

    def __init__(self, code: CodeObject, kernel: LoadedKernel, report: Report) -> None:
        self.object = code
        self.kernel = kernel
        self.report = report
        self.footprints = _footprints(kernel.target)
        self.inside = range(
            kernel.entry, kernel.entry + kernel.size if kernel.entry % 4 == 0 else 0, 4
        )
        self.paths = Paths(kernel.entry)
        self.indirect: dict[int, int | None] = {}  # where each call or s_setpc goes, if known
        self.passed_by: set[int] = set()  # those of them that never run

    def explore(self) -> Paths:
        starts = [self.kernel.entry]
        while starts:
            self._decode_from(starts)
            starts = self._resolve()
        paths = self.paths
        paths.code = dict(sorted(paths.code.items()))
        self._check_overlaps()
        self._link_calls()
        if not all(map(paths.code.__contains__, chain.from_iterable(paths.successors.values()))):
            for address, following in paths.successors.items():
                paths.successors[address] = tuple(a for a in following if a in paths.code)
        return paths

    def _decode_from(self, starts: list[int]) -> None:
        code, successors = self.paths.code, self.paths.successors
        stack: list[tuple[int, Footprint | None]] = [(start, None) for start in starts]
        while stack:
            address, use = stack.pop()
            while address not in code and (use := self._decode(address, use)):
                code[address] = use
                if use.kinds & F.CONTROL:
                    successors[address] = following = self._following(use.instruction)
                    stack += [(successor, use) for successor in following]
                    break
                after = address + use.instruction.size
                successors[address], address = (after,), after

    def _decode(self, address: int, previous: Footprint | None) -> Footprint | None:
        if address not in self.inside and not self._is_code(address, previous):
            if address & -8 in self.object.imports and self._enters_import(address, previous):
                return footprint_of(
                    replace(_STAND_IN[address % 8], address=address), self.kernel.target
                )
            return self._leave(address, previous)
        try:
            original = self.footprints.at(self.object.image, address)
        except Unsupported as error:
            self.report.add("unmodelled", str(error), address, Status.UNKNOWN)
            return None
        except Error as error:
            place = self.report.place(address)
            self.report.add("undecodable", f"the code at {place} can run: {error}", address)
            return None
        if original.instruction.name == "s_code_end":
            return self._leave(address, previous)
        return original.copy_at(address)

    def _enters_import(self, address: int, previous: Footprint | None) -> bool:
        """By a call or a jump to its start, or from the first of its two instructions."""
        if previous is None:
            return address in self.object.imports
        return previous.instruction.address == address - 4 and address % 8 == 4

    def _runs_off(self, address: int, previous: Footprint | None) -> bool:
        """Whether this is the kernel's end, reached from inside it."""
        entry, size = self.kernel.entry, self.kernel.size
        is_from_inside = previous is not None and entry <= previous.instruction.address < address
        return bool(size) and address == entry + size and is_from_inside

    def _is_code(self, address: int, previous: Footprint | None) -> bool:
        is_executable = any(address in span for span in self.object.executable)
        return is_executable and address % 4 == 0 and not self._runs_off(address, previous)

    def _leave(self, address: int, previous: Footprint | None) -> Footprint | None:
        if (self.kernel.is_shader or self.kernel.is_called) and self._runs_off(address, previous):
            end = Instruction("s_endpgm", address=address, size=4)  # for the code that follows
            return footprint_of(end, self.kernel.target)
        if previous is None:
            self.report.add("leaves-code", f"there is no code to enter at {address:#x}", address)
        else:
            last = previous.instruction
            falls = last.address + last.size == address
            fix = "end the path with `s_endpgm`" if falls else "correct its target"
            message = f"{self.report.cite(last)} leads out of the code; {fix}"
            self.report.add("leaves-code", message, last.address)
        return None

    def _following(self, instruction: Instruction) -> tuple[int, ...]:
        name, after = instruction.name, instruction.address + instruction.size
        if has_trait(name, Trait.END):
            return ()
        if has_trait(name, Trait.JUMP):
            return (_branch_target(instruction),)
        if has_trait(name, Trait.BRANCH):
            return _branch_target(instruction), after
        self.indirect[instruction.address] = None
        return () if name == "s_setpc_b64" else (after,)

    def _resolve(self) -> list[int]:
        """Find where calls and jumps go, and return the places that are new."""
        if not self.indirect:
            return []
        paths = self.paths
        finder = AddressFinder(paths.code, paths.successors, self._function_entries(), self.object)
        starts = []
        self.passed_by = {
            address
            for address in self.indirect
            if paths.code[address].instruction.name == "s_setpc_b64"
            and finder.is_passed_by(address)
        }
        for address, known in self.indirect.items():
            instruction = paths.code[address].instruction
            if address in self.passed_by:
                goal: int | None = None
            elif instruction.name == "s_call_b64":
                goal = _branch_target(instruction)
            elif instruction.name in _COMPUTED_BRANCHES:
                goal = None
            else:
                goal = finder.pair_before(address, instruction.operands[-1])
            # A path found since the last round may bring another value, and then `goal` is None.
            self.indirect[address] = goal
            if goal is not None and goal != known:
                starts.append(goal)
                if instruction.name == "s_setpc_b64":
                    paths.successors[address] = (goal,)
        return starts

    def _function_entries(self) -> set[int]:
        return {self.kernel.entry, *self._calls().values()}

    def _calls(self) -> dict[int, int]:
        return {
            address: goal
            for address, goal in self.indirect.items()
            if goal is not None and self.paths.code[address].instruction.name != "s_setpc_b64"
        }

    def _link_calls(self) -> None:
        if not self.indirect:
            return
        paths, calls = self.paths, self._calls()
        returns = {entry: list(self._returns(entry)) for entry in self._function_entries()}
        may_return = self.kernel.is_called or not self.kernel.descriptor
        continuations: dict[int, list[int]] = {}
        for call, callee in calls.items():
            for exit_address in returns[callee]:
                continuations.setdefault(exit_address, []).extend(paths.successors[call])
        for address, goal in self.indirect.items():
            if address in calls:
                paths.successors[address] = (calls[address],)
                paths.calls = True
            elif address in continuations:
                paths.successors[address] = tuple(continuations[address])
            elif address in returns[paths.entry] and may_return:
                paths.returns = True
            elif goal is None and address not in self.passed_by:
                instruction = self.report.cite(paths.code[address].instruction)
                message = f"{instruction} goes to an address that is not a known constant"
                self.report.add("indirect-jump", message, address, Status.UNKNOWN)

    def _returns(self, entry: int) -> Iterator[int]:
        """The jumps to the return address in the function that starts at `entry`."""
        code = self.paths.code
        seen, stack = {entry}, [entry]
        while stack:
            address = stack.pop()
            if address not in code:
                continue
            instruction = code[address].instruction
            is_jump = instruction.name == "s_setpc_b64" and self.indirect[address] is None
            if is_jump and instruction.operands[0] == _RETURN_ADDRESS:
                yield address
            stack += [a for a in self.paths.successors[address] if a not in seen]
            seen.update(self.paths.successors[address])

    def _check_overlaps(self) -> None:
        code, cite = self.paths.code, self.report.cite
        outer, end = Instruction(""), 0
        for address, use in code.items():
            if address >= end:
                outer = use.instruction
                end = address + outer.size
                continue
            for source, following in self.paths.successors.items():
                jump = code[source].instruction
                if address in following and source + jump.size != address:
                    message = f"{cite(jump)} lands inside {cite(outer)}; correct its target"
                    self.report.add("splits-instruction", message, source)


def _branch_target(instruction: Instruction) -> int:
    words = (immediate(instruction) & 0xFFFF ^ 0x8000) - 0x8000
    return instruction.address + instruction.size + 4 * words
