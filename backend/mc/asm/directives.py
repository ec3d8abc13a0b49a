"""The general directives: sections, data, alignment and symbols."""

import re
import struct
from collections.abc import Callable
from functools import partial

from waveproof.backend.mc.asm.assembly import Assembly, Fixup, fits
from waveproof.backend.mc.asm.expressions import Evaluator
from waveproof.backend.mc.asm.operands import parse_number
from waveproof.backend.mc.asm.source import STRING, Cursor
from waveproof.specs.errors import Error
from waveproof.specs.gcn.encoding.formats import S_NOP
from waveproof.specs.objects import elf as E

Directive = Callable[[Assembly, Cursor], None]

SECTION_FLAGS = {
    "a": E.SHF_ALLOC,
    "w": E.SHF_WRITE,
    "x": E.SHF_EXECINSTR,
    "M": E.SHF_MERGE,
    "S": E.SHF_STRINGS,
    "R": 0x200000,
    "e": 0x80000000,
}
SECTION_KINDS = {
    "progbits": E.SHT_PROGBITS,
    "nobits": E.SHT_NOBITS,
    "note": E.SHT_NOTE,
    "init_array": 14,
    "fini_array": 15,
}
SYMBOL_KINDS = {"function": E.STT_FUNC, "object": E.STT_OBJECT, "notype": E.STT_NOTYPE}
BINDINGS = {
    ".globl": E.STB_GLOBAL,
    ".global": E.STB_GLOBAL,
    ".weak": E.STB_WEAK,
    ".local": E.STB_LOCAL,
}
VISIBILITIES = {".hidden": E.STV_HIDDEN, ".protected": E.STV_PROTECTED, ".internal": E.STV_INTERNAL}

_SIZES = range(E.MAX_IMAGE_SIZE + 1)
_LARGEST_ALIGNMENT = 24  # as a power of two
_INTEGER_SIZES = {
    1: (".byte",),
    2: (".short", ".hword", ".2byte", ".value"),
    4: (".long", ".int", ".4byte"),
    8: (".quad", ".8byte"),
}
# Line tables, call frames and hints for a linker are left out of the object.
_IGNORED = re.compile(r"\.(file|loc|cfi_\w+|addrsig(_sym)?|warning|print)")


def _each(item: Directive) -> Directive:
    """A directive that takes a list."""

    def directive(assembly: Assembly, cursor: Cursor) -> None:
        while cursor.token:
            item(assembly, cursor)
            if not cursor.accept(","):
                break

    return directive


def _typed_name(cursor: Cursor, known: dict[str, int], what: str) -> int:
    """As in `@function`, `%nobits` or `"note"`."""
    _ = cursor.accept("@") or cursor.accept("%")
    column, name = cursor.column, cursor.name()
    name = {"STT_FUNC": "function", "STT_OBJECT": "object", "STT_NOTYPE": "notype"}.get(name, name)
    if name not in known:
        raise cursor.error(f"unknown {what}: expected one of {', '.join(known)}", column)
    return known[name]


def _section_name(cursor: Cursor) -> str:
    if re.fullmatch(STRING, cursor.token):
        return cursor.name()
    start = cursor.column
    while cursor.token not in (",", ""):
        cursor.take()
    name = cursor.line.code[start : cursor.column].strip()
    if not name or len(name.split()) > 1:
        raise cursor.error("expected a section's name", start)
    return name


def _section_flags(cursor: Cursor) -> tuple[int, bool]:
    """The flags, and whether a group follows."""
    column, flags = cursor.column, 0
    if cursor.token == "#":
        words = {"alloc": "a", "write": "w", "execinstr": "x"}
        letters = "".join(words.get(word.strip(" #\t"), "?") for word in cursor.rest().split(","))
    else:
        letters = cursor.text()
    for letter in letters.replace("G", ""):
        if letter not in SECTION_FLAGS:
            raise cursor.error(
                f"unknown section flag: expected some of {''.join(SECTION_FLAGS)}", column
            )
        flags |= SECTION_FLAGS[letter]
    return flags, "G" in letters


def _section(assembly: Assembly, cursor: Cursor) -> None:
    name = _section_name(cursor)
    is_new = not assembly.has_section(name)
    section = assembly.section_named(name)
    assembly.switch(section)
    if not cursor.accept(","):
        return
    flags, has_group = _section_flags(cursor)
    kind = (
        _typed_name(cursor, SECTION_KINDS, "section type") if cursor.accept(",") else section.kind
    )
    if not is_new and (kind != section.kind or flags & ~section.flags):
        raise Error(f"section {name} already has another type or other flags")
    section.kind, section.flags = kind, section.flags | flags
    if flags & E.SHF_MERGE:
        cursor.expect(",")
        section.entry_size = assembly.scope.absolute(cursor, _SIZES, "the entry size")
    if has_group:
        cursor.rest()  # a group matters only when objects are linked with each other


