"""The hunt alone: each kind of fault is found, and code that only differs as it may is not."""

import re

import pytest

import waveproof
from support.foreign import edited, kernel, llc, stores
from waveproof._cli import execute
from waveproof._driver import load
from waveproof.specs.llvm.prepare import prepare
from waveproof.verify.refute import counterexamples
from waveproof.verify.refute.determinism import strict_kernel


def hunt(ir, code, mcpu="gfx1100"):
    """`code` is an object, or other IR for llc."""
    loaded = load(code if isinstance(code, bytes) else llc(code, mcpu), mcpu)
    triple = "amdgcn-amd-amdhsa" if mcpu.startswith("gfx") else "r600--"
    strict = strict_kernel(prepare(ir, (), triple, "k")[0], "k")
    strict.mcpu = mcpu
    hunter = counterexamples.Hunt(strict, loaded.run, loaded.wave_size("k"))
    return hunter.find([]), hunter.compared


def refutation(ir, code, mcpu="gfx1100"):
    finding, _ = hunt(ir, code, mcpu)
    assert finding and finding.status == "refuted"
    return finding


@pytest.fixture
def passes(monkeypatch):
    """Asserts that launches were compared, and that none refuted."""

    def check(ir, code, mcpu="gfx1100", compared=True):
        with monkeypatch.context() as patch:
            patch.setattr(counterexamples, "_MOST_WORK", 60_000)
            finding, count = hunt(ir, code, mcpu)
        assert finding is None, finding.message
        assert bool(count) == compared

    return check


def floats(computation, index="%t"):
    """`%g` from three floats, which all work-items share if the index is a constant."""
    return stores(f"""%row = getelementptr [3 x float], ptr addrspace(1) %in, i32 {index}
      %all = load <3 x float>, ptr addrspace(1) %row, align 4
      %a = extractelement <3 x float> %all, i32 0
      %b = extractelement <3 x float> %all, i32 1
      %c = extractelement <3 x float> %all, i32 2
      {computation}
      %r = bitcast float %g to i32""")


def with_attribute(text, attribute):
    return text.replace("%out) {", f"%out) {attribute} {{")


def for_r600(text):
    return text.replace("amdgcn.workitem.id", "r600.read.tidig")


def test_three_special_values_meet_in_one_launch():
    rest = "%p = fmul float %n, %b\n%g = fadd float %p, %c"
    refutation(
        floats(f"%n = fsub float 0.0, %a\n{rest}", 1), floats(f"%n = fneg float %a\n{rest}", 1)
    )


def test_operands_are_brought_to_the_extremes_that_they_can_reach():
    operands = """%pair = load <2 x i32>, ptr addrspace(1) %in, align 4
      %wide = ashr <2 x i32> %pair, splat (i32 11)
      %n = extractelement <2 x i32> %wide, i32 0
      %d = extractelement <2 x i32> %wide, i32 1
      %q = sdiv i32 %n, %d"""
    wrapped = f"{operands}\n%up = shl i32 %q, 11\n%r = ashr i32 %up, 11"
    refutation(stores(f"{operands}\n%r = add i32 %q, 0"), stores(wrapped))


MINIMUM = "%g = call float @llvm.minimum.f32(float %a, float %b)"


def test_a_nan_must_be_one_though_any_will_do(passes):
    found = refutation(floats(MINIMUM), floats(MINIMUM.replace("minimum", "minimumnum")))
    assert "left open" in found.message
    other_nan = """%m = call float @llvm.minimumnum.f32(float %a, float %b)
      %u = fcmp uno float %a, %b
      %g = select i1 %u, float 0xFFFF000000000000, float %m"""
    passes(floats(MINIMUM), floats(other_nan))


def test_an_instruction_may_stand_for_a_copy_of_a_nan(passes):
    text = floats("""%down = call float @llvm.floor.f32(float %a)
      %rest = fsub float %a, %down
      %least = call float @llvm.minnum.f32(float %rest, float 0x3FEFFFFFE0000000)
      %u = fcmp uno float %a, 0.0
      %part = select i1 %u, float %a, float %least
      %huge = call i1 @llvm.is.fpclass.f32(float %a, i32 516)
      %g = select i1 %huge, float 0.0, float %part""")
    assert "v_fract" in llc(text, filetype="asm").decode()
    passes(text, text)


