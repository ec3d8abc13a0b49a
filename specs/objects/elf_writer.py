"""Turns an `ElfFile` into bytes."""

import struct
from collections.abc import Iterable, Mapping, Sequence

from waveproof.specs.errors import Error
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf import ElfFile, Relocation, Section, Symbol

HEADER = {32: struct.Struct("<4s5B7xHHIIIII6H"), 64: struct.Struct("<4s5B7xHHIQQQI6H")}
SECTION_HEADER = {32: struct.Struct("<10I"), 64: struct.Struct("<IIQQQQIIQQ")}
SYMBOL = {32: struct.Struct("<IIIBBH"), 64: struct.Struct("<IBBHQQ")}
RELOCATION = {32: struct.Struct("<IIi"), 64: struct.Struct("<QQq")}
SEGMENT_HEADER = struct.Struct("<IIQQQQQQ")


class StringTable:
    def __init__(self, names: Iterable[str]) -> None:
        self.data = bytearray(1)
        self.offsets = {"": 0}
        for name in names:
            if name not in self.offsets:
                self.offsets[name] = len(self.data)
                self.data += E.name_bytes(name) + b"\0"


def numbered(sections: Sequence[Section]) -> dict[Section, int]:
    if len(sections) >= E.SHN_LORESERVE - 1:
        raise Error(f"an object cannot have {len(sections)} sections")
    return {section: number for number, section in enumerate(sections, 1)}


def pack_symbols(
    symbols: Iterable[Symbol], names: StringTable, numbers: Mapping[Section, int], bits: int = 64
) -> bytearray:
    layout, mask = SYMBOL[bits], (1 << bits) - 1
    table = bytearray(layout.size)
    for symbol in symbols:
        outside = E.SHN_ABS if symbol.absolute else E.SHN_UNDEF
        section = numbers[symbol.section] if symbol.section else outside
        extent = (symbol.address & mask, symbol.size & mask)
        traits = (symbol.binding << 4 | symbol.kind, symbol.visibility, section)
        fields = traits + extent if bits == 64 else extent + traits
        table += layout.pack(names.offsets[symbol.name], *fields)
    return table


def pack_relocations(
    relocations: Iterable[Relocation], base: int, numbers: Mapping[Symbol, int], bits: int = 64
) -> bytearray:
    table = bytearray()
    half = 1 << (bits - 1)
    for offset, kind, symbol, addend in relocations:
        info = (numbers[symbol] if symbol else 0) << (32 if bits == 64 else 8) | kind
        table += RELOCATION[bits].pack(base + offset, info, (addend + half) % (2 * half) - half)
    return table


def write_elf(elf: ElfFile) -> bytes:
    """A relocatable object, or a shared one if `elf` came from `link`."""
    sections = _with_tables(elf)
    numbers = numbered(sections)
    names = StringTable(section.name for section in sections)
    sections[-1].data = names.data

    header, section_header = HEADER[elf.bits], SECTION_HEADER[elf.bits]
    out = bytearray(header.size)
    for kind, flags, offset, address, file_size, size, align in elf.segments:
        out += SEGMENT_HEADER.pack(kind, flags, offset, address, address, file_size, size, align)
    table = bytearray(section_header.size)
    for section in sections:
        offset = section.offset or E.round_up(len(out), section.align)
        if section.kind != E.SHT_NOBITS:
            out += bytes(offset - len(out)) + section.data
        table += section_header.pack(
            *(names.offsets[section.name], section.kind, section.flags, section.address, offset),
            *(len(section.data), numbers[section.link] if section.link else 0, section.info),
            *(section.align, section.entry_size),
        )
    out += bytes(-len(out) % 8)
    segments_at, segment_size = (header.size, SEGMENT_HEADER.size) if elf.segments else (0, 0)
    header.pack_into(
        *(out, 0, E.MAGIC, elf.bits // 32, 1, 1, elf.os_abi, elf.abi_version),
        *(E.ET_DYN if elf.segments else E.ET_REL, E.EM_AMDGPU, 1, 0, segments_at, len(out)),
        *(elf.flags, header.size, segment_size, len(elf.segments)),
        *(section_header.size, len(sections) + 1, len(sections)),
    )
    return bytes(out + table)


def _with_tables(elf: ElfFile) -> list[Section]:
    """The sections and the tables that they imply. The last is for the sections' names."""
    numbers = numbered(elf.sections)
    word = elf.bits // 8
    symbols = sorted(elf.symbols, key=lambda symbol: symbol.binding != E.STB_LOCAL)
    names = StringTable(symbol.name for symbol in symbols)
    strings = Section(".strtab", E.SHT_STRTAB, data=names.data)
    symbol_table = Section(
        ".symtab",
        E.SHT_SYMTAB,
        align=word,
        data=pack_symbols(symbols, names, numbers, elf.bits),
        entry_size=SYMBOL[elf.bits].size,
        link=strings,
        info=1 + sum(symbol.binding == E.STB_LOCAL for symbol in symbols),
    )
    symbol_numbers = {symbol: number for number, symbol in enumerate(symbols, 1)}
    relocation_tables = [
        Section(
            f".rela{section.name}",
            E.SHT_RELA,
            E.SHF_INFO_LINK,
            word,
            pack_relocations(section.relocations, 0, symbol_numbers, elf.bits),
            entry_size=RELOCATION[elf.bits].size,
            link=symbol_table,
            info=numbers[section],
        )
        for section in elf.sections
        if section.relocations and not elf.segments
    ]
    section_names = Section(".shstrtab", E.SHT_STRTAB)
    return [*elf.sections, *relocation_tables, symbol_table, strings, section_names]
