"""What RDNA 4 has of its own: counters, barriers, scopes, ids, scalar arithmetic and a hazard."""

from dataclasses import replace

import numpy as np
import pytest

import waveproof
from support.foreign import edited, kernel, llc, search_object, stores
from support.listings import GFX1201, blocks_of, faults, lines_of, rules, verdict_on
from waveproof.backend.gcn.late.hazards import fix_hazards
from waveproof.verify.check.verdict import Standing, Status

READ = "v_mov_b32 v0, s4 |"
BY_SALU, BY_VALU = "s_mov_b32 s5, 1 |", "v_readfirstlane_b32 s5, v1 |"
VECTOR_USE, SCALAR_USE = "v_mov_b32 v2, s5 |", "s_mov_b32 s8, s5 |"
COMPARE, SELECT = "v_cmp_eq_u32 vcc_lo, v0, v1 |", "v_cndmask_b32 v2, v0, v1, vcc_lo |"
SIGNAL, WAIT = "s_barrier_signal -1 |", "s_barrier_wait -1 |"
FIRST, CHOOSE = "s_barrier_signal_isfirst -1 |", "s_cselect_b32 s9, 1, 0 |"
STORE, SPILL = "global_store_b32 v0, v0, s[0:1] |", "scratch_store_b32 off, v0, off |"
LOAD, USE = "global_load_b32 v1, v0, s[0:1] |", "v_mov_b32 v3, v1 |"


@pytest.mark.parametrize(
    ("text", "field"),
    [
        (READ + BY_SALU + VECTOR_USE, "sa_sdst"),
        (READ + BY_SALU + SCALAR_USE + SCALAR_USE, "sa_sdst"),
        (READ + BY_VALU + VECTOR_USE, "va_sdst"),
        (READ + BY_VALU + "s_wait_alu depctr_sa_sdst(0) |" + VECTOR_USE, "va_sdst"),
        (READ + "ds_nop | " * 3 + BY_SALU + VECTOR_USE, "sa_sdst"),
        (SELECT + COMPARE + SELECT, "va_vcc"),
        (SELECT + "s_mov_b32 vcc_lo, 0 | s_cbranch_vccz end | end: |", "sa_sdst"),
        ("loop: |" + BY_SALU + VECTOR_USE + "s_cbranch_scc1 loop |", "sa_sdst"),
    ],
)
def test_an_sgpr_that_is_read_again_needs_a_wait(text, field):
    blocks = blocks_of(text + "s_endpgm", GFX1201)
    (finding,) = faults(blocks, GFX1201)
    assert (finding.rule, finding.standing) == ("sgpr-reread", Standing.FIRM)
    assert f"insert `s_wait_alu depctr_{field}(0)`" in finding.message
    fix_hazards(blocks, GFX1201)
    assert lines_of(blocks, GFX1201).count(f"s_wait_alu depctr_{field}(0)") == 1
    assert faults(blocks, GFX1201) == []


