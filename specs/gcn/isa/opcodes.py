"""The opcodes of each generation, read from the generated tables, and the registers they touch.

A row of a table is `name format cell... operand... | option... | trait...`. Numbers are in hex.

- A cell is `-`, the opcode's number on that generation, or `number=spelling`.
- An operand is `field:type`, then `.h` if gfx11 names halves of it, then `:accepts` where that is
  not the usual for the field (see `Slot`). A field alone holds a plain integer.
- An option is a form, a modifier, `modifier=bits` if only some bits may be set, `modifier!` if
  it must be set, `fixed=bits` for bits that are always set, `no_literal=operands`, or
  `dual=number`. A generation ignores the forms and modifiers that it lacks altogether.
- A trait is a `Trait`, or `bytes=size` of each access to LDS or scratch. No probe shows these, so
  the generator gives a new row `?`, and such an opcode cannot be used.

An instruction set that has a parent has no column. Its file in `tables/differences` has a row with
one cell for each opcode that is new or changed, and `name -` for each that it lacks.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from waveproof.specs.errors import Error
from waveproof.specs.gcn.encoding.formats import ACCUMULATOR_BITS
from waveproof.specs.gcn.encoding.operands import Slot
from waveproof.specs.gcn.isa.chips import ISAS, Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import (
    EXEC,
    FLAT_SCRATCH,
    M0,
    NULL,
    SCC,
    VCC,
    Instruction,
    Register,
)
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.traits import NO_TRAIT, Trait
from waveproof.specs.gcn.timing import footprint as F

COLUMNS = ("gfx9", "gfx10", "gfx11", "gfx942")
if _missing := [isa.name for isa in ISAS if isa.name not in COLUMNS and not isa.parent]:
    raise Error(f"the opcode tables have no column for {_missing[0]}")
TABLES = {
    "scalar": ("sop1", "sop2", "sopc", "sopk", "sopp", "smem"),
    "vector": ("vop1", "vop2", "vop3", "vop3p", "vop3px", "vintrp", "vinterp"),
    "compare": ("vopc",),
    "memory": ("flat", "global", "scratch", "ds", "ldsdir", "exp"),
    "buffer": ("mubuf", "mtbuf", "mimg"),
}

_UNITS = {
    **dict.fromkeys(("sop1", "sop2", "sopc", "sopk"), "salu"),
    **dict.fromkeys(TABLES["vector"] + TABLES["compare"], "valu"),
    **dict.fromkeys(("global", "scratch", *TABLES["buffer"]), "vmem"),
    "sopp": "control",
    "smem": "smem",
    "flat": "flat",
    "ds": "lds",
    "ldsdir": "lds",
    "exp": "export",
}
_NO_MODIFIERS = ("fixed", "no_literal")
_READ_M0 = frozenset({"gds", "lds", "row_en"})
_DESTINATIONS = ("vdst", "sdst", "carry")
_FORMAT_TRAITS = {
    **dict.fromkeys(TABLES["scalar"], Trait.SCALAR),
    **dict.fromkeys(("mubuf", "mtbuf"), Trait.BUFFER),
    "mimg": Trait.IMAGE,
    "global": Trait.GLOBAL,
    "scratch": Trait.SCRATCH,
    "ds": Trait.DATA_SHARE,
    "ldsdir": Trait.LDS_DIRECT,
}
_IMPLICIT_READS = {Trait.READS_SCC: SCC, Trait.READS_VCC: VCC, Trait.READS_M0: M0}
_IMPLICIT_READS |= {Trait.READS_EXEC: EXEC, Trait.READS_FLAT_SCRATCH: FLAT_SCRATCH}
_IMPLICIT_WRITES = {Trait.WRITES_SCC: SCC, Trait.WRITES_EXEC: EXEC, Trait.WRITES_M0: M0}


@dataclass(frozen=True, eq=False, slots=True)
class Opcode:
    """One operation on one generation, at one wave size.

    The first `destinations` of `operands` are written. If it `accumulates`, the first is read too.
    `modifiers` has the bits that each may set in the most general form, and `required` lists those
    that must be set. Memory operands have their plainest size here: see `layouts` for the others.
    """

    name: str
    spelling: str
    isa: InstructionSet
    wave_size: int
    format: str
    number: int
    unit: str
    forms: tuple[str, ...]
    operands: tuple[Slot, ...]
    destinations: int
    traits: Trait
    modifiers: dict[str, int]
    required: tuple[str, ...]
    fixed_bits: int
    inline_only: int  # a bit for each operand that takes no literal although its format does
    dual_number: int | None
    implicit_reads: tuple[Register, ...]
    implicit_writes: tuple[Register, ...]
    has_narrow_source: bool  # of 16 bits

    @property
    def sources(self) -> tuple[Slot, ...]:
        return self.operands[self.destinations :]

    @property
    def plain_modifiers(self) -> dict[str, int]:
        """With these, the high lane of a packed operation reads the high halves."""
        is_packed = "op_sel_hi" in self.modifiers and all(s.type != "mix" for s in self.operands)
        return {"op_sel_hi": (1 << len(self.sources)) - 1} if is_packed else {}

    @property
    def is_atomic(self) -> bool:
        return Trait.ATOMIC in self.traits

    @property
    def accumulates(self) -> bool:
        return Trait.ACCUMULATES in self.traits


def has_option(isa: InstructionSet, format: str, option: str) -> bool:
    """Whether an option from a table means anything to this format on this generation."""
    name = option.partition("=")[0].rstrip("!")
    general = isa.encoding.formats["vop3" if format in isa.encoding.long_opcode_bases else format]
    if option == "gds" and isa.has(Feature.NO_GDS):
        return False
    if name == "no_literal":
        return general.takes_literal
    return name == "fixed" or name in isa.encoding.forms or name in general.modifiers


def _read(table: str, cells: int) -> list[list[str]]:
    path = os.path.join(os.path.dirname(__file__), "tables", f"{table}.txt")
    with open(path, encoding="ascii") as file:
        return [line.split(None, 2 + cells) for line in file if line[0] != "#"]


@cache
def _lines() -> list[list[str]]:
    return [row for table in TABLES for row in _read(table, len(COLUMNS))]


@cache
def _differences(isa: InstructionSet) -> list[list[str]]:
    return _read(f"differences/{isa.name}", 1) if isa.parent else []


@cache
def rows_of(isa: InstructionSet) -> dict[str, tuple[str, str, str]]:
    """Each name's format, cell and the rest of its row. Rows are parsed when first asked for."""
    if isa.parent:
        changed = {row[0]: row for row in _differences(isa)}
        kept = {name: row for name, row in rows_of(isa.parent).items() if name not in changed}
        return kept | {name: (r[1], r[2], r[3]) for name, r in changed.items() if r[1] != "-"}
    column = 2 + COLUMNS.index(isa.name)
    return {row[0]: (row[1], row[column], row[-1]) for row in _lines() if row[column] != "-"}


