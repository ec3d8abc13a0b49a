"""Terms as SMT-LIB text over the integers, where products and quotients need no bit-blasting.

A value is a polynomial. Wrapping and taking bits introduce the quotient by a power of two as a new
unknown, with its defining bounds. Products are multiplied out here, so that most of an identity
cancels before the solver sees it. An operation without a rule is an unknown of its range, which
can only lose a proof. The recursion is over the depth of a term: this is for small terms.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones, signed
from waveproof.verify.check.smt.smtlib import Script

_Monomial = tuple[str, ...]


@dataclass(frozen=True)
class Polynomial:
    """A term as an integer. `lowest` and `highest` bound its value."""

    terms: tuple[tuple[_Monomial, int], ...]
    lowest: int
    highest: int

    @staticmethod
    def of(value: Polynomial | int) -> Polynomial:
        if isinstance(value, Polynomial):
            return value
        return Polynomial((((), value),) if value else (), value, value)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        other = self.of(other)
        terms = _collected((*self.terms, *other.terms))
        return Polynomial(terms, self.lowest + other.lowest, self.highest + other.highest)

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        other = self.of(other)
        products = ((tuple(sorted(m + n)), a * b) for m, a in self.terms for n, b in other.terms)
        ends = [a * b for a in (self.lowest, self.highest) for b in (other.lowest, other.highest)]
        return Polynomial(_collected(products), min(ends), max(ends))

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + self.of(other) * -1

    def __str__(self) -> str:
        parts = [f"(* {_numeral(c)} {' '.join(m)})" if m else _numeral(c) for m, c in self.terms]
        return f"(+ {' '.join(parts)})" if len(parts) > 1 else "".join(parts) or "0"

    def within(self, lowest: int, highest: int) -> Polynomial:
        return Polynomial(self.terms, max(lowest, self.lowest), min(highest, self.highest))


def _collected(terms: Iterable[tuple[_Monomial, int]]) -> tuple[tuple[_Monomial, int], ...]:
    sums: dict[_Monomial, int] = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, 0) + coefficient
    return tuple(sorted(item for item in sums.items() if item[1]))


def _numeral(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


class Integers:
    """One query in the making. `lines` has its declarations and what defines its unknowns."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.variables: dict[str, Term] = {}
        self._bounds: dict[str, tuple[int, int]] = {}
        self._defined: dict[object, Polynomial] = {}
        self._values: dict[Term, Polynomial] = {}

    def bind(self, values: Mapping[Term, Polynomial]) -> None:
        self._values.update(values)

    def unknown(self, lowest: int, highest: int) -> Polynomial:
        if lowest == highest:
            return Polynomial.of(lowest)
        name = f"n{len(self._bounds)}"
        self._bounds[name] = lowest, highest
        self.lines.append(f"(declare-const {name} Int)")
        self.lines.append(f"(assert (<= {_numeral(lowest)} {name} {_numeral(highest)}))")
        return Polynomial((((name,), 1),), lowest, highest)

    def _named(self, formula: str, lowest: int, highest: int) -> Polynomial:
        if formula not in self._defined:
            self._defined[formula] = result = self.unknown(lowest, highest)
            self.lines.append(f"(assert (= {result} {formula}))")
        return self._defined[formula]

    def _summed(self, terms: Iterable[tuple[_Monomial, int]]) -> Polynomial:
        total = Polynomial.of(0)
        for monomial, coefficient in terms:
            product = Polynomial.of(coefficient)
            for name in monomial:
                product *= Polynomial((((name,), 1),), *self._bounds[name])
            total += product
        return total

    def floor(self, value: Polynomial, bits: int) -> Polynomial:
        """`value` divided by 2 ** bits, rounded down."""
        lowest, highest = value.lowest >> bits, value.highest >> bits
        if lowest == highest:
            return Polynomial.of(lowest)
        if bits > 32:
            # A word at a time, so that the words of one value are stated over the same unknowns.
            return self.floor(self.floor(value, 32), bits - 32)
        # Leaving multiples out gives values that agree in their low bits the same unknown.
        whole = self._summed((m, c >> bits) for m, c in value.terms if c % (1 << bits) == 0)
        rest = self._summed((m, c) for m, c in value.terms if c % (1 << bits))
        if (rest.terms, bits) not in self._defined:
            part = self.unknown(rest.lowest >> bits, rest.highest >> bits)
            self._defined[rest.terms, bits] = part
            self.lines.append(f"(assert (<= 0 {rest - part * (1 << bits)} {ones(bits)}))")
        return (whole + self._defined[rest.terms, bits]).within(lowest, highest)

    def modulo(self, value: Polynomial, bits: int) -> Polynomial:
        return (value - self.floor(value, bits) * (1 << bits)).within(0, ones(bits))

    def value(self, term: Term) -> Polynomial:
        return self.modulo(self.congruent(term), term.width)

    def signed_value(self, term: Term) -> Polynomial:
        if term.op == "sext":
            return self.signed_value(term.args[0])
        half = 1 << (term.width - 1)
        if -half <= self.congruent(term).lowest and self.congruent(term).highest < half:
            return self.congruent(term)
        value = self.value(term)
        return (value - self.floor(value, term.width - 1) * (2 * half)).within(-half, half - 1)

    def holds(self, term: Term) -> str:
        """A truth value as a formula."""
        match term.op, term.args:
            case "eq", (a, b):
                return f"(= {self.modulo(self.congruent(a) - self.congruent(b), a.width)} 0)"
            case "ult", (a, b):
                return f"(< {self.value(a)} {self.value(b)})"
            case "slt", (a, b):
                return f"(< {self.signed_value(a)} {self.signed_value(b)})"
            case "and" | "or" | "xor", (a, b):
                return f"({term.op} {self.holds(a)} {self.holds(b)})"
        return f"(= {self.value(term)} 1)"

    def _choice(self, condition: str, then: Polynomial, otherwise: Polynomial) -> Polynomial:
        lowest, highest = min(then.lowest, otherwise.lowest), max(then.highest, otherwise.highest)
        return self._named(f"(ite {condition} {then} {otherwise})", lowest, highest)

    def _quotient(self, op: str, a: Term, b: Term) -> Polynomial:
        read = self.signed_value if op[0] == "s" else self.value
        x, y = read(a), read(b)
        size = max(-x.lowest, x.highest, 1)
        if op[0] == "u":
            result = self._named(f"(ite (= {y} 0) (- 1) (div {x} {y}))", -(y.lowest == 0), size)
        else:
            magnitude = f"(ite (= {y} 0) (- 1) (div (abs {x}) (abs {y})))"
            formula = f"(ite (= (< {x} 0) (< {y} 0)) {magnitude} (- {magnitude}))"
            result = self._named(formula, -size, size)
        return result if op.endswith("div") else x - result * y

    def _bitwise(self, op: str, a: Term, b: Term) -> Polynomial | None:
        if op == "xor" and b.op == "const" and b.value == ones(b.width):
            return self.congruent(a) * -1 - 1
        if op == "and" and b.op == "const" and b.value & (b.value + 1) == 0:
            return self.modulo(self.congruent(a), b.value.bit_length())
        for mask, other in ((a, b), (b, a)):
            if op == "and" and mask.op == "ashr" and mask.args[1] is T.const(a.width - 1, a.width):
                return self.congruent(mask) * self.congruent(other) * -1
        return None

    def congruent(self, term: Term) -> Polynomial:
        """Equal to the term's value, modulo 2 ** width."""
        if term not in self._values:
            self._values[term] = self._congruent(term)
        return self._values[term]

    def _congruent(self, term: Term) -> Polynomial:
        op, width, args = term.op, term.width, term.args
        result = None
        if op == "const":
            result = Polynomial.of(signed(term.value, width) if width > 1 else term.value)
        elif op in ("eq", "ult", "slt") or (op in ("and", "or", "xor") and width == 1):
            result = self._choice(self.holds(term), Polynomial.of(1), Polynomial.of(0))
        elif op in ("and", "xor"):
            result = self._bitwise(op, *args)
        elif args:
            result = self._arithmetic(term)
        if result is None:
            result = self.unknown(0, ones(width))
            if op == "var":
                self.variables[result.terms[0][0][0]] = term
        return result

    def _arithmetic(self, term: Term) -> Polynomial | None:
        width, congruent = term.width, self.congruent
        match term.op, term.args:
            case "add", (a, b):
                return congruent(a) + congruent(b)
            case "sub", (a, b):
                return congruent(a) - congruent(b)
            case "mul", (a, b):
                return congruent(a) * congruent(b)
            case "umulh", (a, b):
                return self.floor(self.value(a) * self.value(b), width)
            case "smulh", (a, b):
                return self.floor(self.signed_value(a) * self.signed_value(b), width)
            case "udiv" | "urem" | "sdiv" | "srem", (a, b):
                return self._quotient(term.op, a, b)
            case "shl", (a, Term(op="const", value=by)):
                return congruent(a) * (1 << by % width)
            case "lshr", (a, Term(op="const", value=by)):
                return self.floor(self.value(a), by % width)
            case "ashr", (a, Term(op="const", value=by)):
                return self.floor(self.signed_value(a), by % width)
            case "umin", (a, b):
                return self._choice(self.holds(T.ult(a, b)), self.value(a), self.value(b))
            case "ite", (condition, a, b):
                return self._choice(self.holds(condition), congruent(a), congruent(b))
            case "extract", (a,):
                return self.floor(congruent(a), term.value)
            case "zext", (a,):
                return self.value(a)
            case "sext", (a,):
                return self.signed_value(a)
            case "concat", (*lower, top):
                total = congruent(top)
                for part in reversed(lower):
                    total = total * (1 << part.width) + self.value(part)
                return total
        return None

    def script(self, claim: str, assuming: Iterable[str] = ()) -> Script:
        """Satisfiable if the claim can fail. The formulas come from this object's methods."""
        assertions = [f"(assert {fact})" for fact in (*assuming, f"(not {claim})")]
        return Script("\n".join(self.lines + assertions), self.variables)


def integer_script(claim: Term, assuming: Sequence[Term] = ()) -> Script:
    integers = Integers()
    return integers.script(integers.holds(claim), map(integers.holds, assuming))
