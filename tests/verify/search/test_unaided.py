"""Another compiler's code, which has no witness: proved where it is right, refuted where not."""

import re
import shlex
from collections import Counter

import pytest

import support
import waveproof
from support import tool
from support.foreign import edited, kernel, llc, search, search_object, stores
from support.mutants import OWN_KERNELS, build_with_llc, campaign
from waveproof._cli import execute
from waveproof.verify.check.unaided import inference
from waveproof.verify.search.gcn import machine

FOUND = support.ROOT / "docs" / "llc"
CASES = sorted((support.CASES).glob("*.ll")) + sorted(FOUND.glob("*.ll"))
# Of the builds that each case names, the last.
MISCOMPILED = [
    pytest.param(path, level, mcpu, id=f"{path.stem}{level}-{mcpu}")
    for path in CASES
    for level, mcpu in re.findall(r"llc-22 (-O\d) (\w+)", path.read_text())[-1:]
]
BROKEN_RULES = {
    "lds_wait_dropped": "fence",
    "r600_double_write": "double-write",
    "write_back_not_awaited": "fence",
    "r600_no_program": "clause-range",
    "cayman_lds_size": "lds-size",
}


@pytest.mark.parametrize(("path", "level", "mcpu"), MISCOMPILED)
def test_known_miscompilations_are_refuted(path, level, mcpu):
    verdict = waveproof.validate(path, llc(path.read_text(), mcpu, level), budget=20)
    assert verdict.status == "refuted"
    assert verdict.findings[0].rule == BROKEN_RULES.get(path.stem, "counterexample")


@pytest.mark.parametrize(
    "computation",
    [
        "%y = lshr i32 %x, %t\n%r = xor i32 %y, 5",
        "%r = call i32 @triple(i32 %x)",
        """%odd = trunc i32 %x to i1
           br i1 %odd, label %then, label %join
         then:
           store i32 0, ptr addrspace(1) %src
           br label %join
         join:
           %r = phi i32 [ %x, %then ], [ 7, %entry ]""",
    ],
    ids=["shift", "call", "branch"],
)
def test_right_code_is_proved(computation):
    assert waveproof.validate(stores(computation), llc(stores(computation))).status == "proved"


def loop(step, address="%i", trips="%x"):
    return kernel(f"""
      br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %loop ]
      %sum = phi i32 [ %t, %entry ], [ %more, %loop ]
      %scaled = mul nsw i32 %i, %t
      %at = getelementptr inbounds i32, ptr addrspace(1) %in, i32 {address}
      %y = load i32, ptr addrspace(1) %at
      {step}
      %next = add nuw nsw i32 %i, 1
      %again = icmp ult i32 %next, {trips}
      br i1 %again, label %loop, label %done
    done:
      store i32 %more, ptr addrspace(1) %dst""")


SUM = "%more = add i32 %sum, %y"
FROM_THE_FOURTH_TRIP = """%late = icmp ugt i32 %i, 2
    %z = select i1 %late, i32 0, i32 %y
    %more = add i32 %sum, %z"""


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
def test_a_loop_is_proved_though_its_index_became_a_pointer(mcpu):
    assert waveproof.validate(loop(SUM), llc(loop(SUM), mcpu)).status == "proved"


@pytest.mark.parametrize("mcpu", ["cypress", "cayman"])
def test_r600_code_is_proved_bounded_or_refuted(mcpu):
    def status(ir, compiled):
        ir, compiled = (t.replace("amdgcn.workitem.id", "r600.read.tidig") for t in (ir, compiled))
        return waveproof.validate(ir, llc(compiled, mcpu)).status

    right = stores("%r = lshr i32 %x, 3")
    assert status(right, right) == "proved"
    assert status(right, right.replace("lshr", "ashr")) == "refuted"
    assert status(loop(SUM), loop(SUM)) == "proved"
    assert status(loop(SUM), loop(FROM_THE_FOURTH_TRIP.replace("%i, 2", "%i, 50000"))) == "bounded"


def test_a_loop_that_goes_wrong_late_is_bounded_only_below_that_trip():
    verdicts = [search(loop(SUM), loop(FROM_THE_FOURTH_TRIP), unroll=trips) for trips in (3, 4)]
    assert [verdict.status for verdict in verdicts] == ["bounded", "unknown"]
    assert "more than 3 trips" in verdicts[0].findings[0].message
    assert waveproof.validate(loop(SUM), llc(loop(FROM_THE_FOURTH_TRIP))).status == "refuted"


def test_a_bound_that_no_work_item_can_keep_to_is_no_verdict():
    late = FROM_THE_FOURTH_TRIP.replace("%i, 2", "%i, 5000")
    assert search(loop(SUM, trips="6000"), loop(late, trips="6000")).status == "unknown"


