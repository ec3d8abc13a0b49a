"""The meaning of LLVM's arithmetic, comparisons and conversions, on one scalar."""

import math
import struct
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import EQUAL, FLUSH, FLUSH_RESULT, GREATER, LESS, UNORDERED

Value = tuple[Term, ...]  # the scalars of a value of any type

_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
PRECISION = {16: 11, 32: 24, 64: 53}


def float_constant(value: float, width: int) -> Term:
    try:
        packed = struct.pack(_FORMATS[width], value)
    except OverflowError:
        packed = struct.pack(_FORMATS[width], math.copysign(math.inf, value))
    return T.const(int.from_bytes(packed, "little"), width)


def bytes_of(a: Term) -> list[Term]:
    return [T.extract(a, low, 8) for low in range(0, a.width, 8)]


def power_of_two(exponent: int, width: int) -> Term:
    return float_constant(2.0**exponent if exponent < 1024 else math.inf, width)


class Floats(NamedTuple):
    """Builds float operations under a kernel's denormal modes and an instruction's flags.

    `ulps` is the error that `!fpmath` allows. Where it `saturates`, a conversion to 8 bits does.
    """

    flush_f32: bool
    flush_f16_f64: bool
    flags: frozenset[str] = frozenset()
    ulps: float = 0.0
    saturates: bool = False

    def mode(self, width: int) -> int:
        return FLUSH if (self.flush_f32 if width == 32 else self.flush_f16_f64) else 0

    def apply(self, op: str, *args: Term) -> Term:
        return T.floating(op, *args, mode=self.mode(args[0].width))

    def compare(self, outcomes: int, a: Term, b: Term) -> Term:
        return T.fcmp(outcomes | self.mode(a.width), a, b)

    def divide(self, a: Term, b: Term) -> Term:
        if self.flags & {"afn", "fast"}:
            return self.apply("fdiv_fast", a, b)
        return self.apply("fdiv_2.5ulp" if self.ulps >= 2.5 else "fdiv", a, b)

    def root(self, a: Term) -> Term:
        if self.flags & {"afn", "fast"}:
            return self.apply("fsqrt_fast", a)
        return self.apply("fsqrt_1ulp" if self.ulps >= 1 else "fsqrt", a)

    def convert(self, a: Term, width: int) -> Term:
        mode = self.mode(a.width) | (FLUSH_RESULT if self.mode(width) else 0)
        return T.floating("fconvert", a, mode=mode, width=width)

    def from_integer(self, op: str, a: Term, width: int) -> Term:
        wide = T.resize(a, _word_width(a.width), op == "sitofp")
        return T.floating(op, wide, width=width)

    def to_integer(self, op: str, a: Term, width: int) -> Term:
        wide = T.floating(op, a, width=_word_width(width))
        if wide.width > 32:
            wide = T.unless_poison(self.fits(op, a, wide.width), wide)
        return T.extract(wide, 0, width)

    def fits(self, op: str, a: Term, width: int) -> Term:
        """Whether `a`, rounded toward zero, is in the range of `fptosi` or `fptoui`."""
        bits = width - (op == "fptosi")
        above = power_of_two(bits, a.width)
        if op == "fptoui":
            below = float_constant(-1.0, a.width)
        elif bits < PRECISION[a.width]:
            below = float_constant(-(2.0**bits) - 1, a.width)
        else:
            below = T.fneg(T.add(above, int(above is not float_constant(math.inf, a.width))))
        return T.and_(self.compare(GREATER, a, below), self.compare(LESS, a, above))


def _word_width(width: int) -> int:
    return 32 if width <= 32 else max(width, 64)


def division_defined(op: str, a: Term, b: Term) -> Term:
    nonzero = T.ne(b, 0)
    if op[0] == "u":
        return nonzero
    return T.and_(nonzero, T.not_(T.and_(T.eq(a, 1 << (a.width - 1)), T.eq(b, ones(a.width)))))


