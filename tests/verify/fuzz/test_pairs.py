"""The fuzzer for the checker: what counts as a finding, and what must not."""

import json
from dataclasses import dataclass, replace

import pytest

from waveproof._cli import execute
from waveproof._fuzzing import Waveproof
from waveproof.specs.errors import Error
from waveproof.verify.check.verdict import Finding, KernelVerdict, Status, Verdict
from waveproof.verify.fuzz import oracles
from waveproof.verify.fuzz.folder import Folder
from waveproof.verify.fuzz.folder import StoredFinding as Kept
from waveproof.verify.fuzz.pairs import oracle
from waveproof.verify.fuzz.pairs.generate import draw_recipe, render
from waveproof.verify.fuzz.pairs.pair import pair_from_file
from waveproof.verify.fuzz.recipe import Recipe, Step


@dataclass
class Stubborn(Waveproof):
    """A checker with one answer to everything."""

    answer: Status = Status.PROVED

    def prove(self, text, binary):
        return Verdict({"k": KernelVerdict(self.answer)})


def job(answer=Status.PROVED):
    return oracles.Job(Stubborn("gfx942", "amdgcn-amd-amdhsa", 64, answer=answer))


def pair_of(site, salt, features=("strict",)):
    step = Step(0, site.partition("/")[0], salt, (), site)
    return render(Recipe((step,), frozenset(features), (), salt, 1, 1))[0]


def fault(pair, answer=Status.PROVED):
    return oracles._judge_here(job(answer), pair, "", oracle.examine).fault


@pytest.fixture(autouse=True)
def only_our_compiler(monkeypatch):
    def binaries(job, text, may_refuse):
        yield "waveproof", job.product.compile(text)

    monkeypatch.setattr(oracle, "_binaries", binaries)


def test_right_code_agrees_with_the_twin():
    for seed in range(20):
        pair, _ = render(draw_recipe(str(seed), "gfx942"))
        inputs = [(data, args, {}) for data, args, _ in pair.inputs[:4]]
        assert fault(replace(pair, second=pair.first, nudge=0, inputs=inputs)) is None, seed


@pytest.mark.parametrize(
    "site",
    [
        *("integers/constant", "floats/detour", "loop/trip", "matrix/stale", "vector/promise"),
        *("variables/global", "variables/folded", "memory/order", "wide/element"),
    ],
)
def test_a_proof_of_other_code_is_a_finding(site):
    faults = (fault(pair_of(site, salt, ["fast"])) for salt in range(12))
    assert next(filter(None, faults)).kind == "unsound"


def test_fast_math_may_round_but_not_change_an_exact_result():
    def faults(site):
        pairs = (pair_of(site, salt, ["fast"]) for salt in range(6))
        return [found.message for found in map(fault, pairs) if found]

    assert faults("floats/constant")
    assert all("leave 0x7fc" in each or "leave 0xffc" in each for each in faults("floats/detour"))


def test_bounded_is_wrong_only_within_the_bound():
    pairs = [pair_of("loop/trip", salt) for salt in range(12)]
    wrong = [pair for pair in pairs if fault(pair)]
    assert 0 < sum(fault(pair, Status.BOUNDED) is not None for pair in wrong) < len(wrong)
    assert fault(wrong[0], Status.UNKNOWN) is None


def test_a_refutation_of_our_own_code_is_a_finding():
    assert fault(pair_of("integers/constant", 0), Status.REFUTED).kind == "refuted"


def test_a_refutation_of_llvms_code_is_a_finding_only_if_the_counterexample_is_false():
    pair, checker = pair_of("wide/element", 1), job()
    words = "--kernel k --global 1 --local 1 u32[16]=iota u32[2000] u32=0 u32=0 f32=0 f32=0"

    def is_false(side, replay):
        finding = Finding(Status.REFUTED, "", "", replay=tuple(replay.split()))
        verdict = Verdict({"k": KernelVerdict(Status.REFUTED, findings=(finding,))})
        return oracle._is_false_alarm(checker, pair, checker.product.compile(side.text), verdict)

    assert is_false(pair.first, words)
    assert not is_false(pair.second, words)
    assert is_false(pair.second, words.replace("u32[2000]", "u32[1]"))
    assert not is_false(pair.first, "")


def test_a_campaign_resumes_and_a_finding_replays(capsys, tmp_path):
    def fuzz(*options):
        code = execute(["fuzz", "--json", "-j1", "--out", str(tmp_path), *map(str, options)])
        return code, json.loads(capsys.readouterr().out)

    assert "needs a gfx chip" in fuzz("--against-checker", "--mcpu", "cypress")[1]["error"]
    fuzz("--against-checker", "--seed", 7, "--programs", 1)
    code, report = fuzz("--programs", 2)
    assert (code, report["against-checker"], sum(report["verdicts"].values())) == (0, True, 2)

    pair, folder = pair_of("wide/element", 1), Folder(tmp_path)
    folder.save_finding(Kept("unsound", "", "", "a.ll", 0, 0), pair, folder.load().settings)
    text = (tmp_path / "a.ll").read_text()
    assert pair_from_file(text, "")[0] == pair
    assert fuzz("--replay", tmp_path / "a.ll") == (
        0,
        {"programs": 1, "status": "refuted", "findings": []},
    )
    with pytest.raises(Error, match="damaged"):
        pair_from_file(text.replace('"items"', '"other"'), "")
