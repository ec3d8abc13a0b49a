"""Asks the solver for two work-items whose accesses overlap."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Access, Kernel, Load, MemoryObject, Scope, Space, Store
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.verify.check.races.launch import SIZES, all_of
from waveproof.verify.check.races.shape import ADDS_LANE, roots_of
from waveproof.verify.check.races.walk import Context, Reached, Stride, Walk
from waveproof.verify.check.refinement.failure import Unprovable
from waveproof.verify.check.smt.smtlib import is_nonlinear
from waveproof.verify.check.smt.solver import Undecided, counterexample

_SMALL = {*SIZES, *inputs.ITEM_ID}
_EXACT_BUDGET = 5_000_000


class Doubt(NamedTuple):
    """Two accesses that were not shown to keep apart. `values` are by the name of a root.

    If their overlap `depends_on_arguments`, or on the number of groups, a host may rule it out.
    """

    first: Access
    second: Access
    values: dict[str, int]
    depends_on_arguments: bool = False
    across_groups: bool = False


class _Made(NamedTuple):
    """One access, or whichever of several a variable picks.

    Work-items that have one `label` for a store give it the same value.
    """

    condition: Term
    address: Term
    size: Term
    number: Term
    is_atomic: Term
    is_plain: Term
    label: Term


def _made(
    reached: Reached, number: int, item: MemoryObject | None, label: Term, scope: Scope
) -> _Made:
    """An access is atomic only to the work-items in its scope, and `scope` holds both."""
    access, condition, walk, *_ = reached
    address = walk.value(access.address)
    if access.buffer:
        low, high, records, flags, added, *index = map(walk.value, access.buffer)
        is_raw = T.and_(T.eq(T.extract(high, 31, 1), 0), T.eq(T.and_(flags, ADDS_LANE), 0))
        if index or is_raw is not T.TRUE or flags.op != "const" or flags.value >> 28 & 3 in (1, 2):
            raise Unprovable("unmodelled", "a buffer resource is not known to be a raw one")
        if flags.value >> 28 & 3 == 0:  # on RDNA this checks the offset against the stride
            records = T.binary("umax", records, T.zext(T.extract(high, 16, 14), 32))
        condition = T.and_(condition, T.ult(address, records))
        start = T.zext(T.concat(low, T.extract(high, 0, 16)), 64)
        address = T.add(start, T.add(T.zext(address, 64), T.zext(added, 64)))
    elif item and item.size >= access.size and item.address.width == address.width:
        inside = T.ult(T.sub(address, item.address), item.size - access.size + 1)
        condition = T.and_(condition, inside)  # or the behaviour is undefined
    reach = access.scope if access.ordering else Scope.THREAD
    truths = reach >= scope, reach == Scope.THREAD
    size = T.const(access.size, address.width)
    is_atomic, is_plain = (T.const(each, 1) for each in truths)
    return _Made(condition, address, size, T.const(number, 32), is_atomic, is_plain, label)


def _one_of(choices: Sequence[_Made], picker: Term, bit: int = 0) -> _Made:
    if len(choices) == 1:
        return choices[0]
    even, odd = (_one_of(choices[start::2], picker, bit + 1) for start in range(2))
    return _Made(*(T.ite(T.extract(picker, bit, 1), b, a) for a, b in zip(even, odd, strict=True)))


def _looked_up(table: Sequence[int], index: Term, bit: int = 0) -> Term:
    if len(set(table)) == 1:
        return T.const(table[0], 32)
    even, odd = (_looked_up(table[start::2], index, bit + 1) for start in range(2))
    return T.ite(T.extract(index, bit, 1), odd, even)


def _apart_by_steps(own: Stride, other: Stride) -> Term:
    """Two sequences with one step meet only if they start together, or at least a step apart."""
    gap = T.sub(T.binary("umax", own.first, other.first), T.binary("umin", own.first, other.first))
    meet = all_of(
        [own.condition, other.condition, T.eq(own.step, other.step), T.eq(own.value, other.value)]
    )
    return T.or_(T.not_(meet), T.or_(T.eq(gap, 0), T.not_(T.ult(gap, own.step))))


class Conflicts:
    """`needs_lockstep` says that some accesses are ordered only by being of one wave."""

    def __init__(
        self, context: Context, budget: int, labels: Callable[[Store], list[int] | None]
    ) -> None:
        self._context, self._launch, self._budget = context, context.launch, budget
        self._objects = {item.name: item for item in context.shape.kernel.objects}
        self._labels = labels
        self.needs_lockstep = self.needs_whole_waves = False
        self.queries = 0

    def doubts(self, walks: Sequence[Walk], across_groups: bool = False) -> Iterator[Doubt]:
        reached = [each for walk in walks for each in walk.reached]
        strides = [each for walk in walks for each in walk.strides]
        for part in _by_object(self._context.shape.kernel, reached):
            doubt = self._doubt(part, strides, across_groups, {})
            if doubt and doubt.first is doubt.second and not across_groups:
                stores = (
                    r.access for r in part if isinstance(r.access, Store) and not r.may_repeat
                )
                if labels := {each: found for each in stores if (found := self._labels(each))}:
                    doubt = self._doubt(part, strides, across_groups, labels)
                    self.needs_whole_waves = self._whole_waves is not T.TRUE
            if doubt:
                yield doubt

    @property
    def _whole_waves(self) -> Term:
        """What labels take for granted. They do so only if the largest group is of whole waves."""
        size, wave_size = self._launch.sizes[0], self._launch.wave_size
        if size.op == "const" or self._context.shape.kernel.max_group_size % wave_size:
            return T.TRUE
        return T.eq(T.and_(size, wave_size - 1), 0)

    def _other(self, across_groups: bool) -> Callable[[Term], Term]:
        """Restates a term for the second work-item."""
        context = self._context
        own = {*inputs.ITEM_ID, *(context.made - context.shared)}
        own |= {*inputs.GROUP_ID, *context.made} if across_groups else set()
        memo = {root: T.var(f"other.{root.name}", root.width) for root in own}
        return lambda term: T.substitute(term, memo)

    def _doubt(
        self,
        part: list[Reached],
        strides: list[Stride],
        across_groups: bool,
        labels: Mapping[Any, list[int]],
    ) -> Doubt | None:
        item = self._launch.item
        made = [
            _made(
                each,
                n,
                self._objects.get(each.access.base),
                _looked_up(labels[each.access], item) if each.access in labels else item,
                Scope.AGENT if across_groups else Scope.GROUP,
            )
            for n, each in enumerate(part)
        ]
        if len({each.address.width for each in made}) > 1:
            raise Unprovable("unmodelled", "an object is reached through a flat pointer too")
        writes = [
            m for m, each in zip(made, part, strict=True) if not isinstance(each.access, Load)
        ]
        launch, other = self._launch, self._other(across_groups)
        a = _one_of(writes, T.var("pick", 32))
        b = _Made(*map(other, _one_of(made, T.var("other.pick", 32))))
        numbers = T.var("number", 32), T.var("other.number", 32)
        overlap = T.or_(
            T.ult(T.sub(b.address, a.address), a.size), T.ult(T.sub(a.address, b.address), b.size)
        )
        facts = [launch.facts, other(launch.facts), a.condition, b.condition, overlap]
        facts += [T.not_(T.and_(a.is_atomic, b.is_atomic))]
        facts += [T.eq(numbers[0], a.number), T.eq(numbers[1], b.number)]
        if labels:
            is_same = all_of(
                [T.eq(a.number, b.number), T.eq(a.address, b.address), T.eq(a.label, b.label)]
            )
            facts += [T.not_(is_same), self._whole_waves]
        pairs = (pair for pair in product(strides, repeat=2) if pair[0].step is pair[1].step)
        facts += [_apart_by_steps(own, Stride(*map(other, theirs))) for own, theirs in pairs]
        ids = [launch.bindings[id] for id in (inputs.GROUP_ID if across_groups else inputs.ITEM_ID)]
        facts.append(T.not_(all_of([T.eq(id, other(id)) for id in ids])))
        model = self._model(facts)
        if model is not None and not across_groups:
            is_one_store = T.and_(a.is_plain, T.eq(a.number, b.number))
            has_no_order = T.or_(is_one_store, self._on_two_sides(part, a.number, b.number))
            has_no_order = T.or_(has_no_order, self._may_swap(part, made, a.number, b.number))
            is_other_wave = T.ne(launch.wave, other(launch.wave))
            model = self._model([*facts, T.or_(is_other_wave, has_no_order)])
            self.needs_lockstep |= model is None
        if model is None:
            return None
        first, second = (model.get(number, made.index(writes[0])) for number in numbers)
        addresses = made[first].address, made[second].address
        roots = roots_of(addresses)
        depends = addresses[0] is not other(addresses[1]) and self._has_data(roots)
        depends |= across_groups and not roots.isdisjoint(inputs.GROUP_ID)
        accesses = part[first].access, part[second].access
        values = {root.name: n for root, n in model.items()}
        return Doubt(*accesses, values, depends, across_groups)

    def _on_two_sides(self, part: list[Reached], first: Term, second: Term) -> Term:
        """Whether the accesses with these numbers lie in blocks that have no order."""
        shape, blocks = self._context.shape, [each.block for each in part]
        own, other = (_looked_up(blocks, number) for number in (first, second))
        pairs = (
            T.and_(T.eq(own, a), T.eq(other, b))
            for a, b in product(sorted(set(blocks)), repeat=2)
            if not shape.are_in_order(a, b)
        )
        return reduce(T.or_, pairs, T.FALSE)

    def _may_swap(self, part: list[Reached], made: list[_Made], first: Term, second: Term) -> Term:
        """Whether a compiler may swap these two, as it sees that one lane's never overlap."""
        shape, found = self._context.shape, T.FALSE
        places = [
            (each.access, *T.split_offset(m.address)) for each, m in zip(part, made, strict=True)
        ]
        for number, (write, base, start) in enumerate(places):
            if not isinstance(write, Load):
                swaps = [
                    int(
                        own is base
                        and not -other.size < at - start < write.size
                        and shape.may_pass(write, other)
                    )
                    for other, own, at in places
                ]
                found = T.or_(
                    found, T.and_(T.eq(first, number), T.eq(_looked_up(swaps, second), 1))
                )
        return found

    def _has_data(self, roots: set[Term]) -> bool:
        """Whether there is a loaded value or an argument among them that is no pointer."""
        scalars = (
            each
            for each in self._context.shape.kernel.arguments
            if each.space is None and each.size
        )
        words = roots_of(
            inputs.segment_bytes("kernarg", each.offset, each.size) for each in scalars
        )
        return not roots.isdisjoint(words | self._context.made)

    def _model(self, facts: list[Term]) -> dict[Term, int] | None:
        """None if the facts contradict each other. If the solver gives up, a model is empty."""
        if T.FALSE in facts:
            return None
        # Products with a size of the group are small. Any other is far too slow to work out.
        small = (t for t in postorder(facts) if is_nonlinear(t) and roots_of([t]) <= _SMALL)
        model: dict[Term, int] | None = {}
        for exact, budget in [(False, self._budget), (True, _EXACT_BUDGET)][: 1 + any(small)]:
            if model is not None:
                self.queries += 1
                try:
                    model = counterexample(T.FALSE, facts, budget=budget, exact=exact)
                except Undecided:
                    break
        return model


def _may_overlap(kernel: Kernel, bases: Container[str]) -> bool:
    """An argument may point into a global, and one for LDS lies in the dynamic part."""
    arguments = (each for each in kernel.arguments if not each.noalias)
    objects = (o for o in kernel.objects if o.is_global or (o.space == Space.LOCAL and not o.size))
    return "" in bases or (
        any(each.name in bases for each in arguments) and any(o.name in bases for o in objects)
    )


def _by_object(kernel: Kernel, reached: list[Reached]) -> Iterator[list[Reached]]:
    """The accesses that may reach each object that is written."""
    bases = {each.access.base: None for each in reached}
    apart = ([each for each in reached if each.access.base == base] for base in bases)
    parts = [reached] if _may_overlap(kernel, bases) else apart
    return (part for part in parts if not all(isinstance(each.access, Load) for each in part))
