"""Parses an AMDGPU ELF file into an `ElfFile`. Any damage is an `Error`."""

import io
import struct
from operator import itemgetter
from typing import Any

from elftools.elf import enums
from elftools.elf.elffile import ELFFile

from waveproof.specs.errors import Error
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf import ElfFile, Reloc, Relocation, Section, Segment, Symbol

_SYMBOL_TABLES = (E.SHT_SYMTAB, E.SHT_DYNSYM)
_RELOCATION_TABLES = (E.SHT_RELA, E.SHT_REL)
_GNU_HASH = 0x6FFFFFF6
_LOADER_TABLES = (E.SHT_HASH, E.SHT_DYNAMIC, _GNU_HASH)
_IMPLIED = (0, E.SHT_STRTAB, *_LOADER_TABLES, *_SYMBOL_TABLES, *_RELOCATION_TABLES)
_SHN_AMDGPU_LDS, _SHN_COMMON = 0xFF00, 0xFFF2
# By the class of the file: a symbol, and where it has its name, value, size, info, other and index.
_SYMBOL_LAYOUTS = {
    32: (struct.Struct("<IIIBBH"), itemgetter(0, 1, 2, 3, 4, 5)),
    64: (struct.Struct("<IBBHQQ"), itemgetter(0, 4, 5, 1, 2, 3)),
}


def read_elf(binary: bytes) -> ElfFile:
    if not binary.startswith(E.MAGIC):
        raise Error("not an ELF code object")
    try:
        return _Reader(binary).read()
    except Error:
        raise
    except Exception as error:  # pyelftools reports damage with exceptions of many kinds
        raise _damaged(str(error).partition("\n")[0] or type(error).__name__) from None


def _damaged(cause: str) -> Error:
    return Error(f"damaged ELF file: {cause}")


def _number(value: int | str, names: dict[str, Any]) -> int:
    """pyelftools gives the values that it knows by name."""
    return value if isinstance(value, int) else int(names[value])


