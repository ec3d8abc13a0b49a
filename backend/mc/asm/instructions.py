"""Parses one instruction, settles what its text leaves implied, and encodes it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from waveproof.backend.mc.asm.assembly import Assembly
from waveproof.backend.mc.asm.expressions import Expression, Operation, Reference
from waveproof.backend.mc.asm.modifiers import Reader
from waveproof.backend.mc.asm.operands import Argument, parse_argument, to_constant
from waveproof.backend.mc.asm.source import Cursor
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.encoding.layouts import layouts
from waveproof.specs.gcn.encoding.operands import Misfit, Slot
from waveproof.specs.gcn.encoding.symbols import SDWA_SELECTS, SDWA_UNUSED
from waveproof.specs.gcn.encoding.syntax import default_op_sel_hi
from waveproof.specs.gcn.isa.chips import ISAS
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import VCC, Constant, Instruction, Operand, Register
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.opcodes import Opcode, find, spellings
from waveproof.specs.gcn.isa.traits import Trait

_SUFFIX = re.compile(r"(.*?)(?:_(e32|e64_dpp|e64|sdwa|dpp))?")
_SDWA_ONLY = ("dst_sel", "dst_unused", "src0_sel", "src1_sel")
_DEFAULT_FORMAT = 1


class Encoded(NamedTuple):
    """An encoded instruction. `unknown` is a target or literal to fill in, with use and column."""

    data: bytes
    unknown: tuple[str, Expression, int] | None = None


@dataclass
class _Written:
    """An instruction, or half of a dual one, as its text gives it."""

    opcode: Opcode
    suffix: str
    column: int
    arguments: list[Argument] = field(default_factory=list)
    modifiers: dict[str, int] = field(default_factory=dict)
    columns: dict[str, int] = field(default_factory=dict)


@cache
def _mnemonics(isa: InstructionSet) -> dict[str, str]:
    """An older spelling serves only for an operation that was kept."""
    own, former = spellings(isa), isa.symbols.older_spellings
    older = _mnemonics(former) if former else {}
    kept = set(own.values())
    found = {spelling: name for spelling, name in older.items() if name in kept}
    # Earlier CDNA chips wrote v_mfma_f32_32x32x4_2b_bf16 as v_mfma_f32_32x32x4bf16_1k.
    for name in (name for name in own if name.startswith(("v_mfma", "v_smfmac"))):
        plain = re.sub(r"(x\d+)(_\d+b)?_", r"\1", name)
        found[plain] = name
        found |= (
            {f"{plain}_1k": name} if name.startswith("v_mfma") and name.endswith("bf16") else {}
        )
    return {**found, **isa.symbols.aliases, **own}


def _mnemonic(assembly: Assembly, cursor: Cursor, word: str, column: int) -> _Written:
    target, known = assembly.target, _mnemonics(assembly.target.chip.isa)
    found = _SUFFIX.fullmatch(word.lower().replace("v_dual_", "v_", 1))
    assert found
    base, suffix = found[1], found[2] or ""
    if base in known:
        opcode = find(known[base], target.chip.isa, target.wave_size)
        if suffix and suffix not in opcode.forms and not (suffix == "e32" and not opcode.forms):
            raise cursor.error(f"{base} has no {suffix} form on {target.chip.name}", column)
        return _Written(opcode, suffix if opcode.forms else "", column)
    own = {name: spelling for spelling, name in spellings(target.chip.isa).items()}
    elsewhere = [spellings(isa)[base] for isa in ISAS if base in spellings(isa)]
    nearest = [own[name] for name in elsewhere if name in own] or get_close_matches(
        base, own.values(), 1, 0.8
    )
    cause = (
        f"{target.chip.name} has no instruction {base}"
        if elsewhere
        else f"unknown instruction '{word[:60]}'"
    )
    raise cursor.error(cause + "".join(f"; did you mean {name}?" for name in nearest[:1]), column)


def _read(assembly: Assembly, cursor: Cursor, word: str, column: int) -> _Written:
    written = _mnemonic(assembly, cursor, word, column)
    opcode, arguments = written.opcode, written.arguments
    reader = Reader(assembly, cursor, opcode)
    while cursor.token not in ("", "::"):
        column = cursor.column
        slot = opcode.operands[len(arguments)] if len(arguments) < len(opcode.operands) else None
        if modifier := reader.modifier(operands_remain=slot is not None):
            if modifier[0] in written.modifiers:
                raise cursor.error(f"{modifier[0]} is given twice", column)
            written.modifiers[modifier[0]], written.columns[modifier[0]] = modifier[1], column
        elif slot and slot.accepts == "i":
            arguments.append(Argument(column, reader.immediate(slot.field)))
        elif (
            opcode.format == "mimg"
            and len(arguments) == 1
            and opcode.isa.encoding.image_addresses
            and cursor.accept("[")
        ):
            while len(arguments) == 1 or cursor.accept(","):
                arguments.append(parse_argument(assembly, cursor))
            cursor.expect("]")
        else:
            arguments.append(parse_argument(assembly, cursor))
        if cursor.accept(",") and not cursor.token:
            raise cursor.error("expected an operand")
    return written


def _imply_operands(written: _Written) -> None:
    """Adds what the text may leave out, and moves what it gives as an operand but is a modifier."""
    opcode, arguments, modifiers = written.opcode, written.arguments, written.modifiers
    slots = opcode.operands
    missing = len(slots) - len(arguments)
    if opcode.name == "s_endpgm" and missing == -1 and isinstance(arguments[0].value, int):
        modifiers["code"] = arguments[0].value
        written.columns["code"] = arguments.pop().column
    elif opcode.format == "smem" and slots and slots[-1].field == "soffset":
        if missing == 1:
            arguments.append(Argument(written.column, None))
        elif missing == 0 and isinstance(offset := arguments[-1].value, int):
            if "offset" in modifiers:
                raise Misfit("the offset is given twice", "offset")
            modifiers["offset"], written.columns["offset"] = offset, arguments[-1].column
            arguments[-1].value = None
    elif missing == 1 and opcode.unit in ("vmem", "flat") and opcode.destinations:
        if opcode.is_atomic or modifiers.get("lds"):
            arguments.insert(0, Argument(written.column, None))
    elif missing > 0 and "e32" in opcode.forms and not written.suffix.startswith("e64"):
        masks = [index for index, slot in enumerate(slots) if slot.is_mask]
        vcc = Register("s", VCC, opcode.wave_size // 32)
        for index in masks if len(masks) == missing else ():
            arguments.insert(index, Argument(written.column, vcc))


def _imply_modifiers(written: _Written) -> None:
    opcode, modifiers = written.opcode, written.modifiers
    if opcode.format == "mtbuf":
        split = modifiers.pop("dfmt", _DEFAULT_FORMAT) | modifiers.pop("nfmt", 0) << 4
        modifiers.setdefault("format", split)
    elif opcode.is_atomic and "th" in modifiers:
        modifiers["glc"] = modifiers["th"] & 1
        modifiers["th"] &= ~1
    elif Trait.RAY in opcode.traits:
        modifiers |= {"dmask": 0xF} | dict.fromkeys(opcode.required, 1)
    elif "dim" in opcode.modifiers and "dim" not in modifiers:
        raise Misfit("this instruction needs dim")
    elif opcode.format == "vop3p":
        modifiers.setdefault("op_sel_hi", default_op_sel_hi(opcode))


def _forms(written: _Written) -> list[str]:
    """The forms to try, in order."""
    opcode, modifiers, suffix = written.opcode, written.modifiers, written.suffix
    if "dpp8" in modifiers or "dpp_ctrl" in modifiers or suffix.endswith("dpp"):
        if suffix in ("e32", "e64", "sdwa") or ("dpp8" in modifiers) == ("dpp_ctrl" in modifiers):
            raise Misfit("a DPP instruction takes one DPP control, and no other form takes any")
        forms = [
            form + "8" * ("dpp8" in modifiers)
            for form in ("dpp", "e64_dpp")
            if suffix in ("", form)
        ]
        return [form for form in forms if form in opcode.forms] or forms[:1]
    if suffix:
        return [suffix]
    if any(name in modifiers for name in _SDWA_ONLY) or any(
        each.sext for each in written.arguments
    ):
        return ["sdwa"]
    if (
        opcode.format == "smem"
        and opcode.isa.has(Feature.SMEM_OFFSET_FLAGS)
        and "offset" in modifiers
    ):
        return ["soe" if isinstance(written.arguments[-1].value, Register) else ""]
    # SDWA can clamp some results that the long form cannot.
    plain = (
        ("e32", "e64", "sdwa")
        if "clamp" in modifiers and "clamp" not in opcode.modifiers
        else ("e32", "e64")
    )
    return [form for form in opcode.forms if form in plain] or [""]


def _form_defaults(opcode: Opcode, form: str) -> dict[str, int]:
    if form in ("dpp", "e64_dpp"):
        return {"row_mask": 0xF, "bank_mask": 0xF}
    if form != "sdwa":
        return {}
    whole = SDWA_SELECTS.index("DWORD")
    defaults = {
        f"{slot.field}_sel": whole for slot in opcode.sources if slot.field in ("src0", "src1")
    }
    if any("dst_sel" in layout.modifiers for layout in layouts(opcode)):
        defaults |= {"dst_sel": whole, "dst_unused": SDWA_UNUSED.index("UNUSED_PRESERVE")}
    return defaults


def _mixed_constant(argument: Argument, slot: Slot, is_narrow: bool) -> Constant:
    """A number is read as f16. An inline one has the same value at either width."""
    narrow = replace(slot, type="pk_f16")
    if isinstance(argument.value, int) and 0x8000 <= argument.value <= 0xFFFF:
        argument = replace(argument, value=argument.value - 0x10000)
    constant = to_constant(argument, narrow)
    if constant.literal and isinstance(argument.value, int) and -0x8000 <= argument.value < 0:
        return constant._replace(bits=constant.bits & 0xFFFF)
    if constant.literal or is_narrow:
        return constant
    code = narrow.inline_codes[constant.bits]
    return Constant(next(bits for bits, inline in slot.inline_codes.items() if inline == code))


def _operand(argument: Argument, slot: Slot, may_fold: bool, modifiers: dict[str, int]) -> Operand:
    """Also adds the operand's own modifiers to `modifiers`."""
    value, bit = argument.value, slot.modifier_bit
    is_number = isinstance(value, int | float)
    folds = is_number and slot.is_float and may_fold and not argument.sext
    for name in () if folds else ("neg", "abs", "sext"):
        if getattr(argument, name):
            if not bit & 7:
                raise Misfit(f"{name} is not supported on this operand")
            modifiers[name] = modifiers.get(name, 0) | bit
    if argument.half:
        if not (slot.has_halves and isinstance(value, Register) and value.file == "v"):
            raise Misfit("this operand cannot be half of a register")
        if argument.half == "l" and modifiers.get("op_sel", 0) & bit:
            raise Misfit("op_sel contradicts this operand's half")
        modifiers["op_sel"] = modifiers.get("op_sel", 0) | (bit if argument.half == "h" else 0)
    if value is None or isinstance(value, Register):
        return value
    if slot.accepts == "i":
        return value if isinstance(value, int) else 0
    if "c" not in slot.accepts:
        return Constant(0)  # for the encoder to refuse
    if not is_number:
        return Constant(0, True)
    if slot.type == "mix":
        return _mixed_constant(argument, slot, bool(modifiers.get("op_sel_hi", 0) & bit))
    return to_constant(argument, slot, folds)


