"""The 64-byte kernel descriptor. One table drives packing, unpacking and the directives."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa.chips import Chip, Target
from waveproof.specs.gcn.isa.features import NO_FEATURE, Feature
from waveproof.specs.objects.elf import round_up
from waveproof.specs.objects.model import Descriptor

SIZE = ALIGN = 64
ENTRY_OFFSET = 16  # of the signed 64-bit distance from the descriptor to the code
ENTRY_ALIGN = 256
MAX_USER_SGPRS = 16

_RSRC3, _RSRC1, _RSRC2, _PROPERTIES = 8 * 44, 8 * 48, 8 * 52, 8 * 56
_PRELOAD = 8 * 58
_SGPR_GRANULE = 8
_ACCUMULATOR_GRANULE = 4


class Field(NamedTuple):
    """A chip has it with `needs`, and without `unless`. A field of no `width` only feeds another.

    `user_sgprs` is how many registers it claims when set. `default` is the assembler's.
    """

    low: int
    width: int = 1
    default: int = 0
    needs: Feature = NO_FEATURE
    unless: Feature = NO_FEATURE
    user_sgprs: int = 0


_ARCHITECTED = Feature.ARCHITECTED_SCRATCH
_EXCEPTIONS = (
    *("fp_ieee_invalid_op", "fp_denorm_src", "fp_ieee_div_zero", "fp_ieee_overflow"),
    *("fp_ieee_underflow", "fp_ieee_inexact", "int_div_zero"),
)

# User SGPRs are handed out in the order of these rows.
_FIELDS = {
    "group_segment_fixed_size": Field(0, 32),
    "private_segment_fixed_size": Field(32, 32),
    "kernarg_size": Field(64, 32),
    "user_sgpr_count": Field(_RSRC2 + 1, 5),
    "user_sgpr_private_segment_buffer": Field(_PROPERTIES, unless=_ARCHITECTED, user_sgprs=4),
    "user_sgpr_dispatch_ptr": Field(_PROPERTIES + 1, user_sgprs=2),
    "user_sgpr_queue_ptr": Field(_PROPERTIES + 2, user_sgprs=2),
    "user_sgpr_kernarg_segment_ptr": Field(_PROPERTIES + 3, user_sgprs=2),
    "user_sgpr_dispatch_id": Field(_PROPERTIES + 4, user_sgprs=2),
    "user_sgpr_flat_scratch_init": Field(_PROPERTIES + 5, unless=_ARCHITECTED, user_sgprs=2),
    "user_sgpr_private_segment_size": Field(_PROPERTIES + 6, user_sgprs=1),
    "user_sgpr_kernarg_preload_length": Field(
        _PRELOAD, 7, needs=Feature.KERNARG_PRELOAD, user_sgprs=1
    ),
    "user_sgpr_kernarg_preload_offset": Field(_PRELOAD + 7, 9, needs=Feature.KERNARG_PRELOAD),
    "wavefront_size32": Field(_PROPERTIES + 10, needs=Feature.WAVE32),
    "uses_dynamic_stack": Field(_PROPERTIES + 11),
    "enable_private_segment": Field(_RSRC2, needs=Feature.ARCHITECTED_SCRATCH),
    "system_sgpr_private_segment_wavefront_offset": Field(_RSRC2, unless=_ARCHITECTED),
    "system_sgpr_workgroup_id_x": Field(_RSRC2 + 7, default=1),
    "system_sgpr_workgroup_id_y": Field(_RSRC2 + 8),
    "system_sgpr_workgroup_id_z": Field(_RSRC2 + 9),
    "system_sgpr_workgroup_info": Field(_RSRC2 + 10),
    "system_vgpr_workitem_id": Field(_RSRC2 + 11, 2),
    "next_free_vgpr": Field(_RSRC1, 6),
    "next_free_sgpr": Field(_RSRC1 + 6, 4),
    "accum_offset": Field(_RSRC3, 6, default=4, needs=Feature.UNIFIED_VGPR_FILE),
    "tg_split": Field(_RSRC3 + 16, needs=Feature.TG_SPLIT),
    "reserve_vcc": Field(0, 0, default=1),
    "reserve_flat_scratch": Field(0, 0, default=1, unless=_ARCHITECTED),
    "float_round_mode_32": Field(_RSRC1 + 12, 2),
    "float_round_mode_16_64": Field(_RSRC1 + 14, 2),
    "float_denorm_mode_32": Field(_RSRC1 + 16, 2),
    "float_denorm_mode_16_64": Field(_RSRC1 + 18, 2, default=3),
    "dx10_clamp": Field(_RSRC1 + 21, default=1, unless=Feature.FIXED_FLOAT_MODE),
    "ieee_mode": Field(_RSRC1 + 23, default=1, unless=Feature.FIXED_FLOAT_MODE),
    "fp16_overflow": Field(_RSRC1 + 26),
    "workgroup_processor_mode": Field(_RSRC1 + 29, default=1, needs=Feature.WGP_MODE),
    "memory_ordered": Field(_RSRC1 + 30, default=1, needs=Feature.MEMORY_ORDERED),
    "forward_progress": Field(_RSRC1 + 31, default=1, needs=Feature.FORWARD_PROGRESS),
    "shared_vgpr_count": Field(_RSRC3, 4, needs=Feature.SHARED_VGPRS),
    "inst_pref_size": Field(_RSRC3 + 4, 6, needs=Feature.INSTRUCTION_PREFETCH),
    "round_robin_scheduling": Field(_RSRC1 + 21, needs=Feature.ROUND_ROBIN),
    **{f"exception_{name}": Field(_RSRC2 + 24 + n) for n, name in enumerate(_EXCEPTIONS)},
}


@cache
def fields(chip: Chip) -> dict[str, Field]:
    """The fields that this chip has, by the name of their directive."""
    found = {
        name: row
        for name, row in _FIELDS.items()
        if chip.has(row.needs) and not chip.features & row.unless
    }
    if chip.has(Feature.LONG_PREFETCH):
        found["inst_pref_size"] = found["inst_pref_size"]._replace(width=8)
    return found


def complete(descriptor: Descriptor, target: Target) -> Descriptor:
    """Every field of the chip, with the assembler's default for those that are missing."""
    known = fields(target.chip)
    for name in descriptor:
        if name not in known:
            raise Error(f"{target.chip.name} has no descriptor field {name}")
    implied = {"user_sgpr_count": enabled_user_sgprs(descriptor)}
    implied["wavefront_size32"] = int(target.wave_size == 32)
    implied["workgroup_processor_mode"] = int(not target.cu_mode)
    return {n: descriptor.get(n, implied.get(n, row.default)) for n, row in known.items()}


