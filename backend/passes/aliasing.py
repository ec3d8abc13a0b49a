"""Which statements may change places."""

from waveproof.backend.passes.graph import Graph
from waveproof.specs.ir.program import (
    Access,
    Load,
    Space,
    Statement,
    Store,
    ignores_memory,
)
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_GLOBAL = (Space.GLOBAL, Space.CONSTANT)
_NOTHING = "nothing"
_MEMORY = {Space.CONSTANT: Space.GLOBAL, Space.BUFFER: Space.GLOBAL}


def is_plain(statement: Statement) -> bool:
    """Everything else is an ordered event, which no access may pass."""
    return isinstance(statement, Load | Store) and not statement.volatile and not statement.ordering


class Aliasing:
    def __init__(self, graph: Graph, addresses: dict[Statement, Term]) -> None:
        self._graph, self._addresses = graph, addresses
        kernel = graph.kernel
        self._objects = {item.name for item in kernel.objects if item.size}
        self._exclusive = {argument.name for argument in kernel.arguments if argument.noalias}
        self._exclusive |= {item.name for item in kernel.objects if item.space == Space.PRIVATE}

    def apart(self, first: Access, second: Access) -> bool:
        """Whether two accesses differ in the memory that they use, whatever their offsets."""
        if is_invariant(first) or is_invariant(second):
            return True
        spaces = {_MEMORY.get(access.space, access.space) for access in (first, second)}
        if len(spaces) == 2 and Space.FLAT not in spaces:
            return True
        return self._distinct(first.base, second.base)

    def _distinct(self, first: str, second: str) -> bool:
        if first == second or not first or not second:
            return False
        return {first, second} <= self._objects or not self._exclusive.isdisjoint((first, second))

    def disjoint(self, first: Access, second: Access) -> bool:
        if self.apart(first, second):
            return True
        base, offset = T.split_offset(self._addresses[first])
        other_base, other_offset = T.split_offset(self._addresses[second])
        if base is not other_base or first.space != second.space or first.buffer:
            return False
        return offset + first.size <= other_offset or other_offset + second.size <= offset

    def unclobbered_loads(self) -> set[Statement]:
        """The plain loads of global memory that no write or acquire can come before."""
        graph, flow = self._graph, self._graph.flow
        written: dict[int, set[str]] = {block: set() for block in flow.order}
        work = dict.fromkeys(reversed(flow.order))
        while work:
            block, _ = work.popitem()
            bases = written[block] | set(map(_written_base, graph.statements(block)))
            for successor in flow.successors[block]:
                if not bases <= written[successor]:
                    written[successor] |= bases
                    work[successor] = None
        found: set[Statement] = set()
        for block, bases in written.items():
            for statement in graph.statements(block):
                bases.add(_written_base(statement))
                if not (isinstance(statement, Load) and statement.space in _GLOBAL):
                    continue
                others = bases - {_NOTHING}
                untouched = all(self._distinct(statement.base, base) for base in others)
                if is_plain(statement) and (statement.invariant or untouched):
                    found.add(statement)
        return found


def is_invariant(statement: Statement) -> bool:
    return isinstance(statement, Load) and statement.invariant


def _written_base(statement: Statement) -> str:
    """After an ordered event any memory may have changed, which the empty name stands for."""
    if not is_plain(statement) and not ignores_memory(statement):
        return ""
    is_global = isinstance(statement, Store) and statement.space not in (Space.LOCAL, Space.PRIVATE)
    return statement.base if isinstance(statement, Store) and is_global else _NOTHING
