"""Which lemma expands or settles each float operation."""

from waveproof.backend.passes.rewrite.rule import lemma
from waveproof.specs.lemmas import float_division, float_functions
from waveproof.specs.lemmas.float_identities import CANONICAL
from waveproof.specs.terms.core import Term

_CANONICAL = frozenset({"const", *CANONICAL.split("|")})


def _is_canonical(x: Term, depth: int = 3) -> bool:
    """A guess that canonicalizing `x` will turn out to be needless."""
    if depth and x.op == "ite":
        return all(_is_canonical(arm, depth - 1) for arm in x.args[1:])
    if depth and x.op in ("and", "or", "xor") and x.args[1].op == "const":
        return _is_canonical(x.args[0], depth - 1)
    return x.op in _CANONICAL


RULES = (
    lemma("fmuladd.fused"),
    *(
        lemma(name, pays=lambda t, uses: t in uses.mixing, needs="mix")
        for name in ("fadd.fused", "fmul.fused")
    ),
    lemma("minmax.quieted", unless="minmax"),
    lemma("canonical.result"),
    lemma("canonical.constant"),
    lemma("canonical.sign"),
    lemma("canonical.select", pays=lambda t: _is_canonical(t.args[0])),
    lemma("fold.exponent"),
    lemma("fold.significand"),
    lemma("fold.widen"),
    lemma("itofp.bit"),
    lemma("itofp.widen"),
    lemma("itofp.word"),
    lemma("itofp.half"),
    lemma("itofp.double"),
    lemma("itofp.magnitude"),
    lemma("itofp.leading_half"),
    lemma("fptoi.half"),
    lemma("fptoi.single", needs="f64"),
    lemma("fptoi.clamp"),
    lemma("fptoi.double"),
    lemma("fptoi.shifts"),
    lemma("fconvert.single"),
    lemma("half.direct", needs="halves"),
    *(lemma(each.name) for each in (*float_division.LEMMAS, *float_functions.LEMMAS)),
)
