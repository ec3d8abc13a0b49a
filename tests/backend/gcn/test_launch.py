"""What a kernel gets from its launch."""

import numpy as np
import pytest

import waveproof
from waveproof.specs.llvm.reader import read_module
from waveproof.verify.interpret.interpreter import interpret

VERSION = '!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !"amdhsa_code_object_version", i32 {}00}}\n'
HIDDEN = """
define amdgpu_kernel void @k(ptr addrspace(1) %out) {attributes} {{
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %at = getelementptr i8, ptr addrspace(4) %hidden, i32 {offset}
  %offset = load i64, ptr addrspace(4) %at
  store i64 %offset, ptr addrspace(1) %out
  ret void
}}
"""


@pytest.mark.parametrize(
    ("flag", "attributes", "offset", "size"),
    [
        ("", "", 48, 264),
        (VERSION.format(5), "", 48, 264),
        (VERSION.format(4), "", 8, 64),
        ("", '"amdgpu-implicitarg-num-bytes"="56"', 8, 64),
    ],
)
def test_the_global_offset_lies_where_the_version_has_it(flag, attributes, offset, size):
    text = HIDDEN.format(offset=offset, attributes=attributes) + flag
    built = waveproof.compile(text, mcpu="gfx1030", verify=True)
    assert built.verdict.status == "proved"
    (metadata,) = waveproof.read_metadata(built.binary)["amdhsa.kernels"]
    assert metadata[".kernarg_segment_size"] == size
    ran, meant = np.zeros(1, np.uint64), np.zeros(1, np.uint64)
    waveproof.run(built.binary, "k", (1, 1), (1, 1), [ran], global_offset=(5, 6, 0))
    interpret(read_module(text).kernels[0], (1, 1), (1, 1), [meant], global_offset=(5, 6, 0))
    assert ran[0] == meant[0] == 6


def test_code_for_one_version_is_not_proved_against_another():
    text = HIDDEN.format(offset=8, attributes="")
    binary = waveproof.compile(text + VERSION.format(5), mcpu="gfx1030", verify=True).binary
    assert waveproof.validate(text + VERSION.format(4), binary).status != "proved"


REVERSAL = """
@tile = external addrspace(3) global [0 x i32], align 16
@fixed = addrspace(3) global i8 poison
define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %t
  store i32 %t, ptr addrspace(3) %mine
  {}
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %other = sub i32 127, %t
  %theirs = getelementptr i32, ptr addrspace(3) @tile, i32 %other
  %got = load i32, ptr addrspace(3) %theirs
  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %got, ptr addrspace(1) %dst
  ret void
}}
"""


@pytest.mark.parametrize(
    "fixed", ["", "store atomic i8 9, ptr addrspace(3) @fixed unordered, align 1"]
)
@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
def test_dynamic_lds_follows_the_fixed_part(mcpu, fixed):
    built = waveproof.compile(REVERSAL.format(fixed), mcpu=mcpu, verify=True)
    assert built.verdict.status == "proved"
    out = np.zeros(128, np.uint32)
    waveproof.run(built.binary, "k", (128,), (128,), [out, waveproof.Local(512)])
    assert out.tolist() == list(range(127, -1, -1))
