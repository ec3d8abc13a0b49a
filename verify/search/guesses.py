"""A guide that has no witness, and guesses from sample values as the walk goes."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Access, Load, Space, Statement, results
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes
from waveproof.specs.witness import Covers
from waveproof.verify.check.refinement.aliasing import Aliasing, is_plain
from waveproof.verify.check.refinement.memory import can_reach, kind_of
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.refinement.source import Route, SourceKernel
from waveproof.verify.check.unaided.algebra.reasoner import Reasoner
from waveproof.verify.check.unaided.algebra.samples import TAME
from waveproof.verify.search.following import Follower
from waveproof.verify.search.habits.addressless import by_data
from waveproof.verify.search.machine import Lane
from waveproof.verify.search.sweeping import Sweeper, demanded, demanded_in

_Done = dict[Statement, set[int]]  # the bytes of each statement that were carried out


class Guesser:
    """What the guides of both families share. `follower` is that of the walk that is going on."""

    def __init__(self, source: SourceKernel, prover: Reasoner) -> None:
        self._source, self.prover, self._samples = source, prover, prover.samples
        self._aliasing = Aliasing(source)
        self.loops = source.control.loops
        self.sweeper = Sweeper(prover, source.roots)
        self.sweeper.index([T.add(inputs.KERNARG_POINTER, source.kernel.hidden_offset)])
        self.sweeper.index(map(source.replay.normal, demanded(source.kernel)))
        used = source.roots.of_all(demanded(source.kernel))
        loads = (s for s in source.statements.values() if isinstance(s, Load) and is_plain(s))
        self.dead = {each for each in loads if not source.roots.of(each.result) & used}
        self._followers: dict[int, Follower] = {}
        self.follower = self.follower_from(0)
        self._indexed: set[tuple[Follower, tuple[int, ...]]] = set()
        self._addresses: dict[Hashable, tuple[list[Access], Lanes]] = {}
        self._facts: object = None
        self.computed: set[Term] = set()  # by the code, on any walk

    def follower_from(self, block: int) -> Follower:
        if block not in self._followers:
            self._followers[block] = self.follower_of(self._source.within(block))
        return self._followers[block]

    def follower_of(self, origin: Route) -> Follower:
        return Follower(self._source, self.prover, origin, frozenset(self.loops))

    def begin(self, routes: Sequence[Route]) -> None:
        self.follower = self.follower_from(routes[0].blocks[0] if routes else 0)

    def _index_ahead(self, lane: Lane) -> bool:
        """Past a phi, the terms of the IR depend on the route. Says if that may have changed."""
        if self._facts == (self.follower, lane.facts):
            return False
        self._facts = self.follower, lane.facts
        route = self.follower.certain(lane.facts)
        if route.inner.values and (self.follower, route.blocks) not in self._indexed:
            self._indexed.add((self.follower, route.blocks))
            kernel = self._source.kernel
            for block in (*route.blocks, *kernel.blocks[route.blocks[-1]].successors):
                self.sweeper.index(map(route.value, demanded_in(kernel, block)))
        return True

    def _is_early(self, term: Term, held: Term, lane: Lane) -> bool:
        """Hoisted code may compute the half of a value that does not depend on the loop."""
        roots = self._source.roots
        if not (extra := roots.of(term) & ~roots.of(held) & ~roots.inputs):
            return False
        route = self.follower.certain(lane.facts)
        loaded = roots.of_all(root for each in route.statements for root in results(each))
        return bool(extra & ~loaded & ~self._source.defined[route.blocks[0]])

    def covers(self, lane: Lane, transfer: Transfer, index: int = 0) -> Sequence[Covers]:
        base = T.split_offset(transfer.address)[0]
        if transfer.scalar and base in inputs.SEGMENTS.values():
            return ()
        done: _Done = {}
        for event in lane.events:
            for statement, shift, start, stop in event.pieces:
                done.setdefault(statement, set()).update(range(start + shift, stop + shift))
        same = self.prover.aliases(lane.facts)
        for route in self.follower.possible(lane.facts):
            fit = partial(self._fit, route, transfer, done, same)
            if covers := by_data(route, transfer, done, self._samples, fit):
                return covers
            if transfer.space == Space.PRIVATE:
                break  # most likely a spill
        return ()

    def _fit(
        self, route: Route, transfer: Transfer, done: _Done, same: Substitution
    ) -> list[Covers]:
        """The first statements that want these bytes."""
        shifts = self._shifts(route, transfer, same)
        # A dead load only serves to show that bytes are readable which no other statement has.
        live = {each: shift for each, shift in shifts.items() if each not in self.dead}
        wanted = {at - shift for each, shift in live.items() for at in range(each.size)}
        shifts = live if wanted.issuperset(range(transfer.size)) else shifts
        unfinished = {s.row for s in shifts if s.row and len(done.get(s, ())) < s.size}
        covers: list[Covers] = []
        taken: set[int] = set()
        pending: list[Statement] = []  # not yet carried out, and no plain loads
        for statement in route.statements if shifts else ():
            if isinstance(statement, Access) and (shift := shifts.get(statement)) is not None:
                own = set(range(max(0, -shift), min(transfer.size, statement.size - shift)))
                is_new = not {at + shift for at in own} <= done.get(statement, set())
                is_free = isinstance(statement, Load) or own.isdisjoint(taken)
                is_next = all(self._aliasing.commute(each, statement, route) for each in pending)
                is_new |= statement.row in unfinished  # the pieces of a copy may overlap
                if is_new and is_free and (not taken or (is_next and is_plain(statement))):
                    covers.append(Covers(statement.number, shift))
                    taken |= own
                    if statement.buffer or not is_plain(statement):
                        break
                    continue
            is_plain_load = isinstance(statement, Load) and is_plain(statement)
            if taken and statement not in done and not is_plain_load:
                pending.append(statement)
        return covers

    def _shifts(self, route: Route, transfer: Transfer, same: Substitution) -> dict[Access, int]:
        """The statements that the transfer overlaps on most of the tame samples, and where.

        `same` says which phis move in step, since samples do not keep to that.
        """
        if (key := (self.follower, route.blocks, same)) not in self._addresses:
            accesses = [each for each in route.statements if isinstance(each, Access)]
            rows = [self._samples.of(same(route.value(each.address))) for each in accesses]
            self._addresses[key] = accesses, np.array(rows, np.uint64)
        accesses, addresses = self._addresses[key]
        if not accesses:
            return {}
        gaps = (self._samples.of(same(transfer.address)) - addresses).astype(
            f"i{transfer.address.width // 8}"
        )
        tame = np.sort(gaps[:, TAME], axis=1)
        middle = tame[:, tame.shape[1] // 2]
        is_steady = 2 * (tame == middle[:, None]).sum(axis=1) > tame.shape[1]
        found = {}
        for number in np.flatnonzero(is_steady & (middle > -transfer.size)):
            statement, shift = accesses[number], int(middle[number])
            is_alike = kind_of(statement) == transfer.kind and can_reach(transfer, statement)
            if (
                is_alike
                and shift < statement.size
                and (not statement.buffer or (shift, statement.size) == (0, transfer.size))
                and self._has_buffer(route, transfer, statement, same)
            ):
                found[statement] = shift, int((gaps[number] == shift).sum())
        # Two indices may agree on tame samples only, and one may overflow on a few of the others.
        base = T.split_offset(transfer.address)[0]
        if plain := [s for s in found if T.split_offset(route.value(s.address))[0] is base]:
            found = {s: found[s] for s in (plain if transfer.buffer else found)}
        most = max((votes for _, votes in found.values()), default=0)
        return {each: shift for each, (shift, votes) in found.items() if 5 * votes > 4 * most}

    def _has_buffer(
        self, route: Route, transfer: Transfer, access: Access, same: Substitution
    ) -> bool:
        """Whether the two go through one resource on most of the tame samples, or through none."""
        pairs = zip(transfer.buffer, map(route.value, access.buffer), strict=True)
        rows = (self._samples.of(same(a)) == self._samples.of(same(b)) for a, b in pairs)
        return all(row[TAME].mean() > 0.5 for row in rows)