def enabled_user_sgprs(descriptor: Descriptor) -> int:
    return sum(row.user_sgprs * descriptor.get(name, 0) for name, row in _FIELDS.items())


def reserved_sgprs(descriptor: Descriptor, target: Target) -> int:
    """How many registers the hardware takes from the top of the allocation."""
    if target.has(Feature.FLAT_SCRATCH_REGISTER) and descriptor.get("reserve_flat_scratch", 1):
        return 6
    return 4 if target.may_replay else 2 * descriptor.get("reserve_vcc", 1)


def allocated_sgprs(descriptor: Descriptor, target: Target) -> int:
    """A wave's SGPRs, the reserved ones included. From gfx10 on a wave gets them all."""
    used = descriptor["next_free_sgpr"] if _counts_sgprs(target) else target.chip.sgprs
    total = used + reserved_sgprs(descriptor, target)
    return round_up(total, _SGPR_GRANULE) if _counts_sgprs(target) else total


def allocated_vectors(descriptor: Descriptor) -> dict[str, int]:
    """A wave's registers of the files `v` and `a`. Accumulators have the top of the allocation."""
    # Shared VGPRs follow a wave's own, in blocks of 8.
    total = descriptor["next_free_vgpr"] + 8 * descriptor.get("shared_vgpr_count", 0)
    plain = descriptor.get("accum_offset", total)
    return {"v": plain, "a": max(total - plain, 0)}


def set_vector_counts(descriptor: Descriptor, vgprs: int, accumulators: int) -> None:
    """Ask for so many registers of each file."""
    descriptor["next_free_vgpr"] = vgprs
    if "accum_offset" in descriptor:
        descriptor["accum_offset"] = round_up(max(vgprs, 1), _ACCUMULATOR_GRANULE)
    if accumulators:
        descriptor["next_free_vgpr"] = descriptor["accum_offset"] + accumulators


def _counts_sgprs(target: Target) -> bool:
    return target.has(Feature.ALLOCATED_SGPRS)


def vgpr_unit(target: Target) -> int:
    return 8 if target.wave_size == 32 or target.has(Feature.UNIFIED_VGPR_FILE) else 4


def register_fields(descriptor: Descriptor, target: Target) -> Descriptor:
    """The two register counts as RSRC1 stores them: granules, less one."""
    vgprs = (max(descriptor["next_free_vgpr"], 1) - 1) // vgpr_unit(target)
    sgprs = allocated_sgprs(descriptor, target) // _SGPR_GRANULE - 1
    return {"next_free_vgpr": vgprs, "next_free_sgpr": sgprs if _counts_sgprs(target) else 0}


