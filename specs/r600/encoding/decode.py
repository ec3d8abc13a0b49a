"""Bytes to control instructions and their clauses. What is not modelled is refused."""

import struct
from collections.abc import Mapping, Sequence

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.r600 import opcodes
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.encoding import formats
from waveproof.specs.r600.program import (
    LITERAL,
    MASKED,
    WORD,
    Alu,
    AluClause,
    Branch,
    Control,
    Export,
    Fetch,
    FetchClause,
    Group,
    Lock,
    Source,
)

_BY_NUMBER = {(opcode.form, opcode.number): opcode for opcode in opcodes.OPCODES.values()}
_FIRST_OP3 = 4
_SOURCE_FIELDS = [[f"{name}{n}" for name in Source._fields] for n in range(3)]


class Malformed(Error):
    """Code that breaks `rule` so badly that it cannot be read."""

    def __init__(self, rule: str, address: int, message: str) -> None:
        super().__init__(message)
        self.rule, self.address = rule, address


def decode(code: bytes, chip: Chip) -> list[Control]:
    """The control instructions up to the first end of the program that nothing jumps over."""
    words = struct.unpack_from(f"<{len(code) // WORD}Q", code)
    program: list[Control] = []
    furthest = 0
    for index in range(len(words)):
        try:
            control = _control(words, index, chip)
        except Unsupported as error:
            raise Unsupported(f"control instruction {index}: {error}") from None
        program.append(control)
        if isinstance(control, Branch):
            furthest = max(furthest, control.target)
        if is_end(control, chip) and furthest <= index:
            return program
    raise Malformed("program-end", len(code), "the control instructions have no end")


def is_end(control: Control, chip: Chip) -> bool:
    return control.name == "CF_END" if chip.has("end_instruction") else control.ends


def _name(table: Mapping[str, int], number: int, what: str) -> str:
    for name, known in table.items():
        if known == number:
            return name
    raise Unsupported(f"{what} {number:#x} is not modelled")


def _unpack_control(layout: formats.Format, word: int) -> dict[str, int]:
    fields = layout.unpack(word)
    if not fields["barrier"]:
        raise Unsupported("without its barrier bit it may overlap the instruction before it")
    return fields


def _control(words: Sequence[int], index: int, chip: Chip) -> Control:
    word = words[index]
    if formats.ALU_CLAUSE.peek(word, "opcode") >= opcodes.ALU_CLAUSES["ALU"]:
        return _alu_clause(words, index)
    number = formats.CONTROL.peek(word, "opcode")
    if number in opcodes.RAT_PATHS.values():
        return _export(_unpack_control(formats.EXPORT, word))
    fields = _unpack_control(formats.CONTROL, word)
    ends = bool(fields["ends"])
    name = _name(opcodes.FLOW | opcodes.FETCH_CLAUSES, number, "control opcode")
    if name in (("VTX",) if chip.has("end_instruction") else ("CF_END",)):
        raise Malformed("opcode", WORD * index, f"{chip.name} has no {name} instruction")
    if fields["count" if name in opcodes.FLOW else "pops"]:
        raise Unsupported(f"{name} has a count that it does not use")
    if name in opcodes.FLOW:
        return Branch(name, fields["target"], fields["pops"], ends=ends)
    span = _span(words, index, fields["target"], 2 * (fields["count"] + 1))
    if span.start % 2:
        raise Malformed("clause-range", WORD * index, "a fetch clause is not 16-byte aligned")
    fetches = [_fetch(words[at] | words[at + 1] << 64, WORD * at) for at in span[::2]]
    return FetchClause(name, fetches, ends=ends)


def _span(words: Sequence[int], index: int, start: int, count: int) -> range:
    if start <= index or start + count > len(words):
        raise Malformed("clause-range", WORD * index, "a clause lies outside the kernel's clauses")
    return range(start, start + count)


def _export(fields: Mapping[str, int]) -> Export:
    if not fields["indexed"] or fields["mark"] != fields["acknowledged"]:
        raise Unsupported("this type of export is not modelled")
    return Export(
        _name(opcodes.RAT_PATHS, fields["opcode"], "export"),
        _name(opcodes.RAT_OPERATIONS, fields["operation"], "memory operation"),
        fields["register"],
        fields["index"],
        fields["mask"],
        bool(fields["acknowledged"]),
        ends=bool(fields["ends"]),
    )


def _fetch(word: int, address: int) -> Fetch:
    fields = formats.FETCH.unpack(word)
    sizes = [size for size, number in opcodes.FETCH_FORMATS.items() if number == fields["format"]]
    selects = tuple(fields[f"select{n}"] for n in range(4))
    if (
        not sizes
        or any(fields[name] != value for name, value in formats.PLAIN_FETCH.items())
        or any(select != MASKED and 4 * select >= sizes[0] for select in selects)
    ):
        raise Unsupported(f"the format of the fetch at {address:#x} is not modelled")
    source = Source(fields["source"], fields["source_channel"])
    return Fetch(
        fields["buffer"], source, fields["offset"], sizes[0], fields["register"], selects, address
    )


def _alu_clause(words: Sequence[int], index: int) -> AluClause:
    fields = _unpack_control(formats.ALU_CLAUSE, words[index])
    name = _name(opcodes.ALU_CLAUSES, fields["opcode"], "ALU clause type")
    locks = tuple(Lock(*(fields[f"{field}{n}"] for field in Lock._fields)) for n in range(2))
    if any(lock.lines > 2 for lock in locks):
        raise Unsupported("a constant window that follows the loop index is not modelled")
    span = _span(words, index, fields["start"], fields["count"] + 1)
    clause = AluClause(name, [], locks)
    at = span.start
    while at < span.stop:
        group = Group([], address=WORD * at)
        is_last = False
        while at < span.stop and not is_last:
            instruction, is_last = _alu(words[at], WORD * at)
            group.instructions.append(instruction)
            at += 1
        read = (s.channel for i in group.instructions for s in i.sources if s.select == LITERAL)
        count = max(read, default=-1) + 1
        pool = [*words[at : at + 2], 0, 0]
        group.literals = [pool[n // 2] >> 32 * (n % 2) & 0xFFFFFFFF for n in range(count)]
        at += (count + 1) // 2
        clause.groups.append(group)
        clause.is_whole = is_last and at <= span.stop
    return clause


def _alu(word: int, address: int) -> tuple[Alu, bool]:
    long_opcode = formats.ALU["op3"].peek(word, "opcode")
    form = "op2" if long_opcode < _FIRST_OP3 else "op3"
    if long_opcode == opcodes.LDS_ESCAPE:
        form = "lds"
    fields = formats.ALU[form].unpack(word)
    opcode = _BY_NUMBER.get((form, fields["opcode"]))
    if opcode is None:
        raise Unsupported(f"ALU opcode {fields['opcode']:#x} at {address:#x} is not modelled")
    sources = []
    for select, channel, *flags in _SOURCE_FIELDS[: opcode.operands]:
        sources.append(
            Source(fields[select], fields[channel], *(bool(fields.get(f)) for f in flags))
        )
    instruction = Alu(
        opcode,
        tuple(sources),
        register=fields.get("register", 0),
        channel=fields["channel"],
        writes=bool(fields.get("writes", form == "op3")),
        relative=bool(fields.get("relative")),
        swizzle=fields["swizzle"],
        clamp=bool(fields.get("clamp")),
        predicate=fields["predicate"],
        updates_mask=bool(fields.get("updates_mask")),
        updates_predicate=bool(fields.get("updates_predicate")),
    )
    return instruction, bool(fields["last"])
