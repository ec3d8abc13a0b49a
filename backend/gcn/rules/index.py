"""The rules that may apply to a term, found by its shape."""

from collections.abc import Iterator
from functools import cache

from waveproof.backend.gcn.rules import narrow
from waveproof.backend.gcn.rules.floats import FLOAT_RULES, PACKING_RULES
from waveproof.backend.gcn.rules.halves import HALF_RULES
from waveproof.backend.gcn.rules.rule import Rule, RuleStep, Unit
from waveproof.backend.gcn.rules.scalar import CONDITION_RULES, SCALAR_RULES
from waveproof.backend.gcn.rules.scalar_floats import FLOAT_CONDITION_RULES, SCALAR_FLOAT_RULES
from waveproof.backend.gcn.rules.vector import VECTOR_RULES
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.terms.core import Term

TABLES = {
    Unit.SCALAR: [*SCALAR_RULES, *SCALAR_FLOAT_RULES],
    Unit.CONDITION: [*CONDITION_RULES, *FLOAT_CONDITION_RULES],
    Unit.VECTOR: [*PACKING_RULES, *HALF_RULES, *VECTOR_RULES, *FLOAT_RULES],
}
_Field = tuple[int, int, int]
_Shape = tuple[str, int, int, _Field | None, Unit]


def exists_on(rule: Rule, target: Target) -> bool:
    if not target.has(rule.needs) or rule.unless & target.chip.features:
        return False
    return all(step.mnemonic in ("scc", "vcc") or _has(step, target) for step in rule.steps)


def _has(step: RuleStep, target: Target) -> bool:
    opcode = opcodes.lookup(step.mnemonic.format(mask=target.wave_size), target)
    if opcode is None:
        return False
    if step.form:
        return step.form in opcode.forms
    return all(opcode.modifiers.get(name, 0) & v == v for name, v in step.modifiers.items())


def rules_for(term: Term, unit: Unit, target: Target) -> tuple[Rule, ...]:
    inner = term.args[0] if term.op in ("zext", "sext") else term
    field = (inner.args[0].width, inner.value, inner.width) if inner.op == "extract" else None
    shape = (term.op, term.width, inner.width, field, unit)
    return _by_operands(shape, frozenset([arg.op for arg in term.args]), target)


@cache
def _by_operands(shape: _Shape, operations: frozenset[str], target: Target) -> tuple[Rule, ...]:
    rules = (rule for rule in _by_shape(*shape) if rule.inner_operations <= operations)
    return tuple(rule for rule in rules if exists_on(rule, target))


@cache
def _by_shape(
    op: str, width: int, inner_width: int, field: _Field | None, unit: Unit
) -> tuple[Rule, ...]:
    return tuple(
        rule
        for rule in (*TABLES[unit], *_narrow(op, width, inner_width, field, unit))
        if rule.pattern.op == op and rule.pattern.width == width
    )


def _narrow(op: str, width: int, inner: int, field: _Field | None, unit: Unit) -> Iterator[Rule]:
    if op in ("zext", "sext"):
        if field is not None:
            yield from narrow.extension(unit, *field, width)
        if inner == 1:
            yield from narrow.from_truth(unit, width)
        else:
            yield from narrow.extension(unit, inner, 0, inner, width)
    elif field is not None:
        if width < 32:
            yield from narrow.field(unit, *field)
    elif 1 < width < 32:
        yield from narrow.arithmetic(unit, width)
