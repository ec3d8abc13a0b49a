"""What gfx950 has beside its matrices, from our code and from llc's."""

import re
from random import Random

import numpy as np
import pytest

import waveproof
from support import mutants
from support.foreign import edited, llc
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.objects.reader import read_code_object
from waveproof.specs.terms.conversions import CONVERSIONS, width_of
from waveproof.verify.fuzz.steps.cdna4 import signature
from waveproof.verify.interpret.interpreter import interpret

CHIP, LANES, WORDS = "gfx950", 64, 40
GLOBAL, LOCAL = "ptr addrspace(1)", "ptr addrspace(3)"
LANE = np.arange(LANES)
# The bits of the exponent and of the fraction, and how many codes at the top are not finite.
FORMATS = {"e4m3": (4, 3, 1), "e5m2": (5, 2, 4), "e2m3": (2, 3, 0), "e3m2": (3, 2, 0)}
FORMATS |= {"e2m1": (2, 1, 0)}
NEWER = f"""
declare void @llvm.amdgcn.asyncmark()
declare void @llvm.amdgcn.wait.asyncmark(i16)
declare void @llvm.amdgcn.global.load.async.lds({GLOBAL}, {LOCAL}, i32, i32, i32)
declare void @llvm.amdgcn.raw.ptr.buffer.load.async.lds(ptr addrspace(8), {LOCAL}{", i32" * 5})"""


def kernel(body, words=WORDS):
    """A work-item has `words` of each buffer, from %from and %to on."""
    return f"""target triple = "amdgcn-amd-amdhsa"
    @tile = addrspace(3) global [1024 x i32] poison, align 16
    define amdgpu_kernel void @k({GLOBAL} %in, {GLOBAL} %out)
        "amdgpu-flat-work-group-size"="64,64" {{
      %t = call i32 @llvm.amdgcn.workitem.id.x()
      %from = getelementptr [{words} x i32], {GLOBAL} %in, i32 %t
      %to = getelementptr [{words} x i32], {GLOBAL} %out, i32 %t
      {body}
      ret void
    }}"""


