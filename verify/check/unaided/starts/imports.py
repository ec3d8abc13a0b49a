"""A function's calls of functions that its object does not define.

Each goes to a stand-in of two instructions: a wait and a return. The wait is restated as all that
the convention lets a callee do. A tail call then needs no rule of its own.
"""

from collections.abc import Sequence
from dataclasses import replace

from waveproof.specs.gcn.abi import calling, hsa
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.isa.opcodes import footprint_of
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.meaning.context import Context
from waveproof.specs.gcn.timing.footprint import register_bits
from waveproof.specs.ir.cfg import reverse_postorder
from waveproof.specs.ir.program import CALL, Kernel, Load, Space, Statement
from waveproof.specs.llvm.lower.passing.declared import is_call
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.terms import build as T
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.gcn.code import Code, CodeGraph
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.registers import Registers, show_location
from waveproof.verify.check.gcn.wave import Wave
from waveproof.verify.check.refinement.aliasing import Aliasing
from waveproof.verify.check.refinement.failure import Failure, Unprovable
from waveproof.verify.check.refinement.source import Route, SourceKernel
from waveproof.verify.check.unaided.idioms.calls import original

_CALLEE = "s_callee"  # no chip has it
_STORE = Instruction("global_store_b32", (Register("v", 0, 2), Register("v", 0), None))


class AliasingWithCalls(Aliasing):
    """A callee need not return, so only after it is a constant known to be readable."""

    def commute(self, first: Statement, second: Statement, route: Route) -> bool:
        if is_call(first) and isinstance(second, Load):
            before, address = route.statements[: route.statements.index(first)], second.address
            loads = (each for each in before if isinstance(each, Load))
            if not any(each.address is address and each.size >= second.size for each in loads):
                return False
        return super().commute(first, second, route)


class Imports:
    """A restating. `names` has the function whose stand-in starts at each address."""

    def __init__(self, kernel: Kernel, image: CodeObject) -> None:
        self._kernel, self._image, self._calls = kernel, image, calling.callee_of(kernel).calls
        self.names: dict[int, str] = {}
        self._lowest = hsa.STACK_LIMIT  # no callee that returns here has its frame below this
        self._reloaded = 0  # and no slot that is read again ends above this

    def __call__(self, graph: CodeGraph) -> None:
        paths, target = graph.paths, graph.target
        graph.timed = replace(paths, code=dict(paths.code))
        lost = tuple(Register(*place) for place in calling.clobbered(self._kernel, target))
        for address in paths.code:
            if (name := self._image.imports.get(original(address))) is None:
                continue
            if name not in self._calls:
                raise Unprovable("call", f"the IR does not call {name}")
            self.names[address] = name
            use = paths.code[address] = footprint_of(Instruction("s_nop", (0,)), target)
            use.instruction = Instruction(_CALLEE, lost, address=address, size=4)
            use.writes = register_bits(lost)
            if target.chip.isa.counters.vector_store not in calling.drained(target):
                (back,) = paths.successors[address]  # it may return with stores pending
                graph.callees.add(address)
                graph.timed.code[back] = footprint_of(replace(_STORE, address=back), target)
        graph.handlers = graph.handlers | {_CALLEE: self._run}
        # While a lane is parked, another call could overwrite the arguments that it has stored.
        for address, name in self.names.items():
            if len(self._calls[name].arguments) > calling.ARGUMENT_VGPRS:
                (following,) = paths.successors[address]
                later = reverse_postorder(following, paths.successors.__getitem__)
                if len(self.names) > 1 or address in later:
                    raise Unprovable(
                        "call", "arguments on the stack are proved only of a lone call"
                    )

    def _run(self, cx: Context) -> None:
        state, name = cx.state, self.names[cx.inst.address]
        assert isinstance(state, Registers)
        call, top = self._calls[name], self._top(state)
        places = calling.argument_places(len(call.arguments), top or 0)
        pairs = zip(places, call.arguments, strict=True)
        words = [T.zext(T.extract(state.read(place), 0, width), 32) for place, width in pairs]
        size = 4 * max(len(words), len(call.results), 1)
        data = T.zext(T.concat(*words or [T.FALSE]), 8 * size)
        answer = cx.fetch(Transfer(CALL + name, Space.LOCAL, T.const(0, 32), size, data))
        for operand in cx.inst.operands:
            cx.write(operand, state.junk(32))
        cx.write_scc(state.junk(1))
        for number, (width, is_signed) in enumerate(call.results):
            cx.write(
                Register("v", number),
                T.resize(T.extract(answer, 32 * number, width), 32, is_signed),
            )

    def _top(self, registers: Registers) -> int | None:
        """Where the callee's frame starts, counted from the start of this one."""
        target, scale, start = registers.target, 1, calling.FLAT_STACK_POINTER
        if not calling.has_flat_stack(self._kernel, target):
            scale, start = target.wave_size, hsa.scaled_stack_pointer(target)
        base, offset = T.split_offset(registers.read(Location("s", calling.STACK_REGISTER)))
        is_known = base is start and 0 <= offset < scale * hsa.STACK_LIMIT
        return offset // scale if is_known and offset % (scale * hsa.STACK_ALIGNMENT) == 0 else None

    def check(
        self, source: SourceKernel, code: Code, lane: Lane, passed_on: Sequence[Holds]
    ) -> None:
        """The callee gets the inputs of the launch, and all the stack above `s32` for its own."""
        if (top := self._top(lane.registers)) is None:
            raise Failure("call", "s32 was not shown to be an aligned place on the stack")
        if not source.layout.is_free(Space.PRIVATE, top, hsa.STACK_LIMIT):
            raise Failure("call", "the callee may overwrite a private object")
        for each in passed_on:
            if not source.prover.equal(lane.registers.held(each), each.term, lane.facts):
                raise Failure(
                    "call", f"{show_location(each.location)} is not passed on to the callee"
                )
        slots = lane.registers.vectors
        for slot in [at for at in slots if at.kind == "slot" and at.number >= top]:
            del slots[slot]
        (stand_in_return,) = code.successors[lane.address]
        if code.successors[stand_in_return]:
            self._lowest = min(self._lowest, top)

    def note_reload(self, transfer: Transfer) -> None:
        self._reloaded = max(self._reloaded, T.split_offset(transfer.address)[1] + transfer.size)

    def check_slots(self, wave: Wave) -> None:
        """A callee may also use the stack of the lanes that are not active."""
        if self._reloaded > self._lowest:
            raise Failure("call", "a callee may overwrite a spill slot")
