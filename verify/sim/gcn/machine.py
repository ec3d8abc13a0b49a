"""Runs a batch of work-groups from the launch to the end of its last wave."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import M0, PRIVATE_BASE, SHARED_BASE
from waveproof.specs.gcn.meaning import control
from waveproof.specs.ir import inputs
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes, Program, lanes_of
from waveproof.specs.terms.folding import ones
from waveproof.verify.sim.gcn import waits
from waveproof.verify.sim.gcn.execute import Executor
from waveproof.verify.sim.gcn.modes import initial_mode
from waveproof.verify.sim.gcn.races import Recorder
from waveproof.verify.sim.gcn.registers import (
    EXEC_WORDS,
    LOAD_ADDRESS,
    RegisterFile,
    scalar,
    variable,
)
from waveproof.verify.sim.gcn.schedule import Position, Schedule
from waveproof.verify.sim.gcn.scratch import HARDWARE_REGISTERS, ScratchAddressing
from waveproof.verify.sim.gcn.steps import PreparedCode, PreparedInstruction
from waveproof.verify.sim.grid import Batch
from waveproof.verify.sim.hsa import Dispatch
from waveproof.verify.sim.memory import LOCAL_APERTURE, PRIVATE_APERTURE, AddressSpaces, Fault
from waveproof.verify.sim.races.log import BatchLog, Log
from waveproof.verify.sim.watch import Seen, Watcher

_STEPS_IN_A_TURN = 2000
_CONTROL = frozenset({"end", "trap", "barrier", "jump", "setreg"})
_APERTURE_BITS = PRIVATE_APERTURE >> 16 | LOCAL_APERTURE  # the top 16 bits of each


class StepLimit(Error):
    """A wave ran for longer than it was allowed to."""


@dataclass
class LaunchState:
    """What all batches of a dispatch share."""

    steps: PreparedCode
    dispatch: Dispatch
    load_address: int
    private_size: int
    max_steps: int
    waves_apart: bool
    watcher: Watcher | None = None
    progress: Callable[[int], None] | None = None  # is told of each run of steps
    log: Log | None = None  # for finding races
    tracer: "Tracer | None" = None


def _packed_ids(roots: dict[Term, Lanes], target: Target) -> dict[Term, Lanes]:
    """What a kernel may not rely on is all ones."""
    y, z = (roots[root] for root in inputs.GROUP_ID[1:])
    if ((y | z) >> hsa.PACKED_ID_BITS).any():
        most = 1 << hsa.PACKED_ID_BITS
        raise Error(f"{target.chip.name} has at most {most} work-groups along y, and along z")
    others = ones(32) ^ ones(inputs.WAVE_ID.width) << hsa.WAVE_ID_SHIFT
    return {
        inputs.GROUP_ROWS: y | z << hsa.PACKED_ID_BITS,
        inputs.WAVE_INFO: roots[inputs.WAVE_ID] << hsa.WAVE_ID_SHIFT | others,
        hsa.UNASKED_ID: lanes_of(ones(hsa.PACKED_ID_BITS), hsa.PACKED_ID_BITS),
    }


class Machine:
    def __init__(self, job: LaunchState, batch: Batch) -> None:
        self.job, self.batch = job, batch
        kernel, wave_size = job.steps.kernel, batch.wave_size
        group_of_wave = batch.group_of_lane[::wave_size]
        launched = batch.launched.reshape(-1, wave_size)
        self.registers = RegisterFile(len(launched), wave_size, int(launched.sum(axis=1).max()))
        spaces = AddressSpaces(
            job.dispatch.memory, batch.group_of_lane, job.dispatch.local_size, job.private_size
        )
        scratch = ScratchAddressing(kernel.target, self.registers, job.private_size)
        self.executor = Executor(self.registers, spaces, scratch)
        started = batch.launched[::wave_size]
        self._launch(launched, scratch.roots() | self._group_info(started, group_of_wave))
        start = Position(0, hsa.preloading_entry(kernel), initial_mode(kernel.descriptor), ())
        self.schedule = Schedule(group_of_wave, start, started, job.waves_apart)
        self.recorder = job.log and Recorder(BatchLog(job.log, batch), kernel.target)
        if self.recorder:
            self.executor.recorder = self.recorder
            self.schedule.on_release = self.recorder.passed_barrier
        self.steps_taken = np.zeros(len(group_of_wave), np.int64)
        self.steps_in_turn = 0
        self.address = kernel.entry

    @staticmethod
    def _group_info(started: Lanes, group_of_wave: Lanes) -> dict[Term, Lanes]:
        """The top bit marks a group's first wave, and the low bits count its waves."""
        counts = np.bincount(group_of_wave, started).astype(np.int64)
        is_first = np.diff(group_of_wave, prepend=-1)
        return {hsa.GROUP_INFO: (counts[group_of_wave] | is_first << 31)[:, None]}

    def _launch(self, launched: Lanes, roots: dict[Term, Lanes]) -> None:
        registers, kernel = self.registers, self.job.steps.kernel
        roots |= {root: lanes_of(n, root.width) for root, n in self.job.dispatch.roots.items()}
        for root, value in self.batch.roots.items():
            by_wave = value.reshape(launched.shape)[:, : registers.shape[1]]
            roots[root] = by_wave[:, :1] if inputs.is_uniform(root) else by_wave
        if kernel.target.has(Feature.IDS_IN_TRAP_REGISTERS):
            roots |= _packed_ids(roots, kernel.target)
        words = np.packbits(launched, axis=1, bitorder="little").view("<u4").astype(np.uint64)
        registers[EXEC_WORDS[1]] = lanes_of(0, 32)  # LLVM reads it in a wave of 32 too, for zeros
        for name, column in zip(EXEC_WORDS, words.T, strict=False):
            registers[name] = column[:, None]
        for location, term in hsa.entry_registers(kernel.descriptor, kernel.target):
            name, (value,) = variable(location), Program([term])(roots)
            registers[name] = registers.masked(name, value) if location.kind == "v" else value
        for location, word in hsa.preloaded_registers(kernel.descriptor):
            registers[variable(location)] = lanes_of(self.job.dispatch.value(word) or 0, 32)
        registers[scalar(SHARED_BASE)] = roots[inputs.LOCAL_APERTURE]
        registers[scalar(PRIVATE_BASE)] = roots[inputs.PRIVATE_APERTURE]
        registers[LOAD_ADDRESS] = lanes_of(self.job.load_address, 64)

    def run(self) -> None:
        try:
            with np.errstate(all="ignore"):
                while (taken := self.schedule.take()) is not None:
                    self._run_together(*taken)
        except Error as error:
            lane = error.lane if isinstance(error, Fault) else self.registers.first_lane()
            where = f"{self.job.steps.place(self.address)}, {self.batch.describe(lane)}"
            kind = type(error) if isinstance(error, Unsupported | StepLimit) else Error
            raise kind(f"{where}: {error}") from None
        if self.recorder:
            self.recorder.log.close()

    def _run_together(self, position: Position, waves: Lanes) -> None:
        """Run up to the next instruction that affects control, or until other waves are met."""
        turn, address, mode, in_flight = position
        steps, meeting = self.job.steps, self.schedule.next_meeting(position)
        if waves is not self.registers.running:
            self.registers.select(waves)
        count = 0
        while True:
            self.address = address
            step = steps.at(address, mode)
            if in_flight:
                self._check_waits(in_flight, step)
            if step.awaits or step.events:
                in_flight = waits.advance(in_flight, step)
            if self.recorder:
                self.recorder.before(step, waves)
            if self.job.tracer:
                self.job.tracer(self, step)
            if step.is_indexed:
                args = self._execute_indexed(step, mode, in_flight)
            else:
                if step.action.special == "getreg":
                    self._get_register(step, mode)
                elif step.action.special == "clock":
                    self._read_clock(step, count)
                args = self.executor.execute(step)
            if self.job.watcher:
                self._report(step, self.job.watcher)
            address += step.instruction.size
            count += 1
            action = step.action
            if action.target is not None or action.special in _CONTROL or address == meeting:
                break
        self._count(count, waves)
        self._go_on(step, args, Position(turn, address, mode, in_flight), waves)

    def _report(self, step: PreparedInstruction, watcher: Watcher) -> None:
        registers, place = self.registers, self.job.steps.place(self.address)
        active = registers.active.reshape(-1).nonzero()[0]
        seen = [(registers[names[0]], 0) for kind, names in step.writes if kind in ("v", "s")]
        for access in step.accesses:
            seen = []  # what is loaded was computed elsewhere
            if access.transfer.kind == "store" and access.transfer.address.width == 64:
                seen.append((self.executor.evaluate(access.operands)[0], access.transfer.size))
        for number, (value, stored) in enumerate(seen):
            values = registers.by_lane(value).reshape(-1)[active]
            watcher(
                Seen((self.address, number), place, registers.lane_numbers(active), values, stored)
            )

    def _count(self, count: int, waves: Lanes) -> None:
        self.steps_in_turn += count
        if self.job.progress:
            self.job.progress(count)
        self.steps_taken += count * waves
        if self.steps_taken.max() > self.job.max_steps:
            self.registers.select(self.steps_taken > self.job.max_steps)
            raise StepLimit(f"the wave has passed the limit of {self.job.max_steps} steps")

    def _check_waits(self, in_flight: waits.InFlight, step: PreparedInstruction) -> None:
        found = waits.early_use(in_flight, step)
        if found is not None:
            load, use = found
            source = self.job.steps.place(load.address)
            raise Error(f"{use} with no wait on {load.event.counter} for {source}")

    def _by_value(self, value: Lanes, waves: Lanes) -> Iterator[tuple[int, Lanes]]:
        """Each value that a scalar has in `waves`, and the waves in which it has it."""
        if value.size == 1:
            yield value.item(), waves
            return
        values = value.reshape(-1)
        distinct = dict.fromkeys(values[waves].tolist())
        for each in distinct:
            yield each, waves if len(distinct) == 1 else waves & (values == each)

    def _execute_indexed(
        self, base: PreparedInstruction, mode: int, in_flight: waits.InFlight
    ) -> list[Lanes]:
        registers = self.registers
        waves = registers.running
        index = registers[scalar(M0)]
        if base.action.special == "relative" and base.args is not None:
            (index,) = self.executor.evaluate(base.args)
        for m0, some in self._by_value(index, waves):
            registers.select(some)
            step = self.job.steps.at(self.address, mode, m0)
            self._check_waits(in_flight, step)
            self.executor.execute(step)
        registers.select(waves)
        return []

    def _go_on(
        self, step: PreparedInstruction, args: list[Lanes], after: Position, waves: Lanes
    ) -> None:
        action, schedule = step.action, self.schedule
        if action.target is not None:
            for taken, some in self._by_value(args[0], waves):
                self._jump(after, action.target if taken else after.address, some)
        elif action.special == "jump":
            for pointer, some in self._by_value(args[0], waves):
                self._jump(after, pointer - self.job.load_address, some)
        elif action.special == "setreg":
            self._set_register(step, args[2], after, waves)
        elif action.special == "barrier":
            schedule.wait_at_barrier(after, waves)
        elif action.special == "trap":
            raise Error("the kernel has trapped")
        elif action.special != "end":
            schedule.add(after, waves)

    def _jump(self, after: Position, target: int, waves: Lanes) -> None:
        self.job.steps.require_code(target)
        position = Position(after.turn, target, after.mode, after.in_flight)
        if target < after.address and self.steps_in_turn > _STEPS_IN_A_TURN:
            self.steps_in_turn = 0
            self.schedule.give_way(position, waves)
        else:
            self.schedule.add(position, waves)

    def _read_clock(self, step: PreparedInstruction, uncounted: int) -> None:
        """Every clock counts the wave's own instructions."""
        assert step.action.moved is not None
        self.registers[step.action.moved] = (self.steps_taken + uncounted).astype(np.uint64)[
            :, None
        ]

    def _get_register(self, step: PreparedInstruction, mode: int) -> None:
        number, offset = (arg.value for arg in step.action.args)
        known = {control.MODE: mode, control.SH_MEM_BASES: _APERTURE_BITS}
        if number in HARDWARE_REGISTERS:
            whole = self.registers[HARDWARE_REGISTERS[number]]
        elif number in known:
            whole = lanes_of(known[number], 32)
        else:
            raise Unsupported(f"hardware register {number} is not modelled")
        assert step.action.moved is not None
        self.registers[step.action.moved] = whole >> offset & ones(step.action.moved.width)

    def _set_register(
        self, step: PreparedInstruction, value: Lanes, after: Position, waves: Lanes
    ) -> None:
        number, offset, new = step.action.args
        kept = ones(32) ^ ones(new.width) << offset.value
        if number.value == control.MODE:
            for bits, some in self._by_value(value, waves):
                mode = after.mode & kept | bits << offset.value
                self.schedule.add(after._replace(mode=mode), some)
        elif number.value in HARDWARE_REGISTERS:
            name = HARDWARE_REGISTERS[number.value]
            self.registers.write_scalar(name, self.registers[name] & kept | value << offset.value)
            self.schedule.add(after, waves)
        else:
            raise Unsupported(f"hardware register {number.value} is not modelled")


# Is shown the machine before each step of its running waves.
Tracer = Callable[[Machine, PreparedInstruction], None]
