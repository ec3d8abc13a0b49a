"""An ELF file as sections, symbols and relocations, and the numbers that AMDGPU files use."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from waveproof.specs.errors import Error

MAGIC = b"\x7fELF"
EM_AMDGPU = 224
ET_REL, ET_DYN = 1, 3
OSABI_NONE, OSABI_HSA, OSABI_PAL, OSABI_MESA3D = 0, 64, 65, 66
EF_MACHINE = 0xFF
EF_GENERIC_VERSION = 1 << 24  # the first, which every generic target is still at
# Each of these features has two bits of the flags, from this one up. A chip that lacks it has 0.
EF_FEATURES = {"sramecc": 10, "xnack": 8}
EF_SETTINGS = {None: 1, False: 2, True: 3}

SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_HASH = 1, 2, 3, 4, 5
SHT_DYNAMIC, SHT_NOTE, SHT_NOBITS, SHT_REL, SHT_DYNSYM = 6, 7, 8, 9, 11
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 0x1, 0x2, 0x4
SHF_MERGE, SHF_STRINGS, SHF_INFO_LINK = 0x10, 0x20, 0x40
SHN_UNDEF, SHN_LORESERVE, SHN_ABS = 0, 0xFF00, 0xFFF1

STB_LOCAL, STB_GLOBAL, STB_WEAK = 0, 1, 2
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_SECTION, STT_FILE = 0, 1, 2, 3, 4
STT_HSA_KERNEL = 10
STV_DEFAULT, STV_INTERNAL, STV_HIDDEN, STV_PROTECTED = 0, 1, 2, 3

PT_LOAD, PT_DYNAMIC, PT_NOTE = 1, 2, 4
PF_X, PF_W, PF_R = 1, 2, 4

MAX_IMAGE_SIZE = 1 << 28  # of all that is loaded, zero-filled sections included


class Reloc(IntEnum):
    """The relocation types, without their `R_AMDGPU_`."""

    NONE = 0
    ABS32_LO = 1
    ABS32_HI = 2
    ABS64 = 3
    REL32 = 4
    REL64 = 5
    ABS32 = 6
    GOTPCREL = 7
    GOTPCREL32_LO = 8
    GOTPCREL32_HI = 9
    REL32_LO = 10
    REL32_HI = 11
    RELATIVE64 = 13
    REL16 = 14


@dataclass(eq=False)
class Section:
    """The `data` of a NOBITS section is zeros. Only a linked file has `address` and `offset`."""

    name: str
    kind: int = SHT_PROGBITS
    flags: int = 0
    align: int = 1
    data: bytearray = field(default_factory=bytearray)
    relocations: list[Relocation] = field(default_factory=list)
    entry_size: int = 0
    link: Section | None = None
    info: int = 0
    address: int = 0
    offset: int = 0

    @property
    def permissions(self) -> int:
        """The flags of a segment that holds this section."""
        writable, executable = self.flags & SHF_WRITE, self.flags & SHF_EXECINSTR
        return PF_R | (PF_W if writable else 0) | (PF_X if executable else 0)


@dataclass(eq=False)
class Symbol:
    """`value` counts from the start of `section`. With none it is `absolute`, or undefined."""

    name: str
    section: Section | None = None
    value: int = 0
    size: int = 0
    kind: int = STT_NOTYPE
    binding: int = STB_LOCAL
    visibility: int = STV_DEFAULT
    absolute: bool = False

    @property
    def is_defined(self) -> bool:
        return self.absolute or self.section is not None

    @property
    def address(self) -> int:
        return self.value + (self.section.address if self.section else 0)


class Relocation(NamedTuple):
    """`offset` counts from the start of the section that holds the relocation."""

    offset: int
    kind: Reloc
    symbol: Symbol | None
    addend: int = 0


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    file_size: int
    size: int
    align: int


@dataclass(eq=False)
class ElfFile:
    """Symbol, string and relocation tables are implied, and are not among the `sections`.

    A file with `segments` is a shared object, and its relocations are those left to the loader.
    """

    flags: int
    os_abi: int = OSABI_HSA
    abi_version: int = 0
    sections: list[Section] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    bits: int = 64

    @property
    def settings(self) -> dict[str, bool]:
        """The features that the code needs on or off."""
        stored = {name: self.flags >> low & 3 for name, low in EF_FEATURES.items()}
        return {name: bits == 3 for name, bits in stored.items() if bits > 1}

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)


class Note(NamedTuple):
    owner: str
    kind: int
    data: bytes


_NOTE_HEADER = struct.Struct("<III")


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def name_bytes(name: str) -> bytes:
    """Names are UTF-8, and bytes that are not survive as surrogates."""
    return name.encode(errors="surrogateescape")


def pack_note(note: Note) -> bytes:
    parts = (name_bytes(note.owner) + b"\0", note.data)
    header = _NOTE_HEADER.pack(len(parts[0]), len(note.data), note.kind)
    return header + b"".join(part + bytes(-len(part) % 4) for part in parts)


def notes(elf: ElfFile) -> Iterator[Note]:
    for section in elf.sections:
        data, at = section.data, 0
        while section.kind == SHT_NOTE and at + _NOTE_HEADER.size <= len(data):
            owner_size, size, kind = _NOTE_HEADER.unpack_from(data, at)
            at += _NOTE_HEADER.size
            start = at + round_up(owner_size, 4)
            if start + size > len(data):
                raise Error(f"damaged ELF file: a note runs past the end of {section.name}")
            owner = data[at : at + owner_size].rstrip(b"\0").decode(errors="replace")
            yield Note(owner, kind, bytes(data[start : start + size]))
            at = start + round_up(size, 4)
