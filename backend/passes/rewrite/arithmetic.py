"""Which lemma expands each product and quotient."""

from waveproof.backend.passes.rewrite.legality import is_full_product
from waveproof.backend.passes.rewrite.rule import lemma
from waveproof.backend.passes.rewrite.survey import Uses
from waveproof.specs.lemmas.division import SHORT_DIVIDEND
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits


def _has_cheap_quotient(t: Term, known: KnownBits, x: Term, y: Term) -> bool:
    if y.op == "const":
        return y.value != 0
    return t.op == "urem" and t.width == 32 and known.fits(x, SHORT_DIVIDEND)


def _distributes(t: Term, uses: Uses, x: Term, y: Term) -> bool:
    # A factor that `offset.zext` has taken apart must not be put together again, or they loop.
    return (x.op == "zext" and x.width == 64) or (y.op == "const" and uses.in_address(t))


def _is_split_product(t: Term) -> bool:
    return t.width > 64 or not is_full_product(t)


RULES = (
    lemma("mul.bit"),
    lemma("mul.power_of_two"),
    lemma("mul.negation"),
    lemma("mul.offset", pays=_distributes),
    lemma("mul.twice", pays=lambda t: t.width == 32),
    lemma("mul.shifted", pays=lambda t, c, k: t.width == 32 or c.value << k < 2**32),
    lemma("mul.low", pays=lambda t, uses: t.args[0] not in uses.whole),
    lemma("mul.short"),
    lemma("mul.unsigned_words", needs="int64"),
    lemma("mul.unsigned_halves", unless="int64"),
    lemma("mul.signed_halves", pays=_is_split_product),
    lemma("mul.widen"),
    lemma("mul.words", pays=_is_split_product),
    lemma("mulh.signed"),
    lemma("mulh.product"),
    lemma("div.widen"),
    lemma("div.not_negative"),
    lemma("udiv.power_of_two"),
    lemma("sdiv.power_of_two"),
    lemma("div.narrow"),
    lemma("udiv.constant"),
    lemma("sdiv.constant"),
    lemma("rem.quotient", pays=_has_cheap_quotient),
    lemma("div.magnitudes"),
    lemma("udiv.short"),
    lemma("udiv.reciprocal"),
    lemma("udiv.bits"),
)
