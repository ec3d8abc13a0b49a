"""`lemma/`: what the checker takes on trust. `select/rewrite/`: the rewriter's own rules.

A lemma is proved at every width at which it can apply. A rule is proved at the widths that kernels
use, since the checker proves each use of it again.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from waveproof.backend.passes.rewrite.engine import RULES
from waveproof.specs.lemmas import catalog
from waveproof.specs.lemmas.assumptions import is_sampled
from waveproof.specs.lemmas.lemma import LEMMA_WIDTHS, Identity, Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.words import clamp, sign_mask
from waveproof.verify.proofs import accuracy, division
from waveproof.verify.proofs.equality import prove_case, try_samples
from waveproof.verify.proofs.framework import Proof, Refuted, Session
from waveproof.verify.proofs.instances import WIDTHS, Case, Shapes, cases

_RULE_CASES = 120

# Lemmas whose whole proof is left to an exhaustive run, and how many cases any other run takes.
_SLOW = {
    "div.magnitudes": 8,
    "fptoi.clamp": 6,
    "fptoi.double": 3,
    "fptoi.shifts": 8,
    "itofp.double": 3,
    "itofp.leading_half": 8,
    "sdiv.constant": 40,
    "udiv.constant": 60,
}
# The solver needs about a second for each exponent of these, and far longer for all at once.
_SLICED = frozenset({"itofp.double", "itofp.leading_half", "fptoi.double", "fptoi.shifts"})

_BY_STEPS = {
    "udiv.short": division.short_dividend,
    "udiv.reciprocal": division.by_reciprocal,
    "udiv.llvm": division.as_llvm_does,
    "udiv.bits": division.bit_by_bit,
}


def _slices(case: Case) -> list[Case]:
    """The case, once for each length that its operand's value can have."""
    x = case.old.args[0]
    if case.old.op.endswith("itofp"):
        size = T.xor(x, sign_mask(x)) if case.old.op == "sitofp" else x
        length, longest = T.unary("clz", size), x.width
    else:
        form, longest = FORMATS[x.width], case.old.width + 1
        length = clamp(T.sub(T.lshr(T.fabs(x), form.fraction_bits), form.bias - 1), 0, longest)
    return [case._replace(assuming=(*case.assuming, T.eq(length, n))) for n in range(longest + 1)]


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
    for case in session.some(_cases(session, identity, WIDTHS), _RULE_CASES, "shapes"):
        prove_case(session, case)


def _prove_lemma_case(session: Session, lemma: Lemma, name: str, case: Case) -> None:
    if name in _BY_STEPS:
        try_samples(session, case)
        _BY_STEPS[name](session, case, lemma)
    elif is_sampled(lemma.assumptions):
        accuracy.test_case(session, case)
    elif name.endswith(".settle") or name.startswith("fmuladd"):
        if case.new not in _readings(case.old, lemma):
            raise Refuted(f"the IR does not allow {case.new} for {case.old}")
    else:
        prove_case(session, case)


def prove_lemma(stated: Lemma, session: Session) -> None:
    work: dict[Case, Lemma] = {}  # modes often agree on a case
    for lemma in catalog.variants(stated):
        for case in _cases(session, lemma, sorted(LEMMA_WIDTHS)):
            work.setdefault(case, lemma)
    if stated.name in _SLICED:
        for case in work:
            try_samples(session, case, 1000)
        parts = [part for case in work for part in _slices(case)]
        for part in session.some(parts, _SLOW[stated.name], "exponents"):
            prove_case(session, part)
        return
    for case in session.some(list(work), _SLOW.get(stated.name, len(work)), "shapes"):
        _prove_lemma_case(session, work[case], stated.name, case)
    if stated.name in ("udiv.constant", "sdiv.constant"):
        division.any_multiplier(session)
        session.sampled = True
        session.note = "the multiplier for every divisor, and the whole expansion for a sample"


def proofs() -> Iterator[Proof]:
    for lemma in catalog.STATED:
        proof = Proof(f"lemma/{lemma.name}", partial(prove_lemma, lemma), lemma.result)
        if is_sampled(lemma.assumptions):
            proof = proof._replace(method="assumed", reason="; ".join(lemma.assumptions))
        yield proof
    for identity, *_ in RULES:
        if not isinstance(identity, Lemma):
            name = f"select/rewrite/{identity.name}"
            yield Proof(name, partial(prove_rule, identity), identity.result)
