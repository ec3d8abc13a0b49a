"""Guesses at how another compiler settled what the IR leaves open, and expanded what chips lack."""

from collections.abc import Mapping, Sequence

from waveproof.specs.ir.program import Kernel
from waveproof.specs.lemmas import conversions, float_division, float_functions
from waveproof.specs.lemmas.catalog import LEMMAS
from waveproof.specs.lemmas.float_identities import CANONICAL
from waveproof.specs.lemmas.floats import Floats
from waveproof.specs.lemmas.folds import FOREIGN, integer_reciprocal
from waveproof.specs.lemmas.lemma import Lemma
from waveproof.specs.llvm.lower.foreign.rewritings import offered
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.terms.operations import OPEN
from waveproof.specs.witness import Step
from waveproof.verify.check.unaided.algebra.floats import is_open
from waveproof.verify.check.unaided.algebra.reals import is_fast
from waveproof.verify.check.unaided.algebra.selections import folded
from waveproof.verify.search.habits.magic import by_multiplier
from waveproof.verify.search.sweeping import demanded

_LEMMAS = LEMMAS | FOREIGN
_LLVM = (
    *("udiv.llvm", "fdiv.switched", "itofp.word", "itofp.llvm", "fptoi.llvm"),
    *("itofp.short", "fsqrt.single", "fexp10.half", "flog.half"),
    *(each.name for each in (*float_division.LLVM_LEMMAS, *float_functions.LLVM_LEMMAS)),
)
_COMMON = (
    *("minmax.quieted", "canonical.result", "canonical.constant", "canonical.sign"),
    "canonical.select",
    *("fold.exponent", "fold.significand", "fold.widen"),
    *(each.name for each in (*float_division.LEMMAS, *float_functions.LEMMAS)),
    *("div.widen", "div.not_negative", "udiv.power_of_two", "sdiv.power_of_two"),
    *("udiv.constant", "sdiv.constant", "div.narrow", "rem.quotient", "div.magnitudes"),
    *(each.name for each in conversions.LEMMAS),
)

_UNQUIETED = "unquieted"  # no lemma: the prover settles each open minimum as it meets it
_LITERAL = "literal"  # nor is this: no instruction takes its second form
_FOLDED = ("uitofp", "fmul")  # the lemmas and the second forms apply these to constants

# For each term, the first lemma of a strategy that applies is used.
STRATEGIES = (
    ("fmuladd.fused", *_LLVM, *_COMMON),
    ("fmuladd.split", *_LLVM, *_COMMON),
    ("fmuladd.fused", *_COMMON, "udiv.short", "udiv.reciprocal", _LITERAL),
)


_R600 = (
    *("fmuladd.split", "div.widen", "div.not_negative", "udiv.power_of_two", "sdiv.power_of_two"),
    *("udiv.constant", "sdiv.constant", "rem.quotient", "div.magnitudes", "udiv.integer"),
    *(each.name for each in (*float_functions.LLVM_LEMMAS, *float_functions.LEMMAS)),
)
R600_STRATEGIES = (_R600, (*_R600, _LITERAL))


def strategies(is_recent: bool, has_mad: bool) -> list[Sequence[str]]:
    """From release 23 on, LLVM quiets only some of the operands of `minnum` and `maxnum`.

    Its divisions use the multiply-add that rounds twice, on a chip that `has_mad`.
    """
    kind = "unfused" if has_mad else "fused"
    *llvm, own = ((*each, f"udiv.long.{kind}") for each in STRATEGIES)
    ordered: list[Sequence[str]] = [("fdiv.constant", f"fdiv.half.{kind}", *each) for each in llvm]
    ordered.append(own)
    ordered.insert(0 if is_recent else 1, (*ordered[0], _UNQUIETED))
    return ordered