def calling(result, name, operands, constants=(), words=WORDS):
    """Each operand is a type and its bits, and starts at a word."""
    lines, args, at = [], [], 0
    for n, (type, bits) in enumerate(operands):
        lines.append(f"%p{n} = getelementptr i32, {GLOBAL} %from, i32 {at}")
        lines.append(f"%v{n} = load {type}, {GLOBAL} %p{n}, align 4")
        args.append(f"{type} %v{n}")
        at += -(-bits // 32)
    lines.append(f"%r = call {result} @llvm.amdgcn.{name}({', '.join((*args, *constants))})")
    return kernel("\n".join((*lines, f"store {result} %r, {GLOBAL} %to, align 4")), words)


def run(binary, given):
    out = np.zeros_like(given)
    waveproof.run(binary, "k", (LANES,), (LANES,), [given.copy(), out])
    return out


def results(text, *columns, has_llc=True):
    """What the interpreter gives, and with it both compilers' code, of which ours is proved."""
    given, out = np.zeros((2, LANES, WORDS), np.uint32)
    filled = np.column_stack(columns)
    given[:, : filled.shape[1]] = filled
    (meaning,) = read_module(text, track_poison=True).kernels
    meaning.mcpu = CHIP
    interpret(meaning, (LANES,), (LANES,), [given, out], wave_size=LANES)
    built = waveproof.compile(text, mcpu=CHIP, verify=True)
    assert built.verdict.status == "proved"
    assert (run(built.binary, given) == out).all()
    if has_llc:
        theirs = llc(text, CHIP)
        assert waveproof.check(theirs).status == "proved"
        assert (run(theirs, given) == out).all()
    return out


def sizes(format):
    """The value of each finite code, from the OCP's definition."""
    exponent, fraction, others = FORMATS[format]
    power, rest = np.divmod(np.arange(2 ** (exponent + fraction) - others), 2**fraction)
    bias = 2 ** (exponent - 1) - 1
    return (rest / 2**fraction + (power > 0)) * 2.0 ** (np.maximum(power, 1) - bias)


def bits_of(values, format="f32"):
    if format == "f16":
        return np.asarray(values, np.float16).view(np.uint16).astype(np.uint32)
    return np.asarray(values, np.float32).view(np.uint32) >> 16 * (format == "bf16")


def packed(fields, width, first=0):
    """Each row of fields as words, from bit `first` on."""
    bits = (fields[..., None] >> np.arange(width) & 1).reshape(LANES, -1)
    bits = np.pad(bits, ((0, 0), (first, -(first + bits.shape[1]) % 32)))
    return np.packbits(bits, axis=1, bitorder="little").view("<u4")


def converting(conversion, words=WORDS):
    """It takes the last part of the source and of the result."""
    (type, _), operands, parts = signature(conversion)
    constants = [f"{part} {count - 1}" for part, count in parts]
    return calling(type, conversion.name.replace("_", "."), operands, constants, words)


@pytest.mark.parametrize("name", [name for name, each in CONVERSIONS.items() if each.is_scaled])
def test_a_value_of_both_formats_is_converted_exactly(name):
    conversion, random = CONVERSIONS[name], np.random.default_rng(len(name))
    small, wide = (conversion.source, conversion.result)[:: 1 if conversion.widens else -1]
    codes = random.integers(0, len(sizes(small)), (LANES, conversion.elements))
    signs, scales = random.integers(0, 2, codes.shape), 2.0 ** random.integers(-3, 1, LANES)
    values = bits_of(sizes(small)[codes] * scales[:, None] * (1 - 2 * signs), wide)
    codes |= signs << width_of(small) - 1
    source, result = (codes, values) if conversion.widens else (values, codes)
    first = max(32 - conversion.source_bits, 0) * conversion.widens
    count, kept = conversion.operands, max(32 - conversion.result_bits, 0)
    columns = [np.full(LANES, 0x12345678)] * (kept > 0)
    columns += [
        packed(source[:, n::count], width_of(conversion.source), first) for n in range(count)
    ]
    columns += [random.integers(0, 1 << 32, LANES)] * conversion.is_stochastic
    wanted = packed(result, width_of(conversion.result), kept) | 0x12345678 % (1 << kept)
    has_llc = not any(part in name for part in ("2xpk16", "sr_pk_fp4"))
    found = results(converting(conversion), *columns, bits_of(scales * 1.5), has_llc=has_llc)
    assert (found[:, : conversion.result_words] == wanted).all()


def test_two_faults_of_llc_22_are_found():
    """It lets a long result overlap its source, and drops the word that 4-bit floats go into."""
    theirs = llc(converting(CONVERSIONS["cvt_scalef32_2xpk16_fp6_f32"]), CHIP)
    assert [each.rule for each in waveproof.check(theirs).findings] == ["conversion-overlap"]
    text = converting(CONVERSIONS["cvt_scalef32_sr_pk_fp4_f32"])
    assert waveproof.validate(text, llc(text, CHIP)).status == "refuted"


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("fp4", (2.5, 3.5), 0x64),
        ("fp4", (100, -0.25), 0x87),
        ("fp8", (464, 465), 0x7F7E),
        ("bf8", (-61440, 2.0**-17), 0x00FC),
    ],
)
def test_narrowing_rounds_to_even_and_only_bytes_overflow(name, values, expected):
    conversion = CONVERSIONS[f"cvt_scalef32_pk_{name}_f32"]
    found = results(converting(conversion), np.tile(bits_of([0, *values, 1]), (LANES, 1)))
    assert found[0, 0] >> 32 - conversion.result_bits == expected


@pytest.mark.parametrize(("format", "step"), [("f16", 2.0**-10), ("bf16", 2.0**-7)])
def test_stochastic_rounding_to_halves_goes_up_in_proportion(format, step):
    text, random = converting(CONVERSIONS[f"cvt_sr_{format}_f32"]), np.random.default_rng(3)
    values = bits_of([1 + step / 4] * LANES)
    found = results(text, LANE, values, random.integers(0, 1 << 32, LANES))[:, 0]
    assert (found & 0xFFFF == LANE).all()
    steps = (found >> 16) - bits_of([1], format)
    assert set(steps) == {0, 1} and 8 < steps.sum() < 24


@pytest.mark.parametrize(("name", "format"), [("fp8", "e4m3"), ("bf8", "e5m2")])
def test_plain_conversions_have_the_formats_of_the_ocp(name, format):
    codes = 2 * LANE % len(sizes(format))
    text = calling("float", f"cvt.f32.{name}", [("i32", 32)], ["i32 1"])
    assert (results(text, codes << 8)[:, 0] == bits_of(sizes(format)[codes])).all()
    elsewhere = waveproof.compile(text, mcpu="gfx942", verify=True)
    assert elsewhere.verdict.status == "proved"
    given = np.full((LANES, WORDS), 0x4000, np.uint32)
    assert run(elsewhere.binary, given)[0, 0] == bits_of([sizes(format)[0x40] / 2])


