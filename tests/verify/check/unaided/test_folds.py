"""Small liberties of llc: each is proved, and the same code is not for IR that differs a little."""

from itertools import product

import pytest

import waveproof
from support.foreign import edited, llc
from waveproof.specs.terms import build as T
from waveproof.specs.terms.evaluate import Program
from waveproof.specs.terms.operations import FLUSH
from waveproof.verify.check.unaided.algebra.selections import spelled_out


def function(body, result="float"):
    arguments = "float %x, float %y, half %h, i16 %a, i16 %b, i1 %c, ptr addrspace(1) %p, ptr %q"
    lines = body.replace(" | ", "\n")
    return f"define {result} @f({arguments}) {{\n{lines}\nret {result} %r\n}}"


def status(ir, binary):
    """With a small budget, since a wrong guess is otherwise asked about at length."""
    return waveproof.validate(ir, binary, budget=30).status


CHOICE = "%s = select i1 %c, float 2.0, float 3.0"
SHORT = "%s = sdiv i16 %a, %b | %r = sitofp i16 %s to float"
SATURATED = "%s = call i16 @llvm.fptosi.sat.i16.f32(float %x) | %r = sitofp i16 %s to float"
WIDE_ATOMIC = "%o = atomicrmw umin ptr %q, i64 7 monotonic | %t = trunc i64 %o to i32"


@pytest.mark.parametrize(
    ("body", "old", "new"),
    [
        ("%n = fsub float -0.0, %x | %r = fmul float %n, %y", "-0.0", "0.0"),
        ("%n = fmul float %x, -1.0 | %r = fadd float %n, %y", "-1.0", "1.0"),
        ("%m = fmul half %h, 3.0 | %w = fpext half %m to float | %r = fneg float %w", "3.", "-3."),
        ("%r = call float @llvm.minnum.f32(float 3.0, float 2.0)", "minnum", "maxnum"),
        (f"{CHOICE} | %r = fdiv float 1.0, %s", "3.0", "4.0"),
        ("%r = call float @llvm.maximum.f32(float %x, float %y)", "maximum", "maxnum"),
        (SATURATED, "fptosi", "fptoui"),
        (SHORT, "sdiv", "udiv"),
        (SHORT.replace("sdiv", "urem"), "urem", "udiv"),
        ("%r = atomicrmw fmax ptr addrspace(1) %p, float %x monotonic", "fmax", "fmin"),
        ("%r = atomicrmw fsub ptr addrspace(1) %p, float %x monotonic", "monotonic", "acquire"),
        (f"{WIDE_ATOMIC} | %r = bitcast i32 %t to float", "umin", "min"),
        ('%r = call float asm "; nothing", "=v,0"(float %y)', "=v,0", "=v,v"),
        ('%r = call float asm "", "=v,0"(float %y)', 'asm ""', 'asm "v_not_b32 $0, $0"'),
    ],
)
def test_a_fold(body, old, new):
    ir = function(body)
    binary = llc(ir)
    assert status(ir, binary) == "proved"
    assert status(ir.replace(old, new), binary) == "unknown"


def test_a_dropped_product_is_listed():
    ir = function("%r = fmul float %x, 1.0")
    binary = llc(ir)
    assert any("need not quiet" in each for each in waveproof.validate(ir, binary).assumptions)
    assert status(function("%r = call float @llvm.canonicalize.f32(float %x)"), binary) == "unknown"


def test_a_swap_is_tried_until_it_succeeds():
    ir = function("%r = atomicrmw fmax ptr addrspace(1) %p, float %x monotonic")
    assert status(ir, edited(ir, "v_cmp_eq_u32", "v_cmp_ne_u32")) == "unknown"
    assert status(ir, edited(ir, r"s_cbranch_execnz.*", "")) == "unknown"


def test_a_wide_flat_atomic_may_meet_the_stack_of_the_caller():
    ir = function("%r = atomicrmw xchg ptr %q, i64 7 monotonic", "i64")
    told = ir.replace("monotonic", "monotonic, !noalias.addrspace !0") + "\n!0 = !{i32 5, i32 6}"
    assert [status(each, llc(told)) for each in (told, ir)] == ["proved", "unknown"]


@pytest.mark.parametrize(("rounding", "is_read"), [("tonearest", True), ("upward", False)])
def test_constrained_intrinsics_that_round_as_usual(rounding, is_read):
    modes = f'metadata !"round.{rounding}", metadata !"fpexcept.strict"'
    name = "@llvm.experimental.constrained.fadd.f32"
    ir = function(f"%r = call float {name}(float %x, float %y, {modes}) strictfp")
    ir = ir.replace(") {", ") strictfp {")
    if is_read:
        assert status(ir, llc(ir)) == "proved"
        assert status(ir.replace("fadd", "fmul"), llc(ir)) == "unknown"
    else:
        with pytest.raises(waveproof.Error, match="not supported"):
            status(ir, llc(ir))


@pytest.mark.parametrize("mode", [0, FLUSH])
@pytest.mark.parametrize("op", ["fmin", "fmax", "fmin_ieee", "fmax_ieee", "fcanonicalize"])
def test_a_selection_is_spelled_out_as_it_is_evaluated(op, mode):
    sizes = (0, 1, 0x3FF, 0x400, 0x3C00, 0x7BFF, 0x7C00, 0x7C01, 0x7E00)
    pairs = list(product([size | sign for size in sizes for sign in (0, 0x8000)], repeat=2))
    x, y = T.var("x", 16), T.var("y", 16)
    term = T.floating(op, *(x, y)[: 1 if op == "fcanonicalize" else 2], mode=mode)
    program = Program([term, *spelled_out([term])])
    columns = {x: [a for a, _ in pairs], y: [b for _, b in pairs]}
    wanted, found = program(dict.fromkeys(program.variables, 0) | columns)
    assert ((wanted == found) | (wanted & found & 0x7E00 == 0x7E00)).all()
