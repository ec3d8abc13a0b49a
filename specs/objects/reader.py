"""Loads a GCN code object, shared or relocatable, as the ROCm runtime would."""

from bisect import bisect_right
from dataclasses import replace
from hashlib import sha256

from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.gcn.abi import descriptor as D
from waveproof.specs.gcn.isa.chips import CHIPS, Chip, Target
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf import ElfFile, Reloc, Relocation, Segment, Symbol
from waveproof.specs.objects.elf_reader import read_elf
from waveproof.specs.objects.machines import machine_name, split_target_id
from waveproof.specs.objects.metadata import ABI_VERSIONS, find_metadata, kernel_entries
from waveproof.specs.objects.model import CodeObject, LoadedKernel, Variable
from waveproof.specs.objects.relocate import THROUGH_GOT, add_offset_table, resolve
from waveproof.specs.witness import SECTION

_ABSOLUTE_WORDS = (Reloc.ABS32, Reloc.ABS32_LO, Reloc.ABS32_HI)
_FAR = 1 << 46  # imports lie from here to twice this, within reach of a 48-bit program counter


def chip_of(elf: ElfFile, mcpu: str | None = None) -> Chip:
    """The chip that the header names. `mcpu` must agree with it, unless it names none."""
    machine = elf.flags & E.EF_MACHINE
    named = next((chip for chip in CHIPS.values() if chip.elf_machine == machine), None)
    asked, settings = split_target_id(mcpu or "")
    if named is None and machine == 0 and asked in CHIPS:
        return CHIPS[asked]
    if named is None or elf.bits != 64:
        raise Unsupported(f"the object is for an unsupported chip ({machine_name(machine)})")
    if mcpu and asked != named.name:
        raise Error(f"the object is for {named.name}, not {mcpu}")
    for name, is_on in settings.items():
        if elf.flags >> E.EF_FEATURES[name] & 3 == E.EF_SETTINGS[not is_on]:
            raise Error(f"the object is for {named.name}:{name}{'+-'[is_on]}, not {mcpu}")
    return named


def version_of(elf: ElfFile) -> int:
    """The code object version. Only amdhsa has one, and the others give 0."""
    if elf.os_abi != E.OSABI_HSA:
        return 0
    for version, stored in ABI_VERSIONS.items():
        if stored == elf.abi_version:
            return version
    raise Unsupported(f"code object version {elf.abi_version + 2} is not supported (4 to 6 are)")


def read_code_object(
    binary: bytes, mcpu: str | None = None, may_import: bool = False
) -> CodeObject:
    """A relocatable object is loaded with its code first, so that addresses are offsets in it.

    In an object with no descriptor, each function counts as a kernel with an empty one. If it
    `may_import`, such an object may name symbols that it does not define.
    """
    elf = read_elf(binary)
    chip, version = chip_of(elf, mcpu), version_of(elf)
    if any(symbol.kind == E.STT_HSA_KERNEL for symbol in elf.symbols):
        cause = "its kernels start with an amd_kernel_code_t header, as Mesa's do"
        raise Unsupported(f"the object has an ABI that is not read: {cause}")
    open_words = _take_open_words(elf)
    imports, import_table = _place_imports(elf, binary) if may_import else ([], [])
    segments, image = _map(elf, binary) if elf.segments else place_sections(elf)
    witness = elf.section(SECTION)
    code = CodeObject(
        chip=chip,
        version=version,
        image=bytes(image),
        executable=[_extent(segment) for segment in segments if segment.flags & E.PF_X],
        writable=[_extent(segment) for segment in segments if segment.flags & E.PF_W],
        kernels={},
        metadata=find_metadata(elf),
        witness=bytes(witness.data) if witness else None,
        relocations=_pointers(elf, segments) + import_table,
        open_words=[section.address + offset for section, offset in open_words],
        variables=_variables(elf),
        imports={symbol.address: symbol.name for symbol in imports},
    )
    if any(variable.place.stop > len(image) for variable in code.variables.values()):
        raise Error("damaged ELF file: a variable lies outside what is loaded")
    code.kernels = _kernels(elf, code) or _functions(elf, code)
    if open_words and not all(kernel.is_shader for kernel in code.kernels.values()):
        raise Unsupported("only a shader with a PAL note may have an absolute address in its code")
    return code


