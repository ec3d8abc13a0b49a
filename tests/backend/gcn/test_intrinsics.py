import re
import subprocess
from types import SimpleNamespace

import pytest

import waveproof
from support import tool
from support.backend_kernels import ITEMS, inputs, kernel, outputs

STORE = "\n  store i32 %r, ptr addrspace(1) %dst\n  ret void"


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
    assert built.verdict.status == ("unknown" if "s_branch" in text else "proved")


def test_inline_assembly_takes_vectors_and_accumulators():
    body = r"""
  %w = insertelement <2 x i32> <i32 0, i32 5>, i32 %x, i32 0
  %v = call <2 x i32> asm "v_lshlrev_b64 $0, $2, $1", "=v,v,n"(<2 x i32> %w, i32 4)
  %h = extractelement <2 x i32> %v, i32 1
  %r = call i32 asm "", "=v,0"(i32 %h)"""
    wanted = [int(word) >> 28 | 80 for word in inputs()[:ITEMS]]
    for constraint, status in (("=v,0", "proved"), ("=a,0", "unknown")):
        text = kernel(body.replace("=v,0", constraint) + STORE)
        built = waveproof.compile(text, mcpu="gfx942", verify=True)
        assert (outputs(built).tolist(), built.verdict.status) == (wanted, status)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("v_mov_b32 $0, v0", "no operand"),
        (r"v_mov_b32 $0, $1\0As_mov_b32 m0, 0", "not understood"),
        (r"v_mov_b32 $0, $1\0Abuffer_gl0_inv", "more than compute"),
        (r"v_readfirstlane_b32 s9, $1\0Av_mov_b32 $0, s9", "more than compute"),
        ("v_mov_b32 $0, $1 row_shr:1", "not understood"),
        (r"s_waitcnt 0\0Av_mov_b32 $0, $1", "more than compute"),
    ],
)
def test_inline_assembly_with_no_meaning_is_unknown(text, cause):
    verdict = waveproof.compile(assembly(text, "=v,v,~{s9}"), mcpu="gfx1100", verify=True).verdict
    assert verdict.status == "unknown" and cause in verdict.findings[0].message


def test_inline_assembly_has_no_known_address():
    text = assembly(
        r"s_getpc_b64 s[8:9]\0Av_mov_b32 $0, s8", "=v,s,~{s[8:9]}", "ptr addrspace(1) @g"
    )
    built = waveproof.compile(f"{text}@g = addrspace(1) global i32 0", mcpu="gfx1100", verify=True)
    assert "no operand" in built.verdict.findings[0].message


@pytest.mark.parametrize(
    ("text", "constraints"),
    [("v_mov_b32 $0, $1", "=v,s"), ("v_mov_b32 $0, s8", "=v,{s8}"), ("", "=s,0")],
)
def test_an_sgpr_of_inline_assembly_gets_the_first_lanes_word(text, constraints):
    built = waveproof.compile(assembly(text, constraints), mcpu="gfx1100", verify=True)
    assert built.verdict.status == "proved"
    assert outputs(built).tolist() == [inputs()[t & -32] + t for t in range(ITEMS)]
    by_lane = waveproof.compile(assembly("v_mov_b32 $0, $1", "=v,v"), mcpu="gfx1100", verify=True)
    assert waveproof.validate(assembly(text, constraints), by_lane.binary).status != "proved"


def test_a_carriage_return_ends_a_comment_of_inline_assembly():
    text = assembly(r"v_mov_b32 $0, 1 ; one\0Dv_mov_b32 $0, 2", "=v", "")
    built = waveproof.compile(text, mcpu="gfx1100", verify=True)
    assert (built.verdict.status, outputs(built)[0]) == ("proved", 2)


@pytest.mark.parametrize("other", ["v_bfrev_b32 $0, $1", r"v_not_b32 $0, $1\0Av_mov_b32 v0, 0"])
def test_other_inline_assembly_is_not_proved(other):
    built = waveproof.compile(assembly(other, "=v,v"), mcpu="gfx1100", verify=True)
    assert waveproof.validate(assembly("v_not_b32 $0, $1", "=v,v"), built.binary).status != "proved"


@pytest.mark.parametrize(
    ("text", "constraints", "cause"),
    [
        ("v_not_b32 $0, $1", "=v,a", "constraint 'a'"),
        ("v_not_b32 $0, $1", "={v300},v", "no register"),
        ("v_not_b32 $0, $1", "=v,{s[5:6]}", "size"),
        ("v_not_b32 $0, $5", "=v,v", "no operand"),
        ("v_nothing $0", "=v,v", "v_nothing"),
    ],
)
def test_bad_inline_assembly_is_refused(text, constraints, cause):
    with pytest.raises(waveproof.Error, match=f"(?s)@k.*{cause}"):
        waveproof.compile(assembly(text, constraints), mcpu="gfx1100")


def llc(text, mcpu, mattr, *options):
    features = f"-mattr={mattr or ''}"
    command = [tool("llc-22"), "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", features, *options]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


