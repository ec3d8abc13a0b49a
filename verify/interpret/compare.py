"""Runs a kernel's machine code and its IR on the same inputs, and compares what they leave.

Neither side detects races, so a difference counts against the code only if the inputs cause none.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.ir.program import Kernel, terms_of
from waveproof.specs.terms.evaluate import Lanes
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.interpret.interpreter import interpret
from waveproof.verify.sim.launch import StepLimit

_TOLERANCE = 1e-3  # relative, for kernels whose IR leaves the accuracy of floats open


class Inputs(NamedTuple):
    """A launch, in the order of `waveproof.run`'s arguments."""

    global_size: Sequence[int]
    local_size: Sequence[int]
    args: Sequence[Any]
    global_offset: Sequence[int] = (0, 0, 0)


class Agreement(StrEnum):
    """How a run of the code compares with one of the IR."""

    SAME = "same"  # bit for bit, apart from poison
    CLOSE = "close"  # apart from NaN payloads and from rounding that the IR leaves open
    UNSURE = "unsure"  # further apart, but the IR has loose float operations
    DIFFERENT = "different"  # in a value, or because only the machine code faults
    UNDECIDED = "undecided"  # undefined behaviour, a step limit, or something not modelled


@dataclass(frozen=True)
class Comparison:
    """The result of running both the code and the IR.

    `changed` counts the bytes that the IR changed. With none, agreement says little.
    """

    agreement: Agreement
    detail: str = ""
    changed: int = 0


def _fresh(inputs: Inputs) -> Inputs:
    """A copy in which a buffer that was passed twice still is."""
    copies = {id(arg): arg.copy() for arg in inputs.args if isinstance(arg, np.ndarray)}
    return inputs._replace(args=[copies.get(id(arg), arg) for arg in inputs.args])


def _bytes(buffer: Lanes) -> Lanes:
    return buffer.reshape(-1).view(np.uint8)


def _excused(wanted: Lanes, got: Lanes, width: int, tolerance: float) -> Lanes:
    """For each byte, whether it lies in aligned floats that are both NaN or are near enough."""
    size = width // 8
    whole = len(wanted) // size * size
    with np.errstate(all="ignore"):
        a, b = (x[:whole].view(f"<f{size}").astype(np.float64) for x in (wanted, got))
        near = (np.isnan(a) & np.isnan(b)) | (np.abs(a - b) < tolerance * np.abs(a))
    return np.pad(near.repeat(size), (0, len(wanted) - whole))


def _judge(
    kernel: Kernel, number: int, wanted: Lanes, got: Lanes, differs: Lanes
) -> tuple[Agreement, str]:
    floats = [term for term in terms_of(kernel) if OPERATIONS[term.op].is_float]
    is_loose = any(OPERATIONS[term.op].loose for term in floats)
    for width in {term.width for term in floats} & {16, 32, 64}:
        differs = differs & ~_excused(wanted, got, width, _TOLERANCE * is_loose)
    if not differs.any():
        return Agreement.CLOSE, ""
    at = int(differs.argmax()) // 4 * 4
    code, ir = (int.from_bytes(x[at : at + 4].tobytes(), "little") for x in (got, wanted))
    detail = (
        f"the word at byte {at} of argument {number} is {code:#010x}, and the IR gives {ir:#010x}"
        f" ({differs.sum()} bytes of it differ)"
    )
    return Agreement.UNSURE if is_loose else Agreement.DIFFERENT, detail


def compare(
    kernel: Kernel, execute: Callable[..., object], inputs: Inputs, wave_size: int = 32
) -> Comparison:
    """`execute` takes the kernel's name and then `inputs`, as `partial(launch.run, code)` does.

    Read `kernel` with `track_poison`, or undefined behaviour may pass for a difference. The
    buffers of `inputs` are not changed.
    """
    by_ir, by_code = _fresh(inputs), _fresh(inputs)
    try:
        outcome = interpret(kernel, *by_ir, wave_size=wave_size)
    except Error as error:
        return Comparison(Agreement.UNDECIDED, str(error))
    try:
        execute(kernel.name, *by_code)
    except (Unsupported, StepLimit) as error:
        return Comparison(Agreement.UNDECIDED, str(error))
    except Error as error:
        return Comparison(Agreement.DIFFERENT, str(error))

    findings, changed = [(Agreement.SAME, "")], 0
    for number, given in enumerate(inputs.args):
        if isinstance(given, np.ndarray):
            wanted, got = _bytes(by_ir.args[number]), _bytes(by_code.args[number])
            poison = outcome.poison[number]
            changed += int((wanted != _bytes(given)).sum())
            differs = wanted != got if poison is None else (wanted != got) & ~poison
            if differs.any():
                findings.append(_judge(kernel, number, wanted, got, differs))
    return Comparison(*max(findings, key=lambda found: list(Agreement).index(found[0])), changed)
