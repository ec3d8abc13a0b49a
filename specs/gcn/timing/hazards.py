"""The sequences of instructions that the chips do not interlock, and what makes each safe.

Most are pairs, and are rows of an instruction set. The rest have a shape of their own, and only
their figures are here. Every distance is taken over all paths, back edges included.
"""

from functools import cache

from waveproof.specs.gcn.encoding.restrictions import WIDE_SHIFTS
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.opcodes import opcode_of, traits_of
from waveproof.specs.gcn.isa.traits import NO_TRAIT, Trait
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.footprint import Footprint, immediate, register_bits
from waveproof.specs.gcn.timing.hazard_rows import Pair, is_release

_LONGEST_NOP = 16
_IN_ANY_CLAUSE = ("s_setprio", "s_version", "s_wait_event", "s_icache_inv")


def wait_states(between: Footprint) -> int:
    """How far an instruction counts towards a limit on ANY."""
    instruction = between.instruction
    return immediate(instruction) % _LONGEST_NOP + 1 if instruction.name == "s_nop" else 1


def no_ops(count: int) -> list[Instruction]:
    """The fewest instructions that give `count` wait states."""
    lengths = (min(left, _LONGEST_NOP) for left in range(count, 0, -_LONGEST_NOP))
    return [Instruction("s_nop", (length - 1,)) for length in lengths]


def pairs_in(code: list[Footprint], target: Target) -> list[Pair]:
    """The rows of this chip of which both sides may occur in `code`."""
    present = {(use.instruction.name, use.kinds) for use in code}
    firsts: set[Pair] = set()
    thens: set[Pair] = set()
    for name, kinds in present:
        opens, closes = roles(name, kinds, target.chip.isa)
        firsts.update(opens)
        thens.update(closes)
    return [pair for pair in target.chip.isa.hazards if pair in firsts and pair in thens]


@cache
def roles(name: str, kinds: int, isa: InstructionSet) -> tuple[tuple[Pair, ...], tuple[Pair, ...]]:
    """The rows in which an instruction can be `first`, and those in which it can be `then`."""
    traits = traits_of(name)
    return (
        tuple(pair for pair in isa.hazards if pair.first.admits(name, kinds, traits)),
        tuple(pair for pair in isa.hazards if pair.then.admits(name, kinds, traits)),
    )


# xnack-replay. With the feature XNACK, a page fault replays a whole run of adjacent memory
# instructions of one of these kinds. Once a member has written a register, no member may write
# one that a member reads, and no store may join.
REPLAYED_RUNS = F.SMEM | F.VMEM

# mad64-overlap. With the feature MAD64_OVERLAP_BUG, the destination overlaps no source.
NO_OVERLAP = frozenset({"v_mad_u64_u32", "v_mad_i64_i32"})


def shift_lacks_neighbour(instruction: Instruction, vgprs: int, target: Target) -> bool:
    """shift64-distance. The distance is misread from the last VGPR of the last block of eight."""
    if instruction.name not in WIDE_SHIFTS or not target.has(Feature.LAST_SHIFT_DISTANCE_BUG):
        return False
    return vgprs % 8 == 0 and instruction.operands[1] == Register("v", vgprs - 1)


def is_ignored_trap(use: Footprint, target: Target) -> bool:
    """trap-ignored. A wave that runs with privilege takes the trap of `llvm.trap` for a no-op."""
    is_fatal = use.instruction.name == "s_trap" and immediate(use.instruction) == 2
    return is_fatal and target.has(Feature.TRAP_IS_NO_OP)


def releases_vgprs(use: Footprint, target: Target) -> bool:
    """vgprs-released. After this message the wave has no VGPRs, and nothing can mend a use."""
    return target.has(Feature.VGPR_RELEASE) and is_release(use)


def clause_type(use: Footprint) -> tuple[int, Trait] | None:
    """clause-contents. With UNMIXED_CLAUSES all members have one type, and None is no type."""
    if use.kinds & F.VMEM:
        return use.kinds & (F.VMEM | F.FLAT | F.STORES), use.traits & Trait.ATOMIC
    unit = use.kinds & (F.SMEM | F.DS | F.VALU)
    return (unit, NO_TRAIT) if unit and not use.kinds & F.LDS_DIRECT else None


def suits_any_clause(use: Footprint) -> bool:
    """But not as its first member."""
    return bool(use.traits & (Trait.PAUSE | Trait.WAIT)) or use.instruction.name in _IN_ANY_CLAUSE


def overwritten_by_first_pass(use: Footprint, target: Target) -> int:
    """wave64-overlap. A chip that has wave32 may run 64 lanes as two halves, one after the other.

    The first writes the low word of a mask, which the second must not read as a number.
    """
    if target.wave_size == 32 or not target.has(Feature.WAVE32) or not use.kinds & F.VALU:
        return 0
    operands, count = use.instruction.operands, opcode_of(use.instruction, target).destinations
    mask = register_bits(operands[:count]) & F.SCALARS
    numbers = operands[count : -1 if Trait.MASK_SOURCE in use.traits else None]
    return mask & mask >> 1 & register_bits(numbers)


def has_wave64_hazards(target: Target) -> bool:
    """Whether partial-forwarding and mask-write apply."""
    return target.has(Feature.WAVE64_FORWARDING_BUG) and target.wave_size == 64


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
