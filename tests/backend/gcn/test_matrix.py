"""Matrix operations: their values, their proofs, and what `check` says of llc's code for them."""

import re
import runpy
import subprocess
from copy import copy
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import support
import waveproof
from support import mutants, tool
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.isa.matrix import BITS, MATRICES, Setting
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.objects.reader import read_code_object
from waveproof.verify.fuzz.pairs import matrices
from waveproof.verify.interpret.interpreter import interpret

EXAMPLE = runpy.run_path(str(support.ROOT / "examples/matmul.py"))
CHIPS = {"gfx942": "gfx942", "gfx11": "gfx1100", "gfx90a": "gfx90a", "gfx12": "gfx1201"}
CHIPS["gfx950"] = "gfx950"
ROWS = list(dict.fromkeys(matrix for isa in CHIPS for matrix in MATRICES[isa]))
# Of CDNA 4's pairs of formats, enough to have each on either side.
ROWS = [
    m
    for m in ROWS
    if (m.a, m.b) not in (("e4m3", "e4m3"), ("e5m2", "e5m2"), ("e5m2", "e4m3"))
    or m.formats
    or m.keeps_apart
]
ROWS = [m for m in ROWS if not m.formats or (m.formats[0] - m.formats[1]) % 5 == 1 + m.is_scaled]
BY_MNEMONIC = {matrix.mnemonic: matrix for matrix in reversed(ROWS)}
SMALL, TILE = BY_MNEMONIC["v_mfma_f32_16x16x4_f32"], BY_MNEMONIC["v_wmma_f32_16x16x16_f16"]
HALF_TILE, SPARSE = BY_MNEMONIC["v_wmma_f16_16x16x16_f16"], BY_MNEMONIC["v_smfmac_f32_16x16x32_f16"]
# The codes of 0, 1, 2 and 3. The top bit is the sign.
BYTES = {"e4m3fnuz": (0, 0x40, 0x48, 0x4C), "e5m2fnuz": (0, 0x40, 0x44, 0x46)}
BYTES |= {"e4m3": (0, 0x38, 0x40, 0x44), "e5m2": (0, 0x3C, 0x40, 0x42), "e2m1": (0, 2, 4, 5)}
BYTES |= {"e2m3": (0, 8, 16, 20), "e3m2": (0, 12, 16, 18)}


def kernel(matrix, constants=(0, 0, 0), addend="%c", guard="true", suffix=""):
    """Each work-item has 32 words of each of the three buffers. Indices are the last of A's.

    So are the scales of A, and those of B come before them.
    """
    a, b, sums, *_ = matrices.operand_types(matrix)
    operands = ("%a", "%b", addend, "%indices", "%scales")[: 3 + matrix.operand_words[3]]
    pointer = "ptr addrspace(1)"
    return f"""
    target triple = "amdgcn-amd-amdhsa"
    define amdgpu_kernel void @k({pointer} %as, {pointer} %bs, {pointer} %cs)
        "target-features"="+wavefrontsize{matrix.lanes}" {{
      %t = call i32 @llvm.amdgcn.workitem.id.x()
      %pa = getelementptr [32 x i32], {pointer} %as, i32 %t
      %pb = getelementptr [32 x i32], {pointer} %bs, i32 %t
      %pc = getelementptr [32 x i32], {pointer} %cs, i32 %t
      %pi = getelementptr i32, {pointer} %pa, i32 31
      %ps = getelementptr i32, {pointer} %pa, i32 30
      %first_wave = icmp ult i32 %t, 64
      br i1 {guard}, label %work, label %done
    work:
      %a = load {a}, {pointer} %pa, align 4
      %b = load {b}, {pointer} %pb, align 4
      %c = load {sums}, {pointer} %pc, align 4
      %indices = load i32, {pointer} %pi
      %scales = load i32, {pointer} %ps
      %d = {matrices.call(matrix, operands, constants).replace("(", suffix + "(", 1)}
      store {sums} %d, {pointer} %pc, align 4
      br label %done
    done:
      ret void
    }}"""


def chip_of(matrix):
    return next(mcpu for isa, mcpu in CHIPS.items() if matrix in MATRICES[isa])


