"""Finding, for what an instruction computed, an equal term of the IR to go on with."""

import decimal
from collections.abc import Hashable, Iterable, Iterator
from functools import partial

from waveproof.specs.ir.contraction import is_fusable
from waveproof.specs.ir.program import Block, Kernel, operands
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.verify.check.refinement.roots import Roots
from waveproof.verify.check.unaided.algebra.reals import is_real, is_relaxed
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner

_CANDIDATES = 3  # how many terms with the right samples are tried
_ROUGH = decimal.Context(prec=4)  # folded constants are rounded


def parts(term: Term) -> list[Term]:
    """The parts in which the checker asks for a value to be rewritten."""
    if term.width == 64:
        return [term]
    return [T.extract(term, low, min(32, term.width - low)) for low in range(0, term.width, 32)]


def demanded_in(kernel: Kernel, number: int) -> Iterator[Term]:
    block: Block = kernel.blocks[number]
    terms = [term for statement in block.statements for term in operands(statement)]
    terms += [block.condition] if block.condition else []
    terms += [phi.incoming[number] for n in block.successors for phi in kernel.blocks[n].phis]
    return (part for term in terms for part in parts(term))


def demanded(kernel: Kernel) -> list[Term]:
    return [term for number in range(len(kernel.blocks)) for term in demanded_in(kernel, number)]


def in_registers(term: Term) -> list[Term]:
    """The forms in which a register may hold `term`, or a part of it."""
    if term.width == 1:
        return [term, T.not_(term)]
    if term.width <= 32:
        return [term]
    return [T.extract(term, low, min(32, term.width - low)) for low in range(0, term.width, 32)]


def _is_high_sum(term: Term) -> bool:
    """The high words of nearby addresses agree on all samples, and are slow to tell apart."""
    whole = term.args[0] if term.op == "extract" and term.value == 32 else term
    is_index = whole.op == "sext" or (whole.op == "shl" and whole.args[0].op == "sext")
    return whole is not term and (is_index or whole.op == "add")


def _tested_number(term: Term) -> int | None:
    """Tests for different numbers fail on nearly all samples, and are slow to tell apart."""
    test = term.args[0] if T.is_not(term) else term
    return test.args[1].value if test.op == "eq" and test.args[1].op == "const" else None


def _below(term: Term) -> set[Term]:
    """The operands of a term, and theirs. A half stands for its whole."""
    args = (term.args[0] if term.op == "extract" else term).args
    return {*args, *(each for arg in args for each in arg.args)}


class Sweeper:
    """Terms of the IR are indexed by their samples. With fast-math also by their real values."""

    def __init__(self, prover: Reasoner, roots: Roots) -> None:
        self._prover, self._roots, self._samples = prover, roots, prover.samples
        self._terms: dict[Hashable, list[Term]] = {}
        self._indexed: set[Term] = set()
        self._forms: set[Term] = set()
        self._widths: list[int] = []
        self._half_found: Term | None = None  # the last sum whose low word was matched
        self._found: dict[Term, Term] = {}

    def index(self, terms: Iterable[Term]) -> None:
        for term in postorder(terms, self._indexed):
            self._indexed.add(term)
            if term.op == "const" or is_fusable(term):
                continue
            forms = in_registers(term)
            if term.op == "fmul" or (term.width > 1 and is_relaxed(term)):
                forms += in_registers(T.fneg(term))
            for form in forms:
                if form not in self._forms and not self._is_known(form):
                    self._forms.add(form)
                    for key in self._keys(form, is_ir=True):
                        self._terms.setdefault(key, []).append(form)
                    if 1 < form.width < 32 and form.width not in self._widths:
                        self._widths = sorted([*self._widths, form.width], reverse=True)

    def _is_known(self, term: Term) -> bool:
        """A constant would only be obscured by it."""
        return term.op == "extract" and sum(self._prover.known.of(term)) + 1 == 1 << term.width

    def _keys(self, term: Term, *, is_ir: bool) -> Iterator[Hashable]:
        width, both = term.width, self._prover.reals
        reals = both and (both.wanted if is_ir else both.found)
        if width == 1:  # many conditions are false on all samples
            test = term.args[0] if T.is_not(term) else term
            if test.op in ("eq", "ult", "slt") and test.args[0].width <= 64:
                yield test.op, test is term, frozenset(self._samples.key(x)[1] for x in test.args)
            yield self._samples.key(term), self._roots.of(term)
            if reals and term.op == "fcmp":
                yield reals.test(term)
            return
        yield self._samples.key(term, width)
        if reals and width in FORMATS and is_real(term):
            parts = reals.of(term).items()
            yield frozenset((m, _ROUGH.divide(*factor.as_integer_ratio())) for m, factor in parts)

    def better(self, held: Term) -> Term | None:
        """`held`, with a term of the IR for as many of its bits as can be shown."""
        if not held.args or held in self._forms:
            return None
        if held not in self._found and (found := self._search(held)):
            self._found[held] = found
        return self._found.get(held)

    def _search(self, held: Term) -> Term | None:
        if found := self._match(held):
            return found
        values = self._samples.of(held)
        if (values == values[0]).all():
            known = self._prover.known.of(held)
            return T.const(known[1], held.width) if sum(known) + 1 == 1 << held.width else None
        for width in self._widths if held.width == 32 else ():
            if (low := self._match(T.extract(held, 0, width))) is None:
                continue
            forms = [T.zext(low, 32), T.sext(low, 32)]
            if width in (8, 16) and self._roots.of(low) & ~self._roots.inputs:
                rest = T.extract(held, width, 32 - width)
                forms.append(T.concat(low, self._match(rest) or rest))
            for better in forms:
                if self._prover.equal(held, better):
                    return None if better is held else better
        return None

    def _distance(self, held: Term, near: set[Term], term: Term) -> tuple[int, ...]:
        """Carries and the high words of small numbers all look like zero."""
        return -len(near & _below(term)), self._roots.of(held) != self._roots.of(term), term.depth

    def _match(self, held: Term) -> Term | None:
        if held in self._forms:
            return held
        for key in self._keys(held, is_ir=False):
            candidates = self._terms.get(key, [])
            if number := _tested_number(held):
                candidates = [
                    c for c in candidates if _tested_number(c) in (None, number)
                ] or candidates[:1]
            if len(candidates) > 1:
                candidates = sorted(candidates, key=partial(self._distance, held, _below(held)))
            if self._half_found and (high := T.extract(self._half_found, 32, 32)) in candidates:
                candidates = [high, *(term for term in candidates if term is not high)]
            for term in candidates[:_CANDIDATES]:
                is_doubtful = _is_high_sum(term) and term.args[0] is not self._half_found
                prover = self._prover
                if (prover.equal_as_polynomials if is_doubtful else prover.equal)(held, term):
                    whole = term.args[0] if term.op == "extract" and term.value == 0 else term
                    if whole is not term and (whole.op, whole.width) == ("add", 64):
                        self._half_found = whole
                    return term
        return None
