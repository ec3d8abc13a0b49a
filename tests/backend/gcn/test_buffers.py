"""Buffer resources, loads into LDS and the chip's float atomics, against values worked out here."""

import re

import numpy as np
import pytest

import waveproof
from support import mutants, tool
from support.backend_kernels import ITEMS, compile_and_compare, inputs, kernel, mnemonics, outputs
from waveproof.specs.assumptions import assumption

CHIPS = ("gfx900", "gfx942", "gfx1030", "gfx1100")
RAW, STRUCTURED = 0x31027000, 0x11027000
RESOURCE = "ptr addrspace(8)"
X = inputs()


def resource(name, pointer, records, stride=0, flags=RAW, space=8):
    parts = f"ptr addrspace(1) {pointer}, i16 {stride}, i64 {records}, i32 {flags}"
    return f"{name} = call ptr addrspace({space}) @llvm.amdgcn.make.buffer.rsrc({parts})\n"


def stored(value):
    return f"store i32 {value}, ptr addrspace(1) %dst\nret void"


def own_or_zero(indices, limit):
    return np.where(indices < limit, X[np.minimum(indices, 4095)], 0)


T = np.arange(ITEMS)
KERNELS = {
    "each word has its own range check": (
        resource("%r", "%in", 200)
        + f"""%at = shl i32 %t, 2
        %v = call <4 x i32> @llvm.amdgcn.raw.ptr.buffer.load({RESOURCE} %r, i32 %at, i32 0, i32 0)
        %y = call i32 @llvm.vector.reduce.xor(<4 x i32> %v)\n"""
        + stored("%y"),
        np.bitwise_xor.reduce([own_or_zero(T + n, 50) for n in range(4)]),
    ),
    "structured": (
        resource("%r", "%in", 30, stride=12, flags=STRUCTURED)
        + f"""%y = call i32 @llvm.amdgcn.struct.ptr.buffer.load(
          {RESOURCE} %r, i32 %t, i32 8, i32 0, i32 0)\n"""
        + stored("%y"),
        own_or_zero(3 * T + 2, 90),
    ),
    "fat pointers": (
        resource("%from", "%in", 240, space=7)
        + resource("%r", "%out", 280)
        + f"""%to = addrspacecast {RESOURCE} %r to ptr addrspace(7)
        %p = getelementptr i32, ptr addrspace(7) %from, i32 %t
        %v = load <5 x i32>, ptr addrspace(7) %p, align 4
        %y = call i32 @llvm.vector.reduce.xor(<5 x i32> %v)
        %q = getelementptr i32, ptr addrspace(7) %to, i32 %t
        store i32 %y, ptr addrspace(7) %q
        %old = atomicrmw add ptr addrspace(7) %q, i32 1 syncscope("agent") seq_cst
        ret void""",
        np.where(T < 70, np.bitwise_xor.reduce([own_or_zero(T + n, 60) for n in range(5)]) + 1, 0),
    ),
    "a resource for each lane": (
        """%some = and i32 %t, 6
        %start = getelementptr i32, ptr addrspace(1) %in, i32 %some\n"""
        + resource("%r", "%start", 200)
        + f"""%at = shl i32 %t, 2
        %y = call i32 @llvm.amdgcn.raw.ptr.buffer.load({RESOURCE} %r, i32 %at, i32 0, i32 0)\n"""
        + stored("%y"),
        np.where(T < 50, X[T + (T & 6)], 0),
    ),
    "compare and swap": (
        resource("%r", "%out", 4 * ITEMS)
        + f"""%at = shl i32 %t, 2
        %odd = and i32 %t, 1
        %old = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.cmpswap(
          i32 %x, i32 %odd, {RESOURCE} %r, i32 %at, i32 0, i32 0)
        ret void""",
        np.where(T % 2, 0, X[T]),
    ),
}


@pytest.mark.parametrize("mcpu", CHIPS)
@pytest.mark.parametrize("name", KERNELS)
def test_ours_is_proved_and_right(name, mcpu):
    body, expected = KERNELS[name]
    assert outputs(compile_and_compare(kernel(body), mcpu)).tolist() == expected.tolist()


def from_llc(text, mcpu):
    tool("llc-22")
    return mutants.build_with_llc(text, mcpu)


def run(binary):
    out = np.zeros(ITEMS, np.uint32)
    waveproof.run(binary, "k", (ITEMS,), (ITEMS,), [X.copy(), out])
    return out.tolist()


