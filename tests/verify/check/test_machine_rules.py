"""Atomics, traps, the operating system, and the limits of the chip."""

import re

import numpy as np
import pytest

import waveproof
from support.foreign import edited, llc, stores


def kernel(body, attributes="", top=""):
    return f"""{top}
    define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) {attributes} {{
      {body}
      ret void
    }}
    !0 = !{{}}"""


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx942", "gfx1100"])
@pytest.mark.parametrize(
    "atomic",
    [
        "or ptr addrspace(1) %q, i32 %x monotonic",
        'umax ptr addrspace(1) %q, i32 %x syncscope("agent") monotonic',
        "add ptr addrspace(1) %q, i32 %x monotonic",
        "sub ptr addrspace(1) %q, i32 %x monotonic, !amdgpu.no.remote.memory !0",
        "xor ptr addrspace(1) %q, i32 %x monotonic, !amdgpu.no.fine.grained.memory !0",
    ],
)
def test_an_atomic_that_may_cross_the_bus_is_a_loop_as_in_llc(atomic, mcpu):
    text = kernel(f"""%t = call i32 @llvm.amdgcn.workitem.id.x()
      %q = getelementptr i32, ptr addrspace(1) %p, i32 %t
      %old = atomicrmw {atomic}""")
    built = waveproof.compile(text, mcpu=mcpu, verify=True)
    assert built.verdict.status == "proved"
    assert not any("fine-grained" in assumption for assumption in built.verdict.assumptions)
    assert ("cmpswap" in built.assembly) == (b"cmpswap" in llc(text, mcpu, filetype="asm"))


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
@pytest.mark.parametrize(
    "atomic",
    [
        "atomicrmw add ptr %f, i64 5 monotonic",
        "atomicrmw or ptr %f, i64 6 monotonic",
        "cmpxchg ptr %f, i64 2, i64 7 monotonic monotonic",
    ],
)
@pytest.mark.parametrize("on_stack", [0, 1])
def test_a_wide_flat_atomic_works_on_the_stack(atomic, mcpu, on_stack):
    text = kernel(f"""%a = alloca i64, addrspace(5)
      store i64 2, ptr addrspace(5) %a
      %own = addrspacecast ptr addrspace(5) %a to ptr
      %shared = addrspacecast ptr addrspace(1) %p to ptr
      %c = trunc i32 %x to i1
      %f = select i1 %c, ptr %own, ptr %shared
      %old = {atomic}
      %v = load i64, ptr addrspace(5) %a
      %q = getelementptr i64, ptr addrspace(1) %p, i32 1
      store i64 %v, ptr addrspace(1) %q""")
    built, out = waveproof.compile(text, mcpu=mcpu, verify=True), np.array([2, 0], np.uint64)
    assert built.verdict.status == "proved" and "src_private_base" in built.assembly
    waveproof.run(built.binary, "k", (1,), (1,), [out, np.int32(on_stack)])
    assert (out[on_stack], out[1 - on_stack]) == (6 if " or " in atomic else 7, 2)


@pytest.mark.parametrize(
    "access",
    [
        "%v = load atomic i128, ptr addrspace(1) %p monotonic, align 16",
        "store atomic i32 1, ptr addrspace(1) %p monotonic, align 2",
        "%v = atomicrmw add ptr addrspace(1) %p, i64 1 monotonic, align 4",
    ],
)
def test_an_access_that_cannot_be_atomic_is_refused(access):
    with pytest.raises(waveproof.Error, match="an atomic must be aligned"):
        waveproof.compile(kernel(access), mcpu="gfx1100")


def test_a_trap_halts_the_wave_on_gfx11():
    text = kernel("call void @llvm.trap()")
    built = waveproof.compile(text, mcpu="gfx1100")
    assert re.search(r"s_trap 2.*MSG_INTERRUPT.*s_sethalt", built.assembly, re.S)
    assert waveproof.check(built.binary).status == "proved"
    assert waveproof.check(llc(text)).status == "proved"


SHADER = """target triple = "amdgcn--amdpal"
define amdgpu_cs void @main(ptr addrspace(1) inreg %flag, ptr addrspace(1) %data) {
  %f = load atomic i32, ptr addrspace(1) %flag syncscope("agent") acquire, align 4
  %v = load i32, ptr addrspace(1) %data, align 1
  %s = add i32 %v, %f
  store i32 %s, ptr addrspace(1) %data, align 2
  ret void
}"""


