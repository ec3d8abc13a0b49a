"""An instruction as text that llvm-mc accepts."""

import struct
from functools import cache

from waveproof.specs.gcn.encoding import symbols
from waveproof.specs.gcn.encoding.encode import choose_layout
from waveproof.specs.gcn.encoding.immediates import show_immediate
from waveproof.specs.gcn.encoding.layouts import Layout, dual_layout, layouts
from waveproof.specs.gcn.encoding.operands import (
    FIRST_FLOAT_CODE,
    INLINE_FLOATS,
    TTMP_COUNT,
    Misfit,
    Slot,
    has_any_size,
    special_registers,
)
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.images import DIMENSIONS
from waveproof.specs.gcn.isa.instruction import TTMP, Constant, Instruction, Operand, Register
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.opcodes import Opcode, opcode_of
from waveproof.specs.gcn.isa.traits import Trait

# llvm-mc wants modifiers in this order. Those of buffers and images follow their format's.
_ORDER = (
    *(
        "offset",
        "offset0",
        "offset1",
        "gds",
        "glc",
        "slc",
        "dlc",
        "sc1",
        "th",
        "scope",
        "lds",
        "done",
        "compr",
        "vm",
    ),
    "bitop3",
    *("row_en", "high", "index_key", "op_sel", "op_sel_hi", "neg_lo", "neg_hi"),
    *("byte_sel", "dst_byte_sel", "clamp", "omod", "wait_exp", "wait_vdst", "wait_vm_vsrc"),
    *("dst_sel", "dst_unused", "src0_sel", "src1_sel", "dpp_ctrl", "dpp8"),
    *("row_mask", "bank_mask", "bound_ctrl", "fi"),
    *("cbsz", "abid", "blgp"),
)
_NUMBERS = (
    "cbsz",
    "abid",
    "blgp",
    "offset",
    "offset0",
    "offset1",
    "format",
    "wait_exp",
    "wait_vdst",
    "wait_vm_vsrc",
    "index_key",
    "byte_sel",
    "dst_byte_sel",
    "bound_ctrl",
    "fi",
)
_SHOWN_WHEN_ZERO = (
    *("dst_sel", "dst_unused", "src0_sel", "src1_sel", "dpp_ctrl", "dpp8", "row_mask", "bank_mask"),
    *("dim", "format"),
)


def show(instruction: Instruction, target: Target, label: str | None = None) -> str:
    """`label` stands in for the distance of a branch, or else for the literal.

    An instruction that cannot be encoded is still shown, as well as may be.
    """
    opcode = opcode_of(instruction, target)
    if instruction.second is not None:
        halves = (instruction, instruction.second)
        return " :: ".join(_show_half(half, target, label) for half in halves)
    try:
        layout = choose_layout(instruction, target)
    except Misfit:
        alike = (each for each in layouts(opcode) if each.form == (instruction.form or "e64"))
        layout = next(alike, layouts(opcode)[0])
    operands = _show_operands(instruction, opcode, layout, target, label)
    modifiers = _show_modifiers(instruction, opcode, layout)
    if opcode.format == "exp":
        operands[:2] = [" ".join(operands[:2])]
    parts = [_mnemonic(opcode, layout.form), ", ".join(operands), *modifiers]
    return " ".join(filter(None, parts))


@cache
def show_register(register: Register, isa: InstructionSet) -> str:
    file, first, size = register
    named = Register("s", first) if has_any_size(register) else register
    for name, special in special_registers(isa).items():
        if named == special:
            return name
    if file == "s" and TTMP <= first < TTMP + TTMP_COUNT:
        file, first = "ttmp", first - TTMP
    return f"{file}{first}" if size == 1 else f"{file}[{first}:{first + size - 1}]"


def _mnemonic(opcode: Opcode, form: str) -> str:
    has_one_length = not {"e32", "e64"} <= set(opcode.forms)
    if not opcode.forms or (form in ("e32", "e64") and has_one_length):
        return opcode.spelling
    return f"{opcode.spelling}_{form.rstrip('8')}"


def _show_half(half: Instruction, target: Target, label: str | None) -> str:
    opcode = opcode_of(half, target)
    layout = dual_layout(opcode, 1) or layouts(opcode)[0]
    operands = _show_operands(half, opcode, layout, target, label)
    if half.name == "v_cndmask_b32":
        operands.pop()
    return f"v_dual_{opcode.spelling[2:]} {', '.join(operands)}"


