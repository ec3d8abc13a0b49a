"""Which findings refute and which only warn. Each disputed case stands beside a firm one."""

import pytest

import waveproof
from support.listings import (
    GENERIC_CDNA,
    GFX900,
    GFX942,
    GFX950,
    GFX1030,
    GFX1100,
    GFX1100_WAVE64,
    GFX1201,
    target_id,
    verdict_on,
)
from waveproof.specs.gcn.isa.chips import ISAS
from waveproof.verify.check.legality.rules import DOUBTS

COMPARE, CMPX = "v_cmp_eq_u32 vcc, v0, v1 |", "v_cmpx_eq_u32 vcc, v0, v1 |"
READLANE, MOVE = "v_readlane_b32 s8, v3, 0 |", "v_mov_b32 v20, 0 |"
MFMA = "v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[2:3], v[4:7] |"
OTHER_MFMA = "v_mfma_f32_16x16x16_f16 v[12:15], v[0:1], v[2:3], v[12:15] |"
SHIFTED = """v_mfma_f32_16x16x4_f32 v[8:11], v0, v1, 0 |
    v_mfma_f32_16x16x4_f32 v[{}], v0, v1, v[8:11] |
    v_mfma_f32_16x16x4_f32 v[20:23], v0, v1, v[6:9]"""
DOUBLES, TAKE = "v_mfma_f64_16x16x4_f64 v[8:15], v[0:1], v[2:3], 0 | s_nop 10 |", "v_mov_b32 v0, v8"
SHORT = "v_mfma_f32_4x4x4_16b_f16 v[8:11], v[0:1], v[2:3], 0 |"
LDS, USE = "ds_read_b32 v1, v0 |", "v_mov_b32 v3, v1"
WRITE = "ds_write_b32 v0, v0 |"
SPLIT = "v_mov_b32 v2, 0 | s_mov_b64 exec, -1 | v_mov_b32 v3, 0 |"
SUBTRACT = "global_atomic_{}_u32 v0, v2, s[0:1]"
DOT = "v_dot4_i32_i8 v0, v4, v5, v6 |"
DPP = "v_mov_b32 v1, 0 | v_add_f32_dpp v2, {} row_shr:1"
REREAD, SALU = "v_mov_b32 v0, s4 | s_mov_b32 s5, 1 | {} v_mov_b32 v2, s5", "s_mov_b32 s20, 0 |"

