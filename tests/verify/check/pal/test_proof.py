"""The shader proof must fail: on random mutants that misbehave, and on faults that no run shows."""

import random
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from functools import cache

import pytest

import waveproof
from support import mutants
from support.shaders import CHIPS, STAGES, TRIPLE, build, kernel_of, packed, run, sample
from waveproof.specs.errors import Error
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.objects.reader import read_code_object
from waveproof.specs.witness import stored
from waveproof.verify.check import legality
from waveproof.verify.check.pal.proof import check_shader

MUTATIONS = [each for each in mutants.MUTATIONS if each is not mutants.change_descriptor]
VERSION_3 = packed({"amdpal.version": [3, 0]})


class Subject(mutants.Subject):
    """A proved shader."""

    def __init__(self, text, mcpu):
        self.text, self.mcpu = text, mcpu
        self.binary = self.build(text, mcpu)
        self.locate("main")

    def build(self, text, mcpu):
        return build(text, mcpu).binary

    def first(self, name):
        return next(each for each in self.instructions if each.name.startswith(name))

    def faults(self, code):
        """Every message that stands in the way of a proof."""
        witness = code.witness and stored.unpack(code.witness).get("main")
        refinement = check_shader(kernel_of(self.text), code, witness)
        findings = refinement.findings + legality.check_kernel(code, "main").findings
        return "\n".join(each.message for each in findings if each.status != "proved")


@cache
def subject_of(stage, mcpu, more=""):
    return Subject(sample(stage, mcpu) + more, mcpu)


def mutate(stage, count, seed):
    """How often a mutant of the stage's sample was (harmless, proved)."""
    rng, tally = random.Random(seed), Counter()
    while tally.total() < count:
        subject = subject_of(stage, rng.choice(CHIPS))
        try:
            binary = rng.choice(MUTATIONS)(subject, rng)
            code = read_code_object(binary)
        except (Error, IndexError):
            continue
        if binary == subject.binary:
            continue
        is_harmless = False
        with suppress(Error):
            is_harmless = run(subject.text, binary) == run(subject.text, subject.binary)
        tally[is_harmless, not subject.faults(code)] += 1
    return tally


@pytest.mark.parametrize("stage", STAGES)
def test_no_mutant_that_misbehaves_is_proved(stage):
    tally = mutate(stage, 30, seed=1)
    assert tally[False, True] == 0
    assert tally[False, False] >= 10


@pytest.mark.parametrize(
    ("stage", "mcpu", "name", "modifiers", "cause"),
    [
        ("ps", "gfx900", "exp", {"done": 0}, "was not shown"),
        ("ps", "gfx1030", "exp", {"vm": 0}, "was not shown"),
        ("vs", "gfx1100", "buffer_store", {"glc": 0}, "was not shown"),
        ("vs", "gfx1030", "buffer_load", {"idxen": 1, "offen": 0}, "not modelled"),
        ("vs", "gfx1030", "s_waitcnt_vscnt", None, "needs a wait for vscnt"),
        ("hs", "gfx900", "s_waitcnt", None, "wait"),
        ("ps", "gfx1100", "s_wqm", None, "must stand alone"),
        ("gs", "gfx1030", "s_setreg", None, "flat_scratch is not set up"),
    ],
)
def test_one_wrong_instruction(stage, mcpu, name, modifiers, cause):
    subject = subject_of(stage, mcpu)
    inst = subject.first(name)
    if modifiers is None:
        binary = mutants.dropped(subject, inst)
    else:
        binary = subject.rewritten(inst, modifiers=inst.modifiers | modifiers)
    assert not subject.faults(subject.code)
    assert cause in subject.faults(read_code_object(binary))


