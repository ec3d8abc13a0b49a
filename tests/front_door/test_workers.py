"""Workers end with their parent, and one that is lost costs only its own item."""

import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import waveproof
from support import spawn
from support.stand_ins import verdict_or_death
from waveproof import _driver
from waveproof._workers import Workers
from waveproof.verify.child import Died

TWO_KERNELS = "".join(
    f"define amdgpu_kernel void @{name}(ptr addrspace(1) %p) {{\n"
    " store i32 1, ptr addrspace(1) %p\n ret void\n}\n"
    for name in "ab"
)


def children_of(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for task in tasks for child in task.read_text().split()]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def eventually(find):
    for _ in range(1200):
        if found := find():
            return found
        time.sleep(0.05)
    raise AssertionError("it did not happen within a minute")


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="needs Linux's /proc")
def test_workers_end_with_their_parent():
    parent = spawn("prove --jobs 2")
    try:
        workers = eventually(lambda: children_of(parent.pid))
    finally:
        parent.kill()
        parent.wait()
    assert eventually(lambda: not any(map(is_alive, workers)))


def test_a_killed_worker_costs_its_own_task():
    with Workers(1) as workers:
        before = workers.submit(os.getpid).result()
        killed = workers.submit(os.kill, before, signal.SIGKILL)
        after = workers.submit(os.getpid)
        assert isinstance(killed.exception(), Died) and after.result() != before


def test_a_proof_that_loses_its_worker_is_unknown(monkeypatch):
    monkeypatch.setattr(_driver, "_outcome_in_worker", verdict_or_death)
    verdict = waveproof.compile(TWO_KERNELS, mcpu="gfx1100", verify=True, jobs=2).verdict
    assert [kernel.status for kernel in verdict.kernels.values()] == ["unknown", "proved"]
    assert "lost its worker" in verdict.findings[0].message


def status_with_jobs():
    return waveproof.compile(TWO_KERNELS, mcpu="gfx1100", verify=True, jobs=2).verdict.status


def test_jobs_inside_a_process_pool():
    with ProcessPoolExecutor(1) as pool:
        assert pool.submit(status_with_jobs).result() == "proved"


def test_a_proof_that_runs_out_of_time_is_unknown_and_the_object_is_written(cli):
    code, out, _ = cli("compile saxpy.ll --mcpu gfx1100 --verify --timeout 0.001")
    assert code == 3 and b"ran out of time" in out
    assert cli("verify saxpy.ll saxpy.hsaco --timeout 0.001").code == 3
    assert cli("verify saxpy.ll saxpy.hsaco --timeout 600").code == 0
