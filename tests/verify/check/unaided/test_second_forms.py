"""Forms that an instruction's flags allow: each is proved, and none without the flag."""

import pytest

import waveproof
from support.foreign import llc, stores
from waveproof.specs.ir.program import terms_of
from waveproof.specs.lemmas.general import LEMMAS
from waveproof.specs.llvm.prepare import prepare
from waveproof.specs.objects.reader import read_code_object
from waveproof.specs.terms.known_bits import KnownBits
from waveproof.specs.witness import KernelWitness, Step
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.unaided.attempt import Attempt
from waveproof.verify.check.unaided.goal import Goal

ARGUMENTS = "float %x, float %y, <4 x float> %v, i32 %i"


def function(body):
    return f"define float @k({ARGUMENTS}) {{\n{body.replace(' | ', chr(10))}\nret float %r\n}}"


def status(ir, binary):
    return waveproof.validate(ir, binary, budget=30).status


SUM = "%r = call reassoc float @llvm.vector.reduce.fadd.v4f32(float -0.0, <4 x float> %v)"
SCALED = "%m = fmul reassoc float %x, 0x3FB99999A0000000 | %r = fmul reassoc float %m, 3.0"
LESSER = "%c = fcmp nnan olt float %x, %y | %r = select nnan nsz i1 %c, float %x, float %y"


@pytest.mark.parametrize(
    ("body", "old", "new"),
    [
        (SUM, "reassoc", ""),
        (SUM, "-0.0", "0.0"),
        (SUM, "fadd", "fmul"),
        (SUM.replace("-0.0", "%x"), "%x, <", "%y, <"),
        (SCALED, "%m = fmul reassoc", "%m = fmul"),
        (SCALED, "%r = fmul reassoc", "%r = fmul"),
        (SCALED, "3.0", "5.0"),
        (LESSER, "nnan", ""),
        (LESSER, "nsz", ""),
        (LESSER, "olt", "ogt"),
        ("%s = fadd nsz float %x, 0.0 | %r = fmul float %s, %y", "nsz", ""),
        ("%s = fsub nsz float 0.0, %x | %r = fmul float %s, %y", "nsz", ""),
        ("%r = call float @llvm.canonicalize.f32(float 0x7FF4000000000000)", "7FF4", "7FF0"),
    ],
)
def test_a_second_form(body, old, new):
    ir = function(body)
    binary = llc(ir)
    assert status(ir, binary) == "proved"
    assert status(ir.replace(old, new), binary) == "unknown"


def test_an_instruction_has_one_form_for_all_its_uses():
    twice = function(f"{SCALED.replace('%r =', '%s =')} | %r = fdiv float %s, %s")
    mixed = function(
        f"{SCALED.replace('reassoc', '').replace('%r =', '%s =')}"
        " | %once = fmul float %x, 0x3FD3333340000000 | %r = fdiv float %s, %once"
    )
    assert status(twice, llc(twice)) == "proved"
    assert status(twice, llc(mixed)) == "unknown"


def test_an_undefined_operand_is_poison_only_where_a_nan_would_be():
    ir, anything = function("%r = fadd nnan float %x, undef"), llc(function("%r = fneg float %y"))
    assert status(ir, anything) == "proved"
    assert status(ir.replace("nnan", "nsz"), anything) == "unknown"


@pytest.mark.parametrize(("flag", "verdict"), [("", "unknown"), ("contract", "proved")])
def test_a_product_with_one_does_not_pass_on_its_leave_to_fuse(flag, verdict):
    other = "%u = extractelement <4 x float> %v, i32 0 | %w = fmul contract float %u, %u"
    addend = "%z = fmul contract float %x, %y"
    if not flag:
        addend = "%p = fmul float %x, %y | %z = fmul contract float %p, 1.0"
    ir = function(f"{other} | {addend} | %r = fadd contract float %w, %z")
    fused = function(f"{other} | %r = call float @llvm.fma.f32(float %x, float %y, float %w)")
    assert status(ir, llc(fused)) == verdict


def test_no_step_takes_apart_a_sum_that_may_be_fused():
    ir = stores("""%f = bitcast i32 %x to float
      %p = fmul contract float %f, %f
      %s = fadd contract float %p, %f
      %r = bitcast float %s to i32""")
    goal = Goal(prepare(ir, (), "", "k")[0], "k", read_code_object(llc(ir)))
    (total,) = (each for each in terms_of(goal.kernel) if each.op == "fmuladd")
    split = Step(LEMMAS["fmuladd.split"].apply(total, KnownBits()), "fmuladd.split")
    with pytest.raises(Failure, match="only the prover settles"):
        Attempt(goal, KernelWitness(steps={total: split}), None, {})
