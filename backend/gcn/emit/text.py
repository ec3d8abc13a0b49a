"""The compiler's output as assembly. Most compiles need none, so the syntax is imported late."""

from collections.abc import Callable
from functools import partial

from waveproof.backend.driving import Options
from waveproof.backend.gcn.mir.blocks import CodeBlock
from waveproof.backend.gcn.mir.machine import Function
from waveproof.backend.gcn.mir.printer import show
from waveproof.backend.mc.writer import DATA_SYMBOL
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.objects.metadata import Metadata
from waveproof.specs.objects.model import BuiltKernel, Data


def observe(
    options: Options, stage: str, function: Function, registers: dict[int, int] | None = None
) -> None:
    """Offer the machine code to whoever watches the compile, and validate it if that is asked."""
    options.after(stage, partial(show, function, registers))
    if options.validates:
        from waveproof.backend.gcn.mir.validator import validate

        validate(function, registers)


def show_code(
    blocks: list[CodeBlock],
    target: Target,
    prefix: str = ".L",
    symbols: dict[int, str] | None = None,
) -> str:
    """`symbols` replaces the literal of the instruction at each of its addresses."""
    from waveproof.specs.gcn.encoding import syntax

    targets = {block.target for block in blocks}
    lines = []
    for block in blocks:
        if block in targets:
            lines.append(f"{prefix}{block.label}:")
        for instruction in block.instructions:
            label = symbols.get(instruction.address) if symbols else None
            if block.target is not None and instruction is block.instructions[-1]:
                label = prefix + block.target.label
            lines.append("\t" + syntax.show(instruction, target, label))
    return "\n".join(lines) + "\n"


def show_kernel_code(
    number: int, built: BuiltKernel, blocks: list[CodeBlock], target: Target
) -> str:
    """The instructions of a module's kernel, with labels of its own and its globals by name."""
    symbols: dict[int, str] = {}
    for here, low, high in built.data_references:
        symbols[low] = f"{DATA_SYMBOL}@rel32@lo+{low - here}"
        symbols[high] = f"{DATA_SYMBOL}@rel32@hi+{high - here}"
    return show_code(blocks, target, f".L{number}_", symbols)


def show_module(
    kernels: list[tuple[BuiltKernel, Callable[[], str]]],
    data: Data,
    metadata: Metadata,
    target: Target,
    version: int,
) -> str:
    from waveproof.backend.mc import listing

    parts = [listing.header(target, version)]
    for built, code in kernels:
        parts.append(listing.kernel_start(built.name))
        parts.append(code())
        parts.append(listing.kernel_directives(target, built, version))
    parts += listing.variable_directives(data), listing.metadata_directives(target, metadata)
    return "".join(parts)
