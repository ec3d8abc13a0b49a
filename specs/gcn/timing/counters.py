"""The instructions that wait for counters, and which of their bits hold which."""

from collections.abc import Mapping
from functools import cache

from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import NULL, Instruction, Register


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


@cache
def capacities(target: Target) -> dict[str, int]:
    """How many events each counter can hold."""
    counters = target.chip.isa.counters
    return ({} if counters.waits else counter_limits(target)) | dict(counters.sizes)


def waits_for(counts: Mapping[str, int], target: Target) -> list[Instruction]:
    """The fewest instructions that wait until each counter has fallen to its count."""
    left, code = dict(counts), []
    for name, fields in target.chip.isa.counters.waits.items():
        if fields.keys() <= left.keys():
            code.append(Instruction(name, (sum(at.put(left.pop(n)) for n, at in fields.items()),)))
    stores = left.pop("vscnt", None)
    if left:
        code.append(Instruction("s_waitcnt", (pack_waitcnt(target, **left),)))
    if stores is not None:
        code.append(Instruction("s_waitcnt_vscnt", (Register("s", NULL), stores)))
    return code


def waitcnt_counts(target: Target, immediate: int) -> dict[str, int]:
    """What `s_waitcnt` waits for."""
    if target.chip.isa.counters.waits:
        return dict.fromkeys(capacities(target), 0)
    return unpack_waitcnt(target, immediate)


def show_waits(counts: Mapping[str, int], target: Target) -> str:
    """The advice to wait, in a message."""
    if not target.chip.isa.counters.waits:
        named = (f"{name}({counts[name]})" for name in capacities(target) if name in counts)
        return f"`s_waitcnt {' '.join(named)}`"
    return " and ".join(f"`s_wait_{name} {count}`" for name, count in sorted(counts.items()))
