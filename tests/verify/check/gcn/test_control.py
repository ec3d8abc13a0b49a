"""Branches, loops, parked lanes, other lanes and barriers: each rule holds, and can fail."""

import pytest

from support.by_hand import build, edited, outcome
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.terms import build as T
from waveproof.specs.witness import Holds, Location
from waveproof.verify.check.refinement.equality import ShapeProver
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.refinement.layout import MemoryLayout
from waveproof.verify.check.refinement.roots import Roots
from waveproof.verify.check.refinement.source import SourceKernel

COUNT_IR = """
  %limit = load i32, global %src
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %limit
  br i1 %more, label %loop, label %done
done:
  store i32 %next, global %dst
  ret void
"""
COUNT = """
    global_load_b32 v2, v1, s[4:5] @0
    s_mov_b32 s8, 0
    s_mov_b32 s9, exec_lo
loop:
    cut loop: v2 = r[0] & s8 = r[1] & mask9 = TRUE
    s_add_i32 s8, s8, 1
    v_mov_b32 v3, s8
    v_cmp_lt_u32 vcc_lo, s8, v2
    s_and_b32 exec_lo, exec_lo, vcc_lo
    s_cbranch_execnz loop
    s_mov_b32 exec_lo, s9
    cut done: v3 = add(r[1], 1)
    global_store_b32 v1, v3, s[6:7] @1
    s_endpgm
"""
THROUGH_FIRST_LANE = "v_readfirstlane_b32 s10, v3\nv_mov_b32 v3, s10\n"


def test_a_divergent_loop_with_a_scalar_counter_is_proved():
    assert outcome(*build(COUNT_IR, COUNT)) == "proved"


def test_the_first_lane_does_not_speak_for_a_counter_after_a_divergent_exit():
    """The counter is uniform in the loop, but each lane leaves with a value of its own."""
    wrong = edited(COUNT, "    global_store", THROUGH_FIRST_LANE + "global_store")
    assert "memory: `global_store_b32" in outcome(*build(COUNT_IR, wrong))


def test_the_first_lane_speaks_for_a_counter_inside_the_loop():
    right = edited(COUNT, "    v_cmp", THROUGH_FIRST_LANE + "v_cmp")
    assert outcome(*build(COUNT_IR, right)) == "proved"


def test_the_first_lane_does_not_speak_for_lanes_that_have_just_joined():
    wrong = edited(COUNT, "    cut done", THROUGH_FIRST_LANE + "cut done")
    assert "value" in outcome(*build(COUNT_IR, wrong))


def test_a_witness_cannot_declare_the_counter_scalar_after_the_exit():
    wrong = edited(COUNT, "cut done: v3 =", "cut done: s8 =")
    wrong = edited(wrong, "    global_store", "v_mov_b32 v3, s8\nglobal_store")
    assert "s8 is ?" in outcome(*build(COUNT_IR, wrong))


@pytest.mark.parametrize("branch", ["s_branch loop", "s_cbranch_execz loop\ns_branch loop"])
def test_a_loop_that_has_lost_its_exit_branch_makes_no_progress(branch):
    wrong = edited(COUNT, "s_cbranch_execnz loop", branch)
    assert "unknown progress" in outcome(*build(COUNT_IR, wrong))


def test_a_loop_that_the_ir_lacks_makes_no_progress():
    wrong = edited(COUNT, "    s_endpgm", "spin:\ns_cbranch_scc1 spin\ns_endpgm")
    assert "unknown progress" in outcome(*build(COUNT_IR, wrong))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("v_cmp_lt_u32", "v_cmp_le_u32", "control"),
        ("s_mov_b32 s8, 0", "s_mov_b32 s8, 1", "value"),
        ("s_mov_b32 exec_lo, s9", "s_nop 0", "unknown"),
        ("s_mov_b32 exec_lo, s9", "s_mov_b32 exec_lo, -1", "idle-lane"),
        ("s_cbranch_execnz loop", "s_cbranch_vccnz loop", "unknown"),
        ("s_cbranch_execnz loop", "s_nop 0", "control"),
        ("s_add_i32 s8, s8, 1", "s_add_i32 s8, s8, 1\ns_mov_b32 s9, exec_lo", "control"),
        ("s_add_i32 s8, s8, 1", "s_add_i32 s8, s8, 1\ns_denorm_mode 0", "unmodelled"),
        ("    cut loop: v2 = r[0] & s8 = r[1] & mask9 = TRUE\n", "", "progress"),
        ("cut done: v3", "cut loop: v3", "control"),
    ],
)
def test_faults_in_a_loop(old, new, expected):
    assert expected in outcome(*build(COUNT_IR, edited(COUNT, old, new)))


