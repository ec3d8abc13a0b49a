"""Global variables, as HIP uses them."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import waveproof
from support import tool
from support.foreign import llc
from waveproof._cli import execute

HIP = """
#define __global__ extern "C" __attribute__((global))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant))
__constant__ int scale;
__device__ int total = 5;
__device__ int table[4] = {10, 20, 30, 40};
__device__ int *cursor = &table[1];
__device__ int unused = 9;
__global__ void add(int *data) {
    int i = __builtin_amdgcn_workitem_id_x();
    data[i] = data[i] * scale + *cursor;
    __atomic_fetch_add(&total, i, __ATOMIC_RELAXED);
}
__global__ void read(int *out) { *out = total + table[3]; }
"""


def ints(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx942", "gfx1100"])
def test_a_hip_file_is_proved_and_runs(mcpu):
    options = f"-x hip --cuda-device-only -nogpulib -nogpuinc --offload-arch={mcpu} -O2"
    command = [tool("clang-22"), *options.split(), "-S", "-emit-llvm", "-o", "-", "-"]
    ir = subprocess.run(command, input=HIP, capture_output=True, text=True, check=True).stdout
    built = waveproof.compile(ir, verify=True)
    assert (built.verdict.status, built.verdict.findings) == ("proved", ())
    for binary in (built.binary, waveproof.assemble(built.assembly, link=True), llc(ir, mcpu)):
        data, variables = ints(1, 2, 3, 4), {"scale": ints(3), "total": ints(100)}
        waveproof.run(binary, "add", (4,), (4,), [data], variables=variables)
        assert data.tolist() == [23, 26, 29, 32]
        waveproof.run(binary, "read", (1,), (1,), [data], variables=variables)
        assert (data[0], variables["total"][0]) == (146, 106)
        assert waveproof.validate(ir, binary).kernels["read"].status == "proved"


IR = """target triple = "amdgcn-amd-amdhsa"
@a = addrspace(1) global i32 0
@b = addrspace(1) global i32 0
@own = internal addrspace(1) global i32 0
@to = addrspace(1) global ptr addrspace(1) @a
@idle = addrspace(1) global i32 7
define amdgpu_kernel void @k(i32 %x) {
  store i32 %x, ptr addrspace(1) @a
  store i32 %x, ptr addrspace(1) @own
  ret void
}
define amdgpu_kernel void @j(ptr addrspace(1) %out) {
  %v = load i32, ptr addrspace(1) @own
  store i32 %v, ptr addrspace(1) %out
  ret void
}"""


def test_code_that_finds_variables_through_the_offset_table_is_proved():
    assert waveproof.validate(IR, llc(IR)).status == "proved"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("%x, ptr addrspace(1) @a", "%x, ptr addrspace(1) @b"),
        ("load i32, ptr addrspace(1) @own", "load i32, ptr addrspace(1) @b"),
        ("global ptr addrspace(1) @a", "global ptr addrspace(1) @b"),
        ("global i32 7", "global i32 8"),
        ("@a = ", "@a = internal "),
        ("@b = addrspace(1) global i32 0", "@b = alias i32, ptr addrspace(1) @a"),
        ("@own = internal", "@own = private"),
    ],
)
def test_other_variables_are_not_proved(old, new):
    assert old in IR
    assert waveproof.validate(IR, llc(IR.replace(old, new))).status != "proved"


@pytest.mark.parametrize("kind", ["weak addrspace(4) constant", "addrspace(4) global"])
def test_what_others_may_set_is_not_folded(kind):
    ir = f"""@c = {kind} i32 1
    define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
      %v = load i32, ptr addrspace(4) @c
      store i32 %v, ptr addrspace(1) %out
      ret void
    }}"""
    out, binary = ints(0), waveproof.compile(ir, mcpu="gfx1030").binary
    waveproof.run(binary, "k", (1,), (1,), [out], variables={"c": ints(4)})
    assert out[0] == 4


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"c": ints(1)}, "no variable 'c' .it has: .*idle"),
        ({"a": ints(1, 2)}, "4 bytes, not 8"),
        ({"a": 3}, "contiguous array"),
        ([ints(1)], "a mapping"),
    ],
)
def test_bad_variables_are_refused(variables, cause):
    binary = waveproof.compile(IR, mcpu="gfx1100").binary
    with pytest.raises(waveproof.Error, match=cause):
        waveproof.run(binary, "k", (1,), (1,), [np.int32(1)], variables=variables)


def test_the_command_sets_and_prints_a_variable(tmp_path, capsys):
    (path := tmp_path / "k.hsaco").write_bytes(waveproof.compile(IR, mcpu="gfx1100").binary)
    words = "--kernel k --global 1 --local 1 i32=6 --variable a=i32[1] --variable b=i32[1]=2"
    assert execute(["run", str(path), *words.split()]) == 0
    assert capsys.readouterr().out == "@a: [6]\n@b: [2]\n"


def test_an_object_of_the_first_release_is_proved_with_its_shortcuts_listed():
    stored = Path(__file__).with_name("stored")
    verdict = waveproof.validate(stored / "globals.ll", stored / "globals.elf")
    assert verdict.status == "proved"
    assert "the host does not use @count, which has no symbol" in verdict.assumptions
    assert any("fine-grained" in assumption for assumption in verdict.assumptions)
