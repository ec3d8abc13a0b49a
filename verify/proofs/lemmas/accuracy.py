"""Tests an assumed float lemma on samples, with estimates that are right and that err."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from waveproof.specs.lemmas.float_division import ROOT_MARGIN
from waveproof.specs.lemmas.floats import value_of
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Lanes, Program
from waveproof.specs.terms.evaluate_floats import to_doubles
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import FLUSH
from waveproof.verify.proofs.framework import Refuted, Session
from waveproof.verify.proofs.instances import Case
from waveproof.verify.proofs.lemmas.estimates import erring, ulp
from waveproof.verify.proofs.lemmas.samples import describe, drawn
from waveproof.verify.proofs.lemmas.ties import near_ties

_SAMPLES, _EXHAUSTIVE_SAMPLES = 4_000, 100_000
_ESTIMATES = {0: "right", 1: "too large", -1: "too small"}


class Tolerance(NamedTuple):
    """With `within`, it holds only of operands whose exponents are at most that far from zero."""

    ulps: float
    absolute: float = 0
    within: int | None = None


# Other operations are exact. The limits are OpenCL's, and where it sets none, its relaxed ones.
TOLERANCES = {
    "fdiv_2.5ulp": Tolerance(2.5),
    "fsqrt_1ulp": Tolerance(1),
    "fdiv_fast": Tolerance(2.5, within=12),
    "fsqrt_fast": Tolerance(1, within=12),
    **dict.fromkeys(("fexp", "fexp2", "fexp10", "flog", "flog2", "flog10"), Tolerance(3)),
    **dict.fromkeys(("fsin", "fcos"), Tolerance(1, absolute=2.0**-11, within=8)),
    "fpow": Tolerance(8192),
}


def _unrounded(old: Term) -> Term:
    """The operation in f64, which for a narrower one is as good as exact."""
    if old.width == 64:
        return old
    args = (T.floating("fconvert", arg, mode=old.value & FLUSH, width=64) for arg in old.args)
    return T.floating(old.op, *args)


def _is_close(old: Term, actual: Lanes, columns: Mapping[Term, Lanes]) -> Lanes:
    """Whether some number within the tolerance is `actual`, or overflows or is flushed to it."""
    form, tolerance = FORMATS[old.width], TOLERANCES[old.op]
    exact = to_doubles(Program([_unrounded(old)])(columns)[0], 64)
    slack = tolerance.ulps * ulp(exact, old.width) + tolerance.absolute
    slack = np.where(np.isfinite(exact), slack, 0)
    good: Lanes = np.abs(actual - exact) <= slack
    largest = (2 - 2.0**-form.fraction_bits) * 2.0**form.bias
    good |= np.isinf(actual) & (np.sign(actual) * exact + slack > largest)
    if old.value & FLUSH:
        good |= (actual == 0) & (np.abs(exact) - slack < 2.0 ** (1 - form.bias))
    if tolerance.within is not None:
        for column in columns.values():
            good |= ~(np.abs(np.log2(np.abs(to_doubles(column, form.width)))) <= tolerance.within)
    return good


def _is_admitted_miss(old: Term, expected: int, actual: int, operands: list[int]) -> bool:
    """Where the worst estimate gives the other neighbour of a tie, as the assumptions say."""
    fraction_bits = FORMATS[old.width].fraction_bits
    if abs(expected - actual) != 1:
        return False
    if old.op == "fdiv":
        return old.width > 16 and ~operands[1] & ones(fraction_bits) == 0
    if (old.op, old.width) != ("fsqrt", 64):
        return False
    values = [value_of(T.const(bits, 64)) for bits in (expected, actual, *operands)]
    if not all(map(math.isfinite, values)):
        return False
    a, b, x = map(Fraction, values)
    tie, margin = (a + b) / 2, abs(a - b) / 2**ROOT_MARGIN
    return bool((tie - margin) ** 2 < x < (tie + margin) ** 2)


def _operands(old: Term, count: int) -> dict[Term, Lanes]:
    variables = [term for term in postorder((old,)) if term.op == "var"]
    columns = {x: drawn(x.width, count, seed) for seed, x in enumerate(variables)}
    for x, more in zip(old.args, near_ties(old.op, old.width, count), strict=False):
        if x in columns:
            columns[x] = np.concatenate((columns[x], more))
    return columns


def test_case(session: Session, case: Case) -> None:
    old, new, _ = case
    count = _EXHAUSTIVE_SAMPLES if session.exhaustive else _SAMPLES
    session.admit(f"{count} operands for each shape")
    with np.errstate(all="ignore"):
        columns = _operands(old, count)
        [expected] = Program([old])(columns)
        for direction, estimates in _ESTIMATES.items():
            [actual] = Program([new], erring(direction))(columns)
            value = to_doubles(actual, old.width)
            good = (expected == actual) | np.isnan(to_doubles(expected, old.width)) & np.isnan(
                value
            )
            if old.op in TOLERANCES:
                good |= _is_close(old, value, columns)
            for at in np.flatnonzero(~good):
                values = {x: int(column[at]) for x, column in columns.items()}
                operands = [values.get(arg, arg.value) for arg in old.args]
                right, found = int(expected[at]), int(actual[at])
                if not (direction and _is_admitted_miss(old, right, found, operands)):
                    raise Refuted(
                        f"{describe(values)}\n{old} is {right:#x}\n"
                        f"{new} is {found:#x}, with estimates that are {estimates}"
                    )