DIAMOND_IR = """
  %low = icmp ult i32 %t, 5
  br i1 %low, label %then, label %else
then:
  %x = load i32, global %src
  br label %join
else:
  store i32 1, global %src
  br label %join
join:
  %r = phi i32 [ %x, %then ], [ 7, %else ]
  store i32 %r, global %dst
  ret void
"""
DIAMOND = """
    v_cmp_gt_u32 vcc_lo, 5, v0
    s_and_saveexec_b32 s8, vcc_lo
    s_xor_b32 s9, exec_lo, s8
    s_cbranch_execz other
    cut then: mask8 = TRUE & mask9 = FALSE
    global_load_b32 v2, v1, s[4:5] @0
other:
    s_mov_b32 exec_lo, s9
    s_cbranch_execz join
    cut else: mask8 = TRUE
    v_mov_b32 v2, 1
    global_store_b32 v1, v2, s[4:5] @1
    v_mov_b32 v2, 7
join:
    s_mov_b32 exec_lo, s8
    cut join: v2 = r[1]
    global_store_b32 v1, v2, s[6:7] @2
    s_endpgm
"""
SPILL = "v_writelane_b32 v9, s6, 3\ns_mov_b32 s6, 0\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("v2, 7", "v2, 7", "proved"),
        ("    global_load", SPILL + "v_readlane_b32 s6, v9, 3\nglobal_load", "proved"),
        ("    global_load", SPILL + "v_readlane_b32 s6, v9, 2\nglobal_load", "s6 is ?"),
        ("    global_load", SPILL + "v_mov_b32 v9, 0\nv_readlane_b32 s6, v9, 3\nglobal_load", "s6"),
        # This writes one lane of the register, whether that lane is active or not.
        ("    v_mov_b32 v2, 1", "v_writelane_b32 v2, 0, 0\nv_mov_b32 v2, 1", "v2 is ?"),
        ("join:\n", "join:\nv_mov_b32 v2, 7\n", "proved"),
        ("exec_lo, s8\n    cut join", "exec_lo, s8\nv_mov_b32 v2, 7\ncut join", "v2 is 7"),
        ("s_xor_b32 s9, exec_lo, s8", "s_mov_b32 s9, s8", "value"),
        ("s_cbranch_execz other", "s_cbranch_execz join", "control"),
        ("cut else: mask8 = TRUE", "cut else: mask8 = TRUE & v2 = r[0]", "not defined there"),
        ("    global_load", "s_endpgm\nglobal_load", "control"),
    ],
)
def test_a_divergent_branch(old, new, expected):
    assert expected in outcome(*build(DIAMOND_IR, edited(DIAMOND, old, new)))


def test_a_cut_cannot_name_the_checkers_junk():
    kernel, code, witness = build(DIAMOND_IR, DIAMOND)
    cut = witness.cuts[0]
    witness.cuts[0] = cut._replace(holds=(*cut.holds, Holds(Location("v", 7), T.var("?0", 32))))
    assert "mentions ?0" in outcome(kernel, code, witness)


def test_a_false_hint_is_not_believed():
    kernel, code, witness = build(DIAMOND_IR, edited(DIAMOND, "v2, 7", "v2, 8"))
    last_move = witness.cuts[-1].address - 8
    witness.results[last_move] = (Holds(Location("v", 2), T.const(7, 32)),)
    assert "is 8, not shown to be 7" in outcome(kernel, code, witness)


UNIFORM_IR = """
  %first = load i32, global %in
  %x = bitcast i32 %first to float
  %big = fcmp ogt float %x, 1.0
  br i1 %big, label %then, label %done
then:
  store i32 %t, global %dst
  br label %done
done:
  ret void
"""
UNIFORM = """
    s_load_b32 s8, s[4:5], 0 @0
    s_waitcnt lgkmcnt(0)
    v_cmp_gt_f32 vcc_lo, s8, 1.0
    s_cbranch_vccz end
    global_store_b32 v1, v0, s[6:7] @1
end:
    s_endpgm
"""


