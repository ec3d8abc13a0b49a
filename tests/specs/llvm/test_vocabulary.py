"""Whatever a module says is honoured, safe to drop, refused, or named."""

import re

import numpy as np
import pytest

import waveproof
from support.foreign import llc
from waveproof.specs.llvm.vocabulary import table
from waveproof.specs.objects.reader import read_code_object


def module(top="", attributes="", body="store i32 1, ptr addrspace(1) %out"):
    return f"""target triple = "amdgcn-amd-amdhsa"
    {top}
    define amdgpu_kernel void @k(ptr addrspace(1) %out) {attributes} {{
      {body}
      ret void
    }}"""


def build(text, mcpu="gfx1100", **options):
    return waveproof.compile(text, mcpu=mcpu, verify=True, **options)


def descriptor(built):
    return read_code_object(built.binary).kernels["k"].descriptor


CALLED = 'define internal void @f() "amdgpu-gds-size"="4" { ret void }'
FLAG = '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"new flag", i32 1}'
NOT_UNDERSTOOD = {
    '"amdgpu-new"': module(attributes='"amdgpu-new"="1"'),
    "naked": module(attributes="naked", body=""),
    "prologue": module(attributes="prologue i32 7"),
    "+tgsplit": module(attributes='"target-features"="+dpp,+tgsplit"'),
    "+new-mode": module(attributes='"target-features"="+new-mode"'),
    '"amdgpu-gds-size"': module(CALLED, body="call void @f()"),
    "!amdgpu.new": module("!0 = !{}", body="store i32 1, ptr addrspace(1) %out, !amdgpu.new !0"),
    "flag:new flag": module(FLAG),
    "thread_local": module(
        "@t = thread_local addrspace(1) global i32 0", body="store i32 1, ptr addrspace(1) @t"
    ),
    "!absolute_symbol": module(
        "@l = addrspace(3) global i32 poison, !absolute_symbol !0\n!0 = !{i32 8, i32 9}",
        body="store i32 1, ptr addrspace(3) @l",
    ),
}


@pytest.mark.parametrize("word", NOT_UNDERSTOOD)
def test_what_is_not_understood_is_named(word):
    built = build(NOT_UNDERSTOOD[word])
    assert built.verdict.status == "unknown"
    assert f"the IR's {word} is not" in built.verdict.findings[-1].message
    assert any(word in warning for warning in built.warnings)


@pytest.mark.parametrize(
    "text",
    [
        module(CALLED),
        module("!0 = !{}", body="store i32 1, ptr addrspace(1) %out, !my.own !0"),
        module(attributes='"target-features"="-tgsplit,+dot7-insts" nounwind optsize'),
        module('@s = private addrspace(4) constant [11 x i8] c"naked @k #9"'),
        module(body='br label %naked\nnaked:\nbr label %"gc \\22"\n"gc \\22":'),
    ],
)
def test_what_cannot_matter_costs_no_proof(text):
    built = build(text)
    assert (built.verdict.status, built.warnings) == ("proved", ())


CONSTRUCTOR = """define internal void @f() { ret void }
@llvm.global_%s = appending addrspace(1) global [1 x {i32, ptr, ptr}]
  [{i32, ptr, ptr} {i32 1, ptr @f, ptr null}]"""


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        ('module asm ".set a, 7"', "module asm"),
        (CONSTRUCTOR % "ctors", "constructors"),
        (CONSTRUCTOR % "dtors", "destructors"),
    ],
)
def test_what_would_not_run_is_refused(top, cause):
    with pytest.raises(waveproof.Error, match=cause):
        build(module(top))


@pytest.mark.parametrize(
    "top",
    [
        "define i32 @lost(i32 %x) { ret i32 %x }",
        "@v = addrspace(1) global i32 0\n@lost = alias i32, ptr addrspace(1) @v",
        '@lost = addrspace(1) global i32 0, section "mine"',
        "define internal void @f() { ret void }\n@lost = addrspace(1) global ptr @f",
    ],
)
def test_what_is_left_out_has_a_note(top):
    built = build(module(top))
    (note,) = built.verdict.findings
    assert (built.verdict.status, built.warnings) == ("proved", (note.message,))
    assert "@lost" in note.message


