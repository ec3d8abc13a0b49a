"""Deciding equalities of sums and products, by writing terms as polynomials over the integers.

A solver on bit-vectors gives up on a regrouped sum of 64-bit halves, or on a product that was
turned into additions. Both are plain here. An operation with no polynomial is an atom.
"""

from collections.abc import Iterable, Iterator
from itertools import permutations
from math import gcd

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.folding import ones, signed
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.verify.check.unaided.algebra.polynomials import (
    Polynomial,
    Ring,
    constant,
    plus,
    product,
    reduced,
    replaced,
    scaled,
)

_MAX_MONOMIALS, _MAX_PRODUCT, _MAX_RUNS = 96, 600, 4
_UNSIGNED = frozenset({"zext", "lshr", "umulh", "ult", "slt", "eq", "ite"})
_SIGNED = frozenset({"sext", "ashr", "smulh"})
_ALWAYS = frozenset(
    "const add sub mul umulh smulh extract concat zext sext ult slt eq or".split()  # noqa: SIM905
)


def has_polynomial(term: Term) -> bool:
    if term.op in ("and", "xor", "lshr", "ashr", "shl"):
        return term.args[1].op == "const"
    if term.op == "ite":
        return term.args[1].op == term.args[2].op == "const"
    return term.op in _ALWAYS


class Arithmetic:
    """Compares integer terms as polynomials."""

    def __init__(self, known: KnownBits) -> None:
        self._known = known
        self._ring = Ring()
        self._residues: dict[Term, Polynomial] = {}
        self._values: dict[Term, Polynomial] = {}
        self._relations: dict[Term, list[Polynomial]] = {}
        self._solutions: dict[tuple[Term, ...], dict[int, Polynomial] | None] = {}

    def equal(self, a: Term, b: Term, facts: tuple[Term, ...] = ()) -> bool:
        """Whether two terms of one width were shown equal where all of `facts` hold."""
        gap = reduced(plus(self.residue(a), self.residue(b), -1), a.width)
        if gap and facts:
            if facts not in self._solutions:
                self._solutions[facts] = self._solve(facts)
            if (solutions := self._solutions[facts]) is None:
                return True
            gap = reduced(_eliminated(gap, solutions), a.width)
        return not gap

    def __contains__(self, term: object) -> bool:
        """Whether there is no need to look below `term`."""
        assert isinstance(term, Term)
        return term in self._residues or not has_polynomial(term)

    def residue(self, term: Term) -> Polynomial:
        """A polynomial that is congruent to `term`, modulo 2 to the power of its width."""
        if term not in self._residues:
            for node in postorder((term,), self) or [term]:
                found = self._expand(node) if has_polynomial(node) else None
                if found is None or len(found := reduced(found, node.width)) > _MAX_MONOMIALS:
                    found = self._atom(node)
                self._residues[node] = found
        return self._residues[term]

    def unsigned(self, term: Term) -> Polynomial:
        if term not in self._values:
            residue = self.residue(term)
            exact = self._expand(term) if term.op in _UNSIGNED and has_polynomial(term) else None
            if term.width == 1 and term.op == "or":
                exact = self._carry(term)
            if term.width == 1 and T.is_not(term):
                exact = plus(constant(1), self.unsigned(term.args[0]), -1)
            if exact is None or len(exact) > _MAX_MONOMIALS:
                exact = self._ring.modulo(residue, term.width)
            self._values[term] = exact
        return self._values[term]

    def signed(self, term: Term) -> Polynomial:
        if term.op == "const":
            return constant(signed(term.value, term.width))
        if term.op in _SIGNED and has_polynomial(term) and (exact := self._expand(term)):
            return exact
        value, width = self.unsigned(term), term.width
        if self._known.fits(term, width - 1):
            return value
        residue, floor = self.residue(term), self._ring.floor
        return plus(
            residue, plus(floor(residue, width - 1), floor(residue, width), -1), -(1 << width)
        )

    def _atom(self, term: Term) -> Polynomial:
        zeros, set_bits = self._known.of(term)
        if zeros | set_bits == ones(term.width):
            return constant(set_bits)
        return self._ring.atom(term, set_bits, ones(term.width) ^ zeros)

    def _expand(self, term: Term) -> Polynomial | None:
        """A residue. For the operations of `_SIGNED` and `_UNSIGNED` it is that very value."""
        if term.op == "const":
            return constant(term.value)
        residue, floor, width = self.residue, self._ring.floor, term.width
        a, b = term.args[0], term.args[-1]
        match term.op:
            case "add" | "sub":
                return plus(residue(a), residue(b), 1 if term.op == "add" else -1)
            case "mul":
                return _small_product(residue(a), residue(b))
            case "umulh" | "smulh":
                value = self.signed if term.op == "smulh" else self.unsigned
                whole = _small_product(value(a), value(b))
                return None if whole is None else floor(whole, width)
            case "shl":
                return scaled(residue(a), 1 << b.value % width)
            case "lshr" | "ashr":
                return floor(
                    (self.signed if term.op == "ashr" else self.unsigned)(a), b.value % width
                )
            case "extract":
                return floor(residue(a), term.value)
            case "zext":
                return self.unsigned(a)
            case "sext":
                return self.signed(a)
            case "concat":
                total = residue(b)
                for part in reversed(term.args[:-1]):
                    total = plus(self.unsigned(part), total, 1 << part.width)
                return total
            case "ult" | "slt":
                value = self.signed if term.op == "slt" else self.unsigned
                return scaled(floor(plus(value(a), value(b), -1), a.width), -1)
            case "eq" if a.op == "ite" and has_polynomial(a) and b.op == "const":
                then, otherwise = (int(arm is b) for arm in a.args[1:])  # a carry kept in a word
                return plus(constant(otherwise), self.unsigned(a.args[0]), then - otherwise)
            case "eq":
                return self._is_zero(plus(residue(a), residue(b), -1), a.width)
            case "ite":
                return plus(constant(b.value), self.unsigned(a), term.args[1].value - b.value)
            case "or" if width == 1 and (carry := self._carry(term)) is not None:
                return carry
        return self._bitwise(term.op, a, b)

    def _carry(self, term: Term) -> Polynomial | None:
        """What a sum or a difference passes on: it has wrapped, or it wraps by what came in."""
        unsigned, floor = self.unsigned, self._ring.floor
        for wraps, both in permutations(term.args):
            pairs = permutations(both.args) if (wraps.op, both.op) == ("ult", "and") else ()
            for is_at_edge, incoming in pairs:
                (x, y), width = wraps.args, wraps.args[0].width
                if is_at_edge is T.eq(x, -1):
                    return plus(
                        unsigned(wraps), floor(plus(unsigned(x), unsigned(incoming)), width)
                    )
                if is_at_edge is T.eq(x, y):
                    rest = plus(plus(unsigned(x), unsigned(y), -1), unsigned(incoming), -1)
                    return scaled(floor(rest, width), -1)
        return None

    def _is_zero(self, gap: Polynomial, bits: int) -> Polynomial:
        forms = [sorted(reduced(scaled(gap, sign), bits).items()) for sign in (1, -1)]
        if all(not monomial for monomial, _ in forms[0]):
            return constant(not forms[0])
        return self._ring.atom(("zero", tuple(min(forms)), bits), 0, 1)

    def _bitwise(self, op: str, a: Term, b: Term) -> Polynomial | None:
        """`or` and `xor` are sums, less once or twice the bits that both operands have."""
        if self._known.disjoint(a, b):
            common: Polynomial = {}
        elif b.op != "const":
            common = self.residue(T.and_(a, b))
        else:
            common, runs = {}, list(_runs(b.value, self._known.of(a)[0], a.width))
            if len(runs) > _MAX_RUNS:
                return None
            for low, high in runs:
                common = plus(common, self._ring.floor(self.residue(a), low), 1 << low)
                if high < a.width:
                    common = plus(common, self._ring.floor(self.residue(a), high), -(1 << high))
        if op == "and":
            return common
        return plus(plus(self.residue(a), self.residue(b)), common, -1 if op == "or" else -2)

    def _solve(self, facts: Iterable[Term]) -> dict[int, Polynomial] | None:
        """Values for some atoms, none of which has an earlier one. None if the facts conflict."""
        solutions: dict[int, Polynomial] = {}
        for relation in (each for fact in conjuncts(facts) for each in self._relations_of(fact)):
            zero = _eliminated(relation, solutions)
            if zero.keys() == {()}:
                return None
            unit = gcd(*zero.values())
            tied = {atom for monomial in zero if len(monomial) > 1 for atom in monomial}
            free = [
                m for m, f in zero.items() if len(m) == 1 and abs(f) == unit and m[0] not in tied
            ]
            if free:
                chosen = max(free)
                solutions[chosen[0]] = {
                    m: -f // zero[chosen] for m, f in zero.items() if m != chosen
                }
        return solutions

    def _relations_of(self, fact: Term) -> list[Polynomial]:
        """Polynomials that are zero where `fact` holds."""
        if fact not in self._relations:
            found = self._relations[fact] = [plus(self.unsigned(fact), constant(-1))]
            if fact.op == "eq" or (T.is_not(fact) and fact.args[0].op == "xor"):
                a, b = fact.args if fact.op == "eq" else fact.args[0].args
                value = self.signed if {a.op, b.op} & _SIGNED else self.unsigned
                found.append(plus(value(a), value(b), -1))
                if fact.op == "eq" and a.op == "and" and b is T.const(0, b.width):
                    # Numbers that share no bit add up with no carry.
                    x, y = a.args
                    for value in (self.signed, self.unsigned):
                        found.append(plus(plus(value(x), value(y)), value(T.add(x, y)), -1))
        return self._relations[fact]


