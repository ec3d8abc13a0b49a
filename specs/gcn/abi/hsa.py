"""The amdhsa kernel ABI: what a launch puts in registers, and what a kernel asks of a launch."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from waveproof.specs.gcn.abi import descriptor as D
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import TTMP
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import Argument, Kernel, Space
from waveproof.specs.objects.model import Descriptor, LoadedKernel
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.witness import Holds, Location

# On chips without architected scratch, a wave's scratch memory starts at SCRATCH_BASE plus
# SCRATCH_WAVE_OFFSET. `scratch_*` and flat instructions need that sum in `flat_scratch`. Buffer
# instructions need the offset added to the first two words of SCRATCH_RESOURCE.
SCRATCH_BASE = T.var("scratch.base", 64)
SCRATCH_WAVE_OFFSET = T.var("scratch.wave_offset", 32)
SCRATCH_RESOURCE = T.var("scratch.resource", 128)
WAVE_SCRATCH_RESOURCE = T.concat(
    T.add(T.extract(SCRATCH_RESOURCE, 0, 64), T.zext(SCRATCH_WAVE_OFFSET, 64)),
    T.extract(SCRATCH_RESOURCE, 64, 64),
)
SCRATCH_SIZE = T.var("scratch.size", 32)
GROUP_INFO = T.var("group.info", 32)

# Where a function's frame starts in a lane's scratch memory. No wave has 2 ** 23 bytes of that.
STACK_ALIGNMENT, STACK_LIMIT = 16, 1 << 18
_STACK = T.zext(T.var("stack", 14), 32)
STACK_POINTER = T.shl(_STACK, 4)

USER_SGPRS = {
    "user_sgpr_private_segment_buffer": SCRATCH_RESOURCE,
    "user_sgpr_dispatch_ptr": inputs.DISPATCH_POINTER,
    "user_sgpr_queue_ptr": inputs.QUEUE_POINTER,
    "user_sgpr_kernarg_segment_ptr": inputs.KERNARG_POINTER,
    "user_sgpr_dispatch_id": inputs.DISPATCH_ID,
    "user_sgpr_flat_scratch_init": SCRATCH_BASE,
    "user_sgpr_private_segment_size": SCRATCH_SIZE,
}
_GROUP_SGPRS = {
    "system_sgpr_workgroup_id_x": inputs.GROUP_ID[0],
    "system_sgpr_workgroup_id_y": inputs.GROUP_ID[1],
    "system_sgpr_workgroup_id_z": inputs.GROUP_ID[2],
    "system_sgpr_workgroup_info": GROUP_INFO,
}
SYSTEM_SGPRS = _GROUP_SGPRS | {"system_sgpr_private_segment_wavefront_offset": SCRATCH_WAVE_OFFSET}

# With IDS_IN_TRAP_REGISTERS, these take the place of the system SGPRs.
ID_REGISTERS = {
    inputs.GROUP_ROWS: TTMP + 7,
    inputs.WAVE_INFO: TTMP + 8,
    inputs.GROUP_ID[0]: TTMP + 9,
}
PACKED_ID_BITS, WAVE_ID_SHIFT = 16, 25
UNASKED_ID = T.var("group.unasked", PACKED_ID_BITS)  # in the place of one that is not enabled

PRELOADING_PROLOGUE = 256  # bytes, which firmware that preloads arguments skips

_KEEP_SUBNORMALS, _FLUSH_SUBNORMALS = 3, 0


class Hidden(NamedTuple):
    """An argument that the runtime fills in, if the metadata lists it.

    Those with an `unless` cost the runtime work, and the IR waives them with that attribute.
    """

    offset: int
    size: int
    unless: str = ""


def _by_axis(name: str, offset: int, size: int) -> dict[str, Hidden]:
    return {f"{name}_{axis}": Hidden(offset + n * size, size) for n, axis in enumerate("xyz")}


# Code object version 5 and later. Offsets count from the start of the hidden block.
_HIDDEN_ARGUMENTS = {
    **_by_axis("hidden_block_count", 0, 4),
    **_by_axis("hidden_group_size", 12, 2),
    **_by_axis("hidden_remainder", 18, 2),
    **_by_axis("hidden_global_offset", 40, 8),
    "hidden_grid_dims": Hidden(64, 2),
    "hidden_printf_buffer": Hidden(72, 8, "amdgpu-no-hostcall-ptr"),
    "hidden_hostcall_buffer": Hidden(80, 8, "amdgpu-no-hostcall-ptr"),
    "hidden_multigrid_sync_arg": Hidden(88, 8, "amdgpu-no-multigrid-sync-arg"),
    "hidden_heap_v1": Hidden(96, 8, "amdgpu-no-heap-ptr"),
    "hidden_default_queue": Hidden(104, 8, "amdgpu-no-default-queue"),
    "hidden_completion_action": Hidden(112, 8, "amdgpu-no-completion-action"),
    "hidden_dynamic_lds_size": Hidden(120, 4),
    "hidden_private_base": Hidden(192, 4, "amdgpu-no-queue-ptr"),
    "hidden_shared_base": Hidden(196, 4, "amdgpu-no-queue-ptr"),
    "hidden_queue_ptr": Hidden(200, 8, "amdgpu-no-queue-ptr"),
}
_HIDDEN_IN_VERSION_4 = {
    **_by_axis("hidden_global_offset", 0, 8),
    "hidden_hostcall_buffer": Hidden(24, 8, "amdgpu-no-hostcall-ptr"),
    "hidden_default_queue": Hidden(32, 8, "amdgpu-no-default-queue"),
    "hidden_completion_action": Hidden(40, 8, "amdgpu-no-completion-action"),
    "hidden_multigrid_sync_arg": Hidden(48, 8, "amdgpu-no-multigrid-sync-arg"),
}
_SIZE_IN_VERSION_4 = 56


def hidden_arguments(kernel: Kernel) -> dict[str, Hidden]:
    table = _HIDDEN_IN_VERSION_4 if kernel.code_object_version == 4 else _HIDDEN_ARGUMENTS
    if not kernel.printf_formats:
        return table
    # In version 4 the two buffers share a place.
    offset = table.get("hidden_printf_buffer", table["hidden_hostcall_buffer"]).offset
    rows = {kind: row for kind, row in table.items() if row.offset != offset}
    rows["hidden_printf_buffer"] = Hidden(offset, 8)
    return dict(sorted(rows.items(), key=lambda item: item[1].offset))


def allows_unaligned(kernel: Kernel, target: Target) -> bool:
    """ROCm puts the chip in the mode that allows unaligned accesses, and PAL promises nothing."""
    return kernel.features_on(target.chip.name).get("unaligned-access-mode", not target.is_pal)


def launch_bindings(target: Target) -> dict[Term, Term]:
    """The roots of the IR that this target fixes, or has only as parts of other roots."""
    bindings = {inputs.WAVE_SIZE: T.const(target.wave_size, 32)}
    bindings[inputs.HAS_OCP_BYTES] = T.const(target.has(Feature.OCP_BYTE_FLOATS), 1)
    if target.has(Feature.IDS_IN_TRAP_REGISTERS):
        bindings[inputs.WAVE_ID] = T.extract(inputs.WAVE_INFO, WAVE_ID_SHIFT, inputs.WAVE_ID.width)
        for root, low in zip(inputs.GROUP_ID[1:], (0, PACKED_ID_BITS), strict=True):
            bindings[root] = T.zext(T.extract(inputs.GROUP_ROWS, low, PACKED_ID_BITS), 32)
    return bindings


def id_registers(descriptor: Descriptor) -> list[Holds]:
    """If z is not enabled, its half is 0."""
    x, y, z = (descriptor.get(f"system_sgpr_workgroup_id_{axis}") for axis in "xyz")
    low, high = (T.extract(inputs.GROUP_ROWS, at, PACKED_ID_BITS) for at in (0, PACKED_ID_BITS))
    rows = T.concat(low if y else UNASKED_ID, high if z else T.const(0, PACKED_ID_BITS))
    words = {inputs.WAVE_INFO: inputs.WAVE_INFO}
    words |= {inputs.GROUP_ROWS: rows} if y or z else {}
    words |= {inputs.GROUP_ID[0]: inputs.GROUP_ID[0]} if x else {}
    return [Holds(Location("s", ID_REGISTERS[root]), word) for root, word in words.items()]


def scaled_stack_pointer(target: Target) -> Term:
    """As the scalar offset of a buffer instruction, which counts the bytes of all lanes."""
    return T.shl(_STACK, 4 + target.wave_size.bit_length() - 1)


def entry_registers(descriptor: Descriptor, target: Target) -> list[Holds]:
    """What each register holds at launch, all 32 bits of it. The others hold junk.

    Where the ids are packed, v0 has x, y and z in 10 bits each. The bits of an id that is not
    enabled are 0, whatever the id is, and so are the top two.
    """
    holds, system = [], SYSTEM_SGPRS
    if target.has(Feature.IDS_IN_TRAP_REGISTERS):
        holds, system = id_registers(descriptor), {}
    for table, number in ((USER_SGPRS, 0), (system, descriptor.get("user_sgpr_count", 0))):
        for root in (root for name, root in table.items() if descriptor.get(name)):
            for low in range(0, root.width, 32):
                holds.append(Holds(Location("s", number), T.extract(root, low, 32)))
                number += 1
    ids = inputs.ITEM_ID[: descriptor.get("system_vgpr_workitem_id", 0) + 1]
    words = [T.concat(*ids)] if target.has(Feature.PACKED_ITEM_IDS) else ids
    return holds + [Holds(Location("v", n), T.zext(word, 32)) for n, word in enumerate(words)]


def preloaded_registers(descriptor: Descriptor) -> list[Holds]:
    """What the last user SGPRs also hold, at the `preloading_entry` only."""
    length = descriptor.get("user_sgpr_kernarg_preload_length", 0)
    offset = descriptor.get("user_sgpr_kernarg_preload_offset", 0)
    first = D.enabled_user_sgprs(descriptor) - length
    return [
        Holds(Location("s", first + n), inputs.segment_word("kernarg", 4 * (offset + n)))
        for n in range(length)
    ]


def preloading_entry(kernel: LoadedKernel) -> int:
    """Where a wave starts, if the firmware can preload arguments."""
    preloads = kernel.descriptor.get("user_sgpr_kernarg_preload_length")
    return kernel.entry + (PRELOADING_PROLOGUE if preloads else 0)


def least_user_sgprs(descriptor: Descriptor, target: Target) -> int:
    """Some chips start a wave32 wrongly unless they set up sixteen SGPRs or more."""
    enabled = D.enabled_user_sgprs(descriptor)
    if target.has(Feature.SIXTEEN_INITIAL_SGPRS) and target.wave_size == 32:
        return max(enabled, 16 - sum(descriptor.get(name, 0) for name in _GROUP_SGPRS))
    return enabled


def kernarg_offsets(roots: Iterable[Term]) -> set[int]:
    places = (inputs.segment_place(root) for root in roots)
    return {place[1] for place in places if place and place[0] == "kernarg"}


def describe_kernel(
    kernel: Kernel, target: Target, used_roots: Iterable[Term], *, uses_scratch: bool
) -> Descriptor:
    """The enables, the float mode and the size of the arguments.

    The caller sets the two `_fixed_size` fields, and raises the `next_free_` counts, which start
    at what the launch itself writes.
    """
    roots = set(used_roots)
    offsets = kernarg_offsets(roots)
    size = max([kernel.explicit_size, *(offset + 4 for offset in offsets)])
    if inputs.KERNARG_POINTER in roots or any(at >= kernel.hidden_offset for at in offsets):
        is_old = kernel.code_object_version == 4
        hidden_size = _SIZE_IN_VERSION_4 if is_old else inputs.HIDDEN_ARGUMENTS_SIZE
        size = max(size, kernel.hidden_offset + hidden_size)
    places = [place for root in roots if (place := inputs.segment_place(root))]
    roots.update(inputs.SEGMENTS[segment] for segment, _ in places)
    if inputs.GROUP_ROWS in roots:
        roots.update(inputs.GROUP_ID)
    if uses_scratch:
        roots.update((SCRATCH_BASE, SCRATCH_WAVE_OFFSET))

    axes = [axis for axis, root in enumerate(inputs.ITEM_ID) if root in roots]
    wanted = {
        **{name: int(root in roots) for name, root in (USER_SGPRS | SYSTEM_SGPRS).items()},
        "system_sgpr_workgroup_id_x": 1,
        "system_vgpr_workitem_id": max(axes, default=0),
        "kernarg_size": size,
        "ieee_mode": int(kernel.ieee_mode),
        "dx10_clamp": int(kernel.dx10_clamp),
        "enable_private_segment": int(uses_scratch),
        "reserve_flat_scratch": int(uses_scratch),
        "float_denorm_mode_32": _FLUSH_SUBNORMALS if kernel.flush_f32 else _KEEP_SUBNORMALS,
        "float_denorm_mode_16_64": _FLUSH_SUBNORMALS if kernel.flush_f16_f64 else _KEEP_SUBNORMALS,
    }
    known = D.fields(target.chip)
    descriptor = D.complete({name: v for name, v in wanted.items() if name in known}, target)
    count_launch_registers(descriptor, target)
    return descriptor


def count_launch_registers(descriptor: Descriptor, target: Target) -> None:
    descriptor["user_sgpr_count"] = least_user_sgprs(descriptor, target)
    for (kind, number), _ in entry_registers(descriptor, target):
        if number < TTMP:
            descriptor[f"next_free_{kind}gpr"] = number + 1


_SPACE_NAMES = {space: space.name.lower() for space in Space} | {Space.FLAT: "generic"}


def _argument_metadata(argument: Argument) -> dict[str, Any]:
    entry: dict[str, Any] = {".offset": argument.offset, ".size": argument.size}
    if argument.space is None:
        entry[".value_kind"] = "by_value"
    elif argument.space == Space.LOCAL:
        entry[".value_kind"] = "dynamic_shared_pointer"
        entry |= {".address_space": "local", ".pointee_align": argument.pointee_align}
    else:
        entry |= {".value_kind": "global_buffer", ".address_space": _SPACE_NAMES[argument.space]}
    optional = {
        ".name": "" if argument.label.isdigit() else argument.label,
        ".type_name": argument.type_name,
        ".is_restrict": argument.noalias,
        ".actual_access": "read_only" if argument.noalias and argument.readonly else "",
    }
    return entry | {key: value for key, value in optional.items() if value}


def _hidden_metadata(kernel: Kernel, size: int, roots: set[Term]) -> list[dict[str, Any]]:
    offsets = kernarg_offsets(roots)
    entries = []
    for kind, (offset, length, unless) in hidden_arguments(kernel).items():
        offset += kernel.hidden_offset
        is_read = not offsets.isdisjoint(range(offset, offset + length))
        may_be_read = inputs.KERNARG_POINTER in roots and unless not in kernel.attributes
        if offset + length <= size and (not unless or is_read or may_be_read):
            entries.append({".offset": offset, ".size": length, ".value_kind": kind})
    return entries


def kernel_metadata(
    kernel: Kernel, target: Target, descriptor: Descriptor, used_roots: Iterable[Term]
) -> dict[str, Any]:
    """The kernel's part of the note, once the descriptor has its final sizes and counts."""
    arguments = [_argument_metadata(argument) for argument in kernel.arguments]
    hidden = _hidden_metadata(kernel, descriptor["kernarg_size"], set(used_roots))
    align = max([8 if hidden else 4, *(argument.align for argument in kernel.arguments)])
    metadata = {
        ".name": kernel.name,
        ".symbol": f"{kernel.name}.kd",
        ".args": arguments + hidden,
        ".kernarg_segment_size": descriptor["kernarg_size"],
        ".kernarg_segment_align": align,
        ".group_segment_fixed_size": descriptor["group_segment_fixed_size"],
        ".private_segment_fixed_size": descriptor["private_segment_fixed_size"],
        ".uses_dynamic_stack": bool(descriptor["uses_dynamic_stack"]),
        ".max_flat_workgroup_size": kernel.max_group_size,
        ".wavefront_size": target.wave_size,
        ".vgpr_count": descriptor["next_free_vgpr"],
        ".sgpr_count": descriptor["next_free_sgpr"] + D.reserved_sgprs(descriptor, target),
    }
    if kernel.required_group_size:
        metadata[".reqd_workgroup_size"] = list(kernel.required_group_size)
    if kernel.attributes.get("uniform-work-group-size") == "true":
        metadata[".uniform_work_group_size"] = 1
    if "accum_offset" in descriptor:
        metadata[".agpr_count"] = D.allocated_vectors(descriptor)["a"]
    if "workgroup_processor_mode" in descriptor:
        metadata[".workgroup_processor_mode"] = descriptor["workgroup_processor_mode"]
    return metadata
