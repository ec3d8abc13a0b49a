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

    def price(self, term: Term, bank: Bank, span: range) -> int:
        """Nothing in SGPRs until they spill. In VGPRs more as they cost waves, and then spill."""
        if not span:
            return 0
        live = max(self._live[bank is VGPR][span.start : span.stop])
        if bank is not VGPR:
            each = 3 * V if live > self._free_sgprs else 0
        else:
            each = 16 * V if live > self._most_vgprs else 4 * V if live > self._free_vgprs else S
        return each * self._size(term, bank)

    def move(self, term: Term, old: Bank, new: Bank, span: range) -> None:
        for bank, sign in ((old, -1), (new, 1)) if (old is VGPR) != (new is VGPR) else ():
            live = self._live[bank is VGPR]
            for position in span:
                live[position] += sign * self._size(term, bank)
