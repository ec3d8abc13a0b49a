"""Builds float terms in a kernel's mode."""

from __future__ import annotations

import struct
from typing import NamedTuple

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.operations import FLUSH, FLUSH_RESULT, LESS

_PACKING = {16: "<e", 32: "<f", 64: "<d"}
_FROM_OR_TO_INTEGER = frozenset({"sitofp", "uitofp", "fptosi", "fptoui"})


def number(value: float, width: int) -> Term:
    """The float of that width which is nearest to `value`."""
    return T.const(int.from_bytes(struct.pack(_PACKING[width], value), "little"), width)


def value_of(constant: Term) -> float:
    data = constant.value.to_bytes(constant.width // 8, "little")
    return float(struct.unpack(_PACKING[constant.width], data)[0])


def to_float(x: Term, width: int = 32, is_signed: bool = False) -> Term:
    return T.floating("sitofp" if is_signed else "uitofp", x, width=width)


def to_integer(x: Term, width: int = 32, is_signed: bool = False) -> Term:
    return T.floating("fptosi" if is_signed else "fptoui", x, width=width)


def is_class(x: Term, mask: int) -> Term:
    return T.floating("fclass", x, T.const(mask, 32))


class Floats(NamedTuple):
    """Whether subnormals are flushed. A Python operand takes the width of the first operand."""

    flush_f32: bool = False
    flush_f16_f64: bool = False

    @property
    def suffix(self) -> str:
        """What sets the name of a lemma for this mode apart."""
        return "".join(f"+{name}" for name, on in zip(self._fields, self, strict=True) if on)

    def flushes(self, width: int) -> bool:
        return self.flush_f32 if width == 32 else self.flush_f16_f64

    def following(self, term: Term) -> Floats:
        """This mode, but for the type that `term` states its own mode for."""
        if term.op[0] != "f" or term.op in _FROM_OR_TO_INTEGER:
            return self
        field = "flush_f32" if term.args[0].width == 32 else "flush_f16_f64"
        return self._replace(**{field: bool(term.value & FLUSH)})

    def op(self, name: str, first: Term, *rest: Term | float, outcomes: int = 0) -> Term:
        others = [x if isinstance(x, Term) else number(x, first.width) for x in rest]
        mode = outcomes | FLUSH * self.flushes(first.width)
        return T.floating(name, first, *others, mode=mode)

    def add(self, a: Term, b: Term | float) -> Term:
        return self.op("fadd", a, b)

    def mul(self, a: Term, b: Term | float) -> Term:
        return self.op("fmul", a, b)

    def fma(self, a: Term, b: Term | float, c: Term | float) -> Term:
        return self.op("fma", a, b, c)

    def ldexp(self, a: Term, exponent: Term) -> Term:
        return self.op("fldexp", a, exponent)

    def compare(self, outcomes: int, a: Term, b: Term | float) -> Term:
        return self.op("fcmp", a, b, outcomes=outcomes)

    def less(self, a: Term, b: Term | float) -> Term:
        return self.compare(LESS, a, b)

    def convert(self, a: Term, width: int) -> Term:
        if a.width == width:
            return a
        mode = FLUSH * self.flushes(a.width) | FLUSH_RESULT * self.flushes(width)
        return T.floating("fconvert", a, mode=mode, width=width)


MODES = tuple(Floats(single, others) for others in (False, True) for single in (False, True))