def _build(written: _Written, form: str) -> Instruction:
    opcode, slots = written.opcode, written.opcode.operands
    if opcode.format == "mimg":
        slots = (slots[0], *[slots[1]] * (len(written.arguments) - len(slots) + 1), *slots[2:])
    if len(written.arguments) != len(slots):
        many = len(written.arguments) > len(slots)
        raise Misfit(
            f"too {'many' if many else 'few'} operands for {opcode.spelling}",
            len(slots) if many else None,
        )
    if form in ("e32", "dpp", "dpp8", "dual") and "op_sel" in written.modifiers:
        raise Misfit("op_sel is not supported in this form", "op_sel")
    modifiers, operands = _form_defaults(opcode, form) | written.modifiers, []
    may_fold = (
        form == "e32" and "e64" in opcode.forms
    )  # neg(1.0) is -1.0, which saves the long form
    for index, (argument, slot) in enumerate(zip(written.arguments, slots, strict=True)):
        try:
            operands.append(_operand(argument, slot, may_fold, modifiers))
        except Misfit as misfit:
            raise Misfit(str(misfit), index) from None
    return Instruction(opcode.name, tuple(operands), modifiers, form)


def _encode(assembly: Assembly, halves: list[_Written]) -> tuple[bytes, list[Operand]]:
    for half in halves:
        _imply_operands(half)
        _imply_modifiers(half)
    forms = ["dual"] if len(halves) > 1 else _forms(halves[0])
    for form in forms:
        try:
            instruction, *second = (_build(half, form) for half in halves)
            instruction.second = second[0] if second else None
            data = encode(instruction, assembly.target, check_bus=assembly.check_bus)
        except Misfit:
            if form == forms[-1]:
                raise
        else:
            break
    return data, [operand for each in (instruction, *second) for operand in each.operands]


