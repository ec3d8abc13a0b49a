"""Identities of products, which the checker leaves uninterpreted."""

from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.words import ZERO, high, low, sign_mask, umulh, whole_words, words


def _full_product(a: Term, b: Term) -> Term:
    return T.mul(T.zext(a, 64), T.zext(b, 64))


def _by_words(x: Term, y: Term) -> Term:
    """Long multiplication. A product of two words, plus two more words, fits 64 bits."""
    count = x.width // 32
    total = [ZERO] * count
    for i, a in enumerate(words(x)):
        carry = ZERO
        for j, b in enumerate(words(y)[: count - i], i):
            if j == count - 1:
                total[j] = T.add(T.mul(a, b), T.add(total[j], carry))
            else:
                step = T.add(T.add(_full_product(a, b), T.zext(total[j], 64)), T.zext(carry, 64))
                total[j], carry = low(step), high(step)
    return T.concat(*total)


def _widened(t: Term, x: Term, y: Term) -> Term:
    width = whole_words(t.width)
    return T.extract(T.mul(T.zext(x, width), T.zext(y, width)), 0, t.width)


def _high_by_product(t: Term, x: Term, y: Term) -> Term:
    width = whole_words(2 * t.width)
    x, y = (T.resize(factor, width, t.op == "smulh") for factor in (x, y))
    return T.extract(T.mul(x, y), t.width, t.width)


def _signed_high(x: Term, y: Term) -> Term:
    return T.sub(umulh(x, y), T.add(T.and_(sign_mask(x), y), T.and_(sign_mask(y), x)))


LEMMAS = (
    Lemma("mul.bit", "mul.1(x, y)", lambda x, y: T.and_(x, y)),
    Lemma(
        "mul.power_of_two",
        "mul.word(x, $k)",
        lambda x, k: T.shl(x, k.bit_length() - 1),
        lambda k: k.bit_count() == 1,
    ),
    Lemma("mul.negation", "mul(x, -1)", lambda x: T.neg(x)),
    Lemma(
        "mul.offset",
        "mul.word(add(x, #c), y)",
        lambda x, c, y: T.add(T.mul(x, y), T.mul(c, y)),
    ),
    Lemma("mul.twice", "mul.word(mul(x, #c), #d)", lambda x, c, d: T.mul(x, T.mul(c, d))),
    Lemma("mul.shifted", "shl.word(mul(x, #c), $k)", lambda x, c, k: T.mul(x, T.shl(c, k))),
    Lemma(
        "mul.low",
        "extract.short(mul.64(x, y))",
        lambda t, x, y: T.extract(T.mul(low(x), low(y)), 0, t.width),
        lambda t: t.value == 0,
    ),
    Lemma(
        "mul.short",
        "mul.64(x, y)",
        lambda x, y: T.zext(T.mul(low(x), low(y)), 64),
        lambda t, known: known.fits(t, 32),
    ),
    Lemma(
        "mul.unsigned_words",
        "mul.64(x, y)",
        lambda x, y: _full_product(low(x), low(y)),
        lambda known, x, y: known.fits(x, 32) and known.fits(y, 32),
    ),
    Lemma(
        "mul.unsigned_halves",
        "mul.64(x, y)",
        lambda x, y: T.concat(T.mul(low(x), low(y)), umulh(low(x), low(y))),
        lambda known, x, y: known.fits(x, 32) and known.fits(y, 32),
    ),
    Lemma(
        "mul.signed_halves",
        "mul.64(x, y)",
        lambda x, y: T.concat(T.mul(low(x), low(y)), T.binary("smulh", low(x), low(y))),
        lambda known, x, y: known.fits_signed(x, 32) and known.fits_signed(y, 32),
    ),
    Lemma("mul.words", "mul.long(x, y)", _by_words, lambda t: t.width % 32 == 0),
    Lemma("mul.widen", "mul.long(x.ragged, y)", _widened),
    Lemma("mulh.signed", "smulh.64(x, y)", _signed_high),
    Lemma("mulh.product", "umulh|smulh(x, y)", _high_by_product, lambda t: t.width != 32),
)
