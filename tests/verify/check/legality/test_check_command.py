"""`waveproof check` on assembly and on objects, and on what llc makes of the cases."""

import json
import re
import subprocess

import pytest
from click.testing import CliRunner

import support
import waveproof
from support import tool
from waveproof._commands.check import command

CASES = sorted((support.CASES).glob("*.ll"))
MISSING_WAIT = """\
.macro fetch register
    global_load_b32 \\register, v0, s[0:1]
.endm
.section .text.first, "ax"
    s_endpgm
.section .text.second, "ax"
tuned:
    fetch v1
    v_fma_f32 v2, s0, s1, s2
    v_mov_b32 v2, v1
    s_endpgm
"""


def check(source, *options):
    result = CliRunner().invoke(command, ["-", "--json", *options], source, catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout)


def faults(verdict):
    return {f["rule"]: f["message"] for f in verdict["findings"] if f["status"] != "proved"}


def test_findings_name_source_lines():
    code, verdict = check(MISSING_WAIT, "--mcpu", "gfx1100")
    assert (code, verdict["status"]) == (1, "refuted")
    lines = {rule: re.findall(r"<stdin>:(\d+)", text) for rule, text in faults(verdict).items()}
    assert lines == {"use-before-wait": ["10", "8"], "constant-bus": ["9"]}


def test_wave_size_of_bare_code_comes_from_mattr():
    text = "v_cndmask_b32 v0, v1, v2, vcc\ns_mov_b32 vcc_hi, 0\ns_mov_b32 s0, vcc_hi\ns_endpgm"
    wave64 = "+wavefrontsize64"
    binary = waveproof.assemble(text, mcpu="gfx1100", mattr=wave64)
    assert check(binary)[0] == 0
    assert list(faults(check(binary, "--mattr", wave64)[1])) == ["mask-write"]


def test_each_listed_fault_of_shipped_code_is_refuted_by_its_rule():
    page = (support.ROOT / "docs/findings.md").read_text()
    listed = re.findall(r"^`([a-z-]+)`, in .*?^```asm\n(.*?)^```", page, re.M | re.S)
    assert len(listed) == page.count("```asm") > 0
    for rule, text in listed:
        mcpu = "gfx950" if page.index(text) > page.index("aiter 0.1.7, gfx950") else "gfx942"
        assert list(faults(check(text + "s_endpgm", "--mcpu", mcpu)[1])) == [rule]


def test_input_without_code_is_refused():
    with pytest.raises(waveproof.Error, match="holds no code"):
        check(".data\n.long 1", "--mcpu", "gfx900")


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx942", "gfx1030", "gfx1100"])
def test_llcs_code_passes_until_a_wait_is_deleted(mcpu):
    for case in CASES[::3]:
        llc = [tool("llc-22"), "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", case, "-o", "-"]
        listing = subprocess.run(llc, capture_output=True, text=True, check=True).stdout
        assert faults(check(listing, "--strict")[1]) == {}, case
        damaged = re.sub(r"s_waitcnt .*lgkmcnt\(0\)", "", listing, count=1)
        assert list(faults(check(damaged)[1])) == ["use-before-wait"], case
