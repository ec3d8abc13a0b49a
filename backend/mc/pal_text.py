"""PAL metadata as text and as notes, in its MessagePack form and as legacy pairs."""

import re
import struct
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from waveproof.backend.mc.metadata_text import parse_metadata, show_metadata
from waveproof.specs.errors import Error
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf import ElfFile, Note
from waveproof.specs.objects.metadata import (
    LEGACY_PAL_NOTE,
    Metadata,
    find_metadata,
    merged_registers,
)

# A shader has no descriptor from which an assembler could learn its wave size.
WAVE64_DIRECTIVE = "\t.set .Lwavefront_size, 64\n"

_PIPELINES, _REGISTERS = "amdpal.pipelines", ".registers"
_NAMED_KEY = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0|[1-9][0-9]{0,18})(\s.*|\(.*)?")


@cache
def register_names() -> dict[int, str]:
    names = {}
    for line in Path(__file__).with_name("pal_registers.txt").read_text().splitlines():
        if not line.startswith("#"):
            key, name, length = line.split()
            names[int(key, 16)] = name
            for step in range(1, int(length)):
                names[int(key, 16) + step] = f"{name.removesuffix('0')}{step}"
    return names


def _with_keys(metadata: Metadata, convert: Callable[[Any], Any]) -> Metadata:
    """A copy in which the first pipeline's register keys are converted."""
    match metadata.get(_PIPELINES):
        case [{".registers": dict() as registers} as first, *rest]:
            converted = {convert(key): value for key, value in registers.items()}
            return metadata | {_PIPELINES: [{**first, _REGISTERS: converted}, *rest]}
    return metadata


def _named(key: Any) -> Any:
    name = register_names().get(key)
    return f"{key:#x} ({name})" if name else key


def _numbered(key: Any) -> int:
    if type(key) is int:
        return key
    if found := _NAMED_KEY.fullmatch(str(key)):
        return int(found[1], 0)
    raise Error(f"bad metadata: the PAL register key '{key}' does not start with a number")


def show_pal_metadata(metadata: Metadata) -> str:
    """YAML with numbers in hexadecimal, and with each known register's name beside its key."""
    return show_metadata(_with_keys(metadata, _named), hexadecimal=True)


def parse_pal_metadata(text: str) -> Metadata:
    """Only the number of a register key counts, and not the name that may follow it."""
    return _with_keys(parse_metadata(text), _numbered)


def legacy_note(pairs: Iterable[tuple[int, int]]) -> Note:
    """Keys ascend, and the values of a repeated key are ORed."""
    words = [word for pair in sorted(merged_registers(pairs).items()) for word in pair]
    if not all(0 <= word < 1 << 32 for word in words):
        raise Error("a PAL register's key or value does not fit 32 bits")
    return Note(*LEGACY_PAL_NOTE, struct.pack(f"<{len(words)}I", *words))


def pal_directives(elf: ElfFile) -> str:
    """What makes an assembler write this object's PAL note, in the same form."""
    metadata = find_metadata(elf)
    if elf.os_abi != E.OSABI_PAL or not metadata:
        return ""
    if any((note.owner, note.kind) == LEGACY_PAL_NOTE for note in E.notes(elf)):
        registers = metadata[_PIPELINES][0][_REGISTERS]
        words = ",".join(f"{key:#x},{value:#x}" for key, value in registers.items())
        return f"\t.amd_amdgpu_pal_metadata {words}\n" if words else ""
    return f"\t.amdgpu_pal_metadata\n{show_pal_metadata(metadata)}\t.end_amdgpu_pal_metadata\n"
