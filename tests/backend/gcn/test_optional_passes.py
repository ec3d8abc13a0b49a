"""Each optional pass can be switched off: the code changes, and is still right and proved."""

import pytest

import waveproof
from support.backend_kernels import kernel, outputs, tangled
from waveproof.backend.gcn.pipeline import OPTIONAL_PASSES

# It has work for every optional pass.
BUSY = kernel(
    """
  %far = getelementptr i32, ptr addrspace(1) %src, i32 200
  %next = getelementptr i32, ptr addrspace(1) %src, i32 201
  %last = getelementptr i32, ptr addrspace(1) %src, i32 300
  %a = load float, ptr addrspace(1) %far
  %b = load float, ptr addrspace(1) %next
  %aa = fmul float %a, %a
  %bb = fmul float %b, %b
  %c = load float, ptr addrspace(1) %last
  %f = call float @llvm.fma.f32(float %aa, float %bb, float %c)
  %own = bitcast float %f to i32
  %other = call i32 @llvm.amdgcn.mov.dpp(i32 %own, i32 177, i32 15, i32 15, i1 1)
  %few = icmp ult i32 %u, 9
  %picked = select i1 %few, i32 %x, i32 3
  %bits = add i32 %other, %picked
  %odd = trunc i32 %x to i1
  br i1 %odd, label %then, label %join
then:
  %mixed = xor i32 %bits, %u
  br label %join
join:
  %r = phi i32 [ %bits, %entry ], [ %mixed, %then ]
  store i32 %r, ptr addrspace(1) %dst
  ret void
"""
)


def proved(text, mcpu, disabled=()):
    built = waveproof.compile(text, mcpu=mcpu, verify=True, disable_passes=disabled)
    assert built.verdict.status == "proved", built.verdict.findings
    return built


@pytest.mark.parametrize("name", OPTIONAL_PASSES)
def test_a_pass_that_is_off_changes_the_code_and_not_the_result(name):
    mcpu = "gfx942" if name == "pack-floats" else "gfx1100"
    usual, without = proved(BUSY, mcpu), proved(BUSY, mcpu, [name])
    assert without.assembly != usual.assembly
    assert outputs(without).tolist() == outputs(usual).tolist()


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
def test_tangled_loops_are_proved_with_every_pass_off(mcpu):
    text = tangled(1)
    bare = proved(text, mcpu, OPTIONAL_PASSES)
    assert outputs(bare).tolist() == outputs(waveproof.compile(text, mcpu=mcpu)).tolist()


@pytest.mark.parametrize("name", ["waits", "nothing"])
def test_other_names_are_refused_with_the_list(name):
    with pytest.raises(waveproof.Error, match=f"'{name}' is not an optional pass.* dual-issue"):
        waveproof.compile(BUSY, mcpu="gfx1100", disable_passes=[name])
