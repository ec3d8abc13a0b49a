"""The assembler and the disassembler for GCN and RDNA. See docs/assembler.md."""

from collections.abc import Sequence
from pathlib import Path

from waveproof.backend.mc.asm.assembler import (
    Assembled,
    assemble_code,
    assemble_with_lines,
    parse_instructions,
)

__all__ = [
    "Assembled",
    "assemble",
    "assemble_code",
    "assemble_with_lines",
    "disassemble",
    "parse_instructions",
]


def assemble(
    text: str,
    *,
    mcpu: str | None = None,
    mtriple: str | None = None,
    mattr: str | None = None,
    link: bool = False,
    include_dirs: Sequence[Path] = (),
    filename: str = "<input>",
) -> bytes:
    """A relocatable object, or with `link` a loadable one."""
    return assemble_with_lines(
        text,
        mcpu=mcpu,
        mtriple=mtriple,
        mattr=mattr,
        link=link,
        include_dirs=include_dirs,
        filename=filename,
    ).binary


def disassemble(binary: bytes, mcpu: str | None = None) -> str:
    """A relocatable or a shared object, as text that assembles again."""
    from waveproof.backend.mc.asm import disassembler  # its ELF and YAML libraries load slowly

    return disassembler.disassemble(binary, mcpu)
