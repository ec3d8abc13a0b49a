"""Turns one function into a `Kernel`: its control flow, phis and memory instructions."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import calls, cfg, poison, shader, signature
from waveproof.specs.ir.builder import Builder
from waveproof.specs.ir.frame import Frame
from waveproof.specs.ir.memory import Place, access_fields, synchronization
from waveproof.specs.ir.outline import Function, Outline, refusal, refusing_in
from waveproof.specs.ir.program import Atomic, Fence, Kernel, Phi, Space
from waveproof.specs.ir.syntax import Instruction, Operand
from waveproof.specs.ir.values import Value, pack, unpack
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

# A switch with more targets than this is first halved by a comparison.
_LONGEST_CHAIN = 4


class _Lowering:
    """Visits blocks in reverse postorder, so that only a phi can name a value not yet seen."""

    def __init__(
        self, frame: Frame, blocks: dict[str, list[Instruction]], shader: shader.Signature | None
    ) -> None:
        self.shader = shader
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
                    self._allocate(instruction)
                elif instruction.opcode == "call" and instruction.type.kind == "pointer":
                    name = calls.intrinsic_name(instruction.word)
                    frame.bases[instruction.result] = calls.SEGMENTS.get(name, "")
            for label, instructions in self.blocks.items():
                self.label, builder.current = label, self.start[label]
                for instruction in instructions:
                    builder.source = instruction.source
                    handler = _HANDLERS.get(instruction.opcode)
                    if handler is not None:
                        handler(self, instruction)
                    else:
                        args = [frame.value(operand) for operand in instruction.operands]
                        value = frame.compute(instruction, args)
                        frame.define(instruction, instruction.opcode, args, value)
            for label, instruction, phis in self.open_phis:
                for source, scalars in self._incoming(label, instruction).items():
                    for phi, scalar in zip(phis, scalars, strict=True):
                        phi.incoming[source] = scalar
        except Unsupported as cause:
            raise refusal(frame.kernel.name, instruction.source, cause) from None

    def _allocate(self, instruction: Instruction) -> None:
        assert instruction.pointee is not None
        count = instruction.operands[0].text if instruction.operands else "1"
        if not count.isdigit():
            raise Unsupported("an alloca needs a constant size")
        memory, pointer = self.frame.memory, instruction.type
        size = max(instruction.pointee.size * int(count), 1)
        found = memory.new_object(Space.PRIVATE, size, instruction.aligns[0], 32)
        address = memory.cast(found.address, Space.PRIVATE, pointer.space, pointer.width)
        self.frame.values[instruction.result] = (address,)
        self.frame.bases[instruction.result] = found.name

    def alloca(self, instruction: Instruction) -> None:
        if self.label in self.maybe_looping:
            raise Unsupported("an alloca in a loop is not supported")

    def _with_poison(self, operand: Operand) -> Value:
        value = self.frame.value(operand)
        return value + self.frame.poison(operand) if self.builder.track_poison else value

    def _incoming(self, label: str, instruction: Instruction) -> dict[int, Value]:
        operands = dict(zip(instruction.labels, instruction.operands, strict=True))
        return {
            source: self._with_poison(operands[source_label])
            for source, source_label in self.entries[label].items()
        }

    def phi(self, instruction: Instruction) -> None:
        widths = [width for _, width in instruction.type.scalars]
        count = len(widths)
        if self.label in self.loop_headers:
            widths += [1] * count * self.builder.track_poison
            phis = [self.builder.phi(width) for width in widths]
            self.open_phis.append((self.label, instruction, phis))
            scalars = [phi.result for phi in phis]
        else:
            incoming, scalars = self._incoming(self.label, instruction), []
            for choices in zip(*incoming.values(), strict=True):
                if len(set(choices)) == 1:
                    scalars.append(choices[0])
                else:
                    phi = self.builder.phi(choices[0].width)
                    phi.incoming = dict(zip(incoming, choices, strict=True))
                    scalars.append(phi.result)
        self.frame.values[instruction.result] = tuple(scalars[:count])
        self.frame.poisons[instruction.result] = tuple(scalars[count:])

    def _edge(self, target: str) -> int:
        self.entries[target][self.builder.current] = self.label
        return self.start[target]

    def br(self, instruction: Instruction) -> None:
        if instruction.operands:
            (condition,) = self.frame.defined(instruction.operands[0], "the branch condition")
            self.builder.branch(condition, *map(self._edge, instruction.labels))
        else:
            self.builder.jump(self._edge(instruction.labels[0]))

    def switch(self, instruction: Instruction) -> None:
        (value,) = self.frame.defined(instruction.operands[0], "the switch condition")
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
        if self.shader and instruction.operands:
            self.shader.note_return(instruction.operands[0])

    def unreachable(self, instruction: Instruction) -> None:
        self.builder.blocks[self.builder.current].unreachable = True

    def _place(self, instruction: Instruction, position: int) -> Place:
        pointer = instruction.operands[position]
        return self.frame.place(pointer, instruction.aligns[0], "volatile" in instruction.flags)

    def _options(self, instruction: Instruction) -> dict[str, Any]:
        return {"nontemporal": "!nontemporal" in instruction.metadata} | synchronization(
            instruction
        )

    def load(self, instruction: Instruction) -> None:
        frame, type = self.frame, instruction.type
        frame.values[instruction.result] = ()
        if type.scalars:
            bits, poisoned = frame.memory.load(
                self._place(instruction, 0),
                type.store_size,
                "!invariant.load" in instruction.metadata,
                **self._options(instruction),
            )
            frame.values[instruction.result] = unpack(bits, type)
            if poisoned is not None:
                frame.poisons[instruction.result] = poison.from_bytes(poisoned, type)

    def store(self, instruction: Instruction) -> None:
        frame, stored = self.frame, instruction.operands[0]
        if stored.type.scalars:
            tracked = self.builder.track_poison
            frame.memory.store(
                self._place(instruction, 1),
                pack(frame.value(stored), stored.type),
                poison.to_bytes(frame.poison(stored), stored.type) if tracked else None,
                **self._options(instruction),
            )

    def atomic(self, instruction: Instruction) -> None:
        if instruction.operands[1].type.kind == "vector":
            raise Unsupported("atomic operations on vectors are not supported")
        place = self._place(instruction, 0)
        if place.space == Space.CONSTANT:
            raise Unsupported("the constant address space cannot be written")
        *expected, value = (
            self.frame.defined(operand, "an atomic operand")[0]
            for operand in instruction.operands[1:]
        )
        result = self.builder.root(value.width)
        self.builder.emit(
            Atomic(
                operation=instruction.word or "cmpxchg",
                value=value,
                expected=expected[0] if expected else None,
                result=result,
                **access_fields(place, value.width // 8),
                **synchronization(instruction),
            )
        )
        self.frame.values[instruction.result] = (result, *(T.eq(result, e) for e in expected))

    def fence(self, instruction: Instruction) -> None:
        self.builder.emit(Fence(number=0, **synchronization(instruction)))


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


def lower_kernel(outline: Outline, function: Function, track_poison: bool) -> Kernel:
    definition = f"define {function.prefix}@{function.name}"
    with refusing_in(function.name, definition):
        parameters, attributes, metadata = outline.header(function)
        in_segment = parameters if function.is_kernel else []
        kernel = signature.describe(outline, function.name, in_segment, attributes, metadata)
    parsed = outline.blocks(function, parameters)
    order = cfg.reverse_postorder(next(iter(parsed)), lambda label: parsed[label][-1].labels)
    blocks = {label: parsed[label] for label in order}
    builder = Builder(track_poison)
    frame = Frame(outline, kernel, builder, [i for block in blocks.values() for i in block])
    with refusing_in(function.name, definition):
        in_registers = None if function.is_kernel else shader.Signature(function, frame)
        if in_registers:
            in_registers.arguments(parameters)
        for parameter, argument in zip(in_segment, kernel.arguments, strict=True):
            value, base = signature.parameter_value(parameter, argument)
            frame.values[parameter.name], frame.bases[parameter.name] = value, base
    _Lowering(frame, blocks, in_registers).run()
    if in_registers:
        in_registers.join()
    kernel.blocks, kernel.text = builder.blocks, function.lines
    cfg.tidy(kernel, assume_defined=not track_poison)
    if in_registers:
        with refusing_in(function.name, definition):
            shader.note_uses(kernel)
    return kernel
