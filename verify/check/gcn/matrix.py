"""Matrix instructions, as opaque operations of the whole wave.

One gives the IR's results if every lane brings the IR's operands, and all lanes run it together.
The first is matched like a store's data. The second is shown as for a barrier.
"""

from collections.abc import Mapping, Sequence

from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.isa.matrix import Matrix, carries_out, matrices_of
from waveproof.specs.gcn.meaning.actions import Action
from waveproof.specs.ir.program import MatrixProduct
from waveproof.specs.witness import Covers
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.memory import LaneEvent
from waveproof.verify.check.refinement.source import SourceKernel


class Products:
    """Matches matrix instructions with the IR's matrix operations.

    `covers` is the witness's word, by address, on which statement an instruction carries out.
    """

    def __init__(self, source: SourceKernel, covers: Mapping[int, Sequence[Covers]]) -> None:
        self._source = source
        self._covers = covers
        self._chosen: dict[int, MatrixProduct] = {}

    def carry_out(self, lane: Lane, inst: Instruction, action: Action) -> None:
        # Lanes that come by different paths must still mean the same statement.
        if inst.address not in self._chosen:
            matrix = matrices_of(lane.registers.target)[inst.name]
            self._chosen[inst.address] = self._choose(inst, matrix, action)
        product = self._chosen[inst.address]
        lane.events.append(
            LaneEvent(len(lane.trail) - 1, inst.address, product=product, operands=action.args)
        )
        for (location, _), result in zip(action.writes, product.results, strict=True):
            lane.registers.write(location, result)

    def _choose(self, inst: Instruction, matrix: Matrix, action: Action) -> MatrixProduct:
        """With no witness, the one that has the most operands in common with the instruction."""
        source = self._source
        listed = [source.statements.get(c.statement) for c in self._covers.get(inst.address, ())]
        taken = set(self._chosen.values())
        candidates = [
            each
            for each in listed or source.statements.values()
            if isinstance(each, MatrixProduct) and each not in taken
            if carries_out(matrix, each)
        ]
        if not candidates:
            raise Failure("matrix", "this carries out no matrix operation of the IR")

        def likeness(product: MatrixProduct) -> int:
            wanted = map(source.replay.normal, product.args)
            return sum(a is b for a, b in zip(action.args, wanted, strict=True))

        return max(candidates, key=likeness)
