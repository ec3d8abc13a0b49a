"""Shapes that llc gives the IR before it selects: a bypass, wide copies, and an elected lane."""

import pytest

import waveproof
from support.foreign import edited, kernel, llc, search, search_object
from waveproof.specs.llvm.prepare import prepare
from waveproof.verify.check.unaided.goal import Goal


def long_operation(op):
    return kernel(f"""
      %from = getelementptr <2 x i64>, ptr addrspace(1) %in, i32 %t
      %both = load <2 x i64>, ptr addrspace(1) %from
      %a = extractelement <2 x i64> %both, i32 0
      %b = extractelement <2 x i64> %both, i32 1
      %r = {op} i64 %a, %b
      store i64 %r, ptr addrspace(1) %dst""")


def copy(length):
    call = f"(ptr addrspace(1) align 4 %dst, ptr addrspace(1) align 4 %src, i64 {length}, i1 0)"
    return kernel(f"%n = zext i32 %x to i64\ncall void @llvm.memcpy.p1.p1.i64{call}")


DIVISION = long_operation("udiv")
ELECTED = kernel('%old = atomicrmw max ptr addrspace(1) %out, i32 7 syncscope("agent") monotonic')
SUBTRACTED = ELECTED.replace("max", "sub")


@pytest.mark.parametrize(
    ("op", "mcpu"), [("udiv", "gfx900"), ("urem", "gfx1100"), ("sdiv", "gfx942")]
)
def test_a_long_division_is_proved_under_its_assumption(op, mcpu):
    verdict = search(long_operation(op), long_operation(op), mcpu)
    assert verdict.status == "proved"
    assert any("2**64 / y" in each for each in verdict.assumptions)


@pytest.mark.parametrize("length", [13, 100, 2000, "%n"])
def test_a_copy_is_proved(length):
    assert search(copy(length), copy(length)).status == "proved"


@pytest.mark.parametrize(("length", "compiled"), [(13, 12), (13, 14), (2000, 2048), (2048, 1792)])
def test_a_copy_of_another_length_is_not(length, compiled):
    assert search(copy(length), copy(compiled), budget=50).status == "unknown"


def test_only_the_pieces_of_one_copy_may_change_places():
    move = copy(32).replace("memcpy", "memmove")
    in_turns = kernel(
        "\n".join(
            f"""%s{n} = getelementptr i8, ptr addrspace(1) %src, i32 {n}
            %d{n} = getelementptr i8, ptr addrspace(1) %dst, i32 {n}
            %v{n} = load i128, ptr addrspace(1) %s{n}, align 4
            store i128 %v{n}, ptr addrspace(1) %d{n}, align 4"""
            for n in (0, 16)
        )
    )
    assert search(copy(32), in_turns).status == "proved"
    assert search(move, in_turns).status == "unknown"
    assert search(in_turns, move).status == "unknown"


@pytest.mark.parametrize("ir", [ELECTED, SUBTRACTED], ids=["max", "sub"])
def test_the_first_lane_may_compare_and_swap_for_all(ir):
    listing = llc(ir, filetype="asm").decode()
    assert "v_mbcnt_lo" in listing and "cmpswap" in listing
    assert waveproof.validate(ir, llc(ir)).status == "proved"


FAULTS = {
    "a high word is not tested": (
        DIVISION,
        r"v_or_b32\w* (v\d+), (v\d+), v\d+",
        r"v_mov_b32 \1, \2",
    ),
    "the estimate is too high": (DIVISION, "0x5f7ffffc", "0x5f800000"),
    "a carry is lost": (
        DIVISION,
        r"v_add_co_ci_u32\w* (v\d+), \w+, (.*), \w+",
        r"v_add_nc_u32 \1, \2",
    ),
    "the second lane is elected": (ELECTED, r"(v_cmpx?_eq_u32\w* (vcc_lo, )?)0,", r"\g<1>1,"),
    "idle lanes have ranks": (ELECTED, r"(v_mbcnt_lo\w+ v\d+), \w+", r"\1, -1"),
    "idle lanes are counted": (SUBTRACTED, r"(s_bcnt1\w+ s\d+), \w+", r"\1, -1"),
    "the count is taken too late": (SUBTRACTED, r"(s_bcnt1\w+ s\d+), \w+", r"\1, exec_lo"),
    "one is taken for all": (SUBTRACTED, r"s_bcnt1\w+ (s\d+), \w+", r"s_mov_b32 \1, 1"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_shape_is_not_proved(fault):
    ir, pattern, replacement = FAULTS[fault]
    assert search_object(ir, edited(ir, pattern, r"\g<0>")).status == "proved"
    assert search_object(ir, edited(ir, pattern, replacement), budget=100).status == "unknown"


def test_each_election_has_a_ballot_of_its_own():
    goal = Goal(prepare(ELECTED, (), "", "k")[0], "k", None)
    for _ in range(2):
        goal.elect({each.number for each in goal.kernel.statements})
    ballots = [root for each in goal.kernel.statements for root in getattr(each, "results", ())]
    assert len(set(ballots)) == len(ballots) == 4
    assert "first lane" in goal.assumed[0]
