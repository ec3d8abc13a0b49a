"""The text of LLVM 23 and 24 means what those releases say that it does."""

import random
import struct

import numpy as np
import pytest

import waveproof
from waveproof.specs.llvm.literals import FORMATS, bits_of, respelt
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.llvm.spelling import respell, split_triple

TRIPLE = 'target triple = "amdgpu9.42-amd-amdhsa"'
PACKINGS = {"half": "<e", "float": "<f", "double": "<d"}


def module(body, attributes="", top=TRIPLE):
    header = f"define amdgpu_kernel void @k(ptr addrspace(1) %out) {attributes}"
    return f"{top}\n{header} {{\n{body}\nret void\n}}\n"


def stored(text):
    built, out = waveproof.compile(text, mcpu="gfx942", verify=True), np.zeros(1, np.uint64)
    assert (built.verdict.status, built.warnings) == ("proved", ())
    waveproof.run(built.binary, "k", (1,), (1,), [out])
    return int(out[0])


@pytest.mark.parametrize("type", PACKINGS)
def test_numbers_are_rounded_as_python_rounds_them(type):
    rng, format = random.Random(type), FORMATS[type]
    for _ in range(1500):
        bits = rng.getrandbits(rng.choice((format.width, format.fraction + 1)))
        (value,) = struct.unpack(PACKINGS[type], bits.to_bytes(format.width // 8, "little"))
        if np.isfinite(value):
            assert bits_of(value.hex(), format) == bits_of(f"{value:.17e}", format) == bits
            assert bits_of(f"f0x{bits:0{format.width // 4}x}", format) == bits
            short = f"{value * 0.75:.6e}"
            packed = struct.pack(PACKINGS[type], float(short))
            assert bits_of(short, format) == int.from_bytes(packed, "little")
            if type == "float":
                assert respelt(value.hex(), type) == "0x" + struct.pack(">d", value).hex().upper()


@pytest.mark.parametrize(
    ("literal", "bits"),
    [
        ("float -inf", 0xFF800000),
        ("float f0x3FB8AA3B", 0x3FB8AA3B),
        ("float +nan(0x3F0000)", 0x7FFF0000),
        ("float -snan(0x1)", 0xFF800001),
        ("float 1.000000e-01", 0x3DCCCCCD),
        ("float 1.401300e-45", 1),
        ("float 1.00000005960464477539062500000001", 0x3F800001),  # a tie as a double
        ("float -0x1.8p1", 0xC0400000),
        ("half +qnan", 0x7E00),
        ("half 2049.0", 0x6800),
        ("bfloat +nan(0x3F)", 0x7FFF),
        ("bfloat 1.000000e-01", 0x3DCD),
        ("double +snan(0x1)", 0x7FF0000000000001),
        ("<2 x half> <half f0x3C00, half -inf>", 0xFC003C00),
        ("<2 x bfloat> splat (bfloat +inf)", 0x7F807F80),
        ("{ half, float } { half 0.1, float 0.1 }", 0x3DCCCCCD00002E66),
    ],
)
@pytest.mark.parametrize("top", [TRIPLE, ""])
def test_a_literal_has_its_bits(literal, bits, top):
    assert stored(module(f"store {literal}, ptr addrspace(1) %out", top=top)) == bits


@pytest.mark.parametrize(
    "literal",
    [
        "float f0x3C00",
        "half +nan(0x200)",
        "float +snan(0x0)",
        "half 1.0e9",
        "float 0x1.0p-999999999",
    ],
)
def test_a_literal_that_does_not_fit_is_refused(literal):
    with pytest.raises(waveproof.Error, match=r"<input>:3:"):
        read_module(module(f"store {literal}, ptr addrspace(1) %out"))


def test_only_tokens_are_respelt():
    text = """@s = constant [9 x i8] c"float 0.1" ; float +inf
    f0x3F800000: %flatten = fadd float %f0x3F800000, %-inf
    flatten: call float @noipa.1.5(float %"float 0.1", i32 1)"""
    assert respell(text, drops_debug_info=True) == text


def test_a_literal_has_the_type_of_its_own_operand():
    text = "fadd float bitcast (<2 x half> <half 1.0, half 1.0> to float), 0.1"
    assert respell(text, drops_debug_info=True).endswith("0xH3C00> to float), 0x3FB99999A0000000")


@pytest.mark.parametrize(
    ("architecture", "chip"),
    [("9.42", "gfx942"), ("9.0a", "gfx90a"), ("11.00", "gfx1100"), ("9.4", ""), ("", "")],
)
def test_the_triple_names_the_chip(architecture, chip):
    assert split_triple(f"amdgpu{architecture}-amd-amdhsa") == ("amdgcn-amd-amdhsa", chip)


def test_the_chip_of_the_triple_is_used():
    text = module("store i32 1, ptr addrspace(1) %out")
    assert waveproof.read_metadata(waveproof.compile(text).binary)["amdhsa.target"][-6:] == "gfx942"
    other = waveproof.compile(module("", top=""), mcpu="gfx1100").binary
    with pytest.raises(waveproof.Error, match="the IR is for gfx942"):
        waveproof.validate(module(""), other)


def test_attributes_keep_their_meaning():
    attributes = (
        'nooutline noipa flatten memory(readwrite, target_mem: none) "uniform-work-group-size"'
        ' denormal_fpenv(float: preservesign) "amdgpu-cluster-dims"="1,1,1" "amdgpu-no-wwm"'
    )
    (kernel,) = read_module(module("", attributes)).kernels
    assert (kernel.flush_f32, kernel.flush_f16_f64, kernel.unknown) == (True, False, ())
    assert kernel.attributes["uniform-work-group-size"] == "true"
    attributes = 'denormal_fpenv(preservesign, float: ieee|ieee) "amdgpu-cluster-dims"="2,1,1"'
    (kernel,) = read_module(module("", attributes)).kernels
    assert (kernel.flush_f32, kernel.flush_f16_f64) == (False, True)
    assert kernel.unknown == ('"amdgpu-cluster-dims"',)


DEBUG_INFO = """!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, laterField: (1))
!1 = !DIFile(filename: "a) !dbg !3", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "k", unit: !0)
!4 = !DILaterKind(line: 3, scope: !3)
"""


def test_debug_info_is_no_obstacle():
    body = """#dbg_value(i32 7, !4, !DIExpression(DW_OP_deref), !4)
    store i32 7, ptr addrspace(1) %out, !dbg !4"""
    assert stored(module(body, "!dbg !3") + DEBUG_INFO) == 7


@pytest.mark.parametrize("top", [TRIPLE, '!llvm.ident = !{!9} !9 = !{!"clang version 25.1.0"}'])
def test_what_is_too_new_says_so(top):
    text = module("#dbg_label(!4, !4)\n%x = load b8, ptr addrspace(1) %out", top=top) + DEBUG_INFO
    with pytest.raises(waveproof.Error, match=r"(?s)<input>:4:.*may be too new"):
        read_module(text)


FLAT_ALLOCA = """%array = alloca [4 x i32]
%id = call i32 @llvm.amdgcn.workitem.id.x()
%element = getelementptr i32, i32* %array, i32 %id
store i32 5, i32* %element
%x = load i32, i32* %array
store i32 %x, ptr addrspace(1) %out"""


def test_an_alloca_may_be_flat():
    assert stored(module(FLAT_ALLOCA, top="")) == 5


@pytest.mark.parametrize(
    "fault", ["%a = add i32 %a, 1", "%b = alloca i32, i32 %c\n%c = add i32 1, 1"]
)
def test_a_flat_alloca_hides_no_fault(fault):
    with pytest.raises(waveproof.Error, match="invalid IR"):
        read_module(module(f"{FLAT_ALLOCA}\n{fault}", top=""))


def test_a_flat_argument_is_global():
    text = module("store i32 5, i32* %out", top="").replace("ptr addrspace(1)", "i32*")
    built = waveproof.compile(text, mcpu="gfx1100", verify=True)
    assert built.verdict.status == "proved" and "global_store" in built.assembly
    assert any("flat pointer" in each for each in built.verdict.assumptions)


def test_a_triple_that_is_asked_for_may_be_new():
    built = waveproof.compile(module("", top=""), mtriple="amdgpu11.00-amd-amdhsa")
    assert waveproof.read_metadata(built.binary)["amdhsa.target"].endswith("--gfx1100")


def test_dynamic_lds_needs_no_hidden_argument():
    top = f"{TRIPLE}\n@smem = external addrspace(3) global [0 x i8], align 16"
    body = """%far = getelementptr i8, ptr addrspace(3) @smem, i32 4092
    store volatile i32 7, ptr addrspace(3) %far
    %x = load volatile i32, ptr addrspace(3) %far
    store i32 %x, ptr addrspace(1) %out"""
    text, out = module(body, '"amdgpu-flat-work-group-size"="1,1"', top), np.zeros(1, np.uint32)
    binary = waveproof.compile(text).binary
    waveproof.run(binary, "k", (1,), (1,), [out, waveproof.Local(4096)])
    assert out[0] == 7
    with pytest.raises(waveproof.Error):
        waveproof.run(binary, "k", (1,), (1,), [out, waveproof.Local(4092)])
    wrong = waveproof.compile(text.replace("i32 7", "i32 8")).binary
    assert waveproof.validate(text, wrong).status == "refuted"


@pytest.mark.parametrize(("axis", "status"), [("x", "refuted"), ("y", "unknown")])
def test_a_kernel_has_its_ids_in_x_whatever_it_says(axis, status):
    body = f"""%id = call i32 @llvm.amdgcn.workgroup.id.{axis}()
    %x = add i32 %id, 7
    store i32 %x, ptr addrspace(1) %out"""
    text = module(body, f'"amdgpu-no-workgroup-id-{axis}" "amdgpu-flat-work-group-size"="1,1"')
    wrong = waveproof.compile(text.replace(", 7", ", 8")).binary
    assert waveproof.validate(text, wrong).status == status


def test_a_literal_of_an_aliased_type_is_not_rounded_as_its_neighbour():
    body = """%pair = select i1 true, {float, %D} {float 1.0, %D 0.1}, {float, %D} poison
    %second = extractvalue {float, %D} %pair, 1
    store %D %second, ptr addrspace(1) %out"""
    text = module(body, "nooutline", top=f"{TRIPLE}\n%D = type double")
    assert stored(text) == bits_of("0.1", FORMATS["double"])
