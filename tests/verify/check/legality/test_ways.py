"""Long branches, ways that no lane can take, and order through LDS."""

import pytest

import waveproof
from support.listings import GFX942, GFX1100, rules, verdict_on
from waveproof.specs.assumptions import assumption

LONG_BRANCH = """
.type k,@function
k:
  s_load_dword s2, s[0:1], 0
  s_branch start
behind:
  v_mov_b32 v0, s2
  s_endpgm
start:
  s_getpc_b64 s[10:11]
  s_add_i32 s12, {goal}, 4
  s_cmp_ge_i32 {tested}, 0
  s_cbranch_scc1 forwards
  s_abs_i32 s12, s12
  s_sub_u32 s10, s10, s12
  s_subb_u32 s11, s11, 0
  s_setpc_b64 s[10:11]
forwards:
  s_add_u32 s10, s10, s12
  s_addc_u32 s11, s11, 0
  s_setpc_b64 s[10:11]
ahead:
  v_mov_b32 v1, s2
  s_endpgm
"""


@pytest.mark.parametrize(("goal", "user"), [("behind", "v0"), ("ahead", "v1")])
def test_a_long_branch_takes_the_arm_of_its_direction(goal, user):
    binary = waveproof.assemble(LONG_BRANCH.format(goal=goal, tested="s12"), mcpu="gfx900")
    (fault,) = [each for each in waveproof.check(binary).findings if not each.is_note]
    assert fault.rule == "use-before-wait" and f"{user}, s2" in fault.message


def test_both_arms_count_if_the_direction_is_not_known():
    binary = waveproof.assemble(LONG_BRANCH.format(goal="behind", tested="s20"), mcpu="gfx900")
    assert "leaves-code" in {each.rule for each in waveproof.check(binary).findings}


ARMS = """
  v_mad_u64_u32 v[2:3], null, s4, s5, v[1:2]
  s_mov_b32 s6, exec_lo | v_cmpx_ne_u32 0, v2 | s_xor_b32 s6, exec_lo, s6
  s_cbranch_execz else | v_mov_b32 v3, 1
else:
  {switch} | s_cbranch_execz join | {second}
join:
  s_or_b32 exec_lo, exec_lo, s6 | global_store_b32 v0, v3, s[0:1] | s_endpgm
"""


@pytest.mark.parametrize(
    ("switch", "second", "expected"),
    [
        ("s_and_not1_saveexec_b32 s6, s6", "v_mov_b32 v3, 2", []),
        ("s_or_saveexec_b32 s6, s6 | s_xor_b32 exec_lo, exec_lo, s6", "v_mov_b32 v3, 2", []),
        ("s_and_not1_saveexec_b32 s6, s6", "v_mov_b32 v4, 2", ["mad64-overlap"]),
        ("s_and_not1_saveexec_b32 s6, s7", "v_mov_b32 v3, 2", ["mad64-overlap"]),
    ],
)
def test_an_active_lane_runs_one_arm(switch, second, expected):
    assert rules(ARMS.format(switch=switch, second=second), GFX1100) == expected


@pytest.mark.parametrize(
    "write",
    [
        "s_and_saveexec_b32 s6, vcc_lo | v_mov_b32 v3, 1 | s_or_b32 exec_lo, exec_lo, s6",
        "v_mov_b16 v3.l, 1",
        "v_mov_b32_dpp v3, v0 row_shr:1",
        "v_writelane_b32 v3, s0, 1",
    ],
)
def test_a_high_word_that_is_only_partly_overwritten_is_listed(write):
    text = "v_mad_u64_u32 v[2:3], null, s4, s5, v[1:2] | {} | v_mov_b32 v9, v3 | s_endpgm"
    listed = assumption("possible-rule", rule="mad64-overlap")
    assert listed in verdict_on(text.format(write), GFX1100).assumptions
    assert listed not in verdict_on(text.format("v_mov_b32 v3, 1"), GFX1100).assumptions


START = "v_lshlrev_b32 v1, 2, v0 | s_mov_b32 m0, 0 | s_nop 0 |"
FILL, STORE = "global_load_lds_dword v1, s[4:5] |", "ds_write_b32 v1, v0 |"
READ_ACROSS = "v_xor_b32 v2, 256, v1 | ds_read_b32 v3, v2"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (FILL + "ds_read_b32 v2, v1", {"lds-before-wait": "firm"}),
        (FILL + "s_waitcnt lgkmcnt(0) | ds_read_b32 v2, v1", {"lds-before-wait": "firm"}),
        (FILL + "s_waitcnt vmcnt(0) | ds_read_b32 v2, v1", {}),
        (FILL + "ds_read_b32 v2, v1 offset:256", {"lds-before-wait": "possible"}),
        (FILL + "ds_read_b32 v2, v9", {"lds-before-wait": "possible"}),
        (
            f"{FILL} s_mov_b32 m0, 1024 | s_nop 0 | {FILL} s_waitcnt vmcnt(1) | ds_read_b32 v2, v1",
            {"lds-before-wait": "possible"},
        ),
        (f"{STORE} s_barrier | {READ_ACROSS}", {"lds-past-barrier": "firm"}),
        (f"{STORE} s_barrier | s_waitcnt lgkmcnt(0) | {READ_ACROSS}", {"lds-past-barrier": "firm"}),
        (f"{STORE} s_waitcnt lgkmcnt(0) | s_barrier | {READ_ACROSS}", {}),
        (f"{STORE} s_barrier | ds_read_b32 v3, v1", {"lds-past-barrier": "possible"}),
        (
            f"{STORE} s_barrier | s_waitcnt lgkmcnt(0) | s_barrier | {READ_ACROSS}",
            {"lds-past-barrier": "possible"},
        ),
        (
            f"s_mov_b64 exec, 1 | {STORE} s_barrier | {READ_ACROSS}",
            {"lds-past-barrier": "possible"},
        ),
    ],
)
def test_order_through_lds(text, expected):
    verdict = verdict_on(f"{START} {text} | s_endpgm", GFX942)
    assert {each.rule: each.standing for each in verdict.findings} == expected
    assert verdict.status == ("refuted" if "firm" in expected.values() else "proved")
    assert any("was not looked at" in each for each in verdict.assumptions)


def test_one_wave_needs_no_wait_at_a_barrier():
    text = f"{START} {STORE} s_barrier | {READ_ACROSS} | s_endpgm"
    assert verdict_on(text, GFX942, {".max_flat_workgroup_size": 64}).status == "proved"


def test_a_wait_that_may_order_memory_is_not_called_needless():
    def notes(before):
        return [
            f.rule for f in verdict_on(f"{before} | s_waitcnt vmcnt(0) | s_endpgm", GFX942).findings
        ]

    assert (notes("s_nop 0"), notes("buffer_inv sc1")) == (["needless-wait"], [])
