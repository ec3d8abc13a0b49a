"""Finding, on a lane's path, the waits and cache instructions that the memory model asks for."""

from collections.abc import Sequence

from waveproof.specs.gcn.encoding.syntax import show
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.timing.events import awaited
from waveproof.specs.gcn.timing.memory_model import (
    Invalidate,
    Item,
    Wait,
    instructions,
    requirements,
)
from waveproof.specs.ir.program import AsyncWait, Fence, Load, Statement, Store
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.refinement.aliasing import is_plain
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.memory import Matcher, cite
from waveproof.verify.check.verdict import Status


def check_fences(code: Code, trail: Sequence[int], matcher: Matcher) -> set[int]:
    """Each item is met as early as it can be, which leaves the most room for those after it.

    Returns the addresses by which a release is made that has not waited for scalar loads.
    """
    releases = set()
    for statement in matcher.route.statements:
        if isinstance(statement, Load | Store) and is_plain(statement) and not statement.cache:
            continue
        before, after, _ = requirements(statement, code.target)
        if not (before or after or isinstance(statement, Fence)):
            continue
        last, first = matcher.window(statement)
        start = -1 if last is None else last
        guards = [item for item in before if isinstance(item, Wait) and item.guards_scalar_loads]
        before = tuple(item for item in before if item not in guards)
        if isinstance(statement, Fence):
            _meet(code, trail, statement, before + after, start, first)
        else:
            times = [event.time for event in matcher.done[statement]]
            _meet(code, trail, statement, after, max(times), first)
            _meet(code, trail, statement, before, start, first := min(times))
        try:
            _meet(code, trail, statement, guards, start, first)
        except Failure:
            if not trail:
                raise
            releases.add(trail[-1 if first is None else first])
    return releases


def _does(instruction: Instruction, item: Invalidate, code: Code) -> bool:
    stronger = code.target.chip.isa.memory_model.stronger
    is_named = instruction.name in (item.name, stronger.get(item.name))
    return is_named and item.policy <= instruction.modifiers


def _meet(
    code: Code,
    trail: Sequence[int],
    statement: Statement,
    items: Sequence[Item],
    time: int,
    deadline: int | None,
) -> None:
    """`items` hold in turn, from just after the instruction at `time` to before `deadline`."""
    stop = len(trail) if deadline is None else deadline

    def met(time: int, most: int) -> frozenset[str]:
        if time < 0:
            return code.idle_before(trail[0]) if trail else frozenset()
        counts = awaited(code.instructions[trail[time]], code.target) if most else {}
        return code.idle_after[trail[time]] | {name for name in counts if counts[name] <= most}

    for item in items:
        if isinstance(item, Invalidate):
            later = range(time + 1, stop)
            time = next(
                (at for at in later if _does(code.instructions[trail[at]], item, code)), stop
            )
            missing = show(instructions(item, code.target)[0], code.target)
        else:
            pending = item.counters - met(time, item.most)
            while pending and (time := time + 1) < stop:
                pending -= met(time, item.most)
            missing = f"a wait for {' and '.join(sorted(pending))}"
        if time >= stop:
            message = f"{cite(statement)} needs {missing}"
            # The path may end at a cut, and that is only the witness's choice. Other code may
            # count the marks of asynchronous loads, and so wait for fewer of them.
            if deadline is None or isinstance(statement, AsyncWait):
                raise Failure("fence", f"{message}, and none was found")
            raise Failure("fence", f"{message} before this", trail[deadline], Status.REFUTED)
