"""Evergreen and Cayman waves: the branch stack, ALU groups, fetches and exports."""

import functools
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.r600 import abi, meaning, transfers
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.encoding.decode import is_end
from waveproof.specs.r600.encoding.listing import show_alu
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes, Program
from waveproof.verify.sim.grid import Batch
from waveproof.verify.sim.launch import StepLimit
from waveproof.verify.sim.memory import (
    Fault,
    GlobalMemory,
    MemoryRequest,
    Slabs,
    from_bytes,
    junk,
    to_bytes,
)
from waveproof.verify.sim.watch import Seen, Watcher

_OPERANDS = tuple(T.var(f"operand{n}", 32) for n in range(3))
_WORD_MASK = np.uint64(0xFFFFFFFF)


@dataclass
class R600Dispatch:
    """`constants` has the words of constant buffer 0."""

    name: str
    program: Sequence[P.Control]
    chip: Chip
    buffers: Mapping[int, GlobalMemory]
    constants: Lanes
    registers: int
    max_steps: int
    watcher: Watcher | None = None
    progress: Callable[[int], None] | None = None


@dataclass
class _Frame:
    """The lanes that were active at a push, or at the start of a loop."""

    active: Lanes
    broken: Lanes | None = None  # of a loop: those that have left it
    idle: Lanes | None = None  # and those that have left it or this trip through it


@functools.cache
def _evaluator(shape: P.Alu) -> Program:
    """Its result, and its predicate if it sets one. For LDS, just its operands."""
    operands = list(map(meaning.modified, shape.sources, _OPERANDS))
    if shape.opcode.form == "lds":
        return Program(operands)
    result = meaning.result(shape, operands)
    passes = [meaning.passes(shape, operands)] if shape.opcode.sets_predicate else []
    return Program([result, *passes])


@functools.lru_cache(maxsize=1 << 16)
def _evaluator_of(instruction: P.Alu) -> Program:
    sources = (P.Source(0, 0, False, s.negate, s.absolute) for s in instruction.sources)
    return _evaluator(P.Alu(instruction.opcode, tuple(sources), clamp=instruction.clamp))


