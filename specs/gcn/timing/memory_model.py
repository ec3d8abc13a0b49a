"""What surrounds an access or a fence, so that the caches and counters keep the IR's ordering.

The sequences are those of LLVM's memory model for AMDGPU, in WGP mode: a work-group may span two
L0 caches, and in CU mode it has just one.
"""

from typing import NamedTuple

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.encoding.formats import bits, flags
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.timing.caches import PLAIN, CachePolicy, Level, invalidating
from waveproof.specs.gcn.timing.counters import capacities, waitcnt_counts, waits_for
from waveproof.specs.ir.program import (
    Access,
    AsyncWait,
    Atomic,
    Barrier,
    CounterWait,
    Fence,
    Load,
    Scope,
    Space,
    Statement,
    Store,
)


class Wait(NamedTuple):
    """Each counter is `most` or less: after a wait for it, or because nothing can be pending.

    One that `guards_scalar_loads` is needed only for those of memory that may be written.
    """

    counters: frozenset[str]
    most: int = 0
    guards_scalar_loads: bool = False


class Invalidate(NamedTuple):
    """The cache instruction of this name runs, with at least this policy. It may write back."""

    name: str
    policy: CachePolicy = PLAIN


Item = Wait | Invalidate


class Requirements(NamedTuple):
    """The policy never includes the `glc` that makes an atomic return."""

    before: tuple[Item, ...] = ()
    after: tuple[Item, ...] = ()
    policy: CachePolicy = PLAIN


_NOTHING = Requirements()
# As an intrinsic numbers them. A chip has either flags, or the two fields.
_CACHE_BITS = flags(glc=0, slc=1, dlc=2, sc1=4)
_CACHE_FIELDS = {"th": bits(0, 3), "scope": bits(3, 2)}


def _level(scope: Scope, target: Target) -> Level:
    model = target.chip.isa.memory_model
    if scope == Scope.GROUP:
        return invalidating() if target.cu_mode else model.group
    level = model.system if scope == Scope.SYSTEM else model.agent
    if target.is_pal:  # only HSA marks the memory that an acquire must reread as volatile
        whole = tuple(model.stronger.get(name, name) for name in level.invalidate)
        return level._replace(invalidate=whole)
    return level


def requirements(statement: Statement, target: Target) -> Requirements:
    """What must hold before and after a statement's own instructions. A fence has none."""
    if isinstance(statement, Barrier):
        return Requirements(before=_wait(*target.chip.isa.barrier.drained))
    if isinstance(statement, CounterWait):
        counts = counts_of(statement, target).items()
        return Requirements(tuple(Wait(frozenset({name}), count) for name, count in counts))
    if isinstance(statement, AsyncWait):  # the code may store by either way
        counters = target.chip.isa.counters
        return Requirements(_wait(counters.vector_load, counters.lds))
    if isinstance(statement, Fence):
        if statement.scope < Scope.GROUP:
            return _NOTHING
        if statement.is_local:  # LDS has no cache
            return Requirements(_wait(target.chip.isa.counters.lds))
        level = _level(statement.scope, target)
        before = (_write_back(level) if statement.releases else ()) + _drain(level, target)
        return Requirements(before, _invalidate(level) if statement.acquires else ())
    if not isinstance(statement, Access):
        return _NOTHING
    # No other work-item sees private memory, so there an ordering asks for nothing.
    is_ordered = statement.ordering and statement.space != Space.PRIVATE
    needs = (_ordered if is_ordered else _unordered)(statement, target)
    if isinstance(statement, Atomic) and statement.states_policy:
        needs = needs._replace(policy=PLAIN)
    if statement.cache:
        known = target.chip.isa.encoding.formats["mubuf"].modifiers
        fields = _CACHE_FIELDS if "scope" in known else _CACHE_BITS
        policy = CachePolicy(needs.policy)
        for name, at in fields.items():
            if name in known and at.get(statement.cache) > policy.get(name, 0):
                policy[name] = at.get(statement.cache)
        needs = needs._replace(policy=policy)
    if target.has(Feature.SYSTEM_STORE_BUG) and isinstance(statement, Store) and not is_ordered:
        counters = target.chip.isa.counters
        if target.chip.isa.memory_model.system.store <= needs.policy:
            first = _wait(counters.vector_load, counters.vector_store, counters.scalar_load)
            return needs._replace(before=first)
    return needs


