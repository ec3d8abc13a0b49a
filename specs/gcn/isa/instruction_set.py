"""All that one instruction set has of its own. No part has a default, so none can be forgotten."""

from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import NamedTuple

from waveproof.specs.gcn.encoding.formats import Field, Format
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.timing.caches import MemoryModel
from waveproof.specs.gcn.timing.hazard_rows import Pair


class Encoding(NamedTuple):
    formats: Mapping[str, Format]  # where prefixes nest, the longer comes first
    forms: tuple[str, ...]
    long_opcode_bases: Mapping[str, int]  # added to a short vector opcode, for its VOP3 opcode
    sgprs: int
    no_saddr: int
    scratch_has_vaddr: Field | None  # where an access may have both addresses
    image_extra_words: Field  # of further address registers
    image_addresses: int  # the most that are named apart, or 0 if their size is not encoded
    padding: tuple[int, int, int] | None  # a word, the size of a cache line, and lines to fill
    unmodelled: tuple[int, ...]  # the top six bits of formats for images that are left out


class Symbols(NamedTuple):
    """The names that assembly has."""

    registers: Mapping[str, int]  # single scalar ones
    register_pairs: Mapping[str, int]
    hardware_registers: Mapping[int, str]
    messages: Mapping[int, str]
    dpp_controls: Mapping[int, str]
    export_targets: Mapping[int, str]
    buffer_formats: tuple[str, ...]  # none where the data and the number format are two fields
    vector_modifiers: Mapping[str, str]  # those that are spelled in another way
    aliases: Mapping[str, str]  # which the assembler takes too
    older_spellings: "InstructionSet | None"  # as it does this one's mnemonics
    marks_low_halves: bool  # with `.l`, in an instruction that names no high half


class Counters(NamedTuple):
    """The fields of `s_waitcnt`, and the counter that each kind of event raises.

    A chip with `waits` has those instructions instead, and its `s_waitcnt` waits for everything.
    """

    waitcnt: Mapping[str, Field]
    waits: Mapping[str, Mapping[str, Field]]  # those of several counters come first
    sizes: Mapping[str, int]  # the largest value of each counter that `s_waitcnt` lacks
    scalar_load: str
    vector_load: str
    vector_store: str
    lds: str
    attribute_load: str
    export: str  # or any other access that holds on to its sources
    message: str
    flat_is_ordered: bool
    ordered_ports: tuple[str, ...]  # kinds of vector load that write their registers in order


class Barrier(NamedTuple):
    instructions: tuple[
        str, ...
    ]  # of two, the first says that the wave is there, and the last waits
    drained: tuple[str, ...]  # if it names counters, nothing may be in flight at a barrier

    @property
    def is_split(self) -> bool:
        return len(self.instructions) > 1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InstructionSet:
    name: str
    # Its opcodes are those of its parent, changed by the file of its name in `tables/differences`.
    # With no parent, it has a column of the tables.
    parent: "InstructionSet | None"
    title: str
    features: Feature
    encoding: Encoding
    symbols: Symbols
    counters: Counters
    hazards: tuple[Pair, ...]
    memory_model: MemoryModel
    barrier: Barrier
    # Whether `s_max` of equal values sets scc, and whether a proof may rely on that. The guides to
    # Vega, RDNA 2 and RDNA 3 compare with >, and those to CDNA 3 and RDNA 3.5 with >=. tinygrad's
    # emulator, which is tested against chips, corrects that >= to >.
    scc_of_equal_maximum: tuple[bool, bool]

    def has(self, feature: Feature) -> bool:
        return feature in self.features

    def __reduce__(self) -> tuple[object, ...]:
        """It goes to another process by name, since its rules hold functions."""
        return _named, (self.name,)


def _named(name: str) -> InstructionSet:
    every: tuple[InstructionSet, ...] = resolve_name(f"{__package__}.chips:ISAS")
    return next(isa for isa in every if isa.name == name)
