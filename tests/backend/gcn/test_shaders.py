"""Each stage's sample is proved, and runs to the values that its IR stands for."""

import numpy as np
import pytest

import waveproof
from support.shaders import (
    ATTRIBUTES,
    CHIPS,
    LANES,
    STAGES,
    WAVE64,
    build,
    inputs,
    llc,
    run,
    sample,
)
from waveproof.specs.ir.shader_effects import DONE, VALID_MASK
from waveproof.verify.sim.gcn.shader_world import Export, LaneOutput

TARGETS = [*((chip, None) for chip in CHIPS), ("gfx1030", WAVE64), ("gfx1100", WAVE64)]
F32, WORD = np.float32, 1 << 32


def bits(*values):
    return tuple(np.array(values, F32).view(np.uint32).tolist())


def number(word):
    return np.uint32(word).view(F32)


# Each of these is given the input buffer, the output buffer, the vector arguments by lane, the wave
# size and the chip. It updates the output buffer, and yields each lane's output.


def cs(source, out, lanes, *_):
    def picked(lane):
        index = (source[4 * lane] + 5) & 7
        return index // 2 + 1 if index & 1 else source[4 * lane + index // 2]

    for lane in range(LANES):
        value = picked(lane // 2)
        out[(value & 60) // 4] += 1
        old, out[16 + 4 * lane] = out[16 + 4 * lane], max(out[16 + 4 * lane], value)
        out[17 + 4 * lane] = old + value
        yield LaneOutput()


def ps(source, out, lanes, wave_size, mcpu):
    for lane, words in enumerate(lanes):
        quad = lane % wave_size // 4
        i, j, y = (number(words[at]) for at in (2, 3, 17))
        parameters = ATTRIBUTES[(quad >= 1) + (quad >= 3)].astype(float)
        red, green = (
            F32(p20 * j + F32(p10 * i + p0)) for p10, p20, p0 in parameters[[4 * 1 + 0, 4 * 0 + 3]]
        )
        second = green * F32(2) if y < 0.5 else y
        flags = DONE if mcpu == "gfx1100" else DONE | VALID_MASK
        yield LaneOutput([Export(0, flags, bits(red, second, max(red, second), 1))])


def vs(source, out, lanes, *_):
    scale = F32(source[2])
    for lane in range(LANES):
        x, y, z = map(F32, source[3 * (lane + 3) :][:3])
        (out[lane],) = bits(z - y)
        position = Export(12, 0, bits(x * scale, y, z - y, 1))
        yield LaneOutput([position, Export(13, DONE, (*bits(scale), None, None, None))])


def gs(source, out, lanes, *_):
    for lane, seed in lanes:
        if lane & 1:
            out[10 + lane // 2] = 77 | ((7, 11, 13, 17)[seed & 3] * seed & 0xFFFF) << 16
        yield LaneOutput(messages=[(1, 9)])


def es(source, out, lanes, *_):
    for lane in range(LANES):
        state = lane
        for trip in range(1 + (source[lane // 4] >> 8 * (lane % 4) & 3)):
            state = out[4 * lane + trip] = (state * 1664525 + trip) % WORD
        yield LaneOutput()


def hs(source, out, lanes, *_):
    high, low = divmod(21 * 4 << 30, WORD)
    for lane, level in lanes:
        is_coarse = number(level) > 0.5
        (first,) = bits(2 if is_coarse else 2 * number(level))
        yield LaneOutput(returned=(4, first, low, high, level if is_coarse else source[lane]))


def ls(source, out, lanes, *_):
    for lane, u, pair in lanes:
        weighted, swapped = bits(F32(0.5 + lane % 4) * number(u)), (pair >> 16 | pair << 16) % WORD
        yield LaneOutput(returned=(9, 8, *weighted, source[lane + 2], swapped))


def expected(stage, text, mcpu, mattr):
    source, vectors = inputs(text)
    out, wave_size = [77] * 256, 64 if mcpu == "gfx900" or mattr else 32
    lanes = np.array(vectors, np.int64).T.tolist()
    return list(globals()[stage](source.tolist(), out, lanes, wave_size, mcpu)), out


@pytest.mark.parametrize(("mcpu", "mattr"), TARGETS)
@pytest.mark.parametrize("stage", STAGES)
def test_a_shader_is_proved_and_runs(stage, mcpu, mattr):
    text = sample(stage, mcpu)
    built = build(text, mcpu, mattr)
    assert built.verdict.status == "proved", built.verdict.findings
    assert run(text, built.binary) == expected(stage, text, mcpu, mattr)
    assert waveproof.validate(text, built.binary).status == "proved"


@pytest.mark.parametrize("mcpu", CHIPS)
@pytest.mark.parametrize("stage", STAGES)
def test_the_model_agrees_with_llc(stage, mcpu):
    text = sample(stage, mcpu)
    binary = llc(text, mcpu)
    assert waveproof.check(binary).status == "proved"
    assert waveproof.validate(text, binary).status == (
        "unknown" if stage in ("ls", "ps", "vs") else "proved"
    )
    if stage == "ls":
        with pytest.raises(waveproof.Error, match="absolute address"):
            run(text, binary)
    else:
        assert run(text, binary) == expected(stage, text, mcpu, None)


@pytest.mark.parametrize(
    ("mcpu", "parameters", "body", "cause"),
    [
        ("gfx900", "i1 %c", "call void @llvm.amdgcn.kill(i1 %c)", "killing lanes"),
        ("gfx900", "float %x", "call float @llvm.amdgcn.wqm.f32(float %x)", "whole-quad"),
        ("gfx900", "ptr addrspace(4) byref(i32) %p", "", "argument in memory"),
        ("gfx900", "<45 x i32> inreg %many", "", "the limit is 44"),
        (
            *("gfx1030", "<4 x i32> %r"),
            "call void @llvm.amdgcn.raw.buffer.store.i32(i32 1, <4 x i32> %r, i32 0, i32 0, i32 0)",
            "same in all lanes",
        ),
        (
            *("gfx1030", "<8 x i32> inreg %r, i32 %s"),
            "%t = call float @llvm.amdgcn.image.load.1d.f32.i32(i32 1, i32 %s, <8 x i32> %r, i32 0,"
            " i32 0)\nstore float %t, ptr addrspace(1) null",
            "image",
        ),
        (
            *("gfx1100", "<2 x half> %h"),
            "call void @llvm.amdgcn.exp.compr.v2f16(i32 0, i32 15, <2 x half> %h, <2 x half> %h,"
            " i1 true, i1 true)",
            "no compressed export",
        ),
    ],
    ids=range(7),
)
def test_what_is_not_supported_is_refused_by_name(mcpu, parameters, body, cause):
    with pytest.raises(waveproof.Error, match=cause):
        build(f"define amdgpu_ps void @main({parameters}) {{\n{body}\nret void\n}}", mcpu)


RARER_EFFECTS = """; scalars: IN OUT 0
define amdgpu_ps <2 x float> @main(<4 x i32> inreg %in, <4 x i32> inreg %out, i32 inreg %m0,
                                   <2 x i32> %ids) {
  %id = extractelement <2 x i32> %ids, i32 0
  %at = shl i32 %id, 4
  %wide = call <2 x i32> @llvm.amdgcn.raw.buffer.load.v2i32(<4 x i32> %in, i32 %at, i32 0, i32 0)
  %pair = bitcast <2 x i32> %wide to i64
  %sum = call i64 @llvm.amdgcn.raw.buffer.atomic.add.i64(i64 %pair, <4 x i32> %out, i32 %at, i32 0, i32 0)
  %old = call i32 @llvm.amdgcn.raw.buffer.atomic.cmpswap.i32(i32 %id, i32 77, <4 x i32> %out, i32 %at, i32 8, i32 0)
  %far = add i32 %at, 900
  %edge = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %in, i32 %far, i32 0, i32 0)
  %flat = call float @llvm.amdgcn.interp.mov(i32 2, i32 1, i32 1, i32 %m0)
  %halves = bitcast i32 %old to <2 x half>
  call void @llvm.amdgcn.exp.compr.v2f16(i32 0, i32 15, <2 x half> %halves, <2 x half> %halves, i1 true, i1 true)
  %first = insertelement <2 x float> poison, float %edge, i32 0
  %both = insertelement <2 x float> %first, float %flat, i32 1
  ret <2 x float> %both
}"""  # noqa: E501


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1030"])
def test_rarer_effects_run_as_in_llcs_code(mcpu):
    built = build(RARER_EFFECTS, mcpu)
    assert built.verdict.status == "proved"
    outputs, out = run(RARER_EFFECTS, built.binary)
    assert (outputs, out) == run(RARER_EFFECTS, llc(RARER_EFFECTS, mcpu))
    assert out[2:180:4] == list(range(LANES))
    assert outputs[44].returned == (0, *bits(ATTRIBUTES[0, 5, 2]))  # beyond the buffer's end


def test_a_flat_access_reserves_no_registers_for_scratch_memory():
    text = "define amdgpu_cs void @main(ptr %p) {\nstore i32 1, ptr %p\nret void\n}"
    assert build(text, "gfx900").verdict.status == "proved"
