"""Inline assembly. It is one op until its operands have registers, and is then parsed."""

import re
from dataclasses import dataclass

from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.backend.gcn.mir.machine import Function, Op, copy, words
from waveproof.backend.gcn.select.builder import Value
from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.gcn.isa.instruction import VCC, Constant, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.ir.program import Intrinsic
from waveproof.specs.terms.folding import signed

_NAMED = re.compile(r"\{([sv])(?:(\d{1,3})|\[(\d{1,3}):(\d{1,3})\])\}")
_REFERENCE = re.compile(r"\$(?:\$|(\d+)|\{(\d+)(?::\w)?\}|(\{:uid\}))")
_NEEDS_NOTHING = frozenset({"{memory}", "{scc}", "{m0}", "{exec}", "{cc}"})


class BadConstraint(Exception):
    pass


@dataclass(slots=True)
class InlineAssembly(Instruction):
    """Assembly that is not yet parsed. `places` gives the index of the operand for each `$n`."""

    statement: Intrinsic | None = None
    places: tuple[int, ...] = ()


def _constraints(statement: Intrinsic) -> list[str]:
    return [text for text in statement.constraints.split(",") if text]


def has_scalar_results(statement: Intrinsic) -> bool:
    outputs = [text for text in _constraints(statement) if text.startswith("=")]
    return all(text.lstrip("=&{").startswith("s") for text in outputs)


def _register(function: Function, constraint: str, size: int | None) -> Register:
    if constraint in ("v", "s", "r") and size:
        return function.new_fixed("v" if constraint == "v" else "s", size)
    if constraint in ("{vcc}", "{vcc_lo}", "{vcc_hi}"):
        file, first, count = "s", VCC + (constraint == "{vcc_hi}"), 1 + (constraint == "{vcc}")
    elif named := _NAMED.fullmatch(constraint):
        file, first = named[1], int(named[2] or named[3])
        count = int(named[4] or first) - first + 1
        if count < 1 or first + count > (256 if file == "v" else function.target.chip.sgprs):
            raise BadConstraint(f"the chip has no register {constraint}")
    else:
        raise BadConstraint(f"the constraint '{constraint}' is not supported")
    if size not in (None, count):
        raise BadConstraint(f"the operand does not have the size of {constraint}")
    register = function.new_fixed(file, count)
    function.pinned[register.first] = first
    return register


def select(
    function: Function, statement: Intrinsic, outputs: list[tuple[Register, ...]], args: list[Value]
) -> list[Op]:
    constraints = _constraints(statement)
    written = [text.lstrip("=&") for text in constraints if text[0] == "="]
    read = [text for text in constraints if text[0] not in "=~"]
    if (len(written), len(read)) != (len(outputs), len(args)):
        raise BadConstraint("operands of vector or aggregate type are not supported")
    results = [_register(function, c, len(o)) for c, o in zip(written, outputs, strict=True)]
    same = dict(zip(written, results, strict=True))
    before: list[Op] = []
    sources: list[Register | Constant] = []
    for constraint, value in zip(read, args, strict=True):
        if constraint in ("i", "n", "I") and isinstance(value[0], Constant):
            sources.append(value[0])
            continue
        if constraint.isdigit() and int(constraint) < len(results):
            source = results[int(constraint)]
        elif constraint[0] == "{" and constraint in same:
            source = same[constraint]
        else:
            source = same[constraint] = _register(function, constraint, len(value))
        sources.append(source)
        for register, word in zip(words(source), value, strict=False):
            is_read_back = register.file == "s" and isinstance(word, Register) and word.file == "v"
            move = function.op("v_readfirstlane_b32", register, word) if is_read_back else None
            before.append(move or copy(register, word))
    clobbered = [
        _register(function, text[1:], None)
        for text in dict.fromkeys(constraints)
        if text[0] == "~" and text[1:] not in _NEEDS_NOTHING and text[1:] not in same
    ]
    first_source = len(results) + len(clobbered)
    places = (*range(len(results)), *range(first_source, first_source + len(sources)))
    instruction = InlineAssembly(
        "asm", (*results, *clobbered, *sources), statement=statement, places=places
    )
    op = Op(instruction, first_source)
    op.early = not any(source in results for source in sources)
    after = [
        copy(*pair)
        for o, r in zip(outputs, results, strict=True)
        for pair in zip(o, words(r), strict=True)
    ]
    return [*before, op, *after]


def expand(function: Function, blocks: list[CodeBlock]) -> None:
    """Replace each `InlineAssembly` by its instructions. Branches in it start new blocks."""
    if not any(isinstance(i, InlineAssembly) for block in blocks for i in block.instructions):
        return
    expanded: list[CodeBlock] = []
    for block in blocks:
        instructions, target, falls_through = block.instructions, block.target, block.falls_through
        block.instructions, block.target, block.falls_through = [], None, True
        expanded.append(block)
        for instruction in instructions:
            if isinstance(instruction, InlineAssembly):
                _splice(expanded, _parse(function, instruction, len(expanded)))
            else:
                expanded[-1].instructions.append(instruction)
        expanded[-1].target, expanded[-1].falls_through = target, falls_through
    blocks[:] = expanded


def _parse(function: Function, assembly: InlineAssembly, unique: int) -> list[Instruction]:
    from waveproof.backend.mc.asm import parse_instructions

    assert assembly.statement is not None
    where = f"in @{function.name}: {assembly.statement.source}"

    def operand(reference: re.Match[str]) -> str:
        number = reference[1] or reference[2]
        if number is None:
            return str(unique) if reference[3] else "$"
        if int(number) >= len(assembly.places):
            raise Unsupported(f"{where}: there is no operand ${number}")
        value = assembly.operands[assembly.places[int(number)]]
        if isinstance(value, Constant):
            return str(signed(value.bits, 32))
        assert isinstance(value, Register)
        if value.file == "s" and value.first >= VCC:
            return "vcc" if value.size == 2 else ("vcc_lo", "vcc_hi")[value.first - VCC]
        return f"{value.file}[{value.first}:{value.first + value.size - 1}]"

    text = _REFERENCE.sub(operand, assembly.statement.text)
    try:
        parsed: list[Instruction] = parse_instructions(text, function.target)
    except Error as error:
        raise Unsupported(f"{where}: {error}") from None
    end = parsed[-1].address + parsed[-1].size if parsed else 0
    starts = {instruction.address for instruction in parsed} | {end}
    if any(_goal(instruction) not in starts for instruction in parsed if _is_branch(instruction)):
        raise Unsupported(f"{where}: a branch leaves the assembly")
    return parsed


def _is_branch(instruction: Instruction) -> bool:
    return has_trait(instruction.name, Trait.JUMP | Trait.BRANCH)


def _goal(branch: Instruction) -> int:
    distance = branch.operands[-1]
    assert isinstance(distance, int)
    return branch.address + 4 + 4 * distance


def _splice(blocks: list[CodeBlock], instructions: list[Instruction]) -> None:
    branches = [instruction for instruction in instructions if _is_branch(instruction)]
    starts = {address for branch in branches for address in (_goal(branch), branch.address + 4)}
    labels = {address: CodeBlock(f"asm{len(blocks)}_{address}", []) for address in starts}
    for instruction in instructions:
        if instruction.address in labels:
            blocks.append(labels[instruction.address])
        blocks[-1].instructions.append(instruction)
        if _is_branch(instruction):
            blocks[-1].target = labels[_goal(instruction)]
            blocks[-1].falls_through = instruction.name != "s_branch"
    if instructions and (end := instructions[-1].address + instructions[-1].size) in labels:
        blocks.append(labels[end])
