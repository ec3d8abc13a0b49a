"""The registers that instructions use without naming them. No probe of an assembler shows these."""

import re
from typing import NamedTuple

from waveproof.specs.gcn.isa.instruction import EXEC, FLAT_SCRATCH, M0, SCC, VCC, Register

_SAVES_EXEC = r"s_\w+_(save|wr)exec_|s_subvector_loop|s_cbranch_(._fork|join)"

# Patterns match the start of a name.
_READS = {
    SCC: r"s_(addc|subb|cselect|cmovk?)_|s_cbranch_scc",
    VCC: r"v_div_fmas|s_cbranch_vcc",
    EXEC: rf"s_cbranch_exec|{_SAVES_EXEC}",
    M0: r"[sv]_movrel|v_swaprel|s_sendmsg(halt)?$|s_ttracedata$|s_set_gpr_idx_(on|idx|mode)"
    r"|lds_|ds_(append|consume|gws|ordered|\w+_addtid)|\w+_lds_|v_interp",
}
_WRITES = {
    SCC: r"s_(add[ck]?|subb?|min|max|abs|absdiff|lshl|lshr|ashr|bfe|not|wqm|quadmask)_"
    r"|s_(n?and|n?or|xn?or|lshl\d_add|cmpk?|bitcmp.|bcnt.)_|s_andn|s_orn",
    EXEC: rf"v_cmpx_|{_SAVES_EXEC}",
    M0: r"s_set_gpr_idx_(on|idx|mode)",
}
_IGNORES_EXEC = r"v_(read|write)lane|v_nop|buffer_(gl._inv|wbinv|inv|wbl2)"


class Implicit(NamedTuple):
    """`reads_when_indexed` is read under `gds`, `lds` or `row_en`.

    An instruction that `swaps` reads and writes both of its operands.
    """

    reads: tuple[Register, ...]
    writes: tuple[Register, ...]
    reads_when_indexed: tuple[Register, ...]
    swaps: bool


def implicit_registers(name: str, format: str, isa: str, wave_size: int) -> Implicit:
    mask_size = wave_size // 32
    if name.startswith("s_") and name.endswith(("_b32", "_b64")):
        mask_size = int(name[-2:]) // 32  # s_and_saveexec_b32 touches exec_lo at any wave size

    def matching(table: dict[int, str]) -> list[Register]:
        return [
            Register("s", number, mask_size if number in (VCC, EXEC) else 1)
            for number, pattern in table.items()
            if re.match(pattern, name)
        ]

    # gfx11 interpolates from VGPRs that lds_param_load has filled.
    reads = [] if format == "vinterp" else matching(_READS)
    if not name.startswith("s_") and not re.match(_IGNORES_EXEC, name):
        reads.append(Register("s", EXEC, mask_size))
    if isa == "gfx9" and (format in ("flat", "scratch") or name.startswith("s_scratch")):
        reads.append(Register("s", FLAT_SCRATCH, 2))
    m0 = Register("s", M0)
    return Implicit(
        tuple(reads),
        tuple(matching(_WRITES)),
        () if m0 in reads else (m0,),
        name.startswith("v_swap"),
    )
