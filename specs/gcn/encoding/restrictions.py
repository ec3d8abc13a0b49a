"""What makes an instruction illegal although each of its fields fits."""

from waveproof.specs.gcn.encoding.operands import Misfit
from waveproof.specs.gcn.encoding.symbols import (
    LAST_ATTRIBUTE,
    ROW_BROADCAST,
    SDWA_SELECTS,
    SDWA_UNUSED,
)
from waveproof.specs.gcn.isa.chips import Target
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.instruction import (
    LDS_DIRECT,
    M0,
    NULL,
    VCC,
    Constant,
    Instruction,
    Register,
)
from waveproof.specs.gcn.isa.opcodes import Opcode, has_trait, opcode_of
from waveproof.specs.gcn.isa.traits import Trait

_OFF_BUS = (NULL, LDS_DIRECT)
WIDE_SHIFTS = ("v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64")
_RESTRICTED = Trait.NO_OVERLAP | Trait.MATRIX | Trait.WAVE_SYNC | Trait.WAIT | Trait.INTERPOLATES
_RESTRICTED |= Trait.SETS_INDEXING | Trait.LDS_DIRECT | Trait.NO_LDS_DIRECT


def is_restricted(opcode: Opcode, form: str) -> bool:
    """Whether `check_values` has anything to check."""
    is_restricted = opcode.format == "exp" or has_trait(opcode.name, _RESTRICTED)
    return is_restricted or form in ("sdwa", "dpp", "e64_dpp")


def overlap(first: object, second: object) -> bool:
    if not (isinstance(first, Register) and isinstance(second, Register)):
        return False
    return first.file == second.file and -first.size < first.first - second.first < second.size


def check_values(instruction: Instruction, opcode: Opcode, form: str) -> None:
    """Raises Misfit for a reserved value, or for operands that do not go together."""
    modifiers, operands, name = instruction.modifiers, instruction.operands, opcode.name
    isa = opcode.isa
    if form == "sdwa":
        for modifier in ("dst_sel", "src0_sel", "src1_sel", "dst_unused"):
            choices = SDWA_UNUSED if modifier == "dst_unused" else SDWA_SELECTS
            if modifiers.get(modifier, 0) >= len(choices):
                raise Misfit(f"invalid {modifier} value", modifier)
    elif form in ("dpp", "e64_dpp"):
        control = modifiers.get("dpp_ctrl", 0)
        if control not in isa.symbols.dpp_controls:
            raise Misfit("this chip has no such DPP control", "dpp_ctrl")
        is_wide = any(slot.size == 2 and not slot.is_mask for slot in opcode.operands)
        if is_wide and isa.has(Feature.WIDE_DPP) and control < ROW_BROADCAST:
            raise Misfit("a 64-bit operation takes no DPP control but row_newbcast", "dpp_ctrl")
    for index, slot in enumerate(opcode.operands):
        operand = operands[index]
        if slot.field == "attribute" and isinstance(operand, int) and operand // 4 > LAST_ATTRIBUTE:
            raise Misfit(f"the last attribute is attr{LAST_ATTRIBUTE}", index)
    if name == "exp":
        if operands[0] not in isa.symbols.export_targets:
            raise Misfit("this chip has no such export target", 0)
        if modifiers.get("compr") and operands[1::2] != operands[2::2]:
            raise Misfit("a compressed export names each register twice", 2)
    elif Trait.NO_OVERLAP in opcode.traits:
        if any(overlap(operands[0], source) for source in operands[1:]):
            raise Misfit("the destination must differ from all sources", 0)
    elif "blgp" in opcode.modifiers:
        if (
            opcode.operands[0].size > 4
            and operands[0] != operands[3]
            and overlap(operands[0], operands[3])
        ):
            raise Misfit("the addend must not partly overlap the destination", 3)
    elif Trait.WAVE_SYNC in opcode.traits:
        if isa.has(Feature.ALIGNED_VGPRS) and any(
            isinstance(each, Register) and each.first % 2 for each in operands
        ):
            raise Misfit("invalid register alignment: it must be even here", 0)
    elif Trait.WAIT in opcode.traits and opcode.format == "sopk":
        if isa.has(Feature.WAITS_WITHOUT_REGISTER) and operands[0] != Register("s", NULL):
            raise Misfit("the register must be null", 0)
    elif name in ("s_set_gpr_idx_on", "s_set_gpr_idx_mode") and operands[-1] not in range(16):
        raise Misfit("the index mode has four bits", len(operands) - 1)
    elif name == "v_interp_mov_f32" and operands[1] not in (0, 1, 2):
        raise Misfit("expected p10, p20 or p0", 1)
    elif Register("s", LDS_DIRECT) in operands:
        raise Misfit("lds_direct cannot be used with this instruction", opcode.destinations)


