"""What a launch cannot provide. The compiler refuses such a kernel, and the checker refutes one."""

from collections.abc import Iterator

from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.objects.elf import round_up
from waveproof.specs.objects.model import Descriptor

# For what has no chip in hand, as the interpreter.
COMMON_LDS = min(chip.lds for chip in CHIPS.values())
LARGEST_LDS = max(chip.lds for chip in CHIPS.values())


def simds_per_group(target: Target) -> int:
    """A work-group runs on one CU of GCN, and on one WGP of RDNA unless that is in CU mode."""
    return 2 if target.cu_mode else 4


def largest_group(vgprs: int, target: Target) -> int:
    """How many work-items of one group can have this many VGPRs each."""
    chip = target.chip
    taken = round_up(max(vgprs, 1) * target.wave_size // chip.wave_size, chip.vgpr_granule)
    return min(chip.max_waves, chip.vgpr_file // taken) * simds_per_group(target) * target.wave_size


def excesses(descriptor: Descriptor, group_size: int, target: Target) -> Iterator[tuple[str, str]]:
    """A rule and a message for each thing of which the descriptor asks too much."""
    lds = descriptor.get("group_segment_fixed_size", 0)
    if lds > target.chip.lds:
        yield "lds-size", f"it needs {lds} bytes of LDS; the limit is {target.chip.lds}"
    scratch = descriptor.get("private_segment_fixed_size", 0)
    if scratch > (most := target.chip.wave_scratch // target.wave_size):
        message = f"it needs {scratch} bytes of scratch memory a lane; the limit is {most}"
        yield "scratch-size", message
    vgprs = descriptor.get("next_free_vgpr", 0)
    if group_size > (fits := largest_group(vgprs, target)):
        most = max(n for n in range(vgprs) if largest_group(n, target) >= min(group_size, 1024))
        message = f"it needs {vgprs} VGPRs; the limit for a group of {group_size} is {most}"
        yield "group-size", f"{message}, and no group of more than {fits} work-items can start"
