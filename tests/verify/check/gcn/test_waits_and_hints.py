"""Fences on LDS alone, `s.waitcnt`, and the hints that only pace a wave."""

import re

import pytest

import waveproof
from support.foreign import kernel, llc

TAGS = """@lds = internal addrspace(3) global [64 x i32] poison
!0 = !{!"amdgpu-synchronize-as", !"local"}
!1 = !{!"amdgpu-synchronize-as", !"global"}
!2 = !{!0, !1}
!3 = !{!0, !4}
!4 = !{!"other", !"tag"}
"""


def exchange(before, after=""):
    return TAGS + kernel(f"""store i32 %t, ptr addrspace(1) %dst
      %own = getelementptr i32, ptr addrspace(3) @lds, i32 %t
      store i32 %x, ptr addrspace(3) %own
      {before}
      call void @llvm.amdgcn.s.barrier()
      {after}
      %y = load i32, ptr addrspace(3) @lds
      store i32 %y, ptr addrspace(1) %src""")


def fenced(tag):
    fence = 'fence syncscope("workgroup") {}, !mmra ' + tag
    return exchange(fence.format("release"), fence.format("acquire"))


def status(text, listing):
    return waveproof.validate(text, waveproof.assemble(listing, link=True)).status


@pytest.mark.parametrize(("tag", "is_local"), [("!0", True), ("!3", True), ("!2", False)])
def test_a_fence_on_lds_leaves_the_caches_alone(tag, is_local):
    built = waveproof.compile(fenced(tag), mcpu="gfx1100", verify=True)
    assert built.verdict.status == "proved"
    assert ("buffer_gl0_inv" in built.assembly, "vscnt" in built.assembly) == (not is_local,) * 2
    assert waveproof.validate(fenced(tag), llc(fenced(tag))).status == "proved"


def test_a_fence_on_lds_is_no_other_fence():
    listing = waveproof.compile(fenced("!0"), mcpu="gfx1100").assembly
    assert status(fenced("!1"), listing) != "proved" != status(fenced("!2"), listing)
    hasty, count = re.subn(r"s_waitcnt lgkmcnt\(0\)\s+s_barrier", "s_barrier", listing)
    assert (count, status(fenced("!0"), hasty)) == (1, "refuted")


@pytest.mark.parametrize(
    ("immediate", "wait", "weaker"),
    [(0xC07F, "lgkmcnt(0)", "lgkmcnt(1)"), (0xC17F, "lgkmcnt(1)", "lgkmcnt(2)"), (0, "", "")],
)
def test_a_wait_of_the_ir_is_kept(immediate, wait, weaker):
    text = exchange(f"call void @llvm.amdgcn.s.waitcnt(i32 {immediate})")
    built = waveproof.compile(text, mcpu="gfx942", verify=True)
    assert built.verdict.status == "proved" == waveproof.validate(text, llc(text, "gfx942")).status
    before, _ = built.assembly.split("s_barrier")
    before, _, own = before.rpartition("s_waitcnt ")
    assert wait in own
    changed = built.assembly.replace(
        f"s_waitcnt {own}s_barrier", f"s_waitcnt {weaker or 'vmcnt(0)'}\ns_barrier"
    )
    assert status(text, changed) != "proved"


@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1100"])
def test_hints_cost_no_proof(mcpu):
    text = kernel("""call void @llvm.amdgcn.s.setprio(i16 1)
      call void @llvm.amdgcn.sched.barrier(i32 0)
      call void @llvm.amdgcn.sched.group.barrier(i32 2, i32 1, i32 0)
      call void @llvm.amdgcn.s.sleep(i32 2)
      store i32 %x, ptr addrspace(1) %dst
      call void @llvm.amdgcn.iglp.opt(i32 0)""")
    built = waveproof.compile(text, mcpu=mcpu, verify=True)
    assert "s_setprio 1" in built.assembly
    assert built.verdict.status == "proved" == waveproof.validate(text, llc(text, mcpu)).status