class Waves:
    """Waves that run in step. `lanes` are their numbers in the batch."""

    def __init__(self, dispatch: R600Dispatch, batch: Batch, local: Slabs, lanes: Lanes) -> None:
        self.dispatch, self.batch, self.local, self.lanes = dispatch, batch, local, lanes
        count, wave = len(lanes), (lanes // batch.wave_size).astype(np.uint64)
        self.roots = {root: values[lanes] for root, values in batch.roots.items()}
        self.roots |= {abi.ENGINE_ID: wave >> 8, abi.WAVE_SLOT_ID: wave & 255}
        words = junk(4 * 4 * dispatch.registers).view("<u4").astype(np.uint64)
        self.registers = np.repeat(words, count).reshape(dispatch.registers, 4, count)
        for place, term in abi.ENTRY_STATE.items():
            self.registers[place // 4, place % 4] = self._evaluate(term)
        self.fixed = {select: self._evaluate(t) for select, t in meaning.FIXED_SOURCES.items()}
        self.active = np.ones(count, bool)
        self.predicate = np.ones(count, bool)
        self.stack: list[_Frame] = []
        self.address = np.zeros(count, np.int64)
        self.queue: deque[Lanes] = deque()
        self.previous: dict[int, Lanes] = {}
        self.returned: dict[int, int] = {}
        self.arriving: dict[int, int] = {}
        self.steps = 0

    def _evaluate(self, term: Term) -> Lanes:
        return Program([term])(self.roots)[0]

    def run(self) -> Iterator[bool]:
        """Yields at each barrier."""
        program, name, index = self.dispatch.program, self.dispatch.name, 0
        while True:
            control = program[index]
            self.steps += 1
            if self.dispatch.progress:
                self.dispatch.progress(1)
            if self.steps > self.dispatch.max_steps:
                raise StepLimit(
                    f"kernel {name} is still running after {self.dispatch.max_steps} steps"
                )
            following = index + 1
            try:
                if isinstance(control, P.AluClause):
                    yield from self._alu_clause(control)
                elif isinstance(control, P.Branch):
                    following = control.target if self._is_taken(control) else following
                elif isinstance(control, P.FetchClause) and self.active.any():
                    for fetch in control.fetches:
                        self._fetch(fetch)
                elif isinstance(control, P.Export) and self.active.any():
                    self._export(control)
            except Fault as fault:
                place = f"kernel {name}, control instruction {index}"
                raise Error(f"{place}, {self.batch.describe(fault.lane)}: {fault}") from None
            if is_end(control, self.dispatch.chip):
                return
            index = following

    def _loop(self) -> _Frame | None:
        return next((frame for frame in reversed(self.stack) if frame.broken is not None), None)

    def _wake(self, lanes: Lanes) -> None:
        loop = self._loop()
        self.active = lanes & ~loop.idle if loop and loop.idle is not None else lanes

    def _pop(self, count: int) -> None:
        for _ in range(count):
            self._wake(self.stack.pop().active)

    def _is_taken(self, branch: P.Branch) -> bool:
        match branch.name:
            case "PUSH":
                self.stack.append(_Frame(self.active))
            case "POP":
                self._pop(branch.pops)
            case "JUMP" | "ELSE":
                if branch.name == "ELSE":
                    self._wake(self.stack[-1].active & ~self.active)
                if not self.active.any():
                    self._pop(branch.pops)
                    return True
            case "LOOP_START_DX10":
                if not self.active.any():
                    return True
                nobody = np.zeros_like(self.active)
                self.stack.append(_Frame(self.active, nobody, nobody))
            case "LOOP_BREAK" | "CONTINUE" | "END_LOOP":
                return self._leave_trip(branch.name)
            case "WAIT_ACK":
                self.returned |= self.arriving
                self.arriving = {}
        return False

    def _leave_trip(self, name: str) -> bool:
        loop = self._loop()
        assert loop is not None and loop.broken is not None and loop.idle is not None
        if name == "END_LOOP":
            loop.idle, self.active = loop.broken, loop.active & ~loop.broken
            if self.active.any():
                return True
            self._pop(1)
            return False
        if name == "LOOP_BREAK":
            loop.broken = loop.broken | self.active
        loop.idle, self.active = loop.idle | self.active, np.zeros_like(self.active)
        if (loop.active & ~loop.idle).any():
            return False
        while self.stack[-1] is not loop:
            self.stack.pop()
        return True

    def _alu_clause(self, clause: P.AluClause) -> Iterator[bool]:
        if clause.pushes:
            self.stack.append(_Frame(self.active))
        if self.active.any():
            self.steps += len(clause.groups)
            staying = self.active
            for group in clause.groups:
                staying = self._group(group, clause.locks, staying)
                if any(i.opcode.name == "GROUP_BARRIER" for i in group.instructions):
                    yield True
            self.active = staying
        self._pop(clause.pops)

    def _group(self, group: P.Group, locks: Sequence[P.Lock], staying: Lanes) -> Lanes:
        """Returns which lanes stay active once the clause is over."""
        body = group.instructions
        results: dict[int, Lanes] = {}
        outcomes: list[tuple[P.Alu, Lanes, list[Lanes]]] = []
        for slot, instruction in zip(P.slots(body, self.dispatch.chip), body, strict=True):
            values = {
                operand: self._read(source, group, locks)
                for operand, source in zip(_OPERANDS, instruction.sources, strict=False)
            }
            evaluator = _evaluator_of(instruction)
            outputs = evaluator.run([values[variable] for variable in evaluator.variables])
            enabled = self.active
            if instruction.predicate:
                enabled = enabled & (self.predicate == (instruction.predicate == P.IF_TRUE))
            results[slot] = outputs[0]
            if self.dispatch.watcher and instruction.opcode.form != "lds":
                at = group.address + P.WORD * len(outcomes)
                found = np.broadcast_to(outputs[0], enabled.shape)[enabled]
                place = f"`{show_alu(instruction)}` at {at:#x}"
                self.dispatch.watcher(Seen((at, 0), place, self.lanes[enabled], found))
            outcomes.append((instruction, enabled, outputs))
        if any(source.select == P.QUEUE_POP for i in body for source in i.sources):
            self.queue.popleft()
        address = self.address
        for instruction, enabled, outputs in outcomes:
            if instruction.opcode.form == "lds":
                self._local(instruction, enabled, outputs)
            elif instruction.writes:
                self._write(instruction, enabled, outputs[0], address)
            if instruction.opcode.name == "MOVA_INT":
                index = outputs[0].astype(np.uint32).view(np.int32)
                self.address = np.where(enabled, index, address)
            if instruction.updates_predicate:
                self.predicate = np.where(enabled, outputs[1] != 0, self.predicate)
            if instruction.updates_mask:
                staying = staying & ~(enabled & (outputs[1] == 0))
        self.previous = results
        return staying

    def _read(self, source: P.Source, group: P.Group, locks: Sequence[P.Lock]) -> Lanes:
        select, channel = source.select, source.channel
        if select < P.REGISTERS:
            if not source.relative:
                return np.array(self.registers[select, channel])
            rows = self.address + select
            rows = np.where((rows >= 0) & (rows < P.REGISTERS), rows, 0)
            found: Lanes = self.registers[rows, channel, np.arange(len(rows))]
            return found
        if source.window is not None:
            lock = locks[source.window]
            if lock.buffer:
                raise Unsupported(f"constant buffer {lock.buffer} is not bound")
            word = 4 * (P.LINE_SIZE * lock.line + select - P.WINDOW_BASES[source.window]) + channel
            if word >= len(self.dispatch.constants):
                raise Error(f"kernel {self.dispatch.name} reads more arguments than were given")
            return self.dispatch.constants[word : word + 1]
        if select == P.LITERAL:
            return np.array([group.literals[channel]], np.uint64)
        if select in (P.PREVIOUS_VECTOR, P.PREVIOUS_TRANS):
            return self.previous[channel if select == P.PREVIOUS_VECTOR else P.TRANS]
        return self.queue[0] if select in (P.QUEUE_PEEK, P.QUEUE_POP) else self.fixed[select]

    def _write(self, instruction: P.Alu, enabled: Lanes, value: Lanes, address: Lanes) -> None:
        if not instruction.relative:
            np.copyto(
                self.registers[instruction.register, instruction.channel], value, where=enabled
            )
            return
        rows = address + instruction.register
        lanes = np.flatnonzero(enabled & (rows >= 0) & (rows < P.REGISTERS))
        value = np.broadcast_to(value, rows.shape)
        self.registers[rows[lanes], instruction.channel, lanes] = value[lanes]

    def _request(
        self, kind: str, size: int, enabled: Lanes, address: Lanes, operands: Sequence[Lanes] = ()
    ) -> MemoryRequest:
        """`operands` are the expected value, if there is one, and the data."""
        address, *operands = (
            np.broadcast_to(x, enabled.shape)[enabled] for x in (address, *operands)
        )
        rows = [to_bytes(operand, size) for operand in reversed(operands)]
        return MemoryRequest(kind, size, self.lanes[enabled], address & _WORD_MASK, *rows)  # type: ignore[arg-type]

    def _local(self, instruction: P.Alu, enabled: Lanes, operands: Sequence[Lanes]) -> None:
        kind, size, is_signed = transfers.local_transfer(instruction.opcode)
        result = np.zeros(len(enabled), np.uint64)
        if enabled.any():
            request = self._request(kind, size, enabled, operands[0], operands[1:])
            if (rows := self.local.access(request)) is not None:
                result[enabled] = from_bytes(rows)
        if is_signed:
            sign = np.uint64(1 << (8 * size - 1))
            result = ((result ^ sign) - sign) & _WORD_MASK
        if instruction.opcode.queues_result:
            self.queue.append(result)

    def _fetch(self, fetch: P.Fetch) -> None:
        address = self.registers[fetch.source.select, fetch.source.channel] + np.uint64(
            fetch.offset
        )
        request = self._request("load", fetch.size, self.active, address)._replace(widened=True)
        if fetch.buffer == abi.RETURN_BUFFER and fetch.size == 4:
            slots = request.addresses.tolist()
            if not self.returned.keys() >= {*slots}:
                raise Fault(int(request.lanes[0]), "an atomic's result is read before it arrives")
            rows = to_bytes(np.array([self.returned.pop(slot, 0) for slot in slots]), 4)
        elif fetch.buffer in self.dispatch.buffers:
            read = self.dispatch.buffers[fetch.buffer].access(request)
            assert read is not None
            rows = read
        else:
            raise Unsupported(f"buffer {fetch.buffer} is not bound")
        for channel, word in enumerate(fetch.selects):
            if word != P.MASKED:
                value = from_bytes(rows[:, 4 * word : 4 * word + 4])
                self.registers[fetch.register, channel, self.active] = value

    def _export(self, export: P.Export) -> None:
        kind, channels, returns = transfers.global_transfer(export, self.dispatch.chip)
        memory, active = self.dispatch.buffers[abi.GLOBAL_BUFFER], self.active
        address, data = self.registers[export.index, 0] << 2, self.registers[export.register]
        operands = [data[channel] for channel in channels]
        if kind == "store":
            for word, operand in enumerate(operands):
                memory.access(self._request(kind, 4, active, address + 4 * word, [operand]))
        elif kind == "merge":
            # Only the bytes under the mask are touched: the rest may lie outside the buffer.
            bits, mask = operands
            whole = sum((mask >> 8 * byte & 1) * (255 << 8 * byte) for byte in range(4))
            if ((mask != whole) | (bits & ~mask != 0))[active].any():
                raise Unsupported("MSKOR is modelled only where it replaces whole bytes")
            for byte in range(4):
                if (chosen := active & (mask >> 8 * byte & 1 != 0)).any():
                    part = bits >> 8 * byte
                    memory.access(self._request("store", 1, chosen, address + byte, [part]))
        else:
            old = memory.access(self._request(kind, 4, active, address, operands))
            if returns and old is not None:
                slots = data[transfers.RETURN_CHANNEL, active].tolist()
                self.arriving.update(zip(slots, from_bytes(old).tolist(), strict=True))