def _divide(op: str, a: Term, b: Term) -> Term:
    return T.unless_poison(division_defined(op, a, b), T.binary(op, a, b))


def _shift(op: str, a: Term, b: Term) -> Term:
    # A term's distance is taken modulo its width, and no remainder this wide can be computed.
    is_ragged = a.width > 128 and a.width.bit_count() > 1
    shifted = T.binary(op, a, T.zext(T.extract(b, 0, 16), a.width) if is_ragged else b)
    if a.width in (32, 64) or b.op == "const":
        return shifted
    return T.unless_poison(T.ult(b, a.width), shifted)


INTEGER: dict[str, Callable[[Term, Term], Term]] = {
    **{op: partial(T.binary, op) for op in ("add", "sub", "mul", "and", "or", "xor")},
    **{op: partial(_divide, op) for op in ("udiv", "sdiv", "urem", "srem")},
    **{op: partial(_shift, op) for op in ("shl", "lshr", "ashr")},
}

FLOAT: dict[str, Callable[[Floats, Term, Term], Term]] = {
    "fadd": lambda f, a, b: f.apply("fadd", a, b),
    "fsub": lambda f, a, b: f.apply("fadd", a, T.fneg(b)),
    "fmul": lambda f, a, b: f.apply("fmul", a, b),
    "fdiv": Floats.divide,
    "frem": lambda f, a, b: f.apply("frem", a, b),
}

ICMP: dict[str, Callable[[Term, Term], Term]] = {
    "eq": T.eq,
    "ne": T.ne,
    "ult": T.ult,
    "slt": T.slt,
    "ugt": lambda a, b: T.ult(b, a),
    "sgt": lambda a, b: T.slt(b, a),
    "uge": lambda a, b: T.not_(T.ult(a, b)),
    "sge": lambda a, b: T.not_(T.slt(a, b)),
    "ule": lambda a, b: T.not_(T.ult(b, a)),
    "sle": lambda a, b: T.not_(T.slt(b, a)),
}

_ORDERED = {
    "eq": EQUAL,
    "ne": LESS | GREATER,
    "lt": LESS,
    "le": LESS | EQUAL,
    "gt": GREATER,
    "ge": GREATER | EQUAL,
}
FCMP: dict[str, int] = {
    **{f"o{name}": outcomes for name, outcomes in _ORDERED.items()},
    **{f"u{name}": outcomes | UNORDERED for name, outcomes in _ORDERED.items()},
    "false": 0,
    "ord": LESS | EQUAL | GREATER,
    "uno": UNORDERED,
    "true": LESS | EQUAL | GREATER | UNORDERED,
}

CONVERSIONS: dict[str, Callable[[Floats, Term, int], Term]] = {
    **dict.fromkeys(
        ("trunc", "zext", "ptrtoint", "ptrtoaddr", "inttoptr"), lambda f, a, w: T.resize(a, w)
    ),
    "sext": lambda f, a, w: T.sext(a, w),
    "fptrunc": Floats.convert,
    "fpext": Floats.convert,
    "sitofp": lambda f, a, w: f.from_integer("sitofp", a, w),
    "uitofp": lambda f, a, w: f.from_integer("uitofp", a, w),
    "fptosi": lambda f, a, w: f.to_integer("fptosi", a, w),
    "fptoui": lambda f, a, w: f.to_integer("fptoui", a, w),
}


def overflows(op: str, is_signed: bool, a: Term, b: Term) -> Term:
    """Whether an `add`, `sub` or `mul` wraps."""
    result = T.binary(op, a, b)
    if op == "mul":
        if is_signed:
            return T.ne(T.binary("smulh", a, b), T.ashr(result, a.width - 1))
        return T.ne(T.binary("umulh", a, b), 0)
    if not is_signed:
        return T.ult(result, a) if op == "add" else T.ult(a, b)
    return T.xor(T.slt(result, a), T.slt(b, 0) if op == "add" else T.slt(T.const(0, b.width), b))
