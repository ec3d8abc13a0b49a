"""The rules of single CDNA chips that are no pair of instructions."""

import pytest

import waveproof
from support.listings import GFX90A, GFX942, rules

SHIFT = "v_lshlrev_b64 v[0:1], v{}, v[2:3] | s_endpgm"


@pytest.mark.parametrize(
    ("target", "distance", "vgprs", "found"),
    [(GFX90A, 7, 8, True), (GFX90A, 7, 12, False), (GFX90A, 11, 12, False), (GFX942, 7, 8, False)],
)
def test_a_shift_by_the_last_vgpr(target, distance, vgprs, found):
    broken = rules(SHIFT.format(distance), target, next_free_vgpr=16, accum_offset=vgprs)
    assert broken == ["shift64-distance"] * found


def test_the_last_vgpr_may_lie_among_the_accumulators():
    assert "shift64-distance" in rules(SHIFT.format(7), GFX90A, next_free_vgpr=8, accum_offset=4)


@pytest.mark.parametrize("target", [GFX90A, GFX942])
def test_the_address_of_scratch_memory_is_no_hardware_register(target):
    assert rules("s_setreg_b32 hwreg(20), s0 | s_endpgm", target) == ["unmodelled"]


def test_the_compiler_gives_the_distance_a_neighbour():
    text = """define amdgpu_kernel void @k(ptr addrspace(1) %p) {
      %t = call i32 @llvm.amdgcn.workitem.id.x()
      %r = call i64 asm "v_lshlrev_b64 $0, $1, 1", "=v,{v15}"(i32 %t)
      store i64 %r, ptr addrspace(1) %p
      ret void
    }"""
    built = waveproof.compile(text, mcpu="gfx90a")
    assert "v15, 1" in built.assembly and ".amdhsa_next_free_vgpr 17" in built.assembly
    assert waveproof.check(built.binary).status == "proved"
