"""Loads of what a launch provides, for which the IR has terms and no statements."""

from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.meaning.actions import SCALAR_ALIGNMENT, Transfer
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Space
from waveproof.specs.objects.model import LoadedKernel
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.refinement.equality import Prover
from waveproof.verify.check.refinement.failure import Failure, Misplaced
from waveproof.verify.check.refinement.source import SourceKernel

_SEGMENT_ALIGNMENT = 16  # so the rest of a segment's last 16 bytes is readable too


def readable_size(size: int) -> int:
    return size + -size % _SEGMENT_ALIGNMENT


class Segments:
    """A kernel's arguments, its dispatch packet, and the global offset table."""

    def __init__(self, code: Code, loaded: LoadedKernel, source: SourceKernel) -> None:
        self._code, self._source = code, source
        self._segments = {
            inputs.KERNARG_POINTER: ("kernarg", loaded.descriptor["kernarg_size"]),
            inputs.DISPATCH_POINTER: ("dispatch", inputs.DISPATCH_PACKET_SIZE),
        }

    def load(self, lane: Lane, inst: Instruction, transfer: Transfer) -> Term:
        pointer, offset = T.split_offset(transfer.address)
        if pointer not in self._segments and (found := self._table_entry(lane, inst, transfer)):
            return found
        if pointer not in self._segments:
            raise Misplaced("memory", f"the load from {transfer.address} carries out no statement")
        segment, size = self._segments[pointer]
        if offset < 0 or offset + transfer.size > readable_size(size):
            raise Misplaced(
                "memory", f"this reads outside the {size} bytes of the {segment} segment"
            )
        if transfer.scalar:
            check_alignment(self._source.prover, lane, inst, [T.const(offset, 64)], transfer.unit)
        return inputs.segment_bytes(segment, offset, transfer.size)

    def _table_entry(self, lane: Lane, inst: Instruction, transfer: Transfer) -> Term | None:
        """The address that a load gets from the global offset table, which nothing writes."""
        source, pointer = self._source, inputs.DATA_POINTER
        for offset, goal in self._code.offset_table.items() if transfer.size == 8 else ():
            is_there = source.prover.equal(transfer.address, T.add(pointer, offset))
            if is_there and source.layout.is_free(Space.GLOBAL, offset, 8):
                if transfer.scalar:
                    check_alignment(
                        self._source.prover,
                        lane,
                        inst,
                        [T.const(self._code.data_address + offset, 64)],
                    )
                return T.add(pointer, goal)
        return None


def check_alignment(
    prover: Prover, lane: Lane, inst: Instruction, parts: list[Term], unit: int = SCALAR_ALIGNMENT
) -> None:
    """A scalar load drops the low bits of each part of its address."""
    if (offset := inst.modifiers.get("offset", 0)) < 0:
        raise Failure("scalar-load", "the two offsets of a scalar load may add up to less than 0")
    parts.append(T.const(offset, 32))
    if isinstance(inst.operands[2], Register):
        parts.append(lane.word(inst.operands[2]))
    for part in parts:
        if not prover.holds(T.eq(T.and_(part, unit - 1), 0)):
            raise Failure("scalar-load", f"{part} in the address may not be aligned")
