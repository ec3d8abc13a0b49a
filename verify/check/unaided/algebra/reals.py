"""What fast-math flags allow: an operation that has them is compared as one on real numbers.

Only the IR's operations that carry `FAST` are opened. Any other term, a lemma's too, is an atom,
which the code must compute exactly. Algebra hides where floats go wrong, as in `z / z` or `z - z`,
so the code may take no such risk that the IR does not take.
"""

import math
from collections.abc import Hashable, Mapping
from fractions import Fraction

from waveproof.specs.lemmas.floats import value_of
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import signed
from waveproof.specs.terms.operations import CHOOSES, EQUAL, FAST, GREATER, LESS, OPERATIONS

_Monomial = tuple[tuple[int, int], ...]  # atoms by number, with their powers
Real = Mapping[_Monomial, Fraction]

_ONE = Fraction(1)
_MAX_MONOMIALS, _MAX_EXPONENT = 120, 300
_RANGE_STEP = 8  # bits of exponent by which the code's factors may pass the IR's
_MINIMA, _MAXIMA = ("fmin", "fmin_ieee"), ("fmax", "fmax_ieee")
_ROOTS = ("fsqrt_fast", "sqrt")
_OPERATIONS = frozenset(
    {"fadd", "fmul", "fma", "fmuladd", "fdiv_fast", "rcp", "rsq", "fcanonicalize"}
    | {*_MINIMA, *_MAXIMA, *_ROOTS}
)


def is_fast(term: Term) -> bool:
    return OPERATIONS[term.op].is_float and bool(term.value & FAST)


def is_relaxed(term: Term) -> bool:
    """Whether `term` is the result of an instruction that has the flags, or its negation."""
    term = T.fneg(term) if _is_negation(term) else term
    return is_fast(term) or (_is_selection(term) and _may_be_extreme(term.args[0]))


def without_flags(term: Term) -> Term:
    """A relaxed term as the exact operation, on the same operands."""
    if _is_negation(term):
        return T.fneg(without_flags(term.args[0]))
    if term.op == "ite":
        test, *arms = term.args
        return T.ite(T.fcmp(test.value & ~CHOOSES, *test.args), *arms)
    return T.make(term.op, term.width, term.args, term.value & ~(FAST | CHOOSES))


def _is_negation(term: Term) -> bool:
    return term.op == "xor" and _is_sign_operation(term)


def is_real(term: Term) -> bool:
    """Whether `term` is the result of float arithmetic, and no mere pattern of bits."""
    while _is_sign_operation(term):
        term = term.args[0]
    return term.op in _OPERATIONS or (_is_selection(term) and term.args[0].op == "fcmp")


def _is_sign_operation(term: Term) -> bool:
    if term.op not in ("and", "or", "xor") or term.width not in FORMATS:
        return False
    return term in (T.fneg(term.args[0]), T.fabs(term.args[0])) or term is T.or_(
        term.args[0], FORMATS[term.width].sign
    )


def _is_selection(term: Term) -> bool:
    return term.op == "ite" and term.width in FORMATS


def _is_scaling(term: Term) -> bool:
    if term.op != "fldexp" or term.args[1].op != "const":
        return False
    return abs(signed(term.args[1].value, 32)) < _MAX_EXPONENT


def _may_be_extreme(condition: Term) -> bool:
    return condition.op == "fcmp" and bool(condition.value & CHOOSES)


def _scaled(a: Real, times: Fraction | int) -> Real:
    return {monomial: factor * times for monomial, factor in a.items()}


def _key(a: Real, times: int = 1) -> frozenset[tuple[_Monomial, Fraction]]:
    return frozenset((a if times == 1 else _scaled(a, times)).items())


def _sign(a: Real) -> int:
    return -1 if a and a[max(a)] < 0 else 1


