"""Code for a group that is one wave, from which a compiler has left out the barriers.

There a barrier does nothing, so putting some back changes nothing, wherever that is. The proof
then shows as usual that all lanes pass each of them together.
"""

from waveproof.specs.gcn.isa.instruction import Constant, Instruction
from waveproof.specs.gcn.isa.opcodes import footprint_of
from waveproof.specs.terms.folding import ones
from waveproof.verify.check.gcn.code import CodeGraph


def restore_barriers(graph: CodeGraph) -> None:
    paths, isa = graph.paths, graph.target.chip.isa
    names = {address: use.instruction.name for address, use in paths.code.items()}
    if (signal := isa.barrier.instructions[0]) in names.values():
        return
    acquire = isa.memory_model.group.invalidate  # is what is left
    moved = {at: at - 1 for at, name in names.items() if name in acquire and at != paths.entry}
    for address, following in paths.successors.items():
        paths.successors[address] = tuple(moved.get(each, each) for each in following)
    for address, before in moved.items():
        barrier = Instruction(
            signal, (Constant(ones(32)),) * isa.barrier.is_split, address=before, size=1
        )
        paths.code[before], paths.successors[before] = (
            footprint_of(barrier, graph.target),
            (address,),
        )
    paths.code = dict(sorted(paths.code.items()))
    graph.inert.update(moved.values())
