"""The checker's proof, with what other compilers' code needs beyond our own."""

from collections.abc import Iterator, Sequence

from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.meaning.actions import Action, Transfer
from waveproof.specs.ir.program import Barrier, Kernel, Space
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.terms import build as T
from waveproof.specs.witness import Cut, Holds, KernelWitness
from waveproof.verify.check.gcn import launch
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.guide import Guide, WitnessGuide
from waveproof.verify.check.gcn.invariants import Invariants
from waveproof.verify.check.gcn.lane import Company, Lane
from waveproof.verify.check.gcn.proof import Proof
from waveproof.verify.check.gcn.registers import EXEC_MASK
from waveproof.verify.check.gcn.walk import Walker
from waveproof.verify.check.refinement.aliasing import is_plain
from waveproof.verify.check.refinement.control import Convergence
from waveproof.verify.check.refinement.facts import Facts
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.roots import Substitution
from waveproof.verify.check.refinement.source import Route
from waveproof.verify.check.unaided import claims
from waveproof.verify.check.unaided.activity import Activity, may_wake
from waveproof.verify.check.unaided.algebra import reals
from waveproof.verify.check.unaided.idioms import buffers
from waveproof.verify.check.unaided.idioms.calls import InlinedCode
from waveproof.verify.check.unaided.idioms.combining import CombinedAccesses
from waveproof.verify.check.unaided.idioms.lone_wave import LoneWaveCode
from waveproof.verify.check.unaided.idioms.restating import HAVOC, forget_operands
from waveproof.verify.check.unaided.promises import id_bounds
from waveproof.verify.check.unaided.source import PromisingSource


class UnaidedWalker(Walker):
    """Drops a lane that can be on none of `routes`. It may walk through the loops at `headers`."""

    def __init__(
        self, code: Code, source: PromisingSource, accesses: CombinedAccesses, guide: Guide
    ) -> None:
        super().__init__(code, source, accesses, guide)
        self._combiner = accesses.combiner
        self.routes: Sequence[Route] | None = None
        self.headers: frozenset[int] = frozenset()
        self._reasoner = source.prover

    def _run(self, lane: Lane) -> list[Lane]:
        if lane.address in self.headers and self._is_impossible(lane):
            return [lane.fork(T.FALSE)]
        try:
            return super()._run(lane)
        except Failure as failure:
            if failure.rule == "budget" or not self._is_impossible(lane):
                raise
            return [lane.fork(T.FALSE)]

    def _is_impossible(self, lane: Lane) -> bool:
        if self.routes is None:
            return self._reasoner.is_absurd(lane.facts)
        return all(
            route.is_undefined or self._reasoner.is_absurd(lane.facts.also(*route.conditions))
            for route in self.routes
        )

    def _step(self, lane: Lane, inst: Instruction) -> Action:
        self._reasoner.spend(1)
        count, notes = len(lane.events), self._combiner.notes(lane, inst)
        action = super()._step(lane, inst)
        if results := self._combiner.results:
            notes += [(at, results[term]) for at, term in action.writes if term in results]
        for location, term in notes:
            lane.registers.note(location, term)
            if lane.company is not None and location.kind == "s":
                lane.company.share(term)
        for event in lane.events[count:]:
            is_plain_access = all(is_plain(piece.statement) for piece in event.pieces)
            if lane.company is not None and event.transfer is not None and is_plain_access:
                _share_loaded(lane.company, event.transfer)
        return action

    def _use_hints(self, lane: Lane, inst: Instruction, hints: Sequence[Holds]) -> None:
        """All lanes in company have the same facts, so what equals a uniform term is uniform."""
        company, read = lane.company, lane.registers.read
        uniform = [at for at, _ in hints if company and company.is_uniform(read(at))]
        super()._use_hints(lane, inst, hints)
        for location in uniform:
            assert company is not None
            company.share(read(location))

    def _follow_exec(self, lane: Lane) -> list[Lane]:
        """Lanes that are left when exec only shrinks are still in company."""
        company, use = lane.company, self._code.uses[lane.trail[-1]]
        lanes = super()._follow_exec(lane)
        if company is not None and not may_wake(use, self._code.target):
            for each in lanes:
                if each.registers.read(EXEC_MASK) is T.TRUE:
                    each.company = Company(set(company.shared))
        return lanes

    def _park(self, lane: Lane) -> Iterator[tuple[Lane, bool]]:
        if self.headers:
            lane.parked_at = ()  # the limit on paths still ends the walk
        return super()._park(lane)


