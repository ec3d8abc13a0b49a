"""From units to registers: copies become moves, and short forms are taken where they fit."""

from waveproof.backend.gcn.allocate.short_forms import shorten
from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.backend.gcn.mir.machine import COPY, VIRTUAL, Function
from waveproof.specs.gcn.encoding.encode import is_inline
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import Constant, Instruction, Operand, Register
from waveproof.specs.gcn.isa.traits import Trait


def to_registers(function: Function, registers: dict[int, int], shortens: bool) -> list[CodeBlock]:
    """The instructions stay the same objects."""
    code = {block: CodeBlock(block.label, []) for block in function.blocks}
    for block, listed in code.items():
        listed.target = code[block.target] if block.target else None
        listed.falls_through = block.falls_through
        covering = None
        for op in block.ops:
            instruction = op.instruction
            instruction.operands = tuple(
                Register(operand.file, registers[operand.first], operand.size)
                if type(operand) is Register and operand.first >= VIRTUAL
                else operand
                for operand in instruction.operands
            )
            if instruction.name == COPY:
                _add_move(listed.instructions, instruction, covering, function.target)
            else:
                covering = instruction if op.covers else covering
                if shortens:
                    shorten(instruction, function.target)
                listed.instructions.append(instruction)
        listed.instructions = _without_repeated_compares(listed.instructions, function.target)
        if block.source in function.counted_headers and not listed.instructions:
            listed.instructions.append(Instruction("s_nop", (0,)))
        listed.source = block.source if listed.instructions else None
    return list(code.values())


def _add_move(
    instructions: list[Instruction], move: Instruction, kept: Instruction | None, target: Target
) -> None:
    """It may join the move before it, unless the witness speaks of that one, which is `kept`."""
    destination, source = move.operands
    assert isinstance(destination, Register)
    if destination == source:
        return
    move.name = f"{destination.file}_mov_b32"
    wide = f"{destination.file}_mov_b64"
    if instructions and instructions[-1].name == move.name and opcodes.lookup(wide, target):
        low = instructions[-1]
        pair = _pair(low.operands[0], destination), _pair(low.operands[1], source)
        if None not in pair and low is not kept:
            low.name, low.operands = wide, pair
            return
    instructions.append(move)


def _pair(low: Operand, high: Operand) -> Operand:
    if isinstance(low, Constant) and isinstance(high, Constant):
        bits = high.bits << 32 | low.bits
        return (
            Constant(bits) if high.bits in (0, 0xFFFFFFFF) and is_inline(bits, 64, False) else None
        )
    if isinstance(low, Register) and low.first % 2 == 0 and (low.file == "v" or low.first < 104):
        return low._replace(size=2) if high == low._replace(first=low.first + 1) else None
    return None


def _without_repeated_compares(
    instructions: list[Instruction], target: Target
) -> list[Instruction]:
    """Several selects on one condition need it in SCC only once."""
    kept: list[Instruction] = []
    last: Instruction | None = None
    for instruction in instructions:
        if opcodes.has_trait(instruction.name, Trait.COMPARE):
            if last and (last.name, last.operands) == (instruction.name, instruction.operands):
                continue
            last = instruction
        elif last and _disturbs(instruction, last, target):
            last = None
        kept.append(instruction)
    return kept


def _disturbs(instruction: Instruction, compare: Instruction, target: Target) -> bool:
    watched = opcodes.reads(compare, target) + opcodes.writes(compare, target)
    return any(
        written.file == other.file
        and written.first < other.first + other.size
        and other.first < written.first + written.size
        for written in opcodes.writes(instruction, target)
        for other in watched
    )
