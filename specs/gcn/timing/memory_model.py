"""What surrounds an access or a fence, so that the caches and counters keep the IR's ordering.

The sequences are those of LLVM's memory model for AMDGPU, in WGP mode: a work-group may span two
L0 caches, and in CU mode it has just one. gfx942's are those of "Memory Model GFX942" in LLVM 22's
AMDGPUUsage, without `tg_split`, as llc 22 writes them. Its `sc0` and `nt` are `glc` and `slc` here.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import NULL, Instruction, Register
from waveproof.specs.gcn.timing.counters import pack_waitcnt
from waveproof.specs.ir.program import (
    Access,
    Barrier,
    Fence,
    Load,
    Scope,
    Space,
    Statement,
    Store,
)


class Wait(NamedTuple):
    """Each counter is zero: after a wait for it, or because nothing can be pending on it."""

    counters: frozenset[str]


class Invalidate(NamedTuple):
    """The cache instruction of this name runs, with at least these `bits`. It may write back."""

    name: str
    bits: tuple[str, ...] = ()


Item = Wait | Invalidate


class Requirements(NamedTuple):
    """`modifiers` are cache bits. They never include the `glc` that makes an atomic return."""

    before: tuple[Item, ...] = ()
    after: tuple[Item, ...] = ()
    modifiers: Mapping[str, int] = {}


class _Level(NamedTuple):
    """How the waves of one scope come to agree on global memory.

    `in_order`: they share one cache that keeps vector accesses in order, so none is waited for.
    `invalidate` and `write_back` list instructions, which all take `cache_bits`.
    """

    in_order: bool
    load_bits: str
    invalidate: str
    store_bits: str = ""
    atomic_bits: str = ""
    write_back: str = ""
    cache_bits: str = ""


class _Model(NamedTuple):
    """`volatile` and `nontemporal` give the bits of a load, then of a store.

    With no `system`, that scope needs no more than `agent`.
    """

    store_counter: str
    group: _Level
    agent: _Level
    volatile: tuple[str, str]
    nontemporal: tuple[str, str]
    system: _Level | None = None

    def level(self, scope: Scope) -> _Level:
        if scope == Scope.GROUP:
            return self.group
        return self.system if self.system and scope == Scope.SYSTEM else self.agent


_MODELS = {
    "gfx9": _Model(
        store_counter="vmcnt",
        group=_Level(True, "", ""),
        agent=_Level(False, "glc", "buffer_wbinvl1_vol"),
        volatile=("glc", ""),
        nontemporal=("glc slc", "glc slc"),
    ),
    "gfx942": _Model(
        store_counter="vmcnt",
        group=_Level(True, "glc", "", "glc"),
        agent=_Level(False, "sc1", "buffer_inv", "sc1", "", "buffer_wbl2", "sc1"),
        system=_Level(False, "glc sc1", "buffer_inv", "glc sc1", "sc1", "buffer_wbl2", "glc sc1"),
        volatile=("glc sc1", "glc sc1"),
        nontemporal=("slc", "slc"),
    ),
    "gfx10": _Model(
        store_counter="vscnt",
        group=_Level(False, "glc", "buffer_gl0_inv"),
        agent=_Level(False, "glc dlc", "buffer_gl1_inv buffer_gl0_inv"),
        volatile=("glc dlc", ""),
        nontemporal=("slc", "glc slc"),
    ),
    "gfx11": _Model(
        store_counter="vscnt",
        group=_Level(False, "glc", "buffer_gl0_inv"),
        agent=_Level(False, "glc", "buffer_gl1_inv buffer_gl0_inv"),
        volatile=("glc dlc", "dlc"),
        nontemporal=("slc dlc", "glc slc dlc"),
    ),
}

_NOTHING = Requirements()


@cache
def _model(target: Target) -> _Model:
    model = _MODELS[target.chip.isa]
    if target.cu_mode:
        model = model._replace(group=_Level(False, "", ""))
    if target.is_pal:  # only HSA marks the memory that an acquire must reread as volatile
        whole = model.agent.invalidate.replace("buffer_wbinvl1_vol", "buffer_wbinvl1")
        model = model._replace(agent=model.agent._replace(invalidate=whole))
    return model


def requirements(statement: Statement, target: Target) -> Requirements:
    """What must hold before and after a statement's own instructions. A fence has none."""
    model = _model(target)
    if isinstance(statement, Barrier):
        drained = ("vmcnt", "lgkmcnt") if target.has(Feature.BARRIER_NEEDS_WAIT) else ()
        return Requirements(before=_wait(*drained))
    if isinstance(statement, Fence):
        if statement.scope < Scope.GROUP:
            return _NOTHING
        level = model.level(statement.scope)
        before = (_write_back(level) if statement.releases else ()) + _drain(model, level)
        return Requirements(before, _invalidate(level) if statement.acquires else ())
    if not isinstance(statement, Access):
        return _NOTHING
    # No other work-item sees private memory, so there an ordering asks for nothing.
    if statement.ordering and statement.space != Space.PRIVATE:
        return _ordered(statement, model)
    return _unordered(statement, model)


