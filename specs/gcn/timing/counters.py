"""The immediate of `s_waitcnt`: which bits hold which counter."""

from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.chips import Target

# Each counter is a list of (lowest bit, width), least significant piece first.
_PIECES: dict[str, dict[str, tuple[tuple[int, int], ...]]] = {
    "gfx9": {"vmcnt": ((0, 4), (14, 2)), "expcnt": ((4, 3),), "lgkmcnt": ((8, 4),)},
    "gfx10": {"vmcnt": ((0, 4), (14, 2)), "expcnt": ((4, 3),), "lgkmcnt": ((8, 6),)},
    "gfx11": {"vmcnt": ((10, 6),), "expcnt": ((0, 3),), "lgkmcnt": ((4, 6),)},
}
_PIECES["gfx942"] = _PIECES["gfx9"]


def counter_limits(target: Target) -> dict[str, int]:
    """The largest value of each counter, which is also the value that waits for nothing."""
    return {
        name: (1 << sum(width for _, width in pieces)) - 1
        for name, pieces in _PIECES[target.chip.isa].items()
    }


def pack_waitcnt(
    target: Target,
    vmcnt: int | None = None,
    lgkmcnt: int | None = None,
    expcnt: int | None = None,
) -> int:
    """A counter that is left out is not waited for."""
    wanted = {"vmcnt": vmcnt, "lgkmcnt": lgkmcnt, "expcnt": expcnt}
    immediate = 0
    for name, limit in counter_limits(target).items():
        count = wanted[name]
        if count is None:
            count = limit
        if not 0 <= count <= limit:
            raise Error(f"{name} must be between 0 and {limit} on {target.chip.name}")
        for low, width in _PIECES[target.chip.isa][name]:
            immediate |= (count & ((1 << width) - 1)) << low
            count >>= width
    return immediate


def unpack_waitcnt(target: Target, immediate: int) -> dict[str, int]:
    """The counters that `immediate` waits for. One that stands at its limit is left out."""
    counts = {}
    for name, limit in counter_limits(target).items():
        count = 0
        for low, width in reversed(_PIECES[target.chip.isa][name]):
            count = count << width | immediate >> low & ((1 << width) - 1)
        if count != limit:
            counts[name] = count
    return counts