@cache
def _traits(name: str, format: str, text: str) -> Trait:
    traits = _FORMAT_TRAITS.get(format, NO_TRAIT)
    for word in text.split():
        if word.upper() in Trait.__members__:
            traits |= Trait[word.upper()]
        elif not word.startswith("bytes="):
            raise Error(f"the opcode table has no traits for {name}: it says '{word}'")
    return traits


@cache
def _by_name() -> dict[str, list[str]]:
    later = [row for isa in ISAS for row in _differences(isa) if row[1] != "-"]
    return {row[0]: row for row in later + _lines()}


@cache
def traits_of(name: str) -> Trait:
    """The rows of one name differ only in their implicit registers. A pseudo-op has no row."""
    row = _by_name().get(name)
    return _traits(name, row[1], row[-1].rpartition("|")[2]) if row else NO_TRAIT


def has_trait(name: str, any_of: Trait) -> bool:
    return bool(traits_of(name)._value_ & any_of._value_)  # `&` of two flags is slow


def access_size(name: str) -> int:
    """The bytes at each address of an LDS or scratch access."""
    return int(_by_name()[name][-1].partition("bytes=")[2].split()[0], 16)


def lds_offsets(access: Instruction) -> tuple[int, ...]:
    """How many bytes each part of an LDS access lies past the address in its register."""
    modifiers = access.modifiers
    if not has_trait(access.name, Trait.TWO_ADDRESSES):
        return (modifiers.get("offset", 0),)
    unit = access_size(access.name) * (64 if has_trait(access.name, Trait.STRIDE64) else 1)
    return unit * modifiers.get("offset0", 0), unit * modifiers.get("offset1", 0)


def names(isa: InstructionSet) -> list[str]:
    return list(rows_of(isa))


@cache
def numbered(isa: InstructionSet) -> dict[tuple[str, int], str]:
    """The name of each format and opcode number. VOP3 has the long forms of short opcodes too."""
    bases = isa.encoding.long_opcode_bases
    found = {}
    for name, (format, cell, rest) in rows_of(isa).items():
        number = int(cell.partition("=")[0], 16)
        found[format, number] = name
        if format in bases and " e64" in rest:
            found["vop3", bases[format] + number] = name
    return found


@cache
def dual_names(isa: InstructionSet) -> dict[int, str]:
    """The name of each opcode number of dual issue."""
    if "dual" not in isa.encoding.forms:
        return {}
    found = ((re.search(r"dual=(\w+)", rest), name) for name, (_, _, rest) in rows_of(isa).items())
    return {int(match[1], 16): name for match, name in found if match}


