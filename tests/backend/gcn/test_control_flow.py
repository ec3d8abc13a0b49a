import pytest

from support.backend_kernels import TARGETS, compile_and_compare, kernel, mnemonics, tangled
from waveproof.backend.gcn.late import branches
from waveproof.backend.passes.flow import Flow
from waveproof.specs.llvm.reader import read_module


@pytest.mark.parametrize("seed", range(24))
def test_any_control_flow_is_right_and_proved(seed):
    compile_and_compare(tangled(seed), *TARGETS[seed % len(TARGETS)])


def test_only_edges_to_loop_headers_point_backward():
    side_entries = 0
    for seed in range(24):
        flow = Flow(read_module(tangled(seed)).kernels[0])
        for source, targets in enumerate(flow.successors):
            for target in targets:
                loop = flow.loop_of[target]
                if flow.is_back_edge(source, target):
                    assert loop.header == target
                    assert flow.holds(loop, source)
                elif loop and loop.header != target:
                    side_entries += not flow.holds(loop, source)
    assert side_entries, "no kernel had an irreducible loop"


LOOP = """
  %trips = and i32 {}, 7
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ %x, %entry ], [ %more, %loop ]
  %more = mul i32 %sum, 77
  %next = add i32 %i, 1
  %odd = trunc i32 %more to i1
  %again = icmp ult i32 %i, %trips
  br i1 %again, label %loop, label %done
done:
  %r = select i1 %odd, i32 %next, i32 %more
  store i32 %r, ptr addrspace(1) %dst
  ret void
"""


def test_a_uniform_loop_needs_no_mask():
    built = compile_and_compare(kernel(LOOP.format("%u")))
    assert "exec" not in built.assembly.partition(".size")[0]
    assert {"s_load_b32", "s_add_i32"} <= set(mnemonics(built))


@pytest.mark.parametrize("target", TARGETS)
def test_each_lane_leaves_a_loop_with_its_own_scalars_and_truth_values(target):
    built = compile_and_compare(kernel(LOOP.format("%t")), *target)
    assert "s_add_i32" in mnemonics(built)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_branch_that_cannot_reach_is_relayed(seed, monkeypatch):
    monkeypatch.setattr(branches, "_REACH", range(-24, 24))
    assert "_relay" in compile_and_compare(tangled(seed)).assembly


def test_a_loop_may_start_at_the_same_instruction_as_the_one_around_it():
    built = compile_and_compare(
        kernel("""
  br label %outer
outer:
  %a = phi i32 [ %u, %entry ], [ %d, %latch ]
  br label %inner
inner:
  %b = phi i32 [ %a, %outer ], [ %c, %inner ]
  %c = lshr i32 %b, 1
  %again = trunc i32 %c to i1
  br i1 %again, label %inner, label %latch
latch:
  %d = lshr i32 %c, 2
  %more = icmp ugt i32 %d, 999
  br i1 %more, label %outer, label %done
done:
  %r = add i32 %d, %x
  store i32 %r, ptr addrspace(1) %dst
  ret void""")
    )
    jumps = [line.split()[-1] for line in built.assembly.splitlines() if "s_cbranch" in line]
    assert len(jumps) == 2 and len(set(jumps)) == 1