class _Reader:
    def __init__(self, binary: bytes) -> None:
        self.binary = binary
        self.file = ELFFile(io.BytesIO(binary))
        self.shared = self.file["e_type"] == "ET_DYN"
        self.sections: dict[int, Section] = {}
        self.room = E.MAX_IMAGE_SIZE

    def read(self) -> ElfFile:
        file = self.file
        if file["e_machine"] != "EM_AMDGPU" or not file.little_endian:
            raise Error(f"the ELF file is for {file.get_machine_arch()}, not for an AMD GPU")
        if not self.shared and file["e_type"] != "ET_REL":
            raise Error("the ELF file is neither a shared nor a relocatable object")
        if max(file.num_sections(), file.num_segments()) * 32 > len(self.binary):
            raise _damaged("it is too short for its headers")
        elf = ElfFile(file["e_flags"], self.binary[7], self.binary[8], bits=file.elfclass)
        parsed = list(file.iter_sections())
        kinds = [_number(section["sh_type"], enums.ENUM_SH_TYPE_BASE) for section in parsed]
        for number, (section, kind) in enumerate(zip(parsed, kinds, strict=True)):
            if kind not in _IMPLIED:
                self.sections[number] = self._section(section, kind)
        elf.sections = list(self.sections.values())

        # A symbol that is in both tables is one symbol. The loader's table is listed first.
        known: dict[tuple[object, ...], Symbol] = {}
        tables = {
            number: [
                known.setdefault(tuple(vars(symbol).values()), symbol)
                for symbol in self._symbols(parsed[number])
            ]
            for wanted in (E.SHT_DYNSYM, E.SHT_SYMTAB)
            for number, kind in enumerate(kinds)
            if kind == wanted
        }
        elf.symbols = list(known.values())
        for section, kind in zip(parsed, kinds, strict=True):
            if kind in _RELOCATION_TABLES:
                self._relocations(section, tables.get(section["sh_link"], []))
        if self.shared:
            elf.segments = [self._segment(segment) for segment in file.iter_segments()]
            if not elf.segments:
                raise _damaged("a shared object has no segments")
        return elf

    def _bytes(self, offset: int, size: int, what: str) -> bytes:
        if size and offset + size > len(self.binary):
            raise _damaged(f"{what} runs past the end of the file")
        return self.binary[offset : offset + size]

    def _name(self, table: Any, offset: int) -> str:
        start = table["sh_offset"] + offset
        return self.binary[start : self.binary.index(0, start)].decode(errors="surrogateescape")

    def _section(self, parsed: Any, kind: int) -> Section:
        size, align = parsed["sh_size"], parsed["sh_addralign"] or 1
        if align & (align - 1):
            raise _damaged(f"the alignment of section {parsed.name!r} is no power of two")
        self.room -= size + align
        if self.room < 0:
            raise Error(f"the object is larger than the limit of {E.MAX_IMAGE_SIZE >> 20} MiB")
        section = Section(parsed.name, kind, parsed["sh_flags"], align)
        if kind == E.SHT_NOBITS:
            section.data = bytearray(size)
        else:
            what = f"section {parsed.name!r}"
            section.data = bytearray(self._bytes(parsed["sh_offset"], size, what))
        section.entry_size = parsed["sh_entsize"]
        if self.shared:
            section.address = parsed["sh_addr"]
        return section

    def _segment(self, parsed: Any) -> Segment:
        kind = _number(parsed["p_type"], enums.ENUM_P_TYPE_BASE)
        fields = ("p_flags", "p_offset", "p_vaddr", "p_filesz", "p_memsz", "p_align")
        segment = Segment(kind, *(parsed[field] for field in fields))
        self._bytes(segment.offset, segment.file_size, "a segment")
        if kind == E.PT_LOAD and segment.file_size > segment.size:
            raise _damaged("a segment is larger in the file than in memory")
        return segment

    def _symbols(self, table: Any) -> list[Symbol]:
        """All but the null symbol."""
        # A library has thousands, which pyelftools takes longer to parse than their code to check.
        layout, fields = _SYMBOL_LAYOUTS[self.file.elfclass]
        if table["sh_entsize"] != layout.size:
            raise _damaged("a symbol table has entries of the wrong size")
        data = self._bytes(table["sh_offset"], table.num_symbols() * layout.size, "a symbol table")
        symbols = []
        for name, value, size, info, other, index in map(
            fields, layout.iter_unpack(data[layout.size :])
        ):
            section = self.sections.get(index)
            is_defined = index not in (E.SHN_UNDEF, _SHN_AMDGPU_LDS, _SHN_COMMON)
            symbol = Symbol(
                self._name(table.stringtable, name),
                section,
                value - (section.address if section else 0),
                size,
                info & 15,
                info >> 4,
                other & 7,
                absolute=is_defined and section is None,
            )
            symbols.append(symbol)
        return symbols

    def _relocations(self, table: Any, symbols: list[Symbol]) -> None:
        if self.shared and not table["sh_flags"] & E.SHF_ALLOC:
            return  # already applied, and kept only for tools
        for parsed in table.iter_relocations():
            place, number = parsed["r_offset"], parsed["r_info_sym"]
            section = self._holder(place) if self.shared else self.sections.get(table["sh_info"])
            if section is None or number > len(symbols):
                raise _damaged(f"a relocation in {table.name!r} refers to nothing")
            kind, offset = Reloc(parsed["r_info_type"]), place - section.address
            if parsed.is_RELA():
                addend = parsed["r_addend"]
            else:
                size = 8 if kind in (Reloc.ABS64, Reloc.REL64, Reloc.RELATIVE64) else 4
                addend = int.from_bytes(section.data[offset : offset + size], "little", signed=True)
            symbol = symbols[number - 1] if number else None
            section.relocations.append(Relocation(offset, kind, symbol, addend))

    def _holder(self, address: int) -> Section | None:
        loaded = (section for section in self.sections.values() if section.flags & E.SHF_ALLOC)
        return next((s for s in loaded if 0 <= address - s.address < len(s.data)), None)
