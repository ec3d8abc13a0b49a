"""`races`, `run --races` and `fuzz --races` on the command line."""

import json
from pathlib import Path

from support import tool
from support.races import EXCHANGE, kernel
from support.stand_ins import BlindToRaces
from waveproof._commands import fuzz
from waveproof._fuzzing import Waveproof


def test_a_refutation_replays_on_the_object_and_is_marked_in_the_report(cli):
    Path("k.ll").write_text(kernel(EXCHANGE.replace("BARRIER", "")))
    outcome = cli("races k.ll --mcpu gfx1100 --json --report k.html")
    (finding,) = json.loads(outcome.text)["kernels"]["k"]["findings"]
    assert outcome.code == 1 and "k.ll:10" in finding["message"]
    assert None not in {finding["address"], finding["other_address"]}
    assert finding["message"].partition("`")[0] in Path("k.html").read_text()
    cli("compile k.ll --mcpu gfx1100")
    assert cli("run k.hsaco", *finding["replay"]).code == 1
    assert cli("run k.hsaco", *finding["replay"][:-1]).code == 0


def test_opencl_gets_its_own_lines(cli):
    tool("clang-22")
    Path("racy.cl").write_text(Path("reduce.cl").read_text().replace("barrier(", "(void)("))
    outcome = cli("races racy.cl --mcpu gfx1100 --local 64")
    assert outcome.code == 1 and "racy.cl:9" in outcome.text


def test_a_size_that_the_kernel_rules_out(cli):
    Path("k.ll").write_text(kernel(EXCHANGE))
    outcome = cli("races k.ll --mcpu gfx1100 --local 64")
    assert outcome.code == 2 and "at least 128" in outcome.err


def test_planted_races_are_found(cli):
    report = json.loads(cli("fuzz --races --programs 6 --seed 1 -j 1 --json").text)
    assert report["findings"] == []
    assert report["verdicts"]["proved"] and report["verdicts"]["refuted"]


def test_a_false_proof_is_a_finding_that_replays(cli, monkeypatch):
    monkeypatch.setattr(fuzz.Waveproof, "of", lambda *_: BlindToRaces("gfx1100", "", 32))
    report = json.loads(cli("fuzz --races --programs 2 --seed 1 -j 1 --json").text)
    assert {finding["kind"] for finding in report["findings"]} == {"unsound"}
    assert cli("fuzz --replay", report["findings"][0]["file"]).code == 1
    monkeypatch.setattr(fuzz.Waveproof, "of", lambda *_: Waveproof("gfx1100", "", 32))
    assert cli("fuzz --replay", report["findings"][0]["file"]).code == 0