def _push_section(assembly: Assembly, cursor: Cursor) -> None:
    assembly.section_stack.append((assembly.section, assembly.previous))
    _section(assembly, cursor)


def _pop_section(assembly: Assembly, _: Cursor) -> None:
    if not assembly.section_stack:
        raise Error(".popsection does not follow a .pushsection")
    assembly.section, assembly.previous = assembly.section_stack.pop()


def _switch(name: str, assembly: Assembly, _: Cursor) -> None:
    assembly.switch(assembly.section_named(name))


def _little(value: int, size: int) -> bytes:
    return (value % (1 << 8 * size)).to_bytes(size, "little")


def _integer(size: int, assembly: Assembly, cursor: Cursor) -> None:
    column, value = cursor.column, assembly.scope.parse(cursor)
    if not isinstance(value, int):
        if assembly.section.kind == E.SHT_NOBITS:
            raise cursor.error(f"section {assembly.section.name} can hold only zeros", column)
        fixup = Fixup(assembly.section, len(assembly.section.data), size, "data", value)
        assembly.fix(fixup, cursor.line, column)
        value = 0
    if not fits(value, 8 * size):
        raise cursor.error(f"{value} does not fit {8 * size} bits", column)
    assembly.emit(_little(value, size))


def _float(format: str, assembly: Assembly, cursor: Cursor) -> None:
    column, words = cursor.column, ("inf", "infinity", "nan")
    if cursor.token.lower() in words or (cursor.token == "-" and cursor.peek().lower() in words):
        value: object = float("-" * cursor.accept("-") + cursor.take())
    else:
        value = parse_number(assembly.scope, cursor)
    try:
        assembly.emit(struct.pack(format, value))
    except (OverflowError, struct.error):
        raise cursor.error("expected a number that fits this type", column) from None


def _leb128(is_signed: bool, assembly: Assembly, cursor: Cursor) -> None:
    value = assembly.scope.absolute(cursor)
    value = value if is_signed else value % (1 << 64)
    last = range(-64, 64) if is_signed else range(128)
    while value not in last:
        assembly.emit(bytes([value & 0x7F | 0x80]))
        value >>= 7
    assembly.emit(bytes([value & 0x7F]))


def _optional(assembly: Assembly, cursor: Cursor, within: range | None = None) -> int | None:
    """A further operand, which may be left empty."""
    if not cursor.accept(",") or cursor.token in (",", ""):
        return None
    return assembly.scope.absolute(cursor, within)


def _space(assembly: Assembly, cursor: Cursor) -> None:
    count = assembly.scope.absolute(cursor, _SIZES, "the size")
    assembly.emit(_little(_optional(assembly, cursor) or 0, 1), count)


def _fill(assembly: Assembly, cursor: Cursor) -> None:
    count = assembly.scope.absolute(cursor, _SIZES, "the count")
    size, value = _optional(assembly, cursor, range(9)), _optional(assembly, cursor) or 0
    assembly.emit(_little(value & 0xFFFFFFFF, 1 if size is None else size), count)


def _origin(assembly: Assembly, cursor: Cursor) -> None:
    value = Evaluator().value(assembly.scope.parse(cursor))
    if value.minus or (value.plus and value.plus.symbol.section is not assembly.section):
        raise Error("expected a place in this section")
    count = (
        value.addend + (value.plus.symbol.value if value.plus else 0) - len(assembly.section.data)
    )
    if count < 0:
        raise Error(".org cannot move backwards")
    assembly.emit(_little(_optional(assembly, cursor) or 0, 1), count)


