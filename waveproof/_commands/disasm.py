"""`waveproof disasm`."""

import click

import waveproof
from waveproof._commands import common, files


@click.command(epilog="\b\nExample:\n  waveproof disasm saxpy.hsaco -o saxpy.s")
@click.argument("object_name", metavar="OBJECT")
@common.mcpu_option
@common.output_option
def command(object_name: str, mcpu: str | None, output: str | None) -> None:
    """Print OBJECT as text. For GCN and RDNA, that text assembles again."""
    files.protect([object_name], [output])
    files.write_output(
        output or "-", waveproof.disassemble(files.read_input(object_name), mcpu=mcpu)
    )
