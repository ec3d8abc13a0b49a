"""Accesses, their order, fences, layout and the launch: each rule holds, and can fail."""

from dataclasses import replace

import pytest

from support.by_hand import build, edited, outcome
from waveproof.specs.gcn.isa.chips import CHIPS, Target

COPY_IR = """
  %x = load i32, global %src
  store i32 %x, global %dst
  %y = load i32, global %src
  %sum = add i32 %x, %y
  %far = getelementptr i32, global %dst, i32 64
  store i32 %sum, global %far
  ret void
"""
FIRST_LOAD, FIRST_STORE = (
    "global_load_b32 v2, v1, s[4:5] @0\n",
    "global_store_b32 v1, v2, s[6:7] @1\n",
)
SECOND_LOAD, ADD = "global_load_b32 v3, v1, s[4:5] @2\n", "v_add_nc_u32 v4, v2, v3\n"
SECOND_STORE = "global_store_b32 v1, v4, s[6:7] offset:256 @3\n"
COPY = FIRST_LOAD + FIRST_STORE + SECOND_LOAD + ADD + SECOND_STORE + "s_endpgm"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (ADD, ADD, "proved"),
        (FIRST_STORE + SECOND_LOAD, SECOND_LOAD + FIRST_STORE, "memory-order"),
        (FIRST_STORE, "", "is not carried out exactly once"),
        (FIRST_STORE, 2 * FIRST_STORE, "is not carried out exactly once"),
        ("offset:256", "offset:252", "the address"),
        ("v4, v2, v3", "v4, v2, v2", "the data"),
        ("store_b32 v1, v4", "store_b16 v1, v4", "is not carried out exactly once"),
        ("store_b32 v1, v4", "store_b64 v1, v[4:5]", "do not account for each byte"),
        ("load_b32 v3", "load_b64 v[3:4]", "not known to be readable"),
        ("load_b32 v3", "load_u16 v3", "the data"),
        (" @3", "", "carries out no statement"),
        (" @2", "", "carries out no statement"),
        (" @2", " @3", "is no load"),
        ("global_load_b32 v3, v1, s[4:5]", "ds_load_b32 v3, v1", "another address space"),
        ("offset:256", "offset:256 dlc", "cache-bits"),
        (ADD, ADD + "s_load_b32 s9, s[0:1], 16\n", "outside the 16 bytes"),
        (ADD, ADD + "s_load_b32 s9, s[0:1], 2\n", "may not be aligned"),
        (ADD, ADD + "v_mov_b32_dpp v9, v4 row_shl:1\n", "proved"),
        (ADD, ADD + "v_mov_b32_dpp v4, v4 row_shl:1\n", "the data"),
    ],
)
def test_plain_accesses(old, new, expected):
    assert expected in outcome(*build(COPY_IR, edited(COPY, old, new)))


def test_one_load_cannot_serve_for_two_with_a_store_between():
    merged = edited(edited(COPY, SECOND_LOAD, "v_mov_b32 v3, v2\n"), "@0", "@0 @2")
    assert "unknown" in outcome(*build(COPY_IR, merged))
    apart = edited(COPY_IR, "  store i32 %x, global %dst\n", "")
    merged = "global_load_b32 v2, v1, s[4:5] @0 @1\nv_add_nc_u32 v4, v2, v2\n"
    assert (
        outcome(*build(apart, merged + edited(SECOND_STORE, "@3", "@2") + "s_endpgm")) == "proved"
    )


def test_noalias_lets_a_load_pass_a_store():
    moved = edited(COPY, FIRST_STORE + SECOND_LOAD, SECOND_LOAD + FIRST_STORE)
    kernel, code, witness = build(COPY_IR, moved)
    kernel.arguments[0].noalias = True
    assert outcome(kernel, code, witness) == "proved"