def test_each_word_has_one_row():
    from waveproof.specs.llvm import vocabulary

    lines = vocabulary.Path(vocabulary.__file__).with_suffix(".txt").read_text().splitlines()
    assert sum(len(line.split()) for line in lines if line.startswith(" ")) == len(table())


def test_printf_formats_reach_the_note():
    text = module('!llvm.printf.fmts = !{!0}\n!0 = !{!"1:1:4:%d, {y}"}')
    assert waveproof.read_metadata(build(text).binary)["amdhsa.printf"] == ["1:1:4:%d, {y}"]
    assert waveproof.validate(text, llc(text)).status == "proved"
    assert waveproof.validate(text, llc(module())).status == "unknown"


def test_modes_are_honoured():
    modes = '"amdgpu-ieee"="false" "amdgpu-dx10-clamp"="false" "target-features"="+cumode"'
    fields = descriptor(built := build(text := module(attributes=modes)))
    assert built.verdict.status == "proved"
    assert not (fields["ieee_mode"] or fields["dx10_clamp"] or fields["workgroup_processor_mode"])
    assert waveproof.validate(text, llc(module())).status == "unknown"


def test_a_minimum_outside_ieee_mode_ignores_a_signalling_nan():
    body = """%x = load float, ptr addrspace(1) %out
      %m = call float @llvm.minimumnum.f32(float %x, float 2.0)
      store float %m, ptr addrspace(1) %out"""
    out = np.array([0x7FA00000], np.uint32)
    built = build(module(attributes='"amdgpu-ieee"="false"', body=body))
    waveproof.run(built.binary, "k", (1,), (1,), [out])
    assert out.view(np.float32)[0] == 2


def test_target_settings_reach_the_object():
    text = module(attributes='"target-features"="-xnack,+sramecc"')
    built = build(text, "gfx942")
    wanted = "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-"
    assert waveproof.read_metadata(built.binary)["amdhsa.target"] == wanted
    again = waveproof.assemble(built.assembly, link=True)
    assert again[48:52] == built.binary[48:52] == (0xE4C).to_bytes(4, "little")
    opposite = waveproof.compile(text, mcpu="gfx942", mattr="+xnack").binary
    assert waveproof.validate(text, opposite).status == "unknown"


def test_kernels_that_disagree_on_the_wave_size_are_refused():
    other = 'define amdgpu_kernel void @j() "target-features"="+wavefrontsize64" { ret void }'
    with pytest.raises(waveproof.Error, match="different wave sizes"):
        build(module(other))


@pytest.mark.parametrize(
    "raw", [b"a\rb", b"a\r\nb", b"caf\xe9", b"\\\xe9", b" undef ", b"target triple = "]
)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_string_keeps_its_bytes(raw, line_end):
    string = f'[{len(raw)} x i8] c"RAW"'
    text = module(
        '; a " in a comment', body=f'store {string}, ptr addrspace(1) %out\n%"x" = add i8 0, 0'
    )
    source = text.encode().replace(b"\n", line_end).replace(b"RAW", raw)
    binary, out = waveproof.compile(source, mcpu="gfx1100").binary, np.zeros(len(raw), np.uint8)
    waveproof.run(binary, "k", (1,), (1,), [out])
    assert out.tobytes() == raw
    assert waveproof.validate(source, binary).status == "proved"


def test_a_string_of_assembly_keeps_its_bytes():
    source = b'; "\r\n.section .rodata\r\n.ascii "<caf\xe9\r>"\r\n'
    assert b"<caf\xe9\r>" in waveproof.assemble(source, mcpu="gfx1100")


def test_names_in_metadata_stay_strings():
    named = ".name: n\n        .type_name: 1e3"
    listing = re.sub(r"\.name: \w+", named, build(module()).assembly, count=1)
    (kernel,) = waveproof.read_metadata(waveproof.assemble(listing))["amdhsa.kernels"]
    assert (kernel[".args"][0][".name"], kernel[".args"][0][".type_name"]) == ("n", "1e3")
