"""The ELF32 object that llc writes for these chips.

It has no metadata. So that the simulator need not guess how a structure is aligned, we add a local
symbol `KERNEL.argN.KIND` for each parameter, with its offset and size. Mesa ignores these.
"""

import re
import struct
from collections.abc import Sequence

from waveproof.specs import witness
from waveproof.specs.errors import Error
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf_writer import write_elf
from waveproof.specs.r600.chips import CHIPS, Chip, find_chip
from waveproof.specs.r600.program import CodeObject, MachineKernel, Parameter

CONFIG_SECTION = ".AMDGPU.config"
CODE_ALIGNMENT = 256
_RESOURCES, _SHADER_CONTROL, _LDS_WORDS = 0x288D4, 0x2880C, 0x288E8
_RECORD = struct.Struct("<6I")
_PARAMETER = re.compile(r"(.*)\.arg\d+\.(value|buffer|local)", re.DOTALL)


def config_words(kernel: MachineKernel) -> tuple[int, ...]:
    """Pairs of a hardware register and its value."""
    resources = kernel.registers | kernel.stack_entries << 8
    return _RESOURCES, resources, _SHADER_CONTROL, 0, _LDS_WORDS, -(-kernel.local_size // 4)


def write_object(
    chip: Chip, kernels: Sequence[MachineKernel], data: bytes = b"", hints: bytes | None = None
) -> bytes:
    """`data` starts `.text`, so its addresses are known to the code and need no relocation."""
    flags = E.SHF_ALLOC | E.SHF_EXECINSTR
    text = E.Section(".text", flags=flags, align=CODE_ALIGNMENT, data=bytearray(data))
    config = E.Section(CONFIG_SECTION)
    elf = E.ElfFile(chip.elf_machine, E.OSABI_NONE, sections=[text, config], bits=32)
    for kernel in kernels:
        text.data += bytes(-len(text.data) % CODE_ALIGNMENT)
        extent = len(text.data), len(kernel.code)
        elf.symbols.append(E.Symbol(kernel.name, text, *extent, E.STT_FUNC, E.STB_GLOBAL))
        for n, (kind, offset, size) in enumerate(kernel.parameters):
            name = f"{kernel.name}.arg{n}.{kind}"
            elf.symbols.append(E.Symbol(name, None, offset, size, absolute=True))
        text.data += kernel.code
        config.data += _RECORD.pack(*config_words(kernel))
    if hints is not None:
        elf.sections.append(E.Section(witness.SECTION, data=bytearray(hints)))
    return write_elf(elf)


def read_object(binary: bytes, mcpu: str | None = None) -> CodeObject:
    from waveproof.specs.objects.elf_reader import read_elf  # pyelftools is slow to import

    elf = read_elf(binary)
    chip = _chip(elf.flags & E.EF_MACHINE, mcpu)
    text, config = elf.section(".text"), elf.section(CONFIG_SECTION)
    if text is None:
        raise Error("the object has no .text section")
    image = _relocated(text)
    functions = [s for s in elf.symbols if s.kind == E.STT_FUNC and s.section is text]
    functions.sort(key=lambda symbol: symbol.value)
    records = bytes(config.data) if config else b""
    if len(records) != _RECORD.size * len(functions):
        raise Error(f"{CONFIG_SECTION} does not have one record for each function")
    kernels = {}
    for symbol, words in zip(functions, _RECORD.iter_unpack(records), strict=True):
        values = dict(zip(words[::2], words[1::2], strict=True))
        if symbol.binding == E.STB_LOCAL:
            continue
        if _RESOURCES not in values or _LDS_WORDS not in values:
            raise Error(f"{symbol.name} is not configured as a compute kernel")
        if symbol.value % CODE_ALIGNMENT or symbol.value + symbol.size > len(image):
            raise Error(f"{symbol.name} is not an aligned part of .text")
        code = image[symbol.value : symbol.value + symbol.size]
        registers, stack = values[_RESOURCES] & 0xFF, values[_RESOURCES] >> 8 & 0xFF
        local_size = 4 * values[_LDS_WORDS]
        kernels[symbol.name] = MachineKernel(symbol.name, code, registers, stack, local_size)
    for symbol in elf.symbols:
        if symbol.absolute and (found := _PARAMETER.fullmatch(symbol.name)) and found[1] in kernels:
            kernels[found[1]].parameters += (Parameter(found[2], symbol.value, symbol.size),)
    hints = elf.section(witness.SECTION)
    return CodeObject(chip, kernels, image, bytes(hints.data) if hints else None)


def _chip(machine: int, mcpu: str | None) -> Chip:
    named = next((chip for chip in CHIPS.values() if chip.elf_machine == machine), None)
    if named is None:
        raise Error(f"the object is for machine {machine:#x}, which is no known compute chip")
    if mcpu is not None and find_chip(mcpu) is not named:
        raise Error(f"the object is for {named.name}, not for {mcpu}")
    return named


def _relocated(text: E.Section) -> bytes:
    image = bytearray(text.data)
    for offset, kind, symbol, addend in text.relocations:
        if symbol is None or kind != E.Reloc.ABS32 or offset + 4 > len(image):
            raise Error(f"the relocation at {offset:#x} of .text cannot be applied")
        if symbol.section is not text:
            raise Error(f"the code refers to {symbol.name!r}, which is not in .text")
        struct.pack_into("<I", image, offset, (symbol.value + addend) & 0xFFFFFFFF)
    return bytes(image)
