"""What is known on one path: the conditions of the branches that it took."""

from __future__ import annotations

from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_CONNECTIVES = frozenset({"and", "or", "xor", "ite"})
_REACH = 5  # how many connectives deep a condition is looked for


class Facts:
    """Truth values that all hold. Immutable. `absurd` says that they plainly cannot."""

    def __init__(self) -> None:
        self.terms: tuple[Term, ...] = ()
        self.absurd = False
        self._truth: dict[Term, Term] = {}

    def also(self, *conditions: Term) -> Facts:
        more = Facts()
        more.terms, more.absurd, more._truth = self.terms, self.absurd, dict(self._truth)
        for condition in conditions:
            value = more.simplify(condition)
            more.absurd |= value is T.FALSE
            if value is not T.TRUE:
                more.terms += (condition,)
                more._learn(condition)
                more._learn(value)
        return more

    def _learn(self, condition: Term) -> None:
        stack = [condition]
        while stack:
            fact = stack.pop()
            if fact.op == "const" or fact in self._truth:
                continue
            opposite = T.not_(fact)
            self._truth[fact], self._truth[opposite] = T.TRUE, T.FALSE
            if fact.op == "and":
                stack += fact.args
            elif opposite.op == "or":
                stack += map(T.not_, opposite.args)

    def simplify(self, term: Term, reach: int = _REACH) -> Term:
        """A truth value that equals `term` on this path, and is often a constant."""
        if term in self._truth:
            return self._truth[term]
        if reach and self._truth and term.op in _CONNECTIVES:
            return T.rebuild(term, [self.simplify(arg, reach - 1) for arg in term.args])
        return term


NO_FACTS = Facts()
