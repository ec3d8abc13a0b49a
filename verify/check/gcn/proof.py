"""The proof of one kernel: every path of the machine against every route that it can go with."""

from collections.abc import Callable

from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.atomics import least_remote_scope, may_cross_bus
from waveproof.specs.gcn.isa.matrix import BY_MNEMONIC
from waveproof.specs.ir.program import Atomic, Barrier, Kernel, MatrixProduct, Statement
from waveproof.specs.objects.model import CodeObject
from waveproof.specs.witness import Holds, KernelWitness
from waveproof.verify.check.gcn import launch
from waveproof.verify.check.gcn.accesses import Accesses
from waveproof.verify.check.gcn.code import Code
from waveproof.verify.check.gcn.fences import check_fences
from waveproof.verify.check.gcn.guide import Guide, WitnessGuide
from waveproof.verify.check.gcn.invariants import Invariant, Invariants
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.registers import show_location
from waveproof.verify.check.gcn.walk import Walker
from waveproof.verify.check.gcn.wave import Wave
from waveproof.verify.check.refinement import assumptions
from waveproof.verify.check.refinement.control import Convergence
from waveproof.verify.check.refinement.facts import Facts
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.memory import Matcher, cite
from waveproof.verify.check.refinement.source import Route, Source

_SIGNALLING = "no float operation meets a signalling NaN, since IEEE mode is off"
_NOT_REMOTE = (
    "no atomic but add, swap and compare-and-swap reaches fine-grained memory of the host or of"
    " another device, though the IR has no metadata that says so"
)
_UNALIGNED = "the chip is in the mode that allows unaligned accesses"


