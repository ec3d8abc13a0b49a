"""Writes the opcode tables, with llvm-mc-22 on PATH.

`python tools/generate_opcodes.py` writes them all. With the names of instruction sets that have a
parent, it writes only their files in tables/differences.

The traits of each row are kept. A new row gets `?`, to be replaced from the guide to its chip.
"""

import re
import sys
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from llvm_mc import LlvmMc
from probe_opcodes import Probed, probe

from waveproof.specs.gcn.isa.chips import CHIPS, ISAS
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.opcodes import COLUMNS, TABLES, has_option, rows_of, spellings

# The first chip of each instruction set is probed.
PROBED = {chip.isa.name: chip for chip in reversed(CHIPS.values())}

FOLDER = Path(__file__).parent.parent / "specs" / "gcn" / "isa" / "tables"
HEADER = f"""\
# tools/generate_opcodes.py probes llvm-mc-22 for all but the traits, which are written by hand.
# name, format, opcode on {" ".join(COLUMNS)}, operands | options | traits. See ../opcodes.py.
"""
DIFFERENCES = FOLDER / "differences"

# gfx1100's assembler takes most older names as aliases and answers with its own. Not these.
RENAMES = [
    (r"v_addc_co_u32", "v_add_co_ci_u32"),
    (r"v_sub(b)(rev)?_co_u32", r"v_sub\2_co_ci_u32"),
    (r"v_(add|sub|subrev)_([iu]32)", r"v_\1_nc_\2"),
    (r"v_(add|sub)_([iu]16)", r"v_\1_nc_\2"),
    (r"v_(cmpx?)_tru_(f\d+)", r"v_\1_t_\2"),
    (r"(s_\w*?_(?:load|store))_dword", r"\1_b32"),
]
# What RDNA 4 spells in a new way.
RESPELT = [
    (r"s_(add|sub)(k?)_co_([iu]32)", r"s_\1\2_\3"),
    (r"s_add_co_ci_u32", "s_addc_u32"),
    (r"s_sub_co_ci_u32", "s_subb_u32"),
    (r"v_mad_co_(\w+)", r"v_mad_\1"),
    (r"(\w+)_num_(\w+)", r"\1_\2"),
    (r"(\w+_atomic)_sub_clamp_u32", r"\1_csub_u32"),
    (r"ds_(param|direct)_load", r"lds_\1_load"),
    (r"s_wait_alu", "s_waitcnt_depctr"),
    (r"export", "exp"),
]
# Aliases that differ: in the order of their data, and in whether bytes are signed.
DISTINCT = re.compile(r"ds_cmpst_|v_dot\d_i32_i[48]")

Traits = dict[tuple[str, str], list[str]]


@dataclass
class Row:
    name: str
    format: str
    operands: list[str]
    cells: dict[str, str] = field(default_factory=dict)
    options: dict[str, list[str]] = field(default_factory=dict)

    def all_options(self) -> list[str]:
        return list(
            dict.fromkeys(option for options in self.options.values() for option in options)
        )

    def take(self, isa: str, probed: Probed) -> bool:
        """Adds a generation if it differs from the others only in what it lacks altogether."""
        shapes = [
            [operand.replace(".h", "") for operand in each]
            for each in (self.operands, probed.operands)
        ]
        options = self.options | {isa: probed.options}
        union = {option for each in options.values() for option in each}
        if probed.format != self.format or shapes[0] != shapes[1] or isa in self.cells:
            return False
        for other, own in options.items():
            if set(own) != {
                option for option in union if has_option(PROBED[other].isa, self.format, option)
            }:
                return False
        self.options = options
        self.cells[isa] = f"{probed.number:x}" + (
            "" if probed.name == self.name else f"={probed.name}"
        )
        return True

    def text(self, known: Traits, columns: tuple[str, ...] = COLUMNS) -> str:
        cells = " ".join(f"{self.cells.get(isa, '-'):>3}" for isa in columns)
        parts = [
            f"{self.name:<28} {self.format:<7}",
            cells,
            *self.operands,
            "|",
            *self.all_options(),
            "|",
            *known.get((self.name, self.format), ["?"]),
        ]
        return " ".join(parts) + "\n"


def newest_names(opcodes: list[Probed], newest: set[str]) -> list[str]:
    mc = LlvmMc(PROBED["gfx11"].name)
    # A specimen may use a field that gfx1100 lacks, so its short form and bare text are tried too.
    attempts = [
        mc.assemble([probed.specimen.text for probed in opcodes]),
        mc.assemble([(probed.short or probed.specimen).text for probed in opcodes]),
    ]
    names = []
    for probed, *answers in zip(opcodes, *attempts, strict=True):
        name = next((answer.mnemonic for answer in answers if answer), probed.name)
        for pattern, replacement in RENAMES:
            renamed = re.fullmatch(pattern, probed.name)
            if renamed and renamed.expand(replacement) in newest:
                name = renamed.expand(replacement)
        names.append(probed.name if DISTINCT.match(probed.name) else name)
    return names