def _target_of(descriptor: Descriptor, target: Target) -> Target:
    wave_size = 32 if descriptor.get("wavefront_size32") else 64
    cu_mode = descriptor.get("workgroup_processor_mode") == 0
    return replace(target, wave_size=wave_size, cu_mode=cu_mode)


def _check(descriptor: Descriptor, target: Target) -> None:
    limits: dict[str, Callable[[int], bool]] = {
        "next_free_vgpr": lambda count: (
            0 <= count <= (512 if target.has(Feature.UNIFIED_VGPR_FILE) else 256)
        ),
        "accum_offset": lambda first: (
            first in range(4, min(256, round_up(descriptor["next_free_vgpr"] or 1, 4)) + 1, 4)
        ),
        "next_free_sgpr": lambda count: 0 <= count <= target.chip.sgprs,
        "user_sgpr_count": lambda count: enabled_user_sgprs(descriptor) <= count <= MAX_USER_SGPRS,
        "system_vgpr_workitem_id": lambda last_axis: 0 <= last_axis <= 2,
        "shared_vgpr_count": lambda count: 0 <= count < (16 if target.wave_size == 64 else 1),
    }
    for name, row in fields(target.chip).items():
        value = descriptor[name]
        if not (limits[name](value) if name in limits else 0 <= value < 1 << max(row.width, 1)):
            raise Error(f"the descriptor's {name} cannot be {value}")


def pack_descriptor(descriptor: Descriptor, target: Target) -> bytes:
    """The entry offset is left zero, for a relocation to fill in."""
    descriptor = complete(descriptor, target)
    target = _target_of(descriptor, target)
    _check(descriptor, target)
    stored = descriptor | register_fields(descriptor, target)
    if "accum_offset" in stored:
        stored["accum_offset"] = stored["accum_offset"] // _ACCUMULATOR_GRANULE - 1
    rows = fields(target.chip).items()
    return sum(stored[name] << row.low for name, row in rows if row.width).to_bytes(SIZE, "little")


def unpack_descriptor(
    data: bytes, chip: Chip, settings: Mapping[str, bool] = {}
) -> tuple[Descriptor, Target, int]:
    """The fields, the target that they ask for, and the distance from `data` to the entry."""
    if len(data) != SIZE:
        raise Error("the kernel descriptor is cut short")
    rest = int.from_bytes(data, "little") & ~((1 << 64) - 1 << 8 * ENTRY_OFFSET)
    descriptor = {}
    for name, row in fields(chip).items():
        descriptor[name] = rest >> row.low & (1 << row.width) - 1
        rest ^= descriptor[name] << row.low
    if rest:
        byte, bit = divmod((rest & -rest).bit_length() - 1, 8)
        raise Error(f"the descriptor sets reserved bit {bit} of byte {byte}")
    target = _target_of(descriptor, Target(chip, chip.wave_size).with_features(settings))
    descriptor["reserve_vcc"] = 1
    if "accum_offset" in descriptor:
        descriptor["accum_offset"] = (descriptor["accum_offset"] + 1) * _ACCUMULATOR_GRANULE
    descriptor["next_free_vgpr"] = (descriptor["next_free_vgpr"] + 1) * vgpr_unit(target)
    if _counts_sgprs(target):
        total = (descriptor["next_free_sgpr"] + 1) * _SGPR_GRANULE
        free = total - reserved_sgprs(descriptor, target)
        descriptor["next_free_sgpr"] = chip.sgprs if 0 < free - chip.sgprs < _SGPR_GRANULE else free
    else:
        # The hardware ignores this field, and LLVM before release 22 filled it in.
        descriptor["next_free_sgpr"] = chip.sgprs
    _check(descriptor, target)
    distance = int.from_bytes(data[ENTRY_OFFSET : ENTRY_OFFSET + 8], "little", signed=True)
    return descriptor, target, distance


def descriptor_directives(label: str, descriptor: Descriptor, target: Target, version: int) -> str:
    """The `.amdhsa_kernel` block. `label` is the kernel's name as assembly spells it."""
    shown = complete(descriptor, target)
    if version < 5:
        del shown["uses_dynamic_stack"]
    lines = "".join(f"\t\t.amdhsa_{name} {value}\n" for name, value in shown.items())
    return f"\t.amdhsa_kernel {label}\n{lines}\t.end_amdhsa_kernel\n"
