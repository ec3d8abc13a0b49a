"""llc's code for moves across lanes."""

import pytest

import waveproof
from support.foreign import edited, kernel, llc, search, search_object, stores

SHIFTED = stores("""
  %moved = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 273, i32 15, i32 15, i1 true)
  %r = add i32 %moved, %t""")
FIRST = stores("%r = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)")
SWIZZLED = stores("%r = call i32 @llvm.amdgcn.ds.swizzle(i32 %x, i32 1055)")
READ = "%r = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)"
BRANCHING = kernel("""
  %odd = trunc i32 %x to i1
  BEFORE
  br i1 %odd, label %some, label %done
some:
  INSIDE
  store i32 %r, ptr addrspace(1) %dst
  br label %done
done:""")
INSIDE = BRANCHING.replace("BEFORE", "").replace("INSIDE", READ)
BEFORE = BRANCHING.replace("BEFORE", READ).replace("INSIDE", "")
LOOP = stores("""
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ %x, %entry ], [ %r, %loop ]
  %moved = call i32 @llvm.amdgcn.ds.swizzle(i32 %sum, i32 1055)
  %r = add i32 %moved, %sum
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, 100
  br i1 %again, label %loop, label %done
done:""")


@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("ir", [SHIFTED, FIRST, SWIZZLED, INSIDE, BEFORE, LOOP])
def test_a_move_is_proved(ir, mcpu):
    assert search(ir, ir, mcpu).status == "proved"


@pytest.mark.parametrize(
    ("ir", "pattern", "replacement"),
    [
        (SHIFTED, "row_shr:1", "row_shr:2"),
        (SHIFTED, "bank_mask:0xf", "bank_mask:0x7"),
        (SWIZZLED, r"offset:swizzle\S*", "offset:2079"),
        (LOOP, r"offset:swizzle\S*", "offset:2079"),
        (FIRST, r"v_readfirstlane_b32 (.*)", r"v_readlane_b32 \1, 1"),
    ],
)
def test_another_lane_is_not_proved(ir, pattern, replacement):
    assert search_object(ir, edited(ir, pattern, replacement)).status == "unknown"


@pytest.mark.parametrize(("ir", "compiled"), [(INSIDE, BEFORE), (BEFORE, INSIDE)])
def test_a_move_on_the_other_side_of_a_branch_is_not_proved(ir, compiled):
    assert search(ir, compiled).status == "unknown"


def test_a_sum_with_nothing_to_fuse_is_refuted():
    ir = stores("""
      %a = uitofp i32 %x to float
      %b = fadd contract float %a, 3.0
      %r = bitcast float %b to i32""")
    assert waveproof.validate(ir, llc(ir.replace("fadd", "fsub"))).status == "refuted"


def test_a_doubling_that_fuses_instead_of_overflowing_is_not_refuted():
    ir = stores("""
      %a = bitcast i32 %x to float
      %twice = fadd contract float %a, %a
      %b = fsub contract float %twice, 0x47EFFFFFE0000000
      %r = bitcast float %b to i32""")
    assert waveproof.validate(ir, llc(ir)).status != "refuted"
