"""One GCN or RDNA instruction, as the compiler builds it and as the decoder returns it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

# Scalar registers have the same number on every chip. The encoder swaps m0 and null where needed.
FLAT_SCRATCH, VCC, TTMP, M0, NULL, EXEC = 102, 106, 108, 124, 125, 126
SHARED_BASE, SHARED_LIMIT, PRIVATE_BASE, PRIVATE_LIMIT = 235, 236, 237, 238
XNACK_MASK, POPS_EXITING_WAVE_ID, VCCZ, EXECZ, SCC, LDS_DIRECT = 104, 239, 251, 252, 253, 254

# Where vector registers of both files are numbered together, accumulator n is this plus n.
FIRST_ACCUMULATOR = 256


class Register(NamedTuple):
    """`size` consecutive 32-bit registers of the file `s` or `v` (`a` for accumulators)."""

    file: str
    first: int
    size: int = 1


class Constant(NamedTuple):
    """A source constant: the unsigned bits that the operation sees, at the operand's width.

    The encoder uses an inline code where one gives these bits, unless `literal` is set.
    """

    bits: int
    literal: bool = False


# An `int` is an immediate field, such as a branch distance in words. `None` is `off`.
Operand = Register | Constant | int | None


@dataclass(slots=True)
class Instruction:
    """`name` is the gfx1100 mnemonic wherever gfx1100 has the operation, with no suffix.

    `operands` are in the assembler's order, destinations first, with any `vcc` that it spells out.
    `modifiers` holds what is not zero, under the assembler's names (`offset`, `glc`, `clamp`).
    `neg`, `abs` and `op_sel` have a bit for each source. `form` is `e32`, `e64`, `sdwa`, `dpp`
    and so on; when it is empty the encoder takes the shortest. A dual-issue instruction has the
    form `dual`, the plain name of its first half, and its other half in `second`.
    """

    name: str
    operands: tuple[Operand, ...] = ()
    modifiers: dict[str, int] = field(default_factory=dict)
    form: str = ""
    second: Instruction | None = None
    address: int = 0
    size: int = 0
