"""Holds the checker's verdicts on a pair against the interpreter and the simulator."""

import contextlib
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.ir.program import Kernel
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.terms.evaluate import Lanes
from waveproof.verify.check.verdict import Status, Verdict
from waveproof.verify.child import Died, call_in_child
from waveproof.verify.fuzz import llvm
from waveproof.verify.fuzz.oracles import SECONDS, Found, Job, Judgement, reason
from waveproof.verify.fuzz.pairs.pair import Pair, PairLaunch, Side
from waveproof.verify.interpret.interpreter import Undefined, interpret

_BOUND = 2  # the trips that a `bounded` verdict covers by default
_INPUT, _OUTPUT = "the input", "the output"


class _Meaning(NamedTuple):
    """The words that the host sees after a launch, and which of them the IR settles."""

    words: dict[str, Lanes]
    is_settled: dict[str, Lanes]
    trips: int


@lru_cache(2)
def _read(twin: str) -> Kernel:
    try:
        return read_module(twin, track_poison=True).kernels[0]
    except Error as error:
        raise Found("generator", str(error)) from None


def _fresh(launch: PairLaunch) -> list[Lanes]:
    return [arg.copy() for arg in launch.args]


def _meaning(job: Job, side: Side, launch: PairLaunch) -> _Meaning | None:
    """None if the launch has undefined behaviour."""
    trips, args, size = np.zeros(1, np.uint32), _fresh(launch), (launch.items,)
    start = side.initial | launch.variables
    args += [trips, *(np.array(words, np.uint32) for words in start.values())]
    try:
        kernel = replace(_read(side.twin), mcpu=job.product.mcpu)
        outcome = interpret(kernel, size, size, args, wave_size=job.product.wave_size)
    except Undefined:
        return None
    places = {name: n for n, name in enumerate(start, len(launch.args) + 1)}
    places = {_INPUT: 0, _OUTPUT: 1} | {name: places[name] for name in launch.variables}
    return _Meaning(
        {name: args[n].view(np.uint32) for name, n in places.items()},
        {name: np.asarray(outcome.poison[n]).view(np.uint32) == 0 for name, n in places.items()},
        int(trips[0]),
    )


def _misbehaviour(
    job: Job, pair: Pair, side: Side, binary: bytes, launch: PairLaunch, due: _Meaning
) -> str:
    """How the code of `side` departs from what is `due`, or nothing."""
    args = _fresh(launch)
    variables = {name: np.array(words, np.uint32) for name, words in launch.variables.items()}
    own = due if side is pair.first else _meaning(job, side, launch)
    try:
        job.product.launch(binary, launch.items, args, variables)
        found = {_INPUT: args[0].view(np.uint32), _OUTPUT: args[1].view(np.uint32), **variables}
        counts = dict(due.is_settled)
    except Unsupported:  # What the code's own program must do then stands in for the code.
        if own is None:
            return ""
        found, counts = own.words, {n: due.is_settled[n] & own.is_settled[n] for n in own.words}
    except Error as error:
        return f"work-items stopped ({error})"
    # Fast-math excuses a difference, unless it is a NaN or neither program could have rounded.
    output = found[_OUTPUT]
    is_firm = ~np.isin(np.arange(len(output)) % pair.record_words, pair.relaxed)
    is_firm |= np.isnan(output.view(np.float32)) | (own is not None and own.is_settled[_OUTPUT])
    counts[_OUTPUT] = counts[_OUTPUT] & is_firm
    for name, words in due.words.items():
        for at in np.flatnonzero((words != found[name]) & counts[name]):
            wrong, right = found[name][at], words[at]
            return f"work-items leave {wrong:#x} in word {at} of {name}, where {right:#x} is right"
    return ""


def _hold_proof(job: Job, pair: Pair, side: Side, binary: bytes, status: Status, who: str) -> None:
    for number, launch in enumerate(pair.launches()):
        due = _meaning(job, pair.first, launch)
        if due is None or (status == Status.BOUNDED and due.trips > _BOUND):
            continue
        if wrong := _misbehaviour(job, pair, side, binary, launch, due):
            raise Found("unsound", f"{wrong} in launch {number}, yet {who} is {status}")


def _is_false_alarm(job: Job, pair: Pair, binary: bytes, verdict: Verdict) -> bool:
    """Whether LLVM's code does no wrong on the checker's own counterexample.

    No run can clear code of a broken rule, nor of a fault in a word that the twin leaves open
    only out of caution.
    """
    replay = next((finding.replay for finding in verdict.findings if finding.replay), ())
    launch = job.product.launch_of(replay)
    if launch is None:
        return False
    due = _meaning(job, pair.first, launch)
    if due is None:
        return True
    return not pair.relaxed and not _misbehaviour(job, pair, pair.first, binary, launch, due)


def _binaries(job: Job, text: str, may_refuse: bool) -> Iterator[tuple[str, bytes]]:
    product = job.product
    request = text, product.triple, product.mcpu, f"+wavefrontsize{product.wave_size}", job.llc
    with contextlib.suppress(Error, Died, subprocess.TimeoutExpired):  # LLVM is not on trial.
        yield "LLVM", call_in_child(llvm.compile_for_gpu, *request, seconds=SECONDS)
    try:
        yield "waveproof", product.compile(text)
    except Error as error:
        if not may_refuse:
            raise Found("refused", str(error)) from None


def examine(job: Job, pair: Pair, sought: str, judgement: Judgement) -> None:
    """The status is the best that the second program's code gets."""
    statuses = []
    for which, side in (("second", pair.second), ("first", pair.first)):
        is_first = side is pair.first
        if not is_first and sought in ("refuted", "refused"):
            continue
        for compiler, binary in _binaries(job, side.text, may_refuse=not is_first):
            who = f"{compiler}'s code of the {which} program"
            try:
                if pair.nudge and not is_first:
                    binary = job.product.nudged(binary, pair.nudge)
                verdict = job.product.prove(pair.first.text, binary)
            except Error as error:
                if is_first and compiler == "waveproof":
                    raise Found("refused", str(error)) from None
                continue
            if not is_first:
                statuses.append(verdict.status)
                judgement.status = min(statuses, key=list(Status).index).value
            if verdict.status in (Status.PROVED, Status.BOUNDED):
                _hold_proof(job, pair, side, binary, verdict.status, who)
            if not is_first or verdict.status != Status.REFUTED:
                continue
            if compiler == "waveproof" or _is_false_alarm(job, pair, binary, verdict):
                raise Found("refuted", f"right code by {compiler} is refuted: {reason(verdict)}")
