"""What `contract`, Triton and `maxnum` leave to another compiler, and what they do not."""

import pytest

import waveproof
from support.foreign import kernel, llc, search, stores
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


def kept(name):
    return f"store volatile float %{name}, ptr addrspace(1) %dst\n"


def split(result, factor, flags=""):
    product = f"%{result}.p = fmul {flags} float %{factor}, %b\n"
    return f"{product}%{result} = fadd {flags} float %{result}.p, %c\n"


def around_a_loop(left="", right="", before="", after=""):
    """`%h` is `%v` or `%a`. The loop needs a cut."""
    return kernel(f"""{LOADS}
      %group = call i32 @llvm.amdgcn.workgroup.id.x()
      %odd = trunc i32 %group to i1
      br i1 %odd, label %left, label %right
    left:
      %v = load volatile float, ptr addrspace(1) %out
      {left}
      br label %join
    right:
      {right}
      br label %join
    join:
      %h = phi float [ %v, %left ], [ %a, %right ]
      {before}
      br label %loop
    loop:
      %i = phi i32 [ 0, %join ], [ %next, %loop ]
      store volatile i32 %i, ptr addrspace(1) %out
      %next = add i32 %i, 1
      %again = icmp ult i32 %next, 100
      br i1 %again, label %loop, label %done
    done:
      {after}""")


@pytest.mark.parametrize("flags", ["contract", "fast"])
def test_a_sum_has_one_result_on_both_sides_of_a_cut(flags):
    ir = around_a_loop(before=split("s", "h", flags) + kept("s"), after=kept("s"))
    left = f"{fma('l', 'v', 'b', 'c')}\n{kept('l')}call void @llvm.amdgcn.s.nop(i16 1)"
    right = f"{fma('r', 'a', 'b', 'c')}\n{kept('r')}"
    lasts = f"{fma('s', 'h', 'b', 'c')}\n", split("s", "h")
    found = [search(ir, around_a_loop(left, right, after=last + kept("s"))) for last in lasts]
    assert [each.status for each in found] == ["proved", "unknown"]


TWINS = f"""{LOADS}%y = load i32, ptr addrspace(1) %out
  %xf = bitcast i32 %x to float
  %yf = bitcast i32 %y to float
"""


@pytest.mark.parametrize("flags", ["contract", "fast"])
@pytest.mark.parametrize(("own", "other"), [("xf", "yf"), ("yf", "xf")])
def test_a_sum_has_one_result_though_an_operand_has_two_names(flags, own, other):
    promise = "%same = icmp eq i32 %x, %y\ncall void @llvm.assume(i1 %same)\n"
    ir = kernel(TWINS + promise + split("s", own, flags) + 2 * kept("s"))
    fused = f"{fma('s', other, 'b', 'c')}\n{kept('s')}"
    assert search(ir, kernel(TWINS + fused + split("u", own) + kept("u"))).status != "proved"


@pytest.mark.parametrize(("last", "status"), [("u", "proved"), ("s", "unknown")])
def test_fast_sums_of_equal_operands_may_differ(last, status):
    def sums(flags, order, last):
        return kernel(f"""{TWINS}
          %s.part = fadd {flags} float %xf, %{order[0]}
          %s = fadd {flags} float %s.part, %{order[1]}
          %u.part = fadd {flags} float %yf, %b
          %u = fadd {flags} float %u.part, %c
          {kept("s")}{kept("u")}
          %gap = sub i32 %x, %y
          %same = icmp ult i32 %gap, 1
          br i1 %same, label %again, label %done
        again:
          {kept(last)}
          br label %done
        done:""")

    assert search(sums("fast", "bc", "u"), sums("", "cb", last)).status == status


@pytest.mark.parametrize(
    ("inside", "flags", "code"),
    [
        ("%p = fmul contract float %a, %b\n%n = fneg float %p", "contract", "%n = fneg float %a"),
        ("%n = fmul fast float %a, %b", "fast", "%n = freeze float %a"),
        ("%n = fadd fast float %a, %b", "fast", None),
    ],
)
def test_nothing_is_fused_or_regrouped_across_a_fence(inside, flags, code):
    fence = "%q = call float @llvm.arithmetic.fence.f32(float %n)"
    ir = floats(inside, fence, f"%f = fadd {flags} float %q, %c")
    regrouped = floats("%n = fadd float %a, %c", "%f = fadd float %n, %b")
    across = floats(code, fma("f", "n", "b", "c")) if code else regrouped
    assert [search(ir, each).status for each in (ir, across)] == ["proved", "unknown"]