@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("name", KERNELS)
def test_the_code_of_llc_runs_and_is_not_refuted(name, mcpu):
    body, expected = KERNELS[name]
    binary = from_llc(kernel(body), mcpu)
    assert run(binary) == expected.tolist()
    assert waveproof.validate(kernel(body), binary, budget=60).status != "refuted"


def test_a_resource_of_gfx9_on_a_later_chip_is_named():
    body = KERNELS["compare and swap"][0].replace(str(RAW), str(0x27000))
    assert run(waveproof.compile(kernel(body), mcpu="gfx942").binary)[0] == X[0]
    with pytest.raises(waveproof.Error, match="OOB_SELECT"):
        run(waveproof.compile(kernel(body), mcpu="gfx1100").binary)


LOAD = resource("%r", "%in", 4096) + "%at = add i32 %x, 16\n"
LOAD += f"%y = call i32 @llvm.amdgcn.raw.ptr.buffer.load({RESOURCE} %r, i32 %at, i32 0, i32 0)\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("i64 4096", "i64 4100"),
        (str(RAW), str(STRUCTURED)),
        ("i32 %at, i32 0", "i32 %x, i32 16"),
        (
            "raw.ptr.buffer.load(ptr addrspace(8) %r,",
            f"struct.ptr.buffer.load({RESOURCE} %r, i32 0,",
        ),
    ],
)
def test_another_resource_or_another_split_of_the_offset_is_not_proved(old, new):
    text = kernel(LOAD + stored("%y"))
    assert old in text
    for verify in (True, False):
        other = waveproof.compile(text.replace(old, new), mcpu="gfx1100", verify=verify).binary
        assert waveproof.validate(text, other, budget=60).status != "proved"


def test_a_cache_bit_that_the_ir_asks_for_must_be_there():
    text = kernel(LOAD + stored("%y"))
    plain = waveproof.compile(text, mcpu="gfx1100", verify=True).binary
    verdict = waveproof.validate(text.replace("i32 0, i32 0)", "i32 0, i32 1)"), plain)
    assert verdict.status == "unknown" and "needs glc" in verdict.findings[0].message


def test_an_offset_that_may_carry_rests_on_an_assumption():
    text = kernel(LOAD + stored("%y"))
    binary = from_llc(text, "gfx1100")
    assert "offset:16" in waveproof.disassemble(binary)
    theirs = waveproof.validate(text, binary, budget=60)
    ours = waveproof.compile(text, mcpu="gfx1100", verify=True).verdict
    assert theirs.status == ours.status == "proved"
    assert assumption("buffer-carry") in set(theirs.assumptions) - set(ours.assumptions)


TO_LDS = {
    "global": "@llvm.amdgcn.global.load.lds(ptr addrspace(1) %src, ptr addrspace(3) %row, i32 4,",
    "buffer": f"@llvm.amdgcn.raw.ptr.buffer.load.lds({RESOURCE} %r, ptr addrspace(3) %row, i32 4,"
    " i32 %at, i32 0,",
}


@pytest.mark.parametrize("how", TO_LDS)
def test_loads_into_lds(how):
    text = kernel(
        resource("%r", "%in", 4096)
        + f"""%at = shl i32 %t, 2
        %first = and i32 %t, -64
        %row = getelementptr i32, ptr addrspace(3) @cell, i32 %first
        call void {TO_LDS[how]} i32 8, i32 0)
        fence syncscope("workgroup") release
        call void @llvm.amdgcn.s.barrier()
        fence syncscope("workgroup") acquire
        %other = sub i32 {ITEMS + 1}, %t
        %p = getelementptr i32, ptr addrspace(3) @cell, i32 %other
        %y = load i32, ptr addrspace(3) %p\n"""
        + stored("%y"),
        declarations="@cell = internal addrspace(3) global [128 x i32] poison",
    )
    expected = X[ITEMS + 1 - T].tolist()
    assert outputs(compile_and_compare(text, "gfx942")).tolist() == expected
    theirs = from_llc(text, "gfx942")
    assert "lds" in waveproof.disassemble(theirs) and run(theirs) == expected
    assert waveproof.validate(text, theirs, budget=30).status == "unknown"


def float_atomic(type, value, promise="", scope='syncscope("agent")'):
    return kernel(f"""store i32 %t, ptr addrspace(1) %dst
      %a = atomicrmw fadd ptr addrspace(1) %dst, {type} {value} {scope} monotonic{promise}
      %b = atomicrmw fadd ptr addrspace(1) %dst, {type} %a {scope} monotonic{promise}
      ret void""")


