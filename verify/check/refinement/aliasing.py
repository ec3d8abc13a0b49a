"""When two statements may change places, and when memory is as the launch left it."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property

from waveproof.specs.ir.program import (
    Access,
    Atomic,
    Barrier,
    Collective,
    Load,
    Space,
    Statement,
    Store,
    Synchronizing,
    ignores_memory,
)
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.folding import ones
from waveproof.verify.check.refinement.layout import region
from waveproof.verify.check.refinement.source import Route, SourceKernel

_ANYTHING = ""  # the base of an access that could be anywhere


class _Sync(Enum):
    """It takes both to be ordered after a work-item with which no barrier is shared."""

    SIGNAL = auto()  # an atomic or volatile read
    ACQUIRE = auto()


_Effect = _Sync | str  # or the base of a write to global memory


def is_plain(statement: Statement) -> bool:
    """A load or store that orders nothing."""
    return isinstance(statement, Load | Store) and not (statement.volatile or statement.ordering)


def is_constant(statement: Statement) -> bool:
    """A plain load of memory that nothing writes, which may therefore happen at any time."""
    if not isinstance(statement, Load) or not is_plain(statement):
        return False
    return statement.invariant or statement.space == Space.CONSTANT


def _are_apart(first: Term, first_size: int, second: Term, second_size: int) -> bool:
    (base, low), (other_base, high) = T.split_offset(first), T.split_offset(second)
    span = 1 << first.width
    return base is other_base and first_size <= (high - low) % span <= span - second_size


class Aliasing:
    """Decides which statements may change places."""

    def __init__(self, source: SourceKernel) -> None:
        self._source = source
        kernel = source.kernel
        self._objects = {item.name for item in kernel.objects}
        # No pointer that is based on something else reaches these.
        self._exclusive = {item.name for item in kernel.objects if item.space == Space.PRIVATE}
        self._exclusive |= {each.name for each in kernel.arguments if each.noalias}

    def commute(self, first: Statement, second: Statement, route: Route) -> bool:
        if is_constant(first) or is_constant(second):
            return True
        if ignores_memory(first) or ignores_memory(second):
            return True
        if not isinstance(first, Access) or not isinstance(second, Access):
            # A fence or a barrier means nothing to memory that no other work-item sees.
            return any(
                isinstance(each, Access) and is_plain(each) and each.space == Space.PRIVATE
                for each in (first, second)
            )
        if not (is_plain(first) and is_plain(second)):
            return False
        if isinstance(first, Load) and isinstance(second, Load):
            return True
        if first.row == second.row != 0:  # the ranges of a `memcpy` are apart, or the same
            return True
        if self.never_meet(first, second):
            return True
        is_comparable = first.space == second.space != Space.BUFFER
        return is_comparable and (
            _are_apart(first.address, first.size, second.address, second.size)
            or _are_apart(
                route.value(first.address), first.size, route.value(second.address), second.size
            )
            or self._lies_below(first, second, route)
            or self._lies_below(second, first, route)
        )

    def _lies_below(self, low: Access, high: Access, route: Route) -> bool:
        """Whether known bits alone put each byte of one before each of the other."""
        (_, most), (least, last) = (self._range(route.value(each.address)) for each in (low, high))
        return most + low.size <= least and last + high.size <= 1 << high.address.width

    def _range(self, address: Term) -> tuple[int, int]:
        zeros, least = self._source.prover.known.of(address)
        whole = least, ones(address.width) ^ zeros
        if address.op != "add":
            return whole
        (a, b), (c, d) = map(self._range, address.args)
        return (a + c, b + d) if b + d <= ones(address.width) else whole

    def never_meet(self, first: Access, second: Access) -> bool:
        """Whether the two touch different bytes, in whatever work-items and trips they run."""
        spaces = {region(first.space), region(second.space)}
        if len(spaces) == 2 and Space.FLAT not in spaces:
            return True
        return self._are_distinct(first.base, second.base)

    def _are_distinct(self, first: str, second: str) -> bool:
        bases = frozenset((first, second))
        if len(bases) == 1 or _ANYTHING in bases or bases in self._source.layout.overlapping:
            return False
        return bases <= self._objects or not bases.isdisjoint(self._exclusive)

    def is_untouched(self, load: Load) -> bool:
        """Whether no write to the load's global memory can happen before it, short of a race."""
        if is_constant(load):
            return True
        if self._source.kernel.callee:
            return False  # its caller may have written anything
        effects, before = self._effects
        earlier = {effect for n, effect in enumerate(effects) if before[load] >> n & 1}
        if earlier >= set(_Sync):
            return False  # any work-item of the launch may have written anything
        return all(self._are_distinct(base, load.base) for base in earlier if isinstance(base, str))

    @cached_property
    def _effects(self) -> tuple[list[_Effect], dict[Statement, int]]:
        """The kernel's effects, and for each statement a bit for each that may come first.

        What other work-items did before a barrier lies on some path to that barrier too.
        """
        effects: dict[_Effect, int] = {}
        within: dict[Statement, int] = {}
        own = []
        for block in self._source.kernel.blocks:
            done = 0
            for statement in block.statements:
                within[statement] = done
                for effect in _effects_of(statement):
                    done |= 1 << effects.setdefault(effect, len(effects))
            own.append(done)
        before, block_of = self._source.control.on_some_path(own), self._source.block_of
        return list(effects), {each: bits | before[block_of[each]] for each, bits in within.items()}


def _effects_of(statement: Statement) -> Iterator[_Effect]:
    is_barrier = isinstance(statement, Barrier | Collective) and not ignores_memory(statement)
    if is_barrier or (isinstance(statement, Synchronizing) and statement.acquires):
        yield _Sync.ACQUIRE
    if isinstance(statement, Load | Atomic) and not is_plain(statement):
        yield _Sync.SIGNAL
    if isinstance(statement, Store | Atomic) and region(statement.space) in (
        Space.GLOBAL,
        Space.FLAT,
    ):
        yield statement.base
