"""Building instructions from operands that may be anywhere, with the copies that this takes."""

from collections.abc import Sequence

from waveproof.backend.gcn.banks import bus
from waveproof.backend.gcn.banks.bus import OperandKind, SourceOperand
from waveproof.backend.gcn.banks.table import Repair
from waveproof.backend.gcn.mir.machine import Bundle, Function, MachineBlock, Op, Word, copy, part
from waveproof.specs.gcn.encoding.encode import is_inline
from waveproof.specs.gcn.encoding.operands import Slot
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import NULL, Constant, Instruction, Operand, Register
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing.hazard_rows import FP8_TO_F32

Value = tuple[Word, ...]

_COMMUTATIVE = (
    "v_add_nc_u32 v_and_b32 v_or_b32 v_xor_b32 v_min_u32 v_max_u32 v_min_i32 v_max_i32 "
    "v_mul_u32_u24 v_mul_i32_i24 v_add_f32 v_mul_f32 v_min_f32 v_max_f32 "
    "v_add_f16 v_mul_f16 v_min_f16 v_max_f16"
)
# The same operation with its sources swapped. The short encoding wants a VGPR second.
_SWAPPED = {name: name for name in _COMMUTATIVE.split()} | {
    "v_sub_nc_u32": "v_subrev_nc_u32",
    "v_sub_f32": "v_subrev_f32",
    "v_sub_f16": "v_subrev_f16",
}
_LARGEST_INLINE = 64
_WIDE_MADS = ("v_mad_u64_u32", "v_mad_i64_i32")
_SUBTRACTIONS = {"v_add_f32": "v_sub_f32", "v_add_f16": "v_sub_f16"}


def _is_vgpr(value: Value) -> bool:
    for word in value:  # noqa: SIM110 (a generator costs four times as much)
        if type(word) is Register and word.file == "v":
            return True
    return False


def _need_no_bus(values: Sequence[Value], slots: Sequence[Slot]) -> bool:
    """The usual case: each source is one VGPR, or a small number that any instruction takes."""
    for value, slot in zip(values, slots, strict=True):
        word = value[0]
        if len(value) > 1:
            return False
        if isinstance(word, Register):
            if word.file != "v":
                return False
        elif word.bits > _LARGEST_INLINE or slot.is_mask or "c" not in slot.accepts:
            return False
    return True


