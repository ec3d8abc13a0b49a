"""Shaders with no witness."""

import pytest

import waveproof
from support import shaders

TINT = """define amdgpu_ps float @tint(<4 x i32> inreg %buffer, float %a, float %b) {
  %sum = fadd float %a, %b
  call void @llvm.amdgcn.raw.buffer.store.f32(float %a, <4 x i32> %buffer, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 3, float %sum, float %b, float 0.0, float 0.0, i1 true, i1 true)
  ret float %sum
}"""  # noqa: E501


def verdict(ir, compiled):
    return waveproof.validate(ir, shaders.llc(compiled, "gfx1030"), mtriple=shaders.TRIPLE)


def test_llc_is_proved():
    found = verdict(TINT, TINT)
    assert (found.status, found.tiers) == ("proved", ("core", "gcn", "pal", "unaided"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("fadd", "fsub"),
        ("ret float %sum", "ret float %b"),
        ("i1 true, i1 true", "i1 false, i1 true"),
        ("i32 0, i32 3", "i32 1, i32 3"),
        ("i32 0, i32 0, i32 0", "i32 4, i32 0, i32 0"),
        ("call void @llvm.amdgcn.raw", "; "),
        ("float %b) {", 'float %b) "denormal-fp-math"="preserve-sign" {'),
    ],
)
def test_another_shader_is_not(old, new):
    assert verdict(TINT, TINT.replace(old, new)).status == "unknown"
