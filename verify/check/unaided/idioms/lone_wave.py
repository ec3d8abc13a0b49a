"""Code for a group that is one wave, from which a compiler has left out the barriers.

There `s_barrier` does nothing, so putting some back changes nothing, wherever that is. The proof
then shows as usual that all lanes pass each of them together.
"""

from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.isa.opcodes import footprint_of
from waveproof.verify.check.gcn.code import CodeGraph

_AFTER_BARRIER = "buffer_gl0_inv"  # what is left of the acquire


def restore_barriers(graph: CodeGraph) -> None:
    paths = graph.paths
    names = {address: use.instruction.name for address, use in paths.code.items()}
    if "s_barrier" in names.values():
        return
    moved = {
        at: at - 1 for at, name in names.items() if name == _AFTER_BARRIER and at != paths.entry
    }
    for address, following in paths.successors.items():
        paths.successors[address] = tuple(moved.get(each, each) for each in following)
    for address, before in moved.items():
        barrier = Instruction("s_barrier", address=before, size=1)
        paths.code[before], paths.successors[before] = (
            footprint_of(barrier, graph.target),
            (address,),
        )
    paths.code = dict(sorted(paths.code.items()))
    graph.inert.update(moved.values())
