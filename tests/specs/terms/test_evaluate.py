"""NumPy evaluation against Python's integers and exact fractions."""

import math
import random
import struct
from fractions import Fraction

import numpy as np
import pytest

from waveproof.specs.terms import build as T
from waveproof.specs.terms.evaluate import Program, evaluate
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import BINARY, UNARY, ones, signed
from waveproof.specs.terms.operations import FLUSH, FLUSH_RESULT, LESS, OPERATIONS, UNORDERED

CODES = {16: "<e", 32: "<f", 64: "<d"}


def number(bits, width):
    return struct.unpack(CODES[width], bits.to_bytes(width // 8, "little"))[0]


def pattern(value, width):
    return int.from_bytes(struct.pack(CODES[width], value), "little")


def rounded(exact, width):
    """The bits nearest to a fraction that is not zero."""
    form, size = FORMATS[width], abs(Fraction(exact))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(exponent - (size < Fraction(2) ** exponent), 1 - form.bias)
    digits = round(size / Fraction(2) ** (exponent - form.fraction_bits))
    bits = min(form.power_of_two(exponent - 1) + digits, form.infinity)
    return bits | (form.sign if exact < 0 else 0)


def integers(rng, width, count=200):
    edges = [0, 1, ones(width), ones(width - 1), 1 << (width - 1)]
    draws = (lambda: rng.choice(edges), lambda: rng.getrandbits(rng.randint(1, width)))
    return [rng.choice((*draws, lambda: rng.getrandbits(width)))() for _ in range(count)]


def finite_floats(rng, width, count):
    form = FORMATS[width]
    top = 2 * form.bias

    def draw():
        exponent = rng.choice((rng.randint(0, top), form.bias + rng.randint(-2, 2), 0, 1, top))
        fraction = integers(rng, form.fraction_bits, 1)[0] or 1
        return rng.getrandbits(1) * form.sign | exponent << form.fraction_bits | fraction

    return [draw() for _ in range(count)]


def run(term, columns):
    return [int(value) for value in Program([term])(columns)[0]]


@pytest.mark.parametrize("width", [1, 7, 16, 32, 33, 48, 64, 65, 128])
def test_integer_operations_match_folding(width):
    rng = random.Random(width)
    a, b = T.var("a", width), T.var("b", width)
    env = {a: integers(rng, width), b: integers(rng, width)}
    for op, function in BINARY.items():
        expected = [function(x, y, width) & ones(width) for x, y in zip(*env.values(), strict=True)]
        assert run(T.binary(op, a, b), env) == expected, op
    for op, function in UNARY.items():
        assert run(T.unary(op, a), env) == [function(x, width) for x in env[a]], op
    assert run(T.sext(a, 2 * width), env) == [signed(x, width) & ones(2 * width) for x in env[a]]
    middle = T.extract(T.add(T.concat(a, b), 1), width // 2, width)
    assert run(middle, env) == [
        (x + (y << width) + 1) >> width // 2 & ones(width)
        for x, y in zip(*env.values(), strict=True)
    ]


@pytest.mark.parametrize("width", [16, 32, 64])
def test_fma_rounds_once(width):
    rng = random.Random(width)
    a, b, c = (T.var(name, width) for name in "abc")
    env = {variable: finite_floats(rng, width, 1500) for variable in (a, b, c)}
    products = run(T.floating("fmul", a, b), env)
    for n in range(0, 1500, 3):  # cancellation exposes the low half of the product
        if math.isfinite(number(products[n], width)):
            env[c][n] = products[n] ^ FORMATS[width].sign
    for *operands, got in zip(*env.values(), run(T.floating("fma", a, b, c), env), strict=True):
        x, y, z = (Fraction(number(bits, width)) for bits in operands)
        assert got == (rounded(x * y + z, width) if x * y + z else 0), operands


@pytest.mark.parametrize("width", [32, 64])
def test_the_division_sequence_is_correctly_rounded(width):
    rng = random.Random(width)
    n, d = T.var("n", width), T.var("d", width)
    form = FORMATS[width]
    special = [0, form.sign, form.infinity, form.nan, form.power_of_two(0)]
    env = {
        n: finite_floats(rng, width, 3000) + [x for x in special for _ in special],
        d: finite_floats(rng, width, 3000) + special * len(special),
    }
    one = T.const(form.power_of_two(0), width)
    top, bottom = T.floating("div_scale", n, d, n), T.fneg(T.floating("div_scale", d, d, n))
    inverse = T.floating("rcp", T.fneg(bottom))
    for _ in range(width // 32):
        inverse = T.floating("fma", T.floating("fma", bottom, inverse, one), inverse, inverse)
    quotient = T.floating("fmul", top, inverse)
    if width == 32:
        quotient = T.floating("fma", T.floating("fma", bottom, quotient, top), inverse, quotient)
    rest = T.floating("fma", bottom, quotient, top)
    last = T.floating("div_fmas", rest, inverse, quotient, T.floating("div_scale_flag", n, d, n))
    got, exact = Program([T.floating("div_fixup", last, d, n), T.floating("fdiv", n, d)])(env)
    assert (got == exact).all()


@pytest.mark.parametrize("source", [8, 32, 64, 128])
@pytest.mark.parametrize("width", [16, 32, 64])
def test_conversions(source, width):
    rng = random.Random(source + width)
    a, x = T.var("a", source), T.var("x", width)
    above_a_tie = (1 << (source - 2)) + (1 << max(source - 26, 0)) + 1
    values = [*integers(rng, source), above_a_tie]
    for op, read in (("uitofp", lambda v: v), ("sitofp", lambda v: signed(v, source))):
        expected = [rounded(read(v), width) if v else 0 for v in values]
        assert run(T.floating(op, a, width=width), {a: values}) == expected
    floats = finite_floats(rng, width, 200)
    limits = {"fptoui": (0, ones(source)), "fptosi": (-(1 << source - 1), ones(source - 1))}
    for op, (low, high) in limits.items():
        expected = [max(low, min(high, int(number(v, width)))) & ones(source) for v in floats]
        specials = [FORMATS[width].nan, FORMATS[width].infinity]
        got = run(T.floating(op, x, width=source), {x: floats + specials})
        assert got == [*expected, 0, high]


TINY, SIGNALLING, NAN, ONE = 1, 0x7F800001, 0x7FC00000, 0x3F800000


@pytest.mark.parametrize(
    ("op", "mode", "operands", "expected"),
    [
        ("fadd", 0, (TINY, TINY), 2),
        ("fadd", FLUSH, (TINY, TINY), 0),
        ("fmul", FLUSH, (0x80800000, 0.5), -0.0),
        ("fmin", 0, (0.0, -0.0), -0.0),
        ("fmax", 0, (-0.0, 0.0), 0.0),
        ("fmin", 0, (SIGNALLING, 1.0), 1.0),
        ("fmax_ieee", 0, (NAN, 1.0), 1.0),
        ("fmax_ieee", 0, (SIGNALLING, 1.0), NAN),
        ("fcanonicalize", 0, (SIGNALLING,), NAN),
        ("fcmp", LESS, (0, TINY), 1),
        ("fcmp", LESS | FLUSH, (0, TINY), 0),
        ("fcmp", UNORDERED, (NAN, ONE), 1),
        ("fclass", 0, (0x80000001, 1 << 4), 1),
        ("fclass", 0, (SIGNALLING, 0x3FE), 0),
        ("fract", 0, (-1e-30,), 0x3F7FFFFF),
        ("frexp_exp", 0, (TINY,), -148 & ones(32)),
        ("frexp_exp", 0, (math.inf,), 0),
        ("fldexp", 0, (1.5, -149 & ones(32)), 2),
        ("rcp", 0, (0x7F000000,), 0),
        ("log2", 0, (TINY,), -math.inf),
        ("flog2", 0, (TINY,), -149.0),
        ("sin", 0, (0.5,), 0.0),
        ("sin", 0, (-1.25,), -1.0),
        ("cos", 0, (0.5,), -1.0),
        ("frem", 0, (-7.0, 2.0), -1.0),
    ],
)
def test_single_values(op, mode, operands, expected):
    def bits(value):
        return pattern(value, 32) if isinstance(value, float) else value

    term = T.floating(op, *(T.const(bits(value), 32) for value in operands), mode=mode)
    assert evaluate(term, {}) == bits(expected)


def test_a_conversion_has_a_mode_on_each_side():
    small = T.const(pattern(2.0**-24, 32), 32)
    assert evaluate(T.floating("fconvert", small, mode=FLUSH, width=16), {}) == 1
    assert evaluate(T.floating("fconvert", small, mode=FLUSH_RESULT, width=16), {}) == 0


def test_trig_preop_gives_two_over_pi():
    parts = [T.floating("trig_preop", T.const(0, 64), T.const(n, 32)) for n in range(2)]
    assert sum(number(evaluate(part, {}), 64) for part in parts) == 2 / math.pi


def test_every_float_operation_evaluates_and_broadcasts():
    for op, row in OPERATIONS.items():
        if row.is_float and "x" not in row.signature:
            letters = row.signature.partition(":")[0]
            args = [T.var(f"a{n}", {"w": 64, "i": 32, "b": 1}[c]) for n, c in enumerate(letters)]
            env = {arg: np.ones((n + 2,) + (1,) * n, np.uint64) for n, arg in enumerate(args)}
            (got,) = Program([T.floating(op, *args, mode=LESS)])(env)
            assert got.dtype == np.uint64, op
            assert got.ndim == len(args), op
