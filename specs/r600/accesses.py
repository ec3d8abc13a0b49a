"""Memory statements in the shapes that the chips have, and the order that they must keep.

One instruction carries out each of these statements. `specs.r600.lower` makes them from the IR's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from waveproof.specs.ir.program import Intrinsic, Load, Statement
from waveproof.specs.r600 import abi
from waveproof.specs.r600.program import REGISTERS
from waveproof.specs.terms.core import Term


class Place(Enum):
    """Those with a number are read by a fetch from that buffer."""

    GLOBAL = abi.GLOBAL_BUFFER
    CODE = abi.CODE_BUFFER
    ARGUMENTS = abi.ARGUMENT_BUFFER
    RETURNED = abi.RETURN_BUFFER
    LOCAL = "local"
    PRIVATE = "private"


@dataclass(eq=False, kw_only=True)
class Read(Load):
    """In private memory `address` is the number of a register, of which it reads `channel`."""

    place: Place
    channel: int = 0


@dataclass(eq=False, kw_only=True)
class Write(Intrinsic):
    """`name` is `store`, `merge` or an atomic operation.

    `args` are an address and then the operands that `specs.r600.transfers` lists. The address is
    the number of a word in global memory, of a byte in LDS and of a register in private memory.
    If a global atomic `returns`, its last operand says where a later `Read` finds the old value.
    """

    place: Place
    size: int = 4
    channel: int = 0
    returns: bool = False
    volatile: bool = False


def operands(statement: Statement) -> tuple[Term, ...]:
    if isinstance(statement, Read):
        return (statement.address,)
    return statement.args if isinstance(statement, Write) else ()


_Cell = Place | tuple[int, int]


def _footprint(statement: Statement) -> tuple[Sequence[_Cell], bool]:
    """The parts of memory that it may touch, and whether it must be treated as changing them."""
    if not isinstance(statement, Read | Write):
        return (Place.GLOBAL, Place.LOCAL), True
    is_plain_read = isinstance(statement, Read) and not (statement.volatile or statement.ordering)
    if statement.place is Place.PRIVATE:
        row = operands(statement)[0]
        rows = (row.value,) if row.op == "const" else range(REGISTERS)
        return [(number, statement.channel) for number in rows], not is_plain_read
    if statement.place is Place.RETURNED:
        return (Place.GLOBAL,), True
    if isinstance(statement, Write) or not is_plain_read:
        return (Place.GLOBAL, Place.LOCAL) if statement.volatile else (statement.place,), True
    return () if statement.invariant else (statement.place,), False


def dependencies(statements: Sequence[Statement]) -> dict[Statement, list[Statement]]:
    """For each statement of a block, the nearest earlier ones that it may not overtake."""
    last_write: dict[_Cell, Statement] = {}
    reads: dict[_Cell, list[Statement]] = {}
    found = {}
    for statement in statements:
        cells, writes = _footprint(statement)
        earlier = [last_write[cell] for cell in cells if cell in last_write]
        for cell in cells:
            if writes:
                earlier += reads.pop(cell, ())
                last_write[cell] = statement
            else:
                reads.setdefault(cell, []).append(statement)
        found[statement] = list(dict.fromkeys(earlier))
    return found
