"""Accumulators, aligned tuples and packed floats on gfx942."""

import pytest

import waveproof
from support.backend_kernels import compile_and_compare, crowded, kernel, mnemonics
from support.listings import GFX942, faults


def test_vgprs_spill_to_accumulators_where_a_wave_has_room():
    built = compile_and_compare(
        crowded(270, "%src", '"amdgpu-flat-work-group-size"="1,256"'), "gfx942"
    )
    metadata = waveproof.read_metadata(built.binary)["amdhsa.kernels"][0]
    assert metadata[".private_segment_fixed_size"] == 0
    assert metadata[".vgpr_count"] > 256 and metadata[".agpr_count"] > 0
    assert waveproof.check(waveproof.assemble(built.assembly, mcpu="gfx942")).status == "proved"


@pytest.mark.parametrize(
    ("text", "rule", "fix"),
    [
        ("v_accvgpr_write_b32 a8, 0", "agpr-count", "set `.amdhsa_next_free_vgpr 17`"),
        ("v_mov_b32 v8, 0", "vgpr-count", "vgpr 20` and `.amdhsa_accum_offset 12`"),
        ("ds_read_b32 a1, v0 | v_accvgpr_read_b32 v1, a1", "use-before-wait", "reads a1 while"),
    ],
)
def test_each_file_has_its_own_registers(text, rule, fix):
    (finding,) = faults(f"{text} | s_endpgm", GFX942, next_free_vgpr=16, accum_offset=8)
    assert finding.rule == rule and fix in finding.message


def test_a_load_to_an_accumulator_leaves_the_vgpr_of_its_number_alone():
    assert faults("ds_read_b32 a1, v0 | v_mov_b32 v2, v1 | s_endpgm", GFX942) == []


def test_a_long_wait_takes_two_no_ops():
    text = "v_mfma_f32_32x32x2_f32 a[0:15], v0, v1, 0 | v_accvgpr_read_b32 v0, a15 | s_endpgm"
    (finding,) = faults(text, GFX942)
    assert "insert `s_nop 15` and `s_nop 1` before" in finding.message


def test_pairs_of_floats_are_packed():
    body = """
  %bits = load <2 x i32>, ptr addrspace(1) %src, align 4
  %small = and <2 x i32> %bits, splat (i32 u0xBFFFFFFF)
  store volatile <2 x i32> %small, ptr addrspace(5) %slot
  %v = load volatile <2 x float>, ptr addrspace(5) %slot
  %swapped = shufflevector <2 x float> %v, <2 x float> poison, <2 x i32> <i32 1, i32 0>
  %twice = fmul <2 x float> %v, splat (float 2.0)
  %less = fsub <2 x float> %swapped, %twice
  %all = call <2 x float> @llvm.fma.v2f32(<2 x float> %less, <2 x float> %v, <2 x float> %twice)
  %low = extractelement <2 x float> %all, i32 0
  %high = extractelement <2 x float> %all, i32 1
  %r = fsub float %low, %high
  store float %r, ptr addrspace(1) %dst
  ret void
"""
    built = compile_and_compare(kernel("  %slot = alloca i64, addrspace(5)" + body), "gfx942")
    assert {"v_pk_mul_f32", "v_pk_add_f32", "v_pk_fma_f32"} <= set(mnemonics(built))


def test_shaders_are_refused():
    with pytest.raises(waveproof.Error, match="shaders are not compiled for gfx942"):
        text = "define amdgpu_cs void @main() { ret void }"
        waveproof.compile(text, mcpu="gfx942", mtriple="amdgcn-amd-amdpal")
