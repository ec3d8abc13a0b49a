"""Addresses: the part that an instruction's offset field takes, and the registers for the rest."""

from typing import NamedTuple

from waveproof.backend.gcn.banks.needs import scalar_plus_word
from waveproof.backend.gcn.select.values import Values, constant
from waveproof.specs.expansions.buffers import SCALAR_WORDS
from waveproof.specs.gcn.encoding.encode import is_inline
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import NULL, Constant, Operand, Register
from waveproof.specs.ir.program import Access, Space
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.known_bits import KnownBits


class Address(NamedTuple):
    base: Term
    offset: int
    align: int


def offset_range(space: Space, target: Target) -> range:
    limit = 1 << (target.chip.offset_bits - 1)
    if space == Space.LOCAL:
        return range(1 << 16)
    if space == Space.BUFFER:
        return range(1 << 12)
    if space == Space.FLAT:
        return range(1)  # the register alone decides which memory an access goes to
    return range(-limit if space in (Space.GLOBAL, Space.CONSTANT) else 0, limit)


def split_address(access: Access, address: Term, target: Target, known: KnownBits) -> Address:
    """Neighbouring accesses get the same base where they can."""
    base, offset = T.split_offset(address)
    zeros = known.of(address)[0]
    align = max(access.align, ~zeros & (zeros + 1))
    # A base in scratch memory or in a buffer is unsigned.
    unsigned = access.space not in (Space.PRIVATE, Space.BUFFER) or known.fits(base, 31)
    if access.space == Space.FLAT or not unsigned or (access.buffer and offset < 0):
        return Address(address, 0, align)
    allowed = offset_range(access.space, target)
    if offset not in allowed or offset + access.size - 1 not in allowed:
        window = allowed.stop // 2
        kept = offset % window if offset >= 0 or allowed.start else 0
        return Address(T.add(base, offset - kept), kept, align)
    return Address(base, offset, align)


def global_operands(values: Values, base: Term, block: int) -> tuple[Register, Register | None]:
    builder = values.builders[block]
    if values.banks.is_scalar(base, block):
        return builder.register("v", constant(0)), builder.register("s", values.of(base, block))
    if found := scalar_plus_word(values.banks, values.known, base, block):
        pointer, index = found
        return (
            builder.register("v", (values.word(index, 0, block),)),
            builder.register("s", values.of(pointer, block)),
        )
    return builder.register("v", values.of(base, block)), None


def scalar_operands(values: Values, base: Term, block: int) -> tuple[Register, Register | None]:
    builder = values.builders[block]
    found = scalar_plus_word(values.banks, values.known, base, block)
    # The chip drops the two low bits of each part, so both must be aligned.
    if found and values.known.of(found[1])[0] & 3 == 3:
        pointer, index = found
        return (
            builder.register("s", values.of(pointer, block)),
            builder.register("s", (values.word(index, 0, block),)),
        )
    return builder.register("s", values.of(base, block)), None


def scratch_operands(
    values: Values, base: Term, block: int
) -> tuple[Register | None, Register | None]:
    builder = values.builders[block]
    if base is T.const(0, 32) and values.function.target.has(Feature.SCRATCH_WITHOUT_ADDRESS):
        return None, None
    if values.banks.is_scalar(base, block):
        return None, builder.register("s", values.of(base, block))
    return builder.register("v", values.of(base, block)), None


def _scalar_offset(values: Values, offset: Constant, block: int) -> Register | Constant:
    load = opcodes.lookup("buffer_load_b32", values.function.target)
    if load and "c" in load.operands[-1].accepts and is_inline(offset.bits, 32, False):
        return offset
    return values.builders[block].register("s", (offset,)) if offset.bits else Register("s", NULL)


def buffer_operands(
    values: Values, base: Term, buffer: list[Term], block: int
) -> tuple[list[Operand], dict[str, int]]:
    """The address, the resource and the scalar offset, and which parts the address has."""
    builder = values.builders[block]
    *resource, added = (
        values.first_lane(values.word(term, 0, block), block) for term in buffer[:SCALAR_WORDS]
    )
    if isinstance(added, Constant):
        added = _scalar_offset(values, added, block)
    has_offset = base is not T.const(0, 32)
    parts = tuple(
        values.word(term, 0, block) for term in buffer[SCALAR_WORDS:] + [base] * has_offset
    )
    vector = builder.register("v", parts) if parts else None
    modifiers = {"idxen": len(buffer) - SCALAR_WORDS, "offen": int(has_offset)}
    return [vector, builder.register("s", tuple(resource)), added], modifiers