def counts_of(wait: CounterWait, target: Target) -> dict[str, int]:
    if not wait.counter:
        return waitcnt_counts(target, wait.immediate)
    if not target.chip.isa.counters.waits:
        raise Unsupported(f"{target.chip.name} has no s_wait_{wait.counter}")
    is_idle = wait.immediate >= capacities(target)[wait.counter]
    return {} if is_idle else {wait.counter: wait.immediate}


def instructions(item: Item, target: Target) -> list[Instruction]:
    """Fresh instructions that establish `item`."""
    if isinstance(item, Invalidate):
        return [Instruction(item.name, modifiers=dict(item.policy))]
    return waits_for(dict.fromkeys(item.counters, item.most), target)


def _ordered(access: Access, target: Target) -> Requirements:
    if access.scope < Scope.GROUP or access.ordering == "unordered":
        return _NOTHING
    is_local, waits_for_lds = access.space == Space.LOCAL, not access.is_one_space
    if is_local and not waits_for_lds:  # LDS keeps its own accesses in order
        return _NOTHING
    level, raised = (
        _level(Scope.GROUP if is_local else access.scope, target),
        target.chip.isa.counters,
    )
    before: tuple[Item, ...] = ()
    if access.releases:
        before = () if isinstance(access, Load) else _write_back(level)
        before += _drain(level, target, waits_for_lds)
    after: tuple[Item, ...] = ()
    if access.acquires and not isinstance(access, Store):
        counters = [raised.lds] * (waits_for_lds and access.space in (Space.LOCAL, Space.FLAT))
        if not is_local and not level.in_order:
            # An atomic counts as a load if it returns the old value, and as a store if not.
            counters += [raised.vector_load] + [raised.vector_store] * (
                not isinstance(access, Load)
            )
        after = _wait(*counters) + _invalidate(level)
    policy = level.store if isinstance(access, Store) else level.atomic
    policy = level.load if isinstance(access, Load) else policy
    return Requirements(before, after, PLAIN if is_local else policy)


def _unordered(access: Access, target: Target) -> Requirements:
    if access.space == Space.LOCAL or not isinstance(access, Load | Store):
        return _NOTHING
    is_store, isa = isinstance(access, Store), target.chip.isa
    if access.volatile:
        counter = isa.counters.vector_store if is_store else isa.counters.vector_load
        return Requirements((), _wait(counter), isa.memory_model.volatile[is_store])
    if access.nontemporal:
        return Requirements(policy=isa.memory_model.nontemporal[is_store])
    return _NOTHING


def _drain(level: Level, target: Target, waits_for_lds: bool = True) -> tuple[Item, ...]:
    """Every earlier access has become visible at `level`."""
    counters = target.chip.isa.counters
    vector = () if level.in_order else (counters.vector_load, counters.vector_store)
    scalar = Wait(frozenset({counters.scalar_load}), guards_scalar_loads=True)
    waited = (*[counters.lds] * waits_for_lds, *vector)
    return _wait(*waited) + (scalar,) * (counters.scalar_load not in waited)


def _wait(*counters: str) -> tuple[Item, ...]:
    return (Wait(frozenset(counters)),) if counters else ()


def _invalidate(level: Level) -> tuple[Item, ...]:
    return tuple(Invalidate(name, level.maintenance) for name in level.invalidate)


def _write_back(level: Level) -> tuple[Item, ...]:
    return tuple(Invalidate(name, level.maintenance) for name in level.write_back)