@pytest.mark.parametrize(("type", "format"), [("bfloat", "bf16"), ("half", "f16")])
def test_two_floats_are_rounded_by_one_instruction(type, format):
    text = kernel(f"""%v = load <2 x float>, {GLOBAL} %from
      %r = fptrunc <2 x float> %v to <2 x {type}>
      store <2 x {type}> %r, {GLOBAL} %to""")
    assert f"v_cvt_pk_{format}_f32" in waveproof.compile(text, mcpu=CHIP).assembly
    step = 2.0 ** -(7 if format == "bf16" else 10)
    found = results(text, bits_of(1 + (LANE + 0.5) * step), bits_of(-1.0 - LANE))[:, 0]
    nearest = bits_of(1 + (LANE + LANE % 2) * step, format)
    assert (found == nearest | bits_of(-1.0 - LANE, format) << 16).all()


def test_truth_tables_shifts_and_random_bits():
    a, b, c = np.random.default_rng(0).integers(0, 1 << 32, (3, LANES))
    three = [("i32", 32)] * 3
    found = results(calling("i32", "bitop3", three, ["i32 202"]), a, b, c)
    assert (found[:, 0] == a & b | ~a & c).all()
    found = results(calling("i16", "ashr.pk.i8.i32", three), 40 * LANE, -40 * LANE, LANE * 0 + 2)
    low, high = np.minimum(10 * LANE, 127), np.maximum(-10 * LANE, -128) & 255
    assert (found[:, 0] == low | high << 8).all()
    found = results(calling("i32", "prng.b32", three[:1]), a)
    assert (found[:, 0] == (a << 1 ^ (a >> 31) * 197) & 0xFFFFFFFF).all()


def swapping(distance, words=WORDS):
    flags = ["i1 false", "i1 false"]
    return calling("{i32, i32}", f"permlane{distance}.swap", [("i32", 32)] * 2, flags, words)


@pytest.mark.parametrize("distance", [16, 32])
def test_the_upper_lanes_of_one_word_change_places_with_the_lower_of_another(distance):
    found, is_upper = results(swapping(distance), LANE, 100 + LANE), LANE & distance > 0
    assert (found[:, 0] == np.where(is_upper, 100 + LANE - distance, LANE)).all()
    assert (found[:, 1] == np.where(is_upper, 100 + LANE, LANE + distance)).all()


def transposing(bits, words=WORDS):
    type = {16: "<4 x i16>", 6: "<3 x i32>"}.get(bits, "<2 x i32>")
    body = f"""%own = getelementptr [4 x i32], {LOCAL} @tile, i32 %t, i32 4
      %v = load {type}, {GLOBAL} %from, align 4
      store {type} %v, {LOCAL} %own
      %r = call {type} @llvm.amdgcn.ds.read.tr{bits}.b{96 if bits == 6 else 64}({LOCAL} %own)
      store {type} %r, {GLOBAL} %to, align 4"""
    return kernel(body, words)


