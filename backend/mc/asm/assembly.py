"""The object that is being assembled: its sections, its symbols, and what waits for the end.

Every instruction's size is known when it is read, so one pass places all labels. A value that
depends on a later label is filled in at the end, or becomes a relocation.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from waveproof.backend.mc.asm.expressions import (
    Evaluator,
    Expression,
    Name,
    Operation,
    Reference,
    Relocatable,
    Scope,
)
from waveproof.backend.mc.asm.source import Line, SourceError
from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Register
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf import ElfFile, Note, Reloc, Relocation, Section, Symbol

_CODE, _DATA = E.SHF_ALLOC | E.SHF_EXECINSTR, E.SHF_ALLOC | E.SHF_WRITE
# The kind and flags of a section that is named so, or so with a dot and more.
_USUAL_SECTIONS = {
    ".text": (E.SHT_PROGBITS, _CODE),
    ".rodata": (E.SHT_PROGBITS, E.SHF_ALLOC),
    ".data": (E.SHT_PROGBITS, _DATA),
    ".bss": (E.SHT_NOBITS, _DATA),
    ".note": (E.SHT_NOTE, 0),
}
_PLAIN_RELOCATIONS = {
    (4, False): Reloc.ABS32,
    (8, False): Reloc.ABS64,
    (4, True): Reloc.REL32,
    (8, True): Reloc.REL64,
}


class Fixup(NamedTuple):
    """`size` bytes that await the value of `expression`. `use` is `data`, `literal` or `branch`."""

    section: Section
    offset: int
    size: int
    use: str
    expression: Expression


@contextmanager
def blaming(line: Line, column: int | None = None) -> Iterator[None]:
    """Gives a place to any error that lacks one."""
    try:
        yield
    except SourceError:
        raise
    except Error as error:
        raise line.error(str(error), column) from None
    except RecursionError:
        raise line.error("the expression is nested too deeply", column) from None


def fits(value: int, bits: int) -> bool:
    """As a signed or as an unsigned number."""
    return -(1 << bits - 1) <= value < 1 << bits


def _is_relative(expression: Expression) -> bool:
    """A symbol in a literal counts from its place, unless something is subtracted from it."""
    if isinstance(expression, Operation):
        return expression.function is not operator.sub and any(
            map(_is_relative, expression.operands)
        )
    return isinstance(expression, Reference) and expression.specifier is None


class Assembly:
    """An object being assembled. `lines` has each instruction's source, by section and offset."""

    def __init__(self, target: Target, elf: ElfFile, check_bus: bool = True) -> None:
        self.target = target
        self.elf = elf
        self.check_bus = check_bus
        self.lines: dict[tuple[str, int], Line] = {}
        self.scope = Scope(target, lambda: (self.section, len(self.section.data)))
        self._sections: dict[str, Section] = {}
        self._section_symbols: dict[Section, Symbol] = {}
        self._waiting: list[tuple[Line, int | None, Callable[[Evaluator], None]]] = []
        self._room = E.MAX_IMAGE_SIZE
        self.section = self.previous = self.section_named(".text")
        self.section.align = 4
        self.section_stack: list[tuple[Section, Section]] = []
        self.legacy_pal_registers: list[tuple[int, int]] = []
        self._predefine()

    def _predefine(self) -> None:
        if self.elf.os_abi == E.OSABI_HSA:
            self._counters = {"v": ".amdgcn.next_free_vgpr", "s": ".amdgcn.next_free_sgpr"}
            names = [f".amdgcn.gfx_generation_{part}" for part in ("number", "minor", "stepping")]
        else:
            self._counters = {"v": ".kernel.vgpr_count", "s": ".kernel.sgpr_count"}
            if self.target.has(Feature.ACCUMULATORS):
                self._counters["a"] = ".kernel.agpr_count"
            names = [f".option.machine_version_{part}" for part in ("major", "minor", "stepping")]
        for name, value in zip(names, self.target.chip.version, strict=True):
            self.scope.assign(name, value)
        self.reset_register_counts()
        self._predefined = set(self.scope.names)

    def reset_register_counts(self) -> None:
        self._named = {"v": 0, "a": 0}
        for name in self._counters.values():
            self.scope.assign(name, 0)

    def count_register(self, register: Register) -> None:
        file, end = register.file, register.first + register.size
        if file in self._named and "a" in self._counters:
            # The count of VGPRs then takes in the accumulators, which start at a multiple of 4.
            named = self._named
            named[file] = max(named[file], end)
            self._raise_count("a", named["a"])
            self._raise_count("v", E.round_up(named["v"], 4 if named["a"] else 1) + named["a"])
        elif file in self._counters:
            self._raise_count(file, end)

    def _raise_count(self, file: str, count: int) -> None:
        name = self.scope.names[self._counters[file]]
        if not isinstance(name.formula, int):
            raise Error(f"{name.symbol.name} must be an absolute expression")
        name.formula = max(name.formula, count)

    def has_section(self, name: str) -> bool:
        return name in self._sections

    def section_named(self, name: str) -> Section:
        if name not in self._sections:
            family = "." + name.removeprefix(".").partition(".")[0] if name.startswith(".") else ""
            self._sections[name] = Section(name, *_USUAL_SECTIONS.get(family, (E.SHT_PROGBITS, 0)))
            self.elf.sections.append(self._sections[name])
        return self._sections[name]

    def switch(self, section: Section) -> None:
        self.previous, self.section = self.section, section

    def emit(self, data: bytes, count: int = 1) -> None:
        self._room -= len(data) * count
        if self._room < 0:
            raise Error(f"the object is larger than the limit of {E.MAX_IMAGE_SIZE >> 20} MiB")
        if self.section.kind == E.SHT_NOBITS and any(data):
            raise Error(f"section {self.section.name} can hold only zeros")
        self.section.data += data * count

    def add_note(self, note: Note) -> None:
        section = self.section_named(".note")
        section.flags |= E.SHF_ALLOC if self.elf.os_abi == E.OSABI_HSA else 0
        section.align = max(section.align, 4)
        section.data += E.pack_note(note)

    def at_end(
        self, line: Line, step: Callable[[Evaluator], None], column: int | None = None
    ) -> None:
        """Runs `step` once every symbol is known."""
        self._waiting.append((line, column, step))

    def fix(self, fixup: Fixup, line: Line, column: int | None = None) -> None:
        self.at_end(
            line, lambda evaluator: self._resolve(fixup, evaluator.value(fixup.expression)), column
        )

    def finish(self) -> ElfFile:
        evaluator = Evaluator()
        for line, column, step in self._waiting:
            with blaming(line, column):
                step(evaluator)
        symbols = list(self._section_symbols.values())
        for text, name in self.scope.names.items():
            if text not in self._predefined and (not name.is_temporary or name.is_bound):
                symbols += self._exported(name, evaluator)
        self.elf.symbols = symbols
        return self.elf

    def _exported(self, name: Name, evaluator: Evaluator) -> list[Symbol]:
        symbol = name.symbol
        if name.formula is not None and name.line:
            with blaming(name.line):
                value = evaluator.value(Reference(name))
            base = value.plus.symbol if value.plus else Symbol("", absolute=True)
            if value.minus or not base.is_defined:
                return []  # only a name for an expression
            symbol.section, symbol.absolute = base.section, base.absolute
            symbol.value = base.value + value.addend
            symbol.kind = symbol.kind or base.kind
            symbol.size = symbol.size or base.size
        elif not name.is_defined and symbol.binding == E.STB_LOCAL:
            symbol.binding = E.STB_GLOBAL
        return [symbol]

    def _resolve(self, fixup: Fixup, value: Relocatable) -> None:
        section, offset, size, use, expression = fixup
        number, plus, minus, specifier = value
        for name in (plus, minus):
            if (
                name
                and not name.is_defined
                and (name.is_temporary or use == "branch" or name is minus)
            ):
                raise Error(f"undefined label '{name.symbol.name.partition(':')[0]}'")
        is_relative = use == "branch" or (use == "literal" and _is_relative(expression))
        if minus:
            if minus.symbol.section is not section or not plus:
                raise Error("cannot subtract a label of another section")
            number, is_relative = number + offset - minus.symbol.value, True
        if plus is None:
            if specifier == Reloc.ABS32_HI:
                number >>= 32
            self._store(
                fixup,
                number & 0xFFFFFFFF if specifier in (Reloc.ABS32_LO, Reloc.ABS32_HI) else number,
            )
        elif (
            is_relative
            and not specifier
            and plus.symbol.section is section
            and plus.symbol.binding == E.STB_LOCAL
        ):
            distance = plus.symbol.value + number - offset
            if use == "branch" and distance % 4:
                raise Error("the branch target is not a multiple of 4 bytes away")
            self._store(fixup, distance // 4 - 1 if use == "branch" else distance)
        else:
            kind = (
                Reloc.REL16
                if use == "branch"
                else specifier or _PLAIN_RELOCATIONS.get((size, is_relative))
            )
            if kind is None:
                raise Error(f"a value of {size} bytes cannot be relocated")
            if use == "branch":
                self._store(fixup, -1)
            section.relocations.append(self._relocation(offset, kind, plus, number))

    def _store(self, fixup: Fixup, number: int) -> None:
        if fixup.use == "branch" and not -0x8000 <= number < 0x8000:
            raise Error("the branch does not reach its target: the limit is 32,767 words")
        if not fits(number, 8 * fixup.size):
            raise Error(f"{number} does not fit {fixup.size} bytes")
        data = (number % (1 << 8 * fixup.size)).to_bytes(fixup.size, "little")
        fixup.section.data[fixup.offset : fixup.offset + fixup.size] = data

    def _relocation(self, offset: int, kind: Reloc, name: Name, addend: int) -> Relocation:
        """A local label is stated as an offset into its section."""
        symbol, section = name.symbol, name.symbol.section
        if section is None or symbol.binding != E.STB_LOCAL:
            return Relocation(offset, kind, symbol, addend)
        if symbol.name and (
            kind.name.startswith("GOT") or (section.flags & E.SHF_MERGE and addend)
        ):
            # These refer to the label itself, and the addend applies afterwards.
            name.is_bound = True
            return Relocation(offset, kind, symbol, addend)
        start = self._section_symbols.setdefault(section, Symbol("", section, kind=E.STT_SECTION))
        return Relocation(offset, kind, start, addend + symbol.value)
