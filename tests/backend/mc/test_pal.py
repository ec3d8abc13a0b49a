import subprocess

import pytest

import waveproof
from support import tool
from waveproof.backend.mc import pal_text
from waveproof.specs.objects import elf as E
from waveproof.specs.objects.elf_reader import read_elf
from waveproof.specs.objects.metadata import metadata_note

YAML = """\
amdpal.pipelines:
  - .registers:
      '0x2c0a (A_WRONG_NAME)': 0x10
      0x2c1b: 3
      7: 1
    .hardware_stages: {.ps: {.vgpr_count: 3, .entry_point: !str y}}
    .unknown: [kept]
amdpal.version: [2, 6]
"""
SHADER = """
define amdgpu_{stage} float @main(float %x, i32 inreg %n) {{
  ret float %x
}}
{metadata}
"""
LEGACY = "!amdgpu.pal.metadata = !{!0}\n!0 = !{i32 4660, i32 5}"


def through(name, text):
    triple = "-triple" if "mc" in name else "-mtriple"
    command = [tool(name), f"{triple}=amdgcn--amdpal", "-mcpu=gfx1030", "-filetype=obj"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


def notes(binary):
    return list(E.notes(read_elf(binary)))


def test_yaml_gives_the_note_that_llvm_mc_gives():
    binary = through("llvm-mc-22", f".amdgpu_pal_metadata\n{YAML}.end_amdgpu_pal_metadata\n")
    metadata = pal_text.parse_pal_metadata(YAML)
    assert notes(binary) == [metadata_note(metadata)]
    assert waveproof.read_metadata(binary) == metadata
    shown = pal_text.show_pal_metadata(metadata)
    assert "'0x2c0a (SPI_SHADER_PGM_RSRC1_PS)': 0x10" in shown
    assert "'0x2c1b (SPI_SHADER_USER_DATA_PS_15)': 0x3" in shown
    assert pal_text.parse_pal_metadata(shown) == metadata


def test_legacy_pairs_are_merged_and_sorted():
    binary = through("llvm-mc-22", ".amd_amdgpu_pal_metadata 9,1,0x2c0a,2,9,4,3,0xffffffff\n")
    assert notes(binary) == [pal_text.legacy_note([(9, 1), (0x2C0A, 2), (9, 4), (3, 0xFFFFFFFF)])]
    registers = {3: 0xFFFFFFFF, 9: 5, 0x2C0A: 2}
    assert waveproof.read_metadata(binary) == {"amdpal.pipelines": [{".registers": registers}]}


@pytest.mark.parametrize("stage", ["cs", "ps", "vs"])
@pytest.mark.parametrize("metadata", ["", LEGACY], ids=["messagepack", "legacy"])
def test_the_directives_rebuild_the_note_of_llc(stage, metadata):
    binary = through("llc-22", SHADER.format(stage=stage, metadata=metadata))
    rebuilt = through("llvm-mc-22", pal_text.pal_directives(read_elf(binary)))
    assert notes(rebuilt) == [note for note in notes(binary) if note.kind in (12, 32)] != []


def test_a_register_name_alone_is_refused():
    with pytest.raises(waveproof.Error, match="does not start with a number"):
        pal_text.parse_pal_metadata("amdpal.pipelines: [{.registers: {COMPUTE_PGM_RSRC1: 1}}]")
