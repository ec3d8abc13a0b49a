"""Code in which each call has a copy of its callee, so that every return has one goal.

A copy lies a multiple of 2 ** 64 above the original. No register can tell the two apart.
"""

from dataclasses import replace

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.opcodes import footprint_of, has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.verify.check.gcn.code import CodeGraph
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.refinement.failure import Failure

_COPY = 1 << 64
_MAX_NESTING, _MAX_GROWTH = 16, 200_000


def original(address: int) -> int:
    return address % _COPY


def inline_calls(graph: CodeGraph) -> None:
    """Which jump is a return is a guess. The walk shows that each goes where the graph says."""
    graph.paths = graph.timed = _inlined(graph.paths, graph.target)


def _inlined(plain: Paths, target: Target) -> Paths:
    if not plain.calls:
        return plain
    paths = Paths(plain.entry, calls=True)
    copies: dict[tuple[int, ...], int] = {(): 0}  # by the addresses that await a return
    stack: list[tuple[int, tuple[int, ...]]] = [(plain.entry, ())]
    while stack:
        address, callers = stack.pop()
        if (place := address + copies[callers]) in paths.code:
            continue
        inst, following = plain.code[address].instruction, plain.successors[address]
        paths.code[place] = footprint_of(replace(inst, address=place), target)
        if has_trait(inst.name, Trait.CALL):
            callers += (address + inst.size,)
        elif inst.name == "s_setpc_b64" and callers and callers[-1] in following:
            following, callers = callers[-1:], callers[:-1]
        if len(callers) > _MAX_NESTING or len(paths.code) > len(plain.code) + _MAX_GROWTH:
            raise Failure("calls", "there are too many calls to follow", address)
        shift = copies.setdefault(callers, len(copies) * _COPY)
        paths.successors[place] = tuple(each + shift for each in following)
        stack += [(each, callers) for each in following]
    paths.code = dict(sorted(paths.code.items()))
    return paths
