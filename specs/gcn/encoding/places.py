"""One operand in one field: the step from operand to bits and back, with its error messages."""

from functools import cache, cached_property

from waveproof.specs.gcn.encoding.formats import LITERAL_CODE, NO_FIELD, VGPR_CODE, Field
from waveproof.specs.gcn.encoding.operands import (
    Misfit,
    Slot,
    code_register,
    has_any_size,
    register_code,
)
from waveproof.specs.gcn.isa.instruction import EXEC, LDS_DIRECT, Constant, Operand, Register
from waveproof.specs.gcn.isa.instruction_set import InstructionSet

_KINDS = {
    "v": "a VGPR",
    "a": "an accumulator",
    "s": "a scalar register",
    "c": "a constant",
    "i": "an integer",
    "n": "off",
}
_DESTINATIONS = ("sdst", "carry")


class Place:
    """`barred` lists scalar registers, or the literal, that the field could hold but may not.

    `bits_of` and `operand_of` remember the registers and inline constants seen so far. They are
    what makes encoding and decoding fast.
    """

    def __init__(
        self, slot: Slot, field: Field, isa: InstructionSet, barred: frozenset[int]
    ) -> None:
        self.slot = slot
        self.field = field
        self.isa = isa
        self.barred = barred
        self.mask = field.mask
        self.values = field.values
        self.takes_literal = (
            LITERAL_CODE in self.values and LITERAL_CODE not in barred and slot.size <= 2
        )
        self.bits_of: dict[Operand, int] = {}
        self.operand_of: dict[int, Register | Constant] = {}

    def encode(self, operand: Operand) -> tuple[int, int | None]:
        """The field's bits, and the literal word if the operand needs one."""
        if isinstance(operand, Register):
            code = self._register_code(operand)
        elif isinstance(operand, Constant):
            self._require("c")
            if operand.literal or operand.bits not in self.slot.inline_codes or not self.mask:
                return self._literal(operand)
            code = self.slot.inline_codes[operand.bits]
        elif operand is None:
            self._require("n")
            code = 0
        else:
            return self._integer(operand), None
        if code not in self.values:
            raise self._wrong_kind()
        bits = self.bits_of[operand] = self.field.put(code)
        return bits, None

    def decode(self, word: int, literal: int) -> Operand:
        """`literal` is the word after the instruction, in case the field asks for it."""
        code, slot = self.field.get(word), self.slot
        if slot.accepts in ("i", "n"):
            return code if slot.accepts == "i" else None
        if code == LITERAL_CODE and self.takes_literal:
            self._require("c")
            return Constant(slot.from_literal(literal), True)
        operand: Register | Constant
        if code in self._inline_values:
            self._require("c")
            operand = Constant(self._inline_values[code])
        else:
            operand = code_register(code, slot.size, self.isa, "a" if "a" in slot.accepts else "v")
            self._register_code(operand)
        self.operand_of[word & self.mask] = operand
        return operand

    @cached_property
    def _inline_values(self) -> dict[int, int]:
        return {code: bits for bits, code in self.slot.inline_codes.items()}

    def _require(self, kind: str) -> None:
        if kind not in self.slot.accepts:
            raise self._wrong_kind()

    def _wrong_kind(self) -> Misfit:
        if self.slot.is_mask and not self.mask:
            return Misfit(f"invalid operand: expected {'vcc' if self.slot.size == 2 else 'vcc_lo'}")
        accepts = self.slot.accepts.replace("u", "")
        kinds = [kind for kind in accepts if kind in "va" or self.field.bias != VGPR_CODE]
        return Misfit("invalid operand: expected " + " or ".join(_KINDS[kind] for kind in kinds))

    def _register_code(self, register: Register) -> int:
        slot = self.slot
        code = register_code(register, self.isa, "u" not in slot.accepts)
        from_lds = register.file == "s" and register.first == LDS_DIRECT
        self._require("v" if from_lds else register.file)
        if has_any_size(register):
            fits = slot.size <= 2 or slot.field == "sdst"
        else:
            fits = register.size == slot.size
        if not fits:
            raise Misfit(f"invalid operand size: expected {slot.size * 32} bits")
        is_storage = slot.field in _DESTINATIONS or (slot.field, slot.accepts) == ("ssrc0", "s")
        read_only = register.first > EXEC + 1 and is_storage
        misplaced = from_lds and (slot.field != "src0" or len(self.field.pieces) != 1)
        if register.file == "s" and (register.first in self.barred or read_only or misplaced):
            raise Misfit("invalid operand: this register cannot be used here")
        if code >= VGPR_CODE and slot.has_halves and code not in self.values:
            raise Misfit("a 16-bit operand of this form must be below v128")
        return code

    def _literal(self, constant: Constant) -> tuple[int, int]:
        if not self.takes_literal:
            raise (
                Misfit("a literal is not supported here")
                if LITERAL_CODE in self.values
                else self._wrong_kind()
            )
        word = self.slot.to_literal(constant.bits)
        if word is None or (constant.bits >> self.slot.constant_bits and not constant.literal):
            raise Misfit(f"{constant.bits:#x} does not fit a literal of type {self.slot.type}")
        return self.field.put(LITERAL_CODE), word

    def _integer(self, value: int) -> int:
        self._require("i")
        # A 16-bit immediate may be written as signed or as unsigned.
        values = range(-0x8000, 0x10000) if len(self.values) == 0x10000 else self.values
        if not values.start <= value < values.stop:
            raise Misfit(f"immediate out of range: expected {values.start} to {values.stop - 1}")
        return self.field.put(value)


@cache
def place(
    slot: Slot, field: Field, isa: InstructionSet, barred: frozenset[int] = frozenset()
) -> Place:
    return Place(slot, field, isa, barred)


def absent(slot: Slot, isa: InstructionSet) -> Place:
    """The place of an operand that is `off`."""
    return place(Slot(slot.field, slot.type, "n", slot.bits), NO_FIELD, isa)
