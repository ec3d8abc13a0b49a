import json
import os
import signal
import stat
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import waveproof
from support import spawn, tool
from waveproof import _gcn
from waveproof._cli import _COMMANDS

COMPILE = "compile saxpy.ll --mcpu gfx1100"
RUN = "run saxpy.hsaco --global 4 --local 4"


@pytest.mark.parametrize("name", _COMMANDS)
def test_each_help_has_an_example(cli, name):
    code, out, _ = cli(f"{name} --help")
    assert code == 0 and f"  waveproof {name}".encode() in out


def test_version_and_chips(cli):
    assert cli("--version").text == f"waveproof {waveproof.__version__}\n"
    chips = {row["name"]: row["triple"] for row in json.loads(cli("chips --json").out)["chips"]}
    assert (chips["gfx1100"], chips["cypress"]) == ("amdgcn-amd-amdhsa", "r600--")


def test_compile_prove_again_and_run(cli):
    done = cli(f"{COMPILE} --verify")
    assert done.code == 0 and done.text.startswith("saxpy: proved\n  assumed: ")
    assert "\x1b" not in done.text and not done.err
    verdict = json.loads(cli("verify saxpy.ll saxpy.hsaco --json").out)
    assert verdict["status"] == verdict["kernels"]["saxpy"]["status"] == "proved"
    assert "LLVM's parsing and upgrade" in verdict["assumptions"]
    ran = cli(f"{RUN} f32=2 f32[4]=iota f32[]=1,1,inf,0x3f800000 i32=4 --json")
    assert json.loads(ran.out)["buffers"]["arg2"] == [1, 3, "inf", 7]
    assert json.loads(cli("metadata saxpy.hsaco --json").out)["amdhsa.version"] == [1, 2]
    assert "  - .args:\n" in cli("metadata saxpy.hsaco").text


def test_buffers_from_and_to_files(cli):
    np.save("x.npy", np.float32([5, 6, 7, 8]))
    cli(COMPILE)
    assert cli(f"{RUN} f32=1 x.npy f32[4]=1,2 i32=3 -o out.npz") == (0, b"", "")
    assert np.load("out.npz")["arg2"].tolist() == [6, 8, 8, 2]


@pytest.mark.parametrize("bad", ["2", "f32", "f8=1", "u8=256", "f32[2]=1,2,3", "f32[]", "local=x"])
def test_a_bad_kernel_argument_is_named(cli, bad):
    cli(COMPILE)
    code, _, err = cli(RUN, bad)
    assert code == 2 and err.startswith(f"waveproof: error: bad kernel argument '{bad}'")


def test_the_spellings_of_llc_and_standard_streams(cli, saxpy):
    options = "-mcpu=gfx1030 -mtriple=amdgcn-amd-amdhsa -mattr=+wavefrontsize64 -O3"
    built = waveproof.compile(saxpy, mcpu="gfx1030", mattr="+wavefrontsize64")
    assert cli(f"compile - {options} -filetype=obj", stdin=saxpy.encode()) == (0, built.binary, "")
    assert cli(f"compile saxpy.ll {options} -filetype=asm -o -").text == built.assembly
    assert ".amdhsa_wavefront_size32 0" in built.assembly
    proved = cli(f"compile saxpy.ll {options} -S --verify -o -")
    assert proved.text == built.assembly and "saxpy: proved" in proved.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compile saxpy.ll", "names no chip"),
        ("compile saxpy.ll --mcpu gfx1O30", "did you mean gfx1030?"),
        ("compile saxpy.ll --mcpu cypress", "the triple is amdgcn-amd-amdhsa, but cypress needs"),
        ("compile saxpy.cl --mcpu rv770", "cannot run compute kernels"),
        (f"{COMPILE} --mtriple x86_64-linux", "the triple is x86_64-linux"),
        (f"{COMPILE} --mattr +sse", "the feature '+sse' is not supported"),
        (f"{COMPILE} --disable-pass schedule --disable-pass waits", "'waits' is not an optional"),
        (f"{COMPILE} --print-after nothing", "no stage is named 'nothing'"),
        ("compile saxpy.ll --mcpu gfx900 --mattr +wavefrontsize32", "no wave32"),
        ("compile absent.ll --mcpu gfx900", "cannot read absent.ll"),
        ("compile . --mcpu gfx900", "cannot read ."),
        ("compile saxpy.py --mcpu gfx900", "saxpy.py:1:1: error: "),
    ],
)
def test_a_refusal_is_one_line_and_keeps_the_old_output(cli, line, message):
    Path("out").write_text("old")
    code, out, err = cli(f"{line} -o out")
    assert (code, out, err.count("error:")) == (2, b"", 1) and message in err
    assert err.count("\n") == (3 if err.endswith("^\n") else 1)
    assert Path("out").read_text() == "old"


