"""Offsets for a kernel's allocas, LDS variables and globals."""

from dataclasses import dataclass, field

from waveproof.specs.errors import Unsupported
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Kernel, Module, Space
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


@dataclass
class Layout:
    """`bindings` gives the term for the address of each object."""

    offsets: dict[str, int] = field(default_factory=dict)
    bindings: dict[Term, Term] = field(default_factory=dict)
    local_size: int = 0
    private_size: int = 0
    data: bytearray = field(default_factory=bytearray)
    data_align: int = 4
    data_writable: bool = False


def refuse_shared_variables(module: Module) -> None:
    """Each kernel has its own copy of its globals, which would be wrong for one that two write."""
    users: dict[str, str] = {}
    for kernel in module.kernels:
        for item in kernel.objects:
            if item.writable and item.space not in (Space.LOCAL, Space.PRIVATE):
                first = users.setdefault(item.symbol, kernel.name)
                if first != kernel.name:
                    raise Unsupported(
                        f"@{first} and @{kernel.name} share a writable global, {item.symbol},"
                        " which is not supported; pass it to them as a buffer"
                    )


def lay_out(kernel: Kernel) -> Layout:
    """Strictly aligned objects go first, to save padding, and dynamic LDS after all the rest."""
    layout = Layout()
    dynamic_align = max((o.align for o in kernel.objects if o.size == 0), default=1)
    for item in sorted(kernel.objects, key=lambda o: (o.size == 0, -o.align, o.size)):
        if item.space == Space.LOCAL:
            offset = round_up(layout.local_size, item.align if item.size else dynamic_align)
            layout.local_size = offset + item.size
            address = T.const(offset, item.address.width)
        elif item.space == Space.PRIVATE:
            offset = round_up(layout.private_size, max(item.align, 4))
            layout.private_size = offset + item.size
            address = T.const(offset, item.address.width)
        else:
            offset = round_up(len(layout.data), max(item.align, 4))
            layout.data += bytes(offset - len(layout.data)) + item.data.ljust(item.size, b"\0")
            layout.data_align = max(layout.data_align, item.align)
            layout.data_writable |= item.writable
            address = T.add(T.resize(inputs.DATA_POINTER, item.address.width), offset)
        layout.offsets[item.name] = offset
        layout.bindings[item.address] = address
    return layout
