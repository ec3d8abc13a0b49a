"""Where statements, phis and branches want the values that they use."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from waveproof.backend.gcn.banks.assignment import Assignment
from waveproof.backend.gcn.banks.table import SGPR, VGPR, Bank
from waveproof.backend.gcn.divergence.uniformity import Sharing
from waveproof.specs.ir.program import Access, Space, Statement, Store
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits


class Need(NamedTuple):
    """A use in `block` of `part` of a value. With no `bank`, either file of registers will do.

    One that `relies` on the lanes agreeing must also be able to show that they do.
    """

    bank: Bank | None
    block: int
    part: Term
    relies: bool = False


def outside_needs(
    banks: Assignment, known: KnownBits, with_phis: bool = True
) -> Mapping[Term, list[Need]]:
    """Only for the values that have a choice."""
    graph, found = banks.graph, dict[Term, list[Need]]()
    needs: list[Need] = []
    for block in graph.flow.order:
        for statement in graph.statements(block):
            needs += _of_statement(banks, statement, block, known)
        for phi in graph.phis(block) if with_phis else ():
            mapping = banks.choice(phi.result).mapping
            for source, terms in graph.incoming[phi].items():
                needs += (Need(mapping.bank_for(term), source, term) for term in terms)
        if block in graph.conditions and (branch := banks.branch(block)):
            needs.append(Need(branch.truths, block, graph.conditions[block]))
    for need in needs:
        if need.part in banks.choices:
            found.setdefault(need.part, []).append(need)
    return found


def _of_statement(
    banks: Assignment, statement: Statement, block: int, known: KnownBits
) -> Iterator[Need]:
    terms = banks.graph.operands[statement]
    if not isinstance(statement, Access) or (isinstance(statement, Store) and statement.is_async):
        yield from (_as_it_is(banks, term, block) for term in terms)
        return
    base, end = terms[0], len(terms) - len(statement.buffer)
    yield from (Need(VGPR, block, term) for term in terms[1:end])
    yield from (_as_it_is(banks, term, block) for term in terms[end:])
    if statement.space in (Space.LOCAL, Space.FLAT, Space.BUFFER):
        yield Need(VGPR, block, base)
    elif banks.is_scalar(base, block):
        yield Need(SGPR, block, base)
    elif statement.space != Space.PRIVATE and (pair := scalar_plus_word(banks, known, base, block)):
        yield Need(SGPR, block, pair[0])
    else:
        yield Need(VGPR, block, base)


def _as_it_is(banks: Assignment, term: Term, block: int) -> Need:
    """What a statement makes of an operand may depend on its bank, so that keeps its default."""
    if banks.is_scalar(term, block):
        return Need(SGPR, block, term)
    is_uniform = banks.uniformity.seen_from(term, block) is Sharing.UNIFORM
    return Need(None, block, term, is_uniform)


def scalar_plus_word(
    banks: Assignment, known: KnownBits, base: Term, block: int
) -> tuple[Term, Term] | None:
    """A scalar, and an unsigned 32-bit value that is added to it."""
    if base.op == "add":
        for pointer, index in (base.args, base.args[::-1]):
            if banks.is_scalar(pointer, block) and known.fits(index, 32):
                return pointer, index
    return None
