"""Paths through the bytes, operand rules, and resources against the descriptor."""

import random

import pytest

from support.listings import (
    GFX900,
    GFX1030,
    GFX1100,
    GFX1100_WAVE64,
    TARGETS,
    faults,
    rules,
    target_id,
    verdict_on,
)
from waveproof.backend.mc.asm import parse_instructions
from waveproof.specs.errors import Error
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.instruction import Instruction, Register
from waveproof.specs.gcn.timing.footprint import register_bits

END = encode(Instruction("s_endpgm"), GFX1100)
JUNK = b"\xff" * 4


def bytes_of(text, target=GFX1100):
    return b"".join(encode(i, target) for i in parse_instructions(text.replace("|", "\n"), target))


@pytest.mark.parametrize(
    ("text", "tail", "expected"),
    [
        ("s_nop 0", b"", ["leaves-code"]),
        ("s_nop 0 | s_code_end", END, ["leaves-code"]),
        ("s_cbranch_scc0 100", END, ["leaves-code"]),
        ("s_cbranch_scc0 -9", END, ["leaves-code"]),
        ("s_cbranch_scc0 1 | s_mov_b32 s0, 0xbf800001", END, ["splits-instruction"]),
        ("s_cbranch_scc0 1 | s_endpgm", JUNK, ["undecodable"]),
        ("s_branch 1", JUNK + END, []),
        ("s_setpc_b64 s[0:1]", b"", ["indirect-jump"]),
        ("s_setpc_b64 s[30:31]", b"", ["indirect-jump"]),
    ],
)
def test_paths(text, tail, expected):
    assert rules(bytes_of(text) + tail, GFX1100) == expected


def test_unknown_jump_is_neither_proved_nor_refuted():
    assert verdict_on(bytes_of("s_swappc_b64 s[30:31], s[0:1]") + END, GFX1100).status == "unknown"


def address_of(distance):
    """Leaves in s[0:1] the address `distance` bytes after its own 12."""
    return f"s_getpc_b64 s[0:1] | s_add_u32 s0, s0, {distance + 8} | s_addc_u32 s1, s1, 0 |"


def test_waits_are_followed_into_and_out_of_a_call():
    caller = "ds_load_b32 v1, v0 | s_swappc_b64 s[30:31], s[0:1] | v_mov_b32 v3, v2 | s_endpgm |"
    callee = "{} | ds_load_b32 v2, v1 | {} | s_setpc_b64 s[30:31]"
    wait = "s_waitcnt lgkmcnt(0)"

    def addresses(first, last):
        image = bytes_of(address_of(20) + caller + callee.format(first, last))
        return [finding.address for finding in faults(image, GFX1100)]

    assert addresses(wait, wait) == []
    assert addresses("s_nop 0", wait) == [0x24]
    assert addresses(wait, "s_nop 0") == [0x18]


def test_long_branch_is_followed_through_a_spill():
    spill = "v_writelane_b32 v0, s0, 1 | v_writelane_b32 v0, s1, 2 | v_readlane_b32 s0, v0, {} |"
    text = address_of(32) + spill + "s_setpc_b64 s[0:1] | s_code_end | s_endpgm"
    assert rules(bytes_of(text.format(1)), GFX1100) == []
    assert rules(bytes_of(text.format(3)), GFX1100) == ["indirect-jump"]


@pytest.mark.parametrize(
    "text",
    [
        "s_mov_b64 s[0:1], 8",
        "s_getpc_b64 s[0:1] | s_add_u32 s0, s0, 8",
        "s_getpc_b64 s[0:1] | s_add_u32 s0, s0, 12 | s_mov_b32 s1, 0",
    ],
)
def test_jump_that_is_right_at_only_some_load_addresses_is_unknown(text):
    assert rules(bytes_of(f"{text} | s_setpc_b64 s[0:1] | s_endpgm"), GFX1100) == ["indirect-jump"]


def test_vgprs_are_gone_after_their_release():
    release = "s_nop 0 | s_sendmsg sendmsg(MSG_DEALLOC_VGPRS) |"
    assert rules(f"v_mov_b32 v0, 0 | {release} s_endpgm", GFX1100) == []
    assert rules(f"{release} v_mov_b32 v0, 0 | s_endpgm", GFX1100) == ["vgprs-released"]


def test_jump_whose_address_changes_in_a_loop_is_unknown():
    text = address_of(4) + "s_setpc_b64 s[0:1] | s_mov_b32 s0, s2 | s_branch -3"
    assert rules(bytes_of(text), GFX1100) == ["indirect-jump"]


@pytest.mark.parametrize(("target", "sgprs"), [(GFX900, 2), (GFX1100, 3)], ids=target_id)
def test_constant_bus(target, sgprs):
    def rules_with(count):
        sources = [Register("s" if n < count else "v", n) for n in range(3)]
        fma = Instruction("v_fma_f32", (Register("v", 0), *sources))
        return rules(encode(fma, target, check_bus=False) + bytes_of("s_endpgm", target), target)

    assert (rules_with(sgprs - 1), rules_with(sgprs)) == ([], ["constant-bus"])


