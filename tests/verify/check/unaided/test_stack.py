"""What llc does with private memory: vectors go there to be indexed, and allocas share it."""

import pytest

from support.foreign import edited, kernel, llc, search, search_object, stores

INDEXED = stores("""%all = load <64 x i32>, ptr addrspace(1) %src
  %i = call i32 @llvm.amdgcn.workgroup.id.x()
  %j = call i32 @llvm.amdgcn.workgroup.id.y()
  %new = insertelement <64 x i32> %all, i32 7, i32 %i
  %r = extractelement <64 x i32> %new, i32 %j""")


def test_a_vector_is_indexed_on_the_stack():
    assert "scratch_load" in llc(INDEXED, filetype="asm").decode()
    assert search(INDEXED, INDEXED).status == "proved"


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"(s_and_b32.*), 63", r"\1, 31"),
        (r"(s_and_b32.*), 63", r"\1, 127"),
        (r"scratch_store_b128.*", ""),
        (r"scratch_store_b32.*", ""),
        (r"(scratch_load_b32.*)", r"\1 offset:4"),
    ],
    ids=["short", "long", "part missing", "element missing", "next element"],
)
def test_a_fault_in_indexing(pattern, replacement):
    binary = edited(INDEXED, pattern, replacement)
    assert search_object(INDEXED, binary, budget=100).status == "unknown"


def two_arrays(*order):
    def marker(name, what):
        return f"call void @llvm.lifetime.{what}.p5(ptr addrspace(5) %{name})"

    steps = {}
    for name, value in (("a", "%x"), ("b", "%t")):
        steps[f"start {name}"] = marker(name, "start")
        steps[f"write {name}"] = f"store volatile i32 {value}, ptr addrspace(5) %{name}"
        steps[f"read {name}"] = f"%from.{name} = load volatile i32, ptr addrspace(5) %{name}"
        steps[f"end {name}"] = marker(name, "end")
    allocas = [f"%{name} = alloca [64 x i32], addrspace(5)" for name in "ab"]
    ending = ["%r = sub i32 %from.a, %from.b", "store i32 %r, ptr addrspace(1) %dst"]
    return kernel("\n".join([*allocas, *map(steps.get, order), *ending]))


A, B = ([f"{step} {name}" for step in ("start", "write", "read", "end")] for name in "ab")


def test_allocas_share_memory_only_if_they_are_never_alive_together():
    in_turns = two_arrays(*A, *B)
    assert ".amdhsa_private_segment_fixed_size 2" in llc(in_turns, filetype="asm").decode()
    assert search(in_turns, in_turns).status == "proved"
    assert search(two_arrays(*A[:3], *B, A[3]), in_turns).status == "unknown"
    assert search(two_arrays(*A, *B[1:]), in_turns).status == "unknown"


def test_accesses_to_allocas_that_share_memory_keep_their_order():
    in_turns = two_arrays(*A, *B)
    binary = edited(
        in_turns, r"(.*scratch_load.*\n.*\n)((?:.*\n)*?.*scratch_store.*\n.*\n)", r"\2\1"
    )
    assert search_object(in_turns, binary).status == "unknown"
