"""The rules on one instruction's operands that its encoding does not enforce."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import product

from waveproof.specs.assumptions import assumption
from waveproof.specs.gcn.encoding.remembering import MOST_REMEMBERED
from waveproof.specs.gcn.encoding.restrictions import constant_bus_fault
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import NULL, Instruction, Register
from waveproof.specs.gcn.isa.opcodes import opcode_of
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.meaning.control import FLAT_SCR_HI, FLAT_SCR_LO
from waveproof.specs.gcn.timing import footprint as F
from waveproof.specs.gcn.timing.footprint import Footprint, register_bits, register_name
from waveproof.specs.gcn.timing.hazard_rows import FP8_TO_F32
from waveproof.specs.gcn.timing.hazards import NO_OVERLAP, overwritten_by_first_pass
from waveproof.specs.terms.conversions import CONVERSIONS
from waveproof.verify.check.legality.lanes import LaneBits, active_lane, ways_on
from waveproof.verify.check.legality.paths import Paths
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.verdict import Status

_MOST_LANE_STATES = 100_000
_SCHEDULING_MODE = 26
_NULLS = frozenset(Register("s", NULL, size) for size in (1, 2))
_STEERING = frozenset({"s_setreg_b32", "s_setreg_imm32_b32", "s_sleep", "s_alloc_vgpr"})
_PREFETCHES = frozenset(
    {f"s_prefetch_{what}{how}" for what in ("data", "inst") for how in ("", "_pc_rel")}
    | {"s_buffer_prefetch_data"}
)
_ONLY_WITH_RESULT = frozenset(
    f"{way}_atomic_{op}_u32" for way in ("global", "flat", "buffer") for op in ("csub", "cond_sub")
)
_IN_PASSES = frozenset(f"v_{name}" for name, each in CONVERSIONS.items() if each.takes_passes)


def check_operands(paths: Paths, target: Target, report: Report) -> None:
    no_overlap = NO_OVERLAP if target.has(Feature.MAD64_OVERLAP_BUG) else frozenset()
    has_fp8_bug = target.has(Feature.FP8_VOP1_BUG)
    for use in paths.of_kind(F.SMEM | F.SCRATCH):
        _check_address(use, target, report)
    for use in paths.of_kind(F.EXPORT) if target.has(Feature.EXPORT_PRIORITY_BUG) else ():
        message = f"the priority that {report.cite(use.instruction)} needs is not modelled"
        report.add("export-priority", message, use.instruction.address, Status.UNKNOWN)
    for use in paths.code.values():
        instruction = use.instruction
        if instruction.name in _STEERING and (danger := _danger(instruction, target)):
            message = f"{report.cite(instruction)} {danger}"
            report.add("unmodelled", message, instruction.address, Status.UNKNOWN)
        elif instruction.name in _PREFETCHES:
            _check_prefetch(instruction, report)
        elif instruction.name in _ONLY_WITH_RESULT and not use.writes:
            _report_lost_result(instruction, report)
        elif _NULLS.intersection(instruction.operands[:1]) and _loses_effect(use, target):
            message = f"the chip may drop all of {report.cite(instruction)}, since it writes null"
            report.add("unmodelled", message, instruction.address, Status.UNKNOWN)
    for use in paths.of_kind(F.VALU):
        instruction = use.instruction
        if has_fp8_bug and instruction.name in FP8_TO_F32 and instruction.form == "e32":
            report.assumptions[assumption("short-fp8")] = None
        if fault := _bus_fault(use.original or use, target):
            message = f"{report.cite(instruction)}: {fault}; move one to a VGPR first"
            report.add("constant-bus", message, instruction.address)
        if instruction.name in no_overlap:
            _check_overlap(use, paths, report)
        if instruction.name in _IN_PASSES:
            _check_passes(instruction, report)
        if use.writes & use.reads & F.SCALARS and (word := overwritten_by_first_pass(use, target)):
            message = (
                f"{report.cite(instruction)} may write {register_name(word)} before its upper "
                "lanes have read it; choose another destination"
            )
            report.add("wave64-overlap", message, instruction.address)
        if use.kinds & F.TRANSCENDENTAL and use.writes & F.VCC_BITS:
            message = f"{report.cite(instruction)} cannot write vcc; choose another destination"
            report.add("vcc-destination", message, instruction.address)


def _danger(instruction: Instruction, target: Target) -> str:
    """What one of `_STEERING` may do to the wave that no other rule allows for."""
    field = F.immediate(instruction)
    if instruction.name == "s_alloc_vgpr":
        return "changes which VGPRs the wave has"
    if instruction.name == "s_sleep":
        return "may sleep for ever" if field >> 15 & 1 and target.has(Feature.ENDLESS_SLEEP) else ""
    if field & 63 == _SCHEDULING_MODE and target.has(Feature.EXPERT_SCHEDULING):
        return "may switch off interlocks that are relied on"
    is_elsewhere = Feature.ARCHITECTED_SCRATCH | Feature.FLAT_SCRATCH_REGISTER
    if field & 63 in (FLAT_SCR_LO, FLAT_SCR_HI) and target.chip.features & is_elsewhere:
        return f"writes a register that is not a kernel's to set on {target.chip.name}"
    return ""


def _loses_effect(use: Footprint, target: Target) -> bool:
    """By section 4.1 of AMD's RDNA 4 ISA guide, null as a scalar result nullifies the whole."""
    does_more = use.traits & (Trait.WRITES_SCC | Trait.CALL)
    return bool(does_more and opcode_of(use.instruction, target).destinations)


