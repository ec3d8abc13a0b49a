"""The checker against the compiler: it proves what is right, and no mutant that is wrong."""

from collections import Counter

import pytest

import waveproof
from support.mutants import ACROSS_LANES, SOURCES, campaign


@pytest.mark.parametrize(
    ("mcpu", "mattr"),
    [
        ("gfx900", ""),
        ("gfx942", ""),
        ("gfx1030", ""),
        ("gfx1100", ""),
        ("gfx1100", "+wavefrontsize64"),
    ],
)
def test_every_kernel_is_proved(mcpu, mattr):
    for path in SOURCES:
        verdict = waveproof.compile(path, mcpu=mcpu, mattr=mattr, verify=True).verdict
        assert verdict.status == "proved", (path.name, verdict.findings)


def test_no_mutant_that_misbehaves_is_proved():
    outcomes = list(campaign(200, seed=1))
    assert [each for each in outcomes if each.proved and each.behaviour != "harmless"] == []
    tally = Counter((each.behaviour, each.proved) for each in outcomes)
    assert tally["misbehaves", False] > 100
    # A checker that rejected every change would pass too.
    assert tally["harmless", True] > 10


def test_no_mutant_of_an_operation_across_lanes_that_misbehaves_is_proved():
    for path in ACROSS_LANES:
        assert waveproof.compile(path, mcpu="gfx1100", verify=True).verdict.status == "proved"
    tally = Counter((each.behaviour, each.proved) for each in campaign(60, 1, sources=ACROSS_LANES))
    assert tally["misbehaves", False] > 30 and tally["harmless", True]
    assert not tally["misbehaves", True] and not tally["not run", True]
