"""What of the hooks needs neither Triton nor tinygrad."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

import waveproof
import waveproof.tinygrad
import waveproof.triton
from support import ROOT
from waveproof._cli import execute

SAXPY = """
define amdgpu_kernel void @NAME(ptr addrspace(1) %p, float %a, float %b) {
  %x = load float, ptr addrspace(1) %p
  %product = fmul float %x, %a
  %sum = fadd float %product, %b
  store float %sum, ptr addrspace(1) %p
  ret void
}
"""


def test_the_modules_import_no_host():
    script = "import sys, waveproof.triton, waveproof.tinygrad; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).split()
    assert not {"triton", "tinygrad", "torch"} & set(loaded)


def test_a_host_that_is_missing_or_unknown(monkeypatch):
    for module in (waveproof.triton, waveproof.tinygrad):
        name = module.__name__.partition(".")[2]
        monkeypatch.setitem(sys.modules, name, None)
        with pytest.raises(waveproof.Error, match=rf"install waveproof\[{name}\]"):
            module.install()
    monkeypatch.setitem(sys.modules, "triton", SimpleNamespace(__version__="3.60.1"))
    with pytest.raises(waveproof.Error, match=r"this is triton 3\.60\.1"):
        waveproof.triton.install()


@pytest.mark.parametrize("options", [{"simulate": True}, {"mcpu": "gfx942", "races": True}])
def test_options_that_need_others(options):
    with pytest.raises(waveproof.Error, match="needs"):
        waveproof.triton.install(**options)


def keep(folder, name, fuses=True, compiled=SAXPY):
    """An entry as Triton leaves it, whose code is fused."""
    fused = compiled.replace("NAME", name).replace(" float %x", " contract float %x")
    fused = fused.replace(" float %product", " contract float %product")
    (entry := folder / name.upper()).mkdir(parents=True)
    (entry / f"{name}.hsaco").write_bytes(waveproof.compile(fused, mcpu="gfx942").binary)
    (entry / f"{name}.llir").write_text(SAXPY.replace("NAME", name))
    (entry / f"{name}.json").write_text(json.dumps({"enable_fp_fusion": fuses}))
    return entry


@pytest.fixture
def verify(capsys):
    return lambda *words: (execute(["verify", *map(str, words)]), capsys.readouterr().out)


def test_verify_pairs_each_object_of_a_cache_with_its_ir(cache, verify):
    keep(cache, "right")
    keep(cache, "unfused", fuses=False)
    keep(cache, "wrong", fuses=False, compiled=SAXPY.replace("fadd", "fsub"))
    (keep(cache, "alone") / "alone.llir").unlink()
    (keep(cache, "damaged") / "damaged.llir").write_text("define")
    code, output = verify(cache, "--json")
    statuses = {
        each["name"].split("/")[-1]: each["status"] for each in json.loads(output)["objects"]
    }
    assert code == 1 and statuses == {
        "alone.hsaco": "unknown",
        "damaged.hsaco": "refused",
        "right.hsaco": "proved",
        "unfused.hsaco": "refuted",
        "wrong.hsaco": "refuted",
    }
    code, output = verify(cache, "--kernel", "r*", "--jobs", "2")
    assert code == 0 and output.endswith("1 object: 1 proved\n")
    assert verify(cache, "--kernel", "a*")[0] == 3
    for words in (["--kernel", "none"], ["--report", cache / "out.html"], ["--mcpu", "gfx1100"]):
        assert verify(cache, *words)[0] == 2


def test_verify_takes_some_kernels_of_a_pair(tmp_path, verify):
    source, binary = tmp_path / "two.ll", tmp_path / "two.hsaco"
    source.write_text(SAXPY.replace("NAME", "a") + SAXPY.replace("NAME", "b"))
    binary.write_bytes(waveproof.compile(source, mcpu="gfx942", verify=True).binary)
    code, output = verify(source, binary, "--kernel", "b", "--json")
    assert code == 0 and list(json.loads(output)["kernels"]) == ["b"]
    assert verify(source, binary, "--kernel", "c")[0] == verify(source)[0] == 2
