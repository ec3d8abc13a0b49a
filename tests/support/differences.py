"""Where the assembler departs from llvm-mc on purpose. docs/assembler.md lists the same cases."""

import re

_READ_ONLY = r"\b(src_scc|vccz|shared_base|lds_direct)\b|^s_\w+ [^,]*, null,"
_ANY_VALUE = (
    r"TH_LOAD_(BYPASS|LU)|^global_(wb|inv).*TH_|index_key|^s_(cmp_\w+_f16|\w*barrier)|^v_s_\w+ exec"
    r"|^v_fma_mix.*(dpp|row_)|^v_dot4_f32.*(dpp|row_)|^v_dual.* (v\d+)\b.*::.* \5\b"
)


def deliberate(text, ours, theirs, message):
    """The name of the difference that explains two outcomes, or None. A refusal is None too."""
    if text.startswith("s_setreg_imm32") and re.search(r"\d\.\d|\de-?\d|0x100000000", text):
        return "a float in s_setreg_imm32_b32" if ours else "a number that llvm-mc truncates"
    if re.match(r"v_(cvt_scalef32\w*f16|dot2c?_f32_bf16)", text) and re.search(r"0x|\d\.\d", text):
        return "some constants for pairs of halves"
    if ours is None:
        if re.match(r"global_load_lds_\w+ \S+ exec", text):
            return "exec as the address of a load into LDS"
        if "f8f6f4" in text and re.search(r"(cbsz|blgp):[5-7]", text):
            return "a format that does not exist"
        if re.search(_READ_ONLY, text) and re.search(
            r"cannot be used here|a scalar register|has no register", message
        ):
            return "a read-only register where its code does not fit"
        if message.startswith(("offset out of range", "immediate out of range")):
            return "a number that llvm-mc truncates"
        if "_sdwa" in text and "0xffff" in text and "literal" in message:
            return "some inline constants in SDWA, DPP and matrix operands"
        if "row_newbcast" in text and message.startswith("invalid operand size"):
            return "a pair of registers where DPP reads one"
        if "lit(" in text and "literal" in message:
            return "lit() where no further literal fits"
        if message.startswith("the destination must differ") or (
            "f8f6f4" in text and "partly overlap" in message
        ):
            return "an overlap that llvm-mc overlooks"
        if "RETURN" in text and message.startswith("glc is not"):
            return "an atomic that returns to no register"
        if "_dpp" in text and "0xffff" in text and "literal" in message:
            return "some inline constants in SDWA, DPP and matrix operands"
        if re.match(r"scratch_|global_.*addtid", text) and "null" in text:
            return "null for off"
        if text.startswith("image_atomic") and "tfe" in text:
            return "image operand sizes that LLVM leaves undefined"
        if text.startswith(("v_interp", "v_div_scale")) and message.startswith("abs is not"):
            return "a modifier that has no bit"
    elif theirs is None:
        if text.startswith("v_mfma_scale") and not re.search(r", v\d+, v\d+( |$)", text):
            return "a scale that is no VGPR"
        if text.startswith("image_") and re.search(r"MSAA|gather4.* tfe.* d16", text):
            return "image operand sizes that LLVM leaves undefined"
        if re.search(_ANY_VALUE, text):
            return "a value that fits its field on gfx12"
        if "_mix" in text and re.search(r"0x[\da-f]{5}", text):
            return "a 32-bit literal in a mixed-precision source"
        if re.search(r"(_sdwa|_dpp).*0\.159|ldexp.*sext\(-?\d\.", text) or re.search(
            r"wmma.*, (0\.159|0x)", text
        ):
            return "some inline constants in SDWA, DPP and matrix operands"
        if re.match(
            r"v_(read|write)lane_b32_e64|buffer_store_lds|v_cvt.*8_sdwa.*UNUSED_PAD|v_interp_p2_f16.*op_sel.*clamp",
            text,
        ):
            return "a redundant suffix or modifier, or modifiers in another order"
    elif "lit(" in text and len(ours) > len(theirs):
        return "lit() beside neg or abs"
    return None
