"""The three binary float formats, and the small ones to which values are only converted."""

from typing import NamedTuple


class FloatFormat(NamedTuple):
    width: int
    fraction_bits: int

    @property
    def sign(self) -> int:
        return 1 << (self.width - 1)

    @property
    def bias(self) -> int:
        return (1 << (self.width - self.fraction_bits - 2)) - 1

    @property
    def infinity(self) -> int:
        return self.sign - (1 << self.fraction_bits)

    @property
    def quiet_bit(self) -> int:
        return 1 << (self.fraction_bits - 1)

    @property
    def nan(self) -> int:
        return self.infinity | self.quiet_bit

    def power_of_two(self, exponent: int) -> int:
        """The bits of a normal power of two."""
        return (exponent + self.bias) << self.fraction_bits


FORMATS = {16: FloatFormat(16, 10), 32: FloatFormat(32, 23), 64: FloatFormat(64, 52)}


class SmallFormat(NamedTuple):
    """`largest` is the code of the greatest finite size. An overflow gives the code `overflow`.

    Where `nan` is the sign bit alone, there is no negative zero. A format with no NaN or infinity
    has `largest` in their place.
    """

    width: int
    fraction_bits: int
    bias: int
    largest: int
    overflow: int
    nan: int

    @property
    def sign(self) -> int:
        return 1 << (self.width - 1)

    def size_of(self, code: int) -> float:
        """The value of a code up to `largest`."""
        exponent, fraction = divmod(code, 1 << self.fraction_bits)
        significand = fraction + (min(exponent, 1) << self.fraction_bits)
        return significand * 2.0 ** (max(exponent, 1) - self.bias - self.fraction_bits)


# The `fnuz` pair are CDNA 3's, and those that start with `e` are otherwise the OCP's.
SMALL_FORMATS = {
    "f16": SmallFormat(16, 10, 15, 0x7BFF, 0x7C00, 0x7E00),
    "bf16": SmallFormat(16, 7, 127, 0x7F7F, 0x7F80, 0x7FC0),
    "e4m3fnuz": SmallFormat(8, 3, 8, 0x7F, 0x80, 0x80),
    "e5m2fnuz": SmallFormat(8, 2, 16, 0x7F, 0x80, 0x80),
    "e4m3": SmallFormat(8, 3, 7, 0x7E, 0x7F, 0x7F),
    "e5m2": SmallFormat(8, 2, 15, 0x7B, 0x7C, 0x7E),
    "e2m3": SmallFormat(6, 3, 1, 0x1F, 0x1F, 0x1F),
    "e3m2": SmallFormat(6, 2, 3, 0x1F, 0x1F, 0x1F),
    "e2m1": SmallFormat(4, 1, 1, 0x7, 0x7, 0x7),
}
# By AMD's names. A chip has one of the two pairs.
FNUZ_BYTES = {"fp8": "e4m3fnuz", "bf8": "e5m2fnuz"}
OCP_BYTES = {"fp8": "e4m3", "bf8": "e5m2"}
BYTE_FORMATS = (*FNUZ_BYTES.values(), *OCP_BYTES.values())
# As a matrix instruction numbers them, if each of its factors may have any.
MIXED_FORMATS = ("e4m3", "e5m2", "e2m3", "e3m2", "e2m1")
