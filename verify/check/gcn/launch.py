"""Checking that a launch, as the descriptor and the metadata ask for it, is the IR's."""

from collections.abc import Iterable, Mapping
from itertools import zip_longest
from math import prod
from typing import Any

from waveproof.specs.assumptions import assumption
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.chips import CHIPS
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import (
    Access,
    Collective,
    Kernel,
    Load,
    Scope,
    Space,
    Store,
    Synchronizing,
    terms_of,
)
from waveproof.specs.objects.model import CodeObject, LoadedKernel
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.float_formats import BYTE_FORMATS
from waveproof.specs.witness import KernelWitness
from waveproof.verify.check.gcn.memory.variables import Binding
from waveproof.verify.check.refinement.failure import Unprovable
from waveproof.verify.check.refinement.layout import MemoryLayout

# What `specs.gcn.meaning` takes for granted.
_FIXED_FIELDS = {
    "float_round_mode_32": 0,
    "float_round_mode_16_64": 0,
    "fp16_overflow": 0,
}
# The first spreads a group over several caches, and the second gives two lanes one VGPR.
_UNMODELLED_FIELDS = ("tg_split", "shared_vgpr_count")
_OWN = (Space.LOCAL, Space.PRIVATE)  # the host has no buffer there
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
        raise Unprovable("descriptor", "the kernel has no descriptor")
    if kernel.saturates and loaded.target.has(Feature.UNMODELLED_SATURATION):
        raise Unprovable("descriptor", "what FP16_OVFL does to fp8 is not modelled on this chip")
    wanted = _FIXED_FIELDS | {name: 0 for name in descriptor if name.startswith("exception_")}
    wanted |= {name: 0 for name in _UNMODELLED_FIELDS if name in descriptor}
    wanted["float_denorm_mode_32"] = 0 if kernel.flush_f32 else 3
    wanted["float_denorm_mode_16_64"] = 0 if kernel.flush_f16_f64 else 3
    if not loaded.target.has(Feature.FIXED_FLOAT_MODE):
        wanted |= {"ieee_mode": int(kernel.ieee_mode), "dx10_clamp": int(kernel.dx10_clamp)}
    for name, value in wanted.items():
        if descriptor[name] != value:
            raise Unprovable(
                "descriptor", f"{name} is {descriptor[name]}, and the IR needs {value}"
            )
    stated = kernel.features_on(loaded.target.chip.name)
    for name, is_on in loaded.target.settings.items():
        if stated.get(name, is_on) != is_on:
            raise Unprovable(
                "descriptor", f"the object and the IR have opposite settings of {name}"
            )


def check_wave_size(kernel: Kernel, image: CodeObject) -> list[str]:
    """What is assumed where an option has overridden a wave size that the kernel can observe."""
    target = image.kernels[kernel.name].target
    own_chip = kernel.attributes.get("target-cpu") or target.chip.name
    stated = kernel.features_on(own_chip)
    is_denied = target.wave_size == 64 and stated.get("wavefrontsize64") is False
    if not (is_denied or stated.get(f"wavefrontsize{96 - target.wave_size}")):
        return []
    scopes = {each.scope for each in kernel.statements if isinstance(each, Synchronizing)}
    asks = not {inputs.LANE_ID, inputs.WAVE_SIZE, inputs.WAVE_ID}.isdisjoint(terms_of(kernel))
    crosses = any(isinstance(each, Collective) for each in kernel.statements)
    if not (Scope.WAVE in scopes or asks or crosses):
        return []
    if image.witness is None and own_chip == target.chip.name:
        raise Unprovable(
            "descriptor", f"{kernel.name} has waves of {target.wave_size}, unlike its IR"
        )
    return [assumption("wave-size", kernel=kernel.name, size=target.wave_size)]


def check_byte_floats(kernel: Kernel, image: CodeObject) -> list[str]:
    """What is assumed where the same intrinsics meant other formats on the IR's own chip."""
    own, formats = CHIPS.get(kernel.attributes.get("target-cpu", "")), Feature.OCP_BYTE_FLOATS
    if own is None or own.has(formats) == image.chip.has(formats):
        return []
    names = {term.op for term in terms_of(kernel)}
    names |= {each.name for each in kernel.statements if isinstance(each, Collective)}
    if not any(word in name for name in names for word in ("fp8", "bf8", *BYTE_FORMATS)):
        return []
    return [assumption("byte-floats", kernel=kernel.name, chip=image.chip.name)]


