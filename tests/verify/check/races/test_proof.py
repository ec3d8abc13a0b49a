"""`check_races` proves what has no race, and never what has one."""

import re

import pytest

import waveproof
from support.races import EXCHANGE, LOOP, kernel
from waveproof.verify.refute import races as hunt

STRIDED = """br label %loop
loop:
  %at = phi i32 [%id, %entry], [%next, %loop]
  %cell = getelementptr i32, ptr addrspace(3) @cells, i32 %at
  store i32 %id, ptr addrspace(3) %cell
  %next = add i32 %at, STEP
  %again = icmp ult i32 %next, 1000
  br i1 %again, label %loop, label %done
done:"""
HALVING = """store i32 %id, ptr addrspace(3) %mine
  br label %loop
loop:
  %half = phi i32 [64, %entry], [%next, %latch]
  BARRIER
  %adds = icmp TEST i32 %id, %half
  br i1 %adds, label %add, label %latch
add:
  %far = getelementptr i32, ptr addrspace(3) %mine, i32 %half
  %got = load i32, ptr addrspace(3) %far
  store i32 %got, ptr addrspace(3) %mine
  br label %latch
latch:
  %next = lshr i32 %half, 1
  %again = icmp ne i32 %next, 0
  br i1 %again, label %loop, label %done
done:"""
SIDES = """%odd = trunc i32 %id to i1
  br i1 %odd, label %one, label %two
one:
  ONE
  br label %done
two:
  TWO
  br label %done
done:"""
ATOMIC = '%old = atomicrmw add ptr addrspace(3) @cells, i32 1 syncscope("workgroup") monotonic'
PER_WAVE = """%first = call i32 @llvm.amdgcn.readlane(i32 %id, i32 7)
  %slot = lshr i32 %id, SHIFT
  %cell = getelementptr i32, ptr addrspace(3) @cells, i32 %slot
  store i32 %first, ptr addrspace(3) %cell"""
AFTER_LEAVING = """%leaves = icmp eq i32 %id, 0
  br i1 %leaves, label %done, label %stay
stay:
  %lane = and i32 %id, 63
  %first = call i32 @llvm.amdgcn.readfirstlane(i32 %lane)
  store i32 %first, ptr addrspace(3) @cells
  br label %done
done:"""
WIDE = "store i64 %value, ptr addrspace(3) %mine, align 4"
KEPT = """%slot = alloca i32, addrspace(5)
  store volatile i32 %id, ptr addrspace(5) %slot
  CHANGE
  %kept = load volatile i32, ptr addrspace(5) %slot
  %cell = getelementptr i32, ptr addrspace(3) @cells, i32 %kept
  store i32 %id, ptr addrspace(3) %cell"""
START, END = (
    f"call void @llvm.lifetime.{at}.p5(ptr addrspace(5) %slot)" for at in ("start", "end")
)
LIVING = f"""%slot = alloca i32, addrspace(5)
  {START}
  store volatile i32 %id, ptr addrspace(5) %slot
  CHANGE
  %kept = load volatile i32, ptr addrspace(5) %slot
  %frozen = freeze i32 %kept
  %index = and i32 %frozen, 127
  %cell = getelementptr i32, ptr addrspace(3) @cells, i32 %index
  store i32 %id, ptr addrspace(3) %cell
  {END}"""

FREE = {
    "a private variable within its life": LIVING.replace("CHANGE", ""),
    "an index in a private variable": KEPT.replace("CHANGE", ""),
    "exchange": EXCHANGE,
    "loop": LOOP.replace("AGAIN", "BARRIER"),
    "strided": STRIDED.replace("STEP", "128"),
    "halving": HALVING.replace("TEST", "ult"),
    "atomics": ATOMIC,
    "one value": "store i32 %n, ptr addrspace(3) @cells",
    "one value a wave": PER_WAVE.replace("SHIFT", "6"),
}
RACY = {
    "a private variable that changes": KEPT.replace("CHANGE", "store i8 0, ptr addrspace(5) %slot"),
    "exchange": EXCHANGE.replace("BARRIER", ""),
    "no fence": EXCHANGE.replace("BARRIER", "call void @llvm.amdgcn.s.barrier()"),
    "loop": LOOP.replace("AGAIN", ""),
    "strided": STRIDED.replace("STEP", "64"),
    "halving": HALVING.replace("TEST", "ule"),
    "atomic and store": f"{ATOMIC}\n  store i32 %old, ptr addrspace(3) %mine",
    "two values": "store i32 %id, ptr addrspace(3) @cells",
    "two waves' values": PER_WAVE.replace("SHIFT", "7"),
    "a first lane that has left": AFTER_LEAVING,
    "overlap": f"%low = zext i32 %id to i64\n  %value = mul i64 %low, 12884901889\n  {WIDE}",
}


