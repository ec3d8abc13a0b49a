"""Rules that drop needless extensions, and do in one word what was asked for in two."""

from waveproof.backend.passes.rewrite.legalize import shifted_words
from waveproof.backend.passes.rewrite.rule import rule
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.words import high, low

_LOW_WORD = T.const(ones(32), 64)


def _field(t: Term, width: int) -> Term:
    """The mask of the bits that an `extract` takes."""
    return T.const(ones(t.width) << t.value, width)


def _same_field(t: Term, x: Term) -> Term:
    return T.extract(x, t.value, t.width)


def _from_its_word(e: Term, x: Term) -> Term | None:
    """The word of `x` that has the field `e`, shifted down to it."""
    first, low = divmod(e.value, 32)
    if low + e.width > 32 or 32 * first + 32 > x.width:
        return None
    return T.lshr(T.extract(x, 32 * first, 32), low)


def _shifted_out(e: Term, x: Term, k: int) -> Term | None:
    word = _from_its_word(e, x)
    return word and T.shl(word, k)


def _high_choice(c: Term, x: Term, y: Term) -> Term:
    """A choice of high halves is the high half of a choice, which its user may read for nothing."""
    return T.extract(
        T.ite(c, *(T.shl(T.zext(v, 32), 16) if v.width == 16 else v for v in (x, y))), 16, 16
    )


def _is_high_half(e: Term) -> bool:
    return e.value == 16


def _joined_choice(c: Term, *arms: Term) -> Term:
    return T.ite(c, T.concat(*arms[::2]), T.concat(*arms[1::2]))


def _arms_join(t: Term) -> bool:
    """Whether each arm of the parts would have fewer parts than the whole has."""
    joined = (T.concat(*(part.args[arm] for part in t.args)) for arm in (1, 2))
    return all(each.op != "concat" or len(each.args) < len(t.args) for each in joined)


def _field_before_shift(t: Term, s: Term, x: Term, k: int) -> Term | None:
    start = t.value + (-k if s.op == "shl" else k)
    return T.extract(x, start, t.width) if 0 <= start <= x.width - t.width else None


def _needless_extension(t: Term, known: KnownBits, e: Term, x: Term) -> Term | None:
    fits, shift = (known.fits, T.lshr) if t.op == "zext" else (known.fits_signed, T.ashr)
    if not fits(x, e.value + e.width):
        return None
    return T.resize(shift(x, e.value), t.width, t.op == "sext")


def _is_clean(x: Term, depth: int = 3) -> bool:
    """A guess that extending `x` with zeros will cost nothing."""
    if depth and x.op in ("or", "xor", "shl", "add"):
        return all(_is_clean(arg, depth - 1) for arg in x.args)
    return x.op in ("const", "zext", "var") or (x.op == "and" and x.args[1].op == "const")


def _extended_operands(t: Term, s: Term, x: Term, y: Term) -> Term:
    return T.binary(s.op, T.zext(x, t.width), T.zext(y, t.width))


_FIELDS = (
    rule("field.shift", "extract.small(s:shl|lshr|ashr(x, $k))", _field_before_shift),
    rule(
        "field.and",
        "extract(and(x, y))",
        _same_field,
        lambda t, known, y: known.covers(y, _field(t, y.width)),
    ),
    rule(
        "field.or",
        "extract(or|xor(x, y))",
        _same_field,
        lambda t, known, y: known.disjoint(y, _field(t, y.width)),
    ),
    rule(
        "extend.needless",
        "zext|sext(e:extract(x.32))",
        _needless_extension,
        lambda t: t.width >= 32,
    ),
    rule(
        "extend.not_negative",
        "sext(x)",
        lambda t, x: T.zext(x, t.width),
        lambda known, x: known.fits(x, x.width - 1),
    ),
    rule(
        "extend.constants",
        "zext|sext.short(ite(c, #a, #b))",
        lambda t, c, a, b: T.ite(c, T.rebuild(t, [a]), T.rebuild(t, [b])),
    ),
    rule(
        "extend.bitwise",
        "zext.32(s:and|or|xor.narrow(x, y))",
        _extended_operands,
        pays=lambda s: _is_clean(s),
    ),
    rule(
        "extend.sum",
        "zext.32(s:add.narrow(x, y))",
        _extended_operands,
        lambda known, x, y: known.sum_fits(x, y, x.width),
        pays=lambda s: _is_clean(s),
    ),
    rule(
        "extend.shift",
        "zext.32(shl.narrow(x, $k))",
        lambda x, k: T.shl(T.zext(x, 32), k),
        lambda known, x, k: known.fits(x, x.width - k),
    ),
    rule(
        "extend.by_shifts",
        "ashr.32(shl(x, $j), $k)",
        lambda x, j, k: T.sext(T.extract(x, k - j, 32 - k), 32),
        lambda j, k: j <= k,
    ),
    rule(
        "extend.masked",
        "and.32(zext(e:extract(x.32)), #c)",
        lambda e, x, c: T.and_(T.lshr(x, e.value), T.and_(c, ones(e.width))),
    ),
    rule(
        "extend.shifted_out",
        "shl.32(zext|sext(e:extract(x)), $k)",
        _shifted_out,
        lambda e, k: e.width + k >= 32,
    ),
    rule(
        "field.constants",
        "extract.small(ite(c, #a, #b))",
        lambda t, c, a, b: T.ite(c, _same_field(t, a), _same_field(t, b)),
    ),
    rule(
        "select.high_then",
        "ite.16(c, e:extract(x.32), #y)",
        _high_choice,
        _is_high_half,
        needs="halves",
    ),
    rule(
        "select.high_else",
        "ite.16(c, #x, e:extract(y.32))",
        _high_choice,
        _is_high_half,
        needs="halves",
    ),
    rule(
        "select.two_parts",
        "concat.short(ite(c, a, b), ite(c, x, y))",
        lambda c, a, b, x, y: _joined_choice(c, a, b, x, y),
        pays=_arms_join,
    ),
    rule(
        "select.four_parts",
        "concat.32(ite.8(c, a, b), ite.8(c, d, e), ite.8(c, f, g), ite.8(c, x, y))",
        lambda c, a, b, d, e, f, g, x, y: _joined_choice(c, a, b, d, e, f, g, x, y),
        pays=_arms_join,
    ),
)