def check_dual_banks(first: Instruction, second: Instruction, target: Target) -> None:
    """The halves must not use one VGPR bank for the same purpose."""

    def vgprs(half: Instruction) -> dict[str, int]:
        opcode = opcode_of(half, target)
        found = {
            slot.field: operand.first
            for slot, operand in zip(opcode.operands, half.operands, strict=True)
            if isinstance(operand, Register) and operand.file == "v"
        }
        if opcode.accumulates:
            found["src2"] = found["vdst"]
        elif half.name == "v_fmamk_f32":
            found["src2"] = found.pop("src1")
        return found

    ours, theirs = vgprs(first), vgprs(second)
    if (ours["vdst"] - theirs["vdst"]) % 2 == 0:
        raise Misfit("one destination must be even and the other odd", 0)
    may_share = target.has(Feature.SHARED_DUAL_SOURCES)
    if may_share and first.name == second.name == "v_mov_b32":
        return
    # A pair that shares a source takes two cycles, so the second half would see the first's result.
    may_share &= ours["vdst"] not in theirs.values()
    for name, banks in (("src0", 4), ("src1", 4), ("src2", 2)):
        if name not in ours or name not in theirs or (may_share and ours[name] == theirs[name]):
            continue
        if (ours[name] - theirs[name]) % banks == 0:
            raise Misfit(f"the {name} operands must use different VGPR banks")


def constant_bus_fault(instruction: Instruction, target: Target) -> str | None:
    """Why a decoded instruction overloads the constant bus, if it does."""
    if not opcode_of(instruction, target).forms:
        return None
    operands = instruction.operands + (instruction.second.operands if instruction.second else ())
    try:
        check_constant_bus(
            instruction,
            target,
            any(isinstance(each, Constant) and each.literal for each in operands),
        )
    except Misfit as misfit:
        return str(misfit)
    return None


def check_constant_bus(instruction: Instruction, target: Target, has_literal: bool) -> None:
    """Raises Misfit if a vector instruction reads too many distinct scalar values."""
    scalars: set[Register] = set()
    half: Instruction | None = instruction
    while half is not None:
        opcode = opcode_of(half, target)
        for operand in half.operands[opcode.destinations :]:
            if type(operand) is Register and operand.file == "s" and operand.first not in _OFF_BUS:
                scalars.add(operand)
        for register in opcode.implicit_reads:
            if register.first in (VCC, M0) and register._replace(size=2) not in scalars:
                scalars.add(register)
        half = half.second
    if len(scalars) + has_literal < 2:
        return
    if instruction.name == "v_writelane_b32" and instruction.operands[2] == Register("s", M0):
        return
    limit = 1 if instruction.name in WIDE_SHIFTS else target.chip.constant_bus
    if len(scalars) + has_literal > limit:
        last = max(
            index
            for index, operand in enumerate(instruction.operands)
            if index == 0 or isinstance(operand, Constant) or operand in scalars
        )
        raise Misfit(
            f"constant bus overloaded: at most {limit} of the sources may be SGPRs or a literal",
            last,
        )
