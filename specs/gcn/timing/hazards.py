"""The sequences of instructions that the chips do not interlock, and what makes each safe.

Most are pairs, and are rows of `PAIRS`. The rest have a shape of their own, and only their
figures are here. Every distance is taken over all paths, back edges included.
"""

from functools import cache

from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import EXECZ, VCCZ, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import traits_of
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.cdna_hazards import CDNA_PAIRS
from waveproof.specs.gcn.timing.footprint import Footprint, immediate, register_bits
from waveproof.specs.gcn.timing.hazard_rows import (
    VALU_WRITES_SCALAR,
    WIDE_STORE,
    Limit,
    Pair,
    Side,
    fixed,
    operands,
    reads,
    states,
    vectors_used,
    writes,
)

_LONGEST_NOP = 16


def wait_states(between: Footprint) -> int:
    """How far an instruction counts towards a limit on ANY."""
    instruction = between.instruction
    return immediate(instruction) % _LONGEST_NOP + 1 if instruction.name == "s_nop" else 1


def no_ops(count: int) -> list[Instruction]:
    """The fewest instructions that give `count` wait states."""
    lengths = (min(left, _LONGEST_NOP) for left in range(count, 0, -_LONGEST_NOP))
    return [Instruction("s_nop", (length - 1,)) for length in lengths]


_GFX9 = ("gfx9", "gfx942")
_HARDWARE_MODE, _HARDWARE_TRAP_STATUS, _VSKIP_BIT = 1, 3, 28
_LDS_DIRECT_SOURCE = Register("s", 254)
_ALWAYS = 1 << F.NOT_A_REGISTER


def _hardware_register(use: Footprint) -> int:
    if use.instruction.name == "s_setvskip":
        return _ALWAYS << _HARDWARE_MODE
    return _ALWAYS << (immediate(use.instruction) & 63)


def _sets_vskip(use: Footprint) -> int:
    if use.instruction.name == "s_setvskip":
        return _ALWAYS
    field = immediate(use.instruction)
    low, width = field >> 6 & 31, (field >> 11) + 1
    return _ALWAYS if field & 63 == _HARDWARE_MODE and low <= _VSKIP_BIT < low + width else 0


def _early_m0_read(use: Footprint) -> int:
    instruction = use.instruction
    reads_early = (
        Trait.READS_M0_EARLY in use.traits
        or "gds" in instruction.modifiers
        or "lds" in instruction.modifiers
        or _LDS_DIRECT_SOURCE in instruction.operands
    )
    return F.M0_BIT if reads_early else 0


def _tested_for_zero(use: Footprint) -> int:
    """The masks whose vccz or execz is a source operand."""
    given = use.instruction.operands
    return F.VCC_BITS * (Register("s", VCCZ) in given) | F.EXEC_BITS * (
        Register("s", EXECZ) in given
    )


def _half_of_vcc(use: Footprint) -> int:
    return F.VCC_BITS if use.writes & F.VCC_BITS and not use.kinds & F.WHOLE_VCC else 0


def _waits_by_field(first: Footprint, then: Footprint, between: tuple[int, ...]) -> bool:
    """Transcendentals finish out of turn, so with one in flight only a count of 0 is any use."""
    valus, transcendentals, _ = between
    allowed = 0 if transcendentals or first.kinds & F.TRANSCENDENTAL else valus
    return then.instruction.modifiers.get("wait_vdst", 0) <= allowed


def _is_release(use: Footprint) -> bool:
    return use.instruction.name == "s_sendmsg" and immediate(use.instruction) & 0xFF == 3


# These wait for every earlier VALU result before they issue.
DRAINS_VALU = F.VA_VDST | F.VMEM | F.DS | F.EXPORT

_SETTERS = ("s_setreg_b32", "s_setreg_imm32_b32", "s_setvskip")
_SETS_REGISTER = Side(F.ANY, _hardware_register, names=_SETTERS)
_LDS_DIRECT_WRITES = Side(F.LDS_DIRECT, writes(F.VECTORS))
_VECTOR_UNITS = F.VALU | F.VMEM | F.DS | F.EXPORT

