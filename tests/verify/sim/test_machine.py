"""The dispatch, the scheduling of waves, and what the simulator reports."""

import numpy as np
import pytest

from waveproof.specs.errors import Error
from waveproof.verify.sim.launch import Local, StepLimit, run

# The buffer is at s[4:5], and v1 is the work-item's offset in it, within its group.
START = "s_load_b64 s[4:5], s[0:1], 0\nv_lshlrev_b32 v1, 2, v0\ns_waitcnt lgkmcnt(0)\n"


def launch(code, items=32, group=32, words=None, **options):
    buffer = np.arange(items if words is None else words, dtype=np.uint32)
    run(code, "k", (items,), (group,), [buffer], **options)
    return buffer.tolist()


def test_a_stray_address_names_the_instruction_and_the_lane(assemble):
    code = assemble(START + "global_store_b32 v1, v0, s[4:5] offset:4")
    with pytest.raises(Error) as raised:
        launch(code, 64, 64, words=40)
    assert str(raised.value) == (
        "`global_store_b32 v1, v0, s[4:5] offset:4` at k+0x10, lane 7, work-item (39, 0, 0) of"
        " group (0, 0, 0): store of 4 bytes at 0x7f00800000a0 is at offset 160 of argument 0,"
        " which has 160 bytes"
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("global_load_b32 v2, v1, s[4:5] offset:-4", "at offset -4 of argument 0"),
        ("global_load_b32 v2, v[8:9], off", "outside every buffer"),
        (
            "v_mov_b32 v2, 0\nglobal_store_b32 v2, v0, s[0:1]",
            "kernel arguments, which is read-only",
        ),
        ("global_atomic_add_u32 v0, v0, s[4:5]", "lane 1, .* atomic add .* not aligned"),
        ("ds_store_b32 v1, v0", "lane 16, .* outside the 64 bytes of LDS"),
        ("scratch_store_b32 off, v0, off", "outside the 0 bytes of private memory"),
        ("s_load_b64 s[6:7], s[4:5], 124", "at offset 124 of argument 0"),
        ("v_mov_b32 v32, 0", "v32 is beyond the 32 VGPRs"),
        ("s_branch 1000", "`s_branch 1000` .* control leaves the code"),
        ("s_trap 2", "trapped"),
        (".long 0xffffffff", "at 0x10"),
        ("s_setkill 1", "s_setkill is not modelled"),
        ("global_load_b32 v2, v1, s[4:5]\nv_mov_b32 v3, v2", "v2 is read with no wait on vmcnt"),
        ("global_load_b32 v2, v1, s[4:5]\nv_mov_b32 v2, 0", "v2 is overwritten with no wait"),
        (
            "global_load_b32 v2, v1, s[4:5]\nglobal_load_b32 v3, v1, s[4:5]\n"
            "s_waitcnt vmcnt(1)\nv_mov_b32 v4, v2\nv_mov_b32 v4, v3",
            "v3 is read with no wait on vmcnt for `global_load_b32 v3",
        ),
        (
            "s_load_b32 s6, s[4:5], 0\ns_load_b32 s7, s[4:5], 0\n"
            "s_waitcnt lgkmcnt(1)\nv_mov_b32 v2, s6",
            "s6 is read with no wait on lgkmcnt",
        ),
    ],
)
def test_faults(assemble, body, message):
    with pytest.raises(Error, match=message):
        launch(assemble(START + body, group_segment_fixed_size=64))


def test_an_aligned_scalar_load_may_overhang_its_buffer(assemble):
    body = "s_load_b128 s[8:11], s[4:5], 0\ns_waitcnt 0\nv_mov_b32 v2, s10\n"
    assert launch(assemble(START + body + "global_store_b32 v1, v2, s[4:5]"), 3, 3) == [2, 2, 2]


def test_an_endless_loop_meets_the_step_limit(assemble):
    with pytest.raises(StepLimit, match=r"`s_branch .* lane 0, .* limit of 5000 steps"):
        launch(assemble("again: s_branch again"), max_steps=5000)


def test_registers_and_lds_start_as_junk(assemble):
    for source in ("", "ds_load_b32 v9, v1\ns_waitcnt 0\n"):
        body = START + source + "global_store_b32 v1, v9, s[4:5]"
        assert len(set(launch(assemble(body, group_segment_fixed_size=128)))) == 32


REVERSE = """
    ds_store_b32 v1, v0
    s_waitcnt lgkmcnt(0)
    {}
    v_sub_nc_u32 v2, 508, v1
    ds_load_b32 v2, v2
    v_lshl_add_u32 v1, s2, 9, v1
    s_waitcnt lgkmcnt(0)
    global_store_b32 v1, v2, s[4:5]
"""


@pytest.mark.parametrize("waves_apart", [False, True])
def test_waves_meet_at_a_barrier_in_each_group_of_each_batch(assemble, waves_apart):
    code = assemble(START + REVERSE.format("s_barrier"), group_segment_fixed_size=512)
    assert launch(code, 128 * 19, 128, waves_apart=waves_apart) == [*range(127, -1, -1)] * 19


def test_waves_apart_show_a_missing_barrier(assemble):
    code = assemble(START + REVERSE.format(""), group_segment_fixed_size=512)
    assert launch(code, 128, 128, waves_apart=True) != [*range(127, -1, -1)]


def test_a_wave_that_spins_lets_the_others_run(assemble):
    body = """
        v_mov_b32 v1, 0
        s_cmp_eq_u32 s2, 1
        s_cbranch_scc1 signal
    spin:
        global_load_b32 v2, v1, s[4:5] glc
        s_waitcnt vmcnt(0)
        v_cmp_eq_u32 vcc_lo, 0, v2
        s_cbranch_vccnz spin
    signal:
        v_mov_b32 v2, 1
        global_atomic_add_u32 v1, v2, s[4:5]
    """
    assert launch(assemble(START + body), 64, 32, words=1, max_steps=20000) == [64]