def verdict(body, items=128, **options):
    return waveproof.check_races(kernel(body, items), "gfx942", **options)


@pytest.mark.parametrize("name", FREE)
def test_no_race(name):
    assert verdict(FREE[name]).status == "proved"


@pytest.mark.parametrize("name", RACY)
def test_a_race_is_refuted_and_without_a_launch_is_unknown(name, monkeypatch):
    assert verdict(RACY[name]).status == "refuted"
    monkeypatch.setattr(hunt.Hunt, "__call__", lambda *arguments: [])
    assert verdict(RACY[name]).status == "unknown"


@pytest.mark.parametrize("markers", [START, END, f"{END}\nbr label %on\non:\n{START}"])
def test_a_private_variable_keeps_nothing_past_a_lifetime_marker(markers):
    assert verdict(LIVING.replace("CHANGE", markers)).status != "proved"


def test_a_finding_has_both_lines_both_items_the_address_and_a_remedy():
    (finding,) = verdict(RACY["exchange"]).findings
    words = ("LDS byte", "<input>:10", "<input>:12", "(0, 0, 0)", "(64, 0, 0)", "put a barrier")
    assert [word for word in words if word not in finding.message] == []
    assert finding.replay[-1] == "--races"


def test_the_size_of_a_group_decides():
    assert verdict(RACY["exchange"], None).status == "refuted"
    alone = verdict(RACY["exchange"], None, local_size=(64,))
    assert alone.status == "proved" and "a group has 64 work-items" in alone.assumptions


def test_a_proof_by_lockstep_says_so():
    body = EXCHANGE.replace("BARRIER", "").replace("%theirs", "@cells")
    assert any("one wave" in each for each in verdict(body, 64).assumptions)
    assert not any("one wave" in each for each in verdict(EXCHANGE).assumptions)


def test_the_two_sides_of_a_branch_have_no_order_in_a_wave():
    read = "%got = load i32, ptr addrspace(3) @cells\n  store i32 %got, ptr addrspace(1) %own"
    body = SIDES.replace("ONE", "store i32 5, ptr addrspace(3) @cells").replace("TWO", read)
    assert verdict(body, 64).status == "unknown"


def test_a_barrier_that_half_a_group_misses():
    work = "BARRIER\n  store i32 1, ptr addrspace(3) %mine"
    found = verdict(SIDES.replace("ONE", work).replace("TWO", "") + "\n  BARRIER")
    assert (found.status, found.findings[0].rule) == ("refuted", "barrier")


def test_the_verdict_says_whether_it_covers_global_memory():
    def rules(body):
        return [finding.rule for finding in verdict(body).findings]

    assert rules(EXCHANGE) == ["covered", "covered"]
    scattered = """%at = load i32, ptr addrspace(1) %own
  %far = getelementptr i32, ptr addrspace(1) %out, i32 %at
  store i32 %id, ptr addrspace(1) %far"""
    assert rules(scattered) == ["covered", "not-covered"]
    assert verdict("store i32 %id, ptr addrspace(1) %out").status == "refuted"


def test_inline_assembly_is_not_looked_into():
    body = 'call void asm sideeffect "ds_write_b32 $0, $0", "v"(i32 %id)'
    assert verdict(body).status == "unknown"


@pytest.mark.parametrize("sizes", ["1,32", "65,100"])
def test_whole_waves_are_not_assumed_where_no_group_has_them(sizes):
    text = kernel(RACY["two values"]).replace("128,128", sizes)
    assert waveproof.check_races(text, "gfx942").status == "refuted"


