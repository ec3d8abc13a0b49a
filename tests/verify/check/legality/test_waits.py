"""The wait pass and the wait check, against each other and against a model of the counters."""

import random

import pytest

from support.listings import (
    GFX900,
    GFX1030,
    GFX1100,
    TARGETS,
    blocks_of,
    faults,
    image_of,
    lines_of,
    object_of,
    rules,
    target_id,
    verdict_on,
)
from waveproof.backend.gcn.late.hazards import fix_hazards
from waveproof.backend.gcn.late.waits import insert_waits
from waveproof.backend.gcn.mir.blocks import successors
from waveproof.backend.gcn.mir.marks import ClobberableLoad
from waveproof.specs.gcn.isa.opcodes import footprint_of
from waveproof.specs.gcn.timing.counters import unpack_waitcnt
from waveproof.verify.check.legality.paths import follow
from waveproof.verify.check.legality.report import Report
from waveproof.verify.check.legality.waits import check_waits

LOAD1, LOAD2 = "global_load_dword v1, v0, s[0:1] |", "global_load_dword v2, v0, s[0:1] |"
STORE = "s_nop 0 | global_store_dword v0, v9, s[0:1] |"
LDS1, LDS2 = "ds_read_b32 v1, v0 |", "ds_read_b32 v2, v0 |"
SCALAR = "s_load_dword s4, s[0:1], 0 |"
USE, OVERWRITE = "v_mov_b32 v3, v1 |", "v_mov_b32 v1, 0 |"
EXPORT = "exp mrt0 v1, off, off, off |"


def waits_in(blocks, target):
    return [line for line in lines_of(blocks, target) if line.startswith("s_waitcnt")]


@pytest.mark.parametrize(
    ("target", "text", "wait"),
    [
        (GFX1100, LOAD1 + LOAD2 + USE, "vmcnt(1)"),
        (GFX1100, LOAD1 + OVERWRITE, "vmcnt(0)"),
        (GFX900, LOAD1 + STORE + USE, "vmcnt(1)"),
        (GFX1030, LOAD1 + STORE + USE, "vmcnt(0)"),
        (GFX1030, LOAD1 + "global_atomic_add v0, v9, s[0:1] |" + USE, "vmcnt(0)"),
        (GFX1030, LOAD1 + "global_atomic_add v5, v0, v9, s[0:1] glc |" + USE, "vmcnt(1)"),
        (GFX1100, LDS1 + LDS2 + USE, "lgkmcnt(1)"),
        (GFX1100, SCALAR + LDS1 + LDS2 + USE, "lgkmcnt(0)"),
        (GFX1100, SCALAR + "s_load_dword s5, s[0:1], 0 | s_mov_b32 s6, s4 |", "lgkmcnt(0)"),
        (GFX900, LDS1 + LDS2 * 1 + "ds_write_b32 v0, v0 |" * 20 + USE, "lgkmcnt(14)"),
        (GFX900, "flat_load_dword v1, v[4:5] |" + LOAD2 + USE, "vmcnt(0) lgkmcnt(0)"),
        (GFX1100, LOAD1 + LDS1, "vmcnt(0)"),
        (GFX1030, EXPORT + USE + OVERWRITE, "expcnt(0)"),
        (GFX1030, EXPORT + "s_mov_b32 exec_lo, 0 |", "expcnt(0)"),
        (GFX900, STORE + "s_barrier |", "vmcnt(0)"),
        (GFX1100, f"{LOAD1} s_cbranch_scc0 past | {LOAD2} past: | {USE}", "vmcnt(0)"),
        (GFX1100, f"top: | {USE} {LOAD1} {LOAD2} s_cbranch_scc0 top |", "vmcnt(1)"),
    ],
    ids=target_id,
)
def test_weakest_wait_is_asked_for_and_inserted(target, text, wait):
    blocks = blocks_of(text + "s_endpgm", target)
    (finding,) = faults(blocks, target)
    assert f"insert `s_waitcnt {wait}`" in finding.message
    insert_waits(blocks, target)
    assert waits_in(blocks, target) == [f"s_waitcnt {wait}"]
    assert verdict_on(blocks, target).findings == ()


