"""The immediate of `s_waitcnt`: which bits hold which counter."""

from functools import cache

from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.chips import Target


@cache
def counter_limits(target: Target) -> dict[str, int]:
    """The largest value of each counter, which is also the value that waits for nothing."""
    return {name: field.values[-1] for name, field in target.chip.isa.counters.waitcnt.items()}


def pack_waitcnt(target: Target, **counts: int) -> int:
    """A counter that is left out is not waited for."""
    fields, limits = target.chip.isa.counters.waitcnt, counter_limits(target)
    for name, count in counts.items():
        if not 0 <= count <= limits[name]:
            raise Error(f"{name} must be between 0 and {limits[name]} on {target.chip.name}")
    return sum(fields[name].put(count) for name, count in (limits | counts).items())


def unpack_waitcnt(target: Target, immediate: int) -> dict[str, int]:
    """The counters that `immediate` waits for. One that stands at its limit is left out."""
    fields = target.chip.isa.counters.waitcnt.items()
    return {name: field.get(immediate) for name, field in fields if ~immediate & field.mask}
