"""Each file of cases/ says, in lines of `must: STEP CHIP -> OUTCOMES`, which verdicts are true."""

import re

import pytest

import support
import waveproof
from support.foreign import llc

CASES = [
    pytest.param(path, step, mcpu, outcomes.split(), id=f"{path.stem}-{step}")
    for path in sorted((support.CASES / "verdicts").iterdir())
    for step, mcpu, outcomes in re.findall(r"must: (\w+) (\w+) -> (.*)", path.read_text())
]


def built(path, mcpu):
    if path.suffix == ".s":
        return waveproof.assemble(path, mcpu=mcpu)
    return llc(path.read_text(), mcpu)


def verdict_of(path, step, mcpu):
    if step == "compile":
        return waveproof.compile(path, mcpu=mcpu, verify=True).verdict
    if step == "check":
        return waveproof.check(built(path, mcpu))
    (compiled,) = path.parent.glob(f"{path.stem}.other.*") if step == "other" else [path]
    return waveproof.validate(path, built(compiled, mcpu), budget=50)


@pytest.mark.parametrize(("path", "step", "mcpu", "outcomes"), CASES)
def test_case(path, step, mcpu, outcomes):
    try:
        outcome = verdict_of(path, step, mcpu).status
    except waveproof.VerificationError:
        outcome = "refuted"
    except waveproof.Error:
        outcome = "refused"
    assert outcome in outcomes
