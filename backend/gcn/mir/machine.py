"""Machine code over virtual registers.

Each 32-bit virtual register is a **unit**, numbered from `VIRTUAL` up across both files. The units
of a tuple are consecutive, so an operand is a plain `Register`, and so is any part of it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import EXEC, Constant, Instruction, Operand, Register
from waveproof.specs.ir.program import Statement
from waveproof.specs.objects.model import Descriptor
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers

VIRTUAL = 1024
COPY = "copy"
UNPLACED = -1  # the address of an instruction that is not, or not yet, in the code
RESERVED = Register("v", 255)  # stands for a VGPR above all that are allocated

Word = Register | Constant


class Op:
    """An instruction with the units that it writes and reads.

    `early` means that what it writes may not share a register with what it reads.
    """

    __slots__ = ("covers", "defs", "early", "hidden", "instruction", "is_move", "uses", "written")

    def __init__(
        self, instruction: Instruction, written: int, hidden: tuple[Register, ...] = ()
    ) -> None:
        self.instruction = instruction
        instruction.address = UNPLACED
        self.hidden = hidden  # read without being named, such as vcc
        self.covers: tuple[Covers, ...] = ()
        self.early = False
        self.is_move = instruction.name == COPY  # or a spill: it computes nothing
        self.written = written
        self.set_operands(instruction.operands)

    def set_operands(self, operands: tuple[Operand, ...]) -> None:
        self.instruction.operands = operands
        self.defs = _units(operands[: self.written])
        self.uses = _units(operands[self.written :] + self.hidden)


def _units(operands: tuple[Operand, ...]) -> list[int]:
    units = []
    for operand in operands:
        if type(operand) is Register and operand.first >= VIRTUAL:
            if operand.size == 1:
                units.append(operand.first)
            else:
                units.extend(range(operand.first, operand.first + operand.size))
    return units


def copy(destination: Register, source: Word) -> Op:
    return Op(Instruction(COPY, (destination, source)), 1)


def part(register: Register, start: int, size: int = 1) -> Register:
    return Register(register.file, register.first + start, size)


def words(register: Register) -> tuple[Register, ...]:
    if register.size == 1:
        return (register,)
    return tuple(part(register, at) for at in range(register.size))


@dataclass(eq=False, slots=True)
class Bundle:
    """Instructions that the scheduler keeps together. SCC never lives from one to the next.

    `rank` is its place in source order, if it has one. `latency` is set for loads. `after` has
    the bundles that it must follow for the sake of memory.
    """

    ops: list[Op]
    rank: float | None = None
    statements: tuple[Statement, ...] = ()
    latency: int = 0
    after: Sequence[Bundle] = ()


@dataclass(eq=False)
class MachineBlock:
    """The body of IR block `source`, or with none a piece of the wave's control flow.

    It runs `opening`, then `bundles` in any order that their dependences allow, then `closing`.
    The scheduler joins the three into `ops`. Only the last op may be a branch, to `target`.
    """

    label: str
    source: int | None = None
    depth: int = 0
    opening: list[Op] = field(default_factory=list)
    bundles: list[Bundle] = field(default_factory=list)
    closing: list[Op] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    target: MachineBlock | None = None
    falls_through: bool = True
    lane_successors: list[MachineBlock] = field(default_factory=list)

    def all_ops(self) -> list[Op]:
        if self.ops:
            return self.ops
        return [*self.opening, *(op for b in self.bundles for op in b.ops), *self.closing]


@dataclass(eq=False)
class Function:
    """The machine code of one kernel or shader.

    `meaning` says what each unit holds, for the witness, as location kinds with terms. That is true
    of a unit in `variables` only where it is live at the start of a body. `pinned` maps the first
    unit of a tuple to the register that it must get. A function with an `epilogue` does not end
    the wave: it runs on into the code that the driver puts after it.
    """

    name: str
    target: Target
    vgpr_limit: int = 256
    blocks: list[MachineBlock] = field(default_factory=list)
    tuple_of: dict[int, Register] = field(default_factory=dict)
    pinned: dict[int, int] = field(default_factory=dict)
    meaning: dict[int, list[tuple[str, Term]]] = field(default_factory=dict)
    variables: set[int] = field(default_factory=set)
    fixed: set[int] = field(default_factory=set)
    wave_masks: set[int] = field(default_factory=set)
    lane_masks: set[int] = field(default_factory=set)
    counted_headers: set[int] = field(default_factory=set)  # a proof needs a cut at these blocks
    scratch_size: int = 0
    named_accumulators: int = 0  # the first so many are for inline assembly
    spare_accumulators: int = 0  # how many may hold spilled VGPRs
    prologue_length: int = 0  # ops at the entry that must come before any use of scratch memory
    epilogue: list[Op] = field(default_factory=list)
    reserved_ops: list[Op] = field(default_factory=list)  # those that name `RESERVED`
    data_reference: list[Op] = field(default_factory=list)  # the three that find the globals
    descriptor: Descriptor = field(default_factory=dict)
    next_unit: int = VIRTUAL

    def new(self, file: str, size: int = 1) -> Register:
        # Numbers are aligned as the chip wants, so a part is aligned just when its number is.
        first = self.next_unit if size == 1 else (self.next_unit + 3) & ~3
        self.next_unit = first + size
        register = Register(file, first, size)
        for unit in range(first, first + size):
            self.tuple_of[unit] = register
        return register

    def new_fixed(self, file: str, size: int = 1) -> Register:
        """A short-lived tuple with several writes or a demand on its place: never spilled."""
        register = self.new(file, size)
        self.fixed.add(register.first)
        self.variables.update(word.first for word in words(register))
        return register

    def new_mask(self) -> Register:
        mask = self.new("s", self.target.mask_size)
        self.lane_masks.add(mask.first)
        return mask

    @property
    def exec(self) -> Register:
        return Register("s", EXEC, self.target.mask_size)

    def op(self, name: str, *operands: Operand, **modifiers: int) -> Op:
        """`{mask}` in a name stands for the width of a lane mask."""
        if "{" in name:
            name = name.format(mask=self.target.wave_size)
        opcode = opcodes.lookup(name, self.target)
        assert opcode is not None, f"{self.target.chip.name} has no {name}"
        set_modifiers = {key: value for key, value in modifiers.items() if value}
        return Op(Instruction(name, operands, set_modifiers), opcode.destinations)

    def release(self) -> None:
        """Cut the cycles that loops make, once the code has been emitted."""
        for block in self.blocks:
            block.target, block.lane_successors = None, []

    def wave_successors(self) -> dict[MachineBlock, list[MachineBlock]]:
        found: dict[MachineBlock, list[MachineBlock]] = {}
        for block, following in zip(self.blocks, [*self.blocks[1:], None], strict=True):
            found[block] = [block.target] if block.target else []
            if block.falls_through and following is not None:
                found[block].append(following)
        return found
