"""The lemmas of integer division that are too much for one query, proved step by step.

Each step is about the production function that carries it out, and states the invariant that the
next step starts from.
"""

import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import cast

import numpy as np

from waveproof.specs.lemmas import division
from waveproof.specs.lemmas.floats import MODES, value_of
from waveproof.specs.lemmas.lemma import Lemma, call
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Lanes, Program
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.verify.check.smt.integers import Integers
from waveproof.verify.check.smt.solver import Undecided
from waveproof.verify.proofs.equality import prove_case, refute, try_edges
from waveproof.verify.proofs.framework import Refuted, Session
from waveproof.verify.proofs.instances import Case
from waveproof.verify.proofs.lemmas.samples import describe
from waveproof.verify.proofs.symbolic import Integer, explore

_ULP, _ROUNDING = Fraction(1, 1 << 23), Fraction(1, (1 << 24) + 1)  # as relative errors, at most
ESTIMATE_BITS = 20  # how many leading bits of a first estimate are right


def _real(value: Fraction) -> str:
    return f"(/ {value.numerator}.0 {value.denominator}.0)"


class Rounding:
    """Positive f32 terms as reals: each is its exact result, to within a relative error.

    That is true of normal numbers only, so each node's range is checked as well. A reciprocal is
    within 1 ULP, as the lemmas' assumption says, unless it `is_nearest`.
    """

    def __init__(self, lowest: dict[Term, int], *, is_nearest: bool = False) -> None:
        self._of_reciprocal = _ROUNDING if is_nearest else _ULP
        self.lines: list[str] = []
        self._nodes: dict[Term, tuple[str, Fraction, Fraction]] = {}
        for x, least in lowest.items():
            self.lines.append(f"(declare-const {x.name} Real)")
            self.lines.append(f"(assert (<= {least}.0 {x.name} {(1 << x.width) - 1}.0))")
            self._nodes[x] = x.name, Fraction(least), Fraction(1 << x.width)

    def of(self, term: Term) -> tuple[str, Fraction, Fraction]:
        """A formula, and its least and greatest values."""
        if term.op == "const":
            value = Fraction(value_of(term))
            return _real(value), value, value
        if term not in self._nodes:
            self._nodes[term] = self._rounded(term)
        return self._nodes[term]

    def _rounded(self, term: Term) -> tuple[str, Fraction, Fraction]:
        (a, a_least, a_most), *rest = map(self.of, term.args)
        b, b_least, b_most = rest[0] if rest else (a, a_least, a_most)
        name, error = f"f{len(self.lines)}", _ROUNDING
        scaled = name
        match term.op:
            case "uitofp":
                exact, least, most = a, a_least, a_most
            case "fadd":
                exact, least, most = f"(+ {a} {b})", a_least + b_least, a_most + b_most
            case "fmul":
                exact, least, most = f"(* {a} {b})", a_least * b_least, a_most * b_most
                if (
                    term.args[1].op == "const"
                    and (b_most.numerator * b_most.denominator).bit_count() == 1
                ):
                    error = Fraction(0)  # only the exponent changes
            case "fma":
                c, c_least, c_most = rest[1]
                exact = f"(+ (* {a} {b}) {c})"
                least, most = a_least * b_least + c_least, a_most * b_most + c_most
            case "rcp":
                exact, least, most = "1.0", 1 / a_most, 1 / a_least
                scaled, error = f"(* {name} {a})", self._of_reciprocal
            case _:
                raise Undecided(f"{term.op} has no model of its rounding")
        may_be_tiny = term.op != "uitofp" and most != 0 and least <= 2**-125
        if term.width != 32 or most >= 2**127 or may_be_tiny:
            raise Undecided(f"{term} may not be a normal f32")
        bounds = [f"(* {_real(1 + sign * error)} {exact})" for sign in (-1, 1)]
        self.lines.append(f"(declare-const {name} Real)")
        self.lines.append(f"(assert (<= {bounds[0]} {scaled} {bounds[1]}))")
        return name, least * (1 - error), most * (1 + error)

    def truncated(self, term: Term) -> str:
        """The real that an `fptoui` rounds down. The caller shows that it does not saturate."""
        if term.op != "fptoui":
            raise Undecided(f"{term} is no conversion to an integer")
        return self.of(term.args[0])[0]


