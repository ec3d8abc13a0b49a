"""Dual issue keeps what each register ends up with, and hints name the right instructions."""

import random

import pytest

from support.listings import GFX900, GFX1030, GFX1100, GFX1100_WAVE64, blocks_of, faults, lines_of
from waveproof.backend.gcn.late.dual import pair_instructions
from waveproof.backend.gcn.late.hints import add_hints
from waveproof.specs.gcn.isa import opcodes


def paired(text, target=GFX1100):
    blocks = blocks_of(text, target)
    pair_instructions(blocks, target)
    return lines_of(blocks, target)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v_mov_b32 v0, 0 | v_mov_b32 v1, s0", "v_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, s0"),
        (
            "v_add_f32 v0, v4, v5 | v_sub_f32 v1, v8, v9",
            "v_dual_add_f32 v0, v4, v5 :: v_dual_subrev_f32 v1, v9, v8",
        ),
        (
            "v_and_b32 v0, v4, s0 | v_mov_b32 v1, 0",
            "v_dual_mov_b32 v1, 0 :: v_dual_and_b32 v0, s0, v4",
        ),
    ],
)
def test_pair(text, expected):
    assert paired(text) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "v_mov_b32 v0, 0 | v_mov_b32 v2, 0",
        "v_mov_b32 v0, 0 | v_mov_b32 v1, v0",
        "v_mov_b32 v0, v4 | v_mov_b32 v1, v8",
        "v_mov_b32 v0, 100 | v_mov_b32 v1, 101",
        "v_mov_b32 v0, 0 | v_add_f32 v1, -v2, v3",
        "v_mov_b32 v0, 0 | s_mov_b32 exec_lo, 1 | v_mov_b32 v1, 0",
        "v_mul_f32 v0, 1.0, v4 | s_denorm_mode 0 | v_mov_b32 v1, 0",
        "v_cndmask_b32 v0, s0, v2, vcc_lo | v_mov_b32 v1, s1",
        "v_and_b32 v0, 1, v1 | v_mov_b32 v1, 0",
    ],
)
def test_no_pair(text):
    assert len(paired(text)) == text.count("|") + 1


@pytest.mark.parametrize("target", [GFX1030, GFX1100_WAVE64])
def test_only_gfx11_wave32_pairs(target):
    assert len(paired("v_mov_b32 v0, 0 | v_mov_b32 v1, 0", target)) == 2


def final_values(code):
    """A hash of what each register holds in the end. The halves of a pair read first."""
    values = {}
    for instruction in code:
        results = {}
        for half in filter(None, (instruction, instruction.second)):
            name, (destination, *sources) = half.name, half.operands
            read = [values.get(source, hash(source)) for source in sources]
            if name == "v_subrev_f32":
                name, read = "v_sub_f32", read[::-1]
            if name in ("v_add_f32", "v_fmac_f32", "v_and_b32", "v_fmaak_f32"):
                read[:2] = sorted(read[:2])
            if opcodes.lookup(name, GFX1100).accumulates:
                read.append(values.get(destination))
            results[destination] = hash((name, *read))
        values |= results
    return values


def test_random_code_keeps_its_values_and_stays_legal():
    rng = random.Random(3)
    forms = [
        *(
            f"v_{name} {{}}, {{any}}, {{}}"
            for name in ("add_f32", "sub_f32", "fmac_f32", "and_b32")
        ),
        *("v_xor_b32 {}, {any}, {}", "v_mov_b32 {}, {any}", "v_lshlrev_b32 {}, {}, {any}"),
        *("v_fmamk_f32 {}, {}, 0x1234, {}", "v_fmaak_f32 {}, {}, {}, 0x1234"),
        *("v_cndmask_b32 {}, {any}, {}, vcc_lo", "v_cmp_eq_u32 vcc_lo, {}, {}"),
        "v_readfirstlane_b32 s1, {}",
    ]
    pairs = 0
    for _ in range(60):
        lines = []
        for form in rng.choices(forms, k=30):
            first, *rest = (f"v{rng.randrange(12)}" for _ in range(4))
            lines.append(
                form.format(*rest, any=rng.choice([first, first, "s0", "s1", "1", "0x99"]))
            )
        blocks = blocks_of("|".join([*lines, "s_endpgm"]), GFX1100)
        expected = final_values(blocks[0].instructions[:-1])
        pair_instructions(blocks, GFX1100)
        assert final_values(blocks[0].instructions[:-1]) == expected
        assert faults(blocks, GFX1100) == []
        pairs += 31 - len(blocks[0].instructions)
    assert pairs > 150


def hinted(text, target):
    blocks = blocks_of(text, target)
    add_hints(blocks, target)
    return lines_of(blocks, target)


def test_clause_covers_adjacent_loads_of_one_kind():
    text = "s_load_dword s4, s[0:1], 0 |" + "global_load_dword v1, v0, s[0:1] |" * 34
    lines = hinted(text, GFX1030)
    assert [(n, line) for n, line in enumerate(lines) if "clause" in line] == [
        (1, "s_clause 31"),
        (34, "s_clause 1"),
    ]
    assert len(hinted(text, GFX900)) == 35


def test_delay_names_the_producer_and_two_share_a_hint():
    text = "v_not_b32 v1, v0 | v_not_b32 v2, v0 | v_not_b32 v3, v1 |"
    text += "s_mov_b32 s0, 0 | v_not_b32 v4, s0"
    expected = "s_delay_alu instid0(VALU_DEP_2) | instskip(SKIP_1) | instid1(SALU_CYCLE_1)"
    lines = hinted(text, GFX1100)
    assert (len(lines), lines[2]) == (6, expected)
    assert len(hinted(text, GFX1030)) == 5
