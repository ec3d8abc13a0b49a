"""The sample shaders, and ways to build and run them."""

import re
import subprocess
from functools import cache

import msgpack
import numpy as np

import support
import waveproof
from support import tool
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.objects.reader import read_code_object
from waveproof.verify.sim.gcn.shader import buffer_resource, run_shader
from waveproof.verify.sim.memory import GlobalMemory

TRIPLE = "amdgcn-amd-amdpal"
STAGES = ("cs", "ps", "vs", "gs", "es", "hs", "ls")
CHIPS = ("gfx900", "gfx1030", "gfx1100")
WAVE64 = "+wavefrontsize64"
LANES = 45  # two waves of 32, and in either size some lanes are not launched
ATTRIBUTES = np.random.default_rng(1).integers(-8, 8, (3, 8, 3)).astype(np.float32)

_SHORTHAND = re.compile(r"(%\w+) = interpolate\((%\w+), (%\w+), (\d), (\d), (%\w+)\)")
_FROM_MEMORY = r"""\1.1 = call float @llvm.amdgcn.interp.p1(float \2, i32 \4, i32 \5, i32 \6)
  \1 = call float @llvm.amdgcn.interp.p2(float \1.1, float \3, i32 \4, i32 \5, i32 \6)"""
_FROM_REGISTERS = r"""\1.0 = call float @llvm.amdgcn.lds.param.load(i32 \4, i32 \5, i32 \6)
  \1.1 = call float @llvm.amdgcn.interp.inreg.p10(float \1.0, float \2, float \1.0)
  \1 = call float @llvm.amdgcn.interp.inreg.p2(float \1.0, float \3, float \1.1)"""


def sample(stage, mcpu):
    """`interpolate(i, j, channel, attribute, m0)` stands for the chip's own intrinsics."""
    text = (support.CASES / "shaders" / f"{stage}.ll").read_text()
    return _SHORTHAND.sub(_FROM_REGISTERS if mcpu == "gfx1100" else _FROM_MEMORY, text)


def legacy(*words):
    return f"!amdgpu.pal.metadata = !{{!8}}\n!8 = !{{{', '.join(f'i32 {w}' for w in words)}}}\n"


def packed(metadata):
    text = "".join(f"\\{byte:02X}" for byte in msgpack.packb(metadata))
    return f'!amdgpu.pal.metadata.msgpack = !{{!9}}\n!9 = !{{!"{text}"}}\n'


@cache
def build(text, mcpu, mattr=None, verify=True):
    return waveproof.compile(text, mcpu=mcpu, mtriple=TRIPLE, mattr=mattr, verify=verify)


def llc(text, mcpu, mattr=None):
    """With flat scratch, which is how the simulator reaches a shader's private memory."""
    features = ",".join(filter(None, ("+enable-flat-scratch", mattr)))
    options = [f"-mtriple={TRIPLE}", f"-mcpu={mcpu}", f"-mattr={features}", "-filetype=obj"]
    command = [tool("llc-22"), *options, "-o", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


@cache
def kernel_of(text):
    return read_module(text).kernels[0]


def inputs(text, seed=0):
    """The words of the input buffer, and those of the vector arguments. The first is the lane's."""
    rng = np.random.default_rng(seed)
    count = sum(len(each.roots) for each in kernel_of(text).shader.vector_inputs)
    floats = (rng.integers(1, 256, (count, LANES)) / 256).astype(np.float32).view(np.uint32)
    floats[1:] += rng.integers(0, 4, floats[1:].shape, np.uint32)
    return rng.integers(0, 1 << 20, 256, np.uint32), [np.arange(LANES), *floats[1:]][:count]


def run(text, binary, seed=0):
    """Each lane's output, and the output buffer. The `scalars` comment gives the arguments."""
    source, vectors = inputs(text, seed)
    memory, out, scalars = GlobalMemory(), np.full(256, 77, np.uint32), []
    for word in re.search(r"; scalars:(.*)", text)[1].split():
        buffer = {"IN": source, "OUT": out}.get(word)
        scalars += [int(word, 0)] if buffer is None else buffer_resource(memory, buffer)
    code, options = read_code_object(binary), {"attributes": ATTRIBUTES, "max_steps": 3000}
    outputs = run_shader(code, kernel_of(text), LANES, scalars, vectors, memory=memory, **options)
    return outputs, out.tolist()
