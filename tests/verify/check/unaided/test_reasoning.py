"""The decision procedures that a proof with no witness trusts, against evaluation."""

import random
from collections import Counter

import numpy as np
import pytest

from waveproof.specs.gcn.meaning.integers import add_with_carry, subtract_with_borrow
from waveproof.specs.ir.arithmetic import overflows
from waveproof.specs.lemmas.floats import Floats, number
from waveproof.specs.terms import build as T
from waveproof.specs.terms.evaluate import Program
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import CHOOSES, FAST, GREATER, LESS, OPERATIONS
from waveproof.verify.check.refinement.facts import NO_FACTS
from waveproof.verify.check.refinement.roots import Roots
from waveproof.verify.check.refinement.shapes import outline, unshared_part
from waveproof.verify.check.unaided.algebra import shapes
from waveproof.verify.check.unaided.algebra.arithmetic import Arithmetic
from waveproof.verify.check.unaided.algebra.cases import leave_no_case
from waveproof.verify.check.unaided.algebra.congruence import as_product
from waveproof.verify.check.unaided.algebra.reals import Reals
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner

x, y, z = (T.var(name, 32) for name in "xyz")
a, b = T.var("a", 4), T.var("b", 4)
EVERY_INPUT = {a: np.arange(256) % 16, b: np.arange(256) // 16}
fp = Floats()


def random_term(rng, width, depth):
    if depth == 0:
        return T.resize(rng.choice((a, b)), width, rng.random() < 0.5)
    first, constant = random_term(rng, width, depth - 1), rng.getrandbits(width)
    other = random_term(rng, rng.choice((2, 4, 6, 8)), rng.randrange(depth))
    second = T.resize(other, width, rng.random() < 0.5)
    kind = rng.randrange(5)
    if kind == 0:
        return T.binary(rng.choice(("add", "sub", "mul", "umulh", "smulh", "or")), first, second)
    if kind == 1:
        operations = ("add", "mul", "and", "or", "xor", "shl", "lshr", "ashr")
        return T.binary(rng.choice(operations), first, constant)
    if kind == 2:
        test = T.binary(rng.choice(("ult", "slt", "eq")), first, second)
        return T.resize(T.xor(test, rng.getrandbits(1)), width, rng.random() < 0.5)
    if kind == 3:
        return T.extract(T.concat(other, first), rng.randrange(other.width + 1), width)
    return T.ite(T.ult(first, second), T.const(constant, width), T.const(rng.randrange(4), width))


@pytest.mark.parametrize("seed", range(3))
def test_terms_are_equal_as_polynomials_only_if_they_are_on_every_input(seed):
    """Each term is also cut in two and joined again, which only the polynomials see through."""
    rng, arithmetic, shown = random.Random(seed), Arithmetic(KnownBits()), 0
    terms = [random_term(rng, 6, rng.randrange(1, 4)) for _ in range(250)]
    terms += [T.add(T.and_(term, 7), T.mul(T.lshr(term, 3), 8)) for term in terms]
    values = Program(terms)(EVERY_INPUT)
    by_value = {}
    for term, value in zip(terms, values, strict=True):
        for form in (arithmetic.residue, arithmetic.unsigned, arithmetic.signed):
            first = by_value.setdefault((form, frozenset(form(term).items())), value)
            shown += first is not value
            assert (first == value).all(), term
    assert shown > 600


@pytest.mark.parametrize("seed", range(3))
def test_what_follows_from_facts_holds_wherever_they_do(seed):
    rng, arithmetic, shown = random.Random(seed), Arithmetic(KnownBits()), 0
    for _ in range(250):
        left, right = (random_term(rng, 4, rng.randrange(2)) for _ in range(2))
        op, is_signed = rng.choice(("add", "sub", "mul")), rng.random() < 0.5
        choices = (
            T.not_(overflows(rng.choice((op, op, "add")), rng.random() < 0.5, left, right)),
            T.eq(T.and_(left, right), 0),
            T.binary(rng.choice(("eq", "ult", "slt")), left, right),
        )
        facts = tuple(rng.sample(choices, rng.choice((1, 1, 2))))
        whole = T.resize(T.binary(op, left, right), 9, is_signed)
        apart = T.binary(op, T.resize(left, 9, is_signed), T.resize(right, 9, is_signed))
        if arithmetic.equal(whole, apart, facts):
            shown += 1
            same, *holding = Program([T.eq(whole, apart), *facts])(EVERY_INPUT)
            assert (same >= np.prod(holding, axis=0)).all(), (whole, facts)
    assert 40 < shown < 200


def test_a_sum_by_halves_is_the_sum():
    wide, other = T.var("wide", 64), T.concat(x, y)
    low = T.add(T.extract(wide, 0, 32), x)
    high = T.add(T.extract(wide, 32, 32), y)
    arithmetic = Arithmetic(KnownBits())
    carried = T.add(high, T.zext(T.ult(low, x), 32))
    assert arithmetic.equal(T.concat(low, carried), T.add(wide, other))
    assert not arithmetic.equal(T.concat(low, high), T.add(wide, other))


def test_a_promise_is_used_only_where_it_is_given():
    prover = Reasoner(Roots(), has_fast_math=False)
    whole, apart = T.sext(T.add(x, 1), 64), T.add(T.sext(x, 64), 1)
    even = NO_FACTS.also(prover.promise([T.eq(T.and_(x, 1), 0)]))
    assert prover.equal(whole, apart, even)
    assert not prover.equal(whole, apart)
    assert not prover.equal(whole, apart, NO_FACTS.also(prover.promise([T.ult(y, 3)])))
    assert not prover.is_absurd(even)


def fast(term):
    """The term, as if each of its instructions had every fast-math flag."""
    if not term.args:
        return term
    bits = FAST | CHOOSES * (term.op == "fcmp") if OPERATIONS[term.op].is_float else 0
    return T.make(term.op, term.width, list(map(fast, term.args)), term.value | bits)


def test_floats_are_regrouped_only_with_fast_math():
    one, other = fp.add(fp.add(x, y), z), fp.add(x, fp.add(y, z))
    prover = Reasoner(Roots(), has_fast_math=True)
    assert prover.equal(one, fast(other))
    assert not prover.equal(one, other)
    assert not prover.equal(fast(one), other)


def test_a_sign_moves_between_factors_but_not_out_of_a_sum():
    prover = Reasoner(Roots(), has_fast_math=False)
    assert prover.equal(fp.fma(T.fneg(x), y, z), fp.fma(x, T.fneg(y), z))
    assert prover.equal(fp.mul(T.fneg(x), y), T.fneg(fp.mul(x, y)))
    assert not prover.equal(fp.mul(T.fneg(x), y), fp.mul(x, y))
    assert not prover.equal(fp.add(T.fneg(x), T.fneg(y)), T.fneg(fp.add(x, y)))


@pytest.mark.parametrize("width", FORMATS)
@pytest.mark.parametrize("flushes", [False, True])
def test_a_scaling_is_taken_for_a_product_only_where_it_is_one(width, flushes):
    form, value, choice = FORMATS[width], T.var("value", width), T.var("choice", 1)
    rng, floats, products = random.Random(0), Floats(flushes, flushes), 0
    values = [rng.getrandbits(width) >> rng.choice((0, 0, 1, 7)) for _ in range(2000)]
    inputs = {value: np.array(values, np.uint64), choice: np.arange(2000) % 2}
    for power in (
        -form.bias - 1,
        -form.bias,
        1 - form.bias,
        -3,
        0,
        6,
        form.bias - 1,
        form.bias + 1,
    ):
        for exponent in (T.const(power, 32), T.ite(choice, T.const(power, 32), T.const(1, 32))):
            scaled = floats.ldexp(value, exponent)
            product, _ = as_product(scaled)
            products += product.op == "fmul"
            found, wanted, size = Program([product, scaled, T.fabs(scaled)])(inputs)
            assert ((found == wanted) | (size > form.infinity)).all()
    assert products == 10


@pytest.mark.parametrize(("bound", "is_equal"), [(0x55555555, True), (0x55555556, False)])
def test_a_remainder_may_be_tested_with_an_inverse(bound, is_equal):
    """The wrong bound differs for one value alone, which no sample has."""
    quotient = T.sub(T.binary("smulh", x, 0x55555556), T.ashr(x, 31))
    by_inverse = T.ult(T.add(T.mul(x, 0xAAAAAAAB), 0x2AAAAAAA), bound)
    shape = outline(terms := (by_inverse, T.eq(x, T.mul(quotient, 3))), unshared_part(terms))
    assert shapes.has_high_product(shape)
    assert shapes.are_equal_integers(shape) == is_equal


@pytest.mark.parametrize(
    ("found", "wanted", "is_equal"),
    [
        (fp.mul(x, 1 / 3), fp.op("fdiv_fast", x, number(3, 32)), True),
        (fp.mul(x, 0.3333), fp.op("fdiv_fast", x, number(3, 32)), False),
        (fp.op("fmin_ieee", x, y), T.ite(fp.compare(LESS, x, y), x, y), True),
        (fp.op("fmin_ieee", x, y), T.ite(fp.compare(GREATER, x, y), x, y), False),
        (fp.add(T.fabs(x), y), fp.add(x, y), False),
        (fp.mul(x, 1), x, False),  # the IR may be moving an integer
    ],
)
def test_real_arithmetic(found, wanted, is_equal):
    assert Reals().equal(found, fast(wanted)) == is_equal


@pytest.mark.parametrize("operation", [add_with_carry, subtract_with_borrow])
def test_a_chain_of_carries_is_one_long_operation(operation):
    a, b = T.var("a", 128), T.var("b", 128)
    whole = (T.add if operation is add_with_carry else T.sub)(a, b)
    carry = T.FALSE
    for low in range(0, 128, 32):
        x, y, wanted = (T.extract(each, low, 32) for each in (a, b, whole))
        without_carry, (word, carry) = operation(x, y)[0], operation(x, y, carry)
        assert Arithmetic(KnownBits()).equal(word, wanted)
        assert Arithmetic(KnownBits()).equal(without_carry, wanted) == (low == 0)


def test_no_case_is_left_only_if_no_value_meets_the_tests():
    rng, x, outcomes = random.Random(0), T.var("x", 4), Counter()

    def drawn(depth):
        if depth and rng.random() < 0.5:
            return rng.choice([T.and_, T.or_, T.xor])(drawn(depth - 1), drawn(depth - 1))
        test = rng.choice([T.eq, T.ult, T.slt])(*rng.sample([x, T.const(rng.randrange(16), 4)], 2))
        return T.xor(test, rng.getrandbits(1))

    for _ in range(1000):
        tests = [drawn(2) for _ in range(3)]
        values = ({x: T.const(value, 4)} for value in range(16))
        is_met = any(all(T.substitute(t, value) is T.TRUE for t in tests) for value in values)
        outcomes[is_met, leave_no_case(tests, KnownBits())] += 1
    assert outcomes[True, True] == 0 and outcomes[False, True] > 100