ITEM_TIMES_4 = "v_lshlrev_b32 v1, 2, v0 |"
SCRATCH_STORE = "scratch_store_b64 off, v[0:1], off offset:8"


@pytest.mark.parametrize(
    ("rule", "target", "text", "field", "too_little", "enough"),
    [
        ("vgpr-count", GFX1100, "v_lshlrev_b64 v[7:8], 1, 0", "next_free_vgpr", 8, 16),
        ("sgpr-count", GFX900, "s_mov_b32 s12, 0", "next_free_sgpr", 10, 13),
        ("sixteen-sgprs", GFX1100, "s_nop 0", "user_sgpr_count", 14, 15),
        ("lds-size", GFX1030, "ds_write_b32 v1, v1", "group_segment_fixed_size", 2, 4),
        ("lds-size", GFX1030, "s_nop 0", "group_segment_fixed_size", 65540, 65536),
        (
            "lds-size",
            GFX900,
            "v_mov_b32 v1, 60 | ds_read_b64 v[2:3], v1",
            "group_segment_fixed_size",
            64,
            68,
        ),
        (
            "lds-size",
            GFX1100,
            ITEM_TIMES_4 + "ds_store_b32 v1, v0 offset:256",
            "group_segment_fixed_size",
            256,
            260,
        ),
        (
            "lds-size",
            GFX1100,
            ITEM_TIMES_4 + "ds_load_2addr_stride64_b32 v[2:3], v1 offset1:1",
            "group_segment_fixed_size",
            256,
            260,
        ),
    ],
    ids=target_id,
)
def test_descriptor_field(rule, target, text, field, too_little, enough):
    assert rules(f"{text} | s_endpgm", target, **{field: too_little}) == [rule]
    assert rules(f"{text} | s_endpgm", target, **{field: enough}) == []


def test_sixteen_sgprs_are_for_wave32_only():
    assert rules("s_endpgm", GFX1100_WAVE64, user_sgpr_count=0) == []


def test_lds_that_may_be_in_bounds_passes():
    negative = "v_sub_nc_u32 v1, 0, v0 | ds_store_b32 v1, v0 offset:256 | s_endpgm"
    assert rules(negative, GFX1100, group_segment_fixed_size=16) == []
    dynamic = {".args": [{".value_kind": "dynamic_shared_pointer"}]}
    assert (
        rules("ds_store_b32 v1, v0 | s_endpgm", GFX1100, dynamic, group_segment_fixed_size=0) == []
    )


@pytest.mark.parametrize(
    ("enable", "size", "legal"), [(1, 16, True), (1, 12, False), (0, 16, False)]
)
def test_scratch(enable, size, legal):
    fields = {"enable_private_segment": enable, "private_segment_fixed_size": size}
    assert rules(f"{SCRATCH_STORE} | s_endpgm", GFX1100, **fields) == ["scratch-size"] * (not legal)


def test_a_path_for_private_pointers_may_never_be_taken():
    code = f"s_mov_b64 s[6:7], src_private_base | {SCRATCH_STORE} | s_endpgm"
    assert [(f.rule, f.status) for f in faults(code, GFX1100)] == [("scratch-size", "unknown")]


def test_samples_and_loads_need_memory_ordered():
    load = "global_load_b32 v1, v0, s[0:1] |"
    sample = "image_sample v2, v0, s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_1D |"
    assert rules(load + sample + "s_endpgm", GFX1100, memory_ordered=0) == ["memory-ordered"]
    assert rules(load + "s_endpgm", GFX1100, memory_ordered=0) == []


@pytest.mark.parametrize("metadata", [{".wavefront_size": 64}, {".group_segment_fixed_size": 4}])
def test_metadata_must_agree_with_the_descriptor(metadata):
    assert rules("s_endpgm", GFX1100, metadata) == ["metadata"]


def test_low_register_count_in_metadata_is_a_note():
    verdict = verdict_on("v_mov_b32 v9, 0 | s_endpgm", GFX1100, {".vgpr_count": 9})
    assert (verdict.status, [note.rule for note in verdict.findings]) == ("proved", ["metadata"])


@pytest.mark.parametrize("target", TARGETS, ids=target_id)
def test_any_instruction_gets_a_true_footprint_and_a_verdict(target):
    rng = random.Random(2)
    code = []
    while len(code) < 1500:
        sparse = rng.getrandbits(64) & rng.getrandbits(64) | rng.getrandbits(16) << 16
        try:
            instruction = decode(data := sparse.to_bytes(20, "little"), 0, target)
        except Error:
            continue
        use = opcodes.footprint_of(instruction, target)
        assert use.reads == register_bits(opcodes.reads(instruction, target))
        assert use.writes == register_bits(opcodes.writes(instruction, target))
        code.append(data[: instruction.size])
    for start in range(0, len(code), 10):
        image = b"".join(code[start : start + 10]) + bytes_of("s_endpgm", target)
        assert verdict_on(image, target).counts["legality_instructions"] > 0