def show(session: Session, lines: list[str], claim: str, failure: str) -> None:
    if session.solve("\n".join([*lines, f"(assert (not {claim}))"])) is not None:
        raise Refuted(failure)


def show_in_integers(session: Session, integers: Integers, claim: str, *facts: str) -> None:
    text, variables = integers.script(claim, facts)
    if (model := session.solve(text)) is not None:
        values = {x: model.get(name, 0) for name, x in variables.items()}
        raise Refuted(f"{describe(values)}\na step of the division loses its invariant")


def by_magnitudes(session: Session, case: Case, lemma: Lemma) -> None:
    """An unsigned division gets the operands' magnitudes, and its result gets the right sign."""
    unsigned = "u" + case.old.op[1:]
    found = [node for node in postorder((case.new,)) if node.op == unsigned]
    if len(found) != 1:
        raise Undecided("the lemma is not one unsigned division")
    for x, size in zip(case.old.args, found[0].args, strict=True):
        about_x = tuple(fact for fact in case.assuming if x in postorder((fact,)))
        prove_case(session, Case(T.ite(T.slt(x, 0), T.neg(x), x), size, about_x))
    (x, y), result = case.old.args, T.var("result", case.old.width)
    negative = T.xor(T.slt(x, 0), T.slt(y, 0)) if unsigned == "udiv" else T.slt(x, 0)
    signed = T.substitute(case.new, {found[0]: result})
    prove_case(session, Case(T.ite(negative, T.neg(result), result), signed, ()))


def short_dividend(session: Session, case: Case, lemma: Lemma) -> None:
    """The product lies strictly between x / y and (x + 1) / y, so it has their integer part."""
    x, y = case.old.args
    model = Rounding({x: 0, y: 1})
    product = f"(* {y.name} {model.truncated(case.new)})"
    lines = [*model.lines, f"(assert (< {x.name} {1 << division.SHORT_DIVIDEND}.0))"]
    claim = f"(< {x.name} {product} (+ {x.name} 1.0))"
    show(session, lines, claim, "rounding can move the quotient past an integer")
    if session.counterexample(T.ult(x, 1 << division.SHORT_DIVIDEND), case.assuming) is not None:
        raise Refuted("the guard admits a longer dividend than the proof")
    dividends = np.arange(1 << division.SHORT_DIVIDEND, dtype=np.uint64)
    [wrong] = Program([T.ne(case.old, case.new)])({x: dividends, y: 0})
    if wrong.any():
        refute(case, {x: int(wrong.argmax()), y: 0})


def _estimate(session: Session, y: Term) -> None:
    """0 < 2 ** width - y * z <= y + 2 ** (width - ESTIMATE_BITS)."""
    for mode in MODES[:2]:
        model = Rounding({y: 1})
        product = f"(* {y.name} {model.truncated(division.estimate(mode, y))})"
        whole = 1 << y.width
        claim = f"(< {whole - (whole >> ESTIMATE_BITS)}.0 {product} {whole}.0)"
        show(session, model.lines, claim, "the estimate can be too large, or far too small")


