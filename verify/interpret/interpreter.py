"""Runs a kernel's IR, with NumPy across work-items.

The work-items that stand earliest in the kernel run next, which is one schedule of the many that
the IR allows. One that goes round a loop waits for the others at the end of the trip, so those that
run a collective together are its group. Races are not detected.
A loose operation gives its exact reference value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.gcn.isa.atomics import always_flushes
from waveproof.specs.gcn.isa.chips import CHIPS
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir import inputs
from waveproof.specs.ir.intrinsics import INTRINSICS
from waveproof.specs.ir.program import (
    Access,
    Atomic,
    Block,
    Intrinsic,
    Kernel,
    Load,
    Require,
    Statement,
    Store,
    results,
)
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes, lanes_of
from waveproof.verify.interpret.memory import BatchMemory, LaunchMemory
from waveproof.verify.interpret.plan import Needs, Plan, Segment
from waveproof.verify.interpret.waves import MOVES, WAVE_OPERATIONS, Active, move
from waveproof.verify.sim.buffers import locate
from waveproof.verify.sim.grid import Batch, Grid
from waveproof.verify.sim.memory import Fault, MemoryRequest, from_bytes, to_bytes

MAX_STEPS = 1_000_000


class Undefined(Error):
    """The kernel has undefined behaviour on these inputs."""


class DivergentBarrier(Undefined):
    """The work-items of a group wait at different barriers."""


@dataclass
class Outcome:
    """For each argument that is a buffer, `poison` has a truth value for each of its bytes.

    The IR allows any value in a poison byte. None is poison unless the kernel tracks poison.
    `work` counts the operations that ran, each once for all the work-items that ran it together.
    """

    poison: list[Lanes | None]
    work: int
    visited: set[Block]


class _Run:
    """One batch of work-groups. `values` has the terms of the current segment, for its lanes."""

    def __init__(self, kernel: Kernel, plan: Plan, launch: LaunchMemory, batch: Batch) -> None:
        self.kernel, self.plan, self.launch, self.batch = kernel, plan, launch, batch
        self.memory = BatchMemory(launch, batch)
        self.roots = dict(batch.roots)
        self.roots[inputs.WAVE_SIZE] = np.full(len(batch.launched), batch.wave_size, np.uint64)
        is_ocp = kernel.mcpu in CHIPS and CHIPS[kernel.mcpu].has(Feature.OCP_BYTE_FLOATS)
        self.roots[inputs.HAS_OCP_BYTES] = np.full(len(batch.launched), is_ocp, np.uint64)
        self.done = len(plan.segments)
        self.place = np.where(batch.launched, 0, self.done)
        self.waiting = np.zeros(len(self.place), bool)
        self.lanes: Lanes = np.arange(0)
        self.values: dict[Term, Lanes] = {}
        self.work = 0
        self.visited: set[Block] = set()
        self.tracks_poison = any(
            isinstance(statement, Load | Store) and statement.poison is not None
            for block in kernel.blocks
            for statement in block.statements
        )

    def undefined(self, lane: int, source: str, reason: str) -> Undefined:
        where = self.batch.describe(lane).partition(", ")[2]
        at = f"`{source}`: " if source else ""
        return Undefined(f"undefined behaviour in {self.kernel.name}, {where}: {at}{reason}")

    def run(self, max_steps: int) -> None:
        for _ in range(max_steps):
            places = np.where(self.waiting, self.done, self.place)
            earliest = int(places.min())
            if earliest in self.plan.repeats:
                self.place[places == earliest] = self.plan.repeats[earliest]
            elif earliest < self.done:
                self.lanes = np.flatnonzero(places == earliest)
                self.execute(self.plan.segments[earliest])
            elif self.waiting.any():
                self.release()
            else:
                return
        raise Error(f"{self.kernel.name} did not end within {max_steps:,} blocks")

    def release(self) -> None:
        lanes = np.flatnonzero(self.waiting)
        groups, places = self.batch.group_of_lane[lanes], self.place[lanes]
        apart = (groups[1:] == groups[:-1]) & (places[1:] != places[:-1])
        if apart.any():
            lane = int(lanes[1:][np.argmax(apart)])
            barrier = self.plan.segments[self.place[lane] - 1].barrier
            assert barrier is not None
            fault = self.undefined(lane, barrier.source, "its group waits at different barriers")
            raise DivergentBarrier(*fault.args)
        self.waiting[:] = False

    def evaluate(self, needs: Needs) -> None:
        values = self.values
        values.update(needs.constants)
        self.work += len(needs.nodes) + 1
        for root in needs.roots:
            if root in self.roots:
                values[root] = self.roots[root][self.lanes]
            else:
                shared = self.launch.value(root)
                assert shared is not None, root
                values[root] = lanes_of(shared, root.width)
        for term, function in needs.nodes:
            values[term] = function(*[values[arg] for arg in term.args])

    def each(self, term: Term) -> Lanes:
        """A term's value with an entry for each running lane."""
        value = self.values[term]
        return value if len(value) == len(self.lanes) else np.repeat(value, len(self.lanes))

    def keep(self, root: Term, lanes: Lanes, value: Lanes) -> None:
        if root not in self.roots:
            self.roots[root] = np.zeros(len(self.place), np.uint64 if root.width <= 64 else object)
        self.roots[root][lanes] = value

    def execute(self, segment: Segment) -> None:
        self.values = {}
        for needs, statement in segment.statements:
            self.evaluate(needs)
            try:
                computed = self.carry_out(statement)
            except Fault as fault:
                raise self.undefined(fault.lane, statement.source, str(fault)) from None
            for root, value in zip(results(statement), computed, strict=True):
                self.values[root] = value
                if root in self.plan.read:
                    self.keep(root, self.lanes, value)
        if segment.barrier is not None:
            self.place[self.lanes] += 1
            self.waiting[self.lanes] = True
        else:
            self.leave(segment)

    def leave(self, segment: Segment) -> None:
        block = segment.block
        self.visited.add(block)
        if block.unreachable:
            raise self.undefined(int(self.lanes[0]), "unreachable", "it was reached")
        self.evaluate(segment.exit_needs)
        self.place[self.lanes] = self.done
        taken = np.ones(len(self.lanes), bool)
        if block.condition is not None:
            taken = self.each(block.condition).astype(bool)
        for target, chosen in zip(block.successors, (taken, ~taken), strict=False):
            lanes = self.lanes[chosen]
            if len(lanes):
                self.place[lanes] = self.plan.goal(segment.index, target)
                for phi in self.kernel.blocks[target].phis:
                    self.keep(phi.result, lanes, self.each(phi.incoming[segment.index])[chosen])

    def carry_out(self, statement: Statement) -> list[Lanes]:
        """The values of the statement's results."""
        match statement:
            case Load():
                return self.load(statement)
            case Store():
                self.store(statement)
            case Atomic():
                return self.atomic(statement)
            case Intrinsic():
                return self.intrinsic(statement)
            case Require():
                holds = self.each(statement.condition)
                if not holds.all():
                    raise Fault(int(self.lanes[np.argmin(holds)]), statement.reason)
        return []

    def request(self, kind: str, access: Access) -> MemoryRequest:
        request = MemoryRequest(kind, access.size, self.lanes, self.each(access.address))
        if access.buffer:
            words = [self.each(word) for word in access.buffer]
            addresses, room = locate(words, request.addresses, access.size, None)
            return request._replace(addresses=addresses, room=room)
        self.memory.check(access, request)
        return request

    def access(self, access: Access, request: MemoryRequest) -> Lanes | None:
        return self.memory.values.access(access.space, request)

    def load(self, load: Load) -> list[Lanes]:
        request = self.request("load", load)
        rows = self.access(load, request)
        assert rows is not None
        if load.poison is None:
            return [from_bytes(rows)]
        bits = self.memory.shadow.access(load.space, request)
        assert bits is not None
        return [from_bytes(rows), from_bytes(np.packbits(bits, axis=1, bitorder="little"))]

    def store(self, store: Store) -> None:
        request = self.request("store", store)
        data = to_bytes(self.each(store.value), store.size)
        self.access(store, request._replace(data=data))
        if store.poison is not None:
            packed = to_bytes(self.each(store.poison), -(-store.size // 8))
            bits = np.unpackbits(packed, axis=1, count=store.size, bitorder="little")
            self.memory.shadow.access(store.space, request._replace(data=bits))

    def atomic(self, atomic: Atomic) -> list[Lanes]:
        expected = self.each(atomic.expected or atomic.value)
        request = self.request(atomic.operation, atomic)._replace(
            data=to_bytes(self.each(atomic.value), atomic.size),
            expected=to_bytes(expected, atomic.size),
            flush=self.flushes(atomic),
        )
        rows = self.access(atomic, request)
        assert rows is not None
        if self.tracks_poison:
            old = self.memory.shadow.access(atomic.space, request._replace(kind="load"))
            assert old is not None
            if old.any() and (atomic.operation != "xchg" or atomic.result in self.plan.used):
                raise request.fault(old.max(axis=1), "reads poison or memory never written")
            cleared = request._replace(kind="store", data=np.zeros_like(old))
            self.memory.shadow.access(atomic.space, cleared)
        return [from_bytes(rows)]

    def flushes(self, atomic: Atomic) -> bool:
        kernel, chip = self.kernel, CHIPS.get(self.kernel.mcpu)
        if (
            atomic.may_flush
            and chip
            and always_flushes(atomic.operation, atomic.size, atomic.space, chip)
        ):
            return True
        return kernel.flush_f32 if atomic.size == 4 else kernel.flush_f16_f64

    def intrinsic(self, intrinsic: Intrinsic) -> list[Lanes]:
        where = f"in function {self.kernel.name}: `{intrinsic.source}`"
        action = row.meaning if (row := INTRINSICS.get(intrinsic.name)) else intrinsic.name
        if action in ("trap", "debug-trap"):
            raise Error(f"{where}: the kernel trapped")
        active, args = (
            Active(self.lanes, self.batch.wave_size, self.kernel.mcpu),
            list(map(self.each, intrinsic.args)),
        )
        if action in MOVES:
            return [move(active, action, intrinsic.args, args)]
        if action not in WAVE_OPERATIONS:
            raise Unsupported(f"{where}: the interpreter cannot run {intrinsic.name}")
        computed = WAVE_OPERATIONS[action](active, *args)
        return [lanes_of(v, r.width) for v, r in zip(computed, intrinsic.results, strict=True)]


def interpret(
    kernel: Kernel,
    global_size: Sequence[int],
    local_size: Sequence[int],
    args: Sequence[Any],
    global_offset: Sequence[int] = (0, 0, 0),
    *,
    wave_size: int = 32,
    max_steps: int = MAX_STEPS,
) -> Outcome:
    """Run as `waveproof.run` does, on buffers in place and at the same addresses.

    A stray or misaligned access raises `Undefined`. So does all other undefined behaviour, if the
    kernel was read with `track_poison`. `max_steps` bounds the blocks that one batch runs.
    """
    grid = Grid(global_size, local_size, global_offset)
    grid.require(kernel.max_group_size, kernel.required_group_size)
    launch, plan, work = LaunchMemory(kernel, grid, args), Plan(kernel), 0
    visited: set[Block] = set()
    with np.errstate(all="ignore"):
        for batch in grid.batches(wave_size):
            run = _Run(kernel, plan, launch, batch)
            run.run(max_steps)
            work += run.work
            visited |= run.visited
    return Outcome([launch.poison_of(arg) for arg in args], work, visited)