def call(name, args, result="i32"):
    text = f"%w = call {result} @llvm.{name}({args})\n"
    if result == "i64":
        return text + "%h = lshr i64 %w, 31\n%m = xor i64 %h, %w\n%r = trunc i64 %m to i32"
    return text + f"%r = {'sext' if result == 'i1' else 'bitcast'} {result} %w to i32"


_AS_FLOATS = "%f = bitcast i32 %x to float\n%g = bitcast i32 %u to float\n"
_SHIFTED = "%y = ashr i32 %x, 15\n"
_ROWS = "i32 %t, i32 %x, i32 %u, i32 305419896, i1 0, i1 {}"
_RDNA = [("gfx1030", None), ("gfx1100", "+wavefrontsize64")]
_WIDE = [("gfx900", None), ("gfx1100", "+wavefrontsize64")]
LIKE_LLC = {
    "icmp": (call("amdgcn.icmp.i64.i32", "i32 %x, i32 %u, i32 38", "i64"), _WIDE),
    "fcmp": (_AS_FLOATS + call("amdgcn.fcmp.i64.f32", "float %f, float %g, i32 12", "i64"), _WIDE),
    "inverse": ("%z = sext i32 %u to i64\n" + call("amdgcn.inverse.ballot", "i64 %z", "i1"), _WIDE),
    "exec": (call("read_register.i64", 'metadata !{!"exec"}', "i64"), _WIDE),
    "exec_hi": (call("read_register.i32", 'metadata !{!"exec_hi"}'), _WIDE),
    "sudot4": (call("amdgcn.sudot4", "i1 1, i32 %x, i1 0, i32 %u, i32 %x, i1 1"), _RDNA[1:]),
    "pk.i16": (_SHIFTED + call("amdgcn.cvt.pk.i16", "i32 %y, i32 %t", "<2 x i16>"), _RDNA[:1]),
    "pk.u16": (_SHIFTED + call("amdgcn.cvt.pk.u16", "i32 %t, i32 %y", "<2 x i16>"), _RDNA[:1]),
    "permlane16": (call("amdgcn.permlane16", _ROWS.format(0)), _RDNA),
    "permlanex16": (call("amdgcn.permlanex16", _ROWS.format(0)), _RDNA),
    "bounded": (call("amdgcn.permlanex16", _ROWS.format(1)), _RDNA),
    "dpp8": (call("amdgcn.mov.dpp8", "i32 %x, i32 1234567"), _RDNA),
    "msad": ("%y = and i32 %u, -65281\n" + call("amdgcn.msad.u8", "i32 %x, i32 %y, i32 %t"), _WIDE),
    "sad.hi": (call("amdgcn.sad.hi.u8", "i32 %x, i32 %u, i32 %t"), _WIDE),
}


@pytest.mark.parametrize("name", LIKE_LLC)
def test_an_intrinsic_computes_what_the_code_of_llc_does(name):
    body, targets = LIKE_LLC[name]
    text = kernel(body + STORE)
    for mcpu, mattr in targets:
        ours = waveproof.compile(text, mcpu=mcpu, mattr=mattr)
        theirs = SimpleNamespace(binary=llc(text, mcpu, mattr, "-filetype=obj"))
        assert outputs(ours).tolist() == outputs(theirs).tolist()
        assert waveproof.check(ours.binary).status == "proved"


_THREE_FLOATS = "float %f, float %g, float 2.0"
UNMODELLED = [
    ("gfx900", "s_memtime", call("readcyclecounter", "", "i64")),
    ("gfx1100", "s_getreg_b32", call("readcyclecounter", "", "i64")),
    ("gfx1030", "s_memrealtime", call("readsteadycounter", "", "i64")),
    ("gfx1100", "s_sendmsg_rtn_b64", call("readsteadycounter", "", "i64")),
    ("gfx1100", "s_sendmsg_rtn_b32", call("amdgcn.s.sendmsg.rtn.i32", "i32 128")),
    ("gfx1030", "v_cubesc_f32", _AS_FLOATS + call("amdgcn.cubesc", _THREE_FLOATS, "float")),
    ("gfx900", "v_qsad_pk_u16_u8", call("amdgcn.qsad.pk.u16.u8", "i64 9, i32 %x, i64 1", "i64")),
]


@pytest.mark.parametrize(("mcpu", "mnemonic", "body"), UNMODELLED)
def test_an_unmodelled_intrinsic_gets_the_instruction_of_llc(mcpu, mnemonic, body):
    built = waveproof.compile(kernel(body + STORE), mcpu=mcpu, verify=True)
    listings = built.assembly, llc(kernel(body + STORE), mcpu, None).decode()
    ours, theirs = (re.search(rf"{mnemonic} .*", each)[0] for each in listings)
    assert re.findall(r"\(.*\)", ours) == re.findall(r"\(.*\)", theirs)
    assert built.verdict.status == "unknown"
    assert waveproof.check(built.binary).status == "proved"


def test_an_intrinsic_that_the_chip_lacks_is_refused():
    with pytest.raises(waveproof.Error, match="gfx900 has no v_permlane16_b32"):
        waveproof.compile(kernel(LIKE_LLC["permlane16"][0] + STORE), mcpu="gfx900")
