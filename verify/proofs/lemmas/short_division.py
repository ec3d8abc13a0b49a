"""LLVM's division of short integers, by one float product and one correction."""

import numpy as np

from waveproof.specs.lemmas.division import SHORT_DIVIDEND
from waveproof.specs.lemmas.floats import to_float
from waveproof.specs.lemmas.folds import step_toward
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Program
from waveproof.specs.terms.operations import EQUAL, FLUSH, GREATER, LESS
from waveproof.verify.check.smt.solver import Undecided
from waveproof.verify.proofs.equality import prove_case
from waveproof.verify.proofs.framework import Refuted, Session
from waveproof.verify.proofs.instances import Case, fits, fits_signed
from waveproof.verify.proofs.lemmas.division import Rounding, show

_LIMIT, _EXACT = 1 << SHORT_DIVIDEND, 1 << 24
_TESTS = {GREATER | EQUAL: ">=", LESS | EQUAL: "<="}


class _Whole:
    """Terms as integers, which they are if each of `floats` is small enough for an f32."""

    def __init__(self, known: dict[Term, str]) -> None:
        self._known = known
        self.floats: list[str] = []

    def of(self, term: Term) -> str:
        if term not in self._known:
            self._known[term] = self._formula(term)
        return self._known[term]

    def _formula(self, term: Term) -> str:
        if term.op == "const" and term.value < 2:
            return str(term.value)
        if term.op in ("xor", "and") and term in (T.fneg(term.args[0]), T.fabs(term.args[0])):
            return f"({'-' if term.op == 'xor' else 'abs'} {self.of(term.args[0])})"
        a, *rest = map(self.of, term.args)
        match term.op, rest:
            case "add", [b]:
                return f"(+ {a} {b})"
            case "ite", [b, c]:
                return f"(ite {a} {b} {c})"
            case "fcmp", [b] if term.value & ~FLUSH in _TESTS:
                return f"({_TESTS[term.value & ~FLUSH]} {a} {b})"
            case "sitofp" | "uitofp" | "fptosi" | "fptoui", []:
                self.floats.append(a)
            case "fadd" | "fmul", [b]:
                self.floats.append(f"({'+' if term.op == 'fadd' else '*'} {a} {b})")
            case "fma", [b, c]:
                self.floats.append(f"(+ (* {a} {b}) {c})")
            case _:
                raise Undecided(f"{term} is not known to be an integer")
        return self.floats[-1]


def by_one_correction(session: Session, case: Case, lemma: Lemma) -> None:
    """The estimate t leaves a remainder from 0 to the divisor, and all that follows is exact."""
    (x, y), is_signed = case.old.args, case.old.op == "sdiv"
    short = (
        fits_signed(each, SHORT_DIVIDEND) if is_signed else fits(each, SHORT_DIVIDEND)
        for each in (x, y)
    )
    if session.counterexample(T.and_(*short), case.assuming) is not None:
        raise Refuted("the guard admits longer operands than the proof")
    _zeros(case, is_signed)
    (estimate,) = (term for term in postorder([case.new]) if term.op == "ftrunc")
    if case.new.args[0] is not T.eq(y, 0):
        raise Undecided("the lemma does not set a divisor of zero aside")

    # Rounding is the same on either side of zero, so the sizes tell all.
    unsigned = {to_float(each, 32, is_signed): to_float(each) for each in (x, y)}
    model = Rounding({x: 1, y: 1})
    product = f"(* {y.name} {model.of(T.substitute(estimate.args[0], unsigned))[0]})"
    lines = [*model.lines, f"(assert (<= {x.name} {_LIMIT}.0))"]
    claim = f"(< (- {x.name} 1.0) {product} (+ {x.name} 1.0))"
    show(session, lines, claim, "the estimate can be too large, or 2 too small")

    differ = T.ite(T.slt(T.xor(x, y), 0), T.const(-1, 32), T.const(1, 32))
    prove_case(session, Case(differ, step_toward(x, y), case.assuming))
    for x_sign, y_sign in [
        (a, b) for a in (1, -1)[: 1 + is_signed] for b in (1, -1)[: 1 + is_signed]
    ]:
        sign = f"(- 0 {-x_sign * y_sign})" if x_sign != y_sign else "1"
        known = {x: "a" if x_sign > 0 else "(- a)", y: "b" if y_sign > 0 else "(- b)"}
        whole = _Whole(known | {estimate: f"(* {sign} t)", step_toward(x, y): sign})
        size = f"(* {sign} {whole.of(case.new.args[2])})"
        lines = [f"(declare-const {name} Int)" for name in "abt"]
        lines.append(f"(assert (and (<= 1 a {_LIMIT}) (<= 1 b {_LIMIT}) (<= 0 t {_LIMIT})))")
        lines.append("(assert (<= 0 (- a (* t b)) b))")
        exact = " ".join(f"(<= (abs {each}) {_EXACT})" for each in whole.floats)
        claim = f"(and {exact} (= {size} (ite (= (- a (* t b)) b) (+ t 1) t)))"
        show(session, lines, claim, "the correction does not give the quotient")


def _zeros(case: Case, is_signed: bool) -> None:
    """Every dividend over 0, and 0 over every divisor."""
    x, y = case.old.args
    every = (np.arange(_LIMIT) - is_signed * _LIMIT // 2).astype(np.uint32).astype(np.uint64)
    differs = Program([T.ne(case.old, case.new)])
    if differs({x: every, y: 0})[0].any() or differs({x: 0, y: every})[0].any():
        raise Refuted("a zero gives the wrong quotient")
