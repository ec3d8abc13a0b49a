"""From an address in a code object to the line of source that it came from, by its DWARF."""

import io
import posixpath
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf_reader import read_elf
from waveproof.specs.objects.reader import place_sections
from waveproof.specs.objects.relocate import resolve


class SourceLine(NamedTuple):
    path: str
    number: int

    def __str__(self) -> str:
        return f"{self.path}:{self.number}"


class _Span(NamedTuple):
    start: int
    stop: int
    line: SourceLine


class SourceLines:
    """Addresses are those of `read_code_object`. Nothing is read before the first question.

    Debug information that is damaged counts as none, since no verdict rests on it.
    """

    def __init__(self, binary: bytes) -> None:
        self._binary = binary

    def at(self, address: int) -> SourceLine | None:
        """For inlined code, this is the line in the function that was inlined."""
        index = bisect_right(self._spans, address, key=lambda span: span.start) - 1
        return self._spans[index].line if index >= 0 and address < self._spans[index].stop else None

    @cached_property
    def _spans(self) -> list[_Span]:
        if b".debug_line" not in self._binary:
            return []
        try:
            dwarf = _relocated(self._binary).get_dwarf_info(
                relocate_dwarf_sections=False, follow_links=False
            )
            return sorted(span for unit in dwarf.iter_CUs() for span in _spans_of(dwarf, unit))
        except Exception:  # pyelftools reports damage with exceptions of many kinds
            return []


def _relocated(binary: bytes) -> Any:
    """pyelftools does not know AMD's relocations, so they are applied to a copy first."""
    file = ELFFile(io.BytesIO(binary))
    if file["e_type"] != "ET_REL":
        return file
    elf, patched = read_elf(binary), bytearray(binary)
    place_sections(elf)
    for section in elf.sections:
        if section.name.startswith(".debug_") and not section.flags & E.SHF_ALLOC:
            resolve(section)
            start = file.get_section_by_name(section.name)["sh_offset"]
            patched[start : start + len(section.data)] = section.data
    return ELFFile(io.BytesIO(patched))


def _spans_of(dwarf: Any, unit: Any) -> Iterator[_Span]:
    program = dwarf.line_program_for_CU(unit)
    if program is None:
        return
    rows = [entry.state for entry in program.get_entries() if entry.state]
    paths = _paths(program.header, unit)
    for row, following in pairwise(rows):
        if row.line and not row.end_sequence and row.address < following.address:
            yield _Span(row.address, following.address, SourceLine(paths[row.file], row.line))


def _paths(header: Any, unit: Any) -> list[str]:
    """By number. Before DWARF 5 files count from 1, and folder 0 is that of the compile."""
    attribute = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    base, is_old = attribute.value if attribute else b"", header["version"] < 5
    folders = [b""] * is_old + list(header["include_directory"])
    paths = (posixpath.join(base, folders[f.dir_index], f.name) for f in header["file_entry"])
    return [""] * is_old + [posixpath.normpath(path).decode(errors="replace") for path in paths]
