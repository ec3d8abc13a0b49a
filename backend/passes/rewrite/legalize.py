"""Brings integer operations to the widths that a chip has: widens the odd, and splits the long.

A value above 64 bits ends as a `concat` of words, from which any word can be taken by folding.
"""

from collections.abc import Callable
from functools import reduce

from waveproof.backend.passes.rewrite.rule import Rule, rule
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.words import ZERO, high, low, sign_mask, whole_words, words

_SIGNED = frozenset({"ashr", "slt", "smin", "smax"})

_MOST_PARTS = 8  # joined in one step: the checker looks only so far into a term


def _is_words(x: Term) -> bool:
    return x.width % 32 == 0


def _extended(t: Term, x: Term) -> Term:
    return T.resize(x, whole_words(x.width), t.op in _SIGNED)


def _widened(t: Term, x: Term, y: Term) -> Term:
    return T.extract(T.binary(t.op, _extended(t, x), _extended(t, y)), 0, t.width)


def _amount(y: Term, width: int) -> Term:
    """The distance that a shift of y's width moves by, in `width` bits."""
    if y.width.bit_count() > 1 and y.op == "zext" and y.args[0].width <= 32 < y.width:
        return T.resize(T.binary("urem", T.zext(y.args[0], 32), y.width), width)
    if y.width.bit_count() > 1:
        return T.resize(T.binary("urem", y, y.width), width)
    return T.and_(T.resize(y, width), y.width - 1)


def _widened_shift(t: Term, x: Term, y: Term) -> Term:
    x = _extended(t, x)
    return T.extract(T.binary(t.op, x, _amount(y, x.width)), 0, t.width)


def _widened_count(t: Term, x: Term) -> Term:
    wide = _extended(t, x)
    extra = wide.width - x.width
    result = T.unary(t.op, T.or_(wide, 1 << x.width) if t.op == "ctz" else wide)
    if t.op == "clz":
        result = T.sub(result, extra)
    return T.extract(result, extra if t.op == "bitreverse" else 0, t.width)


def _packed(t: Term) -> Term:
    """A `concat` of up to 32 bits, by shifts."""
    if t.op != "concat":
        return t
    parts, middle = t.args, len(t.args) // 2
    if len(parts) > _MOST_PARTS:
        parts = T.concat(*parts[:middle]), T.concat(*parts[middle:])
    total, at = T.const(0, t.width), 0
    for part in parts:
        total = T.or_(total, T.shl(T.zext(part, t.width), at))
        at += part.width
    return total


def _funnel(lower: Term, upper: Term, right: int) -> Term:
    """The word that starts at bit `right` of two words."""
    return T.or_(T.lshr(lower, right), T.shl(upper, 32 - right)) if right else lower


