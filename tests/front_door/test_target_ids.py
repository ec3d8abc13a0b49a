"""A chip is named by itself or by a target id, and each name means what it does to LLVM."""

import subprocess

import pytest

import waveproof
from support import ROOT, tool
from waveproof.specs.gcn.isa.chips import CHIPS
from waveproof.specs.objects.machines import NAMES, chip_named_by

SAXPY = ROOT / "examples/saxpy.ll"
EMPTY = b"define amdgpu_kernel void @k() { ret void }"


def flags(binary):
    return int.from_bytes(binary[48:52], "little")


def by_llvm(triple, *options):
    command = [tool("llvm-mc-22"), f"-triple={triple}", *options, "-filetype=obj"]
    return subprocess.run(command, input=b"", capture_output=True, check=True).stdout


@pytest.mark.parametrize("mcpu", CHIPS)
def test_the_header_is_llvm_s(mcpu):
    ours = waveproof.assemble("s_endpgm", mcpu=mcpu)
    assert flags(ours) == flags(by_llvm("amdgcn-amd-amdhsa", f"-mcpu={mcpu}"))
    assert chip_named_by(ours) == mcpu


@pytest.mark.parametrize("mcpu", ["turks", "caicos"])
def test_the_header_of_r600_is_named(mcpu):
    command = [tool("llc-22"), "-mtriple=r600", f"-mcpu={mcpu}", "-filetype=obj"]
    assert chip_named_by(subprocess.run(command, input=EMPTY, capture_output=True).stdout) == mcpu


def test_a_target_id_sets_features():
    built = waveproof.compile(SAXPY, mcpu="gfx942:sramecc+:xnack-", verify=True)
    by_features = waveproof.compile(SAXPY, mcpu="gfx942", mattr="+sramecc,-xnack", verify=True)
    assert built.binary == by_features.binary
    assert built.verdict.status == "proved"
    assert waveproof.check(built.binary, mcpu="gfx942:xnack-").status == "proved"
    with pytest.raises(waveproof.Error, match="the object is for gfx942:xnack-, not"):
        waveproof.check(built.binary, mcpu="gfx942:xnack+")


@pytest.mark.parametrize(
    ("mcpu", "mattr", "message"),
    [
        ("gfx942:xnack", None, "is no target id"),
        ("gfx942:xnack+:xnack-", None, "is no target id"),
        ("gfx942:cumode+", None, "is no target id"),
        ("gfx1100:xnack+", None, "gfx1100 has no setting for xnack"),
        ("gfx942:xnack+", "-xnack", "opposite settings of xnack"),
        ("gfx9422", None, "did you mean gfx942"),
    ],
)
def test_a_bad_name(mcpu, mattr, message):
    with pytest.raises(waveproof.Error, match=message):
        waveproof.compile(SAXPY, mcpu=mcpu, mattr=mattr)


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx1010:xnack-", "gfx10-1-generic"])
def test_a_real_chip_gets_no_suggestion(mcpu):
    assert mcpu.partition(":")[0] in NAMES
    with pytest.raises(waveproof.Error, match="is a chip that is not supported") as raised:
        waveproof.compile(SAXPY, mcpu=mcpu)
    assert "did you mean" not in str(raised.value)


@pytest.mark.parametrize(
    "mcpu", ["gfx904", "gfx906", "gfx9-generic", "gfx9-4-generic", "gfx1103", "gfx11-generic"]
)
def test_a_sibling_is_proved(mcpu):
    assert waveproof.compile(SAXPY, mcpu=mcpu, verify=True).verdict.status == "proved"
    binary = waveproof.compile(SAXPY, mcpu=mcpu).binary
    again = waveproof.assemble(waveproof.disassemble(binary))
    assert flags(again) == flags(binary) and waveproof.check(again).status == "proved"


def asking_for_wave_size(attributes):
    return f"""define amdgpu_kernel void @k(ptr addrspace(1) %out) {attributes} {{
      %size = call i32 @llvm.amdgcn.wavefrontsize()
      store i32 %size, ptr addrspace(1) %out
      ret void
    }}"""


def test_a_witness_that_is_ignored_chooses_neither_chip_nor_wave_size():
    ir = asking_for_wave_size('"target-cpu"="gfx1100" "target-features"="+wavefrontsize32"')
    built = waveproof.compile(ir, mcpu="gfx1100", mattr="+wavefrontsize64", verify=True)
    assert waveproof.validate(ir, built.binary).status == "proved"
    damaged = built.binary.replace(b"\xa5terms", b"\xa5worms")
    assert waveproof.validate(ir, damaged).status == "unknown"
    with pytest.raises(waveproof.Error, match="the IR is for gfx1101"):
        waveproof.validate(ir.replace("gfx1100", "gfx1101"), damaged)


def test_another_wave_size_than_the_ir_states_is_never_proved_in_silence():
    binary = waveproof.compile(
        asking_for_wave_size(""), mcpu="gfx1100", mattr="+wavefrontsize64"
    ).binary
    denying = asking_for_wave_size('"target-features"="-wavefrontsize64"')
    assert waveproof.validate(denying, binary).status == "unknown"
    sibling = asking_for_wave_size('"target-cpu"="gfx1101" "target-features"="+wavefrontsize32"')
    verdict = waveproof.validate(sibling, binary, mcpu="gfx1100")
    assert "k is meant to run in waves of 64, against its IR" in verdict.assumptions
