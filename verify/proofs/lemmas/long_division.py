"""LLVM's divisions that start from other estimates than ours: of 64 bits, and on R600."""

from waveproof.specs.lemmas import division, folds
from waveproof.specs.lemmas.floats import MODES, Floats, to_integer
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.words import high, low
from waveproof.verify.check.smt.integers import Integers
from waveproof.verify.check.smt.solver import Undecided
from waveproof.verify.proofs import ieee
from waveproof.verify.proofs.framework import Refuted, Session
from waveproof.verify.proofs.instances import Case
from waveproof.verify.proofs.lemmas.division import (
    ESTIMATE_BITS,
    Rounding,
    newton_steps,
    same_correction,
    show,
    show_in_integers,
)

_WHOLE = 1 << 64


def _estimate(session: Session, fp: Floats, is_fused: bool) -> None:
    """It is never far too small. That it is not too large is shown of the nearest reciprocal."""
    upper, lower = T.var("upper", 32), T.var("lower", 32)
    for is_long in (False, True):
        lowest = {upper: 1, lower: 0} if is_long else {lower: 1}
        estimate = folds.long_estimate(fp, is_fused, upper if is_long else T.const(0, 32), lower)
        divisor = f"(+ (* {1 << 32}.0 upper) lower)" if is_long else "lower"
        model = Rounding(lowest)
        claim = f"(< {_WHOLE - (_WHOLE >> ESTIMATE_BITS)}.0 (* {divisor} {model.of(estimate)[0]}))"
        show(session, model.lines, claim, "the estimate can be far too small")
        model = Rounding(lowest, is_nearest=True)
        claim = f"(< (* {divisor} {model.of(estimate)[0]}) {_WHOLE}.0)"
        show(session, model.lines, claim, "the estimate can be too large")


def _words(session: Session, fp: Floats, is_fused: bool) -> None:
    """Such an estimate is from 1/2 up to 2 ** 64, and its two words are its integer part."""
    single = FORMATS[32]
    for exponent in range(-1, 64):
        above = T.const(single.bias + exponent, 32 - single.fraction_bits)
        estimate = T.concat(T.var("fraction", single.fraction_bits), above)
        claim = T.eq(folds.in_two_words(fp, is_fused, estimate), to_integer(estimate, 64))
        if session.counterexample(claim, lowering=ieee.ieee) is not None:
            raise Refuted(f"an estimate with the exponent {exponent} is not split exactly")


def by_two_words(session: Session, case: Case, lemma: Lemma) -> None:
    op, (x, y), z = case.old.op, case.old.args, T.var("z", 64)
    fp, is_fused = lemma.mode, "unfused" not in lemma.name
    start = folds.in_two_words(fp, is_fused, folds.long_estimate(fp, is_fused, high(y), low(y)))
    inverse = division.newton_step(y, division.newton_step(y, start))
    if case.new is not folds.long_corrected(op, x, y, inverse):
        raise Undecided("the lemma is not an estimate, two Newton steps and a correction")
    if op == "udiv":  # a remainder has the same estimate
        _estimate(session, fp, is_fused)
        _words(session, fp, is_fused)
    if fp != MODES[0]:  # the rest does not depend on the mode
        return
    newton_steps(session, y, z, 2)
    same_correction(session, folds.long_corrected, op, x, y, z)


def by_integer_reciprocal(session: Session, case: Case, lemma: Lemma) -> None:
    op, (x, y), z = case.old.op, case.old.args, T.var("z", 32)
    estimate = folds.integer_reciprocal(y)
    if case.new is not division.llvm_corrected(op, x, y, division.newton_step(y, estimate)):
        raise Undecided("the lemma is not an estimate, a Newton step and a correction")
    integers = Integers()
    divisor = integers.value(y)
    shortfall = divisor * integers.value(estimate) * -1 + (1 << 32)
    claim = f"(and (< 0 {shortfall}) (<= {shortfall} {divisor}))"
    show_in_integers(session, integers, claim, f"(> {divisor} 0)")
    newton_steps(session, y, z, 1)
    same_correction(session, division.llvm_corrected, op, x, y, z)