# The rule, the chip, code that is disputed, and like code that is refuted.
CASES = [
    ("matrix-addend", GFX950, SHIFTED.format("6:9"), SHIFTED.format("12:15")),
    ("matrix-result", GFX950, DOUBLES + "v_mov_b32 v8, 0", DOUBLES + "v_mov_b32 v0, v8"),
    ("matrix-result", GENERIC_CDNA, MFMA + "s_nop 6 |" + TAKE, SHORT + "s_nop 3 |" + TAKE),
    ("sgpr-reread", GFX1201, REREAD.format(SALU * 10), REREAD.format(SALU * 9)),
    (
        "sgpr-reread",
        GFX1201,
        REREAD.format("global_store_b32 v0, v0, s[0:1] |"),
        REREAD.format(LDS),
    ),
    (
        "valu-sgpr-valu",
        GFX942,
        COMPARE + "v_cndmask_b32 v0, v1, v2, vcc",
        COMPARE + "v_mov_b32 v0, vcc_lo",
    ),
    (
        "valu-sgpr-valu",
        GFX942,
        COMPARE + "v_addc_co_u32 v0, vcc, 0, v2, vcc",
        READLANE + "v_add_co_u32 v0, vcc, s8, v2",
    ),
    (
        "valu-sgpr-valu",
        GFX942,
        READLANE + "s_and_b32 s8, s8, 7 | v_mov_b32 v0, s8",
        READLANE + "s_and_b32 s9, s8, 7 | v_mov_b32 v0, s8",
    ),
    (
        "valu-sgpr-vmem",
        GFX900,
        CMPX + "global_store_dword v0, v1, s[0:1]",
        CMPX + "global_store_dword v0, v1, vcc",
    ),
    ("vgpr-dpp", GFX942, DPP.format("v3, v1"), DPP.format("v1, v3")),
    (
        "vgpr-dpp",
        GFX942,
        DPP.format("v3, v1").replace("add_f32", "sub_u32"),
        DPP.format("v3, v1").replace("add_f32", "subrev_u32"),
    ),
    ("dot-result", GFX942, DOT + MFMA, DOT + "v_mov_b32 v3, v0"),
    (
        "vgpr-dpp",
        GFX900,
        LDS + "s_waitcnt lgkmcnt(0) | v_mov_b32_dpp v2, v1 row_shr:1",
        DPP.format("v1, v1"),
    ),
    (
        "salu-m0",
        GFX942,
        "s_mov_b32 m0, 0 | buffer_load_dword v0, s[4:7], 0 offen lds",
        "s_mov_b32 m0, 0 | global_load_lds_dword v0, s[4:5]",
    ),
    (
        "setreg-vskip",
        GFX942,
        f"s_setvskip s6, 3 | {MOVE}",
        f"s_setreg_b32 hwreg(1, 28, 1), s0 | {MOVE}",
    ),
    (
        "matrix-result",
        GFX942,
        f"{MFMA} {OTHER_MFMA * 2} v_mov_b32 v20, v8",
        f"{MFMA} {OTHER_MFMA} {MOVE * 2} v_mov_b32 v20, v8",
    ),
    ("matrix-result", GFX942, MFMA + "ds_read_b32 v8, v0", MFMA + "ds_write_b32 v0, v8"),
    ("matrix-addend-overwrite", GFX942, MFMA + "ds_read_b32 v4, v0", MFMA + "v_mov_b32 v4, 0"),
    (
        "matrix-addend",
        GFX942,
        MFMA + "v_mfma_f32_4x4x4_16b_f16 v[8:11], v[0:1], v[2:3], v[8:11]",
        MFMA + "v_mfma_f32_4x4x4_16b_f16 v[8:11], v[0:1], v[2:3], v[10:13]",
    ),
    (
        "transcendental-use",
        GFX1100,
        "v_exp_f16 v0.l, v0.l | v_exp_f16 v0.h, v0.h",
        "v_exp_f16 v0.l, v0.l | v_add_f16 v1.h, v0.h, v0.l",
    ),
    (
        "transcendental-use",
        GFX1100,
        "v_exp_f16 v0.h, v0.l | v_add_f16 v0.h, v0.l, v0.l",
        "v_exp_f16 v0.h, v0.l | v_mov_b32 v1, v0",
    ),
    (
        "partial-forwarding",
        GFX1100_WAVE64,
        SPLIT + "v_lshlrev_b64 v[4:5], 2, v[2:3]",
        SPLIT + "v_add_f32 v4, v2, v3",
    ),
    ("use-before-wait", GFX900, LDS + WRITE * 15 + USE, LDS + WRITE * 14 + USE),
    (
        "use-before-wait",
        GFX1030,
        f"s_load_dword s4, s[0:1], 0 | {LDS} {WRITE} s_waitcnt lgkmcnt(1) | {USE}",
        f"{LDS} s_load_dword s4, s[0:1], 0 | s_waitcnt lgkmcnt(1) | {USE}",
    ),
    ("overwrite-before-wait", GFX942, LDS + LDS, LDS + "global_load_dword v1, v0, s[0:1]"),
    (
        "overwrite-before-wait",
        GFX942,
        "flat_load_dword v1, v[2:3] | s_waitcnt lgkmcnt(0) | global_load_dword v1, v0, s[0:1]",
        "flat_load_dword v1, v[2:3] | s_nop 0 | global_load_dword v1, v0, s[0:1]",
    ),
    (
        "sgpr-reread",
        GFX1201,
        *(
            f"v_mov_b32 v1, s0 | v_cmp_gt_u32_e64 s0, 7, v2 | s_cmp_eq_u32 {each}, 1"
            " | v_cndmask_b32_e64 v2, 0, -1, s0"
            for each in ("ttmp9", "2")
        ),
    ),
    ("atomic-result", GFX1201, SUBTRACT.format("cond_sub"), SUBTRACT.format("sub_clamp")),
]


def standings(text, target, **fields):
    verdict = verdict_on(f"{text} | s_endpgm", target, strict=False, **fields)
    return verdict.status, {(f.rule, f.standing) for f in verdict.findings if f.standing}


@pytest.mark.parametrize(("rule", "target", "disputed", "firm"), CASES, ids=target_id)
def test_only_a_firm_rule_refutes(rule, target, disputed, firm):
    assert standings(disputed, target) == ("proved", {(rule, "disputed")})
    assert standings(firm, target) == ("refuted", {(rule, "firm")})
    assert verdict_on(f"{disputed} | s_endpgm", target, strict=True).status == "refuted"
    lenient = verdict_on(f"{disputed} | s_endpgm", target, strict=False)
    assert f"the chip does not need the disputed rule {rule}" in lenient.assumptions
    assert all(finding.source for finding in lenient.findings)


DESCRIPTORS = [
    ("sgpr-count", GFX900, "s_mov_b32 s{}, 0", 27, 28, {"next_free_sgpr": 18}),
    ("vgpr-count", GFX942, "v_mov_b32 v{}, 0", 63, 64, {"next_free_vgpr": 64, "accum_offset": 32}),
]


@pytest.mark.parametrize(("rule", "target", "text", "last", "past", "fields"), DESCRIPTORS)
def test_a_register_that_the_wave_has_is_disputed(rule, target, text, last, past, fields):
    assert standings(text.format(last), target, **fields) == ("proved", {(rule, "disputed")})
    assert standings(text.format(past), target, **fields) == ("refuted", {(rule, "firm")})


