"""A kernel's machine code: a list of control instructions, some of which run a clause.

An `address` counts bytes from the kernel's entry. A jump's `target` is an index in that list.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from waveproof.specs.ir.program import Argument, Space
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.opcodes import Opcode, Unit

CHANNELS = "xyzw"
TRANS = 4  # the number of slot t
WORD = 8  # bytes in an instruction word

# Operand selectors. Those below REGISTERS are registers.
REGISTERS = 128
WINDOW_BASES, WINDOW_SIZE, LINE_SIZE = (128, 160), 32, 16  # in constants of four words
QUEUE_PEEK, QUEUE_POP = 219, 221
WAVE_SLOT, ENGINE = 231, 233
INLINE = {248: 0, 249: 0x3F800000, 250: 1, 251: 0xFFFFFFFF, 252: 0x3F000000}
LITERAL, PREVIOUS_VECTOR, PREVIOUS_TRANS = 253, 254, 255

USABLE_REGISTERS = 123  # Mesa keeps the rest for temporaries of a clause
MAX_LITERALS = 4
MAX_CLAUSE_WORDS = 128
MAX_FETCHES = 16
MAX_STACK_ENTRIES = 255
ENTRY_ELEMENTS = 4
IF_TRUE = 3  # the `predicate` of an instruction that runs where the lane's is set
MASKED = 7  # a channel that a fetch leaves alone


class Source(NamedTuple):
    select: int
    channel: int = 0
    relative: bool = False
    negate: bool = False
    absolute: bool = False

    @property
    def window(self) -> int | None:
        """Which of the clause's windows on the constant buffers it reads."""
        number = (self.select - WINDOW_BASES[0]) // WINDOW_SIZE
        return number if 0 <= number < len(WINDOW_BASES) else None


class Alu(NamedTuple):
    """`predicate` is 0 to run always, or 2 or 3 to run where the predicate is false or true."""

    opcode: Opcode
    sources: tuple[Source, ...] = ()
    register: int = 0
    channel: int = 0
    writes: bool = False
    relative: bool = False
    swizzle: int = 0
    clamp: bool = False
    predicate: int = 0
    updates_mask: bool = False
    updates_predicate: bool = False


@dataclass
class Group:
    """All of its reads come before any of its writes."""

    instructions: list[Alu]
    literals: list[int] = field(default_factory=list)
    address: int = 0

    @property
    def words(self) -> int:
        return len(self.instructions) + (len(self.literals) + 1) // 2


def slots(instructions: Sequence[Alu], chip: Chip) -> list[int]:
    """No field names a slot. An instruction takes that of its channel unless it must go to t."""
    taken: list[int] = []
    for instruction in instructions:
        unit = instruction.opcode.unit(chip)
        displaced = unit is Unit.ANY and instruction.channel in taken
        taken.append(TRANS if unit is Unit.TRANS or displaced else instruction.channel)
    return taken


class Lock(NamedTuple):
    """A window on `lines` lines of a constant buffer."""

    buffer: int = 0
    line: int = 0
    lines: int = 0


@dataclass
class Fetch:
    """Channel n of `register` gets word `selects[n]` of what is read, unless that is MASKED."""

    buffer: int
    source: Source
    offset: int
    size: int
    register: int
    selects: tuple[int, ...]
    address: int = 0


@dataclass(eq=False)
class Control:
    name: str
    ends: bool = field(default=False, kw_only=True)


@dataclass(eq=False)
class AluClause(Control):
    """`is_whole` is false if the clause's count ends inside a group or its literals."""

    groups: list[Group]
    locks: tuple[Lock, ...] = (Lock(), Lock())
    is_whole: bool = True

    @property
    def pushes(self) -> int:
        return int(self.name == "ALU_PUSH_BEFORE")

    @property
    def pops(self) -> int:
        return {"ALU_POP_AFTER": 1, "ALU_POP2_AFTER": 2}.get(self.name, 0)


@dataclass(eq=False)
class FetchClause(Control):
    fetches: list[Fetch]


@dataclass(eq=False)
class Export(Control):
    """A write to the word of global memory whose number is in channel x of register `index`.

    `mask` has a bit for each channel of `register` that is sent. WAIT_ACK waits for the exports
    that are `acknowledged`.
    """

    operation: str
    register: int
    index: int
    mask: int
    acknowledged: bool = False


@dataclass(eq=False)
class Branch(Control):
    """Any other control instruction. `pops` is what it takes off the stack."""

    target: int = 0
    pops: int = 0


class Parameter(NamedTuple):
    """`kind` is `value`, `buffer` or `local`. `offset` is in constant buffer 0."""

    kind: str
    offset: int
    size: int


def parameters_of(arguments: Iterable[Argument]) -> tuple[Parameter, ...]:
    kinds = {None: "value", Space.LOCAL: "local"}
    return tuple(Parameter(kinds.get(a.space, "buffer"), a.offset, a.size) for a in arguments)


@dataclass
class MachineKernel:
    """`registers`, `stack_entries` and `local_size` (in bytes) are what the kernel declares.

    An object from llc does not say what the `parameters` are.
    """

    name: str
    code: bytes
    registers: int
    stack_entries: int
    local_size: int
    parameters: tuple[Parameter, ...] = ()


@dataclass
class CodeObject:
    """`text` is the whole of `.text` after relocation, where kernels read their constant data."""

    chip: Chip
    kernels: dict[str, MachineKernel]
    text: bytes = b""
    witness: bytes | None = None
