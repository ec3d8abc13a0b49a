"""Memory objects, address arithmetic, and the statements that access memory."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.ir.builder import Builder
from waveproof.specs.ir.program import Kernel, Load, MemoryObject, Scope, Space, Store
from waveproof.specs.llvm.datatypes import FAT_POINTER_BITS, Type
from waveproof.specs.llvm.limits import check_object_size
from waveproof.specs.llvm.syntax import Instruction
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

BUFFER_SIZES = (1, 2, 4, 8, 12, 16)

_APERTURES: dict[int, Term] = {
    Space.LOCAL: inputs.LOCAL_APERTURE,
    Space.PRIVATE: inputs.PRIVATE_APERTURE,
}
_SCOPES = {
    "singlethread": Scope.THREAD,
    "wavefront": Scope.WAVE,
    "workgroup": Scope.GROUP,
    "cluster": Scope.AGENT,
    "agent": Scope.AGENT,
    "": Scope.SYSTEM,
}
_SEGMENTS = {
    T.resize(pointer, width): segment
    for segment, pointer in inputs.SEGMENTS.items()
    for width in (32, 64)
}


class Place(NamedTuple):
    """Where an access goes."""

    space: Space
    address: Term
    align: int
    base: str
    volatile: bool = False
    buffer: tuple[Term, ...] = ()
    is_anywhere: bool = False

    def moved(self, offset: Term | int, step: int = 0) -> "Place":
        """The place `offset` bytes on. An offset that is a term is a multiple of `step`."""
        if isinstance(offset, int):
            address, step = T.add(self.address, offset), offset
        else:
            address = displace(self.address, T.resize(offset, self.address.width))
        align = min(self.align, step & -step) if step else self.align
        return self._replace(address=address, align=align)


def displace(address: Term, offset: Term) -> Term:
    """A sum of the two, with any constant outermost."""
    base, constant = T.split_offset(address)
    return T.add(T.add(base, offset), constant)


def element_address(pointee: Type, address: Term, indices: Sequence[Term]) -> Term:
    """What `getelementptr` computes."""
    if address.width == FAT_POINTER_BITS:
        offset = element_address(pointee, T.extract(address, 0, 32), indices)
        return T.concat(offset, T.extract(address, 32, 128))
    type, constant = pointee, 0
    for position, index in enumerate(indices):
        if position and type.kind == "struct":
            constant += type.offsets[index.value]
            type = type.members[index.value]
            continue
        if position:
            type = type.members[0]
        wide, steps = T.split_offset(T.resize(index, address.width, True))
        size = type.size
        constant += steps * size
        if wide.op != "const" and size:
            is_power_of_two = size & (size - 1) == 0
            scaled = T.shl(wide, size.bit_length() - 1) if is_power_of_two else T.mul(wide, size)
            address = displace(address, scaled)
    return T.add(address, constant) if constant else address


def synchronization(instruction: Instruction) -> dict[str, Any]:
    """The `ordering` and `scope` of a statement."""
    if not instruction.orderings:
        return {}
    ordering, on_failure = instruction.orderings[0], instruction.orderings[-1]
    if on_failure == "seq_cst":
        ordering = on_failure
    elif on_failure == "acquire":
        ordering = {"monotonic": "acquire", "release": "acq_rel"}.get(ordering, ordering)
    # A `one-as` scope orders one address space only, so the plain scope is stronger.
    scope = _SCOPES.get(instruction.scope.removesuffix("one-as").removesuffix("-"))
    if scope is None:
        raise Unsupported(f"the synchronization scope {instruction.scope} is not supported")
    return {"ordering": ordering, "scope": scope}


def atomic_operation(word: str, type: Type) -> str:
    if not word.startswith("f") or type.kind == "float":
        return word
    return f"{word}.{'bf' if type.has_bfloat else 'f'}{type.scalar.width}"


def buffer_place(resource: Term, offset: Term, align: int, base: str, *rest: Term) -> Place:
    """`rest` is the scalar offset, and any index."""
    words = (T.extract(resource, low, 32) for low in range(0, 128, 32))
    return Place(Space.BUFFER, offset, align, base, buffer=(*words, *rest))


def _parts(size: int) -> Iterator[tuple[int, int]]:
    """The start and size of each access to a buffer that it takes to move so many bytes."""
    start = 0
    while start < size:
        yield start, (part := max(each for each in BUFFER_SIZES if each <= size - start))
        start += part


def access_fields(place: Place, size: int) -> dict[str, Any]:
    return {"number": 0, "size": size, **place._asdict()}


class Memory:
    """The objects of one kernel, and its plain loads and stores."""

    def __init__(self, builder: Builder, kernel: Kernel) -> None:
        self.builder = builder
        self.kernel = kernel
        self.objects: dict[Term, MemoryObject] = {}
        self._read_only = {a.name for a in kernel.arguments if a.noalias and a.readonly}
        self._segment_sizes = {
            "kernarg": kernel.hidden_offset + inputs.HIDDEN_ARGUMENTS_SIZE,
            "dispatch": inputs.DISPATCH_PACKET_SIZE,
        }

    def new_object(
        self, space: Space, size: int, align: int, width: int, writable: bool = True
    ) -> MemoryObject:
        check_object_size(size)
        name = f"{space.name.lower()}{len(self.objects)}"
        found = MemoryObject(name, space, size, align, T.var(f"@{name}", width), writable=writable)
        self.objects[found.address] = found
        self.kernel.objects.append(found)
        if not writable:
            self._read_only.add(name)
        return found

    def dynamic_lds(self, align: int) -> MemoryObject:
        """All LDS variables without a size start at the same address."""
        for found in self.kernel.objects:
            if found.space == Space.LOCAL and not found.size:
                found.align = max(found.align, align)
                return found
        return self.new_object(Space.LOCAL, 0, align, 32)

    def cast(self, pointer: Term, old_space: int, new_space: int, width: int) -> Term:
        """What `addrspacecast` computes. Null is all ones in LDS and in private memory."""
        if pointer.width == width:
            return pointer
        if (old_space, width) == (Space.BUFFER, FAT_POINTER_BITS):
            return T.concat(T.const(0, 32), pointer)
        if Space.FLAT not in (old_space, new_space) or max(width, pointer.width) > 64:
            raise Unsupported(f"address space {old_space} cannot be cast to {new_space}")
        if old_space == Space.FLAT:
            return T.ite(T.eq(pointer, 0), T.const(-1, 32), T.extract(pointer, 0, 32))
        flat = T.concat(pointer, _APERTURES[old_space])
        base, offset = T.split_offset(pointer)
        if base in self.objects and 0 <= offset <= self.objects[base].size:
            return flat
        return T.ite(T.eq(pointer, -1), T.const(0, 64), flat)

    def load(
        self, place: Place, size: int, invariant: bool = False, **fields: Any
    ) -> tuple[Term, Term | None]:
        """The bytes read and, if they can be poison, a bit for each that says so."""
        if place.buffer and size not in BUFFER_SIZES:
            parts = [self.load(place.moved(at), n, invariant, **fields) for at, n in _parts(size)]
            poisons = [poison for _, poison in parts if poison is not None]
            return T.concat(*(bits for bits, _ in parts)), T.concat(*poisons) if poisons else None
        base, offset = (T.FALSE, 0) if place.buffer else T.split_offset(place.address)
        segment = _SEGMENTS.get(base)
        if segment is not None and 0 <= offset <= self._segment_sizes[segment] - size:
            return inputs.segment_bytes(segment, offset, size), None
        table = self.objects.get(base)
        is_plain = not place.volatile and "ordering" not in fields
        is_fixed = table is not None and not table.may_change and not table.pointers
        if is_plain and table and is_fixed and 0 <= offset <= table.size - size:
            value = int.from_bytes(table.data[offset : offset + size], "little")
            return T.const(value, 8 * size), None
        invariant |= place.space == Space.CONSTANT or place.base in self._read_only
        load = Load(
            result=self.builder.root(8 * size),
            invariant=invariant and is_plain,
            **access_fields(place, size),
            **fields,
        )
        if self.builder.suspects_poison:
            load.poison = self.builder.poison_root(size)
            self._keep_to(place, "writeonly")
        self.builder.emit(load)
        return load.result, load.poison

    def store(self, place: Place, bits: Term, poison: Term | None, **fields: Any) -> None:
        if place.space == Space.CONSTANT:
            raise Unsupported("the constant address space cannot be written")
        size = bits.width // 8
        if place.buffer and size not in BUFFER_SIZES:
            for at, n in _parts(size):
                part = T.extract(bits, 8 * at, 8 * n), poison and T.extract(poison, at, n)
                self.store(place.moved(at), *part, **fields)
            return
        if self.builder.suspects_poison:
            self._keep_to(place, "readonly")
        self.builder.emit(Store(value=bits, poison=poison, **access_fields(place, size), **fields))

    def _keep_to(self, place: Place, attribute: str) -> None:
        if any(a.name == place.base and getattr(a, attribute) for a in self.kernel.arguments):
            self.builder.require(T.FALSE, f"the argument is {attribute}")
