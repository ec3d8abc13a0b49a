"""The static check for races, from a module's source to a verdict."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

from waveproof._driver import ModuleSource
from waveproof._family import CompileRequest
from waveproof._races.places import Places
from waveproof._targets import settle
from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.gcn.isa.chips import CHIPS
from waveproof.specs.gcn.meaning.cross_lane import shape_of
from waveproof.specs.gcn.timing.memory_model import counts_of
from waveproof.specs.ir.program import Kernel, Module
from waveproof.specs.r600.chips import CHIPS as R600_CHIPS
from waveproof.verify.check.races import check_races
from waveproof.verify.check.races.launch import Machine
from waveproof.verify.check.verdict import Verdict
from waveproof.verify.refute.races import Hunt
from waveproof.verify.sim.grid import Grid


def _machine(request: CompileRequest, module: Module) -> Machine:
    if request.mcpu not in CHIPS:
        return Machine(size := R600_CHIPS[request.mcpu].wave_size, size, True, lambda wait: False)
    from waveproof._gcn import targets_of

    target = targets_of(request, module)[0]
    isa = target.chip.isa
    return Machine(
        *shape_of(target),
        bool(isa.barrier.drained),
        lambda wait: counts_of(wait, target).get(isa.counters.lds) == 0,
        lambda wait: counts_of(wait, target).get(isa.counters.vector_load) == 0,
    )


def _checked_size(kernel: Kernel, local_size: Sequence[int] | None) -> tuple[int, ...] | None:
    if kernel.shader:
        raise Unsupported(f"@{kernel.name} is a shader, and races are sought only in kernels")
    if local_size is None:
        return None
    try:
        grid = Grid(local_size, local_size)
        grid.require(kernel.max_group_size, kernel.required_group_size)
        if math.prod(grid.group_size) < kernel.min_group_size:
            raise Error(f"a work-group must have at least {kernel.min_group_size} work-items")
    except Error as error:
        raise Error(f"kernel {kernel.name}: {str(error).replace('global', 'local')}") from None
    return grid.group_size[: grid.dimensions]


def _tracked_kernels(program: ModuleSource) -> Callable[[str], Kernel]:
    """By name, with poison tracked. They are read only once a race is found."""

    @cache
    def kernels() -> dict[str, Kernel]:
        return {kernel.name: kernel for kernel in program.read(track_poison=True).kernels}

    return lambda name: kernels()[name]


def judge_races(
    module: Module,
    request: CompileRequest,
    local_size: Sequence[int] | None,
    places: Places,
    tell: Callable[[str], None] = lambda activity: None,
) -> Verdict:
    machine, kernels = _machine(settle(request, module), module), {}
    sizes = [_checked_size(kernel, local_size) for kernel in module.kernels]
    tracked_kernel = _tracked_kernels(places.program)
    for number, (kernel, size) in enumerate(zip(module.kernels, sizes, strict=True), 1):
        tell(f"looking for races in {kernel.name}, kernel {number} of {len(sizes)}")
        cite, address_of = (
            partial(places.cite, kernel.name),
            partial(places.address_of, kernel.name),
        )
        tracked = partial(tracked_kernel, kernel.name)
        hunt = Hunt(
            kernel, tracked, machine.wave_size, machine.barrier_drains, size, cite, address_of
        )
        kernels[kernel.name] = check_races(kernel, machine, size, hunt)
    return Verdict(kernels)
