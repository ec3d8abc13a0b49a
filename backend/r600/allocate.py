"""Gives each value a register. Its channel is already fixed, and nothing is ever spilled.

Time counts the groups, fetches and exports of all blocks. When a value is live, and when a
channel of a register is taken, are both sets of times, kept as the bits of an integer.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from waveproof.backend.r600.machine import AluRun, Code, From, Op, Value
from waveproof.specs.r600.opcodes import OPCODES
from waveproof.specs.r600.program import CHANNELS


def _moments(code: Code) -> Iterator[list[Op]]:
    for step in code.steps:
        if isinstance(step, AluRun):
            yield from ([placed.op for placed in group] for group in step.groups)
        else:
            yield [step]


def _mark_registers(code: Code) -> None:
    """A result that only PV or PS carries needs no register, unless its format must name one."""
    needed: list[Value | None] = [*code.live_out]
    for step in code.steps:
        if not isinstance(step, AluRun):
            needed += [*step.reads(), *step.results]
            continue
        for placed in (placed for group in step.groups for placed in group):
            op = placed.op
            sources = zip(op.operands, placed.forwarded, strict=True)
            needed += [o.value for o, slot in sources if slot is None and o.kind is From.VALUE]
            needed += [v for v in op.results if v and (v.home or OPCODES[op.name].form == "op3")]
    for value in needed:
        while value is not None:
            value.in_register, value = True, value.home


def _lifetimes(blocks: Sequence[Code]) -> dict[Value, int]:
    """Bit n is set if the value must survive until the reads of moment n."""
    lives: dict[Value, int] = defaultdict(int)
    now = 0
    for code in blocks:
        _mark_registers(code)
        spans = {value: [now, now] for value in code.live_in}
        closed = []
        for ops in _moments(code):
            for op in ops:
                for value in op.reads():
                    # The copy that would have written it was elided.
                    while value not in spans and value.home is not None:
                        value = value.home
                    if value in spans:
                        spans[value][1] = now
            now += 1
            for op in ops:
                for result in op.results:
                    if result is None or not result.in_register:
                        continue
                    for value in (result, result.home) if result.home else (result,):
                        closed += [(value, spans[value])] if value in spans else []
                        spans[value] = [now, now]
        for value in code.live_out:
            spans[value][1] = now
        for value, (first, last) in (*closed, *spans.items()):
            lives[value.root()] |= (2 << last) - (1 << first)
        now += 1
    return lives


def allocate(blocks: Sequence[Code], reserved: range) -> int:
    """Returns how many registers are used. Private memory has the `reserved` ones."""
    lives = _lifetimes(blocks)
    taken: dict[int, list[int]] = defaultdict(lambda: [0] * len(CHANNELS))
    for register in reserved:
        taken[register] = [-1] * len(CHANNELS)

    def start(value: Value) -> int:
        return (lives[value] & -lives[value]).bit_length()

    given = [value for value in lives if value.register is not None]
    rest = sorted((value for value in lives if value.register is None), key=start)
    # Values that need one register together are the hardest to fit, so they go first.
    rest.sort(key=lambda value: value.partners is None)
    for values in [[value] for value in given] + [value.partners or [value] for value in rest]:
        needs = [(value.channel or 0, lives.get(value, 0)) for value in values]
        register = values[0].register or 0
        while values[0].register is None and any(taken[register][c] & life for c, life in needs):
            register += 1
        for value, (channel, life) in zip(values, needs, strict=True):
            value.register = register
            taken[register][channel] |= life
    return max([reserved.stop, *(value.register + 1 for value in lives if value.register)])
