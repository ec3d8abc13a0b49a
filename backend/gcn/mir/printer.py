"""Machine code as text, which `parser.py` reads back. What the witness needs is left out."""

from waveproof.backend.gcn.mir.machine import VIRTUAL, Function, MachineBlock, Op
from waveproof.backend.gcn.mir.marks import ClobberableLoad
from waveproof.specs.gcn.isa.instruction import Constant, Operand, Register

SETTINGS = (
    "vgpr_limit",
    "spare_accumulators",
    "named_accumulators",
    "scratch_size",
    "prologue_length",
)
# Each word that may mark a tuple, with the set of `Function` that it stands for.
MARKS = {"fixed": "fixed", "mask": "lane_masks", "parked": "wave_masks", "variable": "variables"}


def show(function: Function, registers: dict[int, int] | None = None) -> str:
    """With `registers`, each virtual register is followed by `@` and the one that it got."""
    settings = {name: getattr(function, name) or None for name in SETTINGS}
    lines = [f"function {function.name}{_fields(settings)}"]
    ops = [op for block in function.blocks for op in block.all_ops()]
    for whole in sorted({function.tuple_of[unit] for op in ops for unit in op.defs + op.uses}):
        marks = {word: whole.first in getattr(function, held) for word, held in MARKS.items()}
        fields = _fields({"pinned": function.pinned.get(whole.first), **marks})
        if fields or whole.size > 1:
            lines.append(f"  tuple {show_operand(whole)}{fields}")
    for block in function.blocks:
        lines += _block(block, registers or {})
    return "\n".join(lines) + "\n"


def _fields(fields: dict[str, object]) -> str:
    return "".join(
        f" {key}" if value is True else f" {key}:{value}"
        for key, value in fields.items()
        if value is not None and value is not False
    )


def _block(block: MachineBlock, registers: dict[int, int]) -> list[str]:
    lanes = ",".join(successor.label for successor in block.lane_successors)
    fields: dict[str, object] = {"source": block.source, "depth": block.depth or None}
    fields |= {"lanes": lanes or None, "target": block.target and block.target.label}
    lines = [f"block {block.label}{_fields(fields | {'stops': not block.falls_through})}"]
    if block.ops or not block.bundles:
        return lines + [f"    {show_op(op, registers)}" for op in block.all_ops()]
    numbers = {bundle: str(number) for number, bundle in enumerate(block.bundles)}
    parts = [("opening", block.opening)] if block.opening else []
    for bundle, number in numbers.items():
        after = ",".join(numbers[earlier] for earlier in bundle.after)
        fields = {"rank": bundle.rank, "latency": bundle.latency or None, "after": after or None}
        parts.append((f"bundle {number}{_fields(fields)}", bundle.ops))
    for heading, ops in parts + [("closing", block.closing)] * bool(block.closing):
        lines += [f"  {heading}", *(f"    {show_op(op, registers)}" for op in ops)]
    return lines


def show_op(op: Op, registers: dict[int, int]) -> str:
    instruction = op.instruction
    operands = [show_operand(operand, registers) for operand in instruction.operands]
    results = ", ".join(operands[: op.written]) + " = " * bool(op.written)
    text = f"{results}{instruction.name} {', '.join(operands[op.written :])}".rstrip()
    notes: dict[str, object] = {
        "!early": op.early,
        "!spill": op.is_move and instruction.name != "copy",
        "!clobberable": isinstance(instruction, ClobberableLoad),
        "!reads": "+".join(show_operand(each, registers) for each in op.hidden) or None,
    }
    return text + _fields({**instruction.modifiers, **notes})


def show_operand(operand: Operand, registers: dict[int, int] | None = None) -> str:
    if isinstance(operand, Register):
        virtual = operand.first >= VIRTUAL
        first = operand.first - VIRTUAL * virtual
        span = f"[{first}:{first + operand.size - 1}]" if operand.size > 1 else str(first)
        got = f"@{registers[operand.first]}" if registers and operand.first in registers else ""
        return "%" * virtual + operand.file + span + got
    if isinstance(operand, Constant):
        return f"lit({operand.bits:#x})" if operand.literal else hex(operand.bits)
    return "off" if operand is None else str(operand)
