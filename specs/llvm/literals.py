"""The float literals of LLVM 23 and later, spelt as LLVM 22 reads them."""

import re
from fractions import Fraction
from typing import NamedTuple

LITERAL = (
    r"f0x[0-9A-Fa-f]+|[-+](?:inf|qnan|s?nan\(0x[0-9A-Fa-f]+\))"
    r"|[-+]?0x[0-9A-Fa-f]+\.[0-9A-Fa-f]*[pP][-+]?\d+|[-+]?\d+\.\d*(?:[eE][-+]?\d+)?"
)
_NUMBER = re.compile(r"(?:0x(\w+)\.(\w*)p|(\d+)\.(\d*)e?)([-+]?\d*)", re.I)
# Longer text is left to LLVM. With no more digits than this, a larger exponent changes nothing.
_LONGEST, _LARGEST_EXPONENT = 2000, 10_000


class Format(NamedTuple):
    """`prefix` starts a literal of the format's own bits. `float` has none: it is a `double`."""

    exponent: int
    fraction: int
    prefix: str

    @property
    def width(self) -> int:
        return 1 + self.exponent + self.fraction

    @property
    def infinity(self) -> int:
        return (1 << self.exponent) - 1 << self.fraction

    @property
    def least_exponent(self) -> int:
        return 2 - (1 << self.exponent - 1)

    def nearest(self, value: Fraction) -> int:
        """The bits nearest to a value that is not negative, with ties to even."""
        if not value:
            return 0
        exponent = value.numerator.bit_length() - value.denominator.bit_length()
        exponent = max(exponent - (value < Fraction(2) ** exponent), self.least_exponent)
        significand = round(value / Fraction(2) ** (exponent - self.fraction))
        return min((exponent - self.least_exponent << self.fraction) + significand, self.infinity)

    def value(self, bits: int) -> Fraction:
        """The value of a finite number without its sign."""
        above_least = max((bits >> self.fraction) - 1, 0)
        significand = bits - (above_least << self.fraction)
        return significand * Fraction(2) ** (above_least + self.least_exponent - self.fraction)


FORMATS = {
    "half": Format(5, 10, "0xH"),
    "bfloat": Format(8, 7, "0xR"),
    "float": Format(8, 23, ""),
    "double": Format(11, 52, "0x"),
}


def _magnitude(text: str, format: Format) -> int | None:
    quiet = 1 << format.fraction - 1
    if text in ("inf", "qnan"):
        return format.infinity | (quiet if text == "qnan" else 0)
    kind, _, digits = text.partition("(")
    if digits:
        payload = int(digits[:-1], 16)
        bits = payload | (quiet if kind == "nan" else 0)
        return format.infinity | bits if bits and payload < quiet else None
    found = _NUMBER.fullmatch(text)
    assert found is not None
    exponent = max(min(int(found[5] or 0), _LARGEST_EXPONENT), -_LARGEST_EXPONENT)
    if found[1]:
        value = int(found[1] + found[2], 16) * Fraction(2) ** (exponent - 4 * len(found[2]))
    else:
        value = int(found[3] + found[4]) * Fraction(10) ** (exponent - len(found[4]))
    bits = format.nearest(value)
    # LLVM refuses a number that overflows, or that rounds to zero.
    return None if bits == format.infinity or (value and not bits) else bits


def bits_of(text: str, format: Format) -> int | None:
    """The bits of a `LITERAL`, or nothing if the format cannot hold it."""
    if len(text) > _LONGEST:
        return None
    if text.startswith("f0x"):
        return int(text[3:], 16) if 4 * len(text[3:]) == format.width else None
    bits = _magnitude(text.lstrip("+-"), format)
    return None if bits is None else bits | (text[0] == "-") << format.width - 1


def _as_double(bits: int) -> int:
    """A `float` as a `double`. Converting on the host would quiet a NaN."""
    single, double = FORMATS["float"], FORMATS["double"]
    sign, rest = divmod(bits, 1 << 31)
    if rest < single.infinity:
        return sign << 63 | double.nearest(single.value(rest))
    return sign << 63 | double.infinity | rest - single.infinity << 29


def respelt(text: str, type: str) -> str:
    """A `LITERAL` of this type in hexadecimal. One that is not valid stays, for LLVM to refuse."""
    format = FORMATS[type]
    bits = bits_of(text, format)
    if bits is None:
        return text
    if format.prefix:
        return f"{format.prefix}{bits:0{format.width // 4}X}"
    return f"0x{_as_double(bits):016X}"
