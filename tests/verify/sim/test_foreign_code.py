"""The float modes and the instructions that only the simulator has, with values worked by hand."""

import numpy as np
import pytest

import waveproof
from support import mutants
from waveproof.specs.gcn import meaning
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import ISAS
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.verify.sim.gcn.meaning import HANDLERS
from waveproof.verify.sim.launch import run

ONE, TWO, HALF, INF, NAN, SIGN = 0x3F800000, 0x40000000, 0x3F000000, 0x7F800000, 0x7FC00000, 1 << 31
OLD, TINY, LEAST_NORMAL = 0xAAAABBBB, 0x30000000, 0x00800000
FOR_DRAWING = Trait.IMAGE | Trait.INTERPOLATES | Trait.LDS_DIRECT


def missing_opcodes(isa):
    """Of all opcodes but those for images, attributes and exports."""
    every = (opcodes.find(name, isa, 64) for name in opcodes.names(isa))
    names = [op.name for op in every if not op.traits & FOR_DRAWING and op.unit != "export"]
    return [name for name in names if name not in HANDLERS], len(names)


@pytest.mark.parametrize("isa", ISAS, ids=lambda isa: isa.name)
def test_all_but_three_compute_opcodes_in_a_hundred_have_a_meaning(isa):
    missing, count = missing_opcodes(isa)
    assert count > 950 and len(missing) <= 0.03 * count, missing


def after(assemble, mcpu, body, sources, lane=0, **fields):
    """v4 of one lane. Sources are in v1 up and in s11 up, and s[2:3] points to 128 words of 7."""
    lanes = 64 if mcpu.startswith("gfx9") else 32
    setup = "".join(
        f"v_mov_b32 v{1 + n}, {x};s_mov_b32 s{11 + n}, {x};" for n, x in enumerate(sources)
    )
    text = f"""s_load_dwordx2 s[2:3], s[0:1], 0; {setup} v_mov_b32 v4, {OLD}; v_mov_b32 v9, 0
        v_lshlrev_b32 v10, 2, v0; s_mov_b32 m0, 0; s_waitcnt 0
        {body.replace("|", ";s_waitcnt 0;")}
        s_waitcnt 0; global_store_dword v10, v4, s[2:3] offset:256"""
    code = assemble(text.replace(";", "\n"), mcpu, lanes, group_segment_fixed_size=1024, **fields)
    words = np.full(128, 7, np.uint32)
    run(code, "k", (lanes,), (lanes,), [words])
    return int(words[64 + lane])


# To nearest, up, down and toward zero.
ROUNDINGS = [
    ("v_add_f32 v4, v1, v2", (ONE, TINY), (ONE, ONE + 1, ONE, ONE)),
    ("v_sub_f32 v4, v2, v1", (ONE, TINY), (SIGN | ONE, SIGN | ONE - 1, SIGN | ONE, SIGN | ONE - 1)),
    ("v_sub_f32 v4, v1, v1", (ONE,), (0, 0, SIGN, 0)),
    ("v_mul_f32 v4, v1, v1", (INF - 1,), (INF, INF, INF - 1, INF - 1)),
    ("v_mul_f32 v4, v1, v1", (1,), (0, 1, 0, 0)),
    ("v_mul_f32 v4, v1, v2", (INF, TWO), (INF,) * 4),
    ("v_fma_f32 v4, v1, v1, -1.0", (ONE + 1,), (0x34800000, 0x34800001, 0x34800000, 0x34800000)),
    ("v_ldexp_f32 v4, v1, -1", (3,), (2, 2, 1, 1)),
    ("v_cvt_f32_u32 v4, v1", (0xFFFFFFFF,), (0x4F800000, 0x4F800000, 0x4F7FFFFF, 0x4F7FFFFF)),
    ("v_cvt_f32_i32 v4, v1", (SIGN + 1,), (0xCF000000, 0xCEFFFFFF, 0xCF000000, 0xCEFFFFFF)),
    ("v_add_f64 v[4:5], v[1:2], 1.0", (1, 0), (0, 1, 0, 0)),
    (
        "v_pk_add_f16 v4, v1, v2",
        (0xBC003C00, 0x80010001),
        (0xBC003C00, 0xBC003C01, 0xBC013C00, 0xBC003C00),
    ),
    ("v_cvt_pkrtz_f16_f32 v4, v1, v1", (ONE + 0x1FFF,), (0x3C003C00,) * 4),
]


