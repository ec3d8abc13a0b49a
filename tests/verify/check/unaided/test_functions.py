"""Plain functions: llc's code is proved, and code that breaks the calling convention is not."""

import subprocess

import pytest

import waveproof
from support import tool
from support.foreign import edited, llc

MEAN = """define i32 @f(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  %half = lshr i32 %sum, 1
  ret i32 %half
}"""
WAIT, RETURN = "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)", "s_setpc_b64 s[30:31]"
BODY = "v_add_nc_u32 v0, v0, v1; v_lshrrev_b32 v0, 1, v0"

CALLS = """define internal i32 @g(i32 %x) noinline {
  %r = mul i32 %x, %x
  ret i32 %r
}
define i32 @f(i32 %a, i32 %b) {
  %r = call i32 @g(i32 %a)
  %s = sub i32 %r, %b
  ret i32 %s
}"""
ON_THE_STACK = """
define i32 @f(<31 x i32> %v, i16 %a, ptr addrspace(5) byval([3 x i32]) %p, i32 %b) {
  %own = alloca [8 x i32], addrspace(5)
  %q = getelementptr i32, ptr addrspace(5) %own, i16 %a
  store volatile i32 %b, ptr addrspace(5) %q
  %r = load i32, ptr addrspace(5) %p
  ret i32 %r
}"""
RIGHT = {
    "calls": CALLS,
    "stack": ON_THE_STACK,
    "types": """define fastcc {<3 x half>, i1, i64} @f(i8 signext %a, i48 inreg %b, <3 x half> %c) {
      %x = sext i8 %a to i64
      %y = zext i48 %b to i64
      %z = add i64 %x, %y
      %1 = insertvalue {<3 x half>, i1, i64} poison, <3 x half> %c, 0
      %2 = insertvalue {<3 x half>, i1, i64} %1, i64 %z, 2
      ret {<3 x half>, i1, i64} %2
    }""",
    "inputs": """define i32 @f() {
      %a = call i32 @llvm.amdgcn.workitem.id.y()
      %b = call i32 @llvm.amdgcn.workgroup.id.z()
      %p = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
      %c = load i32, ptr addrspace(4) %p
      %d = add i32 %a, %b
      %r = xor i32 %c, %d
      ret i32 %r
    }""",
    "loop": """define i32 @f(ptr addrspace(1) %p, i32 %n) {
    entry:
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [%next, %loop]
      %sum = phi i32 [0, %entry], [%more, %loop]
      %x = load volatile i32, ptr addrspace(1) %p
      %more = add i32 %sum, %x
      %next = add i32 %i, 1
      %again = icmp ult i32 %next, %n
      br i1 %again, label %loop, label %done
    done:
      ret i32 %more
    }""",
    "unreachable": "define void @f() {\n unreachable\n}",
}


def written(code, mcpu="gfx1100"):
    lines = code.replace(";", "\n")
    return waveproof.assemble(f".text\n.globl f\n.type f,@function\nf:\n{lines}\n", mcpu=mcpu)


def causes(verdict):
    assert verdict.status == "unknown"
    return " ".join(finding.message for finding in verdict.findings)


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100", "gfx1201"])
@pytest.mark.parametrize("name", RIGHT)
def test_llc_is_proved(name, mcpu):
    verdict = waveproof.validate(RIGHT[name], llc(RIGHT[name], mcpu))
    assert (verdict.status, list(verdict.kernels)) == ("proved", ["f"]), verdict.findings
    assert "functions" in verdict.tiers
    assert any("calling convention" in each for each in verdict.assumptions)


def test_the_graphics_convention_is_proved():
    ir = """target triple = "amdgcn-amd-amdpal"
    define amdgpu_gfx i32 @f(i32 inreg %a, <32 x i32> %v) {
      %b = extractelement <32 x i32> %v, i32 31
      %r = sub i32 %a, %b
      ret i32 %r
    }"""
    code = f"{WAIT}; s_mov_b32 s{{}}, 0; v_sub_nc_u32 v0, s4, v31; {RETURN}"
    assert waveproof.validate(ir, written(code.format(34))).status == "proved"
    assert "s5 is 0" in causes(waveproof.validate(ir, written(code.format(5))))


