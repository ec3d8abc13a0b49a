"""Whatever our parsers are given, they return a result or raise `Error`.

Set WAVEPROOF_FUZZ_EXAMPLES for a longer run.
"""

import os
import re
from contextlib import suppress
from functools import cache

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

import support
import waveproof
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.encoding.syntax import show
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.objects.reader import read_code_object
from waveproof.specs.witness import stored as witness_format

CASES = support.CASES
SOURCES = {
    "gfx1100": CASES / "lds_wait_dropped.ll",
    "gfx1030": CASES / "shaders/gs.ll",
    "cypress": CASES / "r600/relative_port.ll",
}
TOKEN = re.compile(r"\s+|\w+|.")
WORDS = ("-1", "4294967296", "1e999", "0x", '"', "(", "]", ":", "\n", "null", "{}", "*a", "\\", "é")

fuzzing = settings(
    max_examples=int(os.environ.get("WAVEPROOF_FUZZ_EXAMPLES", 40)),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
places = st.integers(0, 1 << 20)
patches = st.binary(min_size=1, max_size=4) | st.sampled_from([b"\xff" * 8, bytes(8), b"\x80"])
damage = st.lists(st.tuples(places, patches), min_size=1, max_size=4)


@cache
def compiled(mcpu):
    triple = "amdgcn-amd-amdpal" if SOURCES[mcpu].parent.name == "shaders" else None
    return waveproof.compile(SOURCES[mcpu], mcpu=mcpu, mtriple=triple, verify=True)


def damaged(data, edits):
    result = bytearray(data)
    for at, patch in edits:
        at = at * 7919 % len(data)
        result[at : at + len(patch)] = patch
    return bytes(result)


@pytest.mark.parametrize("mcpu", SOURCES)
@seed(1)
@fuzzing
@given(edits=damage)
def test_objects(mcpu, edits):
    binary = damaged(compiled(mcpu).binary, edits)
    for read in (waveproof.read_metadata, waveproof.disassemble, waveproof.check):
        with suppress(waveproof.Error):
            assert read(binary) is not None
    if mcpu == "gfx1030":  # for a shader, no search follows a proof that fails
        with suppress(waveproof.Error):
            assert waveproof.validate(SOURCES[mcpu], binary).kernels


@seed(1)
@fuzzing
@given(damage)
def test_witnesses(edits):
    stored = read_code_object(compiled("gfx1100").binary).witness
    with suppress(waveproof.Error):
        assert isinstance(witness_format.unpack(damaged(stored, edits)), dict)


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx1030"])
@seed(1)
@fuzzing
@given(edits=st.lists(st.tuples(places, places | st.sampled_from(WORDS)), min_size=1, max_size=3))
def test_assembly_with_its_metadata(mcpu, edits):
    tokens = TOKEN.findall(compiled(mcpu).assembly)
    for at, new in edits:
        tokens[at * 7919 % len(tokens)] = new if new in WORDS else tokens[new % len(tokens)]
    with suppress(waveproof.Error):
        assert waveproof.assemble("".join(tokens), mcpu=mcpu, link=True)[:4] == b"\x7fELF"


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1030", "gfx1100"])
@seed(1)
@fuzzing
@given(data=st.binary(min_size=64, max_size=64))
def test_instructions(mcpu, data):
    target = Target(CHIPS[mcpu], CHIPS[mcpu].wave_size)
    for offset in range(len(data)):
        with suppress(waveproof.Error):
            instruction = decode(data, offset, target)
            assert offset + instruction.size <= len(data) and show(instruction, target)
