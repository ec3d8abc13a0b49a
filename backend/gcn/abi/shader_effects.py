"""Code for the effects of a shader: exports, buffer accesses, interpolation and messages."""

from waveproof.backend.gcn.divergence.uniformity import Sharing
from waveproof.backend.gcn.mir.machine import RESERVED, Op, Word, copy, part, words
from waveproof.backend.gcn.schedule.delays import VECTOR_LATENCY
from waveproof.backend.gcn.select.memory.atomics import atomic_suffix
from waveproof.backend.gcn.select.values import Values
from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.gcn.abi import pal
from waveproof.specs.gcn.encoding.encode import encode, is_inline
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import M0, Constant, Instruction, Operand, Register
from waveproof.specs.gcn.timing import memory_model
from waveproof.specs.ir import shader_effects as E
from waveproof.specs.ir.program import Intrinsic
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Covers

_M0 = Register("s", M0)
_BUFFER_OFFSETS = 4096
_NO_WAIT = 7  # in the field wait_exp


def define_effect(values: Values, effect: Intrinsic) -> None:
    if effect.results:
        whole = values.function.new("v", len(effect.results))
        for root, register in zip(effect.results, words(whole), strict=True):
            (values.define_extended if root.width < 32 else values.define)(root, register)


class Effects:
    """Selects the code of a shader's effects, one after another."""

    def __init__(self, values: Values) -> None:
        self._values, self._function = values, values.function
        self._target = values.function.target
        self._ops: list[Op] = []
        self._block = 0
        self._effect = Intrinsic(number=-1, name="")
        self._args: list[Term] = []
        self._previous: list[Term] = []  # the attribute and m0 of an interpolation just before

    def select(self, effect: Intrinsic, block: int, rank: int) -> None:
        follows = block == self._block and effect.number == self._effect.number + 1
        interpolated = follows and self._effect.name.startswith("interp.")
        self._previous = self._args[:2] if interpolated else []
        self._effect, self._block, self._args = effect, block, self._values.graph.operands[effect]
        self._ops = self.waits(effect)
        kind = effect.name.partition(".")[0]
        op = {
            "export": self._export,
            "buffer": self._buffer,
            "interp": self._interpolate,
            "message": self._message,
        }[kind]()
        op.covers = (Covers(effect.number),)
        bundle = self._values.builders[block].add(self._ops, rank)
        bundle.statements = (effect,)
        bundle.latency = VECTOR_LATENCY if kind == "buffer" and op.defs else 0

    def waits(self, effect: Intrinsic) -> list[Op]:
        wait = memory_model.Wait(pal.awaited_before(effect, self._target))
        return [Op(found, 0) for found in memory_model.instructions(wait, self._target)]

    def _refusal(self, cause: str) -> Unsupported:
        return Unsupported(f"in @{self._function.name}: {self._effect.source}: {cause}")

    def _emit(self, name: str, *operands: Operand, **modifiers: int) -> Op:
        self._ops.append(self._function.op(name, *operands, **modifiers))
        return self._ops[-1]

    def _in_place(self, name: str, old: list[Term], *sources: Operand, **modifiers: int) -> Op:
        """An instruction whose first operand is both a source and the result."""
        both = self._function.new_fixed("v", len(old))
        instruction = self._function.op(name, both, *sources, **modifiers).instruction
        op = Op(instruction, 1, hidden=(both,))
        self._ops += map(copy, words(both), map(self._word, old))
        self._ops += [op, *map(copy, words(self._result()), words(both))]
        return op

    def _word(self, term: Term) -> Word:
        return self._values.word(term, 0, self._block)

    def _vector(self, *terms: Term) -> Register:
        return self._values.builders[self._block].register("v", tuple(map(self._word, terms)))

    def _scalar(self, term: Term, role: str) -> Word:
        if self._values.uniformity.seen_from(term, self._block) is Sharing.VECTOR:
            raise self._refusal(f"{role} must be the same in all lanes")
        return self._values.first_lane(self._word(term), self._block)

    def _result(self) -> Register:
        results = self._effect.results
        return part(self._values.registers[results[0]][0], 0, len(results))

    def _export(self) -> Op:
        if self._target.has(Feature.EXPORT_PRIORITY_BUG):
            raise self._refusal(f"exports need a workaround on {self._target.chip.name}")
        place, channels, flags = (term.value for term in self._args[:3])
        if flags & E.COMPRESSED & ~pal.export_flags(self._target):
            raise self._refusal(f"{self._target.chip.name} has no compressed export")
        try:
            encode(Instruction("exp", (place, *[None] * 4)), self._target)
        except Error:
            raise self._refusal(f"{self._target.chip.name} has no export target {place}") from None
        flags &= pal.export_flags(self._target)
        sources = (
            self._vector(term) if channels >> n & 1 else None
            for n, term in enumerate(self._args[3:])
        )
        return self._emit("exp", place, *sources, **_named(flags, E.EXPORT_FLAGS))

    def _buffer(self) -> Op:
        size, cache, *resource, offset, scalar_offset = self._args[:8]
        data, operation = self._args[8:], self._effect.name.removeprefix(E.BUFFER)
        modifiers = _named(cache.value & pal.cache_bits(self._target), E.CACHE_BITS)
        vector, modifiers["offset"] = self._split_offset(offset)
        modifiers["offen"] = int(vector is not None)
        builder = self._values.builders[self._block]
        shared = tuple(self._scalar(term, "the resource") for term in resource)
        added = self._scalar(scalar_offset, "the scalar offset")
        if isinstance(added, Constant) and not is_inline(added.bits, 32, False):
            added = builder.register("s", (added,))
        place, bits = (vector, builder.register("s", shared), added), 8 * size.value
        if operation == "load":
            name = f"buffer_load_{'u' if bits < 32 else 'b'}{bits}"
            op = self._emit(name, self._result(), *place, **modifiers)
        elif operation == "store":
            op = self._emit(f"buffer_store_b{bits}", self._vector(*data), *place, **modifiers)
        else:
            name = f"buffer_atomic_{atomic_suffix(operation, bits)}"
            if any(map(self._values.graph.use_count, self._effect.results)):
                return self._in_place(name, data, *place, **modifiers | {"glc": 1})
            op = self._emit(name, self._vector(*data), *place, **modifiers)
        op.early = operation == "load" and self._target.has(Feature.XNACK)
        return op

    def _split_offset(self, offset: Term) -> tuple[Register | None, int]:
        """The range check does not wrap, so a constant is split only off what is not negative."""
        if offset.op == "const" and offset.value < _BUFFER_OFFSETS:
            return None, offset.value
        base, constant = T.split_offset(offset)
        if offset.args and 0 < constant < _BUFFER_OFFSETS and self._values.known.fits(base, 31):
            return self._vector(base), constant
        return self._vector(offset), 0

    def _interpolate(self) -> Op:
        attribute, m0, own, *addend = self._args
        if self._previous[1:] != [m0]:
            self._emit("s_mov_b32", _M0, self._scalar(m0, "the value for m0"))
        name = self._effect.name
        if self._target.has(Feature.ATTRIBUTE_LOADS):
            return self._interpolate_in_registers()
        if name == E.INTERP_MOV:
            return self._emit("v_interp_mov_f32", self._result(), own.value, attribute.value)
        if name == E.INTERP_P1:
            return self._emit("v_interp_p1_f32", self._result(), self._vector(own), attribute.value)
        return self._in_place("v_interp_p2_f32", addend, self._vector(own), attribute.value)

    def _interpolate_in_registers(self) -> Op:
        function, (attribute, _, coordinate, *addend) = self._function, self._args
        if self._effect.name == E.INTERP_MOV:
            raise self._refusal(f"{self._target.chip.name} has no such instruction")
        if self._previous != self._args[:2]:
            saved = function.new_fixed("s", self._target.mask_size)
            self._emit("s_mov_b{mask}", saved, function.exec)
            self._emit("s_wqm_b{mask}", function.exec, function.exec)
            # This writes whole quads, and so lanes that wait elsewhere. It needs its own VGPR.
            function.reserved_ops.append(self._emit("lds_param_load", RESERVED, attribute.value))
            self._emit("s_mov_b{mask}", function.exec, saved)
        name, last = ("p2", self._vector(*addend)) if addend else ("p10", RESERVED)
        sources = (RESERVED, self._vector(coordinate), last)
        op = self._emit(f"v_interp_{name}_f32", self._result(), *sources, wait_exp=_NO_WAIT)
        function.reserved_ops.append(op)
        return op

    def _message(self) -> Op:
        self._emit("s_mov_b32", _M0, self._scalar(self._args[1], "the value for m0"))
        return self._emit("s_sendmsg", self._args[0].value)


def _named(bits: int, names: dict[str, int]) -> dict[str, int]:
    return {name: 1 for name, bit in names.items() if bits & bit}
