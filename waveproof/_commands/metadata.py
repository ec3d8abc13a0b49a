"""`waveproof metadata`."""

import click

import waveproof
from waveproof._commands import common, files
from waveproof.backend.mc.metadata_text import show_metadata, without_tags
from waveproof.backend.mc.pal_text import show_pal_metadata
from waveproof.specs.errors import Error


@click.command(epilog="\b\nExample:\n  waveproof metadata saxpy.hsaco --json")
@click.argument("object_name", metavar="OBJECT")
@common.json_option
def command(object_name: str, as_json: bool) -> None:
    """Print the HSA or PAL metadata of OBJECT as YAML."""
    metadata = waveproof.read_metadata(files.read_input(object_name))
    if as_json:
        common.print_json(metadata)
    elif metadata:
        show = show_pal_metadata if "amdpal.pipelines" in metadata else show_metadata
        click.echo(without_tags(show(metadata)), nl=False)
    else:
        raise Error(f"{object_name} has no metadata note")