@pytest.mark.parametrize(("vgpr", "status"), [(8, "proved"), (9, "unknown"), (10, "proved")])
def test_a_register_with_two_names_is_unknown(vgpr, status):
    text = f"global_load_dword a1, v0, s[0:1] | v_mov_b32 v1, v{vgpr} | s_endpgm"
    verdict = verdict_on(text, GFX942, strict=False, next_free_vgpr=16, accum_offset=8)
    assert verdict.status == status
    assert any("v9 and a1" in each.message for each in verdict.findings) == (status == "unknown")


def test_a_launch_may_add_lds():
    store = "v_mov_b32 v1, 64 | ds_write_b32 v1, v0"
    assert standings(store, GFX942, group_segment_fixed_size=64)[1] == {("lds-size", "disputed")}
    verdict = verdict_on(f"{store} | s_endpgm", GFX942, group_segment_fixed_size=0)
    assert verdict.status == "proved"
    assert "the launch gives the kernel the LDS that it uses" in verdict.assumptions


def test_every_doubt_has_a_case():
    sources = {
        finding.cause
        for _, target, text, _ in CASES
        for finding in verdict_on(f"{text} | s_endpgm", target).findings
    }
    rows = {doubt.case for isa in ISAS for pair in isa.hazards for doubt in pair.doubts}
    others = {case for rule, case, _ in DOUBTS.values() if not rule.endswith(("count", "size"))}
    assert [case for case in rows | others if not any(case in each for each in sources)] == []


def test_a_full_counter_stalls_cdna():
    assert standings(LDS + WRITE * 15 + USE, GFX942) == ("proved", set())
    assert standings(LDS + WRITE * 14 + "ds_write_b32 v0, v1", GFX942) == ("proved", set())
    assert standings(LDS + WRITE * 14 + USE, GFX942)[0] == "refuted"
    # These may all finish first.
    scalars = "".join(f"s_load_dword s{n}, s[0:1], 0 |" for n in range(4, 20))
    assert ("use-before-wait", "firm") in standings(LDS + scalars + USE, GFX942)[1]
    skipped = f"{LDS} {WRITE * 14} s_cbranch_scc0 past | {WRITE} past: | {USE}"
    assert standings(skipped, GFX942)[0] == "refuted"


def test_a_warning_hides_no_fault():
    assert standings(LDS + LDS + USE, GFX942)[1] == {
        ("overwrite-before-wait", "disputed"),
        ("use-before-wait", "firm"),
    }


@pytest.mark.parametrize(
    ("then", "status"),
    [
        ("ds_load_u16_d16_hi v0, v1", "proved"),
        ("ds_store_b16_d16_hi v1, v0", "proved"),
        ("ds_store_b16 v1, v0", "refuted"),
        ("ds_load_u16_d16_hi v2, v0", "refuted"),
        ("v_mov_b16 v0.h, 0", "refuted"),
        ("global_load_d16_hi_b16 v0, v1, s[0:1]", "refuted"),
        ("ds_load_u16_d16_hi v0, v1 | ds_store_b16 v1, v0", "refuted"),
    ],
)
def test_halves_are_apart_only_among_accesses_in_order(then, status):
    assert verdict_on(f"ds_load_u16_d16 v0, v1 | {then} | s_endpgm", GFX1100).status == status


def test_allow_makes_a_warning_of_one_rule():
    text = f"{LDS} {USE} | v_readfirstlane_b32 s0, v3 | s_endpgm".replace("|", "\n")
    binary = waveproof.assemble(text, mcpu="gfx942")
    assert waveproof.check(binary, allow=["use-before-wait"]).status == "refuted"
    verdict = waveproof.check(binary, allow=["use-before-wait", "valu-vgpr-readlane"], strict=True)
    assert verdict.status == "proved"
    assert sum("does no harm" in each for each in verdict.assumptions) == 2
    for rule, message in (("use-before-wiat", "did you mean"), ("undecodable", "cannot be")):
        with pytest.raises(waveproof.Error, match=message):
            waveproof.check(binary, allow=[rule])


SELECT = """target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %low = icmp ult i32 %id, 9
  %x = select i1 %low, i32 5, i32 7
  store i32 %x, ptr addrspace(1) %out
  ret void
}
"""


def test_only_our_own_compile_is_held_to_disputed_rules(monkeypatch):
    monkeypatch.setattr("waveproof.backend.gcn.late.hazards._track", lambda *_: None)
    with pytest.raises(waveproof.VerificationError, match="mask of a select"):
        waveproof.compile(SELECT, mcpu="gfx942", verify=True)
    verdict = waveproof.validate(SELECT, waveproof.compile(SELECT, mcpu="gfx942").binary)
    assert verdict.status == "proved"
    assert [f.rule for f in verdict.findings if f.is_warning] == ["valu-sgpr-valu"]


def test_a_doubt_about_one_reread_hides_no_other():
    text = """v_add_nc_u32 v1, s0, s2 | v_cmp_gt_u32_e64 s0, 7, v2 | s_cmp_eq_u32 ttmp9, 1
        | v_cmp_gt_u32_e64 s2, 7, v2 | v_add_nc_u32 v2, s0, s2""".replace("\n", "")
    assert standings(text, GFX1201)[0] == "refuted"
