"""IR as it really comes: other spellings read the same, and bad input gets one message."""

import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import pytest

from support import tool
from waveproof.specs.errors import Error
from waveproof.specs.ir.text import show_kernel
from waveproof.specs.llvm.reader import read_module

CLEAN = """; a comment
target triple = "amdgcn-amd-amdhsa"
@table = addrspace(4) constant [2 x i32] [i32 3, i32 4]
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %a) {
entry:
  %p = getelementptr i32, ptr addrspace(4) @table, i32 %a
  %v = load i32, ptr addrspace(4) %p, align 4
  %w = call i32 @twice(i32 %v)
  store i32 %w, ptr addrspace(1) %out, align 4
  ret void
}
"""
TWICE = "define i32 @twice(i32 %x) noinline optnone {\n  %y = add i32 %x, %x\n  ret i32 %y\n}\n"
WHOLE = CLEAN + TWICE


def shown(source, **options):
    return show_kernel(read_module(source, **options).kernels[0])


def bitcode(text):
    return llvm.parse_assembly(text, llvm.create_context()).as_bitcode()


SPELLINGS = {
    "CRLF": WHOLE.replace("\n", "\r\n").encode(),
    "CR": WHOLE.replace("\n", "\r").encode(),
    "UTF-8 mark": WHOLE.encode("utf-8-sig"),
    "UTF-16": WHOLE.replace("\n", "\r\n").encode("utf-16"),
    "Latin-1": WHOLE.replace("a comment", "caf\xe9").encode("latin-1"),
    "names": WHOLE.replace("%v", '%"v, !é"').replace("@t", "@ü").replace("@üable", '@"ü = {"')
    .replace("@üwice", '@"noinline (x)"').replace("entry", '"first: block"'),
    "typed pointers": WHOLE.replace("ptr addrspace(1)", "i32 addrspace(1)*"),
    "no triple": WHOLE.replace("target triple", "; target triple").replace("amdgcn", "x86_64"),
    "one line": " ".join(WHOLE.splitlines()[1:]),
}  # fmt: skip


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling_changes_nothing(name):
    assert shown(SPELLINGS[name]) == shown(WHOLE)


def test_bitcode_reads_as_text_does():
    assert shown(bitcode(WHOLE)) == shown(WHOLE)


def test_old_kernels_may_call_kernels():
    caller = """define amdgpu_kernel void @outer(ptr addrspace(1) %out) {
      call amdgpu_kernel void @k(ptr addrspace(1) %out, i32 1)
      ret void }"""
    assert show_kernel(read_module(WHOLE + caller).kernels[1]).count(", 8\n") == 1


def test_debug_info_changes_nothing():
    source = b"""int sum(int n) { int s = 0; while (n) s += n--; return s; }
        kernel void k(global int *out) { *out = sum(*out); }"""
    command = [tool("clang-22"), "-xcl", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O0"]
    plain, debug = (
        subprocess.check_output([*command, *flags, "-S", "-emit-llvm", "-o-", "-"], input=source)
        for flags in ([], ["-g"])
    )
    assert shown(debug) == shown(plain)
    assert "private" not in shown(plain)


def test_libraries_may_need_each_other_and_give_way_to_the_program():
    program = CLEAN + "declare i32 @twice(i32)\n"
    outer = "declare i32 @inner(i32)\n" + TWICE.replace("add i32 %x, %x", "call i32 @inner(i32 %x)")
    inner = TWICE.replace("twice", "inner")
    assert shown(program, libraries=[bitcode(inner), outer]) == shown(WHOLE)
    assert shown(WHOLE, libraries=[TWICE.replace("add", "mul")]) == shown(WHOLE)
    assert "LLVM's linking" in read_module(WHOLE, libraries=[inner]).trusted


def doubling_calls(levels):
    functions = [
        f"define void @f{n}() {{\n call void @f{n + 1}()\n call void @f{n + 1}()\n ret void }}\n"
        for n in range(levels)
    ]
    entry = "define amdgpu_kernel void @k() {\n call void @f0()\n ret void }\n"
    return entry + "".join(functions) + f"declare void @f{levels}()"


INVALID = WHOLE.replace("call i32 @twice(i32 %v)", "add i32 %w, 1")
DEBUG_FLAG = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'
BAD = {
    "<input>:7:8: error: expected instruction opcode": WHOLE.replace("load", "lode"),
    "<input>:1:1: error: expected top-level entity": "kernel void k() {}",
    "<input>:1:4: error: a NUL byte": WHOLE.replace("a comment", "a\0comment"),
    "invalid IR: Only PHI nodes": INVALID + DEBUG_FLAG,
    "an ELF object, not LLVM IR": b"\x7fELF\x02\x01\x01\0",
    "the triple is x86_64-linux": WHOLE.replace("amdgcn-amd-amdhsa", "x86_64-linux"),
    "the data layout has E": 'target datalayout = "E"\n' + WHOLE,
    "defines no kernel": "",
    "cannot return an i1": "define amdgpu_ps i1 @s() { ret i1 true }",
    "cannot pass a fat pointer": "define amdgpu_ps void @s(ptr addrspace(7) inreg %p) { ret void }",
    "brackets are nested": "@g = global " + "[1 x " * 100_000,
    "more than 500,000 instructions": doubling_calls(40),
    "larger than 64 MiB": WHOLE.replace("[2 x i32] [i32 3, i32 4]", "[99999999 x i32] poison"),
    "bitcode is damaged": b"BC\xc0\xde" + bytes(60),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_gets_a_message(message, capfd):
    with pytest.raises(Error) as raised:
        read_module(BAD[message])
    assert message in str(raised.value)
    assert capfd.readouterr().err == ""


def test_a_long_chain_of_metadata_does_not_crash_the_caller():
    chain = "".join(f"!{n + 1} = !{{!{n}}}\n" for n in range(200_000))
    with pytest.raises(Error, match="cannot be read"):
        read_module(WHOLE + "!0 = !{}\n!all = !{!200000}\n" + chain)


def test_damaged_bitcode_is_refused():
    good, rng = bitcode(WHOLE), random.Random(1)
    for _ in range(3):
        at = rng.randrange(64, len(good) // 2)
        with pytest.raises(Error):
            read_module(good[:at] + rng.randbytes(200) + good[at + 200 :])


def test_threads_do_not_disturb_each_other():
    sources = [WHOLE.replace("add i32 %x, %x", f"add i32 %x, {n}") for n in range(24)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(shown, sources)) == [shown(source) for source in sources]