def newton_steps(session: Session, y: Term, z: Term, steps: int) -> None:
    """Each step takes the shortfall e to less than y + e * e / 2 ** width, and never raises it."""
    integers, whole = Integers(), 1 << y.width
    divisor, before = integers.value(y), integers.value(z)
    shortfall = divisor * before * -1 + whole
    gain = integers.floor(before * shortfall, y.width)
    after = integers.congruent(division.newton_step(y, z))
    claim = f"(= {integers.modulo(after - before - gain, y.width)} 0)"
    show_in_integers(session, integers, claim, f"(> {divisor} 0)", f"(> {shortfall} 0)")

    lines = [f"(declare-const {name} Real)" for name in ("y", "z", "gain", "e", "next")]
    lines += [
        f"(assert (and (>= y 1.0) (>= z 0.0) (> e 0.0) (= e (- {whole}.0 (* y z)))))",
        f"(assert (and (<= (* {whole}.0 gain) (* z e)) (< (* z e) (* {whole}.0 (+ gain 1.0)))))",
        "(assert (and (>= gain 0.0) (= next (- e (* y gain)))))",
    ]
    claim = f"(and (> next 0.0) (<= next e) (< (* {whole}.0 (- next y)) (* e e)))"
    show(session, lines, claim, "a Newton step does not square the error")

    # Past half the range any shortfall is at most 2 * y, since none exceeds 2 ** width.
    lines = [f"(declare-const {name} Real)" for name in ("y", *(f"e{n}" for n in range(steps + 1)))]
    lines.append(f"(assert (<= 1.0 y {whole // 2}.0))")
    lines.append(f"(assert (< 0.0 e0 (+ y {whole >> ESTIMATE_BITS}.0)))")
    for n in range(steps):
        lines.append(f"(assert (< 0.0 e{n + 1} (+ y (/ (* e{n} e{n}) {whole}.0))))")
        lines.append(f"(assert (<= e{n + 1} e{n}))")
    show(session, lines, f"(<= e{steps} (* 2.0 y))", "there are too few Newton steps")


def _correction(session: Session, op: str, x: Term, y: Term, z: Term) -> None:
    whole, guess = 1 << y.width, T.var("guess", y.width)
    lines = [f"(declare-const {name} Real)" for name in "xyzq"]
    lines += [
        f"(assert (and (<= 0.0 x {whole}.0) (>= y 1.0) (< 0.0 (- {whole}.0 (* y z)))))",
        f"(assert (<= (- {whole}.0 (* y z)) (* 2.0 y)))",
        f"(assert (and (<= (* {whole}.0 q) (* x z)) (< (* x z) (* {whole}.0 (+ q 1.0)))))",
    ]
    claim = "(and (<= (* q y) x) (< (- x (* q y)) (* 3.0 y)))"
    show(session, lines, claim, "the first guess can be more than 2 too small")

    result = T.substitute(division.corrected(op, x, y, z), {T.binary("umulh", x, z): guess})
    integers = Integers()
    divisor = integers.value(y)
    left = integers.value(x) - integers.value(guess) * divisor
    for missing in range(3):
        rest = left - divisor * missing
        expected = rest if op == "urem" else integers.value(guess) + missing
        claim = f"(= {integers.modulo(integers.congruent(result) - expected, y.width)} 0)"
        show_in_integers(session, integers, claim, f"(<= 0 {rest})", f"(< {rest} {divisor})")
    by_zero = T.substitute(T.eq(result, T.binary(op, x, y)), {y: T.const(0, y.width)})
    if (values := session.counterexample(by_zero, exact=True)) is not None:
        raise Refuted(f"{describe(values)}\na division by zero has the wrong value")


def same_correction(
    session: Session, correct: Callable[..., Term], op: str, x: Term, y: Term, z: Term
) -> None:
    """Ours is proved, and `correct` is shown to equal it."""
    _correction(session, op, x, y, z)
    if (
        session.counterexample(T.eq(division.corrected(op, x, y, z), correct(op, x, y, z)))
        is not None
    ):
        raise Refuted("the correction differs from the one that was proved")


