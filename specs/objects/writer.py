"""Writes compiled kernels as a code object that loads with no linker."""

import struct
from collections.abc import Callable

from waveproof.specs.errors import Error
from waveproof.specs.gcn.chips import Chip, Target
from waveproof.specs.objects import descriptor as D
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf import ElfFile, Reloc, Relocation, Section, Symbol
from waveproof.specs.objects.elf_writer import write_elf
from waveproof.specs.objects.linker import link
from waveproof.specs.objects.metadata import (
    ABI_VERSIONS,
    hsa_metadata,
    metadata_note,
    note_section,
)
from waveproof.specs.objects.model import BuiltKernel
from waveproof.specs.witness import SECTION

S_NOP, S_CODE_END = 0xBF800000, 0xBF9F0000
PREFETCHED_LINES = 3


def code_end_line(target: Target) -> int:
    """The instruction cache line, if the chip fetches lines past the end of the code; else 0."""
    if target.has("instruction_prefetch"):
        return 128
    return 64 if target.has("wave32") else 0


def data_symbol(kernel: str) -> str:
    return f"{kernel}.globals"


def data_section(built: BuiltKernel) -> str:
    if not built.data_writable:
        return ".rodata"
    return ".data" if any(built.data) else ".bss"


def new_object(chip: Chip, os_abi: int = E.OSABI_HSA, version: int = 6) -> ElfFile:
    """An empty relocatable object. It runs with XNACK on or off."""
    if version not in ABI_VERSIONS:
        raise Error(f"code object version {version} is not supported (4, 5 and 6 are)")
    flags = chip.elf_machine | (E.EF_XNACK_ANY if chip.has("xnack") else 0)
    flags |= E.EF_SRAMECC_ANY if chip.has("sramecc") else 0
    return ElfFile(flags, os_abi, ABI_VERSIONS[version] if os_abi == E.OSABI_HSA else 0)


def append(section: Section, data: bytes, align: int, filler: int = 0) -> int:
    """Add `data` at the next multiple of `align`, after words of `filler`. Returns its offset."""
    words, odd_bytes = divmod(-len(section.data) % align, 4)
    section.data += bytes(odd_bytes) + struct.pack("<I", filler) * words + data
    section.align = max(section.align, align)
    return len(section.data) - len(data)


def end_code(text: Section, target: Target) -> None:
    if line := code_end_line(target):
        padding = struct.pack("<I", S_CODE_END) * (PREFETCHED_LINES * line // 4)
        append(text, padding, line, S_CODE_END)


def write_code_object(
    target: Target,
    kernels: list[BuiltKernel],
    version: int,
    witness: Callable[[dict[str, int]], bytes] | None = None,
) -> bytes:
    """`witness` is given the address of each kernel's data, and changes nothing that is loaded."""
    elf = new_object(target.chip, version=version)
    text = Section(".text", flags=E.SHF_ALLOC | E.SHF_EXECINSTR)
    sections = {
        ".rodata": Section(".rodata", flags=E.SHF_ALLOC),
        ".data": Section(".data", flags=E.SHF_ALLOC | E.SHF_WRITE),
        ".bss": Section(".bss", E.SHT_NOBITS, E.SHF_ALLOC | E.SHF_WRITE),
    }
    data = {}
    for built in kernels:
        entry = _add_kernel(elf, text, sections[".rodata"], built, target)
        if built.data or built.data_references:
            data[built.name] = add_data(elf, sections[data_section(built)], built, entry)
    if len({symbol.name for symbol in elf.symbols}) < len(elf.symbols):
        raise Error("a kernel's name is also the name of another kernel's descriptor or data")
    end_code(text, target)

    metadata = hsa_metadata(target.chip, (built.metadata for built in kernels), version)
    used = {symbol.section for symbol in elf.symbols}
    elf.sections = [note_section(metadata_note(metadata)), text]
    elf.sections += [section for section in sections.values() if section in used]
    if sum(len(section.data) + section.align for section in elf.sections) > E.MAX_IMAGE_SIZE:
        raise Error(f"the object is larger than the limit of {E.MAX_IMAGE_SIZE >> 20} MiB")
    link(elf)
    if witness:
        addresses = {k.name: data[k.name].address if k.name in data else 0 for k in kernels}
        elf.sections.append(Section(SECTION, data=bytearray(witness(addresses))))
    return write_elf(elf)


def _add_kernel(
    elf: ElfFile, text: Section, rodata: Section, built: BuiltKernel, target: Target
) -> Symbol:
    if "\0" in built.name or not built.name:
        raise Error(f"the kernel name {built.name!r} cannot be a symbol")
    exported = (E.STB_GLOBAL, E.STV_PROTECTED)
    start = append(text, built.code, D.ENTRY_ALIGN, S_NOP)
    entry = Symbol(built.name, text, start, len(built.code), E.STT_FUNC, *exported)
    at = append(rodata, D.pack_descriptor(built.descriptor, target), D.ALIGN)
    rodata.relocations.append(Relocation(at + D.ENTRY_OFFSET, Reloc.REL64, entry, D.ENTRY_OFFSET))
    elf.symbols += [entry, Symbol(f"{built.name}.kd", rodata, at, D.SIZE, E.STT_OBJECT, *exported)]
    return entry


def add_data(elf: ElfFile, section: Section, built: BuiltKernel, entry: Symbol) -> Symbol:
    at = append(section, built.data, built.data_align)
    symbol = Symbol(data_symbol(built.name), section, at, len(built.data), E.STT_OBJECT)
    elf.symbols.append(symbol)
    assert entry.section
    for here, low, high in built.data_references:
        # s_getpc_b64 gives the address after itself, and each literal follows its instruction.
        for kind, offset in ((Reloc.REL32_LO, low), (Reloc.REL32_HI, high)):
            place = entry.value + offset + 4
            entry.section.relocations.append(Relocation(place, kind, symbol, offset - here))
    return symbol
