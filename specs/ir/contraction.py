"""Every way in which `contract` lets another compiler fuse a product into a sum.

Our own compiler fuses only a product that has one user, so a proof with a witness needs none of it.
"""

from waveproof.specs.ir.arithmetic import FLOAT, Floats, Value
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.operations import FAST, FUSABLE, OPEN


def _product_in(term: Term) -> Term:
    return term.args[0] if term.op == "xor" else term


def factors(term: Term) -> tuple[Term, Term] | None:
    """Of a product, or of its negation."""
    if term.op == "xor" and term.args[0].op == "fmul" and T.fneg(term) is term.args[0]:
        return T.fneg(term.args[0].args[0]), term.args[0].args[1]
    return (term.args[0], term.args[1]) if term.op == "fmul" else None


def is_fusable(addend: Term) -> bool:
    product = _product_in(addend)
    return product.op == "fmul" and bool(product.value & FUSABLE)


def toggled(addend: Term) -> Term:
    """A product or its negation, with the mark `FUSABLE` set or cleared."""
    old = _product_in(addend)
    new = T.floating("fmul", *old.args, mode=old.value ^ FUSABLE)
    return new if addend is old else T.rebuild(addend, (new, addend.args[1]))


class Products:
    """Knows which products may be fused. Equal ones are one term, so all must allow it."""

    def __init__(self) -> None:
        self._may_fuse: dict[Term, bool] = {}

    def note(self, value: Value, has_flag: bool) -> None:
        """Whatever else gives a product or its negation, as `arithmetic.fence` does, forbids it."""
        for term in map(_product_in, filter(factors, value)):
            self._may_fuse[term] = has_flag and self._may_fuse.get(term, not term.value & FAST)

    def add_up(self, floats: Floats, op: str, a: Term, b: Term) -> Term:
        """A sum or a difference that has the flag."""
        plain = FLOAT[op](floats, a, b)
        addends = (a, T.fneg(b) if op == "fsub" else b)
        fusable = [
            (pair, addends[1 - side])
            for side, term in enumerate(addends)
            if (pair := factors(term)) and self._may_fuse.get(_product_in(term))
        ]
        if not fusable or plain.op != "fadd":
            return plain
        pair, addend = min(fusable, key=lambda each: each[1].key)
        addend = toggled(addend) if len(fusable) == 2 else addend
        return T.floating("fmuladd", *pair, addend, mode=plain.value | OPEN)
