"""Inputs that take the ways kept for large sizes, and inputs past the limits."""

import numpy as np
import pytest

import waveproof
from support.backend_kernels import ITEMS, compile_and_compare, inputs, kernel, outputs


def test_a_long_chain_of_calls():
    functions = "define i32 @f0(i32 %a) {\n ret i32 %a\n}\n"
    for n in range(250):
        body = f"%b = call i32 @f{n}(i32 %a)\n%c = mul i32 %b, 3\n%d = add i32 %c, {n}\nret i32 %d"
        functions += f"define i32 @f{n + 1}(i32 %a) {{\n{body}\n}}\n"
    body = "%y = call i32 @f250(i32 %x)\nstore i32 %y, ptr addrspace(1) %dst\nret void"
    expected = inputs()[:ITEMS]
    for n in range(250):
        expected = expected * np.uint32(3) + np.uint32(n)
    built = waveproof.compile(kernel(body, declarations=functions), mcpu="gfx1100")
    assert outputs(built).tolist() == expected.tolist()


def test_parts_of_a_wide_vector():
    body = """%v = load <40 x i32>, ptr addrspace(1) %src, align 4
      %w = add <40 x i32> %v, splat (i32 1)
      %bytes = bitcast <40 x i32> %w to <32 x i40>
      %part = extractelement <32 x i40> %bytes, i32 21
      %y = trunc i40 %part to i32
      store i32 %y, ptr addrspace(1) %dst
      ret void"""
    words = (inputs() + 1).astype(np.uint64)
    expected = (words[26:][:ITEMS] >> 8 | words[27:][:ITEMS] << 24) & 0xFFFFFFFF
    assert outputs(compile_and_compare(kernel(body))).tolist() == expected.tolist()


def test_a_shift_of_a_wide_and_ragged_integer():
    body = """%v = load i160, ptr addrspace(1) %src, align 4
      %by = zext i32 %t to i160
      %twice = add i160 %by, %by
      %w = lshr i160 %v, %twice
      %y = trunc i160 %w to i32
      store i32 %y, ptr addrspace(1) %dst
      ret void"""
    values = (int.from_bytes(inputs()[t : t + 5].tobytes(), "little") for t in range(ITEMS))
    expected = [value >> 2 * t & 0xFFFFFFFF for t, value in enumerate(values)]
    assert outputs(waveproof.compile(kernel(body), mcpu="gfx1100")).tolist() == expected


def test_nested_repeats_past_the_limit_are_refused_before_they_are_expanded():
    text = ".rept 1000\n" * 3 + "no_such_instruction\n" + ".endr\n" * 3
    with pytest.raises(waveproof.Error, match="expand to more than 1,000,000 lines"):
        waveproof.assemble(text, mcpu="gfx900")
    skipped = ".rept 1000\n.if 0\n.rept 1000000\ns_nop 0\n.endr\n.endif\n.endr\ns_endpgm"
    assert "s_nop" not in waveproof.disassemble(waveproof.assemble(skipped, mcpu="gfx900"))
