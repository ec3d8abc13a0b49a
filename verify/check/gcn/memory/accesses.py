"""What GCN asks of a memory instruction, beyond doing what its statements do."""

from collections.abc import Callable, Sequence
from typing import final

from waveproof.specs.gcn.isa.atomics import float_atomic_fails, flushes_unasked, may_reach_stack
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.timing import memory_model
from waveproof.specs.gcn.timing.caches import LAST_USE, NONTEMPORAL, PLAIN, CachePolicy
from waveproof.specs.ir.program import Access, Atomic, Load, Space, Store
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.memory.scratch import Scratch
from waveproof.verify.check.gcn.memory.segments import check_alignment
from waveproof.verify.check.refinement.aliasing import Aliasing, is_constant, is_plain
from waveproof.verify.check.refinement.failure import Failure, Unprovable
from waveproof.verify.check.refinement.memory import LaneEvent, Piece, cite, loaded_value, pieces_of
from waveproof.verify.check.refinement.source import SourceKernel


@final
class Accesses:
    """Checks transfers as a lane runs them, and adds those that the IR has to its events.

    `launch_data` gives the value of a load that carries out no statement, or refuses it.
    Our own compiler avoids what is in dispute, so only other code `may_assume_carry`.
    """

    def __init__(
        self,
        code: Code,
        source: SourceKernel,
        scratch: Scratch,
        launch_data: Callable[[Lane, Instruction, Transfer], Term],
    ) -> None:
        self.aliasing = Aliasing(source)
        self.has_float_atomic = self.has_last_use = False
        self.may_assume_carry = self.assumes_carry = False
        self.releases: set[int] = set()  # as `check_fences` gives them
        self._code, self._source = code, source
        self._scratch, self._launch_data = scratch, launch_data
        self._scalar_loads: dict[int, dict[Load, None]] = {}
        self._writes: dict[int, dict[Access, None]] = {}

    def carry_out(
        self, lane: Lane, inst: Instruction, transfer: Transfer, covers: Sequence[Covers]
    ) -> Term:
        """What the transfer reads. The lane's registers are still as before the instruction."""
        stores_to_lds = (transfer.kind, transfer.space) == ("store", Space.LOCAL)
        if stores_to_lds and not has_trait(inst.name, Trait.DATA_SHARE):
            self._check_late_store(covers)
        if transfer.buffer:
            self._check_buffer(lane, inst, transfer)
        if transfer.space in (Space.PRIVATE, Space.FLAT):
            self._scratch.check(lane, inst, transfer)
        if transfer.space == Space.FLAT and inst.modifiers.get("offset"):
            self._check_flat_offset(covers)
        if not covers:
            self._check_system_store(inst, transfer, PLAIN)
        if not covers and transfer.space == Space.PRIVATE:
            is_last = transfer.kind == "load" and inst.modifiers.get("th") == LAST_USE
            self.has_last_use |= is_last
            return self._scratch.spill(lane, transfer, is_last)
        if (
            not covers
            and transfer.kind == "load"
            and transfer.space not in (Space.LOCAL, Space.BUFFER)
        ):
            if inst.modifiers.get("th") == LAST_USE:
                raise Failure("cache-bits", "this may discard what other waves have yet to read")
            return self._launch_data(lane, inst, transfer)
        pieces = pieces_of(self._source, transfer, covers)
        statements = [piece.statement for piece in pieces]
        if transfer.scalar:
            self._check_scalar_load(lane, inst, transfer, pieces)
        elif transfer.kind != "load":
            self._writes.setdefault(inst.address, {}).update(dict.fromkeys(statements))
        for statement in statements:
            self._check_cache_bits(inst, transfer, statement)
            if isinstance(statement, Atomic):
                self._check_atomic(statement)
        lane.events.append(LaneEvent(len(lane.trail) - 1, inst.address, transfer, pieces))
        if transfer.kind == "store":
            return T.FALSE
        return loaded_value(self._source, transfer, pieces)

    def _check_flat_offset(self, covers: Sequence[Covers]) -> None:
        """The register alone chooses the memory, which does no harm far from the apertures."""
        statements = [self._source.statements.get(each.statement) for each in covers]
        if not statements or not all(
            isinstance(each, Access) and each.base in self._source.kernel.flat_arguments
            for each in statements
        ):
            raise Failure("flat-offset", "the offset plays no part in choosing the memory")

    def _check_late_store(self, covers: Sequence[Covers]) -> None:
        """A load into LDS lands by the next wait for it, which only an asynchronous one allows."""
        stores = [self._source.statements.get(each.statement) for each in covers]
        if not stores or not all(isinstance(each, Store) and each.is_async for each in stores):
            raise Unprovable("unmodelled", "when a load into LDS arrives is outside the proof")

    def _check_buffer(self, lane: Lane, inst: Instruction, transfer: Transfer) -> None:
        if transfer.scalar:
            raise Unprovable("unmodelled", "a scalar load has a range check of its own")
        # Sources differ on whether the range check sees a carry out of this sum.
        wraps = T.ult(transfer.address, inst.modifiers.get("offset", 0))
        if not self._source.prover.holds(T.not_(wraps), lane.facts):
            if not self.may_assume_carry:
                message = "the register and the offset may add up past 32 bits"
                raise Failure("buffer-offset", message)
            self.assumes_carry = True

    def _check_atomic(self, atomic: Atomic) -> None:
        kernel = self._source.kernel
        if may_reach_stack(kernel, atomic):
            message = f"the address of {cite(atomic)} may be private, where this does nothing"
            raise Failure("atomic", message)
        if atomic.operation.startswith("f"):
            if float_atomic_fails(kernel, atomic, self._code.target):
                message = f"{cite(atomic)} may reach memory on which a float atomic does nothing"
                raise Failure("atomic", message)
            if flushes_unasked(kernel, atomic, self._code.target):
                raise Failure("atomic", f"this flushes subnormals, and {cite(atomic)} may not")
            self.has_float_atomic = True

    def _check_cache_bits(self, inst: Instruction, transfer: Transfer, statement: Access) -> None:
        wanted = memory_model.requirements(statement, self._code.target).policy
        if statement.cache or not is_plain(statement):
            for name in wanted.unmet_by(inst.modifiers):
                raise Failure("cache-bits", f"{cite(statement)} needs {name}")
        # A load can only gain from a bit. On a write, `dlc` can hang a chip.
        # Some temporal hints discard data, or put off the scope.
        if inst.modifiers.get("th", 0) not in (0, wanted.get("th", NONTEMPORAL)):
            raise Failure("cache-bits", f"{cite(statement)} does not ask for this th")
        if transfer.kind != "load" and inst.modifiers.get("dlc", 0) > wanted.get("dlc", 0):
            raise Failure("cache-bits", f"{cite(statement)} must not have dlc")
        if not statement.ordering:
            self._check_system_store(inst, transfer, wanted)

    def _check_system_store(
        self, inst: Instruction, transfer: Transfer, wanted: CachePolicy
    ) -> None:
        """The waits that SYSTEM_STORE_BUG needs are looked for only where the IR has that scope."""
        target = self._code.target
        system = target.chip.isa.memory_model.system.store
        is_at_risk = transfer.kind == "store" and target.has(Feature.SYSTEM_STORE_BUG)
        if is_at_risk and system <= inst.modifiers and not system <= wanted:
            raise Failure("cache-bits", "the IR does not ask for the system's scope here")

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
        is_aligned = any((load.align | shift) % transfer.unit == 0 for load, shift, *_ in pieces)
        parts = [] if is_aligned else [transfer.address]
        check_alignment(self._source.prover, lane, inst, parts, transfer.unit)

    def check_pending_scalar_loads(self) -> None:
        """A store may overtake a scalar load. Call this when every path has been walked."""
        code, counter = self._code, self._code.target.chip.isa.counters.scalar_load
        for start, loads in self._scalar_loads.items():
            seen, stack = {start}, [start] if loads and (self._writes or self.releases) else []
            while stack:
                address = stack.pop()
                if address in self.releases:
                    message = f"the scalar load for {cite(next(iter(loads)))} may pass a release"
                    raise Failure("scalar-load", message, address)
                for write in self._writes.get(address, ()):
                    for load in loads:
                        if not self.aliasing.never_meet(load, write):
                            message = f"this may overtake the scalar load for {cite(load)}"
                            raise Failure("scalar-load", message, address)
                if counter not in code.idle_after[address]:
                    stack += [at for at in code.successors[address] if at not in seen]
                    seen.update(code.successors[address])
