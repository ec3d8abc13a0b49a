"""What RDNA 3.5 has of its own: floats on the scalar unit, and other errata."""

import numpy as np
import pytest

import waveproof
from support.foreign import edited, llc, search_object
from support.listings import GFX1100, GFX1151, faults, rules
from waveproof.verify.check.verdict import Status

UNIFORM_FLOATS = """
define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a, float %b, i32 %n, half %h) {
  %f = sitofp i32 %n to float
  %product = fmul float %a, %f
  %fused = call float @llvm.fma.f32(float %product, float %b, float 3.0)
  %whole = call float @llvm.floor.f32(float %fused)
  %narrow = fptrunc float %b to half
  %sum = fadd half %narrow, %h
  %wide = fpext half %sum to float
  %less = fcmp olt float %a, %b
  %difference = fsub float %whole, %wide
  %r = select i1 %less, float %difference, float %a
  store float %r, ptr addrspace(1) %out
  ret void
}"""


@pytest.mark.parametrize("mcpu", ["gfx1151", "gfx1201"])
def test_floats_on_the_scalar_unit_run_and_are_proved(mcpu):
    listing, binary = llc(UNIFORM_FLOATS, mcpu, filetype="asm").decode(), llc(UNIFORM_FLOATS, mcpu)
    for name in ("s_cvt_f32_i32", "s_fmaak_f32", "s_floor_f32", "s_add_f16", "s_cmp_lt_f32"):
        assert name in listing
    assert search_object(UNIFORM_FLOATS, binary).status == Status.PROVED
    out = np.zeros(1, np.float32)
    scalars = np.float32(1.25), np.float32(2.5), np.int32(-3), np.float16(0.25)
    waveproof.run(binary, "k", (1,), (1,), [out, *scalars])
    assert out[0] == -7 - 2.75


@pytest.mark.parametrize(
    ("old", "new"),
    [("s_floor", "s_ceil"), ("s_cmp_lt_f32", "s_cmp_nge_f32"), ("s_add_f16", "s_sub_f16")],
)
def test_another_scalar_float_is_not_proved(old, new):
    binary = edited(UNIFORM_FLOATS, old, new, "gfx1151")
    assert search_object(UNIFORM_FLOATS, binary).status != Status.PROVED


def test_only_the_later_chip_has_scalar_floats_and_dpp_with_an_sgpr():
    for text in ("s_add_f32 s0, s1, s2", "v_add_f32_e64_dpp v0, v1, s2 row_shr:1"):
        assert faults(f"{text} | s_endpgm", GFX1151) == []
        with pytest.raises(waveproof.Error):
            faults(f"{text} | s_endpgm", GFX1100)


def test_a_sample_may_pass_another():
    sample = "image_sample v1, v0, s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_1D |"
    assert rules(f"{sample * 2} s_endpgm", GFX1100) == []
    assert rules(f"{sample * 2} s_endpgm", GFX1151) == ["overwrite-before-wait"]


def test_an_export_is_unknown_and_is_not_compiled():
    (finding,) = faults("exp mrt0 v0, off, off, off done | s_endpgm", GFX1151)
    assert (finding.rule, finding.status) == ("export-priority", Status.UNKNOWN)
    shader = """define amdgpu_ps void @s(float %x) {
      call void @llvm.amdgcn.exp.f32(
        i32 0, i32 1, float %x, float %x, float %x, float %x, i1 1, i1 1)
      ret void
    }"""
    for mcpu in ("gfx1151", "gfx11-generic"):
        with pytest.raises(waveproof.Error, match="exports need a workaround"):
            waveproof.compile(shader, mcpu=mcpu, mtriple="amdgcn-amd-amdpal")
