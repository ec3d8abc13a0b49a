"""Tests an assumed float lemma on samples, against the correctly rounded result."""

from typing import NamedTuple

import numpy as np

from waveproof.specs.terms.evaluate import Program
from waveproof.specs.terms.evaluate_floats import to_doubles
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.operations import FLUSH
from waveproof.verify.proofs.equality import refute
from waveproof.verify.proofs.framework import Session
from waveproof.verify.proofs.instances import Case
from waveproof.verify.proofs.samples import draw

_SAMPLES, _EXHAUSTIVE_SAMPLES = 600, 100_000


class Tolerance(NamedTuple):
    """With `within`, it holds only of operands whose exponents are at most that far from zero."""

    ulps: float = 0
    absolute: float = 0
    within: int | None = None


# Other operations are exact. The limits are OpenCL's, and where it sets none, its relaxed ones.
TOLERANCES = {
    "fdiv_2.5ulp": Tolerance(2),
    "fsqrt_1ulp": Tolerance(1),
    "fdiv_fast": Tolerance(2, within=12),
    "fsqrt_fast": Tolerance(1, within=12),
    **dict.fromkeys(("fexp", "fexp2", "fexp10", "flog", "flog2", "flog10"), Tolerance(2)),
    **dict.fromkeys(("fsin", "fcos"), Tolerance(1, absolute=2.0**-11, within=8)),
    "fpow": Tolerance(8192),
}


def test_case(session: Session, case: Case) -> None:
    old, form = case.old, FORMATS[case.old.width]
    tolerance = TOLERANCES.get(old.op, Tolerance())
    program = Program([old, case.new])
    count = _EXHAUSTIVE_SAMPLES if session.exhaustive else _SAMPLES
    columns = {
        x: np.array([draw(session.random, x.width) for _ in range(count)], np.uint64)
        for x in program.variables
    }
    expected_bits, actual_bits = program(columns)
    with np.errstate(all="ignore"):
        expected, actual = (to_doubles(bits, form.width) for bits in (expected_bits, actual_bits))
        good = (expected_bits == actual_bits) | (np.isnan(expected) & np.isnan(actual))
        if tolerance.ulps:
            smallest = 2.0 ** (1 - form.bias)
            exponent = np.frexp(np.maximum(np.abs(expected), smallest))[1]
            slack = np.ldexp(float(tolerance.ulps), exponent - 1 - form.fraction_bits)
            good |= np.abs(actual - expected) <= slack + tolerance.absolute
            if old.value & FLUSH:  # within the tolerance, a result may have been subnormal
                good |= np.maximum(np.abs(actual), np.abs(expected)) <= smallest + slack
        if tolerance.within is not None:
            for column in columns.values():
                good |= ~(
                    np.abs(np.log2(np.abs(to_doubles(column, form.width)))) <= tolerance.within
                )
    if not good.all():
        refute(case, {x: int(column[good.argmin()]) for x, column in columns.items()})
