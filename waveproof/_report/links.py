"""Which lines of IR each instruction works for, going by the witness. This is for display only."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from waveproof._report.view import KernelView
from waveproof.specs.ir.program import Kernel, operands, results
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder, show
from waveproof.specs.witness import BankChoice, Holds, KernelWitness
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.steps import Normalizer


class Value(NamedTuple):
    """Where a value is kept, and what the IR calls it if it has a name there."""

    bank: str
    register: str
    name: str


@dataclass
class Links:
    """`lines` and `values` have an entry for each row. `places` is by line of IR.

    `choices` has each choice of banks with its lines.
    """

    lines: list[list[int]]
    values: list[list[Value]]
    places: dict[int, dict[tuple[str, str], None]] = field(default_factory=dict)
    choices: list[tuple[list[int], BankChoice]] = field(default_factory=list)


def _words(term: Term) -> Iterator[Term]:
    yield term
    if term.width > 32:
        for low in range(0, term.width, 32):
            yield T.extract(term, low, min(32, term.width - low))


class _Origins:
    """A machine value belongs to the first line of IR whose rewritten form contains it."""

    def __init__(self, kernel: Kernel, normal: Callable[[Term], Term]) -> None:
        numbers: dict[str, list[int]] = {}
        for number, text in enumerate(kernel.text):
            numbers.setdefault(text.strip(), []).append(number)
        defined = [(numbers[s][0], t) for t, s in kernel.sources.items() if s in numbers]
        used: list[tuple[int, Term]] = []
        self.statements: dict[int, int] = {}
        for statement in (s for block in kernel.blocks for s in block.statements):
            if alike := numbers.get(statement.source):
                line = self.statements[statement.number] = alike.pop(0) if alike[1:] else alike[0]
                defined += [(line, term) for term in results(statement)]
                used += [(line, term) for term in operands(statement)]

        self.whole: dict[Term, list[int]] = {}
        for line, term in defined:
            for word in _words(term):
                lines = self.whole.setdefault(normal(word), [])
                lines += [] if line in lines else [line]
        self.part: dict[Term, int] = {}
        for line, term in sorted(defined + used, key=lambda pair: pair[0]):
            fresh = postorder([normal(word) for word in _words(term)], self.part)
            self.part |= dict.fromkeys(fresh, line)

    def exactly(self, term: Term) -> list[int]:
        """The lines whose value this is, or is a word of."""
        inner = term.args[0] if term.op == "extract" and term.args[0].width > 32 else term
        return [] if term.op == "const" else self.whole.get(term) or self.whole.get(inner, [])

    def lines(self, term: Term) -> list[int]:
        within = [self.part[t] for t in (term, *term.args[:1]) if t in self.part]
        return self.exactly(term) or within[:1]


def link(view: KernelView, kernel: Kernel, witness: KernelWitness | None) -> Links:
    links = Links([[] for _ in view.rows], [[] for _ in view.rows])
    if witness is None:
        return links
    try:
        kernel, bindings = view.subject(kernel, witness)
        origins = _Origins(kernel, Normalizer(witness.steps, bindings).normal)
    except Failure:
        return links  # the witness is not for this kernel

    def note(holds: Holds, address: int) -> Value:
        place, lines = view.place(holds.location, address), origins.exactly(holds.term)
        for line in lines:
            links.places.setdefault(line, {})[place] = None
        names = (kernel.text[line].partition(" = ")[0].strip() for line in lines)
        is_input = holds.term.op == "var" and not holds.term.name.startswith("%")
        return Value(*place, next(names, show(holds.term) if is_input else ""))

    for row, lines, values in zip(view.rows, links.lines, links.values, strict=True):
        for address in range(row.addresses.start, row.addresses.stop, 4):
            for covers in witness.covers.get(address - view.entry, ()):
                if covers.statement in origins.statements:
                    lines.append(origins.statements[covers.statement])
            for holds in witness.results.get(address - view.entry, ()):
                lines += origins.lines(holds.term)
                values.append(note(holds, address))
    for cut in witness.cuts:
        for holds in cut.holds:
            note(holds, view.entry + cut.address)
    links.choices = [(origins.lines(choice.term), choice) for choice in witness.banks]
    _follow_temporaries(view, links)
    links.lines = [sorted(set(lines)) for lines in links.lines]
    return links


def _follow_temporaries(view: KernelView, links: Links) -> None:
    """An instruction with no hint works for the next one that reads its result."""
    readers: dict[int, list[int]] = {}
    for row, lines in zip(reversed(view.rows), reversed(links.lines), strict=True):
        waiting = [readers.pop(bit, []) for bit in _bits(row.writes)]
        if not lines:
            lines += next(filter(None, waiting), [])
        readers |= dict.fromkeys(_bits(row.reads), lines)


def _bits(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length()
        bits &= bits - 1
