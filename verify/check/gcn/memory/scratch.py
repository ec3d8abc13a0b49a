"""A wave's scratch memory: how it is set up, how it is addressed, and the spills in it."""

from collections.abc import Callable, Collection
from itertools import takewhile

from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import FLAT_SCRATCH, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.meaning.control import FLAT_SCR_HI, FLAT_SCR_LO
from waveproof.specs.ir.program import Space
from waveproof.specs.objects.model import LoadedKernel
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.registers import FIRST_HARDWARE_CELL
from waveproof.verify.check.refinement.failure import Failure, Misplaced, Unprovable
from waveproof.verify.check.refinement.source import SourceKernel

_START = T.const(0, 32)
_LONGEST_VECTOR = 128  # in words
_NO_SPILL = "this carries out no statement, and is no spill of whole words"


def scratch_setup(loaded: LoadedKernel) -> list[Holds] | None:
    """What must hold for an access to reach the wave's scratch memory, or None if it has none."""
    descriptor, target = loaded.descriptor, loaded.target
    if not descriptor["private_segment_fixed_size"]:
        return None
    if target.has(Feature.ARCHITECTED_SCRATCH):
        return [] if descriptor["enable_private_segment"] else None
    base = T.add(hsa.SCRATCH_BASE, T.zext(hsa.SCRATCH_WAVE_OFFSET, 64))
    cells = (FIRST_HARDWARE_CELL + FLAT_SCR_LO, FIRST_HARDWARE_CELL + FLAT_SCR_HI)
    if target.has(Feature.FLAT_SCRATCH_REGISTER):
        cells = (FLAT_SCRATCH, FLAT_SCRATCH + 1)
    return [Holds(Location("s", cell), T.extract(base, 32 * n, 32)) for n, cell in enumerate(cells)]


class Scratch:
    """Checks accesses to private memory. `setup` is as `scratch_setup` gives it.

    The `reserved` slots are kept from variables and from a lane's spills. `check_buffer` is the
    rule for an address of a buffer instruction, if those have a meaning. Slots count from `frame`.
    """

    def __init__(
        self,
        code: Code,
        source: SourceKernel,
        setup: list[Holds] | None,
        reserved: Collection[int] = (),
        check_buffer: Callable[[Lane, Instruction, Transfer], None] | None = None,
        frame: Term = _START,
    ) -> None:
        self._frame = frame
        self._code, self._source, self._setup = code, source, setup
        self._reserved, self._check_buffer = reserved, check_buffer
        for slot in reserved:
            is_there = setup is not None and 0 <= slot <= code.scratch_size - 4
            if not is_there or not source.layout.is_free(Space.PRIVATE, slot, 4):
                raise Misplaced("layout", f"the spill slot at {slot} is not free scratch memory")

    def spill(self, lane: Lane, transfer: Transfer, is_last_use: bool) -> Term:
        """The IR's own accesses stay within their objects, so they never touch a slot."""
        base, offset = T.split_offset(transfer.address)
        if base is not self._frame and transfer.size == 4 and not is_last_use:
            return self._indexed(lane, transfer)
        is_whole = transfer.kind == "load" or (offset | transfer.size) % 4 == 0
        if base is not self._frame or offset < 0 or not is_whole:
            raise Misplaced("memory", _NO_SPILL)
        start, size = offset & -4, offset % 4 + transfer.size + 3 & -4
        self._check_slots(start, size)
        slots = [Location("slot", start + at) for at in range(0, size, 4)]
        if transfer.data is not None:
            for number, slot in enumerate(slots):
                lane.registers.write(slot, T.extract(transfer.data, 32 * number, 32))
        words = T.concat(*map(lane.registers.read, slots))
        for slot in slots if is_last_use else ():
            lane.registers.vectors.pop(slot, None)
        return T.extract(words, 8 * (offset - start), 8 * transfer.size)

    def _indexed(self, lane: Lane, transfer: Transfer) -> Term:
        """A word of a vector that was put on the stack, in a run of slots that are in use."""
        prover, registers, address = self._source.prover, lane.registers, transfer.address
        zeros, least = prover.known.of(address)
        places = (Location("slot", least + 4 * n) for n in range(_LONGEST_VECTOR))
        slots = list(takewhile(registers.vectors.__contains__, places))
        is_inside = T.ult(address, min(least + 4 * len(slots), 1 << 31))
        is_plain = self._frame is _START and zeros & 3 == 3
        if not (slots and is_plain and prover.holds(is_inside, lane.facts)):
            raise Misplaced("memory", _NO_SPILL)
        self._check_slots(least, 4 * len(slots))
        word = registers.read(slots[0])
        for slot in slots:
            hit = _is_at(address, slot.number, prover.known)
            word = T.ite(hit, registers.read(slot), word)
            if transfer.data is not None:
                registers.write(slot, T.ite(hit, transfer.data, registers.read(slot)))
        return word

    def _check_slots(self, start: int, size: int) -> None:
        if any(start <= slot < start + size for slot in self._reserved):
            raise Misplaced("layout", f"the spill slot at {start} is also the whole wave's")
        if start + size > self._code.scratch_size:
            raise Misplaced("layout", f"the spill slot at {start} is outside the scratch memory")
        if not self._source.layout.is_free(Space.PRIVATE, start, size):
            raise Misplaced("layout", f"the spill slot at {start} overlaps a private variable")

    def check(self, lane: Lane, inst: Instruction, transfer: Transfer) -> None:
        if self._check_buffer and has_trait(inst.name, Trait.BUFFER):
            if self._setup is None:
                raise Failure("scratch", "this is no load or store of the kernel's scratch memory")
            self._check_buffer(lane, inst, transfer)
            return
        prover, offset = self._source.prover, inst.modifiers.get("offset", 0)
        if self._setup is None and (transfer.space == Space.PRIVATE or self._code.scratch_size):
            raise Unprovable("descriptor", "the descriptor asks for no scratch memory")
        for holds in self._setup or ():
            if not prover.equal(lane.registers.held(holds), holds.term):
                raise Failure("scratch", "flat_scratch is not set up here")
        if transfer.space == Space.FLAT or self._code.target.has(Feature.SIGNED_SCRATCH_ADDRESSES):
            return
        # Each register is taken as unsigned, so a sum that is right only by wrapping goes astray.
        operands = inst.operands[1:] if transfer.kind == "load" else inst.operands[::2]
        parts = [lane.word(each) for each in operands if isinstance(each, Register)]
        if (offset > 0 or len(parts) == 2) and not all(
            prover.holds(T.not_(T.slt(part, 0)), lane.facts) for part in parts
        ):
            raise Failure("scratch", "a register in the address may be negative")
        if len(parts) == 2:
            vector, scalar = T.and_(parts[0], 3), T.and_(T.add(parts[1], offset), 3)
            if not prover.holds(T.ult(T.add(vector, scalar), 4)):
                raise Failure("scratch", "the two parts of the address may carry out of bit 1")


def _is_at(address: Term, place: int, known: KnownBits) -> Term:
    """As a test of the index, if there plainly is one, since the IR has that."""
    base, offset = T.split_offset(address)
    is_scaled = base.op == "shl" and base.args[1] is T.const(2, 32) and (place - offset) % 4 == 0
    if is_scaled and known.fits(base.args[0], 30):
        return T.eq(base.args[0], (place - offset) % (1 << 32) // 4)
    return T.eq(address, place)
