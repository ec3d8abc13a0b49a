"""For each hazard: the check objects, the pass inserts the fix, and then the check is content."""

import pytest

from support.listings import (
    GFX90A,
    GFX900,
    GFX942,
    GFX950,
    GFX1030,
    GFX1100,
    GFX1100_WAVE64,
    GFX1151,
    GFX1201,
    blocks_of,
    faults,
    image_of,
    lines_of,
    object_of,
    rules,
    target_id,
)
from waveproof.backend.gcn.late.hazards import fix_hazards
from waveproof.specs.gcn.isa.chips import ISAS
from waveproof.verify.check.legality import check_kernel

MOVE = "v_mov_b32 v20, 0 |"
DPP = "v_mov_b32_dpp v2, v1 row_shr:1"
RCP = "v_rcp_f32 v1, v0 |"
USE = "v_add_f32 v2, v1, v1"
DUAL = "v_dual_mov_b32 v0, v2 :: v_dual_mov_b32 v1, v{}"
WMMA = "v_wmma_f32_16x16x16_f16"
SELECT = "v_cndmask_b32 v0, v1, v2, s[2:3] |"
SPLIT = "v_mov_b32 v1, 0 | {} s_mov_b64 exec, -1 | v_mov_b32 v2, 0 | {} v_add_f32 v3, v1, v2"
MFMA = "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[4:7]"
DOUBLES = "v_mfma_f64_4x4x4f64 a[0:1], v[0:1], v[2:3], a[4:5]"
VA_VDST = "s_waitcnt_depctr depctr_va_vdst(0)"

