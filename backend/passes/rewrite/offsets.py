"""Brings sums to the shape that addressing modes have: `(base + zext(offset)) + constant`.

With the constant outermost, neighbouring accesses share everything else. Other sums are left as
they are, because a part with a constant is often shared, scalar, or out of a loop.
"""

from waveproof.backend.passes.rewrite.rule import rule
from waveproof.backend.passes.rewrite.survey import Uses
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.words import low

# Larger constants fit no offset field, and are more likely to be flags or float bits.
_LARGEST_OFFSET = 1 << 16


def _short_sum(x: Term, y: Term) -> Term:
    return T.zext(T.add(low(x), low(y)), 64)


def _is_offset(t: Term, uses: Uses, c: Term) -> bool:
    return uses.in_address(t) and abs(T.split_offset(c)[1]) <= _LARGEST_OFFSET


RULES = (
    rule(
        "offset.or",
        "or.word(x, #c)",
        lambda x, c: T.add(x, c),
        lambda known, x, c: known.disjoint(x, c),
        pays=_is_offset,
    ),
    rule(
        "offset.add",
        "add.word(add(x, #c), y)",
        lambda x, y, c: T.add(T.add(x, y), c),
        pays=_is_offset,
    ),
    rule(
        "offset.minuend",
        "sub.word(add(x, #c), y)",
        lambda x, y, c: T.add(T.sub(x, y), c),
        pays=_is_offset,
    ),
    rule(
        "offset.subtrahend",
        "sub.word(x, add(y, #c))",
        lambda x, y, c: T.sub(T.sub(x, y), c),
        pays=_is_offset,
    ),
    rule(
        "offset.shift",
        "shl.word(add(x, #c), #k)",
        lambda x, c, k: T.add(T.shl(x, k), T.shl(c, k)),
        pays=lambda t, uses, c, k: _is_offset(t, uses, T.shl(c, k)),
    ),
    rule(
        "offset.zext",
        "zext.64(add.32(x, #c))",
        lambda x, c: T.add(T.zext(x, 64), T.zext(c, 64)),
        lambda known, x, c: known.sum_fits(x, c, 32),
        pays=_is_offset,
        needs="int64",
    ),
    rule(
        "offset.aligned_zext",
        "zext.64(add.32(x, #c))",
        lambda x, c: T.add(T.zext(x, 64), T.zext(c, 64)),
        lambda known, x, c: known.disjoint(x, c),
        pays=_is_offset,
        needs="int64",
    ),
    rule(
        "offset.inner_sext",
        "sext.64(add.32(add(x, #c), y))",
        lambda x, y, c: T.add(T.sext(T.add(x, y), 64), T.zext(c, 64)),
        lambda known, x, y, c: known.disjoint(T.add(x, y), c) and known.fits(c, 31),
        pays=_is_offset,
        needs="int64",
    ),
    rule(
        "offset.sext",
        "sext.64(add|or.32(x, #c))",
        lambda x, c: T.add(T.sext(x, 64), T.sext(c, 64)),
        lambda known, x, c: known.disjoint(x, c) and known.fits(c, 31),
        pays=_is_offset,
        needs="int64",
    ),
    rule(
        "offset.short_sext",
        "sext.64(add.32(x, #c))",
        lambda x, c: T.add(T.sext(x, 64), T.sext(c, 64)),
        lambda known, x, c: known.fits_signed(x, 31) and known.fits_signed(c, 31),
        pays=_is_offset,
        needs="int64",
    ),
    rule(
        "offset.short_sum",
        "add.64(x, y)",
        _short_sum,
        lambda known, x, y: known.sum_fits(x, y, 32),
        pays=lambda x, y: "const" not in (x.op, y.op),
    ),
    rule(
        "offset.gather",
        "add.64(add(base, x), y)",
        lambda base, x, y: T.add(base, _short_sum(x, y)),
        lambda known, x, y: known.sum_fits(x, y, 32),
        pays=lambda x, y: "const" not in (x.op, y.op),
    ),
    rule(
        "offset.short_shift",
        "shl.64(x, $k)",
        lambda x, k: T.zext(T.shl(low(x), k), 64),
        lambda known, x, k: k < 32 and known.fits(x, 32 - k),
    ),
)
