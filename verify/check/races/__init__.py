"""Proves that a kernel's IR has no data race, for all inputs.

The work-items of a group reach the same barriers. So two accesses that no barrier orders lie in one
**interval**, from a barrier or the start up to the next barrier. For each interval, two arbitrary
work-items start from any state that the barrier allows, and the solver shows that no access of one
overlaps a write of the other. Between groups, the whole kernel is one interval.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile

from waveproof.specs.assumptions import assumption
from waveproof.specs.ir.program import (
    Access,
    Barrier,
    CounterWait,
    Fence,
    Intrinsic,
    Kernel,
    Load,
    Scope,
    Space,
    Statement,
    Store,
)
from waveproof.specs.terms import build as T
from waveproof.verify.check.races.agreement import Agreement
from waveproof.verify.check.races.conflicts import Conflicts, Doubt
from waveproof.verify.check.races.invariants import with_invariants
from waveproof.verify.check.races.launch import Launch, Machine
from waveproof.verify.check.races.shape import Shape
from waveproof.verify.check.races.walk import Context, Walk, interval
from waveproof.verify.check.refinement.failure import Failure, Unprovable
from waveproof.verify.check.refinement.memory import cite
from waveproof.verify.check.verdict import Finding, KernelVerdict, Status, Tier, not_understood

_BUDGETS = {Space.LOCAL: 40_000_000, Space.GLOBAL: 2_000_000}
_NAMES = {Space.LOCAL: "LDS", Space.GLOBAL: "global memory"}


# Looks for a launch with a race in LDS, or with `True` in any memory. The doubt may guide it.
Refuter = Callable[[Doubt | None, bool], Sequence[Finding]]


def _memory_of(kernel: Kernel, access: Access) -> set[Space]:
    if access.space == Space.FLAT and not access.base.startswith("arg"):
        return {Space.LOCAL, Space.GLOBAL} if _has_lds(kernel) else {Space.GLOBAL}
    if access.space in (Space.LOCAL, Space.PRIVATE):
        return {access.space}
    return set() if isinstance(access, Load) and access.invariant else {Space.GLOBAL}


def _has_lds(kernel: Kernel) -> bool:
    spaces = [each.space for each in kernel.objects] + [each.space for each in kernel.arguments]
    return Space.LOCAL in spaces


def _ordering_barriers(kernel: Kernel, space: Space, machine: Machine) -> Iterator[Statement]:
    """A barrier orders only what is done before it, and global memory only if it is read afresh."""

    def fences(statements: Sequence[Statement]) -> list[Fence]:
        near = takewhile(lambda each: not isinstance(each, Access), statements)
        return [
            f
            for f in near
            if isinstance(f, Fence) and f.scope >= Scope.GROUP and space in f.promised
        ]

    is_local = space == Space.LOCAL
    loads_into_lds = any(isinstance(f, Fence) and not f.promised for f in kernel.statements)
    needed = (machine.drains, machine.drains_loads) if loads_into_lds else (machine.drains,)
    for block in kernel.blocks:
        for n, each in enumerate(block.statements):
            if not isinstance(each, Barrier) or each.is_split:
                continue
            before, after = fences(block.statements[:n][::-1]), fences(block.statements[n:])
            waits = [f for f in before if isinstance(f, CounterWait) and is_local]
            is_done = (
                machine.barrier_drains
                or any(f.releases for f in before)
                or all(any(map(drains, waits)) for drains in needed)
            )
            if is_done and (is_local or any(f.acquires for f in after)):
                yield each


class _Proof:
    """Of one kind of memory."""

    def __init__(self, kernel: Kernel, space: Space, launch: Launch, machine: Machine) -> None:
        every = (each for each in kernel.statements if isinstance(each, Access))
        accesses = {each for each in every if space in _memory_of(kernel, each)}
        for each in kernel.statements:
            if isinstance(each, Store) and each.is_async:
                raise Unprovable("unmodelled", f"when {cite(each)} lands is outside the proof")
        self._shape = Shape(kernel, accesses, set(_ordering_barriers(kernel, space, machine)))
        self._space, self._launch = space, launch
        self.assumptions: list[str] = []
        self.queries = 0
        self._labelled: dict[Store, list[int] | None] = {}

    def doubt(self) -> Doubt | None:
        shape = self._shape
        for number in sorted(shape.divergent):
            for each in shape.blocks[number].statements:
                if isinstance(each, Barrier):
                    raise Unprovable("barrier", f"a group may not reach {cite(each)} together")
        context = Context(shape, self._launch)
        doubt = self._attempt(context)
        if doubt and doubt.values and shape.control.loops:
            doubt = self._attempt(with_invariants(context))
        return doubt

    @cached_property
    def _agreement(self) -> Agreement:
        return Agreement(Context(self._shape, self._launch))

    def _labels(self, store: Store) -> list[int] | None:
        if store not in self._labelled:
            is_worth_it = self._space == Space.LOCAL and self._launch.is_flat
            self._labelled[store] = (
                self._agreement.labels(store, store.value) if is_worth_it else None
            )
        return self._labelled[store]

    def _attempt(self, context: Context) -> Doubt | None:
        shape, conflicts = self._shape, Conflicts(context, _BUDGETS[self._space], self._labels)
        doubt = next(self._doubts(context, conflicts), None)
        self.queries += conflicts.queries
        applies = {
            "lockstep": conflicts.needs_lockstep,
            "ended": shape.some_leave_early,
            "full-waves": conflicts.needs_whole_waves,
        }
        self.assumptions = [assumption(name) for name, holds in applies.items() if holds]
        return doubt

    def _doubts(self, context: Context, conflicts: Conflicts) -> Iterator[Doubt]:
        whole = Walk(context).start(0, 0, T.TRUE)
        yield from conflicts.doubts(interval(context, whole, (0, 0), T.TRUE))
        for number, block in enumerate(self._shape.blocks):
            for index, each in enumerate(block.statements):
                if (condition := whole.conditions.get(each)) is not None:
                    yield from conflicts.doubts(
                        interval(context, whole, (number, index + 1), condition)
                    )
        if self._space == Space.GLOBAL:
            yield from conflicts.doubts([whole], across_groups=True)


def _attempt(
    kernel: Kernel, space: Space, launch: Launch, machine: Machine
) -> tuple[Doubt | None, str, list[str], int]:
    """A doubt and why there is no proof, or else what the proof assumes. Last, its queries."""
    try:
        for each in kernel.statements:
            if isinstance(each, Intrinsic) and each.name == "asm":
                raise Unprovable("unmodelled", "inline assembly may access memory")
        proof = _Proof(kernel, space, launch, machine)
        doubt = proof.doubt()
    except Failure as failure:
        return None, failure.message, [], 0
    if doubt is None:
        return None, "", proof.assumptions, proof.queries
    pair = " and ".join(dict.fromkeys(map(cite, doubt[:2])))
    cause = (
        f"two work-items were not shown to keep apart in {pair}"
        if doubt.values
        else "the solver gave up"
    )
    return doubt, cause, [], proof.queries


def check_races(
    kernel: Kernel, machine: Machine, local_size: Sequence[int] | None, refute: Refuter
) -> KernelVerdict:
    """The status is that of LDS, unless a race is found in global memory.

    A race there that needs particular arguments is most likely one that the host rules out.
    """
    launch = Launch(kernel, machine, local_size)
    assumed = [assumption("race-free-ir"), *launch.assumptions]
    findings = [
        Finding(Status.UNKNOWN, "not-understood", not_understood(word), kernel.name)
        for word in kernel.unknown
    ]
    counts = {"queries": 0}
    for space, name in () if kernel.unknown else _NAMES.items():
        doubt, cause, assumptions, queries = _attempt(kernel, space, launch, machine)
        counts["queries"] += queries
        is_local = space == Space.LOCAL
        if not cause:
            assumed += assumptions if is_local else [*assumptions, assumption("arguments-apart")]
            findings.append(Finding(Status.PROVED, "covered", f"no race in {name}", kernel.name))
            continue
        is_sought = is_local or (
            doubt is not None and doubt.values and not doubt.depends_on_arguments
        )
        if is_sought and (found := refute(doubt, not is_local)):
            return KernelVerdict(Status.REFUTED, findings=tuple(found), counts=counts)
        if is_local:
            findings.append(Finding(Status.UNKNOWN, "race", cause, kernel.name))
            break
        assumed.append(assumption("global-races"))
        findings.append(
            Finding(Status.PROVED, "not-covered", f"{name} is not covered: {cause}", kernel.name)
        )
    status = Status.UNKNOWN if any(f.status == Status.UNKNOWN for f in findings) else Status.PROVED
    tiers = (Tier.CORE, Tier.RACES)
    return KernelVerdict(status, tuple(dict.fromkeys(assumed)), tuple(findings), counts, tiers)