def _low_word_only(t: Term, s: Term, x: Term, y: Term) -> Term:
    return _same_field(t, T.binary(s.op, low(x), low(y)))


def _on_low_words(t: Term, known: KnownBits, x: Term, y: Term) -> Term | None:
    if known.fits(x, 32) and known.fits(y, 32):
        return T.binary("ult" if t.op == "slt" else t.op, low(x), low(y))
    if known.fits_signed(x, 32) and known.fits_signed(y, 32):
        return T.binary(t.op, low(x), low(y))
    return None


def _has_zero_low_word(known: KnownBits, x: Term) -> bool:
    return known.disjoint(x, _LOW_WORD)


def _on_high_words(t: Term, x: Term, y: Term) -> Term:
    return T.binary(t.op, high(x), high(y))


def _short_shift_right(t: Term, known: KnownBits, x: Term, k: int) -> Term | None:
    if known.fits(x, 32):
        return T.zext(T.lshr(low(x), k), 64)
    if t.op == "ashr" and known.fits_signed(x, 32):
        return T.sext(T.ashr(low(x), k), 64)
    if _has_zero_low_word(known, x):
        return T.shl(T.resize(high(x), 64, t.op == "ashr"), 32 - k)
    return None


_WORDS = (
    rule(
        "word.sum",
        "extract.short(s:add|sub.64(x, y))",
        _low_word_only,
        lambda t: t.value + t.width <= 32,
        pays=lambda s, known, uses: s not in uses.whole or known.fits(s, 32),
    ),
    rule(
        "word.shift",
        "extract.short(s:shl|lshr|ashr.64(x, $k))",
        lambda t, s, x, k: _same_field(t, shifted_words(s, x, k)),
    ),
    rule("word.low_compare", "eq|ult|slt(x.64, y)", _on_low_words),
    rule(
        "word.high_bound",
        "ult|slt(x.64, y)",
        _on_high_words,
        lambda known, x, y: _has_zero_low_word(known, y) or known.covers(x, _LOW_WORD),
    ),
    rule(
        "word.high_equal",
        "eq(x.64, y)",
        _on_high_words,
        lambda known, x, y: _has_zero_low_word(known, x) and _has_zero_low_word(known, y),
    ),
    rule(
        "word.high_sum",
        "add|sub.64(x, y)",
        lambda t, x, y: T.concat(low(x), _on_high_words(t, x, y)),
        lambda known, y: _has_zero_low_word(known, y),
    ),
    rule("word.shift_right", "lshr|ashr.64(x, $k)", _short_shift_right, lambda k: k < 32),
    rule(
        "word.amount",
        "shl|lshr|ashr.64(x, y)",
        lambda t, x, y: T.binary(t.op, x, T.zext(low(y), 64)),
        pays=lambda y: y.op not in ("const", "zext", "add"),  # `offset.zext` would undo a sum
    ),
    rule(
        "word.masked_amount",
        "shl|lshr|ashr.64(x, zext(and.32(y, #c)))",
        lambda t, x, y: T.binary(t.op, x, T.zext(y, 64)),
        lambda known, c: known.covers(c, T.const(63, 32)),
    ),
)

RULES = (*_FIELDS, *_WORDS)