def test_pal_gets_the_whole_invalidation_and_aligned_accesses():
    built = waveproof.compile(SHADER, mcpu="gfx900", verify=True)
    names = re.findall(r"\t((?:buffer|global)_\w+)", built.assembly)
    stores = ["global_store_short", "global_store_short_d16_hi"]
    assert names[1:] == ["buffer_wbinvl1", *["global_load_ubyte"] * 4, *stores]
    assert built.verdict.status == "proved"
    assert not any("unaligned" in assumption for assumption in built.verdict.assumptions)


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1030"])
@pytest.mark.parametrize("space", [1, 5])
def test_a_wide_access_reaches_past_the_offset_field(mcpu, space):
    base = "%b = alloca [2000 x i32], addrspace(5)"
    if space == 1:
        base = "%b = getelementptr i8, ptr addrspace(1) %p, i32 0"
    text = kernel(f"""{base}
      %at = getelementptr i8, ptr addrspace({space}) %b, i32 1008
      %same = getelementptr i8, ptr addrspace({space}) %b, i32 %x
      store [1040 x i32] zeroinitializer, ptr addrspace({space}) %at
      store volatile i8 1, ptr addrspace({space}) %same""")
    assert waveproof.compile(text, mcpu=mcpu, verify=True).verdict.status == "proved"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            kernel(
                "store i8 1, ptr addrspace(3) @t",
                top="@t = addrspace(3) global [65537 x i8] poison",
            ),
            "needs 65537 bytes of LDS; the limit is 65536",
        ),
        (
            kernel("""%t = alloca [131060 x i8], addrspace(5)
              %at = getelementptr i8, ptr addrspace(5) %t, i32 %x
              store volatile i8 1, ptr addrspace(5) %at"""),
            "needs 131060 bytes of scratch memory a lane; the limit is 131056",
        ),
        (kernel('call void asm sideeffect "", "~{v200}"()'), "kernel k: .*201 VGPRs.* is 64"),
    ],
    ids=["lds", "scratch", "registers"],
)
def test_what_no_launch_can_provide_is_refused(text, cause):
    with pytest.raises(waveproof.Error, match=cause):
        waveproof.compile(text, mcpu="gfx900")


@pytest.mark.parametrize(
    ("mcpu", "code", "rule"),
    [
        ("gfx900", "v_cmp_eq_u32 vcc, v0, v1\ns_nop 3\nv_mov_b32 v0, src_vccz", "valu-mask-zero"),
        ("gfx900", "v_cmp_eq_u32 vcc, v0, v1\ns_nop 4\nv_mov_b32 v0, src_vccz", None),
        ("gfx900", "s_setvskip 0, 0\ns_getreg_b32 s0, hwreg(HW_REG_MODE)", "setreg"),
        ("gfx942", "s_mov_b32 vcc_hi, 1\ns_cbranch_vccnz 0", "stale-vccz"),
        ("gfx942", "s_mov_b32 vcc_hi, 1\ns_mov_b64 vcc, vcc\ns_cbranch_vccnz 0", None),
        ("gfx1030", "s_mov_b32 vcc_lo, 1\ns_cbranch_vccnz 0", None),
        ("gfx1030", "scratch_store_dword v0, v1, off offset:-1", "scratch-offset"),
        ("gfx1030", "scratch_store_dword v0, v1, off offset:-4", None),
        ("gfx900", "scratch_load_dword v0, off, s2 offset:-4", "scratch-offset"),
        ("gfx900", "s_load_dword s2, s[0:1], -4", "scalar-offset"),
        ("gfx1100", "s_trap 2", "trap-ignored"),
        ("gfx1030", "s_trap 2", None),
    ],
)
def test_rules_of_the_chip(mcpu, code, rule):
    verdict = waveproof.check(waveproof.assemble(f"k:\n{code}\ns_endpgm", mcpu=mcpu))
    assert [f.rule for f in verdict.findings if f.status == "refuted"] == [rule] * bool(rule)


def test_work_after_an_ignored_trap_is_a_warning_and_never_a_proof():
    text = stores("%r = add i32 %x, 1")
    binary = edited(text, r"\tglobal_store", r"\ts_trap 2\n\g<0>", "gfx1100")
    checked, proof = waveproof.check(binary), waveproof.validate(text, binary)
    assert checked.status == "proved" and proof.status != "proved"
    assert [f.is_warning for f in checked.findings if f.rule == "trap-ignored"] == [True]
    assert [f.status for f in proof.findings if f.rule == "trap-ignored"] == ["unknown"]


@pytest.mark.parametrize("register", ["flat_scratch_lo", "xnack_mask_lo", "ttmp4"])
def test_a_special_register_is_no_temporary(register):
    text = stores("%r = add i32 %x, 1")
    detour = f"s_mov_b32 {register}, 1\nv_add_u32_e32 v1, {register}, v1"
    binary = edited(text, r"v_add_u32_e32 v1, 1, v1", detour, "gfx900")
    assert waveproof.validate(text, binary).status != "proved"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r"(\.name: +out)", r"\1\n        .actual_access: read_only"),
        (r"(\.name: +out)", r"\1\n        .is_const: true"),
        (r"(\.name: +in)", r"\1\n        .actual_access: write_only"),
        (r"(\.name: +k)\b", r"\1\n    .reqd_workgroup_size: [64, 1, 1]"),
        (r"(\.name: +k)\b", r"\1\n    .uniform_work_group_size: 1"),
    ],
)
def test_metadata_may_claim_only_what_the_ir_does(old, new):
    text = stores("%r = add i32 %x, 1")
    verdict = waveproof.validate(text, edited(text, old, new))
    assert (verdict.status, verdict.findings[0].rule) == ("unknown", "metadata")