def by_reciprocal(session: Session, case: Case, lemma: Lemma) -> None:
    (x, y), z = case.old.args, T.var("z", case.old.width)
    # The steps are only proved of the lemma if it is put together from them.
    estimate, steps = division.estimate(lemma.mode, y), 0
    while case.new is not division.corrected(case.old.op, x, y, estimate):
        estimate, steps = division.newton_step(y, estimate), steps + 1
        if estimate.depth > case.new.depth:
            raise Undecided("the lemma is not an estimate, Newton steps and a correction")
    if lemma.mode == MODES[0]:  # the rest does not depend on the mode
        _estimate(session, y)
        newton_steps(session, y, z, steps)
        _correction(session, case.old.op, x, y, z)


def as_llvm_does(session: Session, case: Case, lemma: Lemma) -> None:
    """As `by_reciprocal`, but that the estimate is low is an assumption, tried on the model."""
    (x, y), z = case.old.args, T.var("z", 32)
    estimate, whole = division.llvm_estimate(lemma.mode, y), 1 << 32
    if case.new is not division.llvm_corrected(
        case.old.op, x, y, division.newton_step(y, estimate)
    ):
        raise Undecided("the lemma is not an estimate, a Newton step and a correction")
    model = Rounding({y: 1})
    claim = f"(< {whole - (whole >> ESTIMATE_BITS)}.0 (* {y.name} {model.truncated(estimate)}))"
    show(session, model.lines, claim, "the estimate can be far too small")
    if lemma.mode != MODES[0]:
        return
    newton_steps(session, y, z, 1)
    same_correction(session, division.llvm_corrected, case.old.op, x, y, z)
    session.note = "the second assumption is also tried, on the simulator's reciprocal"
    too_large = Program([T.ne(T.binary("umulh", y, estimate), 0)])
    stride = 1 if session.exhaustive and case.old.op == "udiv" else 4093
    for divisors in _largest_divisors(stride):
        if (wrong := too_large({y: divisors})[0]).any():
            raise Refuted(f"the estimate is too large for {divisors[wrong.argmax()]}")


def _largest_divisors(stride: int) -> Iterator[Lanes]:
    """Divisors that round to one f32 share an estimate, so the largest of them is the worst."""
    yield np.arange(1, 1 << 24, stride, dtype=np.uint64)
    for dropped in range(1, 9):
        ties = (np.arange(1 << 23, 1 << 24, stride, dtype=np.uint64) * 2 + 1) << (dropped - 1)
        yield from (ties - 1, ties)
    yield np.array([(1 << 32) - 1], np.uint64)


def bit_by_bit(session: Session, case: Case, lemma: Lemma) -> None:
    """By induction: x's leading bits are quotient * y + remainder. Narrow cases test the loop."""
    width, op = case.old.width, case.old.op
    remainder, bit, y = T.var("remainder", width), T.var("bit", 1), T.var("y", width)
    after, digit = division.bring_down(remainder, bit, y)
    before = T.concat(bit, remainder)
    taken = T.zext(T.ite(digit, y, T.const(0, width)), width + 1)
    claim = T.and_(
        T.eq(before, T.add(taken, T.zext(after, width + 1))),
        T.ite(T.eq(y, 0), digit, T.ult(after, y)),
    )
    invariant = [T.ult(remainder, 1 << (width - 1)), T.or_(T.eq(y, 0), T.ult(remainder, y))]
    if (values := session.counterexample(claim, invariant)) is not None:
        raise Refuted(f"{describe(values)}\na step of long division loses its invariant")
    a, b = T.var("x", 5), T.var("y", 5)
    old = T.binary(op, a, b)
    narrow = Case(old, cast(Term, call(lemma.result, {"t": old, "x": a, "y": b})), ())
    if (values := session.counterexample(T.eq(old, narrow.new), exact=True)) is not None:
        refute(narrow, values)


