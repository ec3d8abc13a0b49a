"""The normal form of a term is legal, has the term's value, and follows from the logged steps."""

import random

import numpy as np
import pytest

from waveproof.backend.passes.rewrite import GCN_FEATURES, Rewriter, is_legal
from waveproof.specs.ir.program import Block, Kernel, Space, Store
from waveproof.specs.lemmas.catalog import LEMMAS
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import postorder
from waveproof.specs.terms.evaluate import Program
from waveproof.specs.terms.folding import BINARY, UNARY
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.words import words

WIDTHS = (1, 4, 8, 16, 24, 32, 48, 64, 96, 128)
TARGETS = {"gcn": GCN_FEATURES, "words_only": frozenset({"minmax", "flush_f32"})}
DIVISIONS = ("udiv", "urem", "sdiv", "srem")


def draw(rng, width):
    near_a_power = (1 << rng.randrange(width + 1)) + rng.randrange(-2, 2)
    value = rng.choice([rng.getrandbits(rng.randint(1, width)), near_a_power, rng.randrange(40)])
    return rng.choice([value, value, -value, rng.getrandbits(width)]) % (1 << width)


def random_term(rng, width, depth):
    if depth == 0 or rng.random() < 0.1:
        if rng.random() < 0.25:
            return T.const(draw(rng, width), width)
        return T.var(f"{rng.choice('ab')}{width}", width)

    def operand(of=width):
        return random_term(rng, of, depth - 1)

    other = rng.choice((*WIDTHS, 32, 32, 64, 64))
    kind = rng.randrange(12)
    if kind < 3 and other > width:
        return T.extract(operand(other), rng.choice([0, rng.randint(0, other - width)]), width)
    if kind < 3 and other < width:
        if kind == 0:
            return T.concat(operand(other), operand(width - other))
        return T.resize(operand(other), width, kind == 1)
    if kind == 3:
        return T.ite(operand(1), operand(), operand())
    if kind == 4 and rng.random() < 0.3:
        return T.unary(rng.choice(list(UNARY)), operand())
    if width == 1 and kind < 9:
        second = draw(rng, other) if rng.random() < 0.5 else operand(other)
        return T.binary(rng.choice(["eq", "ult", "slt"]), operand(other), second)
    common = ["add", "and", "or", "xor", "shl", "lshr", "ashr", "mul", "sub"]
    rare = [op for op in BINARY if op not in ("eq", "ult", "slt")] if width <= 64 else common
    op = rng.choice(rng.choice([common, common, rare]))
    if op in ("shl", "lshr", "ashr") and (width == 96 or rng.random() < 0.6):
        return T.binary(op, operand(), rng.randrange(width))
    return T.binary(op, operand(), draw(rng, width) if rng.random() < 0.4 else operand())


def replay(term, steps, memo):
    """The checker's definition of a normal form."""
    if term not in memo:
        rebuilt = T.rebuild(term, [replay(arg, steps, memo) for arg in term.args])
        memo[term] = replay(steps[rebuilt].new, steps, memo) if rebuilt in steps else rebuilt
    return memo[term]


