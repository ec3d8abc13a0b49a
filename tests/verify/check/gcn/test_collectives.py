"""For each obligation of a collective, wrong code that only it keeps from being proved."""

import pytest

import waveproof
from support.backend_kernels import kernel
from support.by_hand import build, edited, outcome
from support.listings import GFX1100_WAVE64
from waveproof.specs.assumptions import assumption
from waveproof.specs.ir import inputs
from waveproof.specs.ir.program import terms_of
from waveproof.specs.terms import build as T
from waveproof.specs.witness import Covers, Step
from waveproof.verify.check.refinement.control import Convergence
from waveproof.verify.check.refinement.memory import Matcher

FIRST = "%r = call i32 @llvm.amdgcn.readfirstlane(i32 %t)\nstore i32 %r, global %dst\n"
READ = "v_readfirstlane_b32 s8, v0 @0\nv_mov_b32 v3, s8\nglobal_store_b32 v1, v3, s[6:7] @1\n"

# Some work-items store first, and then all meet.
JOIN = f"""
  %low = icmp ult i32 %t, 4
  br i1 %low, label %then, label %join
then:
  store i32 %t, global %src
  br label %join
join:
  {FIRST}
  ret void"""
_AFTER_STORE = READ.replace("@1", "@2").replace("@0", "@1")
TOGETHER = f"""
  v_cmp_gt_u32 vcc_lo, 4, v0
  s_and_saveexec_b32 s10, vcc_lo
  s_cbranch_execz join
cut then: mask10 = TRUE
  global_store_b32 v1, v0, s[4:5] @0
join:
  s_mov_b32 exec_lo, s10
cut join:
  {_AFTER_STORE}
  s_endpgm"""
IN_TWO_TURNS = f"""
  v_cmp_gt_u32 s10, 4, v0
  s_and_not1_b32 exec_lo, exec_lo, s10
  s_cbranch_execz then
join:
cut join: mask10 = FALSE
  {_AFTER_STORE}
then:
  s_mov_b32 exec_lo, s10
  s_mov_b32 s10, 0
  s_cbranch_execz end
cut then: mask10 = FALSE
  global_store_b32 v1, v0, s[4:5] @0
  s_branch join
end:
  s_endpgm"""

# Work-item t first reads in trip t, so work-item 0 is alone in trip 0.
LOOP = f"""
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %n, %spin ], [ %n, %body ]
  %n = add i32 %i, 1
  %ready = icmp uge i32 %i, %t
  br i1 %ready, label %body, label %spin
spin:
  br label %head
body:
  {FIRST}
  %more = icmp ult i32 %n, 9
  br i1 %more, label %head, label %done
done:
  ret void"""
# Those that are ready wait until all are, and then read together.
RUNNING_AHEAD = f"""
  v_mov_b32 v2, 0
  s_mov_b32 s10, 0
  s_branch head
spin:
  s_nop 0
head:
cut head: v2 = r[0] & mask10 = FALSE
  v_cmp_ge_u32 vcc_lo, v2, v0
  v_add_nc_u32 v2, 1, v2
  s_or_b32 s10, s10, vcc_lo
  s_and_not1_b32 exec_lo, exec_lo, vcc_lo
  s_cbranch_execnz spin
  s_mov_b32 exec_lo, s10
  s_mov_b32 s10, 0
  s_cbranch_execz end
cut body: v2 = add(r[0], 1) & mask10 = FALSE
  {READ}
  v_cmp_gt_u32 vcc_lo, 9, v2
  s_and_b32 exec_lo, exec_lo, vcc_lo
  s_cbranch_execnz head
end:
  s_endpgm"""
WITH_NO_CUT_AT_THE_HEADER = edited(
    edited(RUNNING_AHEAD, "cut head: v2 = r[0] & mask10 = FALSE\n", ""),
    "spin:\n",
    "spin:\ncut spin: v2 = add(r[0], 1) & mask10 = FALSE\n",
)


def _with_any_operands(matcher, event, statement):
    matcher.done[statement] = [event]