def conjuncts(facts: Iterable[Term]) -> list[Term]:
    """Truth values that all hold just if `facts` do."""
    found: dict[Term, bool] = {}
    stack = list(facts)[::-1]
    while stack:
        if (fact := stack.pop()) in found:
            continue
        parts = fact.args if fact.op == "and" else ()
        if T.is_not(fact) and fact.args[0].op == "or":
            parts = tuple(map(T.not_, fact.args[0].args))
        found[fact] = not parts
        stack += parts[::-1]
    return [fact for fact, is_whole in found.items() if is_whole]


def _small_product(a: Polynomial, b: Polynomial) -> Polynomial | None:
    return product(a, b) if len(a) * len(b) <= _MAX_PRODUCT else None


def _eliminated(a: Polynomial, solutions: dict[int, Polynomial]) -> Polynomial:
    atoms = {atom for monomial in a for atom in monomial}
    for atom, value in solutions.items():
        if atom in atoms and len(a) <= _MAX_PRODUCT:
            a = replaced(a, atom, value)
            atoms = {atom for monomial in a for atom in monomial}
    return a


def _runs(mask: int, zeros: int, width: int) -> Iterator[tuple[int, int]]:
    """The runs of ones in `mask`, each drawn out over the `zeros` beside it."""
    wide = mask | zeros
    low = 0
    while wide >> low:
        rest = wide >> low
        length = (~rest & rest + 1).bit_length() - 1
        if mask >> low & ones(length):
            yield low, min(low + length, width)
        low += length + 1
