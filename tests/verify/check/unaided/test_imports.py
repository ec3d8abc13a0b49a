"""Functions that call functions which are only declared."""

import subprocess

import pytest

import waveproof
from support import tool
from support.foreign import edited, llc

DECLARED = "declare i32 @g(i32, i8 signext)\ndeclare i32 @h(i32, i8 signext)\n"
CALLS = f"""{DECLARED}
define i32 @f(i32 %a, i8 %b, ptr addrspace(1) %p) {{
  store i32 1, ptr addrspace(1) %p
  %r = call i32 @g(i32 %a, i8 %b)
  %s = sub i32 %r, %a
  ret i32 %s
}}"""
TAIL = f"""{DECLARED}
define i32 @f(i32 %a) {{
  %r = tail call i32 @g(i32 %a, i8 -1)
  ret i32 %r
}}"""
STACK = """declare void @g(<31 x i32>, ptr addrspace(5))
define i32 @f(<31 x i32> %v) {
  %own = alloca i32, addrspace(5)
  call void @g(<31 x i32> %v, ptr addrspace(5) %own)
  %r = load i32, ptr addrspace(5) %own
  ret i32 %r
}"""


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
@pytest.mark.parametrize("ir", [CALLS, TAIL, STACK], ids=["calls", "tail", "stack"])
def test_llc_is_proved(ir, mcpu):
    verdict = waveproof.validate(ir, llc(ir, mcpu))
    assert verdict.status == "proved", verdict.findings
    assert any("only declared" in each for each in verdict.assumptions)


@pytest.mark.parametrize(
    ("ir", "old", "new"),
    [
        (CALLS, "call i32 @g", "call i32 @h"),
        (CALLS, "@g(i32 %a", "@g(i32 0"),
        (CALLS, "signext", "zeroext"),
        (CALLS, "%s = sub", "%again = call i32 @g(i32 %a, i8 %b)\n%s = sub"),
        (CALLS, "%s = sub", "store i32 1, ptr addrspace(1) %p\n%s = sub"),
        (TAIL, "ret i32 %r", "ret i32 %a"),
    ],
)
def test_other_ir_is_not(ir, old, new):
    assert waveproof.validate(ir.replace(old, new), llc(ir)).status == "unknown"


@pytest.mark.parametrize(
    ("ir", "pattern", "replacement", "cause"),
    [
        (CALLS, "s_swappc", "s_mov_b32 s12, 0\ns_swappc", "s12 is not passed on"),
        (CALLS, "s_swappc", "v_mov_b32 v31, 0\ns_swappc", "v31 is not passed on"),
        (CALLS, "s_swappc", "s_add_i32 s32, s32, 4\ns_swappc", "aligned place"),
        (CALLS, r"s_add_i32 s32, s32, \d+", "", "at the return"),
        (CALLS, r"(s_swappc.*)", r"v_mov_b32 v5, v40\n\1\nv_mov_b32 v40, v5", "not shown"),
        (
            CALLS,
            r"(s_swappc.*)",
            r"""s_xor_saveexec_b32 s20, -1
            scratch_store_b32 off, v5, s32
            s_mov_b32 exec_lo, s20
            \1
            s_xor_saveexec_b32 s20, -1
            scratch_load_b32 v5, off, s32
            s_mov_b32 exec_lo, s20""",
            "overwrite a spill slot",
        ),
        (STACK.replace("<31", "<2"), r"s_add_i32 s32, s32, \d+", "", "overwrite a private object"),
        (STACK, r"(scratch_store_b32 off, v\d+, s32)", r"\1 offset:4", "not shown"),
        (TAIL, "s_setpc", "v_mov_b32 v40, 0\ns_setpc", "v40 is 0"),
    ],
)
def test_a_wrong_call_is_not(ir, pattern, replacement, cause):
    verdict = waveproof.validate(ir, edited(ir, pattern, replacement))
    assert verdict.status == "unknown"
    assert cause in verdict.findings[0].message


def calling(*lines):
    body = "\n".join(lines)
    declared = "declare void @g(i1)\ndeclare void @h(i1)"
    return f"{declared}\ndefine i32 @f(i1 %c, ptr addrspace(4) %p) {{\n{body}\n}}"


CHECK, ZERO = "call void @g(i1 %c)", "ret i32 0"
ASSUME, LOAD = "call void @llvm.assume(i1 %c)", "%x = load i32, ptr addrspace(4) %p"


@pytest.mark.parametrize(
    ("lines", "compiled"),
    [
        (("br i1 %c, label %a, label %b", "a:", CHECK, "unreachable", "b:", ZERO), (ZERO,)),
        ((CHECK, ASSUME, ZERO), (CHECK.replace("%c", "true"), ZERO)),
        ((CHECK, LOAD, "ret i32 %x"), (LOAD.replace("load", "load volatile"), CHECK, "ret i32 %x")),
    ],
    ids=["unreachable", "assume", "load"],
)
def test_a_callee_need_not_return(lines, compiled):
    assert waveproof.validate(calling(*lines), llc(calling(*compiled))).status == "unknown"


def test_a_promise_before_a_call_holds():
    compiled = calling(CHECK.replace("%c", "true"), ZERO)
    assert waveproof.validate(calling(ASSUME, CHECK, ZERO), llc(compiled)).status == "proved"


def test_a_callee_may_leave_stores_pending():
    ir = calling(CHECK, "call void @llvm.amdgcn.s.wait.storecnt(i16 0)", ZERO)
    objects = (llc(each, "gfx1201") for each in (ir, calling(CHECK, ZERO)))
    assert [waveproof.validate(ir, each).status for each in objects] == ["proved", "unknown"]


@pytest.mark.parametrize(("visibility", "kind"), [("hidden", "rel32"), ("", "gotpcrel32")])
def test_no_import_lies_next_to_another(visibility, kind):
    ir = calling(CHECK, CHECK.replace("@g", "@h"), ZERO).replace("declare", f"declare {visibility}")
    listing = llc(ir, filetype="asm").decode()
    for half, addend in (("lo", 4), ("hi", 12)):
        listing = listing.replace(f"h@{kind}@{half}+{addend}", f"g@{kind}@{half}+{addend + 8}")
    listing += f"\n.text\ns_add_u32 s0, s0, h@{kind}@lo\n"
    command = [tool("llvm-mc-22"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-filetype=obj"]
    binary = subprocess.run(command, input=listing.encode(), capture_output=True, check=True).stdout
    assert waveproof.validate(ir, llc(ir)).status == "proved"
    assert waveproof.validate(ir, binary).status != "proved"


def test_without_the_ir_an_import_is_an_error():
    with pytest.raises(waveproof.Error, match="undefined symbol 'g'"):
        waveproof.check(llc(TAIL))