def known_traits() -> Traits:
    """The last column of the tables as they stand, by name and format."""
    found: Traits = {}
    for path in sorted(FOLDER.rglob("*.txt")):
        for line in path.read_text().splitlines():
            if "|" in line and not line.startswith("#"):
                name, format, *_ = line.split()
                traits = line.rpartition("|")[2].split()
                if traits != ["?"] and found.setdefault((name, format), traits) != traits:
                    raise SystemExit(f"the rows of {name} differ in their traits")
    return found


def inherited_names(
    opcodes: list[Probed], isa: InstructionSet, parent: InstructionSet
) -> list[str]:
    """A mnemonic keeps the name that it has elsewhere, or that of its alias on the parent."""
    known = {
        spelling: name
        for each in ISAS
        if not each.parent
        for spelling, name in spellings(each).items()
    }
    known |= spellings(parent)
    for probed, (pattern, replacement) in product(opcodes, RESPELT):
        if respelt := re.fullmatch(pattern, probed.name):
            known[probed.name] = respelt.expand(replacement)
    texts = [probed.specimen.text for probed in opcodes]
    answers = LlvmMc(PROBED[parent.name].name).assemble(texts)
    taken = {known.get(probed.name) for probed in opcodes}
    names = []
    for probed, answer in zip(opcodes, answers, strict=True):
        alias = known.get(answer.mnemonic) if answer else None
        names.append(known.get(probed.name, alias if alias and alias not in taken else probed.name))
    if twice := {name for name in names if names.count(name) > 1}:
        raise SystemExit(f"two opcodes of {isa.name} are named {min(twice)}")
    return names


def write_differences(isa: InstructionSet, parent: InstructionSet) -> None:
    mc = LlvmMc(PROBED[isa.name].name, names_halves=isa.has(Feature.TRUE16))
    opcodes, inherited = probe(mc, isa), rows_of(parent)
    lines, traits = {name: f"{name:<28} -\n" for name in inherited}, known_traits()
    for name, probed in zip(inherited_names(opcodes, isa, parent), opcodes, strict=True):
        row = Row(name, probed.format, probed.operands)
        assert row.take(isa.name, probed), probed
        lines[name] = row.text(traits, (isa.name,))
        if name in inherited:
            format, cell, rest = inherited[name]
            operands, options, _ = rest.split("|")
            if not isa.has(Feature.TRUE16):
                operands = operands.replace(".h", "")
            own = {option for option in options.split() if has_option(isa, format, option)}
            old = format, cell, operands.split(), own
            if old == (row.format, row.cells[isa.name], row.operands, set(probed.options)):
                del lines[name]
    header = f"# How {isa.name} differs from {parent.name}, by tools/generate_opcodes.py. "
    header += "See ../../opcodes.py.\n"
    (DIFFERENCES / f"{isa.name}.txt").write_text(header + "".join(lines[n] for n in sorted(lines)))


def write_columns() -> None:
    rows: dict[str, list[Row]] = {}
    gfx9_names: dict[str, str] = {}
    for isa in sorted(COLUMNS, key=lambda isa: isa != "gfx11"):
        chip = PROBED[isa]
        opcodes = probe(LlvmMc(chip.name), chip.isa)
        for name, probed in zip(newest_names(opcodes, set(rows)), opcodes, strict=True):
            # gfx1100 cannot read CDNA's modifiers, so gfx900 answers.
            if not chip.has(Feature.WAVE32):
                name = gfx9_names.setdefault(probed.name, name)
            known = rows.setdefault(name, [])
            if any(isa in row.cells for row in known):
                raise SystemExit(f"two opcodes of {isa} are named {name}")
            if not any(row.take(isa, probed) for row in known):
                known.append(Row(name, probed.format, probed.operands))
                assert known[-1].take(isa, probed), probed
    traits = known_traits()
    for table, formats in TABLES.items():
        chosen = [row for name in sorted(rows) for row in rows[name] if row.format in formats]
        (FOLDER / f"{table}.txt").write_text(HEADER + "".join(row.text(traits) for row in chosen))


def main(names: list[str]) -> None:
    if unknown := set(names) - {isa.name for isa in ISAS if isa.parent}:
        raise SystemExit(f"{min(unknown)} is no instruction set with a parent")
    if not names:
        write_columns()
    for isa in ISAS:
        if isa.parent and (isa.name in names or not names):
            write_differences(isa, isa.parent)


if __name__ == "__main__":
    main(sys.argv[1:])