def _straddling(t: Term, x: Term) -> Term | None:
    first, right = divmod(t.value, 32)
    if right == 0 or right + t.width <= 32:
        return None
    parts = [*(T.zext(word, 32) for word in words(x)[first:]), ZERO]
    joined = [_funnel(parts[n], parts[n + 1], right) for n in range(whole_words(t.width) // 32)]
    return T.extract(T.concat(*joined), 0, t.width)


def _sign_extended(t: Term, x: Term) -> Term:
    *rest, top = words(x)
    top = T.sext(top, 32)
    fill = T.sext(x, 32) if x.width == 1 else sign_mask(top)
    copies = whole_words(t.width) // 32 - len(rest) - 1
    return T.extract(T.concat(*rest, top, *[fill] * copies), 0, t.width)


def _each_word(t: Term, x: Term, y: Term) -> Term:
    return T.concat(*(T.binary(t.op, a, b) for a, b in zip(words(x), words(y), strict=True)))


def _selected_words(c: Term, x: Term, y: Term) -> Term:
    return T.concat(*(T.ite(c, a, b) for a, b in zip(words(x), words(y), strict=True)))


def _carry_chain(t: Term, x: Term, y: Term) -> Term:
    carry, result = T.FALSE, []
    for a, b in zip(words(x), words(y), strict=True):
        part, incoming = T.binary(t.op, a, b), T.zext(carry, 32)
        total = T.binary(t.op, part, incoming)
        if t.op == "add":
            carry = T.or_(T.ult(part, a), T.ult(total, part))
        else:
            carry = T.or_(T.ult(a, b), T.ult(part, incoming))
        result.append(total)
    return T.concat(*result)


def _compared_words(t: Term, x: Term, y: Term) -> Term:
    pairs = list(zip(words(x), words(y), strict=True))
    if t.op == "eq":
        return reduce(T.and_, (T.eq(a, b) for a, b in pairs))
    less = T.FALSE
    for n, (a, b) in enumerate(pairs, 1):
        less = T.or_(T.binary(t.op if n == len(pairs) else "ult", a, b), T.and_(T.eq(a, b), less))
    return less


def _extreme(t: Term, x: Term, y: Term) -> Term:
    less = T.slt(x, y) if t.op in _SIGNED else T.ult(x, y)
    return T.ite(less, x, y) if t.op.endswith("min") else T.ite(less, y, x)


def _fill(t: Term, parts: list[Term]) -> Term:
    return sign_mask(parts[-1]) if t.op == "ashr" else ZERO


def shifted_words(t: Term, x: Term, k: int) -> Term:
    parts = words(x)
    count, fill = len(parts), _fill(t, parts)
    padded = [*[ZERO] * count, *parts]
    first, right = divmod(t.width + (-k if t.op == "shl" else k), 32)

    def word(n: int) -> Term:
        if n + 1 < len(padded):
            return _funnel(padded[n], padded[n + 1], right)
        return (
            (T.ashr if t.op == "ashr" else T.lshr)(parts[-1], right)
            if n + 1 == len(padded)
            else fill
        )

    return T.concat(*map(word, range(first, first + count)))


def _barrel_shifted(t: Term, x: Term, y: Term) -> Term:
    """Move bits between neighbouring words, then move whole words by each power of two."""
    amount, parts = _amount(y, 32), words(x)
    fill, (along, back) = _fill(t, parts), (T.shl, T.lshr) if t.op == "shl" else (T.lshr, T.shl)
    if t.op == "shl":
        parts.reverse()
    parts = [
        T.or_(along(word, amount), back(back(neighbour, 1), T.not_(amount)))
        for word, neighbour in zip(parts, [*parts[1:], fill], strict=True)
    ]
    for stage in range((len(parts) - 1).bit_length()):
        moved = parts[1 << stage :] + [fill] * (1 << stage)
        stays = T.eq(T.and_(amount, 32 << stage), 0)
        parts = [T.ite(stays, a, b) for a, b in zip(parts, moved, strict=True)]
    return T.concat(*(reversed(parts) if t.op == "shl" else parts))


def _counted_words(t: Term, x: Term) -> Term:
    parts = words(x)
    if t.op == "bitreverse":
        return T.concat(*(T.unary(t.op, word) for word in reversed(parts)))
    first, *rest = parts[::-1] if t.op == "ctz" else parts
    count = T.unary(t.op, first)
    for word in rest:
        here = T.unary(t.op, word)
        popcount = t.op == "popcount"
        count = T.add(count, here) if popcount else T.ite(T.eq(word, 0), T.add(count, 32), here)
    return T.zext(count, t.width)


def _split(name: str, pattern: str, result: Callable[..., Term]) -> tuple[Rule, Rule]:
    """Rules for an operation that `int64` has in 64 bits. The pattern has a gap for the width."""
    return (
        rule(f"split.{name}.64", pattern.format(64), result, unless="int64"),
        rule(f"split.{name}", pattern.format("wide"), result, _is_words),
    )


RULES = (
    rule("poison", "unless_poison(c, x)", lambda x: x),
    rule("bit.sum", "add|sub.1(x, y)", lambda x, y: T.xor(x, y)),
    rule("bit.equal", "eq(x.1, y)", lambda x, y: T.not_(T.xor(x, y))),
    rule("bit.select", "ite.1(c, x, y)", lambda c, x, y: T.or_(T.and_(c, x), T.and_(T.not_(c), y))),
    rule(
        "narrow.shift_right",
        "lshr|ashr.narrow(x, $k)",
        lambda t, x, k: T.resize(T.extract(x, k, t.width - k), t.width, t.op == "ashr"),
    ),
    rule(
        "widen.shift",
        "shl|lshr|ashr.ragged(x, y)",
        _widened_shift,
        pays=lambda t, y: t.width > 32 or y.op != "const",
    ),
    rule("widen.compare", "eq|ult|slt(x.ragged, y)", _widened),
    rule("widen.extreme", "umin|umax|smin|smax.ragged(x, y)", _widened),
    rule("widen.sum", "add|sub.long(x.ragged, y)", _widened),
    rule("widen.count", "popcount|clz|ctz|bitreverse.ragged(x)", _widened_count),
    rule("pack.word", "concat.short(*)", _packed),
    rule(
        "pack.pair",
        "concat.64(*)",
        lambda t: T.concat(_packed(low(t)), _packed(high(t))),
        pays=lambda t: len(t.args) > 2 or t.args[0].width != 32,
    ),
    rule("extract.straddling", "extract(x.long)", _straddling),
    rule(
        "extract.sign",
        "extract(sext(x))",
        lambda t, x: T.sext(T.extract(x, x.width - 1, 1), t.width),
        lambda t, x: t.value >= x.width,
    ),
    rule("extend.zero", "zext.64(x.odd)", lambda t: T.concat(low(t), high(t))),
    rule("extend.sign", "sext.long(x)", _sign_extended),
    rule("split.bitwise", "and|or|xor.long(x, y)", _each_word),
    rule("split.select", "ite.long(c, x, y)", _selected_words),
    rule("split.extreme", "umin|umax|smin|smax.long(x, y)", _extreme),
    rule("split.count", "popcount|clz|ctz|bitreverse.long(x)", _counted_words, _is_words),
    rule("split.far_shift", "shl|lshr|ashr.64(x, $k)", shifted_words, lambda k: k >= 32),
    *_split("sum", "add|sub.{}(x, y)", _carry_chain),
    *_split("compare", "eq|ult|slt(x.{}, y)", _compared_words),
    *_split("constant_shift", "shl|lshr|ashr.{}(x, $k)", shifted_words),
    *_split("shift", "shl|lshr|ashr.{}(x, y)", _barrel_shifted),
)