PAIRS = (
    Pair(
        "valu-sgpr-vmem",
        _GFX9,
        "vector memory reads an SGPR too soon after a VALU instruction wrote it",
        VALU_WRITES_SCALAR,
        Side(F.VMEM, reads(F.SCALARS)),
        states(5),
    ),
    Pair(
        "valu-sgpr-lane-select",
        _GFX9,
        "a lane number is read too soon after a VALU instruction wrote it",
        VALU_WRITES_SCALAR,
        Side(F.VALU, operands(2), names=("v_readlane_b32", "v_writelane_b32")),
        states(4),
    ),
    Pair(
        "valu-vcc-div-fmas",
        _GFX9,
        "v_div_fmas reads vcc too soon after a VALU instruction wrote it",
        VALU_WRITES_SCALAR,
        Side(F.VALU, fixed(F.VCC_BITS), Trait.READS_VCC),
        states(4),
    ),
    Pair(
        "valu-mask-zero",
        _GFX9,
        "a VALU instruction reads vccz or execz too soon after another wrote that mask",
        Side(F.VALU, writes(F.VCC_BITS | F.EXEC_BITS)),
        Side(F.ZERO_TEST, lambda use: _tested_for_zero(use) if use.kinds & F.VALU else 0),
        states(5),
    ),
    Pair(
        "stale-vccz",
        _GFX9,
        "vccz is used after a write of one half of vcc, which leaves it as it was",
        Side(F.SALU | F.SMEM | F.VALU, _half_of_vcc),
        Side(F.ZERO_TEST, lambda use: _tested_for_zero(use) or F.VCC_BITS),
        (Limit(F.WHOLE_VCC, 1),),
        F.WHOLE_VCC,
    ),
    Pair(
        "valu-exec-dpp",
        _GFX9,
        "DPP comes too soon after a VALU instruction wrote exec",
        VALU_WRITES_SCALAR,
        Side(F.DPP, fixed(F.EXEC_BITS)),
        states(5),
    ),
    Pair(
        "vgpr-dpp",
        _GFX9,
        "DPP reads a VGPR too soon after it was written",
        Side(_VECTOR_UNITS, writes(F.VECTORS)),
        Side(F.DPP, reads(F.VECTORS)),
        states(2),
    ),
    Pair(
        "wide-store-data",
        ("gfx9",),
        "a VALU instruction overwrites the data of a store of more than 64 bits",
        WIDE_STORE,
        Side(F.VALU, writes(F.VECTORS)),
        states(1),
    ),
    Pair(
        "salu-m0",
        _GFX9,
        "m0 is used too soon after a SALU instruction wrote it",
        Side(F.SALU, writes(F.M0_BIT)),
        Side(F.ANY, _early_m0_read),
        states(1),
    ),
    Pair(
        "setreg",
        _GFX9,
        "a hardware register is accessed too soon after s_setreg",
        _SETS_REGISTER,
        Side(F.ANY, _hardware_register, names=("s_getreg_b32", *_SETTERS[:2])),
        states(2),
    ),
    Pair(
        "setreg-vskip",
        _GFX9,
        "a vector instruction comes too soon after MODE.vskip was set",
        Side(F.ANY, _sets_vskip, names=_SETTERS),
        Side(_VECTOR_UNITS, fixed(_ALWAYS)),
        states(2),
    ),
    Pair(
        "setreg-rfe",
        _GFX9,
        "s_rfe comes too soon after TRAPSTS was set",
        _SETS_REGISTER,
        Side(
            F.ANY, fixed(_ALWAYS << _HARDWARE_TRAP_STATUS), names=("s_rfe_b64", "s_rfe_restore_b64")
        ),
        states(1),
    ),
    Pair(
        "float-atomic-denorm-mode",
        ("gfx10",),
        "s_denorm_mode comes too soon after a floating-point atomic",
        Side(F.VMEM, fixed(_ALWAYS), Trait.ATOMIC | Trait.FLOAT),
        Side(F.ANY, fixed(_ALWAYS), names=("s_denorm_mode",)),
        (Limit(F.ANY, 3), Limit(F.VALU | F.WAIT, 1)),
    ),
    Pair(
        "transcendental-use",
        ("gfx11",),
        "a VALU instruction reads the result of a transcendental too soon",
        Side(F.TRANSCENDENTAL, writes(F.VECTORS)),
        Side(F.VALU, reads(F.VECTORS)),
        (Limit(F.VALU, 6), Limit(F.TRANSCENDENTAL, 2), Limit(DRAINS_VALU, 1)),
        F.VA_VDST,
    ),
    Pair(
        "cmpx-permlane",
        ("gfx11",),
        "v_permlane is the first VALU instruction after v_cmpx",
        Side(F.VALU, fixed(_ALWAYS), Trait.WRITES_EXEC),
        Side(F.VALU, fixed(_ALWAYS), Trait.PERMUTES),
        (Limit(F.COMPUTES, 1),),
        F.COMPUTES,
    ),
    Pair(
        "valu-lds-direct",
        ("gfx11",),
        "an LDS direct load overwrites a VGPR in use by a VALU, and its wait_vdst is too high",
        Side(F.VALU, vectors_used),
        _LDS_DIRECT_WRITES,
        (Limit(F.VALU, 15), Limit(F.TRANSCENDENTAL, 15), Limit(DRAINS_VALU, 1)),
        F.VA_VDST,
        _waits_by_field,
    ),
    Pair(
        "memory-lds-direct",
        ("gfx11",),
        "an LDS direct load overwrites a VGPR in use by a memory instruction",
        Side(F.VMEM | F.DS, vectors_used),
        _LDS_DIRECT_WRITES,
        (Limit(F.VALU | F.EXPORT | F.VM_VSRC, 1),),
        F.VM_VSRC,
    ),
    Pair(
        "wmma-source",
        ("gfx11",),
        "a WMMA reads the result of the one before as matrix A or B",
        Side(F.VALU, writes(F.VECTORS), Trait.MATRIX),
        Side(F.VALU, operands(1, 2), Trait.MATRIX),
        (Limit(F.VALU, 1),),
        F.VALU,
    ),
    Pair(
        "release-without-nop",
        ("gfx11",),
        "the message that frees the VGPRs does not follow an s_nop",
        Side(F.ANY, lambda use: _ALWAYS * (use.instruction.name != "s_nop")),
        Side(F.MESSAGE, lambda use: _ALWAYS * _is_release(use), names=("s_sendmsg",)),
        states(1),
    ),
    *CDNA_PAIRS,
)


