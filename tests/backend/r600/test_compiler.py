import re

import numpy as np
import pytest

import waveproof
from support import backend_kernels
from support.r600_kernels import (
    BUSY,
    CASES,
    CHIPS,
    ITEMS,
    compile_and_compare,
    for_r600,
    kernel,
    outputs,
    proved,
)
from waveproof.backend.r600 import structure
from waveproof.specs.r600 import chips
from waveproof.specs.r600.encoding.objects import read_object
from waveproof.specs.r600.opcodes import ATOMICS
from waveproof.verify.sim.r600 import run

STORE = "\n  store i32 %r, ptr addrspace(1) %dst\n  ret void"


@pytest.mark.parametrize("mcpu", chips.CHIPS)
def test_every_chip_runs_a_kernel_with_every_kind_of_memory(mcpu):
    compile_and_compare(BUSY, mcpu)


@pytest.mark.parametrize("mcpu", CHIPS)
@pytest.mark.parametrize("case", sorted(CASES.glob("*.ll")), ids=lambda path: path.stem)
def test_what_llc_gets_wrong_is_legal_and_proved(case, mcpu):
    proved(case.read_text(), mcpu)


@pytest.mark.parametrize("seed", range(24))
def test_any_control_flow_is_right_and_proved(seed):
    compile_and_compare(for_r600(backend_kernels.tangled(seed, 3 + seed % 5)), CHIPS[seed % 2])


@pytest.mark.parametrize("seed", range(6))
def test_guards_take_over_where_nesting_is_too_deep(seed, monkeypatch):
    monkeypatch.setattr(structure, "_MAX_NESTING", 1)
    compile_and_compare(for_r600(backend_kernels.tangled(seed, 4)), CHIPS[seed % 2])


@pytest.mark.parametrize("mcpu", CHIPS)
def test_lanes_leave_two_loops_at_once_and_phis_change_places(mcpu):
    body = """
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i1, %latch ]
  %p = phi i32 [ %x, %entry ], [ %q, %latch ]
  %q = phi i32 [ %u, %entry ], [ %p, %latch ]
  br label %inner
inner:
  %j = phi i32 [ %p, %outer ], [ %j1, %stay ]
  %j1 = lshr i32 %j, 5
  %low = and i32 %j, 15
  %hit = icmp eq i32 %low, %i
  br i1 %hit, label %end, label %stay
stay:
  %gone = icmp eq i32 %j1, 0
  br i1 %gone, label %latch, label %inner
latch:
  %i1 = add i32 %i, 1
  %more = icmp ult i32 %i1, 4
  br i1 %more, label %outer, label %end
end:
  %r = phi i32 [ %j, %inner ], [ %q, %latch ]"""
    compile_and_compare(kernel(body + STORE), mcpu)


