"""The three binary float formats."""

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
