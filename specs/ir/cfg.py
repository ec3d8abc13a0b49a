"""Tidies the blocks of a kernel that was just read. No effect is moved, and no value changed."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from waveproof.specs.ir.builder import Computed
from waveproof.specs.ir.inputs import HAS_OCP_BYTES, is_input
from waveproof.specs.ir.program import (
    Access,
    Atomic,
    Block,
    Intrinsic,
    Kernel,
    Load,
    MatrixProduct,
    Phi,
    Require,
    Space,
    Statement,
    Store,
    ignores_memory,
    operands,
    results,
    with_pointees,
)
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder

Node = TypeVar("Node", bound=Hashable)


def reverse_postorder(entry: Node, successors: Callable[[Node], Sequence[Node]]) -> list[Node]:
    """The nodes that `entry` reaches. A first successor comes before a second where it can."""
    order, seen = [], {entry}
    stack = [(entry, reversed(successors(entry)))]
    while stack:
        node, rest = stack[-1]
        for successor in rest:
            if successor not in seen:
                seen.add(successor)
                stack.append((successor, reversed(successors(successor))))
                break
        else:
            order.append(node)
            stack.pop()
    return order[::-1]


def _reachable(blocks: list[Block]) -> list[Block]:
    """The blocks that can run, numbered anew in reverse postorder."""
    order = reverse_postorder(0, lambda index: blocks[index].successors)
    number = {old: new for new, old in enumerate(order)}
    for index in order:
        for phi in blocks[index].phis:
            phi.incoming = {
                number[source]: phi.incoming[source]
                for source in sorted(phi.incoming.keys() & number.keys(), key=number.__getitem__)
                if index in blocks[source].successors
            }
    for index in order:
        blocks[index].successors = tuple(number[target] for target in blocks[index].successors)
    return [blocks[index] for index in order]


def _only_unreachable(block: Block) -> bool:
    return block.unreachable and all(isinstance(s, Computed) for s in block.statements)


def _fold_branches(blocks: list[Block], assume_defined: bool) -> None:
    for block in reversed(blocks):
        if block.condition is not None:
            then, otherwise = block.successors
            if block.condition.op == "const":
                taken = then if block.condition.value else otherwise
            elif assume_defined and _only_unreachable(blocks[then]):
                taken = otherwise
            elif assume_defined and _only_unreachable(blocks[otherwise]):
                taken = then
            else:
                continue
            block.successors, block.condition = (taken,), None
        if len(block.successors) == 1 and _only_unreachable(blocks[block.successors[0]]):
            block.successors, block.unreachable = (), True


def _trivial_phis(blocks: list[Block]) -> dict[Term, Term]:
    """The phis that can only ever hold one term, each with that term."""
    same: dict[Term, Term] = {}

    def resolve(term: Term) -> Term:
        while term in same:
            term = same[term]
        return term

    pending = [phi for block in reversed(blocks) for phi in block.phis]
    users: dict[Term, list[Phi]] = {}
    while pending:
        phi = pending.pop()
        if phi.result in same:
            continue
        values = dict.fromkeys(resolve(value) for value in phi.incoming.values())
        values.pop(phi.result, None)
        if len(values) == 1:
            (same[phi.result],) = values
            pending += users.pop(phi.result, ())
        else:
            for value in values:
                if value.op == "var":
                    users.setdefault(value, []).append(phi)
    return {root: resolve(root) for root in same}


def substitute_statement(statement: Statement, new: Callable[[Term], Term]) -> None:
    if isinstance(statement, Access):
        statement.address = new(statement.address)
        statement.buffer = tuple(map(new, statement.buffer))
        statement.arbitrary = statement.arbitrary and new(statement.arbitrary)
    match statement:
        case Store():
            statement.value = new(statement.value)
            statement.poison = statement.poison and new(statement.poison)
        case Atomic():
            statement.value = new(statement.value)
            statement.expected = statement.expected and new(statement.expected)
        case Intrinsic():
            statement.args = tuple(map(new, statement.args))
        case Require():
            statement.condition = new(statement.condition)
        case Computed():
            statement.terms = tuple(map(new, statement.terms))


def _replace_phis(blocks: list[Block], same: dict[Term, Term]) -> None:
    memo: dict[Term, Term] = {}

    def new(term: Term) -> Term:
        return T.substitute(term, memo)

    # The roots of a phi's one value dominate the phi, so they come earlier in this order.
    for block in blocks:
        for phi in block.phis:
            if phi.result in same:
                memo[phi.result] = new(same[phi.result])
        block.phis = [phi for phi in block.phis if phi.result not in same]
    for block in blocks:
        for phi in block.phis:
            phi.incoming = {source: new(value) for source, value in phi.incoming.items()}
        for statement in block.statements:
            substitute_statement(statement, new)
        block.condition = block.condition and new(block.condition)


def _merge_chains(blocks: list[Block]) -> None:
    """Append each block to its only predecessor, if that goes nowhere else."""
    entries = [0] * len(blocks)
    for block in blocks:
        for target in block.successors:
            entries[target] += 1
    for index, block in enumerate(blocks):
        last = index
        while len(block.successors) == 1 and entries[block.successors[0]] == 1:
            last = block.successors[0]
            tail = blocks[last]
            block.statements += tail.statements
            block.successors, block.condition = tail.successors, tail.condition
            block.unreachable, tail.successors = tail.unreachable, ()
        if last != index:
            for target in block.successors:
                for phi in blocks[target].phis:
                    phi.incoming[index] = phi.incoming.pop(last)


def _is_optional(statement: Statement) -> bool:
    if isinstance(statement, Require):
        return statement.condition is T.TRUE
    if ignores_memory(statement):
        return not isinstance(statement, MatrixProduct)
    return isinstance(statement, Load) and not statement.volatile and not statement.ordering


def _drop_dead(blocks: list[Block], keeps_loads: bool) -> set[Term]:
    """Drop the phis, loads and moves that no effect depends on. Return every term still in use."""
    needs: dict[Term, Sequence[Term]] = {}
    pending: list[Term] = []
    for block in blocks:
        for phi in block.phis:
            needs[phi.result] = list(phi.incoming.values())
        for statement in block.statements:
            if _is_optional(statement):
                needs.update(dict.fromkeys(results(statement), operands(statement)))
            else:
                pending += operands(statement)
        if block.condition is not None:
            pending.append(block.condition)
    live: set[Term] = set()
    while pending:
        term = pending.pop()
        if term not in live:
            live.add(term)
            pending += term.args or needs.get(term, ())
    loads = (s for block in blocks for s in block.statements if isinstance(s, Load))
    for load in loads if keeps_loads else ():
        added = postorder([load.address], live)
        is_free = all(term.op != "var" or is_input(term) for term in added)
        if load.space in (Space.GLOBAL, Space.CONSTANT) and is_free:
            live.update((load.result, *added))
    for block in blocks:
        block.phis = [phi for phi in block.phis if phi.result in live]
        block.statements = [
            statement
            for statement in block.statements
            if not _is_optional(statement) or not live.isdisjoint(results(statement))
        ]
    return live


def _number(kernel: Kernel, live: set[Term]) -> None:
    count = 0
    for index, block in enumerate(kernel.blocks):
        kept: list[Statement] = []
        phis = {phi.result for phi in block.phis}
        for statement in block.statements:
            if isinstance(statement, Computed):
                home = (index, len(kept))
                for term in statement.terms:
                    if term in live and (term.args or term in phis):
                        kernel.sources.setdefault(term, statement.source)
                        if term.args:
                            kernel.homes.setdefault(term, home)
                        if HAS_OCP_BYTES in term.args:  # only one arm outlives the choice of a chip
                            kernel.sources |= dict.fromkeys(term.args[1:], statement.source)
            else:
                statement.number = count + len(kept)
                kept.append(statement)
        block.statements = kept
        count += len(kept)


def tidy(kernel: Kernel, assume_defined: bool, keeps_loads: bool = False) -> None:
    """With `assume_defined`, a branch is taken never to lead straight to `unreachable`.

    If it `keeps_loads`, a dead load of global memory stays, where that keeps no other statement.
    """
    blocks = _reachable(kernel.blocks)
    while True:
        _fold_branches(blocks, assume_defined)
        blocks = _reachable(blocks)
        same = _trivial_phis(blocks)
        if not same:
            break
        _replace_phis(blocks, same)
    _merge_chains(blocks)
    kernel.blocks = _reachable(blocks)
    live = _drop_dead(kernel.blocks, keeps_loads)
    reached = with_pointees(found for found in kernel.objects if found.address in live)
    kernel.objects = [found for found in kernel.objects if found in reached]
    _number(kernel, live)
