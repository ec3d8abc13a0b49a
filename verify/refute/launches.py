"""Launches that may show a fault: with edge values, with a solver's values, and smaller ones."""

import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Any

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.ir import inputs as roots
from waveproof.specs.ir.program import Argument, Kernel, Load, terms_of
from waveproof.specs.terms.folding import ones
from waveproof.verify.interpret.compare import Inputs
from waveproof.verify.interpret.interpreter import Undefined
from waveproof.verify.interpret.samples import sample_inputs
from waveproof.verify.refute.determinism import MAX_STEPS, Open, only_outcome
from waveproof.verify.refute.models import Model
from waveproof.verify.sim.local import Local

_RUNS, _MOST_WORK = 64, 100_000  # a large kernel gets fewer runs, by its number of terms
_REPAIRS, _FEWEST_STEPS = 12, 100
PERIOD, _BUFFER_WORDS = 128, 1 << 14  # a buffer repeats, so that a command line can state it
_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, -7.0, 1.5, 100.0)
_EDGE_BYTES = (0xFF, 0xFF, 0xFF, 0xFF, 0xFE, 0x80, 0x7F, 1, 0, 0)
_PLANTINGS = 4  # a value that is loaded may be the address of the next


class Launches:
    """Each is one work-group of `kernel`, which is from `strict_kernel`."""

    def __init__(self, kernel: Kernel, wave_size: int) -> None:
        self._kernel, self._wave_size, self._terms = kernel, wave_size, terms_of(kernel)
        self._steps = MAX_STEPS

    def drawn(self) -> Iterator[Inputs]:
        rng = random.Random(0)
        constants = sorted({t.value for t in self._terms if t.op == "const" and 1 < t.width <= 64})
        # Narrow values show in the widths of terms, in shifts and in masks.
        widths = {term.width for term in self._terms} | {value.bit_length() for value in constants}
        widths |= {size - value for value in constants for size in (32, 64)}
        narrow = [width for width in sorted(widths) if 8 <= width <= 64] or [32]
        size_of_kernel = len(self._terms) + 1
        runs = min(_RUNS, 4 + _MOST_WORK // size_of_kernel)
        # In a tiny kernel all lanes may have one value, and runs are cheap.
        for run in range(max(runs, min(3 * _RUNS, _MOST_WORK // 10 // size_of_kernel))):
            if run % 8 == 0:
                sample = sample_inputs(self._kernel, run // 8)
            draw = _drawing(rng, run % 8, narrow[run // 2 % len(narrow)], constants)
            # Arguments tend to be sizes, so they often keep their modest values.
            keeps_values = rng.random() < 0.5
            args: list[Any] = []
            for arg in sample.args:
                if isinstance(arg, np.ndarray):
                    arg = _repeating(draw(4 * PERIOD) if draw else arg.tobytes())
                elif isinstance(arg, bytes) and draw and not keeps_values:
                    arg = draw(len(arg))
                args.append(arg)
            size = sample.local_size
            if not self._kernel.required_group_size and rng.random() < 0.3:
                size = self._group_of(rng.choice((1, 1, 5)))
            if self._repair(inputs := Inputs(size, size, args), draw):
                yield inputs
        for inputs in islice(self._at_limits(rng, constants), runs // 2):
            if self._repair(inputs, None):
                yield inputs

    def _group_of(self, items: int) -> tuple[int, ...]:
        kernel = self._kernel
        allowed = max(min(items, kernel.max_group_size), kernel.min_group_size)
        return kernel.required_group_size or (allowed,)

    def _at_limits(self, rng: random.Random, constants: list[int]) -> Iterator[Inputs]:
        """One scalar argument is at or beside a constant of the kernel, and the rest are modest.

        A buffer meets such values in some lane of most runs, but an argument has one value a run.
        """
        sample = sample_inputs(self._kernel, 0)
        modest = [_repeating(a.tobytes()) if isinstance(a, np.ndarray) else a for a in sample.args]
        values = sorted({constant + step for constant in constants for step in (-1, 0, 1)})
        scalars = [(n, len(arg)) for n, arg in enumerate(modest) if isinstance(arg, bytes)]
        choices = list(product(scalars, values))
        rng.shuffle(choices)
        for (number, size), value in choices:
            args = list(modest)
            args[number] = (value & ones(8 * size)).to_bytes(size, "little")
            yield Inputs(sample.local_size, sample.local_size, args)

    def _repair(self, inputs: Inputs, draw: Callable[[int], bytes] | None) -> bool:
        """Draw again the words that lead a work-item astray, since one such spoils a whole run.

        Says whether the IR then has one outcome.
        """
        for _ in range(_REPAIRS):
            try:
                only_outcome(self._kernel, inputs, self._wave_size, steps=self._steps)
            except Open as error:
                if not draw or not any(map(len, error.words.values())):
                    return False
                for number, words in error.words.items():
                    fresh = np.frombuffer(draw(4 * PERIOD), np.uint32)
                    rows = inputs.args[number].reshape(-1, PERIOD)
                    rows[:, words % PERIOD] = fresh[words % PERIOD]
            except (Undefined, Unsupported):
                return False
            except Error:
                # Most likely a drawn count of trips is huge, and that tends to happen again.
                self._steps = max(self._steps // 2, _FEWEST_STEPS)
                return False
            else:
                return True
        return False

    def modelled(self, model: Model) -> Inputs:
        """A launch in which one work-item gets the model's arguments, and loads its values."""
        kernel, item = self._kernel, model.get(roots.ITEM_ID[0].name, 0)
        args: list[Any] = list(sample_inputs(kernel, 0).args)
        for number, (arg, argument) in enumerate(zip(args, kernel.arguments, strict=False)):
            if isinstance(arg, np.ndarray):
                args[number] = np.ones(_BUFFER_WORDS, np.uint32)
            elif isinstance(arg, bytes):
                args[number] = modelled_value(model, argument, arg)
        size = self._group_of(item + 1)
        inputs = Inputs(size, size, args)
        with suppress(Error):
            for _ in range(_PLANTINGS):
                if not self._plant(model, item, inputs):
                    break
        return inputs

    def _plant(self, model: Model, item: int, inputs: Inputs) -> bool:
        """Put the model's values where the work-item first loads them. Says if anything changed."""
        result = only_outcome(self._kernel, inputs, self._wave_size)
        before = [arg.copy() for arg in inputs.args if isinstance(arg, np.ndarray)]
        for load, lanes, addresses in reversed(result.touches):
            if not isinstance(load, Load) or load.result.name not in model or item not in lanes:
                continue
            data = list(model[load.result.name].to_bytes(load.size, "little"))
            for number, start in result.addresses.items():
                if 0 <= (at := int(addresses[lanes == item][0]) - start) < 4 * _BUFFER_WORDS:
                    rows = inputs.args[number].view(np.uint8).reshape(-1, 4 * PERIOD)
                    rows[:, np.arange(at, at + load.size) % (4 * PERIOD)] = data
        after = (arg for arg in inputs.args if isinstance(arg, np.ndarray))
        return not all(map(np.array_equal, before, after))

    def smaller(self, inputs: Inputs) -> Iterator[Inputs]:
        for number, arg in enumerate(inputs.args):
            if isinstance(arg, np.ndarray) and (half := len(_pattern(arg)) // 2):
                for part in (arg[:half], arg[half : 2 * half]):
                    args = list(inputs.args)
                    args[number] = np.resize(part, len(arg))
                    yield inputs._replace(args=args)
        if not self._kernel.required_group_size and max(inputs.local_size) > 1:
            size = tuple(max(each // 2, 1) for each in inputs.local_size)
            yield inputs._replace(global_size=size, local_size=size)


def modelled_value(model: Model, argument: Argument, default: bytes) -> bytes:
    places = range(argument.offset, argument.offset + len(default))
    words = (model.get(roots.segment_word("kernarg", at & ~3).name) for at in places)
    parts = zip(words, places, default, strict=True)
    return bytes(old if word is None else word >> 8 * (at % 4) & 255 for word, at, old in parts)


def command_words(name: str, inputs: Inputs) -> tuple[str, ...]:
    """What follows `waveproof run OBJECT` for this launch."""
    grid, group = (",".join(map(str, size)) for size in (inputs.global_size, inputs.local_size))
    return "--kernel", name, "--global", grid, "--local", group, *map(_argument, inputs.args)


def _drawing(
    rng: random.Random, kind: int, width: int, constants: list[int]
) -> Callable[[int], bytes] | None:
    """A source of so many bytes of one kind, or None to keep the sample's."""
    size = 8 if width > 32 else rng.choice((4, 4, 2)) if width <= 16 else 4
    top = 1 << (width - 1)

    def number() -> bytes:
        if kind == 2:
            return rng.randbytes(8)
        if kind == 4:
            return np.array(rng.choice(_FLOATS), f"<f{size}").tobytes()
        if kind == 6:
            return rng.randrange(9).to_bytes(4, "little")
        if kind == 7:  # for values that start at any byte
            return bytes(rng.choices(_EDGE_BYTES, k=8))
        near = rng.choice(constants or [0]) + rng.choice((-1, 0, 1))
        value = rng.choice(
            (0, 1, -1, -1, top, -top, top - 1, 2 * top - 1, near, rng.getrandbits(width))
        )
        return (value & ones(8 * size)).to_bytes(size, "little")

    def draw(count: int) -> bytes:
        return b"".join(number() for _ in range(count // 2 + 1))[:count]

    return draw if kind else None


def _repeating(data: bytes) -> Any:
    return np.resize(np.frombuffer(data[: 4 * PERIOD], np.uint32), _BUFFER_WORDS)


def _pattern(buffer: Any) -> Any:
    """The shortest start of `buffer` that it repeats."""
    period = PERIOD
    while period > 1 and (buffer[: period // 2] == buffer[period // 2 : period]).all():
        period //= 2
    return buffer[:period]


def _argument(arg: Any) -> str:
    if isinstance(arg, Local):
        return f"local={arg.nbytes}"
    if isinstance(arg, np.ndarray):
        return f"u32[{len(arg)}]={','.join(map(hex, _pattern(arg)))}"
    size = 1 if len(arg) % 4 else 4
    return f"u{8 * size}={','.join(map(hex, np.frombuffer(arg, f'<u{size}')))}"
