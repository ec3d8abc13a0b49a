"""`fuzz` and `prove` on a real Dask scheduler and workers, on loopback."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import distributed

from waveproof._cli import execute


def kill_a_busy_worker(cluster):
    """Its process id, once a task has been lost with it."""
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        for nanny in cluster.workers.values():
            worker = cluster.scheduler.workers.get(nanny.worker_address)
            if worker and worker.processing:
                os.kill(pid := nanny.pid, signal.SIGKILL)
                return pid
        time.sleep(0.02)
    return None


def test_a_cluster_that_loses_a_worker(capsys, tmp_path):
    def report(*words):
        assert execute([*map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    campaign = ("fuzz", "--programs", 4, "--seed", 2, "--out")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        on_cluster = ("--scheduler", cluster.scheduler_address)
        with ThreadPoolExecutor(1) as thread:
            killed = thread.submit(kill_a_busy_worker, cluster)
            spread = report(*campaign, tmp_path / "spread", *on_cluster)
        assert killed.result() not in (None, *(nanny.pid for nanny in cluster.workers.values()))
        proofs = report("prove", "--only", "select/*/add64", *on_cluster)
    alone = report(*campaign, tmp_path / "alone", "--jobs", 1)
    for key in ("programs", "verdicts", "coverage", "findings"):
        assert spread[key] == alone[key]
    assert [result["status"] for result in proofs["results"]] == ["proved", "proved"]


def test_queries_come_back_and_a_campaign_outlives_its_cluster(capsys, tmp_path):
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        on_cluster = ["--scheduler", cluster.scheduler_address]
        queries = tmp_path / "queries"
        proving = ["prove", "--only", "select/*/add64", "--smtlib", str(queries)]
        assert execute([*proving, *on_cluster]) == 0 and list(queries.rglob("*.smt2"))

        def dismiss_the_worker():
            while not any(worker.processing for worker in cluster.scheduler.workers.values()):
                time.sleep(0.02)
            cluster.scale(0)

        with ThreadPoolExecutor(1) as thread:
            thread.submit(dismiss_the_worker)
            execute(["fuzz", "--seconds", "3000", "--out", str(tmp_path / "out"), *on_cluster])
    assert "no workers left" in capsys.readouterr().out
    assert execute(["fuzz", "--programs", "1", "--jobs", "1", "--out", str(tmp_path / "out")]) == 0
