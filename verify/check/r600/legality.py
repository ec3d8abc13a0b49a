"""Whether Evergreen or Cayman code keeps the rules of its groups, clauses and stack.

The bits are judged as they are: no other swizzle is looked for. Where LLVM and Mesa disagree,
code that only one of them allows gets a note and is not refuted.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence

from waveproof.specs.assumptions import assumption
from waveproof.specs.errors import Unsupported
from waveproof.specs.r600 import group_rules
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.encoding.decode import Malformed, decode
from waveproof.specs.r600.encoding.listing import show_alu
from waveproof.specs.r600.group_rules import Kind, Read, Shape
from waveproof.specs.r600.meaning import FIXED_SOURCES
from waveproof.specs.r600.nesting import Nesting
from waveproof.specs.r600.opcodes import Unit
from waveproof.verify.check.verdict import Finding, KernelVerdict, Standing, Status, Tier, worst

DISPUTED = ("flt-to-int-slot", "stack-reserve", "push-bug")
RULES = (
    *DISPUTED,
    *group_rules.EXPLANATIONS,
    *("clause-size", "constant-lock", "double-write", "fetch-order", "forwarding", "gpr-count"),
    *("lds-queue", "lds-size", "lds-slot", "nested-push", "once", "opcode", "slot-order"),
    "slot-span",
)

_Fault = tuple[str, str]  # the rule, and what is wrong
_PlacedFault = tuple[int, str, str]  # with an address first
_QUEUE = (P.QUEUE_PEEK, P.QUEUE_POP)
_SLOT_NAMES = P.CHANNELS + "t"


def check_kernel(code: P.CodeObject, name: str) -> KernelVerdict:
    kernel, findings = code.kernels[name], []
    counts: Counter[str] = Counter()
    try:
        program = decode(kernel.code, code.chip)
        for address, rule, message in _faults(program, kernel, code.chip):
            status, standing = Status.REFUTED, Standing.FIRM
            if rule in DISPUTED:
                status, standing = Status.PROVED, Standing.DISPUTED
            findings.append(Finding(status, rule, message, name, address, standing=standing))
        for clause in program:
            if isinstance(clause, P.AluClause):
                counts.update({"ALU clauses": 1, "ALU groups": len(clause.groups)})
    except Malformed as error:
        findings.append(Finding(Status.REFUTED, error.rule, str(error), name, error.address))
    except Unsupported as error:
        findings.append(Finding(Status.UNKNOWN, "unsupported", str(error), name))
    status = worst([Status.PROVED, *(finding.status for finding in findings)])
    return KernelVerdict(
        status, (assumption("r600-groups"),), tuple(findings), dict(counts), (Tier.CORE, Tier.R600)
    )


def _faults(
    program: Sequence[P.Control], kernel: P.MachineKernel, chip: Chip
) -> Iterator[_PlacedFault]:
    for index, control in enumerate(program):
        if isinstance(control, P.AluClause):
            yield from _alu_clause(control, chip)
        elif isinstance(control, P.FetchClause):
            yield from _fetch_clause(control)
        highest = max(_registers(control), default=-1)
        if highest >= kernel.registers:
            message = f"T{highest} is used, but {kernel.registers} registers are declared"
            yield P.WORD * index, "gpr-count", message
    if kernel.registers > P.REGISTERS:
        yield 0, "gpr-count", f"{kernel.registers} registers are declared; there are {P.REGISTERS}"
    if kernel.local_size > chip.local_size:
        yield 0, "lds-size", f"{kernel.local_size} bytes of LDS; the chip has {chip.local_size}"
    yield from _stranded(program, kernel.code)
    yield from _stack(Nesting(program, chip), kernel.stack_entries, chip)


def _registers(control: P.Control) -> Iterator[int]:
    match control:
        case P.AluClause():
            for group in control.groups:
                for instruction in group.instructions:
                    yield from (s.select for s in instruction.sources if s.select < P.REGISTERS)
                    if instruction.writes:
                        yield instruction.register
        case P.FetchClause():
            yield from (max(fetch.source.select, fetch.register) for fetch in control.fetches)
        case P.Export():
            yield max(control.register, control.index)


def _stranded(program: Sequence[P.Control], code: bytes) -> Iterator[_PlacedFault]:
    """The count of an over-long clause wraps, and the code that it drops may be the only trace."""
    sizes = {}
    for clause in program:
        if isinstance(clause, P.AluClause):
            sizes.update({group.address: P.WORD * group.words for group in clause.groups})
        elif isinstance(clause, P.FetchClause):
            sizes.update({fetch.address: 2 * P.WORD for fetch in clause.fetches})
    address = min(sizes, default=len(code))
    while address < len(code):
        if address not in sizes and any(code[address : address + P.WORD]):
            limit = f"a clause has at most {P.MAX_CLAUSE_WORDS} words, and a longer count wraps"
            yield address, "clause-size", f"this code belongs to no clause: {limit}"
            return
        address += sizes.get(address, P.WORD)


def _stack(nesting: Nesting, entries: int, chip: Chip) -> Iterator[_PlacedFault]:
    room = P.ENTRY_ELEMENTS * entries
    faults: dict[str, tuple[int, str]] = {}
    for index, (pushes, loops) in enumerate(nesting.depths):
        elements = pushes + chip.loop_elements * loops
        need = f"nesting takes {elements} stack elements, and {room} are declared"
        reserves = pushes or (loops and chip.has("loop_push_bug"))
        if elements > room:
            faults.setdefault("stack", (index, need))
        elif reserves and elements + chip.stack_reserve > room:
            message = f"{need}; LLVM or Mesa would keep {chip.stack_reserve} spare"
            faults.setdefault("stack-reserve", (index, message))
        if nesting.program[index].name != "ALU_PUSH_BEFORE":
            continue
        if chip.has("loop_push_bug") and loops > 1:
            faults.setdefault("nested-push", (index, "ALU_PUSH_BEFORE fails in nested loops"))
        elif chip.has("push_bug") and (elements + 1) % chip.loop_elements < 2:
            faults.setdefault("push-bug", (index, "Mesa avoids ALU_PUSH_BEFORE at this depth"))
    return ((P.WORD * index, rule, message) for rule, (index, message) in faults.items())


def _fetch_clause(clause: P.FetchClause) -> Iterator[_PlacedFault]:
    if len(clause.fetches) > P.MAX_FETCHES:
        message = f"a clause has {len(clause.fetches)} fetches; the limit is {P.MAX_FETCHES}"
        yield clause.fetches[0].address, "clause-size", message
    written: set[tuple[int, int]] = set()
    for fetch in clause.fetches:
        if (fetch.source.select, fetch.source.channel) in written:
            yield fetch.address, "fetch-order", "the address is fetched in the same clause"
        written.update((fetch.register, n) for n, s in enumerate(fetch.selects) if s != P.MASKED)


def _alu_clause(clause: P.AluClause, chip: Chip) -> Iterator[_PlacedFault]:
    forwarded: list[int] = []
    has_address, queued = False, 0
    for group in clause.groups:
        body = group.instructions
        slots = P.slots(body, chip)
        faults = [*_slots(body, slots, chip), *_ports(body, slots)]
        sources = [source for instruction in body for source in instruction.sources]
        for source in sources:
            faults += _operand(source, clause.locks, forwarded, queued)
        sets_address = any(instruction.opcode.name == "MOVA_INT" for instruction in body)
        is_relative = any(i.relative and i.writes for i in body) or any(s.relative for s in sources)
        if is_relative and (sets_address or not has_address):
            faults.append(("address", "AR must be set by an earlier group of the same clause"))
        has_address |= sets_address
        queued = max(queued - any(source.select == P.QUEUE_POP for source in sources), 0)
        queued += sum(instruction.opcode.queues_result for instruction in body)
        forwarded = [s for s, i in zip(slots, body, strict=True) if i.opcode.form != "lds"]
        if group is clause.groups[-1]:
            if queued:
                faults.append(("lds-queue", "the clause ends with a result from LDS still queued"))
            if not clause.is_whole:
                faults.append(("clause-size", "the clause ends inside this group or its literals"))
        for rule, message in dict.fromkeys(faults):
            yield group.address, rule, f"{message}: {' | '.join(map(show_alu, body))}"


def _operand(
    source: P.Source, locks: Sequence[P.Lock], forwarded: Sequence[int], queued: int
) -> Iterator[_Fault]:
    select = source.select
    if source.relative and select >= P.REGISTERS:
        raise Unsupported("a relative operand that is no register is not modelled")
    if source.window is not None:
        if select - P.WINDOW_BASES[source.window] >= P.LINE_SIZE * locks[source.window].lines:
            yield "constant-lock", "a constant lies outside the lines that the clause locks"
    elif select in (P.PREVIOUS_VECTOR, P.PREVIOUS_TRANS):
        slot = source.channel if select == P.PREVIOUS_VECTOR else P.TRANS
        if slot not in forwarded:
            yield "forwarding", f"no result of slot {_SLOT_NAMES[slot]} comes just before"
    elif select in _QUEUE:
        if not queued:
            yield "lds-queue", "the LDS queue is read while it is empty"
    elif select >= P.REGISTERS and select != P.LITERAL and select not in FIXED_SOURCES:
        raise Unsupported(f"operand selector {select} is not modelled")


def _slots(body: Sequence[P.Alu], slots: Sequence[int], chip: Chip) -> Iterator[_Fault]:
    if list(slots) != sorted(set(slots)):
        names = "".join(_SLOT_NAMES[slot] for slot in slots)
        yield "slot-order", f"slots {names} are not distinct and in the order {_SLOT_NAMES}"
    for instruction, slot in zip(body, slots, strict=True):
        opcode, unit = instruction.opcode, instruction.opcode.unit(chip)
        if unit is None or instruction.predicate == 1:
            yield "opcode", f"{chip.name} has no such {opcode.name}"
        elif unit in (Unit.THREE, Unit.FOUR):
            same = [i.channel for i in body if (i.opcode, i.sources) == instruction[:2]]
            needed = {*range(3 if unit is Unit.THREE else 4)}
            if not needed.issubset(same) or sum(i.opcode == opcode for i in body) != len(same):
                yield "slot-span", f"{opcode.name} needs {unit.value}, with the same operands"
        elif opcode.form == "lds" and slot != 0:
            yield "lds-slot", "an LDS operation must be in slot x"
        elif opcode.name == "FLT_TO_INT" and slot == P.TRANS:
            yield "flt-to-int-slot", "LLVM allows FLT_TO_INT in slot t, and Mesa does not"
        if (instruction.updates_mask or instruction.updates_predicate) > opcode.sets_predicate:
            yield "opcode", f"{opcode.name} has no predicate to update"
    if sum(instruction.opcode.sets_predicate for instruction in body) > 1:
        yield "once", "a group sets at most one predicate"
    if sum(instruction.opcode.name == "MOVA_INT" for instruction in body) > 1:
        yield "once", "a group sets AR at most once"
    if sum(i.opcode.form == "lds" or any(s.select in _QUEUE for s in i.sources) for i in body) > 1:
        yield "once", "a group has at most one LDS operation or read of its queue"
    writers = [instruction for instruction in body if instruction.writes]
    for n, a in enumerate(writers):
        for b in writers[:n]:
            is_same = (a.register, a.channel, a.relative) == (b.register, b.channel, b.relative)
            if is_same and {a.predicate, b.predicate} != {2, 3}:
                yield "double-write", "two instructions write one channel of a register"


def read_of(source: P.Source) -> Read:
    select = source.select
    if select < P.REGISTERS:
        return Read(Kind.REGISTER, select + P.REGISTERS * source.relative, source.channel)
    if source.window is not None:
        return Read(Kind.CONSTANT, select, source.channel)
    if select in (P.PREVIOUS_VECTOR, P.PREVIOUS_TRANS):
        return Read(Kind.FORWARDED)
    return Read(Kind.QUEUE if select in _QUEUE else Kind.IMMEDIATE)


_broken_rules = functools.lru_cache(maxsize=4096)(group_rules.broken_rules)


def _ports(body: Sequence[P.Alu], slots: Sequence[int]) -> Iterator[_Fault]:
    reads = tuple(tuple(map(read_of, instruction.sources)) for instruction in body)
    swizzles = tuple(instruction.swizzle for instruction in body)
    for rule in _broken_rules(Shape(reads, slots[-1] == P.TRANS), swizzles):
        yield rule, group_rules.EXPLANATIONS[rule]
