"""Short seeded campaigns, and what they promise about findings, folders and workers."""

import json
import os
import random
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings

import support
from support import planted, tool
from waveproof._cli import execute
from waveproof._fuzzing import Waveproof
from waveproof.specs.errors import Error, Unsupported
from waveproof.specs.ir import intrinsics
from waveproof.specs.llvm.reader import read_module
from waveproof.verify.check.verdict import KernelVerdict, Status, Verdict
from waveproof.verify.child import Died, call_in_child
from waveproof.verify.fuzz import coverage, generate, oracles, trials
from waveproof.verify.fuzz.campaign import Campaign
from waveproof.verify.fuzz.folder import Folder, State
from waveproof.verify.fuzz.llvm import promote_variables
from waveproof.verify.fuzz.program import FuzzProgram, Slot, from_file, to_file
from waveproof.verify.fuzz.recipe import Recipe, Step, smaller
from waveproof.verify.fuzz.writer import KINDS, Writer
from waveproof.verify.interpret.interpreter import interpret

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def fuzz(capsys, tmp_path):
    def run(*options, out="out"):
        code = execute(["fuzz", "--json", "--out", str(tmp_path / out), *map(str, options)])
        return code, json.loads(capsys.readouterr().out)

    return run


@seed(1)
@settings(max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(generate.recipes(generate.GCN_FEATURES, list(coverage.selection_rules())))
def test_programs_and_their_reductions_are_defined(recipe):
    program, pinned = generate.render(recipe)
    assert generate.render(pinned)[0] == program
    for each in (program, generate.render(next(smaller(pinned, 2))[1])[0]):
        kernel = read_module(each.text, track_poison=True).kernels[0]
        outcome = interpret(kernel, (each.items,), (each.group_size,), each.arguments())
        assert not outcome.poison[1].any()


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx1030", "cypress"])
def test_a_short_campaign_finds_nothing(fuzz, mcpu):
    code, report = fuzz("--mcpu", mcpu, "--programs", 4, "--seed", 1, "--jobs", 1)
    assert (code, report["programs"], report["findings"]) == (0, 4, [])
    assert report["verdicts"]["proved"] and report["run_on_host"]
    assert all(len(family["missed"]) < family["total"] for family in report["coverage"].values())


def test_jobs_and_resuming_change_no_program(fuzz):
    whole = fuzz("--programs", 4, "--seed", 2, "--jobs", 2, out="whole")[1]
    fuzz("--programs", 2, "--seed", 2, "--jobs", 1)
    resumed = fuzz("--programs", 4, "--jobs", 1)[1]
    assert [resumed[key] for key in ("coverage", "verdicts", "seed")] == [
        whole[key] for key in ("coverage", "verdicts", "seed")
    ]
    code, report = fuzz("--seed", 3)
    assert code == 2 and "another --seed" in report["error"]


def test_steering_does_not_depend_on_the_order_of_results(tmp_path, monkeypatch):
    job = oracles.Job(Waveproof.of("gfx1100", ""))

    def requests(jobs, *stops):
        asked, state = {}, State({"seed": 1})

        def try_seed(job, seed, rules):
            asked[seed] = rules
            time.sleep(random.random() / 2000)
            return trials.Trial(
                None, None, oracles.Judgement(reached=set(random.Random(seed).sample(rules, 9)))
            )

        monkeypatch.setattr(trials, "try_seed", try_seed)
        folder = Folder(tmp_path / str(jobs))
        for stop in stops:
            with ThreadPoolExecutor(jobs) as executor:
                Campaign(job, state, folder, executor, jobs, False).run(600, stop, lambda _: None)
            state = folder.load()
        return asked

    alone = requests(1, 200)
    assert alone == requests(7, 90, 200)
    assert len(alone) == 200 and alone["1/0"] != alone["1/64"] != alone["1/128"]


def test_unknown_verdicts_are_counted_by_cause(fuzz, monkeypatch):
    def try_seed(job, seed, rules):
        fault = oracles.Defect("unknown", f"paths: too many at {seed[-1]}")
        return trials.Trial(None, None, oracles.Judgement("unknown", fault))

    monkeypatch.setattr(trials, "try_seed", try_seed)
    code, report = fuzz("--programs", 3)
    assert (code, report["unknown_causes"]) == (0, {"paths: too many at": 3})


def test_ctrl_c_loses_no_finding(tmp_path):
    def interrupt(state):
        if state.findings:
            raise KeyboardInterrupt

    job, state = planted.job_for("banks: a wider constant bus"), State({"seed": 1})
    with ThreadPoolExecutor(1) as executor, pytest.raises(KeyboardInterrupt):
        Campaign(job, state, Folder(tmp_path), executor, 1, False).run(600, 20, interrupt)
    (finding,) = Folder(tmp_path).load().findings
    program, notes = from_file((tmp_path / finding.file).read_text(), "")
    assert oracles.judge(job, program).fault.cause == finding.cause
    assert notes["replay"].endswith(finding.file)


def test_llvms_code_is_run_and_checked_and_a_sample_proved(fuzz):
    code, report = fuzz("--mcpu", "gfx1030", "--compiler", "llvm", "--programs", 0)
    assert (code, report["prove-every"]) == (0, 50)
    program, _ = from_file((STORED / "finding.ll").read_text(), "")
    job = oracles.Job(Waveproof.of("gfx1100", ""), "llvm")
    assert oracles.judge(job, program).status == "proved"
    unproved = oracles.judge(job._replace(proves=False), program)
    assert (unproved.status, unproved.fault) == ("", None)


@pytest.mark.parametrize(
    ("compiler", "error", "kind"),
    [
        ("llvm", Unsupported, "unknown"),
        ("llvm", Error, "unsound"),
        ("waveproof", Unsupported, "unsound"),
    ],
)
def test_what_is_not_modelled_is_no_evidence_against_llvm(compiler, error, kind, monkeypatch):
    def stop(*_):
        raise error("it stops")

    monkeypatch.setattr(Waveproof, "run", stop)
    program, _ = from_file((STORED / "finding.ll").read_text(), "")
    job = oracles.Job(Waveproof.of("gfx1100", ""), compiler)
    assert oracles._judge_here(job, program, "").fault.kind == kind


def test_a_folder_never_chooses_the_program_to_run(fuzz):
    assert fuzz("--llc", tool("llc-22"), "--programs", 0)[0] == 0
    assert "pass that option again" in fuzz("--programs", 1)[1]["error"]


def test_every_arithmetic_intrinsic_is_generated():
    rules, found = list(coverage.selection_rules()), set()
    of_some_chips = {"fp8", "half_dots", "all_dots", "cdna4"}
    for features in (generate.GCN_FEATURES | of_some_chips, generate.R600_FEATURES):
        writer = Writer(Recipe((), features, ("i32", "f32"), 0, 1, 1))
        for name, kind in KINDS.items():
            if kind.needs <= features and not kind.bodies:
                for n in range(len(rules) if name == "rule" else 300):
                    writer.pool, writer.is_convergent = [], True
                    writer.write((Step(n, name, n, (), rules[n % len(rules)]),))
        found.update(re.findall(r"@llvm\.([\w.]+)", "\n".join(writer.lines)))
    known = {n for n, row in intrinsics.INTRINSICS.items() if row.form in ("elementwise", "whole")}
    assert known - found == {
        *("annotation", "ptr.annotation", "ssa.copy", "expect.with.probability"),
        *("launder.invariant.group", "strip.invariant.group", "arithmetic.fence"),
        *("is.constant", "objectsize", "amdgcn.ldexp", "amdgcn.div.scale"),
        *("convert.to.fp16", "convert.from.fp16", "get.rounding", "amdgcn.fdot2c.f32.bf16"),
    }


def test_a_planted_fault_is_found_shrunk_and_saved(fuzz, tmp_path):
    finding, _ = planted.hunt("waits: one load short", tmp_path, seed=1, programs=20)
    assert finding.kind in ("mismatch", "refuted") and finding.instructions < 40
    assert Folder(tmp_path).load().findings[0] == finding
    code, report = fuzz("--replay", tmp_path / finding.file)
    assert (code, report["status"]) == (0, "proved")


class Credulous(Waveproof):
    def compile(self, text):
        return super().compile(text.replace(" = add ", " = sub "))

    def prove(self, text, binary):
        return Verdict({"k": KernelVerdict(Status.PROVED)})


def test_wrong_code_that_was_proved_is_the_checkers_fault():
    program, _ = from_file((STORED / "finding.ll").read_text(), "")
    job = oracles.Job(Credulous("gfx1100", "amdgcn-amd-amdhsa", 32))
    assert oracles._judge_here(job, program, "unsound").fault.kind == "unsound"


def test_stored_files_of_version_1_are_read(fuzz):
    assert Folder(STORED).load().programs == 3
    program, notes = from_file((STORED / "finding.ll").read_text(), "")
    assert from_file(to_file(program, notes), "")[0] == program
    assert fuzz("--replay", STORED / "finding.ll")[1]["status"] == "proved"
    assert "damaged" not in fuzz("--replay", __file__)[1]["error"]


@pytest.mark.parametrize(("name", "status"), [("race.ll", "refuted"), ("pair.ll", "proved")])
def test_stored_races_and_pairs_of_version_1_replay(fuzz, name, status):
    report = fuzz("--replay", STORED / name)[1]
    assert (report["status"], report["findings"]) == (status, [])


def test_the_kernels_that_llc_gets_wrong():
    page = (support.ROOT / "docs/llc.md").read_text()
    paths = sorted((support.CASES / "llc").glob("*.ll"))
    assert (
        set(re.findall(r"tests/cases/llc/(\w+\.ll)", page))
        == {path.name for path in paths}
        != set()
    )
    for path in paths:
        program, notes = from_file(path.read_text(), path.name)
        job = oracles.Job(Waveproof.of(json.loads(notes["settings"])["mcpu"], ""))
        judgement = oracles.judge(job, program)
        assert (judgement.status, judgement.fault) == ("proved", None), path.name


def test_outputs_may_differ_only_in_nans_and_loose_slots():
    program = FuzzProgram("", 1, 1, b"", b"", 8, (Slot(0, 4, "f32"), Slot(4, 4, "loose")))
    a, b, c = (
        np.array([words], np.uint32).view(np.uint8)
        for words in ((0x7FC00000, 1), (0xFFC00001, 2), (0x7F800000, 1))
    )
    assert not program.difference(a, b)
    assert "0x7f800000 at byte 0" in program.difference(a, c)
    assert replace(program, slots=()).difference(a, b)


def test_a_crash_or_a_hang_in_the_child_is_a_result():
    with pytest.raises(Died, match="status -6"):
        call_in_child(os.abort, seconds=10)
    with pytest.raises(Died) as raised:
        call_in_child(sum, range(1 << 60), seconds=0.1)
    assert raised.value.hung


def test_a_killed_child_is_replaced():
    first = call_in_child(os.getpid, seconds=10)
    os.kill(first, signal.SIGKILL)
    assert call_in_child(os.getpid, seconds=10) != first


def test_a_variable_that_is_joined_from_pieces_is_defined():
    text = """define amdgpu_kernel void @k(ptr addrspace(1) %out, i8 %a, i8 %b) {
      %low = alloca i16, addrspace(5)
      %high = getelementptr i8, ptr addrspace(5) %low, i32 1
      store i8 %a, ptr addrspace(5) %low
      store i8 %b, ptr addrspace(5) %high
      %both = load i16, ptr addrspace(5) %low
      store i16 %both, ptr addrspace(1) %out
      ret void
    }"""
    promoted = promote_variables(text)
    assert "and i16 0," in promoted and "undef" not in promoted
