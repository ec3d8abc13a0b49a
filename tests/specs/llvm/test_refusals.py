"""One message lists all that a kernel lacks."""

import pytest

import support
import waveproof
from support.foreign import kernel
from waveproof.specs.llvm.prepare import prepare
from waveproof.specs.llvm.shortfalls import shortfalls

READABLE = [
    *sorted(support.CASES.glob("kernels/*.ll")),
    support.CASES / "lanes/wwm_idle_lane_value.ll",
]


def refusal(text, mcpu="gfx1100"):
    with pytest.raises(waveproof.Error) as caught:
        waveproof.compile(text, mcpu=mcpu)
    return str(caught.value).splitlines()


def test_each_cause_is_listed_once():
    heading, *lines = refusal(
        kernel("""%wide = sitofp i32 %x to fp128
        %back = fptosi fp128 %wide to i32
        %a = call i32 @missing(i32 %back)
        %b = call i32 @missing(i32 %a)
        %next = add nsw i32 %b, 1
        %p = getelementptr i32, ptr addrspace(1) %out, i32 %next
        %c = call i32 @llvm.amdgcn.s.getpc.unheard.of()
        store atomic i32 %c, ptr addrspace(1) %p monotonic, align 2""")
        + """declare i32 @missing(i32)
        declare i32 @llvm.amdgcn.s.getpc.unheard.of()
        define amdgpu_kernel void @other(ptr %f) { call void %f() ret void }"""
    )
    causes = ["fp128", "missing is not defined", "unheard.of", "must be aligned", "indirect calls"]
    assert heading == "5 things are not supported:"
    assert all(cause in line for cause, line in zip(causes, lines, strict=True))


def test_one_cause_is_one_line():
    (line,) = refusal(kernel("%wide = sitofp i32 %x to fp128\n%more = fadd fp128 %wide, %wide"))
    assert line.startswith("in function k: `%wide = sitofp")


def test_all_that_the_chip_lacks_is_listed():
    body = """%a = call i32 @llvm.amdgcn.permlane64(i32 %x)
    %f = call float @llvm.amdgcn.cvt.f32.fp8(i32 %a, i32 1)
    %g = call float @llvm.amdgcn.cvt.f32.fp8(i32 %a, i32 2)
    %m = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %f, float %f,
        <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
    store <4 x float> %m, ptr addrspace(1) %dst
    store float %g, ptr addrspace(1) %src"""
    heading, *lines = refusal(kernel(body), "gfx900")
    assert heading == "3 things are not supported:"
    for name, line in zip(("permlane64", "mfma", "cvt.f32.fp8"), lines, strict=True):
        assert name in line and "gfx900 has no" in line


def test_a_refused_load_can_be_used():
    body = """%v = load atomic i64, ptr addrspace(1) %in monotonic, align 1
    store i64 %v, ptr addrspace(1) %out"""
    assert len(refusal(kernel(body))) == 1


@pytest.mark.parametrize("path", READABLE, ids=lambda p: p.stem)
def test_a_kernel_that_can_be_read_lacks_nothing(path):
    outline = prepare(path, (), "", path.name).outline
    assert [each for f in outline.functions.values() for each in shortfalls(outline, f)] == []
