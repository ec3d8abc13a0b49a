"""How values are split into the words of registers, for shaders and for plain functions."""

from collections.abc import Container, Iterator

from waveproof.specs.ir.arithmetic import Value
from waveproof.specs.ir.builder import Builder
from waveproof.specs.llvm.datatypes import FAT_POINTER_BITS, Type
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def split_words(bits: Term) -> list[Term]:
    return [T.extract(bits, low, min(32, bits.width - low)) for low in range(0, bits.width, 32)]


def leaves(type: Type) -> list[Type]:
    """The scalars and vectors of an aggregate. Each starts a register of its own."""
    if not type.scalars:
        return []
    if type.kind not in ("struct", "array"):
        return [type]
    return [leaf for member in type.members * type.count for leaf in leaves(member)]


def is_split_otherwise(type: Type) -> bool:
    """LLVM puts a fat pointer's offset last, and cuts some vectors up across their elements."""
    for leaf in leaves(type):
        width = leaf.scalar.width
        if leaf.scalar.kind == "pointer" and width >= FAT_POINTER_BITS:
            return True
        if leaf.kind == "vector" and width > 32 and width % 32:
            return True
    return False


def _per_register(leaf: Type) -> int:
    """How many elements go together. Only 16-bit ones share a register."""
    return 2 if leaf.scalar.width == 16 else 1


def word_count(leaf: Type) -> int:
    return -(-leaf.count // _per_register(leaf)) * -(-leaf.scalar.width // 32)


def own_bits(leaf: Type, attributes: Container[str]) -> list[int]:
    """For each word, the low bits from which the rest is extended: all, unless that is asked."""
    is_extended = leaf.kind == "int" and ("zeroext" in attributes or "signext" in attributes)
    return [*[32] * (word_count(leaf) - 1), (is_extended and leaf.width % 32) or 32]


def extended(word: Term, width: int, is_signed: bool) -> Term:
    return T.resize(T.extract(word, 0, width), 32, is_signed)


def from_words(leaf: Type, words: tuple[Term, ...]) -> Value:
    width = leaf.scalar.width
    stride, bits = 32 * -(-width // 32) // _per_register(leaf), T.concat(*words)
    return tuple(T.extract(bits, n * stride, width) for n in range(leaf.count))


def to_words(type: Type, value: Value) -> Iterator[tuple[Type, Term]]:
    """Each word with its leaf. A word is as wide as the bits that the value has in it."""
    for leaf in leaves(type):
        own, value, together = value[: leaf.count], value[leaf.count :], _per_register(leaf)
        for at in range(0, leaf.count, together):
            yield from ((leaf, word) for word in split_words(T.concat(*own[at : at + together])))


def join_returns(builder: Builder, returns: dict[int, list[Term]]) -> list[Term]:
    """Lead these blocks to a new one, which becomes current. Gives the words that arrive there."""
    last = builder.new_block("%return")
    for number in returns:
        builder.blocks[number].successors = (last,)
    builder.current, builder.source, words = last, "ret", []
    for choices in zip(*returns.values(), strict=True):
        phi = builder.phi(choices[0].width)
        phi.incoming = dict(zip(returns, choices, strict=True))
        words.append(phi.result)
    return words
