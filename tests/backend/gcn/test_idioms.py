"""Shapes of IR that deserve one instruction get it, and are proved and run right."""

import re

import pytest

import waveproof
from support.backend_kernels import compile_and_compare, inputs, kernel, outputs
from waveproof.specs.expansions.catalog import expand
from waveproof.specs.llvm.reader import read_module

STORE = "\n  store i32 %r, ptr addrspace(1) %dst\n  ret void\n"
PAIRS = "%y = mul i32 %x, %x\n%a = bitcast i32 %x to <2 x {0}>\n%b = bitcast i32 %y to <2 x {0}>\n"
HALVES, SHORTS = PAIRS.format("half"), PAIRS.format("i16")


def proved(body, mcpu, **options):
    built = waveproof.compile(kernel(body), mcpu=mcpu, verify=True, **options)
    assert built.verdict.status == "proved", built.verdict.findings
    return built


def mnemonics(built):
    return [line.split()[0] for line in built.assembly.splitlines() if line.startswith("\tv_")]


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        (
            HALVES + "%m = fmul <2 x half> %a, <half 1.0, half 3.0>\n%s = fadd <2 x half> %m, %b\n"
            "%r = bitcast <2 x half> %s to i32",
            "v_pk_add_f16",
        ),
        (
            HALVES + "%m = fmul <2 x half> %a, <half 2.0, half 2.0>\n%s = fsub <2 x half> %b, %m\n"
            "%r = bitcast <2 x half> %s to i32",
            "v_pk_mul_f16",
        ),
        (SHORTS + "%s = sub <2 x i16> %a, %b\n%r = bitcast <2 x i16> %s to i32", "v_pk_sub_u16"),
        (
            SHORTS + "%s = shufflevector <2 x i16> %a, <2 x i16> %b, <2 x i32> <i32 1, i32 3>\n"
            "%r = bitcast <2 x i16> %s to i32",
            "v_perm_b32",
        ),
        ("%y = mul i32 %x, %x\n%r = call i32 @llvm.sadd.sat(i32 %x, i32 %y)", "v_add_(nc_)?i32"),
        ("%y = mul i32 %x, %x\n%r = call i32 @llvm.ssub.sat(i32 %x, i32 %y)", "v_sub_(nc_)?i32"),
        (
            "%y = call i32 @llvm.smax(i32 %x, i32 -5)\n%r = call i32 @llvm.smin(i32 %y, i32 9)",
            "v_med3_i32",
        ),
    ],
)
def test_one_instruction_serves(body, wanted, mcpu):
    names = " ".join(mnemonics(proved(body + STORE, mcpu)))
    assert re.search(wanted, names) and "v_lshrrev" not in names and "v_cndmask" not in names


def test_the_high_half_is_read_in_place():
    body = """
  %top = lshr i32 %x, 16
  %short = trunc i32 %top to i16
  %h = bitcast i16 %short to half
  %f = fpext half %h to float
  %r = bitcast float %f to i32
  %far = getelementptr i32, ptr addrspace(1) %dst, i32 64
  store i16 %short, ptr addrspace(1) %far"""
    for mcpu in ("gfx900", "gfx1030", "gfx1100"):
        built = proved(body + STORE, mcpu)
        assert "d16_hi" in built.assembly and "v_lshrrev" not in built.assembly


def unrolled(step):
    loads = "".join(
        f"""
  %i{n} = or disjoint i32 %i, {n}
  %index{n} = add i32 %i{n}, %row
  %at{n} = getelementptr i32, ptr addrspace(1) %src, i32 %index{n}
  %v{n} = load i32, ptr addrspace(1) %at{n}
  %s{n + 1} = add i32 %s{n}, %v{n}"""
        for n in range(4)
    )
    return f"""
  %row = and i32 %x, 8
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %s0 = phi i32 [ 0, %entry ], [ %s4, %loop ]{loads}
  %next = add i32 %i, {step}
  %again = icmp ult i32 %next, 12
  br i1 %again, label %loop, label %done
done:
  %r = add i32 %s4, 0{STORE}"""


def test_the_loads_of_an_unrolled_loop_are_one():
    built, words = proved(unrolled(4), "gfx1100"), inputs()
    assert "global_load_b128" in built.assembly
    expected = [int(words[t + (int(words[t]) & 8) :][:12].sum(dtype="uint32")) for t in range(4)]
    assert outputs(built)[:4].tolist() == expected