# The rule, the chip, the code, and what goes before its last instruction.
ROWS = [
    ("valu-vgpr-permlane", GFX950, f"{MOVE} v_permlane32_swap_b32 v20, v1", "s_nop 1"),
    (
        "valu-exec-permlane",
        GFX950,
        "v_cmpx_eq_u32 vcc, v0, v1 | v_permlane16_swap_b32 v2, v3",
        "s_nop 3",
    ),
    ("double-matrix-between", GFX90A, f"{MOVE} {DOUBLES} | ds_write_b32 v9, v20", "s_nop 0"),
    ("double-matrix-fma", GFX90A, f"{DOUBLES} | v_fma_f64 v[8:9], v[8:9], v[8:9], 1.0", "s_nop 1"),
    ("valu-mask-zero", GFX900, "v_cmp_eq_u32 vcc, v0, v1 | v_mov_b32 v0, src_vccz", "s_nop 4"),
    ("stale-vccz", GFX900, "s_mov_b32 vcc_lo, 1 | s_mov_b32 s0, src_vccz", "s_mov_b64 vcc, vcc"),
    (
        "valu-sgpr-vmem",
        GFX900,
        "v_readfirstlane_b32 s0, v0 | global_load_dword v1, v2, s[0:1]",
        "s_nop 4",
    ),
    (
        "valu-sgpr-lane-select",
        GFX900,
        "v_readfirstlane_b32 s0, v0 | v_readlane_b32 s1, v1, s0",
        "s_nop 3",
    ),
    (
        "valu-vcc-div-fmas",
        GFX900,
        f"v_cmp_eq_u32 vcc, v0, v1 | {MOVE} v_div_fmas_f32 v0, v1, v2, v3",
        "s_nop 2",
    ),
    ("valu-exec-dpp", GFX900, f"v_cmpx_eq_u32 vcc, v0, v1 | s_nop 1 | {DPP}", "s_nop 2"),
    ("vgpr-dpp", GFX900, f"v_mov_b32 v1, 0 | {DPP}", "s_nop 1"),
    (
        "wide-store-data",
        GFX900,
        "global_store_dwordx3 v[0:1], v[2:4], off | v_mov_b32 v4, 0",
        "s_nop 0",
    ),
    (
        "wide-store-data",
        GFX900,
        "buffer_store_dwordx4 v[0:3], off, s[0:3], 0 | v_mov_b32 v0, 0",
        "s_nop 0",
    ),
    ("salu-m0", GFX900, "s_mov_b32 m0, 0 | s_movrels_b32 s0, s1", "s_nop 0"),
    ("salu-m0", GFX900, "s_mov_b32 m0, 0 | ds_write_b32 v0, v1 gds", "s_nop 0"),
    ("setreg", GFX900, "s_setreg_b32 hwreg(1, 4, 2), s0 | s_getreg_b32 s1, hwreg(1)", "s_nop 1"),
    ("setreg-vskip", GFX900, "s_setreg_b32 hwreg(1, 28, 1), s0 | v_mov_b32 v0, 0", "s_nop 1"),
    ("setreg-rfe", GFX900, "s_setreg_b32 hwreg(3), s0 | s_rfe_b64 s[2:3]", "s_nop 0"),
    ("xnack-replay", GFX900, "s_load_dword s4, s[0:1], 0 | s_load_dword s0, s[2:3], 0", "s_nop 0"),
    (
        "xnack-replay",
        GFX900,
        "global_load_dword v4, v[0:1], off | global_store_dword v[0:1], v2, off",
        "s_nop 0",
    ),
    (
        "valu-sgpr-valu",
        GFX942,
        "v_cmp_eq_u32 vcc, v0, v1 | v_cndmask_b32 v0, v1, v2, vcc",
        "s_nop 1",
    ),
    ("valu-exec-whole-wave", GFX942, f"v_cmpx_eq_u32 vcc, v0, v1 | {MFMA}", "s_nop 3"),
    ("valu-vgpr-readlane", GFX942, MOVE + "v_readfirstlane_b32 s0, v20", "s_nop 0"),
    ("transcendental-use", GFX942, RCP + USE, "s_nop 0"),
    ("partial-result", GFX942, f"v_mov_b32_sdwa v1, v0 dst_sel:WORD_1 | {USE}", "s_nop 0"),
    ("packed-result", GFX942, f"v_pk_mul_f32 v[0:1], v[2:3], v[4:5] | {USE}", "s_nop 0"),
    ("dot-result", GFX942, f"v_dot4c_i32_i8 v1, v2, v3 | {USE}", "s_nop 2"),
    ("salu-m0", GFX942, "s_mov_b32 m0, 0 | global_load_lds_dword v[0:1], off", "s_nop 0"),
    ("valu-vgpr-matrix", GFX942, f"v_accvgpr_write_b32 a7, 0 | {MFMA}", "s_nop 1"),
    ("matrix-result", GFX942, f"{MFMA} | v_accvgpr_read_b32 v9, a3", "s_nop 6"),
    ("matrix-addend", GFX942, f"{MFMA} | {MFMA.replace('a[4:7]', 'a[2:5]')}", "s_nop 4"),
    ("matrix-addend-overwrite", GFX942, f"{MFMA} | v_accvgpr_write_b32 a4, 0", "s_nop 2"),
    (
        "float-atomic-denorm-mode",
        GFX1030,
        "global_atomic_fmax v[0:1], v2, off | s_denorm_mode 0",
        "s_nop 2",
    ),
    ("transcendental-use", GFX1100, RCP + USE, VA_VDST),
    ("transcendental-use", GFX1100, f"{RCP} {MOVE * 4} v_rcp_f32 v5, v0 | {USE}", VA_VDST),
    ("transcendental-use", GFX1100, f"{RCP} v_fmac_f32 v1, v0, v0", VA_VDST),
    (
        "cmpx-permlane",
        GFX1100,
        "v_cmpx_eq_u32 v0, v1 | v_nop | v_permlane16_b32 v2, v3, s0, s1",
        "v_mov_b32_e32 v3, v3",
    ),
    ("valu-lds-direct", GFX1100, f"{USE} | {MOVE} lds_param_load v1, attr0.x wait_vdst:2", VA_VDST),
    ("valu-lds-direct", GFX1100, f"{RCP} {MOVE} lds_param_load v0, attr0.x wait_vdst:1", VA_VDST),
    (
        "memory-lds-direct",
        GFX1100,
        "ds_store_b32 v0, v1 | lds_param_load v1, attr0.x",
        "s_waitcnt_depctr depctr_vm_vsrc(0)",
    ),
    (
        "wmma-source",
        GFX1100,
        f"{WMMA} v[16:23], v[0:7], v[8:15], 0 | {WMMA} v[24:31], v[0:7], v[16:23], 0",
        "v_nop_e32",
    ),
    (
        "wmma-index",
        GFX1201,
        f"{WMMA} v[16:23], v[0:3], v[8:11], 0 |"
        "v_swmmac_f32_16x16x32_f16 v[24:31], v[0:3], v[8:15], v17",
        "v_nop_e32",
    ),
    ("dual-interlock", GFX1151, f"v_mov_b32 v2, 0 | {DUAL.format(4)}", VA_VDST),
    ("release-without-nop", GFX1100, f"{MOVE} s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "s_nop 0"),
    ("partial-forwarding", GFX1100_WAVE64, SPLIT.format(MOVE * 2, MOVE * 4), VA_VDST),
    (
        "mask-write",
        GFX1100_WAVE64,
        f"{SELECT} s_mov_b32 s3, 0 | s_mov_b32 s4, s3",
        "s_waitcnt_depctr depctr_sa_sdst(0)",
    ),
    (
        "mask-write",
        GFX1100_WAVE64,
        f"{SELECT} v_cmp_eq_u32 s[2:3], v0, v1 | v_mov_b32 v0, s2",
        "s_waitcnt_depctr depctr_va_sdst(0)",
    ),
    (
        "mask-write",
        GFX1100_WAVE64,
        "v_add_co_ci_u32 v0, vcc, v1, v2, vcc | v_cmp_eq_u32 vcc, v0, v1 | s_mov_b64 s[0:1], vcc",
        "s_waitcnt_depctr depctr_va_vcc(0)",
    ),
]

# Each is one step short of a hazard.
HARMLESS = [
    (GFX90A, f"{MOVE} v_mov_b32 v21, 0 | ds_write_b32 v9, v20"),
    (GFX90A, f"{RCP} {USE}"),
    (GFX900, "v_readfirstlane_b32 s0, v0 | s_nop 4 | global_load_dword v1, v2, s[0:1]"),
    (GFX900, "s_mov_b32 s0, 0 | global_load_dword v1, v2, s[0:1]"),
    (GFX1030, "v_readfirstlane_b32 s0, v0 | global_load_dword v1, v2, s[0:1]"),
    (GFX900, "v_readfirstlane_b32 s0, v0 | v_writelane_b32 v1, s0, 3"),
    (GFX900, "global_store_dwordx2 v[0:1], v[2:3], off | v_mov_b32 v3, 0"),
    (GFX900, "buffer_store_dwordx4 v[0:3], off, s[0:3], s4 | v_mov_b32 v0, 0"),
    (GFX900, "s_setreg_b32 hwreg(1, 4, 2), s0 | v_mov_b32 v0, 0"),
    (GFX900, "global_load_dword v0, v[0:1], off | s_load_dword s0, s[0:1], 0"),
    (GFX942, f"{MFMA} | v_mov_b32 v3, 0 | v_accvgpr_read_b32 v9, a4"),
    (GFX942, f"{MFMA} | {MFMA.replace('a[4:7]', 'a[0:3]')}"),
    (GFX942, "v_dot4c_i32_i8 v1, v2, v3 | v_dot4c_i32_i8 v1, v2, v3"),
    (GFX942, RCP + "v_sqrt_f32 v2, v1"),
    (GFX1030, RCP + USE),
    (GFX1151, RCP + USE),
    (GFX1151, f"v_mov_b32 v2, 0 | {DUAL.format(3)}"),
    (GFX1151, f"v_mov_b32 v9, 0 | {DUAL.format(4)}"),
    (GFX1100, f"{RCP} {MOVE * 6} {USE}"),
    (GFX1100, f"{RCP} v_rcp_f32 v5, v0 | v_rcp_f32 v6, v0 | {USE}"),
    (GFX1100, f"{RCP} ds_store_b32 v7, v7 | {USE}"),
    (GFX1100, f"{USE} | {MOVE} lds_param_load v1, attr0.x wait_vdst:1"),
    (GFX1100, f"{WMMA} v[16:23], v[0:7], v[8:15], 0 | {WMMA} v[16:23], v[0:7], v[8:15], v[16:23]"),
    (GFX1100_WAVE64, SPLIT.format(MOVE * 3, "")),
    (GFX1100_WAVE64, SPLIT.format("", MOVE * 5)),
    (GFX1100_WAVE64, f"{SELECT} s_mov_b32 s5, 0 | s_mov_b32 s4, s5"),
    (GFX1100, "v_cndmask_b32 v0, v1, v2, s2 | s_mov_b32 s2, 0 | s_mov_b32 s4, s2"),
]


@pytest.mark.parametrize(("rule", "target", "text", "fix"), ROWS, ids=target_id)
def test_hazard_is_found_and_fixed(rule, target, text, fix):
    blocks = blocks_of(f"{text} | s_endpgm", target)
    before = lines_of(blocks, target)
    (finding,) = faults(blocks, target)
    assert finding.rule == rule
    assert f"`{before[rule == 'mask-write']}` at " in finding.message
    assert f"`{before[-2]}` at {finding.address:#x}" in finding.message
    assert fix in finding.message or fix.startswith("v_")
    fix_hazards(blocks, target)
    assert lines_of(blocks, target) == [*before[:-2], fix, *before[-2:]]
    assert faults(blocks, target) == []


def test_every_row_has_a_case():
    assert {pair.name for isa in ISAS for pair in isa.hazards} <= {rule for rule, *_ in ROWS}


@pytest.mark.parametrize(("target", "text"), HARMLESS, ids=target_id)
def test_near_miss_is_left_alone(target, text):
    blocks = blocks_of(f"{text} | s_endpgm", target)
    before = lines_of(blocks, target)
    assert faults(blocks, target) == []
    fix_hazards(blocks, target)
    assert lines_of(blocks, target) == before


@pytest.mark.parametrize(
    "text",
    [
        "up: | global_store_dword v1, v2, s[0:1] | v_readfirstlane_b32 s0, v0 | s_cbranch_scc0 up",
        "v_readfirstlane_b32 s0, v0 | s_cbranch_scc0 past | s_nop 7 | past: | empty: |"
        "global_store_dword v1, v2, s[0:1]",
    ],
)
def test_distance_is_that_of_the_shortest_path(text):
    blocks = blocks_of(f"{text} | s_endpgm", GFX900)
    (finding,) = faults(blocks, GFX900)
    assert "`s_nop 3`" in finding.message
    fix_hazards(blocks, GFX900)
    assert "s_nop 3" in lines_of(blocks, GFX900)
    assert faults(blocks, GFX900) == []


@pytest.mark.parametrize(
    ("later", "is_moved"),
    [
        ("v_mov_b32 v7, v3", True),
        ("v_mov_b32 v7, v2", False),
        ("s_waitcnt 0 | v_mov_b32 v7, v3", False),
    ],
)
def test_independent_work_stands_in_for_a_no_op(later, is_moved):
    blocks = blocks_of(f"{RCP} {USE} | {later} | s_endpgm", GFX942)
    fix_hazards(blocks, GFX942)
    assert lines_of(blocks, GFX942)[1] == ("v_mov_b32_e32 v7, v3" if is_moved else "s_nop 0")
    assert faults(blocks, GFX942) == []


def test_runs_are_not_replayed_with_xnack_off():
    text = "s_load_dword s4, s[0:1], 0 | s_load_dword s0, s[2:3], 0 | s_endpgm"
    code = object_of(image_of(blocks_of(text, GFX900), GFX900), GFX900)
    code.kernels["k"].target = GFX900.with_features({"xnack": False})
    assert check_kernel(code, "k").status == "proved"


def test_a_replay_finding_cites_a_user_of_the_register_that_it_names():
    stores = "global_store_dword v[0:1], v5, off | global_store_dword v[0:1], v4, off"
    loads = "global_load_dword v5, v[0:1], off | global_load_dword v4, v[0:1], off"
    (finding,) = faults(f"{stores} | {loads} | s_endpgm", GFX900)
    assert "find v4 overwritten: `global_store_dword v[0:1], v4, off`" in finding.message


def test_mad64_may_not_overlap_a_source():
    text = "v_mad_u64_u32 v[0:1], null, v2, v3, v[{}] | v_mov_b32 v6, v1 | s_endpgm"
    assert rules(text.format("1:2"), GFX1100) == ["mad64-overlap"]
    assert rules(text.format("4:5"), GFX1100) == []
    assert rules(text.format("1:2"), GFX1030) == []


def test_mad64_overlap_is_harmless_while_the_high_word_is_unused():
    mad = "v_mad_u64_u32 v[2:3], null, v0, s0, v[1:2] |"
    chained = mad + "v_mad_u64_u32 v[4:5], null, v0, s0, v[2:3] |"
    assert rules(mad + "v_mov_b32 v3, v2 | v_mov_b32 v0, v3 | s_endpgm", GFX1100) == []
    assert rules(chained + "v_mov_b32 v0, v4 | s_endpgm", GFX1100) == []
    assert rules(chained + "v_mov_b32 v0, v5 | s_endpgm", GFX1100) == ["mad64-overlap"]


def test_nothing_comes_between_getpc_and_its_additions():
    text = f"{SELECT} s_getpc_b64 s[2:3] | s_add_u32 s2, s2, 100 | s_addc_u32 s3, s3, 0 | s_endpgm"
    blocks = blocks_of(text, GFX1100_WAVE64)
    before = lines_of(blocks, GFX1100_WAVE64)
    fix_hazards(blocks, GFX1100_WAVE64)
    assert lines_of(blocks, GFX1100_WAVE64)[-4:] == before[-4:]
    assert faults(blocks, GFX1100_WAVE64) == []
