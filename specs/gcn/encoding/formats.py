"""Where each field of each instruction format lies, and what all generations share.

An instruction is one little-endian integer. These fields drive encoding, decoding and range
errors, and the table generator probes with them. Fields that overlap are alternatives, of which
an opcode uses one.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from waveproof.specs.gcn.isa.instruction import VCC

# Register and constant operands share one space of codes. These are its landmarks.
SDWA_CODE, DPP_CODE, DPP8_CODE, DPP8_FETCH_CODE, LITERAL_CODE, VGPR_CODE = (
    0xF9,
    0xFA,
    0xE9,
    0xEA,
    0xFF,
    0x100,
)
LENGTHENING_CODES = (SDWA_CODE, DPP_CODE, DPP8_CODE, DPP8_FETCH_CODE, LITERAL_CODE)


class Field(NamedTuple):
    """Holds `((value - bias) >> shift) ^ flip` in `pieces`: (lowest bit, width), low piece first.

    A field with no pieces stands for `bias` alone, such as the `vcc` of a short compare.
    """

    pieces: tuple[tuple[int, int], ...]
    bias: int = 0
    shift: int = 0
    flip: int = 0
    signed: bool = False

    @property
    def width(self) -> int:
        return sum(width for _, width in self.pieces)

    @property
    def mask(self) -> int:
        return self.spread(-1)

    @property
    def values(self) -> range:
        count = 1 << self.width + self.shift
        first = self.bias - (count // 2 if self.signed else 0)
        return range(first, first + count, 1 << self.shift)

    def spread(self, raw: int) -> int:
        """The low bits of `raw`, moved to where the field lies."""
        word = 0
        for low, width in self.pieces:
            word |= (raw & (1 << width) - 1) << low
            raw >>= width
        return word

    def put(self, value: int) -> int:
        return self.spread((value - self.bias) >> self.shift ^ self.flip)

    def get(self, word: int) -> int:
        raw = done = 0
        for low, width in self.pieces:
            raw |= (word >> low & (1 << width) - 1) << done
            done += width
        if self.signed and raw >> done - 1:
            raw -= 1 << done
        return ((raw ^ self.flip) << self.shift) + self.bias


@dataclass(frozen=True)
class Format:
    """A word is of this format if `word & prefix_mask == prefix`. `size` leaves out a literal.

    `filler` is a field that the chip ignores, and what llvm-mc puts there.
    """

    prefix: int
    prefix_mask: int
    size: int
    opcode: Field
    operands: dict[str, Field]
    modifiers: dict[str, Field]
    takes_literal: bool = False
    filler: tuple[Field, int] = (Field(()), 0)


def bits(low: int, width: int = 1, *, shift: int = 0, signed: bool = False) -> Field:
    return Field(((low, width),), shift=shift, signed=signed)


def scattered(*positions: int) -> Field:
    return Field(tuple((position, 1) for position in positions))


def vgpr(low: int) -> Field:
    return Field(((low, 8),), bias=VGPR_CODE)


NO_FIELD = Field(())
IMPLIED_VCC = Field((), bias=VCC)
IMPLIED_LITERAL = Field((), bias=LITERAL_CODE)


def new_format(
    prefix: str,
    size: int,
    opcode: Field,
    operands: dict[str, Field],
    modifiers: dict[str, Field] | None = None,
    *,
    literal: bool = False,
    segment: tuple[Field, int] = (NO_FIELD, 0),
) -> Format:
    """`prefix` is the top bits of the first word. `segment` parts flat, global and scratch."""
    top = bits(32 - len(prefix), len(prefix))
    field, value = segment
    return Format(
        top.put(int(prefix, 2)) | field.put(value),
        top.mask | field.mask,
        size,
        opcode,
        operands,
        modifiers or {},
        literal,
    )


def flags(**positions: int) -> dict[str, Field]:
    return {name: bits(position) for name, position in positions.items()}


def changed(format: Format, *without: str, prefix: str = "", **modifiers: Field) -> Format:
    """With these `modifiers` added or moved, and perhaps another prefix of the same length."""
    kept = {name: at for name, at in format.modifiers.items() if name not in without}
    top = int(prefix, 2) << 32 - len(prefix) if prefix else format.prefix
    return replace(format, prefix=top, modifiers=kept | modifiers)


def flat_formats(offset_bits: int, segment: Field, flags: dict[str, Field]) -> dict[str, Format]:
    operands = {"vdst": vgpr(56), "vaddr": vgpr(32), "vdata": vgpr(40), "saddr": bits(48, 7)}
    signed = bits(0, offset_bits, signed=True)
    offsets = {"flat": bits(0, offset_bits - 1), "scratch": signed, "global": signed}
    return {
        name: new_format(
            "110111", 8, bits(18, 7), operands, {"offset": at, **flags}, segment=(segment, number)
        )
        for number, (name, at) in enumerate(offsets.items())
    }


# The word after a short instruction whose src0 is SDWA_CODE. A source has a bit for "scalar".
SDWA_OPERANDS = {
    "src0": Field(((32, 8), (55, 1)), flip=VGPR_CODE),
    "src1": Field(((9, 8), (63, 1)), flip=VGPR_CODE),
}
SDWA_MODIFIERS = {
    "neg": scattered(52, 60),
    "abs": scattered(53, 61),
    "sext": scattered(51, 59),
    "clamp": bits(45),
    "omod": bits(46, 2),
    "dst_sel": bits(40, 3),
    "dst_unused": bits(43, 2),
    "src0_sel": bits(48, 3),
    "src1_sel": bits(56, 3),
}
SDWA_MASK, SDWA_HAS_MASK = bits(40, 7), bits(47)  # a compare's destination, unless it is vcc


def dpp_modifiers(start: int) -> dict[str, Field]:
    """The fields of a DPP word that begins at bit `start`. Its low byte is the first source."""
    return {
        "neg": scattered(start + 20, start + 22),
        "abs": scattered(start + 21, start + 23),
        "dpp_ctrl": bits(start + 8, 9),
        "row_mask": bits(start + 28, 4),
        "bank_mask": bits(start + 24, 4),
        "bound_ctrl": bits(start + 19),
        "fi": bits(start + 18),
    }


# The halves of a dual-issue instruction. The low bit of the second destination is the inverse
# of the first's and is not stored. It is given a place past the end of the instruction's literal.
DUAL_PARITY = (bits(56), bits(96))
_SECOND_VDST = Field(((96, 1), (49, 7)), bias=VGPR_CODE)
_DUAL_IMPLIED = {"src2": IMPLIED_VCC, "literal": IMPLIED_LITERAL}
DUAL_HALVES = (
    new_format(
        "110010",
        8,
        bits(22, 4),
        {"vdst": vgpr(56), "src0": bits(0, 9), "src1": vgpr(9), **_DUAL_IMPLIED},
        literal=True,
    ),
    new_format(
        "110010",
        8,
        bits(17, 5),
        {"vdst": _SECOND_VDST, "src0": bits(32, 9), "src1": vgpr(41), **_DUAL_IMPLIED},
        literal=True,
    ),
)

SMEM_HAS_OFFSET, SMEM_HAS_BOTH, SMEM_LONE_SOFFSET = bits(17), bits(14), bits(32, 7)  # gfx9
S_NOP, S_CODE_END = 0xBF800000, 0xBF9F0000
EXPORT_ENABLES = bits(0, 4)
NO_SCRATCH_ADDRESS = 0x7F  # the saddr of a gfx10 scratch access with no register at all

# On CDNA, each bit moves a group of operands from VGPRs to accumulators.
_DATA = ("vdst", "vdata", "data0", "data1")
ACCUMULATOR_BITS: dict[str, dict[int, tuple[str, ...]]] = {
    **{name: {55: _DATA} for name in ("flat", "global", "scratch", "mubuf", "mtbuf")},
    "ds": {25: _DATA},
    "vop3p": {15: ("vdst", "src2"), 59: ("src0",), 60: ("src1",)},
    "vop3px": {79: ("vdst", "src2"), 123: ("src0",), 124: ("src1",)},
}
