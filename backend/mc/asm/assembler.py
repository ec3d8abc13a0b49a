"""Assembles text: settles the target, then carries out one statement after another."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from waveproof.backend.mc import linker
from waveproof.backend.mc.asm.assembly import Assembly, Fixup, blaming
from waveproof.backend.mc.asm.directives import find_directive
from waveproof.backend.mc.asm.instructions import parse_instruction
from waveproof.backend.mc.asm.kernels import (
    READING_DIRECTIVES,
    SYSTEMS,
    TARGET_DIRECTIVES,
    TARGET_ID,
)
from waveproof.backend.mc.asm.preprocessor import Preprocessor
from waveproof.backend.mc.asm.source import Cursor, Line, read_lines
from waveproof.backend.mc.writer import new_object
from waveproof.specs.errors import Error
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.isa.chips import CHIPS, Target, asked_features, with_target_id
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf_writer import write_elf
from waveproof.specs.objects.machines import NAMES

_STATED_TARGET = re.compile(r'\s*\.(?:amdgcn_target|amd_amdgpu_isa)\s*"([^"]*)"')
_STATED_WAVE64 = re.compile(
    r"\s*(\.amdhsa_wavefront_size32\s+0|\.set\s+\.Lwavefront_size\s*,\s*64)\s*"
)


class Assembled(NamedTuple):
    """An assembled object. `lines` has each instruction's source, by its section and offset."""

    binary: bytes
    lines: Mapping[tuple[str, int], Line]
    included: Sequence[Path]


def assemble_with_lines(
    text: str,
    *,
    mcpu: str | None = None,
    mtriple: str | None = None,
    mattr: str | None = None,
    link: bool = False,
    include_dirs: Sequence[Path] = (),
    filename: str = "<input>",
    check_bus: bool = True,
    symbols: Mapping[str, int] = {},
) -> Assembled:
    """What is not given is taken from the text. `check_bus` is as for `encode`.

    `symbols` are defined before the first line.
    """
    lines = read_lines(text, filename)
    target, os_abi = _settle_target(lines, mcpu, mtriple, mattr)
    assembly = Assembly(target, new_object(target, os_abi), check_bus)
    for name, value in symbols.items():
        assembly.scope.assign(name, value, Line("--defsym", 1, name, name))
    included = _run(assembly, lines, include_dirs)
    elf = assembly.finish()
    if link:
        linker.link(elf)
    return Assembled(write_elf(elf), assembly.lines, included)


def assemble_code(text: str, target: Target, filename: str = "<input>") -> bytes:
    """The bytes of a snippet that stands alone: it may have labels, and needs no relocation."""
    assembly = Assembly(target, new_object(target))
    code = assembly.section
    _run(assembly, read_lines(text, filename), None)
    if any(
        section.relocations or (section.data and section is not code)
        for section in assembly.finish().sections
    ):
        raise Error(
            f"{filename}: this code may not refer to outside symbols or fill other sections"
        )
    return bytes(code.data)


def parse_instructions(text: str, target: Target, filename: str = "<input>") -> list[Instruction]:
    """The instructions of such a snippet, as the decoder returns them."""
    code, found, offset = assemble_code(text, target, filename), [], 0
    while offset < len(code):
        found.append(decode(code, offset, target))
        offset += found[-1].size
    return found


def _settle_target(
    lines: list[Line], mcpu: str | None, mtriple: str | None, mattr: str | None
) -> tuple[Target, int]:
    stated = next((found[1] for line in lines if (found := _STATED_TARGET.match(line.code))), "")
    named = TARGET_ID.fullmatch(stated)
    mcpu = mcpu or (named[3] if named else None)
    if mcpu is None:
        raise Error("the assembly names no chip: choose one with --mcpu")
    mcpu, mattr = with_target_id(mcpu, mattr or "")
    if mcpu in NAMES - CHIPS.keys():
        raise Error(f"cannot assemble for {mcpu}: it is a chip that is not supported")
    if mcpu not in CHIPS:
        raise Error(f"cannot assemble for '{mcpu}': the chips are {', '.join(CHIPS)}")
    parts = (mtriple or (stated if named else "amdgcn-amd-amdhsa")).split("-")
    if parts[0] != "amdgcn":
        raise Error(f"the triple is {mtriple}, but {mcpu} needs amdgcn")
    chip = CHIPS[mcpu]
    wave_size = 64 if any(_STATED_WAVE64.fullmatch(line.code) for line in lines) else chip.wave_size
    return Target(chip, wave_size).with_features(asked_features(mattr)), next(
        (SYSTEMS[part] for part in parts if part in SYSTEMS), E.OSABI_NONE
    )


def _run(assembly: Assembly, lines: list[Line], folders: Sequence[Path] | None) -> Sequence[Path]:
    """Assemble the lines, and return the files that they included."""
    source = Preprocessor(lines, assembly.scope, folders)
    for line in source.lines():
        if line.code and not line.code.isspace():
            cursor = Cursor(line)
            while cursor.token:
                with blaming(line, cursor.column):
                    _statement(assembly, source, cursor)
    return source.included


def _statement(assembly: Assembly, source: Preprocessor, cursor: Cursor) -> None:
    """A label, or the rest of the line."""
    column, is_numbered = cursor.column, cursor.token.isdecimal() and cursor.peek() == ":"
    word = cursor.take() if is_numbered else cursor.name()
    directive = word.lower()
    if cursor.accept(":"):
        assembly.scope.define_label(word)
        return
    if cursor.accept("="):
        assembly.scope.assign(word, assembly.scope.parse(cursor), cursor.line)
    elif source.handle(word, cursor):
        pass
    elif not word.startswith("."):
        _instruction(assembly, cursor, word, column)
    elif directive in READING_DIRECTIVES:
        READING_DIRECTIVES[directive](assembly, cursor, source)
    elif carry_out := TARGET_DIRECTIVES.get(directive) or find_directive(directive):
        carry_out(assembly, cursor)
    else:
        raise Error(f"unknown or misplaced directive '{word[:60]}'")
    cursor.end()


def _instruction(assembly: Assembly, cursor: Cursor, word: str, column: int) -> None:
    data, unknown = parse_instruction(assembly, cursor, word, column)
    section, offset = assembly.section, len(assembly.section.data)
    assembly.lines[section.name, offset] = cursor.line
    assembly.emit(data)
    if unknown:
        use, expression, column = unknown
        place = (offset, 2) if use == "branch" else (offset + len(data) - 4, 4)
        assembly.fix(Fixup(section, *place, use, expression), cursor.line, column)
