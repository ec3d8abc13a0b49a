"""Checking that a launch, as the descriptor and the metadata ask for it, is the IR's."""

from collections.abc import Iterable, Mapping
from typing import Any

from waveproof.specs.gcn import abi
from waveproof.specs.gcn.instruction import FLAT_SCRATCH
from waveproof.specs.gcn.meaning.control import FLAT_SCR_HI, FLAT_SCR_LO
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Kernel, Space
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Holds, KernelWitness, Location
from waveproof.verify.refine.failure import Failure
from waveproof.verify.refine.gcn.registers import FIRST_HARDWARE_CELL
from waveproof.verify.refine.layout import Layout

_PAGE = 4096  # a loader keeps no greater alignment

# What `specs.gcn.meaning` takes for granted.
_FIXED_FIELDS = {
    "float_round_mode_32": 0,
    "float_round_mode_16_64": 0,
    "ieee_mode": 1,
    "dx10_clamp": 1,
    "fp16_overflow": 0,
}
# The first spreads a group over several caches, and the second gives the code another entry.
_UNMODELLED_FIELDS = ("tg_split", "user_sgpr_kernarg_preload_length")
_SAME_IN_METADATA = (
    ".kernarg_segment_size",
    ".group_segment_fixed_size",
    ".private_segment_fixed_size",
    ".max_flat_workgroup_size",
    ".wavefront_size",
)


def check_descriptor(kernel: Kernel, loaded: LoadedKernel) -> None:
    descriptor = loaded.descriptor
    if not descriptor:
        raise Failure("descriptor", "the kernel has no descriptor")
    wanted = _FIXED_FIELDS | {name: 0 for name in descriptor if name.startswith("exception_")}
    wanted |= {name: 0 for name in _UNMODELLED_FIELDS if name in descriptor}
    wanted["float_denorm_mode_32"] = 0 if kernel.flush_f32 else 3
    wanted["float_denorm_mode_16_64"] = 0 if kernel.flush_f16_f64 else 3
    for name, value in wanted.items():
        if descriptor[name] != value:
            raise Failure("descriptor", f"{name} is {descriptor[name]}, and the IR needs {value}")


def check_metadata(kernel: Kernel, loaded: LoadedKernel, used: Iterable[Term]) -> None:
    """The runtime lays out the arguments by the metadata, and fills in only those listed."""
    used = list(used)
    found = loaded.metadata
    # Describe the kernel with room for all that it reads, whatever the descriptor says.
    size = abi.describe_kernel(kernel, loaded.target, used, uses_scratch=False)["kernarg_size"]
    descriptor = loaded.descriptor
    wanted = abi.kernel_metadata(kernel, loaded.target, descriptor | {"kernarg_size": size}, used)
    wanted[".kernarg_segment_size"] = descriptor["kernarg_size"]
    for key in _SAME_IN_METADATA:
        if found.get(key) != wanted[key]:
            raise Failure("metadata", f"{key} is {found.get(key)}, and should be {wanted[key]}")
    arguments = [_essentials(argument) for argument in found.get(".args", ())]
    explicit = [entry for entry in arguments if not entry[2].startswith("hidden_")]
    if explicit != [_essentials(each) for each in wanted[".args"][: len(kernel.arguments)]]:
        raise Failure("metadata", "the arguments do not have the IR's offsets, sizes and kinds")
    if kernel.explicit_size > descriptor["kernarg_size"]:
        raise Failure("metadata", "the arguments do not fit in their segment")
    hidden = arguments[len(explicit) :]
    for offset, _, kind, _ in hidden:
        if offset < kernel.hidden_offset or not kind.startswith("hidden_"):
            raise Failure("metadata", f"{kind} at {offset} lies among the explicit arguments")
    for entry in map(_essentials, wanted[".args"][len(explicit) :]):
        offset, length, kind, _ = entry
        there = [
            each for each in hidden if each[0] < offset + length and offset < each[0] + each[1]
        ]
        # What the runtime provides only on request has no value that a pointer could rely on.
        on_request = abi.hidden_arguments(kernel)[kind].unless or kind == "hidden_dynamic_lds_size"
        is_reached = inputs.KERNARG_POINTER in used and not on_request
        if (is_reached or _is_read(offset, length, used)) and (
            there != [entry] or offset + length > descriptor["kernarg_size"]
        ):
            raise Failure("metadata", f"{kind} is read, and is not listed at {offset}")


def _is_read(offset: int, size: int, used: list[Term]) -> bool:
    words = (inputs.segment_word("kernarg", at) for at in range(offset & ~3, offset + size, 4))
    return any(word in used for word in words)


def _essentials(argument: Mapping[str, Any]) -> tuple[int, int, str, int]:
    return (
        argument.get(".offset", -1),
        argument.get(".size", 0),
        argument.get(".value_kind", ""),
        argument.get(".pointee_align", 1),
    )


def check_layout(
    kernel: Kernel, image: CodeObject, loaded: LoadedKernel, witness: KernelWitness
) -> Layout:
    descriptor = loaded.descriptor
    sizes = {
        Space.LOCAL: descriptor["group_segment_fixed_size"],
        Space.PRIVATE: descriptor["private_segment_fixed_size"],
        Space.GLOBAL: len(image.image) - witness.data_address,
    }
    layout = Layout(kernel, witness.layout, sizes)
    for offsets, item in layout.placed[Space.GLOBAL]:
        start = witness.data_address + offsets.start
        stop = start + item.size
        if start < 0 or start % item.align or item.align > _PAGE:
            raise Failure("layout", f"{item.name} is not aligned to {item.align}")
        is_moved = any(start - 8 < place < stop for place, _ in image.relocations)
        if is_moved or image.image[start:stop] != item.data.ljust(item.size, b"\0"):
            raise Failure("layout", f"the object does not hold the initial value of {item.name}")
        is_writable = any(start >= span.start and stop <= span.stop for span in image.writable)
        if item.writable and item.size and not is_writable:
            raise Failure("layout", f"{item.name} is not in writable memory")
    return layout


def scratch_setup(loaded: LoadedKernel) -> list[Holds] | None:
    """What must hold for an access to reach the wave's scratch memory, or None if it has none."""
    descriptor, target = loaded.descriptor, loaded.target
    if not descriptor["private_segment_fixed_size"]:
        return None
    if target.has("architected_scratch"):
        return [] if descriptor["enable_private_segment"] else None
    base = T.add(abi.SCRATCH_BASE, T.zext(abi.SCRATCH_WAVE_OFFSET, 64))
    cells = (FIRST_HARDWARE_CELL + FLAT_SCR_LO, FIRST_HARDWARE_CELL + FLAT_SCR_HI)
    if target.has("flat_scratch_register"):
        cells = (FLAT_SCRATCH, FLAT_SCRATCH + 1)
    return [Holds(Location("s", cell), T.extract(base, 32 * n, 32)) for n, cell in enumerate(cells)]
