"""Fetches, exports and instructions of LDS, as the events that a `Matcher` takes."""

from collections.abc import Callable, Sequence
from typing import final

from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Space, Store
from waveproof.specs.r600 import abi, transfers
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.accesses import Place
from waveproof.specs.r600.buffers import Buffers
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.lower import byte_shift
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers
from waveproof.verify.check.r600.lane import fetched_words
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.memory import LaneEvent, Piece, cite, loaded_value, pieces_of
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.refinement.source import SourceKernel
from waveproof.verify.check.unaided.promises import id_bounds
from waveproof.verify.check.unaided.r600.lane import Lane, place

_HIDDEN_BYTES = 16  # the number of dimensions, and the global offsets
_ZERO = T.const(0, 32)


@final
class Memory:
    """`covers` guesses what a transfer carries out."""

    def __init__(
        self, source: SourceKernel, chip: Chip, covers: Callable[[Lane, Transfer], Sequence[Covers]]
    ) -> None:
        self._source, self._chip, self._covers = source, chip, covers
        self._buffers = Buffers(source.kernel)
        self._slot = Substitution(source.roots, id_bounds(source.kernel))(abi.RETURN_SLOT)

    def _event(self, lane: Lane, transfer: Transfer, where: Place | int, at: int) -> LaneEvent:
        """`where` is the memory that the instruction reaches, or its number."""
        source, covers = self._source, self._covers(lane, transfer)
        event = lane.new_event(at)
        event.transfer, event.pieces = transfer, pieces_of(source, transfer, covers)
        if source.has_unaligned_transfer:
            raise Failure("memory", "this was not shown to be aligned")
        for piece in event.pieces:
            found = self._buffers.place_of(piece.statement)
            if where not in (found, found.value):
                raise Failure("memory", f"{cite(piece.statement)} is in another buffer")
        return event

    def fetch(self, lane: Lane, fetch: P.Fetch) -> None:
        base = lane.registers.read(place(fetch.source.select, fetch.source.channel))
        address = T.add(base, fetch.offset)
        if fetch.source.relative:
            raise Failure("unmodelled", "indexed registers are proved only with a witness")
        if fetch.buffer == abi.RETURN_BUFFER:
            value, lane.returned = lane.returned, None
            if value is None or fetch.size != 4 or not self._is_slot(lane, address):
                raise Failure("memory", "this was not shown to read the result of an atomic")
        elif self._is_argument(fetch, address):
            # The IR has these bytes as a term, and constant buffer 0 is the same memory.
            value = inputs.segment_bytes("kernarg", address.value, fetch.size)
        else:
            transfer = Transfer("load", Space.GLOBAL, address, fetch.size)
            event = self._event(lane, transfer, fetch.buffer, fetch.address)
            value = loaded_value(self._source, transfer, event.pieces)
        for channel, word in fetched_words(fetch, value).items():
            lane.registers.words[place(fetch.register, channel)] = word

    def _is_slot(self, lane: Lane, word: Term) -> bool:
        return self._source.prover.equal(word, self._slot, lane.facts)

    def _is_argument(self, fetch: P.Fetch, address: Term) -> bool:
        if fetch.buffer != abi.ARGUMENT_BUFFER or address.op != "const":
            return False
        end = self._source.kernel.hidden_offset + _HIDDEN_BYTES
        return address.value % min(fetch.size, 4) == 0 and address.value + fetch.size <= end

    def export(self, lane: Lane, export: P.Export) -> None:
        """It takes the number of a word, which has lost the low bits of the IR's address."""
        kind, channels, returns = transfers.global_transfer(export, self._chip)
        words = [lane.registers.read(place(export.register, each)) for each in range(4)]
        index, data = lane.registers.read(place(export.index, 0)), [words[n] for n in channels]
        address = _likely_address(index)
        if kind == "merge":
            self._merge(lane, index, address, *data)
            return
        transfer = Transfer(kind, Space.GLOBAL, address, 4, data[-1], data[0] if data[1:] else None)
        if kind == "store":
            transfer = Transfer(kind, Space.GLOBAL, address, 4 * len(data), T.concat(*data))
        event = self._event(lane, transfer, Place.GLOBAL, lane.address)
        placed = [piece for piece in event.pieces if not piece.statement.is_anywhere]
        if placed:
            first = self._start(min(placed, key=lambda p: (p.statement.align | p.shift) % 4))
            gaps = ((_ZERO, T.sub(self._start(piece), first)) for piece in placed)
            event.operands = [(index, T.lshr(first, 2)), *gaps]
        if export.operation.endswith("_RTN"):
            if not returns or not self._is_slot(lane, words[transfers.RETURN_CHANNEL]):
                raise Failure("memory", "the result may not land in this lane's own slot")
            lane.returned = loaded_value(self._source, transfer, event.pieces)

    def _start(self, piece: Piece) -> Term:
        """Where the transfer starts, by the IR."""
        return T.add(self._source.replay.normal(piece.statement.address), piece.shift)

    def _merge(self, lane: Lane, index: Term, address: Term, bits: Term, mask: Term) -> None:
        """It replaces the bits of a word that are under a mask."""
        unshifted = mask.args[0] if mask.op == "shl" else mask
        size = 2 if unshifted.op == "const" and unshifted.value.bit_count() == 16 else 1
        transfer = Transfer("store", Space.GLOBAL, address, size)
        event = self._event(lane, transfer, Place.GLOBAL, lane.address)
        piece, *others = event.pieces
        if others or not isinstance(store := piece.statement, Store):
            raise Failure("memory", "this does not have the extent of one store")
        start = self._start(piece)
        shift = byte_shift(T.const(piece.shift, 32) if store.align >= 4 else start)
        value = self._source.replay.normal(T.extract(store.value, 8 * piece.shift, 8 * size))
        event.operands = [
            (index, T.lshr(start, 2)),
            (mask, T.shl(T.const((1 << 8 * size) - 1, 32), shift)),
            (bits, T.shl(T.zext(value, 32), shift)),
        ]

    def on_lds(self, lane: Lane, instruction: P.Alu, operands: Sequence[Term], at: int) -> Term:
        kind, size, is_signed = transfers.local_transfer(instruction.opcode)
        address, *rest = operands
        data = T.extract(rest[-1], 0, 8 * size) if kind != "load" else None
        expected = rest[0] if kind == "cmpxchg" else None
        transfer = Transfer(kind, Space.LOCAL, address, size, data, expected)
        event = self._event(lane, transfer, Place.LOCAL, at)
        if kind == "store":
            return _ZERO
        return T.resize(loaded_value(self._source, transfer, event.pieces), 32, is_signed)


def _likely_address(index: Term) -> Term:
    """Only the guess rests on this."""
    base, offset = T.split_offset(index)
    is_shifted = base.op == "lshr" and base.args[1] is T.const(2, 32)
    return T.add(base.args[0], 4 * offset) if is_shifted else T.shl(index, 2)
