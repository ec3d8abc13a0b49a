"""A caller's arguments, laid out as a kernel expects them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.ir.program import Argument, Space
from waveproof.specs.objects.elf import round_up
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.sim.local import Local
from waveproof.verify.sim.memory import GlobalMemory

_LOCAL_ALIGN = 16  # where the kernel does not say
_LARGEST_SEGMENT = 1 << 24
_KEPT_ALIGN = 4096
_SCALAR_TYPE = re.compile(r"(?P<float>half|float|double)|(u|unsigned )?(char|short|int|long)|i\d+")


class Parameter(NamedTuple):
    """`kind` is `value`, `buffer` or `local`. `align` is what a local pointer needs."""

    kind: str
    offset: int
    size: int
    name: str = ""
    align: int = _LOCAL_ALIGN
    type_name: str = ""


@dataclass(frozen=True, eq=False)
class Allocation:
    """Bytes of the host, which several pointers may share. `explain` says more of an offset."""

    name: str
    content: Lanes
    host_address: int
    explain: Callable[[int], str]


class Pointer(NamedTuple):
    """An argument that points into an allocation. With no `home`, the offset is the address."""

    home: Allocation | None
    offset: int


def parameters_of(arguments: Iterable[Argument]) -> list[Parameter]:
    """The parameters of an IR kernel."""
    kinds = {None: "value", Space.LOCAL: "local"}
    return [
        Parameter(kinds.get(a.space, "buffer"), a.offset, a.size, a.name, a.pointee_align)
        for a in arguments
    ]


def natural_parameters(args: Sequence[Any], start: int = 0, pointer: int = 8) -> list[Parameter]:
    """For a kernel that does not describe them: each as its argument is, aligned to its size."""
    parameters, end = [], 0
    for arg in args:
        if isinstance(arg, bytes | bytearray | np.generic):
            kind, size = "value", len(_by_value(arg))
        else:
            kind, size = ("local", 4) if isinstance(arg, Local) else ("buffer", pointer)
        offset = round_up(end, size & -size or 1)
        parameters.append(Parameter(kind, start + offset, size))
        end = offset + size
    return parameters


def _by_value(arg: bytes | bytearray | np.generic) -> bytes:
    return arg.tobytes() if isinstance(arg, np.generic) else bytes(arg)


@dataclass
class Arguments:
    """`segment` ends with the last argument. `local_size` is all the LDS that a group needs."""

    memory: GlobalMemory
    segment: bytearray
    local_size: int

    def put(self, offset: int, data: bytes) -> None:
        self.grow(offset + len(data))
        self.segment[offset : offset + len(data)] = data

    def grow(self, size: int) -> None:
        if size > _LARGEST_SEGMENT:
            raise Error(f"the kernel's arguments take {size} bytes, which is too many")
        self.segment.extend(bytes(max(size - len(self.segment), 0)))


_EXPECTED = {
    "value": "a NumPy scalar or bytes",
    "buffer": "a NumPy array or None",
    "local": "waveproof.Local(nbytes)",
}


def _map_buffer(memory: GlobalMemory, label: str, array: np.ndarray[Any, Any]) -> int:
    if not array.flags.c_contiguous or array.dtype.hasobject:
        raise Error(f"{label} must be a contiguous array of numbers")
    content = np.asarray(array).reshape(-1).view(np.uint8)
    for region in memory.regions:
        if region.content.__array_interface__ == content.__array_interface__:
            return region.start
    return memory.map(label, content, array.flags.writeable)


def _map_allocation(memory: GlobalMemory, home: Allocation) -> int:
    """It is far from all others, and aligned as on the host, which the code may rely on."""
    for region in memory.regions:
        if region.content is home.content:
            return region.start
    start = memory.reserve(len(home.content) + _KEPT_ALIGN) + home.host_address % _KEPT_ALIGN
    memory.map_at(start, home.name, home.content, True, home.explain)
    return start


def bind_arguments(
    parameters: Sequence[Parameter], args: Sequence[Any], fixed_local: int, pointer_bits: int = 64
) -> Arguments:
    """Map the buffers into a new memory, and put each `Local` above `fixed_local` bytes of LDS.

    The same arguments get the same addresses on every call.
    """
    if not isinstance(args, list | tuple):
        raise Error(f"the arguments must be a list or a tuple, not {type(args).__name__}")
    if len(args) != len(parameters):
        raise Error(f"the kernel takes {len(parameters)} arguments, not {len(args)}")
    bound = Arguments(GlobalMemory(pointer_bits), bytearray(), fixed_local)
    for number, (parameter, arg) in enumerate(zip(parameters, args, strict=True)):
        named = parameter.name and not parameter.name.isdigit()
        label = f"argument {number}" + (f" ({parameter.name})" if named else "")
        if isinstance(arg, bytes | bytearray | np.generic) and parameter.kind == "value":
            data = _by_value(arg)
            if len(data) != parameter.size:
                raise Error(f"{label} takes {parameter.size} bytes, not {len(data)}")
            _check_kind(label, parameter.type_name, arg)
        elif parameter.kind != "value" and parameter.size not in (4, 8):
            raise Error(f"damaged metadata: {label} is a pointer of {parameter.size} bytes")
        else:
            word = _pointer(bound, parameter, label, arg)
            data = (word % (1 << 8 * parameter.size)).to_bytes(parameter.size, "little")
        bound.put(parameter.offset, data)
    return bound


def _check_kind(label: str, type_name: str, arg: bytes | bytearray | np.generic) -> None:
    """Bytes are bits of any kind."""
    if isinstance(arg, np.number) and (named := _SCALAR_TYPE.fullmatch(type_name)):
        is_float = isinstance(arg, np.floating)
        if is_float != bool(named["float"]):
            raise Error(
                f"{label} is of type {type_name}, and {arg.dtype} is another kind of number"
            )


def _pointer(bound: Arguments, parameter: Parameter, label: str, arg: Any) -> int:
    match parameter.kind, arg:
        case "buffer", np.ndarray():
            return _map_buffer(bound.memory, label, arg)
        case "buffer", Pointer(home, offset):
            return offset + (_map_allocation(bound.memory, home) if home else 0)
        case "buffer", None:
            return 0
        case "local", None:
            return -1
        case "local", Local():
            address = round_up(bound.local_size, max(parameter.align, _LOCAL_ALIGN))
            bound.local_size = address + arg.nbytes
            return address
    raise Error(f"{label} must be {_EXPECTED[parameter.kind]}, not {type(arg).__name__}")