def _pad(
    assembly: Assembly,
    alignment: int,
    size: int = 1,
    value: int | None = None,
    most: int | None = None,
) -> None:
    """Code is padded with `s_nop`, unless a value is given."""
    section = assembly.section
    section.align = max(section.align, alignment)
    gap = -len(section.data) % alignment
    if most is not None and gap > most:
        return
    if value is None and section.flags & E.SHF_EXECINSTR:
        assembly.emit(bytes(gap % 4))
        size, value, gap = 4, S_NOP, gap - gap % 4
    if gap % size:
        raise Error(f"the padding of {gap} bytes is no multiple of {size}")
    assembly.emit(_little(value or 0, size), gap // size)


def _alignment(assembly: Assembly, cursor: Cursor) -> int:
    column = cursor.column
    alignment = assembly.scope.absolute(cursor, range(2**_LARGEST_ALIGNMENT + 1), "the alignment")
    if alignment.bit_count() > 1:
        raise cursor.error("the alignment must be a power of two", column)
    return alignment or 1


def _align(is_exponent: bool, size: int, assembly: Assembly, cursor: Cursor) -> None:
    if is_exponent:
        alignment = 1 << assembly.scope.absolute(
            cursor, range(_LARGEST_ALIGNMENT + 1), "the exponent"
        )
    else:
        alignment = _alignment(assembly, cursor)
    _pad(assembly, alignment, size, _optional(assembly, cursor), _optional(assembly, cursor))


def _bind(binding: int, assembly: Assembly, cursor: Cursor) -> None:
    name = assembly.scope.name(cursor.name())
    name.symbol.binding, name.is_bound = binding, True


def _hide(visibility: int, assembly: Assembly, cursor: Cursor) -> None:
    assembly.scope.name(cursor.name()).symbol.visibility = visibility


def _type(assembly: Assembly, cursor: Cursor) -> None:
    symbol = assembly.scope.name(cursor.name()).symbol
    cursor.accept(",")
    symbol.kind = _typed_name(cursor, SYMBOL_KINDS, "symbol type")


def _size(assembly: Assembly, cursor: Cursor) -> None:
    symbol = assembly.scope.name(cursor.name()).symbol
    cursor.expect(",")
    column, size = cursor.column, assembly.scope.parse(cursor)

    def settle(evaluator: Evaluator) -> None:
        symbol.size = evaluator.absolute(size)

    assembly.at_end(cursor.line, settle, column)


def _set(may_redefine: bool, assembly: Assembly, cursor: Cursor) -> None:
    name = cursor.name()
    cursor.expect(",")
    if not may_redefine and assembly.scope.name(name).is_defined:
        raise Error(f"symbol '{name}' is already defined")
    assembly.scope.assign(name, assembly.scope.parse(cursor), cursor.line)


def _common(is_global: bool, assembly: Assembly, cursor: Cursor) -> None:
    """There is no other object to share it with, so it is given its room in .bss at once."""
    text = cursor.name()
    name, current = assembly.scope.name(text), assembly.section
    cursor.expect(",")
    name.symbol.size = assembly.scope.absolute(cursor, _SIZES, "the size")
    name.symbol.kind = E.STT_OBJECT
    if is_global and not name.is_bound:
        name.symbol.binding = E.STB_GLOBAL
    assembly.section = assembly.section_named(".bss")
    _pad(assembly, _alignment(assembly, cursor) if cursor.accept(",") else 1)
    assembly.scope.define_label(text)
    assembly.emit(b"\0", name.symbol.size)
    assembly.section = current


def _ident(assembly: Assembly, cursor: Cursor) -> None:
    section = assembly.section_named(".comment")
    section.flags, section.entry_size = E.SHF_MERGE | E.SHF_STRINGS, 1
    section.data += (b"" if section.data else b"\0") + cursor.string() + b"\0"


def _error(_: Assembly, cursor: Cursor) -> None:
    raise Error(cursor.text() if cursor.token else "the source asks for an error here")


def _ignore(_: Assembly, cursor: Cursor) -> None:
    cursor.rest()


_DIRECTIVES: dict[str, Directive] = {
    **{name: partial(_switch, name) for name in (".text", ".data", ".rodata", ".bss")},
    ".section": _section,
    ".pushsection": _push_section,
    ".popsection": _pop_section,
    ".previous": lambda assembly, _: assembly.switch(assembly.previous),
    **{
        name: _each(partial(_integer, size))
        for size, names in _INTEGER_SIZES.items()
        for name in names
    },
    ".float": _each(partial(_float, "<f")),
    ".single": _each(partial(_float, "<f")),
    ".double": _each(partial(_float, "<d")),
    ".uleb128": _each(partial(_leb128, False)),
    ".sleb128": _each(partial(_leb128, True)),
    ".ascii": _each(lambda assembly, cursor: assembly.emit(cursor.string())),
    ".asciz": _each(lambda assembly, cursor: assembly.emit(cursor.string() + b"\0")),
    ".string": _each(lambda assembly, cursor: assembly.emit(cursor.string() + b"\0")),
    **dict.fromkeys((".zero", ".space", ".skip"), _space),
    ".fill": _fill,
    ".org": _origin,
    ".align": partial(_align, False, 1),
    **{
        f".balign{suffix}": partial(_align, False, size)
        for suffix, size in (("", 1), ("w", 2), ("l", 4))
    },
    **{
        f".p2align{suffix}": partial(_align, True, size)
        for suffix, size in (("", 1), ("w", 2), ("l", 4))
    },
    **{name: _each(partial(_bind, binding)) for name, binding in BINDINGS.items()},
    **{name: _each(partial(_hide, visibility)) for name, visibility in VISIBILITIES.items()},
    ".type": _type,
    ".size": _size,
    ".set": partial(_set, True),
    ".equ": partial(_set, True),
    ".equiv": partial(_set, False),
    ".comm": partial(_common, True),
    ".lcomm": partial(_common, False),
    ".ident": _ident,
    ".err": _error,
    ".error": _error,
}


def find_directive(name: str) -> Directive | None:
    return _ignore if _IGNORED.fullmatch(name) else _DIRECTIVES.get(name)
