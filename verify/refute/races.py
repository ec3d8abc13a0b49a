"""Looks for a launch on which the IR has a race, by running it with a log of accesses."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import (
    Access,
    CounterWait,
    Fence,
    Kernel,
    Load,
    Scope,
    Space,
    Statement,
    Synchronizing,
    terms_of,
)
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.check.races.conflicts import Doubt
from waveproof.verify.check.races.launch import SIZES
from waveproof.verify.check.verdict import Finding, Status
from waveproof.verify.interpret.compare import Inputs
from waveproof.verify.interpret.interpreter import DivergentBarrier
from waveproof.verify.interpret.interpreter import _Run as Run
from waveproof.verify.interpret.memory import LaunchMemory
from waveproof.verify.interpret.plan import Plan
from waveproof.verify.interpret.samples import sample_inputs
from waveproof.verify.refute.determinism import copied
from waveproof.verify.refute.launches import PERIOD, command_words, modelled_value
from waveproof.verify.sim.grid import Grid
from waveproof.verify.sim.memory import MemoryRequest
from waveproof.verify.sim.races.log import BatchLog, Log, Site
from waveproof.verify.sim.races.order import BARRIER, INVALIDATION
from waveproof.verify.sim.races.pairs import find_races

_MAX_STEPS, _SEEDS, _BUFFER_WORDS, _MOST_WORK = 3000, 5, 1 << 20, 400_000
_STREAMS = ("LDS", "global", "loads")


class _LoggedRun(Run):
    """A write is done at the next release or wait, and a load at once."""

    log: BatchLog
    barrier_drains: bool

    def _waves(self, lanes: Lanes) -> Lanes:
        size = self.batch.wave_size
        return np.bincount(lanes // size, minlength=len(self.place) // size) > 0

    def carry_out(self, statement: Statement) -> list[Lanes]:
        if not isinstance(statement, Synchronizing):
            return super().carry_out(statement)
        waves, log = self._waves(self.lanes), self.log
        is_wide = statement.scope >= Scope.GROUP
        if isinstance(statement, CounterWait) or (statement.releases and is_wide):
            for stream in _STREAMS[
                : 1 if isinstance(statement, Fence) and statement.is_local else 2
            ]:
                log.wait(stream, 0, waves)
        computed = super().carry_out(statement)
        if statement.acquires and is_wide:
            log.step(INVALIDATION, waves)
        return computed

    def access(self, access: Access, request: MemoryRequest) -> Lanes | None:
        read, waves = super().access(access, request), self._waves(self.lanes)
        sites = []
        for stream in ["loads"] * 2 if isinstance(access, Load) else _STREAMS[:2]:
            self.log.issue(stream, waves)
            is_atomic = bool(access.ordering) or access.volatile
            site = Site(access, request.kind, stream, "", "a release fence", is_atomic)
            sites.append(site._replace(needs_no_wait=self.barrier_drains))
        self.log.access(sites[0], sites[1], access.space, request)
        self.log.wait("loads", 0, waves)
        return read

    def release(self) -> None:
        waves = self._waves(np.flatnonzero(self.waiting))
        super().release()
        self.log.barrier(waves)
        self.log.step(BARRIER, waves)


def _run_tracked(kernel: Kernel, launch: Inputs, wave_size: int) -> None:
    """LDS does not start as poison here, since to read it too early may be the race itself."""
    grid, plan = Grid(launch.global_size, launch.local_size), Plan(kernel)
    memory = LaunchMemory(kernel, grid, copied(launch.args))
    size = memory.dispatch.local_size
    for batch in grid.batches(wave_size):
        run = Run(kernel, plan, memory, batch)
        if size:
            _, lanes = np.unique(batch.group_of_lane, return_index=True)
            zeros = np.zeros(len(lanes), np.uint64), np.zeros((len(lanes), size), np.uint8)
            run.memory.shadow.access(Space.LOCAL, MemoryRequest("store", size, lanes, *zeros))
        with np.errstate(all="ignore"):
            run.run(2 * _MAX_STEPS)


class Hunt:
    """`address_of` gives the instruction that carries out a statement, for a report to mark.

    `tracked` reads the kernel again, with its poison and its promises.
    """

    def __init__(
        self,
        kernel: Kernel,
        tracked: Callable[[], Kernel],
        wave_size: int,
        barrier_drains: bool,
        local_size: Sequence[int] | None,
        cite: Callable[[Statement], str],
        address_of: Callable[[Statement], int | None],
    ) -> None:
        self._kernel, self._wave_size, self._barrier_drains = kernel, wave_size, barrier_drains
        self._size = local_size or kernel.required_group_size
        self._tracked, self._cite, self._address_of = tracked, cite, address_of
        self._plan, self._read, self._work = Plan(kernel), set(terms_of(kernel)), 0

    def __call__(self, doubt: Doubt | None, in_any_memory: bool) -> list[Finding]:
        self._work = 0
        values, has_two_groups = (doubt.values, doubt.across_groups) if doubt else ({}, False)
        for launch in self._launches(values, has_two_groups):
            if self._work > _MOST_WORK:
                break
            found = self._findings(launch, in_any_memory)
            if found and self._is_allowed(launch, found[0].rule == "barrier"):
                return found
        return []

    def _is_allowed(self, launch: Inputs, parts_at_barrier: bool) -> bool:
        """A launch that breaks a promise of the IR shows nothing."""
        try:
            _run_tracked(self._tracked(), launch, self._wave_size)
        except Error as error:
            return parts_at_barrier and isinstance(error, DivergentBarrier)
        return not parts_at_barrier

    def _counts(self, has_two_groups: bool) -> Iterator[int]:
        limits = self._kernel.attributes.get("amdgpu-max-num-workgroups", "").split(",")
        for id, limit in zip(inputs.GROUP_ID, [*limits, "", ""], strict=False):
            yield 1 + (has_two_groups and id in self._read and limit.strip() != "1")

    def _sizes(self, values: dict[str, int]) -> list[tuple[int, ...]]:
        if self._size:
            return [tuple(self._size)]
        kernel, wave = self._kernel, self._wave_size
        totals = (2 * wave, 4 * wave, 128, 256, kernel.max_group_size)
        has_rows = inputs.ITEM_ID[1] in self._read
        sizes: list[tuple[int, ...]] = [
            (16, total // 16) if has_rows and total >= 16 else (total,) for total in totals
        ]
        sizes += [tuple(values.get(size.name) or 1 for size in SIZES), (2,)]
        allowed = range(kernel.min_group_size, kernel.max_group_size + 1)
        return [size for size in dict.fromkeys(sizes) if math.prod(size) in allowed]

    def _launches(self, values: dict[str, int], has_two_groups: bool) -> Iterator[Inputs]:
        """Modest arguments first, since the solver's may make a launch long."""
        kernel = self._kernel
        for seed in range(_SEEDS + bool(values)):
            args: list[Any] = []
            sample = sample_inputs(kernel, seed).args
            for arg, argument in zip(sample, [*kernel.arguments, None], strict=False):
                if isinstance(arg, np.ndarray):
                    arg = np.resize(arg.view(np.uint32)[:PERIOD], _BUFFER_WORDS)
                elif isinstance(arg, bytes) and argument and seed == _SEEDS:
                    arg = modelled_value(values, argument, arg)
                args.append(arg)
            for size in self._sizes(values):
                size = (*size, 1, 1)[:3]
                counts = self._counts(has_two_groups)
                yield Inputs([n * count for n, count in zip(size, counts, strict=True)], size, args)

    def _findings(self, launch: Inputs, in_any_memory: bool) -> list[Finding]:
        kernel, log = self._kernel, Log()
        words = (*command_words(kernel.name, launch), "--races")
        size = " x ".join(map(str, launch.local_size))
        try:
            grid = Grid(launch.global_size, launch.local_size)
            memory = LaunchMemory(kernel, grid, copied(launch.args))
            for batch in grid.batches(self._wave_size):
                run = _LoggedRun(kernel, self._plan, memory, batch)
                run.log, run.barrier_drains = BatchLog(log, batch), self._barrier_drains
                for stream in _STREAMS:
                    run.log.issue(stream, np.zeros(1, bool))
                try:
                    with np.errstate(all="ignore"):
                        run.run(_MAX_STEPS)
                finally:
                    self._work += run.work
                run.log.close()
        except DivergentBarrier as error:
            message = f"with groups of {size}: {error}"
            return [Finding(Status.REFUTED, "barrier", message, kernel.name, replay=words)]
        except Error:
            return []  # the IR says nothing of this launch
        findings = []
        for race in find_races(log):
            if race.is_harmless or not (in_any_memory or race.first.record.is_local):
                continue
            message = f"with groups of {size}, {race.describe(self._cite, memory.dispatch.memory)}"
            first, second = (
                self._address_of(each.record.site.place) for each in (race.first, race.second)
            )
            finding = Finding(Status.REFUTED, "race", message, kernel.name, second, words)
            findings.append(replace(finding, other_address=first))
        return findings
