"""Check what the code uses against what its descriptor and metadata ask the launch to provide."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import or_

from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.abi.descriptor import allocated_sgprs, allocated_vectors, set_vector_counts
from waveproof.specs.gcn.isa import limits
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import (
    FIRST_ACCUMULATOR,
    FLAT_SCRATCH,
    PRIVATE_BASE,
)
from waveproof.specs.gcn.isa.opcodes import access_size
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.events import write_port
from waveproof.specs.gcn.timing.footprint import Footprint, register_name
from waveproof.specs.gcn.timing.hazards import shift_lacks_neighbour
from waveproof.specs.objects.elf import round_up
from waveproof.specs.objects.model import Descriptor, LoadedKernel
from waveproof.verify.check.legality.local_memory import check_local_memory
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.verdict import Status

_TRUE_SGPR_GRANULE = 16
_SEGMENTS = ("group_segment_fixed_size", "private_segment_fixed_size")


def check_resources(paths: Paths, kernel: LoadedKernel, report: Report) -> None:
    code = list(paths.code.values())
    _check_registers(code, kernel, report)
    _check_two_names(code, kernel, report)
    _check_shifts(code, kernel, report)
    _check_scratch(code, kernel, report)
    _check_descriptor(code, kernel, report)
    _check_metadata(kernel, report)
    check_local_memory(paths, kernel, report)


def _check_registers(code: list[Footprint], kernel: LoadedKernel, report: Report) -> None:
    descriptor, target = kernel.descriptor, kernel.target
    read = written = 0
    for use in code:
        read |= use.reads
        written |= use.writes
    sgprs = target.chip.sgprs
    reserved = 0
    if target.has(Feature.FLAT_SCRATCH_REGISTER):
        # The special registers lie at the top of the allocation, in a fixed order.
        reserved = 2 if (read | written) & F.VCC_BITS else 0
        has_scratch_base = written >> FLAT_SCRATCH & 3 or target.has(Feature.ARCHITECTED_SCRATCH)
        reserved = 6 if has_scratch_base else 4 if target.may_replay else reserved
        sgprs = allocated_sgprs(descriptor, target) - reserved
    vectors = allocated_vectors(descriptor)
    # What the wave has beyond what it asks for.
    spare = {
        "vgpr": ("past-accum-offset", vectors["v"] + vectors["a"]),
        "sgpr": ("sgpr-granule", round_up(sgprs + reserved, _TRUE_SGPR_GRANULE) - reserved),
    }
    files = (
        ("vgpr", F.FIRST_VGPR, 256, vectors["v"], 0),
        ("agpr", F.FIRST_VGPR + FIRST_ACCUMULATOR, 256, vectors["a"], 0),
        ("sgpr", 0, target.chip.sgprs, sgprs, reserved),
    )
    for file, first, most, allowed, extra in files:
        count = ((read | written) >> first & (1 << most) - 1).bit_length()
        if count == 0:
            continue
        highest = 1 << first + count - 1
        if count > allowed:
            user = next(use.instruction for use in code if (use.reads | use.writes) & highest)
            beside = f" beside {extra} reserved ones" if extra else ""
            message = (
                f"{report.cite(user)} uses {register_name(highest)}, but the descriptor allows "
                f"{allowed} {file.upper()}s{beside}; set {_counts_for(file, count, descriptor)}"
            )
            doubt, owned = spare.get(file, ("", 0))
            if count <= owned:
                report.doubted(doubt, message, user.address)
            else:
                report.add(f"{file}-count", message, user.address)
        elif count > (stated := kernel.metadata.get(f".{file}_count", count)):
            message = f"the code uses {count} {file.upper()}s, but `.{file}_count` is {stated}"
            report.note("metadata", message)


def _check_two_names(code: list[Footprint], kernel: LoadedKernel, report: Report) -> None:
    """The VGPRs past `accum_offset` are the accumulators, and all other checks take them apart."""
    if (offset := kernel.descriptor.get("accum_offset")) is None:
        return
    used = reduce(or_, (use.reads | use.writes for use in code), 0)
    distance, first_accumulator = FIRST_ACCUMULATOR - offset, F.FIRST_VGPR + FIRST_ACCUMULATOR
    vgprs = used & F.VECTORS & (1 << first_accumulator) - 1
    if twice := (vgprs << distance & used) >> first_accumulator << first_accumulator:
        message = (
            f"{register_name(twice >> distance)} and {register_name(twice)} are one register, "
            "and the code uses both names; use one, or raise `.amdhsa_accum_offset`"
        )
        report.add("register-alias", message, status=Status.UNKNOWN)


def _check_shifts(code: list[Footprint], kernel: LoadedKernel, report: Report) -> None:
    vectors = allocated_vectors(kernel.descriptor)
    ends = {vectors["v"], sum(vectors.values())}  # code may name the VGPRs past `accum_offset`
    for shift in (use.instruction for use in code):
        if any(shift_lacks_neighbour(shift, end, kernel.target) for end in ends):
            cause = f"has its distance in the last VGPR, which {kernel.target.chip.name} misreads"
            message = f"{report.cite(shift)} {cause}; choose another, or allocate more VGPRs"
            report.add("shift64-distance", message, shift.address)


def _counts_for(file: str, count: int, descriptor: Descriptor) -> str:
    """The directives that give a wave `count` registers of `file`."""
    if file == "sgpr" or "accum_offset" not in descriptor:
        return f"`.amdhsa_next_free_{file} {count}`"
    vectors, mended = allocated_vectors(descriptor) | {file[0]: count}, dict(descriptor)
    set_vector_counts(mended, vectors["v"], vectors["a"])
    changed = (name for name, value in mended.items() if value > descriptor[name])
    return " and ".join(f"`.amdhsa_{name} {mended[name]}`" for name in changed)


def _check_scratch(code: list[Footprint], kernel: LoadedKernel, report: Report) -> None:
    descriptor = kernel.descriptor
    accesses = [use.instruction for use in code if use.kinds & F.SCRATCH]
    size = descriptor["private_segment_fixed_size"]
    is_dynamic = descriptor["uses_dynamic_stack"]
    enable = "system_sgpr_private_segment_wavefront_offset"
    if kernel.target.has(Feature.ARCHITECTED_SCRATCH):
        enable = "enable_private_segment"
    # Code that asks whether a flat pointer is private has a path for that, which no lane may take.
    asks = accesses and size == 0 and any(use.reads >> PRIVATE_BASE & 1 for use in code)
    status = Status.UNKNOWN if asks or kernel.lacks_stack else Status.REFUTED
    for access in accesses:
        is_constant = sum(operand is not None for operand in access.operands) == 1  # the data
        end = access.modifiers.get("offset", 0) * is_constant + access_size(access.name)
        if not descriptor[enable]:
            problem = f"uses scratch memory, which is off; set `.amdhsa_{enable} 1`"
        elif end > round_up(size, 4) and not is_dynamic:
            problem = (
                f"needs at least {end} bytes of scratch memory, but has {size}; "
                "raise `.amdhsa_private_segment_fixed_size`"
            )
        else:
            continue
        report.add("scratch-size", f"{report.cite(access)} {problem}", access.address, status)
        return


def _check_descriptor(code: list[Footprint], kernel: LoadedKernel, report: Report) -> None:
    descriptor, target = kernel.descriptor, kernel.target
    least = hsa.least_user_sgprs(descriptor, target)
    if descriptor["user_sgpr_count"] < least:
        message = (
            f"{target.chip.name} starts a wave32 wrongly unless it sets up sixteen SGPRs; set "
            f"`.amdhsa_user_sgpr_count {least}`, which moves the group ids to s{least} and up"
        )
        report.add("sixteen-sgprs", message)
    if not descriptor.get("memory_ordered", 1):
        loads = {
            write_port(use) == "sampler": use for use in code if use.kinds & F.VMEM and use.writes
        }
        fix = "set `.amdhsa_memory_ordered 1`"
        if len(loads) == 2:
            sample, load = (report.cite(loads[kind].instruction) for kind in (True, False))
            report.add("memory-ordered", f"{sample} and {load} may pass each other in vmcnt; {fix}")
        else:
            report.note("memory-ordered", f"vmcnt would not keep samples and loads in order; {fix}")


def _check_metadata(kernel: LoadedKernel, report: Report) -> None:
    for message in _metadata_faults(kernel):
        report.add("metadata", message)
    largest = kernel.metadata.get(".max_flat_workgroup_size", 0)
    if required := kernel.metadata.get(".reqd_workgroup_size"):
        largest = math.prod(required)
    for rule, message in limits.excesses(kernel.descriptor, largest, kernel.target):
        report.add(rule, message)


def _metadata_faults(kernel: LoadedKernel) -> Iterator[str]:
    """The runtime sizes a launch from the metadata, and the hardware from the descriptor."""
    wave_size = kernel.target.wave_size
    if (stated := kernel.metadata.get(".wavefront_size", wave_size)) != wave_size:
        yield f"the descriptor asks for waves of {wave_size}, but `.wavefront_size` is {stated}"
    for field in _SEGMENTS:
        size = kernel.descriptor[field]
        if (stated := kernel.metadata.get(f".{field}", size)) < size:
            yield f"the descriptor has {size} bytes, but `.{field}` is {stated}; raise it"
