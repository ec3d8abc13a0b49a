"""The choice of banks follows the users, the loops and the pressure, and the code follows it."""

import pytest

import waveproof
from support.backend_kernels import kernel, outputs
from waveproof._driver import ModuleSource, build
from waveproof._family import CompileRequest

STORE = "  store i32 %r, ptr addrspace(1) %dst\n  ret void\n"


def both_ways(body, mcpu="gfx1100"):
    """The assembly with the pass and without it, and what `--print-after banks` shows."""
    text, shown = kernel(body), {}
    chosen, default = (
        waveproof.compile(text, mcpu=mcpu, verify=True, disable_passes=off)
        for off in ((), ("choose-banks",))
    )
    for built in (chosen, default):
        assert built.verdict.status == "proved", built.verdict.findings
        assert all(each.counts["bank choices"] for each in built.verdict.kernels.values())
    assert outputs(chosen).tolist() == outputs(default).tolist()

    def observe(stage, show):
        shown[stage] = show() if stage == "banks" else ""

    build(ModuleSource(text), CompileRequest(mcpu), verify=False, observer=observe)
    return chosen.assembly, default.assembly, shown["banks"]


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
def test_a_uniform_compare_goes_to_vcc_for_a_vector_select(mcpu):
    body = "  %c = icmp ult i32 %u, 9\n  %r = select i1 %c, i32 %x, i32 3\n" + STORE
    chosen, default, shown = both_ways(body, mcpu)
    assert "s_cselect" in default and "s_cselect" not in chosen
    assert "vector in VCC for 5 (work 5), over condition in SGPR for 8" in shown


def test_a_scalar_user_keeps_its_operand_scalar():
    masked = "  %r = and i32 %u, 9\n"
    chosen, default, _ = both_ways(masked + STORE)
    assert "v_and_b32" in chosen and "s_and_b32" in default
    load = "  %at = getelementptr i32, ptr addrspace(1) %src, i32 %r\n"
    load += "  %y = load i32, ptr addrspace(1) %at\n  %next = add i32 %y, %r\n"
    chosen, _, _ = both_ways(masked + load + STORE.replace("%r", "%next"))
    assert "s_and_b32" in chosen and "v_and_b32" not in chosen


LOOP = """
  {before}
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %sum = phi i32 [ %x, %entry ], [ %r, %loop ]
  {inside}
  %j = add i32 %i, 1
  %again = icmp ult i32 %j, 3
  br i1 %again, label %loop, label %done
done:
"""


def in_loop(assembly):
    return assembly.partition("\n.L0_body1:")[2].partition("s_cbranch")[0]


def test_a_copy_that_a_loop_would_repeat_is_made_before_it():
    inside = "%odd = icmp ult i32 %sum, 5\n  %r = select i1 %odd, i32 %u, i32 %i"
    chosen, default, shown = both_ways(LOOP.format(before="", inside=inside) + STORE, "gfx900")
    assert in_loop(chosen).count("v_mov_b32") < in_loop(default).count("v_mov_b32")
    assert "SGPR -> VGPR" in shown and "in VGPR at loop depth 1" in shown


@pytest.mark.parametrize(("count", "is_read_back"), [(2, False), (60, True)])
def test_uniform_floats_leave_the_vgprs_when_those_are_scarce(count, is_read_back):
    before, inside = ["%f = uitofp i32 %u to float"], ["%s0 = bitcast i32 %sum to float"]
    for n in range(count):
        before.append(f"%f{n} = fmul float %f, {n + 2}.0")
        inside.append(f"%s{n + 1} = fadd float %s{n}, %f{n}")
    inside.append(f"%r = bitcast float %s{count} to i32")
    body = LOOP.format(before="\n".join(before), inside="\n".join(inside)) + STORE
    chosen, default, _ = both_ways(body)
    assert "v_readfirstlane" not in default
    assert ("v_readfirstlane" in chosen) == is_read_back
    assert chosen.count("v_readfirstlane") < count


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
def test_a_branch_on_a_uniform_float_is_scalar(mcpu):
    body = """
  %f = uitofp i32 %u to float
  %c = fcmp ogt float %f, 2.5
  br i1 %c, label %then, label %join
then:
  %y = mul i32 %x, %x
  br label %join
join:
  %r = phi i32 [ %x, %entry ], [ %y, %then ]
"""
    chosen, default, shown = both_ways(body + STORE, mcpu)
    assert "s_cbranch_scc" in chosen and "s_cbranch_scc" not in default
    assert "branch.scalar" in shown


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx1151", "gfx1201"])
def test_uniform_floats_go_to_the_scalar_unit_if_it_has_them(mcpu):
    body = """
  %f = uitofp i32 %u to float
  %g = fmul float %f, 1.5
  %d = fsub float %f, %g
  %c = fcmp olt float %d, -2.5
  %n = fptosi float %g to i32
  %k = select i1 %c, i32 %n, i32 %u
  %r = mul i32 %k, %x
"""
    chosen, _, _ = both_ways(body + STORE, mcpu)
    scalar = ("s_cvt_f32_u32", "s_mul_f32", "s_sub_f32", "s_cmp_lt_f32", "s_cvt_i32_f32")
    assert [name in chosen for name in scalar] == [mcpu != "gfx1100"] * len(scalar)


READ_BACK = {
    "gfx1201": """%word = call i32 @llvm.amdgcn.cvt.sr.fp8.f32(float %f, i32 %u, i32 %u, i32 3)
      %sum = call i32 @llvm.amdgcn.sad.u8(i32 %word, i32 %word, i32 %word)
      %w = lshr i32 %sum, 19""",
    "gfx950": """%wide = call <6 x i32> @llvm.amdgcn.cvt.scalef32.pk32.fp6.f16(
        <32 x half> splat (half 3.0), float %f)
      %w = extractelement <6 x i32> %wide, i32 5""",
}


@pytest.mark.parametrize("mcpu", READ_BACK)
def test_a_byte_or_a_tuple_steers_a_scalar_loop(mcpu):
    body = f"""
  %f = bitcast i32 %u to float
  {READ_BACK[mcpu]}
  %odd = trunc i32 %u to i1
  br i1 %odd, label %arm, label %join
arm:
  br label %join
join:
  %trips = and i32 %w, 3
  br label %loop
loop:
  %i = phi i32 [ 0, %join ], [ %r, %loop ]
  %r = add i32 %i, 1
  %more = icmp ult i32 %i, %trips
  br i1 %more, label %loop, label %done
done:
"""
    both_ways(body + STORE, mcpu)