def parse_instruction(assembly: Assembly, cursor: Cursor, word: str, column: int) -> Encoded:
    """`word` is the mnemonic, already taken from `column`."""
    halves = [_read(assembly, cursor, word, column)]
    if word.lower().startswith("v_dual_"):
        cursor.expect("::")
        if not cursor.token.lower().startswith("v_dual_"):
            raise cursor.error("expected a v_dual_ instruction")
        column = cursor.column
        halves.append(_read(assembly, cursor, cursor.take(), column))
    try:
        data, operands = _encode(assembly, halves)
    except Misfit as misfit:
        raise cursor.error(str(misfit), _column_of(misfit.part, halves)) from None
    arguments = [argument for half in halves for argument in half.arguments]
    for argument, operand in zip(arguments, operands, strict=True):
        if isinstance(argument.value, Reference | Operation):
            if sum(isinstance(other, Constant) and other.literal for other in operands) > 1:
                raise cursor.error("only one literal is allowed beside a symbol", argument.column)
            use = "branch" if isinstance(operand, int) else "literal"
            return Encoded(data, (use, argument.value, argument.column))
    return Encoded(data)


def _column_of(part: int | str | None, halves: list[_Written]) -> int:
    arguments = [argument for half in halves for argument in half.arguments]
    if isinstance(part, int) and part < len(arguments):
        return arguments[part].column
    if part in ("neg", "abs", "sext"):
        return next(
            (each.column for each in reversed(arguments) if getattr(each, str(part))),
            halves[0].column,
        )
    return halves[0].columns.get(str(part), halves[0].column)
