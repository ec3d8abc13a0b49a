"""What must come before what in a block, and the order that follows the source."""

from __future__ import annotations

from waveproof.backend.gcn.mir.machine import Bundle, MachineBlock
from waveproof.backend.passes.aliasing import Aliasing, is_plain
from waveproof.specs.ir.program import Access, Load, ignores_memory

_LOOK_BACK = 48  # accesses compared with each new one; older ones count as conflicts


class Node:
    """A bundle in the dependence graph, with the units that it gives and takes as a whole."""

    __slots__ = ("bundle", "defs", "index", "leads_to_load", "needs", "users", "uses")

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        if len(bundle.ops) == 1:
            self.defs, uses = bundle.ops[0].defs, bundle.ops[0].uses
        else:
            self.defs = list({unit: None for op in bundle.ops for unit in op.defs})
            uses = [unit for op in bundle.ops for unit in op.uses if unit not in self.defs]
        self.uses = list(dict.fromkeys(uses)) if len(uses) > 1 else uses
        self.needs: list[Node] = []
        self.users: list[Node] = []
        self.index = -1
        self.leads_to_load = False


def dependence_graph(block: MachineBlock) -> list[Node]:
    nodes = {bundle: Node(bundle) for bundle in block.bundles}
    writer = {unit: node for node in nodes.values() for unit in node.defs}
    for bundle, node in nodes.items():
        needs = [nodes[earlier] for earlier in bundle.after]
        needs += (writer[unit] for unit in node.uses if unit in writer)
        node.needs = list(dict.fromkeys(needs))
        for need in node.needs:
            need.users.append(node)
    return _needs_first([*(nodes[bundle] for bundle in _ranked(block)), *nodes.values()])


def _ranked(block: MachineBlock) -> list[Bundle]:
    ranked = [bundle for bundle in block.bundles if bundle.rank is not None]
    return sorted(ranked, key=lambda bundle: bundle.rank or 0)


def _needs_first(wishes: list[Node]) -> list[Node]:
    order: list[Node] = []
    for wish in wishes:
        stack = [wish]
        while stack:
            node = stack[-1]
            missing = [need for need in node.needs if need.index < 0]
            if missing:
                stack += reversed(missing)
                continue
            stack.pop()
            if node.index < 0:
                node.index = len(order)
                order.append(node)
    return order


def order_memory(block: MachineBlock, aliasing: Aliasing) -> None:
    """Stores and ordered events keep their order. A load stays between those that it may meet."""
    writes: list[Bundle] = []
    loads: list[Bundle] = []
    for bundle in _ranked(block):
        first = next(iter(bundle.statements), None)
        if first is None or ignores_memory(first):
            continue
        if isinstance(first, Load) and is_plain(first):
            recent = writes[: -_LOOK_BACK - 1 : -1]
            conflict = next((w for w in recent if _conflict(bundle, w, aliasing)), None)
            if conflict is not None or len(writes) > _LOOK_BACK:
                bundle.after = [conflict or writes[-_LOOK_BACK - 1]]
            loads.append(bundle)
            continue
        free = [load for load in loads[-_LOOK_BACK:] if not _conflict(load, bundle, aliasing)]
        bundle.after = writes[-1:] + [load for load in loads if load not in free]
        loads = free
        writes.append(bundle)


def _conflict(load: Bundle, write: Bundle, aliasing: Aliasing) -> bool:
    if not is_plain(write.statements[0]):
        return True
    return not all(
        isinstance(a, Access) and isinstance(b, Access) and aliasing.disjoint(a, b)
        for a in load.statements
        for b in write.statements
    )
