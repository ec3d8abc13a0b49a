"""Where values are live, and the copies that carry phis from block to block.

Each lane sees only its own path, so liveness on the IR's graph is exact. A block writes the
variables of all its successors' phis, whichever way a lane then goes.
"""

from waveproof.backend.passes.flow import Flow
from waveproof.backend.r600.machine import Code, From, Op, Operand, Value, use
from waveproof.backend.r600.select import Selection


def connect_blocks(selection: Selection, flow: Flow) -> None:
    blocks = selection.blocks
    _find_live(selection, flow)
    carriers = {selection.next: selection.next}
    for phi, block in selection.phis.items():
        carrier = phi
        # The old value is still wanted on another edge, so the new one waits somewhere else.
        if any(phi in blocks[source].live_out for source in flow.predecessors[block]):
            carrier, phi.is_variable = selection.value(phi.term, is_variable=True), False
            blocks[block].ops.append(Op("MOV", [use(carrier)], [phi]))
        carriers[phi] = carrier
        blocks[block].live_in[carrier] = None
    for block, (code, edges) in enumerate(zip(blocks, selection.edges, strict=True)):
        copies = _copy(selection, code, {carriers[phi]: operand for phi, operand in edges})
        for phi, operand in edges:
            is_safe = operand.value not in code.live_out or (
                phi in selection.phis and _is_only_latch(flow, block, selection.phis[phi])
            )
            if is_safe and carriers[phi] in copies:
                code.may_carry.add(copies[carriers[phi]])
        code.live_out.update((carriers[phi], None) for phi, _ in edges)


def _is_only_latch(flow: Flow, block: int, header: int) -> bool:
    """If so, a lane that writes the header's variables again has come through `block` again."""
    return [s for s in flow.predecessors[header] if flow.is_back_edge(s, header)] == [block]


def _find_live(selection: Selection, flow: Flow) -> None:
    blocks, defined = selection.blocks, dict(selection.phis)
    for block, code in enumerate(blocks):
        defined.update((value, block) for op in code.ops for value in op.results if value)
    for block, code in enumerate(blocks):
        read = [value for op in code.ops for value in op.reads()]
        read += [operand.value for _, operand in selection.edges[block] if operand.value]
        for value in read:
            work = [block]
            for at in work:
                if at != defined.get(value) and value not in blocks[at].live_in:
                    blocks[at].live_in[value] = None
                    for source in flow.predecessors[at]:
                        blocks[source].live_out[value] = None
                        work.append(source)


def _copy(selection: Selection, code: Code, moves: dict[Value, Operand]) -> dict[Value, Op]:
    """Adds the copies, each of which waits for all that read the variable's old value."""
    moves = {variable: source for variable, source in moves.items() if source != use(variable)}

    def saved(operand: Operand) -> Operand:
        assert operand.value is not None
        temporary = selection.value()
        code.ops.append(Op("MOV", [use(operand.value)], [temporary]))
        return operand._replace(value=temporary)

    for variable, source in moves.items():
        seen, link = {variable}, source.value
        while link is not None and link in moves and link not in seen:
            seen.add(link)
            link = moves[link].value
        if link is variable:
            moves[variable] = saved(source)
    if code.test:  # it comes last of all
        code.test.operands = [saved(o) if o.value in moves else o for o in code.test.operands]
    copies = {
        variable: Op("MOV", [source], [variable], is_copy=source.kind is From.VALUE)
        for variable, source in moves.items()
    }
    code.ops += copies.values()
    for op in code.ops:
        for value in op.reads():
            if value in copies:
                copies[value].not_before.append(op)
    return copies
