"""Values on which an equality that the proof needed fails, as a start for a counterexample."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from waveproof.specs.ir import inputs
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.verify.check.smt.solver import Undecided, counterexample

_MAX_NODES, _BUDGET = 3000, 3_000_000

Model = dict[str, int]  # by the name of a root


class Question(NamedTuple):
    """An obligation that was left open. `claim` was not shown to follow from `facts`."""

    claim: Term
    facts: tuple[Term, ...]


def models(questions: Sequence[Question]) -> Iterator[Model]:
    """Each is for the first group of a launch, and if possible for its first work-item."""
    for claim, facts in dict.fromkeys(questions):
        if len(postorder((claim, *facts))) > _MAX_NODES:
            continue
        first_group = [T.eq(root, 0) for root in (*inputs.GROUP_ID, *inputs.ITEM_ID[1:])]
        for items in (1, 64):
            assuming = (*facts, *first_group, T.ult(inputs.ITEM_ID[0], items))
            try:
                values = counterexample(claim, assuming, budget=_BUDGET, exact=True)
            except Undecided:
                break
            if values is not None:
                # In an unrolled loop, each trip has its own copy of a loaded value.
                named = ((root.name, value) for root, value in reversed(values.items()))
                yield {name.split(".")[0] if name[:1] == "%" else name: v for name, v in named}
                break
