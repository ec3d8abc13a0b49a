"""Terms in the words of the IR that they came from."""

import re
from collections.abc import Callable

from waveproof.specs.ir import inputs
from waveproof.specs.ir.arithmetic import FCMP
from waveproof.specs.ir.program import Kernel, results
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, show
from waveproof.specs.terms.operations import EQUAL, GREATER, LESS, UNORDERED

_DEPTH = 3
_WORDS = {"ite": "select", "eq": "icmp eq", "ult": "icmp ult", "slt": "icmp slt"}
_PREDICATES = {outcomes: word for word, outcomes in FCMP.items()}
_OUTCOMES = LESS | EQUAL | GREATER | UNORDERED
_ROOT_OR_QUOTATION = re.compile(r"`[^`]*`|block \S+|(%\d+|kernarg\+\d+)(?:\.\d+\b)?")


class Names:
    """`normal` gives a term of `kernel` as the search rewrote it."""

    def __init__(self, kernel: Kernel, normal: Callable[[Term], Term]) -> None:
        defined = [(root, each.source) for each in kernel.statements for root in results(each)]
        self._names: dict[Term, str] = {}
        self.lines: dict[Term, str] = {}
        for argument in (each for each in kernel.arguments if each.size):
            whole = inputs.segment_bytes("kernarg", argument.offset, argument.size)
            self._add(whole, f"%{argument.name.removeprefix('%')}", "", normal)
        for term, line in (*defined, *kernel.sources.items()):
            if " = " in line:
                self._add(term, line.partition(" = ")[0], line, normal)
        self._roots = {term.name: name for term, name in self._names.items() if term.op == "var"}

    def _add(self, term: Term, name: str, line: str, normal: Callable[[Term], Term]) -> None:
        parts = {term: name}
        for low in range(0, term.width, 32) if term.width > 32 else ():
            high = min(low + 32, term.width)
            parts[T.extract(term, low, high - low)] = f"{name}[{low}:{high}]"
        for part, text in parts.items():
            for form in (each for each in (part, normal(part)) if each.op != "const"):
                self._names.setdefault(form, text)
                if line:
                    self.lines.setdefault(form, line)

    def of(self, term: Term, depth: int = _DEPTH) -> str:
        """A value of the IR goes by its name, and any other by its operation."""
        if term in self._names:
            return self._names[term]
        if term.op == "var":
            return "unknown bits" if term.name[0] == "?" else self.within(term.name)
        return self.spelled(term, depth)

    def spelled(self, term: Term, depth: int = _DEPTH) -> str:
        """By its operation, even if it has a name."""
        if not term.args:
            return self.of(term) if term.op == "var" else show(term)
        if not depth:
            return "..."
        args = ", ".join(self.of(arg, depth - 1) for arg in term.args)
        if term.op == "extract":
            return f"{args}[{term.value}:{term.value + term.width}]"
        if term.op == "fcmp":
            return f"fcmp {_PREDICATES[term.value & _OUTCOMES]}({args})"
        return f"{_WORDS.get(term.op, term.op)}({args})"

    def within(self, text: str) -> str:
        """A message with names for its roots. What it quotes of the IR has them already."""
        return _ROOT_OR_QUOTATION.sub(lambda found: self._roots.get(found[1], found[0]), text)
