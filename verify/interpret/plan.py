"""A kernel prepared for the interpreter: straight runs of statements, in the order to run them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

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


def _loops_first(kernel: Kernel) -> list[int]:
    """An order in which a loop comes before its exits, so that work-items meet again after it."""
    loops = ControlFlow(kernel).loops.values()

    def successors(block: int) -> list[int]:
        around = [body for body in loops if block in body]
        left = {
            to: sum(to not in body for body in around) for to in kernel.blocks[block].successors
        }
        return sorted(left, key=left.__getitem__)

    return reverse_postorder(0, successors)


class Plan:
    """A kernel's segments in order.

    `start` is the first segment of each block. `read` has the roots that some segment reads.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.segments: list[Segment] = []
        self.start: dict[int, int] = {}
        self.read: set[Term] = set()
        self.used: set[Term] = set()
        for index in _loops_first(kernel):
            self.start[index] = len(self.segments)
            self._add(kernel, index)

    def _require(self, terms: list[Term], known: set[Term]) -> Needs:
        needs = _needs(terms, known)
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
