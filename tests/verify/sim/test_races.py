"""`run` with `races=True`."""

import re

import numpy as np
import pytest

import waveproof
from support.races import EXCHANGE, LOOP, kernel

CHIPS = ["gfx900", "gfx942", "gfx1030", "gfx1100"]
HANDING_OVER = """%group = call i32 @llvm.amdgcn.workgroup.id.x()
  %flag = getelementptr i32, ptr addrspace(1) %out, i32 200
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %group
  store i32 7, ptr addrspace(1) %slot
  %before = atomicrmw add ptr addrspace(1) %flag, i32 1 syncscope("agent") ORDERING
  %last = icmp eq i32 %before, 1
  br i1 %last, label %read, label %done
read:
  %index = xor i32 %group, 1
  %far = getelementptr i32, ptr addrspace(1) %out, i32 %index
  %got = load i32, ptr addrspace(1) %far
  store i32 %got, ptr addrspace(3) @cells
  br label %done
done:"""


def race_in(binary, items=128, groups=1):
    args = [np.zeros(256, np.int32), np.int32(2)]
    try:
        waveproof.run(binary, "k", (items * groups,), (items,), args, races=True)
    except waveproof.VerificationError as error:
        return error.verdict.findings[0].message
    return None


def compiled(body, mcpu="gfx942", items=128):
    return waveproof.compile(kernel(body, items), mcpu=mcpu)


@pytest.mark.parametrize("mcpu", CHIPS)
def test_a_missing_barrier(mcpu):
    assert race_in(compiled(LOOP.replace("AGAIN", "BARRIER"), mcpu).binary) is None
    racy = compiled(LOOP.replace("AGAIN", ""), mcpu).binary
    assert "put a barrier between them" in race_in(racy)
    waveproof.run(racy, "k", (128,), (128,), [np.zeros(128, np.int32), np.int32(2)])


def test_a_store_is_not_done_until_a_wait_shows_it():
    text = compiled(EXCHANGE).assembly
    hasty, count = re.subn(r"\ts_waitcnt .*\n(?=\ts_barrier)", "", text)
    assert count == 1
    message = race_in(waveproof.assemble(hasty, mcpu="gfx942", link=True))
    assert "put a wait for lgkmcnt before the barrier" in message


@pytest.mark.parametrize("counter", ["vmcnt", "lgkmcnt"])
def test_a_load_into_lds_counts_with_global_memory(counter):
    code = f"""
    s_load_dwordx2 s[2:3], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    s_mov_b32 m0, 0
    s_waitcnt lgkmcnt(0)
    global_load_lds_dword v1, s[2:3]
    s_waitcnt {counter}(0)
    ds_read_b32 v0, v1
    s_endpgm"""
    text = compiled(EXCHANGE, items=64).assembly
    text = re.sub(r"(?<=^k:).*?s_endpgm", code, text, count=1, flags=re.M | re.S)
    message = race_in(waveproof.assemble(text, mcpu="gfx942", link=True), 64)
    assert message is None if counter == "vmcnt" else "a wait for vmcnt" in message


def test_lanes_of_a_wave_are_in_lockstep():
    body = EXCHANGE.replace("BARRIER", "").replace("%theirs", "@cells")
    assert race_in(compiled(body, items=64).binary, 64) is None
    assert race_in(compiled(body).binary) is not None


def test_two_stores_of_one_value_are_no_fault():
    assert race_in(compiled("store i32 %n, ptr addrspace(3) @cells").binary) is None
    assert "its own address" in race_in(compiled("store i32 %id, ptr addrspace(3) @cells").binary)


@pytest.mark.parametrize("mcpu", CHIPS)
def test_groups_are_ordered_only_by_a_release_and_an_acquire(mcpu):
    def race(ordering):
        return race_in(compiled(HANDING_OVER.replace("ORDERING", ordering), mcpu, 1).binary, 1, 2)

    assert race("acq_rel") is None
    assert "of group (1, 0, 0)" in race("monotonic")
    assert "acquire" in race("release")
