"""Single instructions: against llvm-mc, through the decoder and back, and their errors."""

import functools
import operator
import random
import re

import pytest
from llvm_mc import LlvmMc

import support
from support import tool
from support.differences import deliberate
from support.drawing import Drawer
from waveproof.backend.mc.asm import assemble_code, parse_instructions
from waveproof.specs.errors import Error
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.encoding.encode import choose_layout, encode, is_inline
from waveproof.specs.gcn.encoding.formats import DUAL_HALVES
from waveproof.specs.gcn.encoding.layouts import unused_fields
from waveproof.specs.gcn.encoding.restrictions import constant_bus_fault
from waveproof.specs.gcn.encoding.syntax import show, show_register
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.gcn.isa.instruction import Constant, Instruction, Register
from waveproof.specs.gcn.timing.counters import pack_waitcnt, unpack_waitcnt

GFX9, GFX10, GFX11 = (
    Target(CHIPS[n], CHIPS[n].wave_size) for n in ("gfx900", "gfx1030", "gfx1100")
)
CDNA, GFX12 = Target(CHIPS["gfx942"], 64), Target(CHIPS["gfx1201"], 32)
TARGETS = [GFX9, GFX10, GFX11, Target(GFX11.chip, 64), CDNA, GFX12]
every_target = pytest.mark.parametrize(
    "target", TARGETS, ids=lambda t: f"{t.chip.name}-{t.wave_size}"
)


def outcome(text, target):
    try:
        return assemble_code(text, target), ""
    except Error as error:
        return None, str(error).split("\n")[0].partition("error: ")[2]


def drawn_lines(target, seed):
    source = random.Random(seed)
    table = [opcodes.lookup(name, target) for name in opcodes.names(target.chip.isa)]
    lines = [Drawer(source, opcode).instruction() for opcode in table for _ in range(2)]
    dual = [opcode for opcode in table if "dual" in opcode.forms]
    return lines + [
        " :: ".join(Drawer(source, o).dual_half() for o in (x, y)) for x in dual for y in dual
    ]


def compared_with_llvm_mc(lines, target):
    """How many of them went there and back."""
    mc = LlvmMc(target.chip.name, target.wave_size, tool("llvm-mc-22"), target is GFX12)
    disagreements, shown = [], {}
    for text, listed in zip(lines, mc.assemble(lines), strict=True):
        (ours, message), theirs = outcome(text, target), listed and listed.data
        if ours != theirs and not deliberate(text, ours, theirs, message):
            disagreements.append((text, ours, theirs, message))
        elif ours and ours == theirs:
            instruction = decode(ours, 0, target, whole_literals=True)
            assert (instruction.size, encode(instruction, target)) == (len(ours), ours), text
            if not re.search(r"lit\(|neg\(|abs\(|\||_mix|[bui]16.*\d\.\d", text):
                shown[show(instruction, target)] = ours
    assert not disagreements
    assert [
        text
        for text, listed in zip(shown, mc.assemble(list(shown)), strict=True)
        if not listed or listed.data != shown[text]
    ] == []
    return len(shown)


@every_target
def test_drawn_instructions_agree_with_llvm_mc(target):
    assert compared_with_llvm_mc(drawn_lines(target, seed=1), target) > 900


def test_what_cdna4_changes_agrees_with_llvm_mc():
    target = Target(CHIPS["gfx950"], 64)
    table = (opcodes.lookup(name, target) for name in opcodes.names(target.chip.isa))
    changed = [
        each for each in table if not opcodes.lookup(each.name, CDNA) or "lds" in each.modifiers
    ]
    source = random.Random(1)
    lines = [Drawer(source, opcode).instruction() for opcode in changed for _ in range(6)]
    assert compared_with_llvm_mc(lines, target) > 200


def test_the_docs_list_every_deliberate_difference():
    source = (support.ROOT / "tests/support/differences.py").read_text()
    page = (support.ROOT / "docs" / "assembler.md").read_text().lower().replace("`", "")
    names = set(re.findall(r'(?:return|else) "([^"]+)"', source))
    assert names
    assert [name for name in names if name.lower() not in page] == []


