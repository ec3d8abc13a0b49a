"""Finds all that a refused kernel lacks, by reading on past each instruction that is refused."""

from collections.abc import Iterator

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir.builder import Builder, Reading
from waveproof.specs.ir.program import Kernel
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.lower.function import lower_alone
from waveproof.specs.llvm.outline import Function, Outline, refusal
from waveproof.specs.llvm.syntax import Instruction


def shortfalls(outline: Outline, function: Function) -> Iterator[Unsupported]:
    builder, instructions, values = Builder(Reading.PLAIN), list[Instruction](), {}
    for _, line in function.instructions():
        try:
            instruction = outline.parser.instruction(line)
            for operand in instruction.operands:
                values[operand.text] = tuple(builder.root(w) for _, w in operand.type.scalars)
            instructions.append(instruction)
        except Unsupported as cause:
            yield refusal(function.name, line, cause)
    frame = Frame(outline, Kernel(function.name, []), builder, instructions)
    frame.values = dict(values)
    builder.new_block("%alone")
    for instruction in instructions if function.is_kernel else ():
        try:
            lower_alone(frame, instruction)
        except Unsupported as cause:
            yield refusal(function.name, instruction.source, cause)
            frame.values[instruction.result] = values.get(instruction.result, ())
