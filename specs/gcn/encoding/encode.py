"""From an instruction to its bytes."""

from functools import cache

from waveproof.specs.gcn.encoding.formats import DUAL_PARITY
from waveproof.specs.gcn.encoding.layouts import Layout, dual_layout, layouts
from waveproof.specs.gcn.encoding.operands import Misfit, is_inline
from waveproof.specs.gcn.encoding.restrictions import (
    check_constant_bus,
    check_dual_banks,
    check_values,
    is_restricted,
)
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.images import address_sizes, image_layout
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.isa.opcodes import Opcode, opcode_of
from waveproof.specs.gcn.isa.traits import Trait

__all__ = ["Misfit", "choose_layout", "encode", "is_inline"]


def encode(instruction: Instruction, target: Target, *, check_bus: bool = True) -> bytes:
    """Raises Misfit, an Error, for whatever the chip cannot run.

    Without `check_bus` it lets an overloaded constant bus pass, for `check` to report.
    """
    opcode = opcode_of(instruction, target)
    if instruction.second is None:
        layout, word, literal = _fit(instruction, opcode)
    else:
        layout, word, literal = _fit_dual(instruction, instruction.second, target)
    if check_bus and opcode.forms:
        check_constant_bus(instruction, target, literal is not None)
    if literal is None:
        return word.to_bytes(layout.size, "little")
    return (word | literal << 8 * layout.size).to_bytes(layout.size + 4, "little")


def choose_layout(instruction: Instruction, target: Target) -> Layout:
    """The layout that `encode` takes for an instruction that is not dual."""
    return _fit(instruction, opcode_of(instruction, target))[0]


@cache
def _candidates(opcode: Opcode, form: str) -> list[tuple[Layout, bool]]:
    """The layouts of a form, and whether each is restricted. SDWA and DPP are never implied."""
    forms = (form,) if form else ("", "soe", "e32", "e64")
    return [
        (each, is_restricted(opcode, each.form)) for each in layouts(opcode) if each.form in forms
    ]


def _image_candidate(instruction: Instruction, opcode: Opcode) -> Layout:
    given = instruction.operands[1 : 2 + len(instruction.operands) - len(opcode.operands)]
    sizes = address_sizes(opcode, instruction.modifiers, scattered=len(given) > 1)
    if len(given) == 1 and isinstance(given[0], Register):
        # gfx9 does not encode the size. On RDNA, eight registers may stand for five to seven.
        size = given[0].size
        is_encoded = opcode.isa.encoding.image_addresses
        if size == 8 and sizes[0] in (5, 6, 7) if is_encoded else size > sizes[0]:
            sizes = (size,)
    return image_layout(opcode, instruction.modifiers, sizes)


def _fit(instruction: Instruction, opcode: Opcode) -> tuple[Layout, int, int | None]:
    """Of the layouts that do not fit, the one that came closest gives the error."""
    if opcode.format == "mimg":
        candidates = [(_image_candidate(instruction, opcode), False)]
    else:
        candidates = _candidates(opcode, instruction.form)
    closest, best = None, -1
    for layout, restricted in candidates:
        try:
            word, literal = _pack(instruction, layout)
        except Misfit as misfit:
            progress = _progress(instruction, layout, misfit)
            if progress >= best or (layout.form == "e64" and Trait.MATRIX not in opcode.traits):
                # Its traceback would hold this frame, and with it all of the caller's data.
                closest, best = misfit.with_traceback(None), progress
            continue
        if restricted:
            check_values(instruction, opcode, layout.form)
        return layout, word, literal
    raise closest or Misfit(f"{opcode.spelling} has no {instruction.form} form")


def _progress(instruction: Instruction, layout: Layout, misfit: Misfit) -> int:
    """How well a layout suits: first by which operands are off, then by how far packing came."""
    agrees = sum(
        (operand is None) == (place.slot.accepts == "n")
        for operand, place in zip(instruction.operands, layout.places, strict=False)
    )
    pins = sum(instruction.modifiers.get(name) == value for name, value in layout.pinned.items())
    reached = misfit.part if isinstance(misfit.part, int) else len(layout.places)
    return 100 * (agrees + 2 * pins - len(layout.pinned) + 4) + reached


def _pack(instruction: Instruction, layout: Layout) -> tuple[int, int | None]:
    """The instruction's bits, and its literal if it has one."""
    operands, places = instruction.operands, layout.places
    if len(operands) != len(places):
        raise Misfit(
            f"expected {len(places)} operands, not {len(operands)}", min(len(places), len(operands))
        )
    word, literal = layout.base, None
    for index, place in enumerate(places):
        bits = place.bits_of.get(operands[index])
        if bits is None:
            try:
                bits, needed = place.encode(operands[index])
            except Misfit as misfit:
                misfit.part = index
                raise
            if needed is not None:
                if not layout.takes_literal:
                    raise Misfit(
                        "a literal is not supported here: only inline constants are", index
                    )
                if literal not in (None, needed):
                    raise Misfit("only one literal value is allowed", index)
                literal = needed
        word |= bits
    if layout.halves:
        word = _pack_halves(instruction, layout, word)
    if instruction.modifiers or layout.pinned:
        word |= _pack_modifiers(instruction.modifiers, layout)
    return word, literal


def _pack_halves(instruction: Instruction, layout: Layout, word: int) -> int:
    high = instruction.modifiers.get("op_sel", 0)
    for index, select, bit in layout.halves:
        operand = instruction.operands[index]
        if isinstance(operand, Register) and operand.file == "v":
            if word & bit:
                raise Misfit("a 16-bit operand of this form must be below v128", index)
            if high & select:
                word, high = word | bit, high ^ select
    if high:
        raise Misfit("op_sel is not supported here", "op_sel")
    return word


def _pack_modifiers(modifiers: dict[str, int], layout: Layout) -> int:
    for name, value in layout.pinned.items():
        if modifiers.get(name) != value:
            raise Misfit(f"these operands need {name}", name)
    word = 0
    for name, value in modifiers.items():
        if not value or name in layout.pinned or (layout.halves and name == "op_sel"):
            continue
        if name not in layout.modifiers:
            raise Misfit(f"{name} is not supported here", name)
        field, allowed = layout.modifiers[name]
        bits = field.put(value)
        if bits & ~allowed or field.get(bits) != value:
            if name in ("neg", "abs", "sext", "op_sel", "op_sel_hi", "neg_lo", "neg_hi"):
                raise Misfit(f"{name} is not supported on this operand", name)
            values = field.values if allowed == field.mask else range(field.get(allowed) + 1)
            raise Misfit(f"{name} out of range: expected {values[0]} to {values[-1]}", name)
        word |= bits
    return word


def _fit_dual(
    first: Instruction, second: Instruction, target: Target
) -> tuple[Layout, int, int | None]:
    word, literals = 0, set()
    for index, half in enumerate((first, second)):
        layout = dual_layout(opcode_of(half, target), index)
        if layout is None:
            which = f"{('first', 'second')[index]} half"
            raise Misfit(f"{half.name} is no {which} of a dual issue in wave{target.wave_size}")
        try:
            bits, literal = _pack(half, layout)
        except Misfit as misfit:
            if index and isinstance(misfit.part, int):
                misfit.part += len(first.operands)
            raise
        word |= bits & ~DUAL_PARITY[1].mask if index else bits
        literals.add(literal)
    check_dual_banks(first, second, target)
    literals.discard(None)
    if len(literals) > 1:
        raise Misfit("only one literal value is allowed")
    assert layout is not None
    return layout, word, literals.pop() if literals else None
