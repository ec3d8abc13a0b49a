"""Rewrites terms bottom-up until no rule applies, and logs each step for the checker."""

from collections.abc import Iterable, Mapping
from functools import cache

from waveproof.backend.passes.rewrite import arithmetic, floats, legalize, narrow, offsets, simplify
from waveproof.backend.passes.rewrite.rule import Rule
from waveproof.backend.passes.rewrite.survey import Uses
from waveproof.specs.ir.program import Kernel
from waveproof.specs.lemmas.catalog import LEMMAS
from waveproof.specs.lemmas.floats import Floats
from waveproof.specs.lemmas.lemma import Lemma, call
from waveproof.specs.lemmas.pattern import Pattern, match, top_operations
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.witness import Step

# The first rule that applies is used. The order chooses better code, and no rule relies on it.
RULES: tuple[Rule, ...] = (
    *simplify.RULES,
    *narrow.RULES,
    *offsets.RULES,
    *arithmetic.RULES,
    *floats.RULES,
    *legalize.RULES,
)

_Outline = tuple[object, ...]


class _Index(dict[_Outline, list[tuple[Pattern, Rule]]]):
    """The rules that can match, by the operations and widths of a term and its operands."""

    def __init__(self, features: frozenset[str], extra: tuple[Rule, ...]) -> None:
        mode = Floats("flush_f32" in features, "flush_f16_f64" in features)
        self._by_operation: dict[str, list[Rule]] = {}
        for rule in (*extra, *RULES):
            if rule.unless in features or (rule.needs and rule.needs not in features):
                continue
            if isinstance(rule.identity, Lemma) and rule.identity.needs_mode:
                rule = rule._replace(identity=LEMMAS[rule.identity.name + mode.suffix])
            for op in top_operations(rule.identity.pattern):
                self._by_operation.setdefault(op, []).append(rule)

    def candidates(self, term: Term) -> list[tuple[Pattern, Rule]]:
        args = term.args
        outline = (term.op, term.width, args[0].width, *[arg.op for arg in args])
        found = self.get(outline)
        if found is None:
            found = self[outline] = [
                (shape, rule)
                for rule in self._by_operation.get(term.op, ())
                for shape in rule.identity.shapes
                if _may_match(shape, term)
            ]
        return found


def _may_match(shape: Pattern, term: Term) -> bool:
    if not shape.admits(term.op, term.width):
        return False
    if shape.args is None:
        return True
    return (
        len(shape.args) == len(term.args)
        and term.args[0].width in shape.args[0].widths
        and all(not p.ops or a.op in p.ops for p, a in zip(shape.args, term.args, strict=True))
    )


_index = cache(_Index)


class Rewriter:
    """Normalizes terms. `normal` is the function that the checker replays from `steps`.

    `bindings` replaces variables. The rules in `extra` are tried before the common ones.
    `memo` maps each term seen so far to its normal form.
    """

    def __init__(
        self, features: frozenset[str], bindings: Mapping[Term, Term], extra: Iterable[Rule] = ()
    ) -> None:
        self.steps: dict[Term, Step] = {}
        self.memo: dict[Term, Term] = {}
        self.known = KnownBits()
        self._bindings = bindings
        self._index = _index(features, tuple(extra))
        self._uses = Uses()

    def survey(self, kernel: Kernel) -> None:
        """Learn how the kernel uses its terms, for better code. Call this before `normal`."""
        self._uses.survey(kernel)

    def normal(self, term: Term) -> Term:
        memo = self.memo
        if term in memo:
            return memo[term]
        stack = [term]
        waiting: dict[Term, Term] = {}  # for the normal form of what they became
        while stack:
            top = stack[-1]
            if top in memo:
                stack.pop()
            elif top in waiting:
                if waiting[top] not in memo:
                    raise RuntimeError(f"the rewrite rules go round in a circle at {top}")
                self._finish(top, waiting.pop(top))
            elif missing := [arg for arg in top.args if arg not in memo]:
                stack += missing
            elif (new := self._advance(top)) is top:
                memo[top] = top
            else:
                waiting[top] = new
                self._uses.inherit(top, new)
                stack.append(new)
        return memo[term]

    def _advance(self, term: Term) -> Term:
        """The next form of a term whose operands have normal forms."""
        if not term.args:
            return self._bindings.get(term, term)
        rebuilt = T.rebuild(term, [self.memo[arg] for arg in term.args])
        if rebuilt is not term:
            return rebuilt
        step = self._step(term)
        if step is None:
            return term
        self.steps[term] = step
        if max(term.width, term.args[0].width) > 32 and term not in self._uses.low_only:
            self._note_high_words(step.new)
        return step.new

    def _finish(self, term: Term, became: Term) -> None:
        memo = self.memo
        memo[term] = memo[became]
        if term not in self.steps and any(memo[arg] is not arg for arg in became.args):
            # Rebuilding folded to a term with new operands. This step has the checker visit them.
            self.steps[became] = Step(became)

    def _step(self, term: Term) -> Step | None:
        zeros, ones = self.known.of(term)
        if (zeros | ones).bit_count() == term.width:
            return Step(T.const(ones, term.width))
        for shape, rule in self._index.candidates(term):
            bound: dict[str, object] = {"t": term, "known": self.known, "uses": self._uses}
            if match(shape, term, bound) and (rule.pays is None or call(rule.pays, bound)):
                identity = rule.identity
                new = identity.conclude(term, bound, self.known)
                if new is None or new is term:
                    continue
                if not isinstance(identity, Lemma):
                    return Step(new)
                # The checker takes the first match, whichever order of operands paid.
                if identity.apply(term, self.known) is new:
                    return Step(new, identity.name)
        return None

    def _note_high_words(self, root: Term) -> None:
        for term in postorder((root,), self.memo):
            if term.op == "extract" and term.value + term.width > 32:
                self._uses.whole.add(term.args[0])
