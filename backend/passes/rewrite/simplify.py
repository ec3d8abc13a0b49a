"""Rules that shorten logic, sums, shifts and selects without changing their width."""

from waveproof.backend.passes.rewrite.rule import rule
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.words import negate_if


def _shifted_twice(t: Term, s: Term, x: Term, j: int, k: int) -> Term | None:
    if s.op != t.op or (j + k >= t.width and t.op != "ashr"):
        return None
    return T.binary(t.op, x, min(j + k, t.width - 1))


def _there_and_back(t: Term, known: KnownBits, x: Term, j: int, k: int) -> Term | None:
    """A right shift of a left shift that lost nothing."""
    fits = known.fits_signed if t.op == "ashr" else known.fits
    if not fits(x, t.width - j):
        return None
    return T.shl(x, j - k) if j >= k else T.binary(t.op, x, k - j)


def _decided_extreme(t: Term, known: KnownBits, x: Term, y: Term) -> Term | None:
    if not known.holds(T.not_(T.slt(y, x) if t.op[0] == "s" else T.ult(y, x))):
        return None
    return x if t.op.endswith("min") else y


def _on_each_arm(t: Term, c: Term, a: Term, b: Term, k: Term) -> Term:
    return T.ite(c, T.binary(t.op, a, k), T.binary(t.op, b, k))


_LOGIC = (
    rule("and.needless", "and(x, y)", lambda x: x, lambda known, x, y: known.covers(y, x)),
    rule("or.needless", "or(x, y)", lambda x: x, lambda known, x, y: known.covers(x, y)),
    rule(
        "and.masked_out",
        "and(or|xor(x, y), #c)",
        lambda x, c: T.and_(x, c),
        lambda known, y, c: known.disjoint(y, c),
    ),
    rule("and.opposite", "and(x, xor(x, -1))", lambda t: T.const(0, t.width)),
    rule("or.opposite", "or(x, xor(x, -1))", lambda t: T.const(-1, t.width)),
    rule("and.again", "and(x, s:and(x, y))", lambda s: s),
    rule("or.again", "or(x, s:or(x, y))", lambda s: s),
    rule("xor.again", "xor(x, xor(x, y))", lambda y: y),
    rule("and.bit", "and.value(sext(c.1), x)", lambda c, x: T.ite(c, x, T.const(0, x.width))),
)

_SUMS = (
    rule("add.negated", "add(x, sub(0, y))", lambda x, y: T.sub(x, y)),
    rule("add.undone", "add(sub(x, y), y)", lambda x: x),
    rule("add.to_minuend", "add(sub(#c, x), #d)", lambda c, d, x: T.sub(T.add(c, d), x)),
    rule("sub.negated", "sub(x, sub(0, y))", lambda x, y: T.add(x, y)),
    rule("sub.undone", "sub(add(x, y), y)", lambda x: x),
    rule("sub.common", "sub(add(b, x), add(b, y))", lambda x, y: T.sub(x, y)),
)

_SHIFTS = (
    rule(
        "shift.masked_amount",
        "shl|lshr|ashr.32(x, and(y, #c))",
        lambda t, x, y: T.binary(t.op, x, y),
        lambda known, c: known.covers(c, T.const(31, 32)),
    ),
    rule("shift.twice", "shl|lshr|ashr.word(s:shl|lshr|ashr(x, $j), $k)", _shifted_twice),
    rule("shift.back", "lshr|ashr.word(shl(x, $j), $k)", _there_and_back),
    rule(
        "shift.clears_top",
        "lshr.32(shl(x, #k), #k)",
        lambda x, k: T.and_(x, T.lshr(T.const(-1, 32), k)),
    ),
    rule(
        "shift.clears_bottom",
        "shl.32(lshr|ashr(x, #k), #k)",
        lambda x, k: T.and_(x, T.shl(T.const(-1, 32), k)),
    ),
    rule(
        "shift.not_negative",
        "ashr(x, y)",
        lambda x, y: T.lshr(x, y),
        lambda known, x: known.fits(x, x.width - 1),
    ),
    rule("shift.all_sign", "ashr(x, y)", lambda x: x, lambda known, x: known.fits_signed(x, 1)),
)

_CHOICES = (
    rule(
        "select.constants",
        "add|and|or|xor|shl|lshr|ashr|eq|ult|slt(ite(c, #a, #b), #k)",
        _on_each_arm,
        pays=lambda t: t.width == 1 or t.op != "add",
    ),
    rule(
        "select.both_constants",
        "add|and|or|xor(ite(c, #a, #b), ite(c, #x, #y))",
        lambda t, c, a, b, x, y: T.ite(c, T.binary(t.op, a, x), T.binary(t.op, b, y)),
    ),
    rule("select.then", "ite(c, ite(c, x, y), z)", lambda c, x, z: T.ite(c, x, z)),
    rule("select.else", "ite(c, x, ite(c, y, z))", lambda c, x, z: T.ite(c, x, z)),
    rule("select.or", "ite.1(c, 1, x)", lambda c, x: T.or_(c, x)),
    rule("select.implies", "ite.1(c, x, 1)", lambda c, x: T.or_(T.not_(c), x)),
    rule(
        "select.minimum",
        "ite.32(s:ult|slt(x, y), x, y)",
        lambda s, x, y: T.binary(f"{s.op[0]}min", x, y),
    ),
    rule(
        "select.maximum",
        "ite.32(s:ult|slt(x, y), y, x)",
        lambda s, x, y: T.binary(f"{s.op[0]}max", x, y),
    ),
    rule("extreme.decided", "umin|umax|smin|smax.word(x, y)", _decided_extreme),
    rule(
        "compare.bit",
        "eq(s:zext|sext(c.1), #k)",
        lambda s, c, k: T.ite(c, T.eq(T.rebuild(s, [T.TRUE]), k), T.eq(k, 0)),
    ),
    rule("compare.difference", "eq(sub|xor(x, y), 0)", lambda x, y: T.eq(x, y)),
    rule("compare.magnitude", "eq(smax(x, sub(0, x)), 0)", lambda x: T.eq(x, 0)),
    # A division by zero is undefined in the IR, so its expansion need not test for one.
    rule("poison.excluded", "unless_poison(xor(c, -1), ite(c, x, y))", lambda y: y),
    rule(
        "poison.excluded_signed",
        "unless_poison(xor(c, -1), sub(xor(ite(c, x, y), s), s))",
        lambda y, s: negate_if(s, y),
    ),
    rule(
        "poison.excluded_overflow",
        "unless_poison(and(xor(c, -1), d), sub(xor(ite(c, x, y), s), s))",
        lambda y, s: negate_if(s, y),
    ),
)

RULES = (*_LOGIC, *_SUMS, *_SHIFTS, *_CHOICES)