@pytest.mark.parametrize("bits", [4, 8, 16])
def test_a_transposed_read_gives_each_lane_a_column(bits):
    tiles = np.random.default_rng(bits).integers(0, 1 << bits, (4, 64 // bits, 16))
    found = results(transposing(bits), packed(tiles.reshape(LANES, -1), bits))
    assert (found[:, :2] == packed(tiles.swapaxes(1, 2).reshape(LANES, -1), bits)).all()


def test_six_bits_are_transposed_with_a_proof_but_not_simulated():
    built = waveproof.compile(transposing(6), mcpu=CHIP, verify=True)
    assert built.verdict.status == "proved"
    with pytest.raises(waveproof.Error, match="6-bit elements is not modelled"):
        run(built.binary, np.zeros((LANES, WORDS), np.uint32))


def filling(size, way, words=WORDS):
    """Each lane loads into LDS, and reads what its neighbour loaded."""
    calls = {
        "global": f"global.load.lds({GLOBAL} %from, {LOCAL} @tile, i32 {size}, i32 0, i32 0)",
        "async": f"global.load.async.lds({GLOBAL} %from, {LOCAL} @tile, i32 {size}, i32 0, i32 0)",
        "buffer": f"raw.ptr.buffer.load.async.lds(ptr addrspace(8) %buffer, {LOCAL} @tile, "
        f"i32 {size}, i32 %offset, i32 0, i32 0, i32 0)",
    }
    wait = "asyncmark()\ncall void @llvm.amdgcn.wait.asyncmark(i16 0)"
    body = f"""%offset = mul i32 %t, {4 * words}
      %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(
        {GLOBAL} %in, i16 0, i64 {4 * words * LANES}, i32 159744)
      call void @llvm.amdgcn.{calls[way]}
      call void @llvm.amdgcn.{"s.waitcnt(i32 0)" if way == "global" else wait}
      fence syncscope("workgroup") release
      call void @llvm.amdgcn.s.barrier()
      fence syncscope("workgroup") acquire
      %other = xor i32 %t, 1
      %there = getelementptr [4 x i32], {LOCAL} @tile, i32 %other
      %r = load <{size // 4} x i32>, {LOCAL} %there
      store <{size // 4} x i32> %r, {GLOBAL} %to, align 4"""
    return kernel(body, words) + NEWER * (way != "global")


@pytest.mark.parametrize("way", ["global", "async", "buffer"])
@pytest.mark.parametrize("size", [12, 16])
def test_a_wide_load_into_lds_has_four_words_for_each_lane(size, way):
    given, text = np.arange(4 * LANES).reshape(LANES, 4), filling(size, way)
    found = results(text, given, has_llc=way == "global")
    assert (found[:, : size // 4] == given[LANE ^ 1, : size // 4]).all()
    built = waveproof.compile(text, mcpu=CHIP, verify=True)
    assert ("ds_write" in built.assembly) == (way == "global")
    assert any("asynchronous" in each for each in built.verdict.assumptions) == (way != "global")


def test_a_read_needs_a_wait_for_the_load_that_fills_it():
    listing = waveproof.compile(filling(16, "buffer"), mcpu=CHIP).assembly
    hasty = waveproof.assemble(re.sub(r"s_waitcnt vmcnt\(0\).*", "", listing), link=True)
    assert "lds-before-wait" in {each.rule for each in waveproof.check(hasty).findings}


def test_lds_has_160_kb():
    def filled(size):
        body = f"""%at = getelementptr i32, {LOCAL} @tile, i32 %t
          %last = getelementptr i8, {LOCAL} %at, i32 {size - 4 * LANES}
          store volatile i32 %t, {LOCAL} %last
          store volatile i32 0, {LOCAL} %at
          %r = load volatile i32, {LOCAL} %last
          store i32 %r, {GLOBAL} %to"""
        return kernel(body).replace("1024 x i32", f"{size} x i8")

    assert (results(filled(160 * 1024), LANE)[:, 0] == LANE).all()
    for size, mcpu in ((160 * 1024 + 4, CHIP), (65 * 1024, "gfx942")):
        with pytest.raises(waveproof.Error, match="LDS"):
            waveproof.compile(filled(size), mcpu=mcpu)


SMALL = {
    "conversion": converting(CONVERSIONS["cvt_scalef32_pk_fp4_f32"], 4),
    "swap": swapping(16, 4),
    "transposition": transposing(16, 4),
    "load into LDS": filling(16, "buffer", 4),
}


@pytest.mark.parametrize("name", list(SMALL)[:3])
def test_older_chips_refuse_them(name):
    with pytest.raises(waveproof.Error, match="gfx942 has no"):
        waveproof.compile(SMALL[name], mcpu="gfx942")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("conversion", r"op_sel:\[0,0,1,1\]", "op_sel:[0,0,0,1]"),
        ("swap", "permlane16", "permlane32"),
        ("transposition", "tr_b16", "tr_b8"),
    ],
)
def test_a_sibling_instruction_is_not_proved(name, old, new):
    text = SMALL[name]
    assert waveproof.validate(text, llc(text, CHIP)).status == "proved"
    assert waveproof.validate(text, edited(text, old, new, CHIP)).status != "proved"


def small_mutants(name, count, folder):
    path, random = folder / "small.ll", Random(name)
    data = " ".join(f"{random.getrandbits(32) & 0x81FFFFFF | 0x3E000000:x}" for _ in range(256))
    path.write_text(f"; threads: {LANES}\n; in: {data}\n{SMALL[name]}")
    subject = mutants.Subject(path, CHIP, mutants.build_with_witness)
    while count:
        try:
            binary = random.choice(mutants.MUTATIONS)(subject, random)
            read_code_object(binary)
        except (waveproof.Error, IndexError):
            continue
        count -= 1
        yield mutants.judge(subject, binary, random)


@pytest.mark.parametrize("name", SMALL)
def test_no_mutant_that_misbehaves_is_proved(name, tmp_path):
    outcomes = list(small_mutants(name, 25, tmp_path))
    assert ("misbehaves", False) in outcomes
    assert all(behaviour == "harmless" for behaviour, proved in outcomes if proved)
