"""Each R600 selection rule computes its pattern, whatever lies above a narrow operand."""

from collections.abc import Iterator
from functools import partial

from waveproof.backend.r600.matching import leaves, without_modifiers
from waveproof.backend.r600.rules import RULES, Call, Expression, Rule
from waveproof.backend.r600.select import held
from waveproof.specs.lemmas.lemma import call
from waveproof.specs.r600 import meaning
from waveproof.specs.r600.program import Source
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, fold, intern, postorder
from waveproof.specs.terms.operations import FLUSH
from waveproof.verify.proofs.framework import Proof, Refuted, Session
from waveproof.verify.proofs.instances import Bound, Questions, Shapes
from waveproof.verify.proofs.symbolic import Path, explore

_WIDTHS = (1, 8, 16, 24, 25, 32, 64)
_OUTCOMES = range(1, 15)  # a comparison that always or never holds is a constant


def _value(expression: Expression) -> Term:
    """All 32 bits of the register."""
    if isinstance(expression, int):
        return T.const(expression, 32)
    if isinstance(expression, Term):
        known = held(expression)
        if known.width == 32:
            return known
        return T.concat(known, T.var(f"above {expression.key}", 32 - known.width))
    operands = []
    for position, arg in enumerate(expression.args):
        negate = absolute = False
        if isinstance(arg, Term):
            arg, negate, absolute = without_modifiers(expression, position, arg)
        source = Source(0, negate=negate, absolute=absolute)
        operands.append(meaning.modified(source, _value(arg)))
    return meaning.MEANINGS[expression.opcode](*operands)


def _with_outcomes(term: Term, bound: Bound) -> Iterator[tuple[Term, Bound]]:
    """The term once for each comparison that an `fcmp` in it could be."""
    if not any(node.op == "fcmp" for node in postorder((term,))):
        yield term, bound
        return
    for outcomes in _OUTCOMES:
        memo: dict[Term, Term] = {}

        def step(node: Term, memo: dict[Term, Term] = memo, outcomes: int = outcomes) -> Term:
            value = node.value & FLUSH | outcomes if node.op == "fcmp" else node.value
            return intern(node.op, node.width, tuple(memo[a] for a in node.args), value, node.name)

        changed = fold(term, memo, step)
        yield changed, {k: memo[v] if isinstance(v, Term) else v for k, v in bound.items()}


def _apply(rule: Rule, term: Term, bound: Bound, path: Path) -> Expression | None:
    names = {**bound, "t": term, "known": Questions(path)}
    return call(rule.result, names) if rule.guard is None or call(rule.guard, names) else None


def prove_rule(rule: Rule, session: Session) -> None:
    cases = 0
    for shape in Shapes(_WIDTHS, session.random).of(rule.pattern):
        for term, bound in _with_outcomes(*shape):
            for result, facts in explore(partial(_apply, rule, term, bound)):
                if result is not None and all(leaf.width <= 32 for leaf in leaves(result)):
                    cases += 1
                    _prove_case(session, held(term), result, facts)
    if not cases:
        raise Refuted("the rule applies to nothing")
    session.note = f"{cases} cases"


def _prove_case(
    session: Session, wanted: Term, result: Expression, facts: tuple[Term, ...]
) -> None:
    claim = T.eq(T.extract(_value(result), 0, wanted.width), wanted)
    # Most products need only equal operands, which is far quicker to show.
    if session.counterexample(claim, facts) is not None:
        values = session.counterexample(claim, facts, exact=True)
        if values is not None:
            name = result.opcode if isinstance(result, Call) else "its operand"
            raise Refuted(f"{name} does not give {wanted}, where {values}")


def proofs() -> Iterator[Proof]:
    for rule in RULES:
        yield Proof(f"select/r600/{rule.name}", partial(prove_rule, rule), rule.result)
