"""Code for a group that is one wave, from which a compiler has left out the barriers.

There `s_barrier` does nothing, so putting some back changes nothing, wherever that is. The proof
then shows as usual that all lanes pass each of them together.
"""

from functools import cached_property

from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.isa.opcodes import footprint_of
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.unaided.idioms.calls import InlinedCode
from waveproof.verify.check.unaided.idioms.restating import predecessors

_AFTER_BARRIER = "buffer_gl0_inv"  # what is left of the acquire


class LoneWaveCode(InlinedCode):
    @cached_property
    def idle_after(self) -> dict[int, frozenset[str]]:
        """A barrier that was put back leaves the counters as they are."""
        idle, before = super().idle_after, predecessors(self._paths)
        return idle | {
            address: frozenset.intersection(*(idle[each] for each in before[address]))
            for address, inst in self.instructions.items()
            if inst.name == "s_barrier" and address not in self._real.code
        }

    def _follow(self, image: CodeObject, kernel: LoadedKernel) -> Paths:
        paths = super()._follow(image, kernel)
        names = {address: use.instruction.name for address, use in paths.code.items()}
        if "s_barrier" in names.values():
            return paths
        moved = {
            at: at - 1 for at, name in names.items() if name == _AFTER_BARRIER and at != paths.entry
        }
        for address, following in paths.successors.items():
            paths.successors[address] = tuple(moved.get(each, each) for each in following)
        for address, before in moved.items():
            barrier = Instruction("s_barrier", address=before, size=1)
            paths.code[before], paths.successors[before] = (
                footprint_of(barrier, kernel.target),
                (address,),
            )
        paths.code = dict(sorted(paths.code.items()))
        return paths