def _show_operands(
    instruction: Instruction, opcode: Opcode, layout: Layout, target: Target, label: str | None
) -> list[str]:
    modifiers, shown = instruction.modifiers, []
    for operand, place in zip(instruction.operands, layout.places, strict=False):
        slot = place.slot
        if operand is None and slot.field == "vdst":
            continue
        if operand is None and opcode.format == "smem":
            shown.append(f"{modifiers.get('offset', 0):#x}")
        elif isinstance(operand, int):
            is_label = label is not None and slot.field == "target"
            shown.append(
                label if label and is_label else show_immediate(operand, slot.field, opcode, target)
            )
        else:
            shown.append(
                _modified(
                    _show_value(operand, slot, opcode, modifiers, label), operand, slot, modifiers
                )
            )
    if "code" in modifiers:
        shown.append(str(modifiers["code"]))
    addresses = len(shown) - len(opcode.operands) + 1
    if opcode.format == "mimg" and addresses > 1:
        shown[1 : 1 + addresses] = ["[" + ", ".join(shown[1 : 1 + addresses]) + "]"]
    return shown


def _show_value(
    operand: Register | Constant | None,
    slot: Slot,
    opcode: Opcode,
    modifiers: dict[str, int],
    label: str | None,
) -> str:
    if operand is None:
        return "off"
    if isinstance(operand, Constant):
        is_modified = (modifiers.get("neg", 0) | modifiers.get("abs", 0)) & slot.modifier_bit
        if is_modified and slot.type == "f64" and operand.bits not in slot.inline_codes:
            # llvm-mc takes no modifier on an integer here.
            return label or repr(struct.unpack("<d", operand.bits.to_bytes(8, "little"))[0])
        return _show_constant(operand, slot, label)
    text = show_register(operand, opcode.isa)
    selects = modifiers.get("op_sel", 0)
    if slot.has_halves and operand.file == "v" and (selects or opcode.isa.symbols.marks_low_halves):
        text += ".h" if selects & slot.modifier_bit else ".l"
    return text


def _show_constant(constant: Constant, slot: Slot, label: str | None) -> str:
    code = slot.inline_codes.get(constant.bits) if slot.field != "literal" else None
    if code is not None and not constant.literal:
        if code < FIRST_FLOAT_CODE:
            return str(code - 128 if code <= 192 else 192 - code)
        number = INLINE_FLOATS[code - FIRST_FLOAT_CODE]
        return repr(number) if slot.constant_bits == 64 else repr(round(number, 8))
    if label is not None:
        return label
    word = slot.to_literal(constant.bits)
    if word is None:
        return f"{constant.bits:#x}"
    extends_sign = slot.bits == 16 and (slot.type == "b16" or slot.field == "literal")
    if extends_sign and word >> 15 == 0x1FFFF:
        return str(word - (1 << 32))
    looks_inline = code is not None or (slot.type == "f64" and word <= 64)
    return f"lit({word:#x})" if looks_inline else f"{word:#x}"


def _modified(text: str, operand: Operand, slot: Slot, modifiers: dict[str, int]) -> str:
    bit = slot.modifier_bit & 7
    if modifiers.get("sext", 0) & bit:
        text = f"sext({text})"
    if modifiers.get("abs", 0) & bit:
        text = f"|{text}|"
    if modifiers.get("neg", 0) & bit:
        text = f"neg({text})" if isinstance(operand, Constant) else f"-{text}"
    return text


def selectable_bits(opcode: Opcode, name: str) -> list[int]:
    """The bit of a modifier for each entry of its list, as in `op_sel:[0,1,0]`."""
    if Trait.PERMUTES in opcode.traits:
        return [1, 2]
    if opcode.format == "vop3px":
        return [1, 2, 0]  # of the two scales
    count = max((slot.modifier_bit.bit_length() for slot in opcode.sources), default=0)
    if opcode.traits & (Trait.STOCHASTIC | Trait.NIBBLES):
        count = 3  # the last two entries choose a byte of the destination
    bits = [1 << source for source in range(count)] + [0] * opcode.name.startswith("v_fmac")
    return bits if opcode.format == "vop3p" or name != "op_sel" else [*bits, 8]


