"""Operations on `bfloat` give the exact result, rounded once."""

import math
from fractions import Fraction

import numpy as np
import pytest

import support
import waveproof
from support.foreign import edited, llc
from support.mutants import campaign
from waveproof.specs.llvm.literals import FORMATS
from waveproof.specs.llvm.reader import read_module
from waveproof.verify.interpret.interpreter import interpret

BFLOAT = FORMATS["bfloat"]
COUNT = 1024


def kernel_of(type, expression, result="bfloat", attributes=""):
    """Each work-item has three operands of `type`, each in a slot of 64 bits."""
    loads = "\n".join(
        f"%p{name} = getelementptr [3 x i64], ptr addrspace(1) %in, i32 %id, i32 {slot}\n"
        f"%{name} = load {type}, ptr addrspace(1) %p{name}"
        for slot, name in enumerate("abc")
    )
    parameters = "ptr addrspace(1) %in, ptr addrspace(1) %out"
    return f"""define amdgpu_kernel void @k({parameters}) {attributes} {{
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      {loads}
      %result = {expression}
      %to = getelementptr i64, ptr addrspace(1) %out, i32 %id
      store {result} %result, ptr addrspace(1) %to
      ret void
    }}"""


def results(text, operands, mcpu="gfx942"):
    """What the interpreter gives, which must be what proved code gives."""
    operands, size = np.array(operands, np.uint64), (len(operands),)
    wanted, got = np.zeros(size, np.uint64), np.zeros(size, np.uint64)
    interpret(read_module(text, track_poison=True).kernels[0], size, size, [operands, wanted])
    built = waveproof.compile(text, mcpu=mcpu, verify=True)
    assert built.verdict.status == "proved"
    waveproof.run(built.binary, "k", size, size, [operands, got])
    assert [is_nan(each) or each for each in got] == [is_nan(each) or each for each in wanted]
    return wanted.tolist()


def is_nan(bits):
    return "NaN" if BFLOAT.infinity < int(bits) & ~0x8000 < 0x8000 else ""


def exact(bits, format=BFLOAT):
    sign, rest = divmod(int(bits), 1 << format.width - 1)
    return (-1) ** sign * format.value(rest)


def assert_rounded(got, values):
    for bits, value in zip(got, values, strict=True):
        wanted = BFLOAT.nearest(abs(Fraction(value))) | (value < 0) << 15
        assert (bits if value else bits & 0x7FFF) == wanted, value


def finite_operands():
    """Sizes of every kind, with products that are ties and addends far below them."""
    rng = np.random.default_rng(1)
    exponents = rng.choice([0, 1, 2, 30, 60, 120, 126, 127, 128, 135, 190, 254], (COUNT, 3))
    fractions = rng.choice([1, 3, 0x40, 0x7F, *rng.integers(1, 128, 8)], (COUNT, 3))
    return rng.integers(0, 2, (COUNT, 3)) << 15 | exponents << 7 | fractions


FMA = "call bfloat @llvm.fma.bf16(bfloat %a, bfloat %b, bfloat %c)"


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
@pytest.mark.parametrize(
    ("expression", "meaning"),
    [
        ("fadd bfloat %a, %b", lambda a, b, c: a + b),
        ("fsub contract bfloat %a, %b", lambda a, b, c: a - b),
        ("fmul bfloat %a, %b", lambda a, b, c: a * b),
        ("fdiv bfloat %a, %b", lambda a, b, c: a / b),
        ("fneg bfloat %a", lambda a, b, c: -a),
        (FMA, lambda a, b, c: a * b + c),
        ("call bfloat @llvm.floor.bf16(bfloat %a)", lambda a, b, c: math.floor(a)),
        ("call bfloat @llvm.maxnum.bf16(bfloat %a, bfloat %b)", lambda a, b, c: max(a, b)),
        ("call bfloat @llvm.fabs.bf16(bfloat %a)", lambda a, b, c: abs(a)),
    ],
)
def test_arithmetic_rounds_once(expression, meaning, mcpu):
    operands = finite_operands()
    got = results(kernel_of("bfloat", expression), operands, mcpu)
    assert_rounded(got, [meaning(*map(exact, row)) for row in operands])


def near_ties(width, first_spare):
    """Numbers whose bits below a random place are a tie, or miss one by the last bit."""
    rng = np.random.default_rng(2)
    for _ in range(COUNT):
        place = int(rng.integers(*first_spare))
        high = int(rng.integers(128, 256)) << place | 1 << place - 1
        yield (high + int(rng.integers(-1, 2))) * int(rng.choice([-1, 1])) % (1 << width)


@pytest.mark.parametrize("op", ["sitofp", "uitofp"])
@pytest.mark.parametrize("width", [16, 25, 32, 54, 64])
def test_an_integer_rounds_once(op, width):
    numbers = list(near_ties(width, (1, width - 7)))
    got = results(kernel_of(f"i{width}", f"{op} i{width} %a to bfloat"), [[n] * 3 for n in numbers])
    assert_rounded(got, [n - (n >> width - 1 << width) * (op == "sitofp") for n in numbers])


