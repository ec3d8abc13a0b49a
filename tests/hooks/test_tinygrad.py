"""The hook, against the real tinygrad on its null device, which compiles and runs nothing."""

import ctypes
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest

# tinygrad reads these as it is imported, and does not look for LLVM 22 by itself.
os.environ["CACHEDB"] = str(Path((_folder := tempfile.TemporaryDirectory()).name) / "cache.db")
for library in Path("/usr/lib").glob("*/libLLVM.so.22*"):
    os.environ.setdefault("LLVM_PATH", str(library))
pytest.importorskip("tinygrad")

from tinygrad import Context, Device, Tensor, codegen, dtypes
from tinygrad.runtime.autogen.amdgpu_kd import llvm_amdhsa_kernel_descriptor_t as Descriptor
from tinygrad.runtime.support.compiler_llvm import AMDLLVMCompiler, LLVMCompiler
from tinygrad.runtime.support.elf import elf_loader

import waveproof
from waveproof.specs.objects.reader import read_code_object
from waveproof.tinygrad import install


@pytest.fixture(params=["gfx942", "gfx1100"])
def chip(request):
    with Context(DEV=f"NULL:AMDLLVM:{request.param}", PARALLEL=2):
        assert Device["NULL"].renderer.target.arch == request.param
        yield request.param


def programs(*tensors):
    """What tinygrad compiles for them, which are several kernels at once if they are several."""
    codegen.to_program_cache.clear()
    Tensor.realize(*tensors)
    return list(codegen.to_program_cache.values())


def two_kernels(n):
    return Tensor.empty(n).exp() + 1, Tensor.empty(n, 2).sum(1)


def is_ours(program):
    return b".waveproof.witness" in program.src[-1].arg


def test_neither_a_cache_nor_a_worker_passes_the_hook_by(chip):
    Tensor.realize(*two_kernels(48))
    for settings in ({}, {"compile": True}, {"compile": True}, {"verify": True}):
        with install(**settings) as hook:
            Tensor.realize(*two_kernels(48))
            kept = list(codegen.to_program_cache.values())
        assert [verdict.status for verdict in hook.verdicts] == ["proved"] * 2
        assert list(map(is_ours, kept)) == ["compile" in settings] * 2
    assert not any(map(is_ours, codegen.to_program_cache.values()))


def test_our_product_is_proved_and_right_and_tinygrad_loads_it(chip):
    a, b = (Tensor.empty(32, 32, dtype=dtypes.half) for _ in range(2))
    with install(compile=True) as hook:
        (program,) = programs(a.matmul(b, dtype=dtypes.float))
    assert [verdict.status for verdict in hook.verdicts] == ["proved"]
    binary = program.src[-1].arg
    code = read_code_object(binary, None)
    ((name, kernel),) = code.kernels.items()

    image, sections, relocations = elf_loader(binary)
    start = next(section.header.sh_addr for section in sections if section.name == ".rodata")
    descriptor = Descriptor.from_buffer_copy(image[start : start + ctypes.sizeof(Descriptor)])
    entry = start + descriptor.kernel_code_entry_byte_offset
    assert relocations == [] and descriptor.kernarg_size == 24 and entry == kernel.entry
    assert image[entry : entry + 256] == code.image[entry : entry + 256]

    left, right = np.random.default_rng(0).integers(-4, 5, (2, 32, 32)).astype(np.float16)
    out, groups, items = np.zeros((32, 32), np.float32), *program.arg.launch_dims({})
    waveproof.run(binary, name, np.multiply(groups, items), items, [out, left, right])
    assert np.array_equal(out, left @ right)


def test_a_miscompile_is_refuted(chip, monkeypatch):
    theirs = LLVMCompiler.compile
    monkeypatch.setattr(
        LLVMCompiler, "compile", lambda self, text: theirs(self, text.replace("77", "78"))
    )
    with install(verify=True), pytest.raises(waveproof.VerificationError):
        programs(Tensor.empty(64, dtype=dtypes.int) + 77)


def test_remove_restores_everything():
    before = dict(vars(AMDLLVMCompiler))
    install(compile=True).remove()
    assert dict(vars(AMDLLVMCompiler)) == before
