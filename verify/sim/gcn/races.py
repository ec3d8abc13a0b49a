"""Tells a log of accesses what each instruction does to memory and to the counters."""

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.meaning.actions import Transfer
from waveproof.specs.gcn.timing import events
from waveproof.specs.ir.program import Space
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.sim.gcn.steps import PreparedInstruction
from waveproof.verify.sim.memory import MemoryRequest
from waveproof.verify.sim.races.log import BatchLog, Site
from waveproof.verify.sim.races.order import BARRIER, INVALIDATION

# A lock is taken with one of these, and may be given back with a plain store.
_EXCHANGES = ("cmpxchg", "xchg")
_IDLE_WITH_ZERO = ("add", "sub", "or", "xor", "umax")


class Recorder:
    def __init__(self, log: BatchLog, target: Target) -> None:
        self.log, self._target = log, target
        model = target.chip.isa.memory_model
        self._levels = model.group, model.agent, model.system
        names = {name for level in self._levels for name in level.invalidate}
        self._invalidations = names | {model.stronger.get(name, name) for name in names}
        self._late_waits = target.chip.isa.barrier.instructions[1:]
        self._streams: dict[str, set[tuple[str, int]]] = {}  # by counter

    def before(self, step: PreparedInstruction, waves: Lanes) -> None:
        log = self.log
        if step.awaits or step.events:
            for counter, left in (step.needs_room | step.awaits).items():
                for stream in self._streams.get(counter, ()):
                    if not left or events.is_ordered(stream[1]):
                        log.wait(stream, left, waves)
            for event in step.events:
                self._streams.setdefault(event.counter, set()).add(event[:2])
                log.issue(event[:2], waves)
        if step.action.special == "barrier":
            log.barrier(waves)
        elif step.instruction.name in self._late_waits:
            log.step(BARRIER, waves)
        elif step.instruction.name in self._invalidations:
            log.step(INVALIDATION, waves)

    def passed_barrier(self, waves: Lanes) -> None:
        if not self._late_waits:
            self.log.step(BARRIER, waves)

    def access(
        self, step: PreparedInstruction, transfer: Transfer, space: Space, request: MemoryRequest
    ) -> None:
        """A flat access has an event for global memory and then one for LDS."""
        kind, modifiers = transfer.kind, step.instruction.modifiers
        policies = (level.load if kind == "load" else level.store for level in self._levels)
        is_coherent = not transfer.scalar and any(each and each <= modifiers for each in policies)
        is_update = kind not in ("load", "store")
        only_reads = kind in _IDLE_WITH_ZERO and request.data is not None and not request.data.any()
        polls = (is_coherent and kind == "load") or kind in _EXCHANGES or only_reads

        def site(event: events.Event, port: str, needs_no_wait: bool) -> Site:
            wait, is_atomic = f"a wait for {event.counter}", is_update or is_coherent
            place = step.instruction.address
            return Site(place, kind, event[:2], port, wait, is_atomic, polls, needs_no_wait)

        first, last = step.events[0], step.events[-1]
        shares_cache = self._levels[0].in_order or self._target.cu_mode
        local = site(last, last.counter, False)
        other = site(
            first, "scalar" if transfer.scalar else "", shares_cache and not transfer.scalar
        )
        self.log.access(local, other, space, request)
