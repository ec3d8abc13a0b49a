"""The trusted base: which files a proof imports, and how large docs/proof.md says each tier is."""

import json
import re
import subprocess
import sys

import pytest

import waveproof
from support import ROOT, shaders
from support.foreign import llc
from waveproof.specs.llvm.prepare import prepare
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.objects.reader import read_code_object
from waveproof.verify.check.judge import Judge

# Imported, but unable to make a verdict better. docs/proof.md gives the reasons.
OUTSIDE = re.compile(
    r"waveproof/|backend/(__init__|driving)\.py|verify/(search|refute|interpret|sim)/"
    r"|specs/gcn/encoding/(syntax|immediates|encode)\.py|specs/r600/encoding/listing\.py"
)
EVALUATION = "specs/terms/evaluate"  # only the tier `unaided` concludes anything from it
OPTIONAL = re.compile(r"r600|unaided|shader|graphics|\bpal")

KERNEL = """define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x) {
  store i32 %x, ptr addrspace(1) %out
  ret void
}
"""
SHADER = f'target triple = "{shaders.TRIPLE}"\n' + shaders.sample("ps", "gfx1030")
PROVE = """import json, pathlib, sys, waveproof
source, binary = map(pathlib.Path, sys.argv[1:3])
if sys.argv[4] == "core races":
    verdict = waveproof.check_races(source, mcpu=sys.argv[3])
else:
    verdict = waveproof.validate(source, binary, mcpu=sys.argv[3])
files = [each.__file__ for name, each in sys.modules.items() if name.startswith("waveproof")]
print(json.dumps([verdict.status, verdict.tiers, files]))
"""
# For the tiers that its verdict names: the IR, the chip, and whether the object has a witness.
PROOFS = {
    "core gcn": (KERNEL, "gfx1030", True),
    "core r600": (KERNEL, "cypress", True),
    "core gcn pal": (SHADER, "gfx1030", True),
    "core races": (KERNEL, "gfx1030", False),
    "core gcn unaided functions": ("define void @f() {\n ret void\n}", "gfx1030", False),
    "core gcn unaided": (KERNEL, "gfx1030", False),
    "core r600 unaided": (KERNEL, "cypress", False),
}


def trusted_files(folder, tiers):
    text, mcpu, has_witness = PROOFS[tiers]
    (source := folder / "k.ll").write_text(text)
    if "functions" in tiers:
        binary = llc(text, mcpu)
    else:
        binary = waveproof.compile(text, mcpu=mcpu, verify=has_witness).binary
    (compiled := folder / "k.o").write_bytes(binary)
    command = [sys.executable, "-c", PROVE, source, compiled, mcpu, tiers]
    status, named, files = json.loads(subprocess.check_output(command))
    assert (status, named) == ("proved", tiers.split())
    paths = {str((ROOT / each).resolve().relative_to(ROOT.resolve())) for each in files}
    return {
        path
        for path in paths
        if not OUTSIDE.match(path) and ("unaided" in named or not path.startswith(EVALUATION))
    }


@pytest.fixture(scope="module")
def tiers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiers")
    gcn, r600, pal, races, functions, *unaided = (trusted_files(folder, each) for each in PROOFS)
    return {
        "core": gcn & r600,
        "gcn": gcn - r600,
        "r600": r600 - gcn,
        "pal": pal - gcn,
        "races": races - (gcn & r600),
        "functions": functions - unaided[0],
        "unaided": (unaided[0] - gcn) | (unaided[1] - r600 - gcn),
    }


def test_each_tier_has_its_documented_size(tiers):
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+) \|", (ROOT / "docs/proof.md").read_text(), re.M)
    documented = {name: int(size.replace(",", "")) for name, size in rows}
    measured = {
        name: sum(len((ROOT / path).read_text().splitlines()) for path in paths)
        for name, paths in tiers.items()
    }
    assert measured == pytest.approx(documented, rel=0.03)


def test_a_kernel_with_a_witness_imports_no_optional_tier(tiers):
    assert list(filter(OPTIONAL.search, tiers["core"] | tiers["gcn"])) == []


def test_only_the_checker_and_specs_are_trusted(tiers):
    paths = set().union(*tiers.values()) - {"verify/__init__.py"}
    assert [path for path in paths if not path.startswith(("specs/", "verify/check/"))] == []


def test_neither_the_search_nor_the_refuter_makes_a_verdict():
    making = re.compile(r"Verdict|Status\.(PROVED|BOUNDED)|\.conclude\(")
    files = [*(ROOT / "verify/search").rglob("*.py"), *(ROOT / "verify/refute").glob("*.py")]
    assert files
    assert [path.name for path in files if making.search(path.read_text())] == []


@pytest.mark.parametrize("answer", [None, waveproof.Finding(waveproof.Status.PROVED, "", "")])
def test_a_search_that_shows_nothing_proves_nothing(answer):
    code = read_code_object(waveproof.compile(KERNEL, mcpu="gfx1030", verify=False).binary)
    judge = Judge(read_module(KERNEL), code, lambda: prepare(KERNEL, (), "", "k")[0])
    assert judge.verdict("k", lambda goal: answer, lambda: None).status == "unknown"
