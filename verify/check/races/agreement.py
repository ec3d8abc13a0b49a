"""Which work-items of a group have the same value, so that their stores of it do no harm.

Triton lets every lane store the result of a reduction, and several waves the same tile. Here each
work-item gets a term of its own, with its id filled in and its operations across lanes carried out.
Two that have one term have one value. The phis of a loop start as equal in all work-items, and are
told apart until each trip keeps them so.
"""

from collections.abc import Hashable, Iterable

from waveproof.specs.ir import inputs, lanes
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.program import Collective, Load, MatrixOperation, Phi, Statement
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.verify.check.races.shape import is_shared_load
from waveproof.verify.check.races.walk import Context, Walk, passed

_MOST_WORK = 1_500_000  # terms, counted once for each work-item
_FETCHED, _ANY = T.var("fetched", lanes.FETCHED_WIDTH), T.var("any", 32)


class Agreement:
    """For a group along one axis, of whole waves."""

    def __init__(self, context: Context) -> None:
        shape, launch = context.shape, context.launch
        self._context = Context(shape, launch, follows_values=True)
        self._walk = Walk(self._context).start(0, 0, T.TRUE)
        size = (
            launch.sizes[0].value if launch.sizes[0].op == "const" else shape.kernel.max_group_size
        )
        self._items = range(size)
        self._wave = lanes.WaveShape(launch.wave_size, launch.permute_reach)
        self._block_of = {s: n for n, block in enumerate(shape.blocks) for s in block.statements}
        self._apart = {
            n
            for header, body in shape.control.loops.items()
            if header in shape.divergent
            for n in body
        }
        self._in_lane = [{inputs.LANE_ID: T.const(n, 6)} for n in range(launch.wave_size)]
        self._names: dict[Hashable, Term] = {}
        self._classes: dict[Term, list[int]] = {}  # of each phi of a loop
        self._terms: dict[Term, list[Term]] = {}
        self._work = 0

    def labels(self, statement: Statement, value: Term) -> list[int] | None:
        """A number for each work-item. Two with one number give `value` the same bits there."""
        if self._block_of[statement] in self._apart:
            return None
        term = self._walk.value(value)
        while self._work < _MOST_WORK:
            labels = _numbered(self._of(term))
            if self._is_inductive():
                return labels
            self._terms = {}
        return None

    def _is_inductive(self) -> bool:
        """Tell apart the work-items whose phis differ on entry, or after a trip."""
        walk, checked, holds = self._walk, set[Term](), True
        while pending := [root for root in self._classes if root not in checked]:
            for root in pending:
                phi, header = self._context.origins[root]
                assert isinstance(phi, Phi)
                ways = (walk.entering[header], walk.going_back.get(header, []))
                values = [self._of(passed(phi, arrivals)) for arrivals in ways if arrivals]
                finer = _numbered(zip(self._classes[root], *values, strict=True))
                holds &= finer == self._classes[root]
                self._classes[root] = finer
            checked.update(pending)
        return holds and self._work < _MOST_WORK

    def _of(self, top: Term) -> list[Term]:
        """The term of each work-item."""
        terms, stack = self._terms, [top]
        while stack:
            term = stack[-1]
            needed = (
                [] if term in terms else [each for each in self._needs(term) if each not in terms]
            )
            if needed:
                stack += needed
            elif stack.pop() not in terms:
                terms[term] = self._work_out(term) if self._work < _MOST_WORK else self._own(term)
        return terms[top]

    def _needs(self, term: Term) -> tuple[Term, ...]:
        origin, _ = self._context.origins.get(term, (None, 0))
        if isinstance(origin, Load):
            return tuple(map(self._walk.value, (origin.address, *origin.buffer)))
        return (
            tuple(map(self._walk.value, origin.args))
            if isinstance(origin, Collective)
            else term.args
        )

    def _named(self, width: int, *key: Hashable) -> Term:
        if key not in self._names:
            self._names[key] = T.var(f"same.{len(self._names)}", width)
        return self._names[key]

    def _own(self, term: Term) -> list[Term]:
        return [self._named(term.width, term, "own", item) for item in self._items]

    def _work_out(self, term: Term) -> list[Term]:
        context, given = self._context, [self._terms[each] for each in self._needs(term)]
        if term.args:
            rows = list(zip(*given, strict=True))
            built = {row: T.rebuild(term, row) for row in set(rows)}
            self._work += len(built) + len(rows) // 32
            return [built[row] for row in rows]
        if term is inputs.ITEM_ID[0]:
            return [T.const(item, term.width) for item in self._items]
        if term not in context.made or term in context.shared:
            return [term] * len(self._items)
        origin, block = context.origins.get(term, (None, 0))
        if block in self._apart:
            return self._own(term)
        if isinstance(origin, Phi) and block not in context.shape.divergent:
            classes = self._classes.setdefault(term, [0] * len(self._items))
            return [self._named(term.width, term, "class", each) for each in classes]
        if isinstance(origin, Load) and is_shared_load(origin):
            return [self._named(term.width, term, row) for row in zip(*given, strict=True)]
        is_whole = block not in context.shape.divergent and block not in context.shape.thinned
        if isinstance(origin, Collective) and is_whole and len(self._items) % self._wave.size == 0:
            return self._across_lanes(term, origin, given) or self._own(term)
        return self._own(term)

    def _across_lanes(
        self, root: Term, statement: Collective, given: list[list[Term]]
    ) -> list[Term]:
        size = self._wave.size
        action = (
            "" if isinstance(statement, MatrixOperation) else INTRINSICS[statement.name].meaning
        )
        if isinstance(statement, MatrixOperation) or action == "ballot":
            starts = self._items[::size]
            operands = (tuple(tuple(each[at : at + size]) for each in given) for at in starts)
            waves = [self._named(1, "wave", each) for each in operands]
            return [
                self._named(root.width, root, waves[n // size], 0 if action else n % size)
                for n in self._items
            ]
        if action == "read-first":
            return [given[0][item & -size] for item in self._items]
        if distance := lanes.SWAPS.get(action):
            own = statement.results.index(root)
            is_moved = [bool(item & distance) != bool(own) for item in self._items]
            return [
                given[own ^ moved][item ^ distance * moved] for item, moved in enumerate(is_moved)
            ]
        if action not in lanes.GATHERS:
            return []
        # The first operand moves, and the others stand as variables unless they are constants.
        values, *controls = given
        names = [
            each[0]
            if each[0].op == "const" and len(set(each)) == 1
            else T.var(f"control.{n}", each[0].width)
            for n, each in enumerate(controls)
        ]
        gather = lanes.GATHERS[action](self._wave, *names)
        finished, found = gather.finish(_FETCHED, gather.old or _ANY), []
        for item in self._items:
            known = {name: each[item] for name, each in zip(names, controls, strict=True)}
            source, result = (
                T.substitute(term, self._in_lane[item % size]) for term in (gather.source, finished)
            )
            if (source := T.substitute(source, known)).op != "const":
                return []
            known[_FETCHED] = T.concat(values[item & -size | source.value % size], T.TRUE)
            known[_ANY] = self._named(32, root, "own", item)
            found.append(T.substitute(result, known))
        self._work += 4 * len(found)
        return found


def _numbered(keys: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]
