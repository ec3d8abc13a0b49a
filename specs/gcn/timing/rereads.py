"""The hazard sgpr-reread, of chips with the feature SCALAR_REREAD_BUG.

Once a VALU instruction has read either SGPR of a pair, a later write to one may be missed by the
next reader. A SALU's result must be awaited before any ALU instruction reads it, and a VALU's
before a VALU instruction does. This holds for vcc too, but not for m0 or exec.

A state is three sets of SGPRs in one integer, so that `|` joins two paths: those whose pair a VALU
has read, and those of them with a result of the SALU, or of the VALU, that was not awaited.
"""

from collections.abc import Iterator

from waveproof.specs.gcn.isa.instruction import VCC, Register
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.footprint import Footprint

_BY_SALU, _BY_VALU = 128, 256
_EVEN = F.SCALARS // 3
ALL_READ = (1 << VCC + 2) - 1
_ORDINARY = ALL_READ & ~F.VCC_BITS

# For each field of `s_wait_alu`: where its set lies in a state, and the SGPRs that it covers.
_WAITS = {
    F.SA_SDST: (_BY_SALU, ALL_READ),
    F.VA_SDST: (_BY_VALU, _ORDINARY),
    F.VA_VCC: (_BY_VALU, F.VCC_BITS),
}
# So many `ds_nop` in a row, for each lane of a wave, make the chip forget what was read.
LANES_PER_NOP = 8


def _is_scalar(use: Footprint) -> bool:
    return bool(use.kinds & (F.SALU | F.CONTROL))


def _has_resource(access: Footprint) -> bool:
    registers = (each for each in access.instruction.operands if type(each) is Register)
    return any(each.file == "s" and each.size == 4 for each in registers)


def unawaited(wait: int, registers: int = ALL_READ) -> int:
    """The part of a state that one wait ends."""
    place, covered = _WAITS[wait]
    return (registers & covered) << place


def needed_waits(state: int, use: Footprint) -> Iterator[tuple[int, int]]:
    """Each wait that must come before `use`, with the SGPRs for which it must."""
    if state > ALL_READ:
        for wait in _WAITS if use.kinds & F.VALU else [F.SA_SDST] * _is_scalar(use):
            if stale := state & unawaited(wait, use.reads):
                yield wait, stale >> _WAITS[wait][0]


def advance(state: int, use: Footprint) -> int:
    kinds, reads = use.kinds, use.reads & ALL_READ
    if kinds & F.SMEM or (kinds & F.VMEM and _has_resource(use)):
        return state & ALL_READ  # these wait for every SGPR themselves
    if kinds & F.VALU:
        pairs = (reads | reads >> 1) & _EVEN
        state |= pairs | pairs << 1
    elif _is_scalar(use):
        # The SALU waits by itself for all the VALU's results of a kind, if it reads any such SGPR.
        kinds |= F.VA_SDST * bool(reads & _ORDINARY) | F.VA_VCC * bool(reads & F.VCC_BITS)
    for wait in _WAITS if state > ALL_READ else ():
        if kinds & wait:
            state &= ~unawaited(wait)
    written = use.writes & ALL_READ & state
    if written and kinds & (F.SALU | F.VALU) and not kinds & F.CONTROL:
        state &= ~(written << _BY_SALU | written << _BY_VALU)
        state |= written << (_BY_VALU if kinds & F.VALU else _BY_SALU)
    return state
