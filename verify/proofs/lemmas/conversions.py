"""The lemmas of long conversions, which are too much for one query, proved exponent by exponent."""

import math
from collections.abc import Iterator

from waveproof.specs.lemmas.floats import value_of
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import evaluate
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import ones, signed
from waveproof.specs.terms.words import clamp, negate_if, sign_mask
from waveproof.verify.check.smt.solver import Undecided
from waveproof.verify.proofs import ieee
from waveproof.verify.proofs.equality import agreement, prove_case, refute
from waveproof.verify.proofs.framework import Session
from waveproof.verify.proofs.instances import Case

_DOUBLE = FORMATS[64]
_POINT, _WIDTH = 84, 152  # a double from 1 to 2 ** 64 fits, and so does a 2 ** 32nd of it


def _fields(case: Case) -> Iterator[tuple[int, Term]]:
    """Where a field of the operand starts, and a value of it that settles the exponent."""
    x = case.old.args[0]
    if case.old.op.endswith("itofp"):
        is_signed = case.old.op == "sitofp"
        yield from ((low, T.const(1, x.width - low)) for low in range(x.width - is_signed))
        if is_signed:
            yield from ((low, T.const(-2, x.width - low)) for low in range(x.width - 1))
        return
    form = FORMATS[x.width]
    for exponent in range(min(case.old.width, form.bias + 1)):
        yield form.fraction_bits, T.const(form.bias + exponent, x.width - 1 - form.fraction_bits)


def _has(x: Term, low: int, field: Term) -> Term:
    return T.eq(T.extract(x, low, field.width), field)


def _with(x: Term, low: int, field: Term) -> Term:
    high = low + field.width
    below = [T.extract(x, 0, low)] if low else []
    above = [T.extract(x, high, x.width - high)] if high < x.width else []
    return T.concat(*below, field, *above)


def _prove_the_rest(session: Session, case: Case) -> None:
    """Zeros, fractions, and what is out of range."""
    others = (T.not_(_has(case.old.args[0], *field)) for field in _fields(case))
    prove_case(session, case._replace(assuming=(*case.assuming, *others)))


def by_exponents(session: Session, case: Case, lemma: Lemma) -> None:
    """The field is put into the terms. As a hypothesis it would not simplify the circuit."""
    x = case.old.args[0]
    for low, field in _fields(case):
        claim = T.substitute(agreement(case.old, case.new), {x: _with(x, low, field)})
        where = (*case.assuming, _has(x, low, field))
        if (values := session.counterexample(claim, where, lowering=ieee.ieee)) is not None:
            refute(case, values)
    _prove_the_rest(session, case)


class _FixedPoint:
    """Floats as signed fixed-point numbers, which they equal provided that all of `exact` hold.

    No such number is subnormal or infinite as an f32 or a double. The sign of a zero is not kept.
    """

    def __init__(self, values: dict[Term, Term]) -> None:
        self._values = values
        self.exact: list[Term] = []

    def of(self, term: Term) -> Term:
        if term not in self._values:
            self._values[term] = value = self.unrounded(term)
            if term.op in ("fadd", "fma", "sitofp", "uitofp"):
                self.exact.append(_fits(value, term.width))
        return self._values[term]

    def unrounded(self, term: Term) -> Term:
        match term.op, term.width, term.args:
            case "sitofp" | "uitofp", 64, (a,) if a.width <= 64:
                return T.shl(T.resize(self.integer(a), _WIDTH, term.op == "sitofp"), _POINT)
            case "fadd", 64, (a, b):
                return self._narrowed(T.add(*(T.sext(self.of(x), _WIDTH + 1) for x in (a, b))))
            case "xor", 64, (a, Term(op="const", value=_DOUBLE.sign)):
                return self._narrowed(T.neg(T.sext(self.of(a), _WIDTH + 1)))
            case "fldexp", 64, (a, Term(op="const", value=by)) if abs(signed(by, 32)) < _WIDTH:
                return self._scaled(self.of(a), signed(by, 32))
            case "fmul", _, (a, factor) if factor.op == "const":
                return self._times(self.of(a), factor)
            case "fma", _, (a, factor, b) if factor.op == "const":
                parts = self._times(self.of(a), factor), self.of(b)
                return self._narrowed(T.add(*(T.sext(x, _WIDTH + 1) for x in parts)))
            case "and", _, (a, _) if term is T.fabs(a):
                wide = T.sext(self.of(a), _WIDTH + 1)
                return self._narrowed(negate_if(sign_mask(wide), wide))
            case "ffloor", _, (a,):
                return T.and_(self.of(a), -1 << _POINT)
            case "ftrunc", _, (a,):
                return _toward_zero(self.of(a))
        raise Undecided(f"{term} has no value in fixed point")

    def _times(self, value: Term, factor: Term) -> Term:
        significand, exponent = math.frexp(value_of(factor))
        if abs(significand) != 0.5:
            raise Undecided(f"{factor} is no power of two")
        scaled = self._scaled(value, exponent - 1)
        return scaled if significand > 0 else self._narrowed(T.neg(T.sext(scaled, _WIDTH + 1)))

    def _narrowed(self, wide: Term) -> Term:
        value = T.extract(wide, 0, _WIDTH)
        self.exact.append(T.eq(T.sext(value, wide.width), wide))
        return value

    def _scaled(self, value: Term, by: int) -> Term:
        there, back = (T.shl, T.ashr) if by > 0 else (T.ashr, T.shl)
        scaled = there(value, abs(by))
        self.exact.append(T.eq(back(scaled, abs(by)), value))
        return scaled

    def integer(self, term: Term) -> Term:
        """`term`, with its conversions from floats done in fixed point."""
        converted = {}
        for node in postorder((term,)):
            if node.op in ("fptosi", "fptoui") and node.args[0].width >= 32 and node.width <= 64:
                whole = T.extract(_toward_zero(self.of(node.args[0])), _POINT, _WIDTH - _POINT)
                highest = ones(node.width - (node.op == "fptosi"))
                lowest = ~highest if node.op == "fptosi" else 0
                converted[node] = T.extract(clamp(whole, lowest, highest), 0, node.width)
        return T.substitute(term, converted)


