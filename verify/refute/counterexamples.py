"""Hunting for a launch on which the code, in the simulator, does what the IR does not allow."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.ir.program import Atomic, Kernel, Store, terms_of
from waveproof.specs.terms import build as T
from waveproof.specs.terms.evaluate import Lanes
from waveproof.specs.terms.float_formats import FORMATS
from waveproof.verify.check.verdict import Finding, Status
from waveproof.verify.interpret.compare import Inputs
from waveproof.verify.refute.blame import Blame, Trace, first_disagreement
from waveproof.verify.refute.corners import at_corners
from waveproof.verify.refute.cycles import CycleFinder
from waveproof.verify.refute.determinism import BFLOAT, Reference, StrictOutcome, copied
from waveproof.verify.refute.fences import Trail, has_ordering
from waveproof.verify.refute.launches import Launches, command_words
from waveproof.verify.refute.models import Model, by_name
from waveproof.verify.refute.sharing import bytes_of
from waveproof.verify.sim.launch import StepLimit

# Work is in the interpreter's units. A larger kernel gets more of it, and fewer runs.
_LEAST_WORK, _WORK_FOR_A_TERM, _MOST_WORK = 200_000, 1000, 600_000
_COST_OF_RUN, _COST_OF_STEP = 400, 15
_FEWEST_STEPS = 2000  # that a wave may take, beyond those in proportion to the IR's work
_RUNS_FOR_BLAME = 8
_LONGEST_SHIFT = 1 << 16

# Takes a kernel's name, its `Inputs` and `max_steps`, and then options, as a simulator does.
Execute = Callable[..., None]
_Try = TypeVar("_Try")


class _Difference(NamedTuple):
    """A fault of the code, or else the first wrong byte of the buffers."""

    wanted: StrictOutcome
    fault: str = ""
    argument: int = 0
    byte: int = 0
    found: Sequence[Any] = ()


class Hunt:
    """Looks for a launch on which the code and the IR differ. `kernel` is from `strict_kernel`.

    `compared` counts the launches on which they were held against each other.
    """

    def __init__(self, kernel: Kernel, execute: Execute, wave_size: int) -> None:
        self._kernel, self._execute, self._wave_size = kernel, execute, wave_size
        self._launches = Launches(kernel, wave_size)
        self._reference = self._launches.reference
        self._allowance = min(_LEAST_WORK + _WORK_FOR_A_TERM * len(terms_of(kernel)), _MOST_WORK)
        self._bonus = 0  # more work, once the code has passed the limit of steps
        self.compared = 0

    @property
    def summary(self) -> str:
        """What a hunt that found nothing is worth."""
        if not self.compared:
            return "no launch was found on which the code and the IR could be compared"
        return f"the code agrees with the IR on {self.compared} launch{'es' * (self.compared > 1)}"

    def find(self, models: Iterable[Model]) -> Finding | None:
        corners = map(self._modelled, map(by_name, at_corners(self._kernel)))
        drawn = self._within(self._launches.drawn(), 1)
        tries = chain(drawn, self._within(corners, 0.5), map(self._modelled, models))
        paths: set[frozenset[object]] = set()
        is_ordered = has_ordering(self._kernel)
        with suppress(Unsupported):
            for inputs, wanted in filter(None, tries):
                if wrong := self._wrong_launch(inputs, wanted):
                    return self._finding(self._shrunk(wrong))
                if is_ordered and (path := frozenset(wanted.visited)) not in paths:
                    paths.add(path)
                    if found := self._broken_fence(inputs, wanted):
                        return found
        return None

    def _wrong_launch(self, inputs: Inputs, wanted: StrictOutcome) -> Inputs | None:
        """To pass the limit of steps shows nothing, but it says where to look."""
        if not (shows_something := wanted.shows_something):
            self._reference.work += wanted.work  # to give up sooner where nothing can be seen
        try:
            suspects = [inputs] if self._compare(inputs, wanted) else []
            self.compared += shows_something
        except StepLimit:
            suspects = [self._launches.trimmed(inputs)]
            if not self._launches.suspects_loop:
                self._launches.suspects_loop, self._bonus = True, self._allowance
                suspects.append(inputs)
        return next(filter(self._difference, suspects), None)

    def _within(self, tries: Iterable[_Try], share: float) -> Iterator[_Try]:
        """As many as a share of the allowance pays for."""
        start = self._reference.work
        for each in tries:
            yield each
            if self._reference.work - start > share * (self._allowance + self._bonus):
                return

    def _modelled(self, model: Model) -> tuple[Inputs, StrictOutcome] | None:
        inputs, wanted = self._launches.planted(model)
        return (inputs, wanted) if wanted else None

    def _run(self, inputs: Inputs, wanted: StrictOutcome, **options: Any) -> list[Any]:
        def charge(steps: int) -> None:
            self._reference.work += _COST_OF_STEP * steps

        self._reference.work += _COST_OF_RUN
        launch, steps = inputs._replace(args=copied(inputs.args)), _FEWEST_STEPS + wanted.work // 2
        self._execute(self._kernel.name, *launch, steps, progress=charge, **options)
        return list(launch.args)

    def _difference(self, inputs: Inputs, trace: Trace | None = None) -> _Difference | None:
        try:
            computed = trace.by_ir if trace else None
            wanted = self._reference.outcome(inputs, computed=computed, most_work=self._allowance)
            return self._compare(inputs, wanted, trace)
        except Error:
            return None

    def _compare(
        self, inputs: Inputs, wanted: StrictOutcome, trace: Trace | None = None
    ) -> _Difference | None:
        watcher = trace and trace.by_code.append
        tracer = CycleFinder() if self._launches.suspects_loop else None
        try:
            args = self._run(inputs, wanted, watcher=watcher, tracer=tracer)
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

    def _broken_fence(self, inputs: Inputs, wanted: StrictOutcome) -> Finding | None:
        with suppress(Error):
            self._run(inputs, wanted, tracer=(trail := Trail()))
            if found := trail.fault(self._kernel, wanted):
                return Finding(Status.REFUTED, "fence", found[0], self._kernel.name, found[1])
        return None

    @cached_property
    def _rearranged(self) -> Reference:
        """A global starts a page of its own in the interpreter, so it is moved within that too."""
        objects, moved = self._kernel.objects, []
        shifts = {
            item.address: -item.align * (2 * number + 1) % _LONGEST_SHIFT * item.is_global
            for number, item in enumerate(objects)
        }
        for item in reversed(objects):
            gap = replace(
                item, name=f"{item.name}.gap", size=item.align, data=bytes(item.align), pointers={}
            )
            shift = shifts[item.address]
            pointers = {
                at + shift: (target, addend + shifts[target.address])
                for at, (target, addend) in item.pointers.items()
            }
            shifted = replace(item, data=bytes(shift) + item.data, pointers=pointers)
            moved += [replace(gap, address=T.var(gap.name, item.address.width)), shifted]
        return Reference(replace(self._kernel, objects=moved), self._wave_size, shifts)

    def _depends_on_layout(self, inputs: Inputs, wanted: StrictOutcome) -> bool:
        """Where the kernel's variables lie is the compiler's choice."""
        if not self._kernel.objects:
            return False
        self._reference.work += wanted.work
        try:
            again = self._rearranged.outcome(inputs, most_work=2 * wanted.work)
        except Error:
            return True
        return bool(_first_difference(wanted, again.args))

    def _shrunk(self, inputs: Inputs) -> Inputs:
        def attempts() -> Iterator[Inputs]:
            while True:
                before = inputs
                for smaller in self._launches.smaller(before):
                    yield smaller
                    if inputs is not before:
                        break
                else:
                    return

        for smaller in self._within(attempts(), 0.5):
            inputs = smaller if self._difference(smaller) else inputs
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
        if open_bits := int(wanted.open[argument].view("<u4")[word]):
            text += f" with the bits {open_bits:#010x} left open"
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
        for inputs, _ in filter(None, self._within(self._launches.drawn(), 0.2)):
            self._difference(inputs, trace := Trace())
            traces += [trace] if trace.by_code else []
            if len(traces) == _RUNS_FOR_BLAME:
                break
        return traces


def _differences(wanted: StrictOutcome, args: Sequence[Any]) -> Iterator[tuple[int, Lanes]]:
    """The buffers that differ, each with its wrong bytes."""
    for number, open_bits in wanted.open.items():
        wrong_bits = (wanted.args[number].view(np.uint8) ^ args[number].view(np.uint8)) & ~open_bits
        for access, _, addresses in wanted.touches:
            if isinstance(access, Store) and access.padding:  # a store leaves those bits open
                last = addresses + np.uint64(access.size - 1) - np.uint64(wanted.addresses[number])
                wrong_bits[last[last < len(wrong_bits)]] &= 0xFF >> access.padding
        for form in (*FORMATS.values(), BFLOAT) if wrong_bits.any() else ():
            by_ir, by_code = (
                each[number].view(f"<u{form.width // 8}") for each in (wanted.args, args)
            )
            # A chip's NaN may be the very one that the IR copies, where the simulator has its own.
            is_nan = (by_ir & form.sign - 1 > form.infinity) & (by_code & form.sign - 1 == form.nan)
            wrong_bits[is_nan.repeat(form.width // 8)] = 0
        if wrong_bits.any():
            yield number, np.flatnonzero(wrong_bits)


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
