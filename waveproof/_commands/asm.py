"""`waveproof asm`."""

from pathlib import Path

import click

import waveproof
from waveproof._commands import common
from waveproof._commands.llc_flags import LikeLlc
from waveproof._commands.plumbing import files
from waveproof._inputs import read_text
from waveproof.backend.mc.asm import assemble_with_lines


@click.command(
    cls=LikeLlc, epilog="\b\nExample:\n  waveproof asm tuned.s --mcpu gfx1100 --link -o tuned.hsaco"
)
@click.argument("source", metavar="IN")
@common.mcpu_option
@common.mtriple_option
@common.mattr_option
@common.defsym_option
@common.output_option
@click.option("--link", is_flag=True, help="Write a loadable object, not a relocatable one.")
@click.option(
    "-I",
    "include_dirs",
    metavar="DIR",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Look here for included files. May be repeated.",
)
@click.option(
    "--filetype",
    "-filetype",
    type=click.Choice(["obj", "asm"]),
    default="obj",
    help="With asm, print what was assembled.",
)
def command(
    source: str,
    mcpu: str | None,
    mtriple: str | None,
    mattr: str | None,
    symbols: dict[str, int],
    output: str | None,
    link: bool,
    include_dirs: tuple[Path, ...],
    filetype: str,
) -> None:
    """Assemble the GCN or RDNA text IN, written as for llvm-mc."""
    if filetype == "asm":
        output = output or "-"
    output = files.output_name(output, source, ".hsaco" if link else ".o")
    name = "<input>" if source == "-" else source
    binary, _, included = assemble_with_lines(
        read_text(files.source_of(source), name, "assembly"),
        mcpu=mcpu,
        mtriple=mtriple,
        mattr=mattr,
        link=link,
        include_dirs=include_dirs,
        filename=name,
        symbols=symbols,
    )
    files.protect((source, *included), [output])
    files.write_output(output, waveproof.disassemble(binary) if filetype == "asm" else binary)
