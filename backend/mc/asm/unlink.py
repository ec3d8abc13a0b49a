"""Recovers the references that linking resolved, so that a listing can be edited."""

from collections.abc import Sequence

from waveproof.specs.gcn.abi import descriptor as D
from waveproof.specs.gcn.isa.instruction import Constant, Instruction, Register
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf import ElfFile, Reloc, Relocation, Section, Symbol

WINDOW = 6  # instructions after s_getpc_b64 in which its additions are looked for


def _relocation(
    elf: ElfFile, offset: int, kind: Reloc, address: int, bias: int = 0
) -> Relocation | None:
    """To `address`, stated as an offset into its section. The end of a section belongs to it."""
    loaded = [
        section
        for section in elf.sections
        if section.flags & E.SHF_ALLOC and section.kind != E.SHT_NOTE
    ]
    for slack in (0, 1):
        for section in loaded:
            if 0 <= address - section.address < len(section.data) + slack:
                start = Symbol("", section, kind=E.STT_SECTION)
                return Relocation(offset, kind, start, address - section.address + bias)
    return None


def is_descriptor(symbol: Symbol) -> bool:
    is_whole = symbol.section is not None and 0 <= symbol.value <= len(symbol.section.data) - D.SIZE
    return is_whole and symbol.name.endswith(".kd") and symbol.size == D.SIZE


def unlink_data(elf: ElfFile) -> None:
    """Turns the loader's pointers and the descriptors' entry offsets back into relocations."""
    for section in elf.sections:
        found = (
            _relocation(elf, each.offset, Reloc.ABS64, each.addend)
            if each.kind == Reloc.RELATIVE64
            else each
            for each in section.relocations
        )
        section.relocations = [each for each in found if each]
    for symbol in filter(is_descriptor, elf.symbols):
        assert symbol.section
        offset = symbol.value + D.ENTRY_OFFSET
        distance = int.from_bytes(symbol.section.data[offset : offset + 8], "little", signed=True)
        if entry := _relocation(
            elf, offset, Reloc.REL64, symbol.address + distance, D.ENTRY_OFFSET
        ):
            symbol.section.relocations.append(entry)


def _added_literal(
    following: Sequence[Instruction], name: str, register: Register
) -> tuple[int, int] | None:
    """The offset and the value of the literal that one of these instructions adds to `register`."""
    for each in following:
        if each.name == name and each.operands[:2] == (register, register):
            literal = each.operands[2]
            if isinstance(literal, Constant) and literal.literal:
                return each.address + each.size - 4, literal.bits
    return None


def relative_addresses(instructions: Sequence[Instruction]) -> list[tuple[int, int, int, int]]:
    """Each `s_getpc_b64` with a literal added to both halves.

    Gives the program counter, the offsets of the two literals, and the signed distance.
    """
    found = []
    for index, instruction in enumerate(instructions):
        pair = instruction.operands[0] if instruction.name == "s_getpc_b64" else None
        if isinstance(pair, Register):
            following = instructions[index + 1 : index + 1 + WINDOW]
            low = _added_literal(following, "s_add_u32", Register("s", pair.first))
            high = _added_literal(following, "s_addc_u32", Register("s", pair.first + 1))
            if low and high:
                distance = ((high[1] ^ 1 << 31) - (1 << 31)) << 32 | low[1]
                found.append((instruction.address + instruction.size, low[0], high[0], distance))
    return found


def unlink_code(elf: ElfFile, section: Section, instructions: Sequence[Instruction]) -> None:
    """Turns addresses of other sections back into relocations."""
    for pc, low, high, distance in relative_addresses(instructions):
        if not 0 <= pc + distance < len(section.data):
            for offset, kind in ((low, Reloc.REL32_LO), (high, Reloc.REL32_HI)):
                if found := _relocation(
                    elf, offset, kind, section.address + pc + distance, offset - pc
                ):
                    section.relocations.append(found)
