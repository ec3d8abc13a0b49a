"""The meaning of single instructions, against values worked out from the manuals."""

import numpy as np
import pytest

from waveproof.specs.errors import Unsupported
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.gcn.isa.instruction import EXEC, SCC, VCC, Constant, Instruction, Register
from waveproof.specs.gcn.meaning import HANDLERS, describe, mask_writes
from waveproof.specs.terms import build as T
from waveproof.specs.terms.core import postorder
from waveproof.specs.terms.evaluate import evaluate
from waveproof.verify.sim.launch import run

TARGETS = [
    Target(CHIPS[name], size)
    for name, size in (("gfx900", 64), ("gfx1030", 32), ("gfx1100", 32), ("gfx1100", 64))
]
ALL = 0xFFFFFFFF
ONE, TWO, NAN = 0x3F800000, 0x40000000, 0x7FC00000
OLD = 0xAAAABBBB


class Variables:
    flush_f32 = flush_f16_f64 = False

    def __init__(self, target):
        self.target = target

    def read(self, location):
        width = 1 if location.kind in ("mask", "scc") else 32
        return T.var(f"{location.kind} {location.number}", width)

    def lane(self):
        return T.var("lane", 32)

    def pc(self, address):
        return T.add(T.var("image", 64), address)


def plain_instruction(opcode):
    operands = []
    for position, slot in enumerate(opcode.operands):
        file = "v" if "v" in slot.accepts else "s" if "s" in slot.accepts else ""
        fixed = 0 if "i" in slot.accepts else Constant(1)
        operands.append(Register(file, 16 * position, slot.size) if file else fixed)
    modifiers = {"op_sel_hi": 7} if "op_sel_hi" in opcode.modifiers else {}
    return Instruction(opcode.name, tuple(operands), modifiers, size=4)


def words(registers):
    return {(file, first + n) for file, first, size in registers for n in range(size)}


def words_of(kind, number, target):
    if kind == "scc":
        return {("s", SCC)}
    return words([("s", number, target.mask_size) if kind == "mask" else (kind, number, 1)])


@pytest.mark.parametrize("target", TARGETS, ids=lambda t: f"{t.chip.name}-{t.wave_size}")
def test_alu_meanings_touch_the_registers_that_the_opcode_table_lists(target):
    checked = 0
    for name in opcodes.names(target.chip.isa):
        opcode = opcodes.lookup(name, target)
        if name not in HANDLERS or opcode.unit not in ("salu", "valu") or "movrel" in name:
            continue
        inst = plain_instruction(opcode)
        action = describe(inst, Variables(target))
        written = set().union(*(words_of(*place, target) for place, _ in action.writes))
        if name == "v_permlane64_b32" and target.wave_size == 32:
            assert not written
            continue
        assert written == words(opcodes.writes(inst, target)), name
        terms = postorder([*(value for _, value in action.writes), *action.args])
        places = [term.name.split() for term in terms if " " in term.name]
        read = set().union(*(words_of(kind, int(number), target) for kind, number in places))
        assert read - written <= words(opcodes.reads(inst, target)), name
        assert all(value.width == Variables(target).read(at).width for at, value in action.writes)
        checked += 1
    assert checked > 400