@pytest.mark.parametrize(
    "text", [LOAD1 + LOAD1, STORE + "s_barrier |", STORE + "v_mov_b32 v9, 0 |"]
)
def test_no_wait_is_needed(text):
    blocks = blocks_of(text + "s_endpgm", GFX1100)
    insert_waits(blocks, GFX1100)
    assert waits_in(blocks, GFX1100) == faults(blocks, GFX1100) == []


def test_nearby_uses_share_a_wait_unless_a_load_lies_between():
    def waits(between):
        blocks = blocks_of(f"{LOAD1} {LOAD2} {USE} {between} v_mov_b32 v4, v2", GFX1100)
        insert_waits(blocks, GFX1100)
        return [wait.split()[1] for wait in waits_in(blocks, GFX1100)]

    assert waits("s_nop 0 |" * 7) == ["vmcnt(0)"]
    assert waits("s_nop 0 |" * 8) == waits(SCALAR) == ["vmcnt(1)", "vmcnt(0)"]


def test_finding_names_both_instructions():
    (finding,) = faults(LOAD1 + LOAD2 + "s_waitcnt vmcnt(2) |" + USE + USE + "s_endpgm", GFX1100)
    assert (finding.rule, finding.address) == ("use-before-wait", 0x14)
    assert finding.message == (
        "`v_mov_b32_e32 v3, v1` at 0x14 reads v1 while `global_load_b32 v1, v0, s[0:1]` at 0x0 "
        "may still be pending; insert `s_waitcnt vmcnt(1)` before it"
    )


def test_count_means_nothing_beside_a_scalar_load():
    text = SCALAR + LDS1 + LDS2 + "s_waitcnt lgkmcnt(1) |" + USE + "s_endpgm"
    assert rules(text, GFX1100) == ["use-before-wait"]


def test_sample_may_not_overwrite_a_pending_load():
    sample = "image_sample v1, v0, s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_1D |"
    blocks = blocks_of(LOAD1 + sample + "s_endpgm", GFX1100)
    assert rules(blocks, GFX1100) == ["overwrite-before-wait"]
    insert_waits(blocks, GFX1100)
    assert faults(blocks, GFX1100) == []


def test_fence_waits_merge_and_shrink():
    fence = "s_waitcnt vmcnt(0) | s_waitcnt_vscnt null, 0 |"
    blocks = blocks_of(f"{fence} {LDS1} {STORE} {fence} {USE} s_endpgm", GFX1100)
    assert {note.rule for note in verdict_on(blocks, GFX1100).findings} >= {"needless-wait"}
    kept = blocks[0].instructions[5:7]
    insert_waits(blocks, GFX1100)
    assert waits_in(blocks, GFX1100) == ["s_waitcnt lgkmcnt(0)", "s_waitcnt_vscnt null, 0"]
    assert list(map(id, blocks[0].instructions[3:5])) == list(map(id, kept))


def test_store_waits_for_a_clobberable_scalar_load():
    blocks = blocks_of(SCALAR + LOAD1 + STORE + "s_endpgm", GFX1100)
    load = blocks[0].instructions[0]
    blocks[0].instructions[0] = ClobberableLoad(load.name, load.operands, load.modifiers)
    insert_waits(blocks, GFX1100)
    assert lines_of(blocks, GFX1100)[3] == "s_waitcnt lgkmcnt(0)"


def test_no_wait_comes_between_getpc_and_its_additions():
    text = SCALAR + "s_getpc_b64 s[2:3] | s_add_u32 s4, s2, 100 | s_addc_u32 s5, s3, 0 | s_endpgm"
    blocks = blocks_of(text, GFX1100)
    insert_waits(blocks, GFX1100)
    assert lines_of(blocks, GFX1100)[1:3] == ["s_waitcnt lgkmcnt(0)", "s_getpc_b64 s[2:3]"]