def test_a_branch_on_a_whole_mask_needs_all_lanes_to_agree():
    assert outcome(*build(UNIFORM_IR, UNIFORM)) == "proved"
    by_scc = edited(UNIFORM, "s_cbranch_vccz", "s_and_b32 s9, vcc_lo, exec_lo\ns_cbranch_scc0")
    assert outcome(*build(UNIFORM_IR, by_scc)) == "proved"
    # The inactive lanes' bits are set too.
    inverted = edited(UNIFORM, "v_cmp_gt_f32 vcc_lo, s8, 1.0", "v_cmp_ngt_f32 vcc_lo, s8, 1.0")
    inverted = edited(inverted, "    s_cbranch", "s_not_b32 vcc_lo, vcc_lo\ns_cbranch")
    assert "unknown" in outcome(*build(UNIFORM_IR, inverted))
    divergent = edited(UNIFORM, "s_load_b32 s8, s[4:5], 0", "global_load_b32 v2, v1, s[4:5]")
    divergent = edited(divergent, "vcc_lo, s8", "vcc_lo, v2")
    assert "unknown" in outcome(*build(edited(UNIFORM_IR, "global %in", "global %src"), divergent))


BARRIER_IR = """
  %low = icmp ult i32 %t, 5
  br i1 %low, label %then, label %join
then:
  store i32 %t, global %dst
  br label %join
join:
  call void @llvm.amdgcn.s.barrier()
  ret void
"""
BARRIER = """
    v_cmp_gt_u32 vcc_lo, 5, v0
    s_and_saveexec_b32 s8, vcc_lo
    global_store_b32 v1, v0, s[6:7] @0
    s_mov_b32 exec_lo, s8
    s_barrier
    s_endpgm
"""
# Each side reaches the barrier, and so the wave runs two.
BARRIER_ON_BOTH_SIDES = """
    v_cmp_gt_u32 vcc_lo, 5, v0
    s_and_saveexec_b32 s8, vcc_lo
    s_xor_b32 s8, exec_lo, s8
    s_cbranch_execz other
    global_store_b32 v1, v0, s[6:7] @0
    s_barrier
other:
    s_mov_b32 exec_lo, s8
    s_cbranch_execz end
    cut join:
    s_barrier
end:
    s_endpgm
"""


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        (BARRIER, "proved"),
        (edited(BARRIER, "s_barrier", "s_nop 0"), "nothing carries out"),
        (edited(BARRIER, "s_barrier", "s_barrier\ns_barrier"), "the IR has no barrier here"),
        (
            edited(BARRIER, "s_endpgm", "s_mov_b32 exec_lo, 0\ns_barrier\ns_endpgm"),
            "no lane active",
        ),
        (edited(BARRIER, "s_mov_b32 exec_lo, s8", "s_nop 0"), "barrier"),
        (edited(BARRIER_ON_BOTH_SIDES, "    cut join:\n", ""), "effects before its next cut"),
    ],
)
def test_barriers(listing, expected):
    assert expected in outcome(*build(BARRIER_IR, listing))


def test_a_barrier_cannot_run_while_a_lane_waits_to_reach_it():
    body = edited(BARRIER_IR, "label %then, label %join", "label %then, label %else")
    body = edited(body, "join:", "else:\nstore i32 %t, global %src\nbr label %join\njoin:")
    listing = edited(BARRIER_ON_BOTH_SIDES, "join:", "else:\nglobal_store_b32 v1, v0, s[4:5] @1")
    assert "may run without a lane that waits for block" in outcome(*build(body, listing))


UNCUT_HEADER = """
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {{
entry:
  br label %outer
outer:
  %a = phi i32 [ %n, %entry ], [ %c, %latch ]
  br label %inner
inner:
  %b = phi i32 [ %a, %outer ], [ %c, %inner ]
  %c = lshr i32 %b, 1
  %again = trunc i32 %c to i1
  br i1 %again, label %inner, label %latch
latch:
  store volatile i32 {}, ptr addrspace(1) %out
  %more = icmp ugt i32 %c, 9
  br i1 %more, label %outer, label %done
done:
  ret void
}}
"""


def routes_from_the_latch(stored, promises=None):
    (kernel,) = read_module(UNCUT_HEADER.format(stored)).kernels
    names = [block.name.lstrip("%") for block in kernel.blocks]
    source = SourceKernel(
        kernel, {}, MemoryLayout(kernel, {}, {}), ShapeProver(Roots()), promises=promises
    )
    return source.routes(names.index("latch"), {names.index("inner"), names.index("latch")})


def test_a_route_cannot_renew_a_phi_that_it_has_used():
    """The store would be held against the value of the next trip."""
    assert len(routes_from_the_latch("%c")) == 2
    with pytest.raises(Failure, match="needs a cut"):
        routes_from_the_latch("%a")


def test_a_route_with_promises_renews_no_phi():
    with pytest.raises(Failure, match="needs a cut"):
        routes_from_the_latch("%c", promises=lambda route: route)
