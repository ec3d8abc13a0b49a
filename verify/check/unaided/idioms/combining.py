"""One atomic that a wave's first active lane does for all, as LLVM arranges for a uniform address.

With the fold of all their operands, it changes memory as their own atomics would, one after another
from the lowest lane up and with nothing in between. That is an outcome which the IR allows. A lane
would then have read what the first did, changed by the fold of the operands below its own.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from waveproof.specs.gcn.isa.instruction import EXEC, Constant, Instruction, Operand, Register
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.ir.program import Space
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers, Location
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.execute import execute
from waveproof.verify.check.gcn.lane import Lane, Lockstep
from waveproof.verify.check.gcn.memory.accesses import Accesses
from waveproof.verify.check.gcn.registers import EXEC_MASK
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.memory import cite
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.refinement.source import SourceKernel
from waveproof.verify.check.unaided.idioms.first_lane import RegionEntry, RegionExit
from waveproof.verify.check.unaided.idioms.scans import Scan, identity
from waveproof.verify.check.unaided.idioms.whole_wave import WaveIdioms

# For each atomic, the operation that makes one operand out of two.
FOLD_OF = {
    **{kind: kind for kind in ("add", "and", "or", "xor", "umin", "umax")},
    **{"sub": "add", "min": "smin", "max": "smax"},
}
# The operation that takes an operand out of memory's value again.
INVERSES = {"add": "sub", "sub": "add", "xor": "xor"}

Notes = list[tuple[Location, Term]]


class _Share(NamedTuple):
    """A lane's own operand, and the fold of those of the lanes below it."""

    own: Term
    below: Term


class _Tally:
    """Values that depend on which lanes are active. `rank` counts those below a lane."""

    def __init__(self, source: SourceKernel) -> None:
        junk = source.roots.junk
        self.rank_in_low_word, self.count = junk(32), junk(32)  # the count is not 0
        self.rank = T.zext(junk(6), 32)
        self.totals: dict[tuple[str, Term], _Share] = {}  # by their folds, and their terms
        self.in_first_lane: dict[Term, Term] = {}


def repeated(fold: str, operand: Term, times: Term) -> Term:
    """The fold of so many equal operands."""
    if fold in ("add", "xor"):
        return T.mul(operand, T.resize(T.and_(times, 1) if fold == "xor" else times, operand.width))
    return T.ite(T.eq(times, 0), identity(fold, operand.width), operand)


