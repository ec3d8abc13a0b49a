"""From bytes to an instruction. Being trusted, this refuses whatever it does not know.

A set bit outside all fields, a reserved value, a misaligned tuple and a register that the chip
lacks are all errors. An overloaded constant bus is not: the legality check reports that. The field
of an operand that the opcode lacks may hold anything, and assemblers differ in what they put there.
"""

from functools import cache

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.gcn.encoding import formats as F
from waveproof.specs.gcn.encoding.layouts import Layout, dual_layout, layouts, unused_fields
from waveproof.specs.gcn.encoding.operands import WORD, Misfit
from waveproof.specs.gcn.encoding.restrictions import check_dual_banks, check_values, is_restricted
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.images import address_sizes, image_layout
from waveproof.specs.gcn.isa.instruction import Constant, Instruction, Operand
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.opcodes import Opcode, dual_names, find, numbered

_LONGEST = 20
_TOP, _FORMAT = 0xFFFF0000, F.bits(26, 6)


def decode(
    data: bytes, offset: int, target: Target, *, whole_literals: bool = False
) -> Instruction:
    """Raises Error if no valid instruction starts at `offset`.

    With `whole_literals`, the constant of a 16-bit operand keeps the upper bits that the operation
    ignores. Encoding the result then gives the same bytes, but for fields that are not used.
    """
    available = len(data) - offset
    if offset < 0 or available < 4:
        raise Error(f"no instruction at {offset:#x}: the code ends there")
    word = int.from_bytes(data[offset : offset + _LONGEST], "little")
    try:
        instruction = _decode(word, target, whole_literals)
        if instruction.size > available:
            raise Misfit("the code ends inside it")
    except Misfit as misfit:
        if _FORMAT.get(word) in target.chip.isa.encoding.unmodelled:
            raise Unsupported(f"the image instruction at {offset:#x} is not modelled") from None
        raise Error(f"invalid instruction {word & WORD:#010x} at {offset:#x}: {misfit}") from None
    instruction.address = offset
    return instruction


@cache
def _opcode_mask(top: int, isa: InstructionSet) -> int:
    """The bits that tell the format and the opcode, given the upper half of the first word."""
    for format in isa.encoding.formats.values():
        if not (top ^ format.prefix) & format.prefix_mask & _TOP:
            return format.prefix_mask | format.opcode.mask
    return _TOP


def trial_order(opcode: Opcode) -> list[Layout]:
    """Some layouts take over a code of another's operand, as DPP does. They go first."""
    return sorted(layouts(opcode), key=lambda each: (-each.size, -each.fixed_mask.bit_count()))


@cache
def identify(
    bits: int, isa: InstructionSet, wave_size: int
) -> tuple[Opcode, list[tuple[Layout, bool]]] | None:
    """The opcode, and its layouts in this format with whether each is restricted."""
    for name, format in isa.encoding.formats.items():
        if bits & format.prefix_mask == format.prefix:
            known = numbered(isa).get((name, format.opcode.get(bits)))
            if known is None:
                return None
            opcode = find(known, isa, wave_size)
            found = [
                each
                for each in trial_order(opcode)
                if each.base & format.prefix_mask == format.prefix
            ]
            return opcode, [(each, is_restricted(opcode, each.form)) for each in found]
    return None


def _decode(word: int, target: Target, whole_literals: bool) -> Instruction:
    isa = target.chip.isa
    identified = identify(word & _opcode_mask(word & _TOP, isa), isa, target.wave_size)
    if identified is None:
        return _decode_dual(word, target)
    opcode, candidates = identified
    if opcode.format == "mimg":
        candidates = [(_image_layout(word, opcode, candidates[0][0]), False)]
    refusal = None
    for layout, restricted in candidates:
        if word & layout.fixed_mask == layout.base:
            try:
                instruction = _unpack(word, opcode, layout)
            except Misfit as misfit:
                refusal = refusal or misfit  # the code may mean `off` in a later layout
                continue
            if restricted:
                check_values(instruction, opcode, layout.form)
            if opcode.has_narrow_source and not whole_literals:
                _narrow_constants(instruction, layout)
            return instruction
    for layout, _ in () if refusal else candidates:
        if (tidied := _without_unused(word, opcode, layout)) != word:
            return _decode(tidied, target, whole_literals)
    raise refusal or Misfit(f"{opcode.spelling} with reserved bits set")


