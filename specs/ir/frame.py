"""The values of one function's names and constants, and its pure instructions."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import arithmetic, constants, poison
from waveproof.specs.ir.arithmetic import Floats
from waveproof.specs.ir.builder import Builder
from waveproof.specs.ir.datatypes import Type
from waveproof.specs.ir.indices import wide_index
from waveproof.specs.ir.limits import check_object_size
from waveproof.specs.ir.memory import Memory, Place, element_address
from waveproof.specs.ir.origins import Origins
from waveproof.specs.ir.outline import Outline
from waveproof.specs.ir.program import Kernel, MemoryObject, Space
from waveproof.specs.ir.signature import space_of
from waveproof.specs.ir.syntax import Instruction, Operand
from waveproof.specs.ir.values import MOVES, Value, spread
from waveproof.specs.terms import build as T

_DIVISIONS = frozenset({"udiv", "sdiv", "urem", "srem"})
_CONTRACTING = frozenset({"contract", "fast"})


def _names_a_global(operand: Operand) -> bool:
    inner = operand.expression.operands if operand.expression else operand.elements
    return operand.text[0] == "@" or any(map(_names_a_global, inner))


class Frame:
    """`bases` names the argument, object or segment that a name in the IR points to."""

    def __init__(
        self, outline: Outline, kernel: Kernel, builder: Builder, instructions: list[Instruction]
    ) -> None:
        self.outline = outline
        self.kernel = kernel
        self.builder = builder
        self.memory = Memory(builder, kernel)
        self.instructions = instructions
        self.values: dict[str, Value] = {}
        self.poisons: dict[str, Value] = {}
        self.bases: dict[str, str] = {}
        self._literals: dict[tuple[Type, str], Value] = {}
        self._globals: dict[str, MemoryObject] = {}
        self._plain_floats = Floats(kernel.flush_f32, kernel.flush_f16_f64)

    def value(self, operand: Operand) -> Value:
        type, text, elements, expression = operand
        if text[0] == "%":
            return self.values[text]
        if text[0] == "@":
            return (self._global(text).address,)
        if expression is not None:
            return self.compute(expression, [self.value(o) for o in expression.operands])
        if text == "splat":
            return self.value(elements[0]) * type.count
        if text == "aggregate":
            return tuple(scalar for element in elements for scalar in self.value(element))
        if (type, text) not in self._literals:
            self._literals[type, text] = constants.literal(operand)
        return self._literals[type, text]

    def poison(self, operand: Operand) -> Value:
        if operand.text in self.poisons:
            return self.poisons[operand.text]
        if operand.text == "aggregate":
            return tuple(bit for element in operand.elements for bit in self.poison(element))
        return (T.const(operand.text in ("undef", "poison"), 1),) * operand.type.scalar_count

    def defined(self, operand: Operand, role: str) -> Value:
        """The value of an operand that must not be poison."""
        if self.builder.track_poison:
            self.builder.require(T.not_(poison.any_of(self.poison(operand))), f"{role} is poison")
        return self.value(operand)

    def _global(self, name: str) -> MemoryObject:
        if name in self._globals:
            return self._globals[name]
        variable = self.outline.variable(name)
        space, size, initializer = (
            space_of(variable.space),
            variable.type.size,
            variable.initializer,
        )
        if space == Space.LOCAL:
            if initializer is not None and initializer.text not in ("undef", "poison"):
                raise Unsupported(f"{name} is in LDS, which cannot have an initial value")
            new = partial(self.memory.new_object, space, size, width=32)
            self._globals[name] = (new if size else self.memory.dynamic_lds)(variable.align)
            self._globals[name].symbol = name
        elif initializer is None:
            raise Unsupported(f"the variable {name} is not defined")
        elif space == Space.PRIVATE:
            raise Unsupported(f"the global {name} is in the private address space")
        else:
            check_object_size(size)
            data = constants.initial_bytes(initializer, self._unrelocated)
            found = self._globals[name] = self.memory.new_object(
                space or Space.GLOBAL,
                size,
                variable.align,
                self.outline.parser.pointer(variable.space).width,
                writable=not variable.constant and space != Space.CONSTANT,
            )
            found.data, found.symbol = data, name
        return self._globals[name]

    def _unrelocated(self, operand: Operand) -> Value:
        if _names_a_global(operand):
            raise Unsupported("a global whose initial value holds an address is not supported")
        return self.value(operand)

    def _base(self, name: str) -> str:
        if name[0] == "@" and name in self.outline.definitions:
            try:
                return self._global(name).name
            except Unsupported:
                return ""  # Refused where it is used, with that instruction in the message.
        return self.bases.get(name, "")

    @cached_property
    def _origins(self) -> Origins:
        return Origins(self.instructions, self._base)

    def place(self, pointer: Operand, align: int, volatile: bool) -> Place:
        (address,) = self.defined(pointer, "the address")
        space, base = self._origins.of(pointer)
        address = T.resize(address, self.outline.parser.pointer(space).width)
        return Place(space_of(space), address, align, base, volatile)

    def floats(self, instruction: Instruction) -> Floats:
        if not instruction.flags and not instruction.metadata:
            return self._plain_floats
        ulps = 0.0
        if node := instruction.metadata.get("!fpmath"):
            ulps = constants.float_value(self.outline.node(node)[0])
        return self._plain_floats._replace(flags=instruction.flags, ulps=ulps)

    @cached_property
    def _fusable(self) -> dict[str, Instruction]:
        """The multiplications that may be fused into their one user."""
        uses = Counter(operand.text for i in self.instructions for operand in i.operands)
        return {
            i.result: i
            for i in self.instructions
            if i.opcode == "fmul" and i.flags & _CONTRACTING and uses[i.result] == 1
        }

    def _fused(self, instruction: Instruction, args: Sequence[Value]) -> Value | None:
        for side, operand in enumerate(instruction.operands):
            if product := self._fusable.get(operand.text):
                a, b = map(self.value, product.operands)
                c = args[1 - side]
                if instruction.opcode == "fsub" and side:
                    a = tuple(map(T.fneg, a))
                elif instruction.opcode == "fsub":
                    c = tuple(map(T.fneg, c))
                return tuple(map(partial(self._plain_floats.apply, "fmuladd"), a, b, c))
        return None

    @cached_property
    def definitions(self) -> dict[str, Instruction]:
        return {instruction.result: instruction for instruction in self.instructions}

    def _index(self, pointer: Type, index: Operand) -> Value:
        width = pointer.scalar.width
        if index.text[0] == "%" and index.type.kind == "int" and index.type.width <= width:
            return (wide_index(index, width, self.definitions, self.value),)
        return self.value(index)

    def compute(self, instruction: Instruction, args: Sequence[Value]) -> Value:
        """The value of an instruction that is no call, phi, memory access or terminator."""
        op, type = instruction.opcode, instruction.type
        if op in arithmetic.INTEGER:
            meaning = arithmetic.INTEGER["add" if "disjoint" in instruction.flags else op]
            return tuple(map(meaning, *args))
        if op in MOVES:
            return MOVES[op](instruction, args)
        if op == "icmp":
            return tuple(map(arithmetic.ICMP[instruction.word], *args))
        if op == "getelementptr":
            assert instruction.pointee is not None
            args = [args[0], *map(partial(self._index, type), instruction.operands[1:])]
            rows = zip(*(spread(arg, type.count) for arg in args), strict=True)
            return tuple([element_address(instruction.pointee, row[0], row[1:]) for row in rows])
        floats, width = self.floats(instruction), type.scalar.width
        if op in arithmetic.CONVERSIONS:
            return tuple([arithmetic.CONVERSIONS[op](floats, a, width) for a in args[0]])
        if op in ("fadd", "fsub") and instruction.flags & _CONTRACTING:
            fused = self._fused(instruction, args)
            if fused is not None:
                return fused
        if op in arithmetic.FLOAT:
            return tuple(map(partial(arithmetic.FLOAT[op], floats), *args))
        if op == "fcmp":
            return tuple(map(partial(floats.compare, arithmetic.FCMP[instruction.word]), *args))
        if op == "fneg":
            return tuple(map(T.fneg, args[0]))
        old_space = instruction.operands[0].type.scalar.space
        return tuple(self.memory.cast(a, old_space, type.scalar.space, width) for a in args[0])

    def define(
        self, instruction: Instruction, op: str, args: Sequence[Value], value: Value
    ) -> None:
        """Record the value of a pure instruction. `op` is its opcode or its intrinsic."""
        self.values[instruction.result] = value
        self.builder.computed(value)
        if not self.builder.track_poison:
            return
        if op in _DIVISIONS:
            self.defined(instruction.operands[1], "the divisor")
            for a, b in zip(*args, strict=True):
                defined = arithmetic.division_defined(op, a, b)
                self.builder.require(defined, "division by zero, or overflow in a division")
        poisons = [self.poison(operand) for operand in instruction.operands]
        self.poisons[instruction.result] = poison.of_result(
            instruction, op, self._plain_floats, args, poisons, value
        )