@pytest.mark.parametrize("type", ["float", "double"])
def test_a_wider_float_rounds_once(type):
    format, rng = FORMATS[type], np.random.default_rng(3)
    ties = (exact(a & 0x7FFF) + exact((a & 0x7FFF) + 1) for a, _, _ in finite_operands())
    bits = [format.nearest(twice / 2) + int(rng.integers(-1, 2)) for twice in ties]
    bits = [each | int(rng.integers(2)) << format.width - 1 for each in bits]
    got = results(kernel_of(type, f"fptrunc {type} %a to bfloat"), [[b] * 3 for b in bits])
    assert_rounded(got, [exact(each, format) for each in bits])


def test_infinities_and_nans_stay():
    operands = [[bits] * 3 for bits in (0x7F800000, 0xFF800000, 0x7F800001, 0xFFFFFFFF)]
    got = results(kernel_of("float", "fptrunc float %a to bfloat"), operands)
    assert got == [0x7F80, 0xFF80, 0x7FC0, 0xFFFF]
    got = results(kernel_of("bfloat", FMA), [[0x7F80, 0x3F80, 1], [0x7F80, 0, 1], [0x8000] * 3])
    assert (got[0], is_nan(got[1]), got[2]) == (0x7F80, "NaN", 0)


@pytest.mark.parametrize(
    ("result", "expression", "expected"),
    [
        ("float", "fpext bfloat %a to float", 0xC1200000),
        ("double", "fpext bfloat %a to double", 0xC024000000000000),
        ("i8", "fptosi bfloat %a to i8", 0xF6),
        ("i1", "fcmp ogt bfloat %b, %a", 1),  # As a half, %b would be a NaN.
        ("i1", "call i1 @llvm.is.fpclass.bf16(bfloat %b, i32 256)", 1),
        ("bfloat", "call bfloat @llvm.copysign.bf16(bfloat %c, bfloat %a)", 0xFF81),
        ("bfloat", "call bfloat @llvm.ldexp.bf16.i16(bfloat %a, i16 1)", 0xC1A0),
        ("{bfloat, i16}", "call {bfloat, i16} @llvm.frexp.bf16.i16(bfloat %a)", 0x0004BF20),
    ],
)
def test_the_format_is_not_that_of_half(result, expression, expected):
    text = kernel_of("bfloat", expression, result)
    assert results(text, [[0xC120, 0x7E00, 0x7F81]]) == [expected]


@pytest.mark.parametrize(
    "expression",
    [
        "fadd nnan bfloat %a, 1.0",
        "select nnan i1 true, bfloat %a, bfloat %b",
        "call nofpclass(nan) bfloat @llvm.fabs.bf16(bfloat %a)",
    ],
)
def test_only_a_nan_of_its_own_format_is_poison(expression):
    (kernel,) = read_module(kernel_of("bfloat", expression), track_poison=True).kernels
    args = [np.array([[0x7E00] * 3, [0x7FC0] * 3], np.uint64), np.zeros(2, np.uint64)]
    assert interpret(kernel, (2,), (2,), args).poison[1].reshape(2, -1).any(1).tolist() == [0, 1]


def test_a_denormal_mode_of_its_own_is_not_proved():
    flushing = '"denormal-fp-math-f32"="preserve-sign"'
    text = kernel_of("bfloat", "fadd bfloat %a, %b", attributes=flushing)
    assert waveproof.compile(text, mcpu="gfx942", verify=True).verdict.status == "unknown"
    atomic = "atomicrmw fadd ptr addrspace(1) null, bfloat %a monotonic"
    text = kernel_of("bfloat", atomic, attributes=flushing)
    assert waveproof.compile(text, mcpu="gfx942", verify=True).verdict.status == "unknown"
    text = kernel_of("float", "fptrunc float %a to bfloat", attributes=flushing)
    assert results(text, [[0x80400000] * 3, [0x3F800000] * 3]) == [0x8000, 0x3F80]


CASE = support.CASES / "small_floats" / "bfloat.ll"


def test_no_mutant_that_misbehaves_is_proved():
    outcomes = list(campaign(40, seed=1, sources=[CASE]))
    assert [each for each in outcomes if each.proved and each.behaviour != "harmless"] == []
    assert sum(each.behaviour == "misbehaves" for each in outcomes) > 15


def test_other_rounding_is_refuted_but_another_nan_is_not():
    text = kernel_of("float", "fptrunc float %a to bfloat")
    assert waveproof.validate(text, llc(text)).status == "proved"
    assert waveproof.validate(text, edited(text, "0x7fff", "0x1")).status == "refuted"
    assert waveproof.validate(text, edited(text, "0x400000", "0x7f0000")).status == "unknown"
