"""`waveproof disasm`."""

from collections.abc import Iterator, Sequence

import click

from waveproof._commands import common
from waveproof._commands.plumbing import files
from waveproof._objects.batch import Input, each_object, is_batch
from waveproof._objects.checking import matching
from waveproof._targets import family_of_binary
from waveproof.specs.errors import Error


@click.command(
    epilog="""\b
Each PATH is an object, an offload bundle, a HIP library or program, or a folder.

\b
Examples:
  waveproof disasm saxpy.hsaco -o saxpy.s
  waveproof disasm librocrand.so --mcpu gfx1030 --kernel '*philox*'"""
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@common.mcpu_option
@common.kernels_option
@common.output_option
def command(
    paths: tuple[str, ...], mcpu: str | None, kernels: tuple[str, ...], output: str | None
) -> None:
    """Print objects as text. For GCN and RDNA, the text of a whole object assembles again."""
    inputs = [Input.named(path) for path in paths]
    files.protect([*paths, *(path for each in inputs for path in each.paths())], [output])
    files.write_texts(output or "-", _listings(inputs, mcpu, kernels))


def _listings(inputs: Sequence[Input], mcpu: str | None, globs: tuple[str, ...]) -> Iterator[str]:
    is_empty = True
    if not is_batch(inputs):
        yield (text := _listing(inputs[0].read(), mcpu, globs))
        is_empty = not text
    for found in each_object(inputs, mcpu) if is_batch(inputs) else ():
        if text := _listing(found.binary, mcpu, globs):
            yield f"; {found.name!r}\n{text}\n"
            is_empty = False
    if is_empty:
        raise Error(common.nothing_found(mcpu, globs))


def _listing(binary: bytes, mcpu: str | None, globs: tuple[str, ...]) -> str:
    family = family_of_binary(binary)
    if not globs:
        return family.disassemble(binary, mcpu)
    loaded = family.load(binary, mcpu)
    names = matching(loaded.kernels, globs)
    return loaded.excerpt(names) if names else ""