@pytest.mark.parametrize("target", TARGETS[2:], ids=["wave32", "wave64"])
def test_the_one_lane_view_of_masks_agrees_with_the_words(target):
    rng, checked = np.random.default_rng(0), 0
    state = Variables(target)
    for name in opcodes.names(target.chip.isa):
        inst = plain_instruction(opcodes.lookup(name, target))
        if mask_writes(inst, target, lambda operand: T.TRUE) is None:
            continue
        writes = dict(describe(inst, state).writes)
        roots = [term for term in postorder(writes.values()) if term.op == "var"]
        env = {root: int(rng.integers(1 << root.width)) for root in roots}
        for lane in range(0, target.wave_size, 5):

            def bit(operand, lane=lane, env=env):
                if operand.first == SCC:
                    return T.const(env[T.var("scc 0", 1)], 1)
                return T.const(env[T.var(f"s {operand.first + lane // 32}", 32)] >> lane % 32, 1)

            for first, value in mask_writes(inst, target, bit):
                word = evaluate(writes["s", first + lane // 32], env)
                assert value.value == word >> lane % 32 & 1, name
        checked += 1
    assert checked == 24


def test_meanings_are_the_terms_of_the_ir():
    state = Variables(TARGETS[2])
    d, a, b = (Register("v", n) for n in (0, 1, 2))
    x, y = T.var("v 1", 32), T.var("v 2", 32)

    def meaning(name, *operands, **modifiers):
        return describe(Instruction(name, operands, modifiers), state).writes

    assert meaning("v_sub_f32", d, a, b, neg=2) == [(("v", 0), T.floating("fadd", x, y))]
    assert meaning("v_lshlrev_b32", d, a, b) == [(("v", 0), T.shl(y, x))]
    assert meaning("v_cmpx_gt_u32", a, b) == [(("mask", EXEC), T.ult(y, x))]
    selected = T.ite(T.var(f"mask {VCC}", 1), y, x)
    assert meaning("v_cndmask_b32", d, a, b, Register("s", VCC)) == [(("v", 0), selected)]
    with pytest.raises(Unsupported, match="v_add_f32 with omod"):
        meaning("v_add_f32", d, a, b, omod=1)
    with pytest.raises(Unsupported, match="v_cubeid_f32"):
        meaning("v_cubeid_f32", d, a, b, b)


def lanes_after(assemble, mcpu, wave_size, body, sources=()):
    """v4 in every lane. Sources are in v1 up and in s11 up, and v4 starts as OLD."""
    old = mcpu != "gfx1100"
    setup = "".join(
        f"v_mov_b32 v{1 + n}, {value}\ns_mov_b32 s{11 + n}, {value}\n"
        for n, value in enumerate(sources)
    )
    text = f"""
        {"s_load_dwordx2" if old else "s_load_b64"} s[2:3], s[0:1], 0
        {setup}
        v_mov_b32 v4, {OLD}
        {body.replace(";", chr(10))}
        s_waitcnt 0
        s_mov_b64 exec, -1
        v_lshlrev_b32 v0, 2, v0
        {"global_store_dword" if old else "global_store_b32"} v0, v4, s[2:3]
    """
    out = np.zeros(wave_size, np.uint32)
    run(assemble(text, mcpu, wave_size), "k", (wave_size,), (wave_size,), [out])
    return out.tolist()


SCC_TO_V4 = "; s_cselect_b32 s4, 1, 0; v_mov_b32 v4, s4"
S4_TO_V4 = "; v_mov_b32 v4, s4"

VALUES = {
    "gfx1100": [
        ("v_bfe_u32 v4, v1, v2, v3", (0xDEADBEEF, 0, 32), 0),
        ("v_bfe_i32 v4, v1, v2, v3", (0x80000000, 28, 8), 0xFFFFFFF8),
        ("v_bfe_i32 v4, v1, 28, 8", (0x80000000,), 0xFFFFFFF8),
        ("s_bfe_u32 s4, s11, s12" + S4_TO_V4, (0xDEADBEEF, 32 << 16 | 4), 0x0DEADBEE),
        ("v_perm_b32 v4, v1, v2, v3", (0x80001122, 0x33447755, 0x0D0C0B04), 0xFF00FF22),
        ("v_alignbit_b32 v4, v1, v2, v3", (0x11223344, 0x55667788, 40), 0x44556677),
        ("v_mul_i32_i24 v4, v1, v2", (0x12FFFFFF, 0x7F000003), ALL - 2),
        ("v_mul_hi_u32_u24 v4, v1, v2", (ALL, ALL), 0xFFFF),
        ("v_cls_i32 v4, v1", (0xFFFF0000,), 16),
        ("v_clz_i32_u32 v4, v1", (0,), ALL),
        ("v_sub_nc_u32 v4, v1, v2 clamp", (1, 2), 0),
        ("v_add_nc_i32 v4, v1, v2 clamp", (0x7FFFFFFF, 1), 0x7FFFFFFF),
        ("v_pk_sub_i16 v4, v1, v2 clamp", (0x8000_0005, 0x0001_0007), 0x8000_FFFE),
        ("v_pk_add_f16 v4, v1, 1.0", (0x3C00_3C00,), 0x3C00_4000),
        ("v_pk_add_f16 v4, v1, 1.0 op_sel_hi:[1,0] neg_hi:[0,1]", (0x3C00_3C00,), 0x0000_4000),
        ("v_fma_mix_f32 v4, v1, 2.0, v2 op_sel:[1,0,0] op_sel_hi:[1,0,0]", (0x3C00 << 16, 0), TWO),
        ("v_fma_mixhi_f16 v4, v1, v1, v1", (ONE,), 0x4000BBBB),
        ("v_add_f16_e32 v4.h, v1.l, v1.h", (0x3C00_4000,), 0x4200BBBB),
        ("v_fmac_f16_e32 v1.h, v2.l, v2.l; v_mov_b32 v4, v1", (0x3C00_0007, 0x4000), 0x4500_0007),
        ("v_fmamk_f16 v4.l, v1.l, 0x4000, v1.h", (0x3C00_4000,), 0xAAAA4500),
        ("v_swap_b16 v4.h, v1.l", (0x1234,), 0x1234BBBB),
        ("v_cvt_pk_rtz_f16_f32 v4, v1, v2", (0x3F803FFF, 0x7F000000), 0x7BFF_3C01),
        ("v_med3_f32 v4, v1, v2, v3", (TWO, NAN, ONE), ONE),
        ("v_add_f32 v4, v1, v1 clamp", (NAN,), 0),
        ("v_mul_dx9_zero_f32 v4, v1, v2", (0x80000000, NAN), 0),
        ("v_dot4_i32_iu8 v4, v1, v2, v3 neg_lo:[1,0,0]", (0xFF02, 0xFF03, 1), ALL - 247),
        ("v_dual_mov_b32 v4, v1 :: v_dual_mov_b32 v1, v4; v_xor_b32 v4, v4, v1", (1,), OLD ^ 1),
        ("s_add_i32 s4, s11, 1" + SCC_TO_V4, (0x7FFFFFFF,), 1),
        ("s_add_u32 s4, s11, 1; s_addc_u32 s4, s11, 0" + SCC_TO_V4, (ALL,), 1),
        ("s_lshl2_add_u32 s4, s11, 0" + SCC_TO_V4, (1 << 30,), 1),
        ("s_cmpk_lt_u32 s11, 0xffff" + SCC_TO_V4, (0x10000,), 0),
        ("s_mov_b32 m0, 2; v_movrels_b32 v4, v1", (5, 6, 7), 7),
        ("s_denorm_mode 12; v_add_f32 v4, v1, v1", (1,), 0),
    ],
    "gfx1030": [
        ("v_add_f16 v4, v1, v1", (0x3C00,), 0xAAAA4000),
        ("v_mov_b32_sdwa v4, sext(v1) src0_sel:BYTE_1", (0x8000,), 0xFFFFFF80),
        ("v_mov_b32_sdwa v4, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", (0x180,), 0xAAAA80BB),
        ("v_mov_b32_sdwa v4, v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", (0x180,), 0xFFFF8000),
        ("v_mov_b32_sdwa v4, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PAD", (0x180,), 0x00008000),
    ],
    "gfx900": [
        ("v_add_f16 v4, v1, v1", (0x3C00,), 0x00004000),
        ("v_fma_f16 v4, v1, v1, v1", (0x3C00,), 0xAAAA4000),
        ("v_mad_f32 v4, v1, v2, v1", (1, ONE), 0),
        (
            "s_set_gpr_idx_on s11, gpr_idx(SRC0); v_mov_b32 v4, v1; s_set_gpr_idx_off",
            (2, 6, 7),
            7,
        ),
    ],
}


@pytest.mark.parametrize(
    ("mcpu", "body", "sources", "expected"),
    [(mcpu, *row) for mcpu, rows in VALUES.items() for row in rows],
)
def test_values(assemble, mcpu, body, sources, expected):
    wave_size = CHIPS[mcpu].wave_size
    assert lanes_after(assemble, mcpu, wave_size, body, sources) == [expected] * wave_size


EVEN = "s_mov_b32 exec_lo, 0x55555555; "
HUNDRED, TWO, SWAP = "v_mov_b32 v1, -100; ", "v_mov_b32 v1, 2; ", " quad_perm:[1,0,3,2]"
CROSS_LANE = [
    ("gfx1100", 32, "v_mov_b32 v4, v0 row_shr:1", lambda n: n - 1 if n % 16 else OLD),
    ("gfx1100", 32, "v_mov_b32 v4, v0 row_shl:2 bound_ctrl:1", lambda n: (n + 2) * (n % 16 < 14)),
    ("gfx1100", 32, "v_mov_b32 v4, v0 row_mirror row_mask:2", lambda n: OLD if n < 16 else 47 - n),
    ("gfx1100", 32, "v_add_nc_u32 v4, v0, v0 quad_perm:[1,0,3,2]", lambda n: n + (n ^ 1)),
    ("gfx1100", 32, HUNDRED + "v_subrev_nc_u32 v4, v1, v0" + SWAP, lambda n: (n ^ 1) + 100),
    ("gfx900", 64, HUNDRED + "v_subrev_u32 v4, v1, v0" + SWAP, lambda n: (n ^ 1) + 100),
    ("gfx1030", 32, TWO + "v_lshlrev_b32 v4, v1, v0" + SWAP, lambda n: 4 * (n ^ 1)),
    ("gfx1100", 32, TWO + "v_lshlrev_b32 v4, v1, v0" + SWAP, lambda n: 4 * n),
    ("gfx1100", 32, EVEN + "v_mov_b32 v4, v0 row_xmask:1", lambda n: OLD),
    ("gfx1100", 32, EVEN + "v_mov_b32 v4, v0 row_xmask:1 fi:1", lambda n: OLD if n % 2 else n + 1),
    ("gfx1100", 32, "v_mov_b32 v4, v0 dpp8:[7,6,5,4,3,2,1,0]", lambda n: n ^ 7),
    ("gfx1100", 32, "v_permlanex16_b32 v4, v0, -1, -1", lambda n: 31 if n < 16 else 15),
    ("gfx1100", 64, "v_permlane64_b32 v4, v0", lambda n: n ^ 32),
    ("gfx1100", 32, "ds_swizzle_b32 v4, v0 offset:swizzle(SWAP,4)", lambda n: n ^ 4),
    ("gfx1100", 64, "v_mov_b32 v1, 12; ds_bpermute_b32 v4, v1, v0", lambda n: n & 32 | 3),
    ("gfx900", 64, "v_mov_b32 v1, 12; ds_bpermute_b32 v4, v1, v0", lambda n: 3),
    (
        "gfx900",
        64,
        "v_lshlrev_b32 v1, 2, v0; ds_permute_b32 v4, v1, v0 offset:4",
        lambda n: (n - 1) % 64,
    ),
    ("gfx900", 64, "v_mov_b32 v4, v0 row_bcast:31", lambda n: OLD if n < 32 else 31),
    ("gfx900", 64, "v_mbcnt_lo_u32_b32 v4, -1, 0; v_mbcnt_hi_u32_b32 v4, -1, v4", lambda n: n),
    ("gfx900", 64, "s_mov_b64 exec, 0; v_writelane_b32 v4, 7, 40", lambda n: 7 if n == 40 else OLD),
    (
        "gfx900",
        64,
        "v_cmpx_lt_u32 vcc, 36, v0; v_readfirstlane_b32 s4, v0" + S4_TO_V4,
        lambda n: 37 if n > 36 else OLD,
    ),
]


@pytest.mark.parametrize(("mcpu", "wave_size", "body", "expected"), CROSS_LANE)
def test_cross_lane_operations(assemble, mcpu, wave_size, body, expected):
    assert lanes_after(assemble, mcpu, wave_size, body) == [*map(expected, range(wave_size))]