def _without_unused(word: int, opcode: Opcode, layout: Layout) -> int:
    """`word` with its unused fields as the encoder has them, if it is then of this layout."""
    unused = 0
    for field in unused_fields(opcode, layout):
        # Whether these codes make the instruction longer, in a source that is not read, is unknown.
        if field.bias or field.width < 8 or field.get(word) not in F.LENGTHENING_CODES:
            unused |= field.mask
    tidied = word & ~unused | layout.base & unused
    return tidied if tidied & layout.fixed_mask == layout.base else word


def _image_layout(word: int, opcode: Opcode, plain: Layout) -> Layout:
    modifiers = _unpack_modifiers(word, plain)
    extra_words = opcode.isa.encoding.image_extra_words.get(word)
    return image_layout(opcode, modifiers, address_sizes(opcode, modifiers, extra_words > 0))


def _unpack_modifiers(word: int, layout: Layout) -> dict[str, int]:
    found = layout.pinned.copy()
    if word & layout.modifier_mask:
        for name, (field, allowed) in layout.modifiers.items():
            if word & allowed:
                found[name] = field.get(word & allowed)
    return found


def _unpack(word: int, opcode: Opcode, layout: Layout) -> Instruction:
    modifiers = _unpack_modifiers(word, layout)
    for index, select, bit in layout.halves:
        if word & bit and layout.places[index].field.get(word) >= F.VGPR_CODE:
            modifiers["op_sel"] = modifiers.get("op_sel", 0) | select
            word ^= bit
    size = layout.size
    operands: list[Operand] = []
    for place in layout.places:
        operand: Operand = place.operand_of.get(word & place.mask)
        if operand is None:
            operand = place.decode(word, word >> 8 * layout.size & WORD)
            if isinstance(operand, Constant) and operand.literal:
                if not layout.takes_literal:
                    raise Misfit("this format takes no literal")
                size = layout.size + 4
        operands.append(operand)
    return Instruction(opcode.name, tuple(operands), modifiers, layout.form, None, 0, size)


def _narrow_constants(instruction: Instruction, layout: Layout) -> None:
    operands = list(instruction.operands)
    for index, place in enumerate(layout.places):
        operand = operands[index]
        if place.slot.bits == 16 and isinstance(operand, Constant):
            if instruction.modifiers.get("op_sel", 0) & place.slot.modifier_bit:
                raise Unsupported(f"{instruction.name} reads the high half of a 16-bit constant")
            operands[index] = operand._replace(bits=operand.bits & 0xFFFF)
    instruction.operands = tuple(operands)


def _decode_dual(word: int, target: Target) -> Instruction:
    halves = []
    for index, format in enumerate(F.DUAL_HALVES):
        name = dual_names(target.chip.isa).get(format.opcode.get(word))
        if name is None or word & format.prefix_mask != format.prefix:
            raise Misfit(f"{target.chip.name} has no such opcode")
        opcode = find(name, target.chip.isa, target.wave_size)
        layout = dual_layout(opcode, index)
        if layout is None:
            raise Misfit("dual issue needs wave32")
        own = word
        if index:
            stored, implied = F.DUAL_PARITY
            own = word & ~implied.mask | implied.put(1 - stored.get(word))
        halves.append(_unpack(own, opcode, layout))
    first, second = halves
    check_dual_banks(first, second, target)
    first.second = second
    first.size = second.size = max(first.size, second.size)
    return first
