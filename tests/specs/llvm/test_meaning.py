"""Each instruction and intrinsic gives the value that LLVM's language reference states."""

import numpy as np
import pytest

from waveproof.specs.llvm.reader import read_module
from waveproof.verify.interpret.interpreter import Undefined, interpret

POISON = "poison"


def value_of(type, expression):
    """The stored bits of an expression, with semicolons between any earlier instructions."""
    *setup, last = expression.split("; ")
    lines = "\n".join(setup)
    text = f"""define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
      {lines}
      %result = {last}
      store {type} %result, ptr addrspace(1) %out
      ret void
    }}"""
    out = np.zeros(32, np.uint8)
    outcome = interpret(read_module(text, track_poison=True).kernels[0], (1,), (1,), [out])
    return POISON if outcome.poison[0].any() else int.from_bytes(out.tobytes(), "little")


@pytest.mark.parametrize(
    ("type", "expression", "expected"),
    [
        ("i24", "sdiv i24 -7, 2", 0xFFFFFD),
        ("i8", "srem i8 -7, 2", 0xFF),
        ("i128", "mul i128 18446744073709551617, 3", 3 << 64 | 3),
        ("i8", "add nsw i8 127, 1", POISON),
        ("i8", "add nuw i8 127, 1", 128),
        ("i8", "sub nsw i8 0, -128", POISON),
        ("i8", "mul nsw i8 -64, 2", 128),
        ("i8", "mul nsw i8 64, 2", POISON),
        ("i8", "shl nuw i8 -1, 1", POISON),
        ("i32", "lshr i32 1, 32", POISON),
        ("i32", "ashr exact i32 6, 2", POISON),
        ("i32", "or disjoint i32 6, 2", POISON),
        ("i32", "or disjoint i32 4, 2", 6),
        ("i8", "trunc nuw i32 256 to i8", POISON),
        ("i32", "%p = shl i32 1, 40; %f = freeze i32 %p; and i32 %f, 0", 0),
        ("i32", "select i1 true, i32 5, i32 poison", 5),
        ("i32", "select i1 poison, i32 5, i32 5", POISON),
        ("i8", "bitcast <8 x i1> <i1 1, i1 0, i1 1, i1 0, i1 0, i1 0, i1 0, i1 1> to i8", 0x85),
        ("i32", "bitcast <2 x i16> <i16 1, i16 poison> to i32", POISON),
        ("i8", "extractelement <3 x i8> <i8 1, i8 poison, i8 3>, i64 2", 3),
        ("i8", "extractelement <3 x i8> <i8 1, i8 2, i8 3>, i64 3", POISON),
        ("<2 x i8>", "shufflevector <1 x i8> <i8 1>, <1 x i8> <i8 2>, <2 x i32> <i32 1, i32 0>",
         258),
        ("i8", "extractvalue {i32, [2 x i8]} {i32 1, [2 x i8] c\"ab\"}, 1, 1", ord("b")),
        ("i64",
         "%p = getelementptr {i8, <3 x i16>}, ptr null, i32 -1, i32 1; ptrtoint ptr %p to i64",
         2**64 - 8),
        ("ptr addrspace(3)", "addrspacecast ptr null to ptr addrspace(3)", 0xFFFFFFFF),
        ("float", "fsub float 0.0, 0.0", 0),
        ("float", "fneg float 0x7FF4000000000000", 0xFFA00000),
        ("half", "fptrunc double 65519.0 to half", 0x7BFF),
        ("i8", "fptosi float -128.5 to i8", 0x80),
        ("i8", "fptosi float 128.0 to i8", POISON),
        ("i64", "fptosi double -9223372036854775808.0 to i64", 1 << 63),
        ("i64", "fptoui half 0xH7C00 to i64", POISON),
        ("float", "sitofp i1 true to float", 0xBF800000),
        ("float", "fdiv ninf float 1.0, 0.0", POISON),
        ("i1", "fcmp une float 0x7FF8000000000000, 1.0", 1),
        ("i24", "call i24 @llvm.fshl.i24(i24 1, i24 8388608, i24 25)", 3),
        ("i32", "call i32 @llvm.fshr.i32(i32 1, i32 2, i32 32)", 2),
        ("i48", "call i48 @llvm.bswap.i48(i48 1)", 1 << 40),
        ("i16", "call i16 @llvm.ctlz.i16(i16 0, i1 false)", 16),
        ("i16", "call i16 @llvm.cttz.i16(i16 0, i1 true)", POISON),
        ("i8", "call i8 @llvm.abs.i8(i8 -128, i1 false)", 128),
        ("i8", "call i8 @llvm.sadd.sat.i8(i8 -100, i8 -100)", 128),
        ("i8", "call i8 @llvm.ssub.sat.i8(i8 0, i8 -128)", 127),
        ("i8", "call i8 @llvm.uadd.sat.i8(i8 200, i8 100)", 255),
        ("i8", "call i8 @llvm.sshl.sat.i8(i8 -3, i8 6)", 128),
        ("i8", "call i8 @llvm.scmp.i8.i32(i32 -1, i32 1)", 255),
        ("{i8, i1}", "call {i8, i1} @llvm.umul.with.overflow.i8(i8 16, i8 17)", 0x110),
        ("i8", "call i8 @llvm.vector.reduce.smax.v3i8(<3 x i8> <i8 -1, i8 7, i8 2>)", 7),
        ("i8", "call i8 @llvm.fptosi.sat.i8.f32(float -500.0)", 128),
        ("float", "call float @llvm.round.f32(float -2.5)", 0xC0400000),
        ("float", "call float @llvm.round.f32(float 0x3FDFFFFFE0000000)", 0),
        ("float", "call float @llvm.maximumnum.f32(float 0x7FF8000000000000, float 1.0)",
         0x3F800000),
        ("float", "call float @llvm.maximum.f32(float 0x7FF8000000000000, float 1.0)", 0x7FC00000),
        ("float", "call float @llvm.powi.f32.i32(float 2.0, i32 -5)", 0x3D000000),
        ("{float, i32}", "call {float, i32} @llvm.frexp.f32.i32(float 8.0)", 4 << 32 | 0x3F000000),
        ("i32", "call i32 @llvm.amdgcn.sbfe.i32(i32 176, i32 4, i32 4)", 2**32 - 5),
        ("i32", "call i32 @llvm.amdgcn.ubfe.i32(i32 -1, i32 28, i32 8)", 15),
        ("i32", "call i32 @llvm.amdgcn.perm(i32 17, i32 32768, i32 218892292)", 0xFF00FF11),
        ("i32", "call i32 @llvm.amdgcn.alignbyte(i32 1, i32 512, i32 5)", 0x01000002),
        ("i32", "call i32 @llvm.amdgcn.lerp(i32 65535, i32 0, i32 1)", 0x7F80),
        ("i32", "call i32 @llvm.amdgcn.sdot4(i32 767, i32 773, i32 10, i1 false)", 11),
        ("i32", "call i32 @llvm.amdgcn.udot4(i32 2, i32 2, i32 -2, i1 true)", 2**32 - 1),
        ("<2 x half>", "call <2 x half> @llvm.amdgcn.cvt.pkrtz(float 1.0e6, float -2051.0)",
         0xE8017BFF),
        ("{float, float}", "call {float, float} @llvm.modf.f32(float -2.0)", 0xC000000080000000),
        ("i32", "call i32 @llvm.amdgcn.mul.i24.i32(i32 16777215, i32 5)", 2**32 - 5),
    ],
)  # fmt: skip
def test_value(type, expression, expected):
    assert value_of(type, expression) == expected


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("udiv i32 1, 0", "division by zero"),
        ("srem i32 -2147483648, -1", "overflow in a division"),
        ("load i32, ptr addrspace(1) poison", "the address is poison"),
        ("call void @llvm.assume(i1 false); add i32 0, 0", "an assumption is false"),
        ("br i1 poison, label %a, label %a; a:; add i32 0, 0", "branch condition is poison"),
        ("%p = getelementptr i8, ptr addrspace(1) %out, i32 32; load i32, ptr addrspace(1) %p",
         "offset 32 of argument 0"),
        ("%p = getelementptr i8, ptr addrspace(1) %out, i32 2; load i32, ptr addrspace(1) %p",
         "not aligned to 4"),
    ],
)  # fmt: skip
def test_undefined_behaviour_is_reported(expression, reason):
    with pytest.raises(Undefined, match=reason):
        value_of("i32", expression)
