"""What an operand may be, and the codes of registers and constants."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import cache

from waveproof.specs.errors import Error
from waveproof.specs.gcn.encoding.formats import VGPR_CODE
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import EXEC, LDS_DIRECT, M0, NULL, TTMP, Register
from waveproof.specs.gcn.isa.instruction_set import InstructionSet

TTMP_COUNT, VGPR_COUNT = 16, 256
WORD = 0xFFFFFFFF

FIRST_FLOAT_CODE = 240
INLINE_FLOATS = (0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532)  # 1/(2 pi)


class Misfit(Error):
    """An instruction that cannot be encoded. `part` is an operand's index or a modifier's name."""

    def __init__(self, message: str, part: int | str | None = None) -> None:
        super().__init__(message)
        self.part = part


@dataclass(frozen=True, slots=True)
class Slot:
    """One operand of an opcode.

    `field` names its place in the format. `type` says how a constant is read: `b`, `i` or `f` and
    a width, `pk_` and the type of a half (`pk_splat_` if an inline float fills both), `mix` for a
    float of either width, `mask` or `int`. A `tile` is a matrix spread over the wave, which in
    wave32 takes 8 registers or the number that follows.
    `accepts` has `v` for VGPRs, `a` for accumulators, `s` for scalar registers, `c` for constants,
    `i` for a plain integer and `n` for None. With `u`, a tuple may start at any VGPR.
    `has_halves` marks a gfx11 operand that names half of a VGPR.
    """

    field: str
    type: str
    accepts: str
    bits: int
    has_halves: bool = False

    @property
    def size(self) -> int:
        """How many registers it takes."""
        return (self.bits + 31) // 32

    @property
    def constant_bits(self) -> int:
        """How wide a constant is. Packed f32 and operands of over 64 bits take one of 32."""
        return 32 if self.packed or self.bits > 64 else self.bits

    @property
    def is_float(self) -> bool:
        return "f" in self.type or self.type == "mix"

    @property
    def packed(self) -> bool:
        return self.type.startswith("pk_")

    @property
    def is_mask(self) -> bool:
        return self.type == "mask"

    @property
    def modifier_bit(self) -> int:
        """Its bit in `neg`, `abs`, `sext` and `op_sel`, or 0."""
        return {"src0": 1, "src1": 2, "src2": 4, "vdst": 8}.get(self.field, 0)

    @property
    def inline_codes(self) -> dict[int, int]:
        """The code of each value that needs no literal."""
        return _inline_codes(self.type, self.constant_bits)

    def from_literal(self, word: int) -> int:
        """What the operation makes of a 32-bit literal. A 16-bit one reads the low half of this."""
        if self.type == "f64":
            return word << 32
        if self.type == "i64" and word >> 31:
            return word | WORD << 32
        return word

    def to_literal(self, bits: int) -> int | None:
        word = (bits >> 32 if self.type == "f64" else bits) & WORD
        return word if self.from_literal(word) == bits else None


def float_bits(value: float, type: str) -> int:
    """`value` rounded to the float format in which an operand of `type` reads constants."""
    if type.endswith("f16") and "bf16" not in type:
        return int.from_bytes(struct.pack("<e", value), "little")
    if type in ("f64", "i64", "b64"):
        return int.from_bytes(struct.pack("<d", value), "little")
    single = int.from_bytes(struct.pack("<f", value), "little")
    return single >> 16 if type in ("bf16", "pk_bf16") else single


@cache
def _inline_codes(type: str, bits: int) -> dict[int, int]:
    # A 16-bit integer operand gets the f32 pattern of an inline float and reads its low half.
    ones = (1 << bits) - 1
    codes = {value: 128 + value for value in range(65)}
    codes |= {-value & ones: 192 + value for value in range(1, 17)}
    for code, number in enumerate(INLINE_FLOATS, FIRST_FLOAT_CODE):
        codes[float_bits(number, type) * (0x10001 if "splat" in type else 1)] = code
    return codes


def is_inline(bits: int, width: int, is_float: bool) -> bool:
    """Whether an unpacked operand can take these bits without a literal."""
    return bits >> width == 0 and bits in _inline_codes(f"{'f' if is_float else 'b'}{width}", width)


@cache
def special_registers(isa: InstructionSet) -> dict[str, Register]:
    """The scalar registers that have a name. Those of `has_any_size` are given as one register."""
    found = {name: Register("s", number) for name, number in isa.symbols.registers.items()}
    for name, number in isa.symbols.register_pairs.items():
        found[name] = Register("s", number, 2)
        found[f"{name}_lo"] = Register("s", number)
        found[f"{name}_hi"] = Register("s", number + 1)
    return found


def has_any_size(register: Register) -> bool:
    """null and the read-only values serve operands of any size, under one name."""
    return register.file == "s" and (
        register.first == NULL or EXEC + 1 < register.first < LDS_DIRECT
    )


def check_register(register: Register, isa: InstructionSet, aligns: bool = True) -> None:
    """Raises Misfit for a register that the chip lacks or that is misaligned."""
    file, first, size = register
    if file == "v" or (file == "a" and isa.has(Feature.ACCUMULATORS)):
        if first < 0 or first + size > VGPR_COUNT:
            raise Misfit(f"register index is out of range: the last is {file}{VGPR_COUNT - 1}")
        if size > 1 and first % 2 and aligns and isa.has(Feature.ALIGNED_VGPRS):
            raise Misfit("invalid register alignment: it must start at a multiple of 2")
        return
    if file != "s":
        raise Misfit(f"this chip has no `{file}` registers")
    named = Register("s", first) if has_any_size(register) else register
    if named in special_registers(isa).values():
        return
    start, count = (TTMP, TTMP_COUNT) if first >= TTMP else (0, isa.encoding.sgprs)
    if first < 0 or first + size > start + count:
        last = f"{'ttmp' if start else 's'}{count - 1}"
        raise Misfit(f"register is not available on this chip: the last of its kind is {last}")
    alignment = 4 if size > 2 else size
    if first % alignment:
        raise Misfit(f"invalid register alignment: it must start at a multiple of {alignment}")


def _swap_m0_and_null(number: int, isa: InstructionSet) -> int:
    is_swapped = number in (M0, NULL) and isa.has(Feature.SWAPPED_M0_AND_NULL)
    return M0 + NULL - number if is_swapped else number


def register_code(register: Register, isa: InstructionSet, aligns: bool = True) -> int:
    check_register(register, isa, aligns)
    if register.file != "s":
        return VGPR_CODE + register.first
    return _swap_m0_and_null(register.first, isa)


def code_register(code: int, size: int, isa: InstructionSet, vector_file: str = "v") -> Register:
    """The register may be one that `check_register` refuses."""
    if code >= VGPR_CODE:
        return Register(vector_file, code - VGPR_CODE, size)
    return Register("s", _swap_m0_and_null(code, isa), size)
