"""Hunting for a launch on which the code, in the simulator, does what the IR does not allow."""

import random
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.ir.program import Kernel
from waveproof.specs.terms import build as T
from waveproof.specs.terms.folding import ones
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.refine.unaided.determinism import Open, Result, copied, only_outcome
from waveproof.verify.sim.compare import Inputs, terms_of
from waveproof.verify.sim.launch import StepLimit
from waveproof.verify.sim.local import Local
from waveproof.verify.sim.samples import sample_inputs
from waveproof.verify.verdict import Finding, Status

_RUNS, _MOST_WORK = 64, 100_000  # a large kernel gets fewer runs, by its number of terms
_REPAIRS = 12
_PERIOD, _BUFFER_WORDS = 128, 1 << 14  # a buffer repeats, so that a command line can state it
_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, -7.0, 1.5, 100.0)


class Hunt:
    """`kernel` is from `strict_kernel`. `execute` takes its name and the fields of `Inputs`."""

    def __init__(self, kernel: Kernel, execute: Callable[..., object], wave_size: int) -> None:
        self._kernel = kernel
        self._execute = execute
        self._wave_size = wave_size
        self._terms = terms_of(kernel)

    def find(self) -> Finding | None:
        if self._kernel.pointer_bits == 32 and any(OPERATIONS[t.op].is_float for t in self._terms):
            return None  # floats on R600 have a meaning of their own
        for inputs in self._launches():
            try:
                if self._difference(inputs):
                    inputs = self._shrunk(inputs)
                    message = f"{self._difference(inputs)}; replay with `{self._command(inputs)}`"
                    return Finding(Status.REFUTED, "counterexample", message, self._kernel.name)
            except (StepLimit, Unsupported):
                break
        return None

    def _launches(self) -> Iterator[Inputs]:
        rng = random.Random(0)
        constants = sorted({t.value for t in self._terms if t.op == "const" and 1 < t.width <= 64})
        # Narrow values show in the widths of terms, in shifts and in masks.
        widths = {term.width for term in self._terms} | {value.bit_length() for value in constants}
        widths |= {size - value for value in constants for size in (32, 64)}
        narrow = [width for width in sorted(widths) if 8 <= width <= 64] or [32]
        for run in range(min(_RUNS, 4 + _MOST_WORK // (len(self._terms) + 1))):
            sample = sample_inputs(self._kernel, run // 8)
            draw = _drawing(rng, run % 8, narrow[run // 2 % len(narrow)], constants)
            # Arguments tend to be sizes, so they often keep their modest values.
            keeps_values = rng.random() < 0.5
            args: list[Any] = []
            for arg in sample.args:
                if isinstance(arg, np.ndarray):
                    pattern = draw(4 * _PERIOD) if draw else arg.tobytes()[: 4 * _PERIOD]
                    arg = np.resize(np.frombuffer(pattern, np.uint32), _BUFFER_WORDS)
                elif isinstance(arg, bytes) and draw and not keeps_values:
                    arg = draw(len(arg))
                args.append(arg)
            size = sample.local_size
            if not self._kernel.required_group_size and rng.random() < 0.3:
                size = (min(rng.choice((1, 1, 5)), self._kernel.max_group_size),)
            yield self._repaired(Inputs(size, size, args), draw)

    def _repaired(self, inputs: Inputs, draw: Callable[[int], bytes] | None) -> Inputs:
        """Draw again the words that lead a work-item astray, since one such spoils a whole run."""
        for _ in range(_REPAIRS):
            try:
                only_outcome(self._kernel, inputs, self._wave_size)
            except Open as error:
                if draw and any(map(len, error.words.values())):
                    for number, words in error.words.items():
                        fresh = np.frombuffer(draw(4 * _PERIOD), np.uint32)
                        rows = inputs.args[number].reshape(-1, _PERIOD)
                        rows[:, words % _PERIOD] = fresh[words % _PERIOD]
                    continue
            except Error:
                pass
            break
        return inputs

    def _difference(self, inputs: Inputs) -> str:
        """What the code does wrong on `inputs`, if anything."""
        kernel = self._kernel
        try:
            wanted = only_outcome(kernel, inputs, self._wave_size)
        except Unsupported:
            raise
        except Error:
            return ""
        args = copied(inputs.args)
        try:
            self._execute(kernel.name, *inputs._replace(args=args))
        except (StepLimit, Unsupported):
            raise
        except Error as error:
            return f"the IR is defined here, but the code faults: {error}"
        found = _first_difference(wanted, args)
        return found if found and not self._depends_on_layout(inputs, wanted) else ""

    def _depends_on_layout(self, inputs: Inputs, wanted: Result) -> bool:
        """Where the kernel's variables lie is the compiler's choice."""
        moved = []
        for item in reversed(self._kernel.objects):
            gap = replace(item, name=f"{item.name}.gap", size=item.align, data=bytes(item.align))
            moved += [replace(gap, address=T.var(gap.name, item.address.width)), item]
        try:
            again = only_outcome(replace(self._kernel, objects=moved), inputs, self._wave_size)
        except Error:
            return True
        return bool(_first_difference(wanted, again.args))

    def _shrunk(self, inputs: Inputs) -> Inputs:
        while smaller := next(filter(self._difference, self._smaller(inputs)), None):
            inputs = smaller
        return inputs

    def _smaller(self, inputs: Inputs) -> Iterator[Inputs]:
        for number, arg in enumerate(inputs.args):
            if isinstance(arg, np.ndarray) and (half := len(_pattern(arg)) // 2):
                for part in (arg[:half], arg[half : 2 * half]):
                    args = list(inputs.args)
                    args[number] = np.resize(part, len(arg))
                    yield inputs._replace(args=args)
        if not self._kernel.required_group_size and max(inputs.local_size) > 1:
            size = tuple(max(each // 2, 1) for each in inputs.local_size)
            yield inputs._replace(global_size=size, local_size=size)

    def _command(self, inputs: Inputs) -> str:
        size = ",".join(map(str, inputs.local_size))
        words = ["--kernel", self._kernel.name, "--global", size, "--local", size]
        return f"waveproof run OBJECT {shlex.join([*words, *map(_argument, inputs.args)])}"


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
        near = rng.choice(constants or [0]) + rng.choice((-1, 0, 1))
        value = rng.choice(
            (0, 1, -1, -1, top, -top, top - 1, 2 * top - 1, near, rng.getrandbits(width))
        )
        return (value & ones(8 * size)).to_bytes(size, "little")

    def draw(count: int) -> bytes:
        return b"".join(number() for _ in range(count // 2 + 1))[:count]

    return draw if kind else None


def _first_difference(wanted: Result, args: Any) -> str:
    for number, poison in wanted.poison.items():
        by_ir, by_code = wanted.args[number], args[number]
        differs = (by_ir.view(np.uint8) != by_code.view(np.uint8)) & ~poison
        if differs.any():
            byte = int(differs.argmax())
            word = byte // 4
            return (
                f"word {word} of argument {number} becomes {by_code[word]:#010x}, and the IR gives"
                f" {by_ir[word]:#010x}, {_writer(wanted, wanted.addresses[number] + byte)}"
            )
    return ""


def _writer(result: Result, address: int) -> str:
    for access, lanes, addresses in reversed(result.writes):
        covers = np.uint64(address) - addresses < access.size
        if covers.any():
            return f"by `{access.source}` in work-item {lanes[covers.argmax()]}"
    return "as it never writes there"


def _pattern(buffer: Any) -> Any:
    """The shortest start of `buffer` that it repeats."""
    period = _PERIOD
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
