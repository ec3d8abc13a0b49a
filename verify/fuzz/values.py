"""The types of generated programs, and numbers that tend to find faults."""

from __future__ import annotations

import struct
from random import Random
from typing import NamedTuple

from waveproof.specs.ir.arithmetic import PRECISION, float_constant

_FLOAT_NAMES = {16: "half", 32: "float", 64: "double"}
_POSITIONS = (0, 1, 4, 5, 6, 7, 8, 15, 16, 23, 24, 30, 31, 32, 33, 47, 48, 62, 63, 64)
_FLOATS = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 4.0, 0.15915494309189535, 255.0, 2.0**24, 2.0**31, 2.0**63)


class Type(NamedTuple):
    """A scalar if `lanes` is 0, and else a vector."""

    width: int
    is_float: bool = False
    lanes: int = 0

    @staticmethod
    def named(name: str) -> Type:
        return Type(int(name[1:]), name[0] == "f")

    def __str__(self) -> str:
        scalar = _FLOAT_NAMES[self.width] if self.is_float else f"i{self.width}"
        return f"<{self.lanes} x {scalar}>" if self.lanes else scalar

    @property
    def scalar(self) -> Type:
        return self._replace(lanes=0)

    @property
    def bits(self) -> int:
        return self.width * (self.lanes or 1)

    def of_integers(self, width: int = 0) -> Type:
        return Type(width or self.width, False, self.lanes)


I1, I8, I32, I64 = Type(1), Type(8), Type(32), Type(64)


def edge_integer(rng: Random, width: int) -> int:
    power = 1 << rng.choice([at for at in _POSITIONS if at < width] + [width - 1])
    value = rng.choice(
        (
            power + rng.choice((-1, 0, 0, 1)),
            rng.choice((-1, 0, 1)) - power,
            rng.randint(-17, 65),
            rng.getrandbits(width),
            rng.getrandbits(width) >> rng.randrange(width),
            (1 << rng.randint(1, width)) - 1 << rng.randrange(width),
        )
    )
    return value % (1 << width)


def edge_float(rng: Random, width: int) -> int:
    fraction = PRECISION[width] - 1
    infinity = (1 << width - 1) - (1 << fraction)
    magnitude = rng.choice(
        (
            float_constant(rng.choice(_FLOATS), width).value,
            max(float_constant(rng.choice(_FLOATS), width).value + rng.choice((-1, 1)), 0),
            float_constant(rng.uniform(0, 100), width).value,
            rng.choice((0, 1, (1 << fraction) - 1, 1 << fraction, infinity - 1, infinity)),
            rng.choice((rng.getrandbits(width - 1), infinity | 1 << rng.choice((0, fraction - 1)))),
        )
    )
    return magnitude | rng.getrandbits(1) << width - 1


def edge_bits(rng: Random, type: Type) -> int:
    return (edge_float if type.is_float else edge_integer)(rng, type.width)


def scalar_literal(type: Type, bits: int) -> str:
    bits %= 1 << type.width
    if not type.is_float:
        return str(bits - (bits >> type.width - 1 << type.width))
    if type.width == 16:
        return f"0xH{bits:04X}"
    if type.width == 32:  # A float is written as the double of the same value.
        (value,) = struct.unpack("<f", struct.pack("<I", bits))
        bits = int.from_bytes(struct.pack("<d", value), "little")
    return f"0x{bits:016X}"


def literal(type: Type, value: int | float) -> str:
    """The same in every element. An `int` is taken for bits."""
    bits = float_constant(value, type.width).value if isinstance(value, float) else value
    scalar = scalar_literal(type, bits)
    return f"splat ({type.scalar} {scalar})" if type.lanes else scalar


def edge_literal(rng: Random, type: Type) -> str:
    if not type.lanes or rng.random() < 0.5:
        return literal(type, edge_bits(rng, type))
    elements = (scalar_literal(type, edge_bits(rng, type)) for _ in range(type.lanes))
    return "<" + ", ".join(f"{type.scalar} {element}" for element in elements) + ">"


def edge_bytes(rng: Random, size: int, types: list[Type]) -> bytes:
    """Each eight bytes hold edge values of one of `types`, or of the words that make it up."""
    parts = []
    for _ in range(size // 8):
        type = rng.choice(types)
        type = type if type.width in (8, 16, 32, 64) else rng.choice((I32, I64))
        for _ in range(64 // type.width):
            parts.append(edge_bits(rng, type).to_bytes(type.width // 8, "little"))
    return b"".join(parts)
