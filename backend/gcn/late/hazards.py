"""Insert the no-ops and dependency waits that the table of hazards asks for. Runs after waits.

Each kind of hazard is a tracker: a set of the dangers that are still open flows forward through
the code, and a fix goes just before the instruction that would meet one. Only a fix for a pair
can open a new danger, so pairs go first. Nothing inserted has to be taken back. Where a
later VALU instruction can stand in for a no-op, it is moved up instead.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from waveproof.backend.gcn.mir.blocks import CodeBlock, flow_forward
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import VCC, Constant, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import footprint_of, has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing import hazards as H
from waveproof.specs.gcn.timing import rereads
from waveproof.specs.gcn.timing.footprint import Footprint
from waveproof.specs.gcn.timing.hazard_rows import Pair

Dangers = TypeVar("Dangers", int, frozenset[Any])

_LOOK_AHEAD = 16


class _Tracker(Protocol, Generic[Dangers]):
    def fix(self, dangers: Dangers, use: Footprint) -> Instruction | None:
        """An instruction to put before `use`, if it meets one of `dangers`."""

    def advance(self, dangers: Dangers, use: Footprint) -> Dangers:
        """The dangers that are open after `use`."""


def fix_hazards(blocks: list[CodeBlock], target: Target) -> None:
    code = [block.footprints(target) for block in blocks]
    if pairs := _contested([use for uses in code for use in uses], target):
        # Under indexing by m0, an instruction does not name the registers that it uses.
        names = {use.instruction.name for uses in code for use in uses}
        may_move = not any(has_trait(name, Trait.SETS_INDEXING | Trait.INDEXED) for name in names)
        _track(_Pairs(pairs, target), blocks, code, target, frozenset(), may_move)
    if H.has_wave64_hazards(target):
        _track(_MaskWrites(), blocks, code, target, frozenset())
        _track(_PartialForwarding(), blocks, code, target, frozenset())
    if target.has(Feature.XNACK):
        _track(_ReplayedRuns(), blocks, code, target, frozenset())
    if target.has(Feature.SCALAR_REREAD_BUG):
        _track(_Rereads(), blocks, code, target, 0)
    for block, uses in zip(blocks, code, strict=True):
        block.instructions[:] = [use.instruction for use in uses]


def _contested(code: list[Footprint], target: Target) -> list[Pair]:
    """The rows whose sides occur, but for those whose second side never contests a register."""
    by_role: dict[tuple[str, int], list[Footprint]] = {}
    for use in code:
        by_role.setdefault((use.instruction.name, use.kinds), []).append(use)
    contested = {
        pair
        for role, uses in by_role.items()
        for pair in H.roles(*role, target.chip.isa)[1]
        if any(map(pair.then.contests, uses))
    }
    present = H.pairs_in([uses[0] for uses in by_role.values()], target)
    return [pair for pair in present if pair in contested]


def _track(
    tracker: _Tracker[Dangers],
    blocks: list[CodeBlock],
    code: list[list[Footprint]],
    target: Target,
    start: Dangers,
    may_move: bool = False,
) -> None:
    def run_block(position: int, dangers: Dangers) -> Dangers:
        fixed, left = [], code[position][::-1]
        while left:
            use = left.pop()
            while dangers and (fix := tracker.fix(dangers, use)):
                stand_in = None
                if may_move and fix.name == "s_nop":
                    stand_in = _take_independent(use, left, partial(tracker.fix, dangers))
                fixed.append(stand_in or footprint_of(fix, target))
                dangers = tracker.advance(dangers, fixed[-1])
            fixed.append(use)
            dangers = tracker.advance(dangers, use)
        code[position] = fixed
        return dangers

    flow_forward(blocks, start, run_block, operator.or_)


def _take_independent(
    use: Footprint, left: list[Footprint], fix: Callable[[Footprint], Instruction | None]
) -> Footprint | None:
    """Remove from `left`, which is in reverse, a VALU instruction that can go before `use`."""
    reads, writes = use.reads, use.writes
    for distance, later in enumerate(left[: -_LOOK_AHEAD - 1 : -1], 1):
        if not use.kinds & later.kinds & F.VALU:
            break
        if not (later.reads & writes or later.writes & (reads | writes) or fix(later)):
            return left.pop(-distance)
        reads, writes = reads | later.reads, writes | later.writes
    return None


class _Open(NamedTuple):
    """A hazard that has begun. `progress` counts towards each limit of the pair."""

    pair: Pair
    first: Footprint
    contested: int
    progress: tuple[int, ...]


class _Pairs:
    def __init__(self, pairs: list[Pair], target: Target) -> None:
        self.pairs = pairs
        self.isa = target.chip.isa
        self.opening_kinds = 0
        for pair in pairs:
            self.opening_kinds |= pair.first.kinds

    def fix(self, dangers: frozenset[_Open], use: Footprint) -> Instruction | None:
        _, closes = H.roles(use.instruction.name, use.kinds, self.isa)
        met = [
            (pair, progress)
            for pair, first, contested, progress in dangers
            if pair in closes
            and contested & pair.then.contests(use)
            and not (pair.excused and pair.excused(first, use, progress))
        ]
        if not met:
            return None
        kind = max(pair.fix for pair, _ in met)
        if kind == F.ANY:
            states = max(pair.limits[0].distance - progress[0] for pair, progress in met)
            return H.no_ops(states)[0]
        if kind == F.WHOLE_VCC:
            return Instruction("s_mov_b64", (Register("s", VCC, 2),) * 2)
        if kind == F.VALU:
            return Instruction("v_nop")
        if kind == F.COMPUTES:
            # The instruction reads this register itself, so it exists and no load is pending on it.
            source = use.instruction.operands[1]
            assert isinstance(source, Register)
            return Instruction("v_mov_b32", (source, source))
        return F.depctr(kind)

    def advance(self, dangers: frozenset[_Open], use: Footprint) -> frozenset[_Open]:
        kinds = use.kinds
        if not dangers and not kinds & self.opening_kinds:
            return dangers
        still_open = []
        step = H.wait_states(use)
        for pair, first, contested, progress in dangers:
            counts = []
            for (counted, distance), count in zip(pair.limits, progress, strict=True):
                counts.append(count + step if kinds & counted else count)
                if counts[-1] >= distance:
                    break
            else:
                still_open.append(_Open(pair, first, contested, tuple(counts)))
        opens, _ = H.roles(use.instruction.name, kinds, self.isa)
        for pair in opens:
            if pair in self.pairs and (contested := pair.first.contests(use)):
                still_open.append(_Open(pair, use, contested, (0,) * len(pair.limits)))
        return frozenset(still_open)


class _Run(NamedTuple):
    kind: int
    reads: int
    writes: int


class _ReplayedRuns:
    def fix(self, dangers: frozenset[_Run], use: Footprint) -> Instruction | None:
        for kind, reads, writes in dangers:
            overwrites_source = (reads | use.reads) & (writes | use.writes)
            if use.kinds & kind and (overwrites_source or (writes and use.kinds & F.STORES)):
                return Instruction("s_nop", (0,))
        return None

    def advance(self, dangers: frozenset[_Run], use: Footprint) -> frozenset[_Run]:
        kind = use.kinds & H.REPLAYED_RUNS
        if not kind:
            return frozenset()
        reads, writes = use.reads, use.writes
        for run in dangers:
            if run.kind == kind:
                reads, writes = reads | run.reads, writes | run.writes
        return frozenset({_Run(kind, reads, writes)})


class _Forwarded(NamedTuple):
    """A VGPR write that may be forwarded in part.

    `later` is 0 until the second write. `valus` counts since the last of the writes.
    """

    earlier: int
    exec_changed: bool
    later: int
    valus: int


class _PartialForwarding:
    def fix(self, dangers: frozenset[_Forwarded], use: Footprint) -> Instruction | None:
        if use.kinds & F.VALU and any(
            use.reads & danger.earlier and use.reads & danger.later for danger in dangers
        ):
            return F.depctr(F.VA_VDST)
        return None

    def advance(self, dangers: frozenset[_Forwarded], use: Footprint) -> frozenset[_Forwarded]:
        if use.kinds & F.DRAINS_VALU:
            return frozenset()
        if use.kinds & F.SALU and use.writes & F.EXEC_BITS:
            return frozenset(danger._replace(exec_changed=True) for danger in dangers)
        if not use.kinds & F.VALU:
            return dangers
        written = use.writes & F.VECTORS
        still_open = [_Forwarded(written, False, 0, 0)] if written else []
        for earlier, exec_changed, later, valus in dangers:
            if written and exec_changed and not later and earlier & ~written:
                still_open.append(_Forwarded(earlier & ~written, True, written, 0))
            if valus < (H.VALUS_BEFORE_READ if later else H.VALUS_BETWEEN_WRITES):
                still_open.append(_Forwarded(earlier, exec_changed, later, valus + 1))
        return frozenset(still_open)


class _Mask(NamedTuple):
    """One SGPR, as a bit. `wait` is 0 while it has been read as a mask and not yet written."""

    register: int
    wait: int


class _MaskWrites:
    def fix(self, dangers: frozenset[_Mask], use: Footprint) -> Instruction | None:
        reads = use.reads  # a branch on vcc is no ALU instruction, but nothing says it is safe
        if use.instruction.name == "s_getpc_b64":
            # What follows counts bytes from here, so an earlier write takes the hazard instead.
            if any(register & use.writes and not wait for register, wait in dangers):
                return Instruction("s_mov_b64", (use.instruction.operands[0], Constant(0)))
            reads = use.writes
        waits = {wait for register, wait in dangers if register & reads}
        return F.depctr(sum(waits)) if any(waits) else None

    def advance(self, dangers: frozenset[_Mask], use: Footprint) -> frozenset[_Mask]:
        if use.instruction.name == "s_waitcnt_depctr":
            return frozenset(danger for danger in dangers if not danger.wait & use.kinds)
        for wait, written in H.mask_write_waits(use):
            if armed := {mask for mask in dangers if mask.register & written and not mask.wait}:
                dangers = dangers - armed | {_Mask(register, wait) for register, _ in armed}
        if read := H.mask_read(use):
            lowest = read & -read
            dangers |= {_Mask(bit, 0) for bit in (lowest, read - lowest) if bit}
        return dangers


class _Rereads:
    def fix(self, dangers: int, use: Footprint) -> Instruction | None:
        waits = sum(wait for wait, _ in rereads.needed_waits(dangers, use))
        return F.depctr(waits) if waits else None

    def advance(self, dangers: int, use: Footprint) -> int:
        return rereads.advance(dangers, use)