@pytest.mark.parametrize(
    ("stage", "more", "path", "change", "cause"),
    [
        ("ps", "", (".registers", 0xA1B3), lambda old: 1, "ENA lacks an input"),
        ("ps", "", (".registers", 0xA1B4), lambda old: old | 0x7F, "than the 16 inputs"),
        ("ps", "", (".registers", 0xA1B6), lambda old: 0, "waves of 32"),
        ("ps", "", (".registers", 0x2C0A), lambda old: old | 1 << 12, "float_round_mode_32"),
        ("cs", "", (".registers", 0x2E12), lambda old: old & ~63, "VGPRs"),
        ("cs", "", (".registers", 0x2E13), lambda old: old & ~1, "outside the 0 bytes"),
        ("cs", "", (".registers", 0x2E13), lambda old: old & 1, "outside the 0 bytes"),
        ("es", VERSION_3, (".hardware_stages", ".es", ".vgpr_count"), lambda old: 0, "VGPRs"),
        ("es", VERSION_3, (".hardware_stages", ".es", ".vgpr_count"), None, "how many VGPRs"),
        ("es", VERSION_3, (".hardware_stages", ".es"), None, "describes its es stage"),
    ],
    ids=range(10),
)
def test_a_wrong_note(stage, more, path, change, cause):
    subject = subject_of(stage, "gfx1030", more)
    code = deepcopy(subject.code)
    (place,), (*outer, key) = code.metadata["amdpal.pipelines"], path
    for step in outer:
        place = place[step]
    old = place.pop(key)
    if change:
        place[key] = change(old)
    assert cause in subject.faults(code)


def test_a_pixel_shader_needs_its_extra_lds():
    subject = Subject(
        """@lds = addrspace(3) global i32 poison
        define amdgpu_ps void @main(i32 inreg %x) {
          store volatile i32 %x, ptr addrspace(3) @lds
          ret void
        }\n"""
        + VERSION_3,
        "gfx1100",
    )
    assert not subject.faults(subject.code)
    subject.code.metadata["amdpal.pipelines"][0][".graphics_registers"][".ps_extra_lds_size"] = 0
    assert "outside the 0 bytes" in subject.faults(subject.code)


def test_code_that_lies_outside_the_symbol():
    subject = subject_of("es", "gfx900")
    code, last = deepcopy(subject.code), subject.instructions[-1]
    # The way out of the loop now leads to a copy of the last instruction, further on.
    leap = subject.rewritten(last, name="s_branch", operands=(1,))
    code.image = read_code_object(leap).image + 2 * code.image[last.address :]
    code.executable = [range(len(code.image))]
    assert decode(code.image, last.address + 8, subject.target).name == "s_endpgm"
    assert "outside the shader's symbol" in subject.faults(code)


def test_code_that_the_driver_changes():
    subject = subject_of("es", "gfx900")
    code = deepcopy(subject.code)
    code.open_words = [code.kernels["main"].entry]
    faults = subject.faults(code)
    assert "the driver changes the code" in faults and "a relocation changes" in faults


EXPORT = "call void @llvm.amdgcn.exp.i32(i32 0, i32 1, i32 %n, i32 0, i32 0, i32 0, i1 {}, i1 true)"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"{EXPORT.format('true')}\n{EXPORT.format('false')}", "follow the last export"),
        (
            "br label %loop\nloop:\n%i = phi i32 [0, %entry], [%j, %loop]\n%j = add i32 %i, 1\n"
            f"{EXPORT.format('false')}\n%more = icmp ult i32 %j, %n\n"
            "br i1 %more, label %loop, label %end\nend:",
            "in a loop",
        ),
    ],
    ids=["after-done", "loop"],
)
def test_what_one_lane_cannot_show_is_unknown(body, cause):
    text = f"define amdgpu_ps void @main(i32 %n) {{\nentry:\n{body}\nret void\n}}"
    verdict = build(text, "gfx1030").verdict
    assert verdict.status == "unknown" and cause in verdict.findings[0].message


def test_a_scalar_result_that_differs_between_lanes_is_not_proved():
    text = "define amdgpu_ls i32 @main(i32 %x) {\nret i32 %x\n}"
    verdict = waveproof.compile(text, mcpu="gfx900", mtriple=TRIPLE, verify=True).verdict
    assert verdict.status == "unknown"
