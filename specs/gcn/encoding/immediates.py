"""Shows an integer operand in its symbolic form, where that form gives back the same bits."""

from collections.abc import Mapping

from waveproof.specs.gcn.encoding import symbols
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.opcodes import Opcode, has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing.counters import counter_limits, pack_waitcnt, unpack_waitcnt


def show_immediate(value: int, field: str, opcode: Opcode, target: Target) -> str:
    names, name = opcode.isa.symbols, opcode.name
    text: str | None = None
    if field == "target":
        text = str(value)
    elif field == "offset":
        text = f"{value:#x}"
    elif field == "export":
        text = names.export_targets.get(value)
    elif field == "attribute":
        text = f"attr{value // 4}.{symbols.CHANNELS[value % 4]}"
    elif field == "parameter":
        text = dict(enumerate(symbols.INTERPOLATION_PARAMETERS)).get(value)
    elif name == "s_waitcnt":
        text = _wait_counts(value, target)
    elif name in symbols.IMMEDIATE_FIELDS:
        text = _named_fields(value, symbols.IMMEDIATE_FIELDS[name])
    elif has_trait(name, Trait.GETS_HWREG | Trait.SETS_HWREG):
        text = _hardware_register(value & 0xFFFF, opcode.isa)
    elif Trait.MESSAGE in opcode.traits:
        text = _message(value, names.messages)
    return text or (str(value) if 0 <= value <= 64 else f"{value & 0xFFFF:#x}")


def _wait_counts(value: int, target: Target) -> str | None:
    counts = unpack_waitcnt(target, value)
    if pack_waitcnt(target, **counts) != value:
        return None
    return " ".join(
        f"{name}({count})" for name, count in (counts or counter_limits(target)).items()
    )


def _named_fields(value: int, fields: symbols.NamedFields) -> str | None:
    given, parts, joint = {}, [], " "
    for name, (field, names) in fields.items():
        number = field.get(value)
        if names and 0 < number < len(names):
            given[name], joint = number, " | "
            parts.append(f"{name}({names[number]})")
        elif not names and number != field.values[-1]:
            given[name] = number
            parts.append(f"{name}({number})")
    return joint.join(parts) if symbols.pack_fields(fields, given) == value else None


def _hardware_register(value: int, isa: InstructionSet) -> str:
    number, offset, width = value & 63, value >> 6 & 31, (value >> 11) + 1
    extent = "" if (offset, width) == (0, 32) else f", {offset}, {width}"
    return f"hwreg({isa.symbols.hardware_registers.get(number, number)}{extent})"


def _message(value: int, names: Mapping[int, str]) -> str | None:
    if value in names and names[value] not in symbols.MESSAGE_OPERATIONS:
        return f"sendmsg({names[value]})"
    name, stream = names.get(value & 15, ""), value >> 8
    operation = symbols.MESSAGE_OPERATIONS.get(name, {}).get(value >> 4 & 15)
    if operation is None or stream > (3 if "CUT" in operation or "EMIT" in operation else 0):
        return None
    return f"sendmsg({name}, {operation}{f', {stream}' if stream else ''})"
