"""Shaders with no witness."""

import re
import subprocess

import pytest

import waveproof
from support import shaders, tool

TINT = """define amdgpu_ps float @tint(<4 x i32> inreg %buffer, float %a, float %b) {
  %sum = fadd float %a, %b
  call void @llvm.amdgcn.raw.buffer.store.f32(float %a, <4 x i32> %buffer, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 3, float %sum, float %b, float 0.0, float 0.0, i1 true, i1 true)
  ret float %sum
}"""  # noqa: E501


def verdict(ir, compiled):
    return waveproof.validate(ir, shaders.llc(compiled, "gfx1030"), mtriple=shaders.TRIPLE)


def test_llc_is_proved():
    found = verdict(TINT, TINT)
    assert (found.status, found.tiers) == ("proved", ("core", "gcn", "pal", "unaided"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("fadd", "fsub"),
        ("ret float %sum", "ret float %b"),
        ("i1 true, i1 true", "i1 false, i1 true"),
        ("i32 0, i32 3", "i32 1, i32 3"),
        ("i32 0, i32 0, i32 0", "i32 4, i32 0, i32 0"),
        ("call void @llvm.amdgcn.raw", "; "),
        ("float %b) {", 'float %b) "denormal-fp-math"="preserve-sign" {'),
    ],
)
def test_another_shader_is_not(old, new):
    assert verdict(TINT, TINT.replace(old, new)).status == "unknown"


STORE = "call void @llvm.amdgcn.raw.buffer.store.f32(float %v, <4 x i32> %b, i32 %x, i32 {}, i32 0)"
EMIT = f"""define amdgpu_gs void @emit(<4 x i32> inreg %b, i32 inreg %m, i32 %x, float %v) {{
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  {STORE.format("%i")}
  %next = add i32 %i, 4
  %again = icmp ult i32 %next, 8
  br i1 %again, label %loop, label %after
after:
  %c = icmp eq i32 %x, 0
  br i1 %c, label %some, label %all
some:
  {STORE.format(64)}
  br label %all
all:
  call void @llvm.amdgcn.s.sendmsg(i32 34, i32 %m)
  ret void
}}"""
SOME = """s_mov_b32 m0, s4; s_mov_b32 s5, exec_lo
buffer_store_dword v1, v0, s[0:3], 0 offen; buffer_store_dword v1, v0, s[0:3], 4 offen
v_cmpx_eq_u32 0, v0; s_cbranch_execz .Lrest; buffer_store_dword v1, v0, s[0:3], 64 offen"""
ONCE = ".Lrest:; s_mov_b32 exec_lo, s5; s_sendmsg 34"
TWICE = """s_sendmsg 34; .Lrest:; s_andn2_b32 exec_lo, s5, exec_lo
s_cbranch_execz .Lend; s_sendmsg 34; .Lend:"""


@pytest.mark.parametrize(("rest", "status"), [(ONCE, "proved"), (TWICE, "unknown")])
def test_a_message_after_an_unrolled_loop_is_sent_once(rest, status):
    def run(name, text, *options):
        command = [tool(name), "-mcpu=gfx1030", *options, "-o", "-"]
        return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout

    code = f"\n{SOME}; {rest}; s_endpgm".replace(";", "\n")
    listing = run("llc-22", EMIT, f"-mtriple={shaders.TRIPLE}").decode()
    listing = re.sub(r"(?s)\n; %bb.0.*s_endpgm", code, listing)
    binary = run("llvm-mc-22", listing, f"-triple={shaders.TRIPLE}", "-filetype=obj")
    assert waveproof.validate(EMIT, binary, mtriple=shaders.TRIPLE).status == status