def _check_prefetch(prefetch: Instruction, report: Report) -> None:
    """The IR's prefetches are only hints, so a proof has no address to hold this against."""
    cause = "a prefetch faults if its address is not mapped"
    message = f"{report.cite(prefetch)} was not shown to be safe: {cause}"
    if report.has_source:
        report.add("prefetch-address", message, prefetch.address, Status.UNKNOWN)
    else:
        report.suspect("prefetch-address", message, prefetch.address, cause)


def _report_lost_result(atomic: Instruction, report: Report) -> None:
    message = f"{report.cite(atomic)} works only if it returns the old value; ask for that"
    if "cond_sub" in atomic.name:
        report.doubted("conditional-difference", message, atomic.address)
    else:
        report.add("atomic-result", message, atomic.address)


def _check_passes(conversion: Instruction, report: Report) -> None:
    if shared := register_bits(conversion.operands[:1]) & register_bits(conversion.operands[1:]):
        message = (
            f"{report.cite(conversion)} may write {register_name(shared)} before it has read it; "
            "choose another destination"
        )
        report.add("conversion-overlap", message, conversion.address)


@lru_cache(MOST_REMEMBERED)
def _bus_fault(use: Footprint, target: Target) -> str | None:
    return constant_bus_fault(use.instruction, target)


def _check_address(use: Footprint, target: Target, report: Report) -> None:
    """What depends on the values of an address's registers is left to a proof of refinement."""
    instruction = use.instruction
    offset = instruction.modifiers.get("offset", 0)
    if use.kinds & F.SMEM and offset < 0:
        if Trait.RESOURCE in use.traits or not register_bits(instruction.operands[2:]):
            message = f"{report.cite(instruction)} has a negative offset; subtract from the base"
            report.add("scalar-offset", message, instruction.address)
        else:
            report.left_to_refinement[assumption("scalar-address")] = None
    elif use.kinds & F.SCRATCH and not target.has(Feature.SIGNED_SCRATCH_ADDRESSES):
        places = instruction.operands[1:] if use.writes else instruction.operands[::2]
        vector, scalar = register_bits(places) & F.VECTORS, register_bits(places) & F.SCALARS
        faults = scalar and target.has(Feature.NEGATIVE_SCRATCH_OFFSET_BUG)
        strays = vector and offset % 4 and target.has(Feature.UNALIGNED_SCRATCH_OFFSET_BUG)
        if offset < 0 and (faults or strays):
            cause = f"has a negative offset that {target.chip.name} gets wrong"
            message = f"{report.cite(instruction)} {cause}; add it to the register"
            report.add("scratch-offset", message, instruction.address)
        if (vector or scalar) and (offset > 0 or (vector and scalar)):
            report.left_to_refinement[assumption("scratch-address")] = None


