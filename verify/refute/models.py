"""Values on which an equality that the proof needed fails, as a start for a counterexample."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from waveproof.specs.ir import inputs
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.verify.check.smt.solver import Undecided, counterexample
from waveproof.verify.refute.corners import failing

_MAX_NODES, _BUDGET = 3000, 3_000_000
_MOST_QUESTIONS, _SAMPLED_MODELS = 6, 3

Model = dict[str, int]  # by the name of a root


class Question(NamedTuple):
    """An obligation that was left open. `claim` was not shown to follow from `facts`."""

    claim: Term
    facts: tuple[Term, ...]


def models(questions: Sequence[Question]) -> Iterator[Model]:
    """Each is for the first group of a launch, and if possible for its first work-item."""
    small = [q for q in dict.fromkeys(questions) if len(postorder((q[0], *q[1]))) <= _MAX_NODES]
    for question in small[:_MOST_QUESTIONS]:
        yield from map(by_name, failing(*question, _SAMPLED_MODELS))
    for question in small[:_MOST_QUESTIONS]:
        yield from map(by_name, _solved(question))


def by_name(values: dict[Term, int]) -> Model:
    """In an unrolled loop, each trip has its own copy of a loaded value."""
    named = ((root.name, value) for root, value in reversed(values.items()))
    return {name.split(".")[0] if name[:1] == "%" else name: value for name, value in named}


def _solved(question: Question) -> Iterator[dict[Term, int]]:
    first_group = [T.eq(root, 0) for root in (*inputs.GROUP_ID, *inputs.ITEM_ID[1:])]
    for items in (1, 64):
        assuming = (*question.facts, *first_group, T.ult(inputs.ITEM_ID[0], items))
        try:
            values = counterexample(question.claim, assuming, budget=_BUDGET, exact=True)
        except Undecided:
            return
        if values is not None:
            yield values
            return
