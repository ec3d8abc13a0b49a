"""Following one arbitrary lane through the code, from a cut to wherever it can get next."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import final

from waveproof.specs.gcn.isa.instruction import EXEC, VCC, Instruction, Operand, Register
from waveproof.specs.gcn.meaning import mask_writes
from waveproof.specs.gcn.meaning.actions import Action, Transfer
from waveproof.specs.gcn.timing import footprint
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.gcn.assembly import definitions
from waveproof.verify.check.gcn.collectives import Collectives
from waveproof.verify.check.gcn.execute import execute
from waveproof.verify.check.gcn.invariants import Invariant, Invariants
from waveproof.verify.check.gcn.lane import Lane, Lockstep
from waveproof.verify.check.gcn.parked import ParkedAnalysis
from waveproof.verify.check.gcn.parts import Parts
from waveproof.verify.check.gcn.registers import EXEC_MASK, SCC_VIEW, show_location
from waveproof.verify.check.refinement.failure import (
    Failure,
    OutOfBudget,
    WrongValue,
)
from waveproof.verify.check.refinement.memory import LaneEvent
from waveproof.verify.check.refinement.source import Route

_MAX_PATHS, _MAX_QUESTIONS, _MAX_DOUBTS = 2048, 8, 4

# The mask that a branch tests, and whether it jumps if that is not empty.
_MASK_TESTS = {
    "s_cbranch_execnz": (EXEC, True),
    "s_cbranch_execz": (EXEC, False),
    "s_cbranch_vccnz": (VCC, True),
    "s_cbranch_vccz": (VCC, False),
}


@final
class Walker:
    """Executes the code symbolically for one lane, on every path."""

    def __init__(self, parts: Parts) -> None:
        code, source = parts.code, parts.source
        self._code, self._prover, self._guide = code, source.prover, parts.guide
        self._carry_out, self._inference = parts.carry_out, parts.inference
        self._unrolled = parts.unrolled
        self.invariants = Invariants(code, source.roots)
        self.collectives = Collectives(source, code, parts.across_lanes, parts.guide.collective)
        self.parked = ParkedAnalysis(code, source.prover, self.collectives.addresses)
        self._definitions = definitions(source.kernel, code, source.roots, source.replay.normal)
        self._doubts = 0

    def start(self, address: int, invariant: Invariant, *, active: bool = True) -> Lane:
        registers, lockstep = invariant.assumed()
        registers.write(EXEC_MASK, T.const(active, 1))
        lane = Lane(address, registers, lockstep if active else None)
        if self._inference:
            self._inference.assume(lane, invariant.claims)
        return lane

    def paths(
        self, start: Lane, routes: Sequence[Route] | None = None, *, leaves_cut: bool
    ) -> Iterator[tuple[Lane, bool]]:
        """The lane at the end of each path, and whether that is the wave's end and not a cut.

        If `routes` are given, the IR goes one of those ways.
        """
        stack = [start]
        for _ in range(_MAX_PATHS):
            if not stack:
                return
            lane = stack.pop()
            if lane.facts.absurd:
                continue
            if lane.registers.read(EXEC_MASK) is T.FALSE:
                for after, has_ended in self._park(lane):
                    if has_ended:
                        yield after, True
                    else:
                        stack.append(after)
            elif lane.address in self._code.cuts and (lane.trail or not leaves_cut):
                yield lane, False
            elif following := self._run_if_possible(lane, routes):
                stack += following
            else:
                yield lane, True
        raise Failure("paths", "too many paths lead from here to the next cuts", start.address)

    def _run_if_possible(self, lane: Lane, routes: Sequence[Route] | None) -> list[Lane]:
        """A lane that no work-item can be gets an absurd fact, which ends its path."""
        if self._inference is None:
            return self._run(lane)
        if lane.address in self._unrolled and self._inference.is_impossible(lane, routes):
            return [lane.fork(T.FALSE)]
        try:
            return self._run(lane)
        except Failure as failure:
            if isinstance(failure, OutOfBudget) or not self._inference.is_impossible(lane, routes):
                raise
            return [lane.fork(T.FALSE)]

    def _run(self, lane: Lane) -> list[Lane]:
        """Run an active lane until it forks, is parked or reaches a cut. At the end, no lanes."""
        code = self._code
        while True:
            address = lane.address
            use, following = code.uses[address], code.successors[address]
            try:
                action = self._step(lane, use.instruction)
            except Failure as failure:
                raise lane.explain(failure) from None
            if action.special == "jump" and code.has_calls:
                following = (self._jump(lane, action.args[0], following),)
            if not following:
                return []
            if len(following) == 2:
                return self._branch(lane, use.instruction, action, following)
            lane.address = following[0]
            if use.writes & footprint.EXEC_BITS:
                return self._follow_exec(lane, use)
            if lane.address in code.cuts:
                return [lane]

    def _step(self, lane: Lane, inst: Instruction) -> Action:
        if self._inference:
            return self._inference.step(lane, inst, partial(self._execute, lane, inst))
        return self._execute(lane, inst)

    def _execute(self, lane: Lane, inst: Instruction) -> Action:
        lane.trail.append(inst.address)
        indices = count()

        def carry_out(transfer: Transfer) -> Term:
            covers = self._guide.covers(lane, transfer, next(indices))
            return self._carry_out(lane, inst, transfer, covers)

        run = partial(execute, lane.registers, inst, carry_out, active=True)
        is_collective = inst.address in self.collectives.addresses
        action = self.collectives.carry_out(lane, inst, run) if is_collective else run()
        # A transfer with no result writes no register, so all is still as it was.
        for transfer in action.transfers:
            if transfer.result is None:
                carry_out(transfer)
        if action.special == "barrier":
            lane.events.append(LaneEvent(len(lane.trail) - 1, inst.address))
        if lane.lockstep is not None:
            self._use_lockstep(lane, lane.lockstep, inst, action)
        if hints := self._guide.results(lane, action):
            self._use_hints(lane, inst, hints)
        return action

    def _use_lockstep(
        self, lane: Lane, lockstep: Lockstep, inst: Instruction, action: Action
    ) -> None:
        """Add what follows from all active lanes having the same terms."""
        registers = lane.registers
        is_copy = action.special == "readfirstlane" and not self.collectives.has_one_at(
            inst.address
        )
        if is_copy:
            (word,) = action.args  # a load of 16 bits leaves the other half as it was
            parts = word.args if word.op == "concat" and not lockstep.is_uniform(word) else (word,)
            if any(map(lockstep.is_uniform, parts)):
                known = [p if lockstep.is_uniform(p) else registers.junk(p.width) for p in parts]
                for location, _ in action.writes:
                    registers.note(location, T.concat(*known))
        scalar_writes = [location for location, _ in action.writes if location.kind != "v"]
        if not scalar_writes:
            return

        def idle_bit(operand: Operand) -> Term:
            is_within = isinstance(operand, Register) and (
                operand.first == EXEC or operand.first in lockstep.within_exec
            )
            return T.FALSE if is_within else registers.junk(1)

        idle = mask_writes(inst, registers.target, idle_bit) or []
        size = registers.target.mask_size
        for kind, number in scalar_writes:
            if kind != "scc":
                stop = number + (size if kind == "mask" else 1)
                lockstep.within_exec.difference_update(range(number - size + 1, stop))
        lockstep.within_exec.update(number for kind, number in scalar_writes if kind == "mask")
        lockstep.within_exec.update(first for first, bit in idle if bit is T.FALSE)
        tests_mask = len(idle) == 1 and idle[0][0] != EXEC and SCC_VIEW in scalar_writes
        if tests_mask and (bit := self._uniform_bit(lane, idle[0][0])) is not None:
            registers.note(SCC_VIEW, bit)
        for location in scalar_writes:
            if location.kind != "mask" and (term := registers.view(location)) is not None:
                lockstep.share(term)

    def _uniform_bit(self, lane: Lane, first: int) -> Term | None:
        """Whether a mask is not empty, if this lane's bit alone decides that."""
        if lane.lockstep is None or first not in lane.lockstep.within_exec:
            return None
        bit = lane.registers.read(Location("mask", first))
        return bit if lane.lockstep.is_uniform(bit) else None

    def _use_hints(self, lane: Lane, inst: Instruction, hints: Sequence[Holds]) -> None:
        """Put the witness's simpler terms in place of those that are shown to equal them.

        For a result of inline assembly that is shown later, on the route that defines it.
        """
        registers = lane.registers
        better: list[Holds] = []
        # Lanes in lockstep have the same facts, so what equals a uniform term is uniform.
        lockstep = lane.lockstep if self._inference else None
        uniform = [at for at, _ in hints if lockstep and lockstep.is_uniform(registers.read(at))]
        for each in sorted(hints, key=lambda each: each.term.width):
            held = registers.held(each)
            if each.term in self._definitions and held is not each.term:
                statement, meaning = self._definitions[each.term]
                time, operands = len(lane.trail) - 1, [(held, meaning)]
                lane.events.append(
                    LaneEvent(time, inst.address, recomputed=statement, operands=operands)
                )
                better.append(each)
                continue
            if self._prover.equal(held, each.term, lane.facts):
                better += [each] if held is not each.term or better else []
                if lane.lockstep is not None and each.location.kind in ("s", "scc"):
                    lane.lockstep.share(each.term)
                continue
            where = f"{show_location(each.location)} after {self._code.cite(inst)}"
            lane.doubt = lane.doubt or f"{where} is {held}, not shown to be {each.term}"
            self._doubts += 1
            if self._doubts > _MAX_DOUBTS:
                raise WrongValue("value", "too many results differ from the witness's")
        for each in better:
            registers.assume(each)
        for location in uniform:
            assert lockstep is not None
            lockstep.share(registers.read(location))

    def _branch(
        self, lane: Lane, inst: Instruction, action: Action, following: tuple[int, ...]
    ) -> list[Lane]:
        taken = action.condition
        assert taken is not None
        if inst.name in _MASK_TESTS:
            first, if_any = _MASK_TESTS[inst.name]
            any_set = self._uniform_bit(lane, first)
            if any_set is None:
                own = lane.registers.read(Location("mask", first))
                words = (Location("s", first + n) for n in range(lane.registers.target.mask_size))
                is_known = all(map(lane.registers.view, words))
                by_words = taken if if_any else T.not_(taken)
                any_set = by_words if is_known and first != EXEC else T.or_(own, by_words)
            taken = any_set if if_any else T.not_(any_set)
        lanes = _cases(lane, taken)
        for each, is_taken in lanes:
            each.address = following[not is_taken]
        return [each for each, _ in lanes]

    def _jump(self, lane: Lane, goal: Term, following: tuple[int, ...]) -> int:
        """The legality check only assumes that a function returns to one of its callers."""
        for address in following:
            if self._prover.equal(goal, lane.registers.pc(address)):
                return address
        raise WrongValue("control", f"where {goal} leads is not known", lane.address)

    def _follow_exec(self, lane: Lane, use: footprint.Footprint) -> list[Lane]:
        lockstep, lane.lockstep = lane.lockstep, None
        stays = lockstep and self._inference and self._inference.stays_in_lockstep(use)
        lanes = _cases(lane, lane.registers.read(EXEC_MASK))
        for each, is_active in lanes:
            each.registers.write(EXEC_MASK, T.const(is_active, 1))
            if lockstep and stays and is_active:
                each.lockstep = Lockstep(set(lockstep.shared))
        return [each for each, _ in lanes]

    def _park(self, lane: Lane) -> Iterator[tuple[Lane, bool]]:
        # In an unrolled loop it may be, and the limit on paths still ends the walk.
        if lane.address in lane.parked_at and not self._unrolled:
            raise Failure("paths", "a lane may be parked here again and again", lane.address)
        lane.parked_at += (lane.address,)
        cases = [(lane, 0)]
        while cases:
            lane, asked = cases.pop()
            scalars = lane.registers.scalars
            reachable = self.parked.reach(lane.address, scalars, asked < _MAX_QUESTIONS)
            if reachable.question is not None:
                cases += [(each, asked + 1) for each, _ in _cases(lane, reachable.question)]
                continue
            if not reachable.wakes and not reachable.ends:
                raise Failure("progress", "a lane that is parked here never ends", lane.address)
            for vgpr in self._code.spill_vgprs:
                if reachable.written >> footprint.FIRST_VGPR + vgpr & 1:
                    lane.registers.vectors.pop(Location("v", vgpr), None)
            lane.passed.update(reachable.passed)
            if reachable.passed and lane.events_before_passing is None:
                lane.events_before_passing = len(lane.events)
            for address, scalars in reachable.wakes.items():
                woken = lane.fork()
                woken.address, woken.registers.scalars = address, dict(scalars)
                woken.registers.write(EXEC_MASK, T.TRUE)
                yield woken, False
            if reachable.ends:
                lane.address = reachable.ends[0]
                yield lane, True


def _cases(lane: Lane, condition: Term) -> list[tuple[Lane, bool]]:
    """The lane for each value that `condition` may have, with its mask bits made constant."""
    value = lane.facts.simplify(condition)
    if value.op == "const":
        return [(lane, value is T.TRUE)]
    cases = [(lane.fork(T.not_(condition)), False), (lane.fork(condition), True)]
    for each, _ in cases:
        scalars = each.registers.scalars
        for view, term in scalars.items():
            if (
                term.op != "const"
                and term.width == 1
                and (bit := each.facts.simplify(term)).op == "const"
            ):
                scalars[view] = bit
    return [case for case in cases if not case[0].facts.absurd]
