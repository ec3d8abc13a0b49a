"""The solver's view of terms, the shapes that it is shown, and the replay of rewriting."""

import random

import pytest

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import intern, postorder
from waveproof.specs.terms.evaluate import Program, evaluate
from waveproof.specs.terms.folding import BINARY, UNARY
from waveproof.specs.terms.operations import FLUSH
from waveproof.specs.witness import Step
from waveproof.verify.check.refinement.equality import ShapeProver
from waveproof.verify.check.refinement.facts import NO_FACTS
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.roots import Roots
from waveproof.verify.check.refinement.steps import Replay
from waveproof.verify.check.smt.solver import Undecided, counterexample

x, y, z = (T.var(name, 32) for name in "xyz")
EDGES = (0, 1, 5, 33, 0x7FFFFF, 0x800000, 0x7F800000, 0x7F800001, 0x7FC00000, 0x7FFFFFFF)
VALUES = (*EDGES, *(edge | 1 << 31 for edge in EDGES))


def terms_with_a_formula():
    yield from (T.binary(op, x, y) for op in BINARY)
    yield from (T.unary(op, x) for op in UNARY)
    yield from (T.fcmp(outcomes | mode, x, y) for outcomes in (1, 2, 4, 8) for mode in (0, FLUSH))
    yield T.floating("fclass", x, T.mul(y, 0x9E3779B1))
    yield T.shl(T.extract(x, 0, 24), T.extract(y, 3, 24))
    yield T.concat(T.sext(T.extract(x, 20, 12), 20), T.zext(T.slt(x, y), 3), y)


@pytest.mark.parametrize("term", list(terms_with_a_formula()), ids=str)
def test_the_solver_agrees_with_evaluation(term):
    rng = random.Random(0)
    claim = T.TRUE
    for a in VALUES:
        b = rng.choice((a, a ^ 1 << 31, *rng.sample(VALUES, 4)))
        values = {x: T.const(a, 32), y: T.const(b, 32)}
        for node in postorder([term]):
            values.setdefault(
                node, intern(node.op, node.width, tuple(map(values.get, node.args)), node.value)
            )
        claim = T.and_(claim, T.eq(values[term], evaluate(term, {x: a, y: b})))
    assert counterexample(claim, exact=True) is None


@pytest.mark.parametrize("mode", [0, FLUSH])
def test_canonicalizing_is_the_maximum_of_a_value_and_itself(mode):
    one, other = T.floating("fcanonicalize", x, mode=mode), T.floating("fmax_ieee", x, x, mode=mode)
    assert counterexample(T.eq(one, other)) is None
    assert all(evaluate(T.eq(one, other), {x: value}) for value in VALUES)


@pytest.mark.parametrize("mode", [0, FLUSH])
def test_a_half_is_scaled_as_far_by_64_as_by_more(mode):
    half = T.var("half", 16)
    clamped = T.binary("smax", T.binary("smin", y, 64), -64)
    claim = T.eq(*(T.floating("fldexp", half, by, mode=mode) for by in (y, clamped)))
    assert counterexample(claim) is None
    for by in (65, 1000, 2**31 - 1, 2**32 - 65, 2**31):
        assert Program([claim])({half: range(1 << 16), y: by})[0].all()


def test_a_counterexample_breaks_the_claim():
    claim = T.ult(x, T.add(x, 1))
    assert counterexample(claim) == {x: 0xFFFFFFFF}


def test_the_budget_bounds_the_solver():
    divisor = T.or_(y, 1)
    quotient, rest = T.binary("udiv", x, divisor), T.binary("urem", x, divisor)
    with pytest.raises(Undecided):
        counterexample(T.eq(T.add(T.mul(quotient, divisor), rest), x), budget=2000, exact=True)


def deep(term, rounds=3000):
    for _ in range(rounds):
        term = T.xor(T.shl(term, 1), T.add(term, y))
    return term


def test_equality_looks_only_at_the_tops_of_deep_terms():
    prover, a = ShapeProver(Roots()), deep(x)
    assert prover.equal(T.add(a, a), T.shl(a, 1))
    assert prover.equal(T.and_(T.shl(a, 3), 7), T.const(0, 32))
    assert not prover.equal(T.add(a, a), T.shl(a, 2))
    assert not prover.equal(a, deep(z))


def test_a_shape_that_holds_for_some_constants_does_not_serve_for_others():
    prover = ShapeProver(Roots())
    low = T.zext(T.extract(x, 0, 8), 32)
    assert prover.equal(T.or_(low, 0x100), T.add(low, 0x100))
    assert not prover.equal(T.or_(low, 0x80), T.add(low, 0x80))
    assert not prover.equal(T.or_(x, 0x100), T.add(x, 0x100))


def test_a_difference_that_samples_miss_is_left_to_the_solver():
    assert not ShapeProver(Roots()).equal(T.ite(T.eq(T.mul(x, 77), 0x12345678), y, x), x)


def test_facts_serve_only_the_path_that_has_them():
    prover, smaller = ShapeProver(Roots()), T.binary("umin", x, y)
    assert prover.equal(smaller, x, NO_FACTS.also(T.ult(x, y)))
    assert not prover.equal(smaller, x)
    assert prover.is_absurd(NO_FACTS.also(T.ult(x, y), T.ult(y, x)))
    assert not prover.is_absurd(NO_FACTS.also(T.ult(x, y), T.ult(z, x)))


def test_float_arithmetic_commutes_and_no_more():
    prover, twice = ShapeProver(Roots()), (T.add(x, x), T.shl(x, 1))
    assert prover.equal(T.floating("fadd", twice[0], y), T.floating("fadd", y, twice[1]))
    assert not prover.equal(T.floating("fadd", x, y), T.floating("fadd", x, y, mode=FLUSH))
    assert not prover.equal(
        T.floating("fmuladd", twice[0], y, z), T.floating("fmuladd", twice[1], y, z)
    )


def normal(term, steps):
    roots = Roots()
    return Replay(steps, {}, ShapeProver(roots)).normal(term)


SHIFT = T.unless_poison(T.ult(y, 32), T.shl(x, y))
NARROW = T.shl(x, T.binary("umin", y, 32))


def test_steps_are_replayed_from_the_bottom_up():
    steps = {SHIFT: Step(NARROW), T.add(NARROW, NARROW): Step(T.shl(NARROW, 1))}
    assert normal(T.add(SHIFT, SHIFT), steps) is T.shl(NARROW, 1)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({SHIFT: Step(T.shl(x, T.and_(y, 15)))}, "was not shown"),
        ({SHIFT: Step(T.ite(T.ult(y, 32), T.shl(x, y), z))}, "mentions a value"),
        ({SHIFT: Step(x, "no such lemma")}, "by the lemma"),
        ({SHIFT: Step(T.extract(x, 0, 8))}, "was not shown"),
        ({SHIFT: Step(NARROW), NARROW: Step(T.add(NARROW, T.and_(x, T.not_(x))))}, "circle"),
    ],
)
def test_a_wrong_step_costs_the_proof(steps, message):
    with pytest.raises(Failure, match=message):
        normal(SHIFT, steps)
