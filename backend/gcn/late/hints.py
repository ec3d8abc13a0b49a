"""Add `s_clause` and `s_delay_alu`, which change how fast code runs and never what it does.

Runs last. Both look only within a block: a missing hint costs at most a stall.
"""

from itertools import groupby

from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.footprint import DRAINS_VALU, Footprint

_LONGEST_CLAUSE = 32

# For each pipeline: the code that names its latest instruction, and how far back codes reach.
_DELAY_CODES = {F.VALU: (1, 4), F.TRANSCENDENTAL: (5, 3), F.SALU: (9, 1)}
_SKIP_SHIFT, _SECOND_SHIFT, _LONGEST_SKIP = 4, 7, 5


def add_hints(
    blocks: list[CodeBlock], target: Target, with_clauses: bool = True, with_delays: bool = True
) -> None:
    if not target.has(Feature.MEMORY_CLAUSES):
        return
    for block in blocks:
        code = block.footprints(target)
        clauses = _clauses(code) if with_clauses else {}
        delays = _Delays() if with_delays and target.has(Feature.ALU_DELAYS) else None
        hinted = block.instructions
        hinted.clear()
        for index, use in enumerate(code):
            if index in clauses:
                hinted.append(Instruction("s_clause", (clauses[index] - 1,)))
            if delays:
                delays.before(use, hinted)
            hinted.append(use.instruction)


def _clause_kind(use: Footprint) -> int:
    """Loads of one kind may share a clause. Anything else gives 0."""
    is_load = use.writes and not use.kinds & F.STORES and Trait.LOAD in use.traits
    return use.kinds & (F.SMEM | F.VMEM | F.FLAT) if is_load else 0


def _clauses(code: list[Footprint]) -> dict[int, int]:
    """The length of the clause that starts at each index."""
    lengths = {}
    end = 0
    for kind, run in groupby(map(_clause_kind, code)):
        start, end = end, end + len(list(run))
        if kind:
            for first in range(start, end - 1, _LONGEST_CLAUSE):
                lengths[first] = min(end - first, _LONGEST_CLAUSE)
    return lengths


class _Delays:
    """Lets the wave yield while a VALU instruction's source is in flight, instead of stalling."""

    def __init__(self) -> None:
        # What each pipeline's unfinished instructions write, youngest first.
        self.in_flight: dict[int, list[int]] = {pipeline: [] for pipeline in _DELAY_CODES}
        self.half_empty: int | None = None  # the index of a hint with room for a second delay

    def before(self, use: Footprint, code: list[Instruction]) -> None:
        kinds, in_flight = use.kinds, self.in_flight
        if kinds & F.VALU:
            for pipeline, results in in_flight.items():
                for age, written in enumerate(results):
                    if written & use.reads:
                        self._emit(_DELAY_CODES[pipeline][0] + age, code)
                        del results[age:]
                        break
        elif kinds & DRAINS_VALU:
            in_flight[F.VALU].clear()
            in_flight[F.TRANSCENDENTAL].clear()
        in_flight[F.SALU].clear()
        if pipeline := kinds & F.TRANSCENDENTAL or kinds & (F.VALU | F.SALU):
            in_flight[pipeline].insert(0, use.writes)
            del in_flight[pipeline][_DELAY_CODES[pipeline][1] :]

    def _emit(self, delay: int, code: list[Instruction]) -> None:
        if self.half_empty is not None and len(code) - self.half_empty - 1 <= _LONGEST_SKIP:
            hint, skip = code[self.half_empty], len(code) - self.half_empty - 1
            hint.operands = (F.immediate(hint) | skip << _SKIP_SHIFT | delay << _SECOND_SHIFT,)
            self.half_empty = None
        else:
            self.half_empty = len(code)
            code.append(Instruction("s_delay_alu", (delay,)))
