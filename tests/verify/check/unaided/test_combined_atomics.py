"""Atomics that llc lets a wave's first lane do for all."""

import pytest

import waveproof
from support.foreign import edited, kernel, llc, search, search_object
from waveproof.specs.expansions.atomics import _NATIVE
from waveproof.specs.terms import build as T
from waveproof.verify.check.smt.solver import counterexample
from waveproof.verify.check.unaided.idioms.combining import FOLD_OF, INVERSES, repeated
from waveproof.verify.check.unaided.idioms.scans import FOLDS, identity

# Without this, llc does most atomics with a loop that compares and swaps.
NATIVE = "!amdgpu.no.fine.grained.memory !{}"


def atomic(operation, operand, ordering='syncscope("agent") monotonic', *, returns=True):
    use = "store i32 %old, ptr addrspace(1) %dst" if returns else ""
    return kernel(f"""
      %odd = trunc i32 %x to i1
      br i1 %odd, label %count, label %done
    count:
      %counter = getelementptr i32, ptr addrspace(1) %out, i32 2000
      %old = atomicrmw {operation} ptr addrspace(1) %counter, i32 {operand} {ordering}, {NATIVE}
      {use}
      br label %done
    done:""")


COUNTED, SCANNED = atomic("add", 1), atomic("add", "%x")


@pytest.mark.parametrize("kind", FOLD_OF)
def test_two_atomics_equal_one_with_the_fold_of_their_operands(kind):
    old, a, b = (T.var(name, 32) for name in ("old", "a", "b"))
    update, fold = _NATIVE[kind], FOLD_OF[kind]
    claims = [
        T.eq(update(update(old, a), b), update(old, T.binary(fold, a, b))),
        T.eq(update(old, identity(fold, 32)), old),
        T.eq(T.binary(fold, identity(fold, 32), a), a),
    ]
    if kind in INVERSES:
        claims.append(T.eq(T.binary(INVERSES[kind], update(old, a), a), old))
    else:
        claims.append(T.eq(T.binary(fold, old, a), update(old, a)))
    assert [counterexample(claim) for claim in claims] == [None] * 4


@pytest.mark.parametrize("fold", FOLDS)
def test_equal_operands_fold_as_stated(fold):
    a, total = T.var("a", 8), identity(fold, 8)
    for times in range(65):
        assert (
            counterexample(T.eq(repeated(fold, a, T.const(times, 32)), total), exact=True) is None
        )
        total = T.binary(fold, repeated(fold, a, T.const(times, 32)), a)


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
@pytest.mark.parametrize(
    "ir",
    [
        COUNTED,
        SCANNED,
        atomic("sub", 5),
        atomic("xor", 6),
        atomic("min", "%x"),
        atomic("umax", 7),
        atomic("or", "%x", returns=False),
        atomic("add", "%x", "seq_cst"),
    ],
    ids=["count", "scan", "sub", "xor", "min", "umax", "unused", "ordered"],
)
def test_llcs_rewrite_is_proved(ir, mcpu):
    assert "v_mbcnt_lo" in llc(ir, mcpu, filetype="asm").decode()
    assert waveproof.validate(ir, llc(ir, mcpu)).status == "proved"


FAULTS = {
    "the second lane is elected": (COUNTED, r"(v_cmpx?_eq_u32\w* (vcc_lo, )?)0,", r"\g<1>1,"),
    "ranks start at one": (COUNTED, r"(v_mbcnt_lo.*), 0", r"\1, 1"),
    "ranks count idle lanes": (COUNTED, r"(v_mbcnt_lo\w+ v\d+), \w+", r"\1, -1"),
    "idle lanes are counted": (COUNTED, r"(s_bcnt1\w+ s\d+), \w+", r"\1, -1"),
    "one is added for all": (COUNTED, r"s_bcnt1\w+ (s\d+), \w+", r"s_mov_b32 \1, 1"),
    "the count is taken too late": (COUNTED, r"(s_bcnt1\w+ s\d+), \w+", r"\1, exec_lo"),
    "no lane reads the first": (COUNTED, r"v_readfirstlane_b32 (s\d+).*", r"s_mov_b32 \1, 0"),
    "each lane reads its own": (
        COUNTED,
        r"v_readfirstlane_b32 (s\d+), (v\d+)((.*\n)*?.*v_add.*)\1",
        r"\3\2",
    ),
    "the others never wake": (COUNTED, r"s_or_b32 exec_lo.*", "s_nop 0"),
    "another mask is restored": (COUNTED, r"(s_or_b32 exec_lo, exec_lo), s\d+", r"\1, s40"),
    "only one lane stores": (
        COUNTED,
        r"(global_atomic_add.* (s\[\d+:\d+\]).*)((.*\n)*.*)global_store.*",
        r"\1\nglobal_store_b32 v0, v0, \2\3",
    ),
    "the scan starts from one": (SCANNED, r"(s_mov_b32 s\d+), 0\n(?=.LBB)", r"\1, 1\n"),
    "the scan has another fold": (SCANNED, r"s_add_i32", "s_xor_b32"),
    "the scan is inclusive": (SCANNED, r"(.*v_writelane.*\n)((.*\n)*?.*s_add_i32.*\n)", r"\2\1"),
    "the scan runs downward": (SCANNED, r"s_ctz_i32_b32", "s_clz_i32_u32"),
    "the scan skips lanes": (SCANNED, r"(s_lshl_b32 s\d+), 1,", r"\1, 3,"),
    "the scan stops early": (SCANNED, r"s_cbranch_scc1", "s_cbranch_scc0"),
    "the scan visits idle lanes": (SCANNED, r"exec_lo((\n.*){0,2}\n.LBB.*\n.*s_ctz)", r"-1\1"),
    "the scan may have no lane": (SCANNED, r"s_cbranch_execz.*", "s_nop 0"),
    "an acquire does not wait": (
        atomic("add", "%x", "seq_cst"),
        r"(global_atomic.*\n).*s_waitcnt.*\n",
        r"\1",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_rewrite_is_not_proved(fault):
    ir, pattern, replacement = FAULTS[fault]
    assert search_object(ir, edited(ir, pattern, r"\g<0>")).status == "proved"
    assert search_object(ir, edited(ir, pattern, replacement)).status == "unknown"


def test_a_wave_of_64_must_count_both_halves():
    binary = edited(COUNTED, r"v_mbcnt_hi.*", "s_nop 0", "gfx900")
    assert search_object(COUNTED, binary).status == "unknown"


def test_lanes_with_addresses_of_their_own_cannot_share_an_atomic():
    ir = COUNTED.replace("%out, i32 2000", "%out, i32 %t")
    with_lane = r"v_lshlrev_b32 v20, 2, v0\n\1v20\2"
    binary = edited(
        COUNTED, r"(global_atomic_add_u32 v\d+, )v\d+(, v\d+, \S+)( offset:\d+)?", with_lane
    )
    assert "may differ between lanes" in search_object(ir, binary).findings[0].message


def test_volatile_atomics_cannot_be_combined():
    verdict = search(COUNTED.replace("atomicrmw", "atomicrmw volatile"), COUNTED)
    assert verdict.status == "unknown"
    assert "one access stands for many" in verdict.findings[0].message
