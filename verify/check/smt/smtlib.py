"""Terms as SMT-LIB text over bit-vectors.

Text is several times cheaper to build than the solver's own objects, and any solver can read it.
An operation with no formula here is an uninterpreted function. That can only lose a proof.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.operations import (
    EQUAL,
    FAST,
    FLUSH,
    GREATER,
    LESS,
    OPERATIONS,
    UNORDERED,
)

# Gives the formula of a term from those of its operands, or None to leave it to this module.
# It may append declarations and assertions to the list.
Lowering = Callable[[Term, Sequence[str], list[str]], str | None]

NONLINEAR = frozenset({"mul", "umulh", "smulh", "udiv", "urem", "sdiv", "srem"})

_DIRECT = {name: f"bv{name}" for name in ("add", "sub", "mul", "and", "or", "xor")}
_DIRECT |= {name: f"bv{name}" for name in ("udiv", "urem", "sdiv", "srem")}
_RELATIONS = {"eq": "=", "ult": "bvult", "slt": "bvslt"}
_EXTREMES = {"umin": "bvult", "umax": "bvugt", "smin": "bvslt", "smax": "bvsgt"}
_FRACTION_BITS = {16: 10, 32: 23, 64: 52}


class Script(NamedTuple):
    """A query in SMT-LIB.

    `text` is satisfiable if the claim can fail. `variables` has the term behind each name.
    """

    text: str
    variables: dict[str, Term]


def script(
    claim: Term,
    assuming: Sequence[Term] = (),
    *,
    exact: bool = False,
    lowering: Lowering | None = None,
) -> Script:
    """Products and quotients of two variables are uninterpreted unless `exact` is set."""
    lines: list[str] = []
    names: dict[Term, str] = {}
    variables: dict[str, Term] = {}
    functions: set[str] = set()
    for term in postorder((*assuming, claim)):
        if term.op == "const":
            names[term] = literal(term.value, term.width)
            continue
        name = names[term] = f"t{len(names)}"
        if term.op == "var" or OPERATIONS[term.op].loose:
            # Two loose operations on equal operands may still differ.
            lines.append(f"(declare-const {name} {sort(term.width)})")
            variables[name] = term
            continue
        args = [names[arg] for arg in term.args]
        formula = lowering(term, args, lines) if lowering else None
        if formula is None and (exact or not is_nonlinear(term)):
            formula = _formula(term, args)
        if formula is None:
            formula = _uninterpreted(term, args, functions, lines)
        lines.append(f"(define-fun {name} () {sort(term.width)} {formula})")
    lines += [f"(assert (= {names[fact]} #b1))" for fact in assuming]
    lines.append(f"(assert (= {names[claim]} #b0))")
    return Script("\n".join(lines), variables)


def is_nonlinear(term: Term) -> bool:
    return term.op in NONLINEAR and term.args[1].op != "const"


def sort(width: int) -> str:
    return f"(_ BitVec {width})"


def literal(value: int, width: int) -> str:
    return f"(_ bv{value} {width})"


def _bits(a: str, low: int, width: int) -> str:
    return f"((_ extract {low + width - 1} {low}) {a})"


def _truth(condition: str) -> str:
    return f"(ite {condition} #b1 #b0)"


def _joined(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"(concat {' '.join(reversed(parts))})"


def _uninterpreted(term: Term, args: Sequence[str], known: set[str], lines: list[str]) -> str:
    op, widths = term.op, [arg.width for arg in term.args]
    if op == "fcanonicalize":  # the maximum of a value and itself quiets and flushes it too
        op, widths, args = "fmax_ieee", widths * 2, [*args, *args]
    elif op == "fldexp" and term.width == 16:  # any greater scaling gives the same half
        low, high = literal(2**32 - 64, 32), literal(64, 32)
        at_least = f"(ite (bvslt {args[1]} {low}) {low} {args[1]})"
        args = [args[0], f"(ite (bvsgt {args[1]} {high}) {high} {at_least})"]
    function = "_".join(map(str, ("f", op, term.value, term.width, *widths)))
    if function not in known:
        known.add(function)
        lines.append(f"(declare-fun {function} ({' '.join(map(sort, widths))}) {sort(term.width)})")
    call = f"({function} {' '.join(args)})"
    if OPERATIONS[op].commutes:
        lines.append(f"(assert (= {call} ({function} {' '.join((args[1], args[0], *args[2:]))})))")
    return call


def _formula(term: Term, args: Sequence[str]) -> str | None:
    op, width, a = term.op, term.width, args[0]
    if op in _DIRECT:
        return f"({_DIRECT[op]} {a} {args[1]})"
    if op in _RELATIONS:
        return _truth(f"({_RELATIONS[op]} {a} {args[1]})")
    if op in _EXTREMES:
        return f"(ite ({_EXTREMES[op]} {a} {args[1]}) {a} {args[1]})"
    match op:
        case "extract":
            return _bits(a, term.value, width)
        case "concat":
            return _joined(args)
        case "zext" | "sext":
            kind = "zero" if op == "zext" else "sign"
            return f"((_ {kind}_extend {width - term.args[0].width}) {a})"
        case "ite":
            return f"(ite (= {a} #b1) {args[1]} {args[2]})"
        case "shl" | "lshr" | "ashr":
            return f"(bv{op} {a} (bvurem {args[1]} {literal(width, width)}))"
        case "umulh" | "smulh":
            extend = f"(_ {'zero' if op == 'umulh' else 'sign'}_extend {width})"
            return _bits(f"(bvmul ({extend} {a}) ({extend} {args[1]}))", width, width)
        case "popcount" | "clz" | "ctz" | "bitreverse":
            return _by_bits(op, [_bits(a, n, 1) for n in range(width)])
        case "fcmp" if not term.value & FAST:
            return _compare(term, a, args[1])
        case "fclass":
            return _classify(_Float(a, term.args[0].width), args[1])
    return None


def _by_bits(op: str, bits: list[str]) -> str:
    width = len(bits)
    if op == "bitreverse":
        return _joined(bits[::-1])
    if op == "popcount":
        ones = " ".join(f"((_ zero_extend {width - 1}) {bit})" for bit in bits)
        return f"(bvadd {literal(0, width)} {ones})"
    count = literal(width, width)
    for zeros, bit in reversed(list(enumerate(bits if op == "ctz" else bits[::-1]))):
        count = f"(ite (= {bit} #b1) {literal(zeros, width)} {count})"
    return count


class _Float:
    """Conditions on the fields of a float. Comparing and classifying need no float theory."""

    def __init__(self, bits: str, width: int) -> None:
        fraction = _FRACTION_BITS[width]
        size = width - 1
        infinity = literal((1 << size) - (1 << fraction), size)
        self.width = width
        self.magnitude = _bits(bits, 0, size)
        self.negative = f"(= {_bits(bits, size, 1)} #b1)"
        self.quiet = f"(= {_bits(bits, fraction - 1, 1)} #b1)"
        self.nan = f"(bvugt {self.magnitude} {infinity})"
        self.infinite = f"(= {self.magnitude} {infinity})"
        self.zero = f"(= {self.magnitude} {literal(0, size)})"
        self.tiny = f"(bvult {self.magnitude} {literal(1 << fraction, size)})"

    def rank(self, flush: bool) -> str:
        """A signed integer that is ordered as the value is."""
        size = f"((_ zero_extend 1) {self.magnitude})"
        rank = f"(ite {self.negative} (bvneg {size}) {size})"
        return f"(ite {self.tiny} {literal(0, self.width)} {rank})" if flush else rank


def _compare(term: Term, a: str, b: str) -> str:
    left, right = _Float(a, term.args[0].width), _Float(b, term.args[0].width)
    x, y = left.rank(bool(term.value & FLUSH)), right.rank(bool(term.value & FLUSH))
    less, equal, greater, unordered = (
        "#b1" if term.value & outcome else "#b0" for outcome in (LESS, EQUAL, GREATER, UNORDERED)
    )
    ordered = f"(ite (bvslt {x} {y}) {less} (ite (= {x} {y}) {equal} {greater}))"
    return f"(ite (or {left.nan} {right.nan}) {unordered} {ordered})"


def _classify(x: _Float, mask: str) -> str:
    def either(condition: str, if_so: int, if_not: int) -> str:
        return f"(ite {condition} {_bits(mask, if_so, 1)} {_bits(mask, if_not, 1)})"

    result = either(x.negative, 3, 8)
    for kind, negative, positive in ((x.tiny, 4, 7), (x.zero, 5, 6), (x.infinite, 2, 9)):
        result = f"(ite {kind} {either(x.negative, negative, positive)} {result})"
    return f"(ite {x.nan} {either(x.quiet, 1, 0)} {result})"