def unused_bits(instruction, target):
    if instruction.second:
        halves = zip((instruction, instruction.second), DUAL_HALVES, strict=True)
        return sum(at.operands["src1"].mask for half, at in halves if half.name == "v_mov_b32")
    opcode, layout = opcodes.opcode_of(instruction, target), choose_layout(instruction, target)
    return functools.reduce(operator.or_, (at.mask for at in unused_fields(opcode, layout)), 0)


@pytest.mark.parametrize(
    ("target", "words", "text"),
    [
        (GFX11, [0xD72C0000, 0x02020100], "v_mul_lo_u32 v0, v0, v0"),  # as LLVM 24 writes it
        (GFX10, [0xD4D10000, 0x00000900], "v_cmpx_lt_u32_e64 v0, s4"),  # as LLVM 14 does
        (GFX9, [0xD38F0000, 0x18020501], "v_pk_add_f16 v0, v1, v2"),
        (GFX9, [0xD86C0000, 0x01070700], "ds_read_b32 v1, v0"),
        (Target(CHIPS["gfx90a"], 64), [0xE0A0C000, 0], "buffer_wbl2"),  # as llc writes it
    ],
)
def test_unused_fields_may_hold_anything(target, words, text):
    data = b"".join(word.to_bytes(4, "little") for word in words)
    assert show(decode(data, 0, target), target) == text


@every_target
def test_any_bytes_are_refused_or_encode_back(target):
    source, valid = random.Random(2), 0
    for _ in range(12000):
        # Sparse words get past the reserved bits far more often.
        word = source.getrandbits(160) & source.getrandbits(160) & source.getrandbits(160)
        data = (word | source.getrandbits(16) << 16).to_bytes(20, "little")[
            : source.choice((6, 20, 20))
        ]
        try:
            instruction = decode(data, 0, target, whole_literals=True)
        except Error:
            continue
        valid += 1
        assert show(instruction, target)
        again = encode(instruction, target, check_bus=False)
        assert decode(again, 0, target, whole_literals=True) == instruction
        # An SDWA compare can name vcc in two ways.
        if again != data[: instruction.size] and instruction.form != "sdwa":
            changed = int.from_bytes(again, "little") ^ int.from_bytes(data, "little")
            assert not changed & (1 << 8 * len(again)) - 1 & ~unused_bits(instruction, target)
    assert valid > 3000


@pytest.mark.parametrize(
    ("target", "words", "cause"),
    [
        (GFX11, [0xBE810100], "alignment"),  # s_mov_b64 to s[1:2]
        (GFX11, [0xBE8000FF], "ends inside"),
        (GFX11, [0xD5030000, 0x03FE0100], "reserved bits"),  # a literal as an unused source
        (GFX11, [0x7E0002FE], "not available"),  # lds_direct
        (GFX9, [0xBEFD0000], "not available"),  # null
        (GFX9, [0xD1010000, 0x000200FF, 0], "takes no literal"),
        (GFX11, [0xDC5E0000, 0xFE7C0000], "out of range"),  # a load to v[254:257]
        (GFX11, [0xC9080100, 0x00000304], "banks"),
        (Target(GFX11.chip, 64), [0xC9080100, 0x00000305], "wave32"),
        (GFX10, [0x7E0002FA, 0xFF013000], "DPP control"),
        (GFX9, [0x7E0002F9, 0x00070600], "src0_sel"),
    ],
)
def test_the_decoder_refuses(target, words, cause):
    with pytest.raises(Error, match=cause):
        decode(b"".join(word.to_bytes(4, "little") for word in words), 0, target)


def parsed(text, target=GFX11):
    (instruction,) = parse_instructions(text, target)
    return instruction


