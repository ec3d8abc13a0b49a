"""`waveproof check`."""

from dataclasses import replace
from pathlib import Path

import click

from waveproof._commands import common, files
from waveproof._driver import load
from waveproof._family import CompileRequest
from waveproof._gcn import LoadedGcn, target_for
from waveproof._inputs import read_text
from waveproof.backend.mc.asm import Assembled, assemble_with_lines
from waveproof.specs.errors import Error
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf_reader import read_elf
from waveproof.verify.check.legality import check_kernel
from waveproof.verify.check.verdict import KernelVerdict, Verdict, ruled


@click.command(
    epilog="""\b
Examples:
  waveproof check saxpy.hsaco
  waveproof check tuned.s --mcpu gfx1030 --json"""
)
@click.argument("source", metavar="OBJECT_OR_ASM")
@common.mcpu_option
@common.mtriple_option
@common.mattr_option
@click.option(
    "-I",
    "folders",
    metavar="DIR",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Where to look for .include files. May be repeated.",
)
@click.option("--strict", is_flag=True, help="Let a disputed rule refute.")
@common.json_option
def command(
    source: str,
    mcpu: str | None,
    mtriple: str | None,
    mattr: str | None,
    folders: tuple[Path, ...],
    strict: bool,
    as_json: bool,
) -> None:
    """Check waits, hazards, operands and resources along every path. No IR is needed."""
    data = files.read_input(source)
    if data.startswith(b"\x7fELF"):
        loaded = load(data, mcpu)
    else:
        name = "<stdin>" if source == "-" else source
        assembled = assemble_with_lines(
            read_text(data, name, "assembly"),
            mcpu=mcpu,
            mtriple=mtriple,
            mattr=mattr,
            include_dirs=folders,
            filename=name,
            check_bus=False,
        )
        loaded = _LoadedAssembly(assembled)
    if not loaded.kernels:
        raise Error(f"{source} holds no code")
    if mattr and isinstance(loaded, LoadedGcn):
        # Only a descriptor records the wave size.
        target = target_for(CompileRequest(loaded.mcpu, mattr=mattr))
        for kernel in loaded.code.kernels.values():
            if not kernel.descriptor:
                kernel.target = replace(kernel.target, wave_size=target.wave_size)
    common.conclude(
        Verdict({n: ruled(loaded.legality(n), strict) for n in loaded.kernels}), as_json
    )


class _LoadedAssembly(LoadedGcn):
    """Findings name source lines. An instruction from a macro has the line of the macro's use."""

    def __init__(self, assembled: Assembled) -> None:
        super().__init__(assembled.binary, None)
        flags = E.SHF_ALLOC | E.SHF_EXECINSTR
        names = [s.name for s in read_elf(assembled.binary).sections if s.flags & flags == flags]
        extents = dict(zip(names, self.code.executable, strict=True))
        self.places = {
            extents[section].start + offset: f"{line.outermost.filename}:{line.outermost.number}"
            for (section, offset), line in assembled.lines.items()
            if section in extents
        }

    def legality(self, name: str) -> KernelVerdict:
        return check_kernel(self.code, name, self.places)
