"""The AMDGPU directives: the target, kernel descriptors and metadata."""

import operator
import re
from collections.abc import Callable

from waveproof.backend.mc.asm.assembly import Assembly, Fixup, blaming
from waveproof.backend.mc.asm.expressions import Evaluator, Expression, Operation, Reference
from waveproof.backend.mc.asm.preprocessor import Preprocessor
from waveproof.backend.mc.asm.source import Cursor, Line
from waveproof.backend.mc.writer import new_object
from waveproof.specs.errors import Error
from waveproof.specs.gcn.abi import descriptor as D
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.objects import elf as E
from waveproof.specs.objects import metadata as M

SYSTEMS = {"amdhsa": E.OSABI_HSA, "amdpal": E.OSABI_PAL, "mesa3d": E.OSABI_MESA3D}
ISA_NOTE = ("AMD", 11)
TARGET_ID = re.compile(r"amdgcn-([^-]*)-([^-]*)-[^-]*-([\w-]+)((?::\w+[-+])*)")

_REQUIRED = ("next_free_vgpr", "next_free_sgpr")
_XNACK_FIELD = "reserve_xnack_mask"


def _require_system(assembly: Assembly, system: str) -> None:
    if assembly.elf.os_abi != SYSTEMS[system]:
        raise Error(f"this directive needs the triple amdgcn-amd-{system}")


def _target(assembly: Assembly, cursor: Cursor) -> str:
    column, text, chip = cursor.column, cursor.text(), assembly.target.chip
    found = TARGET_ID.fullmatch(text)
    if not found:
        raise cursor.error(f'expected a target such as "{M.target_id(assembly.target)}"', column)
    if found[3] != chip.name or SYSTEMS.get(found[2], E.OSABI_NONE) != assembly.elf.os_abi:
        raise cursor.error(
            f"this target is not the one asked for, which is {chip.name} with its triple", column
        )
    for feature in found[4].split(":")[1:]:
        name = feature[:-1]
        if name not in E.EF_FEATURES or not chip.has(Feature[name.upper()]):
            raise cursor.error(f"{chip.name} has no feature {name}", column)
        assembly.target = assembly.target.with_features({name: feature[-1] == "+"})
    assembly.elf.flags = new_object(assembly.target).flags
    return text


def _version(assembly: Assembly, cursor: Cursor) -> None:
    blank = new_object(assembly.target, assembly.elf.os_abi, assembly.scope.absolute(cursor))
    assembly.elf.abi_version = blank.abi_version


def _legacy_kernel(assembly: Assembly, cursor: Cursor) -> None:
    assembly.scope.name(cursor.name()).symbol.kind = E.STT_HSA_KERNEL
    if assembly.elf.os_abi != E.OSABI_HSA:
        assembly.reset_register_counts()


def _legacy_pal(assembly: Assembly, cursor: Cursor) -> None:
    _require_system(assembly, "amdpal")
    words = [assembly.scope.absolute(cursor)]
    while cursor.accept(","):
        words.append(assembly.scope.absolute(cursor))
    if len(words) % 2:
        raise Error("expected an even number of values: each key needs its value")
    if not assembly.legacy_pal_registers:
        from waveproof.backend.mc.pal_text import legacy_note  # it imports YAML, which is slow

        assembly.at_end(
            cursor.line, lambda _: assembly.add_note(legacy_note(assembly.legacy_pal_registers))
        )
    assembly.legacy_pal_registers += zip(words[::2], words[1::2], strict=True)


def _yaml(
    source: Preprocessor, start: Line, end: str, parse: Callable[[str], M.Metadata]
) -> M.Metadata:
    """A comment sign between single quotes is part of the text."""
    lines = source.block(start, (end,))
    texts = (line.text if line.code.count("'") % 2 else line.code for line in lines)
    try:
        return parse("\n".join(text if text.strip() else "" for text in texts))
    except Error as error:
        place = re.match(r"(\d+):(\d+): (.*)", str(error), re.DOTALL)
        if not place or int(place[1]) > len(lines):
            raise Error(place[3] if place else str(error)) from None
        raise lines[int(place[1]) - 1].error(place[3], int(place[2]) - 1) from None


def _hsa_metadata(assembly: Assembly, cursor: Cursor, source: Preprocessor) -> None:
    from waveproof.backend.mc.metadata_text import parse_metadata

    _require_system(assembly, "amdhsa")
    metadata = _yaml(source, cursor.line, ".end_amdgpu_metadata", parse_metadata)
    M.kernel_entries(metadata)
    assembly.add_note(M.metadata_note(metadata))