def _share_loaded(company: Company, transfer: Transfer) -> None:
    """Lanes that read one place with one instruction get one value, unless it is their own."""
    is_common = transfer.kind == "load" and transfer.space not in (Space.PRIVATE, Space.FLAT)
    if is_common and transfer.result is not None and company.is_uniform(transfer.address):
        company.share(transfer.result)


class UnaidedProof(Proof):
    """Made once for a layout and a rewriting. `witness` has no cuts: `check_with` gets them."""

    source: PromisingSource
    code: InlinedCode
    _walker: UnaidedWalker

    def __init__(self, kernel: Kernel, image: CodeObject, witness: KernelWitness) -> None:
        self._loaded = loaded = image.kernels[kernel.name]
        launch.check_descriptor(kernel, loaded)
        layout = launch.check_layout(kernel, image, loaded, witness)
        self.source = PromisingSource(kernel, witness, layout)
        launch.check_metadata(kernel, loaded, self.source.inputs_used())
        has_barrier = any(isinstance(each, Barrier) for each in self.source.statements.values())
        is_lone = has_barrier and kernel.max_group_size <= loaded.target.wave_size
        self.code = (LoneWaveCode if is_lone else InlinedCode)(image, loaded, witness)
        self.code.handlers = buffers.handlers(self.code, self.source.prover)
        self.code.handlers[HAVOC] = forget_operands
        self.source.roots.inputs |= self.source.roots.of_all(buffers.ROOTS)
        self._invariants = Invariants(self.code, self.source.roots)
        self._joins = self.code.leaders
        self.guide: Guide = WitnessGuide(witness, self.code.entry)

    def walker(self, cuts: Sequence[Cut]) -> UnaidedWalker:
        """One that stops at `cuts`. Whatever an earlier one found is forgotten."""
        code = self.code
        code.cuts = {code.entry + cut.address: cut for cut in cuts}
        code.leaders = self._joins | code.cuts.keys()
        self.barriers, self._missed, self._at_cut, self._guide = {}, [], {}, self.guide
        self._accesses = CombinedAccesses(code, self._loaded, self.source)
        self._always = ()  # each access checks how scratch memory is set up
        self._walker = UnaidedWalker(code, self.source, self._accesses, self._guide)
        return self._walker

    def lane_at(self, address: int, holds: Sequence[Holds] | None = None) -> Lane:
        """An active lane of which `holds` are known, or else as the launch leaves it."""
        holds = self._entry_registers() if holds is None else holds
        lane = self._walker.start(address, self._invariants.of(holds))
        return claims.assume(lane, holds, self.source.prover)

    def check_with(self, cuts: list[Cut], headers: frozenset[int] = frozenset()) -> None:
        """Raises `Failure` unless the code is right. Only code with no cuts may have `headers`.

        A lane then has one walk, of finite length, so a wave that keeps passing them ends too.
        """
        assert not (cuts and headers)
        self.source.cut_at(cuts)
        self.walker([*cuts, *(Cut(address - self.code.entry, 0, ()) for address in headers)])
        wave = Activity(self.code)
        wave.check_progress()
        wave.check_scalar_effects()
        for address in sorted({*self.code.scans, *self.code.elections.steps} - wave.busy):
            raise Failure("atomic", "this may run with no lane active", address)
        self.walker(cuts).headers = headers
        self._check_walks()

    def assumptions(self) -> tuple[str, ...]:
        is_relaxed = self.source.prover.counts["fast-math equalities"] > 0
        return (*super().assumptions(), *[reals.ASSUMPTION] * is_relaxed)

    def _entry_registers(self) -> list[Holds]:
        bounded = Substitution(self.source.roots, id_bounds(self.source.kernel))
        return [Holds(location, bounded(term)) for location, term in super()._entry_registers()]

    def _check_pair(self, lane: Lane, has_ended: bool, route: Route, facts: Facts) -> None:
        super()._check_pair(claims.arrive(lane), has_ended, route, facts)

    def _check_paths(self, start: Lane, routes: list[Route], leaves_cut: bool) -> None:
        self._walker.routes = routes
        holds = self.code.cuts[start.address].holds if leaves_cut else ()
        try:
            super()._check_paths(
                claims.assume(start, holds, self.source.prover), routes, leaves_cut
            )
        finally:
            self._walker.routes = None

    def _check_missed_barriers(self) -> None:
        """It is of no account that a parked lane passed the cut of a block outside those loops."""
        convergence, cuts = Convergence(self.source.control, self.source.cut_blocks), self.code.cuts
        self._missed = [
            (route, lane)
            for route, lane in self._missed
            if any(
                address not in cuts
                or address in self.barriers
                or convergence.is_watched(cuts[address].block)
                for address in lane.passed
            )
        ]
        super()._check_missed_barriers()
