"""Finds the selection rule for a term, and the modifiers of a float operand."""

from collections.abc import Iterator
from functools import cache

from waveproof.backend.r600.rules import FLOAT_OPERANDS, RULES, Call, Expression, Rule
from waveproof.specs.errors import Unsupported
from waveproof.specs.lemmas.lemma import call
from waveproof.specs.lemmas.pattern import Pattern, match, orders, parse
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.opcodes import OPCODES
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits

_SIGN = 1 << 31


@cache
def _shapes() -> list[tuple[Pattern, Rule]]:
    return [(shape, rule) for rule in RULES for shape in orders(parse(rule.pattern))]


@cache
def _candidates(op: str, width: int, operands: tuple[str, ...]) -> list[tuple[Pattern, Rule]]:
    return [
        (shape, rule)
        for shape, rule in _shapes()
        if shape.admits(op, width)
        and all(
            not p.ops or name in p.ops for p, name in zip(shape.args or (), operands, strict=False)
        )
    ]


def calls(expression: Expression) -> Iterator[Call]:
    if isinstance(expression, Call):
        yield expression
        for arg in expression.args:
            yield from calls(arg)


def select(term: Term, chip: Chip, known: KnownBits) -> Expression:
    for shape, rule in _candidates(term.op, term.width, tuple(arg.op for arg in term.args)):
        bound: dict[str, object] = {"t": term, "known": known}
        if match(shape, term, bound) and (rule.guard is None or call(rule.guard, bound)):
            result = call(rule.result, bound)
            if all(OPCODES[each.opcode].unit(chip) for each in calls(result)):
                return result
    raise Unsupported(f"{chip.name} has no instruction for {term.op} on {term.args[0].width} bits")


def without_modifiers(user: Call, position: int, term: Term) -> tuple[Term, bool, bool]:
    """What the operand must hold, and whether it is then negated and made absolute."""
    if position >= FLOAT_OPERANDS.get(user.opcode, 0) or term.width != 32:
        return term, False, False
    negate = _is_with(term, "xor", _SIGN)
    if negate:
        term = term.args[0]
    absolute = OPCODES[user.opcode].form == "op2" and _is_with(term, "and", _SIGN - 1)
    return term.args[0] if absolute else term, negate, absolute


def _is_with(term: Term, op: str, constant: int) -> bool:
    return term.op == op and term.args[1].op == "const" and term.args[1].value == constant


def leaves(expression: Expression) -> list[Term]:
    """The terms that must be at hand."""
    if isinstance(expression, Term):
        return [expression]
    return [
        without_modifiers(each, position, arg)[0]
        for each in calls(expression)
        for position, arg in enumerate(each.args)
        if isinstance(arg, Term)
    ]