@pytest.mark.parametrize(
    "line",
    ["verify saxpy.ll", "check", "disasm", "metadata", "run --global 1 --local 1"],
)
def test_a_damaged_object_is_refused(cli, line):
    cli(COMPILE)
    Path("cut.hsaco").write_bytes(Path("saxpy.hsaco").read_bytes()[:-700])
    code, _, err = cli(f"{line} cut.hsaco")
    assert code == 2 and "damaged ELF file" in err and err.count("\n") == 1


def test_json_reports_a_refusal_too(cli):
    code, out, _ = cli("compile absent.ll --json")
    assert code == 2 and "absent.ll" in json.loads(out)["error"]


def test_output_files(cli):
    before = set(os.listdir())
    assert "overwrite the input" in cli(f"{COMPILE} -o ./saxpy.ll").err
    assert "cannot write no/such" in cli(f"{COMPILE} -o no/such").err
    assert cli(f"{COMPILE} -o {os.devnull}").code == 0
    assert stat.S_ISCHR(os.stat(os.devnull).st_mode)
    Path("link").symlink_to("real")
    cli(f"{COMPILE} -o link")
    assert Path("link").is_symlink() and set(os.listdir()) - before == {"link", "real"}


def test_a_refuted_compile_writes_nothing(cli, monkeypatch):
    build = _gcn.build

    def forget_a_wait(*args):
        built = build(*args)
        wait, no_op = bytes.fromhex("f70389bf"), bytes.fromhex("000080bf")
        assert wait in built.binary
        return replace(built, binary=built.binary.replace(wait, no_op))

    monkeypatch.setattr(_gcn, "build", forget_a_wait)
    code, out, _ = cli(f"{COMPILE} --verify --json")
    assert (code, json.loads(out)["status"], Path("saxpy.hsaco").exists()) == (1, "refuted", False)
    with pytest.raises(waveproof.VerificationError, match="refuted: saxpy: ") as raised:
        waveproof.compile(Path("saxpy.ll"), mcpu="gfx1100", verify=True)
    assert raised.value.verdict.status == "refuted"


def test_an_internal_error_has_its_own_exit_code(cli, monkeypatch):
    monkeypatch.delenv("WAVEPROOF_TRACEBACK", raising=False)
    monkeypatch.setattr(_gcn, "build", lambda *args: 1 / 0)
    code, _, err = cli(COMPILE)
    assert code == 4 and "internal error: ZeroDivisionError" in err and "Traceback" not in err


def test_stages_and_statistics(cli):
    _, out, err = cli(f"{COMPILE} --print-after select --time-passes --stats --json")
    assert err.count("*** after") == 1 and "%  schedule\n" in err
    assert json.loads(out)["stats"]["saxpy"]["waves"] == 16
    assert cli(f"{COMPILE} --stats").text.splitlines()[1].startswith("saxpy ")


def test_a_library_is_linked_for_the_compile_and_for_the_proof(cli, saxpy):
    Path("main.ll").write_text(saxpy.replace("llvm.fma.f32", "blend"))
    library = "define float @blend(float %a, float %x, float %y) {\n  ret float %x\n}\n"
    Path("library.bc").write_bytes(
        subprocess.check_output([tool("llvm-as-22")], input=library.encode())
    )
    assert "blend" in cli("compile main.ll --mcpu gfx900").err
    linked = cli("compile main.ll --mcpu gfx900 --link-bitcode library.bc --verify")
    assert linked.code == 0 and "LLVM's linking" in linked.text
    assert cli("verify main.ll main.hsaco --link-bitcode library.bc").code == 0


def test_a_closed_pipe_ends_quietly(cli):
    reader, writer = os.pipe()
    os.close(reader)
    child = spawn("chips", stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (child.communicate()[1], child.returncode) == (b"", 141)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_disk_is_no_internal_error(cli):
    with open("/dev/full", "w") as full:
        child = spawn("chips", stdout=full, stderr=subprocess.PIPE)
    assert (child.communicate()[1].count(b"\n"), child.returncode) == (1, 2)


def test_ctrl_c_ends_quietly(cli):
    os.mkfifo("slow.ll")
    child = spawn(
        "compile slow.ll",
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with open("slow.ll", "w"):  # returns once the child is reading
        child.send_signal(signal.SIGINT)
    assert (child.communicate()[1], child.returncode) == (b"", 130)


def test_another_process_gives_the_same_bytes(cli):
    line = "compile collatz.ll --mcpu gfx1100 --verify -o"
    other = spawn(f"{line} other.hsaco", env=os.environ | {"PYTHONHASHSEED": "7"})
    cli(f"{line} this.hsaco")
    assert other.wait() == 0 and Path("other.hsaco").read_bytes() == Path("this.hsaco").read_bytes()