def _place_imports(elf: ElfFile, binary: bytes) -> tuple[list[Symbol], list[tuple[int, int]]]:
    """The undefined symbols, and the place and content of their entries in the offset table.

    A linker may put them anywhere. Their places are drawn from the object's hash, so that the code
    reaches one only by naming it, and not at some distance from anything else.
    """
    has_kernels = any(symbol.name.endswith(".kd") for symbol in elf.symbols)
    if has_kernels or elf.segments or elf.os_abi == E.OSABI_PAL:
        return [], []
    named = (each.symbol for section in elf.sections for each in section.relocations)
    imports = list(dict.fromkeys(symbol for symbol in named if symbol and not symbol.is_defined))
    outside, seed, entries = E.Section(".imports"), sha256(binary).digest(), {}
    for symbol in imports:
        seed = sha256(seed).digest()
        own, entry = (_FAR + int.from_bytes(seed[at : at + 8]) % _FAR & -8 for at in (0, 8))
        symbol.section, symbol.value, entries[symbol] = outside, own, Symbol("", outside, entry)
    for section in elf.sections:
        for index, (offset, kind, goal, addend) in enumerate(section.relocations):
            if kind in THROUGH_GOT and goal in entries:
                direct = Relocation(offset, THROUGH_GOT[kind], entries[goal], addend)
                section.relocations[index] = direct
    return imports, [(entry.address, symbol.address) for symbol, entry in entries.items()]


def _take_open_words(elf: ElfFile) -> list[tuple[E.Section, int]]:
    """A PAL driver puts absolute addresses, and constants of its own, into the code."""
    taken = []
    for section in elf.sections if elf.os_abi == E.OSABI_PAL and not elf.segments else ():
        if section.flags & E.SHF_EXECINSTR:
            every, section.relocations = section.relocations, []
            for each in every:
                if each.kind in _ABSOLUTE_WORDS and each.symbol and not each.symbol.absolute:
                    taken.append((section, each.offset))
                else:
                    section.relocations.append(each)
    return taken


def _extent(segment: Segment) -> range:
    return range(segment.address, segment.address + segment.size)


def _map(elf: ElfFile, binary: bytes) -> tuple[list[Segment], bytearray]:
    image = bytearray()
    loaded = sorted((s for s in elf.segments if s.kind == E.PT_LOAD), key=lambda s: s.address)
    for segment in loaded:
        if segment.address < len(image):
            raise Error("damaged ELF file: two segments overlap")
        if segment.address + segment.size > 2 * E.MAX_IMAGE_SIZE:
            raise Error(f"the object is larger than the limit of {E.MAX_IMAGE_SIZE >> 20} MiB")
        image += bytes(segment.address - len(image))
        image += binary[segment.offset : segment.offset + segment.file_size]
        image += bytes(segment.size - segment.file_size)
    return loaded, image


def place_sections(elf: ElfFile) -> tuple[list[Segment], bytearray]:
    """Give the sections of a relocatable object their addresses, and build its image."""
    add_offset_table(elf)
    loaded = [section for section in elf.sections if section.flags & E.SHF_ALLOC]
    loaded.sort(key=lambda section: not section.flags & E.SHF_EXECINSTR)
    segments, end = [], 0
    for section in loaded:
        section.address = E.round_up(end, section.align)
        end = section.address + len(section.data)
        size = len(section.data)
        segments.append(Segment(E.PT_LOAD, section.permissions, 0, section.address, 0, size, 0))
    image = bytearray(end)
    for section in loaded:
        resolve(section)
        image[section.address : section.address + len(section.data)] = section.data
    return segments, image


def _pointers(elf: ElfFile, segments: list[Segment]) -> list[tuple[int, int]]:
    """The loader's relocations. One in code would change it after it was checked."""
    pointers = []
    data = [_extent(segment) for segment in segments if not segment.flags & E.PF_X]
    for section in elf.sections:
        for offset, kind, symbol, addend in section.relocations:
            if kind == Reloc.NONE or not section.flags & E.SHF_ALLOC:
                continue
            place = section.address + offset
            if symbol and not symbol.is_defined:
                raise Error(f"undefined symbol '{symbol.name}'")
            moves = symbol is not None and not symbol.absolute
            is_pointer = kind == (Reloc.ABS64 if moves else Reloc.RELATIVE64)
            if not is_pointer or not any(place in part and place + 7 in part for part in data):
                raise Unsupported(f"the loader's relocation {kind.name} at {place:#x}")
            pointers.append((place, (addend + (symbol.address if symbol else 0)) % (1 << 64)))
    return pointers


