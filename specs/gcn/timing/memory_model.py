"""What surrounds an access or a fence, so that the caches and counters keep the IR's ordering.

The sequences are those of LLVM's memory model for AMDGPU, in WGP mode: a work-group may span two
L0 caches, and in CU mode it has just one.
"""

from typing import NamedTuple

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.instruction import NULL, Instruction, Register
from waveproof.specs.gcn.timing.caches import PLAIN, CachePolicy, Level, invalidating
from waveproof.specs.gcn.timing.counters import pack_waitcnt, unpack_waitcnt
from waveproof.specs.ir.program import (
    Access,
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
    """Each counter is `most` or less: after a wait for it, or because nothing can be pending."""

    counters: frozenset[str]
    most: int = 0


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
_CACHE_BITS = {"glc": 1, "slc": 2, "dlc": 4, "sc1": 16}  # as an intrinsic numbers them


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
        counts = unpack_waitcnt(target, statement.immediate).items()
        return Requirements(tuple(Wait(frozenset({name}), count) for name, count in counts))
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
    if not statement.cache:
        return needs
    known = target.chip.isa.encoding.formats["mubuf"].modifiers
    asked = {
        name: 1 for name, bit in _CACHE_BITS.items() if statement.cache & bit and name in known
    }
    return needs._replace(policy=CachePolicy(needs.policy | asked))


def instructions(item: Item, target: Target) -> list[Instruction]:
    """Fresh instructions that establish `item`."""
    if isinstance(item, Invalidate):
        return [Instruction(item.name, modifiers=dict(item.policy))]
    code = []
    if packed := dict.fromkeys(item.counters - {"vscnt"}, item.most):
        code.append(Instruction("s_waitcnt", (pack_waitcnt(target, **packed),)))
    if "vscnt" in item.counters:
        code.append(Instruction("s_waitcnt_vscnt", (Register("s", NULL), item.most)))
    return code


def _ordered(access: Access, target: Target) -> Requirements:
    if access.scope < Scope.GROUP or access.ordering == "unordered":
        return _NOTHING
    is_local = access.space == Space.LOCAL
    level, raised = (
        _level(Scope.GROUP if is_local else access.scope, target),
        target.chip.isa.counters,
    )
    before: tuple[Item, ...] = ()
    if access.releases:
        before = (() if isinstance(access, Load) else _write_back(level)) + _drain(level, target)
    after: tuple[Item, ...] = ()
    if access.acquires and not isinstance(access, Store):
        counters = [raised.lds] if access.space in (Space.LOCAL, Space.FLAT) else []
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


def _drain(level: Level, target: Target) -> tuple[Item, ...]:
    """Every earlier access has become visible at `level`."""
    counters = target.chip.isa.counters
    vector = () if level.in_order else (counters.vector_load, counters.vector_store)
    return _wait(counters.lds, counters.scalar_load, *vector)


def _wait(*counters: str) -> tuple[Item, ...]:
    return (Wait(frozenset(counters)),) if counters else ()


def _invalidate(level: Level) -> tuple[Item, ...]:
    return tuple(Invalidate(name, level.maintenance) for name in level.invalidate)


def _write_back(level: Level) -> tuple[Item, ...]:
    return tuple(Invalidate(name, level.maintenance) for name in level.write_back)
