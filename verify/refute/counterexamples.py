"""Hunting for a launch on which the code, in the simulator, does what the IR does not allow."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.ir.program import Atomic, Kernel, Store, terms_of
from waveproof.specs.terms import build as T
from waveproof.specs.terms.evaluate import Lanes
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.check.verdict import Finding, Status
from waveproof.verify.interpret.compare import Inputs
from waveproof.verify.refute.blame import Blame, Trace, first_disagreement
from waveproof.verify.refute.determinism import StrictOutcome, bytes_of, copied, only_outcome
from waveproof.verify.refute.launches import Launches, command_words
from waveproof.verify.refute.models import Model
from waveproof.verify.sim.launch import StepLimit

_MAX_STEPS = 100_000
_RUNS_FOR_BLAME = 8

# Takes a kernel's name, its `Inputs`, `max_steps` and a `watcher`, as a simulator does.
Execute = Callable[..., None]


class _Difference(NamedTuple):
    """A fault of the code, or else the first wrong byte of the buffers."""

    wanted: StrictOutcome
    fault: str = ""
    argument: int = 0
    byte: int = 0
    found: Sequence[Any] = ()


class Hunt:
    """Looks for a launch on which the code and the IR differ. `kernel` is from `strict_kernel`."""

    def __init__(self, kernel: Kernel, execute: Execute, wave_size: int) -> None:
        self._kernel, self._execute, self._wave_size = kernel, execute, wave_size
        self._launches = Launches(kernel, wave_size)

    def find(self, models: Iterable[Model]) -> Finding | None:
        kernel, launches = self._kernel, self._launches
        if kernel.pointer_bits == 32 and any(OPERATIONS[t.op].is_float for t in terms_of(kernel)):
            return None  # floats on R600 have a meaning of their own
        with suppress(StepLimit, Unsupported):
            for inputs in chain(launches.drawn(), map(launches.modelled, models)):
                if self._difference(inputs):
                    return self._finding(self._shrunk(inputs))
        return None

    def _difference(self, inputs: Inputs, trace: Trace | None = None) -> _Difference | None:
        kernel = self._kernel
        try:
            wanted = only_outcome(kernel, inputs, self._wave_size, trace.by_ir if trace else None)
        except Unsupported:
            raise
        except Error:
            return None
        args = copied(inputs.args)
        try:
            watcher = trace.by_code.append if trace else None
            self._execute(kernel.name, *inputs._replace(args=args), _MAX_STEPS, watcher=watcher)
        except (StepLimit, Unsupported):
            raise
        except Error as error:
            if "work-item" not in str(error):
                return None  # the launch was refused, and no lane went wrong
            if trace:
                trace.by_code.clear()
            return _Difference(wanted, str(error))
        if trace:
            trace.wrong_lanes = _wrong_lanes(wanted, args)
        found = _first_difference(wanted, args)
        return found if found and not self._depends_on_layout(inputs, wanted) else None

    def _depends_on_layout(self, inputs: Inputs, wanted: StrictOutcome) -> bool:
        """Where the kernel's variables lie is the compiler's choice."""
        moved = []
        for item in reversed(self._kernel.objects):
            gap = replace(
                item, name=f"{item.name}.gap", size=item.align, data=bytes(item.align), pointers={}
            )
            moved += [replace(gap, address=T.var(gap.name, item.address.width)), item]
        try:
            again = only_outcome(replace(self._kernel, objects=moved), inputs, self._wave_size)
        except Error:
            return True
        return bool(_first_difference(wanted, again.args))

    def _shrunk(self, inputs: Inputs) -> Inputs:
        while smaller := next(filter(self._difference, self._launches.smaller(inputs)), None):
            inputs = smaller
        return inputs

    def _finding(self, inputs: Inputs) -> Finding:
        difference = self._difference(inputs, trace := Trace())
        assert difference is not None
        if difference.fault:
            text = f"the IR is defined here, but the code faults: {difference.fault}"
        else:
            text = self._explained(difference, trace)
        words = command_words(self._kernel.name, inputs)
        message = f"{text}; replay with `waveproof run OBJECT {shlex.join(words)}`"
        return Finding(Status.REFUTED, "counterexample", message, self._kernel.name, None, words)

    def _explained(self, difference: _Difference, trace: Trace) -> str:
        wanted, _, argument, byte, found = difference
        address, word = np.uint64(wanted.addresses[argument] + byte), byte // 4
        by_code, by_ir = (int(args[argument][word]) for args in (found, wanted.args))
        text = f"word {word} of argument {argument} becomes {by_code:#010x}"
        text += f", and the IR gives {by_ir:#010x}"
        blame = None
        for access, lanes, addresses in reversed(wanted.touches):
            if (
                isinstance(access, Store | Atomic)
                and (covers := address - addresses < access.size).any()
            ):
                lane, sources = int(lanes[covers.argmax()]), self._kernel.sources
                text += f", by `{access.source}` in work-item {lane}"
                blame = first_disagreement(
                    self._kernel, access.value, lane, trace, self._other_traces()
                )
                makers = [
                    each
                    for each in trace.by_code
                    if not each.stored and each.value_in(lane) == by_code
                ]
                if blame is None and makers and access.value in sources:
                    blame = Blame(makers[-1].place, by_code, sources[access.value], by_ir)
                break
        else:
            text += ", as it never writes there"
        if blame:
            return (
                f"{text}; the first to disagree is {blame.place}, which gives {blame.found:#010x}"
                f" where `{blame.source}` is {blame.wanted:#010x}"
            )
        for seen in reversed(trace.by_code):
            if (covers := address - seen.values < seen.stored).any():
                return f"{text}; {seen.place} stores it in lane {seen.lanes[covers.argmax()]}"
        return text

    def _other_traces(self) -> list[Trace]:
        traces: list[Trace] = []
        with suppress(StepLimit, Unsupported):
            for inputs in self._launches.drawn():
                self._difference(inputs, trace := Trace())
                traces += [trace] if trace.by_code else []
                if len(traces) == _RUNS_FOR_BLAME:
                    break
        return traces


def _differences(wanted: StrictOutcome, args: Sequence[Any]) -> Iterator[tuple[int, Lanes]]:
    """The buffers that differ, each with its wrong bytes."""
    for number, poison in wanted.poison.items():
        wrong_bits = wanted.args[number].view(np.uint8) ^ args[number].view(np.uint8)
        for access, _, addresses in wanted.touches:
            if isinstance(access, Store) and access.padding:  # a store leaves those bits open
                last = addresses + np.uint64(access.size - 1) - np.uint64(wanted.addresses[number])
                wrong_bits[last[last < len(wrong_bits)]] &= 0xFF >> access.padding
        differs = (wrong_bits != 0) & ~poison
        if differs.any():
            yield number, np.flatnonzero(differs)


def _first_difference(wanted: StrictOutcome, args: Sequence[Any]) -> _Difference | None:
    for number, places in _differences(wanted, args):
        return _Difference(wanted, "", number, int(places[0]), args)
    return None


def _wrong_lanes(wanted: StrictOutcome, args: Sequence[Any]) -> set[int]:
    found: set[int] = set()
    for number, places in _differences(wanted, args):
        wrong = places.astype(np.uint64) + np.uint64(wanted.addresses[number])
        for touch in (each for each in wanted.touches if isinstance(each.access, Store | Atomic)):
            found.update(touch.lanes[np.isin(bytes_of(touch), wrong).any(axis=1)].tolist())
    return found
