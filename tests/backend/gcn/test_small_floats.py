"""Conversions of 8-bit floats and dot products of floats, from our code and from llc's."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import waveproof
from support.foreign import edited, llc
from waveproof.specs.llvm.reader import read_module
from waveproof.verify.interpret.interpreter import interpret

NAN = 0x80
FRACTION_BITS = {"fp8": 3, "bf8": 2}
PAIRS = {"f16": "<2 x half>", "bf16": "<2 x bfloat>"}


def kernel_of(result, name, *operands):
    """An operand that is only a type is loaded, from a word of its own."""
    loads, args = [], []
    for n, operand in enumerate(operands):
        if not operand.endswith(("true", "false")) and not operand.split()[-1].isdigit():
            loads.append(f"%p{n} = getelementptr [3 x i32], ptr addrspace(1) %in, i32 %id, i32 {n}")
            loads.append(f"%v{n} = load {operand}, ptr addrspace(1) %p{n}")
            operand += f" %v{n}"
        args.append(operand)
    return f"""define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      {" ".join(loads)}
      %result = call {result} @llvm.amdgcn.{name}({", ".join(args)})
      %to = getelementptr i64, ptr addrspace(1) %out, i32 %id
      store {result} %result, ptr addrspace(1) %to
      ret void
    }}"""


def run(binary, words):
    out = np.zeros(len(words), np.uint64)
    waveproof.run(binary, "k", out.shape, out.shape, [words, out])
    return out


def results(text, mcpu, *columns, of_llc=("proved",)):
    """What the interpreter gives, and with it both compilers' code, which is proved."""
    words, out = np.zeros((len(columns[0]), 3), np.uint32), np.zeros(len(columns[0]), np.uint64)
    words[:, : len(columns)] = np.stack(columns, axis=1)
    meaning = replace(read_module(text, track_poison=True).kernels[0], mcpu=mcpu)
    interpret(meaning, out.shape, out.shape, [words, out])
    built, theirs = waveproof.compile(text, mcpu=mcpu, verify=True), llc(text, mcpu)
    assert built.verdict.status == "proved" and waveproof.validate(text, theirs).status in of_llc
    assert not any("short form" in each for each in built.verdict.assumptions)
    assert run(built.binary, words).tolist() == run(theirs, words).tolist() == out.tolist()
    return out


def sizes(name):
    """The value of each byte below the NaN, from the format's definition."""
    bits = FRACTION_BITS[name]
    bias = 1 << 6 - bits
    return [
        (Fraction(code % 2**bits, 2**bits) + (code >> bits > 0))
        * Fraction(2) ** (max(code >> bits, 1) - bias)
        for code in range(NAN)
    ]


def bits_of(values):
    return np.array(values, np.float32).view(np.uint32)


@pytest.mark.parametrize(("name", "largest"), [("fp8", 240), ("bf8", 57344)])
def test_every_byte_is_widened(name, largest):
    wanted = bits_of([*sizes(name), np.nan, *(-size for size in sizes(name)[1:])])
    assert wanted.view(np.float32)[0x7F] == largest
    codes = np.arange(256)
    for place in (0, 2):
        text = kernel_of("float", f"cvt.f32.{name}", "i32", f"i32 {place}")
        assert (results(text, "gfx942", codes << 8 * place | 0x11001100) == wanted).all()
    text = kernel_of("<2 x float>", f"cvt.pk.f32.{name}", "i32", "i1 true")
    got = results(text, "gfx942", codes << 16 | codes[::-1] << 24 | 0x1234).view(np.uint32)
    assert (got[::2] == wanted).all() and (got[1::2] == wanted[::-1]).all()


@pytest.mark.parametrize("name", FRACTION_BITS)
def test_narrowing_rounds_to_nearest_even(name):
    steps = [*sizes(name), 2 * sizes(name)[-1] - sizes(name)[-2]]  # The last overflows.
    ties = bits_of([(low + high) / 2 for low, high in pairwise(steps)])
    codes = np.arange(NAN)
    floats = np.concatenate((ties - 1, ties, ties + 1, bits_of([np.inf, np.nan, 1e30, 1e-40])))
    wanted = np.concatenate((codes, codes + codes % 2, codes + 1, [NAN, NAN, NAN, 0]))
    negated = np.where(wanted, wanted | 0x80, 0)
    text = kernel_of("i32", f"cvt.pk.{name}.f32", "float", "float", "i32", "i1 true")
    got = results(text, "gfx942", floats, floats | 1 << 31, np.full(len(floats), 0x12345678))
    assert got.tolist() == (0x5678 | wanted << 16 | negated << 24).tolist()


@pytest.mark.parametrize(
    ("name", "codes", "values"),
    [
        ("fp8", [0x01, 0x38, 0x7E, 0x7F, 0x80, 0xFE], [2.0**-9, 1, 448, np.nan, -0.0, -448]),
        ("bf8", [0x01, 0x3C, 0x7B, 0x7E, 0x80, 0xFC], [2.0**-16, 1, 57344, np.nan, -0.0, -np.inf]),
    ],
)
def test_the_formats_of_the_open_compute_project(name, codes, values):
    codes, floats, old = np.array(codes), bits_of(values), np.full(6, 0x12345678)
    text = kernel_of("float", f"cvt.f32.{name}", "i32", "i32 1")
    assert (results(text, "gfx1201", codes << 8 | 0x11110011) == floats).all()
    text = kernel_of("<2 x float>", f"cvt.pk.f32.{name}", "i32", "i1 true")
    assert (results(text, "gfx1201", codes << 16 | 0x1234) == floats).all()
    overflow = {"fp8": 0x7F, "bf8": 0x7C}[name]
    text = kernel_of("i32", f"cvt.pk.{name}.f32", "float", "float", "i32", "i1 true")
    got = results(text, "gfx1201", floats, bits_of([1e6] * 6), old)
    assert (got == 0x5678 | codes << 16 | overflow << 24).all()
    text = kernel_of("i32", f"cvt.sr.{name}.f32", "float", "i32", "i32", "i32 1")
    assert (results(text, "gfx1201", floats, old * 0, old) == 0x12340078 | codes << 8).all()


