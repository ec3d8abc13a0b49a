"""What `contract`, Triton and `maxnum` leave to another compiler, and what they do not."""

import pytest

import waveproof
from support.foreign import llc, search, stores
from waveproof.specs.assumptions import assumption
from waveproof.triton._ir import as_compiled

LOADS = """%four = load <4 x float>, ptr addrspace(1) %src, align 4
  %a = extractelement <4 x float> %four, i32 0
  %b = extractelement <4 x float> %four, i32 1
  %c = extractelement <4 x float> %four, i32 2
  %d = extractelement <4 x float> %four, i32 3
"""
BY_TRITON = """
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, producer: "triton")
!1 = !DIFile(filename: "k.py", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
"""


def floats(*lines):
    return stores(LOADS + "\n".join(lines) + "\n%r = bitcast float %f to i32")


def fma(result, *operands):
    return f"%{result} = call float @llvm.fma.f32({', '.join(f'float %{x}' for x in operands)})"


def two_products(first="contract", second="contract", total="contract"):
    products = f"%p = fmul {first} float %a, %b", f"%q = fmul {second} float %c, %d"
    return floats(*products, f"%f = fsub {total} float %p, %q")


FIRST = floats("%q = fmul float %c, %d", "%n = fneg float %q", fma("f", "a", "b", "n"))
SECOND = floats("%p = fmul float %a, %b", "%n = fneg float %c", fma("f", "n", "d", "p"))
NEITHER = two_products("", "", "")


@pytest.mark.parametrize(
    ("flags", "allowed"),
    [
        ({}, [FIRST, SECOND, NEITHER]),
        ({"first": ""}, [SECOND, NEITHER]),
        ({"second": ""}, [FIRST, NEITHER]),
        ({"total": ""}, [NEITHER]),
    ],
)
def test_a_product_is_fused_only_if_it_and_the_sum_allow_it(flags, allowed):
    ir = two_products(**flags)
    proved = [code for code in (FIRST, SECOND, NEITHER) if search(ir, code).status == "proved"]
    assert proved == allowed


def test_a_sum_has_one_result():
    product = "%p = fmul contract float %a, %b"
    ir = floats(product, "%s = fadd contract float %p, %c", "%f = fdiv float %s, %s")
    both = fma("s", "a", "b", "c"), "%p = fmul float %a, %b", "%u = fadd float %p, %c"
    assert search(ir, floats(*both, "%f = fdiv float %s, %u")).status != "proved"


def test_a_twin_without_the_flag_is_not_fused():
    sums = "%p = fmul contract float %a, %b", "%s = fadd contract float %p, %c"
    ir = floats(*sums, "%u = fadd float %p, %c", "%f = fmul float %s, %u")
    assert search(ir, floats(fma("s", "a", "b", "c"), "%f = fmul float %s, %s")).status != "proved"


def test_triton_is_taken_to_fuse_unless_it_is_known_not_to():
    ir, fuses = NEITHER + BY_TRITON, assumption("triton-fuses")
    verdicts = [waveproof.validate(ir, llc(code)) for code in (FIRST, NEITHER)]
    assert [(v.status, fuses in v.assumptions) for v in verdicts] == [("proved", 1), ("proved", 0)]
    assert waveproof.validate(as_compiled(ir, False), llc(FIRST)).status == "refuted"
    assert fuses not in waveproof.validate(as_compiled(ir, True), llc(FIRST)).assumptions
    assert "fma" not in waveproof.compile(ir, mcpu="gfx1100").assembly


def nest(name, *pairs, flags=""):
    call = f"call {flags} float @llvm.{name}.f32"
    return floats(*(f"%{z} = {call}(float %{x}, float %{y})" for x, y, z in pairs))


TREE, CHAIN = ("abp", "cdq", "pqf"), ("abp", "pcq", "qdf")


def test_a_nest_of_maxnum_may_be_regrouped_and_left_unquieted():
    verdict = search(nest("maxnum", *TREE), nest("maxnum", *CHAIN, flags="nnan"))
    assert (verdict.status, assumption("quiet-extremes") in verdict.assumptions) == ("proved", 1)
    quieted = search(nest("maxnum", "abf"), nest("maxnum", "baf"))
    assert (quieted.status, assumption("quiet-extremes") in quieted.assumptions) == ("proved", 0)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("maximumnum", nest("maxnum", *TREE, flags="nnan")),
        ("maxnum", nest("maxnum", "abp", "pcf")),
        ("maxnum", nest("minnum", *TREE)),
        (
            "maxnum",
            nest("maxnum", *TREE).replace(
                "%q = call  float @llvm.max", "%q = call float @llvm.min"
            ),
        ),
    ],
)
def test_another_extreme_is_not_proved(name, code):
    assert search(nest(name, *TREE), code).status != "proved"


@pytest.mark.parametrize(("test", "name", "is_exact"), [("ogt", "maxnum", 1), ("olt", "minnum", 0)])
def test_a_selection_against_zero_is_a_maximum_but_no_minimum(test, name, is_exact):
    ir = floats(f"%is = fcmp {test} float %a, 0.0", "%f = select i1 %is, float %a, float 0.0")
    code = floats(f"%f = call float @llvm.{name}.f32(float %a, float 0.0)")
    assert (search(ir, code).status == "proved") == is_exact


@pytest.mark.parametrize("call", ["log.f32", "log10.f32", "exp.f32", "exp10.f32"])
def test_llvms_own_expansion_is_known(call):
    ir = floats(f"%f = call float @llvm.{call}(float %a)")
    assert search(ir, ir).status == "proved"
