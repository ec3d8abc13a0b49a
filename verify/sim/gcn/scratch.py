"""Scratch memory as chips without architected scratch reach it.

Private memory is kept by lane. These checks see that a kernel has set up the registers through
which the hardware would find that same memory.
"""

import numpy as np

from waveproof.specs.errors import Error
from waveproof.specs.gcn.abi import hsa
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import FLAT_SCRATCH
from waveproof.specs.gcn.meaning import control
from waveproof.specs.objects.elf import round_up
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import Term
from waveproof.specs.terms.evaluate import Lanes, lanes_of
from waveproof.verify.sim.gcn.registers import RegisterFile, scalar

# The low word is near its end, so that a lost carry shows.
_BASE = 0x7E00_FFFF_FC00
_WAVE_GRANULE = 1024
_SWIZZLED = 1 << 63
_RESOURCE_TOP = 0x00E00000_FFFFFFFF  # the most records, and the lane's number as the index

# Where `s_setreg` puts the two halves of the flat scratch address.
HARDWARE_REGISTERS = {
    control.FLAT_SCR_LO: T.var("flat_scratch_lo", 32),
    control.FLAT_SCR_HI: T.var("flat_scratch_hi", 32),
}


class ScratchAddressing:
    def __init__(self, target: Target, registers: RegisterFile, size: int) -> None:
        waves, lanes = registers.shape[0], registers.wave_size
        self.target, self._registers, self._size = target, registers, size
        stride = round_up(max(size, 1) * lanes, _WAVE_GRANULE)
        self._offsets = np.arange(1, waves + 1, dtype=np.uint64)[:, None] * np.uint64(stride)

    def roots(self) -> dict[Term, Lanes]:
        return {
            hsa.SCRATCH_BASE: lanes_of(_BASE, 64),
            hsa.SCRATCH_WAVE_OFFSET: self._offsets,
            hsa.SCRATCH_RESOURCE: lanes_of(_BASE | _SWIZZLED | _RESOURCE_TOP << 64, 128),
            hsa.SCRATCH_SIZE: lanes_of(self._size, 32),
        }

    def _anywhere(self, condition: Lanes) -> bool:
        return bool((condition & self._registers.active).any())

    def check_flat(self) -> None:
        if self.target.has(Feature.ARCHITECTED_SCRATCH):
            return
        names = tuple(HARDWARE_REGISTERS.values())
        if self.target.has(Feature.FLAT_SCRATCH_REGISTER):
            names = (scalar(FLAT_SCRATCH), scalar(FLAT_SCRATCH + 1))
        low, high = (self._registers[name] for name in names)
        if self._anywhere(low | high << 32 != self._offsets + _BASE):
            raise Error("flat_scratch does not hold the address of this wave's scratch memory")

    def buffer_offset(self, buffer: list[Lanes]) -> Lanes | None:
        """What the scratch memory's resource and the scalar offset add to a private address."""
        words, scalar_offset = buffer[:4], buffer[4]
        if len(buffer) > 5 or self._anywhere(words[2] | words[3] << 32 != _RESOURCE_TOP):
            return None
        base = (words[0] | words[1] << 32) + scalar_offset
        distance = base - (self._offsets + (_BASE | _SWIZZLED))
        lanes = self._registers.wave_size
        if self._anywhere((distance % (4 * lanes) != 0) | (distance > self._size * lanes)):
            raise Error("the resource and the offset miss this wave's scratch memory")
        offset: Lanes = distance // lanes
        return offset
