"""The induction over cuts, as `gcn/proof.py` explains it, for R600 code that has no witness.

It is simpler here: `Nesting` shows that a lane's way depends on no other lane. So no lane is
parked, and the wave ends if each lane does.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import final

from waveproof.specs.assumptions import assumption
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Barrier, Kernel, Space
from waveproof.specs.lemmas import catalog, folds
from waveproof.specs.llvm.lower.foreign.rewritings import either
from waveproof.specs.r600 import abi
from waveproof.specs.r600 import program as P
from waveproof.specs.r600.approximations import restate
from waveproof.specs.r600.encoding.decode import decode
from waveproof.specs.r600.meaning import FLOATS
from waveproof.specs.r600.nesting import Nesting
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, fold
from waveproof.specs.terms.known_bits import Bits
from waveproof.specs.witness import Cut, Holds, KernelWitness, Location
from waveproof.verify.check.r600.walk import check_layout
from waveproof.verify.check.r600.waves import Barriers
from waveproof.verify.check.refinement import assumptions
from waveproof.verify.check.refinement.aliasing import Aliasing
from waveproof.verify.check.refinement.facts import Facts
from waveproof.verify.check.refinement.failure import Failure, Unprovable, WrongValue
from waveproof.verify.check.refinement.layout import MemoryLayout
from waveproof.verify.check.refinement.memory import Matcher, cite
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.refinement.source import Route
from waveproof.verify.check.unaided.goal import Goal
from waveproof.verify.check.unaided.promises import id_bounds, restated, with_terms
from waveproof.verify.check.unaided.r600.exports import Exports
from waveproof.verify.check.unaided.r600.lane import Lane
from waveproof.verify.check.unaided.r600.walk import Guide, Walker
from waveproof.verify.check.unaided.reasoning import Reasoning

_LEMMAS = catalog.LEMMAS | folds.FOREIGN


def as_chips_read(kernel: Kernel, assumed: dict[str, None]) -> Kernel:
    """With their approximations of floats. What those assume is added to `assumed`."""
    memo: dict[Term, Term] = {}

    def step(old: Term) -> Term:
        term = T.rebuild(old, [memo[arg] for arg in old.args])
        new = restate(term, assumed)
        if term.op == "fsqrt_fast":  # with `afn`, LLVM takes the reciprocal of a reciprocal root
            return either(FLOATS.op("rcp", FLOATS.op("rsq", *term.args)), new)
        return new

    value = partial(fold, memo=memo, step=step)
    return with_terms(kernel, value, lambda statement: [restated(statement, value)])


def layout_of(kernel: Kernel, code: P.CodeObject, offsets: Mapping[str, int]) -> MemoryLayout:
    """The arguments and the constants each have a buffer, in which addresses start at 0."""
    if any(item.space == Space.PRIVATE for item in kernel.objects):
        raise Unprovable("unmodelled", "private memory on R600 is proved only with a witness")
    layout = check_layout(kernel, code, offsets)
    layout.bindings = {each.address: T.const(offsets[each.name], 32) for each in kernel.objects}
    layout.bindings[inputs.KERNARG_POINTER] = T.const(0, 64)
    return layout


@final
class R600Attempt(Reasoning):
    """A goal under one guess at its layout and rewriting. The rest is guessed for `check`."""

    def __init__(
        self, goal: Goal, witness: KernelWitness, trips: int | None, bits: Mapping[Term, Bits]
    ) -> None:
        super().__init__(goal, trips)
        code, self._assumed = goal.code, dict[str, None]()
        kernel, self.chip = as_chips_read(self.kernel, self._assumed), code.chip
        layout = layout_of(kernel, code, witness.layout)
        self._read(kernel, witness.steps, _LEMMAS, layout, bits, code.chip.wave_size)
        source, roots = self.source, self.source.roots
        source.refuse_lane_operations("on R600")
        source.refuse_assembly("on R600")
        roots.inputs |= roots.of_all([abi.ENGINE_ID, abi.WAVE_SLOT_ID])
        self.nesting = Nesting(decode(code.kernels[kernel.name].code, code.chip), code.chip)
        self._exports, self._aliasing = Exports(self.nesting, source), Aliasing(source)
        bounded = Substitution(roots, id_bounds(kernel))
        self.at_entry = [Holds(Location("v", n), bounded(t)) for n, t in abi.ENTRY_STATE.items()]
        self._barriers = None
        if any(isinstance(each, Barrier) for each in source.statements.values()):
            if self._unrolling:
                raise Failure("barrier", "a loop is not unrolled beside a barrier")
            self._barriers = Barriers(source.control, self.nesting)
        self._met: dict[Hashable, Hashable] = {}  # barriers and their instructions, both ways

    def walker(self, guide: Guide, cuts: Sequence[Cut]) -> Walker:
        addresses = {cut.address for cut in cuts}
        return Walker(self.source, self.prover, self.nesting, self.chip, guide, addresses)

    def check(self, guide: Guide, cuts: Sequence[Cut]) -> None:
        """Settles the goal if the code is right, and otherwise raises `Failure`."""
        source, walker = self.source, self.walker(guide, cuts)
        by_address, blocks = {cut.address: cut for cut in cuts}, {cut.block for cut in cuts}
        source.check_cuts(cuts)
        if 0 in blocks or 0 in by_address:
            raise Failure("witness", "the entry needs no cut")
        self.shown_from, self._met = [], {}
        for cut in (Cut(0, 0, tuple(self.at_entry)), *by_address.values()):
            guide.begin(routes := source.routes(cut.block, blocks))
            for lane, has_ended in walker.paths(walker.start(cut.address, cut.holds), routes):
                self.prover.counts["paths"] += 1
                self._check_path(lane, None if has_ended else by_address[lane.address], routes)
            self.shown_from.append(cut.block)
        self._conclude(cuts, self._assumptions(), self.prover.counts)

    def _check_path(self, lane: Lane, cut: Cut | None, routes: Sequence[Route]) -> None:
        for route in routes:
            facts = lane.facts.also(*route.conditions)
            if facts.absurd or route.is_undefined:
                continue
            try:
                self._check_pair(lane, cut, route, facts)
            except Failure as failure:
                if not self.prover.is_absurd(facts):
                    failure.address = lane.address if failure.address is None else failure.address
                    raise

    def _check_pair(self, lane: Lane, cut: Cut | None, route: Route, facts: Facts) -> None:
        if not (route.finishes if cut is None else cut.block == route.arrival):
            given = ", ".join(map(str, facts.terms)) or "nothing"
            raise WrongValue("control", f"a lane comes here when the IR does not, given {given}")
        matcher = Matcher(self._aliasing, route, facts)
        matcher.match(lane.events)
        self._exports.check(lane, cut is None, matcher)
        if self._barriers:
            self._check_barriers(self._barriers, lane, cut, matcher)
        if cut and (unmet := route.unmet(cut.holds, lane.registers.held, facts)):
            (holds, wanted), (register, channel) = unmet, divmod(unmet[0].location.number, 4)
            where, held = f"T{register}.{P.CHANNELS[channel].upper()}", lane.registers.held(holds)
            failure = WrongValue("value", f"{where} is {held} here, not shown to be {wanted}")
            raise failure.comparing(f"what {where} holds", held, wanted, facts)

    def _check_barriers(
        self, barriers: Barriers, lane: Lane, cut: Cut | None, matcher: Matcher
    ) -> None:
        control, index = self.source.control, lane.address // P.WORD
        if cut and cut.block in control.loops:
            barriers.check_edge(matcher.route.blocks[-1], cut.block, lane.turns, index)
        else:
            barriers.check_turns(False, lane.turns, index)
        for statement, (event, *_) in matcher.done.items():
            if isinstance(statement, Barrier):
                place = lane.trail[event.time], event.address  # clauses may share their words
                barriers.check_place(self.source.block_of[statement], place[0] // P.WORD)
                is_only = self._met.setdefault(statement, place) == place
                if not is_only or self._met.setdefault(place, statement) is not statement:
                    message = f"{cite(statement)} and its instruction are not each other's only one"
                    raise Failure("barrier", message, event.address)

    def _assumptions(self) -> tuple[str, ...]:
        exports = [each for each in self.nesting.program if isinstance(each, P.Export)]
        applies = {
            assumption("r600-exports"): bool(exports),
            assumption("r600-returned"): any(each.operation.endswith("_RTN") for each in exports),
        }
        return (
            *assumptions.ALWAYS,
            *self._assumed,
            *assumptions.of(self.source.statements.values(), self.source.roots),
            *filter(applies.get, applies),
            *self.source.replay.assumptions,
        )