@pytest.mark.parametrize(
    "text",
    [
        BY_SALU + VECTOR_USE,
        "v_mov_b32 v0, s6 |" + BY_SALU + VECTOR_USE,
        READ + BY_VALU + SCALAR_USE + VECTOR_USE,
        READ + BY_SALU + "s_load_b32 s9, s[0:1], 0 |" + VECTOR_USE,
        READ + BY_SALU + "buffer_store_b32 v0, off, s[0:3], null |" + VECTOR_USE,
        READ + "ds_nop | " * 4 + BY_SALU + VECTOR_USE,
        "v_mov_b32 v0, m0 | s_mov_b32 m0, 1 | v_mov_b32 v0, m0 |",
        LOAD + "global_store_b32 v0, v0, s[0:1] | s_wait_loadcnt 0 |" + USE,
        LOAD + "global_inv | s_wait_loadcnt 1 |" + USE,
        "ds_load_b32 v1, v0 | s_load_b32 s9, s[0:1], 0 | s_wait_storecnt_dscnt 0 |" + USE,
        SIGNAL + LOAD + WAIT + SIGNAL,
        FIRST + WAIT + CHOOSE,
        FIRST + "s_wait_kmcnt 0 |" + CHOOSE + WAIT,
        "s_clause 2 |" + LOAD + "s_nop 0 | buffer_load_b32 v2, off, s[0:3], null |" + BY_SALU,
        "v_s_rcp_f32 s6, vcc_lo | s_sleep 0x7f | s_cmp_eq_u32 null, 0 | s_mov_b32 null, 0 |",
        "global_atomic_sub_clamp_u32 v1, v0, v2, s[0:1] th:TH_ATOMIC_RETURN |",
        "v_dual_mul_f32 v11, v24, v10 :: v_dual_sub_f32 v24, 1.0, v10 |",
    ],
)
def test_what_is_legal(text):
    assert faults(text + "s_endpgm", GFX1201) == []


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (LOAD + "s_wait_storecnt 0 |" + USE, "use-before-wait"),
        ("ds_load_b32 v1, v0 | s_wait_kmcnt 0 |" + USE, "use-before-wait"),
        ("s_load_b32 s5, s[0:1], 0 | s_wait_dscnt 0 |" + SCALAR_USE, "use-before-wait"),
        (LOAD + LOAD, "overwrite-before-wait"),
        (WAIT, "barrier-halves"),
        (SIGNAL + SIGNAL + WAIT, "barrier-halves"),
        (FIRST + CHOOSE + WAIT, "scc-before-barrier"),
        (FIRST + "s_wait_dscnt 0 | v_mov_b32 v0, src_scc |" + WAIT, "scc-before-barrier"),
        (FIRST + "s_cmp_eq_u32 s0, 0 |" + WAIT, "scc-before-barrier"),
        ("s_clause 1 |" + LOAD, "clause-contents"),
        ("s_clause 1 |" + LOAD + STORE, "clause-contents"),
        ("s_clause 1 |" + LOAD + "flat_load_b32 v2, v[4:5] |", "clause-contents"),
        ("s_clause 1 | s_nop 0 |" + LOAD, "clause-contents"),
        ("v_s_rcp_f32 vcc_hi, s0 |", "vcc-destination"),
        ("global_atomic_sub_clamp_u32 v0, v2, s[0:1] |", "atomic-result"),
        ("buffer_atomic_sub_clamp_u32 v0, off, s[0:3], null |", "atomic-result"),
    ],
)
def test_what_is_not(text, rule):
    assert rules(text + "s_endpgm", GFX1201) == [rule]


@pytest.mark.parametrize(
    ("text", "is_pending"),
    [
        (SPILL, True),
        (SPILL + "s_wait_loadcnt 0 |", True),
        (STORE + SPILL + "s_wait_storecnt 1 |", True),
        (SPILL + STORE + "s_wait_storecnt 1 |", False),
        (SPILL + "s_wait_storecnt 0 |" + STORE, False),
    ],
)
def test_scratch_memory_is_not_freed_under_a_store(text, is_pending):
    code = text + "s_nop 0 | s_sendmsg sendmsg(MSG_DEALLOC_VGPRS) | s_endpgm"
    found = rules(code, GFX1201, enable_private_segment=1, private_segment_fixed_size=4)
    assert found == ["scratch-released"] * is_pending


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        ("s_mov_b64 s[4:5], 0 | s_prefetch_data s[4:5], 0, null, 3", "prefetch-address"),
        (
            "s_cmp_eq_u32 0, 1 | s_or_b32 null, 1, 1 | s_cbranch_scc1 on | s_endpgm | on:",
            "unmodelled",
        ),
    ],
)
def test_what_may_end_the_wave_early_is_not_proved(code, rule):
    ir, lines = stores("%r = add i32 %x, 1"), code.replace("|", "\n")
    binary = edited(ir, "global_store", f"{lines}\nglobal_store", "gfx1201")
    verdict = waveproof.validate(ir, binary).kernels["k"]
    assert verdict.status == Status.UNKNOWN
    assert rule in {finding.rule for finding in verdict.findings}


def test_a_minimum_does_not_find_a_signalling_nan():
    ir = stores("%c = icmp eq i32 %x, 123456789\n%r = zext i1 %c to i32")
    code = """v_cmp_eq_u32 vcc_lo, 123456789, v1
        v_mov_b32 v2, 0x7fa00001
        v_cndmask_b32 v1, 2.0, v2, vcc_lo
        v_min_num_f32 v1, 1.0, v1
        v_cmp_u_f32 s6, v1, v1
        v_cndmask_b32 v1, 0, 1, s6"""
    binary = edited(stores("%r = add i32 %x, 1"), "v_add_nc_u32.*", code, "gfx1201")
    assert search_object(ir, binary).status == Status.UNKNOWN


def test_a_barrier_that_may_be_balanced_only_warns():
    text = "s_cbranch_scc1 on |" + SIGNAL + "on: |" + WAIT + "s_endpgm"
    verdict = verdict_on(text, GFX1201)
    assert verdict.status == Status.PROVED
    assert Standing.POSSIBLE in {finding.standing for finding in verdict.findings}
    assert faults(WAIT + "s_endpgm", GFX1201, {".max_flat_workgroup_size": 32}) == []