def test_stochastic_rounding_goes_up_in_proportion():
    text = kernel_of("i32", "cvt.sr.fp8.f32", "float", "i32", "i32", "i32 1")
    random = np.arange(64) << 26
    got = results(text, "gfx942", bits_of([1 + 1 / 32] * 64), random, np.full(64, 0x12345678))
    assert got.tolist() == [0x12344078] * 48 + [0x12344178] * 16


def test_the_overflow_mode_saturates():
    text = kernel_of("i32", "cvt.pk.fp8.f32", "float", "float", "i32", "i1 false")
    listing = waveproof.compile(text, mcpu="gfx942").assembly
    binary = waveproof.assemble(listing.replace("fp16_overflow 0", "fp16_overflow 1"), link=True)
    assert run(binary, bits_of([[-1000, np.inf, 0]])).tolist() == [NAN << 8 | 0xFF]
    assert waveproof.validate(text, binary).status != "proved"


def encoded(values, format):
    if format == "f16":
        return values.astype(np.float16).view(np.uint16).astype(np.uint32)
    return bits_of(values) >> 16 * (format == "bf16")


@pytest.mark.parametrize(
    ("mcpu", "name", "total", "factors", "clamps"),
    [
        *((mcpu, "fdot2", "f32", "f16", False) for mcpu in ("gfx942", "gfx1030", "gfx1100")),
        ("gfx942", "fdot2", "f32", "f16", True),
        ("gfx1100", "fdot2.f32.bf16", "f32", "bf16", False),
        ("gfx1100", "fdot2.f16.f16", "f16", "f16", False),
        ("gfx1100", "fdot2.bf16.bf16", "bf16", "bf16", False),
    ],
)
def test_a_dot_product_of_floats(mcpu, name, total, factors, clamps):
    a0, a1, b0, b1, c = np.random.default_rng(1).integers(1, 9, (5, 64)) / [[4], [-4], *[[2]] * 3]
    type = {"f32": "float", "f16": "half", "bf16": "bfloat"}[total]
    flag = [f"i1 {str(clamps).lower()}"] * (total == "f32")
    text = kernel_of(type, name, PAIRS[factors], PAIRS[factors], type, *flag)
    a, b = (encoded(x, factors) | encoded(y, factors) << 16 for x, y in ((a0, a1), (b0, b1)))
    wanted = a0 * b0 + a1 * b1 + c
    wanted = encoded(wanted.clip(0, 1) if clamps else wanted, total)
    of_llc = ("proved", "unknown") if clamps else ("proved",)
    assert results(text, mcpu, a, b, encoded(c, total), of_llc=of_llc).tolist() == wanted.tolist()


@pytest.mark.parametrize("word", [64, 0x3C00, 0x3C003C00, 0x3F800000])
@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1100"])
def test_a_constant_factor(mcpu, word):
    constant = f"<2 x half> <half 0xH{word & 0xFFFF:04X}, half 0xH{word >> 16:04X}>"
    text = kernel_of("float", "fdot2", "<2 x half>", "<2 x half>", "float", "i1 false")
    built = waveproof.compile(text.replace("<2 x half> %v1", constant), mcpu=mcpu, verify=True)
    assert built.verdict.status == "proved"


@pytest.mark.parametrize(
    ("old", "new"), [("_fp8", "_bf8"), ("BYTE_2", "BYTE_1"), ("src0_sel", "clamp src0_sel")]
)
def test_another_conversion_is_not_proved(old, new):
    text = kernel_of("float", "cvt.f32.fp8", "i32", "i32 2")
    assert waveproof.validate(text, edited(text, old, new, "gfx942")).status != "proved"


def test_a_widened_byte_needs_no_wait():
    text = kernel_of("float", "cvt.f32.fp8", "i32", "i32 2")
    text = text.replace("store float %result", "%r = fadd float %result, 1.0\nstore float %r")
    assert waveproof.validate(text, llc(text, "gfx942")).status == "proved"


@pytest.mark.parametrize("name", FRACTION_BITS)
def test_a_kernel_can_ask_for_saturation(name):
    plain = kernel_of("i32", f"cvt.pk.{name}.f32", "float", "float", "i32", "i1 false")
    text = plain.replace("%id =", "call void @llvm.amdgcn.s.setreg(i32 1473, i32 1)\n%id =")
    pairs = bits_of([1e5, np.inf]), bits_of([-1e5, 0])
    assert results(text, "gfx942", *pairs, of_llc=("unknown",)).tolist() == [0xFF7F, NAN]
    assert waveproof.validate(text, llc(plain, "gfx942")).status == "unknown"
    with pytest.raises(waveproof.Error, match="can only set FP16_OVFL"):
        waveproof.compile(text.replace("1473", "1"), mcpu="gfx942")


@pytest.mark.parametrize(("own", "differs"), [("gfx942", True), ("gfx1201", False)])
def test_a_chip_with_other_formats_than_the_irs_is_an_assumption(own, differs):
    text = f"""define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) "target-cpu"="{own}" {{
      %r = call float @llvm.amdgcn.cvt.f32.fp8(i32 %x, i32 0)
      store float %r, ptr addrspace(1) %p
      ret void
    }}"""
    verdict = waveproof.compile(text, mcpu="gfx950", verify=True).verdict
    assert verdict.status == "proved"
    assert any("formats of gfx950" in each for each in verdict.assumptions) == differs
