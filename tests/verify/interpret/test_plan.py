"""The order in which the interpreter runs blocks."""

import pytest

from waveproof.specs.llvm.reader import read_module
from waveproof.verify.interpret.plan import Plan

TWO_LOOPS = """target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %p) {{
entry:
  br label %first
first:
  %c = load volatile i1, ptr addrspace(1) %p
  br i1 %c, {}
latch:
  store volatile i8 1, ptr addrspace(1) %p
  br label %first
second:
  %d = load volatile i1, ptr addrspace(1) %p
  br i1 %d, label %second, label %done
done:
  ret void
}}
"""


@pytest.mark.parametrize("targets", ["label %second, label %latch", "label %latch, label %second"])
def test_a_loop_is_finished_before_the_loop_that_it_leaves_to(targets):
    (kernel,) = read_module(TWO_LOOPS.format(targets)).kernels
    plan = Plan(kernel)
    blocks = (each.block for n, each in enumerate(plan.segments) if n not in plan.repeats)
    order = [block.name.lstrip("%") for block in blocks]
    assert order[-4:] == ["first", "latch", "second", "done"]