def test_an_object_with_other_arguments_is_refused():
    text = stores("%r = add i32 %x, 1")
    with pytest.raises(waveproof.Error, match=r"have \[8, 8\] bytes in the IR, but \[8, 8, 4\]"):
        waveproof.validate(text, llc(text.replace("%out)", "%out, i32 %n)")))


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
def test_private_memory_of_unoptimised_code_is_followed(mcpu):
    text = stores("""%cell = alloca i32, addrspace(5)
      store volatile i32 %x, ptr addrspace(5) %cell
      %r = load volatile i32, ptr addrspace(5) %cell""")
    assert search(text, text, mcpu, "-O0").status == "proved"
    assert search(text, text.replace("i32 %x, ptr", "i32 %t, ptr"), mcpu, "-O0").status == "unknown"


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1030", "gfx1100"])
def test_scalars_are_followed_through_a_spilled_vgpr(mcpu):
    assert search(loop(SUM), loop(SUM), mcpu, "-O0").status == "proved"
    wrong = loop(SUM).replace("i32 %i, 1", "i32 %i, 2")
    assert search(loop(SUM), wrong, mcpu, "-O0").status == "unknown"


NO_LANES = """s_mov_b32 s90, exec_lo
    s_mov_b32 exec_lo, 0
    v_cmp_eq_u32_e64 s91, 0, 0
    s_mov_b32 exec_lo, s90
    s_and_b32 s91, s91, s91
    s_cselect_b32 s2, s2, 0"""
SPILL = r"(s_or_saveexec_b32 s\d+, -1\n.*buffer_store_dword v\d+, off, )s\[0:3\], 0"


@pytest.mark.parametrize(
    ("pattern", "replacement", "status"),
    [
        (SPILL, r"\g<0>", "proved"),
        (SPILL, r"\1s[4:7], 0", "unknown"),
        (SPILL, r"s_xor_b32 s0, s0, 256\n\g<0>", "unknown"),
        (SPILL, r"\1s[0:3], 64", "unknown"),
        (r"s_addc_u32 s1, s1, 0", r"\g<0>\n" + NO_LANES, "unknown"),
    ],
    ids=[
        "as it is",
        "another resource",
        "a changed resource",
        "a scalar offset",
        "a test by no lane",
    ],
)
def test_the_whole_wave_spills_only_to_its_own_memory(pattern, replacement, status):
    binary = edited(loop(SUM), pattern, replacement, "gfx1030", "-O0")
    assert search_object(loop(SUM), binary).status == status


WHOLE_WAVE = """v_writelane_b32 v20, s2, 0
    s_mov_b32 s2, 0
    s_or_saveexec_b32 s20, {lanes}
    v_mov_b32 v21, v20
    s_mov_b32 exec_lo, s20
    v_readlane_b32 s2, v21, {lane}
    \\g<0>"""


@pytest.mark.parametrize(
    ("lanes", "lane", "status"), [(-1, 0, "proved"), (-1, 1, "unknown"), (-2, 0, "unknown")]
)
def test_scalars_are_followed_through_a_copy_of_all_lanes(lanes, lane, status):
    text = stores("%r = add i32 %x, 1")
    binary = edited(text, r"global_store.*s\[2:3\]", WHOLE_WAVE.format(lanes=lanes, lane=lane))
    assert search_object(text, binary).status == status


@pytest.mark.parametrize(("lane", "status"), [("0", "proved"), ("5", "unknown")])
def test_a_copy_of_all_lanes_overwrites_one_that_a_register_named(lane, status):
    text = stores("%r = add i32 %x, 1")
    earlier = "s_mov_b32 s21, 5\nv_writelane_b32 v21, s2, s21\n"
    binary = edited(
        text, r"global_store.*s\[2:3\]", earlier + WHOLE_WAVE.format(lanes=-1, lane=lane)
    )
    assert search_object(text, binary).status == status


def test_a_branch_on_vcc_needs_a_value_that_all_lanes_share(monkeypatch):
    """After a store, llc loads a uniform bound to a VGPR, and tests it for the whole wave."""
    uniform = loop(SUM, trips="%n").replace(
        "br label %loop",
        "store i32 0, ptr addrspace(1) %dst\n%n = load i32, ptr addrspace(1) %in\nbr label %loop",
        1,
    )
    assert "s_cbranch_vcc" in llc(uniform, filetype="asm").decode()
    assert search(uniform, uniform).status == "proved"
    own = uniform.replace(
        "%n = load i32, ptr addrspace(1) %in", "%n = load i32, ptr addrspace(1) %src"
    )
    binary = edited(
        uniform, r"(global_store\S* (v\d+),(.*\n)*?.*global_load\S* v\d+, )v\d+", r"\1\2"
    )
    assert search_object(own, binary).status == "unknown"

    def credulous(lane):
        for term in lane.registers.vectors.values() if lane.lockstep else ():
            lane.lockstep.share(term)
        return inference.arrive(lane)

    monkeypatch.setattr(machine, "arrive", credulous)
    (finding,) = search_object(own, binary).findings
    assert re.search(r"what the mask in s\d{5} brings to block %loop", finding.message)


def test_a_function_that_is_called_twice_is_followed():
    text = stores("%y = call i32 @triple(i32 %x)\n%r = call i32 @triple(i32 %y)")
    assert waveproof.validate(text, llc(text)).status == "proved"


