"""Reducing an equality of two terms to equalities of their operands."""

from collections.abc import Iterable, Iterator

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import FORMATS, FloatFormat
from waveproof.specs.terms.folding import signed
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.check.refinement.facts import Facts
from waveproof.verify.check.unaided.algebra.reals import is_fast

_PRODUCTS = ("fmul", "fadd", "fldexp")  # those that may be one


def pairings(a: Term, b: Term, facts: Facts) -> Iterator[Iterable[tuple[Term, Term]]]:
    """Ways in which `a` equals `b`, if the terms of each pair are equal."""
    for side, other in ((a, b), (b, a)):
        if side.op == "ite" and (known := facts.simplify(side.args[0])).op == "const":
            chosen = side.args[1 if known.value else 2]
            yield [(chosen, other) if side is a else (other, chosen)]
            return
    if a.width == 64 and (a.op == "concat") != (b.op == "concat") and "ite" in (a.op, b.op):
        yield [(T.extract(a, low, 32), T.extract(b, low, 32)) for low in (0, 32)]
        return
    (a, a_negated), (b, b_negated) = as_product(a), as_product(b)
    row = OPERATIONS[a.op]
    if (a.op, a.value, len(a.args)) != (b.op, b.value, len(b.args)) or not a.args or row.loose:
        return
    if is_fast(a) or any(x.width != y.width for x, y in zip(a.args, b.args, strict=True)):
        return
    orders = [a.args, (a.args[1], a.args[0], *a.args[2:])] if row.commutes else [a.args]
    if a_negated != b_negated:
        if a.op != "fmul":
            return
        orders = [(T.fneg(x), y) for x, y in orders]
    if a.op in ("fmul", "fma"):  # a sign may move from one factor to the other
        orders += [(T.fneg(x), T.fneg(y), *rest) for x, y, *rest in orders]
    if a.op == "ite":
        orders.append((T.not_(a.args[0]), a.args[2], a.args[1]))
    for args in orders:
        yield zip(args, b.args, strict=True)


def as_product(term: Term) -> tuple[Term, bool]:
    """The term as a float product, if it is one, and whether that is then negated."""
    if term.op == "xor" and term.args[0].op in _PRODUCTS and T.fneg(term) is term.args[0]:
        product, _ = as_product(term.args[0])
        return (product, True) if product.op == "fmul" else (term, False)
    if term.op == "fadd" and term.args[0] is term.args[1]:
        two = T.const(1 << (term.width - 2), term.width)
        return T.floating("fmul", term.args[0], two, mode=term.value), False
    if term.op == "fldexp" and (factor := _power(term.args[1], FORMATS[term.width])):
        return T.floating("fmul", term.args[0], factor, mode=term.value), False
    return term, False


def _power(exponent: Term, form: FloatFormat) -> Term | None:
    """Two to a constant, or to one of two, if that is a normal number."""
    if exponent.op == "ite" and exponent.args[1].op == exponent.args[2].op == "const":
        then, otherwise = (_power(each, form) for each in exponent.args[1:])
        return then and otherwise and T.ite(exponent.args[0], then, otherwise)
    if exponent.op == "const" and abs(power := signed(exponent.value, exponent.width)) < form.bias:
        return T.const(form.power_of_two(power), form.width)
    return None
