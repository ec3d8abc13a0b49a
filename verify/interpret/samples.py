"""Guesses at a launch for a kernel that comes with none.

What the kernel does with a value decides how it is drawn: floats are moderate, and integers are
mostly small, since they tend to be sizes and indices. Some guesses have undefined behaviour, so
draw several.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from waveproof.specs.gcn.isa.limits import COMMON_LDS
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import (
    Argument,
    Barrier,
    Collective,
    Kernel,
    Load,
    MatrixProduct,
    Space,
    Store,
    terms_of,
)
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term, postorder
from waveproof.specs.terms.evaluate import Lanes
from waveproof.specs.terms.operations import OPERATIONS
from waveproof.verify.interpret.compare import Inputs
from waveproof.verify.sim.local import Local

_BUFFER_BYTES = 1 << 20
_LOCAL_BYTES = 32 * 1024  # for all local arguments together
_MOVES = frozenset({"extract", "concat", "ite", "xor", "and"})  # a float may pass through these
_ANY_FORMAT = 8  # stands for a width: some bytes make a moderate number in every format


def _float_widths(kernel: Kernel) -> dict[Term, int]:
    """The format of each term that some float operation reads, directly or through moves."""
    sources = copies_of(kernel)
    work = [
        (arg, arg.width)
        for term in terms_of(kernel)
        if OPERATIONS[term.op].is_float and not term.op.endswith("itofp")
        for arg, letter in zip(term.args, OPERATIONS[term.op].signature, strict=False)
        if letter in "wx"
    ]
    products = (each for each in kernel.statements if isinstance(each, MatrixProduct))
    work += [(arg, _ANY_FORMAT) for product in products for arg in product.args]
    widths: dict[Term, int] = {}
    while work:
        term, width = work.pop()
        if term.width > 1 and widths.get(term) not in (width, _ANY_FORMAT):
            widths[term] = width = _ANY_FORMAT if term in widths or term.width < width else width
            moved = term.args if term.op in _MOVES else sources.get(term, ())
            work += [(source, width) for source in moved]
    return widths


def copies_of(kernel: Kernel) -> dict[Term, Iterable[Term]]:
    """What each root may be a copy of: by a phi, from another lane, or by way of LDS."""
    found: dict[Term, Iterable[Term]] = {
        phi.result: phi.incoming.values() for block in kernel.blocks for phi in block.phis
    }
    statements = kernel.statements
    in_lds = [s.value for s in statements if isinstance(s, Store) and s.space == Space.LOCAL]
    for each in statements:
        if isinstance(each, Load) and each.space == Space.LOCAL:
            found[each.result] = in_lds
        elif isinstance(each, Collective):
            found |= dict.fromkeys(each.results, each.args[:1])
    return found


def _floats(rng: np.random.Generator, width: int, size: int) -> Lanes:
    if width == _ANY_FORMAT:
        return rng.choice([*range(0x38, 0x40), *range(0xB8, 0xC0)], size).astype(np.uint8)
    low = rng.choice([0.05, -2.0])
    return rng.uniform(low, 2.0, -(-8 * size // width)).astype(f"<f{width // 8}")


def _buffer(rng: np.random.Generator, float_width: int) -> Lanes:
    if float_width:
        return _floats(rng, float_width, _BUFFER_BYTES)
    low, high = [(0, 2), (1, 4), (0, 32), (0, 1 << 32)][rng.integers(4)]
    return rng.integers(low, high, _BUFFER_BYTES // 4, np.uint32)


def _integers(rng: np.random.Generator, choices: list[int], size: int, align: int) -> bytes:
    unit = min(align, 8 if size == 8 else 4)
    return rng.choice(choices, size).astype(f"<u{unit}").tobytes()[:size]


def launch_sizes(kernel: Kernel, seed: int) -> tuple[list[int], tuple[int, ...]]:
    terms = set(terms_of(kernel))
    uses_rows = not terms.isdisjoint((inputs.ITEM_ID[1], inputs.GROUP_ID[1]))
    items = max(min(kernel.max_group_size, 64), kernel.min_group_size)
    if seed % 2 == 0 and any(isinstance(each, Barrier) for each in kernel.statements):
        items = kernel.max_group_size  # a generated kernel fills its tiles only with that many
    row = 32 if any(isinstance(each, Collective) for each in kernel.statements) else 8
    has_rows = inputs.ITEM_ID[1] in terms and items >= row
    group = (row, items // row) if has_rows else (items, 1)[: 1 + uses_rows]
    local_size = kernel.required_group_size or group
    return [n * (2 if axis <= uses_rows else 1) for axis, n in enumerate(local_size)], local_size


def sample_inputs(kernel: Kernel, seed: int) -> Inputs:
    """A few work-groups, with a megabyte for each buffer."""
    rng = np.random.default_rng(seed)
    widths = _float_widths(kernel)
    loads = [s for block in kernel.blocks for s in block.statements if isinstance(s, Load)]
    buffer_widths = {load.base: widths[load.result] for load in loads if load.result in widths}
    global_size, local_size = launch_sizes(kernel, seed)
    extent = global_size[0]
    small, large = [0, 1, 1, 2, 3], [extent - 1, extent, extent, 2 * extent, 3 * extent]
    numbers = [small + large, small + large, large, [0, extent, extent], small][seed % 5]

    def draw(argument: Argument) -> Any:
        size = argument.size
        if not size:
            return b""
        own = inputs.segment_bytes("kernarg", argument.offset, size)
        if argument.space is None:
            if width := max(widths.get(term, 0) for term in postorder([own])):
                return _floats(rng, width, size).tobytes()[:size]
            return _integers(rng, numbers, size, argument.align)
        buffer = _buffer(rng, buffer_widths.get(argument.name, 0))
        # An integer at a fixed place in a buffer is most likely a field of a block of parameters.
        for load in loads:
            base, offset = T.split_offset(load.address)
            is_field = base is own and 0 <= offset <= _BUFFER_BYTES - load.size
            if is_field and load.result not in widths and load.size <= 8:
                field = _integers(rng, numbers, load.size, load.align)
                buffer.view(np.uint8)[offset : offset + load.size] = list(field)
        return buffer

    return Inputs(global_size, local_size, with_lds(kernel, draw))


def with_lds(kernel: Kernel, draw: Callable[[Argument], Any]) -> list[Any]:
    """The arguments of a launch. `draw` gives those that are no LDS."""
    count = sum(argument.space == Space.LOCAL for argument in kernel.arguments)
    args = [
        Local(_LOCAL_BYTES // count) if argument.space == Space.LOCAL else draw(argument)
        for argument in kernel.arguments
    ]
    if kernel.has_dynamic_lds:  # It gets what is left, or a share beside local arguments.
        taken = sum(item.size + item.align for item in kernel.objects if item.space == Space.LOCAL)
        args.append(Local(max(COMMON_LDS - taken, 0) // (4 if count else 1)))
    return args