def _pal_metadata(assembly: Assembly, cursor: Cursor, source: Preprocessor) -> None:
    from waveproof.backend.mc.pal_text import parse_pal_metadata

    _require_system(assembly, "amdpal")
    assembly.add_note(
        M.metadata_note(_yaml(source, cursor.line, ".end_amdgpu_pal_metadata", parse_pal_metadata))
    )


def _descriptor_fields(assembly: Assembly, lines: list[Line]) -> dict[str, tuple[Line, Expression]]:
    chip, given = assembly.target.chip, {}
    for line in lines:
        cursor = Cursor(line)
        if not cursor.token:
            continue
        with blaming(line):
            directive = cursor.take()
            name = directive.removeprefix(".amdhsa_")
            if name == directive or not (name in D.fields(chip) or name == _XNACK_FIELD):
                raise Error(f"the kernel descriptor of {chip.name} has no {directive}")
            if name in given:
                raise Error(f"{directive} is given twice")
            given[name] = line, assembly.scope.parse(cursor)
            cursor.end()
    for name in (*_REQUIRED, *["accum_offset"] * chip.has(Feature.UNIFIED_VGPR_FILE)):
        if name not in given:
            raise Error(f"the kernel needs .amdhsa_{name}")
    return given


def _pack_descriptor(
    assembly: Assembly, given: dict[str, tuple[Line, Expression]], evaluator: Evaluator
) -> bytes:
    target, values = assembly.target, {}
    for name, (line, expression) in given.items():
        with blaming(line):
            values[name] = evaluator.absolute(expression)
    implied = {_XNACK_FIELD: target.may_replay, "wavefront_size32": target.wave_size == 32}
    for name, expected in implied.items():
        if values.get(name, expected) != expected:
            raise given[name][0].error(f"this must be {expected:d} to agree with the target")
    values.pop(_XNACK_FIELD, None)
    try:
        return D.pack_descriptor(values, target)
    except Error as error:
        culprit = next(
            (line for name, (line, _) in given.items() if f" {name} " in str(error)), None
        )
        raise (culprit.error(str(error)) if culprit else error) from None


def _kernel(assembly: Assembly, cursor: Cursor, source: Preprocessor) -> None:
    _require_system(assembly, "amdhsa")
    scope, text = assembly.scope, cursor.name()
    given = _descriptor_fields(assembly, source.block(cursor.line, (".end_amdhsa_kernel",)))
    section, offset = assembly.section, len(assembly.section.data)
    scope.define_label(f"{text}.kd")
    code, descriptor = scope.name(text, cursor.line), scope.name(f"{text}.kd")
    descriptor.symbol.kind, descriptor.symbol.size = E.STT_OBJECT, D.SIZE
    descriptor.symbol.binding = (
        code.symbol.binding if code.is_bound or code.is_defined else E.STB_GLOBAL
    )
    descriptor.symbol.visibility = code.symbol.visibility
    # The loader must not bind the entry to another object's symbol.
    code.symbol.visibility = code.symbol.visibility or E.STV_PROTECTED
    assembly.emit(bytes(D.SIZE))

    def fill(evaluator: Evaluator) -> None:
        section.data[offset : offset + D.SIZE] = _pack_descriptor(assembly, given, evaluator)

    assembly.at_end(cursor.line, fill)
    entry = Operation(operator.sub, (Reference(code, E.Reloc.REL64), Reference(descriptor)))
    assembly.fix(Fixup(section, offset + D.ENTRY_OFFSET, 8, "data", entry), cursor.line)


def _include_bytes(assembly: Assembly, cursor: Cursor, source: Preprocessor) -> None:
    _, data = source.read_file(cursor)
    if cursor.accept(","):
        data = data[assembly.scope.absolute(cursor, range(len(data) + 1), "the offset") :]
    if cursor.accept(","):
        data = data[: assembly.scope.absolute(cursor, range(len(data) + 1), "the size")]
    assembly.emit(data)


TARGET_DIRECTIVES: dict[str, Callable[[Assembly, Cursor], object]] = {
    ".amdgcn_target": _target,
    ".amd_amdgpu_isa": lambda assembly, cursor: assembly.add_note(
        E.Note(*ISA_NOTE, _target(assembly, cursor).encode())
    ),
    ".amdhsa_code_object_version": _version,
    ".amdgpu_hsa_kernel": _legacy_kernel,
    ".amd_amdgpu_pal_metadata": _legacy_pal,
}
# These read further lines or files.
READING_DIRECTIVES: dict[str, Callable[[Assembly, Cursor, Preprocessor], None]] = {
    ".amdhsa_kernel": _kernel,
    ".amdgpu_metadata": _hsa_metadata,
    ".amdgpu_pal_metadata": _pal_metadata,
    ".incbin": _include_bytes,
}