@pytest.mark.parametrize(
    ("text", "index", "constant"),
    [
        ("v_add_f64 v[0:1], 1.5, v[0:1]", 1, Constant(0x3FF8 << 48, True)),
        ("s_mov_b64 s[0:1], 0x80000000", 1, Constant(0x80000000, True)),
        ("s_ashr_i64 s[0:1], 0x80000000, 1", 1, Constant(0xFFFFFFFF80000000, True)),
        ("s_mov_b64 s[0:1], -2", 1, Constant(2**64 - 2)),
        ("v_pk_add_f16 v0, 1.0, v0", 1, Constant(0x3C00)),
        ("v_pk_add_u16 v0, -1, v0", 1, Constant(0xFFFFFFFF)),
        ("v_pk_fmac_f16 v0, 0x3c003c00, v0", 1, Constant(0x3C003C00)),
        ("v_add_nc_u16 v0, -100, v0", 1, Constant(0xFF9C, True)),
        ("v_fma_mix_f32 v0, 1.0, 1.0, v0 op_sel_hi:[1,0,0]", 1, Constant(0x3C00)),
        ("v_fma_mix_f32 v0, 1.0, 1.0, v0 op_sel_hi:[1,0,0]", 2, Constant(0x3F800000)),
    ],
)
def test_a_constant_is_what_the_operation_sees(text, index, constant):
    assert parsed(text).operands[index] == constant


def test_inline_constants_depend_on_the_type():
    assert is_inline(0x3C00, 16, True)
    assert not is_inline(0x3C00, 16, False)
    assert is_inline(0x3FF0 << 48, 64, True)
    assert not is_inline(0xFFFFFFFF, 64, False)


def test_halves_become_op_sel_in_both_forms():
    for form in ("e32", "e64"):
        instruction = parsed(f"v_add_f16_{form} v1.h, v2.l, v3.h")
        assert (instruction.form, instruction.modifiers) == (form, {"op_sel": 0b1010})
        assert instruction.operands == tuple(Register("v", n) for n in (1, 2, 3))


def test_an_empty_form_takes_the_shortest():
    def size(*operands, **modifiers):
        return len(encode(Instruction("v_add_f32", operands, modifiers), GFX11))

    v, s = Register("v", 1), Register("s", 1)
    assert [size(v, s, v), size(v, v, s), size(v, v, v, neg=1), size(v, Constant(99), v)] == [
        4,
        8,
        8,
        8,
    ]


@pytest.mark.parametrize("target", [GFX9, GFX10])
def test_scratch_through_v0_is_not_taken_for_a_scalar_address(target):
    assert parsed("scratch_load_dword v1, v0, off", target).operands[1:] == (Register("v", 0), None)


@pytest.mark.parametrize(
    ("target", "text", "reads", "writes"),
    [
        (GFX11, "v_fmac_f32 v0, s1, v2", "v0 s1 v2 exec_lo", "v0"),
        (GFX11, "s_and_saveexec_b32 s0, vcc_lo", "vcc_lo exec_lo", "s0 src_scc exec_lo"),
        (GFX11, "s_cselect_b32 null, 1, s3", "s3 src_scc", ""),
        (GFX11, "v_readlane_b32 s0, v1, 3", "v1", "s0"),
        (GFX9, "v_cmpx_eq_u32 s[2:3], v0, v1", "v0 v1 exec", "s[2:3] exec"),
        (GFX9, "v_div_fmas_f32 v0, v1, v2, v3", "v1 v2 v3 vcc exec", "v0"),
        (
            CDNA,
            "v_smfmac_f32_16x16x32_f16 a[0:3], v[0:1], a[4:7], v7",
            "a[0:3] v[0:1] a[4:7] v7 exec",
            "a[0:3]",
        ),
        (GFX9, "v_interp_p2_f32 v0, v1, attr0.x", "v0 v1 m0 exec", "v0"),
        (GFX11, "v_interp_p2_f32 v0, v1, v2, v3", "v1 v2 v3 exec_lo", "v0"),
        (GFX9, "v_swap_b32 v0, v1", "v0 v1 exec", "v0 v1"),
        (GFX10, "ds_add_u32 v0, v1 gds", "v0 v1 exec_lo m0", ""),
        (GFX10, "buffer_atomic_cmpswap v[2:3], off, s[4:7], 0 glc", "v[2:3] s[4:7] exec_lo", "v2"),
        (
            GFX11,
            "v_dual_mov_b32 v0, s1 :: v_dual_cndmask_b32 v1, v2, v3",
            "s1 exec_lo v2 v3 vcc_lo exec_lo",
            "v0 v1",
        ),
    ],
)
def test_reads_and_writes(target, text, reads, writes):
    instruction = parsed(text, target)
    for find, expected in ((opcodes.reads, reads), (opcodes.writes, writes)):
        assert [
            show_register(r, target.chip.isa) for r in find(instruction, target)
        ] == expected.split()


