"""LLVM's own expansions of conversions and divisions."""

import numpy as np
import pytest

import waveproof
from support.foreign import edited, kernel, llc, search_object, stores
from waveproof.specs.lemmas.floats import MODES
from waveproof.specs.llvm.lower.foreign.approximations import exponential, logarithm
from waveproof.specs.llvm.lower.foreign.rewritings import offered
from waveproof.specs.llvm.prepare import prepare
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import postorder
from waveproof.specs.terms.evaluate import Program
from waveproof.verify.check.unaided.goal import Goal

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
        ("half", "sitofp i16 %a to half", "uitofp i16 %a to half"),
        ("i8", "fptoui float %a to i8", "fptoui float %b to i8"),
        ("i16", "fptoui half %a to i16", "fptosi half %a to i16"),
        ("i64", "fptosi half %a to i64", "fptosi half %b to i64"),
        ("half", "fdiv half %a, %b", "fdiv half %b, %a"),
        ("i64", "udiv i64 %a, 1000", "udiv i64 %a, 1001"),
        ("i64", "srem i64 %a, 1000", "urem i64 %a, 1000"),
    ],
)
def test_an_expansion(result, instruction, other, mcpu):
    binary = llc(ir := function(result, instruction), mcpu)
    assert waveproof.validate(ir, binary).status == "proved"
    assert status(function(result, other), binary) == "unknown"


@pytest.mark.parametrize("attributes", ["", FLUSHING], ids=["keeping", "flushing"])
@pytest.mark.parametrize(
    ("kind", "name", "flag"),
    [
        ("float", "sqrt", ""),
        ("half", "log10", ""),
        *(("float", name, "afn") for name in ("exp", "exp10", "log", "log10")),
        ("half", "exp10", "afn"),
    ],
)
def test_an_intrinsic(kind, name, flag, attributes):
    ir = function(kind, f"call {kind} @llvm.{name}({kind} %a)", attributes)
    binary = llc(flagged := ir.replace("call", f"call {flag}"))
    assert status(flagged, binary) == "proved"
    assert status(ir if flag else ir.replace(name, "exp2"), binary) == "unknown"


@pytest.mark.parametrize("fp", MODES[:2], ids=["keeping", "flushing"])
@pytest.mark.parametrize(
    ("form", "name", "exact", "operands"),
    [
        (exponential, "exp", np.exp, np.linspace(-95, 88, 999)),
        (exponential, "exp10", lambda x: 10**x, np.linspace(-41, 38, 999)),
        (logarithm, "log", np.log, np.geomspace(1e-44, 1e38, 999)),
        (logarithm, "log10", np.log10, np.geomspace(1e-44, 1e38, 999)),
    ],
    ids=["exp", "exp10", "log", "log10"],
)
def test_an_approximation_is_close(form, name, exact, operands, fp):
    x, singles = T.var("x", 32), operands.astype(np.float32)
    [bits] = Program([form(name, fp, x)])({x: singles.view(np.uint32).astype(np.uint64)})
    found, wanted = bits.astype(np.uint32).view(np.float32), exact(singles.astype(float))
    counts = np.minimum(abs(singles), abs(wanted)) > 2e-38 * fp.flush_f32
    assert found[counts] == pytest.approx(wanted[counts], rel=2e-4, abs=0)


@pytest.mark.parametrize("op", ["fptosi", "fptoui"])
@pytest.mark.parametrize("width", [1, 8, 16, 64])
def test_both_forms_of_a_conversion_agree_on_each_half_that_fits(op, width):
    ir = kernel(f"""%h = load half, ptr addrspace(1) %src
      %r = {op} half %h to i{width}
      %long = {op[4].replace("u", "z")}ext i{width} %r to i128
      store i128 %long, ptr addrspace(1) %dst""")
    load, *_, store = Goal(prepare(ir, (), "", "k")[0], "k", None).kernel.statements[-2:]
    (test,) = filter(offered, postorder([store.value]))
    second = T.extract(T.substitute(store.value, {test: T.TRUE}), 0, 64)
    halves = np.arange(1 << 16, dtype=np.uint64)
    halves = halves[np.isfinite(halves.astype(np.uint16).view(np.float16))]
    numbers = np.trunc(halves.astype(np.uint16).view(np.float16).astype(float))
    least = -(2 ** (width - 1)) if op == "fptosi" else 0
    fits = (numbers >= least) & (numbers < least + 2.0**width)
    [found] = Program([second])({load.result: halves})
    assert (found.astype(np.int64)[fits] == numbers[fits]).all()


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
    "switched twice": (r"s_denorm_mode 15", r"\g<0>\n\g<0>\ns_denorm_mode 12"),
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


def test_the_sign_of_a_widened_nan_is_not_known():
    ir = function("i32", "add i32 0, -2147483648").replace("i32 %a, i32 %b", "half %a")
    steps = r"v_cvt_f32_f16 v1, v0.l\nv_cvt_f32_f16_e64 v0, -v0.l\nv_xor_b32 v0, v0, v1"
    assert status(ir, llc(ir)) == "proved"
    assert status(ir, edited(ir, r"v_bfrev_b32.*", steps)) == "unknown"


def test_only_four_bits_of_a_mask_of_rows_or_banks_count():
    ir = stores(
        "%r = call i32 @llvm.amdgcn.update.dpp.i32(i32 %t, i32 %x, i32 1, i32 63, i32 19, i1 1)"
    )
    assert waveproof.compile(ir, mcpu="gfx1100", verify=True).verdict.status == "proved"
    assert status(ir, llc(ir)) == "proved"
    assert search_object(ir, llc(ir.replace("19", "15"))).status == "unknown"
