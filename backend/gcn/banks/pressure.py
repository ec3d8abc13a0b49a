"""An estimate of the registers that live from block to block, and so of what one more costs."""

from collections.abc import Iterable
from itertools import accumulate

from waveproof.backend.gcn.banks.assignment import Assignment
from waveproof.backend.gcn.banks.table import VGPR, Bank, S, V
from waveproof.backend.gcn.schedule.occupancy import vgpr_limit, vgprs_for
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.terms.core import Term

_SCALAR_RESERVE = 24  # SGPRs for masks, and for values within a block


class Pressure:
    """A span is a range of positions in the order of the blocks."""

    def __init__(self, banks: Assignment, target: Target) -> None:
        self._graph = graph = banks.graph
        self._mask_size = target.mask_size
        # A block's own values take about as many VGPRs again as those that pass through it.
        self._free_vgprs = vgprs_for(target.chip.max_waves, target) // 2
        self._most_vgprs = vgpr_limit(graph.kernel, target) // 2
        self._free_sgprs = target.chip.sgprs - _SCALAR_RESERVE
        size = len(graph.flow.order)
        changes = {is_vector: [0] * (size + 1) for is_vector in (False, True)}
        for term in graph.terms if size > 1 else ():
            if term.op != "const" and (span := self.span(term, self._using_blocks(term))):
                home = banks.home(term)
                changes[home is VGPR][span.start] += self._size(term, home)
                changes[home is VGPR][span.stop] -= self._size(term, home)
        for phi in graph.incoming:  # it, or the value that replaces it, lives round its loop
            loop, home = graph.flow.loop_of[graph.block[phi.result]], banks.home(phi.result)
            is_carried = loop is not None and loop.header == graph.block[phi.result]
            if loop and is_carried and not self.span(phi.result, self._using_blocks(phi.result)):
                changes[home is VGPR][loop.first] += self._size(phi.result, home)
                changes[home is VGPR][loop.last + 1] -= self._size(phi.result, home)
        self._live = {is_vector: list(accumulate(each)) for is_vector, each in changes.items()}

    def _using_blocks(self, term: Term) -> list[int]:
        graph = self._graph
        return [*map(graph.block.__getitem__, graph.users[term]), *graph.outside_uses.get(term, ())]

    def span(self, term: Term, blocks: Iterable[int]) -> range:
        """Where a value is live if it is used in `blocks`. Within its own block, nowhere."""
        flow, home = self._graph.flow, self._graph.block[term]
        last = -1
        for block in blocks:
            if block != home:
                last = max(last, flow.position[block])
                for loop in flow.loops_left(block, home):
                    last = max(last, loop.last)
        return range(flow.position[home], last + 1)

    def _size(self, term: Term, bank: Bank) -> int:
        return self._mask_size if term.width == 1 and bank is not VGPR else (term.width + 31) // 32

    def spills(self, bank: Bank, span: range) -> bool:
        most = self._most_vgprs if bank is VGPR else self._free_sgprs
        return max(self._live[bank is VGPR][span.start : span.stop]) > most

    def price(self, term: Term, bank: Bank, span: range) -> int:
        """Nothing in SGPRs until they spill. In VGPRs more as they cost waves, and then spill."""
        if not span:
            return 0
        if self.spills(bank, span):
            each = 16 * V if bank is VGPR else 3 * V
        elif bank is VGPR:
            each = 4 * V if max(self._live[True][span.start : span.stop]) > self._free_vgprs else S
        else:
            each = 0
        return each * self._size(term, bank)

    def move(self, term: Term, old: Bank, new: Bank, span: range) -> None:
        for bank, sign in ((old, -1), (new, 1)) if (old is VGPR) != (new is VGPR) else ():
            live = self._live[bank is VGPR]
            for position in span:
                live[position] += sign * self._size(term, bank)
