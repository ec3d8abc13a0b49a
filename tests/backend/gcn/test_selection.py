import subprocess

import pytest

import waveproof
from support import tool
from support.backend_kernels import TARGETS, compile_and_compare, kernel, mnemonics, tangled
from waveproof.specs.objects.reader import read_code_object

STORE = "\n  store i32 %r, ptr addrspace(1) %dst\n  ret void"
FLOATS = "%f = uitofp i32 %x to float\n%g = uitofp i32 %t to float\n"


@pytest.mark.parametrize(
    ("body", "present", "absent"),
    [
        ("%a = mul i32 %u, %u\n%r = add i32 %a, %x", "s_mul_i32", "v_mul_lo_u32"),
        (
            "%a = or i32 %u, 1\n%q = udiv i32 -7, %a\n%r = add i32 %q, %x",
            "s_mul_hi_u32",
            "v_mul_hi_u32",
        ),
        ("%a = add i32 %x, %t\n%r = add i32 %a, %u", "v_add3_u32", "v_add_nc_u32"),
        ("%r = call i32 @llvm.fshl.i32(i32 %x, i32 %u, i32 7)", "v_alignbit_b32", "v_or_b32"),
        ("%a = lshr i32 %x, 9\n%r = and i32 %a, 63", "v_bfe_u32", "v_and_b32"),
        ("%a = lshr i32 %x, 9\n%r = mul i32 %a, %t", "v_mul_u32_u24", "v_mul_lo_u32"),
        (
            FLOATS + "%n = fneg float %f\n%m = fmul float %n, %g\n%r = bitcast float %m to i32",
            "v_mul_f32",
            "v_xor_b32",
        ),
    ],
)
def test_the_better_instruction_is_chosen(body, present, absent):
    names = mnemonics(compile_and_compare(kernel(body + STORE)))
    assert present in names
    assert absent not in names


def neighbours(between):
    """Four adjacent words are added up, with `between` after the second load."""
    lines = ["%row = getelementptr [4 x i32], ptr addrspace(1) %in, i32 %t", "%s0 = add i32 %u, 0"]
    for n in range(4):
        lines += [
            f"%p{n} = getelementptr i32, ptr addrspace(1) %row, i32 {n}",
            f"%w{n} = load i32, ptr addrspace(1) %p{n}",
            f"%s{n + 1} = add i32 %s{n}, %w{n}",
            between if n == 1 else "",
        ]
    return kernel("\n".join(lines) + "\n%r = add i32 %s4, 0" + STORE)


def test_adjacent_loads_merge_unless_a_store_may_come_between():
    assert "global_load_b128" in mnemonics(compile_and_compare(neighbours("")))
    apart = mnemonics(compile_and_compare(neighbours("store i32 %x, ptr addrspace(1) %dst")))
    assert apart.count("global_load_b64") == 2


def test_a_load_after_a_store_is_not_scalar():
    body = """store i32 %x, ptr addrspace(1) %dst
%p = getelementptr i32, ptr addrspace(1) %in, i32 500
%r = load i32, ptr addrspace(1) %p"""
    assert mnemonics(compile_and_compare(kernel(body + STORE))).count("global_load_b32") == 2


TABLE = kernel(
    "%i = and i32 %x, 3\n%p = getelementptr i32, ptr addrspace(4) @table, i32 %i\n"
    "%r = load i32, ptr addrspace(4) %p" + STORE,
    declarations="@table = addrspace(4) constant [4 x i32] [i32 3, i32 1, i32 4, i32 9]",
)


@pytest.mark.parametrize("target", TARGETS)
def test_constant_data_is_found(target):
    compile_and_compare(TABLE, *target)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("text", [TABLE, tangled(3)], ids=["table", "tangled"])
def test_llvm_assembles_the_listing_to_the_same_code(target, text, tmp_path):
    mcpu, mattr = target
    built = waveproof.compile(text, mcpu=mcpu, mattr=mattr)
    options = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", f"-mattr={mattr or ''}"]
    command = [tool("llvm-mc-22"), *options, "-filetype=obj", "-o", tmp_path / "k.o"]
    subprocess.run(command, input=built.assembly.encode(), check=True)
    linked = waveproof.assemble(built.assembly, mcpu=mcpu, mattr=mattr)
    theirs, ours = (read_code_object(b) for b in ((tmp_path / "k.o").read_bytes(), linked))
    assert theirs.kernels["k"].descriptor == read_code_object(built.binary).kernels["k"].descriptor
    assert theirs.metadata == waveproof.read_metadata(built.binary)
    assert code_of(theirs) == code_of(ours)
    if text is not TABLE:  # the distance to data depends on the linker
        assert code_of(theirs) == code_of(read_code_object(built.binary))


def code_of(loaded):
    found = loaded.kernels["k"]
    return loaded.image[found.entry : found.entry + found.size]


def test_each_part_of_a_wide_flat_access_has_its_own_address():
    body = """%slot = alloca [8 x i32], addrspace(5)
%private = addrspacecast ptr addrspace(5) %slot to ptr
%row = getelementptr [8 x i32], ptr addrspace(1) %in, i32 %t
%far = getelementptr i32, ptr addrspace(1) %row, i32 1024
%global = addrspacecast ptr addrspace(1) %far to ptr
%odd = trunc i32 %x to i1
%p = select i1 %odd, ptr %private, ptr %global
%v = insertelement <8 x i32> splat (i32 3), i32 %x, i32 6
store volatile <8 x i32> %v, ptr %p, align 4
%w = load volatile <8 x i32>, ptr %p, align 4
%r = extractelement <8 x i32> %w, i32 6"""
    assert mnemonics(compile_and_compare(kernel(body + STORE))).count("flat_load_b128") == 2


def test_negating_a_negated_absolute_value_gives_the_absolute_value():
    body = """%set = or i32 %x, -2147483648
%clear = xor i32 %set, -2147483648
%f = bitcast i32 %clear to float
%c = fcmp ogt float %f, 0.0
%r = select i1 %c, i32 1, i32 2"""
    compile_and_compare(kernel(body + STORE))


def test_a_word_of_many_separate_bits_is_proved():
    body = """
  %v = load <32 x i32>, ptr addrspace(1) %src, align 4
  %w = load <32 x i32>, ptr addrspace(1) %in
  %less = icmp ult <32 x i32> %v, %w
  %odd = trunc <32 x i32> %v to <32 x i1>
  %both = or <32 x i1> %less, %odd
  %turned = call <32 x i1> @llvm.vector.reverse(<32 x i1> %both)
  %r = bitcast <32 x i1> %turned to i32
  store i32 %r, ptr addrspace(1) %dst
  ret void"""
    compile_and_compare(kernel(body))


def test_the_exponent_of_a_half_is_proved():
    body = """
  %bits = trunc i32 %x to i16
  %finite = and i16 %bits, 16383
  %h = bitcast i16 %finite to half
  %parts = call { half, i32 } @llvm.frexp.f16.i32(half %h)
  %r = extractvalue { half, i32 } %parts, 1
  store i32 %r, ptr addrspace(1) %dst
  ret void"""
    compile_and_compare(kernel(body))
