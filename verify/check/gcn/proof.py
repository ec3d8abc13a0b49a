"""The proof of one kernel, by induction over the cuts that one arbitrary lane passes.

A cut pairs an address with a block of the IR, and claims which terms the registers hold there.
The hypothesis is that whenever the lane is active at a cut, its work-item is at the start of that
block, has had the same effects, and the claims hold.

Base: from the registers that the launch provides, the lane reaches a first cut or the end.
Step: from each cut, assuming only its claims, every path of the machine is held against every route
of the IR that can go with it. Both must end, or arrive at the same cut with its claims shown, and
the path's events must be the route's statements, in an order that the memory model allows.

Three more obligations carry this from a lane to the wave. Every cycle of the code advances some
work-item, so the wave ends if they all do. Whatever acts regardless of exec runs only while some
lane is active, and a lane with no work-item never is. No lane is parked while the wave passes a
barrier or a collective that its work-item could reach, or starts a trip of a loop around one.

The argument is the same for all GCN code. What differs is given to it as `Parts`.
"""

import math
from typing import final

from waveproof.specs.assumptions import assumption
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.atomics import least_remote_scope, may_cross_bus
from waveproof.specs.gcn.isa.opcodes import has_trait
from waveproof.specs.gcn.isa.traits import WHOLE_WAVE, Trait
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import (
    Access,
    Atomic,
    Barrier,
    Collective,
    Kernel,
    MatrixOperation,
    Statement,
)
from waveproof.verify.check.gcn.invariants import Invariant
from waveproof.verify.check.gcn.lane import Lane
from waveproof.verify.check.gcn.memory.fences import check_fences
from waveproof.verify.check.gcn.parts import Parts
from waveproof.verify.check.gcn.registers import show_location
from waveproof.verify.check.gcn.walk import Walker
from waveproof.verify.check.gcn.wave import Wave
from waveproof.verify.check.refinement import assumptions
from waveproof.verify.check.refinement.control import Convergence
from waveproof.verify.check.refinement.facts import Facts
from waveproof.verify.check.refinement.failure import Failure, Unprovable, WrongValue
from waveproof.verify.check.refinement.memory import Matcher, cite, rule_of
from waveproof.verify.check.refinement.source import Route


