"""At -O3, asks a solver for a shorter schedule of each small ALU clause.

The clause keeps its instructions, and the channels that are seen outside it. An answer is used
only if the bundler's own checks accept every group of it.
"""

from collections import Counter
from collections.abc import Sequence

from waveproof.backend.r600.machine import AluRun, Code, Op, Placed, Value
from waveproof.backend.r600.schedule.group import Decisions, Group, demand_of, literals_of, read_of
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.schedules import Position, Shortener, Task

MAX_INSTRUCTIONS = 20


def shorten_clauses(code: Code, chip: Chip, solver: Shortener, decisions: Decisions | None) -> None:
    readers = Counter(value for op in code.ops for value in op.reads())
    readers.update(list(code.live_out))
    for run in code.steps:
        if not isinstance(run, AluRun):
            continue
        members = [placed for group in run.groups for placed in group]
        if len(members) > MAX_INSTRUCTIONS or not all(_is_plain(each.op, chip) for each in members):
            continue
        tasks = _tasks(members, code, readers, chip)
        positions, is_shortest = solver(tasks, chip.has("trans_slot"), len(run.groups))
        ops = [placed.op for placed in members]
        groups = positions and _regroup(ops, positions, run.windows, chip, decisions)
        run.groups = groups or run.groups
        run.is_shortest = is_shortest and (positions is None or bool(groups))


def _is_plain(op: Op, chip: Chip) -> bool:
    """The solver is not told of AR, private memory or the LDS queue."""
    return op.statement is None and op.name != "MOVA_INT" and not demand_of(op, chip).uses_lds


def _tasks(
    members: Sequence[Placed], code: Code, readers: Counter[Value], chip: Chip
) -> list[Task]:
    ops = [placed.op for placed in members]
    inside = Counter(value for op in ops for value in op.reads())
    makers = {v: n for n, op in enumerate(ops) for v in op.results if v and not v.is_variable}
    tasks = []
    for n, (op, placed) in enumerate(zip(ops, members, strict=True)):
        result, channel = op.results[0] if op.results else None, None
        waits_for = [m for m in range(len(ops)) if m != n and op is code.test]
        if result is not None:
            if inside[result] != readers[result]:
                channel = placed.channel
            if (home := result.root()).is_variable:
                waits_for = [m for m, other in enumerate(ops) if m != n and home in other.reads()]
        unit, span, _ = demand_of(op, chip)
        reads = tuple(map(read_of, op.operands))
        producers = tuple(makers.get(o.value) if o.value else None for o in op.operands)
        literals = tuple(literals_of(op))
        tasks.append(Task(unit, span, channel, reads, producers, tuple(waits_for), literals))
    return tasks


def _regroup(
    ops: Sequence[Op],
    positions: Sequence[Position],
    windows: Sequence[int],
    chip: Chip,
    decisions: Decisions | None,
) -> list[list[Placed]] | None:
    results = [(v, at) for op, at in zip(ops, positions, strict=True) for v in op.results if v]
    before = [value.channel for value, _ in results]
    for value, at in results:
        value.channel = at.channel
    groups: list[list[Placed]] = []
    for number in sorted({at.group for at in positions}):
        group = Group(groups[-1] if groups else (), windows, decisions)
        chosen = [(op, at) for op, at in zip(ops, positions, strict=True) if at.group == number]
        if not group.fill(chosen, chip):
            for (value, _), channel in zip(results, before, strict=True):
                value.channel = channel
            return None
        groups.append(group.close())
    return groups
