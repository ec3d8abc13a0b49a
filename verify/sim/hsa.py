"""What the ROCm runtime prepares for a dispatch: the packet, the queue and the hidden arguments."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from waveproof.specs.errors import Error
from waveproof.specs.gcn.abi.hsa import hidden_arguments
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Kernel
from waveproof.specs.objects.elf import round_up
from waveproof.specs.terms.core import Term
from waveproof.verify.sim.arguments import Parameter, bind_arguments
from waveproof.verify.sim.grid import Grid
from waveproof.verify.sim.hostcalls import Hostcalls, Printer
from waveproof.verify.sim.local import Local
from waveproof.verify.sim.memory import LOCAL_APERTURE, PRIVATE_APERTURE, GlobalMemory

_KERNEL_DISPATCH_HEADER = 2 | 2 << 9 | 2 << 11  # with acquire and release at system scope
_QUEUE_SIZE, _QUEUE_APERTURES = 256, 64
_SEGMENT_ALIGN = 16
_HOSTCALLS = "hidden_hostcall_buffer"


@dataclass
class Dispatch:
    """`roots` has the roots of `specs.ir.inputs` that all lanes share, but the data pointer."""

    memory: GlobalMemory
    segments: dict[str, bytes]
    roots: dict[Term, int]
    local_size: int
    hostcalls: Hostcalls | None = None

    def value(self, root: Term) -> int | None:
        """Also knows the words of the segments."""
        place = inputs.segment_place(root)
        if place is None:
            return self.roots.get(root)
        segment, offset = place
        return int.from_bytes(self.segments[segment][offset : offset + 4], "little")


def all_hidden_arguments(kernel: Kernel) -> dict[str, tuple[int, int]]:
    """The offset and size of each."""
    rows = hidden_arguments(kernel).items()
    return {kind: (kernel.hidden_offset + row.offset, row.size) for kind, row in rows}


def _hidden_values(grid: Grid, queue: int, dynamic_local: int) -> dict[str, int]:
    by_axis = {
        "block_count": grid.whole_groups,
        "group_size": grid.group_size,
        "remainder": grid.remainder,
        "global_offset": grid.offset,
    }
    return {
        **{
            f"hidden_{name}_{axis}": value
            for name, values in by_axis.items()
            for axis, value in zip("xyz", values, strict=True)
        },
        "hidden_grid_dims": grid.dimensions,
        "hidden_dynamic_lds_size": dynamic_local,
        "hidden_private_base": PRIVATE_APERTURE,
        "hidden_shared_base": LOCAL_APERTURE,
        "hidden_queue_ptr": queue,
    }


def prepare_dispatch(
    grid: Grid,
    parameters: Sequence[Parameter],
    args: Sequence[Any],
    *,
    hidden: Mapping[str, tuple[int, int]],
    segment_size: int,
    fixed_local: int,
    most_local: int,
    private_size: int,
    printer: Printer | None = None,
) -> Dispatch:
    """`hidden` has the offset and size of each hidden argument to fill in.

    Only with a `printer` does the kernel get a buffer for hostcalls.
    """
    # Dynamic LDS starts where the fixed part ends, so it comes before the local arguments.
    dynamic = 0
    if isinstance(args, list | tuple) and len(args) == len(parameters) + 1:
        *own, last = args
        if isinstance(last, Local):
            args, dynamic = own, last.nbytes
    bound = bind_arguments(parameters, args, fixed_local + dynamic)
    if bound.local_size > most_local:
        raise Error(f"a work-group has {most_local} bytes of LDS, not {bound.local_size}")
    memory = bound.memory
    apertures = struct.pack("<II", LOCAL_APERTURE, PRIVATE_APERTURE)
    queue_content = (bytes(_QUEUE_APERTURES) + apertures).ljust(_QUEUE_SIZE, b"\0")
    queue = memory.map("the queue", queue_content, writable=False)

    values = _hidden_values(grid, queue, bound.local_size - fixed_local)
    hostcalls = None
    if printer and _HOSTCALLS in hidden:
        hostcalls = Hostcalls(memory, printer)
        values[_HOSTCALLS] = hostcalls.address
    for kind, (offset, size) in hidden.items():
        bound.put(offset, values.get(kind, 0).to_bytes(8, "little")[:size])
    bound.grow(round_up(max(segment_size, len(bound.segment), 1), _SEGMENT_ALIGN))
    segment = bytes(bound.segment)
    kernarg = memory.map("the kernel arguments", segment, writable=False)
    packet = struct.pack(
        "<5H2x5I8xQ16x",
        *(_KERNEL_DISPATCH_HEADER, grid.dimensions, *grid.group_size),
        *(*grid.size, private_size, bound.local_size, kernarg),
    )
    roots = {
        inputs.KERNARG_POINTER: kernarg,
        inputs.DISPATCH_POINTER: memory.map("the dispatch packet", packet, writable=False),
        inputs.QUEUE_POINTER: queue,
        inputs.DISPATCH_ID: 0,
        inputs.LOCAL_APERTURE: LOCAL_APERTURE,
        inputs.PRIVATE_APERTURE: PRIVATE_APERTURE,
    }
    segments = {"kernarg": segment, "dispatch": packet}
    return Dispatch(memory, segments, roots, bound.local_size, hostcalls)