def default_op_sel_hi(opcode: Opcode) -> int:
    """Assembly has the high lane of a packed operation read high halves, unless told otherwise."""
    if opcode.format == "vop3px":
        return 0
    is_packed = "op_sel_hi" in opcode.modifiers and all(s.type != "mix" for s in opcode.operands)
    return sum(selectable_bits(opcode, "op_sel_hi")) if is_packed else 0


def _show_modifiers(instruction: Instruction, opcode: Opcode, layout: Layout) -> list[str]:
    if not (instruction.modifiers or layout.modifiers or "op_sel_hi" in opcode.modifiers):
        return []
    values = dict(instruction.modifiers)
    order: tuple[str, ...] = _ORDER
    if opcode.format in ("mubuf", "mtbuf", "mimg"):
        fields = opcode.isa.encoding.formats[opcode.format].modifiers
        order = tuple(sorted(fields, key=lambda name: name == "lds"))
    if "lds" in opcode.required:
        order = ("offset", "lds", "glc", "slc")
    if Trait.RAY in opcode.traits:
        order = ("a16",)
    if opcode.format == "smem" and None in instruction.operands:
        values.pop("offset", None)
    for operand, place in zip(instruction.operands, layout.places, strict=False):
        if place.slot.has_halves and isinstance(operand, Register) and operand.file == "v":
            values["op_sel"] = values.get("op_sel", 0) & ~place.slot.modifier_bit
    if "th" in opcode.modifiers:
        values["th"] = values.get("th", 0) | values.pop("glc", 0)
    if values.get("op_sel"):
        values["op_sel"] = instruction.modifiers["op_sel"]
    shown = []
    for name in filter(
        (values.keys() | layout.modifiers.keys() | {"op_sel_hi"}).__contains__, order
    ):
        value = values.get(name, 0)
        always = name in _SHOWN_WHEN_ZERO or (name, layout.form) == ("offset", "soe")
        usual = default_op_sel_hi(opcode) if name == "op_sel_hi" else 0
        if value != usual or (always and name in layout.modifiers):
            shown.append(_show_modifier(name, value, opcode, values.get("scope", 0)))
    return shown


def temporal_hints(opcode: Opcode, scope: int) -> dict[int, str]:
    kind = "ATOMIC" if opcode.is_atomic else "STORE" if Trait.STORE in opcode.traits else "LOAD"
    return symbols.temporal_hints(kind, scope)


def _show_modifier(name: str, value: int, opcode: Opcode, scope: int) -> str:
    if name == "blgp" and opcode.name.endswith("f64"):
        return f"neg:[{value & 1},{value >> 1 & 1},{value >> 2}]"
    if name in _NUMBERS:
        number = f"{value:#x}" if opcode.format == "smem" else value
        return f"{spelled_modifier(name, opcode)}:{number}"
    match name:
        case "th":
            return f"th:{temporal_hints(opcode, scope).get(value, f'{value:#x}')}"
        case "scope":
            return f"scope:{symbols.SCOPES[value]}"
        case "op_sel" | "op_sel_hi" | "neg_lo" | "neg_hi":
            entries = (str(int(value & bit > 0)) for bit in selectable_bits(opcode, name))
            return f"{name}:[{','.join(entries)}]"
        case "bitop3" | "dmask" | "row_mask" | "bank_mask":
            return f"{name}:{value:#x}"
        case "omod":
            return symbols.OUTPUT_MODIFIERS[value & 3]
        case "dst_sel" | "src0_sel" | "src1_sel":
            return f"{name}:{symbols.SDWA_SELECTS[value]}"
        case "dst_unused":
            return f"{name}:{symbols.SDWA_UNUSED[value]}"
        case "dpp_ctrl":
            return opcode.isa.symbols.dpp_controls[value]
        case "dpp8":
            return f"dpp8:[{','.join(str(value >> 3 * lane & 7) for lane in range(8))}]"
        case "dim":
            return f"dim:SQ_RSRC_IMG_{DIMENSIONS[value][0]}"
    return spelled_modifier(name, opcode)


def spelled_modifier(name: str, opcode: Opcode) -> str:
    return name if opcode.format == "smem" else opcode.isa.symbols.vector_modifiers.get(name, name)
