"""Finding the first instruction that disagrees with the IR, in a run that goes wrong.

An instruction computes a value of the IR if the two agree wherever the outcome is right.
That only words a refutation, and never decides one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from waveproof.specs.ir.program import Kernel
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Lanes
from waveproof.specs.terms.folding import ones
from waveproof.verify.sim.watch import Seen

_MAX_LANES, _LEAST_EVIDENCE = 24, 3

_Word = tuple[Term, int]  # a value of the IR, and the first bit of one of its words


@dataclass
class Trace:
    """What the code and the IR computed in one run."""

    by_code: list[Seen] = field(default_factory=list)
    by_ir: list[tuple[Term, Lanes, Lanes]] = field(default_factory=list)  # with lanes and values
    wrong_lanes: set[int] = field(default_factory=set)

    def words(self, terms: set[Term], lanes: set[int]) -> Iterator[tuple[_Word, int, int]]:
        for term, where, values in self.by_ir:
            for lane, value in (
                zip(where.tolist(), values.tolist(), strict=True) if term in terms else ()
            ):
                for low in range(0, term.width, 32) if lane in lanes else ():
                    yield (term, low), lane, value >> low & ones(32)


class Blame(NamedTuple):
    """The instruction to which a difference is traced."""

    place: str
    found: int
    source: str
    wanted: int


def first_disagreement(
    kernel: Kernel, wrong: Term, lane: int, failing: Trace, others: Sequence[Trace]
) -> Blame | None:
    """Among the values of the IR that `wrong` depends on, in one lane of the failing run."""
    terms = {term for term in _cone(kernel, wrong) if term in kernel.sources and term.width > 1}
    meanings = _meanings(terms, [failing, *others])
    allowed: dict[_Word, list[int]] = {}
    for word, _, value in failing.words(terms, {lane}):
        allowed.setdefault(word, []).append(value)
    for seen in failing.by_code:
        words = [word for word in meanings.get(seen.key, ()) if word in allowed]
        if seen.stored or not words or (found := seen.value_in(lane)) is None:
            continue
        if not any(found & _mask(word) in allowed[word] for word in words):
            return Blame(seen.place, found, kernel.sources[words[0][0]], allowed[words[0]][0])
    return None


def _mask(word: _Word) -> int:
    return ones(min(32, word[0].width - word[1]))


def _cone(kernel: Kernel, top: Term) -> set[Term]:
    incoming = {phi.result: phi.incoming.values() for block in kernel.blocks for phi in block.phis}
    found: set[Term] = set()
    tops = [top]
    while tops:
        found.update(new := postorder(tops, found))
        tops = [value for term in new for value in incoming.get(term, ())]
    return found


def _meanings(terms: set[Term], traces: Sequence[Trace]) -> dict[object, list[_Word]]:
    """For each result of an instruction, the words that it equals in all lanes that go right."""
    meanings: dict[object, set[_Word]] = {}
    evidence: dict[object, set[int]] = {}
    for trace in traces:
        lanes = set(range(_MAX_LANES)) - trace.wrong_lanes
        index: dict[tuple[int, int, int], list[_Word]] = {}
        for word, lane, value in trace.words(terms, lanes):
            index.setdefault((lane, _mask(word), value), []).append(word)
        masks, reached = {mask for _, mask, _ in index}, {lane for lane, _, _ in index}
        for seen, lane in product((each for each in trace.by_code if not each.stored), reached):
            if (result := seen.value_in(lane)) is not None:
                words = {w for mask in masks for w in index.get((lane, mask, result & mask), ())}
                meanings[seen.key] = meanings.get(seen.key, words) & words
                evidence.setdefault(seen.key, set()).add(result)
    return {
        key: sorted(words, key=lambda word: (word[0].depth, word[0].key, word[1]))
        for key, words in meanings.items()
        if len(evidence[key]) >= _LEAST_EVIDENCE
    }
