"""Cache policies, and the form of an instruction set's memory model."""

from collections.abc import Mapping
from typing import NamedTuple


class CachePolicy(dict[str, int]):
    """The values of cache modifiers. One is weaker than another if none of its values is higher."""

    def unmet_by(self, modifiers: Mapping[str, int]) -> list[str]:
        return [name for name, least in self.items() if modifiers.get(name, 0) < least]

    def __le__(self, modifiers: Mapping[str, int]) -> bool:
        return not self.unmet_by(modifiers)


PLAIN = CachePolicy()
NONTEMPORAL, LAST_USE = 1, 3  # values of `th`


class Level(NamedTuple):
    """How the waves of one scope come to agree on global memory.

    `in_order`: they share one cache that keeps vector accesses in order, so none is waited for.
    `invalidate` and `write_back` list instructions, which all have the policy `maintenance`.
    """

    in_order: bool
    load: CachePolicy
    store: CachePolicy
    atomic: CachePolicy
    invalidate: tuple[str, ...]
    write_back: tuple[str, ...]
    maintenance: CachePolicy


class MemoryModel(NamedTuple):
    """`volatile` and `nontemporal` give the policy of a load, then of a store."""

    group: Level
    agent: Level
    system: Level
    volatile: tuple[CachePolicy, CachePolicy]
    nontemporal: tuple[CachePolicy, CachePolicy]
    stronger: Mapping[str, str]  # for an invalidation of volatile lines, that of all lines


def invalidating(*invalidate: str, load: CachePolicy = PLAIN) -> Level:
    """A level under caches that write through, so that only loads can be stale."""
    return Level(False, load, PLAIN, PLAIN, invalidate, (), PLAIN)
