"""Inline assembly that only computes, in code with no witness."""

import pytest

from support.foreign import search, stores

FLUSHING = '%out) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {'


def assembly(text, constraints="=v,v"):
    return f'%r = call i32 asm "{text}", "{constraints}"(i32 %x)'


def test_the_code_must_compute_what_the_text_does():
    ir = stores(assembly("v_xor_b32 $0, 5, $1"))
    assert search(ir, ir).status == "proved"
    assert search(ir, stores("%r = xor i32 %x, 5")).status == "proved"
    assert search(ir, stores("%r = xor i32 %x, 4")).status == "unknown"


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("v_mul_f32 $0, 1.0, $1", "fmul float %f, 1.0"),
        ("v_add_f32 $0, 0x80000000, $1", "fadd float %f, -0.0"),
    ],
)
def test_what_llvm_may_fold_in_the_ir_it_may_not_in_assembly(text, plain):
    beside = f"%f = bitcast i32 %x to float\n%p = {plain}\nstore float %p, ptr addrspace(1) %out\n"
    ir, dropped = (
        stores(beside + each).replace("%out) {", FLUSHING)
        for each in (assembly(text, "=v,v,v").replace("%x)", "%x, float %p)"), "%r = add i32 %x, 0")
    )
    assert search(dropped, dropped).status == "proved"
    assert search(ir, dropped).status == "unknown"
