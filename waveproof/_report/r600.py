"""An Evergreen or Cayman kernel, for display. Clauses are listed where they run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from waveproof._report.view import Figures, KernelView, Row, Slot
from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Kernel
from waveproof.specs.r600 import group_rules
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.encoding import listing
from waveproof.specs.r600.encoding.decode import decode
from waveproof.specs.r600.group_rules import Shape
from waveproof.specs.r600.lower import lower
from waveproof.specs.r600.nesting import Nesting
from waveproof.specs.r600.opcodes import Unit
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import KernelWitness, Location
from waveproof.verify.check.r600.legality import read_of

_SLOT_NAMES = P.CHANNELS + "t"
_FORWARDED = (P.PREVIOUS_VECTOR, P.PREVIOUS_TRANS)
_CYCLES = 3


def _channel_name(register: int, channel: int) -> str:
    return f"T{register}.{P.CHANNELS[channel].upper()}"


@dataclass(kw_only=True)
class _R600View(KernelView):
    results: dict[int, tuple[str, str]]

    def place(self, location: Location, address: int) -> tuple[str, str]:
        if location.kind == "result":
            return self.results.get(address, ("GPR", ""))
        return "GPR", _channel_name(*divmod(location.number, 4))

    def subject(self, kernel: Kernel, witness: KernelWitness) -> tuple[Kernel, dict[Term, Term]]:
        return lower(
            kernel, {o.name: witness.layout.get(o.name, 0) for o in kernel.objects}
        ).kernel, {}


def _channels(places: Iterable[tuple[int, int]]) -> int:
    """The set of these pairs of a register and a channel."""
    return sum({1 << 4 * register + channel for register, channel in places})


def _reads(instructions: Iterable[P.Alu]) -> int:
    return _channels(s[:2] for i in instructions for s in i.sources if s.select < P.REGISTERS)


def _writes(instructions: Iterable[P.Alu]) -> int:
    return _channels((i.register, i.channel) for i in instructions if i.writes)


def _literals(instructions: Iterable[P.Alu], group: P.Group) -> set[int]:
    return {
        group.literals[s.channel] for i in instructions for s in i.sources if s.select == P.LITERAL
    }


def _is_ordered(instruction: P.Alu) -> bool:
    opcode = instruction.opcode
    return (
        opcode.form == "lds"
        or opcode.sets_predicate
        or opcode.name in ("GROUP_BARRIER", "MOVA_INT")
        or instruction.relative
        or instruction.predicate != 0
        or any(s.relative or s.select in (P.QUEUE_PEEK, P.QUEUE_POP) for s in instruction.sources)
    )


def _port_conflict(by_slot: dict[int, P.Alu]) -> str:
    """The rule that stops these instructions from sharing a group under every swizzle, if any."""
    reads = tuple(tuple(map(read_of, by_slot[slot].sources)) for slot in sorted(by_slot))
    shape = Shape(reads, P.TRANS in by_slot)
    constraints = list(group_rules.constraints(shape))
    for constraint in constraints:
        if isinstance(constraint, group_rules.Within) and not constraint.cycles:
            return constraint.rule

    def holds(c: group_rules.Apart | group_rules.Within, rows: Sequence[Sequence[int]]) -> bool:
        if isinstance(c, group_rules.Within):
            return rows[c.operand[0]][c.operand[1]] in c.cycles
        return rows[c.first[0]][c.first[1]] != rows[c.second[0]][c.second[1]]

    choices = product(*map(shape.swizzles, range(len(reads))))
    return "" if any(all(holds(c, rows) for c in constraints) for rows in choices) else "gpr-port"


def why_not_earlier(instruction: P.Alu, group: P.Group, earlier: P.Group, chip: Chip) -> str:
    """Why `instruction`, with the registers that it has, cannot join the group before its own."""
    if any(source.select in _FORWARDED for source in instruction.sources):
        return "needs a result of the group above"
    if (_reads([instruction]) | _writes([instruction])) & _writes(earlier.instructions):
        return "the group above writes one of its registers"
    if _is_ordered(instruction):
        return "keeps its order"
    unit = instruction.opcode.unit(chip)
    if unit in (Unit.THREE, Unit.FOUR):
        return f"needs {unit.value}"
    taken = dict(zip(P.slots(earlier.instructions, chip), earlier.instructions, strict=True))
    wanted = [] if unit is Unit.TRANS else [instruction.channel]
    wanted += [P.TRANS] if unit in (Unit.ANY, Unit.TRANS) else []
    free = [slot for slot in wanted if slot not in taken]
    if not free:
        return f"above, {' and '.join(_SLOT_NAMES[slot] for slot in wanted)} taken"
    literals = _literals(earlier.instructions, earlier) | _literals([instruction], group)
    if len(literals) > P.MAX_LITERALS:
        return "above, it would be a fifth literal"
    if rule := _port_conflict(taken | {free[0]: instruction}):
        return f"above, {group_rules.EXPLANATIONS[rule]}"
    if _writes([instruction]) & _reads(i for i in group.instructions if i is not instruction):
        return "overwrites what this group reads"
    return "would fit above"


def _cycles(instruction: P.Alu, slot: int) -> tuple[str, ...]:
    table = group_rules.TRANS_SWIZZLES if slot == P.TRANS else group_rules.VECTOR_SWIZZLES
    order = table[instruction.swizzle] if instruction.swizzle < len(table) else ()
    cycles: list[dict[str, None]] = [{} for _ in range(_CYCLES)]
    for source, cycle in zip(instruction.sources, order, strict=False):
        if source.select < P.REGISTERS:
            cycles[cycle][_channel_name(source.select, source.channel)] = None
    return tuple(" ".join(names) for names in cycles)


def _group_row(group: P.Group, earlier: P.Group | None, chip: Chip) -> Row:
    slots: dict[str, Slot | None] = dict.fromkeys(_SLOT_NAMES[: 4 + chip.has("trans_slot")])
    for slot, instruction in zip(
        P.slots(group.instructions, chip), group.instructions, strict=True
    ):
        why = why_not_earlier(instruction, group, earlier, chip) if earlier else ""
        name = _SLOT_NAMES[slot]
        while slots.get(name):  # illegal code may claim a slot twice
            name += "'"
        text = listing.show_alu(instruction._replace(swizzle=0)).rstrip(",")
        slots[name] = Slot(text, _cycles(instruction, slot), why)
    literals = zip(P.CHANNELS, group.literals, strict=False)
    return Row(
        range(group.address, group.address + P.WORD * group.words),
        "  ".join(f"literal.{channel} = {value:#x}" for channel, value in literals),
        _reads(group.instructions),
        _writes(group.instructions),
        slots=slots,
    )


def _rows(control: P.Control, index: int, chip: Chip) -> Iterator[Row]:
    heading = Row(range(P.WORD * index, P.WORD * (index + 1)), listing.show_control(control, chip))
    if isinstance(control, P.Export):
        sent = [(control.register, n) for n in range(4) if control.mask >> n & 1]
        heading.reads = _channels([(control.index, 0), *sent])
    yield heading
    if isinstance(control, P.FetchClause):
        for fetch in control.fetches:
            filled = [(fetch.register, n) for n in range(4) if fetch.selects[n] != P.MASKED]
            extent, text = (
                range(fetch.address, fetch.address + 2 * P.WORD),
                listing.show_fetch(fetch),
            )
            yield Row(extent, f"  {text}", _channels([fetch.source[:2]]), _channels(filled))
    if isinstance(control, P.AluClause):
        for earlier, group in zip([None, *control.groups], control.groups, strict=False):
            yield _group_row(group, earlier, chip)


def _results(groups: Iterable[P.Group], chip: Chip) -> Iterator[tuple[int, tuple[str, str]]]:
    """Where each ALU instruction leaves its result, by its address."""
    for group in groups:
        placed = zip(group.instructions, P.slots(group.instructions, chip), strict=True)
        for number, (instruction, slot) in enumerate(placed):
            forwarded = "PS" if slot == P.TRANS else f"PV.{P.CHANNELS[slot].upper()}"
            register = _channel_name(instruction.register, instruction.channel)
            place = ("GPR", register) if instruction.writes else ("forwarded", forwarded)
            yield group.address + P.WORD * number, place


def view(code: P.CodeObject, name: str) -> KernelView:
    """Code that cannot be decoded has no rows, and a verdict says why."""
    kernel, chip = code.kernels[name], code.chip
    try:
        program = decode(kernel.code, chip)
        nesting = Nesting(program, chip)
    except Error:
        program = []
    rows: list[Row] = []
    starts = []
    for index, control in enumerate(program):
        starts.append(len(rows))
        rows += _rows(control, index, chip)
    for number, row in enumerate(rows):
        row.successors = (number + 1,)
    for index, end in enumerate([*starts[1:], len(rows)][: len(program)]):
        following = (nesting.following[index], nesting.otherwise.get(index, len(program)))
        rows[end - 1].successors = tuple(starts[to] for to in following if to < len(program))

    groups = [g for clause in program if isinstance(clause, P.AluClause) for g in clause.groups]
    values = {
        "bytes": len(kernel.code),
        "groups": len(groups),
        "slots": sum(len(group.instructions) for group in groups),
        "fetches": sum(len(c.fetches) for c in program if isinstance(c, P.FetchClause)),
        "control": len(program),
        "gprs": kernel.registers,
        "stack": kernel.stack_entries,
        "lds": kernel.local_size,
    }
    banks = {"register channels": (1 << 4 * P.REGISTERS) - 1}
    return _R600View(rows, 0, Figures(values), banks, results=dict(_results(groups, chip)))