def test_a_false_claim_of_alignment_changes_nothing():
    (subject,) = read_module(kernel(unrolled(4))).kernels
    assert expand(subject, "aligned-phis:1.0.2") is not subject
    for claims in ("1.0.3", "1.1.1", "1.0.2,1.1.1"):
        assert expand(subject, f"aligned-phis:{claims}") is subject


def test_scalar_phis_that_would_spill_become_vectors():
    count = 110
    phis = "".join(f"%p{n} = phi i32 [ {n}, %entry ], [ %q{n}, %loop ]\n" for n in range(count))
    steps = "".join(
        f"%q{n} = mul i32 %p{n}, %u\n%s{n + 1} = xor i32 %s{n}, %q{n}\n" for n in range(count)
    )
    body = f"""br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %s0 = phi i32 [ %x, %entry ], [ %s{count}, %loop ]
  {phis}{steps}
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, 2
  br i1 %again, label %loop, label %done
done:
  %r = add i32 %s{count}, 0{STORE}"""
    chosen, default = (
        proved(body, "gfx1100", disable_passes=off) for off in ((), ["choose-banks"])
    )
    assert "v_writelane" in default.assembly and "v_writelane" not in chosen.assembly
    assert outputs(chosen).tolist() == outputs(default).tolist()


@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1100"])
@pytest.mark.parametrize(("type", "extend"), [("i8", "sext"), ("i16", "zext"), ("i16", "sext")])
def test_short_loads_that_are_neighbours_become_one(type, extend, mcpu):
    body = "%s0 = add i32 %u, 0\n%base = getelementptr [9 x i32], ptr addrspace(1) %in, i32 %t\n"
    for n in range(9):
        body += f"""%p{n} = getelementptr {type}, ptr addrspace(1) %base, i32 {n + 1}
          %v{n} = load {type}, ptr addrspace(1) %p{n}
          %w{n} = {extend} {type} %v{n} to i32
          %m{n} = mul i32 %s{n}, 31
          %s{n + 1} = xor i32 %m{n}, %w{n}\n"""
    built = compile_and_compare(kernel(body + STORE.replace("%r", "%s9")), mcpu)
    assert built.assembly.count("global_load") == 2


@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1030", "gfx1201"])
@pytest.mark.parametrize("op", ["fmul", "fadd"])
def test_halves_are_read_without_a_conversion(op, mcpu):
    body = f"""%finite = and i32 %x, {0x7BFF7BFF}
      %pair = bitcast i32 %finite to <2 x half>
      %wide = fpext <2 x half> %pair to <2 x float>
      %a = extractelement <2 x float> %wide, i32 0
      %b = extractelement <2 x float> %wide, i32 1
      %f = {op} float %a, %b
      %r = bitcast float %f to i32"""
    names = mnemonics(compile_and_compare(kernel(body + STORE), mcpu))
    assert "v_fma_mix_f32" in names and not any("cvt" in name for name in names)


def test_bfloats_that_are_neighbours_are_widened_in_place():
    body = "%s0 = add i32 %u, 0\n"
    for n in range(4):
        body += f"""%p{n} = getelementptr bfloat, ptr addrspace(1) %src, i32 {n + 2}
          %v{n} = load i16, ptr addrspace(1) %p{n}
          %w{n} = zext i16 %v{n} to i32
          %f{n} = shl i32 %w{n}, 16
          %m{n} = mul i32 %s{n}, 31
          %s{n + 1} = or i32 %m{n}, %f{n}\n"""
    built = compile_and_compare(kernel(body + STORE.replace("%r", "%s4")))
    assert "global_load_u16" not in built.assembly and "v_bfe" not in built.assembly


@pytest.mark.parametrize(("mcpu", "is_wide"), [("gfx942", True), ("gfx90a", False)])
def test_a_pair_of_vgprs_is_filled_by_one_move(mcpu, is_wide):
    body = "%far = getelementptr i64, ptr addrspace(1) %out, i32 %t\n"
    built = proved(body + "store i64 7, ptr addrspace(1) %far\nret void", mcpu)
    assert ("v_mov_b64" in built.assembly) == is_wide
