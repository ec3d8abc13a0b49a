"""An object as text that assembles to the same code, data, symbols and metadata."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from waveproof.backend.mc import listing
from waveproof.backend.mc.asm import directives, kernels, unlink
from waveproof.backend.mc.asm.assembler import assemble_code
from waveproof.backend.mc.asm.excerpt import COMMENT_COLUMN
from waveproof.backend.mc.asm.expressions import SPECIFIERS
from waveproof.backend.mc.asm.operands import is_register_name
from waveproof.backend.mc.metadata_text import show_metadata
from waveproof.backend.mc.pal_text import WAVE64_DIRECTIVE, pal_directives
from waveproof.specs import witness
from waveproof.specs.errors import Error
from waveproof.specs.gcn.abi import descriptor as D
from waveproof.specs.gcn.abi.pal_stages import Pipeline, wave_size_of
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.encoding.formats import S_CODE_END, S_NOP
from waveproof.specs.gcn.encoding.remembering import ByEncoding
from waveproof.specs.gcn.encoding.syntax import show
from waveproof.specs.gcn.isa.chips import Chip, Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Constant, Instruction
from waveproof.specs.gcn.isa.opcodes import opcode_of
from waveproof.specs.gcn.timing.footprint import immediate
from waveproof.specs.objects import elf as E
from waveproof.specs.objects import metadata as M
from waveproof.specs.objects.elf import ElfFile, Reloc, Relocation, Section, Symbol
from waveproof.specs.objects.elf_reader import read_elf
from waveproof.specs.objects.reader import chip_of, version_of

_SPECIFIER_TEXT = {kind: f"@{text}" for text, kind in SPECIFIERS.items()}
_WIDE = (Reloc.ABS64, Reloc.REL64)
# How far an addend usually lies past the thing that is meant.
_USUAL_BIAS = {Reloc.REL32_LO: 4, Reloc.REL32_HI: 12, Reloc.REL64: D.ENTRY_OFFSET}
_PADDING = (S_NOP.to_bytes(4, "little"), S_CODE_END.to_bytes(4, "little"))
_SHORTEST_FILL = 4


_Fragment = tuple[int, str]  # so many bytes of a section, as text


class _Shown(NamedTuple):
    """An encoding, with its line up to the comment. `instruction` has no true address."""

    instruction: Instruction
    size: int
    text: str
    is_branch: bool
    is_padding: bool


@cache
def _texts(target: Target) -> ByEncoding[_Shown]:
    def shown(instruction: Instruction, data: bytes) -> _Shown:
        text, slots = show(instruction, target), opcode_of(instruction, target).operands
        if not _assembles_back(instruction, text, data, target):
            text = f"{_words(data)} ; {text}"
        is_branch = bool(slots) and slots[-1].field == "target"
        line = f"\t{text:<{COMMENT_COLUMN}}"
        return _Shown(instruction, len(data), line, is_branch, data in _PADDING)

    return ByEncoding(target, shown, whole_literals=True)


def _assembles_back(instruction: Instruction, text: str, data: bytes, target: Target) -> bool:
    """Some literals, redundant encodings and unused fields have no text of their own."""
    halves = (instruction, instruction.second or instruction)
    has_literal = any(isinstance(o, Constant) and o.literal for h in halves for o in h.operands)
    try:
        if has_literal or instruction.form == "sdwa":
            return assemble_code(text, target) == data
        return encode(instruction, target) == data
    except Error:
        return False


def disassemble(binary: bytes, mcpu: str | None = None) -> str:
    """Takes a relocatable or a shared object. The witness is left out: edits would outdate it."""
    elf = read_elf(binary)
    return "".join(_Listing(elf, chip_of(elf, mcpu)).parts())


def _quoted(name: str) -> str:
    return f'"{name}"' if is_register_name(name) else listing.label(name)


def _with_addend(text: str, addend: int) -> str:
    return f"{text}{addend:+}" if addend else text


def _reverse(table: dict[str, int], value: int) -> str | None:
    return next((name for name, each in table.items() if each == value), None)


def _linkage(name: str, symbol: Symbol, stated: Symbol | None = None) -> str:
    """The directives for a symbol's binding and visibility, where they differ from `stated`."""
    before = stated or Symbol("")
    changes = (
        symbol.binding != before.binding and _reverse(directives.BINDINGS, symbol.binding),
        symbol.visibility != before.visibility
        and _reverse(directives.VISIBILITIES, symbol.visibility),
    )
    return "".join(f"\t{directive} {name}\n" for directive in changes if directive)


