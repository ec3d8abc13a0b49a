"""What fast-math flags allow: float terms are compared as expressions over the real numbers."""

import math
import re
from collections.abc import Hashable, Mapping

from waveproof.specs.ir.program import Kernel
from waveproof.specs.lemmas.floats import value_of
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.folding import signed
from waveproof.specs.terms.operations import EQUAL, GREATER, LESS

ASSUMPTION = (
    "all float arithmetic has fast-math flags, so it is compared as real arithmetic:"
    " rounding, NaNs, infinities and the sign of zero are not"
)

_Monomial = tuple[tuple[int, int], ...]  # atoms by number, with their powers
Real = Mapping[_Monomial, float]

_ARITHMETIC = re.compile(r"= f(add|sub|mul|div|cmp) |@llvm\.(fma|fmuladd|sqrt)\.")
_FLAGS = frozenset({"reassoc", "nnan", "ninf", "nsz", "arcp", "afn"})
_MAX_MONOMIALS = 120
_MINIMA, _MAXIMA = ("fmin", "fmin_ieee"), ("fmax", "fmax_ieee")
_ROOTS = ("fsqrt_fast", "sqrt")
_OPERATIONS = frozenset(
    {"fadd", "fmul", "fma", "fmuladd", "fdiv_fast", "rcp", "rsq", "fcanonicalize"}
    | {*_MINIMA, *_MAXIMA, *_ROOTS}
)


def is_relaxed(kernel: Kernel) -> bool:
    """Whether the kernel has float arithmetic, and all of it has every flag that this needs."""
    lines = [set(line.split()) for line in kernel.text if _ARITHMETIC.search(line)]
    return bool(lines) and all("fast" in words or words >= _FLAGS for words in lines)


def is_real(term: Term) -> bool:
    """Whether `term` is the result of float arithmetic, and no mere pattern of bits."""
    while _is_sign_operation(term):
        term = term.args[0]
    return term.op in _OPERATIONS or (_is_selection(term) and _is_extreme(term))


def _is_sign_operation(term: Term) -> bool:
    if term.op not in ("and", "or", "xor") or term.width not in FORMATS:
        return False
    return term in (T.fneg(term.args[0]), T.fabs(term.args[0])) or term is T.or_(
        term.args[0], FORMATS[term.width].sign
    )


def _is_selection(term: Term) -> bool:
    return term.op == "ite" and term.width in FORMATS


def _is_extreme(term: Term) -> bool:
    return term.args[0].op == "fcmp" and set(term.args[0].args) == set(term.args[1:])


def _sum(a: Real, b: Real, times: float = 1) -> Real:
    total = dict(a)
    for monomial, factor in b.items():
        total[monomial] = total.get(monomial, 0) + times * factor
    return {monomial: factor for monomial, factor in total.items() if factor}


def _product(a: Real, b: Real) -> Real:
    total: dict[_Monomial, float] = {}
    for left, x in a.items():
        for right, y in b.items():
            powers = dict(left)
            for atom, power in right:
                powers[atom] = powers.get(atom, 0) + power
            monomial = tuple(sorted(each for each in powers.items() if each[1]))
            total[monomial] = total.get(monomial, 0) + x * y
    return {monomial: factor for monomial, factor in total.items() if factor}


def _key(a: Real, times: float = 1) -> frozenset[tuple[_Monomial, float]]:
    return frozenset((monomial, factor * times) for monomial, factor in a.items())


def _sign(a: Real) -> float:
    return math.copysign(1, a[max(a)]) if a else 1