class Proof:
    """`kernel` is the kernel after its expansions. Whatever is not shown raises `Failure`."""

    def __init__(
        self,
        kernel: Kernel,
        image: CodeObject,
        witness: KernelWitness,
        guide: Callable[[Source], Guide] | None = None,
    ) -> None:
        self._prepare(kernel, image, witness)
        # What each s_barrier or matrix instruction carries out.
        self.barriers: dict[int, dict[Statement, None]] = {}
        self._guide = guide(self.source) if guide else WitnessGuide(witness, self.code.entry)
        self._walker = Walker(self.code, self.source, self._accesses, self._guide)
        self._always = tuple(self._accesses.scratch_setup or ())  # part of every cut
        self._invariants = Invariants(self.code, self.source.roots)
        self._at_cut: dict[int, Invariant] = {}
        self._missed: list[tuple[Route, Lane]] = []

    def _prepare(self, kernel: Kernel, image: CodeObject, witness: KernelWitness) -> None:
        """This and the next two methods are where a shader's proof differs."""
        self._loaded = loaded = image.kernels[kernel.name]
        launch.check_descriptor(kernel, loaded)
        layout = launch.check_layout(kernel, image, loaded, witness)
        self.source = Source(kernel, witness, layout, keeps_pairs=True)
        launch.check_metadata(kernel, loaded, self.source.inputs_used())
        self.code = Code(image, loaded, witness)
        self._accesses = Accesses(self.code, loaded, self.source)

    def _entry_registers(self) -> list[Holds]:
        return hsa.entry_registers(self._loaded.descriptor, self.code.target)

    def assumptions(self) -> tuple[str, ...]:
        source, target = self.source, self.code.target
        least = least_remote_scope(target)
        atomics = (each for each in source.statements.values() if isinstance(each, Atomic))
        is_promised = hsa.allows_unaligned(source.kernel, target)
        source.inputs_used()  # `has_floats` knows only of the terms that have been looked at
        applies = {
            _SIGNALLING: source.roots.has_floats and not self.code.ieee_mode,
            _NOT_REMOTE: any(may_cross_bus(least, atomic) for atomic in atomics),
            _UNALIGNED + (", as ROCm sets it" if is_promised else ", which nothing promises"): (
                source.has_unaligned_transfer
            ),
        }
        return (*assumptions.of(source), *filter(applies.get, applies))

    def check(self) -> None:
        wave = Wave(self.code)
        wave.check_progress()
        wave.check_scalar_effects()
        self._check_walks()

    def _check_walks(self) -> None:
        code, walker = self.code, self._walker
        at_entry = self._entry_registers()
        self._check_from(code.entry, self._invariants.of(at_entry), self.source.entry_routes())
        for address, cut in code.cuts.items():
            if address in code.instructions:
                routes = self.source.routes(cut.block)
                self._check_from(address, self._invariant(address), routes, leaves_cut=True)
        scalars = [each for each in at_entry if each.location.kind == "s"]
        self._guide.begin(())
        walker.traveller.takes_shortcuts = False
        unused = walker.start(code.entry, self._invariants.of(scalars), active=False)
        for lane, has_ended in walker.paths(unused, leaves_cut=False):
            if lane.events or not has_ended:
                address = lane.events[0].address if lane.events else lane.address
                raise Failure("idle-lane", "a lane with no work-item may be active here", address)
        self._accesses.check_pending_scalar_loads()
        self._check_missed_barriers()

    def _invariant(self, address: int) -> Invariant:
        if address not in self._at_cut:
            claims = (*self.code.cuts[address].holds, *self._always)
            self._at_cut[address] = self._invariants.of(claims)
        return self._at_cut[address]

    def _check_from(
        self, address: int, invariant: Invariant, routes: list[Route], leaves_cut: bool = False
    ) -> None:
        """A shortcut forgets what its code writes, so a failure after one gets a second try."""
        walker, traveller = self._walker, self._walker.traveller
        traveller.takes_shortcuts, traveller.took_shortcut = True, False
        try:
            self._check_paths(walker.start(address, invariant), routes, leaves_cut)
        except Failure:
            if not traveller.took_shortcut:
                raise
            traveller.takes_shortcuts = False
            self._check_paths(walker.start(address, invariant), routes, leaves_cut)

    def _check_paths(self, start: Lane, routes: list[Route], leaves_cut: bool) -> None:
        prover = self.source.prover
        self._guide.begin(routes)
        for lane, has_ended in self._walker.paths(start, leaves_cut=leaves_cut):
            prover.counts["paths"] += 1
            for route in routes:
                facts = lane.facts.also(*route.conditions)
                if facts.absurd or route.is_undefined:
                    continue
                try:
                    self._check_pair(lane, has_ended, route, facts)
                except Failure as failure:
                    if not prover.is_absurd(facts):
                        raise lane.explain(failure) from None

    def _check_pair(self, lane: Lane, has_ended: bool, route: Route, facts: Facts) -> None:
        cut = None if has_ended else self.code.cuts[lane.address]
        if not (route.finishes if cut is None else cut.block == route.arrival):
            found = "ends" if cut is None else f"goes to {self._name(cut.block)}"
            wanted = "ends" if route.arrival is None else f"goes to {self._name(route.arrival)}"
            given = ", ".join(map(str, facts.terms)) or "nothing"
            raise Failure("control", f"a lane {found} here when the IR {wanted}, given {given}")
        matcher = Matcher(self._accesses.aliasing, route, facts)
        for statement, events in matcher.match(lane.events).items():
            if isinstance(statement, Barrier | MatrixProduct):
                self.barriers.setdefault(events[0].address, {})[statement] = None
        check_fences(self.code, lane.trail, matcher)
        if lane.passed:
            self._missed.append((route, lane))
        if cut is None:
            return
        claims = self._invariant(lane.address).in_doubt(lane.registers, route.on_arrival.replaced)
        if unmet := route.unmet(claims, lane.registers.held, facts):
            holds, wanted_term = unmet
            if holds in self._always:
                raise Failure("scratch", "flat_scratch is not set up here")
            where, held = show_location(holds.location), lane.registers.held(holds)
            raise Failure("value", f"{where} is {held} here, not shown to be {wanted_term}")

    def _name(self, block: int) -> str:
        return f"block {self.source.kernel.blocks[block].name}"

    def _check_missed_barriers(self) -> None:
        """The wave may pass a barrier without a lane only if the lane could not be there too."""
        source, cuts = self.source, self.code.cuts
        for address, inst in self.code.instructions.items():
            if inst.name == "s_barrier" and address not in self.barriers:
                raise Failure("barrier", "this carries out no barrier of the IR", address)
            if inst.name in BY_MNEMONIC and address not in self.barriers:
                raise Failure("matrix", "this carries out no matrix operation of the IR", address)
        convergence = Convergence(source.control, source.cut_blocks)
        for route, lane in self._missed if self.barriers else ():
            if lane.events_before_passing != len(lane.events):
                message = "a lane that was parked has effects before its next cut"
                raise Failure("barrier", message, lane.events[-1].address)
            if route.finishes:
                continue
            assert route.arrival is not None
            edge = (route.blocks[-1] if route.blocks else 0, route.arrival)
            waiter = f"a lane that waits for {self._name(route.arrival)}"
            for address in lane.passed:
                if address in cuts and not convergence.may_miss_block(edge, cuts[address].block):
                    message = f"lanes may start a trip of a loop with a barrier without {waiter}"
                    raise Failure("barrier", message, address)
                for barrier in self.barriers.get(address, ()):
                    if not convergence.may_miss_barrier(edge, source.block_of[barrier]):
                        raise Failure(
                            "barrier", f"{cite(barrier)} may run without {waiter}", address
                        )