REMOVED = {
    "operands": (Matcher, "_check_collective", _with_any_operands),
    "members": (Convergence, "may_miss_barrier", lambda *_: True),
    "trips": (Convergence, "may_miss_block", lambda *_: True),
    "headers": (Convergence, "counts_trips", lambda *_: True),
}
WRONG = {
    "operands": (JOIN, edited(TOGETHER, "s8, v0", "s8, v1"), "was not shown to be"),
    "members": (JOIN, IN_TWO_TURNS, "may run without a lane that waits for block %then"),
    "trips": (LOOP, RUNNING_AHEAD, "lanes may start a trip"),
    "headers": (LOOP, WITH_NO_CUT_AT_THE_HEADER, "has no one header that is a cut"),
}


def test_lanes_that_meet_again_are_proved():
    assert outcome(*build(JOIN, TOGETHER)) == "proved"


@pytest.mark.parametrize("obligation", WRONG)
def test_wrong_code_is_proved_just_if_its_obligation_is_removed(obligation, monkeypatch):
    body, listing, message = WRONG[obligation]
    assert message in outcome(*build(body, listing))
    monkeypatch.setattr(*REMOVED[obligation])
    assert outcome(*build(body, listing)) == "proved"


def straight(call):
    return f"%r = call i32 @llvm.amdgcn.{call}\nstore i32 %r, global %dst\nret void"


STORE = "\nglobal_store_b32 v1, v3, s[6:7] @1\ns_endpgm"
SHIFT = "v_mov_b32 v3, v1\nv_mov_b32_dpp v3, v0 row_shr:1 row_mask:0xf bank_mask:0xf @0"
BALLOT = "v_cmp_gt_u32 s9, 4, v0\ns_and_b32 s8, exec_lo, s9 @0\nv_mov_b32 v3, s8"
PULL = "ds_bpermute_b32 v3, v1, v0 @0\ns_waitcnt lgkmcnt(0)"
LANE = "v_readlane_b32 s8, v0, 3 @0\nv_mov_b32 v3, s8"
_FOUR = "%four = shl i32 %t, 2\n"
RIGHT = {
    SHIFT: _FOUR + straight("update.dpp(i32 %four, i32 %t, i32 273, i32 15, i32 15, i1 0)"),
    BALLOT: "%low = icmp ult i32 %t, 4\n" + straight("ballot.i32(i1 %low)"),
    PULL: _FOUR + straight("ds.bpermute(i32 %four, i32 %t)"),
    LANE: straight("readlane(i32 %t, i32 3)"),
}


@pytest.mark.parametrize(
    ("listing", "old", "new"),
    [
        (SHIFT, "row_shr:1", "row_shr:2"),
        (SHIFT, "row_shr:1", "row_ror:1"),
        (SHIFT, "row_mask:0xf", "row_mask:0xe"),
        (SHIFT, "bank_mask:0xf", "bank_mask:0xf bound_ctrl:1"),
        (SHIFT, "bank_mask:0xf", "bank_mask:0xf fi:1"),
        (SHIFT, "v3, v1", "v3, v0"),
        (SHIFT, " @0", ""),
        (BALLOT, "s_and_b32 s8, exec_lo, s9", "s_orn2_b32 s8, s9, exec_lo"),
        (BALLOT, "4, v0", "5, v0"),
        (PULL, "v1, v0", "v1, v0 offset:4"),
        (PULL, "bpermute", "permute"),
        (LANE, "v0, 3", "v0, 2"),
        (LANE, "v_readlane_b32 s8, v0, 3", "v_readfirstlane_b32 s8, v0"),
        (LANE, "v_mov", "v_readlane_b32 s8, v0, 3 @0\nv_mov"),
    ],
)
def test_an_instruction_must_do_just_what_its_statement_does(listing, old, new):
    assert outcome(*build(RIGHT[listing], listing + STORE)) == "proved"
    assert outcome(*build(RIGHT[listing], edited(listing, old, new) + STORE)).startswith("unknown")