COARSE = ", !amdgpu.no.fine.grained.memory !{}"


@pytest.mark.parametrize(
    ("mcpu", "text", "instruction"),
    [
        ("gfx942", float_atomic("float", "1.5"), "global_atomic_add_f32"),
        ("gfx942", float_atomic("float", "1.5", scope=""), "global_atomic_cmpswap"),
        ("gfx1100", float_atomic("float", "1.5", COARSE), "global_atomic_add_f32"),
        ("gfx1100", float_atomic("float", "1.5"), "global_atomic_cmpswap_b32"),
        ("gfx1030", float_atomic("float", "1.5", COARSE), "global_atomic_cmpswap"),
        ("gfx942", float_atomic("<2 x half>", "splat (half 1.5)"), "global_atomic_pk_add_f16"),
        ("gfx942", float_atomic("<2 x bfloat>", "splat (bfloat 1.5)"), "global_atomic_pk_add_bf16"),
        (
            "gfx1100",
            float_atomic("<2 x bfloat>", "splat (bfloat 1.5)"),
            "global_atomic_cmpswap_b32",
        ),
        ("gfx942", float_atomic("bfloat", "1.5"), "global_atomic_cmpswap"),
    ],
    ids=lambda each: each if len(each) < 40 else "",
)
def test_a_float_atomic_is_the_chips_own_where_that_is_right(mcpu, text, instruction):
    built = compile_and_compare(text, mcpu)
    assert {name for name in mnemonics(built) if "atomic" in name} == {instruction}


def test_packed_sums():
    text = float_atomic("<2 x bfloat>", "<bfloat 1.5, bfloat 256.0>").replace(
        "%t, ptr", "1065369472, ptr"
    )
    # Both halves start as 1. 257 rounds to 256, twice.
    assert set(run(waveproof.compile(text, mcpu="gfx942").binary)) == {0x4380_4060}


def test_a_float_atomic_on_memory_that_may_be_fine_grained_is_not_proved():
    text = float_atomic("float", "1.5", COARSE)
    binary = waveproof.compile(text, mcpu="gfx1100", verify=True).binary
    for promise in ("", ", !amdgpu.no.remote.memory !{}"):
        verdict = waveproof.validate(re.sub(re.escape(COARSE), promise, text), binary)
        assert verdict.status == "unknown" and "does nothing" in verdict.findings[0].message


def test_a_load_into_lds_goes_by_the_pointer_of_the_first_lane():
    text = kernel(
        f"""%row = getelementptr i32, ptr addrspace(3) @cell, i32 %t
        call void {TO_LDS["global"]} i32 0, i32 0)
        call void @llvm.amdgcn.s.waitcnt(i32 0)
        %y = load i32, ptr addrspace(3) %row\n"""
        + stored("%y"),
        declarations="@cell = internal addrspace(3) global [256 x i32] poison",
    )
    assert outputs(compile_and_compare(text, "gfx942")).tolist() == X[T].tolist()
    theirs = from_llc(text, "gfx942")
    assert run(theirs) == X[T].tolist()
    assert waveproof.validate(text, theirs, budget=30).status == "unknown"


def test_a_misaligned_access_keeps_its_one_range_check():
    body = resource("%r", "%in", 10, space=7) + (
        "%p = getelementptr i32, ptr addrspace(7) %r, i32 %t\n"
        "%y = load i32, ptr addrspace(7) %p, align 1\n"
    )
    text = kernel(body + stored("%y"), '"target-features"="-unaligned-access-mode"')
    built = compile_and_compare(text, "gfx1100")
    assert any("which nothing promises" in each for each in built.verdict.assumptions)


def test_an_atomic_sum_that_flushes_needs_the_permission_of_the_ir():
    keeping = float_atomic("float", "0x36A0000000000000", COARSE)
    flushing = keeping.replace(COARSE, COARSE + ", !amdgpu.ignore.denormal.mode !{}")
    looped, native = (waveproof.compile(t, mcpu="gfx90a", verify=True) for t in (keeping, flushing))
    assert (looped.verdict.status, native.verdict.status) == ("proved", "proved")
    assert "global_atomic_add_f32" in set(mnemonics(native)) - set(mnemonics(looped))
    verdict = waveproof.validate(keeping, native.binary)
    assert verdict.status != "proved" and "this flushes subnormals" in verdict.findings[0].message
