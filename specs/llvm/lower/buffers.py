"""The intrinsics that reach memory through a buffer resource, and those that load into LDS."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.ir.intrinsics import BUFFER_ATOMICS
from waveproof.specs.ir.lanes import WIDE_ROW_MASK, place_in_row
from waveproof.specs.ir.program import AsyncWait, Atomic, Fence, Scope
from waveproof.specs.llvm.datatypes import FAT_POINTER_BITS
from waveproof.specs.llvm.lower import poison
from waveproof.specs.llvm.lower.frame import Frame
from waveproof.specs.llvm.lower.lanes.words import first
from waveproof.specs.llvm.lower.memory import Place, access_fields, atomic_operation, buffer_place
from waveproof.specs.llvm.lower.values import pack, unpack
from waveproof.specs.llvm.syntax import Instruction, Operand
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term

_CACHE_BITS, _VOLATILE = 0b11111, 1 << 31
_MAY_BE_SWIZZLED = 64  # 8 before RDNA 4. It only forbids merging accesses, and none are merged


def _bits(frame: Frame, operand: Operand) -> Term:
    return pack(frame.defined(operand, "an operand"), operand.type)


def _policy(frame: Frame, operand: Operand) -> tuple[bool, int]:
    """Whether an access is volatile, and its cache bits."""
    bits = _bits(frame, operand).value
    if bits & ~(_CACHE_BITS | _VOLATILE | _MAY_BE_SWIZZLED):
        raise Unsupported(f"the cache policy {bits:#x} is not supported")
    return bool(bits & _VOLATILE), bits & _CACHE_BITS


def _place(frame: Frame, operands: Sequence[Operand], size: int) -> tuple[Place, dict[str, Any]]:
    """From the resource, any index, the two offsets and the policy."""
    resource, *index, offset, scalar_offset = (_bits(frame, each) for each in operands[:-1])
    base = frame.origins.of(operands[0]).base if operands[0].type.kind == "pointer" else ""
    place = buffer_place(resource, offset, min(size & -size, 4), base, scalar_offset, *index)
    volatile, cache = _policy(frame, operands[-1])
    return place._replace(volatile=volatile), {"cache": cache}


def _make_resource(frame: Frame, call: Instruction) -> None:
    base, stride, records, flags = (_bits(frame, operand) for operand in call.operands)
    if base.width != 64:
        raise Unsupported("a resource is made from a 64-bit pointer")
    offset = [T.const(0, 32)] * (call.type.width == FAT_POINTER_BITS)
    parts = (T.extract(base, 0, 48), stride, T.extract(records, 0, 32), flags)
    frame.values[call.result] = (T.concat(*offset, *parts),)


def _load(frame: Frame, call: Instruction) -> None:
    if call.type.kind == "struct":
        raise Unsupported("a buffer load that reports faults is not supported")
    place, fields = _place(frame, call.operands, call.type.store_size)
    bits, poisoned = frame.memory.load(place, call.type.store_size, **fields)
    frame.values[call.result] = unpack(bits, call.type)
    if frame.builder.suspects_poison:
        frame.poisons[call.result] = poison.from_bytes(bits, poisoned, call.type)


def _store(frame: Frame, call: Instruction) -> None:
    stored, *rest = call.operands
    place, fields = _place(frame, rest, stored.type.store_size)
    tracked = frame.builder.suspects_poison
    poisoned = poison.to_bytes(frame.poison(stored), stored.type) if tracked else None
    frame.memory.store(place, pack(frame.value(stored), stored.type), poisoned, **fields)


def _atomic(operation: str, frame: Frame, call: Instruction) -> None:
    count, size = 1 + (operation == "cmpxchg"), call.type.store_size
    if size not in (4, 8):
        raise Unsupported("a buffer atomic has 32 or 64 bits")
    value, *expected = (_bits(frame, operand) for operand in call.operands[:count])
    place, fields = _place(frame, call.operands[count:], size)
    atomic = Atomic(
        operation=atomic_operation(operation, call.type),
        value=value,
        expected=expected[0] if expected else None,
        result=frame.builder.root(8 * size),
        ordering="monotonic",
        scope=Scope.AGENT,
        may_flush=True,  # the intrinsic is the instruction
        states_policy=True,
        cache=fields["cache"] & ~1,  # that bit only asks for the result
        **access_fields(place._replace(align=size), size),
    )
    frame.builder.emit(atomic)
    frame.values[call.result] = unpack(atomic.result, call.type)


def _load_to_lds(is_async: bool, frame: Frame, call: Instruction) -> None:
    """A load, and a store to the lane's own place, counted from the first lane's pointer.

    Unless it `is_async`, its users wait for the load alone, so a fence makes the store visible by
    then.
    """
    source, target, count, *rest, displacement, policy = call.operands
    size, offset = _bits(frame, count).value, int(displacement.text)
    if size not in (1, 2, 4, 12, 16):
        raise Unsupported("a load into LDS moves 1, 2, 4, 12 or 16 bytes for each lane")
    if rest:
        place, fields = _place(frame, [source, *rest, policy], size)
    else:
        volatile, cache = _policy(frame, policy)
        place = frame.place(source, min(size, 4), volatile, is_certain=False)
        fields = {"cache": cache}
    bits, poisoned = frame.memory.load(place.moved(offset), size, **fields)
    row, stored = frame.place(target, 4, False, is_certain=False), max(size, 4)
    start = first(frame.builder, row.address)
    row = row._replace(address=T.and_(start, WIDE_ROW_MASK) if size > 4 else start)
    own = row.moved(place_in_row(T.zext(inputs.LANE_ID, 32), size), 4).moved(offset)
    poisoned = poisoned and T.zext(poisoned, stored)
    frame.memory.store(own, T.zext(bits, 8 * stored), poisoned, is_async=is_async)
    if not is_async:
        frame.builder.emit(Fence(number=0, ordering="release", scope=Scope.GROUP, promised=()))


READERS: dict[str, Callable[[Frame, Instruction], None]] = {
    "resource": _make_resource,
    "buffer-load": _load,
    "buffer-store": _store,
    "load-to-lds": partial(_load_to_lds, False),
    "async-load": partial(_load_to_lds, True),
    "async-wait": lambda frame, call: frame.builder.emit(AsyncWait(number=0, promised=())),
    **{f"buffer-{each}": partial(_atomic, each) for each in BUFFER_ATOMICS.values()},
}