def llc(text, *options, mcpu="gfx942"):
    command = [tool("llc-22"), f"-mcpu={mcpu}", *options]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


def as_words(numbers, type):
    if type == "bf16":
        elements = (numbers.astype("<f4").view("<u4") >> 16).astype("<u2")
    elif type in BYTES:
        codes = np.array(BYTES[type])[abs(numbers)] | (numbers < 0) << BITS[type] - 1
        bits = codes[..., None] >> np.arange(BITS[type]) & 1
        elements = np.packbits(bits.reshape(len(codes), -1), axis=1, bitorder="little")
    elif type == "iu4":
        elements = (numbers[:, ::2] & 15 | numbers[:, 1::2] << 4).astype("u1")
    else:
        elements = numbers.astype(f"<{'i' if type[0] == 'i' else 'f'}{BITS[type] // 8}")
    return np.ascontiguousarray(elements.view("<u4")[:, :32])


def case(matrix, setting):
    """The three buffers, and what the last should become."""
    random = np.random.default_rng(matrix.size * matrix.depth)
    a, b, c = random.integers(-3, 4, (3, matrix.lanes, 256))
    a, b = (np.tile(x[: matrix.lanes // matrix.copies], (matrix.copies, 1)) for x in (a, b))
    buffers = [as_words(a, matrix.a), as_words(b, matrix.b), as_words(c, matrix.output)]
    if matrix.a.startswith("iu"):
        signs = zip((a, b), (setting.signed_a, setting.signed_b), strict=True)
        a, b = (x if is_signed else x % (1 << BITS[matrix.a]) for x, is_signed in signs)
    a, b = (-x if setting.negated >> n & 1 else x for n, x in enumerate((a, b)))
    buffers[0][:, 31] = indices = random.integers(0, 1 << 32, matrix.lanes)
    indices >>= 2 * matrix.a_elements * setting.index_set * (setting.first_indices == 0)
    if matrix.is_scaled:
        powers = random.integers(0, 3, (2, matrix.lanes, 4))
        buffers[0][:, [31, 30]] = (powers + 127).astype("u1").view("<u4")[..., 0].T
        bytes = [(setting.odd_scales >> n & 1) + 2 * (setting.high_scales >> n & 1) for n in (0, 1)]
    d = c.copy()
    sums = d[:, setting.high :: 2] if matrix.pads_halves else d
    for block, i, j in np.ndindex(matrix.blocks, matrix.size, matrix.size):
        sums[matrix.place_in_d(block, i, j)] *= -1 if setting.negated & 4 else 1
        for k in range(matrix.depth >> matrix.is_sparse):
            lane, at = matrix.place_in_a(block, i, k, setting)
            row = k // 2 * 4 + (indices[lane] >> 2 * at & 3) if matrix.is_sparse else k
            term = a[lane, at] * b[matrix.place_in_b(block, j, row, setting)]
            if matrix.is_scaled:
                first = k // 32 * matrix.size
                term <<= powers[0, first + i, bytes[0]] + powers[1, first + j, bytes[1]]
            sums[matrix.place_in_d(block, i, j)] += term
    return buffers, as_words(d, matrix.output)


def result(binary, buffers):
    copies = [each.copy() for each in buffers]
    waveproof.run(binary, "k", (len(buffers[0]),), (len(buffers[0]),), copies)
    return copies[2]


@pytest.mark.parametrize("matrix", ROWS, ids=lambda matrix: f"{matrix.mnemonic}-{matrix.lanes}")
def test_each_intrinsic_is_right_and_proved(matrix):
    constants, mcpu = (
        Random(str(matrix[:5])).choice(matrices.all_constants(matrix)),
        chip_of(matrix),
    )
    text = kernel(matrix, constants, suffix=".tied" * matrix.pads_halves)
    buffers, expected = case(matrix, matrix.setting(constants))
    built = waveproof.compile(text, mcpu=mcpu, verify=True)
    assert built.verdict.status == "proved"
    assert any("matrix instruction is opaque" in each for each in built.verdict.assumptions)
    assert (result(built.binary, buffers) == expected).all()
    assert (result(llc(text, "-filetype=obj", mcpu=mcpu), buffers) == expected).all()
    size = (matrix.lanes,)
    meaning = replace(read_module(text).kernels[0], mcpu=mcpu)
    interpret(meaning, size, size, buffers, wave_size=matrix.lanes)
    assert (buffers[2] == expected).all()


def filled(matrix, constants, a, b, c, suffix=""):
    """The first word of D, where each operand is one word over and over."""
    built = waveproof.compile(kernel(matrix, constants, suffix=suffix), mcpu=chip_of(matrix))
    buffers = [np.full((matrix.lanes, 32), word, np.uint32) for word in (a, b, c)]
    return int(result(built.binary, buffers)[0, 0])


@pytest.mark.parametrize(
    ("name", "constants", "words", "expected"),
    [
        ("wmma_i32_16x16x16_iu8", (0, 0, 1), (0xFFFFFFFF, 0xFFFFFFFF, 0x7FFFFFF0), 0x7FFFFFFF),
        ("wmma_i32_16x16x16_iu8", (1, 0, 0), (0xFFFFFFFF, 0x01010101, 0x80000000), 0x7FFFFFF0),
        ("wmma_bf16_16x16x16_bf16", (1,), (0x3F803F80, 0x3D803D80, 0x43811234), 0x43821234),
        ("mfma_f32_16x16x8_xf32", (0, 0, 0), (0x3F801FFF, 0x3F800000, 0), 0x41000000),
        ("mfma_f32_16x16x32_fp8_bf8", (0, 0, 0), (0x7F7F7F7F, 0x01010101, 0), 0x3D700000),
        ("mfma_f32_16x16x32_fp8_fp8", (0, 0, 0), (0x80, 0, 0), 0x7FC00000),
    ],
    ids=["saturates", "wraps", "tie to even", "ten bits", "240 and 2^-17", "NaN"],
)
def test_the_edges_of_each_format(name, constants, words, expected):
    assert filled(BY_MNEMONIC[f"v_{name}"], constants, *words) == expected


def test_only_cdna2_flushes_subnormal_factors():
    twins = [row for row in ROWS if row.mnemonic == "v_mfma_f32_16x16x16_f16"]
    sums = {chip_of(row): filled(row, (0, 0, 0), 0x00010001, 0x3C003C00, 0) for row in twins}
    assert sums == {"gfx942": 0x35800000, "gfx90a": 0}


def test_the_unused_half_is_poison_unless_it_is_tied():
    for suffix, is_poison in (("", True), (".tied", False)):
        (meaning,) = read_module(kernel(HALF_TILE, (1,), suffix=suffix), track_poison=True).kernels
        buffers, _ = case(HALF_TILE, Setting(high=1))
        poison = interpret(meaning, (32,), (32,), buffers, wave_size=32).poison[2]
        assert poison.reshape(-1)[:4].tolist() == [is_poison, is_poison, False, False]


def test_factors_that_are_not_repeated_are_not_simulated():
    buffers, _ = case(TILE, Setting())
    buffers[1][17, 0] ^= 1
    with pytest.raises(waveproof.Error, match="each 16 lanes repeat A and B"):
        result(waveproof.compile(kernel(TILE, ()), mcpu="gfx1100").binary, buffers)


def test_places_are_those_of_amds_calculator():
    two, four, deep = (
        BY_MNEMONIC[f"v_mfma_{name}"]
        for name in ("f32_32x32x4_2b_f16", "f32_16x16x1_4b_f32", "i32_16x16x32_i8")
    )
    assert two.place_in_d(1, 13, 5) == (37, 21)
    assert four.place_in_d(2, 13, 5) == (53, 9)
    assert deep.place_in_a(0, 3, 21, Setting()) == (35, 5)
    assert four.place_in_a(2, 3, 0, Setting(shared=1, chosen=1)) == (51, 0)
    assert four.place_in_b(3, 2, 0, Setting(pattern=3)) == (2, 0)
    assert BY_MNEMONIC["v_mfma_f64_4x4x4_4b_f64"].place_in_d(1, 2, 3) == (39, 0)
    assert BY_MNEMONIC["v_mfma_f64_16x16x4_f64"].place_in_d(0, 13, 5) == (21, 3)
    assert TILE.place_in_d(0, 13, 5) == (21, 6)
    assert SPARSE.place_in_a(0, 2, 15, Setting()) == (50, 3)


@pytest.mark.parametrize("addend", ["zeroinitializer", "splat (float 2.0)", "splat (float 3.0)"])
def test_a_constant_addend_fills_every_element(addend):
    built = waveproof.compile(kernel(SMALL, addend=addend), mcpu="gfx942", verify=True)
    assert built.verdict.status == "proved"
    found = result(built.binary, [np.zeros((64, 32), np.float32)] * 3)
    assert set(found[:, :4].flat) == {float(re.sub(r"[^\d.]", "", addend) or 0)}


@pytest.mark.parametrize(
    ("name", "addend"), [("16x16x4", "splat (double -2.0)"), ("4x4x4_4b", "-2.0")]
)
def test_llcs_inline_doubles(name, addend):
    binary = llc(kernel(BY_MNEMONIC[f"v_mfma_f64_{name}_f64"], addend=addend), "-filetype=obj")
    assert set(result(binary, [np.zeros((64, 16))] * 3)[:, 0]) == {-2}


def test_a_wave_may_skip_the_operation():
    built = waveproof.compile(kernel(SMALL, guard="%first_wave"), mcpu="gfx942", verify=True)
    assert built.verdict.status == "proved"
    found = result(built.binary, [np.ones((128, 32), np.float32)] * 3)
    assert found[:, 0].tolist() == [5] * 64 + [1] * 64


def test_part_of_a_wave_is_not_simulated():
    binary = waveproof.compile(kernel(SMALL), mcpu="gfx942").binary
    with pytest.raises(waveproof.Error, match="only with every lane active"):
        result(binary, [np.ones((48, 32), np.float32)] * 3)


@pytest.mark.parametrize(
    ("text", "mcpu", "cause"),
    [
        (kernel(SMALL), "gfx900", "gfx900 has no matrix instructions"),
        (kernel(SMALL, (1, 0, 0)), "gfx942", "no such cbsz"),
        (kernel(TILE, ()), "gfx1030", "gfx1030 has no matrix instructions"),
        (kernel(SMALL), "gfx1100", "gfx1100 has no instruction for llvm.amdgcn.mfma"),
        (kernel(TILE, ()).replace("size32", "size64"), "gfx1100", "need waves of 32 lanes"),
    ],
    ids=["chip", "modifier", "older chip", "other family", "wave size"],
)  # fmt: skip
def test_refusals_name_their_cause(text, mcpu, cause):
    with pytest.raises(waveproof.Error, match=cause):
        waveproof.compile(text, mcpu=mcpu)


def tangle(seed, sums):
    """A loop with `sums` accumulators, of which some are scaled, swapped, reset or multiplied."""
    random, type, pointer = Random(seed), "<16 x float>", "ptr addrspace(1)"
    phis, body, ends = [], [], []
    for n in range(sums):
        place = f"getelementptr [512 x float], {pointer} %out, i32 %t, i32 {16 * n}"
        start = random.choice(("zeroinitializer", "%first"))
        passed = random.choice((n, n, n, random.randrange(sums)))
        phis.append(f"%s{n} = phi {type} [{start}, %entry], [%d{passed}, %loop]")
        scale = random.choice(("1.0", "1.0", "1.0", "2.0"))
        factor = random.choice(("%x", "%x", "1.0", f"%e{n}"))
        addend = random.choice((f"%s{n}",) * 5 + (f"%m{n}", "zeroinitializer"))
        body += [
            f"%e{n} = extractelement {type} %s{n}, i32 {random.randrange(16)}",
            f"%m{n} = fmul {type} %s{n}, splat (float {scale})",
            f"%d{n} = call {type} @llvm.amdgcn.mfma.f32.32x32x2f32(float {factor}, float %x, "
            f"{type} {addend}, i32 0, i32 0, i32 0)",
        ]
        ends += [f"%at{n} = {place}", f"store {type} %d{n}, {pointer} %at{n}, align 4"]
    lines = [
        f"define amdgpu_kernel void @k({pointer} %in, {pointer} %out, i32 %trips)",
        '"amdgpu-flat-work-group-size"="1,64" {',
        "entry: %t = call i32 @llvm.amdgcn.workitem.id.x()",
        f"%own = getelementptr float, {pointer} %in, i32 %t",
        f"%first = load {type}, {pointer} %own, align 4",
        "br label %loop",
        "loop: %i = phi i32 [0, %entry], [%next, %loop]",
        *phis,
        f"%from = getelementptr float, {pointer} %own, i32 %i",
        f"%x = load float, {pointer} %from",
        *body,
        "%next = add i32 %i, 1",
        "%more = icmp ult i32 %next, %trips",
        "br i1 %more, label %loop, label %done",
        "done:",
        *ends,
        "ret void }",
    ]
    return "\n".join(lines)


@pytest.mark.parametrize(("seed", "sums"), [(0, 3), (1, 5), (2, 17), (3, 20)])
def test_sums_move_to_accumulators_when_vgprs_run_out(seed, sums):
    text = tangle(seed, sums)
    built = waveproof.compile(text, mcpu="gfx942", verify=True)
    assert built.verdict.status == "proved"
    assert ("v_mfma_f32_32x32x2_f32 a[" in built.assembly) == (sums > 16)
    given = np.random.default_rng(seed).integers(-2, 3, 128).astype(np.float32)
    found, expected = np.zeros((2, 64 * 512), np.float32)
    waveproof.run(built.binary, "k", (64,), (64,), [given, found, np.int32(3)])
    (meaning,) = read_module(text).kernels
    interpret(meaning, (64,), (64,), [given, expected, np.int32(3)], wave_size=64)
    assert expected.any() and (found == expected).all()


def edited(binary, name, change):
    """The object with its first instruction of this name changed, and its witness kept."""
    code = read_code_object(binary)
    (loaded,) = code.kernels.values()
    original, at = code.image[loaded.entry : loaded.entry + loaded.size], 0
    while not (old := decode(original, at, loaded.target)).name.startswith(name):
        at += old.size
    new = b"".join(encode(each, loaded.target) for each in change(old))
    assert len(new) == old.size
    return binary.replace(original, original[:at] + new + original[at + old.size :])


def operands(old, *order):
    return [replace(old, operands=tuple(old.operands[n] for n in order))]


NOP = Instruction("s_nop", (0,))
MUTATIONS = {
    "factors swapped": ("v_mfma", lambda old: operands(old, 0, 2, 1, 3)),
    "another pattern": ("v_mfma", lambda old: [replace(old, modifiers={"blgp": 1})]),
    "another shape": ("v_mfma", lambda old: [replace(old, name="v_mfma_f32_4x4x1_16b_f32")]),
    "left out": ("v_mfma", lambda old: [NOP, NOP]),
    "run with no lane": ("s_cbranch_execz", lambda old: [NOP]),
}


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_a_changed_operation_is_not_proved(mutation):
    text = kernel(SMALL, guard="%first_wave")
    binary = waveproof.compile(text, mcpu="gfx942", verify=True).binary
    assert waveproof.validate(text, edited(binary, *MUTATIONS[mutation])).status != "proved"


def chain(matrix):
    """Two products in one buffer, of which the second takes the first's result as a factor too."""
    a, b, sums, *_ = matrices.operand_types(matrix)
    constants, pointer = matrices.all_constants(matrix)[-1], "ptr addrspace(1)"
    suffix, words = ".tied(" if matrix.pads_halves else "(", matrix.operand_words
    first, second = (
        matrices.call(matrix, (*operands, "%t", "%line")[: 3 + words[3]], constants).replace(
            "(", suffix, 1
        )
        for operands in (("%a", "%b", "%c"), ("%e", "%b", "%d"))
    )
    # A result differs from lane to lane, so it can be no factor where these must repeat.
    source = f"{sums} %d" if matrix.copies == 1 else f"{b} %b"
    count = words[2] if matrix.copies == 1 else words[1]
    order = ", ".join(f"i32 {(n + 1) % count}" for n in range(words[0]))
    data = " ".join(
        f"{word & 0x87878787 | 0x38383838:x}" for word in map(Random(1).getrandbits, [32] * 160)
    )
    return f"""; threads: {matrix.lanes}
    ; in: {data}
    target triple = "amdgcn-amd-amdhsa"
    define amdgpu_kernel void @k({pointer} %in, {pointer} %out) {{
      %t = call i32 @llvm.amdgcn.workitem.id.x()
      %line = and i32 %t, {matrix.lanes // matrix.copies - 1}
      %pa = getelementptr i32, {pointer} %in, i32 %line
      %pb = getelementptr i8, {pointer} %pa, i32 288
      %pc = getelementptr i32, {pointer} %in, i32 %t
      %a = load {a}, {pointer} %pa, align 4
      %b = load {b}, {pointer} %pb, align 4
      %c = load {sums}, {pointer} %pc, align 4
      %d = {first}
      %words = bitcast {source} to <{count} x i32>
      %some = shufflevector <{count} x i32> %words, <{count} x i32> poison,
        <{words[0]} x i32> <{order}>
      %e = bitcast <{words[0]} x i32> %some to {a}
      %f = {second}
      %to = getelementptr {sums}, {pointer} %out, i32 %t
      store {sums} %f, {pointer} %to, align 4
      ret void
    }}"""


def matrix_mutants(matrix, count, folder):
    """Half of them change a matrix instruction, and the others any."""
    path, random = folder / "chain.ll", Random(matrix.mnemonic)
    path.write_text(chain(matrix))
    whole = mutants.Subject(path, chip_of(matrix), mutants.build_with_witness)
    aimed = copy(whole)
    aimed.instructions = [each for each in whole.instructions if each.name == matrix.mnemonic]
    while count:
        try:
            subject = random.choice((whole, aimed))
            binary = random.choice(mutants.MUTATIONS)(subject, random)
            read_code_object(binary)
        except (waveproof.Error, IndexError):
            continue
        count -= 1
        yield mutants.judge(whole, binary, random)


@pytest.mark.parametrize(
    "name",
    [
        "wmma_f16_16x16x16_f16",
        "wmma_i32_16x16x16_iu8",
        "smfmac_i32_16x16x64_i8",
        "mfma_scale_f32_16x16x128_f8f6f4",
    ],
)
def test_no_mutant_that_misbehaves_is_proved(name, tmp_path):
    outcomes = list(matrix_mutants(BY_MNEMONIC[f"v_{name}"], 30, tmp_path))
    assert ("misbehaves", False) in outcomes
    assert all(behaviour == "harmless" for behaviour, proved in outcomes if proved)


def test_the_example_keeps_its_sums_in_place():
    built = waveproof.compile(EXAMPLE["SOURCE"], mcpu="gfx942", verify=True)
    assert built.verdict.status == "proved"
    EXAMPLE["main"]()
    assert "v_mov" not in built.assembly.partition("v_mfma")[2].partition("s_cbranch")[0]


def test_llcs_code_for_the_example_is_right_and_needs_its_waits():
    text = EXAMPLE["SOURCE"].read_text()
    EXAMPLE["compare_with_numpy"](llc(text, "-filetype=obj"))
    lines = llc(text).decode().splitlines()

    def check(kept):
        return waveproof.check(waveproof.assemble("\n".join(kept), mcpu="gfx942"))

    assert check(lines).status == "proved"
    rules = set()
    for at, line in enumerate(lines):
        # A wait just before a barrier serves a fence, and shows only against the IR.
        if line.startswith(("\ts_nop", "\ts_waitcnt")) and "s_barrier" not in lines[at + 1]:
            faults = [
                f for f in check(lines[:at] + lines[at + 1 :]).findings if f.status != "proved"
            ]
            assert f"insert `{line.split()[0]} " in faults[0].message, line
            rules.update(fault.rule for fault in faults)
    assert rules >= {"matrix-result", "valu-vgpr-matrix", "use-before-wait"}