@pytest.mark.parametrize(
    ("loose", "attribute"),
    [
        ("call float @llvm.exp.f32(float %a)", ""),
        ("fdiv fast float %a, %b", ""),
        ("fdiv float %a, %b", '"unsafe-fp-math"="true"'),
    ],
)
def test_a_loose_operation_spoils_only_what_depends_on_it(loose, attribute, passes):
    def text(loose, step):
        body = floats(f"%g = {loose}").replace(
            "ret void",
            f"""%far = getelementptr i32, ptr addrspace(1) %dst, i32 2048
            %y = lshr i32 %x, {step}
            store i32 %y, ptr addrspace(1) %far
            ret void""",
        )
        return with_attribute(body, attribute)

    assert "word 2048" in refutation(text(loose, 1), text(loose, 2)).message
    passes(text(loose, 1), text("fadd float %a, %c", 1))


def test_what_may_fuse_is_compared_where_the_product_is_exact(passes):
    text = floats("%p = fmul contract float %a, %b\n%g = fadd contract float %p, %c")
    passes(text, text)
    passes(text, text.replace(" contract", ""))
    refutation(text, text.replace("fadd", "fsub"))
    refutation(text.replace(" contract", ""), text)


def test_a_subnormal_need_not_be_flushed(passes):
    text = floats("%g = fmul float %a, %b")
    passes(with_attribute(text, '"denormal-fp-math"="preserve-sign,preserve-sign"'), text)


def test_r600_floats_are_compared_unless_they_are_approximate(passes):
    text = for_r600(floats("%p = fmul float %a, %b\n%g = fadd float %p, %c"))
    passes(text, text, "cypress")
    refutation(text, text.replace("fadd", "fsub"), "cypress")
    quotient = for_r600(floats("%g = fdiv float %a, %b"))
    passes(quotient, quotient, "cypress", compared=False)


def counting(step="add i64 %i, 1", trips="%n"):
    """The count lies in the buffer, beside the data."""
    return stores(f"""%n = load i64, ptr addrspace(1) %in
      br label %loop
    loop:
      %i = phi i64 [ 0, %entry ], [ %next, %loop ]
      %sum = phi i32 [ 0, %entry ], [ %r, %loop ]
      %at = getelementptr i32, ptr addrspace(1) %src, i64 %i
      %y = load i32, ptr addrspace(1) %at
      %r = add i32 %sum, %y
      %next = {step}
      %again = icmp ne i64 %next, {trips}
      br i1 %again, label %loop, label %done
    done:""")


def test_a_loop_that_runs_off_its_buffer_is_refuted_and_replayed(tmp_path, capsys):
    (path := tmp_path / "k.o").write_bytes(llc(counting(trips="-1")))
    found = refutation(counting(), path.read_bytes())
    assert "the code faults: `global_load" in found.message
    assert execute(["run", str(path), *found.replay]) != 0
    assert "of argument 0" in capsys.readouterr().err


def test_a_loop_is_endless_if_what_steers_it_repeats():
    stuck = counting("xor i64 %i, 1", "%far").replace(
        "br label %loop", "%far = or i64 %n, 2\nbr label %loop", 1
    )
    assert "never ends" in refutation(counting(), stuck).message


@pytest.mark.parametrize(
    "trip",
    [
        "%left = add i32 %count, -1",
        # All registers repeat here, and memory does not.
        """%old = load volatile i32, ptr addrspace(1) %dst
           %left = add i32 %old, -1
           store volatile i32 %left, ptr addrspace(1) %dst""",
    ],
    ids=["register", "memory"],
)
def test_a_slow_loop_is_not_endless(trip, passes):
    slow = stores(f"""store volatile i32 90000, ptr addrspace(1) %dst
      br label %loop
    loop:
      %count = phi i32 [ 90000, %entry ], [ %left, %loop ]
      {trip}
      call void @llvm.amdgcn.s.sleep(i32 0)
      %again = icmp ne i32 %left, 0
      br i1 %again, label %loop, label %done
    done:
      %r = add i32 %x, 0""")
    passes(stores("%r = add i32 %x, 0"), slow, compared=False)


def test_a_fault_in_a_later_wave_or_group_is_found():
    text = stores("%r = add i32 %x, %t")
    refutation(
        text, text.replace("%r = add i32 %x, %t", "%u = and i32 %t, 127\n%r = add i32 %x, %u")
    )
    by_group = kernel("""%g = call i32 @llvm.amdgcn.workgroup.id.y()
      %far = getelementptr [2048 x i32], ptr addrspace(1) %dst, i32 %g
      %r = add i32 %x, %g
      store i32 %r, ptr addrspace(1) %far""")
    assert "--global 1,2 " in refutation(by_group, by_group.replace("%r = add", "%r = sub")).message


def test_groups_that_race_refute_nothing(passes):
    text = stores("%r = call i32 @llvm.amdgcn.workgroup.id.x()")
    passes(text, stores("%r = add i32 0, 0"))