def pairs_in(code: list[Footprint], target: Target) -> list[Pair]:
    """The rows of this chip of which both sides may occur in `code`."""
    present = {(use.instruction.name, use.kinds) for use in code}
    firsts: set[Pair] = set()
    thens: set[Pair] = set()
    for name, kinds in present:
        opens, closes = roles(name, kinds, target.chip.isa)
        firsts.update(opens)
        thens.update(closes)
    return [pair for pair in PAIRS if pair in firsts and pair in thens]


@cache
def roles(name: str, kinds: int, isa: str) -> tuple[tuple[Pair, ...], tuple[Pair, ...]]:
    """The rows in which an instruction can be `first`, and those in which it can be `then`."""
    rows = [pair for pair in PAIRS if isa in pair.isas]
    traits = traits_of(name)
    return (
        tuple(pair for pair in rows if pair.first.admits(name, kinds, traits)),
        tuple(pair for pair in rows if pair.then.admits(name, kinds, traits)),
    )


# xnack-replay. With the feature `xnack`, a page fault replays a whole run of adjacent memory
# instructions of one of these kinds. Once a member has written a register, no member may write
# one that a member reads, and no store may join.
REPLAYED_RUNS = F.SMEM | F.VMEM

# mad64-overlap. With the feature `mad64_overlap_bug`, the destination overlaps no source.
NO_OVERLAP = frozenset({"v_mad_u64_u32", "v_mad_i64_i32"})

# With the feature `fp8_vop1_bug`, LLVM calls the 32-bit encoding of these unreliable.
FP8_TO_F32 = frozenset(f"v_cvt_{pk}f32_{kind}" for pk in ("", "pk_") for kind in ("fp8", "bf8"))


def is_ignored_trap(use: Footprint, target: Target) -> bool:
    """trap-ignored. A wave that runs with privilege takes the trap of `llvm.trap` for a no-op."""
    is_fatal = use.instruction.name == "s_trap" and immediate(use.instruction) == 2
    return is_fatal and target.has(Feature.TRAP_IS_NO_OP)


def releases_vgprs(use: Footprint, target: Target) -> bool:
    """vgprs-released. After this message the wave has no VGPRs, and nothing can mend a use."""
    return target.chip.isa == "gfx11" and _is_release(use)


def has_wave64_hazards(target: Target) -> bool:
    """Whether partial-forwarding and mask-write apply."""
    return target.chip.isa == "gfx11" and target.wave_size == 64


# partial-forwarding. A VALU writes one VGPR, a SALU writes exec, a VALU writes another VGPR, and
# a VALU reads both. Anything in DRAINS_VALU ends it, and so do more VALUs between than these.
VALUS_BETWEEN_WRITES = 2
VALUS_BEFORE_READ = 4

# mask-write. A VALU reads SGPRs as a lane mask, and at any distance an ALU instruction writes one
# of them. No ALU instruction may read it until the wait that `mask_write_waits` names.
_ORDINARY_SCALARS = F.SCALARS & ~(F.EXEC_BITS | F.M0_BIT)


def mask_read(use: Footprint) -> int:
    if Trait.MASK_SOURCE in use.traits:
        return register_bits(use.instruction.operands[-1:]) & use.reads & _ORDINARY_SCALARS
    return F.VCC_BITS if use.kinds & F.VALU and Trait.READS_VCC in use.traits else 0


def mask_write_waits(use: Footprint) -> tuple[tuple[int, int], ...]:
    """Each field of `s_waitcnt_depctr`, with the written SGPRs that it would make safe."""
    written = use.writes & _ORDINARY_SCALARS
    if written and use.kinds & F.SALU:
        return ((F.SA_SDST, written),)
    if written and use.kinds & F.VALU:
        return (F.VA_VCC, written & F.VCC_BITS), (F.VA_SDST, written & ~F.VCC_BITS)
    return ()
