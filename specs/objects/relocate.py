"""Resolves the relocations of one object, once its sections have addresses."""

from waveproof.specs.errors import Error
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf import ElfFile, Reloc, Relocation, Section, Symbol

THROUGH_GOT = {
    Reloc.GOTPCREL: Reloc.REL32,
    Reloc.GOTPCREL32_LO: Reloc.REL32_LO,
    Reloc.GOTPCREL32_HI: Reloc.REL32_HI,
}
# Whether the value counts from the place, how many low bits are dropped, and the bytes stored.
_FIELDS = {
    Reloc.ABS32_LO: (False, 0, 4),
    Reloc.ABS32_HI: (False, 32, 4),
    Reloc.ABS32: (False, 0, 4),
    Reloc.ABS64: (False, 0, 8),
    Reloc.REL32: (True, 0, 4),
    Reloc.REL32_LO: (True, 0, 4),
    Reloc.REL32_HI: (True, 32, 4),
    Reloc.REL64: (True, 0, 8),
    Reloc.REL16: (True, 2, 2),
}


def add_offset_table(elf: ElfFile) -> None:
    """Give each symbol that is reached through the global offset table its entry there."""
    table = Section(".got", flags=E.SHF_ALLOC | E.SHF_WRITE, align=8)
    entries: dict[Symbol | None, Symbol] = {}
    for section in elf.sections:
        for index, (offset, kind, symbol, addend) in enumerate(section.relocations):
            if kind not in THROUGH_GOT:
                continue
            if symbol not in entries:
                entries[symbol] = Symbol("", table, len(table.data))
                table.relocations.append(Relocation(len(table.data), Reloc.ABS64, symbol))
                table.data += bytes(8)
            direct = Relocation(offset, THROUGH_GOT[kind], entries[symbol], addend)
            section.relocations[index] = direct
    if entries:
        elf.sections.append(table)


def left_to_loader(section: Section, relocation: Relocation) -> bool:
    """Whether this is a pointer, whose value depends on where the object is loaded."""
    _, kind, symbol, _ = relocation
    moves = symbol is not None and not symbol.absolute
    return moves and kind == Reloc.ABS64 and bool(section.flags & E.SHF_ALLOC)


def resolve(section: Section) -> None:
    """Patch the section's data. The relocations that remain are the loader's."""
    remaining = []
    for relocation in section.relocations:
        offset, kind, symbol, addend = relocation
        if kind == Reloc.NONE:
            continue
        if kind not in _FIELDS or offset + _FIELDS[kind][2] > len(section.data):
            raise Error(f"bad relocation {kind.name} at {section.name}+{offset:#x}")
        if not left_to_loader(section, relocation):
            _patch(section, relocation)
        elif symbol and symbol.is_defined:
            remaining.append(Relocation(offset, Reloc.RELATIVE64, None, symbol.address + addend))
        else:
            remaining.append(relocation)
    section.relocations = remaining


def _patch(section: Section, relocation: Relocation) -> None:
    offset, kind, symbol, value = relocation
    is_relative, shift, size = _FIELDS[kind]
    where = f"{section.name}+{offset:#x}"
    if symbol:
        if not symbol.is_defined:
            raise Error(f"undefined symbol '{symbol.name}' at {where}")
        if is_relative == symbol.absolute and section.flags & E.SHF_ALLOC:
            raise Error(f"{kind.name} of '{symbol.name}' at {where} depends on the load address")
        value += symbol.address
    if is_relative:
        value -= section.address + offset
    value >>= shift
    if kind == Reloc.REL16:
        value -= 1  # a branch counts from the next instruction
        if not -0x8000 <= value < 0x8000:
            raise Error(f"the branch at {where} does not reach its target")
    section.data[offset : offset + size] = (value % (1 << 8 * size)).to_bytes(size, "little")
