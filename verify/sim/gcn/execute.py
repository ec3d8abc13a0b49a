"""Carries out one step for the running waves."""

import numpy as np

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa.atomics import always_flushes
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.matrix import matrix_of
from waveproof.specs.ir.program import Space
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes, Program
from waveproof.verify.sim import matrix
from waveproof.verify.sim.buffers import locate
from waveproof.verify.sim.gcn.races import Recorder
from waveproof.verify.sim.gcn.registers import RegisterFile
from waveproof.verify.sim.gcn.scratch import ScratchAddressing
from waveproof.verify.sim.gcn.steps import Access, PreparedInstruction
from waveproof.verify.sim.memory import PRIVATE_APERTURE, AddressSpaces, MemoryRequest


def _read_first_lane(registers: RegisterFile, value: Lanes) -> Lanes:
    """With no lane active, it reads lane 0."""
    return _gather(registers, value, registers.active.argmax(axis=1)[:, None])


def _gather(registers: RegisterFile, value: Lanes, lanes: Lanes) -> Lanes:
    waves = np.arange(registers.shape[0])[:, None]
    moved: Lanes = registers.by_lane(value)[waves, lanes]
    return moved


def _scatter(registers: RegisterFile, value: Lanes, lanes: Lanes) -> Lanes:
    """Of several lanes that send to one, the highest wins."""
    active, moved = registers.active, np.zeros(registers.shape, np.uint64)
    moved[active.nonzero()[0], registers.by_lane(lanes)[active]] = registers.by_lane(value)[active]
    return moved


def _multiply(step: PreparedInstruction, words: list[Lanes]) -> list[Lanes]:
    row = matrix_of(step.instruction, step.target)
    count = sum(row.operand_words)
    setting = row.setting([term.value for term in step.action.args[count:]])
    assert setting is not None
    return matrix.multiply(row, words[:count], setting)


def _transpose(step: PreparedInstruction, words: list[Lanes]) -> list[Lanes]:
    return matrix.transpose(step.action.args[-1].value, words[:-1])


_MOVES = {"readlane": _gather, "gather": _gather, "scatter": _scatter}
_WHOLE_WAVE = {"matrix": _multiply, "transpose": _transpose}


class Executor:
    def __init__(
        self, registers: RegisterFile, spaces: AddressSpaces, scratch: ScratchAddressing
    ) -> None:
        self._selects_range = scratch.target.has(Feature.SELECTS_RANGE_CHECK)
        self.registers, self.spaces, self.scratch = registers, spaces, scratch
        self.recorder: Recorder | None = None

    def evaluate(self, program: Program) -> list[Lanes]:
        registers = self.registers
        return program.run([registers[variable] for variable in program.variables])

    def execute(self, step: PreparedInstruction) -> list[Lanes]:
        """Return the values of the step's `args`, which decide where control goes."""
        action, registers = step.action, self.registers
        if action.special in _MOVES or action.special in ("writelane", *_WHOLE_WAVE):
            registers.widen()
        for access in step.accesses:
            self._access(step, access)
        args = [] if step.args is None else self.evaluate(step.args)
        if action.moved is not None:
            if action.special == "readfirstlane":
                registers[action.moved] = _read_first_lane(registers, *args)
            elif action.special in _WHOLE_WAVE:
                registers.update(zip(action.moved.args, self._together(step, args), strict=True))
            elif action.special in _MOVES:
                registers[action.moved] = _MOVES[action.special](registers, *args)
        if step.writes:
            self._write(step)
        return args

    def _together(self, step: PreparedInstruction, args: list[Lanes]) -> list[Lanes]:
        registers, operation = self.registers, _WHOLE_WAVE[step.action.special]
        if not registers.active[registers.running].all():
            raise Unsupported("a matrix instruction is modelled only with every lane active")
        words = [registers.by_lane(word) for word in args]
        if registers.running.all():
            return operation(step, words)
        computed = operation(step, [word[registers.running] for word in words])
        results = np.zeros((len(computed), *registers.shape), np.uint64)
        results[:, registers.running] = computed
        return list(results)

    def _write(self, step: PreparedInstruction) -> None:
        registers = self.registers
        scalars: list[tuple[Term, Lanes]] = []
        for (kind, names), value in zip(step.writes, self.evaluate(step.values), strict=True):
            if kind == "v":
                registers[names[0]] = registers.masked(names[0], value)
            elif kind == "mask":
                scalars += zip(names, registers.mask_words(value), strict=True)
            else:
                scalars.append((names[0], value))
        for name, value in scalars:  # last, since exec may be among them
            registers.write_scalar(name, value)

    def _access(self, step: PreparedInstruction, access: Access) -> None:
        registers, transfer = self.registers, access.transfer
        address, *words = self.evaluate(access.operands)
        waves = registers.shape[0]
        if transfer.scalar:
            places, spread = registers.running.nonzero()[0], registers.by_wave
            lanes, shape = places * registers.wave_size, (waves, 1)
            address = address // transfer.unit * transfer.unit
        else:
            places, spread = registers.active.reshape(-1).nonzero()[0], registers.by_lane
            lanes, shape = registers.lane_numbers(places), registers.shape

        def chosen(value: Lanes) -> Lanes:
            each: Lanes = spread(value).reshape(-1)[places]
            return each

        space, addresses, room = transfer.space, chosen(address), None
        if self._needs_flat_scratch(space, addresses):
            self.scratch.check_flat()
        if access.buffer is not None:
            buffer = self.evaluate(access.buffer)
            if (offset := self.scratch.buffer_offset(buffer)) is not None:
                space, addresses = Space.PRIVATE, addresses + chosen(offset)
            else:
                selects = self._selects_range and not transfer.scalar
                addresses, room = locate([*map(chosen, buffer)], addresses, transfer.size, selects)

        size, data, expected = transfer.size, None, None
        if words:
            table = np.empty((*shape, len(words)), "<u4")
            for n, word in enumerate(words):
                table[:, :, n] = word
            rows = table.reshape(-1, len(words))[places].view(np.uint8)
            data = rows[:, :size]
            expected = None if transfer.expected is None else rows[:, size:]
        flush = step.flush_f32 and size == 4
        flush |= always_flushes(transfer.kind, size, transfer.space, step.target.chip)
        # No scalar load has 1, 2 or 12 bytes, so compilers widen those that are aligned.
        widened = transfer.scalar and transfer.kind == "load"
        request = MemoryRequest(
            transfer.kind, size, lanes, addresses, data, expected, flush, widened, room
        )
        read = self.spaces.access(space, request)
        if self.recorder:
            self.recorder.access(step, transfer, space, request)
        if read is not None and access.results:
            results = np.zeros((len(access.results), shape[0] * shape[1]), np.uint64)
            results[:, places] = np.ascontiguousarray(read).view(f"<u{min(size, 4)}").T
            for name, value in zip(access.results, results, strict=True):
                registers[name] = value.reshape(shape)

    @staticmethod
    def _needs_flat_scratch(space: Space, addresses: Lanes) -> bool:
        if space == Space.FLAT:
            return bool((addresses >> 32 == PRIVATE_APERTURE).any())
        return space == Space.PRIVATE
