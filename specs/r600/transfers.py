"""What the memory instructions do, in the words that `specs.r600.accesses` uses for the IR."""

from typing import NamedTuple

from waveproof.specs.errors import Unsupported
from waveproof.specs.r600 import opcodes
from waveproof.specs.r600.chips import Chip
from waveproof.specs.r600.opcodes import Opcode
from waveproof.specs.r600.program import Export

RETURN_CHANNEL = 1


class LocalTransfer(NamedTuple):
    """`kind` is `load`, `store` or an atomic operation. The operands are the address, then the
    expected value if there is one, then the data."""

    kind: str
    size: int = 4
    is_signed: bool = False


_LOCAL = {
    **{name: LocalTransfer("load", size) for size, name in opcodes.LDS_LOADS.items()},
    **{name: LocalTransfer("store", size) for size, name in opcodes.LDS_STORES.items()},
    "LDS_BYTE_READ_RET": LocalTransfer("load", 1, True),
    "LDS_SHORT_READ_RET": LocalTransfer("load", 2, True),
    **{
        name + suffix: LocalTransfer(kind)
        for kind, (_, name) in opcodes.ATOMICS.items()
        for suffix in ("", "_RET")
    },
}
_ATOMIC_KINDS = {name: kind for kind, (name, _) in opcodes.ATOMICS.items()}


def local_transfer(opcode: Opcode) -> LocalTransfer:
    return _LOCAL[opcode.name]


class GlobalTransfer(NamedTuple):
    """`channels` hold its operands: the words of a `store`; the bits and their mask for `merge`;
    and for an atomic operation the expected value, if there is one, and the data."""

    kind: str
    channels: tuple[int, ...]
    returns: bool = False


def global_transfer(export: Export, chip: Chip) -> GlobalTransfer:
    store = "STORE_DWORD" if chip.has("store_dword") else "STORE_RAW"
    if export.operation == store and export.mask in (0b1, 0b11, 0b1111):
        return GlobalTransfer("store", tuple(range(export.mask.bit_length())))
    kind = _ATOMIC_KINDS.get(export.operation.removesuffix("_RTN"))
    if export.name == "MEM_RAT" and export.mask == 0b1111:
        if export.operation == "MSKOR":
            return GlobalTransfer("merge", (0, 3))
        if kind is not None:
            # Mesa's sfn_instr_mem.cpp has the expected value in z on Cayman, and else in w.
            expected = (2 if chip.has("store_dword") else 3,) if kind == "cmpxchg" else ()
            returns = export.acknowledged and export.operation.endswith("_RTN")
            return GlobalTransfer(kind, (*expected, 0), returns)
    raise Unsupported(f"{export.name} {export.operation} with mask {export.mask} is not modelled")