def kernel_using(term, rng):
    """Stores the term at addresses that are parts of it, so that they have both uses."""
    parts = postorder([term])
    stores = [
        Store(number=0, space=Space.GLOBAL, address=address, size=1, align=1, value=term)
        for address in rng.sample(parts, len(parts) // 3)
    ]
    return Kernel("k", [Block("entry", statements=stores)])


def check(term, features, rng, replayed=True):
    rewriter = Rewriter(features, {})
    if rng.random() < 0.5:
        rewriter.survey(kernel_using(term, rng))
    pieces = [term] if term.width == 64 and "int64" in features else words(term)
    normal = [rewriter.normal(piece) for piece in pieces]
    assert all(is_legal(piece, features) for piece in normal), (term, normal)
    program = Program(pieces + normal)
    values = program({v: [draw(rng, v.width) for _ in range(64)] for v in program.variables})
    assert np.array_equal(values[: len(pieces)], values[len(pieces) :]), term
    if replayed:
        memo, known = {}, KnownBits()
        assert [replay(piece, rewriter.steps, memo) for piece in pieces] == normal, term
        for old, step in rewriter.steps.items():
            assert not step.lemma or LEMMAS[step.lemma].apply(old, known) is step.new


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("width", WIDTHS)
def test_every_integer_operation(target, width):
    rng = random.Random(width)
    x, y = T.var("x", width), T.var("y", width)
    for op in BINARY:
        is_long_division = op in (*DIVISIONS, "shl", "lshr", "ashr") and width > 64
        if not is_long_division or (op, width, target) in (
            ("sdiv", 96, "gcn"),
            ("ashr", 128, "gcn"),
        ):
            check(T.binary(op, x, y), TARGETS[target], rng, replayed=not is_long_division)
        check(T.binary(op, x, draw(rng, width) | 1), TARGETS[target], rng)
    for op in UNARY:
        check(T.unary(op, x), TARGETS[target], rng)


@pytest.mark.parametrize("target", TARGETS)
def test_random_terms(target):
    rng = random.Random(1)
    for _ in range(300):
        check(random_term(rng, rng.choice((*WIDTHS, 32, 64)), 3), TARGETS[target], rng)


@pytest.mark.parametrize("source", WIDTHS)
@pytest.mark.parametrize("width", [16, 32, 64])
def test_conversions(source, width):
    rng = random.Random(source)
    for features in TARGETS.values() if width == 32 else [GCN_FEATURES]:
        for op in ("sitofp", "uitofp"):
            check(T.floating(op, T.var("x", source), width=width), features, rng)
        for op in ("fptosi", "fptoui"):
            scaled = T.floating(
                "fmul", T.floating("sitofp", T.var("n", 32), width=width), T.var("x", width)
            )
            check(T.floating(op, scaled, width=source), features, rng)


@pytest.mark.parametrize("op", ["mul", "shl", "lshr", "umulh", "udiv"])
def test_an_offset_that_has_moved_out_stays_out(op):
    index = T.zext(T.add(T.zext(T.var("i", 8), 32), 1), 64)
    for other in (T.var("x", 64), T.zext(T.var("n", 32), 64), index):
        for seed in range(4):
            check(T.binary(op, other, index), GCN_FEATURES, random.Random(seed))


A, B = T.var("a", 32), T.var("b", 32)
BASE, SMALL = T.var("base", 64), T.zext(T.var("item", 10), 32)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (
            T.add(BASE, T.shl(T.zext(T.add(SMALL, 3), 64), 2)),
            T.add(T.add(BASE, T.zext(T.shl(SMALL, 2), 64)), 12),
        ),
        (T.extract(T.add(T.zext(A, 64), T.sext(B, 64)), 0, 32), T.add(A, B)),
        (T.ashr(T.shl(T.zext(A, 64), 32), 30), T.shl(T.concat(A, T.ashr(A, 31)), 2)),
        (T.slt(T.sext(A, 64), T.sext(B, 64)), T.slt(A, B)),
        (T.shl(A, T.and_(B, 31)), T.shl(A, B)),
        (T.and_(SMALL, 0xFFFF), SMALL),
        (T.binary("udiv", A, 3), T.lshr(T.binary("umulh", A, 0xAAAAAAAB), 1)),
    ],
)
def test_the_short_form(term, expected):
    assert Rewriter(GCN_FEATURES, {}).normal(term) is expected


def test_a_sum_is_not_narrowed_if_its_high_word_is_read():
    total = T.add(BASE, T.zext(A, 64))
    store = Store(
        number=0, space=Space.GLOBAL, address=total, size=4, align=4, value=words(total)[0]
    )
    rewriter = Rewriter(GCN_FEATURES, {})
    rewriter.survey(Kernel("k", [Block("entry", statements=[store])]))
    assert rewriter.normal(store.value) is store.value


def test_bindings_replace_variables():
    place, index = T.var("place", 32), T.var("index", 32)
    rewriter = Rewriter(GCN_FEATURES, {place: T.const(64, 32)})
    assert rewriter.normal(T.add(T.add(place, index), 4)) is T.add(index, 68)


def test_depth_is_no_limit():
    x = T.var("x", 64)
    for n in range(3000):
        x = T.xor(T.add(x, T.var("y", 64)), n)
    assert is_legal(Rewriter(GCN_FEATURES, {}).normal(x))