@pytest.mark.parametrize("space", [1, 3, 5])
@pytest.mark.parametrize(
    ("bits", "align"), [(8, 1), (16, 2), (16, 1), (24, 4), (32, 2), (64, 4), (64, 8), (128, 16)]
)
def test_an_access_of_any_size_and_alignment(bits, align, space):
    start = {
        1: "%area = getelementptr [8 x i32], ptr addrspace(1) %out, i32 %t",
        3: "%area = getelementptr [8 x i32], ptr addrspace(3) @shared, i32 %t",
        5: "%area = alloca [8 x i32], align 16, addrspace(5)",
    }
    pointer, offsets = f"ptr addrspace({space})", (15 if bits < 128 else 16) & -align
    body = f"""
  {start[space]}
  %from = getelementptr [8 x i32], ptr addrspace(1) %in, i32 %t
  %old = load i256, ptr addrspace(1) %from, align 4
  store i256 %old, {pointer} %area, align 16
  %a = and i32 %x, {offsets}
  %shifted = lshr i32 %x, 8
  %b = and i32 %shifted, {offsets}
  %p = getelementptr i8, {pointer} %area, i32 %a
  %q = getelementptr i8, {pointer} %area, i32 %b
  %v = load i{bits}, {pointer} %p, align {align}
  %w = xor i{bits} %v, -1
  store i{bits} %w, {pointer} %q, align {align}
  %new = load i256, {pointer} %area, align 16
  %to = getelementptr [8 x i32], ptr addrspace(1) %out, i32 %t
  store i256 %new, ptr addrspace(1) %to, align 16
  ret void"""
    shared = "@shared = internal addrspace(3) global [640 x i32] undef, align 16"
    compile_and_compare(kernel(body, shared), CHIPS[bits // 8 % 2])


@pytest.mark.parametrize("mcpu", CHIPS)
@pytest.mark.parametrize("space", [1, 3])
def test_atomics_return_the_old_value(mcpu, space):
    pointer = "ptr addrspace(1) %dst" if space == 1 else "ptr addrspace(3) %own"
    lines = ["  %own = getelementptr i32, ptr addrspace(3) @shared, i32 %t"]
    lines.append(f"  store i32 %u, {pointer}\n  %v0 = add i32 %x, 0")
    operations = [name for name in ATOMICS if name != "cmpxchg"]
    for n, operation in enumerate(operations):
        lines.append(f"  %o{n} = atomicrmw {operation} {pointer}, i32 %v{n} monotonic")
        lines.append(f"  %m{n} = mul i32 %v{n}, 33\n  %v{n + 1} = add i32 %m{n}, %o{n}")
    lines.append(f"""
  %now = load volatile i32, {pointer}
  %odd = and i32 %t, 1
  %guess = add i32 %now, %odd
  %pair = cmpxchg {pointer}, i32 %guess, i32 %v12 monotonic monotonic
  %was = extractvalue {{ i32, i1 }} %pair, 0
  %is = load volatile i32, {pointer}
  %r = sub i32 %is, %was""")
    shared = "@shared = internal addrspace(3) global [80 x i32] undef, align 4"
    built = compile_and_compare(kernel("\n".join(lines) + STORE, shared), mcpu)
    assert any("results of atomics" in each for each in built.verdict.assumptions) == (space == 1)


@pytest.mark.parametrize("mcpu", CHIPS)
@pytest.mark.parametrize(
    "operation",
    [
        "%w = udiv i64 %l, %k\n %r = trunc i64 %w to i32",
        "%w = mul i64 %l, %l\n %h = ashr i64 %w, 37\n %r = trunc i64 %h to i32",
        "%r = srem i32 %x, %u",
        "%g = call float @llvm.ldexp.f32.i32(float %f, i32 %e)\n %r = bitcast float %g to i32",
        "%c = call i1 @llvm.is.fpclass.f32(float %f, i32 264)\n %r = select i1 %c, i32 %u, i32 %x",
        "%h = fptrunc float %f to half\n %g = fpext half %h to float\n%r = bitcast float %g to i32",
        "%r = call i32 @llvm.fptosi.sat.i32.f32(float %f)",
        "%c = fcmp ule float %f, 0.0\n %r = select i1 %c, i32 %u, i32 %x",
    ],
)
def test_what_the_chip_has_no_instruction_for(operation, mcpu):
    body = f"""
  %l = load i64, ptr addrspace(1) %src, align 4
  %k = zext i32 %u to i64
  %f = sitofp i32 %x to float
  %e = ashr i32 %x, 23
  {operation}"""
    compile_and_compare(kernel(body + STORE), mcpu)


def test_division_is_approximate_and_the_verdict_says_so():
    body = "%f = uitofp i32 %t to float\n %q = fdiv float %f, 3.0\n %r = bitcast float %q to i32"
    built = proved(kernel(body + STORE), "cypress")
    found = np.array(outputs(built.binary)[:ITEMS], np.uint32).view(np.float32)
    assert np.allclose(found, np.arange(ITEMS) / 3, rtol=2**-22, atol=0)
    said = " ".join(built.verdict.assumptions)
    assert "not correctly rounded" in said
    assert "subnormals are flushed" in said


@pytest.mark.parametrize("mcpu", CHIPS)
def test_arguments_beyond_two_windows_of_constants(mcpu):
    count = 400
    lines = [f"%s{n + 1} = xor i32 %s{n}, %a{n * 131 % count}" for n in range(count)]
    parameters = "".join(f", i32 %a{n}" for n in range(count))
    text = for_r600(
        f"define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %s0{parameters}) {{\n"
        + "\n".join(lines)
        + f"\nstore i32 %s{count}, ptr addrspace(1) %out\nret void\n}}"
    )
    words, out = backend_kernels.inputs()[: count + 1], np.zeros(1, np.uint32)
    waveproof.run(proved(text, mcpu).binary, "k", (1,), (1,), [out, *words])
    assert out[0] == np.bitwise_xor.reduce(words)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%d = uitofp i32 %x to double\n %r = fptoui double %d to i32", "double precision"),
        ("%h = uitofp i32 %x to half\n %g = fmul half %h, %h\n %r = fptoui half %g to i32", "half"),
        ("%w = atomicrmw add ptr addrspace(1) %in, i64 1 monotonic\n %r = add i32 %x, 1", "64-bit"),
        ("%p = inttoptr i32 %x to ptr\n %r = load i32, ptr %p", "flat address space"),
        (
            """%a = alloca [600 x i32], addrspace(5)
            %p = getelementptr i32, ptr addrspace(5) %a, i32 %x
            %r = load volatile i32, ptr addrspace(5) %p""",
            "2400 bytes of private memory need 152 registers; the limit is 123",
        ),
    ],
)
def test_what_the_chip_lacks_is_refused(body, message):
    with pytest.raises(waveproof.Error, match=message):
        waveproof.compile(kernel(body + STORE), mcpu="cypress")


