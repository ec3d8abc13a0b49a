"""What the IR permits or promises counts where it stands, and nowhere else."""

import pytest

import waveproof
from support.foreign import llc


def floats(body):
    return f"""define amdgpu_kernel void @k(ptr addrspace(1) %out, float %x, float %y, float %z) {{
      {body}
      store float %r, ptr addrspace(1) %out
      ret void
    }}"""


def judge(ir, compiled, mcpu="gfx1100"):
    return waveproof.validate(ir, llc(compiled, mcpu), budget=50)


SUM = "%s = fadd {} float %x, %y\n%r = fadd {} float %s, %z"
REGROUPED = "%s = fadd float %y, %z\n%r = fadd float %s, %x"
LESSER = "%c = fcmp fast olt float %x, %y\n%r = select {} i1 %c, float %x, float %y"
MINIMUM = "%r = call nnan float @llvm.minnum.f32(float %x, float %y)"
STRICT_TOO = "\n%p = fmul float %x, %z\nstore volatile float %p, ptr addrspace(1) %out"


@pytest.mark.parametrize(
    ("wanted", "found", "is_proved"),
    [
        (SUM.format("fast", "fast"), REGROUPED, True),
        (SUM.format("fast", "fast") + STRICT_TOO, REGROUPED + STRICT_TOO, True),
        (SUM.format("", "fast"), REGROUPED, False),
        (SUM.format("fast", ""), REGROUPED, False),
        (SUM.format("nnan nsz", "nnan nsz"), REGROUPED, False),
        (LESSER.format("fast"), MINIMUM, True),
        (LESSER.format(""), MINIMUM, False),
        (
            "%r = fadd fast float %x, %y",
            SUM.format("", "").replace("%r", "%t") + "\n%r = fsub float %t, %z",
            False,
        ),
        ("%r = fmul fast float %x, 3.0", "%r = fmul float %x, 0x4008000020000000", False),
        ("%r = fdiv fast float %x, 3.0", "%r = fmul float %x, 0x3FD5555560000000", True),
        ("%r = fdiv fast float %x, 3.0", "%r = fmul float %x, 0x3FD55555A0000000", False),
    ],
)
def test_fast_math_relaxes_only_its_own_operation(wanted, found, is_proved):
    assert (judge(floats(wanted), floats(found)).status == "proved") == is_proved


def test_a_fast_result_does_not_stand_for_a_strict_one():
    both = SUM.format("", "") + "\n%u = fadd fast float %x, %y\n%v = fadd fast float %u, %z"
    both += "\nstore volatile float %v, ptr addrspace(1) %out"
    found = REGROUPED + "\nstore volatile float %r, ptr addrspace(1) %out"
    assert judge(floats(both), floats(found)).status != "proved"


def test_a_fault_beside_fast_math_is_refuted():
    body = "%r = fmul fast float %x, %y\n%p = getelementptr i32, ptr addrspace(1) %out, i32 1\n"
    wanted, found = (floats(f"{body}store i32 {n}, ptr addrspace(1) %p") for n in (1, 2))
    assert judge(wanted, found).status == "refuted"


def integers(body, parameter="i32 %x", attributes="", top=""):
    return f"""{top}
    define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, {parameter})
        {attributes} {{
      %t = call i32 @llvm.amdgcn.workitem.id.x()
      %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
      {body}
      store i32 %r, ptr addrspace(1) %dst
      ret void
    }}"""


LOAD = "%r = load i32, ptr addrspace(1) %in"
CLASS = "%c = fcmp uno float %x, %x\n%r = zext i1 %c to i32"
CALLEE = "define internal i32 @f(i32 range(i32 0, 8) %a) { ret i32 %a }"
ALIASED = """store i32 1, ptr addrspace(1) %dst
  %r = load i32, ptr addrspace(1) %dst{}"""
SIZE = """%p = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %q = getelementptr i8, ptr addrspace(4) %p, i32 4
  %n = load i16, ptr addrspace(4) %q
  %r = zext i16 %n to i32"""
BIT = "%r = zext i1 %x to i32"


# The IR with a promise, the same without it, and code that relies on the promise.
@pytest.mark.parametrize(
    ("promising", "plain", "relying"),
    [
        (
            integers(f"{LOAD}, !range !0", top="!0 = !{i32 0, i32 8}"),
            integers(LOAD),
            integers(LOAD.replace("%r", "%v") + "\n%r = and i32 %v, 7"),
        ),
        (
            integers("%r = add i32 %x, 0", "i32 range(i32 0, 8) %x"),
            integers("%r = add i32 %x, 0"),
            integers("%r = and i32 %x, 7"),
        ),
        (
            integers("%r = call i32 @f(i32 %x)", top=CALLEE),
            integers("%r = add i32 %x, 0"),
            integers("%r = and i32 %x, 7"),
        ),
        (
            integers(CLASS, "float nofpclass(nan) %x"),
            integers(CLASS, "float %x"),
            integers("%r = add i32 0, 0", "float %x"),
        ),
        (
            integers(ALIASED.format(", !invariant.load !0"), top="!0 = !{}"),
            integers(ALIASED.format("")),
            integers("%r = load i32, ptr addrspace(1) %dst"),
        ),
        (
            integers(SIZE, attributes='"amdgpu-flat-work-group-size"="64,64"'),
            integers(SIZE, attributes='"amdgpu-flat-work-group-size"="1,64"'),
            integers("%r = add i32 64, 0", attributes='"amdgpu-flat-work-group-size"="1,64"'),
        ),
        (
            integers(BIT, "i1 %x"),
            integers(f"%b = trunc i8 %x to i1\n{BIT.replace('%x', '%b')}", "i8 %x"),
            integers("%r = zext i8 %x to i32", "i8 %x"),
        ),
    ],
    ids=["load", "argument", "callee", "nofpclass", "invariant", "group", "padding"],
)
def test_a_counterexample_keeps_the_promises_of_the_ir(promising, plain, relying):
    assert judge(plain, relying).status == "refuted"
    assert judge(promising, relying).status != "refuted"


def test_the_bits_that_fill_a_stored_byte_are_open():
    stores = "%b = trunc i32 %x to {0}\nstore {0} %b, ptr addrspace(1) %in\n%r = add i32 0, 0"
    assert judge(*(integers(stores.format(kind)) for kind in ("i3", "i8"))).status != "refuted"
    assert judge(*(integers(stores.format(kind)) for kind in ("i8", "i3"))).status == "refuted"


@pytest.mark.parametrize(
    "use",
    [
        "call void @llvm.memset.p1.i32(ptr addrspace(1) %p, i8 0, i32 0, i1 false)",
        "call void @llvm.memcpy(ptr addrspace(1) %p, ptr addrspace(1) %in, i32 0, i1 false)",
    ],
)
def test_an_empty_copy_promises_nothing_of_its_address(use):
    body = f"""%s = add nuw i32 %x, -16
      %p = getelementptr i8, ptr addrspace(1) %out, i32 %s
      {use}
      %big = icmp uge i32 %x, 16
      %r = zext i1 %big to i32"""
    assert judge(integers(body), integers("%r = add i32 0, 0")).status != "proved"