@pytest.mark.parametrize(("distance", "expected"), [(4, "proved"), (3, "memory-order")])
def test_stores_may_change_places_if_their_bytes_differ(distance, expected):
    body = f"""
      %next = getelementptr i8, global %dst, i32 {distance}
      store i32 %t, global %dst
      store i32 %t, global %next, align 1
      ret void
    """
    listing = f"""
      global_store_b32 v1, v0, s[6:7] offset:{distance} @1
      global_store_b32 v1, v0, s[6:7] @0
      s_endpgm
    """
    assert expected in outcome(*build(body, listing))


SCALAR_IR = (
    "%x = load i32, global %in\nstore i32 %t, global %dst\nstore i32 %x, global %src\nret void"
)
SCALAR = """
    s_load_b32 s8, s[4:5], 0 @0
    s_waitcnt lgkmcnt(0)
    global_store_b32 v1, v0, s[6:7] @1
    v_mov_b32 v2, s8
    global_store_b32 v1, v2, s[4:5] @2
    s_endpgm
"""


def test_scalar_loads():
    assert outcome(*build(SCALAR_IR, SCALAR)) == "proved"
    pending = edited(SCALAR, "s_waitcnt lgkmcnt(0)", "")
    assert "may overtake the scalar load" in outcome(*build(SCALAR_IR, pending))
    unaligned = edited(SCALAR_IR, "global %in", "global %in, align 2")
    assert "may not be aligned" in outcome(*build(unaligned, SCALAR))


BARRIER = """fence syncscope("workgroup") release
    call void @llvm.amdgcn.s.barrier()
    fence syncscope("workgroup") acquire"""


@pytest.mark.parametrize(
    ("earlier", "may_be_stale"),
    [
        ("store i32 0, global %out", True),
        (f"store i32 0, global %out\n{BARRIER}", True),
        ("%flag = load atomic i32, global %out acquire, align 4", True),
        ("%flag = load atomic i32, global %out monotonic, align 4\nfence acquire", True),
        (f"%flag = load volatile i32, global %out\n{BARRIER}", True),
        ("%flag = load atomic i32, global %out monotonic, align 4", False),
        (BARRIER, False),
    ],
)
def test_the_scalar_cache_is_stale_only_after_what_may_publish_a_store(earlier, may_be_stale):
    renumbered = SCALAR.replace("@0", "@1") if "%out" in earlier else SCALAR
    found = outcome(*build(f"{earlier}\n{SCALAR_IR}", renumbered))
    assert ("cache may be stale" in found) == may_be_stale


def test_a_scalar_load_needs_an_active_lane_to_vouch_for_its_address():
    body = """
      %low = icmp ult i32 %t, 5
      br i1 %low, label %then, label %done
    then:
      %x = load i32, global %in
      store i32 %x, global %dst
      br label %done
    done:
      ret void
    """
    listing = """
      v_cmpx_gt_u32 5, v0
      s_cbranch_execz end
      s_load_b32 s8, s[4:5], 0 @0
      s_waitcnt lgkmcnt(0)
      v_mov_b32 v2, s8
      global_store_b32 v1, v2, s[6:7] @1
    end:
      s_endpgm
    """
    assert outcome(*build(body, listing)) == "proved"
    unguarded = edited(listing, "s_cbranch_execz end", "")
    assert "with no lane active" in outcome(*build(body, unguarded))
    hoisted = "s_load_b32 s8, s[4:5], 0 @0\n" + edited(listing, "s_load_b32 s8, s[4:5], 0 @0", "")
    assert "does not run" in outcome(*build(body, hoisted))


