"""Compiled kernels in the simulator: llc's, which test the model, and the comparison with IR."""

import re
import subprocess
from functools import partial

import numpy as np
import pytest

import support
import waveproof
from support import tool
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.objects.reader import read_code_object
from waveproof.verify.interpret.compare import Agreement, Inputs, compare
from waveproof.verify.interpret.samples import sample_inputs
from waveproof.verify.sim.launch import run

CASES = sorted((support.CASES).glob("*.ll"))
TARGETS = [("gfx900", 64), ("gfx942", 64), ("gfx1030", 32), ("gfx1100", 32), ("gfx1100", 64)]


def llc(source, mcpu="gfx1100", wave_size=32):
    command = [tool("llc-22"), "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", "-filetype=obj"]
    command.append(f"-mattr=+wavefrontsize{wave_size}")
    return subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout


@pytest.mark.parametrize(("mcpu", "wave_size"), TARGETS)
def test_llc_gives_the_expected_words_except_where_it_is_known_to_be_wrong(mcpu, wave_size):
    checked = 0
    for path in CASES:
        source = path.read_text()
        head = dict(re.findall(r"^; ([\w-]+): (.*)", source, re.MULTILINE))
        if re.search(r"llc-22 -O2", head.get("miscompiled-by", "")):
            continue
        given, expected = ([int(word, 16) for word in head[key].split()] for key in ("in", "out"))
        out, threads = np.zeros(len(expected), np.uint32), (int(head["threads"]),)
        binary = llc(source, mcpu, wave_size)
        waveproof.run(binary, "k", threads, threads, [np.array(given, np.uint32), out])
        assert out.tolist() == expected, path.name
        checked += 1
    assert checked >= 5


SCALE = """
define amdgpu_kernel void @k(ptr addrspace(1) %p, float %by, i32 %n) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %inside = icmp ult i32 %id, %n
  br i1 %inside, label %body, label %done
body:
  %at = getelementptr float, ptr addrspace(1) %p, i32 %id
  %x = load float, ptr addrspace(1) %at
  %y = fdiv float %x, %by
  store float %y, ptr addrspace(1) %at
  br label %done
done:
  ret void
}
"""
FAST = SCALE.replace("fdiv", "fdiv afn")


def compared(source, compiled_from, inputs=None):
    (kernel,) = read_module(source, track_poison=True).kernels
    execute = partial(run, read_code_object(llc(compiled_from)))
    if inputs is None:
        inputs = Inputs((64,), (64,), [np.arange(64, dtype="f4"), np.float32(7), np.int32(64)])
    return compare(kernel, execute, inputs)


@pytest.mark.parametrize(
    ("source", "compiled_from", "agreement"),
    [
        (SCALE, SCALE, Agreement.SAME),
        (SCALE, FAST, Agreement.DIFFERENT),
        (FAST, FAST, Agreement.CLOSE),
        (FAST, SCALE.replace("fdiv", "fmul"), Agreement.UNSURE),
        (SCALE, SCALE.replace("getelementptr float", "getelementptr double"), Agreement.DIFFERENT),
        (SCALE.replace("getelementptr float", "getelementptr double"), SCALE, Agreement.UNDECIDED),
    ],
    ids=["right", "inexact", "allowed", "far", "stray", "undefined"],
)
def test_comparison(source, compiled_from, agreement):
    assert compared(source, compiled_from).agreement == agreement


def test_sampled_inputs_reach_the_body_and_tell_wrong_code_apart():
    (kernel,) = read_module(SCALE).kernels
    inputs = max((sample_inputs(kernel, seed) for seed in range(6)), key=lambda i: i.args[2][0])
    assert inputs.args[0].dtype == np.float32
    right = compared(SCALE, SCALE, inputs)
    assert (right.agreement, right.changed > 0) == (Agreement.SAME, True)
    assert compared(SCALE, SCALE.replace("fdiv", "fmul"), inputs).agreement == Agreement.DIFFERENT


