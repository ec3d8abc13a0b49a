"""Follow the hazard of `specs.gcn.timing.rereads` along every path."""

import heapq
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from waveproof.specs.gcn.isa.instruction import M0, TTMP
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing import rereads as R
from waveproof.specs.gcn.timing.footprint import Footprint
from waveproof.verify.check.legality.paths import Paths

_ENOUGH = 10
_TTMPS = (1 << M0) - (1 << TTMP)


class Reread(NamedTuple):
    """It `is_doubtful` if every path between the two has many SALU instructions, or may wait."""

    writer: Footprint
    reader: Footprint
    wait: int
    register: int
    is_doubtful: bool


def stale_reads(paths: Paths, wave_size: int) -> Iterator[Reread]:
    """Only the first reader of a write is named."""
    after: dict[int, int] = {}
    before = _flow(paths, _ends_of_nops(paths, wave_size // R.LANES_PER_NOP), after)
    predecessors: dict[int, list[int]] = {}
    for address, state in sorted(before.items()):
        for wait, register in _one_by_one(R.needed_waits(state, paths.code[address])):
            predecessors = predecessors or paths.predecessors()
            stake, nearest, seen = R.unawaited(wait, register), [(0, address)], set()
            while nearest:
                salus, at = heapq.heappop(nearest)
                sources = [a for a in predecessors[at] if after.get(a, 0) & stake and a not in seen]
                seen.update(sources)
                for use in map(paths.code.__getitem__, sources):
                    if use.writes & register and use.kinds & (F.SALU | F.VALU):
                        yield Reread(use, paths.code[address], wait, register, salus >= _ENOUGH)
                    else:
                        is_salu = bool(use.kinds & F.SALU)
                        may_wait = is_salu and use.reads & _TTMPS and wait == F.VA_SDST
                        step = _ENOUGH if use.kinds & F.VMEM or may_wait else is_salu
                        heapq.heappush(nearest, (salus + step, use.instruction.address))


def _one_by_one(waits: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """A doubt about one register must not hide a fault in another."""
    for wait, registers in waits:
        yield from ((wait, 1 << n) for n in range(registers.bit_length()) if registers >> n & 1)


def _flow(paths: Paths, forgetting: set[int], after: dict[int, int]) -> dict[int, int]:
    """The state before each instruction. The caller of a function may have read any SGPR."""
    before = {paths.entry: R.ALL_READ * paths.returns} if paths.code else {}
    waiting = list(before)
    while waiting:
        address = heapq.heappop(waiting)
        use, state = paths.code[address], before[address]
        for wait, registers in R.needed_waits(state, use):
            state &= ~R.unawaited(wait, registers)
        state = R.advance(state, use)
        after[address] = state = state & ~R.ALL_READ if address in forgetting else state
        for following in paths.successors[address]:
            old = before.get(following)
            if old is None or state & ~old:
                before[following] = state | (old or 0)
                if following not in waiting:
                    heapq.heappush(waiting, following)
    return before


def _ends_of_nops(paths: Paths, count: int) -> set[int]:
    """Each `ds_nop` that is sure to be the last of `count` in a row."""
    nops = [use.instruction for use in paths.of_kind(F.DS) if use.instruction.name == "ds_nop"]
    joins, run = paths.joins() if nops else set(), dict[int, int]()
    for nop in nops:
        earlier = 0 if nop.address in joins else run.get(nop.address - nop.size, 0)
        run[nop.address] = earlier + 1
    return {address for address, length in run.items() if length >= count}
