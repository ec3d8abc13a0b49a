"""A guide that has no witness, and guesses from sample values as the walk goes."""

from collections.abc import Iterator, Sequence

from waveproof.specs.gcn.actions import Action, Transfer
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Access, Atomic, Kernel, Load, Statement, Store, operands
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.witness import Covers, Holds, Location
from waveproof.verify.refine.aliasing import Aliasing, is_plain
from waveproof.verify.refine.gcn.lane import Lane
from waveproof.verify.refine.memory import can_reach, kind_of
from waveproof.verify.refine.source import Route, Source
from waveproof.verify.refine.unaided.samples import Samples

_CANDIDATES = 3  # how many terms with the right samples are tried


def parts(term: Term) -> list[Term]:
    """The parts in which the checker asks for a value to be rewritten."""
    if term.width == 64:
        return [term]
    return [T.extract(term, low, min(32, term.width - low)) for low in range(0, term.width, 32)]


def demanded(kernel: Kernel) -> Iterator[Term]:
    for block in kernel.blocks:
        terms = [value for phi in block.phis for value in phi.incoming.values()]
        terms += [term for statement in block.statements for term in operands(statement)]
        terms += [block.condition] if block.condition else []
        yield from (part for term in terms for part in parts(term))


class Guesser:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._aliasing = Aliasing(source)
        self.samples = Samples()
        self._routes: Sequence[Route] = ()
        self._terms: dict[tuple[int, bytes], list[Term]] = {}
        self._indexed: set[Term] = set()
        self._widths: list[int] = []
        self._proved: dict[Term, Term | None] = {}
        self.index([T.add(inputs.KERNARG_POINTER, source.kernel.hidden_offset)])

    def begin(self, routes: Sequence[Route]) -> None:
        """Index by their samples the terms that these routes compute."""
        self._routes = routes
        for route in routes:
            wanted = [
                part for s in route.statements for each in operands(s) for part in parts(each)
            ]
            self.index([*route.conditions, *map(route.value, wanted)])
            self.index(list(route.on_arrival.values.values()))

    def index(self, terms: Sequence[Term]) -> None:
        for term in postorder(terms, self._indexed):
            self._indexed.add(term)
            if term.op == "const":
                continue
            forms = [term, T.not_(term)] if term.width == 1 else [term]
            if term.width > 32:
                forms = [T.extract(term, low, 32) for low in range(0, term.width - 31, 32)]
            for form in forms:
                self._terms.setdefault(self.samples.key(form), []).append(form)
                if 1 < form.width < 32 and form.width not in self._widths:
                    self._widths = sorted([*self._widths, form.width], reverse=True)

    def results(self, lane: Lane, action: Action) -> Sequence[Holds]:
        hints = []
        for location, _ in action.writes:
            if location.kind == "s" and lane.registers.view(location) is None:
                location = Location("mask", location.number)
                if lane.registers.view(Location("low", location.number)) is None:
                    continue
            held = lane.registers.read(location)
            if held.args and held not in self._indexed:
                if held not in self._proved:
                    self._proved[held] = self._simpler(held)
                if (better := self._proved[held]) is not None:
                    hints.append(Holds(location, better))
        return hints

    def _simpler(self, held: Term) -> Term | None:
        """`held`, with a term of the IR for as many of its low bits as can be shown."""
        for width in (32, *self._widths) if held.width == 32 else (1,):
            low = T.extract(held, 0, width)
            for term in self._terms.get(self.samples.key(held, width), ())[:_CANDIDATES]:
                if term is low:
                    return None
                if self._source.prover.equal(low, term):
                    rest = held.width - width
                    better = T.concat(term, T.extract(held, width, rest)) if rest else term
                    for extended in (T.zext(term, held.width), T.sext(term, held.width)):
                        if rest and self.samples.key(extended) == self.samples.key(held):
                            better = extended
                    return better if self._source.prover.equal(held, better) else None
        return None

    def covers(self, lane: Lane, transfer: Transfer, index: int) -> Sequence[Covers]:
        """The best fit on any route that the lane may be on."""
        base = T.split_offset(transfer.address)[0]
        if transfer.scalar and base in inputs.SEGMENTS.values():
            return ()
        done: dict[Statement, set[int]] = {}
        for event in lane.events:
            for statement, shift, start, stop in event.pieces:
                done.setdefault(statement, set()).update(range(start + shift, stop + shift))
        best: list[Covers] = []
        best_score = 0
        for route in self._routes:
            if done.keys() <= set(route.statements) and not self._is_excluded(lane, route):
                covers, score = self._fit(route, transfer, done)
                if score > best_score:
                    best, best_score = covers, score
        return best

    def _is_excluded(self, lane: Lane, route: Route) -> bool:
        facts = lane.facts.also(*route.conditions)
        return facts.absurd or (bool(lane.facts.terms) and self._source.prover.is_absurd(facts))

    def _fit(
        self, route: Route, transfer: Transfer, done: dict[Statement, set[int]]
    ) -> tuple[list[Covers], int]:
        """The first statements that want these bytes, and a score for the fit."""
        covers, score = [], 0
        taken: set[int] = set()
        pending: list[Statement] = []  # not yet carried out, and no plain loads
        for statement in route.statements:
            if not isinstance(statement, Access):
                continue
            if (shift := self._shift(route, transfer, statement)) is not None:
                own = set(range(max(0, -shift), min(transfer.size, statement.size - shift)))
                is_new = not {at + shift for at in own} <= done.get(statement, set())
                is_free = isinstance(statement, Load) or own.isdisjoint(taken)
                is_next = all(self._aliasing.commute(each, statement, route) for each in pending)
                if is_new and is_free and (not taken or (is_next and is_plain(statement))):
                    covers.append(Covers(statement.number, shift))
                    score += len(own - taken) * (
                        2 + self._has_data(route, transfer, statement, shift)
                    )
                    taken |= own
                    if not is_plain(statement):
                        break
                    continue
            if taken and statement not in done and not isinstance(statement, Load):
                pending.append(statement)
        return covers, score

    def _shift(self, route: Route, transfer: Transfer, statement: Access) -> int | None:
        if kind_of(statement) != transfer.kind or not can_reach(transfer, statement):
            return None
        shift = self.samples.distance(transfer.address, route.value(statement.address))
        return shift if shift is not None and -transfer.size < shift < statement.size else None

    def _has_data(self, route: Route, transfer: Transfer, statement: Access, shift: int) -> bool:
        if transfer.data is None or not isinstance(statement, Store | Atomic):
            return False
        first = max(0, -shift)
        wanted = route.value(T.extract(statement.value, 8 * (first + shift), 8))
        return self.samples.key(T.extract(transfer.data, 8 * first, 8)) == self.samples.key(wanted)
