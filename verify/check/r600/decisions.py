"""A second opinion on each decision of the bundler, from the rules as constraints.

A group that it accepted must meet them with its swizzles. For one that it turned away, Z3 must
find that no swizzles do, since the bundler's search claims to be complete.
"""

from collections.abc import Container, Iterator, Mapping, Sequence

from waveproof.specs.r600.group_rules import (
    Apart,
    Kind,
    Operand,
    Shape,
    Within,
    broken_rules,
    constraints,
)
from waveproof.verify.check.smt.export import cached_answers
from waveproof.verify.check.smt.solver import Undecided, solve
from waveproof.verify.check.verdict import Finding, KernelVerdict, Status, worst

_CYCLES = 3


def smtlib(shape: Shape, rules: Sequence[Apart | Within]) -> str:
    """Assertions that hold just for the swizzles which meet `rules`, each a choice of Booleans.

    Instructions are numbered as they come up, so that like questions have the same text.
    """
    numbers: dict[int, int] = {}
    lines: list[str] = []

    def reads_in(operand: Operand, cycle: int) -> str:
        instruction, position = operand
        table = shape.swizzles(instruction)
        number = numbers.setdefault(instruction, len(numbers))
        names = [f"s{number}_{swizzle}" for swizzle in range(len(table))]
        if len(lines) < len(numbers):
            declared = "".join(f"(declare-const {name} Bool)" for name in names)
            lines.append(f"{declared}(assert (or {' '.join(names)}))")
        chosen = (name for name, row in zip(names, table, strict=True) if row[position] == cycle)
        return f"(or false {' '.join(chosen)})"

    # Each assertion only forbids, so a model that picks several swizzles holds for any one of them.
    forbidden = []
    for rule in rules:
        for cycle in range(_CYCLES):
            if isinstance(rule, Apart):
                both = f"{reads_in(rule.first, cycle)} {reads_in(rule.second, cycle)}"
                forbidden.append(f"(assert (not (and {both})))")
            elif cycle not in rule.cycles:
                forbidden.append(f"(assert (not {reads_in(rule.operand, cycle)}))")
    return "\n".join(lines + forbidden)


@cached_answers(1 << 14)
def _is_unsatisfiable(text: str) -> bool:
    return solve(text) is None


def _among(rules: Sequence[Apart | Within], operands: Container[Operand]) -> list[Apart | Within]:
    return [
        r for r in rules if isinstance(r, Apart) and r.first in operands and r.second in operands
    ]


def _suspects(shape: Shape) -> Iterator[Sequence[Apart | Within]]:
    """Parts of the constraints that may be unsatisfiable alone, and that recur. Then all."""
    rules = list(constraints(shape))
    yield from ([rule] for rule in rules if isinstance(rule, Within) and not rule.cycles)
    registers: dict[int, dict[int, Operand]] = {}
    for instruction, reads in enumerate(shape.instructions):
        for position, (kind, address, channel) in enumerate(reads):
            if kind == Kind.REGISTER:
                registers.setdefault(channel, {}).setdefault(address, (instruction, position))
    for readers in registers.values():
        if len(readers) > _CYCLES:
            yield _among(rules, list(readers.values())[: _CYCLES + 1])
    yield rules


def is_impossible(shape: Shape) -> bool:
    return any(_is_unsatisfiable(smtlib(shape, rules)) for rules in _suspects(shape))


def _objection(shape: Shape, swizzles: Sequence[int] | None) -> tuple[Status, str] | None:
    if swizzles is not None:
        broken = broken_rules(shape, swizzles)
        return (Status.REFUTED, f"accepted a group that breaks {broken[0]}") if broken else None
    try:
        if is_impossible(shape):
            return None
    except Undecided:
        return Status.UNKNOWN, "turned away a group that the solver could not decide"
    return Status.REFUTED, "turned away a group that has legal swizzles"


def cross_check(name: str, decisions: Mapping[Shape, tuple[int, ...] | None]) -> KernelVerdict:
    findings = [
        Finding(objection[0], "bundler", f"the bundler {objection[1]}: {shape}", name)
        for shape, swizzles in decisions.items()
        if (objection := _objection(shape, swizzles))
    ]
    refused = sum(swizzles is None for swizzles in decisions.values())
    counts = {"groups accepted": len(decisions) - refused, "groups turned away": refused}
    status = worst([Status.PROVED, *(finding.status for finding in findings)])
    return KernelVerdict(status, (), tuple(findings), counts)
