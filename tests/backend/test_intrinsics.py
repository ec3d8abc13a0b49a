import pytest

import waveproof
from backend_kernels import ITEMS, TARGETS, compile_and_compare, inputs, kernel, outputs

STORE = "\n  store i32 %r, ptr addrspace(1) %dst\n  ret void"
CROSS_LANE = {
    "readfirstlane": "%r = call i32 @llvm.amdgcn.readfirstlane(i32 %x)",
    "readlane": "%n = and i32 %u, 7\n%r = call i32 @llvm.amdgcn.readlane(i32 %x, i32 %n)",
    "writelane": "%n = and i32 %u, 7\n%r = call i32 @llvm.amdgcn.writelane(i32 %u, i32 %n, i32 %x)",
    "ballot": "%c = trunc i32 %x to i1\n%b = call i64 @llvm.amdgcn.ballot.i64(i1 %c)\n"
    "%h = lshr i64 %b, 20\n%r = trunc i64 %h to i32",
    "ds.bpermute": "%n = and i32 %x, 3\n%l = xor i32 %n, %t\n%a = shl i32 %l, 2\n"
    "%r = call i32 @llvm.amdgcn.ds.bpermute(i32 %a, i32 %x)",
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CROSS_LANE)
def test_cross_lane_operations_run_and_are_unknown_by_name(name, target):
    built = compile_and_compare(kernel(CROSS_LANE[name] + STORE), *target, status="unknown")
    assert name in built.verdict.findings[0].message


def test_dpp_keeps_the_old_value_where_no_lane_is_read():
    shift = "%r = call i32 @llvm.amdgcn.update.dpp(i32 7, i32 %x, i32 273, i32 15, i32 15, i1 0)"
    built = waveproof.compile(kernel(shift + STORE), mcpu="gfx900")
    assert outputs(built).tolist() == [inputs()[t - 1] if t % 16 else 7 for t in range(ITEMS)]


def assembly(text, constraints, args="i32 %x"):
    call = f'%a = call i32 asm sideeffect "{text}", "{constraints}"({args})'
    return kernel(call + "\n%r = add i32 %a, %t" + STORE)


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1100"])
@pytest.mark.parametrize(
    ("text", "constraints"),
    [
        ("v_not_b32 $0, $1", "=v,v"),
        ("v_not_b32 $0, $0", "=v,0"),
        ("v_not_b32 v0, v7", "={v0},{v7}"),
        (r"v_mov_b32 v0, $1\0As_mov_b64 s[0:1], 0\0Av_not_b32 $0, v0", "=v,v,~{v0},~{s[0:1]}"),
        (r"v_not_b32 $0, $1\0As_branch over${:uid}\0Av_mov_b32 $0, 0\0Aover${:uid}:", "=v,v"),
    ],
)
def test_inline_assembly_gets_its_operands_and_spares_the_rest(text, constraints, mcpu):
    built = waveproof.compile(assembly(text, constraints), mcpu=mcpu, verify=True)
    assert outputs(built).tolist() == [(~int(inputs()[t]) + t) % 2**32 for t in range(ITEMS)]
    assert built.verdict.status == "unknown"


@pytest.mark.parametrize(
    ("text", "constraints", "cause"),
    [
        ("v_not_b32 $0, $1", "=v,a", "constraint 'a'"),
        ("v_not_b32 $0, $1", "={v300},v", "no register"),
        ("v_not_b32 $0, $5", "=v,v", "no operand"),
        ("v_nothing $0", "=v,v", "v_nothing"),
    ],
)
def test_bad_inline_assembly_is_refused(text, constraints, cause):
    with pytest.raises(waveproof.Error, match=f"(?s)@k.*{cause}"):
        waveproof.compile(assembly(text, constraints), mcpu="gfx1100")