SAVING = "scratch_store_b32 off, v40, s32 {}; v_mov_b32 v40, 0; scratch_load_b32 v40, off, s32 {}"


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("v_mov_b32 v39, 0; s_mov_b32 s40, 0", None),
        ("v_mov_b32 v40, 0", "v40 is 0"),
        ("s_mov_b32 s34, 0", "s34 is 0"),
        ("s_add_i32 s32, s32, 16", "s32 is add"),
        ("s_add_i32 s30, s30, 4", "s30 is add"),
        (f"{SAVING.format('', '')}; {WAIT}", None),
        (SAVING.format("", ""), "needs a wait for vmcnt"),
        (f"{SAVING.format('', 'offset:4')}; {WAIT}", "v40 is"),
        (f"{SAVING.format('offset:-4', 'offset:-4')}; {WAIT}", "no spill"),
        ("scratch_store_b32 off, v0, off", "no spill"),
        ("s_mov_b32 exec_lo, -1", "no work-item may be active"),
        ("s_and_b32 exec_lo, exec_lo, 1", "exactly once"),
        ("s_or_saveexec_b32 s0, -1; s_mov_b32 exec_lo, s0", None),
        ("s_or_saveexec_b32 s0, -1; v_mov_b32 v5, 0; s_mov_b32 exec_lo, s0", "to keep v5"),
        ("v_writelane_b32 v5, s0, 0", "to keep v5"),
        ("s_nop 0; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "the caller's wave"),
        ("s_denorm_mode 0", "s_denorm_mode"),
        ("v_add_nc_u32 v0, 1, v0", "was not shown"),
        ("s_endpgm", "exactly once"),
    ],
)
def test_the_caller_gets_back_all_that_it_may_expect(extra, cause):
    verdict = waveproof.validate(MEAN, written(f"{WAIT}; {BODY}; {extra}; {RETURN}"))
    assert verdict.status == "proved" if cause is None else cause in causes(verdict)


@pytest.mark.parametrize("wait", ["s_nop 0", "s_waitcnt vmcnt(0) lgkmcnt(0)"])
def test_a_function_waits_for_its_caller(wait):
    assert "start with a wait" in causes(
        waveproof.validate(MEAN, written(f"{wait}; {BODY}; {RETURN}"))
    )


def test_a_release_waits_for_the_stores_of_the_caller():
    ir = "define void @f() {\n fence release\n ret void\n}"
    assert waveproof.validate(ir, llc(ir)).status == "proved"
    assert "vscnt" in causes(waveproof.validate(ir, written(f"{WAIT}; {RETURN}")))


@pytest.mark.parametrize(("space", "status"), [(4, "proved"), (1, "unknown")])
def test_the_scalar_cache_may_miss_what_the_caller_wrote(space, status):
    ir = f"""define i32 @f(ptr addrspace({space}) inreg noalias readonly %p) {{
      %r = load i32, ptr addrspace({space}) %p
      ret i32 %r
    }}"""
    code = f"{WAIT}; s_load_b32 s0, s[0:1]; {WAIT}; v_mov_b32 v0, s0; {RETURN}"
    assert waveproof.validate(ir, written(code)).status == status


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ("i8 @f(i8 %a)", "proved"),
        ("zeroext i8 @f(i8 zeroext %a)", "proved"),
        ("zeroext i8 @f(i8 %a)", "unknown"),
        ("signext i8 @f(i8 zeroext %a)", "unknown"),
        ("i8 @f(i8 inreg %a)", "unknown"),
        ("coldcc i8 @f(i8 %a)", "unknown"),
    ],
)
def test_the_signature_says_where_bits_are(header, status):
    ir = f"define {header} {{\n ret i8 %a\n}}"
    assert waveproof.validate(ir, written(f"{WAIT}; {RETURN}")).status == status


@pytest.mark.parametrize(
    ("ir", "pattern", "replacement", "mcpu"),
    [
        (CALLS, r"scratch_load_b32 v\d+, off, s33.*", "", "gfx1100"),
        (CALLS, r"v_readlane_b32 s31.*", "", "gfx1100"),
        (CALLS, r"s_mov_b32 s32, s33|s_add_i32 s32, s32, -16", "", "gfx1100"),
        (ON_THE_STACK, "s32 offset:16", "s32 offset:12", "gfx1100"),
        (ON_THE_STACK, "s32 offset:4", "s32 offset:8", "gfx900"),
        (ON_THE_STACK, r"s\[0:3\], s32", "s[0:3], 0", "gfx900"),
        (MEAN, "s_setpc", "s_mov_b32 s1, 0\ns_setpc", "gfx900"),
        (MEAN, "s_setpc", "s_mov_b32 flat_scratch_lo, 0\ns_setpc", "gfx900"),
    ],
)
def test_a_wrong_frame_is_not_proved(ir, pattern, replacement, mcpu):
    assert waveproof.validate(ir, edited(ir, pattern, replacement, mcpu)).status == "unknown"