FENCE_IR = """
  store i32 %t, global %dst
  fence syncscope("agent") acq_rel
  %x = load atomic i32, global %src syncscope("agent") monotonic, align 4
  %old = atomicrmw add global %out, i32 %x monotonic
  ret void
"""
FENCE = """
    global_store_b32 v1, v0, s[6:7] @0
    s_waitcnt_vscnt null, 0
    buffer_gl1_inv
    buffer_gl0_inv
    global_load_b32 v2, v1, s[4:5] glc @1
    v_mov_b32 v3, 0
    global_atomic_add_u32 v3, v2, s[6:7] @2
    s_endpgm
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("glc", "glc", "proved"),
        ("s_waitcnt_vscnt null, 0", "s_waitcnt vmcnt(0)", "refuted fence"),
        ("s_waitcnt_vscnt null, 0", "s_waitcnt_vscnt null, 1", "a wait for vscnt"),
        ("buffer_gl0_inv", "s_nop 0", "needs buffer_gl0_inv"),
        (" glc", "", "needs glc"),
        ("atomic_add_u32", "atomic_sub_u32", "is no sub"),
        ("load_b32 v2", "load_u16 v2", "extent"),
        ("    v_mov", "global_load_b32 v2, v1, s[4:5] glc @1\nv_mov", "exactly once"),
    ],
)
def test_fences_and_atomics(old, new, expected):
    assert expected in outcome(*build(FENCE_IR, edited(FENCE, old, new)))


def test_a_scalar_load_that_no_lane_reaches_still_runs():
    listing = "s_mov_b32 exec_lo, 0\ns_mov_b64 s[0:1], 0\ns_load_b32 s2, s[0:1], 0\ns_endpgm"
    assert "with no lane active" in outcome(*build("ret void", listing))


def test_a_float_atomic_fails_on_fine_grained_memory():
    body = "%old = atomicrmw fadd global %dst, float 0.0 monotonic\nret void"
    listing = "v_mov_b32 v2, 0\nglobal_atomic_add_f32 v1, v2, s[6:7] @0\ns_endpgm"
    assert "unknown atomic" in outcome(*build(body, listing))


@pytest.mark.parametrize("scope", ["agent", "wavefront"])
def test_an_access_cannot_cross_a_fence(scope):
    fence = f'fence syncscope("{scope}") release'
    body = f"store i32 %t, global %dst\n{fence}\nstore i32 %t, global %src\nret void"
    listing = "global_store_b32 v1, v0, s[4:5] @1\nglobal_store_b32 v1, v0, s[6:7] @0\ns_endpgm"
    kernel, code, witness = build(body, listing)
    kernel.arguments[0].noalias = True
    assert f"moved across `{fence}`" in outcome(kernel, code, witness)


LOCAL_IR = """
  @a = LDS i32 poison
  @b = LDS i32 poison
  store i32 %t, ptr addrspace(3) @a
  store i32 %t, ptr addrspace(3) @b
  ret void
"""


@pytest.mark.parametrize(
    ("second", "size", "expected"),
    [(4, 8, "proved"), (0, 8, "overlap"), (6, 12, "not aligned"), (4, 7, "outside the 7 bytes")],
)
def test_the_layout_of_lds(second, size, expected):
    listing = f"v_mov_b32 v2, 0\nds_store_b32 v2, v0 @0\nds_store_b32 v2, v0 offset:{second} @1\n"
    built = build(LOCAL_IR, listing + "s_endpgm", layout=(0, second), group_segment_fixed_size=size)
    assert expected in outcome(*built)


def test_constant_data_must_be_in_the_object():
    body = """
      @table = addrspace(4) constant [2 x i32] [i32 1, i32 2]
      store ptr addrspace(4) @table, global %out
      ret void
    """
    kernel, code, witness = build(body, "s_endpgm", layout=(0,))
    kernel.blocks[0].statements.clear()
    witness.data_address = len(code.image)
    for last, expected in ((2, "proved"), (3, "initial value")):
        image = code.image + bytes([1, 0, 0, 0, last, 0, 0, 0])
        assert expected in outcome(kernel, replace(code, image=image), witness)


PRIVATE_IR = """
  %cells = alloca [4 x i32], addrspace(5)
  %x = load i32, global %src
  %cell = getelementptr i32, ptr addrspace(5) %cells, i32 %x
  %next = getelementptr i32, ptr addrspace(5) %cell, i32 1
  store volatile i32 %t, ptr addrspace(5) %next
  store i32 %x, global %dst
  ret void