def _by_name(elf: ElfFile) -> dict[str, Symbol]:
    """The first symbol of each name wins: that is the one in the loader's table."""
    found: dict[str, Symbol] = {}
    for symbol in elf.symbols:
        if symbol.section and symbol.section.flags & E.SHF_ALLOC:
            found.setdefault(symbol.name, symbol)
    return found


def _variables(elf: ElfFile) -> dict[str, Variable]:
    found = {}
    for name, symbol in _by_name(elf).items():
        is_visible = symbol.visibility in (E.STV_DEFAULT, E.STV_PROTECTED)
        if symbol.kind == E.STT_OBJECT and not (name.endswith(".kd") and symbol.size == D.SIZE):
            place = range(symbol.address, symbol.address + symbol.size)
            found[name] = Variable(place, is_visible and symbol.binding != E.STB_LOCAL)
    return found


class _Extents:
    """Where the code that starts at an address ends: by its symbol, or at the next function."""

    def __init__(self, elf: ElfFile, code: CodeObject) -> None:
        self.executable = code.executable
        functions = [s for s in elf.symbols if s.kind == E.STT_FUNC and s.section]
        self.sizes = {symbol.address: symbol.size for symbol in functions}
        self.starts = sorted(self.sizes)

    def size(self, entry: int) -> int:
        extent = next((extent for extent in self.executable if entry in extent), None)
        if extent is None:
            raise Error("its entry is outside the code")
        following = bisect_right(self.starts, entry)
        stop = min([extent.stop, *self.starts[following : following + 1]])
        return min(self.sizes.get(entry) or stop - entry, extent.stop - entry)


def _kernels(elf: ElfFile, code: CodeObject) -> dict[str, LoadedKernel]:
    symbols, extents = _by_name(elf), _Extents(elf, code)
    entries = kernel_entries(code.metadata)
    for name, symbol in symbols.items():
        if name.endswith(".kd") and symbol.kind == E.STT_OBJECT:
            entries.setdefault(name, {})
    kernels = {}
    for symbol_name, metadata in entries.items():
        name = metadata.get(".name", symbol_name.removesuffix(".kd"))
        try:
            if symbol_name not in symbols or name in kernels:
                raise Error(f"its descriptor '{symbol_name}' is missing or not the only one")
            at = symbols[symbol_name].address
            if at < 0 or any(at - 8 < place < at + D.SIZE for place, _ in code.relocations):
                raise Error("its descriptor is misplaced")
            descriptor, target, distance = D.unpack_descriptor(
                code.image[at : at + D.SIZE], code.chip, elf.settings
            )
            entry = at + distance
            if at % D.ALIGN or entry % D.ENTRY_ALIGN:
                raise Error(f"its descriptor must be aligned to {D.ALIGN} and its code to 256")
            size = extents.size(entry)
        except Error as error:
            raise Error(f"kernel '{name}': {error}") from None
        kernels[name] = LoadedKernel(name, target, entry, size, descriptor, metadata)
    return kernels


def _functions(elf: ElfFile, code: CodeObject) -> dict[str, LoadedKernel]:
    """With no function symbol either, each section of code is one, under its first label."""
    symbols = [s for s in _by_name(elf).values() if any(s.address in r for r in code.executable)]
    entries = {symbol.name: symbol.address for symbol in symbols if symbol.kind == E.STT_FUNC}
    if not entries:
        labels = {symbol.address: symbol.name for symbol in reversed(symbols) if symbol.name}
        entries = {
            labels.get(section.address, section.name): section.address
            for section in elf.sections
            if section.data and any(section.address in extent for extent in code.executable)
        }
    plain = Target(code.chip, code.chip.wave_size, is_pal=elf.os_abi == E.OSABI_PAL)
    extents, target = _Extents(elf, code), plain.with_features(elf.settings)
    functions = {
        name: LoadedKernel(name, target, entry, extents.size(entry), {}, {})
        for name, entry in entries.items()
    }
    if elf.os_abi == E.OSABI_PAL and code.metadata:
        _describe_shaders(elf, code, functions)
    return functions


def _describe_shaders(elf: ElfFile, code: CodeObject, shaders: dict[str, LoadedKernel]) -> None:
    from waveproof.specs.gcn.abi.pal_stages import Pipeline, wave_size_of

    pipeline = Pipeline(code.metadata)
    for name, shader in shaders.items():
        size = wave_size_of(name, elf, pipeline, code.chip)
        shader.target, shader.is_shader = replace(shader.target, wave_size=size), True
