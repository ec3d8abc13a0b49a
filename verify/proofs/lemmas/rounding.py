"""Two float operations that round the same real number. The float theory is too slow for an FMA.

IEEE 754 defines the result by that number, if it is finite and not zero. Otherwise the result
depends only on the operands' signs and classes, and on whether the sum cancels.
"""

from itertools import product

from waveproof.specs.lemmas.floats import value_of
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Program
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.verify.proofs.equality import agreement, refute
from waveproof.verify.proofs.framework import Refuted, Session
from waveproof.verify.proofs.instances import Case

_EXACT = {"fadd": "(+ {} {})", "fmul": "(* {} {})", "fma": "(+ (* {} {}) {})"}


def by_exact_value(session: Session, case: Case, lemma: Lemma) -> None:
    old, new, _ = case
    variables = [term for term in postorder((old, new)) if term.op == "var"]

    def real(operand: Term) -> str:
        return f"x{variables.index(operand)}" if operand.op == "var" else f"{value_of(operand) + 0}"

    a, b = (_EXACT[side.op].format(*map(real, side.args)) for side in (old, new))
    declared = "".join(f"(declare-const {real(each)} Real)" for each in variables)
    if (
        old.value != new.value
        or session.solve(f"{declared}(assert (distinct {a} {b}))") is not None
    ):
        raise Refuted(f"{old} and {new} do not round the same number")

    form = FORMATS[old.width]
    sizes = (
        0,
        1,
        form.power_of_two(0),
        form.infinity - 1,
        form.infinity,
        form.infinity + 1,
        form.nan,
    )
    rows = list(
        product([size | sign for size in sizes for sign in (0, form.sign)], repeat=len(variables))
    )
    (agrees,) = Program([agreement(old, new)])(
        dict(zip(variables, map(list, zip(*rows, strict=True)), strict=True))
    )
    if not agrees.all():
        refute(case, dict(zip(variables, rows[int(agrees.argmin())], strict=True)))
