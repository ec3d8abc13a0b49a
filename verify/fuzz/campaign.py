"""Hands programs to an executor, and keeps, shrinks and groups those that fail."""

import math
import time
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass

from waveproof.verify.child import Died, Lost
from waveproof.verify.fuzz import coverage, trials
from waveproof.verify.fuzz.folder import SHARDS, Folder, State, StoredFinding
from waveproof.verify.fuzz.oracles import Defect, Job
from waveproof.verify.fuzz.recipe import Recipe, walk
from waveproof.verify.fuzz.trials import Candidate, Trial

_SHRINK_TRIES = 400
_SHRINK_GRACE = 120  # seconds past the campaign's end
_SAVE_INTERVAL = 2
# Wrong output says nothing of its cause until it is shrunk. Past this many, it is only counted.
_MOST_UNEXPLAINED = 30
_IN_LLVM = ("crash: LLVM", "hang: LLVM")  # shrinking these needs no proof


@dataclass
class _Shrinking:
    finding: StoredFinding
    cause: str
    best: Recipe
    search: Generator[Candidate, Recipe | None, None]
    tries_left: int = _SHRINK_TRIES


class Campaign:
    """`parallel` tasks are in the executor at a time. With `strict`, `unknown` is a finding too."""

    def __init__(
        self,
        job: Job,
        state: State,
        folder: Folder,
        executor: Executor,
        parallel: int,
        strict: bool,
    ) -> None:
        self.job, self.state, self.folder = job, state, folder
        self.executor, self.parallel, self.strict = executor, parallel, strict
        self.goals = coverage.goals(job.product.mcpu, job.product.wave_size)
        self._running: dict[Future[Trial], int | _Shrinking] = {}
        self._deadline = math.inf
        self.losses: list[str] = []  # what happened to each task that has no result

    def run(self, seconds: float, programs: float, progress: Callable[[State], None]) -> None:
        """For `seconds` more, or until the campaign has had `programs` in all."""
        start = saved = time.monotonic()
        earlier, self._deadline = self.state.seconds, start + seconds
        self.folder.save(self.state)
        try:
            while self._fill(programs):
                finished, _ = wait(self._running, _SAVE_INTERVAL, FIRST_COMPLETED)
                if time.monotonic() > self._deadline + 2 * _SHRINK_GRACE:
                    self.losses.append(f"{len(self._running)} tasks had not ended in time")
                    break
                for future in finished:
                    task = self._running.pop(future)
                    if isinstance(death := future.exception(), Died):
                        self._lose(task, death)
                    elif isinstance(task, int):
                        self._record(task, future.result())
                    else:
                        self._continue(task, future.result())
                self.state.seconds = earlier + time.monotonic() - start
                if time.monotonic() > saved + _SAVE_INTERVAL:
                    saved = time.monotonic()
                    self.folder.save(self.state)
                progress(self.state)
        finally:
            self.folder.save(self.state)

    def _lose(self, task: int | _Shrinking, death: Died) -> None:
        """With no worker left the campaign stops, and resumes at the programs that were running."""
        if isinstance(death, Lost):
            self._deadline = min(self._deadline, time.monotonic() - _SHRINK_GRACE)
            self.losses += [str(death)] * (str(death) not in self.losses)
        elif isinstance(task, int):
            self.losses.append(f"program {task} was skipped: {death}")
            self.state.done[task % SHARDS] += 1
        else:
            self._advance(task, None)

    def _fill(self, programs: float) -> bool:
        """Start the lowest programs of the idle shards. Say whether anything is running."""
        state = self.state
        busy = {task % SHARDS for task in self._running.values() if isinstance(task, int)}
        idle = (SHARDS * state.done[shard] + shard for shard in range(SHARDS) if shard not in busy)
        for number in sorted(idle)[: max(self.parallel - len(self._running), 0)]:
            if number < programs and time.monotonic() < self._deadline:
                seed = f"{state.settings['seed']}/{number}"
                rules = self._wanted_rules(state.reached[number % SHARDS])
                job = self.job._replace(proves=number % state.settings.get("prove-every", 1) == 0)
                self._running[self.executor.submit(trials.try_seed, job, seed, rules)] = number
        return bool(self._running)

    def _wanted_rules(self, reached: set[str]) -> list[str]:
        rules = [name for name in self.goals if name in coverage.selection_rules()]
        return rules + 3 * [name for name in rules if name not in reached]

    def _record(self, number: int, trial: Trial) -> None:
        state, judgement = self.state, trial.judgement
        fault = judgement.fault
        is_finding = fault is not None and (self.strict or fault.kind != "unknown")
        if fault is not None and is_finding:
            self._found(number, trial, fault)
        elif fault is not None:
            state.counts[fault.cause] += 1
        state.done[number % SHARDS] += 1
        state.reached[number % SHARDS] |= judgement.reached
        state.counts.update([judgement.status] if judgement.status else [])
        state.counts["on host"] += judgement.on_host
        if is_finding:
            self.folder.save(state)

    def _same(self, cause: str) -> StoredFinding | None:
        return next((finding for finding in self.state.findings if finding.cause == cause), None)

    def _found(self, number: int, trial: Trial, fault: Defect) -> None:
        findings, cause = self.state.findings, fault.cause
        if cause == fault.kind and sum(f.kind == fault.kind for f in findings) < _MOST_UNEXPLAINED:
            cause = f"{fault.kind} in program {number}"
        if known := self._same(cause):
            known.count += 1
            return
        finding = StoredFinding(fault.kind, cause, "", f"{fault.kind}-{number}.ll", number, 0)
        self._keep(finding, trial, fault)
        findings.append(finding)
        # A pair is short already, and other choices seldom keep its difference.
        search = trials.shrink(
            trial.recipe, may_vary=not (self.job.against_checker or self.job.races)
        )
        task = _Shrinking(finding, fault.cause, trial.recipe, search)
        if fault.kind == "hang":
            task.tries_left //= 30
        self._advance(task, None)

    def _keep(self, finding: StoredFinding, trial: Trial, fault: Defect) -> None:
        finding.message, finding.instructions = fault.message, trial.program.instructions
        self.folder.save_finding(finding, trial.program, self.state.settings)

    def _continue(self, task: _Shrinking, trial: Trial) -> None:
        fault = trial.judgement.fault
        if fault is None or fault.cause != task.cause:
            self._advance(task, None)
            return
        task.best = trial.recipe
        self._keep(task.finding, trial, fault)
        self._advance(task, trial.recipe)

    def _advance(self, task: _Shrinking, accepted: Recipe | None) -> None:
        task.tries_left -= 1
        try:
            candidate = task.search.send(accepted)
        except StopIteration:
            task.tries_left = 0
        if task.tries_left > 0 and time.monotonic() < self._deadline + _SHRINK_GRACE:
            kind = task.finding.kind
            job = self.job._replace(proves=not task.cause.startswith(_IN_LLVM))
            below = task.finding.instructions if candidate.is_variant else math.inf
            future = self.executor.submit(trials.try_recipe, job, candidate.recipe, kind, below)
            self._running[future] = task
        elif task.cause == task.finding.kind:
            self._explain(task)

    def _explain(self, task: _Shrinking) -> None:
        """Group wrong output by the kinds of step that are left after shrinking."""
        finding = task.finding
        steps = sorted({step.rule or step.kind for step in walk(task.best.steps)})
        cause = f"{finding.kind}: {', '.join(steps)}"
        if finding.cause == finding.kind:
            return
        if known := self._same(cause):
            known.count += finding.count
            self.state.findings.remove(finding)
            self.folder.save(self.state)
            self.folder.remove(finding)
        else:
            finding.cause = cause
