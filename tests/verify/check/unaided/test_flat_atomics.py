"""Flat pointers that a host passes, and atomics that order one address space."""

import pytest

import waveproof
from support.foreign import edited, llc, search, search_object


def flat(body, parameter="ptr %p"):
    return f"""define amdgpu_kernel void @k({parameter}, ptr addrspace(3) %lds, i64 %x) {{
      {body}
      ret void
    }}"""


@pytest.mark.parametrize(("operation", "mcpu"), [("xchg", "gfx1100"), ("and", "gfx900")])
def test_with_no_stack_the_private_branch_of_an_atomic_is_dead(operation, mcpu):
    ir = flat(f"%old = atomicrmw {operation} ptr %p, i64 %x monotonic")
    assert waveproof.validate(ir, llc(ir, mcpu)).status == "proved"


def test_a_live_branch_into_missing_scratch_memory_is_not_proved():
    ir = flat("%old = atomicrmw xchg ptr %p, i64 %x monotonic")
    binary = edited(ir, "src_private_base", "src_shared_base")
    assert search_object(ir, binary).status == "unknown"


def test_only_a_pointer_from_the_host_may_have_an_offset_in_the_instruction():
    store = "%q = getelementptr inbounds i64, ptr %p, i64 2\nstore i64 %x, ptr %q"
    assert search(flat(store), flat(store)).status == "proved"
    loaded = flat(f"%p = load ptr, ptr addrspace(1) %in\n{store}", "ptr addrspace(1) %in")
    assert [each.rule for each in search(loaded, loaded).findings] == ["flat-offset"]


def ordered(pointer, scope, ordering="acq_rel"):
    return flat(f"""store i64 %x, ptr addrspace(3) %lds
      store i64 %x, ptr %p
      %old = atomicrmw xchg {pointer}, i32 1 syncscope("{scope}") {ordering}
      store i32 %old, ptr %p""")


@pytest.mark.parametrize("pointer", ["ptr %p", "ptr addrspace(3) %lds"])
def test_one_address_space_needs_fewer_waits(pointer):
    weak = ordered(pointer, "agent-one-as")
    assert search(weak, weak).status == "proved"
    assert search(ordered(pointer, "agent"), weak).status == "unknown"


def test_one_address_space_is_still_ordered():
    weaker = ordered("ptr %p", "agent-one-as", "acquire")
    assert search(ordered("ptr %p", "agent-one-as"), weaker).status == "unknown"