def instructions(item: Item, target: Target) -> list[Instruction]:
    """Fresh instructions that establish `item`."""
    if isinstance(item, Invalidate):
        return [Instruction(item.name, modifiers=dict.fromkeys(item.bits, 1))]
    code = []
    if packed := dict.fromkeys(item.counters - {"vscnt"}, 0):
        code.append(Instruction("s_waitcnt", (pack_waitcnt(target, **packed),)))
    if "vscnt" in item.counters:
        code.append(Instruction("s_waitcnt_vscnt", (Register("s", NULL), 0)))
    return code


def _ordered(access: Access, model: _Model) -> Requirements:
    if access.scope < Scope.GROUP or access.ordering == "unordered":
        return _NOTHING
    is_local = access.space == Space.LOCAL
    level = model.group if is_local else model.level(access.scope)
    before: tuple[Item, ...] = ()
    if access.releases:
        before = (() if isinstance(access, Load) else _write_back(level)) + _drain(model, level)
    after: tuple[Item, ...] = ()
    if access.acquires and not isinstance(access, Store):
        counters = ["lgkmcnt"] if access.space in (Space.LOCAL, Space.FLAT) else []
        if not is_local and not level.in_order:
            # An atomic counts as a load if it returns the old value, and as a store if not.
            counters += ["vmcnt"] if isinstance(access, Load) else ["vmcnt", model.store_counter]
        after = _wait(*counters) + _invalidate(level)
    bits = level.store_bits if isinstance(access, Store) else level.atomic_bits
    bits = level.load_bits if isinstance(access, Load) else bits
    return Requirements(before, after, _bits("" if is_local else bits))


def _unordered(access: Access, model: _Model) -> Requirements:
    if access.space == Space.LOCAL or not isinstance(access, Load | Store):
        return _NOTHING
    is_store = isinstance(access, Store)
    if access.volatile:
        counter = model.store_counter if is_store else "vmcnt"
        return Requirements((), _wait(counter), _bits(model.volatile[is_store]))
    if access.nontemporal:
        return Requirements(modifiers=_bits(model.nontemporal[is_store]))
    return _NOTHING


def _drain(model: _Model, level: _Level) -> tuple[Item, ...]:
    """Every earlier access has become visible at `level`."""
    return _wait("lgkmcnt") if level.in_order else _wait("lgkmcnt", "vmcnt", model.store_counter)


def _wait(*counters: str) -> tuple[Item, ...]:
    return (Wait(frozenset(counters)),) if counters else ()


def _invalidate(level: _Level) -> tuple[Item, ...]:
    return _cache_instructions(level.invalidate, level)


def _write_back(level: _Level) -> tuple[Item, ...]:
    return _cache_instructions(level.write_back, level)


def _cache_instructions(names: str, level: _Level) -> tuple[Item, ...]:
    return tuple(Invalidate(name, tuple(level.cache_bits.split())) for name in names.split())


def _bits(names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), 1)
