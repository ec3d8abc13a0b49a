"""Matrix operations: their values, their proofs, and what `check` says of llc's code for them."""

import re
import runpy
import subprocess
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import support
import waveproof
from support import tool
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.gcn.isa.matrix import BY_MNEMONIC, MATRICES
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.objects.reader import read_code_object
from waveproof.verify.interpret.interpreter import interpret

EXAMPLE = runpy.run_path(str(support.ROOT / "examples/matmul.py"))
SMALL = BY_MNEMONIC["v_mfma_f32_16x16x4_f32"]


def kernel(matrix, modifiers=(0, 0, 0), addend="%c", guard="true"):
    """Each work-item has 32 words of each of the three buffers."""
    factor = {"f32": "float", "f16": "<4 x half>", "bf16": "<4 x i16>"}.get(matrix.input)
    factor = factor or f"i{32 * matrix.input_words}"
    sums = f"<{matrix.output_words} x {'i32' if matrix.input == 'i8' else 'float'}>"
    pointer = "ptr addrspace(1)"
    return f"""
    target triple = "amdgcn-amd-amdhsa"
    define amdgpu_kernel void @k({pointer} %as, {pointer} %bs, {pointer} %cs) {{
      %t = call i32 @llvm.amdgcn.workitem.id.x()
      %pa = getelementptr [32 x i32], {pointer} %as, i32 %t
      %pb = getelementptr [32 x i32], {pointer} %bs, i32 %t
      %pc = getelementptr [32 x i32], {pointer} %cs, i32 %t
      %first_wave = icmp ult i32 %t, 64
      br i1 {guard}, label %work, label %done
    work:
      %a = load {factor}, {pointer} %pa, align 4
      %b = load {factor}, {pointer} %pb, align 4
      %c = load {sums}, {pointer} %pc, align 4
      %d = call {sums} @llvm.amdgcn.mfma.{matrix.intrinsic}({factor} %a, {factor} %b,
        {sums} {addend}, {", ".join(f"i32 {value}" for value in modifiers)})
      store {sums} %d, {pointer} %pc, align 4
      br label %done
    done:
      ret void
    }}"""


def llc(text, *options):
    command = [tool("llc-22"), "-mcpu=gfx942", *options]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


def as_words(numbers, type):
    if type == "bf16":
        elements = (numbers.astype("<f4").view("<u4") >> 16).astype("<u2")
    else:
        elements = numbers.astype(f"<{type[0]}{int(type[1:]) // 8}")
    return np.ascontiguousarray(elements.view("<u4")[:, :32])


def case(matrix, cbsz=0, abid=0, blgp=0):
    """The three buffers, and what the last should become."""
    random = np.random.default_rng(matrix.size * matrix.depth)
    a, b, c = random.integers(-9, 10, (3, 64, 128))
    d = c.copy()
    for block, i, j in np.ndindex(matrix.blocks, matrix.size, matrix.size):
        d[matrix.place_in_d(block, i, j)] += sum(
            a[matrix.place_in_a(block, i, k, cbsz, abid)] * b[matrix.place_in_b(block, j, k, blgp)]
            for k in range(matrix.depth)
        )
    buffers = [as_words(a, matrix.input), as_words(b, matrix.input), as_words(c, matrix.output)]
    return buffers, as_words(d, matrix.output)


def result(binary, buffers):
    copies = [each.copy() for each in buffers]
    waveproof.run(binary, "k", (len(buffers[0]),), (len(buffers[0]),), copies)
    return copies[2]


@pytest.mark.parametrize("matrix", MATRICES, ids=lambda matrix: matrix.mnemonic)
def test_each_intrinsic_is_right_and_proved(matrix):
    modifiers = (1, 1, 3) if matrix.blocks > 1 else (0, 0, 0)
    text, (buffers, expected) = kernel(matrix, modifiers), case(matrix, *modifiers)
    built = waveproof.compile(text, mcpu="gfx942", verify=True)
    assert built.verdict.status == "proved"
    assert any("matrix instruction is opaque" in each for each in built.verdict.assumptions)
    assert (result(built.binary, buffers) == expected).all()
    assert (result(llc(text, "-filetype=obj"), buffers) == expected).all()
    interpret(read_module(text).kernels[0], (64,), (64,), buffers, wave_size=64)
    assert (buffers[2] == expected).all()


def test_places_are_those_of_amds_calculator():
    two, four, deep = (
        BY_MNEMONIC[f"v_mfma_{name}"]
        for name in ("f32_32x32x4_2b_f16", "f32_16x16x1_4b_f32", "i32_16x16x32_i8")
    )
    assert two.place_in_d(1, 13, 5) == (37, 21)
    assert four.place_in_d(2, 13, 5) == (53, 9)
    assert deep.place_in_a(0, 3, 21, 0, 0) == (35, 5)
    assert four.place_in_a(2, 3, 0, 1, 1) == (51, 0)
    assert four.place_in_b(3, 2, 0, 3) == (2, 0)


@pytest.mark.parametrize("addend", ["zeroinitializer", "splat (float 2.0)", "splat (float 3.0)"])
def test_a_constant_addend_fills_every_element(addend):
    built = waveproof.compile(kernel(SMALL, addend=addend), mcpu="gfx942", verify=True)
    assert built.verdict.status == "proved"
    found = result(built.binary, [np.zeros((64, 32), np.float32)] * 3)
    assert set(found[:, :4].flat) == {float(re.sub(r"[^\d.]", "", addend) or 0)}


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
        (kernel(SMALL._replace(intrinsic="f32.16x16x32.fp8.fp8")).replace("float %", "i64 %")
         .replace("load float", "load i64"), "gfx942", "fp8.fp8 is not supported"),
    ],
    ids=["chip", "modifier", "type"],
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
