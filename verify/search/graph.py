"""The order of a kernel's instructions, its loops, and the places where lanes meet."""

from waveproof.specs.gcn.timing.footprint import FIRST_VGPR, Footprint
from waveproof.specs.ir.cfg import reverse_postorder
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.specs.witness import Location
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.legality.paths import follow
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.unaided.activity import may_wake


def uses_of(image: CodeObject, loaded: LoadedKernel) -> list[Footprint]:
    """The instructions that a kernel can reach."""
    return list(follow(image, loaded, Report("", loaded.target, {})).code.values())


class Graph:
    """The order and the loops of the machine's code.

    `loops` has the instructions of each loop by its header. Lanes may wake before `wakes`.
    """

    def __init__(self, code: Code) -> None:
        self._code = code
        order = reverse_postorder(code.entry, lambda address: code.successors[address][::-1])
        self.rank = {address: rank for rank, address in enumerate(order)}
        before = code.predecessors
        self.joins = {address for address in order if len(before[address]) > 1}
        self.wakes = {
            at
            for address in order
            if may_wake(code.uses[address], code.target)
            for at in code.successors[address]
        }
        self._rotated: set[int] = set()
        self.loops: dict[int, set[int]] = {}
        for header in self.joins:
            stack = [source for source in before[header] if self.rank[source] >= self.rank[header]]
            body = {header} if stack else set()
            while stack:
                if (address := stack.pop()) not in body and self.rank[address] > self.rank[header]:
                    body.add(address)
                    stack += before[address]
            if body:
                self.loops[header] = body

    def rotate(self, header: int) -> bool:
        """Has a loop that opens with its test start after that, as the IR's does. Says if it could.

        A compiler merges the test before a loop with the like one at its end.
        """
        body, address, successors = self.loops[header], header, self._code.successors
        while len(successors[address]) == 1 and successors[address][0] not in self.joins:
            (address,) = successors[address]
        inside = [each for each in successors[address] if each in body]
        if len(successors[address]) != 2 or len(inside) != 1 or inside[0] in self.joins:
            return False
        if header in self._rotated:
            return False
        self._rotated.add(inside[0])
        self.loops[inside[0]] = self.loops.pop(header)
        self.joins.add(inside[0])
        return True

    def written(self, header: int) -> set[Location]:
        """The registers that a loop writes."""
        bits = 0
        for address in self.loops[header]:
            bits |= self._code.uses[address].writes
        files = (("s", 0), ("v", FIRST_VGPR))
        return {
            Location(kind, n) for kind, first in files for n in range(256) if bits >> first + n & 1
        }
