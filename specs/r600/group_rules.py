"""When the operands of an ALU group can be read, stated as constraints.

A group has three read cycles. An instruction's bank swizzle says in which cycle each of its
operands is read, and a group is legal if those cycles meet every constraint. The rules are the
union of LLVM's R600InstrInfo.cpp and of Mesa's r600_asm.c and sfn_alu_readport_validation.cpp.
"""

import itertools
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

# Item n of a row is the cycle of operand n.
VECTOR_SWIZZLES = ((0, 1, 2), (0, 2, 1), (1, 2, 0), (1, 0, 2), (2, 0, 1), (2, 1, 0))
TRANS_SWIZZLES = ((2, 1, 0), (1, 2, 2), (2, 1, 2), (2, 2, 1))


class Kind(IntEnum):
    REGISTER = 0
    CONSTANT = 1  # from a constant buffer
    IMMEDIATE = 2  # a literal or an inline constant
    FORWARDED = 3  # PV or PS
    QUEUE = 4  # a result from LDS


class Read(NamedTuple):
    """Two reads have one `address` only if they are sure to name the same register or constant."""

    kind: Kind
    address: int = 0
    channel: int = 0


class Shape(NamedTuple):
    """The operands of each instruction. With `has_trans`, the last one is in slot t."""

    instructions: tuple[tuple[Read, ...], ...]
    has_trans: bool = False

    def is_trans(self, instruction: int) -> bool:
        return self.has_trans and instruction == len(self.instructions) - 1

    def swizzles(self, instruction: int) -> Sequence[Sequence[int]]:
        return TRANS_SWIZZLES if self.is_trans(instruction) else VECTOR_SWIZZLES


class ConstantPorts(NamedTuple):
    """A group has so many `ports`, and each reads `channels` adjacent channels of one constant."""

    ports: int
    channels: int


R600_CONSTANTS = ConstantPorts(ports=4, channels=1)
PAIRED_CONSTANTS = ConstantPorts(ports=2, channels=2)  # from R700 on

Operand = tuple[int, int]  # of which instruction, and which one


class Apart(NamedTuple):
    """Two operands must be read in different cycles."""

    rule: str
    first: Operand
    second: Operand


class Within(NamedTuple):
    """An operand must be read in one of `cycles`, of which there may be none."""

    rule: str
    operand: Operand
    cycles: tuple[int, ...]


EXPLANATIONS = {
    "gpr-port": "two registers need the read port of one channel in one cycle",
    "trans-constant": "slot t reads at most two constants, and before any register, PV or PS",
    "lds-queue": "the LDS queue can be read only from slots x to w, in cycle 0",
    "constant-port": "the group reads more of the constant buffers than its ports carry",
    "swizzle": "the slot has no such bank swizzle",
}


def constraints(
    shape: Shape, constant_ports: ConstantPorts = PAIRED_CONSTANTS
) -> Iterator[Apart | Within]:
    operands = {
        (instruction, position): read
        for instruction, reads in enumerate(shape.instructions)
        for position, read in enumerate(reads)
    }
    # Outside slot t, a second operand that repeats the first needs no port.
    registers = [
        (i, n)
        for (i, n), read in operands.items()
        if read.kind == Kind.REGISTER and (shape.is_trans(i) or n != 1 or read != operands[i, 0])
    ]
    for first, second in itertools.combinations(registers, 2):
        a, b = operands[first], operands[second]
        if a.channel == b.channel and a.address != b.address:
            yield Apart("gpr-port", first, second)

    in_trans = [read.kind for (i, _), read in operands.items() if shape.is_trans(i)]
    early = in_trans.count(Kind.CONSTANT) + in_trans.count(Kind.IMMEDIATE)
    ports = {
        (read.address, read.channel // constant_ports.channels)
        for read in operands.values()
        if read.kind == Kind.CONSTANT
    }
    for operand, read in operands.items():
        is_trans = shape.is_trans(operand[0])
        if read.kind == Kind.QUEUE:
            yield Within("lds-queue", operand, () if is_trans else (0,))
        if read.kind == Kind.CONSTANT and len(ports) > constant_ports.ports:
            yield Within("constant-port", operand, ())
        if is_trans and (early > 2 or read.kind in (Kind.REGISTER, Kind.FORWARDED)):
            yield Within("trans-constant", operand, tuple(range(early, 3)))


def broken_rules(
    shape: Shape, swizzles: Sequence[int], constant_ports: ConstantPorts = PAIRED_CONSTANTS
) -> list[str]:
    if any(swizzle >= len(shape.swizzles(n)) for n, swizzle in enumerate(swizzles)):
        return ["swizzle"]

    def cycle(operand: Operand) -> int:
        instruction, position = operand
        return shape.swizzles(instruction)[swizzles[instruction]][position]

    def holds(constraint: Apart | Within) -> bool:
        if isinstance(constraint, Apart):
            return cycle(constraint.first) != cycle(constraint.second)
        return cycle(constraint.operand) in constraint.cycles

    return list(dict.fromkeys(c.rule for c in constraints(shape, constant_ports) if not holds(c)))