@pytest.mark.parametrize(
    "code",
    [
        "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2 | s_endpgm",
        "s_barrier_signal 1 | s_barrier_wait 1 | s_endpgm",
        "s_barrier_leave | s_endpgm",
        "s_alloc_vgpr 8 | s_endpgm",
        "s_sleep 0x8000 | s_endpgm",
        "s_and_saveexec_b64 null, s[0:1] | s_endpgm",
        "s_setreg_b32 hwreg(HW_REG_WAVE_SCRATCH_BASE_LO), s0 | s_endpgm",
        bytes.fromhex("000040d0 00000000 00000000 0000b0bf"),  # image_load
        bytes.fromhex("0008efd5 88000000 0000b0bf"),  # llc widens the high bytes of a constant
    ],
)
def test_what_is_not_modelled_is_unknown(code):
    assert [(f.rule, f.status) for f in faults(code, GFX1201)] == [("unmodelled", Status.UNKNOWN)]


PUBLISHES = kernel("""
  store i32 %x, ptr addrspace(1) %dst
  fence release
  store atomic i32 1, ptr addrspace(1) %in syncscope("agent") monotonic, align 4
  %seen = load atomic i32, ptr addrspace(1) %src syncscope("agent") acquire, align 4
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier.signal(i32 -1)
  call void @llvm.amdgcn.s.barrier.wait(i16 -1)
  fence syncscope("workgroup") acquire
  store i32 %seen, ptr addrspace(1) %src""")


@pytest.mark.parametrize("mcpu", ["gfx1201", "gfx1200", "gfx12-generic"])
def test_fences_and_barriers_are_proved(mcpu):
    assert waveproof.compile(PUBLISHES, mcpu=mcpu, verify=True).verdict.status == "proved"
    assert waveproof.validate(PUBLISHES, llc(PUBLISHES, mcpu)).status == "proved"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r"global_wb.*", ""),
        (r"(global_wb) scope:SCOPE_SYS", r"\1 scope:SCOPE_DEV"),
        (r"(global_wb.*\n)(\s*s_wait.*\n)+", r"\1"),
        (r"(global_store.*)SCOPE_DEV", r"\1SCOPE_SE"),
        (r"(global_load.*)SCOPE_DEV", r"\1SCOPE_SE"),
        (r"global_inv scope:SCOPE_DEV", "global_inv scope:SCOPE_SE"),
        (r"global_inv scope:SCOPE_SE", ""),
        (r"s_barrier_wait.*", ""),
        (r"(s_barrier_wait.*)\n(\s*global_inv.*)", r"\2\n\1"),
    ],
)
def test_a_weaker_order_is_not_proved(old, new):
    assert waveproof.validate(PUBLISHES, edited(PUBLISHES, old, new, "gfx1201")).status != "proved"


@pytest.mark.parametrize(
    ("name", "policy"), [("global_store", "scope:SCOPE_SYS"), ("s_load", "th:TH_LOAD_LU")]
)
def test_a_policy_that_does_harm_is_not_proved(name, policy):
    ir = stores("%r = add i32 %x, 1")
    verdict = search_object(ir, edited(ir, f"({name}.*)", rf"\1 {policy}", "gfx1201"))
    assert (verdict.status, verdict.findings[0].rule) == (Status.UNKNOWN, "cache-bits")


UNIFORM = """
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(4) %bytes, i64 %a, float %f) {
  %x = call i32 @llvm.amdgcn.workgroup.id.x()
  %y = call i32 @llvm.amdgcn.workgroup.id.y()
  %z = call i32 @llvm.amdgcn.workgroup.id.z()
  %wave = call i32 @llvm.amdgcn.wave.id()
  %at = getelementptr i8, ptr addrspace(4) %bytes, i32 %y
  %byte = load i8, ptr addrspace(4) %at
  %word = sext i8 %byte to i32
  %tripled = mul i32 %word, 3
  %wide = sext i32 %tripled to i64
  %product = mul i64 %wide, %a
  %sum = add i64 %product, %a
  %to = getelementptr [2 x [3 x [2 x [2 x i64]]]], ptr addrspace(1) %out,
    i32 %z, i32 %x, i32 %y, i32 %wave, i32 0
  store i64 %sum, ptr addrspace(1) %to
  %least = call float @llvm.minimum.f32(float %f, float 0.0)
  %next = getelementptr i64, ptr addrspace(1) %to, i32 1
  store float %least, ptr addrspace(1) %next
  ret void
}"""


