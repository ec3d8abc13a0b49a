"""Joins two f32 operations into one packed instruction, after selection.

Two are joined if each of their sources lies in one **pair** of registers for both. A word that has
no pair yet gets its partner from the first such join, and the allocator then puts the two together.
Only operations at one depth of the block's dependences are joined, so no cycle can arise.
"""

from collections import Counter
from typing import NamedTuple

from waveproof.backend.gcn.mir.machine import (
    COPY,
    Bundle,
    MachineBlock,
    Op,
    Word,
    copy,
    part,
    words,
)
from waveproof.backend.gcn.schedule.dependences import dependence_graph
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

_NEIGHBOURS = 4  # among which a partner is sought
_USES_OF_A_LITERAL = 6  # that pay for its pair of SGPRs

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


def _can_pack(bundle: Bundle) -> bool:
    if len(bundle.ops) != 1:
        return False
    instruction = bundle.ops[0].instruction
    return instruction.name in _PACKED and instruction.modifiers.keys() <= {"neg"}


def _literals(op: Op) -> list[Constant]:
    constants = (each for each in op.instruction.operands if isinstance(each, Constant))
    return [each for each in constants if not is_inline(each.bits, 32, True)]


def _operand(builder: Builder, pair: _Pair) -> Word:
    first = pair[0]
    if isinstance(first, Register):
        return builder.register(first.file, pair)
    return first if is_inline(first.bits, 32, True) else builder.register("s", pair)


def _depths(block: MachineBlock) -> dict[Bundle, int]:
    """In an order that has writers first."""
    depths: dict[Bundle, int] = {}
    for node in dependence_graph(block):
        depths[node.bundle] = 1 + max([depths[need.bundle] for need in node.needs], default=0)
    return depths


class _Packer:
    def __init__(self, values: Values) -> None:
        self._function = function = values.function
        self._places: dict[Word, tuple[_Pair, int]] = {}
        # Where each word is copied into a tuple, which then decides its partner.
        self._tuple_units = {
            op.uses[0]: op.defs[0]
            for block in function.blocks
            for op in block.all_ops()
            if op.instruction.name == COPY and op.uses and function.tuple_of[op.defs[0]].size > 1
        }

    def pack(self, builder: Builder) -> None:
        block = builder.block
        if sum(map(_can_pack, block.bundles)) < 2:
            return
        depths = {each: depth for each, depth in _depths(block).items() if _can_pack(each)}
        literals = Counter(each for bundle in depths for each in _literals(bundle.ops[0]))
        self._pair_phis(block.opening, {unit for each in depths for unit in each.ops[0].uses})
        waiting: dict[tuple[str, int], list[Bundle]] = {}
        for bundle in sorted(depths, key=depths.__getitem__):
            if all(literals[each] >= _USES_OF_A_LITERAL for each in _literals(bundle.ops[0])):
                name, _ = _PACKED[bundle.ops[0].instruction.name]
                waiting.setdefault((name, depths[bundle]), []).append(bundle)
        for (name, _), bundles in waiting.items():
            self._join_all(builder, name, bundles)
        block.bundles[:] = [bundle for bundle in block.bundles if bundle.ops or bundle.statements]

    def _join_all(self, builder: Builder, name: str, bundles: list[Bundle]) -> None:
        """First those whose sources are in pairs already, and then neighbours in source order."""
        by_pairs: dict[tuple[_Pair, ...], Bundle] = {}
        for bundle in bundles:
            key = tuple(source.pair for source in self._describe(bundle))
            if key in by_pairs:
                self._join(builder, name, by_pairs.pop(key), bundle)
            else:
                by_pairs[key] = bundle
        recent: list[Bundle] = []
        for bundle in by_pairs.values():
            partner = next((each for each in recent if self._make_pairs(each, bundle)), None)
            if partner is None:
                recent = [*recent[1 - _NEIGHBOURS :], bundle]
            else:
                recent.remove(partner)
                self._join(builder, name, partner, bundle)

    def _make_pairs(self, first: Bundle, second: Bundle) -> bool:
        """Give the sources the partners that a join needs, if that takes no move."""
        if not self._suits_tuples(first.ops[0].defs[0], second.ops[0].defs[0]):
            return False
        ours, theirs = self._describe(first), self._describe(second)
        ways = []
        for order in (theirs, [theirs[1], theirs[0], *theirs[2:]]):
            wanted = {
                (a.pair[0], b.pair[0]): (a.pair, b.pair)
                for a, b in zip(ours, order, strict=True)
                if a.pair != b.pair
            }
            members = [word for pair in wanted for word in pair]
            if len(set(members)) == len(members) and all(
                self._may_pair(*p) for p in wanted.values()
            ):
                ways.append(list(wanted))
        for pair in min(ways, key=len, default=[]):
            self._places |= {word: (pair, half) for half, word in enumerate(pair)}
        return bool(ways)

    def _may_pair(self, first: _Pair, second: _Pair) -> bool:
        """Whether both are lone VGPRs that may lie anywhere."""
        function, units = self._function, []
        for word, neighbour in (first, second):
            if word != neighbour or not isinstance(word, Register) or word.file != "v":
                return False
            if function.tuple_of[word.first].size > 1 or word.first in function.pinned:
                return False
            units.append(word.first)
        return self._suits_tuples(*units)

    def _suits_tuples(self, low: int, high: int) -> bool:
        first, second = self._tuple_units.get(low), self._tuple_units.get(high)
        if first is None or second is None:
            return first == second
        return first % 2 == 0 and second == first + 1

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

    def _describe(self, bundle: Bundle) -> list[_PackedSource]:
        instruction = bundle.ops[0].instruction
        negated = _PACKED[instruction.name][1] ^ instruction.modifiers.get("neg", 0)
        sources = []
        for at, word in enumerate(instruction.operands[1:]):
            assert isinstance(word, Register | Constant)
            sources.append(_PackedSource(*self._place(word), negated >> at & 1))
        sources[:2] = sorted(sources[:2], key=lambda source: str(source.pair))  # these commute
        return sources

    def _join(self, builder: Builder, name: str, *bundles: Bundle) -> None:
        function = self._function
        halves = (_PackedHalf(bundle, self._describe(bundle)) for bundle in bundles)
        low, high = sorted(halves, key=lambda each: [source.half for source in each.sources])
        modifiers = {}
        for select, negate, each in (("op_sel", "neg_lo", low), ("op_sel_hi", "neg_hi", high)):
            modifiers[select] = sum(source.half << at for at, source in enumerate(each.sources))
            modifiers[negate] = sum(source.negated << at for at, source in enumerate(each.sources))
        operands = [_operand(builder, source.pair) for source in low.sources]
        result = function.new("v", 2)
        ops = [function.op(name, result, *operands, **modifiers)]
        for half, (word, each) in enumerate(zip(words(result), (low, high), strict=True)):
            single = Register("v", each.bundle.ops[0].defs[0])
            function.meaning[word.first] = function.meaning.get(single.first, [])
            self._places[single] = words(result), half
            ops.append(copy(single, word))
        low.bundle.ops, high.bundle.ops = ops, []
