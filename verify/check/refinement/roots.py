"""Which roots a term mentions. A set of roots is an integer with a bit for each."""

from collections.abc import Iterable, Mapping
from itertools import count

from waveproof.specs.ir import inputs
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.operations import OPERATIONS


class Roots:
    """A root gets its bit when it is first seen. `inputs` has those that a launch defines."""

    def __init__(self) -> None:
        self.inputs = 0
        self.has_floats = False  # whether any term seen so far has a float operation
        self._roots: list[Term] = []
        self._sets: dict[Term, int] = {}
        self._junk = count()

    def junk(self, width: int) -> Term:
        """A value of which nothing is known. No root of a kernel has such a name."""
        return T.var(f"?{next(self._junk)}", width)

    def of(self, term: Term) -> int:
        sets = self._sets
        if term not in sets:
            for node in postorder((term,), sets):
                found = 0
                for arg in node.args:
                    found |= sets[arg]
                if node.op == "var":
                    found = 1 << len(self._roots)
                    self._roots.append(node)
                    if inputs.is_input(node):
                        self.inputs |= found
                elif OPERATIONS[node.op].is_float:
                    self.has_floats = True
                sets[node] = found
        return sets[term]

    def of_all(self, terms: Iterable[Term]) -> int:
        found = 0
        for term in terms:
            found |= self.of(term)
        return found

    def members(self, found: int) -> list[Term]:
        return [root for number, root in enumerate(self._roots) if found >> number & 1]


class Substitution:
    """Replaces roots, all at once, and enters only the subterms that mention one of them.

    `known` gives the answer for some of those subterms.
    """

    def __init__(
        self, roots: Roots, values: Mapping[Term, Term], known: Mapping[Term, Term] | None = None
    ) -> None:
        self.values = values
        self._roots = roots
        self.replaced = roots.of_all(values)
        self._done = {**values, **(known or {})}

    def __contains__(self, term: object) -> bool:
        """Whether there is nothing left to do for `term`."""
        assert isinstance(term, Term)
        return term in self._done or not self._roots.of(term) & self.replaced

    def __call__(self, term: Term) -> Term:
        done = self._done
        if self.replaced and term not in self:
            for node in postorder((term,), self):
                done[node] = T.rebuild(node, [done.get(arg, arg) for arg in node.args])
        return done.get(term, term)
