"""Joins two f32 operations into one packed instruction, after selection.

Two are joined if each of their sources lies in one **pair** of registers for both. The words of a
pair are ready at the same time, so neither operation can depend on the other.
"""

from typing import NamedTuple

from waveproof.backend.gcn.mir.machine import COPY, Bundle, Op, Word, copy, part, words
from waveproof.backend.gcn.select.builder import Builder
from waveproof.backend.gcn.select.values import Values
from waveproof.specs.gcn.encoding.encode import is_inline
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.instruction import Constant, Register

# The packed instruction, and a bit for each source that it must negate.
_PACKED = {
    "v_add_f32": ("v_pk_add_f32", 0),
    "v_sub_f32": ("v_pk_add_f32", 2),
    "v_subrev_f32": ("v_pk_add_f32", 1),
    "v_mul_f32": ("v_pk_mul_f32", 0),
    "v_fma_f32": ("v_pk_fma_f32", 0),
}

_Pair = tuple[Word, ...]


class _PackedSource(NamedTuple):
    pair: _Pair
    half: int
    negated: int


class _PackedHalf(NamedTuple):
    bundle: Bundle
    sources: list[_PackedSource]


def pack_floats(values: Values) -> None:
    if opcodes.lookup("v_pk_fma_f32", values.function.target) is None:
        return
    packer = _Packer(values)
    for builder in values.builders.values():
        packer.pack(builder)


def _can_pack(op: Op) -> bool:
    instruction = op.instruction
    constants = (each for each in instruction.operands if isinstance(each, Constant))
    return (
        instruction.name in _PACKED
        and instruction.modifiers.keys() <= {"neg"}
        and all(is_inline(each.bits, 32, True) for each in constants)
    )


def _writers_first(bundles: list[Bundle]) -> list[Bundle]:
    writer = {bundle.ops[0].defs[0]: bundle for bundle in bundles}
    ordered: dict[Bundle, None] = {}
    stack = sorted(bundles, key=lambda bundle: -(bundle.rank or 0))
    while stack:
        needs = [writer[unit] for unit in stack[-1].ops[0].uses if unit in writer]
        if waiting := [need for need in needs if need not in ordered]:
            stack += waiting
        else:
            ordered[stack.pop()] = None
    return list(ordered)


class _Packer:
    def __init__(self, values: Values) -> None:
        self._function = values.function
        self._places: dict[Word, tuple[_Pair, int]] = {}

    def pack(self, builder: Builder) -> None:
        block = builder.block
        bundles = [each for each in block.bundles if len(each.ops) == 1 and _can_pack(each.ops[0])]
        self._pair_phis(block.opening, {unit for each in bundles for unit in each.ops[0].uses})
        waiting: dict[tuple[str, tuple[_Pair, ...]], _PackedHalf] = {}
        for bundle in _writers_first(bundles):
            name, sources = self._describe(bundle.ops[0])
            key = name, tuple(source.pair for source in sources)
            if key in waiting:
                self._join(builder, name, [waiting.pop(key), _PackedHalf(bundle, sources)])
            else:
                waiting[key] = _PackedHalf(bundle, sources)
        block.bundles[:] = [bundle for bundle in block.bundles if bundle.ops or bundle.statements]

    def _pair_phis(self, opening: list[Op], used: set[int]) -> None:
        """The phis of a vector's elements follow each other, and the allocator can join them."""
        units = [op.defs[0] for op in opening if op.instruction.name == COPY and op.defs]
        phis = [self._function.tuple_of[unit] for unit in units if unit in used]
        singles = [phi for phi in phis if (phi.file, phi.size) == ("v", 1)]
        for pair in zip(singles[::2], singles[1::2], strict=False):
            self._places |= {word: (pair, half) for half, word in enumerate(pair)}

    def _place(self, word: Word) -> tuple[_Pair, int]:
        """A word with no neighbour makes a pair with itself."""
        if isinstance(word, Register) and word not in self._places:
            whole, half = self._function.tuple_of[word.first], word.first % 2
            if whole.size > 1 and word.first - half + 2 <= whole.first + whole.size:
                return words(part(word, -half, 2)), half
        return self._places.get(word, ((word, word), 0))

    def _describe(self, op: Op) -> tuple[str, list[_PackedSource]]:
        name, negated = _PACKED[op.instruction.name]
        negated ^= op.instruction.modifiers.get("neg", 0)
        sources = []
        for at, word in enumerate(op.instruction.operands[1:]):
            assert isinstance(word, Register | Constant)
            sources.append(_PackedSource(*self._place(word), negated >> at & 1))
        sources[:2] = sorted(sources[:2], key=lambda source: str(source.pair))  # these commute
        return name, sources

    def _join(self, builder: Builder, name: str, halves: list[_PackedHalf]) -> None:
        function = self._function
        low, high = sorted(halves, key=lambda each: [source.half for source in each.sources])
        modifiers = {}
        for select, negate, each in (("op_sel", "neg_lo", low), ("op_sel_hi", "neg_hi", high)):
            modifiers[select] = sum(source.half << at for at, source in enumerate(each.sources))
            modifiers[negate] = sum(source.negated << at for at, source in enumerate(each.sources))
        operands = [
            pair[0] if isinstance(pair[0], Constant) else builder.register(pair[0].file, pair)
            for pair, _, _ in low.sources
        ]
        result = function.new("v", 2)
        ops = [function.op(name, result, *operands, **modifiers)]
        for half, (word, each) in enumerate(zip(words(result), (low, high), strict=True)):
            single = Register("v", each.bundle.ops[0].defs[0])
            function.meaning[word.first] = function.meaning.get(single.first, [])
            self._places[single] = words(result), half
            ops.append(copy(single, word))
        low.bundle.ops, high.bundle.ops = ops, []
