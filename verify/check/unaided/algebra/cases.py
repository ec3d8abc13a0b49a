"""Tests of one value against constants, as a `switch` and its tree of branches make them."""

from collections.abc import Iterable
from functools import lru_cache

from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones, signed
from waveproof.specs.terms.known_bits import KnownBits

_COMPARISONS, _CONNECTIVES = ("eq", "ult", "slt"), ("and", "or", "xor")
_REACH = 8  # in connectives


@lru_cache(maxsize=4096)
def subject_of(test: Term, reach: int = _REACH) -> Term | None:
    """The one value that a truth value is about, if it only compares that with constants."""
    varying = [arg for arg in test.args if arg.op != "const"]
    if test.op in _COMPARISONS:
        return varying[0] if len(varying) == 1 else None
    if test.op not in _CONNECTIVES or not reach:
        return None
    subjects = {subject_of(arg, reach - 1) for arg in varying}
    return subjects.pop() if len(subjects) == 1 else None


def _constants(test: Term) -> list[int]:
    if test.op in _COMPARISONS:
        return [arg.value for arg in test.args if arg.op == "const"]
    return [each for arg in test.args for each in _constants(arg)]


def _holds(test: Term, value: int) -> bool:
    if test.op == "const":
        return bool(test.value)
    if test.op in _CONNECTIVES:
        a, b = (_holds(arg, value) for arg in test.args)
        return {"and": a and b, "or": a or b, "xor": a != b}[test.op]
    x, y = (arg.value if arg.op == "const" else value for arg in test.args)
    if test.op == "slt":
        x, y = (signed(each, test.args[0].width) for each in (x, y))
    return x == y if test.op == "eq" else x < y


def leave_no_case(tests: Iterable[Term], known: KnownBits) -> bool:
    """Whether some value cannot meet all of its tests.

    A test changes only at a constant, just after one, or where the sign does. So it is enough to
    try those places, and the least value.
    """
    by_subject: dict[Term, list[Term]] = {}
    for test in tests:
        if subject := subject_of(test):
            by_subject.setdefault(subject, []).append(test)
    for subject, own in by_subject.items():
        zeros, least = known.of(subject)
        edges = {each + step for test in own for each in _constants(test) for step in (0, 1)}
        values = (least, 1 << subject.width - 1, *edges)
        possible = (each for each in values if least <= each <= ones(subject.width) ^ zeros)
        if not any(all(_holds(test, value) for test in own) for value in possible):
            return True
    return False
