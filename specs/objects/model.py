"""A GCN code object after loading, and a kernel on its way into one."""

from dataclasses import dataclass, field
from typing import Any

from waveproof.specs.gcn.chips import Chip, Target

# The fields of a kernel descriptor, named as the `.amdhsa_` directives are, without the prefix.
# `next_free_vgpr` and `next_free_sgpr` come back from the bytes rounded up to their granules.
Descriptor = dict[str, int]


@dataclass
class LoadedKernel:
    """`entry` and `size` delimit its code in the image. `metadata` is its part of the note.

    A PAL shader has no descriptor, and may run on past its end, into code that the driver adds.
    Metadata need not say that a kernel `has_dynamic_lds`, so that is set where the IR does.
    """

    name: str
    target: Target
    entry: int
    size: int
    descriptor: Descriptor
    metadata: dict[str, Any]
    is_shader: bool = False
    has_dynamic_lds: bool = False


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


@dataclass
class BuiltKernel:
    """`data` holds the kernel's globals.

    Each of `data_references` gives the offsets in `code` of an `s_getpc_b64`, and of the
    `s_add_u32` and `s_addc_u32` in whose literals the writer fills in the distance to `data`.
    """

    name: str
    code: bytes
    descriptor: Descriptor
    metadata: dict[str, Any]
    data: bytes = b""
    data_align: int = 4
    data_writable: bool = False
    data_references: list[tuple[int, int, int]] = field(default_factory=list)