def _toward_zero(value: Term) -> Term:
    return T.and_(T.ite(T.slt(value, 0), T.add(value, ones(_POINT)), value), -1 << _POINT)


def _fits(value: Term, width: int) -> Term:
    """Whether its first and last digits are near enough to each other."""
    size = T.ite(T.slt(value, 0), T.neg(value), value)
    last_digit = T.and_(size, T.neg(size))
    return T.or_(T.eq(size, 0), T.ult(T.lshr(size, FORMATS[width].fraction_bits + 1), last_digit))


def _show(session: Session, case: Case, claim: Term, model: _FixedPoint, *where: Term) -> None:
    for exact in model.exact:
        claim = T.and_(claim, exact)
    facts = (*case.assuming, *where)
    if (values := session.counterexample(claim, facts, lowering=ieee.ieee)) is not None:
        refute(case, values)


def to_double(session: Session, case: Case, lemma: Lemma) -> None:
    """Both sides round the same number, once."""
    x, model = case.old.args[0], _FixedPoint({})
    _show(session, case, T.eq(model.unrounded(case.old), model.unrounded(case.new)), model)
    zero = {x: T.const(0, x.width)}
    prove_case(session, Case(T.substitute(case.old, zero), T.substitute(case.new, zero), ()))


def _within_range(session: Session, case: Case) -> None:
    """From 1 up to the integer's limit, no step rounds."""
    x = case.old.args[0]
    form = FORMATS[x.width]
    digits = T.zext(T.concat(T.extract(x, 0, form.fraction_bits), T.TRUE), _WIDTH)
    for low, field in _fields(case):
        size = T.shl(digits, _POINT + field.value - form.bias - form.fraction_bits)
        model = _FixedPoint({x: T.ite(T.slt(x, 0), T.neg(size), size)})
        claim = T.eq(model.integer(case.old), model.integer(case.new))
        _show(session, case, claim, model, _has(x, low, field))


def from_double(session: Session, case: Case, lemma: Lemma) -> None:
    _within_range(session, case)
    _prove_the_rest(session, case)


def from_whole_part(session: Session, case: Case, lemma: Lemma) -> None:
    """The words come from the whole part if the number fits, and that of a fraction is a zero."""
    (x,), (fits, value, otherwise) = case.old.args, case.new.args
    (whole,) = (each for each in postorder([value]) if each.op == "ftrunc")
    prove_case(session, Case(case.old, otherwise, (T.not_(fits),)))
    _within_range(session, Case(case.old, value, (fits,)))
    rest = (fits, *(T.not_(_has(x, *field)) for field in _fields(case)))
    prove_case(session, Case(T.fabs(whole), T.const(0, x.width), rest))
    for zero in (0, FORMATS[x.width].sign):
        of_zero = evaluate(T.substitute(value, {whole: T.const(zero, x.width)}), {})
        prove_case(session, Case(case.old, T.const(of_zero, value.width), rest))
