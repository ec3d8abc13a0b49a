"""Which statements may change places."""

from waveproof.backend.passes.graph import Graph
from waveproof.specs.ir.program import Access, Load, Space, Statement, Store
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_GLOBAL = (Space.GLOBAL, Space.CONSTANT)
_MEMORY = {Space.CONSTANT: Space.GLOBAL}


def is_plain(statement: Statement) -> bool:
    """Everything else is an ordered event, which no access may pass."""
    return isinstance(statement, Load | Store) and not statement.volatile and not statement.ordering


class Aliasing:
    def __init__(self, graph: Graph, addresses: dict[Statement, Term]) -> None:
        self._graph, self._addresses = graph, addresses
        kernel = graph.kernel
        self._objects = {item.name for item in kernel.objects if item.size}
        self._exclusive = {argument.name for argument in kernel.arguments if argument.noalias}

    def apart(self, first: Access, second: Access) -> bool:
        """Whether two accesses differ in the memory that they use, whatever their offsets."""
        if is_invariant(first) or is_invariant(second):
            return True
        spaces = {_MEMORY.get(access.space, access.space) for access in (first, second)}
        if len(spaces) == 2 and Space.FLAT not in spaces:
            return True
        bases = {first.base, second.base}
        if len(bases) == 1 or "" in bases:
            return False
        return bases <= self._objects or not bases.isdisjoint(self._exclusive)

    def disjoint(self, first: Access, second: Access) -> bool:
        if self.apart(first, second):
            return True
        base, offset = T.split_offset(self._addresses[first])
        other_base, other_offset = T.split_offset(self._addresses[second])
        if base is not other_base or first.space != second.space:
            return False
        return offset + first.size <= other_offset or other_offset + second.size <= offset

    def unclobbered_loads(self) -> set[Statement]:
        """The plain loads of global memory that no write or acquire can come before."""
        graph, flow = self._graph, self._graph.flow
        clobbering = [block for block in flow.order if any(map(_clobbers, graph.statements(block)))]
        after: set[int] = set()
        for block in clobbering:
            fresh = [successor for successor in flow.successors[block] if successor not in after]
            after.update(fresh)
            clobbering.extend(fresh)
        found: set[Statement] = set()
        for block in flow.order:
            clobbered = block in after
            for statement in graph.statements(block):
                clobbered |= _clobbers(statement)
                is_global = isinstance(statement, Load) and statement.space in _GLOBAL
                if is_global and is_plain(statement) and (is_invariant(statement) or not clobbered):
                    found.add(statement)
        return found


def is_invariant(statement: Statement) -> bool:
    return isinstance(statement, Load) and statement.invariant


def _clobbers(statement: Statement) -> bool:
    if not is_plain(statement):
        return True
    return isinstance(statement, Store) and statement.space not in (Space.LOCAL, Space.PRIVATE)
