"""A kernel's machine code in the one shape that is drawn, whatever the chip."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from waveproof.specs.ir.program import Kernel
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import KernelWitness, Location


class Slot(NamedTuple):
    """One instruction of a VLIW group. `reads` has what it reads in each of the three cycles."""

    text: str
    reads: tuple[str, ...]
    why_not_earlier: str = ""


@dataclass
class Row:
    """An instruction, or a group of `slots`. `reads` and `writes` have a bit for each register.

    `successors` are row numbers. `addresses` are those that a finding may name for this row.
    """

    addresses: range
    text: str
    reads: int = 0
    writes: int = 0
    successors: tuple[int, ...] = ()
    label: str = ""
    slots: Mapping[str, Slot | None] = field(default_factory=dict)


class Figures(NamedTuple):
    """`values` are by the name that `--stats --json` gives them."""

    values: dict[str, int]
    occupancy_limit: str = ""


@dataclass
class KernelView(ABC):
    """`banks` gives the bits of each kind of register, the one that limits occupancy first.

    `occupancy` pairs a count of those registers with the waves that it allows. The witness counts
    addresses from `entry`.
    """

    rows: list[Row]
    entry: int
    figures: Figures
    banks: Mapping[str, int]
    occupancy: list[tuple[int, int]] = field(default_factory=list)

    @abstractmethod
    def place(self, location: Location, address: int) -> tuple[str, str]:
        """The bank and the name of a place that the witness speaks of at `address`."""

    @abstractmethod
    def subject(self, kernel: Kernel, witness: KernelWitness) -> tuple[Kernel, dict[Term, Term]]:
        """The form of the kernel that the witness speaks of, and where its objects are."""


def _union(sets: Iterable[int]) -> int:
    total = 0
    for bits in sets:
        total |= bits
    return total


def pressure(view: KernelView) -> dict[str, list[int]]:
    """For each bank, how many of its registers hold a value that is still needed after each row."""
    rows = view.rows
    before, after = [0] * len(rows), [0] * len(rows)
    changed = True
    while changed:
        changed = False
        for number in reversed(range(len(rows))):
            row = rows[number]
            after[number] = _union(before[following] for following in row.successors)
            live = after[number] & ~row.writes | row.reads
            changed |= live != before[number]
            before[number] = live
    # A jump taken with no lane active passes over writes, and would stretch them back to the entry.
    touched = at_launch = 0
    for row in rows:
        at_launch |= row.reads & ~touched
        touched |= row.reads | row.writes
    defined = at_launch
    for number, row in enumerate(rows):
        defined |= row.writes
        after[number] &= defined
    return {
        name: [(live & bits).bit_count() for live in after] for name, bits in view.banks.items()
    }
