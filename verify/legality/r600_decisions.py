"""A second opinion on each decision of the bundler, from the rules as constraints.

A group that it accepted must meet them with its swizzles. For one that it turned away, Z3 must
find that no swizzles do, since the bundler's search claims to be complete.
"""

import functools
from collections.abc import Mapping, Sequence

from waveproof.specs.r600.group_rules import (
    PAIRED_CONSTANTS,
    Apart,
    ConstantPorts,
    Read,
    Shape,
    broken_rules,
    constraints,
)
from waveproof.verify.smt.solver import Undecided, solve
from waveproof.verify.verdict import Finding, KernelVerdict, Status, worst

_SHAPES_KEPT = 1 << 16


def canonical(shape: Shape) -> Shape:
    """The same shape with its addresses numbered in order of appearance."""
    numbers: dict[tuple[int, int], int] = {}
    instructions = tuple(
        tuple(
            Read(kind, numbers.setdefault((kind, address), len(numbers)), channel)
            for kind, address, channel in reads
        )
        for reads in shape.instructions
    )
    return Shape(instructions, shape.has_trans)


def smtlib(shape: Shape, constant_ports: ConstantPorts = PAIRED_CONSTANTS) -> str:
    """Assertions that hold just for the legal swizzles `s0`, `s1` and so on."""
    lines = []
    for i, reads in enumerate(shape.instructions):
        table = shape.swizzles(i)
        lines.append(
            f"(declare-const s{i} (_ BitVec 3)) (assert (bvult s{i} (_ bv{len(table)} 3)))"
        )
        for n in range(len(reads)):
            cycle = "#b11"
            for swizzle, cycles in enumerate(table):
                cycle = f"(ite (= s{i} (_ bv{swizzle} 3)) (_ bv{cycles[n]} 2) {cycle})"
            lines.append(f"(define-fun c{i}_{n} () (_ BitVec 2) {cycle})")
    for constraint in constraints(shape, constant_ports):
        if isinstance(constraint, Apart):
            lines.append(
                "(assert (distinct c{}_{} c{}_{}))".format(*constraint.first, *constraint.second)
            )
        else:
            i, n = constraint.operand
            options = "".join(f" (= c{i}_{n} (_ bv{cycle} 2))" for cycle in constraint.cycles)
            lines.append(f"(assert (or false{options}))")
    return "\n".join(lines)


@functools.lru_cache(maxsize=_SHAPES_KEPT)
def _objection(shape: Shape, swizzles: Sequence[int] | None) -> tuple[Status, str] | None:
    if swizzles is not None:
        broken = broken_rules(shape, swizzles)
        return (Status.REFUTED, f"accepted a group that breaks {broken[0]}") if broken else None
    try:
        if solve(smtlib(shape)) is None:
            return None
    except Undecided:
        return Status.UNKNOWN, "turned away a group that the solver could not decide"
    return Status.REFUTED, "turned away a group that has legal swizzles"


def cross_check(name: str, decisions: Mapping[Shape, tuple[int, ...] | None]) -> KernelVerdict:
    findings = [
        Finding(objection[0], "bundler", f"the bundler {objection[1]}: {shape}", name)
        for shape, swizzles in decisions.items()
        if (objection := _objection(canonical(shape), swizzles))
    ]
    refused = sum(swizzles is None for swizzles in decisions.values())
    counts = {"groups accepted": len(decisions) - refused, "groups turned away": refused}
    status = worst([Status.PROVED, *(finding.status for finding in findings)])
    return KernelVerdict(status, (), tuple(findings), counts)
