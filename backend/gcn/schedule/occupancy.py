"""How many VGPRs a kernel may use, and how many waves then fit on a SIMD."""

from waveproof.backend.passes.layout import round_up
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.limits import simds_per_group
from waveproof.specs.ir.program import Kernel

MOST_VGPRS = 256


def _file(target: Target) -> tuple[int, int]:
    """The VGPRs of one lane of a SIMD, and the granule in which a wave gets them."""
    ratio = target.wave_size // target.chip.wave_size
    return target.chip.vgpr_file // ratio, target.chip.vgpr_granule // ratio


def waves_per_simd(vgprs: int, target: Target) -> int:
    size, granule = _file(target)
    return min(target.chip.max_waves, size // round_up(max(vgprs, 1), granule))


def vgprs_for(waves: int, target: Target) -> int:
    size, granule = _file(target)
    return min(MOST_VGPRS, size // max(waves, 1) // granule * granule)


def vgprs_at_same_occupancy(vgprs: int, target: Target) -> int:
    return vgprs_for(waves_per_simd(vgprs, target), target)


def vgpr_limit(kernel: Kernel, target: Target) -> int:
    """One is left free where a shift may need a neighbour for its distance."""
    spare = target.has(Feature.LAST_SHIFT_DISTANCE_BUG)
    return vgprs_for(_least_waves(kernel, target), target) - spare


def accumulator_limit(kernel: Kernel, target: Target) -> int:
    """Accumulators get what a wave may have beyond the most VGPRs that it can name."""
    if not target.has(Feature.UNIFIED_VGPR_FILE):
        return 0
    return max(_file(target)[0] // _least_waves(kernel, target) - MOST_VGPRS, 0)


def _least_waves(kernel: Kernel, target: Target) -> int:
    """The largest work-group must fit, and so must the waves that the IR asks for."""
    waves = -(-kernel.max_group_size // (target.wave_size * simds_per_group(target)))
    asked = kernel.attributes.get("amdgpu-waves-per-eu", "").partition(",")[0]
    if asked.isascii() and asked.isdigit():
        waves = max(waves, min(int(asked), target.chip.max_waves))
    return max(waves, 1)
