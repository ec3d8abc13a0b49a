"""Where each field of each instruction format lies, for every generation.

An instruction is one little-endian integer. These fields drive encoding, decoding and range
errors, and the table generator probes with them. Fields that overlap are alternatives, of which
an opcode uses one.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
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
    """A word is of this format if `word & prefix_mask == prefix`. `size` leaves out a literal."""

    prefix: int
    prefix_mask: int
    size: int
    opcode: Field
    operands: dict[str, Field]
    modifiers: dict[str, Field]
    takes_literal: bool = False


def bits(low: int, width: int = 1, *, shift: int = 0, signed: bool = False) -> Field:
    return Field(((low, width),), shift=shift, signed=signed)


def scattered(*positions: int) -> Field:
    return Field(tuple((position, 1) for position in positions))


def vgpr(low: int) -> Field:
    return Field(((low, 8),), bias=VGPR_CODE)


NO_FIELD = Field(())
IMPLIED_VCC = Field((), bias=VCC)
IMPLIED_LITERAL = Field((), bias=LITERAL_CODE)


def _format(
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


def _flags(**positions: int) -> dict[str, Field]:
    return {name: bits(position) for name, position in positions.items()}


def _scalar(generation: int) -> dict[str, Format]:
    sdst, ssrc0, ssrc1 = bits(16, 7), bits(0, 8), bits(8, 8)
    immediates = {"imm": bits(0, 16), "target": bits(0, 16, signed=True)}
    sopk = {"sdst": sdst, "ssrc": sdst, "literal": IMPLIED_LITERAL, **immediates}
    data = bits(6, 7)
    smem = {"sdst": data, "sdata": data, "imm": data, "sbase": bits(0, 6, shift=1)}
    cache_bits = {9: _flags(glc=16), 10: _flags(glc=16, dlc=14), 11: _flags(glc=14, dlc=13)}
    return {
        "sop1": _format(
            "101111101", 4, bits(8, 8), {"sdst": sdst, "ssrc0": ssrc0, "imm": ssrc0}, literal=True
        ),
        "sopc": _format(
            "101111110",
            4,
            bits(16, 7),
            {"ssrc0": ssrc0, "ssrc1": ssrc1, "imm": ssrc1},
            literal=True,
        ),
        "sopp": _format("101111111", 4, bits(16, 7), immediates, {"code": bits(0, 16)}),
        "sopk": _format("1011", 4, bits(23, 5), sopk, literal=True),
        "sop2": _format(
            "10", 4, bits(23, 7), {"sdst": sdst, "ssrc0": ssrc0, "ssrc1": ssrc1}, literal=True
        ),
        "smem": _format(
            "110000" if generation == 9 else "111101",
            8,
            bits(18, 8),
            smem | {"soffset": bits(57, 7)},
            {"offset": bits(32, 21, signed=True), **cache_bits[generation]},
        ),
    }


def _vector(generation: int) -> dict[str, Format]:
    short = {"src0": bits(0, 9), "src1": vgpr(9)}
    vop1 = {"vdst": vgpr(17), "sdst": bits(17, 8), "src0": bits(0, 9)}
    vop2 = {"vdst": vgpr(17), "carry": IMPLIED_VCC, **short, "src2": IMPLIED_VCC}
    long = {"vdst": vgpr(0), "src0": bits(32, 9), "src1": bits(41, 9), "src2": bits(50, 9)}
    vop3 = long | {"sdst": bits(0, 8), "carry": bits(8, 7)}
    common = {"neg": bits(61, 3), "op_sel": bits(11, 4), "clamp": bits(15)}
    vop3_modifiers = common | {"abs": bits(8, 3), "omod": bits(59, 2)}
    if generation < 11:
        vop3 |= {"attribute": Field(((38, 2), (32, 6))), "parameter": bits(41, 9)}
        vop3_modifiers["high"] = bits(40)
    packed = {
        "op_sel": bits(11, 3),
        "op_sel_hi": scattered(59, 60, 14),
        "neg_lo": bits(61, 3),
        "neg_hi": bits(8, 3),
        "neg": bits(61, 3),
        "abs": bits(8, 3),
        "clamp": bits(15),
    }
    rdna = generation > 9
    found = {
        "vop1": _format("0111111", 4, bits(9, 8), vop1, literal=True),
        "vopc": _format("0111110", 4, bits(17, 8), {"sdst": IMPLIED_VCC, **short}, literal=True),
        "vop2": _format("0", 4, bits(25, 6), vop2 | {"literal": IMPLIED_LITERAL}, literal=True),
        "vop3p": _format(
            "110011000" if rdna else "110100111", 8, bits(16, 7), long, packed, literal=rdna
        ),
        "vop3": _format(
            "110101" if rdna else "110100", 8, bits(16, 10), vop3, vop3_modifiers, literal=rdna
        ),
    }
    attribute = {"attribute": bits(8, 8)}
    if generation < 11:
        vintrp = {"vdst": vgpr(18), "src1": vgpr(0), "parameter": bits(0, 8), **attribute}
        found["vintrp"] = _format("110010" if rdna else "110101", 4, bits(16, 2), vintrp)
    else:
        found["vinterp"] = _format(
            "110011010", 8, bits(16, 7), long, common | {"wait_exp": bits(8, 3)}
        )
        found["ldsdir"] = _format(
            "11001110", 4, bits(20, 2), {"vdst": vgpr(0), **attribute}, {"wait_vdst": bits(16, 4)}
        )
    return found


def _flat(generation: int) -> dict[str, Format]:
    operands = {"vdst": vgpr(56), "vaddr": vgpr(32), "vdata": vgpr(40), "saddr": bits(48, 7)}
    flags = {
        9: _flags(glc=16, slc=17, lds=13),
        10: _flags(glc=16, slc=17, dlc=12, lds=13),
        11: _flags(glc=14, slc=15, dlc=13),
    }[generation]
    width = 12 if generation == 10 else 13
    segment = bits(16 if generation == 11 else 14, 2)
    offsets = {
        "flat": bits(0, width - 1),
        "scratch": bits(0, width, signed=True),
        "global": bits(0, width, signed=True),
    }
    return {
        name: _format(
            "110111",
            8,
            bits(18, 7),
            operands,
            {"offset": offset, **flags},
            segment=(segment, number),
        )
        for number, (name, offset) in enumerate(offsets.items())
    }


def _buffer(generation: int) -> dict[str, Format]:
    data = {"vdst": vgpr(40), "vdata": vgpr(40), "vaddr": vgpr(32), "srsrc": bits(48, 5, shift=2)}
    buffer = data | {"soffset": bits(56, 8)}
    offset = {"offset": bits(0, 12)}
    if generation == 9:
        typed = _flags(idxen=13, offen=12) | offset | _flags(glc=14, slc=54)
        untyped = typed | _flags(slc=17, lds=16, tfe=55)
        image = _flags(unorm=12, glc=13, slc=25, a16=15, tfe=16, lwe=17, da=14, d16=63)
    elif generation == 10:
        typed = _flags(idxen=13, offen=12) | offset | _flags(glc=14, slc=54, dlc=15)
        untyped = typed | _flags(lds=16, tfe=55)
        image = {"dim": bits(3, 3)}
        image |= _flags(unorm=12, glc=13, slc=25, dlc=7, r128=15, a16=62, tfe=16, lwe=17, d16=63)
    else:
        typed = _flags(idxen=55, offen=54) | offset | _flags(glc=14, slc=12, dlc=13)
        untyped = typed | _flags(tfe=53)
        image = {"dim": bits(2, 3)}
        image |= _flags(unorm=7, glc=14, slc=12, dlc=13, r128=15, a16=16, tfe=53, lwe=54, d16=17)
    typed_opcode = Field(((16, 3), (53, 1))) if generation == 10 else bits(15, 4)
    image_opcode = {9: bits(18, 7), 10: Field(((18, 7), (0, 1))), 11: bits(18, 8)}[generation]
    sampler = bits(58 if generation == 11 else 53, 5, shift=2)
    return {
        "mubuf": _format("111000", 8, bits(18, 7 if generation == 9 else 8), buffer, untyped),
        "mtbuf": _format("111010", 8, typed_opcode, buffer, {"format": bits(19, 7), **typed}),
        "mimg": _format(
            "111100", 8, image_opcode, data | {"ssamp": sampler}, {"dmask": bits(8, 4), **image}
        ),
    }


def _data_share(generation: int) -> Format:
    operands = {"vdst": vgpr(56), "vaddr": vgpr(32), "data0": vgpr(40), "data1": vgpr(48)}
    gds = 16 if generation == 9 else 17
    offsets = {"offset": bits(0, 16), "offset0": bits(0, 8), "offset1": bits(8, 8)}
    return _format("110110", 8, bits(gds + 1, 8), operands, offsets | _flags(gds=gds))


def _export(generation: int) -> Format:
    operands = {"export": bits(4, 6)} | {f"data{n}": vgpr(32 + 8 * n) for n in range(4)}
    flags = _flags(done=11, row_en=13) if generation == 11 else _flags(done=11, compr=10, vm=12)
    return _format("110001" if generation == 9 else "111110", 8, NO_FIELD, operands, flags)


GENERATIONS = {"gfx9": 9, "gfx10": 10, "gfx11": 11, "gfx942": 9}


def is_cdna(isa: str) -> bool:
    """CDNA is gfx9 without graphics, and with matrix instructions and accumulator registers."""
    return isa == "gfx942"


def _cdna(gfx9: dict[str, Format]) -> dict[str, Format]:
    """`glc` and `slc` of vector memory keep their bits, and are spelled `sc0` and `nt`."""
    flat = (_flags(sc1=25), "lds")
    matrix = {"cbsz": bits(8, 3), "abid": bits(11, 4), "blgp": bits(61, 3)}
    changes = {
        **dict.fromkeys(("flat", "global", "scratch"), flat),
        "mubuf": (_flags(sc1=15), "tfe"),
        "mtbuf": (_flags(sc1=53), ""),
        "vop3p": (matrix, ""),
    }
    found = {name: each for name, each in gfx9.items() if name not in ("mimg", "exp", "vintrp")}
    for name, (added, removed) in changes.items():
        kept = {key: at for key, at in found[name].modifiers.items() if key != removed}
        found[name] = replace(found[name], modifiers=kept | added)
    return found


@cache
def formats(isa: str) -> dict[str, Format]:
    """Where prefixes nest, the longer comes first."""
    generation = GENERATIONS[isa]
    found = {
        **_scalar(generation),
        **_vector(generation),
        **_flat(generation),
        **_buffer(generation),
        "ds": _data_share(generation),
        "exp": _export(generation),
    }
    return _cdna(found) if is_cdna(isa) else found


def long_opcode_bases(isa: str) -> dict[str, int]:
    """A short vector opcode plus its format's base is its VOP3 opcode."""
    generation = GENERATIONS[isa]
    bases = {"vopc": 0, "vop2": 0x100, "vop1": 0x140 if generation == 9 else 0x180}
    if generation < 11:
        bases["vintrp"] = 0x270 if generation == 9 else 0x200
    return bases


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
    _format(
        "110010",
        8,
        bits(22, 4),
        {"vdst": vgpr(56), "src0": bits(0, 9), "src1": vgpr(9), **_DUAL_IMPLIED},
        literal=True,
    ),
    _format(
        "110010",
        8,
        bits(17, 5),
        {"vdst": _SECOND_VDST, "src0": bits(32, 9), "src1": vgpr(41), **_DUAL_IMPLIED},
        literal=True,
    ),
)

SMEM_HAS_OFFSET, SMEM_HAS_BOTH, SMEM_LONE_SOFFSET = bits(17), bits(14), bits(32, 7)  # gfx9
SCRATCH_HAS_VADDR = {"gfx11": bits(55), "gfx942": bits(13)}  # where it may have both addresses
EXPORT_ENABLES = bits(0, 4)
IMAGE_EXTRA_WORDS = {10: bits(1, 2), 11: bits(0)}  # words of further address registers
NO_SADDR = {9: 0x7F, 10: 0x7D, 11: 0x7C}
NO_SCRATCH_ADDRESS = 0x7F  # the saddr of a gfx10 scratch access with no register at all

# On CDNA, each bit moves a group of operands from VGPRs to accumulators.
_DATA = ("vdst", "vdata", "data0", "data1")
ACCUMULATOR_BITS: dict[str, dict[int, tuple[str, ...]]] = {
    **{name: {55: _DATA} for name in ("flat", "global", "scratch", "mubuf", "mtbuf")},
    "ds": {25: _DATA},
    "vop3p": {15: ("vdst", "src2"), 59: ("src0",), 60: ("src1",)},
}
