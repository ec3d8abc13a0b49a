"""Inline assembly. It is one op until its operands have registers, and is then parsed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.backend.gcn.mir.machine import Function, Op, Word, copy, words
from waveproof.backend.gcn.select.builder import Value
from waveproof.backend.gcn.select.values import word_count, word_term
from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import VCC, Constant, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.ir.assembly import (
    IMMEDIATE,
    REFERENCE,
    AssemblyOperand,
    named_register,
    outputs_and_inputs,
)
from waveproof.specs.ir.program import Intrinsic
from waveproof.specs.terms.folding import signed
from waveproof.specs.witness import Holds, Location

_NEEDS_NOTHING = frozenset({"{memory}", "{scc}", "{m0}", "{exec}", "{cc}"})


class BadConstraint(Exception):
    pass


@dataclass(slots=True)
class InlineAssembly(Instruction):
    """Assembly that is not yet parsed. `places` gives the index of the operand for each `$n`.

    `parsed` has its instructions afterwards.
    """

    statement: Intrinsic | None = None
    places: tuple[int, ...] = ()
    parsed: Sequence[Instruction] = ()


def _constraints(statement: Intrinsic) -> list[str]:
    return [text for text in statement.constraints.split(",") if text]


def has_scalar_results(statement: Intrinsic) -> bool:
    outputs = [text for text in _constraints(statement) if text.startswith("=")]
    return all(text.lstrip("=&{").startswith("s") for text in outputs)


class _Places:
    """Finds the registers of one statement's operands. Accumulators are counted from the first."""

    def __init__(self, function: Function, statement: Intrinsic) -> None:
        self._function = function
        names = (named_register(text.lstrip("=&~{")[:-1]) for text in _constraints(statement))
        self._free = max(
            (each[1] + each[2] for each in names if each and each[0] == "a"), default=0
        )

    def register(self, constraint: str, size: int | None) -> Register:
        function, target = self._function, self._function.target
        if constraint in ("v", "s", "r") and size:
            return function.new_fixed("v" if constraint == "v" else "s", size)
        if constraint == "a" and size:
            first = self._free + self._free % 2
            self._free = first + size
            return self._accumulators(constraint, first, size)
        if constraint in ("{vcc}", "{vcc_lo}", "{vcc_hi}"):
            file, first, count = "s", VCC + (constraint == "{vcc_hi}"), 1 + (constraint == "{vcc}")
        elif constraint[0] == "{" and (named := named_register(constraint[1:-1])):
            file, first, count = named
            if count < 1 or first + count > (target.chip.sgprs if file == "s" else 256):
                raise BadConstraint(f"the chip has no register {constraint}")
        else:
            raise BadConstraint(f"the constraint '{constraint}' is not supported")
        if size not in (None, count):
            raise BadConstraint(f"the operand does not have the size of {constraint}")
        if size and first % target.alignment("s" if file == "s" else "v", count):
            raise BadConstraint(f"{constraint} is not aligned, as the chip wants an operand")
        if file == "a":
            return self._accumulators(constraint, first, count)
        register = function.new_fixed(file, count)
        function.pinned[register.first] = first
        return register

    def _accumulators(self, constraint: str, first: int, count: int) -> Register:
        function = self._function
        if not function.target.has(Feature.UNIFIED_VGPR_FILE) or first + count > 256:
            raise BadConstraint(f"the chip has no registers for the constraint '{constraint}'")
        function.named_accumulators = max(function.named_accumulators, first + count)
        return Register("a", first, count)


def _move(function: Function, to: Register, word: Word) -> list[Op]:
    is_vector = isinstance(word, Register) and word.file == "v"
    if isinstance(word, Register) and word.file == "a":
        return [function.op("v_accvgpr_read_b32", to, word)]
    if to.file == "a":
        through = function.new_fixed("v")
        return [copy(through, word), function.op("v_accvgpr_write_b32", to, through)]
    is_read_back = to.file == "s" and is_vector
    return [function.op("v_readfirstlane_b32", to, word) if is_read_back else copy(to, word)]


def select(
    function: Function, statement: Intrinsic, outputs: list[Register], args: list[Value]
) -> list[Op]:
    """`outputs` has a register for each word of the results, and `args` a value for each term."""
    try:
        written, read = outputs_and_inputs(statement)
    except Unsupported as error:
        raise BadConstraint(str(error)) from None
    places, values = _Places(function, statement), iter(args)
    results = [places.register(each.constraint, _size(each, function)) for each in written]
    same = {each.constraint: result for each, result in zip(written, results, strict=True)}
    before: list[Op] = []
    sources: list[Register | Constant] = []
    for constraint, terms in read:
        value = [word for each in islice(values, len(terms)) for word in each]
        if constraint in IMMEDIATE and isinstance(value[0], Constant):
            sources.append(value[0])
            continue
        if constraint.isdigit() and int(constraint) < len(results):
            source = results[int(constraint)]
        elif constraint[0] == "{" and constraint in same:
            source = same[constraint]
        else:
            source = same[constraint] = places.register(constraint, len(value))
        sources.append(source)
        for register, word in zip(words(source), value, strict=False):
            before += _move(function, register, word)
    clobbered = [
        places.register(text[1:], None)
        for text in dict.fromkeys(_constraints(statement))
        if text[0] == "~" and text[1:] not in _NEEDS_NOTHING and text[1:] not in same
    ]
    first_source = len(results) + len(clobbered)
    order = (*range(len(results)), *range(first_source, first_source + len(sources)))
    instruction = InlineAssembly(
        "asm", (*results, *clobbered, *sources), statement=statement, places=order
    )
    op = Op(instruction, first_source)
    op.early = not any(source in results for source in sources)
    after: list[Op] = []
    for output, word in zip(outputs, chain(*map(words, results)), strict=True):
        after += _move(function, output, word)
    return [*before, op, *after]


def _size(operand: AssemblyOperand, function: Function) -> int:
    return function.target.mask_size if operand.terms[0].width == 1 else operand.size


def results_of(assembly: InlineAssembly) -> Iterator[Holds]:
    """What holds after its last instruction, once it has its registers."""
    assert assembly.statement is not None
    outputs = outputs_and_inputs(assembly.statement)[0]
    for (_, roots), place in zip(outputs, assembly.operands, strict=False):
        assert isinstance(place, Register)
        terms = (word_term(root, n) for root in roots for n in range(word_count(root.width)))
        for word, term in zip(words(place), terms, strict=False) if place.file != "a" else ():
            yield Holds(Location(word.file, word.first), term)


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
                instruction.parsed = _parse(function, instruction, len(expanded))
                _splice(expanded, instruction.parsed)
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

    text = REFERENCE.sub(operand, assembly.statement.text)
    try:
        parsed: list[Instruction] = parse_instructions(text, function.target)
    except Error as error:
        raise Unsupported(f"{where}: {error}") from None
    if not parsed and assembly.statement.results:
        return [Instruction("s_nop", (0,))]  # the witness needs a place to speak of the results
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


def _splice(blocks: list[CodeBlock], instructions: Sequence[Instruction]) -> None:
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
