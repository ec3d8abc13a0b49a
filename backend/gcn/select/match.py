"""Matching a rule's pattern against a term."""

from collections.abc import Callable, Iterator

from waveproof.backend.gcn.rules.rule import Rule
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import FLUSH, OPERATIONS

Bindings = dict[Term, Term]


def match(
    rule: Rule, term: Term, known: KnownBits, may_cover: Callable[[Term], bool]
) -> Bindings | None:
    """What the variables stand for. `may_cover` says which inner nodes the rule may swallow."""
    for bindings in _operands(rule.pattern, term, {}, may_cover):
        if rule.guard is not None and T.substitute(rule.guard, dict(bindings)) is not T.TRUE:
            continue
        if all(
            (known.fits_signed if fits.is_signed else known.fits)(
                bindings[fits.variable], fits.bits
            )
            for fits in rule.fits
        ):
            return bindings
    return None


def _operands(
    pattern: Term, term: Term, bindings: Bindings, may_cover: Callable[[Term], bool]
) -> Iterator[Bindings]:
    args = term.args
    if pattern.op == "extract":
        low = term.value
        if pattern.args[0].width == 32 and (low | 31) < args[0].width:
            low, args = low % 32, (T.extract(args[0], low & -32, 32),)
        if pattern.value != low:
            return
    if pattern.op == "fcmp" and pattern.value != term.value & ~FLUSH:
        return
    yield from _each(pattern.args, args, bindings, may_cover)
    if OPERATIONS[term.op].commutes:
        yield from _each(pattern.args, (args[1], args[0], *args[2:]), bindings, may_cover)


def _each(
    patterns: tuple[Term, ...],
    terms: tuple[Term, ...],
    bindings: Bindings,
    may_cover: Callable[[Term], bool],
) -> Iterator[Bindings]:
    for at, pattern in enumerate(patterns):
        term = terms[at]
        if pattern.width != term.width:
            return
        if pattern.op == "var":
            if pattern.name[0] == "k" and term.op != "const":
                return
            if pattern not in bindings:
                bindings = {**bindings, pattern: term}
            elif bindings[pattern] is not term:
                return
        elif pattern.op == "const":
            if pattern is not term:
                return
        else:
            if pattern.op == term.op and may_cover(term):
                for inner in _operands(pattern, term, bindings, may_cover):
                    yield from _each(patterns[at + 1 :], terms[at + 1 :], inner, may_cover)
            return
    yield bindings
