"""Compiled shaders as a relocatable amdpal object, and as the text that assembles to it."""

from collections.abc import Callable

from waveproof.backend.mc import listing, writer
from waveproof.backend.mc.pal_text import WAVE64_DIRECTIVE, legacy_note, pal_directives
from waveproof.specs.gcn.abi import descriptor as D
from waveproof.specs.gcn.abi.pal_stages import Pipeline, wave_size_symbol
from waveproof.specs.gcn.encoding.formats import S_NOP
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf import ElfFile, Section, Symbol
from waveproof.specs.objects.elf_writer import write_elf
from waveproof.specs.objects.metadata import metadata_note, note_section, target_id
from waveproof.specs.objects.model import BuiltKernel, Data
from waveproof.specs.witness import SECTION


class PalObject:
    """A relocatable object of shaders. `pipeline` already describes the shaders."""

    def __init__(
        self, target: Target, shaders: list[BuiltKernel], data: Data, pipeline: Pipeline
    ) -> None:
        self._target, self._data = target, data
        self._elf: ElfFile = writer.new_object(target, E.OSABI_PAL)
        self._text = Section(".text", flags=E.SHF_ALLOC | E.SHF_EXECINSTR)
        self._constants = Section(".rodata", flags=E.SHF_ALLOC)
        # Neither form of note need tell the wave size, without which the code cannot be read.
        self._untold = [
            wave_size_symbol(built.name)
            for built in shaders
            if pipeline.likely_wave_size(built.name, target.chip) != target.wave_size
        ]
        self._elf.symbols += (
            Symbol(name, value=target.wave_size, absolute=True) for name in self._untold
        )
        users = [(built, self._add(built)) for built in shaders]
        self._block = writer.add_data(self._elf, self._constants, data, users)
        writer.end_code(self._text, target)
        note = (
            legacy_note(pipeline.registers.items())
            if pipeline.is_legacy
            else metadata_note(pipeline.metadata)
        )
        constants = [self._constants] if data.variables else []
        self._elf.sections = [self._text, *constants, note_section(note, loaded=False)]

    def _add(self, built: BuiltKernel) -> Symbol:
        start = writer.append(self._text, built.code, D.ENTRY_ALIGN, S_NOP)
        entry = Symbol(built.name, self._text, start, len(built.code), E.STT_FUNC, E.STB_GLOBAL)
        self._elf.symbols.append(entry)
        return entry

    def binary(self, witness: Callable[[int], bytes] | None) -> bytes:
        """`witness` is given the address at which the reader loads the constants."""
        if witness:
            address = E.round_up(len(self._text.data), self._constants.align) + self._block.value
            self._elf.sections.append(Section(SECTION, data=bytearray(witness(address))))
        return write_elf(self._elf)

    def listing(self, shaders: list[tuple[BuiltKernel, str]]) -> str:
        """Each shader comes with the text of its instructions."""
        triple = target_id(self._target, "amdpal")
        parts = [f'\t.amdgcn_target "{triple}"\n']
        parts += [WAVE64_DIRECTIVE] * (self._target.wave_size != self._target.chip.wave_size)
        parts += (f"\t.set {listing.label(n)}, {self._target.wave_size}\n" for n in self._untold)
        for built, code in shaders:
            name = listing.label(built.name)
            parts += [listing.function_start(built.name), code, f"\t.size {name}, .-{name}\n"]
        parts.append(listing.variable_directives(self._data))
        parts += [listing.code_end_directives(self._target), "\n", pal_directives(self._elf)]
        return "".join(parts)
