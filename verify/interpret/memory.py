"""The interpreter's memory: the simulator's, with a shadow that says which bytes are poison."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from waveproof.specs.gcn.isa.limits import LARGEST_LDS
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Access, Kernel, Space
from waveproof.specs.llvm.datatypes import align_to
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.sim import hsa
from waveproof.verify.sim.arguments import bind_arguments, parameters_of
from waveproof.verify.sim.grid import Batch, Grid
from waveproof.verify.sim.memory import AddressSpaces, GlobalMemory, MemoryRequest, Region


def _r600_dispatch(kernel: Kernel, grid: Grid, args: Sequence[Any], local: int) -> hsa.Dispatch:
    bound = bind_arguments(parameters_of(kernel.arguments), args, local, pointer_bits=32)
    bound.put(0, struct.pack("<9I", *grid.groups, *grid.size, *grid.group_size))
    offsets = (offset & 0xFFFFFFFF for offset in grid.offset)
    bound.put(kernel.hidden_offset, struct.pack("<4I", grid.dimensions, *offsets))
    segment = bytes(bound.segment)
    roots = {inputs.KERNARG_POINTER: bound.memory.map("the kernel arguments", segment, False)}
    return hsa.Dispatch(bound.memory, {"kernarg": segment}, roots, bound.local_size)


class LaunchMemory:
    """What all work-groups share: the dispatch, the places of objects, and global poison."""

    def __init__(self, kernel: Kernel, grid: Grid, args: Sequence[Any]) -> None:
        self.objects = {found.name: found for found in kernel.objects}
        self.addresses: dict[Term, int] = {}
        ends = {Space.LOCAL: 0, Space.PRIVATE: 0}
        for found in sorted(kernel.objects, key=lambda found: not found.size):
            if found.space in ends:
                self.addresses[found.address] = align_to(ends[found.space], found.align)
                ends[found.space] = self.addresses[found.address] + found.size
        self.private_size = ends[Space.PRIVATE]
        if kernel.pointer_bits == 32:
            self.dispatch = _r600_dispatch(kernel, grid, args, ends[Space.LOCAL])
        else:
            self.dispatch = hsa.prepare_dispatch(
                grid,
                parameters_of(kernel.arguments),
                args,
                most_local=LARGEST_LDS,
                hidden=hsa.all_hidden_arguments(kernel),
                segment_size=kernel.hidden_offset + inputs.HIDDEN_ARGUMENTS_SIZE,
                fixed_local=ends[Space.LOCAL],
                private_size=self.private_size,
            )
        memory = self.dispatch.memory
        contents = {
            o: np.frombuffer(bytearray(o.data), np.uint8) for o in kernel.objects if o.is_global
        }
        for found, content in contents.items():
            self.addresses[found.address] = memory.map(found.name, content, found.writable)
        for found, content in contents.items():
            for offset, (target, addend) in found.pointers.items():
                address = (self.addresses[target.address] + addend) % (1 << 64)
                content[offset : offset + 8] = list(address.to_bytes(8, "little"))
        self.shadow = GlobalMemory(kernel.pointer_bits)
        for region in memory.regions:
            self.shadow.map_at(region.start, region.name, np.zeros_like(region.content), True)

    def value(self, root: Term) -> int | None:
        return self.addresses[root] if root in self.addresses else self.dispatch.value(root)

    def shadow_of(self, arg: Lanes) -> Region | None:
        """The shadow of a buffer, which lies at the same address."""
        for region, shadow in zip(self.dispatch.memory.regions, self.shadow.regions, strict=True):
            if len(region.content) == arg.nbytes and np.may_share_memory(region.content, arg):
                return shadow
        return None

    def poison_of(self, arg: Any) -> Lanes | None:
        """For a buffer, a truth value for each byte."""
        if not isinstance(arg, np.ndarray):
            return None
        shadow = self.shadow_of(arg)
        return shadow.content.astype(bool) if shadow else np.zeros(arg.nbytes, bool)


class BatchMemory:
    """LDS and private memory start as poison."""

    def __init__(self, launch: LaunchMemory, batch: Batch) -> None:
        self._launch = launch
        sizes = {Space.LOCAL: launch.dispatch.local_size, Space.PRIVATE: launch.private_size}
        self.values = AddressSpaces(launch.dispatch.memory, batch.group_of_lane, *sizes.values())
        self.shadow = AddressSpaces(launch.shadow, batch.group_of_lane, *sizes.values())
        _, one_lane_a_group = np.unique(batch.group_of_lane, return_index=True)
        owners = {Space.LOCAL: one_lane_a_group, Space.PRIVATE: np.arange(len(batch.launched))}
        for space, size in sizes.items():
            if size:
                count = len(owners[space])
                everything = np.zeros(count, np.uint64), np.ones((count, size), np.uint8)
                self.shadow.access(space, MemoryRequest("store", size, owners[space], *everything))

    def check(self, access: Access, request: MemoryRequest) -> None:
        """The IR's own rules: the stated alignment, and staying inside one object."""
        misaligned = request.addresses % np.uint64(access.align) != 0
        if misaligned.any():
            raise request.fault(misaligned, f"is not aligned to {access.align}")
        found = self._launch.objects.get(access.base)
        if found is not None and found.size and access.space == found.space:
            offsets = request.addresses - np.uint64(self._launch.addresses[found.address])
            stray = offsets > found.size - access.size
            if stray.any():
                raise request.fault(stray, f"is outside the {found.size} bytes of {found.name}")
