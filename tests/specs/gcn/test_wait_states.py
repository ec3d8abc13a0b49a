"""CDNA's hazard tables give the wait states that llc inserts, for every pair of these samples."""

import re
import subprocess
from itertools import product

import pytest

from support import tool
from support.listings import blocks_of, faults
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.gcn.isa.traits import Trait

EXEC = ", implicit $exec"
MODE = ", implicit $mode" + EXEC

# Each instruction as assembly and as LLVM's machine IR, in which `vN:M` is M registers from vN.
FIRSTS = {
    "v_mov_b32 v0, 0": "v0:1 = V_MOV_B32_e32 0" + EXEC,
    "v_rcp_f32 v0, v9": "v0:1 = V_RCP_F32_e32 v9:1" + MODE,
    "v_mov_b32_sdwa v0, v9 dst_sel:WORD_0 dst_unused:UNUSED_PAD": (
        "v0:1 = V_MOV_B32_sdwa 0, v9:1, 0, 4, 0, 6" + EXEC
    ),
    "v_add_i16 v0, v9, v9 op_sel:[0,0,1]": "v0:1 = V_ADD_I16_e64 8, v9:1, 0, v9:1, 0, 0" + EXEC,
    "v_pk_add_f32 v[0:1], v[8:9], v[8:9]": (
        "v0:2 = V_PK_ADD_F32 8, v8:2, 8, v8:2, 0, 0, 0, 0, 0" + MODE
    ),
    "v_dot4c_i32_i8 v0, v9, v9": "v0:1 = V_DOT4C_I32_I8_e32 v9:1, v9:1, v0:1" + EXEC,
    "v_cmp_eq_u32 vcc, v9, v9": "V_CMP_EQ_U32_e32 v9:1, v9:1, implicit-def $vcc" + EXEC,
    "v_cmpx_eq_u32 s[8:9], v9, v9": (
        "$sgpr8_sgpr9 = V_CMPX_EQ_U32_e64 v9:1, v9:1, implicit-def $exec" + EXEC
    ),
    "v_readfirstlane_b32 s0, v9": "$sgpr0 = V_READFIRSTLANE_B32 v9:1" + EXEC,
    "global_store_dwordx4 v[8:9], v[0:3], off": "GLOBAL_STORE_DWORDX4 v8:2, v0:4, 0, 0" + EXEC,
}
THENS = {
    "v_mov_b32 v99, v0": "v99:1 = V_MOV_B32_e32 v0:1" + EXEC,
    "v_mov_b32 v0, 1": "v0:1 = V_MOV_B32_e32 1" + EXEC,
    "v_mov_b32 v64, 1": "v64:1 = V_MOV_B32_e32 1" + EXEC,
    "v_mov_b32 v99, s0": "v99:1 = V_MOV_B32_e32 $sgpr0" + EXEC,
    "v_rcp_f32 v99, v0": "v99:1 = V_RCP_F32_e32 v0:1" + MODE,
    "v_dot4c_i32_i8 v0, v98, v98": "v0:1 = V_DOT4C_I32_I8_e32 v98:1, v98:1, v0:1" + EXEC,
    "v_cndmask_b32 v99, v98, v98, vcc": (
        "v99:1 = V_CNDMASK_B32_e32 v98:1, v98:1, implicit $vcc" + EXEC
    ),
    "v_readlane_b32 s20, v0, s0": "$sgpr20 = V_READLANE_B32 v0:1, $sgpr0",
    "v_fmac_f64 v[96:97], v[98:99], v[98:99]": (
        "v96:2 = V_FMAC_F64_e32 v98:2, v98:2, v96:2" + MODE
    ),
    "ds_write_b32 v98, v0": "DS_WRITE_B32_gfx9 v98:1, v0:1, 0, 0" + EXEC,
    "ds_read_b32 v0, v98": "v0:1 = DS_READ_B32_gfx9 v98:1, 0, 0" + EXEC,
}
OF_CDNA4 = {
    "v_permlane16_swap_b32 v0, v1": "v0:1, v1:1 = V_PERMLANE16_SWAP_B32_e32 v0:1, v1:1" + EXEC,
    "v_cvt_scalef32_pk_fp4_f32 v0, v9, v9, v9 op_sel:[0,0,1,0]": (
        "v0:1 = V_CVT_SCALEF32_PK_FP4_F32_e64 0, v9:1, 0, v9:1, 4, v9:1, v0:1, 0" + MODE
    ),
}
SPARSE = "v_smfmac_f32_16x16x32_f16"
FOLLOWERS = ("f32_16x16x4_f32", "f32_32x32x2_f32", "f32_16x16x16_f16", "f64_4x4x4_4b_f64")


