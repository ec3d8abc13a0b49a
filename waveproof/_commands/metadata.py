"""`waveproof metadata`."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import click

import waveproof
from waveproof._commands import common
from waveproof._objects.batch import Input, each_object, is_batch
from waveproof._objects.checking import matching
from waveproof.backend.mc.metadata_text import show_metadata, without_tags
from waveproof.backend.mc.pal_text import show_pal_metadata
from waveproof.specs.errors import Error
from waveproof.specs.objects.metadata import kernel_entries


@click.command(
    epilog="""\b
Each PATH is an object, an offload bundle, a HIP library or program, or a folder.

\b
Examples:
  waveproof metadata saxpy.hsaco --json
  waveproof metadata librocrand.so --mcpu gfx90a --kernel '*philox*'"""
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--mcpu", "-mcpu", metavar="CHIP", help="Of many objects, those for this chip.")
@common.kernels_option
@common.json_option
def command(
    paths: tuple[str, ...], mcpu: str | None, kernels: tuple[str, ...], as_json: bool
) -> None:
    """Print the HSA or PAL metadata of objects as YAML."""
    inputs = [Input.named(path) for path in paths]
    if is_batch(inputs):
        _print_many(_notes(inputs, mcpu, kernels), as_json, common.nothing_found(mcpu, kernels))
        return
    metadata = _note(inputs[0].read(), kernels)
    if metadata is None:
        raise Error(common.nothing_found(None, kernels))
    if as_json:
        common.print_json(metadata)
    elif metadata:
        click.echo(_yaml(metadata), nl=False)
    else:
        raise Error(f"{paths[0]} has no metadata note")


def _note(binary: bytes, globs: tuple[str, ...]) -> dict[str, Any] | None:
    """With only the kernels that are asked for, or None if it has none of them."""
    metadata = waveproof.read_metadata(binary)
    if not globs:
        return metadata
    entries = kernel_entries(metadata).values()
    kept = [entry for entry in entries if matching([entry[".name"]], globs)]
    return metadata | {"amdhsa.kernels": kept} if kept else None


def _notes(
    inputs: Sequence[Input], mcpu: str | None, globs: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    """A note has the same form on every chip, so no chip is skipped."""
    for found in each_object(inputs, mcpu, for_any_chip=True):
        if (metadata := _note(found.binary, globs)) is not None:
            yield {"name": found.name, "mcpu": found.mcpu, "metadata": metadata}


def _print_many(notes: Iterator[dict[str, Any]], as_json: bool, if_none: str) -> None:
    first = next(notes, None)
    if first is None:
        raise Error(if_none)
    if as_json:
        common.print_json({"objects": [first, *notes]})
        return
    for each in chain([first], notes):
        click.echo(f"# {each['name']!r}\n{_yaml(each['metadata'])}", nl=False)


def _yaml(metadata: dict[str, Any]) -> str:
    show = show_pal_metadata if "amdpal.pipelines" in metadata else show_metadata
    return without_tags(show(metadata))
