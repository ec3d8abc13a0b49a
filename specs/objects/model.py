"""A GCN code object after loading, and a kernel on its way into one."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.chips import Chip, Target

# The fields of a kernel descriptor, named as the `.amdhsa_` directives are, without the prefix.
# `next_free_vgpr` and `next_free_sgpr` come back from the bytes rounded up to their granules.
Descriptor = dict[str, int]


@dataclass
class LoadedKernel:
    """`entry` and `size` delimit its code in the image. `metadata` is its part of the note.

    A PAL shader has no descriptor, and may run on past its end, into code that the driver adds.
    That a function `is_called`, and may end in code that never runs, only its IR can say.
    Where it `has_source` to be proved against, the IR says whether it `has_dynamic_lds` and whether
    it `lacks_stack`, which metadata need not.
    """

    name: str
    target: Target
    entry: int
    size: int
    descriptor: Descriptor
    metadata: dict[str, Any]
    is_shader: bool = False
    is_called: bool = False
    has_source: bool = False
    has_dynamic_lds: bool = False
    lacks_stack: bool = False


class Variable(NamedTuple):
    """A symbol of data."""

    place: range
    is_exported: bool


@dataclass
class CodeObject:
    """`image` is what a loader maps, from address 0. The ranges say what may be run or written."""

    chip: Chip
    version: int
    image: bytes
    executable: list[range]
    writable: list[range]
    kernels: dict[str, LoadedKernel]
    metadata: dict[str, Any]
    witness: bytes | None = None
    relocations: list[tuple[int, int]] = field(default_factory=list)  # place, address stored there
    open_words: list[int] = field(default_factory=list)  # in shaders, for the driver to fill in
    variables: dict[str, Variable] = field(default_factory=dict)
    imports: dict[int, str] = field(default_factory=dict)  # made-up places of undefined symbols

    def require_linked(self) -> None:
        """Only a function's IR can say what is expected of an import."""
        for name in self.imports.values():
            raise Error(f"undefined symbol '{name}'")


@dataclass
class Data:
    """A module's variables, in one block. `pointers` has places in it, and where each points."""

    content: bytearray = field(default_factory=bytearray)
    align: int = 4
    writable: bool = False
    variables: dict[str, Variable] = field(default_factory=dict)
    pointers: dict[int, int] = field(default_factory=dict)


@dataclass
class BuiltKernel:
    """Each of `data_references` gives the offsets in `code` of an `s_getpc_b64`, and of the
    `s_add_u32` and `s_addc_u32` in whose literals the writer fills in the distance to the `Data`.
    """

    name: str
    code: bytes
    descriptor: Descriptor
    metadata: dict[str, Any]
    data_references: list[tuple[int, int, int]] = field(default_factory=list)