def covers_global_memory(text):
    return [each.rule for each in waveproof.check_races(text, "gfx942").findings][-1] == "covered"


def test_an_access_is_atomic_only_within_its_scope():
    assert verdict(ATOMIC.replace("workgroup", "wavefront"), 64).status == "proved"
    assert verdict(ATOMIC.replace("workgroup", "wavefront")).status == "unknown"
    assert verdict(ATOMIC.replace("workgroup", "singlethread"), 64).status == "unknown"
    body = """%group = call i32 @llvm.amdgcn.workgroup.id.x()
  %old = atomicrmw add ptr addrspace(1) %out, i32 %group syncscope("agent") monotonic"""
    assert covers_global_memory(kernel(body))
    assert not covers_global_memory(kernel(body.replace("agent", "workgroup")))


def test_an_argument_may_point_into_a_variable():
    def text(space, variable, promise=""):
        body = f"""%near = getelementptr i32, ptr addrspace({space}) @v, i32 %id
  %far = getelementptr i32, ptr addrspace({space}) %p, i32 %other
  store i32 %id, ptr addrspace({space}) %near
  store i32 %id, ptr addrspace({space}) %far"""
        parameter = f"ptr addrspace({space}) {promise} %p)"
        return f"@v = {variable}\n" + kernel(body).replace("i32 %n)", parameter)

    dynamic = text(3, "external addrspace(3) global [0 x i32]")
    assert waveproof.check_races(dynamic, "gfx942").status != "proved"
    table = "addrspace(1) global [128 x i32] zeroinitializer"
    assert not covers_global_memory(text(1, table))
    assert covers_global_memory(text(1, table, "noalias"))


@pytest.mark.parametrize(
    "promise",
    [
        "%lane = and i32 %id, 63\n  call void @llvm.assume(i1 %few)",
        "%lane = and i32 %id, 63\n  br i1 %few, label %go, label %no\nno:\n  unreachable\ngo:",
        "%top = shl nuw i32 %id, 26\n  %lane = lshr i32 %top, 26",
    ],
)
def test_a_launch_that_breaks_a_promise_refutes_nothing(promise):
    body = f"""%few = icmp ult i32 %id, 64
  {promise}
  %cell = getelementptr i32, ptr addrspace(3) @cells, i32 %lane
  store i32 %id, ptr addrspace(3) %cell"""
    assert verdict(body, None).status == "unknown"


def test_no_launch_has_more_groups_than_the_kernel_allows():
    text = kernel(
        "%group = call i32 @llvm.amdgcn.workgroup.id.x()\n  store i32 %group, ptr addrspace(1) %own"
    )
    assert waveproof.check_races(text, "gfx942").status == "refuted"
    alone = text.replace('"128,128"', '"128,128" "amdgpu-max-num-workgroups"="1,1,1"')
    assert waveproof.check_races(alone, "gfx942").status == "proved"


def test_the_stride_of_a_resource_may_be_its_range():
    body = """%r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(\
ptr addrspace(1) %out, i16 STRIDE, i64 1, i32 159744)
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %id, ptr addrspace(8) %r, i32 8, \
i32 0, i32 0)"""
    assert covers_global_memory(kernel(body.replace("STRIDE", "0")))
    assert not covers_global_memory(kernel(body.replace("STRIDE", "64")))


def test_no_memory_is_covered_in_ir_that_is_not_understood():
    text = kernel(EXCHANGE).replace('"128,128"', '"128,128" "amdgpu-novelty"="1"')
    found = waveproof.check_races(text, "gfx942")
    assert [each.rule for each in found.findings] == ["not-understood"]


def test_lockstep_orders_no_accesses_that_a_compiler_may_swap():
    body = """store i32 %id, ptr addrspace(3) %mine
  BETWEEN
  %beside = getelementptr i32, ptr addrspace(3) %mine, i32 1
  %got = load i32, ptr addrspace(3) %beside
  store i32 %got, ptr addrspace(1) %own"""
    bare = body.replace("BETWEEN", "")
    assert verdict(bare, 64).status == "unknown"
    assert verdict(re.sub("(store|load) ", r"\1 volatile ", bare), 64).status == "proved"
    kept = body.replace("BETWEEN", "call void @llvm.amdgcn.wave.barrier()")
    assert verdict(kept, 64).status == "proved"