@pytest.mark.parametrize("mattr", ["+wavefrontsize32", "+wavefrontsize64"])
def test_ids_and_scalar_arithmetic(mattr):
    text = UNIFORM.replace("float %f) {", f'float %f) "target-features"="{mattr}" {{')
    built, theirs = waveproof.compile(text, mcpu="gfx1201", verify=True), llc(text, "gfx1201")
    assert built.verdict.status == search_object(text, theirs).status == "proved"
    for name in ("ttmp7", "ttmp8", "ttmp9", "s_load_i8", "s_mul_u64", "s_minimum_f32"):
        assert name in waveproof.disassemble(theirs)
    size, a = 2 * int(mattr[-2:]), 0x123456789
    for binary in (built.binary, theirs):
        out, given = np.zeros((2, 2, 3, 2, 2), np.int64), np.array([-3, 5, -128, 0], np.int8)
        arguments = [out, given, np.int64(a), np.float32(-0.0)]
        waveproof.run(binary, "k", (2 * size, 3, 2), (size, 1, 1), arguments)
        assert (out[..., 0] == np.array([[-8 * a], [16 * a], [-383 * a]])).all()
        assert (out[..., 1] == 1 << 31).all()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ttmp9", "ttmp7"),
        ("s_load_i8", "s_load_u8"),
        ("s_minimum_f32", "s_min_num_f32"),
        ("s_mul_u64", "s_add_nc_u64"),
    ],
)
def test_other_scalar_code_is_not_proved(old, new):
    assert search_object(UNIFORM, edited(UNIFORM, old, new, "gfx1201")).status != Status.PROVED


@pytest.mark.parametrize(
    ("body", "mcpu", "cause"),
    [
        ("call void @llvm.amdgcn.s.barrier.signal(i32 -1)", "gfx1201", "must follow each other"),
        ("call void @llvm.amdgcn.s.setreg(i32 1473, i32 1)", "gfx1201", "FP16_OVFL cannot"),
        ("%w = call i32 @llvm.amdgcn.wave.id() store i32 %w, ptr addrspace(1) %dst",
         "gfx1100", "has no llvm.amdgcn.wave.id"),
    ],
)  # fmt: skip
def test_refusals_name_their_cause(body, mcpu, cause):
    with pytest.raises(waveproof.Error, match=cause):
        waveproof.compile(kernel(body), mcpu=mcpu)


@pytest.mark.parametrize(
    ("text", "is_fault"),
    [
        ("v_cmp_lt_u32 s[2:3], v0, s2", True),
        ("v_add_co_u32 v0, vcc, vcc_lo, v0", True),
        ("v_cmp_lt_u32 s[2:3], v0, s3", False),
        ("v_add_co_ci_u32 v0, s[2:3], v0, v1, s[2:3]", False),
    ],
)
def test_the_first_half_of_a_wave_may_not_overwrite_a_source(text, is_fault):
    found = rules(f"{text} | s_endpgm", replace(GFX1201, wave_size=64))
    assert found == ["wave64-overlap"] * is_fault


def test_the_compiler_keeps_a_mask_from_its_scalar_sources():
    lines = ["%m0 = icmp eq i32 %x, 0", "%u0 = call i32 @llvm.amdgcn.workgroup.id.x()"]
    for n in range(1, 9):
        lines += [f"%u{n} = mul i32 %u{n - 1}, {2 * n + 1}", f"%v{n} = xor i32 %u{n}, 99"]
        lines += [f"%c{n} = icmp ult i32 %t, %v{n}", f"%m{n} = xor i1 %m{n - 1}, %c{n}"]
    ir = stores("\n".join([*lines, "%r = zext i1 %m8 to i32"]))
    built = waveproof.compile(ir, mcpu="gfx1201", mattr="+wavefrontsize64", verify=True)
    assert built.verdict.status == "proved"


@pytest.mark.parametrize(("ordering", "status"), [("release", "unknown"), ("monotonic", "proved")])
def test_a_scalar_load_is_not_pending_at_a_release(ordering, status):
    ir = f"""define amdgpu_kernel void @k(
        ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %flag,
        ptr addrspace(1) noalias %out) {{
      %u = load i32, ptr addrspace(1) %in
      store atomic i32 1, ptr addrspace(1) %flag syncscope("agent") {ordering}, align 4
      store i32 %u, ptr addrspace(1) %out
      ret void
    }}"""
    use = r"(\ts_wait_kmcnt 0x0\n\tv_mov_b32_e32 v2, s\d+\n)(?:\ts_clause.*\n)?(.*SCOPE_DEV\n)"
    verdict = search_object(ir, edited(ir, use, r"\2\1", "gfx1201"))
    assert verdict.status == status
    assert all("may pass a release" in each.message for each in verdict.findings)