def test_atomics_that_commute_leave_one_value_and_give_any(passes):
    def text(operand, result):
        return stores(f"""%far = getelementptr i32, ptr addrspace(1) %out, i32 2048
          %first = icmp eq i32 %t, 0
          %v = select i1 %first, i32 1, i32 {operand}
          %old = atomicrmw add ptr addrspace(1) %far, i32 %v syncscope("agent") monotonic
          %r = select i1 %first, i32 %old, i32 {result}""")

    passes(text("%x", "%old"), text("%x", "7"))
    assert "word 2048" in refutation(text("%x", "%old"), text("%t", "%old")).message


BALLOT = "%b = call i32 @llvm.amdgcn.ballot.i32(i1 true)"


def test_the_upper_half_of_exec_is_empty_in_a_wave_of_32(passes):
    text = stores("""%b = call i64 @llvm.amdgcn.ballot.i64(i1 true)
      %count = call i64 @llvm.ctpop.i64(i64 %b)
      %r = trunc i64 %count to i32""")
    assert re.search(r"exec_hi|exec\n", llc(text, filetype="asm").decode())
    passes(text, text)


def test_a_collective_in_a_branch_has_the_lanes_that_take_it(passes):
    def text(before, within):
        return stores(f"""%odd = trunc i32 %x to i1
          {before}
          br i1 %odd, label %then, label %join
        then:
          {within}
          store volatile i32 0, ptr addrspace(1) %src
          br label %join
        join:
          %r = phi i32 [ %b, %then ], [ 0, %entry ]""")

    passes(text("", BALLOT), text("", BALLOT))
    refutation(text("", BALLOT), text(BALLOT, ""))


def test_lanes_may_or_may_not_meet_on_one_of_several_ways_out_of_a_loop(passes):
    text = stores(f"""%n = and i32 %x, 3
      br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %latch ]
      %hit = icmp eq i32 %i, %n
      br i1 %hit, label %found, label %latch
    latch:
      %next = add i32 %i, 1
      %again = icmp ult i32 %next, 9
      br i1 %again, label %loop, label %done
    found:
      {BALLOT}
      br label %done
    done:
      %r = phi i32 [ %b, %found ], [ 0, %latch ]""")
    # Here those that leave in one trip take the ballot by themselves.
    within = text.replace(BALLOT, "").replace(
        "br i1 %hit", BALLOT.replace("true", "%hit") + "\nbr i1 %hit"
    )
    passes(text, within)


def test_a_pointer_in_a_buffer_leads_into_another():
    text = stores("""%p = load ptr addrspace(1), ptr addrspace(1) %in
      %y = load i32, ptr addrspace(1) %p
      %r = lshr i32 %y, 1""")
    refutation(text, text.replace("lshr", "ashr"))


def publishing(scope, signal, fence_tag=""):
    return kernel(f"""store i32 %x, ptr addrspace(1) %dst
      fence syncscope("{scope}") release {fence_tag}
      %flag = getelementptr i32, ptr addrspace(1) %dst, i32 2048
      {signal}""")


FLAG = 'store atomic i32 1, ptr addrspace(1) %flag syncscope("agent") monotonic, align 4'
BARRIER = "call void @llvm.amdgcn.s.barrier()"


@pytest.mark.parametrize(
    ("mcpu", "scope", "signal", "counter"),
    [
        ("gfx900", "agent", FLAG, "vmcnt"),
        ("gfx942", "agent", FLAG, "vmcnt"),
        ("gfx1100", "agent", FLAG, "vscnt"),
        ("gfx1100", "workgroup", BARRIER, "vscnt"),
    ],
)
def test_a_release_must_wait_for_the_stores_before_it(mcpu, scope, signal, counter, passes):
    text = publishing(scope, signal)
    passes(text, text, mcpu)
    hasty = edited(text, rf"(global_store(?:.*\n)+?).*s_waitcnt.*{counter}.*\n", r"\1", mcpu)
    found = refutation(text, hasty, mcpu)
    assert found.rule == "fence" and f"insert a wait for {counter}" in found.message


@pytest.mark.parametrize(
    ("mcpu", "text"),
    [
        ("gfx1100", publishing("wavefront", FLAG)),
        ("gfx1100", publishing("agent", FLAG.replace("agent", "wavefront"))),
        ("gfx1100", publishing("agent", "store i32 1, ptr addrspace(1) %flag")),
        ("gfx900", publishing("workgroup", FLAG)),
        (
            "gfx1100",
            publishing("workgroup", BARRIER, ", !mmra !0")
            + '\n!0 = !{!"amdgpu-synchronize-as", !"local"}',
        ),
        (
            "gfx1100",
            with_attribute(publishing("workgroup", FLAG), '"amdgpu-flat-work-group-size"="1,32"'),
        ),
    ],
    ids=["narrow fence", "narrow flag", "no signal", "one cache", "only LDS", "one wave"],
)
def test_no_wait_is_asked_for_that_the_ir_or_the_chip_does_not_need(mcpu, text, passes):
    passes(text, re.sub(r"fence .*", "", text), mcpu)


