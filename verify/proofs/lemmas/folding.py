"""The folds whose multipliers are too much for one query, unless the constant is put into them."""

from waveproof.specs.lemmas.folds import UNQUIETED
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.verify.proofs.equality import prove_case
from waveproof.verify.proofs.framework import Session
from waveproof.verify.proofs.instances import Case


def with_constants(session: Session, case: Case, lemma: Lemma) -> None:
    """A lemma that leaves its result unquieted is right but for that."""
    old, new, assuming = case
    if UNQUIETED in lemma.assumptions:
        new = lemma.mode.following(old).op("fcanonicalize", new)
    known = {
        fact.args[0]: fact.args[1]
        for fact in assuming
        if fact.op == "eq" and [arg.op for arg in fact.args] == ["var", "const"]
    }
    prove_case(session, Case(T.substitute(old, known), T.substitute(new, known), ()))
