"""Guesses at where another compiler put a kernel's variables."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, permutations, product

from waveproof.specs.gcn.abi import hsa
from waveproof.specs.ir.program import Kernel, MemoryObject, Space
from waveproof.specs.objects.model import CodeObject
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.layout import region
from waveproof.verify.check.unaided.attempt import start_of

_MAX_GUESSES = 6
_SMALL_FRAME = 16  # LLVM shares no place in one, and it has a spare word
_FIRSTS: Sequence[int] = (0, 4)


def layouts(kernel: Kernel, code: CodeObject) -> Iterator[dict[str, int]]:
    """The likeliest first. Offsets of globals count from the start of the image."""
    try:
        descriptor = start_of(kernel, code).loaded.descriptor
    except Failure:
        descriptor = {}  # the checker will say what is wrong
    within = {space: [o for o in kernel.objects if region(o.space) == space] for space in Space}
    found = {item.name: _find(item, code) for item in within[Space.GLOBAL]}
    local = packings(within[Space.LOCAL], descriptor.get("group_segment_fixed_size", 0))
    size, firsts = descriptor.get("private_segment_fixed_size", 0), _FIRSTS
    if callee := kernel.callee:
        within[Space.PRIVATE] = [o for o in within[Space.PRIVATE] if o.name not in callee.copies]
        size, firsts = hsa.STACK_LIMIT, tuple(callee.stack_size + each for each in firsts)
    hosts = _hosts(within[Space.PRIVATE])
    private = packings(within[Space.PRIVATE], size, firsts, hosts)
    if size <= _SMALL_FRAME:
        private.sort(key=lambda offsets: has_guests(kernel, offsets))
    for in_local, in_private in islice(product(local, private), _MAX_GUESSES):
        yield found | in_local | in_private


def has_guests(kernel: Kernel, offsets: Mapping[str, int]) -> bool:
    places = [offsets[item.name] for item in kernel.objects if item.lives_apart_from]
    return len(set(places)) < len(places)


def _find(item: MemoryObject, code: CodeObject) -> int:
    """By its symbol, or else the first aligned place that has the initial value."""
    if item.symbol in code.variables:
        return code.variables[item.symbol].place.start
    data, start = item.data.ljust(item.size, b"\0"), 0
    while (start := code.image.find(data, start)) >= 0:
        is_writable = any(start in span for span in code.writable)
        is_taken = any(start in variable.place for variable in code.variables.values())
        if start % item.align == 0 and is_writable >= item.writable and not is_taken:
            return start
        start += 1
    return 0


def _hosts(objects: Sequence[MemoryObject]) -> dict[str, str]:
    """LLVM puts an alloca in the place of the first larger one with which it is never alive."""
    hosts: dict[str, str] = {}
    for host in sorted(objects, key=lambda item: -item.size):
        if host.name not in hosts:
            hosts[host.name], free = host.name, host.lives_apart_from
            for guest in sorted(objects, key=lambda item: -item.size):
                if guest.name in free and guest.name not in hosts:
                    hosts[guest.name], free = host.name, free & guest.lives_apart_from
    return {guest: host for guest, host in hosts.items() if guest != host}


def packings(
    objects: Sequence[MemoryObject],
    size: int,
    firsts: Sequence[int] = _FIRSTS,
    hosts: Mapping[str, str] | None = None,
) -> list[dict[str, int]]:
    """Some orders of the objects that fit, packed from each of the offsets `firsts` on.

    The first two have each guest in the place of its host, if there are `hosts`.
    """
    found: list[dict[str, int]] = []
    if hosts:
        apart = packings([item for item in objects if item.name not in hosts], size, firsts)
        found += [each | {guest: each[host] for guest, host in hosts.items()} for each in apart[:2]]
    fixed = [item for item in objects if item.size]
    by_alignment = sorted(fixed, key=lambda item: (-item.align, -item.size, item.symbol))
    for first in firsts:
        for order in (by_alignment, fixed, *islice(permutations(fixed), _MAX_GUESSES)):
            offsets, end = {item.name: size for item in objects}, first
            for item in order:
                offsets[item.name] = end + -end % item.align
                end = offsets[item.name] + item.size
            if end <= size and offsets not in found:
                found.append(offsets)
    return found or [{item.name: 0 for item in objects}]
