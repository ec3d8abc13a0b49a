"""Writes compiled kernels as a code object that loads with no linker."""

import struct
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from waveproof.backend.mc.linker import link
from waveproof.specs.errors import Error
from waveproof.specs.gcn.abi import descriptor as D
from waveproof.specs.gcn.encoding.formats import S_NOP
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf import ElfFile, Reloc, Relocation, Section, Symbol
from waveproof.specs.objects.elf_writer import write_elf
from waveproof.specs.objects.metadata import (
    ABI_VERSIONS,
    Metadata,
    metadata_note,
    note_section,
)
from waveproof.specs.objects.model import BuiltKernel, Data
from waveproof.specs.witness import SECTION

DATA_SYMBOL = "waveproof.globals"


class Padding(NamedTuple):
    """After the code: `word` up to the end of an instruction cache `line`, and for `lines` more."""

    word: int
    line: int
    lines: int


def code_padding(target: Target) -> Padding | None:
    """Some chips fetch instructions past the end of the code."""
    padding = target.chip.isa.encoding.padding
    return Padding(*padding) if padding else None


def data_section(data: Data) -> str:
    if not data.writable:
        return ".rodata"
    return ".data" if data.pointers or any(data.content) else ".bss"


def new_object(target: Target, os_abi: int = E.OSABI_HSA, version: int = 6) -> ElfFile:
    """An empty relocatable object."""
    if version not in ABI_VERSIONS:
        raise Error(f"code object version {version} is not supported (4, 5 and 6 are)")
    flags = target.chip.elf_machine
    if target.chip.is_generic and os_abi == E.OSABI_HSA:
        if version < 6:
            raise Error(f"{target.chip.name} needs code object version 6, not {version}")
        flags |= E.EF_GENERIC_VERSION
    for name, low in E.EF_FEATURES.items():
        flags |= target.has(Feature[name.upper()]) * E.EF_SETTINGS[target.settings.get(name)] << low
    return ElfFile(flags, os_abi, ABI_VERSIONS[version] if os_abi == E.OSABI_HSA else 0)


def append(section: Section, data: bytes, align: int, filler: int = 0) -> int:
    """Add `data` at the next multiple of `align`, after words of `filler`. Returns its offset."""
    words, odd_bytes = divmod(-len(section.data) % align, 4)
    section.data += bytes(odd_bytes) + struct.pack("<I", filler) * words + data
    section.align = max(section.align, align)
    return len(section.data) - len(data)


def end_code(text: Section, target: Target) -> None:
    if padding := code_padding(target):
        word, line, lines = padding
        append(text, struct.pack("<I", word) * (lines * line // 4), line, word)


def write_code_object(
    target: Target,
    kernels: list[BuiltKernel],
    data: Data,
    metadata: Metadata,
    version: int,
    witness: Callable[[int], bytes] | None = None,
) -> bytes:
    """`witness` is given the address of the data, and changes nothing that is loaded."""
    elf = new_object(target, version=version)
    text = Section(".text", flags=E.SHF_ALLOC | E.SHF_EXECINSTR)
    sections = {
        ".rodata": Section(".rodata", flags=E.SHF_ALLOC),
        ".data": Section(".data", flags=E.SHF_ALLOC | E.SHF_WRITE),
        ".bss": Section(".bss", E.SHT_NOBITS, E.SHF_ALLOC | E.SHF_WRITE),
    }
    entries = [_add_kernel(elf, text, sections[".rodata"], built, target) for built in kernels]
    block = add_data(elf, sections[data_section(data)], data, zip(kernels, entries, strict=True))
    end_code(text, target)

    used = {symbol.section for symbol in elf.symbols}
    elf.sections = [note_section(metadata_note(metadata)), text]
    elf.sections += [section for section in sections.values() if section in used]
    if sum(len(section.data) + section.align for section in elf.sections) > E.MAX_IMAGE_SIZE:
        raise Error(f"the object is larger than the limit of {E.MAX_IMAGE_SIZE >> 20} MiB")
    link(elf)
    if witness:
        elf.sections.append(Section(SECTION, data=bytearray(witness(block.address))))
    return write_elf(elf)


def _add_kernel(
    elf: ElfFile, text: Section, rodata: Section, built: BuiltKernel, target: Target
) -> Symbol:
    exported = (E.STB_GLOBAL, E.STV_PROTECTED)
    start = append(text, built.code, D.ENTRY_ALIGN, S_NOP)
    entry = Symbol(built.name, text, start, len(built.code), E.STT_FUNC, *exported)
    at = append(rodata, D.pack_descriptor(built.descriptor, target), D.ALIGN)
    rodata.relocations.append(Relocation(at + D.ENTRY_OFFSET, Reloc.REL64, entry, D.ENTRY_OFFSET))
    elf.symbols += [entry, Symbol(f"{built.name}.kd", rodata, at, D.SIZE, E.STT_OBJECT, *exported)]
    return entry


def add_data(
    elf: ElfFile, section: Section, data: Data, users: Iterable[tuple[BuiltKernel, Symbol]]
) -> Symbol:
    """Call this once all code has its symbols. Returns that of the block's start."""
    block = Symbol(DATA_SYMBOL)
    if data.variables:
        block.section, block.value = section, append(section, bytes(data.content), data.align)
        elf.symbols.append(block)
    for name, (place, is_exported) in data.variables.items():
        if name.endswith(".kd"):
            raise Error(f"the variable {name!r} would be taken for a kernel descriptor")
        linkage = (E.STB_GLOBAL, E.STV_PROTECTED) if is_exported else (E.STB_LOCAL, E.STV_DEFAULT)
        start = block.value + place.start
        elf.symbols.append(Symbol(name, section, start, len(place), E.STT_OBJECT, *linkage))
    for offset, goal in data.pointers.items():
        section.relocations.append(Relocation(block.value + offset, Reloc.ABS64, block, goal))
    for built, entry in users:
        assert entry.section
        for here, low, high in built.data_references:
            # s_getpc_b64 gives the address after itself, and each literal follows its instruction.
            for kind, offset in ((Reloc.REL32_LO, low), (Reloc.REL32_HI, high)):
                place_of_literal = entry.value + offset + 4
                relocation = Relocation(place_of_literal, kind, block, offset - here)
                entry.section.relocations.append(relocation)
    for name, count in Counter(symbol.name for symbol in elf.symbols).items():
        if count > 1 or not name or "\0" in name:
            raise Error(f"the name {name!r} cannot be a symbol, or is that of two things")
    return block