def _wave_size(elf: ElfFile, chip: Chip) -> int:
    for symbol in filter(unlink.is_descriptor, elf.symbols):
        assert symbol.section
        try:
            return D.unpack_descriptor(bytes(symbol.section.data[symbol.value :][: D.SIZE]), chip)[
                1
            ].wave_size
        except Error:
            continue
    if elf.os_abi == E.OSABI_PAL and (metadata := M.find_metadata(elf)):
        names = [symbol.name for symbol in elf.symbols if symbol.kind == E.STT_FUNC]
        return max(wave_size_of(name, elf, Pipeline(metadata), chip) for name in names or [""])
    return chip.wave_size


class _Listing:
    def __init__(self, elf: ElfFile, chip: Chip) -> None:
        self.elf = elf
        self.target = Target(chip, _wave_size(elf, chip))
        self.version = version_of(elf)
        self.notes = self._note_directives()
        self.sections = [
            section
            for section in elf.sections
            if section.name != witness.SECTION and not (self.notes and section.kind == E.SHT_NOTE)
        ]
        self.names: dict[Symbol, str] = {}
        self.labels: dict[Section, dict[int, list[str]]] = {
            s: defaultdict(list) for s in self.sections
        }
        self.ends: dict[Section, dict[int, list[str]]] = {
            s: defaultdict(list) for s in self.sections
        }
        self.pieces: dict[Section, dict[int, _Fragment]] = {s: {} for s in self.sections}
        self.described: dict[Symbol, Symbol] = {}  # the descriptors shown as blocks, by their code
        self._name_symbols()
        self.code = {s: self._decode(s) for s in self.sections if s.flags & E.SHF_EXECINSTR}
        if elf.segments:
            unlink.unlink_data(elf)
            for section in self.code:
                unlink.unlink_code(elf, section, self._addressing(section))
        for section in self.sections:
            self._fill(section)

    def _name_symbols(self) -> None:
        """A linked object may have several local symbols of one name."""
        taken: set[str] = set()
        for symbol in sorted(self.elf.symbols, key=lambda each: each.binding == E.STB_LOCAL):
            section = symbol.section
            is_inside = section is None or (
                section in self.labels and 0 <= symbol.value <= len(section.data)
            )
            if (
                symbol.name in ("", "_DYNAMIC")
                or symbol.kind in (E.STT_SECTION, E.STT_FILE)
                or not is_inside
            ):
                continue
            name = symbol.name
            while name in taken:
                name = f"{name}.{len(taken)}"
            taken.add(name)
            self.names[symbol] = text = _quoted(name)
            if section:
                self.labels[section][symbol.value].append(text)

    def _decode(self, section: Section) -> dict[int, _Shown]:
        """By offset. No instruction runs across a symbol."""
        data, found, texts = bytes(section.data), {}, _texts(self.target)
        bounds = sorted({0, len(data), *self.labels[section]})
        for offset, stop in pairwise(bounds):
            offset = E.round_up(offset, 4)
            while offset + 4 <= stop:
                try:
                    shown = texts.at(data, offset)
                except Error:
                    offset += 4
                    continue
                if offset + shown.size <= stop:
                    found[offset] = shown
                    offset += shown.size - 4
                offset += 4
        return found

    def _addressing(self, section: Section) -> list[Instruction]:
        """Each `s_getpc_b64` and the instructions just after it, at their offsets."""
        found, left = [], 0
        for offset, shown in self.code[section].items():
            if shown.instruction.name == "s_getpc_b64":
                left = unlink.WINDOW + 1
            if left:
                found.append(replace(shown.instruction, address=offset))
                left -= 1
        return found

    def _label(self, section: Section, offset: int) -> tuple[str, int]:
        """A local label at `offset`, or as near as the section allows, and the rest of the way."""
        at = min(max(offset, 0), len(section.data))
        name = f".L{self.sections.index(section)}_{at:x}"
        if name not in self.labels[section][at]:
            self.labels[section][at].append(name)
        return name, offset - at

    def _reference(self, relocation: Relocation, specifier: str) -> str:
        _, kind, symbol, addend = relocation
        if symbol in self.names:
            return _with_addend(self.names[symbol] + specifier, addend)
        if symbol is None or symbol.section not in self.labels:
            raise Error(f"cannot show the relocation {kind.name} at {relocation.offset:#x}")
        bias = _USUAL_BIAS.get(kind, 0)
        name, rest = self._label(symbol.section, symbol.value + addend - bias)
        return _with_addend(name + specifier, rest + bias)

    def _fill(self, section: Section) -> None:
        """Gives text to descriptors, instructions and relocations. What is left is plain data."""
        pieces = self.pieces[section]
        pending = {each.offset: each for each in section.relocations if each.kind != Reloc.NONE}
        for symbol in self.names:
            if symbol.section is section and unlink.is_descriptor(symbol):
                self._descriptor(symbol, section, pending)
        if section in self.code:
            self._instructions(section, pending)
        for offset, relocation in pending.items():
            is_plain = relocation.kind in (Reloc.ABS32, Reloc.ABS64, Reloc.REL32, Reloc.REL64)
            if not is_plain and relocation.kind not in _SPECIFIER_TEXT:
                raise Error(f"cannot show the relocation {relocation.kind.name} at {offset:#x}")
            text = self._reference(relocation, "" if is_plain else _SPECIFIER_TEXT[relocation.kind])
            text += "-." if relocation.kind in (Reloc.REL32, Reloc.REL64) else ""
            pieces[offset] = (
                (8, f"\t.quad {text}\n") if relocation.kind in _WIDE else (4, f"\t.long {text}\n")
            )

    def _descriptor(self, symbol: Symbol, section: Section, pending: dict[int, Relocation]) -> None:
        """As a block if that gives the same bytes."""
        name, start = symbol.name.removesuffix(".kd"), symbol.value
        code = next((each for each in self.names if each.name == name), None)
        entry = pending.get(start + D.ENTRY_OFFSET)
        if self.elf.os_abi != E.OSABI_HSA or not (
            code and entry and entry.symbol and entry.kind == Reloc.REL64
        ):
            return
        data = bytearray(section.data[start : start + D.SIZE])
        data[D.ENTRY_OFFSET : D.ENTRY_OFFSET + 8] = bytes(8)
        try:
            descriptor, target, _ = D.unpack_descriptor(bytes(data), self.target.chip)
        except Error:
            return
        entered = (entry.symbol.section, entry.symbol.value + entry.addend - D.ENTRY_OFFSET)
        is_exact = D.pack_descriptor(descriptor, target) == data and target == self.target
        counts_xnack = ":xnack-" not in self._target_id() or self.target.has(
            Feature.ARCHITECTED_SCRATCH
        )
        if entered == (code.section, code.value) and is_exact and counts_xnack:
            block = D.descriptor_directives(self.names[code], descriptor, target, self.version)
            self.described[code] = symbol
            self.pieces[section][start] = (D.SIZE, block + _linkage(self.names[code], code, symbol))
            self.labels[section][start].remove(self.names[symbol])
            del pending[entry.offset]

    def _instructions(self, section: Section, pending: dict[int, Relocation]) -> None:
        literals = self._distances(section, pending)
        pieces, base = self.pieces[section], section.address
        touched = {offset & ~3 for offset in (*pending, *literals)}
        for start, (instruction, size, text, is_branch, is_padding) in self.code[section].items():
            label = self._branch_label(section, start, instruction) if is_branch else None
            if touched and not touched.isdisjoint(range(start, start + size, 4)):
                label = literals.get(start + size - 4) or label
                if inside := [pending[at] for at in range(start, start + size) if at in pending]:
                    label = self._relocated_operand(replace(instruction, address=start), inside)
                    if label is None:
                        continue
                    del pending[inside[0].offset]
            if label:
                text = f"\t{show(instruction, self.target, label):<{COMMENT_COLUMN}}"
            if label or not is_padding:
                pieces[start] = (size, f"{text} ; {base + start:#x}\n")

    def _distances(self, section: Section, pending: dict[int, Relocation]) -> dict[int, str]:
        """The literals of long branches and calls within the section, by offset."""
        found: dict[int, str] = {}
        for pc, low, high, distance in unlink.relative_addresses(self._addressing(section)):
            if (
                low not in pending
                and high not in pending
                and 0 <= pc + distance < len(section.data)
            ):
                goal = _with_addend(*self._label(section, pc + distance))
                way = f"({goal}-{self._label(section, pc)[0]})"
                found |= {low: f"{way}&0xffffffff", high: f"{way}>>32"}
        return found

    def _branch_label(self, section: Section, start: int, branch: Instruction) -> str | None:
        offset = start + 4 + 4 * immediate(branch)
        return self._label(section, offset)[0] if offset in self.code[section] else None

    def _relocated_operand(self, instruction: Instruction, inside: list[Relocation]) -> str | None:
        """None if the instruction has to be shown as data around its relocation."""
        relocation, slots = inside[0], opcode_of(instruction, self.target).operands
        place = relocation.offset - instruction.address
        if len(inside) > 1:
            return None
        if relocation.kind == Reloc.REL16 and place == 0 and slots and slots[-1].field == "target":
            return self._reference(relocation, "")
        literals = sum(isinstance(each, Constant) and each.literal for each in instruction.operands)
        has_text = relocation.kind in _SPECIFIER_TEXT and relocation.kind not in _WIDE
        is_plain = not instruction.second and not {"neg", "abs"} & set(instruction.modifiers)
        if (
            literals == 1
            and place == instruction.size - 4
            and is_plain
            and (has_text or relocation.kind == Reloc.REL32)
        ):
            return self._reference(relocation, _SPECIFIER_TEXT.get(relocation.kind, ""))
        return None

    def _note_directives(self) -> str:
        """Empty if there is no note, or one that no directive writes."""
        notes = list(E.notes(self.elf))
        text = "".join(
            f'\t.amd_amdgpu_isa "{self._target_id()}"\n'
            for note in notes
            if (note.owner, note.kind) == kernels.ISA_NOTE
        )
        known = {
            E.OSABI_HSA: [M.MESSAGEPACK_NOTE],
            E.OSABI_PAL: [M.MESSAGEPACK_NOTE, M.LEGACY_PAL_NOTE],
        }
        if any(
            note[:2] not in (kernels.ISA_NOTE, *known.get(self.elf.os_abi, ())) for note in notes
        ):
            return ""
        if self.elf.os_abi == E.OSABI_HSA and (metadata := M.find_metadata(self.elf)):
            return f"{text}\t.amdgpu_metadata\n{show_metadata(metadata)}\t.end_amdgpu_metadata\n"
        return text + pal_directives(self.elf)

    def _target_id(self) -> str:
        system = _reverse(kernels.SYSTEMS, self.elf.os_abi) or "unknown"
        return M.target_id(self.target.with_features(self.elf.settings), system)

    def parts(self) -> Iterator[str]:
        if self.target.wave_size != self.target.chip.wave_size:
            yield "; llvm-mc needs -mattr=+wavefrontsize64\n"
            yield WAVE64_DIRECTIVE * (self.elf.os_abi == E.OSABI_PAL)
        yield f'\t.amdgcn_target "{self._target_id()}"\n'
        if self.version:
            yield f"\t.amdhsa_code_object_version {self.version}\n"
        for symbol, name in self.names.items():
            yield from self._symbol(symbol, name)
        for section in self.sections:
            yield from self._section(section)
        yield f"\n{self.notes}" if self.notes else ""

    def _symbol(self, symbol: Symbol, name: str) -> Iterator[str]:
        section, end = symbol.section, symbol.value + symbol.size
        if symbol in self.described.values():
            return  # its block says all
        # A block copies these two from the code to the descriptor.
        yield _linkage(name, self.described.get(symbol, symbol))
        if symbol.kind == E.STT_HSA_KERNEL:
            yield f"\t.amdgpu_hsa_kernel {name}\n"
        elif symbol.kind and (kind := _reverse(directives.SYMBOL_KINDS, symbol.kind)):
            yield f"\t.type {name},@{kind}\n"
        if symbol.absolute:
            yield f"\t.set {name}, {symbol.value}\n"
        if section and symbol.kind == E.STT_FUNC and symbol.size and end <= len(section.data):
            self.ends[section][end].append(name)
        elif symbol.size:
            yield f"\t.size {name}, {symbol.size}\n"

    def _section(self, section: Section) -> Iterator[str]:
        flags = "".join(
            letter for letter, flag in directives.SECTION_FLAGS.items() if section.flags & flag
        )
        kind = _reverse(directives.SECTION_KINDS, section.kind) or "progbits"
        entry_size = f",{section.entry_size}" if section.flags & E.SHF_MERGE else ""
        name = (
            section.name
            if re.fullmatch(r"[\w.]+", section.name, re.ASCII)
            else _quoted(section.name)
        )
        yield f'\n\t.section {name},"{flags}",@{kind}{entry_size}\n'
        yield f"\t.p2align {section.align.bit_length() - 1}\n" if section.align > 1 else ""
        labels, ends, pieces = self.labels[section], self.ends[section], self.pieces[section]
        entries = {s.value for s in self.names if s.section is section and s.kind == E.STT_FUNC}
        position, marked = 0, {*labels, *ends, len(section.data)}
        for offset in sorted({*marked, *pieces}):
            if offset < position:
                if offset in pieces:
                    raise Error(f"relocations overlap at {section.name}+{offset:#x}")
                inside = _with_addend(".", offset - position)
                yield from (f"\t.set {label}, {inside}\n" for label in labels[offset])
                yield from (
                    f"\t.size {function}, {inside}-{function}\n" for function in ends[offset]
                )
                continue
            if offset == position and offset not in marked:
                size, text = pieces[offset]
                yield text
                position += size
                continue
            yield self._plain(section, position, offset)
            yield from (f"\t.size {function}, .-{function}\n" for function in ends[offset])
            if (
                offset in entries
                and offset
                and offset % D.ENTRY_ALIGN == 0
                and section.align >= D.ENTRY_ALIGN
            ):
                # So that it stays aligned when the code before it is edited.
                yield f"\n\t.p2align {D.ENTRY_ALIGN.bit_length() - 1}\n"
            yield from (f"{label}:\n" for label in labels[offset])
            size, text = pieces.get(offset, (0, ""))
            yield text
            position = offset + size

    def _plain(self, section: Section, start: int, stop: int) -> str:
        """Bytes that are no piece: data, and in code also padding and what does not decode."""
        data = bytes(section.data[start:stop])
        if section not in self.code or start % 4:
            return listing.data_directives(data)
        whole, text = len(data) - len(data) % 4, ""
        for run in re.finditer(rb"(.{4})\1*", data[:whole], re.DOTALL):
            word, count = run[1], len(run[0]) // 4
            if count >= _SHORTEST_FILL:
                text += f"\t.fill {count}, 4, {int.from_bytes(word, 'little'):#010x}\n"
            elif word == _PADDING[0]:
                for offset in range(start + run.start(), start + run.end(), 4):
                    text += f"\t{'s_nop 0':<{COMMENT_COLUMN}} ; {section.address + offset:#x}\n"
            else:
                text += f"\t{_words(word)}\n" * count
        return text + listing.data_directives(data[whole:])


def _words(data: bytes) -> str:
    words = (int.from_bytes(data[at : at + 4], "little") for at in range(0, len(data), 4))
    return ".long " + ", ".join(f"{word:#010x}" for word in words)