class Reals:
    def __init__(self) -> None:
        self._reals: dict[Term, Real] = {}
        self._atoms: dict[Hashable, int] = {}
        self._minima: dict[Hashable, frozenset[Hashable]] = {}

    def equal(self, found: Term, wanted: Term) -> bool:
        """Folding constants rounds them, so coefficients may differ in their last bits."""
        if found.op == wanted.op == "fcmp":
            return self.comparison(found) == self.comparison(wanted)
        if not is_real(wanted):
            return False
        a, b = self.of(found), self.of(wanted)
        slack = 2.0 ** (1 - FORMATS[wanted.width].fraction_bits)
        return a.keys() == b.keys() and all(math.isclose(a[m], b[m], rel_tol=slack) for m in a)

    def __contains__(self, term: object) -> bool:
        """Whether there is no need to look below `term`."""
        assert isinstance(term, Term)
        is_open = term.op in _OPERATIONS or _is_selection(term) or _is_sign_operation(term)
        return term in self._reals or not is_open

    def of(self, term: Term) -> Real:
        if term not in self._reals:
            for node in postorder((term,), self):
                args = [self.of(arg) for arg in node.args if arg.width > 1]
                if math.prod(map(len, args[:2])) > 8 * _MAX_MONOMIALS or (
                    len(found := self._expand(node, args)) > _MAX_MONOMIALS
                ):
                    found = self._expand(node, [self._atom(_key(arg)) for arg in args])
                self._reals[node] = found
        if term not in self._reals:
            is_number = term.op == "const" and math.isfinite(value_of(term))
            self._reals[term] = _sum({}, {(): value_of(term)}) if is_number else self._atom(term)
            if term.op == "fldexp" and term.args[1].op == "const":
                exponent = max(-300, min(signed(term.args[1].value, 32), 300))
                if abs(exponent) < 300:
                    self._reals[term] = _sum({}, self.of(term.args[0]), 2.0**exponent)
        return self._reals[term]

    def _atom(self, key: Hashable, factor: float = 1) -> Real:
        return {((self._atoms.setdefault(key, len(self._atoms)), 1),): factor}

    def _expand(self, term: Term, args: list[Real]) -> Real:
        a, op = args[0], term.op
        match op:
            case "fadd":
                return _sum(a, args[1])
            case "fmul" | "fma" | "fmuladd":
                return _sum(_product(a, args[1]), args[2] if args[2:] else {})
            case "fdiv_fast":
                return _product(a, self._inverse(args[1]))
            case "rcp":
                return self._inverse(a)
            case "rsq":
                return self._inverse(self._atom(("root", _key(a))))
            case "fcanonicalize":
                return a
            case "xor":
                return _sum({}, a, -1)
            case "and" | "or":
                return self._atom(("size", _key(a, _sign(a))), 1 if op == "and" else -1)
            case "ite":
                return self._selection(term.args[0], a, args[1])
        if op in _ROOTS:
            return self._atom(("root", _key(a)))
        return self._extreme(a, args[1], 1 if op in _MINIMA else -1)

    def _inverse(self, a: Real) -> Real:
        if len(a) != 1:
            a = self._atom(_key(a, _sign(a)), _sign(a))
        ((monomial, factor),) = a.items()
        return {tuple((atom, -power) for atom, power in monomial): 1 / factor}

    def _extreme(self, a: Real, b: Real, sign: int) -> Real:
        """A maximum is a minimum of negations, negated. Nested minima are one."""
        keys = _key(a, sign), _key(b, sign)
        members = frozenset().union(*(self._minima.get(key, {key}) for key in keys))
        self._minima[_key(self._atom(members))] = members
        return self._atom(members, sign)

    def _selection(self, condition: Term, a: Real, b: Real) -> Real:
        test: Hashable = condition
        if condition.op == "fcmp":
            gap, outcomes = self.comparison(condition)
            for sign in (1, -1):
                if gap == _key(_sum(a, b, -1), sign) and outcomes & ~EQUAL in (LESS, GREATER):
                    return self._extreme(a, b, sign if outcomes & LESS else -sign)
            if outcomes & EQUAL:
                outcomes, a, b = outcomes ^ (LESS | EQUAL | GREATER), b, a
            test = gap, outcomes
        flip = _sign(a or b)
        return self._atom((test, _key(a, flip), _key(b, flip)), flip)

    def comparison(self, term: Term) -> tuple[Hashable, int]:
        """A difference, and how it is to compare with zero."""
        gap = _sum(self.of(term.args[0]), self.of(term.args[1]), -1)
        outcomes = term.value & (LESS | EQUAL | GREATER)
        if _sign(gap) < 0 and bool(outcomes & LESS) != bool(outcomes & GREATER):
            outcomes ^= LESS | GREATER
        return _key(gap, _sign(gap)), outcomes