def test_a_frozen_poison_is_not_the_same_in_all_lanes():
    """The witness makes each lane's poison its own number, so that all take the written word."""
    body = """
  %short = ptrtoint global %in to i16
  %far = or i16 %short, 16
  %poison = shl i16 1, %far
  %frozen = freeze i16 %poison
  %lane = zext i16 %frozen to i32
  """ + straight("writelane(i32 7, i32 %lane, i32 0)")
    store = STORE.replace("@1", "@0")
    source, code, witness = build(body, "v_mov_b32 v3, 7" + store, GFX1100_WAVE64)
    witness.covers = {
        at: tuple(Covers(source.statements[-1].number, 0) for _ in covered)
        for at, covered in witness.covers.items()
    }
    (poison,) = (term for term in terms_of(source) if term.op == "unless_poison")
    witness.steps[poison] = Step(T.zext(inputs.LANE_ID, 16))
    assert outcome(source, code, witness).startswith("unknown")


def test_a_vgpr_that_two_lanes_share_is_unknown():
    body, wide = "store i32 %t, global %dst\nret void", GFX1100_WAVE64
    listing = "v_mov_b32 v5, v0\nglobal_store_b32 v1, v5, s[6:7] @0\ns_endpgm"
    assert outcome(*build(body, listing, wide, next_free_vgpr=8)) == "proved"
    shared = build(body, listing, wide, next_free_vgpr=4, shared_vgpr_count=1)
    assert outcome(*shared).startswith("unknown descriptor")


def test_an_access_may_not_pass_a_barrier_of_the_wave():
    body = "store i32 %t, global %src\ncall void @llvm.amdgcn.wave.barrier()\nret void"
    store, meet = "global_store_b32 v1, v0, s[4:5] @0\n", "s_nop 0 @1\n"
    assert outcome(*build(body, store + meet + "s_endpgm")) == "proved"
    assert "memory-order" in outcome(*build(body, meet + store + "s_endpgm"))


WMMA = """
  %d = call <8 x i32> @llvm.amdgcn.wmma.i32.16x16x16.iu4(
      i1 0, <2 x i32> splat (i32 1), i1 0, <2 x i32> splat (i32 3),
      <8 x i32> zeroinitializer, i1 0)
  %r = extractelement <8 x i32> %d, i32 0
  store i32 %r, ptr addrspace(1) %dst
  br label %done
done:
  ret void"""
SOME = "%low = icmp ult i32 %t, 32\nbr i1 %low, label %some, label %done\nsome:\n"
FIXED = '"amdgpu-flat-work-group-size"="{0},{0}" "uniform-work-group-size"="{1}"'


@pytest.mark.parametrize(
    ("size", "is_uniform", "branches", "assumed"),
    [
        (64, "true", False, []),
        (48, "true", False, ["whole-waves"]),
        (64, "false", False, ["whole-waves"]),
        (64, "true", True, ["together"]),
    ],
)
def test_what_is_not_shown_of_a_whole_wave_is_assumed(size, is_uniform, branches, assumed):
    body = SOME * branches + WMMA
    text = kernel(body, FIXED.format(size, is_uniform))
    verdict = waveproof.compile(text, mcpu="gfx1100", verify=True).verdict
    assert verdict.status == "proved"
    listed = [n for n in ("whole-waves", "together") if assumption(n) in verdict.assumptions]
    assert listed == assumed


def test_an_operation_in_an_irreducible_cycle_is_unknown():
    body = """
  %odd = trunc i32 %x to i1
  br i1 %odd, label %a, label %b
a:
  %r = call i32 @llvm.amdgcn.readfirstlane(i32 %t)
  store i32 %r, ptr addrspace(1) %dst
  br label %b
b:
  %more = load volatile i1, ptr addrspace(1) %src
  br i1 %more, label %a, label %done
done:
  ret void"""
    verdict = waveproof.compile(kernel(body), mcpu="gfx1100", verify=True).verdict
    assert verdict.status == "unknown" and "no one header" in verdict.findings[0].message