def _fits(number: Fraction, bits: int) -> bool:
    """Whether a float with this precision can have the number, if its exponent can."""
    top, bottom = abs(number.numerator), number.denominator
    return bottom.bit_count() == 1 and (top // (top & -top)).bit_length() <= bits


class Reals:
    """Compares fast-math terms as real numbers.

    `wanted` expands the IR's terms, and `found` the code's.
    """

    def __init__(self) -> None:
        self.atoms: dict[Hashable, int] = {}
        self.minima: dict[Hashable, frozenset[Hashable]] = {}
        self.strict: set[Term] = set()  # the IR's own operations that lack the flags
        self.wanted, self.found = Expansion(self, is_ir=True), Expansion(self, is_ir=False)

    def equal(self, found: Term, wanted: Term) -> bool:
        if found.op == wanted.op == "fcmp":
            if not is_fast(wanted) or self.wanted.test(wanted) != self.found.test(found):
                return False
        elif wanted.width == 1 or not is_relaxed(wanted) or not self._is_close(found, wanted):
            return False
        return self.found.risks[found] <= self.wanted.risks[wanted]

    def _is_close(self, found: Term, wanted: Term) -> bool:
        """A coefficient that no float can hold is rounded, once for each constant folded in."""
        b, a = self.wanted.of(wanted), self.found.of(found)
        if a.keys() != b.keys():
            return False
        bits = FORMATS[wanted.width].fraction_bits + 1
        slack = Fraction(max(len(self.wanted.constants[wanted]) - 1, 1), 1 << bits)
        return all(
            a[m] == b[m] or (not _fits(b[m], bits) and abs(a[m] - b[m]) <= slack * abs(b[m]))
            for m in a
        )


class Expansion:
    """Terms as polynomials over atoms, each with its `risks` and the `constants` that it has."""

    def __init__(self, shared: Reals, *, is_ir: bool) -> None:
        self._shared, self._is_ir = shared, is_ir
        self._reals: dict[Term, Real] = {}
        self.risks: dict[Term, frozenset[Hashable]] = {}
        self.constants: dict[Term, frozenset[Term]] = {}
        self._met: set[Hashable] = set()

    def __contains__(self, term: object) -> bool:
        """Whether there is no need to look below `term`."""
        assert isinstance(term, Term)
        return term in self._reals or not self._is_open(term)

    def _is_open(self, term: Term) -> bool:
        if term.op in _OPERATIONS or _is_scaling(term):
            return is_fast(term) or not (self._is_ir or term in self._shared.strict)
        return _is_selection(term) or _is_sign_operation(term)

    def of(self, term: Term) -> Real:
        for node in postorder((term,), self):
            parts = [arg for arg in node.args if arg.width == node.width]
            parts = parts[:1] if _is_scaling(node) or _is_sign_operation(node) else parts
            args = list(map(self.of, parts))
            if _is_selection(node) and self._compares(node.args[0]):
                self.test(node.args[0])
                parts.append(node.args[0])
            self._met = set()
            if math.prod(map(len, args[:2])) > 8 * _MAX_MONOMIALS or (
                len(found := self._expand(node, args)) > _MAX_MONOMIALS
            ):
                self._met = set()
                found = self._expand(node, [self._atom(_key(arg)) for arg in args])
            self._reals[node] = found
            self._note_range(found)
            self._inherit(node, parts)
        if term not in self._reals:
            self._reals[term] = self._leaf(term)
        return self._reals[term]

    def _note_range(self, a: Real) -> None:
        """A huge or a tiny factor may overflow or underflow, though a later step undoes it."""
        sizes = (abs(n.numerator.bit_length() - n.denominator.bit_length()) for n in a.values())
        steps = max(sizes, default=0) // _RANGE_STEP + self._is_ir
        self._met.update(("range", step) for step in range(min(steps, _MAX_EXPONENT)))

    def _leaf(self, term: Term) -> Real:
        is_number = term.op == "const" and math.isfinite(value_of(term))
        self.risks[term] = frozenset()
        self.constants[term] = frozenset([term] if is_number else [])
        if is_number:
            return {(): Fraction(value_of(term))} if value_of(term) else {}
        if self._is_ir and term.args:
            self._shared.strict.add(term)
        return self._atom(term)

    def _inherit(self, term: Term, parts: list[Term]) -> None:
        self.risks[term] = frozenset(self._met).union(*map(self.risks.__getitem__, parts))
        self.constants[term] = frozenset().union(*map(self.constants.__getitem__, parts))

    def _compares(self, condition: Term) -> bool:
        return condition.op == "fcmp" and (is_fast(condition) or not self._is_ir)

    def test(self, term: Term) -> tuple[Hashable, int]:
        """An `fcmp` as a difference, and how that is to compare with zero."""
        a, b = map(self.of, term.args)
        self._met = set()
        gap, outcomes = self._sum(a, _scaled(b, -1)), term.value & (LESS | EQUAL | GREATER)
        self._inherit(term, list(term.args))
        if _sign(gap) < 0 and bool(outcomes & LESS) != bool(outcomes & GREATER):
            outcomes ^= LESS | GREATER
        return _key(gap, _sign(gap)), outcomes

    def _atom(self, key: Hashable, sign: int = 1) -> Real:
        atoms = self._shared.atoms
        return {((atoms.setdefault(key, len(atoms)), 1),): _ONE * sign}

    def _add_to(self, total: dict[_Monomial, Fraction], monomial: _Monomial, by: Fraction) -> None:
        before = total.get(monomial, 0)
        if before * by < 0:
            self._met.add(("cancels", monomial))
        total[monomial] = before + by

    def _sum(self, a: Real, b: Real) -> Real:
        total = dict(a)
        for monomial, factor in b.items():
            self._add_to(total, monomial, factor)
        return {monomial: factor for monomial, factor in total.items() if factor}

    def _product(self, a: Real, b: Real) -> Real:
        if not a or not b:
            self._met.add(("zeroes", _key(a or b)))
        total: dict[_Monomial, Fraction] = {}
        for left, x in a.items():
            for right, y in b.items():
                powers = dict(left)
                for atom, power in right:
                    if powers.get(atom, 0) * power < 0:
                        self._met.add(("divides out", atom))
                    powers[atom] = powers.get(atom, 0) + power
                if (abs(x) - 1) * (abs(y) - 1) < 0:
                    self._met.add("scales up and down")
                self._add_to(total, tuple(sorted(p for p in powers.items() if p[1])), x * y)
        return {monomial: factor for monomial, factor in total.items() if factor}

    def _inverse(self, a: Real) -> Real:
        if len(a) != 1:
            a = self._atom(_key(a, _sign(a)), _sign(a))
        ((monomial, factor),) = a.items()
        self._met.update(("divides", atom) for atom, _ in monomial)
        return {tuple((atom, -power) for atom, power in monomial): 1 / factor}

    def _expand(self, term: Term, args: list[Real]) -> Real:
        a, op = args[0], term.op
        match op:
            case "fadd":
                return self._sum(a, args[1])
            case "fmul" | "fma" | "fmuladd":
                return self._sum(self._product(a, args[1]), args[2] if args[2:] else {})
            case "fldexp":
                return self._product(a, {(): Fraction(2) ** signed(term.args[1].value, 32)})
            case "fdiv_fast":
                return self._product(a, self._inverse(args[1]))
            case "rcp":
                return self._inverse(a)
            case "rsq":
                return self._inverse(self._atom(("root", _key(a))))
            case "fcanonicalize":
                return a
            case "xor":
                return _scaled(a, -1)
            case "and" | "or":
                return self._atom(("size", _key(a, _sign(a))), 1 if op == "and" else -1)
            case "ite":
                return self._selection(term.args[0], a, args[1])
        if op in _ROOTS:
            return self._atom(("root", _key(a)))
        return self._extreme(a, args[1], 1 if op in _MINIMA else -1)

    def _extreme(self, a: Real, b: Real, sign: int) -> Real:
        """A maximum is a minimum of negations, negated. Nested minima are one."""
        minima, keys = self._shared.minima, (_key(a, sign), _key(b, sign))
        members = frozenset().union(*(minima.get(key, {key}) for key in keys))
        minima[_key(self._atom(members))] = members
        return self._atom(members, sign)

    def _selection(self, condition: Term, a: Real, b: Real) -> Real:
        test: Hashable = condition
        if self._compares(condition):
            gap, outcomes = self.test(condition)
            orders = outcomes & ~EQUAL in (LESS, GREATER)
            for sign in (
                (1, -1) if orders and (_may_be_extreme(condition) or not self._is_ir) else ()
            ):
                if gap == _key(self._sum(a, _scaled(b, -1)), sign):
                    return self._extreme(a, b, sign if outcomes & LESS else -sign)
            if is_fast(condition):
                if outcomes & EQUAL:
                    outcomes, a, b = outcomes ^ (LESS | EQUAL | GREATER), b, a
                test = gap, outcomes
        if test is condition and condition.op == "fcmp" and condition.value & EQUAL:
            test, a, b = T.not_(condition), b, a
        flip = _sign(a or b)
        return self._atom((test, _key(a, flip), _key(b, flip)), flip)
