"""`lemma/`: what the checker takes on trust. `select/rewrite/`: the rewriter's own rules.

A lemma is proved at every width at which it can apply, and never on a sample of its cases.
A rule is proved at the widths that kernels use, since the checker proves each use again.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from waveproof.backend.passes.rewrite.engine import RULES
from waveproof.specs.assumptions import is_sampled
from waveproof.specs.lemmas import catalog, folds
from waveproof.specs.lemmas.general import variants
from waveproof.specs.lemmas.lemma import LEMMA_WIDTHS, Identity, Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.verify.proofs.equality import prove_case, try_edges, try_samples
from waveproof.verify.proofs.framework import Proof, Refuted, Session
from waveproof.verify.proofs.instances import WIDTHS, Case, Shapes, cases
from waveproof.verify.proofs.lemmas import (
    accuracy,
    conversions,
    division,
    folding,
    long_division,
    rounding,
    short_division,
)

_RULE_CASES = 120

_BY_STEPS = {
    "div.magnitudes": division.by_magnitudes,
    "udiv.short": division.short_dividend,
    "udiv.reciprocal": division.by_reciprocal,
    "udiv.llvm": division.as_llvm_does,
    **dict.fromkeys(("udiv.long.fused", "udiv.long.unfused"), long_division.by_two_words),
    "udiv.integer": long_division.by_integer_reciprocal,
    "div.fused": short_division.by_one_correction,
    "div.unfused": short_division.by_one_correction,
    **dict.fromkeys(("fmul.doubled", "fmul.one", "fadd.zero"), folding.with_constants),
    "udiv.bits": division.bit_by_bit,
    **dict.fromkeys(("fma.one", "fma.zero", "fadd.fused", "fmul.fused"), rounding.by_exact_value),
    "itofp.double": conversions.to_double,
    "itofp.leading_half": conversions.by_exponents,
    "itofp.llvm": conversions.by_exponents,
    "fptoi.llvm": conversions.from_whole_part,
    "fptoi.double": conversions.from_double,
    "fptoi.shifts": conversions.by_exponents,
}
# These have a case for each divisor, so one proof has to cover all cases at once.
_BY_MULTIPLIER = ("udiv.constant", "sdiv.constant")


def _readings(term: Term, lemma: Lemma) -> list[Term]:
    """The exact operations that the IR allows for a loose one."""
    fp, args = lemma.mode.following(term), term.args
    if term.op == "fmuladd":
        return [fp.fma(*args), fp.add(fp.mul(args[0], args[1]), args[2])]
    return [fp.op(term.op.partition("_")[0], *args)]


def _cases(session: Session, identity: Identity, widths: Sequence[int]) -> list[Case]:
    shapes = Shapes(widths, session.random)
    found = [case for shape in shapes.of(identity.pattern) for case in cases(identity, *shape)]
    if not any(session.counterexample(T.FALSE, case.assuming) is not None for case in found):
        raise Refuted("it never applies: no term matches the pattern and meets the guard")
    return found


def prove_rule(identity: Identity, session: Session) -> None:
    found = _cases(session, identity, WIDTHS)
    for case in session.some(found, _RULE_CASES, "shapes"):
        prove_case(session, case)
    if session.sampled:
        session.note += ", and every shape for edge values"
        for case in found:
            try_edges(case)


def _prove_lemma_case(session: Session, lemma: Lemma, name: str, case: Case) -> None:
    if name in _BY_STEPS:
        if folds.UNQUIETED not in lemma.assumptions:
            try_samples(session, case)
        _BY_STEPS[name](session, case, lemma)
    elif is_sampled(lemma.assumptions):
        accuracy.test_case(session, case)
    elif name.endswith(".settle") or name.startswith("fmuladd"):
        if case.new not in _readings(case.old, lemma):
            raise Refuted(f"the IR does not allow {case.new} for {case.old}")
    elif sums := [arg for arg in case.old.args if arg.op == "fmuladd"]:
        for reading in _readings(sums[0], lemma):
            old, new = (T.substitute(side, {sums[0]: reading}) for side in (case.old, case.new))
            prove_case(session, case._replace(old=old, new=new))
    else:
        prove_case(session, case)


def prove_lemma(stated: Lemma, session: Session) -> None:
    work: dict[Case, Lemma] = {}  # modes often agree on a case
    for lemma in variants(stated):
        for case in _cases(session, lemma, sorted(LEMMA_WIDTHS)):
            work.setdefault(case, lemma)
    if stated.name in _BY_MULTIPLIER:
        division.by_constant(session, list(work), stated)
        return
    for case, lemma in work.items():
        _prove_lemma_case(session, lemma, stated.name, case)


def proofs() -> Iterator[Proof]:
    for lemma in (*catalog.STATED, *folds.STATED):
        proof = Proof(f"lemma/{lemma.name}", partial(prove_lemma, lemma), lemma.result)
        if is_sampled(lemma.assumptions):
            proof = proof._replace(method="assumed", reason="; ".join(lemma.assumptions))
        yield proof
    for identity, *_ in RULES:
        if not isinstance(identity, Lemma):
            name = f"select/rewrite/{identity.name}"
            yield Proof(name, partial(prove_rule, identity), identity.result)