def test_a_chip_without_fma_refuses_it_and_too_many_values_are_refused():
    body = """%f = uitofp i32 %x to float
    %g = call float @llvm.fma.f32(float %f, float %f, float %f)
    %r = bitcast float %g to i32"""
    compile_and_compare(kernel(body + STORE), "cypress")
    with pytest.raises(waveproof.Error, match="juniper has no instruction for fma"):
        waveproof.compile(kernel(body + STORE), mcpu="juniper")
    with pytest.raises(waveproof.Error, match=r"needs \d+ registers; the limit is 123"):
        waveproof.compile(for_r600(backend_kernels.crowded(520, "%src")), mcpu="cypress")


def test_independent_work_fills_groups_and_is_forwarded():
    body = """
  %v = load <8 x i32>, ptr addrspace(1) %src, align 4
  %a = lshr <8 x i32> %v, splat (i32 3)
  %b = xor <8 x i32> %a, %v
  %c = add <8 x i32> %b, splat (i32 9)
  %to = getelementptr <8 x i32>, ptr addrspace(1) %out, i32 %t
  store <8 x i32> %c, ptr addrspace(1) %to, align 4
  ret void"""
    built = compile_and_compare(kernel(body), "cypress")
    counts = built.verdict.kernels["k"].counts
    assert counts["ALU groups"] <= 10
    assert counts["groups accepted"] >= 24
    assert "PV." in built.assembly
    assert "MOV" not in built.assembly


def test_the_same_input_gives_the_same_bytes_with_or_without_a_proof():
    plain = [waveproof.compile(BUSY, mcpu="cayman") for _ in range(2)]
    assert plain[0].binary == plain[1].binary
    assert plain[0].assembly == proved(BUSY, "cayman").assembly
    assert re.search(r"LOOP_START_DX10 @\d+", waveproof.disassemble(plain[0].binary))


def test_the_object_says_where_a_structure_is_passed():
    text = for_r600("""
define amdgpu_kernel void @k(ptr addrspace(1) %out, { i32, i32, i32, i32 } %s) {
  %last = extractvalue { i32, i32, i32, i32 } %s, 3
  store i32 %last, ptr addrspace(1) %out
  ret void
}""")
    binary, out = proved(text, "cypress").binary, np.zeros(1, np.uint32)
    assert b"k.arg0.buffer\0k.arg1.value\0" in binary
    waveproof.run(binary, "k", (1,), (1,), [out, np.arange(4, dtype=np.uint32).tobytes()])
    assert out[0] == 3
    with pytest.raises(waveproof.Error, match="takes 2 arguments, not 1"):
        waveproof.run(binary, "k", (1,), (1,), [out])