def test_the_dispatch_packet_and_the_hidden_arguments():
    source = """
    define amdgpu_kernel void @k(ptr addrspace(1) %out) {
      %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
      %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
      %a = load <6 x i32>, ptr addrspace(4) %packet, align 4
      %b = load <17 x i32>, ptr addrspace(4) %hidden, align 4
      store <6 x i32> %a, ptr addrspace(1) %out, align 4
      %rest = getelementptr i32, ptr addrspace(1) %out, i32 6
      store <17 x i32> %b, ptr addrspace(1) %rest, align 4
      ret void
    }"""
    out = np.zeros(23, np.uint32)
    waveproof.run(llc(source), "k", (10, 6), (4, 3), [out], global_offset=(100, 200))
    packet, hidden = out[:6], out[6:]
    assert packet.view(np.uint16)[1:5].tolist() == [2, 4, 3, 1]
    assert packet[3:].tolist() == [10, 6, 1]
    assert hidden[:3].tolist() == [2, 2, 1]
    assert hidden[3:6].view(np.uint16).tolist() == [4, 3, 1, 2, 0, 0]
    assert hidden[10:].tolist() == [100, 0, 200, 0, 0, 0, 2]


BUFFER, BY, COUNT = np.zeros(8, np.float32), np.float32(1), np.int32(8)


@pytest.fixture(scope="module")
def scale():
    return llc(SCALE)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernel": "other"}, r"no kernel 'other' \(it has: k\)"),
        ({"args": [BUFFER, BY]}, "takes 3 arguments, not 2"),
        ({"args": BUFFER}, "must be a list or a tuple"),
        ({"args": [BUFFER, 1.0, COUNT]}, r"argument 1 \(by\) must be a NumPy scalar or bytes"),
        ({"args": [BUFFER, BY, np.int64(8)]}, "takes 4 bytes, not 8"),
        ({"args": [[0.0], BY, COUNT]}, "must be a NumPy array or None, not list"),
        ({"args": [BUFFER[::2], BY, COUNT]}, "contiguous"),
        ({"args": [np.frombuffer(bytes(32), np.float32), BY, COUNT]}, "read-only"),
        ({"args": [None, BY, COUNT]}, "at 0x0 is outside every buffer"),
        ({"args": [BUFFER, BY, COUNT, waveproof.Local(1 << 17)]}, "65536 bytes of LDS"),
        ({"global_size": (0,)}, "global size must be one to three integers"),
        ({"global_size": (1, 1, 1, 1)}, "global size must be one to three integers"),
        ({"local_size": (1.5,)}, "local size must be one to three integers"),
        ({"local_size": (64, 64)}, "at most 1024 work-items"),
    ],
)
def test_a_bad_launch_is_refused(scale, change, message):
    good = {"kernel": "k", "global_size": (8,), "local_size": (8,), "args": [BUFFER, BY, COUNT]}
    with pytest.raises(waveproof.Error, match=message):
        waveproof.run(scale, **good | change)


def test_sampled_inputs_suit_a_tile_of_bfloats():
    (kernel,) = read_module("""
    @tile = addrspace(3) global [256 x bfloat] poison
    define amdgpu_kernel void @k(ptr addrspace(1) %p) "amdgpu-flat-work-group-size"="1,256" {
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      %own = getelementptr bfloat, ptr addrspace(1) %p, i32 %id
      %cell = getelementptr bfloat, ptr addrspace(3) @tile, i32 %id
      %x = load bfloat, ptr addrspace(1) %own
      store bfloat %x, ptr addrspace(3) %cell
      call void @llvm.amdgcn.s.barrier()
      %y = load bfloat, ptr addrspace(3) @tile
      %z = fmul bfloat %y, %y
      store bfloat %z, ptr addrspace(1) %own
      ret void
    }""").kernels
    inputs = sample_inputs(kernel, 0)
    sizes = np.abs((inputs.args[0].view(np.uint16).astype(np.uint32) << 16).view(np.float32))
    assert (inputs.local_size, sizes.min() > 1e-5, sizes.max() < 2) == ((256,), True, True)