@pytest.mark.parametrize(("stored", "status"), [("p", "unknown"), ("q", "proved")])
def test_noalias_belongs_to_its_own_argument(stored, status):
    ir = f"""define i32 @f(i32 %a, ptr %p, ptr noalias %q, ptr %r) {{
      store i32 %a, ptr %{stored}
      %x = load i32, ptr %r
      ret i32 %x
    }}"""
    store = f"flat_store_b32 {'v[1:2]' if stored == 'p' else 'v[3:4]'}, v0"
    code = f"{WAIT}; flat_load_b32 v7, v[5:6]; {store}; {WAIT}; v_mov_b32 v0, v7; {RETURN}"
    assert waveproof.validate(ir, written(code)).status == status


@pytest.mark.parametrize(("value", "status"), [(0, "proved"), (-1, "unknown")])
def test_an_undefined_result_is_still_extended(value, status):
    ir = "define zeroext i8 @f() {\n ret i8 undef\n}"
    code = f"{WAIT}; v_mov_b32 v0, {value}; {RETURN}"
    assert waveproof.validate(ir, written(code)).status == status


@pytest.mark.parametrize(("first", "status"), [("undef", "proved"), ("7", "unknown")])
def test_a_byte_that_is_partly_defined_is_stored(first, status):
    ir = f"define void @f(ptr %p) {{\n store <2 x i4> <i4 {first}, i4 undef>, ptr %p\n ret void\n}}"
    assert waveproof.validate(ir, written(f"{WAIT}; {RETURN}")).status == status


@pytest.mark.parametrize(
    ("header", "body", "cause"),
    [
        ("amdgpu_gfx i1 @f(i1 %a)", "ret i1 %a", "on the stack"),
        (
            "i32 @f(ptr addrspace(7) %p)",
            "%r = ptrtoint ptr addrspace(7) %p to i32\n ret i32 %r",
            "fat pointer",
        ),
        (
            "i48 @f(<2 x i48> %v)",
            "%r = extractelement <2 x i48> %v, i32 0\n ret i48 %r",
            "wide elements",
        ),
    ],
)
def test_arguments_that_llvm_passes_elsewhere(header, body, cause):
    ir = f"define {header} {{\n {body}\n}}"
    assert cause in causes(waveproof.validate(ir, written(f"{WAIT}; {RETURN}")))


def test_flat_scratch_is_not_set_up_for_a_stack_in_a_buffer():
    ir = """define i32 @f(ptr addrspace(5) %p) "amdgpu-no-flat-scratch-init" {
      %r = load i32, ptr addrspace(5) %p
      ret i32 %r
    }"""
    code = written(f"{WAIT}; scratch_load_dword v0, v0, off; {WAIT}; {RETURN}", "gfx900")
    assert "flat_scratch" in causes(waveproof.validate(ir, code))


def test_the_stack_may_be_deep():
    narrowed = "s_and_b32 s32, s32, 0x3ffff\ns_setpc"
    assert "s32 is" in causes(
        waveproof.validate(MEAN, edited(MEAN, "s_setpc", narrowed, "gfx1201"))
    )


def test_a_word_that_the_driver_fills_in_is_not_zero():
    triple = "amdgcn-amd-amdpal"
    ir = f'target triple = "{triple}"\ndefine i32 @f() {{\n ret i32 0\n}}'

    def run(name, text, *options):
        command = [tool(name), "-mcpu=gfx1100", *options, "-o", "-"]
        return subprocess.run(command, input=text, capture_output=True, check=True).stdout

    listing = run("llc-22", ir.encode()).replace(b"v0, 0", b"v0, other@abs32@lo")
    binary = run("llvm-mc-22", listing, f"-triple={triple}", "-filetype=obj")
    assert "driver changes the code" in causes(waveproof.validate(ir, binary))


@pytest.mark.parametrize("linkage", ["linkonce", "linkonce_odr", "weak"])
def test_a_function_that_the_linker_chooses_is_noted(linkage):
    ir = f"{MEAN}\ndefine {linkage} i32 @g() {{\n ret i32 1\n}}"
    assert any("@g" in each.message for each in waveproof.validate(ir, llc(ir)).findings)


def test_compile_says_that_it_needs_a_kernel():
    with pytest.raises(waveproof.Error, match="only `verify` takes a module of plain functions"):
        waveproof.compile(MEAN, mcpu="gfx1100")