@cache
def spellings(isa: InstructionSet) -> dict[str, str]:
    """The name of each mnemonic, as this generation spells it."""
    return {cell.partition("=")[2] or name: name for name, (_, cell, _) in rows_of(isa).items()}


@cache
def _slot(text: str, format: str, isa: InstructionSet, wave_size: int) -> Slot:
    field, _, rest = text.partition(":")
    type, _, accepts = rest.partition(":")
    if not type:
        return Slot(field, "int", "i", 0)
    type, _, halves = type.partition(".")
    if type == "mask":
        bits = wave_size
    elif type.startswith("tile"):
        bits = max(32 * int(type[4:] or 8) * 32 // wave_size, 32)
    else:
        bits = 32 if type == "mix" else int(re.sub(r"\D", "", type)) * (2 if "pk_" in type else 1)
    if not accepts:
        usual = {"src0": "vsc", "src1": "vsc", "src2": "vsc", "ssrc0": "sc", "ssrc1": "sc"}
        accepts = usual.get(field, "c" if field == "literal" else "v" if field[0] in "vd" else "s")
    if field == "saddr" or (field, format) == ("soffset", "smem") or format == "exp":
        accepts += "n"
    is_memory = _UNITS[format] != "valu" and format in ACCUMULATOR_BITS
    if (
        isa.has(Feature.ACCUMULATORS)
        and is_memory
        and any(field in group for group in ACCUMULATOR_BITS[format].values())
    ):
        accepts += "a"
    return Slot(field, type, accepts, bits, bool(halves) and isa.has(Feature.TRUE16))


@cache
def find(name: str, isa: InstructionSet, wave_size: int) -> Opcode:
    """Raises KeyError for a name that the generation lacks."""
    format, cell, rest = rows_of(isa)[name]
    number, _, spelling = cell.partition("=")
    operand_text, option_text, trait_text = rest.split("|")
    traits, options = _traits(name, format, trait_text), {}
    for option in option_text.split():
        if has_option(isa, format, option):
            key, _, value = option.partition("=")
            options[key] = int(value, 16) if value else -1
    if wave_size == 64:
        options.pop("dual", None)
    forms = tuple(form for form in isa.encoding.forms if form.rstrip("8") in options)
    operands = tuple(_slot(text, format, isa, wave_size) for text in operand_text.split())
    # s_and_saveexec_b32 touches exec_lo at any wave size.
    saves_exec = format == "sop1" and operands and operands[0].field == "sdst"
    mask_size = operands[0].size if saves_exec else wave_size // 32
    sizes = {VCC: mask_size, EXEC: mask_size, FLAT_SCRATCH: 2}
    sets_base = isa.has(Feature.FLAT_SCRATCH_REGISTER) and not isa.has(Feature.ARCHITECTED_SCRATCH)
    used = traits if sets_base else traits & ~Trait.READS_FLAT_SCRATCH

    def implicit(table: dict[Trait, int]) -> tuple[Register, ...]:
        return tuple(Register("s", n, sizes.get(n, 1)) for t, n in table.items() if t in used)

    return Opcode(
        name=name,
        spelling=spelling or name,
        isa=isa,
        wave_size=wave_size,
        format=format,
        number=int(number, 16),
        unit="control" if Trait.PAUSE in traits else _UNITS[format],
        forms=forms,
        operands=operands,
        destinations=sum(slot.field in _DESTINATIONS for slot in operands),
        traits=traits,
        modifiers={
            key: bits
            for key, bits in options.items()
            if key not in (*forms, *_NO_MODIFIERS) and key[-1] != "!"
        },
        required=tuple(key[:-1] for key in options if key[-1] == "!"),
        fixed_bits=options.get("fixed", 0),
        inline_only=options.get("no_literal", 0),
        dual_number=options.get("dual"),
        implicit_reads=implicit(_IMPLICIT_READS),
        implicit_writes=implicit(_IMPLICIT_WRITES),
        has_narrow_source=any(slot.bits == 16 and "c" in slot.accepts for slot in operands),
    )


def lookup(name: str, target: Target) -> Opcode | None:
    try:
        return find(name, target.chip.isa, target.wave_size)
    except KeyError:
        return None


def opcode_of(instruction: Instruction, target: Target) -> Opcode:
    try:
        return find(instruction.name, target.chip.isa, target.wave_size)
    except KeyError:
        raise Error(f"{target.chip.name} has no instruction {instruction.name}") from None


def _registers(operands: tuple[object, ...]) -> list[Register]:
    return [
        operand
        for operand in operands
        if isinstance(operand, Register) and (operand.first != NULL or operand.file != "s")
    ]


def reads(instruction: Instruction, target: Target) -> list[Register]:
    """The registers that an instruction reads, named or not.

    A destination counts where the result is computed from it. It does not count where part of it
    is merely left alone: other lanes, or the other half under a 16-bit result. The register
    that a `movrel` instruction reaches through m0 is not known, and its base is listed.
    """
    opcode = opcode_of(instruction, target)
    modifiers = instruction.modifiers
    reads_destination = opcode.accumulates or Trait.SWAPS in opcode.traits
    found = _registers(instruction.operands[0 if reads_destination else opcode.destinations :])
    found += opcode.implicit_reads
    if any(map(modifiers.get, _READ_M0)) and Trait.READS_M0 not in opcode.traits:
        found.append(Register("s", M0))
    if instruction.second is not None:
        found += reads(instruction.second, target)
    return found


def writes(instruction: Instruction, target: Target) -> list[Register]:
    """The registers that an instruction writes in whole or in part, named or not."""
    opcode = opcode_of(instruction, target)
    traits = opcode.traits
    found = _registers(instruction.operands[: 2 if Trait.SWAPS in traits else opcode.destinations])
    if opcode.is_atomic and not opcode.destinations and instruction.modifiers.get("glc"):
        # Buffer, image and scalar atomics return the old value in their data registers.
        data = _registers(instruction.operands)[0]
        found.append(data._replace(size=data.size // 2) if Trait.COMPARE_SWAP in traits else data)
    elif Trait.MOVES_POINTER in traits:
        found += _registers(instruction.operands[1:2])
    found += opcode.implicit_writes
    if instruction.second is not None:
        found += writes(instruction.second, target)
    return found


class _Shape(NamedTuple):
    """What follows from the name alone. `first_read` is -1 if the operands need a closer look."""

    kinds: int
    traits: Trait
    first_read: int
    written: int
    reads: int
    writes: int
    halves: int


@cache
def _shape(name: str, isa: InstructionSet, wave_size: int) -> _Shape:
    opcode = find(name, isa, wave_size)
    kinds = F.ANY | F.UNIT_KINDS.get(opcode.unit, 0)
    kinds |= sum(kind for trait, kind in F.TRAIT_KINDS.items() if trait & opcode.traits)
    kinds |= F.STORES * opcode.is_atomic | F.COMPUTES * (opcode.unit == "valu" and name != "v_nop")
    kinds |= F.ZERO_TEST * (Trait.BRANCH | Trait.READS_VCC in opcode.traits)
    first_read = 0 if opcode.accumulates else opcode.destinations
    if opcode.traits & (Trait.SWAPS | Trait.ATOMIC | Trait.MOVES_POINTER):
        first_read = -1
    read, written = F.register_bits(opcode.implicit_reads), F.register_bits(opcode.implicit_writes)
    has_half_data = isa.has(Feature.TRUE16) and opcode.traits & (Trait.LOW_HALF | Trait.HIGH_HALF)
    halves = sum(
        1 << index
        for index, slot in enumerate(opcode.operands)
        if slot.has_halves or (has_half_data and slot.field in ("vdst", "vdata", "data0"))
    )
    return _Shape(kinds, opcode.traits, first_read, opcode.destinations, read, written, halves)


def _high_halves(instruction: Instruction, target: Target) -> int:
    opcode = opcode_of(instruction, target)
    if Trait.HIGH_HALF in opcode.traits:
        return -1
    selects = instruction.modifiers.get("op_sel", 0)
    return sum(1 << n for n, slot in enumerate(opcode.operands) if selects & slot.modifier_bit)


def footprint_of(instruction: Instruction, target: Target) -> F.Footprint:
    """It agrees with `reads` and `writes`, and is quicker."""
    name, isa = instruction.name, target.chip.isa
    kinds, traits, first_read, results, read, written, halves = _shape(name, isa, target.wave_size)
    if first_read < 0 or instruction.second or not _READ_M0.isdisjoint(instruction.modifiers):
        read = F.register_bits(reads(instruction, target))
        written = F.register_bits(writes(instruction, target))
    else:
        for index, operand in enumerate(instruction.operands):
            if type(operand) is Register:
                bits = F.BITS[operand]
                if index < results:
                    written |= bits
                if index >= first_read:
                    read |= bits
    if "dpp" in instruction.form:
        kinds |= F.DPP
    elif instruction.second:
        kinds |= F.DUAL
    elif name == "s_waitcnt_depctr":
        waits = ~F.immediate(instruction)
        kinds |= sum(kind for kind, field in F.DEPCTR_FIELDS.items() if waits & field == field)
    if written & F.VCC_BITS == F.VCC_BITS:
        kinds |= F.WHOLE_VCC
    if read & F.ZERO_FLAGS:
        kinds |= F.ZERO_TEST
    high_halves = halves and halves & _high_halves(instruction, target)
    return F.Footprint(instruction, kinds, traits, read, written, halves, high_halves)