def _check_overlap(use: Footprint, paths: Paths, report: Report) -> None:
    """LLVM gets a 32-bit multiply-add from this instruction, and leaves the addend's high word
    wherever it falls. That is harmless, since only the unused high word of the result needs it.
    """
    instruction = use.instruction
    shared = register_bits(instruction.operands[:1]) & use.reads
    if not shared:
        return
    is_harmful = bool(shared & _low_inputs(use)) or _high_result_is_used(use, paths, report.target)
    if is_harmful is False and not _may_be_left(use, paths, report.target):
        return
    message = (
        f"{report.cite(instruction)} has {register_name(shared)} as both source and "
        f"destination, which {report.target.chip.name} gets wrong; choose another destination"
    )
    if is_harmful is False:
        cause = "its high word is read after only some lanes or bits of it were overwritten"
        report.suspect("mad64-overlap", f"{cause}: {message}", instruction.address, cause)
    else:
        status = Status.REFUTED if is_harmful else Status.UNKNOWN
        report.add("mad64-overlap", message, instruction.address, status)


def _low_inputs(mad: Footprint) -> int:
    """The registers on which the low word of the result depends."""
    addend = register_bits(mad.instruction.operands[4:])
    return register_bits(mad.instruction.operands[2:4]) | addend & -addend


def _sources(use: Footprint) -> int:
    return use.reads & ~use.writes if use.instruction.name == "v_writelane_b32" else use.reads


def _high_result_is_used(mad: Footprint, paths: Paths, target: Target) -> bool | None:
    """None if there are too many ways to tell. Masks are followed only if that may help."""
    return _is_read(mad, paths, None, target) and _is_read(mad, paths, active_lane(target), target)


def _may_be_left(mad: Footprint, paths: Paths, target: Target) -> bool:
    """Whether a lane may read some of the word past a write. Compilers copy undefined bits so."""
    return _is_read(mad, paths, active_lane(target), target, by_lane=True) is not False


def _writes_whole_words(use: Footprint) -> bool:
    low, high = use.written_halves()
    return low == high and not use.kinds & F.DPP and use.instruction.name != "v_writelane_b32"


def _is_read(
    mad: Footprint, paths: Paths, lane: LaneBits | None, target: Target, by_lane: bool = False
) -> bool | None:
    """Follows the word until it is overwritten, and on through the addends of other such mads.

    With `by_lane`, an instruction counts only for the bits that it reaches in that lane.
    """
    stack: list[tuple[Footprint, int, LaneBits | None]] = []
    seen = set()

    def passes_on(use: Footprint, known: LaneBits | None) -> bool:
        result = use.writes & F.VECTORS
        stack.append((use, result & result - 1, known))
        return not use.writes & F.SCALARS  # the carry depends on the high word too

    if not passes_on(mad, lane):
        return True
    while stack:
        last, word, before = stack.pop()
        successors = paths.successors[last.instruction.address]
        ways: Iterable[tuple[int, LaneBits | None]] = (
            ways_on(last, successors, before, target) if before else product(successors, [None])
        )
        for following, known in ways:
            if (following, word, known) in seen:
                continue
            seen.add((following, word, known))
            use = paths.code[following]
            runs = known.runs(target) if by_lane and known else (True,)
            if word & _sources(use) and any(runs):
                is_addend = use.instruction.name in NO_OVERLAP and not word & _low_inputs(use)
                if not (is_addend and passes_on(use, known)):
                    return True
            is_whole = not by_lane or (all(runs) and _writes_whole_words(use))
            if not (use.writes & word and is_whole):
                stack.append((use, word, known))
        if lane and len(seen) > _MOST_LANE_STATES:
            return None
    return False
