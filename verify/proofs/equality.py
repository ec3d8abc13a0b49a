"""Decides whether one term may replace another, in the theory that suits them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NoReturn

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, fold, postorder
from waveproof.specs.terms.evaluate import evaluate
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.check.smt.integers import integer_script
from waveproof.verify.check.smt.smtlib import NONLINEAR
from waveproof.verify.check.smt.solver import Undecided
from waveproof.verify.proofs import ieee
from waveproof.verify.proofs.framework import Refuted, Session
from waveproof.verify.proofs.instances import Case
from waveproof.verify.proofs.lemmas.samples import describe, falsify, falsify_at_edges

_QUICK_SAMPLES, _QUICK_BUDGET = 64, 40_000
_SIGNED = {"sdiv": "udiv", "srem": "urem", "sitofp": "uitofp"}


def gives_float(term: Term) -> bool:
    row = OPERATIONS[term.op]
    return row.is_float and row.signature[-1] in "wx" and not term.op.startswith("fpto")


def agreement(old: Term, new: Term) -> Term:
    """Equal bits, except that a float operation may give any quiet NaN for another."""
    if not gives_float(old):
        return T.eq(old, new)
    nan = FORMATS[old.width].nan
    return T.or_(T.eq(old, new), T.eq(T.and_(T.and_(old, new), nan), nan))


def refute(case: Case, values: Mapping[Term, int]) -> NoReturn:
    """Report a counterexample, once evaluation has confirmed it."""
    at = defaultdict(int, values)
    old, new = (T.const(evaluate(side, at), side.width) for side in (case.old, case.new))
    applies = all(evaluate(fact, at) for fact in case.assuming)
    if not applies or old is new:
        raise Undecided(f"it found no real counterexample to {case.old} = {case.new}")
    raise Refuted(f"{describe(values)}\n{case.old} is {old}\n{case.new} is {new}")


def try_samples(session: Session, case: Case, count: int = _QUICK_SAMPLES) -> None:
    """Where a hard query is satisfiable, samples show it much sooner."""
    claim = agreement(case.old, case.new)
    if (values := falsify(claim, case.assuming, session.random, count)) is not None:
        refute(case, values)


def try_edges(case: Case) -> None:
    """As `try_samples`, and cheap enough for thousands of cases."""
    case = _where_defined(case)
    if (values := falsify_at_edges(agreement(case.old, case.new), case.assuming)) is not None:
        refute(case, values)


def _over_magnitudes(term: Term) -> Term:
    """Signed divisions and conversions by their definitions, over the unsigned ones."""
    memo: dict[Term, Term] = {}

    def define(node: Term) -> Term:
        args = [memo[arg] for arg in node.args]
        if node.op not in _SIGNED:
            return T.rebuild(node, args)
        negative = [T.slt(arg, 0) for arg in args]
        sizes = [T.ite(sign, T.neg(arg), arg) for sign, arg in zip(negative, args, strict=True)]
        size = T.make(_SIGNED[node.op], node.width, sizes)
        if node.op == "sitofp":
            return T.ite(negative[0], T.or_(size, FORMATS[node.width].sign), size)
        return T.ite(T.xor(*negative) if node.op == "sdiv" else negative[0], T.neg(size), size)

    return fold(term, memo, define)


def _holds_uninterpreted(session: Session, claim: Term, assuming: Sequence[Term]) -> bool:
    try:
        return session.counterexample(claim, assuming, budget=_QUICK_BUDGET) is None
    except Undecided:
        return False


def _with_floats(session: Session, case: Case) -> Mapping[Term, int] | None:
    old, new, assuming = case
    is_about_quieting = old.op == "fcanonicalize" and new.op not in ("fmax_ieee", "fmul")
    lowering = ieee.canonical if is_about_quieting else ieee.ieee
    return session.counterexample(agreement(old, new), assuming, lowering=lowering)


def _counterexample(session: Session, case: Case) -> Mapping[Term, int] | None:
    old, new, assuming = case
    if old.op.endswith("itofp") and new.op.endswith("itofp") and old.width == new.width:
        # The result depends on nothing but the integer's value.
        width = max(old.args[0].width, new.args[0].width) + 1
        a, b = (T.resize(side.args[0], width, side.op == "sitofp") for side in (old, new))
        return session.counterexample(T.eq(a, b), assuming)
    claim = agreement(old, new)
    operations = {node.op for node in postorder((claim, *assuming))}
    has_floats = any(OPERATIONS[op].is_float for op in operations)
    has_products = any(node.op in NONLINEAR for node in postorder((old,))) and old.width > 1
    if has_floats or (has_products and old.args[-1].op != "const"):
        try_samples(session, case)
    if old.op in _SIGNED and _SIGNED[old.op] in operations and "fadd" not in operations:
        return session.counterexample(_over_magnitudes(claim), assuming)
    if has_floats:
        return (
            None if _holds_uninterpreted(session, claim, assuming) else _with_floats(session, case)
        )
    if not has_products:
        return session.counterexample(claim, assuming, exact=True)
    text, variables = integer_script(claim, assuming)
    model = session.solve(text)
    return None if model is None else {x: model.get(name, 0) for name, x in variables.items()}


def _where_defined(case: Case) -> Case:
    if case.old.op == "unless_poison" and case.old is not case.new:
        defined, value = case.old.args
        case = Case(value, case.new, (*case.assuming, defined))
    if case.old.width != case.new.width:
        raise Refuted(f"{case.old} has {case.old.width} bits, but {case.new} has {case.new.width}")
    return case


def prove_case(session: Session, case: Case) -> None:
    case = _where_defined(case)
    if case.old is not case.new and (values := _counterexample(session, case)) is not None:
        refute(case, values)
