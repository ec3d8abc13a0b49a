"""Runs a kernel of a GCN code object, as the ROCm runtime would."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.objects.elf import round_up
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.check.verdict import Finding, Status
from waveproof.verify.sim.arguments import Allocation, Parameter, natural_parameters
from waveproof.verify.sim.gcn.machine import LaunchState, Machine, StepLimit, Tracer
from waveproof.verify.sim.gcn.steps import PreparedCode
from waveproof.verify.sim.grid import BATCH_LANES, LARGEST_GROUP, Grid
from waveproof.verify.sim.hostcalls import Printer
from waveproof.verify.sim.hsa import Dispatch, prepare_dispatch
from waveproof.verify.sim.local import Local
from waveproof.verify.sim.memory import GlobalMemory
from waveproof.verify.sim.races.log import Log
from waveproof.verify.sim.races.pairs import find_races
from waveproof.verify.sim.variables import standing_in
from waveproof.verify.sim.watch import Watcher

__all__ = ["MAX_STEPS", "Local", "StepLimit", "run"]

MAX_STEPS = 2_000_000  # instructions of one wave
DYNAMIC_STACK = 16 * 1024  # bytes for each lane of a kernel that cannot bound its stack
_LARGEST_PRIVATE = 256 * 1024
_PRIVATE_IN_A_BATCH = 32 << 20
_SPARSEST_BATCH = 16

_KINDS = {"by_value": "value", "dynamic_shared_pointer": "local"}


def run(
    code: CodeObject,
    kernel: str,
    global_size: Sequence[int],
    local_size: Sequence[int],
    args: Sequence[Any],
    global_offset: Sequence[int] = (0, 0, 0),
    max_steps: int = MAX_STEPS,
    *,
    waves_apart: bool = False,
    watcher: Watcher | None = None,
    tracer: Tracer | None = None,
    variables: Mapping[str, Any] = {},
    progress: Callable[[int], None] | None = None,
    prepared: PreparedCode | None = None,
    resident: Iterable[Allocation] = (),
    tally: Callable[[int], None] = lambda steps: None,
    on_race: Callable[[Finding], None] | None = None,
    locate: Callable[[int], str] = lambda address: "",
    printer: Printer | None = None,
) -> None:
    """Buffers in `args` are updated in place. A fault names its instruction and its lane.

    Waves normally run in step. `waves_apart` runs one at a time, which shows a missing barrier.
    `prepared` may be kept from an earlier launch. What is `resident` lies at the host's addresses.
    `tally` is told how many instructions the waves of each batch ran in all, and `on_race` of
    each pair of accesses that nothing orders. `locate` gives the line of source for an address.
    `printer` gets what the kernel prints by hostcall.
    """
    loaded = _find(code, kernel)
    grid, metadata = Grid(global_size, local_size, global_offset), loaded.metadata
    grid.require(
        metadata.get(".max_flat_workgroup_size", LARGEST_GROUP),
        metadata.get(".reqd_workgroup_size"),
        bool(metadata.get(".uniform_work_group_size")),
    )
    private_size = _private_size(loaded)
    dispatch = _prepare(loaded, grid, args, private_size, printer)
    load_address, image = load_image(code, dispatch.memory)
    for each in resident:
        dispatch.memory.map_at(each.host_address, each.name, each.content, True, each.explain)
    job = LaunchState(
        prepared or PreparedCode(code, loaded, locate),
        dispatch,
        load_address,
        private_size,
        max_steps,
        waves_apart,
        watcher,
        progress,
        Log() if on_race else None,
        tracer,
    )
    # Lanes that only fill a wave cost next to nothing, so a batch of small groups can have more.
    wave_size = loaded.target.wave_size
    sparseness = min(max(wave_size // math.prod(grid.group_size), 1), _SPARSEST_BATCH)
    lanes = min(BATCH_LANES * sparseness, _PRIVATE_IN_A_BATCH // max(private_size, 1))
    with standing_in(code, image, variables):
        for batch in grid.batches(wave_size, lanes):
            machine = Machine(job, batch)
            machine.run()
            tally(int(machine.steps_taken.sum()))
    if job.log and on_race:
        for race in find_races(job.log):
            if dispatch.hostcalls and race.first.address in dispatch.hostcalls.extent:
                continue  # the host orders those accesses, and the log has none of its own
            status, rule = (
                (Status.PROVED, "same-value") if race.is_harmless else (Status.REFUTED, "race")
            )
            message = race.describe(job.steps.place, dispatch.memory)
            first, second = (each.record.site.place for each in (race.first, race.second))
            on_race(Finding(status, rule, message, kernel, second, other_address=first))


def _find(code: CodeObject, name: str) -> LoadedKernel:
    if not isinstance(name, str) or name not in code.kernels:
        known = ", ".join(code.kernels) or "none"
        raise Error(f"the object has no kernel {name!r} (it has: {known})")
    if not code.kernels[name].descriptor:
        raise Error(f"{name} has no kernel descriptor, so it cannot be launched")
    return code.kernels[name]


def _private_size(kernel: LoadedKernel) -> int:
    descriptor = kernel.descriptor
    enables = ("enable_private_segment", "system_sgpr_private_segment_wavefront_offset")
    if not any(descriptor.get(name) for name in enables):
        return 0
    size = round_up(descriptor["private_segment_fixed_size"], 4)
    if size > _LARGEST_PRIVATE:
        raise Error(f"a lane has {_LARGEST_PRIVATE} bytes of scratch memory, not {size}")
    return size + DYNAMIC_STACK * descriptor["uses_dynamic_stack"]


def _prepare(
    kernel: LoadedKernel,
    grid: Grid,
    args: Sequence[Any],
    private_size: int,
    printer: Printer | None,
) -> Dispatch:
    parameters, hidden = [], {}
    for entry in kernel.metadata.get(".args", ()):
        kind, place = entry[".value_kind"], (entry[".offset"], entry[".size"])
        if kind.startswith("hidden_"):
            hidden[kind] = place
        else:
            name, align = entry.get(".name", ""), entry.get(".pointee_align", 1)
            parameters.append(
                Parameter(
                    _KINDS.get(kind, "buffer"), *place, name, align, entry.get(".type_name", "")
                )
            )
    segment_size = kernel.metadata.get(".kernarg_segment_size", kernel.descriptor["kernarg_size"])
    is_described = ".args" in kernel.metadata or (kernel.metadata and not segment_size)
    if not is_described and isinstance(args, list | tuple):
        parameters = natural_parameters(args)
    return prepare_dispatch(
        grid,
        parameters,
        args,
        hidden=hidden,
        segment_size=segment_size,
        fixed_local=kernel.descriptor["group_segment_fixed_size"],
        most_local=kernel.target.chip.lds,
        private_size=private_size,
        printer=printer,
    )


def load_image(code: CodeObject, memory: GlobalMemory) -> tuple[int, Lanes]:
    """Map a fresh copy of the image, and return its address and its bytes."""
    image = bytearray(code.image)
    base = memory.reserve(len(image))
    for place, address in code.relocations:
        image[place : place + 8] = ((base + address) % (1 << 64)).to_bytes(8, "little")
    content = np.frombuffer(image, np.uint8)
    edges = {0, len(image), *(edge for part in code.writable for edge in (part.start, part.stop))}
    for start, stop in pairwise(sorted(edges)):
        writable = any(start in part for part in code.writable)
        name = "the object's variables" if writable else "the object's code and constants"
        memory.map_at(base + start, name, content[start:stop], writable)
    return base, content
