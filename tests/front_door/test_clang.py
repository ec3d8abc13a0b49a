import itertools
from pathlib import Path

import numpy as np
import pytest

import waveproof
from support import tool

WHERE = """
kernel void where(global uint *out) {
  size_t at = 0;
  for (int d = 2; d >= 0; d--)
    at = at * get_global_size(d) + get_global_id(d) - get_global_offset(d);
  out += at * 29;
  for (uint d = 0; d < 4; d++) {
    *out++ = get_global_id(d);
    *out++ = get_local_id(d);
    *out++ = get_group_id(d);
    *out++ = get_global_size(d);
    *out++ = get_local_size(d);
    *out++ = get_num_groups(d);
    *out++ = get_global_offset(d);
  }
  *out = get_work_dim();
}
"""


@pytest.fixture(autouse=True)
def clang():
    tool("clang-22")


@pytest.mark.parametrize(
    ("options", "grid"),
    [
        ("--mcpu gfx1100", (6, 4, 2)),
        ("--mcpu gfx900 --cl-std CL2.0", (7, 3, 2)),
        ("--mcpu cypress", (6, 4, 2)),
    ],
)
def test_the_work_item_functions(cli, options, grid):
    group, offset = (3, 2, 1), (10, 20, 30)
    Path("where.cl").write_text(WHERE)
    assert cli(f"compile where.cl {options} -o where.o").code == 0
    out = np.zeros((*grid[::-1], 29), np.uint32)
    waveproof.run(Path("where.o"), "where", grid, group, [out], global_offset=offset)
    for item in itertools.product(*map(range, grid)):
        expected = []
        for i, size, full, first in zip(item, grid, group, offset, strict=True):
            local_size = min(full, size - i // full * full)
            expected += [first + i, i % full, i // full, size, local_size, -(-size // full), first]
        assert out[item[::-1]].tolist() == [*expected, 0, 0, 0, 1, 1, 1, 0, 3]


def test_macros_includes_and_encodings(cli):
    Path("headers").mkdir()
    Path("headers/far.h").write_text("#define FAR 30\n")
    Path("near.h").write_text("#define NEAR 4\n")
    source = (
        '#include <far.h>\r\n#include "near.h"\r\nkernel void k(global int *p) { *p = N+FAR+NEAR; }'
    )
    Path("k.cl").write_bytes(source.encode("utf-16"))
    options = "-DN=200 -I headers"
    assert "clang's translation" in cli(f"compile k.cl --mcpu gfx1030 {options} --verify").text
    assert cli(f"verify k.cl k.hsaco {options}").code == 0
    assert cli("run k.hsaco --global 1 --local 1 i32[1]").text == "arg0: [234]\n"


def test_an_error_has_its_place_in_the_source(cli):
    Path("k.cl").write_text("kernel void k(void) {\n  oops;\n}")
    code, _, err = cli("compile k.cl --mcpu gfx900")
    assert code == 2 and err.startswith("k.cl:2:3: error: ")


def test_what_to_install_is_said(cli, monkeypatch):
    monkeypatch.setenv("WAVEPROOF_LIBCLC", ".")
    assert "calls atomic_add, which needs libclc" in cli("compile reduce.cl --mcpu gfx900").err
    monkeypatch.setenv("PATH", ".")
    assert "saxpy.cl needs clang: install it" in cli("compile saxpy.cl --mcpu gfx900").err


@pytest.mark.parametrize("mcpu", ["gfx1100", "cypress"])
def test_asynchronous_copies(tmp_path, mcpu):
    tool("clang-22")
    (source := tmp_path / "copy.cl").write_text("""
kernel void k(global const int *in, global int *out) {
  local int tile[100];
  event_t done = async_work_group_strided_copy(tile, in, 100, 2, 0);
  wait_group_events(1, &done);
  done = async_work_group_copy(out, tile + 1, 99, 0);
  wait_group_events(1, &done);
}""")
    built = waveproof.compile(source, mcpu=mcpu, verify=True)
    assert built.verdict.status == "proved"
    out = np.zeros(99, np.int32)
    waveproof.run(built.binary, "k", (8, 9), (8, 9), [np.arange(200, dtype=np.int32), out])
    assert out.tolist() == list(range(2, 200, 2))


HIP = """#include <hip/hip_runtime.h>
#include "scale.h"
extern "C" __global__ void k(float *out) {
  __shared__ float cell[64];
  cell[threadIdx.x] = blockIdx.x * blockDim.x + threadIdx.x;
  __syncthreads();
  out[blockIdx.x * blockDim.x + threadIdx.x] = SCALE * cell[63 - threadIdx.x];
}
int main() { return 0; }
"""


@pytest.mark.parametrize("name", ["k.hip", "K.HIP"])
def test_hip(cli, name):
    Path(name).write_text(HIP)
    Path("scale.h").write_text("#define SCALE 2\n")
    assert "would overwrite" in cli(f"compile {name} --mcpu gfx942 -o scale.h").err
    done = cli(f"compile {name} --mcpu gfx942 --verify -o k.o")
    assert done.code == 0 and "k: proved" in done.text, done
    out = np.zeros(128, "f4")
    waveproof.run(Path("k.o").read_bytes(), "k", (128,), (64,), [out])
    assert out.tolist() == [2 * (i ^ 63) for i in range(128)]
