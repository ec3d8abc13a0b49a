"""Guesses at a launch for a kernel that comes with none.

What the kernel does with a value decides how it is drawn: floats are moderate, and integers are
mostly small, since they tend to be sizes and indices. Some guesses have undefined behaviour, so
draw several.
"""

from typing import Any

import numpy as np

from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Argument, Kernel, Load, Space
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Lanes
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.sim.compare import Inputs, terms_of
from waveproof.verify.sim.local import Local

_BUFFER_BYTES = 1 << 20
_LOCAL_BYTES = 32 * 1024  # for all local arguments together
_MOVES = frozenset({"extract", "concat", "ite", "xor", "and"})  # a float may pass through these


def _float_widths(kernel: Kernel) -> dict[Term, int]:
    """The format of each term that some float operation reads, directly or through moves."""
    incoming = {phi.result: phi.incoming for block in kernel.blocks for phi in block.phis}
    work = [
        (arg, arg.width)
        for term in terms_of(kernel)
        if OPERATIONS[term.op].is_float and not term.op.endswith("itofp")
        for arg, letter in zip(term.args, OPERATIONS[term.op].signature, strict=False)
        if letter in "wx"
    ]
    widths: dict[Term, int] = {}
    while work:
        term, width = work.pop()
        if term not in widths and term.width > 1:
            widths[term] = width
            sources = term.args if term.op in _MOVES else incoming.get(term, {}).values()
            work += [(source, width) for source in sources]
    return widths


def _floats(rng: np.random.Generator, width: int, size: int) -> Lanes:
    low = rng.choice([0.05, -2.0])
    return rng.uniform(low, 2.0, -(-8 * size // width)).astype(f"<f{width // 8}")


def _buffer(rng: np.random.Generator, float_width: int) -> Lanes:
    if float_width:
        return _floats(rng, float_width, _BUFFER_BYTES)
    low, high = [(0, 2), (1, 4), (0, 32), (0, 1 << 32)][rng.integers(4)]
    return rng.integers(low, high, _BUFFER_BYTES // 4, np.uint32)


def _value(
    rng: np.random.Generator, argument: Argument, widths: dict[Term, int], choices: list[int]
) -> bytes:
    size = argument.size
    roots = postorder([inputs.segment_bytes("kernarg", argument.offset, size)] if size else [])
    float_width = max((widths.get(root, 0) for root in roots), default=0)
    if float_width:
        return _floats(rng, float_width, size).tobytes()[:size]
    unit = min(argument.align, 8 if size == 8 else 4)
    return rng.choice(choices, size).astype(f"<u{unit}").tobytes()[:size]


def sample_inputs(kernel: Kernel, seed: int) -> Inputs:
    """A few work-groups, with a megabyte for each buffer."""
    rng = np.random.default_rng(seed)
    widths = _float_widths(kernel)
    buffer_widths = {
        statement.base: widths[statement.result]
        for block in kernel.blocks
        for statement in block.statements
        if isinstance(statement, Load) and statement.result in widths
    }
    uses_rows = not {inputs.ITEM_ID[1], inputs.GROUP_ID[1]}.isdisjoint(terms_of(kernel))
    items = min(kernel.max_group_size, 64)
    group = (8, items // 8) if uses_rows and items >= 8 else (items,)
    local_size = kernel.required_group_size or group
    global_size = [size * (2 if axis <= uses_rows else 1) for axis, size in enumerate(local_size)]
    extent = global_size[0]
    small, large = [0, 1, 1, 2, 3], [extent - 1, extent, extent, 2 * extent, 3 * extent]
    numbers = [small + large, small + large, large, [0, extent, extent], small][seed % 5]
    local_count = sum(argument.space == Space.LOCAL for argument in kernel.arguments)

    def draw(argument: Argument) -> Any:
        if argument.space is None:
            return _value(rng, argument, widths, numbers)
        if argument.space == Space.LOCAL:
            return Local(_LOCAL_BYTES // local_count)
        return _buffer(rng, buffer_widths.get(argument.name, 0))

    return Inputs(global_size, local_size, [draw(argument) for argument in kernel.arguments])
