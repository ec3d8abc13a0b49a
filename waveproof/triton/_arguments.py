"""The arguments of a launch of Triton's, as the simulator takes them.

A kernel works on the tensors' own memory. It may reach all of a tensor's storage, as on a card.
"""

import ctypes
import gc
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from waveproof.specs.errors import Error
from waveproof.verify.sim.arguments import Allocation, Pointer

_FLOATS = {"fp16": "<f2", "fp32": "<f4", "f32": "<f4", "fp64": "<f8"}
_HOST_ADDRESSES = range(1 << 22, 1 << 48)
_LONGEST_TABLE = 1 << 16  # of pointers


class _Argument(NamedTuple):
    name: str
    type: str
    value: Any


class _View(NamedTuple):
    """`storage` is a range of the host's addresses."""

    name: str
    tensor: Any
    storage: range

    def distance(self, address: int) -> tuple[int, int]:
        """From its nearest element, and from its first."""
        tensor = self.tensor
        last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
        offset = address - tensor.data_ptr()
        return max(-offset, offset - last * tensor.element_size(), 0), abs(offset)


def kernel_arguments(
    signature: Mapping[Any, Any], values: Sequence[Any]
) -> tuple[list[Any], list[Allocation]]:
    """The arguments, and the tensors that the kernel can reach only by the host's addresses."""
    given = zip(signature.items(), values, strict=True)
    flat = [each for (name, type), value in given for each in _flattened(str(name), type, value)]
    views = {n: _view(each.name, each.value) for n, each in enumerate(flat) if _is_tensor(each)}
    homes = _allocations(list(views.values()))
    arguments: list[Any] = []
    for n, each in enumerate(flat):
        if n in views:
            home = homes[views[n].storage]
            address = views[n].tensor.data_ptr()
            arguments.append(Pointer(home, address - home.host_address if address else 0))
        elif each.type.startswith("*"):
            arguments.append(Pointer(None, int(each.value or 0)))
        else:
            arguments.append(_scalar(each))
    addresses = [each.value for each in flat if each.type in ("i64", "u64")]
    addresses += [each.offset for each in arguments if isinstance(each, Pointer) and not each.home]
    reached = _pointed_at(addresses, [view.tensor for view in views.values()])
    return arguments, list(dict.fromkeys(_allocations(reached).values()))


def _flattened(name: str, type: Any, value: Any) -> Iterator[_Argument]:
    if isinstance(type, tuple):
        for n, (inner, item) in enumerate(zip(type, value, strict=True)):
            yield from _flattened(f"{name}[{n}]", inner, item)
    elif type.startswith("tensordesc"):
        flags = [value.padding == "nan"]
        flags += [value.round_f32_to_tf32] if hasattr(value, "round_f32_to_tf32") else []
        yield _Argument(name, "*", value.base)
        fields = ((*value.shape, *value.strides), flags, value.shape, value.strides)
        for inner, numbers in zip(("i64", "i1", "i32", "i64"), fields, strict=True):
            yield from (_Argument(name, inner, number) for number in numbers)
    elif type != "constexpr":
        yield _Argument(name, type, value)


def _is_tensor(argument: _Argument) -> bool:
    return argument.type.startswith("*") and not isinstance(argument.value, int | None)


def _scalar(argument: _Argument) -> bytes:
    name, type, value = argument
    with np.errstate(over="ignore"):
        if type in _FLOATS:
            return np.array(value, _FLOATS[type]).tobytes()
        if type == "bf16":  # Triton's own launcher truncates too
            return np.array(value, "<f4").tobytes()[2:]
    if type[0] not in "iu" or not type[1:].isdigit():
        raise Error(f"{name} has the type {type}, which cannot be passed by value")
    size = -(-int(type[1:]) // 8)
    return (int(value) % (1 << 8 * size)).to_bytes(size, "little")


def _view(name: str, value: Any) -> _View:
    tensor = value if hasattr(value, "untyped_storage") else getattr(value, "base", None)
    if not hasattr(tensor, "untyped_storage"):
        raise Error(f"{name} must be a tensor of torch, not {type(value).__name__}")
    assert tensor is not None
    if tensor.device.type != "cpu":
        raise Error(
            f"{name} is on the device {tensor.device}, and the simulator needs it on the CPU"
        )
    storage = tensor.untyped_storage()
    return _View(name, tensor, range(storage.data_ptr(), storage.data_ptr() + storage.nbytes()))


def _allocations(views: list[_View]) -> dict[range, Allocation]:
    """By storage. Storages that overlap, as those made from one NumPy array may, share one."""
    groups: list[list[_View]] = []
    stop = 0
    for view in sorted(views, key=lambda view: view.storage.start):
        if view.storage.start >= stop:
            groups.append([])
        groups[-1].append(view)
        stop = max(stop, view.storage.stop)
    homes: dict[range, Allocation] = {}
    for group in groups:
        start, stop = group[0].storage.start, max(view.storage.stop for view in group)
        content = np.ctypeslib.as_array((ctypes.c_uint8 * (stop - start)).from_address(start))
        names = " and ".join(dict.fromkeys(view.name for view in group))
        home = Allocation(f"the storage of {names}", content, start, partial(_element, group))
        homes |= {view.storage: home for view in group}
    return homes


def _element(views: list[_View], offset: int) -> str:
    """A place in the storage, as the kernel's source would reach it from the nearest tensor."""
    address = views[0].storage.start + offset
    name, tensor, _ = min(views, key=lambda view: view.distance(address))
    index = (address - tensor.data_ptr()) // tensor.element_size()
    kind = f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"
    return f"element {index} of {name}, a tensor of {kind}"


def _pointed_at(numbers: list[int], tensors: list[Any]) -> list[_View]:
    """The live tensors whose `data_ptr()` is among `numbers`, or in a table among `tensors`."""
    if (torch := sys.modules.get("torch")) is None:
        return []
    for tensor in tensors:
        if tensor.dtype in (torch.int64, torch.uint64) and tensor.numel() <= _LONGEST_TABLE:
            numbers = numbers + tensor.flatten().tolist()
    addresses = np.array([n for n in map(int, numbers) if n in _HOST_ADDRESSES], np.int64)
    if not len(addresses):
        return []
    views = []
    for each in gc.get_objects():
        if type(each) in (torch.Tensor, torch.nn.Parameter) and each.is_cpu:
            try:
                view = _view(f"the tensor at {each.data_ptr():#x}", each)
            except RuntimeError:  # a sparse tensor, or another that has no storage
                continue
            if ((addresses >= view.storage.start) & (addresses < view.storage.stop)).any():
                views.append(view)
    return views
