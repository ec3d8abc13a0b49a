import pytest

import waveproof
from support.backend_kernels import TARGETS, compile_and_compare, crowded, kernel, mnemonics
from waveproof.backend.gcn.allocate import ranges


def resources(built):
    return waveproof.read_metadata(built.binary)["amdhsa.kernels"][0]


@pytest.mark.parametrize("target", TARGETS)
def test_vectors_spill_to_scratch_within_the_waves_asked_for(target):
    built = compile_and_compare(crowded(110, "%src", '"amdgpu-waves-per-eu"="16"'), *target)
    assert resources(built)[".private_segment_fixed_size"] > 0
    assert resources(built)[".vgpr_count"] <= {"gfx900": 24, "gfx942": 64, "gfx1030": 64}.get(
        target[0], 96
    )


@pytest.mark.parametrize("target", TARGETS)
def test_scalars_spill_to_lanes(target):
    built = compile_and_compare(crowded(130, "%in"), *target)
    assert {"v_writelane_b32", "v_readlane_b32"} <= set(mnemonics(built))
    assert resources(built)[".private_segment_fixed_size"] == 0


def test_a_small_group_may_use_more_registers():
    built = compile_and_compare(
        crowded(110, "%src", '"amdgpu-flat-work-group-size"="1,128"'), "gfx900"
    )
    assert resources(built)[".private_segment_fixed_size"] == 0


def test_phis_that_swap_keep_both_values():
    body = """
  br label %loop
loop:
  %a = phi i32 [ %x, %entry ], [ %b, %loop ]
  %b = phi i32 [ %t, %entry ], [ %a, %loop ]
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 9
  %again = icmp ult i32 %next, %t
  br i1 %again, label %loop, label %done
done:
  %r = sub i32 %a, %b
  store i32 %r, ptr addrspace(1) %dst
  ret void
"""
    compile_and_compare(kernel(body))


def test_ranges_conflict_only_where_their_values_differ():
    held = [(0, 4, 1), (8, 12, 2)]
    assert not ranges.conflict(held, [(4, 8, 3)])
    assert not ranges.conflict(held, [(2, 6, 1)])
    assert ranges.conflict(held, [(2, 9, 1)])
    ranges.absorb(held, [(2, 6, 1), (14, 15, 3)])
    assert held == [(0, 6, 1), (8, 12, 2), (14, 15, 3)]