def test_waves_part_and_call_different_functions(assemble):
    body = """
        s_getpc_b64 s[6:7]
    here:
        s_lshl_b32 s8, s2, 3
        s_add_u32 s8, s8, functions - here
        s_add_u32 s6, s6, s8
        s_addc_u32 s7, s7, 0
        s_swappc_b64 s[10:11], s[6:7]
        v_lshl_add_u32 v1, s2, 2, v1
        global_store_b32 v1, v2, s[4:5]
        s_endpgm
    functions:
        v_mov_b32 v2, 10
        s_setpc_b64 s[10:11]
        v_mov_b32 v2, 20
        s_setpc_b64 s[10:11]
    """
    assert launch(assemble(START + body), 2, 1) == [10, 20]


def test_a_flat_access_reaches_three_memories_at_once(assemble):
    body = """
        s_mov_b64 s[6:7], src_shared_base
        s_mov_b64 s[8:9], src_private_base
        v_add_co_u32 v2, vcc_lo, s4, v1
        v_mov_b32 v3, s5
        s_mov_b32 exec_lo, 6
        v_mov_b32 v2, 0
        v_mov_b32 v3, s7
        s_mov_b32 exec_lo, 4
        v_mov_b32 v3, s9
        s_mov_b32 exec_lo, 7
        v_add_nc_u32 v4, 50, v0
        flat_store_b32 v[2:3], v4
        s_mov_b32 exec_lo, 2
        ds_load_b32 v5, v2
        s_waitcnt 0
        s_mov_b32 exec_lo, 4
        scratch_load_b32 v5, off, off
        s_waitcnt 0
        s_mov_b32 exec_lo, 6
        global_store_b32 v1, v5, s[4:5]
    """
    sizes = {"group_segment_fixed_size": 4, "private_segment_fixed_size": 4}
    assert launch(assemble(START + body, enable_private_segment=1, **sizes), 3, 3) == [50, 51, 52]


@pytest.mark.parametrize(
    ("access", "setup", "message"),
    [
        (
            "scratch_store_dword v1, v0, off\nscratch_load_dword v2, v1, off",
            "s_add_u32 flat_scratch_lo, s6, s9\ns_addc_u32 flat_scratch_hi, s7, 0",
            "flat_scratch does not hold",
        ),
        (
            "buffer_store_dword v0, v1, s[0:3], 0 offen offset:4\ns_movk_i32 s12, 256\n"
            "buffer_load_dword v2, v1, s[0:3], s12 offen",
            "s_add_u32 s0, s0, s9\ns_addc_u32 s1, s1, 0",
            "miss this wave's scratch",
        ),
    ],
)
def test_older_chips_must_set_up_scratch(assemble, access, setup, message):
    body = f"""
        s_load_dwordx2 s[10:11], s[4:5], 0
        v_lshlrev_b32 v1, 2, v0
        {access}
        s_waitcnt 0
        v_not_b32 v2, v2
        global_store_dword v1, v2, s[10:11]
    """
    fields = {
        "private_segment_fixed_size": 516,
        "user_sgpr_private_segment_buffer": 1,
        "user_sgpr_flat_scratch_init": 1,
        "system_sgpr_private_segment_wavefront_offset": 1,
    }
    got = launch(assemble(setup + body, "gfx900", **fields), 128, 128)
    assert got == [0xFFFFFFFF - n for n in range(128)]
    with pytest.raises(Error, match=message):
        launch(assemble(body, "gfx900", **fields), 128, 128)


def test_a_last_group_may_be_smaller(assemble):
    body = """
        v_and_b32 v2, 0x3ff, v0
        v_bfe_u32 v3, v0, 10, 10
        v_mad_u32_u24 v2, s2, 4, v2
        v_mad_u32_u24 v3, s3, 2, v3
        v_mad_u32_u24 v1, v3, 7, v2
        v_lshlrev_b32 v1, 2, v1
        v_mov_b32 v2, 1
        global_atomic_add_u32 v1, v2, s[4:5]
    """
    code = assemble(START + body, system_vgpr_workitem_id=1, system_sgpr_workgroup_id_y=1)
    counts = np.zeros((3, 7), np.uint32)
    run(code, "k", (7, 3), (4, 2), [counts])
    assert (counts == 1).all()


def test_a_local_argument_lies_above_the_fixed_lds(assemble):
    body = """
        s_load_b32 s6, s[0:1], 8
        s_waitcnt 0
        v_mov_b32 v2, s6
        ds_store_b32 v2, v2 offset:4
        global_store_b32 v1, v2, s[4:5]
    """
    code, out = assemble(START + body, group_segment_fixed_size=20), np.zeros(1, np.uint32)
    run(code, "k", (1,), (1,), [out, Local(8)])
    assert out[0] == 32
    with pytest.raises(Error, match="outside the 36 bytes of LDS"):
        run(code, "k", (1,), (1,), [out, Local(4)])


def test_exec_can_enable_lanes_that_were_not_launched(assemble):
    body = """
        v_mov_b32 v2, 7
        s_mov_b32 exec_lo, -1
        v_mbcnt_lo_u32_b32 v1, -1, 0
        v_lshlrev_b32 v1, 2, v1
        global_store_b32 v1, v2, s[4:5]
    """
    got = launch(assemble(START + body), 2, 2, words=32)
    assert got[:2] == [7, 7]
    assert len(set(got[2:]) - set(range(32))) == 30