class Combiner:
    """Follows the steps that `idioms` left, and hands each lane's own atomic to `accesses`."""

    def __init__(
        self, code: Code, source: SourceKernel, idioms: WaveIdioms, accesses: Accesses
    ) -> None:
        self._idioms, self._accesses = idioms, accesses
        self._code, self._source, self._prover = code, source, source.prover
        self.results: dict[Term, Term] = {}  # each key equals its value, an atomic's result
        self._tallies: dict[object, _Tally] = {}

    def notes(self, lane: Lane, inst: Instruction) -> Notes:
        """What is known after `inst` beyond its meaning. The lane stands before it."""
        if scan := self._idioms.scans.get(inst.address):
            return self._scan(lane, scan)
        match self._idioms.steps.get(inst.address):
            case RegionEntry() as entry:
                self._check_entry(lane, entry)
            case RegionExit() as leaving:
                return self._leave_region(lane, inst, leaving)
        if lane.lockstep is None or inst.modifiers or not self._idioms.steps:
            return []
        if (known := self._count(lane, inst)) and isinstance(goal := inst.operands[0], Register):
            return [(Location(goal.file, goal.first), known)]
        return []

    def _lockstep(self, lane: Lane) -> tuple[Lockstep, _Tally]:
        if lane.lockstep is None:
            raise Failure("atomic", "the lanes that act together here may have come different ways")
        if lane.lockstep.epoch not in self._tallies:
            self._tallies[lane.lockstep.epoch] = _Tally(self._source)
        return lane.lockstep, self._tallies[lane.lockstep.epoch]

    def _is_exec(self, lane: Lane, mask: int) -> bool:
        lockstep, _ = self._lockstep(lane)
        is_within = mask == EXEC or mask in lockstep.within_exec
        return is_within and lane.registers.read(Location("mask", mask)) is T.TRUE

    def _count(self, lane: Lane, inst: Instruction) -> Term | None:
        """The result of an instruction that counts active lanes, or that reads the first."""
        tally, width = self._lockstep(lane)[1], self._code.target.wave_size

        def word(operand: Operand) -> Term | None:
            if isinstance(operand, Register) and operand.file == "v":
                return lane.registers.read(Location("v", operand.first))
            return None

        match inst.name, inst.operands:
            case "v_readfirstlane_b32", (_, source):
                return tally.in_first_lane.get(word(source) or T.FALSE)
            case "v_mbcnt_lo_u32_b32", (_, Register(file="s", first=mask), Constant(bits=0)):
                if self._is_exec(lane, mask):
                    return tally.rank if width == 32 else tally.rank_in_low_word
            case "v_mbcnt_hi_u32_b32", (_, Register(file="s", first=high), start):
                if word(start) is tally.rank_in_low_word and self._is_exec(lane, high - 1):
                    return tally.rank
            case name, (_, Register(first=mask)) if name == f"s_bcnt1_i32_b{width}":
                if self._is_exec(lane, mask):
                    return tally.count
        return None

    def _scan(self, lane: Lane, scan: Scan) -> Notes:
        tally, read, junk = self._lockstep(lane)[1], lane.registers.read, self._source.roots.junk
        if not self._is_exec(lane, scan.mask):
            raise Failure("atomic", "this loop was not shown to visit just the active lanes")
        place = Location("s", scan.total)
        if not self._prover.equal(read(place), identity(scan.fold, 32)):
            raise Failure("atomic", f"this loop does not start from the identity of {scan.fold}")
        total, share = junk(32), _Share(read(Location("v", scan.value)), junk(32))
        tally.totals[scan.fold, total] = share
        prefixes = [] if scan.prefix is None else [(Location("v", scan.prefix), share.below)]
        return [(place, total), *prefixes]

    def _check_entry(self, lane: Lane, entry: RegionEntry) -> None:
        tally, after = self._lockstep(lane)[1], lane.registers.copy()
        execute(after, entry.narrowing, None, active=True)
        if not self._prover.equal(after.read(EXEC_MASK), T.eq(tally.rank, 0)):
            raise Failure("atomic", "this was not shown to leave just the first active lane")
        if entry.saved is not None and not self._is_exec(lane, entry.saved):
            raise Failure("atomic", "the mask that will be restored was not shown to be exec")

    def _leave_region(self, lane: Lane, inst: Instruction, leaving: RegionExit) -> Notes:
        """A uniform value that was computed for the first lane is still there in that one."""
        (lockstep, tally), notes = self._lockstep(lane), []
        if leaving.outer is not None:
            words = {Register("s", leaving.outer + n) for n in range(self._code.target.mask_size)}
            bit = lane.registers.read(Location("mask", leaving.outer))
            if bit is not T.TRUE or not words.isdisjoint(inst.operands):
                raise Failure("atomic", "the other lanes were not shown to wake after this")
        for operand in inst.operands:
            if isinstance(operand, Register) and operand.file == "v":
                place = Location("v", operand.first)
                if lockstep.is_uniform(value := lane.registers.read(place)):
                    notes.append((place, self._source.roots.junk(32)))
                    tally.in_first_lane[notes[-1][1]] = value
        return notes

    def _own_part(self, lane: Lane, transfer: Transfer) -> tuple[Transfer, Term]:
        """The lane's own atomic within the wave's, and the fold of the operands below it."""
        lockstep, tally = self._lockstep(lane)
        data, fold = transfer.data, FOLD_OF.get(transfer.kind)
        if data is None or fold is None or transfer.space not in (Space.GLOBAL, Space.LOCAL):
            raise Failure("atomic", f"one lane cannot do this {transfer.kind} for the others")
        if not lockstep.is_uniform(transfer.address):
            raise Failure("atomic", f"the address {transfer.address} may differ between lanes")
        if (share := tally.totals.get((fold, data))) is None:
            own = Substitution(self._source.roots, {tally.count: T.const(1, 32)})(data)
            whole = repeated(fold, own, tally.count) if fold in INVERSES else own
            if not lockstep.is_uniform(own) or not self._prover.equal(data, whole):
                raise Failure("atomic", f"{data} was not shown to be the {fold} over all lanes")
            share = _Share(own, repeated(fold, own, tally.rank))
        return replace(transfer, data=share.own), share.below

    def _first_result(self, lane: Lane, kind: str, own: Term, below: Term) -> Term:
        """What the wave's atomic read, given the lane's `own` result. All lanes agree on it."""
        if kind in INVERSES:
            first = T.binary(INVERSES[kind], own, below)
        else:
            first = self._source.roots.junk(own.width)
            self.results[T.binary(FOLD_OF[kind], first, below)] = own
        for low in range(0, first.width, 32):
            self._lockstep(lane)[0].shared.add(T.extract(first, low, 32))
        return first

    def carry_out(
        self, lane: Lane, inst: Instruction, transfer: Transfer, covers: Sequence[Covers]
    ) -> Term:
        if inst.address not in self._idioms.combined:
            return self._accesses.carry_out(lane, inst, transfer, covers)
        own, below = self._own_part(lane, transfer)
        result = self._accesses.carry_out(lane, inst, own, covers)
        for piece in lane.events[-1].pieces:
            if piece.statement.volatile:
                raise Failure("atomic", f"one access stands for many of {cite(piece.statement)}")
        return self._first_result(lane, transfer.kind, result, below)
