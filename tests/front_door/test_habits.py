"""What a user of llc and clang would type, and the mistakes that anyone makes."""

import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

import waveproof
from support import spawn

COMPILE = "compile saxpy.ll --mcpu gfx1100"
ENDLESS = """define amdgpu_kernel void @k(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %v = load volatile i32, ptr addrspace(1) %p
  %more = icmp eq i32 %v, 0
  br i1 %more, label %loop, label %done
done:
  ret void
}"""


@pytest.mark.parametrize(
    "flags",
    [
        "-march=amdgcn",
        "-march amdgcn -verify-machineinstrs",
        "-global-isel -global-isel-abort=2",
        "-global-isel=0 -O2",
        "-mattr=+wavefrontsize32,-wavefrontsize64",
        "-mattr=+wavefrontsize32 -mattr=-wavefrontsize64",
        "--amdhsa-code-object-version=6",
    ],
)
def test_flags_of_llc_that_change_nothing(cli, flags):
    plain = cli(f"{COMPILE} -o -")
    given = cli(f"{COMPILE} {flags} -o -")
    assert given.code == 0 and given.out == plain.out


@pytest.mark.parametrize(
    "flag", ["-denormal-fp-math-f32=preserve-sign", "-fp-contract=fast", "-stop-after=isel"]
)
def test_a_flag_that_would_change_the_meaning_is_refused_by_its_whole_name(cli, flag):
    code, _, err = cli(f"{COMPILE} {flag}")
    assert code == 2 and flag.partition("=")[0] in err


def test_a_bare_triple_says_which_os_was_taken(cli):
    code, _, err = cli("compile - -mtriple=amdgcn -mcpu=gfx900 -o k.o", stdin=ENDLESS.encode())
    assert code == 0 and "amdhsa was taken" in err


def test_an_error_shows_its_line_with_a_caret(cli):
    err = cli("compile - --mcpu gfx900", stdin=ENDLESS.replace("%v, 0", "%w, 0").encode()).err
    line, caret = err.splitlines()[-2:]
    assert line[caret.index("^") :].startswith("%w")
    err = cli("asm - --mcpu gfx900 -o k.o", stdin=b"s_nop 0\n  v_mov_b32 v0, bad!\n").err
    line, caret = err.splitlines()[-2:]
    assert "v_mov_b32" in line and caret.index("^") >= line.index("bad")


def test_swapped_arguments_and_c_on_standard_input(cli):
    cli(COMPILE)
    assert "swapped" in cli("verify saxpy.hsaco saxpy.ll").err
    assert ".cl" in cli("compile - --mcpu gfx900", stdin=Path("saxpy.cl").read_bytes()).err


@pytest.mark.parametrize(
    ("place", "wrong"),
    [(0, np.float64(1)), (0, np.int32(1)), (3, np.float32(4)), (1, np.float32(1))],
)
def test_an_argument_of_the_wrong_size_or_kind(saxpy, place, wrong):
    binary = waveproof.compile(saxpy, mcpu="gfx1100").binary
    args = [np.float32(1), np.zeros(4, "f4"), np.zeros(4, "f4"), np.int32(4)]
    args[place] = wrong
    with pytest.raises(waveproof.Error, match="argument"):
        waveproof.run(binary, "saxpy", (4,), (4,), args)


@pytest.mark.parametrize("mcpu", ["gfx1100", "cypress"])
def test_big_endian_arrays_are_taken_by_value(mcpu):
    text = """define amdgpu_kernel void @k(ptr addrspace(1) %p) {
      %v = load i32, ptr addrspace(1) %p
      %w = add i32 %v, 1
      store i32 %w, ptr addrspace(1) %p
      ret void
    }"""
    array = np.array([255], ">i4")
    waveproof.run(waveproof.compile(text, mcpu=mcpu).binary, "k", (1,), (1,), [array], mcpu=mcpu)
    assert array.tolist() == [256]


def test_metadata_has_the_names_of_the_ir_and_is_plain_yaml(cli):
    text = 'define amdgpu_kernel void @no(i32 %true, ptr addrspace(1) %"1.5") {\n ret void\n}'
    cli("compile - --mcpu gfx900 -o k.o", stdin=text.encode())
    (kernel,) = yaml.safe_load(cli("metadata k.o").text)["amdhsa.kernels"]
    assert kernel[".name"] == "no"
    assert [arg[".name"] for arg in kernel[".args"][:2]] == ["true", "1.5"]


def test_the_limit_on_steps(cli):
    cli("compile - --mcpu gfx1100 -o k.o", stdin=ENDLESS.encode())
    code, _, err = cli("run k.o --global 1 --local 1 i32[1] --max-steps 100")
    assert code == 2 and "100" in err
    assert cli("run k.o --global 1 --local 1 i32[1]=1 --max-steps 100").code == 0


def test_long_work_shows_on_a_terminal(cli):
    cli("compile - --mcpu gfx1100 -o k.o", stdin=ENDLESS.encode())
    screen, terminal = pty.openpty()
    line = "run k.o --global 1 --local 1 i32[1]"
    env = {**os.environ, "TERM": "xterm"}
    process = spawn(line, stdout=subprocess.DEVNULL, stderr=terminal, env=env)
    os.close(terminal)
    shown = b""
    try:
        while b", step " not in shown:
            shown += os.read(screen, 4096)
    finally:
        process.kill()
        process.wait()
        os.close(screen)
    assert b"running k" in shown
