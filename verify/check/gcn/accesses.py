"""What GCN asks of a memory instruction, beyond doing what its statements do."""

from collections.abc import Sequence

from waveproof.specs.gcn.isa.atomics import may_reach_stack
from waveproof.specs.gcn.isa.instruction import NULL, Instruction, Register
from waveproof.specs.gcn.meaning import SCALAR_ALIGNMENT
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.timing import memory_model
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Access, Atomic, Load, Space
from waveproof.specs.objects.model import LoadedKernel
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers, Location
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.launch import scratch_setup
from waveproof.verify.check.refinement.aliasing import Aliasing, is_constant, is_plain
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.memory import Event, Piece, cite, loaded_value, pieces_of
from waveproof.verify.check.refinement.source import Source

_SEGMENT_ALIGNMENT = 16  # so the rest of a segment's last 16 bytes is readable too
_FLOAT_ATOMICS = frozenset({"fadd", "fmin", "fmax"})


class Accesses:
    """Checks transfers as a lane runs them, and adds those that the IR has to its events."""

    def __init__(self, code: Code, loaded: LoadedKernel, source: Source) -> None:
        self.aliasing = Aliasing(source)
        self.scratch_setup = scratch_setup(loaded)
        self._code = code
        self._source = source
        self._segments = {
            inputs.KERNARG_POINTER: ("kernarg", loaded.descriptor["kernarg_size"]),
            inputs.DISPATCH_POINTER: ("dispatch", inputs.DISPATCH_PACKET_SIZE),
        }
        self._scalar_loads: dict[int, dict[Load, None]] = {}
        self._writes: dict[int, dict[Access, None]] = {}

    def carry_out(
        self, lane: Lane, inst: Instruction, transfer: Transfer, covers: Sequence[Covers]
    ) -> Term:
        """What the transfer reads. The lane's registers are still as before the instruction."""
        if transfer.kind in _FLOAT_ATOMICS:
            raise Failure("unmodelled", "the chip's float atomics flush, and fail on some memory")
        if transfer.space in (Space.PRIVATE, Space.FLAT):
            self._check_scratch(lane, inst, transfer)
        if not covers and transfer.space == Space.PRIVATE:
            return self._spill(lane, transfer)
        if not covers and transfer.kind == "load" and transfer.space != Space.LOCAL:
            return self._segment_load(lane, inst, transfer)
        pieces = pieces_of(self._source, transfer, covers)
        statements = [piece.statement for piece in pieces]
        if transfer.scalar:
            self._check_scalar_load(lane, inst, transfer, pieces)
        elif transfer.kind != "load":
            self._writes.setdefault(inst.address, {}).update(dict.fromkeys(statements))
        for statement in statements:
            self._check_cache_bits(inst, transfer, statement)
            if isinstance(statement, Atomic) and may_reach_stack(self._source.kernel, statement):
                message = (
                    f"the address of {cite(statement)} may be private, where this does nothing"
                )
                raise Failure("atomic", message)
        lane.events.append(Event(len(lane.trail) - 1, inst.address, transfer, pieces))
        if transfer.kind == "store":
            return T.FALSE
        return loaded_value(self._source, transfer, pieces)

    def _segment_load(self, lane: Lane, inst: Instruction, transfer: Transfer) -> Term:
        pointer, offset = T.split_offset(transfer.address)
        if pointer not in self._segments and (found := self._table_entry(lane, inst, transfer)):
            return found
        if pointer not in self._segments:
            raise Failure("memory", f"the load from {transfer.address} carries out no statement")
        segment, size = self._segments[pointer]
        if offset < 0 or offset + transfer.size > size + -size % _SEGMENT_ALIGNMENT:
            raise Failure("memory", f"this reads outside the {size} bytes of the {segment} segment")
        if transfer.scalar:
            self._check_alignment(lane, inst, [T.const(offset, 64)])
        return inputs.segment_bytes(segment, offset, transfer.size)

    def _table_entry(self, lane: Lane, inst: Instruction, transfer: Transfer) -> Term | None:
        """The address that a load gets from the global offset table, which nothing writes."""
        source, pointer = self._source, inputs.DATA_POINTER
        for offset, goal in self._code.offset_table.items() if transfer.size == 8 else ():
            is_there = source.prover.equal(transfer.address, T.add(pointer, offset))
            if is_there and source.layout.is_free(Space.GLOBAL, offset, 8):
                if transfer.scalar:
                    self._check_alignment(
                        lane, inst, [T.const(self._code.data_address + offset, 64)]
                    )
                return T.add(pointer, goal)
        return None

    def _spill(self, lane: Lane, transfer: Transfer) -> Term:
        """The IR's own accesses stay within their objects, so they never touch a slot."""
        start, size = transfer.address.value, transfer.size
        if transfer.address.op != "const" or (start | size) % 4:
            raise Failure("memory", "this carries out no statement, and is no spill of whole words")
        if start + size > self._code.scratch_size:
            raise Failure("layout", f"the spill slot at {start} is outside the scratch memory")
        if not self._source.layout.is_free(Space.PRIVATE, start, size):
            raise Failure("layout", f"the spill slot at {start} overlaps a private variable")
        slots = [Location("slot", start + at) for at in range(0, size, 4)]
        if transfer.data is not None:
            for number, slot in enumerate(slots):
                lane.registers.write(slot, T.extract(transfer.data, 32 * number, 32))
        return T.concat(*map(lane.registers.read, slots))

    def _check_scratch(self, lane: Lane, inst: Instruction, transfer: Transfer) -> None:
        prover, offset = self._source.prover, inst.modifiers.get("offset", 0)
        if self.scratch_setup is None and (
            transfer.space == Space.PRIVATE or self._code.scratch_size
        ):
            raise Failure("descriptor", "the descriptor asks for no scratch memory")
        for holds in self.scratch_setup or ():
            if not prover.equal(lane.registers.held(holds), holds.term):
                raise Failure("scratch", "flat_scratch is not set up here")
        if transfer.space == Space.FLAT:
            if offset:
                raise Failure("flat-offset", "the offset plays no part in choosing the memory")
            return
        # Each register is taken as unsigned, so a sum that is right only by wrapping goes astray.
        operands = inst.operands[1:] if transfer.kind == "load" else inst.operands[::2]
        parts = [_word(lane, each) for each in operands if isinstance(each, Register)]
        if (offset > 0 or len(parts) == 2) and not all(
            prover.holds(T.not_(T.slt(part, 0)), lane.facts) for part in parts
        ):
            raise Failure("scratch", "a register in the address may be negative")
        if len(parts) == 2:
            vector, scalar = T.and_(parts[0], 3), T.and_(T.add(parts[1], offset), 3)
            if not prover.holds(T.ult(T.add(vector, scalar), 4)):
                raise Failure("scratch", "the two parts of the address may carry out of bit 1")

    def _check_cache_bits(self, inst: Instruction, transfer: Transfer, statement: Access) -> None:
        wanted = memory_model.requirements(statement, self._code.target).policy
        if not is_plain(statement):
            for name in wanted.unmet_by(inst.modifiers):
                raise Failure("cache-bits", f"{cite(statement)} needs {name}")
        # A load can only gain from a bit. On a write, `dlc` can hang a chip.
        if transfer.kind != "load" and inst.modifiers.get("dlc", 0) > wanted.get("dlc", 0):
            raise Failure("cache-bits", f"{cite(statement)} must not have dlc")

    def _check_scalar_load(
        self, lane: Lane, inst: Instruction, transfer: Transfer, pieces: Sequence[Piece]
    ) -> None:
        loads = self._scalar_loads.setdefault(inst.address, {})
        for load, _, _, _ in pieces:
            assert isinstance(load, Load)
            if not is_plain(load) or not self.aliasing.is_untouched(load):
                raise Failure("scalar-load", f"the scalar cache may be stale for {cite(load)}")
            if not is_constant(load):
                loads[load] = None
        is_aligned = any((load.align | shift) % SCALAR_ALIGNMENT == 0 for load, shift, *_ in pieces)
        self._check_alignment(lane, inst, [] if is_aligned else [transfer.address])

    def _check_alignment(self, lane: Lane, inst: Instruction, parts: list[Term]) -> None:
        """A scalar load drops the low bits of each part of its address."""
        if (offset := inst.modifiers.get("offset", 0)) < 0:
            raise Failure(
                "scalar-load", "the two offsets of a scalar load may add up to less than 0"
            )
        parts.append(T.const(offset, 32))
        if isinstance(inst.operands[2], Register):
            parts.append(_word(lane, inst.operands[2]))
        for part in parts:
            if not self._source.prover.holds(T.eq(T.and_(part, SCALAR_ALIGNMENT - 1), 0)):
                raise Failure("scalar-load", f"{part} in the address may not be aligned")

    def check_pending_scalar_loads(self) -> None:
        """A store may overtake a scalar load. Call this when every path has been walked."""
        code = self._code
        for start, loads in self._scalar_loads.items():
            seen, stack = {start}, [start] if loads and self._writes else []
            while stack:
                address = stack.pop()
                for write in self._writes.get(address, ()):
                    for load in loads:
                        if not self.aliasing.never_meet(load, write):
                            message = f"this may overtake the scalar load for {cite(load)}"
                            raise Failure("scalar-load", message, address)
                if "lgkmcnt" not in code.idle_after[address]:
                    stack += [at for at in code.successors[address] if at not in seen]
                    seen.update(code.successors[address])


def _word(lane: Lane, register: Register) -> Term:
    if (register.file, register.first) == ("s", NULL):
        return T.const(0, 32)
    return lane.registers.read(Location(register.file, register.first))