def _any_multiplier(session: Session) -> None:
    """Whatever `is_close_enough` accepts divides exactly, for any divisor and any scale."""
    names = ("factor", "divisor", "scale", "bound")
    terms = [T.var(name, 1024) for name in names]
    paths = explore(
        lambda path: division.is_close_enough(*(cast(int, Integer(t, path)) for t in terms))
    )
    for facts in (facts for accepted, facts in paths if accepted):
        integers = Integers()
        factor, divisor, scale, bound = values = [integers.unknown(1, 1 << 256) for _ in terms]
        integers.bind(dict(zip(terms, values, strict=True)))
        x, quotient = integers.unknown(0, 1 << 128), integers.unknown(0, 1 << 128)
        lines = [f"(assert {integers.holds(fact)})" for fact in facts]
        lines += [
            f"(assert (<= {x} {bound}))",
            f"(assert (<= 0 {x - quotient * divisor} {divisor - 1}))",
        ]
        # With a dividend of exactly `bound` the product may reach the next integer, and no further.
        above = x * factor - quotient * scale
        claim = f"(and (<= 0 {above} {scale}) (=> (< {x} {bound}) (< {above} {scale})))"
        # That the product is no integer makes the quotient of -x round down to -quotient - 1.
        claim = f"(and {claim} (=> (< 0 {x}) (< 0 {above})))"
        relaxed = [line.replace(" Int)", " Real)") for line in (*integers.lines, *lines)]
        show(session, relaxed, claim, "an accepted multiplier can give the wrong quotient")


def _any_factor(session: Session, width: int, is_signed: bool) -> None:
    """The code multiplies by any factor, and then shifts. Rounding down twice is as once."""
    x, factor = T.var("x", width), T.var("factor", width)
    scale, shift_right = (
        (division.signed_scaled_down, T.ashr) if is_signed else (division.scaled_down, T.lshr)
    )
    for is_long in (False, True):
        least = int(is_long and not is_signed)
        unshifted = scale(x, factor, is_long, least)
        integers = Integers()
        read = integers.signed_value if is_signed else integers.value
        whole_factor = read(factor) + (is_long << width)
        product = integers.floor(read(x) * whole_factor, width + least)
        has_sign = f"(= (< {read(factor)} 0) {str(is_long).lower()})" if is_signed else "true"
        show_in_integers(session, integers, f"(= {read(unshifted)} {product})", has_sign)
        for more in range(1, width):
            shifted = T.eq(scale(x, factor, is_long, least + more), shift_right(unshifted, more))
            if session.counterexample(shifted) is not None:
                raise Refuted(f"a product of {width} bits is not shifted by {least + more}")


def _last_steps(session: Session, width: int) -> None:
    x, floor, half = (T.var(name, width) for name in ("x", "floor", "half"))
    quotient = T.ite(T.slt(x, 0), T.add(floor, 1), floor)
    for negate, expected in ((False, quotient), (True, T.neg(quotient))):
        prove_case(session, Case(expected, division.toward_zero(floor, x, negate), ()))
    integers = Integers()
    rest = integers.value(x) - integers.value(division.halved(x, half)) * integers.value(half) * 2
    claim = f"(<= 0 {rest} {integers.value(half) * 2 - 1})"
    show_in_integers(session, integers, claim, f"(> {integers.value(half)} 0)")


def by_constant(session: Session, cases: list[Case], lemma: Lemma) -> None:
    """Each step is proved for every divisor and width. All of 8 bits test how they are joined."""
    op = cases[0].old.op
    _any_multiplier(session)
    for width in sorted({case.old.width for case in cases}):
        _any_factor(session, width, op == "sdiv")
        _last_steps(session, width)
    x, dividends = T.var("x", 8), np.arange(256, dtype=np.uint64)
    for k, length in itertools.product(range(3, 256), (4, 7, 8)):
        old = T.binary(op, T.and_(x, (1 << length) - 1), k)
        bound = {"x": old.args[0], "k": k}
        if (new := lemma.conclude(old, bound, KnownBits())) is not None:
            [wrong] = Program([T.ne(old, new)])({x: dividends})
            if wrong.any():
                refute(Case(old, new, ()), {x: int(wrong.argmax())})
    for case in cases:
        try_edges(case)
