"""The shortest schedule of an ALU clause, by Z3. The compiler checks whatever it is given."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

from waveproof.specs.r600 import group_rules
from waveproof.specs.r600.group_rules import PAIRED_CONSTANTS, Kind
from waveproof.specs.r600.opcodes import Unit
from waveproof.specs.r600.program import CHANNELS, MAX_LITERALS
from waveproof.specs.r600.schedules import Answer, Position, Task
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.verify.check.smt.solver import Undecided, counterexample

_BUDGET = 6_000_000


def _all(terms: Iterable[Term]) -> Term:
    return reduce(T.and_, terms, T.TRUE)


def _any(terms: Iterable[Term]) -> Term:
    return reduce(T.or_, terms, T.FALSE)


def _never(*terms: Term) -> Term:
    return T.not_(_all(terms))


def shorten(tasks: Sequence[Task], has_trans: bool, groups: int) -> Answer:
    least, best = _lower_bound(tasks, has_trans), None
    if groups <= least:
        return Answer(None, True)
    model = _Model(tasks, has_trans, groups)
    rules = list(model.rules())
    while groups > least:
        fits = [T.ult(group, groups - 1) for group in model.group]
        try:
            values = counterexample(T.FALSE, rules + fits, budget=_BUDGET)
        except Undecided:
            return Answer(best, False)
        if values is None:
            break
        best = model.positions(values)
        groups = len({position.group for position in best})
    return Answer(best, True)


def _lower_bound(tasks: Sequence[Task], has_trans: bool) -> int:
    """The longest chain, or the groups that the slots alone need. Producers come first."""
    depths: list[int] = []
    for task in tasks:
        depths.append(1 + max((depths[p] for p in task.producers if p is not None), default=0))
    slots = sum(len(task.span) or 1 for task in tasks)
    in_trans = sum(task.unit is Unit.TRANS for task in tasks)
    return max(*depths, in_trans, -(-slots // (len(CHANNELS) + has_trans)))


class _Model:
    def __init__(self, tasks: Sequence[Task], has_trans: bool, groups: int) -> None:
        self.tasks, self.groups = tasks, groups
        numbers = range(len(tasks))
        self.group = [T.var(f"group{n}", groups.bit_length()) for n in numbers]
        self.swizzle = [T.var(f"swizzle{n}", 3) for n in numbers]
        self.channel = [
            T.var(f"channel{n}", 2) if task.channel is None else T.const(task.channel, 2)
            for n, task in enumerate(tasks)
        ]
        self.trans = [
            T.var(f"trans{n}", 1)
            if has_trans and task.unit is Unit.ANY
            else T.const(task.unit is Unit.TRANS, 1)
            for n, task in enumerate(tasks)
        ]

    def positions(self, values: dict[Term, int]) -> list[Position]:
        def value(term: Term) -> int:
            return values.get(term, term.value)

        rows = zip(self.group, self.channel, self.trans, strict=True)
        return [Position(value(g), value(channel), bool(value(t))) for g, channel, t in rows]

    def _together(self, a: int, b: int) -> Term:
        return T.eq(self.group[a], self.group[b])

    def _has_slot(self, n: int, slot: Term) -> Term:
        span = self.tasks[n].span
        if span:
            return _any(T.eq(slot, each) for each in span)
        return T.and_(T.not_(self.trans[n]), T.eq(self.channel[n], slot))

    def _cycle(self, n: int, position: int) -> Term:
        def look_up(table: Sequence[Sequence[int]]) -> Term:
            cycle = T.const(table[0][position], 2)
            for swizzle, row in enumerate(table):
                cycle = T.ite(T.eq(self.swizzle[n], swizzle), T.const(row[position], 2), cycle)
            return cycle

        tables = group_rules.TRANS_SWIZZLES, group_rules.VECTOR_SWIZZLES
        return T.ite(self.trans[n], *map(look_up, tables))

    def rules(self) -> Iterator[Term]:
        for n, task in enumerate(self.tasks):
            yield from (
                T.ult(self.group[p], self.group[n]) for p in task.producers if p is not None
            )
            yield from (T.not_(T.ult(self.group[n], self.group[p])) for p in task.not_before)
            yield from self._slots(n, task)
        yield from self._ports()
        pairs = [
            {
                (r.address, r.channel // PAIRED_CONSTANTS.channels)
                for r in t.reads
                if r.kind == Kind.CONSTANT
            }
            for t in self.tasks
        ]
        yield from self._at_most(PAIRED_CONSTANTS.ports, pairs)
        yield from self._at_most(
            MAX_LITERALS, [{(bits, 0) for bits in t.literals} for t in self.tasks]
        )

    def _slots(self, n: int, task: Task) -> Iterator[Term]:
        others = [other for other in range(len(self.tasks)) if other != n]
        own = [T.const(slot, 2) for slot in task.span] or [self.channel[n]]
        for other in range(n):
            yield _never(self._together(n, other), self.trans[n], self.trans[other])
            clash = _any(self._has_slot(other, slot) for slot in own)
            yield _never(self._together(n, other), T.not_(self.trans[n]), clash)
        if task.span:
            yield self._has_slot(n, self.channel[n])
        if task.unit is Unit.ANY:
            displacing = (T.and_(self._together(n, o), self._has_slot(o, own[0])) for o in others)
            yield _never(self.trans[n], T.not_(_any(displacing)))
        early = sum(read.kind in (Kind.CONSTANT, Kind.IMMEDIATE) for read in task.reads)
        for position, read in enumerate(task.reads):
            if read.kind == Kind.REGISTER or early > 2:
                yield _never(self.trans[n], T.ult(self._cycle(n, position), early))

    def _ports(self) -> Iterator[Term]:
        reads = []
        for n, task in enumerate(self.tasks):
            for position, (read, producer) in enumerate(
                zip(task.reads, task.producers, strict=True)
            ):
                if read.kind != Kind.REGISTER:
                    continue
                needs_port = self.trans[n] if position == 1 and read == task.reads[0] else T.TRUE
                channel = T.const(read.channel, 2)
                if producer is not None:
                    channel = self.channel[producer]
                    needs_port = T.and_(
                        needs_port, T.ne(T.add(self.group[producer], 1), self.group[n])
                    )
                port = T.concat(channel, self._cycle(n, position))
                reads.append((n, read.address, needs_port, port))
        for (a, first, a_needs, a_port), (b, second, b_needs, b_port) in itertools.combinations(
            reads, 2
        ):
            if first != second:
                yield _never(self._together(a, b), a_needs, b_needs, T.eq(a_port, b_port))

    def _at_most(self, limit: int, uses: Sequence[set[tuple[int, int]]]) -> Iterator[Term]:
        """`uses` has what each task needs of something of which a group has `limit`."""
        everything = sorted(set().union(*uses))
        for number in range(self.groups) if len(everything) > limit else ():
            total = T.const(0, len(everything).bit_length())
            for thing in everything:
                users = (
                    T.eq(g, number)
                    for g, used in zip(self.group, uses, strict=True)
                    if thing in used
                )
                total = T.add(total, T.zext(_any(users), total.width))
            yield T.not_(T.ult(T.const(limit, total.width), total))
