"""The order of a kernel's instructions, its loops, and the places where lanes meet."""

from collections.abc import Mapping, Sequence

from waveproof.specs.ir.cfg import reverse_postorder


class Graph:
    """The order and the loops of the machine's code.

    `loops` has the instructions of each loop by its header. A cut is tried at each of the `joins`
    where lanes meet, and at each of the `wakes` even for one lane.
    """

    def __init__(
        self, entry: int, successors: Mapping[int, Sequence[int]], wakes: set[int]
    ) -> None:
        self.entry, self._successors, self.wakes = entry, successors, wakes
        order = reverse_postorder(entry, lambda address: successors[address][::-1])
        self.rank = {address: rank for rank, address in enumerate(order)}
        before: dict[int, list[int]] = {address: [] for address in order}
        for address in order:
            for target in successors[address]:
                before[target].append(address)
        self.joins = {address for address in order if len(before[address]) > 1}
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
        body, address, successors = self.loops[header], header, self._successors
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

    @property
    def stops(self) -> set[int]:
        return self.joins | self.wakes