NOT_IN_LLC = re.compile("218363|llc does not wait")


def matrix(isa, name, *firsts):
    opcode = opcodes.find(name, isa, 64)
    sizes = [slot.size for slot in opcode.operands[:4]]
    placed = list(zip(firsts, sizes, strict=True))
    text = f"{opcode.spelling} " + ", ".join(
        f"v[{first}:{first + size - 1}]" for first, size in placed
    )
    d, a, b, c = (f"v{first}:{size}" for first, size in placed)
    if Trait.MIXES_FORMATS in opcode.traits:
        scales = ", v98:1, v98:1, 0, 0" * ("scale" in name)
        llvms = f"{d} = {name.upper()}_f8_f8_vgprcd_e64 {a}, {b}, {c}, 0, 0{scales}{MODE}"
        return text + ", v98, v98" * bool(scales), llvms
    if name.startswith("v_smfmac"):
        return text, f"{d} = {name.upper()}_e64 {a}, {b}, {c}, 0, 0, {d}{MODE}"
    # LLVM keeps an older spelling, with no count of blocks.
    older = re.sub(r"(x\d+)(_\d+b)?_(?![bf].8)", r"\1", name)
    older = name if sizes[1] == 4 else older + "_1k" * name.endswith("_bf16")
    return text, f"{d} = {older.upper()}_vgprcd_e64 {a}, {b}, {c}, 0, 0, 0{MODE}"


def inserted_by_llc(pairs, mcpu):
    def registers(match):
        return "$" + "_".join(f"vgpr{int(match[1]) + n}" for n in range(int(match[2])))

    functions = (
        f"---\nname: f{n}\nbody: |\n  bb.0:\n    {first}\n    {then}\n...\n"
        for n, ((_, first), (_, then)) in enumerate(pairs)
    )
    text = re.sub(r"\bv(\d+):(\d+)", registers, "".join(functions))
    options = f"-mtriple=amdgcn -mcpu={mcpu} -run-pass=post-RA-hazard-rec -x mir -o -"
    command = [tool("llc-22"), *options.split()]
    output = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    return [wait_states("S_NOP", function) for function in output.split("\nname:")[1:]]


def wait_states(mnemonic, text):
    return sum(int(count) + 1 for count in re.findall(rf"{mnemonic} (\d+)", text))


@pytest.mark.parametrize("mcpu", ["gfx90a", "gfx942", "gfx950"])
def test_check_asks_for_what_llc_inserts(mcpu):
    isa, target = CHIPS[mcpu].isa, Target(CHIPS[mcpu], 64)
    matrices = [name for name in opcodes.names(isa) if opcodes.has_trait(name, Trait.MATRIX)]
    firsts = [*FIRSTS.items(), *(matrix(isa, name, 0, 100, 104, 64) for name in matrices)]
    thens = list(THENS.items())
    if mcpu == "gfx950":
        firsts += OF_CDNA4.items()
        thens += OF_CDNA4.items()
    if SPARSE in matrices:
        thens.append(matrix(isa, SPARSE, 128, 100, 104, 0))
    for name in FOLLOWERS:
        thens += [matrix(isa, f"v_mfma_{name}", 128, a, 104, c) for a, c in ((0, 128), (100, 0))]
    pairs = list(product(firsts, thens))
    pairs += [(matrix(isa, name, 0, 100, 104, 0),) * 2 for name in matrices if "mfma_" in name]
    differences = []
    for ((first, _), (then, _)), wanted in zip(pairs, inserted_by_llc(pairs, mcpu), strict=True):
        findings = faults(blocks_of(f"{first} | {then} | s_endpgm", target), target)
        findings = [each for each in findings if not NOT_IN_LLC.search(each.source)]
        asked = max((wait_states("`s_nop", each.message) for each in findings), default=0)
        if asked != wanted:
            differences.append((first, then, asked, wanted))
    assert not differences, differences
