"""The directives around a kernel's instructions, so that an assembler builds the same object.

A listing is `header`, then for each kernel `kernel_start`, its instructions and
`kernel_directives`, and last `metadata_directives`.
"""

import re

from waveproof.specs.gcn.chips import Target
from waveproof.specs.objects import descriptor as D
from waveproof.specs.objects import writer
from waveproof.specs.objects.metadata import hsa_metadata, target_id
from waveproof.specs.objects.model import BuiltKernel

_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_.$]*")
_SECTION_FLAGS = {".rodata": '"a",@progbits', ".data": '"aw",@progbits', ".bss": '"aw",@nobits'}
_BYTES_A_LINE = 16


def label(name: str) -> str:
    """`name` as assembly spells it."""
    if _BARE.fullmatch(name):
        return name
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def data_label(kernel: str) -> str:
    """The symbol of a kernel's globals, for use with `@rel32@lo+4` and `@rel32@hi+12`."""
    return label(writer.data_symbol(kernel))


def _log2(align: int) -> int:
    return align.bit_length() - 1


def header(target: Target, version: int) -> str:
    return f'\t.amdgcn_target "{target_id(target.chip)}"\n\t.amdhsa_code_object_version {version}\n'


def kernel_start(kernel: str) -> str:
    return function_start(kernel, f"\t.protected {label(kernel)}\n")


def function_start(function: str, visibility: str = "") -> str:
    name = label(function)
    return (
        f"\n\t.text\n{visibility}\t.globl {name}\n"
        f"\t.p2align {_log2(D.ENTRY_ALIGN)}\n\t.type {name},@function\n{name}:\n"
    )


def kernel_directives(target: Target, built: BuiltKernel, version: int = 6) -> str:
    """What follows the last instruction: the kernel's size, its descriptor and its globals."""
    name = label(built.name)
    text = f"\t.size {name}, .-{name}\n\n{_section('.rodata', D.ALIGN)}"
    text += D.descriptor_directives(name, built.descriptor, target, version)
    return text + globals_directives(built)


def globals_directives(built: BuiltKernel) -> str:
    text = ""
    if built.data or built.data_references:
        data = data_label(built.name)
        text += f"\n{_section(writer.data_section(built), built.data_align)}"
        text += f"\t.type {data},@object\n{data}:\n{data_directives(built.data)}"
        text += f"\t.size {data}, {len(built.data)}\n"
    return text


def _section(name: str, align: int) -> str:
    return f"\t.section {name},{_SECTION_FLAGS[name]}\n\t.p2align {_log2(align)}, 0\n"


def data_directives(data: bytes) -> str:
    stated = data.rstrip(b"\0")
    rows = (stated[at : at + _BYTES_A_LINE] for at in range(0, len(stated), _BYTES_A_LINE))
    text = "".join(f"\t.byte {', '.join(f'{byte:#04x}' for byte in row)}\n" for row in rows)
    return text + (f"\t.zero {len(data) - len(stated)}\n" if len(data) > len(stated) else "")


def code_end_directives(target: Target) -> str:
    line = writer.code_end_line(target)
    if not line:
        return ""
    count = writer.PREFETCHED_LINES * line // 4
    word = f"{writer.S_CODE_END:#x}"
    return f"\n\t.text\n\t.p2alignl {_log2(line)}, {word}\n\t.fill {count}, 4, {word}\n"


def metadata_directives(target: Target, kernels: list[BuiltKernel], version: int) -> str:
    """The end of a listing: the padding after the code, and the note."""
    from waveproof.specs.objects.metadata_text import show_metadata  # YAML is slow to import

    text = show_metadata(hsa_metadata(target.chip, (k.metadata for k in kernels), version))
    return f"{code_end_directives(target)}\n\t.amdgpu_metadata\n{text}\t.end_amdgpu_metadata\n"
