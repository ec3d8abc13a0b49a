import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import support
import waveproof
from waveproof.specs.objects.reader import read_code_object

CASES = support.CASES
SECOND = "\ndefine amdgpu_kernel void @second(ptr addrspace(1) %p) {\n  ret void\n}\n"


def test_a_proof_changes_nothing_that_is_loaded(saxpy):
    plain = waveproof.compile(saxpy, mcpu="gfx900")
    proved = waveproof.compile(saxpy.encode("utf-16"), mcpu="gfx900", verify=True)
    assert plain.verdict is None and proved.verdict.status == "proved"
    assert plain.assembly == proved.assembly
    after_header = slice(64, None)
    images = [read_code_object(built.binary).image[after_header] for built in (plain, proved)]
    assert images[0] == images[1]
    assert pickle.loads(pickle.dumps(proved)).assembly == proved.assembly


def test_a_proof_is_of_this_ir_only(saxpy):
    binary = waveproof.compile(saxpy, mcpu="gfx1100", verify=True).binary
    assert waveproof.validate(saxpy, binary).status == "proved"
    assert waveproof.validate(saxpy.replace("slt", "sle"), binary).status != "proved"


def test_a_damaged_witness_is_ignored_with_a_note(saxpy):
    binary = waveproof.compile(saxpy, mcpu="gfx1100", verify=True).binary
    verdict = waveproof.validate(saxpy, binary.replace(b"\xa5terms", b"\xa5worms"))
    assert verdict.status != "refuted" and "damaged witness" in verdict.findings[0].message


def test_the_two_sides_must_match(saxpy):
    one, two = (waveproof.compile(ir, mcpu="gfx900").binary for ir in (saxpy, saxpy + SECOND))
    with pytest.raises(waveproof.Error, match="the object has no kernel 'second'"):
        waveproof.validate(saxpy + SECOND, one)
    with pytest.raises(waveproof.Error, match="the IR has no kernel 'second'"):
        waveproof.validate(saxpy, two)
    with pytest.raises(
        waveproof.Error, match="the IR is for gfx1030, but the object is for gfx900"
    ):
        waveproof.validate(saxpy.replace("%n) {", '%n) "target-cpu"="gfx1030" {'), one)


def test_the_ir_may_name_the_chip_and_the_wave_size(saxpy):
    named = saxpy.replace(
        "%n) {", '%n) "target-cpu"="gfx1030" "target-features"="+wavefrontsize64" {'
    )
    metadata = waveproof.read_metadata(waveproof.compile(named).binary)
    assert metadata["amdhsa.target"].endswith("gfx1030")
    assert metadata["amdhsa.kernels"][0][".wavefront_size"] == 64


def test_jobs_give_the_same_code_and_verdict(saxpy):
    alone = waveproof.compile(saxpy + SECOND, mcpu="gfx1100", verify=True)
    shared = waveproof.compile(saxpy + SECOND, mcpu="gfx1100", verify=True, jobs=2)
    assert (shared.binary, shared.verdict) == (alone.binary, alone.verdict)
    assert shared.assembly == alone.assembly


def chain(name, operation, type_="i32"):
    """A kernel whose one term is far deeper than Python's stack."""
    steps = "".join(f"%v{n + 1} = {operation} {type_} %v{n}, %v{n}\n" for n in range(1200))
    return (
        f"define amdgpu_kernel void @{name}(ptr addrspace(1) %p, {type_} %v0) {{\n{steps}"
        f"store {type_} %v1200, ptr addrspace(1) %p\nret void\n}}\n"
    )


def test_jobs_carry_deep_terms_and_refusals():
    text = chain("a", "mul") + chain("b", "fmul", "float")
    alone, shared = (waveproof.compile(text, mcpu="cypress", jobs=jobs) for jobs in (1, 2))
    assert shared.binary == alone.binary
    with pytest.raises(waveproof.Error, match="kernel c: double"):
        waveproof.compile(text + chain("c", "fmul", "double"), mcpu="cypress", jobs=2)


def test_threads_do_not_disturb_each_other(saxpy):
    def job(task):
        source, mcpu = task
        built = waveproof.compile(source, mcpu=mcpu, verify=True)
        x, y = np.arange(64, dtype=np.float32), np.ones(64, np.float32)
        if source is saxpy:
            waveproof.run(built.binary, "saxpy", (64,), (64,), [np.float32(2), x, y, np.int32(9)])
        return built.binary, built.verdict.status, y.tolist()

    sources = (saxpy, CASES / "two_back_edges.ll", CASES / "temporal_sink.ll")
    tasks = [(source, mcpu) for source in sources for mcpu in ("gfx900", "gfx1100")]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(len(tasks)) as pool:
            together = list(pool.map(job, tasks))
    finally:
        sys.setswitchinterval(interval)
    assert together == list(map(job, tasks))


def test_common_slips_are_explained():
    with pytest.raises(waveproof.Error, match=r"pass Path\('k\.ll'\)"):
        waveproof.compile("k.ll", mcpu="gfx900")
    with pytest.raises(waveproof.Error, match="bytes or a Path, not str"):
        waveproof.check("k.hsaco")
    with pytest.raises(waveproof.Error, match="not an ELF"):
        waveproof.read_metadata(b"text")


def test_a_plain_compile_imports_little(saxpy):
    script = (
        "import sys, waveproof; waveproof.compile(sys.argv[1], mcpu='gfx1100');"
        "print({'numpy', 'z3', 'yaml', 'elftools', 'rich', 'hypothesis'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, saxpy]) == b"set()\n"
