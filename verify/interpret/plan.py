"""A kernel prepared for the interpreter: straight runs of statements, in the order to run them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from waveproof.specs.gcn.isa.chips import CHIPS, Chip
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir.cfg import reverse_postorder
from waveproof.specs.ir.program import Barrier, Block, Kernel, Statement, operands, results
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Lanes, function_of, lanes_of
from waveproof.specs.terms.evaluate_integers import Function
from waveproof.verify.check.refinement.control import ControlFlow


@dataclass
class Needs:
    """The terms that have to be evaluated next, operands first."""

    roots: list[Term] = field(default_factory=list)
    constants: dict[Term, Lanes] = field(default_factory=dict)
    nodes: list[tuple[Term, Function]] = field(default_factory=list)


@dataclass
class Segment:
    """A block, or its part up to a barrier, after which the next segment follows."""

    index: int
    block: Block
    statements: list[tuple[Needs, Statement]] = field(default_factory=list)
    barrier: Barrier | None = None
    exit_needs: Needs = field(default_factory=Needs)


def _function(term: Term, chip: Chip | None) -> Function:
    """What the IR says of an intrinsic of AMD's is what its instruction does on the chip."""
    op = term.op
    if chip and chip.has(Feature.FIXED_FLOAT_MODE):
        op = op.removesuffix("_ieee")
    return function_of(op, term.width, term.value, tuple(arg.width for arg in term.args))


def _needs(terms: Iterable[Term], known: set[Term], chip: Chip | None) -> Needs:
    needs = Needs()
    for term in postorder(terms, known):
        known.add(term)
        if term.args:
            needs.nodes.append((term, _function(term, chip)))
        elif term.op == "var":
            needs.roots.append(term)
        else:
            needs.constants[term] = lanes_of(term.value, term.width)
    return needs


class _Stop(NamedTuple):
    """A block, or the end of a trip of the loop that it heads."""

    block: int
    ends_trip: bool = False


class Plan:
    """A kernel's segments in order. A loop's end of a trip follows its blocks, and its exits that.

    `repeats` gives the header's place for each such end, whose own segment never runs. `read` has
    the roots that some segment reads.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.segments: list[Segment] = []
        self.repeats: dict[int, int] = {}
        self.read: set[Term] = set()
        self.used: set[Term] = set()
        self._blocks, self._loops = kernel.blocks, ControlFlow(kernel).loops
        self._chip = CHIPS.get(kernel.mcpu)
        self._places: dict[_Stop, int] = {}
        for stop in self._in_order():
            self._places[stop] = len(self.segments)
            if stop.ends_trip:
                self.repeats[len(self.segments)] = self._places[_Stop(stop.block)]
                self.segments.append(Segment(stop.block, kernel.blocks[stop.block]))
            else:
                self._add(kernel, stop.block)

    def goal(self, source: int, target: int) -> int:
        """The place of a work-item that takes an edge."""
        return self._places[self._stop(source, target)]

    def _in_order(self) -> list[_Stop]:
        """An irreducible cycle, too, comes before all that it leads to."""
        order = reverse_postorder(_Stop(0), self._following)
        sources: dict[_Stop, list[_Stop]] = {stop: [] for stop in order}
        for stop in order:
            for target in self._following(stop):
                sources[target].append(stop)
        rank = {stop: n for n, stop in enumerate(order)}
        cycle: dict[_Stop, int] = {}

        def unplaced(stop: _Stop) -> list[_Stop]:
            return [source for source in sources[stop] if source not in cycle]

        for first in order:
            if first not in cycle:
                cycle.update(dict.fromkeys(reverse_postorder(first, unplaced), rank[first]))
        return sorted(order, key=cycle.__getitem__)

    def _stop(self, source: int, target: int) -> _Stop:
        return _Stop(target, source in self._loops.get(target, ()))

    def _following(self, stop: _Stop) -> list[_Stop]:
        if not stop.ends_trip:
            return [self._stop(stop.block, to) for to in self._blocks[stop.block].successors]
        body = self._loops[stop.block]
        edges = ((at, to) for at in sorted(body) for to in self._blocks[at].successors)
        return [self._stop(at, to) for at, to in edges if to not in body]

    def _require(self, terms: list[Term], known: set[Term]) -> Needs:
        needs = _needs(terms, known, self._chip)
        self.read.update(needs.roots)
        self.used.update(terms, *(term.args for term, _ in needs.nodes))
        return needs

    def _add(self, kernel: Kernel, index: int) -> None:
        block = kernel.blocks[index]
        segment, known = Segment(index, block), set[Term]()
        for statement in block.statements:
            if isinstance(statement, Barrier):
                segment.barrier = statement
                self.segments.append(segment)
                segment, known = Segment(index, block), set()
            else:
                needs = self._require(list(operands(statement)), known)
                segment.statements.append((needs, statement))
                known.update(results(statement))
        passed = [phi.incoming[index] for to in block.successors for phi in kernel.blocks[to].phis]
        passed += [] if block.condition is None else [block.condition]
        segment.exit_needs = self._require(passed, known)
        self.segments.append(segment)
