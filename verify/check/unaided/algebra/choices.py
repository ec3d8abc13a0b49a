"""An instruction that allows several results has just one, and the prover records it by its term.

A substitution changes that term. So either it spares the term, or the records must agree under it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce

from waveproof.specs.terms.core import Term
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.unaided.algebra.reals import is_fast, is_relaxed


def determined(terms: Iterable[Term]) -> dict[Term, None]:
    """Those that are functions of their operands. Two of the others may differ on equal ones."""
    return dict.fromkeys(t for t in terms if not (OPERATIONS[t.op].loose or is_fast(t)))


class Aliases(Substitution):
    """Replaces roots by equal terms, except below an operation whose result the code chooses."""

    def __contains__(self, term: object) -> bool:
        assert isinstance(term, Term)
        return super().__contains__(term) or term.op == "fmuladd" or is_relaxed(term)


def merged(
    choices: Mapping[Term, Term], steps: Sequence[Callable[[Term], Term]]
) -> Iterator[tuple[Term, Term, Term]]:
    """Each term that the `steps` make of two operations, with what they make of both results."""

    def restated(term: Term) -> Term:
        return reduce(lambda each, step: step(each), steps, term)

    results: dict[Term, Term] = {}
    for wanted, chosen in choices.items():
        if (first := results.setdefault(name := restated(wanted), chosen)) is not chosen:
            yield name, restated(first), restated(chosen)
