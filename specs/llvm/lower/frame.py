"""The values of one function's names and constants, and its pure instructions."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import arithmetic, bfloat, inputs
from waveproof.specs.ir.arithmetic import Floats, Value
from waveproof.specs.ir.builder import Builder, Reading
from waveproof.specs.ir.contraction import Products
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.program import Kernel, Space
from waveproof.specs.llvm.datatypes import FAT_POINTER_BITS, Type, widened
from waveproof.specs.llvm.lower import constants, poison, promises
from waveproof.specs.llvm.lower.indices import wide_index
from waveproof.specs.llvm.lower.memory import Memory, Place, buffer_place, element_address
from waveproof.specs.llvm.lower.origins import Origins
from waveproof.specs.llvm.lower.signature import space_of
from waveproof.specs.llvm.lower.values import MOVES, as_float, spread
from waveproof.specs.llvm.lower.variables import Variables
from waveproof.specs.llvm.outline import Outline
from waveproof.specs.llvm.syntax import Attributes, Instruction, Operand, words
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.operations import CHOOSES, FAST

_DIVISIONS = frozenset({"udiv", "sdiv", "urem", "srem"})
_CONTRACTING = frozenset({"contract", "fast"})
# With all of these, an operation may be computed as on real numbers.
_FAST = frozenset({"reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"})
_RELAXABLE = frozenset({"fadd", "fsub", "fmul", "fdiv", "fcmp"})
_NO_SPECIALS = frozenset({"nnan", "ninf", "fast"})
_REARRANGING = MOVES.keys() - {"bitcast", "freeze"}
_VALUE_KINDS = words("!range !nonnull !align !noundef !dereferenceable !dereferenceable_or_null")
_UNLIKE_FLOAT = "denormal mode for bfloat, which differs from that for float,"
BUFFER_SIZE = T.var(
    "buffer.size", 32
)  # the least, in a launch that is made up for a counterexample


def is_fast(instruction: Instruction) -> bool:
    return "fast" in instruction.flags or instruction.flags >= _FAST


def marked(term: Term, bit: int) -> Term:
    return T.make(term.op, term.width, term.args, term.value | bit)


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
        self._undefs: dict[str, Value] = {}
        self.bases: dict[str, str] = {}
        # By base: the block of each lifetime marker, and how many statements precede it there.
        self.lifetimes: dict[str, list[tuple[int, int]]] = {}
        self.signal: tuple[int, int] | None = None  # the same for a barrier's, until its wait
        self.with_second_forms: Callable[[Instruction, str, Sequence[Value], Value], Value] | None
        self.with_second_forms = None
        self._literals: dict[tuple[Type, str], Value] = {}
        self.variables = Variables(outline, self.memory, self.value)
        self._fused_products: dict[Instruction, Instruction] = {}
        self._products = Products()
        self._plain_floats = Floats(kernel.flush_f32, kernel.flush_f16_f64)

    def value(self, operand: Operand) -> Value:
        type, text, elements, expression = operand
        if text[0] == "%":
            return self.values[text]
        if text[0] == "@":
            return (self.variables.named(text).address,)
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
        is_poison = operand.text == "poison"
        if self.builder.suspects_poison:
            inner = operand.expression.operands if operand.expression else operand.elements
            is_poison |= operand.text == "undef" or any(T.TRUE in self.poison(o) for o in inner)
        return (T.const(is_poison, 1),) * operand.type.scalar_count

    def arbitrary(self, operand: Operand) -> Value:
        """For each scalar, whether it is poison, or an `undef` that has only been moved."""
        return tuple(map(T.or_, self.poison(operand), self._undefined(operand)))

    def arbitrary_bytes(self, stored: Operand) -> Term:
        """A bit for each byte of a store, set if no scalar that has a part of it is defined."""
        return poison.whole_bytes(self.arbitrary(stored), stored.type)

    def _undefined(self, operand: Operand) -> Value:
        if operand.text == "aggregate":
            return tuple(bit for element in operand.elements for bit in self._undefined(element))
        whole = (T.const(operand.text == "undef", 1),) * operand.type.scalar_count
        return self._undefs.get(operand.text, whole)

    def _follow_undef(self, instruction: Instruction, args: Sequence[Value]) -> None:
        op = instruction.opcode
        if op in _REARRANGING:
            parts = list(map(self._undefined, instruction.operands))
            if not op.endswith("value"):
                steering = 0 if op == "select" else -1
                parts[steering] = args[steering]
            self._undefs[instruction.result] = MOVES[op](instruction, parts)

    def defined(self, operand: Operand, role: str, *, is_certain: bool = False) -> Value:
        """The value of an operand that must not be poison. See `Builder.require`."""
        if self.builder.track_poison:
            is_defined = T.not_(poison.any_of(self.poison(operand)))
            self.builder.require(is_defined, f"{role} is poison", is_certain=is_certain)
        return self.value(operand)

    def promised(self, operand: Operand, made: promises.Promises) -> Value:
        """The poison of an operand of which attributes or metadata promise something."""
        bits = self.poison(operand)
        if not made or not self.builder.suspects_poison:
            return bits
        pairs = zip(
            bits, (as_float(each, operand.type) for each in self.value(operand)), strict=True
        )
        bits = tuple(poison.any_of((bit, *promises.broken(made, scalar))) for bit, scalar in pairs)
        if "noundef" in made:
            self.builder.require(T.not_(poison.any_of(bits)), "a noundef value is poison")
        for size in (*made.get("dereferenceable", ()), *made.get("dereferenceable_or_null", ())):
            if self.builder.reading is Reading.STRICT:
                fits = T.ult(T.const(min(int(size), 1 << 31), 32), BUFFER_SIZE)
                is_buffer = T.const(operand.text in self.bases, 1)
                self.builder.require(
                    T.and_(fits, is_buffer), "a pointer may not be dereferenceable"
                )
        return bits

    def promise(self, name: str, type: Type, made: promises.Promises) -> None:
        """Make poison of the value of this name, where it breaks what is promised of it."""
        if made and self.builder.suspects_poison and type.scalars:
            self.poisons[name] = self.promised(Operand(type, name), made)

    def promise_result(self, instruction: Instruction) -> None:
        if self.builder.suspects_poison:
            nodes = instruction.metadata
            made = {
                kind[1:]: self.outline.node(nodes[kind]) for kind in nodes.keys() & _VALUE_KINDS
            }
            made |= instruction.attributes[0] if instruction.attributes else {}
            self.promise(instruction.result, instruction.type, made)

    def _base(self, name: str) -> str:
        if name[0] == "@" and name in self.outline.definitions:
            try:
                return self.variables.named(name).name
            except Unsupported:
                return ""  # Refused where it is used, with that instruction in the message.
        return self.bases.get(name, "")

    @cached_property
    def origins(self) -> Origins:
        """On R600 the base tells which memory a constant is fetched from."""
        return Origins(self.instructions, self._base, [Space.CONSTANT] * self.outline.is_r600)

    def place(self, pointer: Operand, align: int, volatile: bool, *, is_certain: bool) -> Place:
        """An access `is_certain` to happen unless it is a copy, whose length may be zero."""
        (address,) = self.defined(pointer, "the address", is_certain=is_certain)
        space, base = self.origins.of(pointer)
        if address.width == FAT_POINTER_BITS and not self.kernel.shader:
            resource, offset = T.extract(address, 32, 128), T.extract(address, 0, 32)
            place = buffer_place(resource, offset, align, base, T.const(0, 32))
            return place._replace(volatile=volatile)
        if address.width > 64:
            raise Unsupported(f"address space {space} cannot be accessed here")
        address = T.resize(address, self.outline.parser.pointer(space).width)
        return Place(space_of(space), address, align, base, volatile)

    def narrowed(self, place: Place) -> Place:
        """A host can only give a kernel an address of global memory, though its type be flat."""
        is_global = place.space == Space.FLAT and place.base in self.kernel.flat_arguments
        return place._replace(space=Space.GLOBAL) if is_global else place

    def saturate(self) -> None:
        """From here on. Other code may then saturate a `half` too, so no counterexample counts."""
        self._plain_floats = self._plain_floats._replace(saturates=True)
        self.kernel.saturates = True
        self.kernel.opaque += ("the mode FP16_OVFL",)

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
                fused = tuple(map(partial(self._plain_floats.apply, "fmuladd"), a, b, c))
                self._fused_products[instruction] = product
                return fused
        return None

    @cached_property
    def definitions(self) -> dict[str, Instruction]:
        return {instruction.result: instruction for instruction in self.instructions}

    def _index(self, pointer: Type, index: Operand) -> Value:
        width = 32 if pointer.scalar.width == FAT_POINTER_BITS else pointer.scalar.width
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
        if op != "fneg" and instruction.has_bfloat:
            return self.on_bfloats(instruction, op, args, self.compute)
        floats, width = self.floats(instruction), type.scalar.width
        if op in arithmetic.CONVERSIONS:
            return tuple([arithmetic.CONVERSIONS[op](floats, a, width) for a in args[0]])
        if op in ("fadd", "fsub") and instruction.flags & _CONTRACTING:
            if self.builder.reading is Reading.PROMISES and not is_fast(instruction):
                return tuple(map(partial(self._products.add_up, floats, op), *args))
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

    def computes_on_bfloat(self) -> None:
        """That happens in the mode of `float`, which is right only if `bfloat` has the same."""
        if self._plain_floats.flush_f32 != self._plain_floats.flush_f16_f64:
            self.kernel.unknown = (*dict.fromkeys((*self.kernel.unknown, _UNLIKE_FLOAT)),)

    def on_bfloats(
        self,
        instruction: Instruction,
        op: str,
        args: Sequence[Value],
        on_floats: Callable[[Instruction, Sequence[Value]], Value],
    ) -> Value:
        """The value of arithmetic that takes or gives `bfloat`, given its meaning for `float`."""
        floats, type, first = self._plain_floats, instruction.type, instruction.operands[0].type
        is_cast = op in ("fpext", "fptrunc") and 32 in (type.scalar.width, first.scalar.width)
        if not (is_cast and floats.flush_f32):
            self.computes_on_bfloat()
        if is_cast:
            flushes = floats.flush_f16_f64 if op == "fpext" else floats.flush_f32
            scalars = [as_float(each, first) for each in args[0]]
            # As a float operation it shows where a NaN or a subnormal leaves the result open.
            if flushes or self.builder.reading is Reading.STRICT:
                scalars = [floats.apply("fcanonicalize", each) for each in scalars]
            return tuple(scalars if op == "fpext" else map(bfloat.narrow, scalars))
        if op in bfloat.ROUNDED_APART:
            return tuple(map(partial(bfloat.ROUNDED_APART[op], floats), *args))
        operands = [each._replace(type=widened(each.type)) for each in instruction.operands]
        flags = instruction.flags - _CONTRACTING
        value = on_floats(
            replace(instruction, type=widened(type), operands=operands, flags=flags),
            [
                tuple(as_float(scalar, operand.type) for scalar in arg)
                for arg, operand in zip(args, instruction.operands, strict=True)
            ],
        )
        pairs = zip(value, type.scalars, strict=True)
        return tuple(each if each.width == w else bfloat.narrow(each) for each, (_, w) in pairs)

    def define(
        self, instruction: Instruction, op: str, args: Sequence[Value], value: Value
    ) -> None:
        """Record the value of a pure instruction. `op` is its opcode or its intrinsic."""
        if self.builder.reading is Reading.PROMISES and is_fast(instruction):
            value = self._with_permission(instruction, op, args, value)
        if self.with_second_forms:
            value = self.with_second_forms(instruction, op, args, value)
        self.values[instruction.result] = value
        self.builder.computed(value)
        if not self.builder.track_poison:
            return
        if self.builder.reading is Reading.PROMISES:
            self._follow_undef(instruction, args)
        if op not in MOVES and op != "fneg":
            self._products.note(value, op == "fmul" and "contract" in instruction.flags)
        if op in _DIVISIONS:
            self.defined(instruction.operands[1], "the divisor", is_certain=True)
            for a, b in zip(*args, strict=True):
                reason = "division by zero, or overflow in a division"
                self.builder.require(arithmetic.division_defined(op, a, b), reason, is_certain=True)
        self.poisons[instruction.result] = self._poison_of(instruction, op, args, value)

    def _with_permission(
        self, instruction: Instruction, op: str, args: Sequence[Value], value: Value
    ) -> Value:
        """Marks the operation that carries the fast-math flags, and no other."""
        if instruction.has_bfloat:
            return value
        if op == "select" and instruction.type.scalar.kind == "float":
            tests = (
                marked(t, CHOOSES) if t.op == "fcmp" and t.value & FAST else t for t in args[0]
            )
            return MOVES[op](instruction, [tuple(tests), *args[1:]])
        relaxes = INTRINSICS[op].relaxes if instruction.opcode == "call" else op in _RELAXABLE
        if relaxes and is_fast(self._fused_products.get(instruction, instruction)):
            return tuple(marked(term, FAST) if term.args else term for term in value)
        return value

    def _poison_of(
        self, instruction: Instruction, op: str, args: Sequence[Value], value: Value
    ) -> Value:
        reading, is_call = self.builder.reading, instruction.opcode == "call"
        if reading is Reading.PROMISES and is_call and not INTRINSICS[op].poisons:
            return (T.FALSE,) * len(value)
        made: Sequence[Attributes] = instruction.attributes[1:] or [{}] * len(args)
        poisons = list(map(self.promised, instruction.operands, made))
        if reading is Reading.PROMISES and op in _RELAXABLE and instruction.flags & _NO_SPECIALS:
            poisons = list(map(self.arbitrary, instruction.operands))  # `undef` may be a NaN
        if reading is Reading.STRICT and op == "freeze":
            return poisons[0]
        bits = poison.of_result(instruction, op, self._plain_floats, args, poisons, value)
        if reading is Reading.STRICT:
            from waveproof.specs.llvm.lower import latitude  # no proof trusts it

            context = self.definitions, bool(self.kernel.opaque)
            bits = tuple(
                map(T.or_, bits, latitude.of_result(instruction, op, args, value, *context))
            )
        if reading is Reading.STRICT and instruction.pointee is not None:
            if value[0].width == FAT_POINTER_BITS:  # what its flags promise is not followed
                return (T.TRUE,) * len(value) if instruction.flags else bits
            rows = zip(*(spread(arg, len(value)) for arg in args), strict=True)
            wraps = (
                promises.address_wraps(instruction.pointee, instruction.flags, r) for r in rows
            )
            bits = tuple(map(T.or_, bits, map(poison.any_of, wraps)))
            if "inbounds" in instruction.flags and instruction.type.kind == "pointer":
                return (T.or_(bits[0], self._leaves_base(instruction.operands[0], value[0])),)
        return bits

    def _leaves_base(self, pointer: Operand, address: Term) -> Term:
        """Whether an address lies outside the object or the buffer that `pointer` is based on."""
        base = self.origins.of(pointer).base
        extents = {
            item.name: (item.address, T.const(item.size, 32))
            for item in self.kernel.objects
            if item.size
        }
        for argument in (a for a in self.kernel.arguments if a.space not in (None, Space.LOCAL)):
            start = inputs.segment_bytes("kernarg", argument.offset, argument.size)
            extents[argument.name] = start, BUFFER_SIZE
        if base not in extents:
            return T.FALSE
        start, size = extents[base]
        return T.ult(T.zext(size, start.width), T.sub(T.resize(address, start.width), start))
