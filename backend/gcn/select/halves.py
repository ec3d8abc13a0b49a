"""Words that are made of two 16-bit halves. Rewriting leaves them as shifts, masks and an `or`."""

from collections.abc import Callable

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def as_halves(term: Term, may_cover: Callable[[Term], bool]) -> Term | None:
    """A word's `or` as a `concat`, for which there are rules."""
    for first, second in (term.args, term.args[::-1]):
        low, high = _low(first), _high(second)
        if low and high and may_cover(first) and may_cover(second):
            joined = T.concat(low, high)
            return joined if joined.op == "concat" and len(joined.args) == 2 else None
    return None


def _with(term: Term, op: str, constant: int) -> bool:
    return term.op == op and term.args[1].op == "const" and term.args[1].value == constant


def _low(term: Term) -> Term | None:
    if term.op == "zext" and term.args[0].width == 16:
        return term.args[0]
    if _with(term, "and", 0xFFFF):
        return T.extract(term.args[0], 0, 16)
    return T.extract(term.args[0], 16, 16) if _with(term, "lshr", 16) else None


def _high(term: Term) -> Term | None:
    if _with(term, "shl", 16):
        inner = term.args[0]
        if _with(inner, "lshr", 16):
            return T.extract(inner.args[0], 16, 16)
        return T.extract(inner, 0, 16)
    return T.extract(term.args[0], 16, 16) if _with(term, "and", 0xFFFF0000) else None
