"""An instruction reduced to what timing rules look at: its kinds and the registers it touches.

Sets are integers, for speed. Scalar register n is bit n, and vector register n is bit 256 + n.
Accumulators count as vector registers, from `FIRST_ACCUMULATOR` on.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from waveproof.specs.gcn.isa.instruction import (
    EXEC,
    EXECZ,
    FIRST_ACCUMULATOR,
    M0,
    NULL,
    VCC,
    VCCZ,
    Instruction,
    Operand,
    Register,
)
from waveproof.specs.gcn.isa.traits import Trait

FIRST_VGPR = 256
SCALARS = (1 << 128) - 1  # with vcc, m0 and exec, but no read-only source such as scc
VECTORS = ((1 << 512) - 1) << FIRST_VGPR
VCC_BITS, M0_BIT, EXEC_BITS = 3 << VCC, 1 << M0, 3 << EXEC
NOT_A_REGISTER = 768  # bits from here on are free for rules to give a meaning

ANY = 1 << 0
SALU = 1 << 1
VALU = 1 << 2
SMEM = 1 << 3
VMEM = 1 << 4  # buffer, image, global, scratch and flat
FLAT = 1 << 5
DS = 1 << 6
LDS_DIRECT = 1 << 7
EXPORT = 1 << 8
MESSAGE = 1 << 9
WAIT = 1 << 10  # for a memory counter
TRANSCENDENTAL = 1 << 11
COMPUTES = 1 << 12  # any VALU instruction but v_nop
STORES = 1 << 13  # a store or an atomic
DPP = 1 << 14
# An `s_waitcnt_depctr` that waits for all of: VALU results in VGPRs; the sources of memory
# instructions; SALU results; VALU results in SGPRs; VALU results in vcc.
VA_VDST, VM_VSRC, SA_SDST, VA_SDST, VA_VCC = (1 << n for n in range(15, 20))
WHOLE_VCC = 1 << 20  # it writes both halves
ZERO_TEST = 1 << 21  # it branches on vccz, or has vccz or execz as a source
CONTROL = 1 << 22  # it may go elsewhere than to the next instruction
BARRIER, INTERPOLATES, SCRATCH, DUAL, DOUBLE_MATRIX = (1 << n for n in range(23, 28))

# These wait for every earlier VALU result before they issue.
DRAINS_VALU = VA_VDST | VMEM | DS | EXPORT
DEPCTR_FIELDS = {VA_VDST: 0xF000, VM_VSRC: 0x1C, SA_SDST: 0x1, VA_SDST: 0xE00, VA_VCC: 0x2}
_DEPCTR_NO_WAIT = 0xFF9F

ZERO_FLAGS = 1 << VCCZ | 1 << EXECZ
_FIRST_BITS = {"s": 0, "v": FIRST_VGPR, "a": FIRST_VGPR + FIRST_ACCUMULATOR}
_SPECIAL_NAMES = {VCC: "vcc_lo", VCC + 1: "vcc_hi", M0: "m0", EXEC: "exec_lo", EXEC + 1: "exec_hi"}
UNIT_KINDS = {
    "salu": SALU,
    "valu": VALU,
    "smem": SMEM,
    "vmem": VMEM,
    "flat": VMEM | FLAT,
    "export": EXPORT,
}
TRAIT_KINDS = {
    Trait.DATA_SHARE: DS,
    Trait.LDS_DIRECT: LDS_DIRECT,
    Trait.MESSAGE: MESSAGE,
    Trait.WAIT: WAIT,
    Trait.TRANSCENDENTAL: TRANSCENDENTAL,
    Trait.STORE: STORES,
    Trait.END | Trait.BRANCH | Trait.JUMP | Trait.CALL | Trait.COMPUTED_JUMP: CONTROL,
    Trait.BARRIER: BARRIER,
    Trait.INTERPOLATES: INTERPOLATES,
    Trait.SCRATCH: SCRATCH,
    Trait.DOUBLE_MATRIX: DOUBLE_MATRIX,
}


@dataclass(eq=False, slots=True)
class Footprint:
    """`opcodes.footprint_of` makes one.

    `halves` has a bit for each operand that is only half of a VGPR, and `high_halves` for those
    of them that are the high one. Footprints of the same bytes may share an `original`, by which
    what does not depend on the address can be remembered.
    """

    instruction: Instruction
    kinds: int
    traits: Trait
    reads: int
    writes: int
    halves: int = 0
    high_halves: int = 0
    original: Footprint | None = None

    def copy_at(self, address: int) -> Footprint:
        old = self.instruction
        moved = Instruction(
            old.name, old.operands, old.modifiers, old.form, old.second, address, old.size
        )
        return Footprint(
            moved,
            self.kinds,
            self.traits,
            self.reads,
            self.writes,
            self.halves,
            self.high_halves,
            self,
        )

    def written_halves(self) -> tuple[int, int]:
        """The registers of which the low half is written, and those of which the high half is."""
        return self._by_half(self.writes, range(1))

    def read_halves(self) -> tuple[int, int]:
        first = int(bool(self.writes) and Trait.ACCUMULATES not in self.traits)
        return self._by_half(self.reads, range(first, len(self.instruction.operands)))

    def _by_half(self, touched: int, positions: range) -> tuple[int, int]:
        if not self.halves or Trait.SWAPS in self.traits:
            return touched, touched
        operands, low_halves = self.instruction.operands, self.halves & ~self.high_halves
        unnamed = touched & ~register_bits(operands[n] for n in positions)
        low = register_bits(operands[n] for n in positions if not self.high_halves >> n & 1)
        high = register_bits(operands[n] for n in positions if not low_halves >> n & 1)
        return touched & low | unnamed, touched & high | unnamed


def sharing_a_half(first: tuple[int, int], second: tuple[int, int]) -> int:
    return first[0] & second[0] | first[1] & second[1]


class _RegisterBits(dict[Register, int]):
    def __missing__(self, register: Register) -> int:
        file, first, size = register
        bits = ((1 << size) - 1) << first + _FIRST_BITS[file]
        self[register] = 0 if (file, first) == ("s", NULL) else bits
        return self[register]


BITS = _RegisterBits()


def register_bits(operands: Iterable[Operand]) -> int:
    """The set of the registers among `operands`."""
    bits = 0
    for operand in operands:
        if type(operand) is Register:
            bits |= BITS[operand]
    return bits


def register_name(bits: int) -> str:
    """The lowest register of a set."""
    number = (bits & -bits).bit_length() - 1
    file = next(file for file in "avs" if number >= _FIRST_BITS[file])
    return _SPECIAL_NAMES.get(number, f"{file}{number - _FIRST_BITS[file]}")


def vector_count(bits: int, file: str) -> int:
    """The highest register of the file `v` or `a` in a set, plus one."""
    return (bits >> _FIRST_BITS[file] & (1 << FIRST_ACCUMULATOR) - 1).bit_length()


def immediate(instruction: Instruction) -> int:
    """The one operand that is a plain number."""
    return next((operand for operand in instruction.operands if type(operand) is int), 0)


def depctr(kinds: int) -> Instruction:
    """The `s_waitcnt_depctr` that has these kinds."""
    cleared = sum(field for kind, field in DEPCTR_FIELDS.items() if kinds & kind)
    return Instruction("s_waitcnt_depctr", (_DEPCTR_NO_WAIT & ~cleared,))
