"""The directives around a kernel's instructions, so that an assembler builds the same object.

A listing is `header`, then for each kernel `kernel_start`, its instructions and
`kernel_directives`, and last `variable_directives` and `metadata_directives`.
"""

import re

from waveproof.backend.mc import writer
from waveproof.specs.errors import Error
from waveproof.specs.gcn.abi import descriptor as D
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.objects.metadata import Metadata, target_id
from waveproof.specs.objects.model import BuiltKernel, Data

_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_.$]*")
_SECTION_FLAGS = {".rodata": '"a",@progbits', ".data": '"aw",@progbits', ".bss": '"aw",@nobits'}
_BYTES_A_LINE = 16


def label(name: str) -> str:
    """`name` as assembly spells it."""
    if not name.isprintable():
        raise Error(f"the name {name!r} cannot be written in assembly")
    if _BARE.fullmatch(name):
        return name
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _log2(align: int) -> int:
    return align.bit_length() - 1


def header(target: Target, version: int) -> str:
    return f'\t.amdgcn_target "{target_id(target)}"\n\t.amdhsa_code_object_version {version}\n'


def kernel_start(kernel: str) -> str:
    return function_start(kernel, f"\t.protected {label(kernel)}\n")


def function_start(function: str, visibility: str = "") -> str:
    name = label(function)
    return (
        f"\n\t.text\n{visibility}\t.globl {name}\n"
        f"\t.p2align {_log2(D.ENTRY_ALIGN)}\n\t.type {name},@function\n{name}:\n"
    )


def kernel_directives(target: Target, built: BuiltKernel, version: int = 6) -> str:
    """What follows the last instruction: the kernel's size and its descriptor."""
    name = label(built.name)
    text = f"\t.size {name}, .-{name}\n\n{_section('.rodata', D.ALIGN)}"
    return text + D.descriptor_directives(name, built.descriptor, target, version)


def variable_directives(data: Data) -> str:
    if not data.variables:
        return ""
    parts, end = [f"\n{_section(writer.data_section(data), data.align)}{writer.DATA_SYMBOL}:\n"], 0
    for symbol, (place, is_exported) in data.variables.items():
        name = label(symbol)
        parts.append(data_directives(bytes(place.start - end)))
        parts += [f"\t.protected {name}\n\t.globl {name}\n"] * is_exported
        parts.append(f"\t.type {name},@object\n{name}:\n")
        end = place.start
        for offset in sorted(at for at in data.pointers if at in place):
            parts.append(data_directives(bytes(data.content[end:offset])))
            parts.append(f"\t.quad {writer.DATA_SYMBOL}{data.pointers[offset]:+}\n")
            end = offset + 8
        parts.append(data_directives(bytes(data.content[end : place.stop])))
        parts.append(f"\t.size {name}, {len(place)}\n")
        end = place.stop
    return "".join(parts)


def _section(name: str, align: int) -> str:
    return f"\t.section {name},{_SECTION_FLAGS[name]}\n\t.p2align {_log2(align)}, 0\n"


def data_directives(data: bytes) -> str:
    stated = data.rstrip(b"\0")
    rows = (stated[at : at + _BYTES_A_LINE] for at in range(0, len(stated), _BYTES_A_LINE))
    text = "".join(f"\t.byte 0x{row.hex(' ').replace(' ', ', 0x')}\n" for row in rows)
    return text + (f"\t.zero {len(data) - len(stated)}\n" if len(data) > len(stated) else "")


def code_end_directives(target: Target) -> str:
    if (padding := writer.code_padding(target)) is None:
        return ""
    word, line, lines = padding
    count = lines * line // 4
    return f"\n\t.text\n\t.p2alignl {_log2(line)}, {word:#x}\n\t.fill {count}, 4, {word:#x}\n"


def metadata_directives(target: Target, metadata: Metadata) -> str:
    """The end of a listing: the padding after the code, and the note."""
    from waveproof.backend.mc.metadata_text import show_metadata  # YAML is slow to import

    text = show_metadata(metadata)
    return f"{code_end_directives(target)}\n\t.amdgpu_metadata\n{text}\t.end_amdgpu_metadata\n"