@pytest.mark.parametrize(("body", "sources", "expected"), ROUNDINGS)
def test_each_rounding_mode(assemble, body, sources, expected):
    bodies = (f"s_round_mode {5 * mode}; {body}" for mode in range(4))
    assert tuple(after(assemble, "gfx1030", each, sources) for each in bodies) == expected


def test_llcs_directed_conversions_round_as_the_ir_says():
    lines = [
        f"""%r{n} = call {to} @llvm.fptrunc.round({type} {value}, metadata !"round.upward")
        %p{n} = getelementptr i32, ptr addrspace(1) %out, i32 {n}
        store {to} %r{n}, ptr addrspace(1) %p{n}"""
        for n, (to, type, value) in enumerate((("half", "float", "%a"), ("float", "double", "%b")))
    ]
    head = "define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a, double %b) {"
    binary = mutants.build_with_llc("\n".join((head, *lines, "ret void }")), "gfx900")
    out = np.zeros(2, np.uint32)
    waveproof.run(binary, "k", (1,), (1,), [out, np.float32(1 + 2**-20), np.float64(1 + 2**-40)])
    assert out.tolist() == [0x3C01, ONE + 1]


NO_IEEE, FLUSHED = {"ieee_mode": 0}, {"ieee_mode": 0, "float_denorm_mode_32": 0}
MODES = [
    ("v_add_f32 v4, v1, v2", (ONE, TINY), {"float_round_mode_32": 1}, ONE + 1),
    ("v_add_f32 v4, v1, v2", (ONE, TINY), {"float_round_mode_16_64": 1}, ONE),
    ("s_setreg_imm32_b32 hwreg(1, 0, 2), 1; v_add_f32 v4, v1, v2", (ONE, TINY), {}, ONE + 1),
    *(
        (body, sources, {"float_denorm_mode_32": mode}, value * bool(mode & kept))
        for body, sources, kept, value in (
            ("v_add_f32 v4, v1, v1", (LEAST_NORMAL // 2,), 1, LEAST_NORMAL),
            ("v_mul_f32 v4, 0.5, v1", (LEAST_NORMAL,), 2, LEAST_NORMAL // 2),
            ("v_cmp_lt_f32 vcc, 0, v1; v_cndmask_b32 v4, 0, 1, vcc", (1,), 1, 1),
        )
        for mode in range(4)
    ),
    ("v_max_f32 v4, v1, v2", (INF + 1, ONE), {}, NAN),
    ("v_max_f32 v4, v1, v2", (INF + 1, ONE), NO_IEEE, ONE),
    ("v_add_f32 v4, v1, v1 clamp", (NAN,), {}, 0),
    ("v_add_f32 v4, v1, v1 clamp", (NAN,), {"dx10_clamp": 0}, NAN),
    ("v_add_f32 v4, v1, v1 clamp", (TWO,), {"dx10_clamp": 0}, ONE),
    ("v_add_f32 v4, v1, v1 div:2", (ONE,), FLUSHED, ONE),
    ("v_add_f32 v4, v1, v1 mul:2", (SIGN,), FLUSHED, 0),
    ("v_add_f32 v4, v1, v1 div:2", (ONE,), NO_IEEE, TWO),
    ("v_add_f32 v4, v1, v1 div:2", (ONE,), {"float_denorm_mode_32": 0}, TWO),
    ("v_cvt_f16_f32 v4, v1", (INF - 1,), {"fp16_overflow": 1}, 0x7BFF),
    ("v_cvt_f16_f32 v4, v1", (INF,), {"fp16_overflow": 1}, 0x7C00),
]


@pytest.mark.parametrize(("body", "sources", "fields", "expected"), MODES)
def test_the_other_float_modes(assemble, body, sources, fields, expected):
    assert after(assemble, "gfx900", body, sources, **fields) == expected


# A bar stands for a wait. `ALONE` leaves one lane, and puts v1 at address 0 of LDS.
ALONE, BACK = "s_mov_b64 exec, 1; ds_write_b32 v9, v1;", "| ds_read_b32 v4, v9"
MEMORY, S11 = "| global_load_dword v4, v9, s[2:3]", "| v_mov_b32 v4, s11"
# v1 goes to the first word, and s[4:7] becomes a resource of 16 bytes whose last word is s12.
BUFFER = """global_store_dword v9, v1, s[2:3]| s_mov_b64 s[4:5], s[2:3]; s_mov_b32 s6, 16
    s_mov_b32 s7, s12;"""
AT_START, RAW = ", off, s[4:7], 0", 3 << 28
VALUES = {
    "gfx900": [
        (BUFFER + "s_buffer_atomic_add s11, s[4:7], 0" + MEMORY, (5, 0), 10),
        (BUFFER + "s_buffer_store_dword s11, s[4:7], 12" + MEMORY + " offset:12", (5, 0), 5),
        (BUFFER + "s_buffer_store_dword s11, s[4:7], 16" + MEMORY + " offset:16", (5, 0), 7),
        # Two signed normalised bytes, of which the selector takes the second.
        (
            BUFFER + "buffer_load_format_x v4" + AT_START,
            (0x8001, 3 << 15 | 1 << 12 | 5),
            SIGN | ONE,
        ),
        (BUFFER + "buffer_load_format_d16_hi_x v4" + AT_START, (0, 1 << 15 | 1), 0x3C00BBBB),
        (
            BUFFER + f"tbuffer_load_format_xy v[3:4]{AT_START} format:[BUF_DATA_FORMAT_2_10_10_10]",
            (1023 << 10, 0),
            ONE,
        ),
        ("v_cvt_rpi_i32_f32 v4, -v1", (0x40200000,), 0xFFFFFFFE),
        ("v_cvt_off_f32_i4 v4, v1", (8,), SIGN | HALF),
        ("v_cvt_pknorm_i16_f32 v4, v1, -v2", (HALF, TWO), 0x80014000),
        ("v_cvt_pknorm_u16_f32 v4, v1, v2", (TWO, NAN), 0x0000FFFF),
        ("v_cvt_norm_i16_f16 v4, v1", (0xBC00,), 0x8001),
        ("v_cvt_pk_u8_f32 v4, v1, 6, v2", (0x3FC00000, 0x11223344), 0x11023344),
        ("v_cvt_pkaccum_u8_f32 v4, v1, 1", (INF,), 0xAAAAFFBB),
        ("v_cubeid_f32 v4, v1, -v2, v1", (ONE, TWO), 0x40400000),
        ("v_cubema_f32 v4, v1, v1, -v1", (ONE,), SIGN | TWO),
        ("v_cubesc_f32 v4, v2, 0, v1", (ONE, TWO), SIGN | ONE),
        ("v_cubetc_f32 v4, 0, -v2, v1", (ONE, TWO), SIGN | ONE),
        ("v_qsad_pk_u16_u8 v[4:5], v[1:2], v3, 1", (0x04030201, 5, 0x100), 0x000D000A),
        ("v_mqsad_pk_u16_u8 v[4:5], v[1:2], v3, 1", (0x04030201, 5, 0x100), 0x00020002),
        ("s_setvskip s11, 1; v_mov_b32 v4, 1; ds_read_b32 v4, v1; s_setvskip 0, 0", (2,), OLD),
        ("s_setvskip s11, 0; v_mov_b32 v4, 1", (2,), 1),
        ("s_cbranch_cdbgsys 1; v_mov_b32 v4, 1", (), 1),
        ("s_memtime s[6:7]| s_memtime s[8:9]| s_sub_u32 s11, s8, s6" + S11, (), 2),
        ("s_store_dword s11, s[2:3], 0; s_dcache_wb" + MEMORY, (5,), 5),
        ("s_atomic_add s11, s[2:3], 0" + MEMORY, (5,), 12),
        ("s_atomic_smin s11, s[2:3], 4 glc" + S11, (5,), 7),
        ("s_atomic_cmpswap s[12:13], s[2:3], 0" + MEMORY, (0, 9, 7), 9),
        (ALONE + "ds_rsub_u32 v9, v2" + BACK, (3, 10), 7),
        (ALONE + "ds_mskor_b32 v9, v2, v3" + BACK, (0xFF, 0x0F, 0x101), 0x1F1),
        (ALONE + "ds_wrap_rtn_b32 v4, v9, v2, v3" + BACK, (3, 4, 10), 13),
        (ALONE + "ds_cmpst_f32 v9, v2, v3" + BACK, (SIGN, 0, ONE), ONE),
        (ALONE + "ds_cmpst_f32 v9, v1, v3" + BACK, (NAN, 0, ONE), NAN),
        (ALONE + "ds_condxchg32_rtn_b64 v[4:5], v9, v[2:3]" + BACK, (3, SIGN | 8, 0), 8),
        (ALONE + "ds_wrxchg2_rtn_b32 v[4:5], v9, v2, v3 offset0:1" + BACK, (3, 4, 5), 5),
        (ALONE + "ds_write_b32 v9, v2 offset:8; ds_sub_src2_u32 v9 offset:2" + BACK, (9, 4), 5),
        ("ds_write_b32 v9, v1; ds_append v4" + BACK, (3,), 67),
        ("ds_write_b32 v9, v1; ds_consume v4", (100,), 100),
        ("s_mov_b32 m0, 8; ds_write_addtid_b32 v0; ds_read_b32 v4, v9 offset:20", (), 3),
    ],
    "gfx1030": [
        (
            BUFFER
            + f"tbuffer_store_format_xy v[2:3]{AT_START} format:[BUF_FMT_8_8_UNORM]"
            + MEMORY,
            (OLD, RAW, HALF),
            0xAAAA8000,
        ),
        (
            BUFFER + f"tbuffer_load_format_d16_xy v4{AT_START} format:[BUF_FMT_8_8_SINT]",
            (0x02FF, RAW),
            0x0002FFFF,
        ),
        ("global_atomic_fcmpswap v9, v[1:2], s[2:3]" + MEMORY, (ONE, 7), ONE),
        ("global_atomic_fmax_x2 v9, v[1:2], s[2:3]" + MEMORY, (9, SIGN | 1), 7),
        ("v_mullit_f32 v4, v1, v1, v1", (TWO,), 0x40800000),
        ("v_mullit_f32 v4, v1, v1, 0", (TWO,), 0xFF7FFFFF),
        ("v_mov_b32 v4, v1; v_pk_fmac_f16 v4, v1, v1", (0x40003C00,), 0x46004000),
        ("s_mov_b32 m0, 0x30001; v_movrelsd_2_b32 v1, v1", (5, 6), 6),
        ("s_mov_b32 m0, 0x10002; v_swaprel_b32 v1, v2", (5, 6), 6),
        ("s_version 0; global_store_dword_addtid v0, s[2:3]" + MEMORY + " offset:12", (), 3),
    ],
    "gfx1100": [
        ("v_cvt_pk_i16_f32 v4, -v1, v2", (0x3FC00000, INF), 0x7FFFFFFF),
        (ALONE + "ds_cmpstore_f32 v9, v3, v2" + BACK, (SIGN, 0, ONE), ONE),
    ],
}


@pytest.mark.parametrize(
    ("mcpu", "body", "sources", "expected"),
    [(mcpu, *row) for mcpu, rows in VALUES.items() for row in rows],
)
def test_values(assemble, mcpu, body, sources, expected):
    lane = 0 if body.startswith(ALONE) else 5
    assert after(assemble, mcpu, body, sources, lane) == expected


def test_a_vgpr_past_accum_offset_is_an_accumulator(assemble):
    code = "v_mov_b32 v17, v1; v_accvgpr_read_b32 v4, a1"
    assert after(assemble, "gfx942", code, (5,), accum_offset=16) == 5
    with pytest.raises(waveproof.Error, match="v32 is beyond the 32 VGPRs"):
        after(assemble, "gfx942", "v_mov_b32 v32, 0", (), accum_offset=16)


SUM = """define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %a = load volatile float, ptr addrspace(1) %p
  %b = fadd float %a, 1.5
  store float %b, ptr addrspace(1) %p
  ret void
}"""


@pytest.mark.parametrize(
    "added",
    ["s_round_mode 1", "s_denorm_mode 1", "s_setreg_imm32_b32 hwreg(1, 9, 1), 0", "s_version 0"],
)
def test_what_only_the_simulator_knows_is_never_proved(added):
    assert "s_version" in HANDLERS.keys() - meaning.HANDLERS.keys()
    text = mutants.build_with_llc(SUM, "gfx1030", filetype="asm").decode()
    for edited in (text, text.replace("\tv_add_f32", f"{added}\nv_add_f32")):
        verdict = waveproof.validate(SUM, waveproof.assemble(edited, mcpu="gfx1030"))
        assert (verdict.status == "proved") == (edited is text)
