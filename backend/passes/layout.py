"""Offsets for a kernel's allocas, LDS variables and globals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Kernel, MemoryObject, Space
from waveproof.specs.objects.model import Data, Variable
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


@dataclass
class MemoryLayout:
    """Where a kernel's objects are. `bindings` gives the term for the address of each."""

    offsets: dict[str, int] = field(default_factory=dict)
    bindings: dict[Term, Term] = field(default_factory=dict)
    local_size: int = 0
    private_size: int = 0


def _in_order(objects: Iterable[MemoryObject]) -> list[MemoryObject]:
    """Strictly aligned objects go first, to save padding, and dynamic LDS after all the rest."""
    return sorted(objects, key=lambda o: (o.size == 0, -o.align, o.size))


def lay_out_variables(objects: Iterable[MemoryObject]) -> Data:
    """One block for those that are global. The loader writes the addresses in it."""
    data, variables = Data(), _in_order(item for item in objects if item.is_global)
    for item in variables:
        start = round_up(len(data.content), max(item.align, 4))
        data.content += bytes(start - len(data.content)) + item.data.ljust(item.size, b"\0")
        data.variables[item.symbol] = Variable(range(start, start + item.size), item.is_exported)
        data.align = max(data.align, item.align)
        data.writable |= item.may_change or bool(item.pointers)
    starts = {symbol: variable.place.start for symbol, variable in data.variables.items()}
    for item in variables:
        for offset, (target, addend) in item.pointers.items():
            data.pointers[starts[item.symbol] + offset] = starts[target.symbol] + addend
    return data


def lay_out(kernel: Kernel, variables: Mapping[str, Variable]) -> MemoryLayout:
    layout = MemoryLayout()
    dynamic_align = max((o.align for o in kernel.objects if o.size == 0), default=1)
    for item in _in_order(kernel.objects):
        if item.space == Space.LOCAL:
            offset = round_up(layout.local_size, item.align if item.size else dynamic_align)
            layout.local_size = offset + item.size
            address = T.const(offset, item.address.width)
        elif item.space == Space.PRIVATE:
            offset = round_up(layout.private_size, max(item.align, 4))
            layout.private_size = offset + item.size
            address = T.const(offset, item.address.width)
        else:
            offset = variables[item.symbol].place.start
            address = T.add(T.resize(inputs.DATA_POINTER, item.address.width), offset)
        layout.offsets[item.name] = offset
        layout.bindings[item.address] = address
    return layout


def require_constants(kernel: Kernel, where: str) -> None:
    """Only amdhsa has a loader that provides variables, and fills in their addresses."""
    for item in kernel.objects:
        if item.is_global and (item.may_change or item.pointers):
            what = "a writable global" if item.writable else "a global that a loader or host sets"
            raise Unsupported(
                f"in @{kernel.name}: {where} cannot have {what}, as @{item.symbol} is"
            )