def test_the_simulator_stops_a_stray_access_and_an_endless_loop():
    binary = proved(BUSY, "cayman").binary
    with pytest.raises(waveproof.Error, match=r"work-item \(3, 0, 0\).*offset 12 of argument 1"):
        waveproof.run(binary, "k", (4,), (4,), [backend_kernels.inputs(), np.zeros(3, np.uint32)])
    spin = kernel(
        "br label %spin\nspin:\n store volatile i32 0, ptr addrspace(1) %dst\nbr label %spin"
    )
    args = [backend_kernels.inputs(), np.zeros(1, np.uint32)]
    with pytest.raises(waveproof.Error, match="still running after 100 steps"):
        run(read_object(proved(spin, "cayman").binary), "k", (1,), (1,), args, max_steps=100)


TABLES = """@a = internal addrspace(4) constant [4 x i32] [i32 11, i32 22, i32 33, i32 44]
@b = internal addrspace(4) constant [4 x i32] [i32 5, i32 6, i32 7, i32 8]"""
POINTERS = {
    "a table in another space": (1, "%p = addrspacecast ptr addrspace(4) @a to ptr addrspace(1)"),
    "either table": (4, "%p = select i1 %c, ptr addrspace(4) @a, ptr addrspace(4) @b"),
    "a table or null": (
        4,
        "%no = icmp eq i32 %t, 999\n%p = select i1 %no, ptr addrspace(4) null, ptr addrspace(4) @a",
    ),
    "a buffer by way of a number": (
        4,
        "%n = ptrtoint ptr addrspace(1) %in to i32\n%p = inttoptr i32 %n to ptr addrspace(4)",
    ),
    "a table by way of an array": (
        4,
        """%both = alloca [2 x ptr addrspace(4)], addrspace(5)
        %second = getelementptr ptr addrspace(4), ptr addrspace(5) %both, i32 1
        store ptr addrspace(4) @a, ptr addrspace(5) %both
        store ptr addrspace(4) @b, ptr addrspace(5) %second
        %which = zext i1 %c to i32
        %cell = getelementptr ptr addrspace(4), ptr addrspace(5) %both, i32 %which
        %p = load ptr addrspace(4), ptr addrspace(5) %cell""",
    ),
}


def through(space, pointer):
    body = f"""%c = trunc i32 %x to i1
      %i = and i32 %t, 3
      {pointer}
      %at = getelementptr i32, ptr addrspace({space}) %p, i32 %i
      %y = load i32, ptr addrspace({space}) %at
      %entry.b = getelementptr i32, ptr addrspace(4) @b, i32 %i
      %z = load i32, ptr addrspace(4) %entry.b
      %sum = add i32 %y, %z
      store i32 %sum, ptr addrspace(1) %dst
      ret void"""
    return kernel(body, TABLES)


@pytest.mark.parametrize("pointer", POINTERS)
def test_a_fetch_goes_to_the_memory_that_its_pointer_comes_from(pointer):
    compile_and_compare(through(*POINTERS[pointer]), "cypress")


MIXED = {
    "either": """%q = addrspacecast ptr addrspace(1) %in to ptr addrspace(4)
      %p = select i1 %c, ptr addrspace(4) @a, ptr addrspace(4) %q""",
    "an offset that may be an address": """%n = ptrtoint ptr addrspace(4) @a to i32
      %offset = select i1 %c, i32 %n, i32 4
      %m = ptrtoint ptr addrspace(1) %in to i32
      %words = lshr i32 %m, 2
      %bytes = mul i32 %words, 4
      %both = add i32 %bytes, %offset
      %p = inttoptr i32 %both to ptr addrspace(4)""",
}


@pytest.mark.parametrize("pointer", MIXED)
def test_a_pointer_to_a_table_or_a_buffer_is_refused(pointer):
    with pytest.raises(waveproof.Error, match="different buffers"):
        waveproof.compile(through(4, MIXED[pointer]), mcpu="cypress")
