"""LLVM's types, and their layout in the two AMD GPU data layouts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from waveproof.specs.errors import Unsupported

MAX_INTEGER_WIDTH = 4096
MAX_VALUE_SCALARS = 1 << 14
FAT_POINTER_BITS = 160  # an offset, and above it a buffer resource


def align_to(offset: int, align: int) -> int:
    return -(-offset // align) * align


def _power_of_two_above(size: int) -> int:
    return 1 << max(size - 1, 0).bit_length()


@dataclass(eq=False)
class Type:
    """`kind` is `int`, `float`, `bfloat`, `pointer`, `vector`, `array`, `struct`, or LLVM's word.

    `width` is the bits of a scalar or a whole vector. `size` is the bytes from one array element
    to the next. An array or vector has one of `members`, `count` times.
    """

    kind: str
    width: int = 0
    size: int = 0
    align: int = 1
    space: int = 0
    count: int = 1
    members: tuple[Type, ...] = ()
    offsets: tuple[int, ...] = ()

    @cached_property
    def scalar(self) -> Type:
        return self.members[0] if self.kind == "vector" else self

    @cached_property
    def has_bfloat(self) -> bool:
        return self.kind == "bfloat" or any(member.has_bfloat for member in self.members)

    @property
    def store_size(self) -> int:
        return (self.width + 7) // 8 if self.width else self.size

    @cached_property
    def scalar_count(self) -> int:
        if self.members:
            return self.count * sum(member.scalar_count for member in self.members)
        return 1 if self.width else 0

    @cached_property
    def scalars(self) -> tuple[tuple[int, int], ...]:
        """The bit offset and width of each scalar in a value of this type."""
        if self.scalar_count > MAX_VALUE_SCALARS:
            raise Unsupported(f"a value has more than {MAX_VALUE_SCALARS} elements")
        if not self.members or not self.scalar_count:
            return ((0, self.width),) * self.scalar_count
        if self.kind == "struct":
            placed = [
                (8 * at, member) for at, member in zip(self.offsets, self.members, strict=True)
            ]
        else:
            element = self.members[0]
            stride = element.width if self.kind == "vector" else 8 * element.size
            placed = [(index * stride, element) for index in range(self.count)]
        return tuple((at + low, width) for at, member in placed for low, width in member.scalars)

    def member(self, index: int) -> Type:
        return self.members[index if self.kind == "struct" else 0]

    def scalars_before(self, index: int) -> int:
        if self.kind == "struct":
            return sum(member.scalar_count for member in self.members[:index])
        return index * self.members[0].scalar_count


def scalar_type(kind: str, width: int, space: int = 0) -> Type:
    if width > MAX_INTEGER_WIDTH:
        raise Unsupported(f"integers of more than {MAX_INTEGER_WIDTH} bits are not supported")
    size = (width + 7) // 8
    align = min(_power_of_two_above(size), 8)
    return Type(kind, width, align_to(size, align), align, space)


def pointer_type(space: int, is_r600: bool) -> Type:
    if is_r600 and space < 8:
        return scalar_type("pointer", 32, space)
    if space == 8 and not is_r600:
        return Type("pointer", 128, 16, 16, space)  # a buffer resource
    if space == 7 and not is_r600:
        return Type("pointer", FAT_POINTER_BITS, 32, 32, space)
    if is_r600 or space not in (0, 1, 3, 4, 5):
        raise Unsupported(f"address space {space} is not supported")
    return scalar_type("pointer", 32 if space in (3, 5) else 64, space)


def vector_type(count: int, element: Type) -> Type:
    width = count * element.width
    size = _power_of_two_above((width + 7) // 8)
    return Type("vector", width, size, size, count=count, members=(element,))


def array_type(count: int, element: Type) -> Type:
    return Type("array", 0, count * element.size, element.align, count=count, members=(element,))


def struct_type(members: list[Type], packed: bool = False) -> Type:
    offsets, size, align = [], 0, 1
    for member in members:
        if not packed:
            size, align = align_to(size, member.align), max(align, member.align)
        offsets.append(size)
        size += member.size
    return Type(
        "struct", 0, align_to(size, align), align, members=tuple(members), offsets=tuple(offsets)
    )


def widened(type: Type) -> Type:
    """The type with `float` for each `bfloat` of a scalar, a vector or a struct."""
    if type.kind == "bfloat":
        return scalar_type("float", 32)
    if not type.has_bfloat:
        return type
    members = [widened(member) for member in type.members]
    return vector_type(type.count, members[0]) if type.kind == "vector" else struct_type(members)
