"""No command loses a file, and no state of its streams changes its exit code."""

import os
import stat
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import waveproof

COMPILE = "compile saxpy.ll --mcpu gfx1100"
RUN = "run saxpy.hsaco --global 4 --local 4 f32=1 x.npy f32[4] i32=4"
LIBRARY = "define i32 @f() {\n ret i32 1\n}\n"


def shell(line):
    command = f"{sys.executable} -m waveproof"
    return subprocess.run(line.replace("waveproof", command), shell=True, capture_output=True)


@pytest.mark.parametrize(
    "line",
    [
        f"{COMPILE} --link-bitcode lib.ll -o lib.ll",
        f"{COMPILE} --link-bitcode lib.ll -o new.o --report lib.ll",
        f"{COMPILE} -o linked.ll",
        f"{COMPILE} -o hard.ll",
        f"{COMPILE} -o same --report ./same",
        f"{COMPILE} --report saxpy.hsaco",
        f"{RUN} -o x.npy",
        f"{RUN} -o saxpy.hsaco",
        "verify saxpy.ll saxpy.hsaco --report saxpy.hsaco",
        "disasm saxpy.hsaco -o saxpy.hsaco",
        "asm main.s --mcpu gfx1100 -o part.s",
    ],
)
def test_no_output_overwrites_an_input_or_another_output(cli, line):
    cli(COMPILE)
    Path("lib.ll").write_text(LIBRARY)
    Path("main.s").write_text('.include "part.s"\n')
    Path("part.s").write_text("s_endpgm\n")
    np.save("x.npy", np.zeros(4, "f4"))
    os.symlink("saxpy.ll", "linked.ll")
    os.link("saxpy.ll", "hard.ll")
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    code, _, err = cli(line)
    assert code == 2 and "would overwrite" in err
    assert before == {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_standard_output_by_name_is_appended_to_and_holds_no_verdict(cli):
    Path("log").write_text("earlier\n")
    done = shell(f"{{ waveproof {COMPILE} --verify -S -o /dev/stdout; echo later; }} >> log")
    log = Path("log").read_text()
    assert log.startswith("earlier\n") and log.endswith("later\n") and "s_endpgm" in log
    assert b"saxpy: proved" in done.stderr and "saxpy: proved" not in log


def test_a_pipe_is_written_to(cli, saxpy):
    os.mkfifo("pipe")
    taken = []
    reader = threading.Thread(target=lambda: taken.append(Path("pipe").read_bytes()))
    reader.start()
    assert cli(f"{COMPILE} -o pipe").code == 0
    reader.join()
    assert taken == [waveproof.compile(saxpy, mcpu="gfx1100").binary]
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)


def test_a_replaced_file_keeps_its_mode(cli):
    Path("out.o").touch(0o600)
    cli(f"{COMPILE} -o out.o")
    assert Path("out.o").stat().st_size and stat.S_IMODE(os.stat("out.o").st_mode) == 0o600


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (f"{COMPILE} --verify 2>&-", 0),
        (f"{COMPILE} --verify >&-", 0),
        (f"{COMPILE} -S -o - >&-", 2),
        ("compile - --mcpu gfx1100 <&-", 2),
        (f"{COMPILE} --verify >/dev/full", 2),
        ("compile absent.ll 2>/dev/full", 2),
    ],
)
def test_closed_and_full_streams(cli, line, code):
    assert shell(f"waveproof {line}").returncode == code


@pytest.mark.parametrize("line", [f"{COMPILE} -o loop", "compile loop -o out.o", "check loop"])
def test_a_link_that_loops(cli, line):
    os.symlink("loop", "loop")
    code, _, err = cli(line)
    assert code == 2 and "loop" in err


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (".name: x", ".name: [1]"),
        (".size: 8", ".size: 4294967295"),
        (".size: 8", ".size: -8"),
        (".offset: 8", ".offset: 4294967295"),
        (".value_kind: by_value", ".value_kind: 3"),
    ],
)
def test_damaged_metadata_is_refused(saxpy, old, new):
    listing = waveproof.compile(saxpy, mcpu="gfx1100").assembly
    assert old in listing
    args = [np.float32(1), np.zeros(4, "f4"), np.zeros(4, "f4"), np.int32(4)]
    with pytest.raises(waveproof.Error):
        binary = waveproof.assemble(listing.replace(old, new), link=True)
        waveproof.run(binary, "saxpy", (4,), (4,), args)


@pytest.mark.parametrize(
    "text",
    [
        'define amdgpu_kernel void @"a\\0Ab"() {\n ret void\n}',
        '@"a\\0Ab" = addrspace(1) global i32 1\ndefine amdgpu_kernel void @k() {\n ret void\n}',
    ],
)
def test_a_name_that_a_listing_cannot_hold(cli, text):
    code, _, err = cli("compile - --mcpu gfx1100 -S -o out.s", stdin=text.encode())
    assert code == 2 and "cannot be written in assembly" in err and not Path("out.s").exists()