def test_an_index_may_be_taken_not_to_wrap_only_where_the_ir_says_so():
    text = kernel("""%next = add nsw i32 %x, %t
      %at = getelementptr i32, ptr addrspace(1) %out, i32 %next
      store i32 1, ptr addrspace(1) %at""")
    apart = kernel("""%part = getelementptr i32, ptr addrspace(1) %out, i32 %x
      %at = getelementptr i32, ptr addrspace(1) %part, i32 %t
      store i32 1, ptr addrspace(1) %at""")
    assert waveproof.validate(text, llc(apart)).status == "proved"
    assert search(text.replace(" nsw", ""), apart).status == "unknown"


def test_the_solver_finds_an_input_that_edge_values_miss():
    right = stores("%r = mul i32 %x, 40503")
    wrong = stores("""%h = mul i32 %x, 40503
      %hit = icmp eq i32 %h, 98765
      %r = select i1 %hit, i32 0, i32 %h""")
    finding = waveproof.validate(right, llc(wrong)).findings[0]
    assert f"becomes 0x00000000, and the IR gives {98765:#010x}" in finding.message


def test_a_refutation_names_the_instruction_and_replays(tmp_path, capsys):
    computation = "%y = lshr i32 %x, 3\n%r = mul i32 %y, 77"
    ir, binary, script = (tmp_path / name for name in ("k.ll", "k.o", "again.sh"))
    ir.write_text(stores(computation))
    binary.write_bytes(llc(stores(computation.replace("lshr", "ashr"))))
    assert execute(["verify", str(ir), str(binary), "--reproducer", str(script)]) == 1
    pattern = (
        r"word 0 of argument 1 becomes (\w+), .* by `store i32 %r.* in work-item 0; the first to"
        r" disagree is `v_ashrrev_i32.*, which gives 0xf\w+ where `%y = lshr i32 %x, 3` is 0x1"
    )
    wrong = re.search(pattern, capsys.readouterr().out)[1]
    assert execute(shlex.split(script.read_text().splitlines()[-1])[1:]) == 0
    assert str(int(wrong, 16)) in capsys.readouterr().out


def test_no_mutant_of_llcs_code_that_misbehaves_is_proved():
    tool("llc-22")
    outcomes = list(campaign(30, 0, build_with_llc, OWN_KERNELS))
    assert [each for each in outcomes if each.proved and each.behaviour != "harmless"] == []
    tally = Counter((each.behaviour, each.proved) for each in outcomes)
    assert tally["misbehaves", False] > 10 and tally["harmless", True] > 0


FLOAT = "%f = bitcast i32 %x to float\n{}\n%r = bitcast float %g to i32"


@pytest.mark.parametrize(
    ("ir", "code"),
    [
        # Poison, and what freezing it picks.
        (
            "%y = add nsw i32 %x, 1\n%r = freeze i32 %y",
            "%r = call i32 @llvm.sadd.sat(i32 %x, i32 1)",
        ),
        # The payload of a NaN.
        (
            FLOAT.format("%g = fmul float %f, 1.0"),
            FLOAT.format(
                "%n = fcmp uno float %f, 0.0\n%g = select i1 %n, float 0x7FF8000000000000, float %f"
            ),
        ),
        # The sign of a zero, which the flag leaves open.
        (FLOAT.format("%g = fsub nsz float 0.0, %f"), FLOAT.format("%g = fneg float %f")),
        # Where a variable lies.
        (
            "%p = alloca i32, addrspace(5)\n%r = ptrtoint ptr addrspace(5) %p to i32",
            "%r = add i32 64, 0",
        ),
    ],
    ids=["freeze", "nan", "nsz", "layout"],
)
def test_a_difference_that_the_ir_allows_refutes_nothing(ir, code):
    status = "proved" if "nsz" in ir else "unknown"
    assert waveproof.validate(stores(ir), llc(stores(code))).status == status


def test_a_race_refutes_nothing():
    """With one work-item the two agree, and with more they race."""
    ir, code = (kernel(f"store i32 {value}, ptr addrspace(1) %out") for value in ("%t", "0"))
    assert waveproof.validate(ir, llc(code)).status == "unknown"


def test_the_budget_bounds_the_search():
    rounds = "\n".join(
        f"%h{n + 1} = call i32 @llvm.fshl(i32 %h{n}, i32 %x, i32 %t)" for n in range(99)
    )
    text = stores(f"%h0 = add i32 %x, 1\n{rounds}\n%r = add i32 %h99, 1")
    assert "budget" in {
        finding.rule for finding in waveproof.validate(text, llc(text), budget=1).findings
    }


def test_a_kernel_with_noundef_arguments_is_refuted():
    """clang marks every argument so."""
    text = """define amdgpu_kernel void @k(ptr addrspace(1) noundef align 16 %out, i32 noundef %x) {
  %r = add i32 %x, 1
  store i32 %r, ptr addrspace(1) %out
  ret void
}"""
    wrong = waveproof.compile(text.replace("%x, 1", "%x, 2"), mcpu="gfx1030", verify=False)
    assert waveproof.validate(text, wrong.binary).status == "refuted"