def check_metadata(kernel: Kernel, loaded: LoadedKernel, used: Iterable[Term]) -> None:
    """The runtime lays out the arguments by the metadata, and fills in only those listed."""
    used = list(used)
    found = loaded.metadata
    # Describe the kernel with room for all that it reads, whatever the descriptor says.
    size = hsa.describe_kernel(kernel, loaded.target, used, uses_scratch=False)["kernarg_size"]
    descriptor = loaded.descriptor
    wanted = hsa.kernel_metadata(kernel, loaded.target, descriptor | {"kernarg_size": size}, used)
    wanted[".kernarg_segment_size"] = descriptor["kernarg_size"]
    # A required size is the only one that a launch may have, and `_check_claims` sees to it.
    required = found.get(".reqd_workgroup_size") and kernel.required_group_size
    if required and prod(required) <= kernel.max_group_size:
        key = ".max_flat_workgroup_size"
        wanted[key] = max(wanted[key], found.get(key, 0))
    for key in _SAME_IN_METADATA:
        if found.get(key) != wanted[key]:
            raise Unprovable("metadata", f"{key} is {found.get(key)}, and should be {wanted[key]}")
    _check_claims(kernel, found)
    arguments = [_essentials(argument) for argument in found.get(".args", ())]
    explicit = [entry for entry in arguments if not entry[2].startswith("hidden_")]
    if explicit != [_essentials(each) for each in wanted[".args"][: len(kernel.arguments)]]:
        raise Unprovable("metadata", "the arguments do not have the IR's offsets, sizes and kinds")
    if kernel.explicit_size > descriptor["kernarg_size"]:
        raise Unprovable("metadata", "the arguments do not fit in their segment")
    hidden = arguments[len(explicit) :]
    for offset, _, kind, _ in hidden:
        if offset < kernel.hidden_offset or not kind.startswith("hidden_"):
            raise Unprovable("metadata", f"{kind} at {offset} lies among the explicit arguments")
    for entry in map(_essentials, wanted[".args"][len(explicit) :]):
        offset, length, kind, _ = entry
        there = [
            each for each in hidden if each[0] < offset + length and offset < each[0] + each[1]
        ]
        # What the runtime provides only on request has no value that a pointer could rely on.
        on_request = hsa.hidden_arguments(kernel)[kind].unless or kind == "hidden_dynamic_lds_size"
        is_reached = inputs.KERNARG_POINTER in used and not on_request
        if (is_reached or _is_read(offset, length, used)) and (
            there != [entry] or offset + length > descriptor["kernarg_size"]
        ):
            raise Unprovable("metadata", f"{kind} is read, and is not listed at {offset}")


def _check_claims(kernel: Kernel, found: Mapping[str, Any]) -> None:
    """The runtime relies on these, and refuses launches by them, so the IR must make each."""
    size = found.get(".reqd_workgroup_size")
    most_groups = kernel.attributes.get("amdgpu-max-num-workgroups", "").split(",")
    align = max((argument.align for argument in kernel.arguments), default=1)
    holds = {
        ".reqd_workgroup_size": size is None or tuple(size) == kernel.required_group_size,
        ".uniform_work_group_size": not found.get(".uniform_work_group_size")
        or kernel.attributes.get("uniform-work-group-size") == "true",
        ".kernarg_segment_align": max(found.get(".kernarg_segment_align", 0), 16) >= align,
        ".cluster_dims": ".cluster_dims" not in found,
        ".kind": found.get(".kind", "normal") == "normal",
    }
    for axis, most in zip_longest("xyz", most_groups[:3]):
        key = f".max_num_workgroups_{axis}"
        holds[key] = key not in found or str(found[key]) == most
    for key in (key for key, is_true in holds.items() if not is_true):
        raise Unprovable("metadata", f"{key} is {found.get(key)}, which the IR does not say")
    accesses = [s for s in kernel.statements if isinstance(s, Access) and s.space not in _OWN]
    read = {each.base for each in accesses if not isinstance(each, Store)}
    written = {each.base for each in accesses if not isinstance(each, Load)}
    for argument, entry in zip(kernel.arguments, found.get(".args", ()), strict=False):
        is_read_only = argument.readonly or argument.space == Space.CONSTANT
        # A compiler may have inferred the attribute. An access with no base could be to anything.
        bases = {argument.name, ""} if argument.noalias else read | written
        allowed = {
            "read_only": is_read_only or bases.isdisjoint(written),
            "write_only": argument.writeonly or bases.isdisjoint(read),
        }
        for key in (".access", ".actual_access"):
            if not allowed.get(str(entry.get(key)), True):
                raise Unprovable(
                    "metadata", f"{argument.name} is {entry[key]}, and not so in the IR"
                )
        if entry.get(".address_space") == "local" and argument.space != Space.LOCAL:
            raise Unprovable("metadata", f"{argument.name} is local, and not so in the IR")
        if entry.get(".is_const") and not (is_read_only or argument.is_const):
            raise Unprovable("metadata", f"{argument.name} is const, and not so in the IR")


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
) -> MemoryLayout:
    descriptor = loaded.descriptor
    sizes = {
        Space.LOCAL: descriptor["group_segment_fixed_size"],
        Space.PRIVATE: descriptor["private_segment_fixed_size"],
        Space.GLOBAL: len(image.image) - witness.data_address,
    }
    layout = MemoryLayout(kernel, witness.layout, sizes)
    layout.bindings |= hsa.launch_bindings(loaded.target)
    binding = Binding(image, f"{kernel.name}.globals")
    for offsets, item in layout.placed[Space.GLOBAL]:
        binding.bind(item, witness.data_address + offsets.start)
    layout.assumptions += binding.assumptions
    return layout
