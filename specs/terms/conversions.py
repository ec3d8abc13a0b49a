"""The conversions of CDNA 4 that scale, or that round at random. Each is one opaque operation.

Its operands are the words of its source, any random word, and any scale. `Term.value` says which
word of the result a term is. A scale is a `float` of which only the exponent counts: it multiplies
a value that is widened, and divides one that is narrowed.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from waveproof.specs.terms.float_formats import OCP_BYTES, SMALL_FORMATS

_WIDE = ("f32", "f16", "bf16")
_FORMATS = {**OCP_BYTES, "fp6": "e2m3", "bf6": "e3m2", "fp4": "e2m1"}  # by AMD's names

RANDOM_TAPS = 197  # of the shift register that gives each further element its random word


def width_of(format: str) -> int:
    return 32 if format == "f32" else SMALL_FORMATS[format].width


class Conversion(NamedTuple):
    """Where there are two `operands`, their elements take turns.

    `name` is that of the instruction without `v_`, and with dots that of the intrinsic.
    """

    name: str
    source: str
    result: str
    elements: int
    operands: int = 1
    is_stochastic: bool = False
    is_scaled: bool = True

    @property
    def source_bits(self) -> int:
        return self.elements * width_of(self.source)

    @property
    def result_bits(self) -> int:
        return self.elements * width_of(self.result)

    @property
    def result_words(self) -> int:
        return -(-self.result_bits // 32)

    @property
    def widens(self) -> bool:
        return self.source not in _WIDE

    @property
    def takes_passes(self) -> bool:
        """Whether its instruction writes results before it has read all of its operands."""
        return self.elements > 2 or (self.is_stochastic and self.elements > 1)

    @property
    def operand_widths(self) -> list[int]:
        words = [min(self.source_bits, 32)] * -(-self.source_bits // 32)
        return words + [32] * (self.is_stochastic + self.is_scaled)

    def first_bit(self, element: int) -> int:
        """In all words of the source together."""
        position, operand = divmod(element, self.operands)
        return operand * self.source_bits // self.operands + position * width_of(self.source)


def _scaled(wide: str, word: str) -> Iterator[Conversion]:
    small, prefix = _FORMATS[word], "cvt_scalef32"
    packed, count = ("pk32", 32) if width_of(small) == 6 else ("pk", 2)
    yield Conversion(f"{prefix}_{packed}_{wide}_{word}", small, wide, count)
    if wide == "f32":
        of_two = "2xpk16" if count == 32 else packed
        yield Conversion(f"{prefix}_{of_two}_{word}_f32", wide, small, count, 2)
    else:
        yield Conversion(f"{prefix}_{packed}_{word}_{wide}", wide, small, count)
    if word not in OCP_BYTES:
        yield Conversion(f"{prefix}_sr_{packed}_{word}_{wide}", wide, small, count, 1, True)
        return
    yield Conversion(f"{prefix}_sr_{word}_{wide}", wide, small, 1, 1, True)
    if wide != "bf16":
        yield Conversion(f"{prefix}_{wide}_{word}", small, wide, 1)


CONVERSIONS = {
    each.name: each
    for each in (
        *(each for pair in product(_WIDE, _FORMATS) for each in _scaled(*pair)),
        *(Conversion(f"cvt_sr_{half}_f32", "f32", half, 1, 1, True, False) for half in _WIDE[1:]),
    )
}
