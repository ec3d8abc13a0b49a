"""Makes one relocatable object loadable, with the tables that the ROCm loader looks for."""

import struct
from itertools import groupby

from waveproof.specs.objects import elf as E
from waveproof.specs.objects import elf_writer as W
from waveproof.specs.objects.elf import ElfFile, Section, Segment, Symbol
from waveproof.specs.objects.relocate import add_offset_table, left_to_loader, resolve

_PAGE = 0x1000
_DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_SYMENT = 4, 5, 6, 10, 11
_DT_RELA, _DT_RELASZ, _DT_RELAENT = 7, 8, 9
_TAG = struct.Struct("<QQ")


def link(elf: ElfFile) -> None:
    """Turn `elf` into a shared object in place. Sections that are not loaded may be added later."""
    add_offset_table(elf)
    tables = _DynamicTables(elf)
    loaded = [section for section in elf.sections if section.flags & E.SHF_ALLOC]
    others = [section for section in elf.sections if not section.flags & E.SHF_ALLOC]
    loaded = sorted(tables.sections + loaded, key=_rank)
    elf.sections = loaded + others
    elf.segments = _lay_out(loaded)
    for section in elf.sections:
        resolve(section)
    tables.fill(elf)


def _rank(section: Section) -> tuple[int, bool, bool]:
    return section.permissions, section.kind == E.SHT_NOBITS, section.kind != E.SHT_NOTE


def _lay_out(sections: list[Section]) -> list[Segment]:
    """Sections of one permission share a segment. Segments share no page of memory."""
    groups = [(flags, list(group)) for flags, group in groupby(sections, lambda s: s.permissions)]
    markers = {E.SHT_DYNAMIC: E.PT_DYNAMIC, E.SHT_NOTE: E.PT_NOTE}
    marked = [section for section in sections if section.kind in markers]
    file_end = end = W.HEADER[64].size + W.SEGMENT_HEADER.size * (len(groups) + len(marked))
    segments: list[Segment] = []
    for flags, group in groups:
        offset = address = 0  # the first segment holds the headers too
        if segments:
            offset = E.round_up(file_end, group[0].align)
            address = E.round_up(E.round_up(end, _PAGE) + offset % _PAGE, group[0].align)
            file_end, end = offset, address
        for section in group:
            section.address = E.round_up(end, section.align)
            section.offset = offset + section.address - address
            end = section.address + len(section.data)
            if section.kind != E.SHT_NOBITS:
                file_end = section.offset + len(section.data)
        sizes = (file_end - offset, end - address)
        segments.append(Segment(E.PT_LOAD, flags, offset, address, *sizes, _PAGE))
    for section in marked:
        extent = (section.offset, section.address, len(section.data), len(section.data))
        segments.append(Segment(markers[section.kind], section.permissions, *extent, section.align))
    return segments


def _is_exported(symbol: Symbol) -> bool:
    visible = symbol.visibility in (E.STV_DEFAULT, E.STV_PROTECTED)
    return not symbol.is_defined or (symbol.binding != E.STB_LOCAL and visible)


def _name_hash(name: str) -> int:
    """The hash function of the System V ABI."""
    value = 0
    for byte in E.name_bytes(name):
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value


def _hash_table(symbols: list[Symbol]) -> bytearray:
    count = len(symbols) + 1
    buckets, chains = [0] * count, [0] * count
    for number, symbol in enumerate(symbols, 1):
        bucket = _name_hash(symbol.name) % count
        chains[number], buckets[bucket] = buckets[bucket], number
    return bytearray(struct.pack(f"<{2 + 2 * count}I", count, count, *buckets, *chains))


class _DynamicTables:
    """The dynamic sections, which get their sizes before the layout and contents after it."""

    def __init__(self, elf: ElfFile) -> None:
        self.exported = [symbol for symbol in elf.symbols if _is_exported(symbol)]
        self.names = W.StringTable(symbol.name for symbol in self.exported)
        pointers = sum(left_to_loader(s, r) for s in elf.sections for r in s.relocations)

        def table(name: str, kind: int, count: int, size: int, link: Section) -> Section:
            data = bytearray(count * size)
            return Section(name, kind, E.SHF_ALLOC, 8, data, entry_size=size, link=link)

        self.strings = Section(".dynstr", E.SHT_STRTAB, E.SHF_ALLOC, data=self.names.data)
        count = len(self.exported) + 1
        self.symbols = table(".dynsym", E.SHT_DYNSYM, count, W.SYMBOL[64].size, self.strings)
        self.symbols.info = 1
        self.hashes = table(".hash", E.SHT_HASH, 0, 4, self.symbols)
        self.hashes.data = _hash_table(self.exported)
        entry_size = W.RELOCATION[64].size
        self.pointers = table(".rela.dyn", E.SHT_RELA, pointers, entry_size, self.symbols)
        self.dynamic = table(".dynamic", E.SHT_DYNAMIC, len(self._tags()), _TAG.size, self.strings)
        self.dynamic.flags |= E.SHF_WRITE
        tables = (self.symbols, self.hashes, self.strings, self.pointers, self.dynamic)
        self.sections = [section for section in tables if section.data]

    def _tags(self) -> list[tuple[int, int]]:
        relocations = [
            (_DT_RELA, self.pointers.address),
            (_DT_RELASZ, len(self.pointers.data)),
            (_DT_RELAENT, self.pointers.entry_size),
        ]
        return [
            *(relocations if self.pointers.data else []),
            (_DT_SYMTAB, self.symbols.address),
            (_DT_SYMENT, self.symbols.entry_size),
            (_DT_STRTAB, self.strings.address),
            (_DT_STRSZ, len(self.strings.data)),
            (_DT_HASH, self.hashes.address),
            (0, 0),
        ]

    def fill(self, elf: ElfFile) -> None:
        self.symbols.data = W.pack_symbols(self.exported, self.names, W.numbered(elf.sections))
        numbers = {symbol: number for number, symbol in enumerate(self.exported, 1)}
        self.pointers.data = bytearray().join(
            W.pack_relocations(section.relocations, section.address, numbers)
            for section in elf.sections
        )
        self.dynamic.data = bytearray().join(_TAG.pack(*tag) for tag in self._tags())