def test_the_decoder_leaves_the_constant_bus_to_the_legality_check():
    overloaded = Instruction("v_add_f32", (Register("v", 0), Register("s", 0), Register("s", 1)))
    with pytest.raises(Error, match="constant bus"):
        encode(overloaded, GFX9)
    assert "at most 1" in constant_bus_fault(
        decode(encode(overloaded, GFX9, check_bus=False), 0, GFX9), GFX9
    )
    assert constant_bus_fault(decode(encode(overloaded, GFX10), 0, GFX10), GFX10) is None


@pytest.mark.parametrize(
    ("target", "immediate"), [(GFX9, 0x4271), (GFX10, 0x4271), (GFX11, 0x4427)]
)
def test_wait_counts(target, immediate):
    assert pack_waitcnt(target, vmcnt=17, lgkmcnt=2) == immediate
    assert unpack_waitcnt(target, immediate) == {"vmcnt": 17, "lgkmcnt": 2}


@pytest.mark.parametrize(
    ("target", "text", "culprit", "message"),
    [
        (GFX11, "s_mov_b64 s[1:2], 0", "s[1", "invalid register alignment"),
        (GFX11, "s_mov_b64 s[3:2], 0", "3:2", "must not exceed"),
        (GFX11, "s_mov_b64 [s0,s2], 0", "s2", "consecutive"),
        (GFX11, "s_mov_b64 [exec_hi,exec_lo], 0", "exec_lo", "the lowest first"),
        (GFX11, "s_mov_b64 [s0,v1], 0", "v1", "of one kind"),
        (GFX11, "v_mov_b32 v256, 0", "v256", "out of range"),
        (GFX11, "s_mov_b32 s106, 0", "s106", "last of its kind is s105"),
        (GFX9, "s_mov_b32 s102, 0", "s102", "last of its kind is s101"),
        (GFX9, "s_mov_b32 null, 0", "null", "gfx900 has no register null"),
        (GFX11, "s_mov_b32 s0, v1", "v1", "expected a scalar register or a constant"),
        (GFX11, "v_add_f64 v[0:1], v2, 0", "v2", "expected 64 bits"),
        (GFX11, "v_add_f16_e32 v128, v0, v0", "v128", "below v128"),
        (GFX11, "buffer_load_b32 v0, off, s[0:3], 0 offset:4096", "offset", "expected 0 to 4095"),
        (GFX10, "global_load_dword v0, v[0:1], off offset:2048", "offset", "-2048 to 2047"),
        (GFX11, "global_atomic_add_u32 v0, v[0:1], v2, off", "global", "need glc"),
        (GFX9, "v_add_f32 v0, s1, s2", "s2", "constant bus"),
        (GFX9, "v_fma_f32 v0, 1.5, v1, v2", "1.5", "literal is not supported"),
        (GFX11, "s_add_u32 s0, 100, 200", "200", "only one literal"),
        (GFX9, "s_waitcnt lgkmcnt(16)", "16", "expected 0 to 15"),
        (GFX9, "s_load_b32 s0, s[0:1], 0", "s_load", "did you mean s_load_dword"),
        (CDNA, "v_mov_b64 v[1:2], 0", "v[1", "multiple of 2"),
        (CDNA, "ds_write2_b32 v0, a1, v2", "v2", "expected an accumulator"),
        (GFX9, "v_mov_b32 a0, 0", "a0", "no `a` registers"),
        (GFX11, "v_mvo_b32 v0, v1", "v_mvo", "did you mean v_mov_b32"),
        (GFX11, "v_mov_b32 v0, v1, v2", "v2", "too many operands"),
    ],
)
def test_an_error_points_at_its_cause(target, text, culprit, message):
    with pytest.raises(Error) as raised:
        assemble_code(f"s_nop 0\n{text}", target, "k.s")
    first, quoted, caret = str(raised.value).split("\n")
    column = text.index(culprit)
    assert first.startswith(f"k.s:2:{column + 1}: error: ")
    assert message in first
    assert (quoted, caret) == (text, " " * column + "^")
