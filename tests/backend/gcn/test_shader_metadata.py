"""The PAL note: equal to llc's but for the counts, which must be true of our own code."""

import re

import pytest

import waveproof
from support.shaders import CHIPS, STAGES, TRIPLE, WAVE64, build, legacy, llc, packed, sample
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf_reader import read_elf

RSRC1 = dict(zip(STAGES, (0x2E12, 0x2C0A, 0x2C4A, 0x2C8A, 0x2CCA, 0x2D0A, 0x2D4A), strict=True))
COUNT_BITS = 0x3FF  # of RSRC1
FIELDS = (".vgpr_count", ".sgpr_count", ".scratch_memory_size")
LEGACY_ORDER = ("ls", "hs", "es", "gs", "vs", "ps", "cs")
LEGACY_FIELDS = (0x10000021, 0x10000028, 0x10000044)
PRIORITY, USER_SGPRS = 1 << 10, 6 << 1  # bits that a front end sets in RSRC1 and RSRC2


def given(form, stage):
    registers = {RSRC1[stage]: PRIORITY, RSRC1[stage] + 1: USER_SGPRS, 0x1234: 5}
    own = {".hardware_stages": {f".{stage}": {".vgpr_count": 200, ".mine": 1}}, ".kept": ["as is"]}
    if form == "legacy":
        return legacy(*(word for pair in registers.items() for word in pair), 0x1234, 2, 99)
    if form == "2.6":
        own[".registers"] = registers
    version = {"amdpal.version": [int(part) for part in form.split(".")]} if form else {}
    return packed({"amdpal.pipelines": [own], "other": 7} | version) if form else ""


def take_counts(metadata, stage):
    """Remove what may differ from llc's, and return the three counts and the bits of RSRC1."""
    (pipeline,) = metadata["amdpal.pipelines"]
    registers, bits = pipeline.get(".registers", {}), None
    if RSRC1[stage] in registers:
        bits = registers[RSRC1[stage]] & COUNT_BITS
        registers[RSRC1[stage]] -= bits
    if ".hardware_stages" in pipeline:
        return *map(pipeline[".hardware_stages"][f".{stage}"].pop, FIELDS), bits
    return *(registers.pop(key + LEGACY_ORDER.index(stage)) for key in LEGACY_FIELDS), bits


def note_kinds(binary):
    return {note.kind for note in E.notes(read_elf(binary))} & {12, 32}


def registers_named(listing, file):
    code = "\n".join(line for line in listing.splitlines() if re.match(r"\t[a-z]", line))
    numbers = re.findall(rf"\b{file}(?:\[\d+:)?(\d+)", code)
    return 1 + max(map(int, numbers), default=-1)


@pytest.mark.parametrize("form", ["", "legacy", "2.6", "3.0", "3.6"])
@pytest.mark.parametrize(("mcpu", "mattr"), [*((c, None) for c in CHIPS), ("gfx1100", WAVE64)])
def test_the_note_is_llcs_with_our_own_counts(form, mcpu, mattr):
    for stage in STAGES:
        text = sample(stage, mcpu) + given(form, stage)
        built, reference = build(text, mcpu, mattr), llc(text, mcpu, mattr)
        assert built.verdict.status == "proved", (stage, built.verdict.findings)
        ours, theirs = map(waveproof.read_metadata, (built.binary, reference))
        vgprs, sgprs, scratch, bits = take_counts(ours, stage)
        take_counts(theirs, stage)
        assert (ours, note_kinds(built.binary)) == (theirs, note_kinds(reference)), stage

        assert registers_named(built.assembly, "v") <= vgprs < 32
        assert registers_named(built.assembly, "s") <= sgprs < 40
        assert scratch == {"cs": 32, "gs": 16}.get(stage, 0)
        granule = 4 if mcpu == "gfx900" or mattr else 8
        if bits is not None:
            assert bits & 63 == (vgprs - 1) // granule
            assert (bits >> 6) * 8 + 8 >= sgprs if mcpu == "gfx900" else bits >> 6 == 0


