"""Control instructions and their clauses to bytes, laid out as llc does."""

from collections.abc import Sequence

from waveproof.specs.r600 import opcodes
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.encoding import formats
from waveproof.specs.r600.program import (
    WORD,
    Alu,
    AluClause,
    Branch,
    Control,
    Export,
    Fetch,
    FetchClause,
    Group,
)


def encode(program: Sequence[Control], chip: Chip) -> bytes:
    """The control instructions, then fetch clauses, then ALU clauses. Sets each `address`."""
    words = [0] * (len(program) + len(program) % 2)  # a fetch is aligned to two words
    starts: dict[Control, int] = {}
    for clause in program:
        if isinstance(clause, FetchClause):
            starts[clause] = len(words)
            for fetch in clause.fetches:
                fetch.address = WORD * len(words)
                high, low = divmod(_fetch(fetch, chip), 1 << 64)
                words += (low, high)
    for clause in program:
        if isinstance(clause, AluClause):
            starts[clause] = len(words)
            for group in clause.groups:
                group.address = WORD * len(words)
                words += _group(group)
    words[: len(program)] = [_control(control, starts.get(control, 0)) for control in program]
    return b"".join(word.to_bytes(WORD, "little") for word in words)


def _control(control: Control, start: int) -> int:
    match control:
        case AluClause():
            fields = {
                f"{field}{n}": value
                for n, lock in enumerate(control.locks)
                for field, value in lock._asdict().items()
            }
            count = sum(group.words for group in control.groups) - 1
            opcode = opcodes.ALU_CLAUSES[control.name]
            return formats.ALU_CLAUSE.pack(
                start=start, count=count, opcode=opcode, barrier=1, **fields
            )
        case Export():
            return formats.EXPORT.pack(
                opcode=opcodes.RAT_PATHS[control.name],
                operation=opcodes.RAT_OPERATIONS[control.operation],
                indexed=1,
                acknowledged=control.acknowledged,
                mark=control.acknowledged,
                register=control.register,
                index=control.index,
                mask=control.mask,
                ends=control.ends,
                barrier=1,
            )
        case FetchClause():
            opcode = opcodes.FETCH_CLAUSES[control.name]
            fields = {"target": start, "count": len(control.fetches) - 1}
        case _:
            assert isinstance(control, Branch)
            opcode = opcodes.FLOW[control.name]
            fields = {"target": control.target, "pops": control.pops}
    return formats.CONTROL.pack(opcode=opcode, ends=control.ends, barrier=1, **fields)


def _fetch(fetch: Fetch, chip: Chip) -> int:
    ahead = chip.has("mega_fetch")
    return formats.FETCH.pack(
        buffer=fetch.buffer,
        source=fetch.source.select,
        source_channel=fetch.source.channel,
        offset=fetch.offset,
        register=fetch.register,
        format=opcodes.FETCH_FORMATS[fetch.size],
        mega_fetch=ahead,
        ahead=fetch.size * ahead,
        **{f"select{n}": select for n, select in enumerate(fetch.selects)},
        **formats.PLAIN_FETCH,
    )


def _group(group: Group) -> list[int]:
    words = [_alu(instruction) for instruction in group.instructions]
    words[-1] |= formats.ALU["op2"].pack(last=1)
    padded = [*group.literals, 0]
    return words + [low | high << 32 for low, high in zip(padded[::2], padded[1::2], strict=False)]


def _alu(instruction: Alu) -> int:
    opcode, sources, *rest = instruction
    fields = {name: value for name, value in zip(Alu._fields[2:], rest, strict=True) if value}
    for n, source in enumerate(sources):
        for name, value in zip(source._fields, source, strict=True):
            if value:
                fields[f"{name}{n}"] = value
    if opcode.form == "op3":
        del fields["writes"]  # it has no such bit, and always writes
    elif opcode.form == "lds":
        fields["escape"] = opcodes.LDS_ESCAPE
    return formats.ALU[opcode.form].pack(opcode=opcode.number, **fields)
