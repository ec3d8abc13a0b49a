"""Why a search stuck, in words that a compiler engineer can act on. No verdict rests on them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import permutations

import numpy as np

from waveproof.specs.ir.program import Access, Kernel
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.check.refinement.failure import Comparison, Failure, OutOfBudget
from waveproof.verify.check.refinement.memory import cite
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner
from waveproof.verify.check.unaided.reasoning import Reasoning
from waveproof.verify.search.explain.names import Names

_ALLOWANCE = 20_000  # for the questions that narrow a difference down
_MOST_ITEMS = 6


def explained(failure: Failure, attempt: Reasoning, kernel: Kernel) -> str:
    """The message of a failure. `kernel` is the IR before any unrolling."""
    attempt.prover.allowance = _ALLOWANCE
    names, compared = Names(kernel, partial(_normal, attempt)), failure.comparison
    if compared is None:
        lines = [names.within(failure.message)]
    else:
        purpose = f", for {cite(compared.statement)}" if compared.statement else ""
        lines = [f"{compared.role} was not shown to be the IR's{purpose}"]
        lines += _difference(compared, names, attempt.prover)
    if shown := list(_progress(attempt, compared)):
        lines.append(f"shown so far: {'; '.join(shown)}")
    return "\n".join(lines)


def _normal(attempt: Reasoning, term: Term) -> Term:
    with suppress(Failure):
        return attempt.source.replay.normal(term)
    return term


def _difference(compared: Comparison, names: Names, prover: Reasoner) -> Iterator[str]:
    pairs = list(_narrowing(compared, prover))
    found, wanted = pairs[-1]
    owners = (names.lines[term] for _, term in reversed(pairs) if term in names.lines)
    if line := next(owners, None):
        yield f"it parts from the IR {'at' if wanted in names.lines else 'within'} `{line}`"
    yield f"the code has {names.of(found)}"
    yield f"the IR has   {names.spelled(wanted)}"
    if any(term.op == "var" and term.name[0] == "?" for term in postorder([found])):
        yield "the proof has lost track of a register that the code reads, or nothing wrote it"
    elif found.width == wanted.width:
        yield _on_samples(compared, found, wanted, names, prover)


def _narrowing(compared: Comparison, prover: Reasoner) -> Iterator[tuple[Term, Term]]:
    """Ever smaller parts, while both sides apply one operation and just one operand is in doubt."""
    a, b = compared.found, compared.wanted
    with suppress(OutOfBudget):
        while True:
            yield a, b
            if not a.args or _shape(a) != _shape(b):
                return
            swaps = permutations(a.args[:2]) if OPERATIONS[a.op].commutes else [a.args[:2]]
            pairings = (zip((*first, *a.args[2:]), b.args, strict=True) for first in swaps)
            doubts = (
                [(x, y) for x, y in pairs if not prover.equal(x, y, compared.facts)]
                for pairs in pairings
            )
            if len(fewest := min(doubts, key=len)) != 1:
                return
            ((a, b),) = fewest


def _shape(term: Term) -> object:
    return term.op, term.width, term.value, [arg.width for arg in term.args]


def _on_samples(compared: Comparison, a: Term, b: Term, names: Names, prover: Reasoner) -> str:
    samples = prover.samples
    differs = samples.of(a) != samples.of(b)
    for fact in (each for f in compared.facts.terms for each in prover.promised(f) or (f,)):
        differs &= samples.of(fact) != 0
    if OPERATIONS[b.op].is_float and (form := FORMATS.get(b.width)):  # any NaN will do
        differs &= np.minimum(*(samples.of(t) & form.sign - 1 for t in (a, b))) <= form.infinity
    if not differs.any():
        return "no sample tells them apart: the proof lacks an identity, or few values break it"
    at = int(differs.argmax())
    roots = [term for term in postorder((a, b)) if term.op == "var"]
    given = _listed([f"{names.of(root)} = {int(samples.of(root)[at]):#x}" for root in roots])
    return (
        f"they give {int(samples.of(a)[at]):#x} and {int(samples.of(b)[at]):#x}"
        f"{f' for {given}' * bool(roots)}, which is a fault if that can happen and is not left open"
    )


def _progress(attempt: Reasoning, compared: Comparison | None) -> Iterator[str]:
    blocks = attempt.source.kernel.blocks
    starts = dict.fromkeys(blocks[number].name for number in attempt.shown_from)
    if starts:
        yield f"every path from {_listed([f'block {name}' for name in starts])} to the next cut"
    accesses = [each for each in compared.matched if isinstance(each, Access)] if compared else []
    if accesses:
        count = f"{len(accesses)} access{'es' * (len(accesses) > 1)}"
        yield f"on this path, the operands of {count}, up to {cite(accesses[-1])}"


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_ITEMS
    return ", ".join(items[:_MOST_ITEMS]) + f" and {more} more" * (more > 0)