@pytest.mark.parametrize("form", ["legacy", "2.6", "3.6"])
@pytest.mark.parametrize("stage", STAGES)
def test_the_listing_assembles_to_the_same_code_and_note(stage, form):
    built = build(sample(stage, "gfx1100") + given(form, stage), "gfx1100", WAVE64)
    for listing in (built.assembly, waveproof.disassemble(built.binary)):
        again = waveproof.assemble(listing)
        assert waveproof.read_metadata(again) == waveproof.read_metadata(built.binary)
        assert read_elf(again).section(".text").data == read_elf(built.binary).section(".text").data
        assert waveproof.check(again).status == "proved"


def test_a_pipeline_of_two_stages_has_one_note():
    vertex = sample("vs", "gfx1030").replace("@main", "@vertex")
    text = vertex + sample("ps", "gfx1030")
    built = build(text, "gfx1030")
    ours, theirs = map(waveproof.read_metadata, (built.binary, llc(text, "gfx1030")))
    for metadata in (ours, theirs):
        take_counts(metadata, "vs")
        take_counts(metadata, "ps")
    assert ours == theirs
    assert [each.status for each in built.verdict.kernels.values()] == ["proved", "proved"]


def test_the_messagepack_form_wins_over_the_legacy_one():
    text = sample("es", "gfx900") + given("legacy", "es") + given("3.0", "es")
    assert waveproof.read_metadata(build(text, "gfx900").binary)["other"] == 7


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ('!amdgpu.pal.metadata = !{!8}\n!8 = !{!"a", !"b"}', "tuple of integers"),
        ("!amdgpu.pal.metadata.msgpack = !{!9}\n!9 = !{i32 1}", "one string"),
        ('!amdgpu.pal.metadata.msgpack = !{!9}\n!9 = !{!"\\C1"}', "metadata"),
        (packed({"amdpal.pipelines": 3}), "not a list of maps"),
        (packed({"amdpal.pipelines": [{".registers": [1]}]}), "not a map"),
    ],
    ids=range(5),
)
def test_damaged_metadata_is_refused(metadata, cause):
    with pytest.raises(waveproof.Error, match=cause):
        waveproof.compile(sample("es", "gfx900") + metadata, mcpu="gfx900", mtriple=TRIPLE)


PAIRS = ", ".join(f"<2 x float> %p{n}" for n in range(3))
PIXEL = f"{PAIRS}, <3 x float> %pull, {PAIRS.replace('%p', '%l')}, " + ", ".join(
    f"float %f{n}" for n in range(9)
)
LDS = "store volatile float %f1, ptr addrspace(3) @lds\n"


@pytest.mark.parametrize("form", ["legacy", "2.6", "3.0"])
@pytest.mark.parametrize(
    ("body", "attributes"),
    [
        ("ret float 1.0", ""),
        ("ret float %f4", ""),
        ("ret float %f8", '"InitialPSInputAddr"="0x24"'),
        ("%j = extractelement <2 x float> %l1, i32 1\n%s = fadd float %j, %f4\nret float %s", ""),
        (f"{LDS}ret float %f2", '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'),
        ("ret float %f1", '"amdgpu-ieee"="true" "target-features"="+cumode"'),
    ],
    ids=["no-input", "w-alone", "placed", "linear-and-w", "lds-and-flush", "modes"],
)
def test_pixel_inputs_and_modes_are_llcs(form, body, attributes):
    text = (
        "@lds = addrspace(3) global [300 x float] poison\n"
        f"define amdgpu_ps float @main({PIXEL}) {attributes} {{\n{body}\n}}\n{given(form, 'ps')}"
    )
    built = build(text, "gfx1100")
    ours, theirs = map(waveproof.read_metadata, (built.binary, llc(text, "gfx1100")))
    for metadata in (ours, theirs):
        take_counts(metadata, "ps")
    assert (ours, built.verdict.status) == (theirs, "proved")