@pytest.mark.parametrize(
    "use",
    [
        "store i32 %got, ptr addrspace(3) @cells",
        "%cell = getelementptr i32, ptr addrspace(3) %mine, i32 %got\n"
        "  store i32 %id, ptr addrspace(3) %cell",
    ],
)
def test_a_resource_that_adds_the_lane_gives_each_its_own_value(use):
    body = f"""%r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(\
ptr addrspace(1) %out, i16 4, i64 4096, i32 FLAGS)
  %got = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %r, i32 0, i32 0, i32 0)
  {use}"""
    assert verdict(body.replace("FLAGS", "159744")).status == "proved"
    assert verdict(body.replace("FLAGS", str(1 << 23))).status != "proved"


def test_a_barrier_that_work_items_reach_in_different_trips():
    body = """br label %loop
loop:
  %trip = phi i32 [0, %entry], [%next, %loop], [%next, %meet]
  %next = add i32 %trip, 1
  %skips = icmp ult i32 %trip, BOUND
  br i1 %skips, label %loop, label %meet
meet:
  BARRIER
  %flag = load i32, ptr addrspace(1) %out
  %again = icmp eq i32 %flag, 77
  br i1 %again, label %loop, label %done
done:"""
    assert verdict(body.replace("BOUND", "%n")).status == "proved"
    assert verdict(body.replace("BOUND", "%id")).status != "proved"


@pytest.mark.parametrize("tag", ["amdgpu-synchronize-as", "amdgpu-as"])
def test_a_fence_orders_only_the_memory_that_it_names(tag):
    def text(body, space):
        tagged = re.sub("(release|acquire)", r"\1, !mmra !0", kernel(body))
        return f'{tagged}!0 = !{{!"{tag}", !"{space}"}}\n'

    assert waveproof.check_races(text(EXCHANGE, "local"), "gfx942").status == "proved"
    assert waveproof.check_races(text(EXCHANGE, "global"), "gfx942").status != "proved"
    body = """store i32 %id, ptr addrspace(1) %own
  BARRIER
  %far = getelementptr i32, ptr addrspace(1) %out, i32 %other
  store i32 %id, ptr addrspace(1) %far"""
    assert covers_global_memory(text(body, "global"))
    assert not covers_global_memory(text(body, "local"))


@pytest.mark.parametrize(
    ("wait", "is_proved"),
    [
        ("", False),
        ("call void @llvm.amdgcn.s.waitcnt(i32 49279)", False),  # lgkmcnt(0)
        ("call void @llvm.amdgcn.s.waitcnt(i32 112)", True),  # and vmcnt(0)
        ('fence syncscope("workgroup") release', True),
    ],
)
def test_a_load_into_lds_must_be_done_before_the_barrier(wait, is_proved):
    body = f"""%start = and i32 %id, 64
  %row = getelementptr i32, ptr addrspace(3) @cells, i32 %start
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %own, ptr addrspace(3) %row, \
i32 4, i32 0, i32 0)
  {wait}
  call void @llvm.amdgcn.s.barrier()
  %got = load i32, ptr addrspace(3) %theirs
  store i32 %got, ptr addrspace(1) %own"""
    assert (verdict(body).status == "proved") == is_proved


def test_a_race_on_one_word_of_global_memory_is_sought_wherever_an_argument_puts_it():
    body = """%word = getelementptr i32, ptr addrspace(1) %out, i32 %n
  store i32 %id, ptr addrspace(1) %word"""
    assert verdict(body).status == "refuted"


def test_a_race_that_needs_a_grid_wider_than_the_kernel_expects_refutes_nothing():
    body = """%group = call i32 @llvm.amdgcn.workgroup.id.x()
  %at = add i32 %id, %group
  %word = getelementptr i32, ptr addrspace(1) %out, i32 %at
  store i32 %id, ptr addrspace(1) %word"""
    assert verdict(body).status == "proved" and not covers_global_memory(kernel(body))
