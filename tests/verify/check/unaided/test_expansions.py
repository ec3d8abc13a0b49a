"""LLVM's own expansions of conversions and divisions."""

import pytest

import waveproof
from support.foreign import edited, llc, search_object

FLUSHING = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'


def function(result, instruction, attributes=""):
    kind = instruction.split()[1]
    return f"""define {result} @f({kind} %a, {kind} %b) {attributes} {{
      %r = {instruction}
      ret {result} %r
    }}"""


def status(ir, binary):
    return waveproof.validate(ir, binary, budget=20).status


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx942", "gfx1100"])
@pytest.mark.parametrize(
    ("result", "instruction", "other"),
    [
        ("float", "uitofp i64 %a to float", "sitofp i64 %a to float"),
        ("float", "sitofp i64 %a to float", "uitofp i64 %a to float"),
        ("i64", "fptoui float %a to i64", "fptosi float %a to i64"),
        ("i64", "fptosi float %a to i64", "fptosi float %b to i64"),
        ("i64", "fptosi double %a to i64", "fptoui double %a to i64"),
        ("half", "fdiv half %a, %b", "fdiv half %b, %a"),
        ("i64", "udiv i64 %a, 1000", "udiv i64 %a, 1001"),
        ("i64", "srem i64 %a, 1235195", "urem i64 %a, 1235195"),
    ],
)
def test_an_expansion(result, instruction, other, mcpu):
    binary = llc(ir := function(result, instruction), mcpu)
    assert waveproof.validate(ir, binary).status == "proved"
    assert status(function(result, other), binary) == "unknown"


def test_a_conversion_that_saturates_is_not_the_plain_one():
    plain = function("i64", "fptosi float %a to i64")
    call = "call i64 @llvm.fptosi.sat.i64.f32(float %a)"
    assert status(plain.replace("fptosi float %a to i64", call), llc(plain)) == "unknown"


DIVISION = function("float", "fdiv float %a, %b", FLUSHING)


@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1100"])
def test_a_division_may_keep_subnormals_for_some_steps(mcpu):
    assert status(DIVISION, llc(DIVISION, mcpu)) == "proved"


SWITCHES = {
    "never switched": (r"s_denorm_mode 15((.*\n)*?.*)s_denorm_mode 12", r"\1"),
    "never switched back": (r"s_denorm_mode 12", ""),
    "switched back early": (r"(.*v_fma_f32.*\n)(.*s_denorm_mode 12\n)", r"\2\1"),
    "switched back late": (r"(.*s_denorm_mode 12\n)((.*\n)*?.*v_div_fixup.*\n)", r"\2\1"),
    "doubles left flushed": (r"s_denorm_mode 12", "s_denorm_mode 0"),
    "only inputs kept": (r"s_denorm_mode 15", "s_denorm_mode 13"),
    "a way round the switch back": (
        r"s_denorm_mode 12",
        r"s_cbranch_scc1 .Lover\n\g<0>\n.Lover:",
    ),
}


@pytest.mark.parametrize("fault", SWITCHES)
def test_a_faulty_switch_of_the_mode(fault):
    assert status(DIVISION, edited(DIVISION, *SWITCHES[fault])) == "unknown"


def test_only_the_uniform_half_of_a_word_survives_a_read_of_the_first_lane():
    ir = """define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
      %h = load i16, ptr addrspace(1) %in
      %w = zext i16 %h to i32
      %r = mul i32 %w, 77
      store i32 %r, ptr addrspace(1) %out
      ret void
    }"""
    load = r"global_load_\w+ v\d+(,.*)(\n.*)*?\n.*global_store_b32 (v\d+), v\d+(.*)"
    steps = r"""global_load_d16_b16 v5\1
      s_waitcnt vmcnt(0)
      v_readfirstlane_b32 s8, v5
      s_and_b32 s8, s8, {}
      s_mul_i32 s8, s8, 77
      v_mov_b32 v5, s8
      global_store_b32 \3, v5\4"""
    statuses = [
        search_object(ir, edited(ir, load, steps.format(m))).status for m in (0xFFFF, 0x1FFFF)
    ]
    assert statuses == ["proved", "unknown"]
