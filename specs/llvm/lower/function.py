"""Turns one function into a `Kernel`: its control flow, phis and memory instructions."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Protocol

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import cfg, inputs
from waveproof.specs.ir.arithmetic import Value
from waveproof.specs.ir.builder import OWN_HABITS, Builder, Habits, Reading
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.program import (
    Access,
    Argument,
    Atomic,
    Fence,
    Kernel,
    Load,
    Phi,
    Space,
    Statement,
)
from waveproof.specs.llvm.datatypes import Type
from waveproof.specs.llvm.lower import calls, poison, promises, signature
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.lower.memory import (
    Place,
    access_fields,
    atomic_operation,
    synchronization,
)
from waveproof.specs.llvm.lower.values import pack, unpack
from waveproof.specs.llvm.outline import Function, Outline, Parameter, refusal, refusing_in
from waveproof.specs.llvm.syntax import Instruction, Operand
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

# A switch with more targets than this is first halved by a comparison.
_LONGEST_CHAIN = 4
_WIDEST_ATOMIC = 8
_PRIVATE = T.const(Space.PRIVATE, 32)

_OLD_FENCE_TAG = "amdgpu-as"  # only some versions of LLVM heed it
_FENCED = {"local": Space.LOCAL, "global": Space.GLOBAL}
_NODE = re.compile(r"!\d+")
_NOT_FINE_GRAINED = "!amdgpu.no.fine.grained.memory"
_NOT_REMOTE = ("!amdgpu.no.remote.memory", _NOT_FINE_GRAINED)
_ALIAS_KINDS = ("!tbaa", "!alias.scope", "!noalias")


class _Signature(Protocol):
    """Arguments and a result in registers, as shaders and plain functions have them."""

    def arguments(self, parameters: list[Parameter]) -> None: ...

    def note_return(self, returned: Operand | None) -> None: ...

    def join(self) -> None: ...


class _Lowering:
    """Visits blocks in reverse postorder, so that only a phi can name a value not yet seen."""

    def __init__(
        self, frame: Frame, blocks: dict[str, list[Instruction]], in_registers: _Signature | None
    ) -> None:
        self.in_registers = in_registers
        self.frame = frame
        self.builder = frame.builder
        self.blocks = blocks
        self.start = {label: self.builder.new_block(label) for label in blocks}
        self.label = ""
        # For each block of the IR, the blocks that jump to it and where in the IR they stand.
        self.entries: dict[str, dict[int, str]] = {label: {} for label in blocks}
        self.open_phis: list[tuple[str, Instruction, list[Phi]]] = []
        self.loop_headers: set[str] = set()
        self.maybe_looping: set[str] = set()
        self._find_loops()

    def _find_loops(self) -> None:
        reach = -1
        last_jump = {
            target: self.start[label]
            for label, instructions in self.blocks.items()
            for target in instructions[-1].labels
        }
        for label, position in self.start.items():
            if last_jump.get(label, -1) >= position:
                self.loop_headers.add(label)
                reach = max(reach, last_jump[label])
            if position <= reach:
                self.maybe_looping.add(label)

    def run(self) -> None:
        frame, builder = self.frame, self.builder
        try:
            for instruction in frame.instructions:
                if instruction.opcode == "alloca":
                    self.allocate(instruction)
                elif instruction.opcode == "call" and instruction.type.kind == "pointer":
                    row = INTRINSICS.get(calls.intrinsic_name(instruction.word))
                    frame.bases[instruction.result] = row.segment if row else ""
            for label, instructions in self.blocks.items():
                self.label, builder.current = label, self.start[label]
                for instruction in instructions:
                    builder.source = instruction.source
                    self.lower(instruction)
                calls.require_no_signal(frame)
            for label, instruction, phis in self.open_phis:
                for source, scalars in self._incoming(label, instruction).items():
                    for phi, scalar in zip(phis, scalars, strict=True):
                        phi.incoming[source] = scalar
        except Unsupported as cause:
            raise refusal(frame.kernel.name, instruction.source, cause) from None

    def lower(self, instruction: Instruction) -> None:
        if self.frame.kernel.callee and instruction.opcode == "call":
            from waveproof.specs.llvm.lower.passing import declared  # no kernel's proof trusts it

            word = instruction.word
            if word in self.frame.outline.declarations and not word.startswith("@llvm."):
                declared.call(self.frame, instruction)
                return
            instruction = declared.unconstrained(self.frame, instruction)
        if handler := _HANDLERS.get(instruction.opcode):
            handler(self, instruction)
        else:
            frame = self.frame
            args = [frame.value(operand) for operand in instruction.operands]
            value = frame.compute(instruction, args)
            if instruction.source in self.builder.habits.bypassed:
                from waveproof.specs.llvm.lower.foreign.bypass import bypassed

                value = bypassed(self.builder, instruction.opcode, args, value)
            frame.define(instruction, instruction.opcode, args, value)

    def allocate(self, instruction: Instruction) -> None:
        assert instruction.pointee is not None
        count = instruction.operands[0].text if instruction.operands else "1"
        if not count.isdigit():
            raise Unsupported("an alloca needs a constant size")
        memory, pointer = self.frame.memory, instruction.type
        size = max(instruction.pointee.size * int(count), 1)
        found = memory.new_object(Space.PRIVATE, size, instruction.align, 32)
        address = memory.cast(found.address, Space.PRIVATE, pointer.space, pointer.width)
        self.frame.values[instruction.result] = (address,)
        self.frame.bases[instruction.result] = found.name

    def alloca(self, instruction: Instruction) -> None:
        if self.label in self.maybe_looping:
            raise Unsupported("an alloca in a loop is not supported")

    def _with_poison(self, operand: Operand) -> Value:
        value = self.frame.value(operand)
        return value + self.frame.poison(operand) if self.builder.suspects_poison else value

    def _incoming(self, label: str, instruction: Instruction) -> dict[int, Value]:
        operands = dict(zip(instruction.labels, instruction.operands, strict=True))
        return {
            source: self._with_poison(operands[source_label])
            for source, source_label in self.entries[label].items()
        }

    def phi(self, instruction: Instruction) -> None:
        """Only a reading that suspects poison follows it through a phi."""
        builder, type = self.builder, instruction.type
        count = len(type.scalars)
        if self.label in self.loop_headers:
            phis = [builder.phi(width) for _, width in type.scalars]
            phis += [builder.phi(1, of_poison=True) for _ in range(count * builder.suspects_poison)]
            self.open_phis.append((self.label, instruction, phis))
            scalars = [phi.result for phi in phis]
        else:
            incoming, scalars = self._incoming(self.label, instruction), []
            for choices in zip(*incoming.values(), strict=True):
                if len(set(choices)) == 1:
                    scalars.append(choices[0])
                else:
                    phi = builder.phi(choices[0].width, of_poison=len(scalars) >= count)
                    phi.incoming = dict(zip(incoming, choices, strict=True))
                    scalars.append(phi.result)
        self.frame.values[instruction.result] = tuple(scalars[:count])
        if builder.reading is Reading.STRICT and instruction.flags - {"contract"}:
            self.frame.poisons[instruction.result] = (T.TRUE,) * count
        elif builder.suspects_poison:
            self.frame.poisons[instruction.result] = tuple(scalars[count:])

    def _condition(self, instruction: Instruction) -> Term:
        role = f"the {'branch' if instruction.opcode == 'br' else 'switch'} condition"
        return self.frame.defined(instruction.operands[0], role, is_certain=True)[0]

    def _edge(self, target: str) -> int:
        self.entries[target][self.builder.current] = self.label
        return self.start[target]

    def br(self, instruction: Instruction) -> None:
        if instruction.operands:
            self.builder.branch(self._condition(instruction), *map(self._edge, instruction.labels))
        else:
            self.builder.jump(self._edge(instruction.labels[0]))

    def switch(self, instruction: Instruction) -> None:
        value = self._condition(instruction)
        default, *targets = instruction.labels
        cases = zip(instruction.operands[1:], targets, strict=True)
        numbered = [(self.frame.value(case)[0].value, to) for case, to in cases if to != default]
        self._dispatch(value, sorted(numbered), default)

    def _dispatch(self, value: Term, cases: list[tuple[int, str]], default: str) -> None:
        builder = self.builder
        numbers: dict[str, list[int]] = {}
        for number, target in cases:
            numbers.setdefault(target, []).append(number)
        if len(numbers) > _LONGEST_CHAIN:
            middle, low, high = len(cases) // 2, builder.new_block(), builder.new_block()
            builder.branch(T.ult(value, cases[middle][0]), low, high)
            for block, half in ((low, cases[:middle]), (high, cases[middle:])):
                builder.current = block
                self._dispatch(value, half, default)
            return
        while numbers:
            target = next(iter(numbers))
            condition = reduce(T.or_, (T.eq(value, number) for number in numbers.pop(target)))
            rest = builder.new_block() if numbers else self._edge(default)
            builder.branch(condition, self._edge(target), rest)
            builder.current = rest
        if not cases:
            builder.jump(self._edge(default))

    def ret(self, instruction: Instruction) -> None:
        if self.in_registers:
            self.in_registers.note_return(next(iter(instruction.operands), None))

    def unreachable(self, instruction: Instruction) -> None:
        self.builder.blocks[self.builder.current].unreachable = True

    def _place(self, instruction: Instruction, position: int, type: Type) -> Place:
        if instruction.orderings and not type.store_size <= min(instruction.align, _WIDEST_ATOMIC):
            raise Unsupported(
                f"an atomic must be aligned to its size, of 1 to {_WIDEST_ATOMIC} bytes"
            )
        pointer, is_volatile = instruction.operands[position], "volatile" in instruction.flags
        place = self.frame.place(pointer, instruction.align, is_volatile, is_certain=True)
        if self.builder.reading is Reading.PROMISES and self.frame.arbitrary(pointer) == (T.TRUE,):
            place = place._replace(is_anywhere=True)
        return place if instruction.orderings else self.frame.narrowed(place)

    def _ordering(self, access: Instruction) -> dict[str, Any]:
        fields = synchronization(access)
        if fields and self.builder.reading is Reading.PROMISES:
            fields["is_one_space"] = access.scope.endswith("one-as")
        return fields

    def _options(self, instruction: Instruction, type: Type) -> dict[str, Any]:
        metadata = instruction.metadata
        options = {"nontemporal": "!nontemporal" in metadata} | self._ordering(instruction)
        if self.builder.suspects_poison:
            options["alias_class"] = "".join(metadata.get(kind, "") for kind in _ALIAS_KINDS)
            options["padding"] = -sum(type.scalars[-1]) % 8
        return options

    def load(self, instruction: Instruction) -> None:
        frame, type, metadata = self.frame, instruction.type, instruction.metadata
        frame.values[instruction.result] = ()
        if not type.scalars:
            return
        bits, poisoned = frame.memory.load(
            self._place(instruction, 0, type),
            type.store_size,
            "!invariant.load" in metadata,
            unclobbered="!amdgpu.noclobber" in metadata,
            **self._options(instruction, type),
        )
        frame.values[instruction.result] = unpack(bits, type)
        if self.builder.suspects_poison:
            frame.poisons[instruction.result] = poison.from_bytes(bits, poisoned, type)
            frame.promise_result(instruction)
        elif self.builder.reading is Reading.PROMISES:
            frame.poisons[instruction.result] = poison.certain_from_bytes(bits, type)

    def store(self, instruction: Instruction) -> None:
        frame, stored = self.frame, instruction.operands[0]
        if stored.type.scalars:
            tracked, place = self.builder.suspects_poison, self._place(instruction, 1, stored.type)
            options = self._options(instruction, stored.type)
            if self.builder.reading is Reading.PROMISES and not place.buffer:
                options["arbitrary"] = frame.arbitrary_bytes(stored)
            frame.memory.store(
                place,
                pack(frame.value(stored), stored.type),
                poison.to_bytes(frame.poison(stored), stored.type) if tracked else None,
                **options,
            )

    def atomic(self, instruction: Instruction) -> None:
        type, metadata = instruction.operands[1].type, instruction.metadata
        place = self._place(instruction, 0, type)
        if place.space == Space.CONSTANT:
            raise Unsupported("the constant address space cannot be written")
        *expected, value = (
            T.concat(*self.frame.defined(operand, "an atomic operand"))
            for operand in instruction.operands[1:]
        )
        if type.has_bfloat and instruction.word.startswith("f"):
            self.frame.computes_on_bfloat()
        result = self.builder.root(value.width)
        is_shared = place.space not in (Space.LOCAL, Space.PRIVATE)
        self.builder.emit(
            Atomic(
                operation=atomic_operation(instruction.word or "cmpxchg", type),
                value=value,
                expected=expected[0] if expected else None,
                result=result,
                may_be_private=place.space == Space.FLAT and not self._avoids_stack(instruction),
                may_be_fine_grained=is_shared and _NOT_FINE_GRAINED not in metadata,
                may_be_remote=is_shared and metadata.keys().isdisjoint(_NOT_REMOTE),
                may_flush="!amdgpu.ignore.denormal.mode" in metadata,
                **access_fields(place, value.width // 8),
                **self._ordering(instruction),
            )
        )
        swapped = (T.eq(result, each) for each in expected)
        self.frame.values[instruction.result] = (*unpack(result, type), *swapped)

    def _avoids_stack(self, instruction: Instruction) -> bool:
        spaces = self.frame.outline.node(instruction.metadata.get("!noalias.addrspace", ""))
        outside = poison.any_of(promises.broken({"range": spaces}, _PRIVATE)) if spaces else T.TRUE
        return outside is T.FALSE

    def fence(self, instruction: Instruction) -> None:
        outline = self.frame.outline
        items = outline.node(instruction.metadata.get("!mmra", ""))  # one tag, or several
        tags = [items, *(outline.node(item) for item in items if _NODE.fullmatch(item))]
        spaces = {tag[1] for tag in tags if len(tag) == 2 and tag[0] == "amdgpu-synchronize-as"}
        fields = synchronization(instruction)
        named = spaces or {tag[1] for tag in tags if len(tag) == 2 and tag[0] == _OLD_FENCE_TAG}
        promised = tuple(space for word, space in _FENCED.items() if word in named or not named)
        self.builder.emit(
            Fence(number=0, is_local=spaces == {"local"}, promised=promised, **fields)
        )


_HANDLERS: dict[str, Callable[[_Lowering, Instruction], None]] = {
    "alloca": _Lowering.alloca,
    "phi": _Lowering.phi,
    "br": _Lowering.br,
    "switch": _Lowering.switch,
    "unreachable": _Lowering.unreachable,
    "ret": _Lowering.ret,
    "load": _Lowering.load,
    "store": _Lowering.store,
    "atomicrmw": _Lowering.atomic,
    "cmpxchg": _Lowering.atomic,
    "fence": _Lowering.fence,
    "call": lambda lowering, instruction: calls.call(lowering.frame, instruction),
}


def lower_alone(frame: Frame, instruction: Instruction) -> None:
    """Read an instruction outside its block, only to see whether it is refused."""
    frame.builder.current = 0
    for operand in instruction.operands:
        frame.value(operand)
    if instruction.opcode == "alloca":
        _Lowering(frame, {}, None).allocate(instruction)
    elif not instruction.labels:
        _Lowering(frame, {}, None).lower(instruction)


def _promise_parameter(frame: Frame, parameter: Parameter, argument: Argument) -> None:
    name, type, made = parameter
    if frame.builder.track_poison and type.scalars and type.kind != "pointer":
        bits = inputs.segment_bytes("kernarg", argument.offset, type.store_size)
        frame.poisons[name] = poison.certain_from_bytes(bits, type)
        if frame.builder.suspects_poison:
            frame.poisons[name] = poison.from_bytes(bits, None, type)
    frame.promise(name, type, made)


def _may_forget(kernel: Kernel, name: str, markers: list[tuple[int, int]]) -> bool:
    """Whether an alloca may be loaded after a marker that is not before all of its accesses."""

    def own(statements: list[Statement]) -> list[Access]:
        accesses = (each for each in statements if isinstance(each, Access))
        reach = (Space.PRIVATE, Space.FLAT)
        return [each for each in accesses if each.space in reach and each.base in (name, "")]

    blocks, seen = kernel.blocks, set[int]()
    work = [(n, index) for n, index in markers if n or own(blocks[0].statements[:index])]
    while work:
        number, index = work.pop()
        if any(isinstance(each, Load) for each in own(blocks[number].statements[index:])):
            return True
        work += [(n, 0) for n in blocks[number].successors if n not in seen]
        seen.update(blocks[number].successors)
    return False


def _as_triton_permits(instruction: Instruction) -> Instruction:
    """With the flag that Triton adds as it hands its IR to the code generator."""
    may_fuse = instruction.opcode in ("fadd", "fsub", "fmul")
    return replace(instruction, flags=instruction.flags | {"contract"}) if may_fuse else instruction


def lower_kernel(
    outline: Outline, function: Function, reading: Reading, habits: Habits = OWN_HABITS
) -> Kernel:
    definition = f"define {function.prefix}@{function.name}"
    with refusing_in(function.name, definition):
        parameters, attributes, metadata = outline.header(function)
        in_segment = parameters if function.is_kernel else []
        kernel = signature.describe(outline, function, in_segment, attributes, metadata)
    parsed = outline.blocks(function, parameters)
    order = cfg.reverse_postorder(next(iter(parsed)), lambda label: parsed[label][-1].labels)
    blocks = {label: parsed[label] for label in order}
    if outline.is_tritons and reading in (Reading.PROMISES, Reading.STRICT):
        blocks = {label: list(map(_as_triton_permits, block)) for label, block in blocks.items()}
    builder = Builder(reading, habits)
    frame = Frame(outline, kernel, builder, [i for block in blocks.values() for i in block])
    if reading is Reading.PROMISES:  # no proof with a witness trusts `foreign`, or imports it
        from waveproof.specs.llvm.lower.foreign.rewritings import with_second_forms

        frame.with_second_forms = partial(with_second_forms, frame)
    with refusing_in(function.name, definition):
        in_registers: _Signature | None = None
        if function.is_callable:
            from waveproof.specs.llvm.lower.passing import callee  # no kernel's proof trusts it

            in_registers = callee.Signature(function, frame)
        elif not function.is_kernel:
            from waveproof.specs.llvm.lower.shader import registers

            in_registers = registers.Signature(function, frame)
        if in_registers:
            in_registers.arguments(parameters)
        lowering = _Lowering(frame, blocks, in_registers)  # a promise needs the entry block
        for parameter, argument in zip(in_segment, kernel.arguments, strict=False):
            value, base = signature.parameter_value(parameter, argument)
            frame.values[parameter.name], frame.bases[parameter.name] = value, base
            _promise_parameter(frame, parameter, argument)
    lowering.run()
    if in_registers:
        in_registers.join()
    kernel.blocks, kernel.text = builder.blocks, function.lines
    for item in (each for each in kernel.objects if each.space == Space.PRIVATE):
        markers = [at for base in (item.name, "") for at in frame.lifetimes.get(base, ())]
        item.may_forget = bool(markers) and _may_forget(kernel, item.name, markers)
    if reading is Reading.PROMISES and len(frame.lifetimes) > 1:
        from waveproof.specs.llvm.lower.foreign.lifetimes import note_disjoint_lives

        note_disjoint_lives(frame, blocks)
    cfg.tidy(kernel, not builder.suspects_poison, keeps_loads=reading is Reading.PROMISES)
    if kernel.callee and kernel.callee.calls:
        from waveproof.specs.llvm.lower.passing import declared

        declared.allow_for_no_return(kernel)
    if kernel.shader:
        with refusing_in(function.name, definition):
            registers.note_uses(kernel)
    vars(frame).clear()  # its parts refer back to it, which would keep them until a collection
    return kernel
