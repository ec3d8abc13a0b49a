"""The memory model's sequences are those that llc's memory legalizer inserts."""

import itertools
import re
import subprocess

import pytest

from support import tool
from support.listings import GFX900, GFX1030, GFX1100, target_id
from waveproof.specs.gcn.timing.counters import unpack_waitcnt
from waveproof.specs.gcn.timing.events import awaited
from waveproof.specs.gcn.timing.memory_model import Invalidate, Wait, instructions, requirements
from waveproof.specs.ir.program import Atomic, Barrier, Fence, Load, Scope, Space, Store
from waveproof.specs.terms import build as T

SCOPES = {
    Scope.WAVE: 'syncscope("wavefront")',
    Scope.GROUP: 'syncscope("workgroup")',
    Scope.AGENT: 'syncscope("agent")',
    Scope.SYSTEM: "",
}
CACHE_BITS = {"glc": 1, "slc": 2, "dlc": 4}
WORD = T.var("word", 32)
KEEP = '\n call void asm sideeffect "", "v"(i32 %x)'


def cases():
    """Each statement, with the type of its pointer and its IR."""
    for space in (Space.FLAT, Space.GLOBAL, Space.LOCAL):
        pointer = f"ptr addrspace({space.value}) %p"
        access = {"number": 0, "space": space, "address": WORD, "size": 4, "align": 4}
        for flag, word, tag in (
            ("volatile", "volatile", ""),
            ("nontemporal", "", ", !nontemporal !0"),
        ):
            flagged = {**access, flag: True}
            yield (
                Load(**flagged, result=WORD),
                pointer,
                f"%x = load {word} i32, {pointer}{tag}{KEEP}",
            )
            yield Store(**flagged, value=WORD), pointer, f"store {word} i32 %v, {pointer}{tag}"
        orderings = ("monotonic", "acquire", "release", "acq_rel", "seq_cst")
        for (scope, spelled), ordering in itertools.product(SCOPES.items(), orderings):
            ordered, how = {"scope": scope, "ordering": ordering}, f"{spelled} {ordering}"
            if "rel" not in ordering:
                line = f"%x = load atomic i32, {pointer} {how}, align 4{KEEP}"
                yield Load(**access, **ordered, result=WORD), pointer, line
            if "acq" not in ordering:
                line = f"store atomic i32 %v, {pointer} {how}, align 4"
                yield Store(**access, **ordered, value=WORD), pointer, line
            atomic = Atomic(**access, **ordered, operation="xchg", value=WORD, result=WORD)
            yield atomic, pointer, f"%x = atomicrmw xchg {pointer}, i32 %v {how}{KEEP}"
            if space == Space.GLOBAL and ordering != "monotonic":
                yield Fence(number=0, **ordered), pointer, f"fence {how}"


def steps_in(mir, target):
    """One function's waits, invalidations and access (as its cache bits), in order."""
    steps = []
    for line in mir.splitlines():
        if "S_WAITCNT_VSCNT" in line:
            steps[-1:] = add_wait(steps, {"vscnt"})
        elif wait := re.search(r"S_WAITCNT_soft (\d+)", line):
            steps[-1:] = add_wait(steps, unpack_waitcnt(target, int(wait[1])))
        elif "::" in line:
            steps.append(0 if "DS_" in line else int(re.search(r"(\d+), implicit", line)[1]))
        elif "BUFFER_" in line:
            steps.append(Invalidate(line.split()[0].lower()))
    return steps


def add_wait(steps, counters):
    if steps and isinstance(steps[-1], Wait):
        return [Wait(steps[-1].counters | set(counters))]
    return [*steps[-1:], Wait(frozenset(counters))]


def expected_steps(statement, target):
    before, after, modifiers = requirements(statement, target)
    bits = sum(CACHE_BITS[name] for name in modifiers)
    if isinstance(statement, Atomic):
        # These return their old value, which takes glc and does not count as a store.
        bits += statement.space != Space.LOCAL
        after = [Wait(i.counters - {"vscnt"}) if isinstance(i, Wait) else i for i in after]
    return [*before, *([] if isinstance(statement, Fence) else [bits]), *after]


@pytest.mark.parametrize("target", [GFX900, GFX1030, GFX1100], ids=target_id)
def test_sequences_equal_llcs(target):
    rows = list(cases())
    source = "".join(
        f"define void @f{n}({pointer}, i32 %v) {{\n {line}\n ret void\n}}\n"
        for n, (_, pointer, line) in enumerate(rows)
    )
    command = [tool("llc-22"), "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target.chip.name}", "-O1"]
    command += ["-stop-after=si-memory-legalizer", "-o", "-"]
    source += "!0 = !{i32 1}\n"
    output = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    bodies = [part.partition("\n...")[0] for part in output.stdout.split("\nbody:")[1:]]
    for (statement, _, line), body in zip(rows, bodies, strict=True):
        assert expected_steps(statement, target) == steps_in(body, target), line


def test_only_gfx900_drains_before_a_barrier():
    assert requirements(Barrier(number=0), GFX900).before == (Wait({"vmcnt", "lgkmcnt"}),)
    assert requirements(Barrier(number=0), GFX1100).before == ()


def test_wait_becomes_instructions_that_wait():
    wait = Wait(frozenset({"vmcnt", "lgkmcnt", "vscnt"}))
    counts = [awaited(instruction, GFX1100) for instruction in instructions(wait, GFX1100)]
    assert counts == [{"vmcnt": 0, "lgkmcnt": 0}, {"vscnt": 0}]
