"""Layouts of image instructions, whose operand sizes follow from the name and the modifiers."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from waveproof.specs.gcn.encoding import formats as F
from waveproof.specs.gcn.encoding.layouts import Layout, plain_layout
from waveproof.specs.gcn.encoding.operands import Misfit
from waveproof.specs.gcn.encoding.places import place
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.opcodes import Opcode
from waveproof.specs.gcn.isa.traits import Trait

# For each value of `dim`: its name, and how many coordinates and gradients it has.
DIMENSIONS = (
    ("1D", 1, 2),
    ("2D", 2, 4),
    ("3D", 3, 6),
    ("CUBE", 3, 4),
    ("1D_ARRAY", 2, 2),
    ("2D_ARRAY", 3, 4),
    ("2D_MSAA", 3, 4),
    ("2D_MSAA_ARRAY", 4, 4),
)


def _halved(count: int) -> int:
    return (count + 1) // 2


def _data_size(opcode: Opcode, modifiers: Mapping[str, int]) -> int:
    dmask, name, traits = modifiers.get("dmask", 0), opcode.name, opcode.traits
    size = dmask.bit_count() or 1
    if Trait.GATHER in traits or (name == "image_msaa_load" and opcode.operands[0].size == 4):
        if dmask.bit_count() != 1 and Trait.GATHER in traits:
            raise Misfit("dmask must have exactly one bit set", "dmask")
        size = 4
    elif opcode.is_atomic and dmask not in ((3, 15) if Trait.COMPARE_SWAP in traits else (1, 3)):
        raise Misfit("invalid dmask for an image atomic", "dmask")
    elif Trait.RAY in traits and (dmask != 15 or modifiers.get("dim")):
        raise Misfit("a ray intersection takes no dmask or dim", "dmask")
    if name == "image_msaa_load" and modifiers.get("dim", 0) < 6:
        raise Misfit("dim must be an MSAA type", "dim")
    return (_halved(size) if modifiers.get("d16") else size) + modifiers.get("tfe", 0)


def _address_parts(opcode: Opcode, modifiers: Mapping[str, int]) -> list[int]:
    """The sizes of the parts of an RDNA address, each of which may have its own registers."""
    narrow = modifiers.get("a16", 0)
    words = set(opcode.name.split("_"))
    if Trait.RAY in opcode.traits:
        parts = [2 if "bvh64" in words else 1, 1, 3, 3, 3][: 4 if narrow else 5]
        return parts if opcode.isa.has(Feature.VECTOR_IMAGE_ADDRESSES) else [1] * sum(parts)
    _, coordinates, gradients = DIMENSIONS[modifiers.get("dim", 0) % len(DIMENSIONS)]
    coordinates = 1 if "resinfo" in words else coordinates + len(words & {"l", "cl", "mip"})
    count = len(words & {"o", "b", "c"}) + (_halved(coordinates) if narrow else coordinates)
    if words & {"d", "cd"}:
        count += 2 * _halved(gradients // 2) if "g16" in words else gradients
    return [1] * count


def address_sizes(opcode: Opcode, modifiers: Mapping[str, int], scattered: bool) -> tuple[int, ...]:
    """The size of each address operand. gfx9 does not encode it: this is then the least."""
    most = opcode.isa.encoding.image_addresses
    if not most:
        return (opcode.operands[1].size,)
    parts = _address_parts(opcode, modifiers)
    if not scattered:
        return (sum(parts) if sum(parts) <= 12 else 16,)
    if len(parts) > most and opcode.isa.has(Feature.VECTOR_IMAGE_ADDRESSES):
        return (*parts[: most - 1], sum(parts[most - 1 :]))
    return tuple(parts[:most])


def image_layout(
    opcode: Opcode, modifiers: Mapping[str, int], addresses: tuple[int, ...]
) -> Layout:
    return _layout(opcode, _data_size(opcode, modifiers), addresses)


@cache
def _layout(opcode: Opcode, data_size: int, addresses: tuple[int, ...]) -> Layout:
    layout = plain_layout(opcode, opcode.isa.encoding.formats["mimg"], opcode.number)
    layout = layout.change(opcode.operands[0].field, bits=32 * data_size)
    data, address, *resources = layout.places
    fields = [address.field] + [F.vgpr(64 + 8 * n) for n in range(len(addresses) - 1)]
    places = [
        place(replace(address.slot, bits=32 * size), at, opcode.isa)
        for size, at in zip(addresses, fields, strict=True)
    ]
    extra_words = (len(addresses) + 2) // 4
    if extra_words:
        layout = layout.with_bits(opcode.isa.encoding.image_extra_words.put(extra_words))
    return replace(layout, size=8 + 4 * extra_words, places=(data, *places, *resources))
