"""The hints that a compiler may give the checker. None is trusted: a wrong one costs the proof.

Terms are over the roots of `specs.ir.program`. Addresses are bytes from the kernel's entry.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from waveproof.specs.terms.core import Term

SECTION = ".waveproof.witness"


class Location(NamedTuple):
    """A place for up to 32 bits. The kinds on GCN are:

    `v`, `s`  a vector or scalar register; accumulator n is `v` 256 + n
    `mask`    this lane's bit of the lane mask that starts at a scalar register
    `scc`     the scalar condition, with number 0
    `slot`    the word at a byte offset of the lane's scratch memory
    `lane`    a scalar kept in one lane of a VGPR, numbered 64 * VGPR + lane
    `lane_mask`  like `mask`, for a lane mask that starts in such a lane
    """

    kind: str
    number: int


class Holds(NamedTuple):
    """The low `term.width` bits of `location` equal `term`."""

    location: Location
    term: Term


class Step(NamedTuple):
    """A term may be replaced by `new`: by the lemma of that name, or else provably."""

    new: Term
    lemma: str = ""


class Cut(NamedTuple):
    """A lane that is active at `address` stands in IR block `block`, just after its phis."""

    address: int
    block: int
    holds: tuple[Holds, ...]


class Covers(NamedTuple):
    """Byte n of an instruction's transfer is byte n + `shift` of the statement's access."""

    statement: int
    shift: int = 0
    transfer: int = 0


class BankChoice(NamedTuple):
    """The banks in which `mapping` reads the operands of `term` and leaves its `result`.

    The value is then copied to `home`. One that is not `is_placed` has no register of its own. A
    root has `sources` in place of operands, and a branch on `term` has no result. `why` is for
    people to read.
    """

    term: Term
    mapping: str
    operands: tuple[str, ...]
    result: str
    home: str
    is_placed: bool
    sources: tuple[Term, ...]
    why: str


@dataclass
class KernelWitness:
    """The checker first applies `expansions` to the kernel, then `layout`, then `steps`.

    `layout` gives each memory object's offset: in LDS, in scratch, or from the data pointer, which
    is `data_address` in the code object. `steps` rewrite terms bottom-up, until none applies.
    `results` says what holds after the instruction at an address, in a lane that is active.
    `covers` says which statements the instruction at an address carries out. `banks` lists
    operands before their users, and may be empty.
    """

    expansions: tuple[str, ...] = ()
    layout: dict[str, int] = field(default_factory=dict)
    data_address: int = 0
    steps: dict[Term, Step] = field(default_factory=dict)
    cuts: list[Cut] = field(default_factory=list)
    results: dict[int, tuple[Holds, ...]] = field(default_factory=dict)
    covers: dict[int, tuple[Covers, ...]] = field(default_factory=dict)
    banks: list[BankChoice] = field(default_factory=list)