"""
PRIVATE = """
    global_load_b32 v2, v1, s[4:5] @0
    scratch_store_b32 off, v2, off offset:16
    v_lshl_add_u32 v2, v2, 2, 4
    scratch_store_b32 v2, v0, off dlc @1
    s_waitcnt_vscnt null, 0
    scratch_load_b32 v3, off, off offset:16
    global_store_b32 v1, v3, s[6:7] @2
    s_endpgm
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("offset:16", "offset:16", "proved"),
        ("offset:16", "offset:12", "overlaps a private variable"),
        ("offset:16", "offset:24", "outside the scratch memory"),
        ("offset:16", "offset:20", "the data"),
        ("store_b32 off", "store_b16 off", "no spill of whole words"),
        (
            "2, 4\n    scratch_store_b32 v2, v0, off",
            "2, 0\nscratch_store_b32 v2, v0, off offset:4",
            "negative",
        ),
    ],
)
def test_private_memory_and_spills(old, new, expected):
    built = build(PRIVATE_IR, edited(PRIVATE, old, new), layout=(0,), private_segment_fixed_size=24)
    assert expected in outcome(*built)


def test_scratch_must_be_enabled_and_set_up():
    fields = {"layout": (0,), "private_segment_fixed_size": 24}
    disabled = build(PRIVATE_IR, PRIVATE, **fields, enable_private_segment=0)
    assert "asks for no scratch" in outcome(*disabled)
    older = Target(CHIPS["gfx1030"], 32)
    spill = "scratch_store_dword off, v0, off offset:16\ns_endpgm"
    set_up = """
        s_add_u32 s2, s2, s9
        s_addc_u32 s3, s3, 0
        s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s2
        s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s3
    """
    fields = {"private_segment_fixed_size": 24, "user_sgpr_count": 8}
    assert outcome(*build("ret void", set_up + spill, older, **fields)) == "proved"
    assert "not set up" in outcome(*build("ret void", spill, older, **fields))


@pytest.mark.parametrize(
    "field",
    [
        {"float_denorm_mode_32": 0},
        {"float_round_mode_32": 1},
        {"ieee_mode": 0},
        {"exception_fp_ieee_inexact": 1},
        {"user_sgpr_dispatch_ptr": 1},
        {"kernarg_size": 8},
    ],
    ids=lambda field: next(iter(field)),
)
def test_the_descriptor_must_fit_the_ir(field):
    assert "unknown" in outcome(*build(COPY_IR, COPY, **field))


def test_the_metadata_must_fit_the_ir():
    kernel, code, witness = build(COPY_IR, COPY)
    first, second = code.kernels["k"].metadata[".args"]
    first[".offset"], second[".offset"] = 8, 0
    assert "unknown metadata" in outcome(kernel, code, witness)


def test_a_hidden_argument_that_is_read_must_be_listed():
    body = """
      %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
      %groups = load i32, ptr addrspace(4) %hidden
      store i32 %groups, global %dst
      ret void
    """
    listing = (
        "s_load_b32 s8, s[0:1], 16\nv_mov_b32 v2, s8\nglobal_store_b32 v1, v2, s[6:7] @0\ns_endpgm"
    )
    kernel, code, witness = build(body, listing, kernarg_size=272)
    assert outcome(kernel, code, witness) == "proved"
    del code.kernels["k"].metadata[".args"][2]
    assert "hidden_block_count_x is read" in outcome(kernel, code, witness)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ('call void asm sideeffect "s_sethalt 1", ""()\nret void', "inline assembly"),
        ("call void @llvm.amdgcn.wave.barrier()\nret void", "llvm.amdgcn.wave.barrier"),
        ("call void @llvm.trap()\nunreachable", "llvm.trap"),
    ],
)
def test_what_is_not_modelled_is_unknown_by_name(call, name):
    found = outcome(*build(call, "s_nop 0\ns_endpgm"))
    assert found.startswith("unknown") and name in found