class Chooser:
    """Guesses the steps of a kernel's rewriting, by one strategy.

    A chip that `has_minimum` needs no expansion of the minimum or maximum that keeps a NaN.
    """

    def __init__(
        self,
        kernel: Kernel,
        bindings: Mapping[Term, Term],
        strategy: Sequence[str],
        has_minimum: bool = False,
    ) -> None:
        self.steps: dict[Term, Step] = {}
        self._normal, self._known = dict(bindings), KnownBits()
        suffix = Floats(kernel.flush_f32, kernel.flush_f16_f64).suffix
        self._lemmas: dict[str, list[Lemma]] = {}
        self._leaves_extremes = _UNQUIETED in strategy
        self._is_rewriting = _LITERAL not in strategy
        for name in (each for each in strategy if each not in (_UNQUIETED, _LITERAL)):
            lemma = _LEMMAS.get(name + suffix) or _LEMMAS[name]
            for op in lemma.shapes[0].ops:
                self._lemmas.setdefault(op, []).append(lemma)
        terms = list(demanded(kernel))
        self._kept = {t.args[2] for t in postorder(terms * has_minimum) if _keeps_nan(t)}
        for term in terms:
            self._normalize(term)

    def _normalize(self, root: Term) -> Term:
        normal = self._normal
        for term in postorder((root,), normal):
            old = T.rebuild(term, [normal[arg] for arg in term.args])
            # The prover settles each sum that may be fused as it meets it.
            is_kept = term in self._kept or (old.op == "fmuladd" and old.value & OPEN)
            if step := self.steps.get(old) or (None if is_kept else self._choose(old)):
                self.steps[old] = step
            normal[term] = self._normalize(step.new) if step else old
        return normal[root]

    def _takes(self, form: Term) -> bool:
        """Whether the compiler gave an instruction this second form."""
        return self._is_rewriting

    def _choose(self, term: Term) -> Step | None:
        if form := offered(term):
            return Step(T.const(self._takes(form), 1))
        if term.op == "unless_poison":
            defined, value = term.args
            is_guard = value.op == "ite" and value.args[0] is defined
            return Step(value.args[1] if is_guard else _unguarded(value))
        if self._is_rewriting and (product := by_multiplier(term, self._known)):
            return Step(product)
        if term.op in _FOLDED and self._is_rewriting and (number := folded(term)):
            return Step(number)
        if is_fast(term) or (self._leaves_extremes and is_open(term)):
            return None
        for lemma in self._lemmas.get(term.op, ()):
            if not _pays(lemma, term, self._known):
                continue
            if (new := lemma.apply(term, self._known)) and new is not term:
                return Step(new, lemma.name)
        return None


def _keeps_nan(term: Term) -> bool:
    if term.op != "ite" or (extreme := term.args[2]).op not in ("fmin", "fmax"):
        return False
    return term.args[0].op == "fcmp" and {*term.args[0].args} == {*extreme.args}


def _pays(lemma: Lemma, term: Term, known: KnownBits) -> bool:
    if lemma.name.startswith("rem.quotient"):
        return term.args[1].op == "const"
    if lemma.name.startswith(("udiv.llvm", "udiv.long", "udiv.short", "udiv.reciprocal")):
        return term.args[1].op != "const"
    if lemma.name.startswith(("itofp.", "fptoi.")):  # the IR has none of these, and chips do
        return not term.width == term.args[0].width == 16
    if lemma.name == "udiv.integer":
        return term.args[1].op != "const" and term is not integer_reciprocal(term.args[1])
    if lemma.name.startswith("canonical.select"):
        return _is_computed(term.args[0])
    return True


def _is_computed(value: Term, reach: int = 4) -> bool:
    """Whether each arm of a choice is a constant or a result, which needs no quieting."""
    if value.op == "ite":
        return reach > 0 and all(_is_computed(arm, reach - 1) for arm in value.args[1:])
    if value.op in ("xor", "and") and value.args[1].op == "const":
        return _is_computed(value.args[0], reach)
    return value.op == "const" or value.op in CANONICAL.split("|")


def _unguarded(value: Term, reach: int = 4) -> Term:
    """Without the test for a divisor of zero that an expansion of a quotient has."""
    if value.op == "ite" and value.args[0].op == "eq":
        by_zero = value.args[1].args[2] if value.args[1].op == "ite" else value.args[1]
        if by_zero is T.const(-1, value.width):
            return value.args[2]
    if reach and value.op in ("xor", "sub", "mul", "extract", "concat", "zext"):
        return T.rebuild(value, [_unguarded(arg, reach - 1) for arg in value.args])
    return value