class Builder:
    """Builds for one block, and makes each repair copy once in it."""

    def __init__(self, function: Function, block: MachineBlock) -> None:
        self.function, self.block = function, block
        self._copies: dict[tuple[str, Value], Register] = {}

    def add(self, ops: list[Op], rank: float | None = None) -> Bundle:
        bundle = Bundle(ops, rank)
        self.block.bundles.append(bundle)
        return bundle

    def register(self, file: str, value: Value) -> Register:
        """`value` as one aligned tuple of `file`."""
        found = self._in_place(file, value) or self._copies.get((file, value))
        if found is None:
            found = self._copies[file, value] = self.function.new(file, len(value))
            for at, word in enumerate(value):
                self.add([copy(part(found, at), word)])
        return found

    def _in_place(self, file: str, value: Value) -> Register | None:
        first = value[0]
        if type(first) is not Register or first.file != file:
            return None
        if len(value) == 1:
            return first
        whole = self.function.tuple_of[first.first]
        inside = first.first + len(value) <= whole.first + whole.size
        aligned = first.first % self.function.target.alignment(file, len(value)) == 0
        if inside and aligned and all(word == part(first, at) for at, word in enumerate(value)):
            return Register(file, first.first, len(value))
        return None

    def repair(self, repair: Repair, destination: Register | None, source: Value) -> Op:
        """A copy between banks. SCC has no register, on either side."""
        function = self.function
        name, *operands = repair.code.replace(",", "").split()
        if (name, *operands) == ("v_mov_b32", "d", "a") and destination is not None:
            return copy(destination, source[0])
        name = name.format(mask=function.target.wave_size)
        opcode = opcodes.lookup(name, function.target)
        assert opcode is not None
        results = [destination or function.new_mask() for _ in range(opcode.destinations)]
        placed: list[Operand] = [*results]
        for text, slot in list(zip(operands, opcode.operands, strict=True))[len(results) :]:
            if text == "a":
                placed.append(self.register("v" if _is_vgpr(source) else "s", source[: slot.size]))
            elif text == "exec":
                placed.append(function.exec)
            else:
                placed.append(Constant(int(text) & ((1 << slot.bits) - 1)))
        return Op(Instruction(name, tuple(placed)), len(results))

    def discard(self, slot: Slot) -> Register:
        if slot.is_mask and self.function.target.has(Feature.NULL_REGISTER):
            return Register("s", NULL, slot.size)
        return self.temporary(slot)

    def temporary(self, slot: Slot) -> Register:
        if slot.is_mask:
            return self.function.new_mask()
        return self.function.new("v" if "v" in slot.accepts else "s", slot.size)

    def alu(
        self,
        name: str,
        results: Sequence[Register],
        values: Sequence[Value],
        modifiers: dict[str, int] | None = None,
        hidden: tuple[Register, ...] = (),
    ) -> Op:
        target = self.function.target
        if name in _SWAPPED and not modifiers and not _is_vgpr(values[1]):
            name, values = _SWAPPED[name], values[::-1]
        if modifiers and name in _SUBTRACTIONS and modifiers in ({"neg": 1}, {"neg": 2}):
            values = values[::-1] if modifiers["neg"] == 1 else values
            return self.alu(_SUBTRACTIONS[name], results, values)
        opcode = opcodes.lookup(name, target)
        assert opcode is not None, name
        is_packed = Trait.DOT in opcode.traits or opcode.operands[-1].packed
        if is_packed:
            modifiers = opcode.plain_modifiers | (modifiers or {})
        slots = opcode.operands[opcode.destinations :]
        if not hidden and not is_packed and _need_no_bus(values, slots):
            operands_in_place = (*results, *[value[0] for value in values])
            return self._op(Instruction(name, operands_in_place, modifiers or {}), len(results))
        sources = [
            self._source(value, slot, is_packed) for value, slot in zip(values, slots, strict=True)
        ]
        if opcode.unit == "valu":
            is_short = (
                "e32" in opcode.forms
                and not (modifiers or self._needs_sdwa(name))
                and all(_is_vgpr(value) for value in values[1:])
                and not any(slot.is_mask for slot in opcode.operands)
            )
            literals = int(is_short or target.has(Feature.VOP3_LITERAL))
            places = bus.map_vector_sources(sources, bus.bus_slots(name, target), literals)
        else:
            places = bus.map_scalar_sources(sources)
        operands: list[Operand] = list(results)
        for value, slot, place in zip(values, slots, places, strict=True):
            if place in (OperandKind.INLINE, OperandKind.LITERAL):
                operands.append(_constant(value, slot))
            else:
                operands.append(self.register("v" if place is OperandKind.VGPR else "s", value))
        return self._op(Instruction(name, tuple(operands), modifiers or {}), len(results), hidden)

    def _needs_sdwa(self, name: str) -> bool:
        """With no modifier, that form reads the lowest byte, as the unreliable short one would."""
        return name in FP8_TO_F32 and self.function.target.has(Feature.FP8_VOP1_BUG)

    def _op(self, instruction: Instruction, written: int, hidden: tuple[Register, ...] = ()) -> Op:
        if self._needs_sdwa(instruction.name):
            instruction.form = "sdwa"
        op = Op(instruction, written, hidden)
        op.early = instruction.name in _WIDE_MADS and self.function.target.has(
            Feature.MAD64_OVERLAP_BUG
        )
        op.early |= self._runs_in_halves and _makes_mask_of_scalar(instruction, written)
        return op

    @property
    def _runs_in_halves(self) -> bool:
        target = self.function.target
        return target.wave_size == 64 and target.has(Feature.WAVE32)

    def _source(self, value: Value, slot: Slot, is_packed: bool) -> SourceOperand:
        """The chips differ in what a packed operand makes of an inline constant."""
        if slot.is_mask:
            return SourceOperand(OperandKind.MASK, value)
        if _is_vgpr(value):
            return SourceOperand(OperandKind.VGPR, value)
        cost = 0 if ("v", value) in self._copies else len(value)
        constant = _constant(value, slot)
        if constant is None or "c" not in slot.accepts or (constant.bits and is_packed):
            return SourceOperand(OperandKind.SGPR, value, cost, needs_vgpr="s" not in slot.accepts)
        if is_inline(constant.bits, slot.bits, slot.is_float):
            return SourceOperand(OperandKind.INLINE, value)
        # A 64-bit literal gives only the high word of a double.
        has_literal = slot.size == 1 or (slot.is_float and constant.bits & 0xFFFFFFFF == 0)
        return SourceOperand(
            OperandKind.LITERAL if has_literal else OperandKind.SGPR, (value, slot.bits), cost
        )


def _constant(value: Value, slot: Slot) -> Constant | None:
    bits = 0
    for word in reversed(value):
        if type(word) is not Constant:
            return None
        bits = bits << 32 | word.bits
    return Constant(bits & ((1 << slot.bits) - 1))


def _makes_mask_of_scalar(instruction: Instruction, written: int) -> bool:
    """Whether the hazard wave64-overlap could arise."""
    name, operands = instruction.name, instruction.operands
    numbers = operands[written : -1 if opcodes.has_trait(name, Trait.MASK_SOURCE) else None]
    results, sources = (
        [each.size for each in part if isinstance(each, Register) and each.file == "s"]
        for part in (operands[:written], numbers)
    )
    return 2 in results and bool(sources) and not opcodes.has_trait(name, Trait.SCALAR)
