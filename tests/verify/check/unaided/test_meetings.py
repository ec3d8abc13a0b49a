"""Lanes that meet with no instruction, ballots, and moves that are copied or have no old value."""

import pytest

from support.foreign import edited, llc, search, search_object, stores

TILE = "\n@tile = internal addrspace(3) global [64 x i32] poison"
BARRIER = """fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire"""
WAVE_BARRIER = "call void @llvm.amdgcn.wave.barrier()"
STORE = "store i32 %x, ptr addrspace(3) %own"
LOAD = "%r = load i32, ptr addrspace(3) %other"
CELLS = """%own = getelementptr [2 x i32], ptr addrspace(3) @tile, i32 %t
  %other = getelementptr i32, ptr addrspace(3) %own, i32 1
"""


def exchange(*steps, items=32):
    text = stores(CELLS + "\n".join(steps))
    return text.replace("%out) {", f'%out) "amdgpu-flat-work-group-size"="1,{items}" {{') + TILE


@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1100", "gfx1201"])
@pytest.mark.parametrize("meeting", [BARRIER, WAVE_BARRIER])
def test_a_meeting_needs_no_instruction(meeting, mcpu):
    ir = exchange(STORE, meeting, LOAD)
    assert "s_barrier" not in llc(ir, mcpu, filetype="asm").decode()
    assert search(ir, ir, mcpu).status == "proved"


@pytest.mark.parametrize("meeting", [BARRIER, WAVE_BARRIER])
def test_no_access_may_cross_it(meeting):
    assert search(exchange(STORE, meeting, LOAD), exchange(LOAD, meeting, STORE)).status != "proved"


def test_a_group_of_two_waves_needs_its_barrier():
    ir = exchange(STORE, BARRIER, LOAD, items=64)
    assert search_object(ir, edited(ir, r"s_barrier", "s_nop 0")).status != "proved"


@pytest.mark.parametrize("meeting", [BARRIER, WAVE_BARRIER])
def test_lanes_may_not_take_turns_at_it(meeting):
    def side(name):
        load = LOAD.replace("%r", f"%{name}")
        unlike_the_other = f"call void @llvm.amdgcn.s.nop(i16 {len(name)})"
        return "\n".join(
            (f"{name}.side:", STORE, meeting, load, unlike_the_other, "br label %join")
        )

    branch = "%odd = trunc i32 %x to i1\nbr i1 %odd, label %a.side, label %bb.side"
    join = "join:\n%r = phi i32 [ %a, %a.side ], [ %bb, %bb.side ]"
    in_turns = exchange(branch, side("a"), side("bb"), join)
    assert search(exchange(STORE, meeting, LOAD), in_turns).status != "proved"


BALLOT = """%c = icmp ugt i32 %x, 7
  %wide = call i64 @llvm.amdgcn.ballot.i64(i1 %c)
  %r = trunc i64 %wide to i32"""
UNDER_A_BRANCH = """%odd = trunc i32 %x to i1
  %c = icmp ugt i32 %x, 7
  BEFORE
  br i1 %odd, label %some, label %done
some:
  INSIDE
  store i32 %b, ptr addrspace(1) %out
  br label %done
done:
  %r = add i32 %x, 0"""
TAKE = "%b = call i32 @llvm.amdgcn.ballot.i32(i1 %c)"


@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1100"])
def test_a_ballot_is_proved_only_of_its_own_bit(mcpu):
    ir = stores(BALLOT)
    assert search(ir, ir, mcpu).status == "proved"
    assert search(ir, ir.replace("%x, 7", "%x, 8"), mcpu).status != "proved"


def test_a_ballot_has_its_own_lanes():
    before, inside = (
        stores(UNDER_A_BRANCH.replace(at, TAKE).replace("BEFORE", "").replace("INSIDE", ""))
        for at in ("BEFORE", "INSIDE")
    )
    assert [search(ir, ir).status for ir in (before, inside)] == ["proved"] * 2
    assert "proved" not in (search(before, inside).status, search(inside, before).status)


MOVED = """%m = call i32 @llvm.amdgcn.update.dpp.i32(i32 OLD, i32 %x, i32 273, i32 15, i32 15, i1 0)
  %r = mul i32 %m, %t"""


def test_only_a_move_with_no_old_value_may_keep_any():
    any_old, zero = (stores(MOVED.replace("OLD", old)) for old in ("poison", "0"))
    assert search(any_old, any_old).status == "proved"
    assert search(zero, any_old).status != "proved"


TWICE = stores("""
  %m = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 273, i32 15, i32 15, i1 true)
  %a = and i32 %m, %t
  %b = sub i32 %m, %t
  %r = mul i32 %a, %b""")
SECOND = r"(v_sub_nc_u32_dpp.*)"


def test_a_move_may_be_folded_into_two_users_that_have_the_same_lanes():
    assert search_object(TWICE, edited(TWICE, SECOND, r"s_nop 0\n\1")).status == "proved"
    assert search_object(TWICE, edited(TWICE, r"(v_sub.*)shr:1", r"\1shr:2")).status != "proved"
    halves = "".join(
        f"s_and_b32 exec_lo, s20, {mask}\ns_nop 7\n\\1\n" for mask in (0x5555_5555, 0xAAAA_AAAA)
    )
    in_turns = f"s_mov_b32 s20, exec_lo\n{halves}s_mov_b32 exec_lo, s20"
    assert search_object(TWICE, edited(TWICE, SECOND, in_turns)).status != "proved"


@pytest.mark.parametrize(
    ("call", "pattern", "second"),
    [
        (
            "readlane.i32(i32 %x, i32 5)",
            r"s_add_i32 (s\d+), s\d+, 1",
            r"v_mov_b32 v2, v1\nv_readlane_b32 \1, v2, 5\ns_add_i32 \1, \1, 1",
        ),
        (
            "update.dpp.i32(i32 poison, i32 %x, i32 273, i32 15, i32 15, i1 0)",
            r"(v_mov_b32_dpp v1,(.*))\n.*",
            r"v_mov_b32 v2, 77\nv_mov_b32_dpp v2,\2\n\1\nv_add_nc_u32 v2, 1, v2",
        ),
    ],
)
def test_a_move_whose_result_is_a_choice_may_not_be_copied(call, pattern, second):
    ir = stores(f"""%moved = call i32 @llvm.amdgcn.{call}
      %frozen = freeze i32 %moved
      store volatile i32 %frozen, ptr addrspace(1) %src
      %r = add i32 %frozen, 1""")
    assert search(ir, ir).status == "proved"
    (finding,) = search_object(ir, edited(ir, pattern, second)).findings
    assert "two instructions carry out one operation" in finding.message