def receiving(scope="agent", index="%t", tag=""):
    return stores(f"""%flag = getelementptr i32, ptr addrspace(1) %src, i32 2048
      %seen = load atomic i32, ptr addrspace(1) %flag syncscope("{scope}") acquire, align 4
      %data = getelementptr [2 x i32], ptr addrspace(1) %in, i32 {index}, i32 4096
      %y = load i32, ptr addrspace(1) %data {tag}
      %r = add i32 %y, %seen""")


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx942", "gfx1100", "gfx1201"])
def test_an_acquire_must_wait_and_invalidate_before_a_later_load(mcpu, passes):
    text, invalidation = receiving(), r"(?:.*(?:buffer|global)_\w*inv.*\n)+"
    passes(text, text, mcpu)
    assert "stale line" in refutation(text, edited(text, invalidation, "", mcpu), mcpu).message
    early = edited(text, rf"(.*s_wait.*\n)({invalidation})", r"\2\1", mcpu)
    assert "may be pending" in refutation(text, early, mcpu).message


def test_only_what_nothing_writes_may_be_read_by_a_scalar_load_after_an_acquire(passes):
    promised = receiving(index=0, tag=", !invariant.load !0") + "\n!0 = !{}"
    assert "scalar cache" in refutation(receiving(index=0), promised).message
    passes(promised, promised)
    passes(receiving("wavefront", 0), promised)


@pytest.mark.parametrize(
    ("arguments", "pointer"),
    [
        ("ptr addrspace(4) %a", "addrspacecast ptr addrspace(4) %a to ptr addrspace(1)"),
        (
            "ptr addrspace(1) noalias %a, ptr addrspace(1) noalias %b, i1 %which",
            "select i1 %which, ptr addrspace(1) %a, ptr addrspace(1) %b",
        ),
    ],
    ids=["constant", "noalias"],
)
def test_a_buffer_is_unshared_however_its_pointer_is_reached(arguments, pointer, passes):
    text = re.sub("%data = .*", f"%data = {pointer}", receiving())
    text = text.replace("%out) {", f"%out, {arguments}) {{")
    promised = re.sub("%y = .*", r"\g<0>, !amdgpu.noclobber !0", text) + "\n!0 = !{}"
    assert re.search(r"_inv(.*\n)+.*s_load_b32", llc(promised, filetype="asm").decode())
    passes(text, promised)


TABLE = "\n@table = internal addrspace(4) constant [2 x i32] [i32 1, i32 2]"
KNOWN = "%k = call i1 @llvm.is.constant.i32(i32 %x)\n%r = zext i1 %k to i32"
SIZE = "%r = call i32 @llvm.objectsize.i32.p1(ptr addrspace(1) %in, i1 0, i1 0, i1 0)"
LOW_BITS = "%i = ptrtoint ptr addrspace(4) @table to i32\n%r = and i32 %i, 252"
OVERLAP = """%next = getelementptr i8, ptr addrspace(1) %dst, i32 1
  call void @llvm.memcpy.p1.p1.i32(ptr addrspace(1) %next, ptr addrspace(1) %dst, i32 3, i1 0)
  %r = load i32, ptr addrspace(1) %dst"""


@pytest.mark.parametrize("computation", [KNOWN, SIZE, LOW_BITS, OVERLAP])
def test_what_the_compiler_or_the_loader_may_choose_refutes_nothing(computation, passes):
    passes(
        stores(computation) + TABLE, stores("%r = add i32 0, 4"), compared=computation == LOW_BITS
    )


def test_a_moved_table_is_still_read_through_its_pointers():
    table = TABLE + "\n@link = internal addrspace(4) constant ptr addrspace(4) @table"
    text = stores("""%p = load volatile ptr addrspace(4), ptr addrspace(4) @link
      %r = load i32, ptr addrspace(4) %p""")
    refutation(text + table, stores("%r = add i32 0, 2"))


def test_a_permute_is_compared_only_where_its_source_is_in_the_group(passes):
    text = stores("%r = call i32 @llvm.amdgcn.ds.bpermute(i32 %x, i32 7)")
    passes(text, stores("%r = add i32 0, 7"))
    refutation(text, stores("%r = add i32 0, 0"))


def test_an_unknown_says_what_the_hunt_tried():
    text = floats("%g = call float @llvm.exp.f32(float %a)")
    (finding,) = waveproof.validate(text, llc(floats("%g = fneg float %a"))).findings
    assert finding.message.endswith(
        "no launch was found on which the code and the IR could be compared"
    )
