"""Checks that machine code is well formed, so that a fault shows at the stage that made it.

No proof rests on this. It shares nothing with liveness and live ranges, whose faults it must find.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from waveproof.backend.gcn.mir.machine import (
    COPY,
    VIRTUAL,
    Bundle,
    Function,
    MachineBlock,
    Op,
    words,
)
from waveproof.backend.gcn.mir.printer import show_op, show_operand
from waveproof.specs.errors import Error
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.instruction import VCC, Constant, Operand, Register
from waveproof.specs.gcn.isa.traits import Trait

_Edges = dict[MachineBlock, list[MachineBlock]]
_ASSEMBLY = "asm"  # inline assembly, which is parsed once it has registers


class InvalidCode(Exception):
    """A stage of the compiler made machine code that breaks an invariant."""


def validate(function: Function, registers: dict[int, int] | None = None) -> None:
    """`registers` is the allocation, once there is one."""
    validator = _Validator(function, registers or {})
    validator.control_flow()
    validator.instructions()
    validator.definitions()
    if registers:
        validator.interference()


class _Validator:
    """The checks of one function. `code` has each block's ops in an order that they may run in."""

    def __init__(self, function: Function, registers: dict[int, int]) -> None:
        self.function, self.registers = function, registers
        self.code = {block: self._in_order(block) for block in function.blocks}
        self.wave_edges = function.wave_successors()
        self.lane_edges = {block: block.lane_successors for block in function.blocks}
        if bodies := [block for block in function.blocks[1:] if block.source == 0]:
            self.lane_edges[function.blocks[0]] = bodies
        self.units = {
            unit for ops in self.code.values() for op in ops for unit in op.defs + op.uses
        }
        launched = function.pinned.keys() - function.fixed
        self.launched = {word.first for u in launched for word in words(function.tuple_of[u])}

    def _fault(self, block: MachineBlock, cause: str, op: Op | None = None) -> InvalidCode:
        where = f"`{show_op(op, self.registers)}`: " if op else ""
        return InvalidCode(f"in @{self.function.name}, {block.label}: {where}{cause}")

    def _name(self, unit: int) -> str:
        return show_operand(Register(self.function.tuple_of[unit].file, unit))

    def _in_order(self, block: MachineBlock) -> list[Op]:
        if block.ops:
            return block.ops
        writer = {unit: each for each in block.bundles for op in each.ops for unit in op.defs}
        sorter: TopologicalSorter[Bundle] = TopologicalSorter()
        for bundle in block.bundles:
            needs = [writer.get(unit, bundle) for op in bundle.ops for unit in op.uses]
            sorter.add(bundle, *bundle.after, *(need for need in needs if need is not bundle))
        try:
            middle = [op for bundle in sorter.static_order() for op in bundle.ops]
        except CycleError:
            raise self._fault(block, "its bundles depend on each other in a cycle") from None
        return block.opening + middle + block.closing

    def control_flow(self) -> None:
        for block, ops in self.code.items():
            # A branch with a distance stays within the code of one statement.
            branches = [op for op in ops if _is_branch(op) and op.instruction.operands == (0,)]
            if branches and branches != ops[-1:]:
                raise self._fault(block, "a branch must end its block", branches[0])
            if bool(branches) != (block.target is not None):
                raise self._fault(block, "a block has a target just if it ends in a branch")
            if any(
                each not in self.code for each in self.wave_edges[block] + block.lane_successors
            ):
                raise self._fault(block, "it leads to a block that is not in the function")
            if any(each.source is None for each in block.lane_successors):
                raise self._fault(block, "lanes can go only to the body of a block")
            last = ops[-1].instruction.name if ops else ""
            if not block.falls_through and last not in ("s_branch", "s_endpgm"):
                raise self._fault(block, "it is said to stop, but the wave would run on")
            if block.falls_through and branches and last == "s_branch":
                raise self._fault(block, "it is said to fall through a jump")
            if block.falls_through and block is self.function.blocks[-1]:
                raise self._fault(block, "the wave runs off the end of the function")

    def instructions(self) -> None:
        for block, ops in self.code.items():
            for op in ops:
                for operand in filter(_is_virtual, op.instruction.operands + op.hidden):
                    assert isinstance(operand, Register)
                    if cause := self._misplaced(operand):
                        raise self._fault(block, f"{show_operand(operand)} {cause}", op)
                if cause := self._illegal(op):
                    raise self._fault(block, cause, op)

    def _misplaced(self, operand: Register) -> str | None:
        function, registers = self.function, self.registers
        whole = function.tuple_of[operand.first]
        offset = operand.first - whole.first
        if whole.file != operand.file or offset + operand.size > whole.size:
            return f"is not a part of {show_operand(whole)}"
        if offset % function.target.alignment(operand.file, operand.size):
            return "is not aligned in its tuple"
        if not registers:
            return None
        got = [registers.get(word.first) for word in words(operand)]
        if got[0] is None or got != list(range(got[0], got[0] + operand.size)):
            return "has no run of registers"
        if function.pinned.get(whole.first, got[0] - offset) != got[0] - offset:
            return "is not in the register that it is pinned to"
        if operand.file == "v" and got[0] + operand.size > function.vgpr_limit:
            return f"is beyond the limit of {function.vgpr_limit} VGPRs"
        return None

    def _illegal(self, op: Op) -> str | None:
        instruction, target = op.instruction, self.function.target
        if instruction.name == COPY:
            match instruction.operands:
                case (Register("s", _, 1), Register("v", _, 1)):
                    return "a copy cannot go from a VGPR to an SGPR"
                case (Register(_, _, 1), Register(_, _, 1) | Constant()):
                    return None
            return "a copy moves one word into a register"
        if instruction.name == _ASSEMBLY:
            return None
        try:
            encode(replace(instruction, operands=self._physical(instruction.operands)), target)
        except Error as error:
            return str(error)
        results = opcodes.opcode_of(instruction, target).destinations
        is_in_place = bool(op.hidden) and op.hidden == instruction.operands[: op.written]
        return None if op.written == results or is_in_place else f"it has {results} results"

    def _physical(self, operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
        """Before allocation each tuple stands in registers of its own, which is the worst case."""
        bases: dict[Register, int] = {}
        free = Counter[str]()

        def place(operand: Register) -> Register:
            whole = self.function.tuple_of[operand.first]
            if self.registers:
                return operand._replace(first=self.registers[operand.first])
            if whole.file == "s" and self.function.pinned.get(whole.first, 0) >= VCC:
                bases[whole] = self.function.pinned[whole.first]
            elif whole not in bases:
                bases[whole] = free[whole.file]
                free[whole.file] += (whole.size + 3) & ~3
            return operand._replace(first=bases[whole] + operand.first - whole.first)

        return tuple(
            place(each) if isinstance(each, Register) and _is_virtual(each) else each
            for each in operands
        )

    def definitions(self) -> None:
        """The masks of parked lanes follow the wave's edges, and all other values a lane's."""
        masks = self.function.wave_masks

        def run(block: MachineBlock, undefined: int) -> int:
            for op in self.code[block]:
                self._require_none(undefined, "may be undefined", block, op)
                undefined &= ~_bits(op.defs)
            return undefined

        self._flow(self.lane_edges, _bits(self.units - masks - self.launched), run)
        self._flow(self.wave_edges, _bits(masks), run)

    def _require_none(self, bad: int, cause: str, block: MachineBlock, op: Op) -> None:
        for unit in op.uses:
            if bad >> unit & 1:
                raise self._fault(block, f"{self._name(unit)} {cause}", op)

    def interference(self) -> None:
        """No unit is read after its register was given another value."""
        function = self.function
        place = {unit: (function.tuple_of[unit].file, self.registers[unit]) for unit in self.units}
        tenants = Counter[tuple[str, int]]()
        for unit, register in place.items():
            tenants[register] |= 1 << unit
        equals = self._equal_units()
        # The wave may skip a definition and then its uses, so no SGPR is live before its first.
        begun, seen = {}, _bits(self.launched)
        for block, ops in self.code.items():
            begun[block] = seen
            seen |= _bits(unit for op in ops for unit in op.defs)

        def run(file: str, block: MachineBlock, lost: int) -> int:
            if file == "s":
                lost &= begun[block]
            same: dict[int, set[int]] = {}  # the units that copies in this block made equal
            for op in self.code[block]:
                self._require_none(lost, "was overwritten", block, op)
                written = {place[unit] for unit in op.defs}
                if len(written) < len(op.defs):
                    raise self._fault(block, "two results share a register", op)
                if op.early and any(place[unit] in written for unit in op.uses):
                    raise self._fault(block, "a result shares a register with a source", op)
                source = op.uses[0] if op.instruction.name == COPY and op.uses else None
                for unit in op.defs:
                    same.pop(unit, set()).discard(unit)
                    if source is not None:
                        same[unit] = same.setdefault(source, {source})
                        same[unit].add(unit)
                    if place[unit][0] == file and (source is None or place[source] != place[unit]):
                        kept = (u for each in same.get(unit, ()) for u in equals.get(each, {each}))
                        lost |= tenants[place[unit]] & ~_bits(kept)
                lost &= ~_bits(op.defs)
            return lost

        self._flow(self.lane_edges, 0, lambda block, lost: run("v", block, lost))
        self._flow(self.wave_edges, 0, lambda block, lost: run("s", block, lost))

    def _equal_units(self) -> dict[int, set[int]]:
        """Units with one definition are equal wherever both are live, if one copies the other."""
        ops = [op for each in self.code.values() for op in each]
        counts = Counter([*self.launched, *(unit for op in ops for unit in op.defs)])
        equals: dict[int, set[int]] = {}
        for op in ops:
            units = op.defs + op.uses
            is_single = all(counts[u] == 1 and u not in self.function.variables for u in units)
            if op.instruction.name == COPY and op.uses and is_single:
                equals[op.defs[0]] = equals.setdefault(op.uses[0], {op.uses[0]})
                equals[op.defs[0]].add(op.defs[0])
        return equals

    def _flow(self, edges: _Edges, initial: int, run: Callable[[MachineBlock, int], int]) -> None:
        """`run` updates a set of units that must not be read. Where paths meet, the sets unite."""
        blocks = self.function.blocks
        on_entry, changed = {blocks[0]: initial}, {blocks[0]}
        while changed:
            for block in filter(changed.__contains__, blocks):
                changed.remove(block)
                state = run(block, on_entry[block])
                for successor in edges[block]:
                    if successor not in on_entry or state & ~on_entry[successor]:
                        on_entry[successor] = state | on_entry.get(successor, 0)
                        changed.add(successor)


def _bits(units: Iterable[int]) -> int:
    """A set of units as an integer, which is cheap to keep for every block."""
    return sum(1 << unit for unit in set(units))


def _is_virtual(operand: Operand) -> bool:
    return isinstance(operand, Register) and operand.first >= VIRTUAL


def _is_branch(op: Op) -> bool:
    return opcodes.has_trait(op.instruction.name, Trait.JUMP | Trait.BRANCH)