def test_idle_counters_hold_on_every_path():
    text = f"{STORE} s_cbranch_scc0 past | s_waitcnt_vscnt null, 0 | past: | {LDS1} s_endpgm"
    code, report = (
        object_of(image_of(blocks_of(text, GFX1100), GFX1100), GFX1100),
        Report("k", GFX1100, {}),
    )
    idle = check_waits(follow(code, code.kernels["k"], report), GFX1100, report)
    busy = [sorted(idle[0] - counters) for _, counters in sorted(idle.items())]
    assert busy == [[], ["vscnt"], ["vscnt"], [], ["lgkmcnt", "vscnt"], ["lgkmcnt", "vscnt"]]


def random_listing(rng, target):
    mask, lanes = (
        ("s[4:5]", "s_mov_b64 exec") if target.wave_size == 64 else ("s4", "s_mov_b32 exec_lo")
    )
    forms = [
        "global_load_dword {v}, {w}, s[4:5]",
        "global_store_dword {v}, {w}, s[4:5]",
        "ds_read_b32 {v}, {w}",
        "ds_write_b32 {v}, {w}",
        "s_load_dword {s}, s[0:1], 0",
        "v_readfirstlane_b32 {s}, {v}",
        "s_add_u32 {s}, s4, 1",
        "v_add_f32 {v}, {w}, v1",
        "v_add_f32 {v}, {s}, {w}",
        "v_rcp_f32 {v}, {w}",
        f"v_cndmask_b32 {{v}}, v1, {{w}}, {mask}",
        f"{lanes}, -1",
    ]
    lines = []
    for block in range(5):
        lines.append(f"b{block}:")
        for form in rng.choices(forms, k=rng.randrange(7)):
            v, w, s = rng.randrange(8), rng.randrange(8), rng.randrange(4, 8)
            lines.append(form.format(v=f"v{v}", w=f"v{w}", s=f"s{s}"))
        if rng.random() < 0.6:
            lines.append(f"s_cbranch_scc0 b{rng.randrange(5)}")
    return "\n".join([*lines, "s_endpgm"])


def walk_is_safe(blocks, target, rng):
    """Runs one random path, with every access finishing as late as the waits allow."""
    edges, position = successors(blocks), 0
    queues = {"vmcnt": [], "lgkmcnt": []}
    for _ in range(20):
        for instruction in blocks[position].instructions:
            use, name = footprint_of(instruction, target), instruction.name
            if name == "s_waitcnt":
                for counter, count in unpack_waitcnt(target, instruction.operands[0]).items():
                    queue = queues[counter]
                    if count == 0 or not any(issued.startswith("s_") for issued, _ in queue):
                        del queue[: max(0, len(queue) - count)]
            for issued, results in queues["vmcnt"] + queues["lgkmcnt"]:
                if results & use.reads or (
                    results & use.writes and not issued == name == "global_load_b32"
                ):
                    return False
            if name.startswith(("ds_", "s_load")):
                queues["lgkmcnt"].append((name, use.writes))
            elif name.startswith("global") and (use.writes or target is GFX900):
                queues["vmcnt"].append((name, use.writes))
        if not edges[position]:
            break
        position = rng.choice(edges[position])
    return True


@pytest.mark.parametrize("target", TARGETS, ids=target_id)
def test_random_code_is_made_legal_and_no_harmful_deletion_passes(target):
    rng = random.Random(1)
    harmful = 0
    for _ in range(40):
        text = random_listing(rng, target)
        blocks = blocks_of(text, target)
        insert_waits(blocks, target)
        fix_hazards(blocks, target)
        assert faults(blocks, target) == [], text
        assert all(walk_is_safe(blocks, target, rng) for _ in range(4)), text
        for code in (block.instructions for block in blocks):
            for index in [n for n, i in enumerate(code) if i.name == "s_waitcnt"]:
                wait = code.pop(index)
                if not walk_is_safe(blocks, target, rng):
                    harmful += 1
                    assert faults(blocks, target), text
                code.insert(index, wait)
    assert harmful > 40