@final
class Proof:
    """One run of the induction. Whatever `check` does not show raises `Failure`."""

    def __init__(self, parts: Parts) -> None:
        self._parts, self.source, self.code = parts, parts.source, parts.code
        self._cut_blocks = {cut.block for cut in self.code.cuts.values()}
        self._walker = Walker(parts)
        self._at_cut: dict[int, Invariant] = {}
        # What each barrier, or instruction of a collective, carries out.
        self._barriers: dict[int, dict[Statement, None]] = {}
        self._missed: list[tuple[Route, Lane]] = []
        self._assumes_together = False
        self.shown_from: list[int] = []  # the blocks from which all paths hold, for a message

    def assumptions(self) -> tuple[str, ...]:
        source, target = self.source, self.code.target
        least = least_remote_scope(target)
        accesses = [each for each in source.statements.values() if isinstance(each, Access)]
        atomics = (each for each in accesses if isinstance(each, Atomic))
        is_promised = hsa.allows_unaligned(source.kernel, target)
        reason = "as ROCm sets it" if is_promised else "which nothing promises"
        used = source.inputs_used()  # `has_floats` knows only of the terms that were looked at
        has_products = any(isinstance(each, MatrixOperation) for each in source.statements.values())
        applies = {
            assumption("whole-waves"): has_products and not _fills(source.kernel, target.wave_size),
            assumption("packed-ids"): inputs.GROUP_ROWS in used,
            assumption("last-use"): self._parts.accesses.has_last_use,
            assumption("together"): self._assumes_together,
            assumption("signalling"): source.roots.has_floats and not self.code.ieee_mode,
            assumption("not-remote"): any(may_cross_bus(least, atomic) for atomic in atomics),
            assumption("float-atomics"): self._parts.accesses.has_float_atomic,
            assumption("buffer-carry"): self._parts.accesses.assumes_carry,
            assumption("buffers"): any(each.buffer for each in accesses),
            assumption("unaligned", reason=reason): source.has_unaligned_transfer,
        }
        return (
            *assumptions.ALWAYS,
            *assumptions.of(source.statements.values(), source.roots),
            *source.layout.assumptions,
            *source.replay.assumptions,
            *filter(applies.get, applies),
            *self._parts.assumptions,
        )

    def counts(self) -> dict[str, int]:
        return {"instructions": len(self.code.instructions), **self.source.prover.counts}

    def check(self) -> None:
        parts, source, code = self._parts, self.source, self.code
        source.check_cuts(code.cuts.values())
        if parts.unrolled and code.cuts:
            # With no cut a lane has one walk, of finite length, so passing a header is progress.
            raise Failure("witness", "code with cuts has no loop that is unrolled")
        wave = Wave(code, parts.masks, parts.unrolled)
        wave.check_progress()
        wave.check_scalar_effects()
        for address in sorted(parts.need_a_lane.keys() - wave.exec_nonzero):
            raise Failure(parts.need_a_lane[address], "this may run with no lane active", address)

        at_entry = self._walker.invariants.of(parts.at_entry)
        self._check_from(code.entry, at_entry, source.entry_routes(self._cut_blocks))
        self.shown_from.append(0)
        for address, cut in code.cuts.items():
            if address in code.instructions:
                routes = source.routes(cut.block, self._cut_blocks)
                self._check_from(address, self._invariant(address), routes, leaves_cut=True)
                self.shown_from.append(cut.block)

        self._check_unused_lane()
        parts.accesses.check_pending_scalar_loads()
        self._check_missed_barriers()
        for check in parts.final_checks:
            check(wave)

    def _check_unused_lane(self) -> None:
        walker, kept = self._walker, self._parts.kept_by_idle_lanes
        scalars = [each for each in self._parts.at_entry if each.location.kind == "s"]
        self._parts.guide.begin(())
        walker.parked.takes_shortcuts = False
        unused = walker.start(
            self.code.entry, walker.invariants.of([*scalars, *kept]), active=False
        )
        for lane, has_ended in walker.paths(unused, leaves_cut=False):
            if lane.events or not has_ended:
                address = lane.events[0].address if lane.events else lane.address
                raise Failure("idle-lane", "a lane with no work-item may be active here", address)
            for each in (each for each in kept if lane.registers.held(each) is not each.term):
                message = f"an inactive lane was not shown to keep {show_location(each.location)}"
                raise Failure("idle-lane", message, lane.address)

    def _invariant(self, address: int) -> Invariant:
        if address not in self._at_cut:
            claims = (*self.code.cuts[address].holds, *self._parts.at_every_cut)
            self._at_cut[address] = self._walker.invariants.of(claims)
        return self._at_cut[address]

    def _check_from(
        self, address: int, invariant: Invariant, routes: list[Route], leaves_cut: bool = False
    ) -> None:
        """A shortcut forgets what its code writes, so a failure after one gets a second try."""
        walker, parked = self._walker, self._walker.parked
        parked.takes_shortcuts, parked.took_shortcut = True, False
        try:
            self._check_paths(walker.start(address, invariant), routes, leaves_cut)
        except Failure:
            if not parked.took_shortcut:
                raise
            parked.takes_shortcuts = False
            self._check_paths(walker.start(address, invariant), routes, leaves_cut)

    def _check_paths(self, start: Lane, routes: list[Route], leaves_cut: bool) -> None:
        prover = self.source.prover
        self._parts.guide.begin(routes)
        for lane, has_ended in self._walker.paths(start, routes, leaves_cut=leaves_cut):
            prover.counts["paths"] += 1
            if self._parts.inference:
                self._parts.inference.arrive(lane)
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
            raise WrongValue("control", f"a lane {found} here when the IR {wanted}, given {given}")
        matcher = Matcher(self._parts.accesses.aliasing, route, facts)
        for statement, events in matcher.match(lane.events).items():
            if isinstance(statement, Barrier | Collective):
                self._barriers.setdefault(events[0].address, {})[statement] = None
        self._parts.accesses.releases |= check_fences(self.code, lane.trail, matcher)
        if lane.passed:
            self._missed.append((route, lane))
        if cut is None:
            return
        claims = self._invariant(lane.address).in_doubt(lane.registers, route.on_arrival.replaced)
        if unmet := route.unmet(claims, lane.registers.held, facts):
            holds, wanted_term = unmet
            if holds in self._parts.at_every_cut:
                raise Failure("scratch", "flat_scratch is not set up here")
            where, held = show_location(holds.location), lane.registers.held(holds)
            failure = WrongValue("value", f"{where} is {held} here, not shown to be {wanted_term}")
            role = f"what {where} brings to {self._name(cut.block)}"
            raise failure.comparing(role, held, wanted_term, facts, None, tuple(matcher.done))

    def _name(self, block: int) -> str:
        return f"block {self.source.kernel.blocks[block].name}"

    def _check_trips(self, convergence: Convergence) -> None:
        """Lanes that run a collective together must be in one trip of each cycle around it.

        A matrix operation needs the whole wave. What is not shown of that is assumed.
        """
        passed = {address for _, lane in self._missed for address in lane.passed}
        for address in sorted(self._walker.collectives.addresses & self._barriers.keys()):
            (statement,) = self._barriers[address]
            counts_trips = convergence.counts_trips(self.source.block_of[statement])
            if isinstance(statement, MatrixOperation):
                self._assumes_together |= address in passed or not counts_trips
            elif not counts_trips:
                message = f"a cycle around {cite(statement)} has no one header that is a cut"
                raise Unprovable("collective", message, address)

    def _check_missed_barriers(self) -> None:
        """The wave may pass a barrier without a lane only if the lane could not be there too."""
        source, cuts = self.source, self.code.cuts
        for address, inst in self.code.instructions.items():
            if has_trait(inst.name, Trait.BARRIER) and address not in self._barriers:
                raise Failure("barrier", "this carries out no barrier of the IR", address)
            if has_trait(inst.name, WHOLE_WAVE) and address not in self._barriers:
                raise Failure("matrix", "this carries out no matrix operation of the IR", address)
        convergence = Convergence(source.control, self._cut_blocks)
        self._check_trips(convergence)

        def is_meeting(address: int) -> bool:
            if self._parts.meets_at_every_cut or address in self._barriers:
                return True
            return address in cuts and convergence.is_watched(cuts[address].block)

        for route, lane in self._missed if self._barriers else ():
            if lane.events_before_passing != len(lane.events) and any(map(is_meeting, lane.passed)):
                message = "a lane that was parked has effects before its next cut"
                raise Failure("barrier", message, lane.events[-1].address)
            if route.finishes:
                continue
            assert route.arrival is not None
            edge = (route.blocks[-1] if route.blocks else 0, route.arrival)
            waiter = f"a lane that waits for {self._name(route.arrival)}"
            for address in lane.passed:
                if address in cuts and not convergence.may_miss_block(edge, cuts[address].block):
                    message = (
                        f"lanes may start a trip of a loop in which they meet without {waiter}"
                    )
                    raise Failure("barrier", message, address)
                for barrier in self._barriers.get(address, ()):
                    if not convergence.may_miss_barrier(edge, source.block_of[barrier]):
                        message = f"{cite(barrier)} may run without {waiter}"
                        raise Failure(rule_of(barrier), message, address)


def _fills(kernel: Kernel, wave_size: int) -> bool:
    """Whether the IR allows only launches that give every lane a work-item."""
    least, most = kernel.min_group_size, kernel.max_group_size
    if kernel.required_group_size:
        least = most = math.prod(kernel.required_group_size)
    is_whole = kernel.attributes.get("uniform-work-group-size") == "true"
    return is_whole and least == most and most % wave_size == 0
