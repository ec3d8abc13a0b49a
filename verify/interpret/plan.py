"""A kernel prepared for the interpreter: straight runs of statements, in the order to run them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from waveproof.specs.ir.cfg import reverse_postorder
from waveproof.specs.ir.program import Barrier, Block, Kernel, Statement, operands, results
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Lanes, function_of, lanes_of
from waveproof.specs.terms.evaluate_integers import Function


@dataclass
class Needs:
    """The terms that have to be evaluated next, operands first."""

    roots: list[Term] = field(default_factory=list)
    constants: dict[Term, Lanes] = field(default_factory=dict)
    nodes: list[tuple[Term, Function]] = field(default_factory=list)


@dataclass
class Segment:
    """A block, or its part up to a barrier, after which the next stretch follows."""

    index: int
    block: Block
    statements: list[tuple[Needs, Statement]] = field(default_factory=list)
    barrier: Barrier | None = None
    exit_needs: Needs = field(default_factory=Needs)


def _needs(terms: Iterable[Term], known: set[Term]) -> Needs:
    needs = Needs()
    for term in postorder(terms, known):
        known.add(term)
        if term.args:
            widths = tuple(arg.width for arg in term.args)
            needs.nodes.append((term, function_of(term.op, term.width, term.value, widths)))
        elif term.op == "var":
            needs.roots.append(term)
        else:
            needs.constants[term] = lanes_of(term.value, term.width)
    return needs


def _loops_first(blocks: list[Block]) -> list[int]:
    """An order in which a loop comes before its exits, so that work-items meet again after it."""
    predecessors: list[list[int]] = [[] for _ in blocks]
    for index, block in enumerate(blocks):
        for target in block.successors:
            predecessors[target].append(index)
    depth = [0] * len(blocks)
    for header, sources in enumerate(predecessors):
        pending = [source for source in sources if source >= header]
        body: set[int] = set()
        while pending:
            index = pending.pop()
            if index >= header and index not in body:
                body.add(index)
                depth[index] += 1
                pending += predecessors[index]
    return reverse_postorder(0, lambda at: sorted(blocks[at].successors, key=lambda s: -depth[s]))


class Plan:
    """`start` is the first stretch of each block. `read` has the roots that some stretch reads."""

    def __init__(self, kernel: Kernel) -> None:
        self.stretches: list[Segment] = []
        self.start: dict[int, int] = {}
        self.read: set[Term] = set()
        self.used: set[Term] = set()
        for index in _loops_first(kernel.blocks):
            self.start[index] = len(self.stretches)
            self._add(kernel, index)

    def _require(self, terms: list[Term], known: set[Term]) -> Needs:
        needs = _needs(terms, known)
        self.read.update(needs.roots)
        self.used.update(terms, *(term.args for term, _ in needs.nodes))
        return needs

    def _add(self, kernel: Kernel, index: int) -> None:
        block = kernel.blocks[index]
        stretch, known = Segment(index, block), set[Term]()
        for statement in block.statements:
            if isinstance(statement, Barrier):
                stretch.barrier = statement
                self.stretches.append(stretch)
                stretch, known = Segment(index, block), set()
            else:
                needs = self._require(list(operands(statement)), known)
                stretch.statements.append((needs, statement))
                known.update(results(statement))
        passed = [phi.incoming[index] for to in block.successors for phi in kernel.blocks[to].phis]
        passed += [] if block.condition is None else [block.condition]
        stretch.exit_needs = self._require(passed, known)
        self.stretches.append(stretch)
