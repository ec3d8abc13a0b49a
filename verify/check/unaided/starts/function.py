"""The start and the return of a plain function.

The return is an exchange of the result's words, so the proof for kernels shows that each lane that
was active at the call gets there, active, with the IR's result and after all its effects, and that
no other lane is active there. What is left of the calling convention is checked here.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import or_

from waveproof.specs.assumptions import assumption
from waveproof.specs.gcn.abi import calling, hsa
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import FLAT_SCRATCH, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning import HANDLERS
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.meaning.context import Context
from waveproof.specs.gcn.timing.events import awaited
from waveproof.specs.gcn.timing.footprint import FIRST_VGPR, WAIT
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import CALL, Atomic, MatrixOperation, Space, Synchronizing
from waveproof.specs.ir.shader_effects import RETURN
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers, Holds, KernelWitness, Location
from waveproof.verify.check.gcn import launch
from waveproof.verify.check.gcn.code import Code, CodeGraph, Restating
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.memory.accesses import Accesses
from waveproof.verify.check.gcn.memory.scratch import Scratch
from waveproof.verify.check.gcn.memory.segments import Segments
from waveproof.verify.check.gcn.parts import Parts
from waveproof.verify.check.gcn.registers import show_location
from waveproof.verify.check.refinement.failure import Failure, Unprovable
from waveproof.verify.check.refinement.layout import MemoryLayout
from waveproof.verify.check.refinement.source import SourceKernel
from waveproof.verify.check.unaided.idioms import buffers, subnormals
from waveproof.verify.check.unaided.idioms.calls import inline_calls
from waveproof.verify.check.unaided.idioms.whole_wave import WaveIdioms
from waveproof.verify.check.unaided.starts.imports import AliasingWithCalls, Imports
from waveproof.verify.check.unaided.starts.kernel import KernelStart

_DENORMAL_MODES = ("denormal-fp-math", "denormal-fp-math-f32")
# They would change the caller's wave: its hardware registers, or the VGPRs that it has.
_NOT_FOR_A_CALLEE = ("s_setreg_b32", "s_setreg_imm32_b32", "s_sendmsg")


class FunctionStart(KernelStart):
    """The idioms of whole waves are not restated, since that hides what idle lanes lose."""

    def check(self) -> None:
        kernel, target = self.kernel, self.loaded.target
        self._callee, provided = calling.callee_of(kernel), calling.entry_registers(kernel, target)
        if self.loaded.descriptor:
            raise Unprovable("descriptor", "the object has a kernel where the IR has a function")
        if self.image.open_words:
            raise Unprovable("unmodelled", "the driver changes the code when it loads it")
        if provided is None:
            raise Unprovable("unmodelled", "there are more inreg arguments than SGPRs for them")
        if obstacle := self._obstacle():
            raise Unprovable("unmodelled", f"a function is not proved with {obstacle}")
        self._provided, self._imports = provided, Imports(kernel, self.image)
        self._frame = calling.frame_start(kernel, target)
        descriptor = hsa.describe_kernel(
            kernel, target, [inputs.KERNARG_POINTER], uses_scratch=True
        )
        descriptor["private_segment_fixed_size"] = hsa.STACK_LIMIT
        self.loaded = replace(self.loaded, descriptor=descriptor)
        launch.check_descriptor(kernel, self.loaded)

    def _obstacle(self) -> str:
        for item in self.kernel.objects:
            if item.space == Space.LOCAL:
                return f"@{item.symbol}, whose place in LDS depends on the kernel"
            if item.space == Space.PRIVATE and item.align > hsa.STACK_ALIGNMENT:
                return "an object for which the stack has to be realigned"
        if any("dynamic" in self.kernel.attributes.get(each, "") for each in _DENORMAL_MODES):
            return "a dynamic denormal mode"
        ordered = (each for each in self.kernel.statements if isinstance(each, Synchronizing))
        if self._callee.calls and any(each.ordering for each in ordered):
            return "an ordering beside a call, which may leave stores pending"
        return self._callee.obstacle

    def layout(self, witness: KernelWitness) -> MemoryLayout:
        witness = replace(witness, layout=witness.layout | self._callee.copies)
        layout = super().layout(witness)
        for place, item in layout.placed[Space.PRIVATE]:
            layout.bindings[item.address] = T.add(self._frame, place.start)
        return layout

    def restatings(self, source: SourceKernel, idioms: WaveIdioms) -> list[Restating]:
        modes = partial(subnormals.restate, self.loaded)
        stack = partial(buffers.restate, source.prover)
        return [inline_calls, modes, self._restate, self._imports, stack]

    def _restate(self, graph: CodeGraph) -> None:
        paths, target = graph.paths, graph.target
        pending, address = calling.drained(target), paths.entry
        while pending and (use := paths.code[address]).kinds & WAIT:
            pending -= {name for name, most in awaited(use.instruction, target).items() if not most}
            (address,) = paths.successors[address]
        if pending:
            message = "a function must start with a wait for all that its caller left pending"
            raise Unprovable("call", message, paths.entry)
        own = 3 << FLAT_SCRATCH if target.has(Feature.FLAT_SCRATCH_REGISTER) else 0
        has_flat_stack = calling.has_flat_stack(self.kernel, target)
        for address, use in paths.code.items():
            if has_trait(use.instruction.name, Trait.SCRATCH) and not has_flat_stack:
                raise Unprovable("scratch", "the caller need not set up flat_scratch", address)
            if use.instruction.name in _NOT_FOR_A_CALLEE or use.writes & own:
                raise Unprovable("call", "this changes the state of the caller's wave", address)
        graph.is_called = True
        graph.handlers = graph.handlers | {"s_setpc_b64": partial(self._jump, graph)}

    def _jump(self, graph: CodeGraph, cx: Context) -> None:
        if graph.paths.successors[cx.inst.address]:
            HANDLERS[cx.inst.name](cx)
            return
        widths = enumerate(self._callee.results)
        words = [T.extract(cx.read(Register("v", n)), 0, width) for n, width in widths]
        data = T.concat(*(T.zext(word, 32) for word in words or [T.FALSE]))
        cx.action.transfers.append(
            Transfer(RETURN, Space.LOCAL, T.const(0, 32), data.width // 8, data)
        )
        cx.special("end")

    def accesses(self, code: Code, source: SourceKernel, idioms: WaveIdioms) -> Accesses:
        """`flat_scratch` is set up, and nothing here writes it."""
        check_buffer = partial(buffers.check_address, source.prover)
        scratch = Scratch(code, source, [], (), check_buffer, self._frame)
        accesses = Accesses(code, source, scratch, Segments(code, self.loaded, source).load)
        accesses.aliasing = AliasingWithCalls(source)
        return accesses

    def at_entry(self, code: Code) -> list[Holds]:
        provided = dict(self._provided)
        return [
            *self._provided,
            *(each for each in self._kept(code) if each.location not in provided),
        ]

    def _kept(self, code: Code) -> list[Holds]:
        """A register that no instruction writes needs no watching."""
        provided = dict(self._provided)
        places = _written(code, calling.preserved(self.kernel, code.target))
        return [Holds(place, provided.get(place) or _saved(place)) for place in places]

    def completed(self, parts: Parts) -> Parts:
        code, source = parts.code, parts.source
        vgprs = _written(code, [Location("v", number) for number in range(512)])
        source.roots.inputs |= source.roots.of_all(term for _, term in parts.at_entry)
        assumed = [
            assumption("calling-convention"),
            assumption("call-modes", size=code.target.wave_size),
            assumption("call-stack"),
            assumption("call-hazards"),
        ]
        if any(isinstance(each, MatrixOperation) for each in source.statements.values()):
            assumed += assumption("whole-waves"), assumption("together")
        assumed += [assumption("declared")] * bool(self._callee.calls)
        assumed += [assumption("status-flags")] * self._callee.is_constrained
        return replace(
            parts,
            carry_out=partial(self._carry_out, parts),
            final_checks=[*parts.final_checks, self._imports.check_slots],
            need_a_lane={**parts.need_a_lane, **dict.fromkeys(self._imports.names, "call")},
            kept_by_idle_lanes=[Holds(place, _saved(place)) for place in vgprs],
            assumptions=[*parts.assumptions, *assumed],
        )

    def _carry_out(
        self,
        parts: Parts,
        lane: Lane,
        inst: Instruction,
        transfer: Transfer,
        covers: Sequence[Covers],
    ) -> Term:
        if transfer.kind.startswith(CALL):
            passed_on = calling.passed_on(self.kernel, parts.code.target)
            places = {place for place, _ in passed_on}
            self._imports.check(
                parts.source, parts.code, lane, [h for h in parts.at_entry if h.location in places]
            )
        elif (transfer.kind, transfer.space) == ("load", Space.PRIVATE) and not covers:
            self._imports.note_reload(transfer)
        elif transfer.kind == RETURN:
            self._check_return(parts, lane, inst)
            statements = parts.source.statements.values()
            covers = [
                Covers(s.number)
                for s in statements
                if isinstance(s, Atomic) and s.operation == RETURN
            ]
        return parts.carry_out(lane, inst, transfer, covers)

    def _check_return(self, parts: Parts, lane: Lane, inst: Instruction) -> None:
        code, prover, goal = parts.code, parts.source.prover, inst.operands[0]
        assert isinstance(goal, Register)
        if pending := calling.drained(code.target) - code.idle_after[inst.address]:
            raise Failure("call", f"the return needs a wait for {' and '.join(sorted(pending))}")
        halves = (T.extract(calling.RETURN_ADDRESS, 32 * n, 32) for n in range(2))
        address = [Holds(Location("s", goal.first + n), half) for n, half in enumerate(halves)]
        for each in (*address, *self._kept(code)):
            if not prover.equal(held := lane.registers.held(each), each.term, lane.facts):
                where = show_location(each.location)
                raise Failure(
                    "call", f"{where} is {held} at the return, not shown to be {each.term}"
                )


def _saved(place: Location) -> Term:
    return T.var(f"the caller's {show_location(place)}", 32)


def _written(code: Code, places: Sequence[Location]) -> list[Location]:
    bits = reduce(or_, (use.writes for use in code.uses.values()))
    return [at for at in places if bits >> at.number + FIRST_VGPR * (at.kind == "v") & 1]
