"""Faults planted in the bank table are refuted."""

from functools import partial

import pytest

from waveproof.backend.gcn.banks import table
from waveproof.backend.gcn.banks.table import SCC, SGPR, VCC, VGPR
from waveproof.backend.gcn.rules.rule import Unit
from waveproof.verify.proofs import banks, runner
from waveproof.verify.proofs.framework import Proof


def status(prove, *row):
    return runner.attempt(Proof("planted", partial(prove, *row), prove)).status


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("compare.vector", {"result": SCC}),
        ("compare.vector", {"result": SGPR, "numbers": SGPR, "truths": SGPR}),
        ("compare.condition", {"numbers": VGPR}),
        ("compare.condition", {"result": VCC}),
        ("select.scalar", {"truths": SGPR}),
        ("select.vector", {"truths": SCC}),
        ("truth-logic.scalar", {"truths": VCC}),
        ("truth-logic.condition", {"truths": SCC}),
        ("carry.vector", {"unit": Unit.SCALAR}),
        ("logic.scalar", {"result": VGPR}),
        ("float-test.vector", {"unit": Unit.CONDITION}),
        ("insert-words.scalar", {"result": VGPR}),
        ("load.scalar", {"result": VGPR}),
        ("load.vector", {"numbers": SGPR}),
        ("phi.vector", {"truths": VCC}),
        ("branch.scalar", {"truths": VCC}),
        ("branch.vector", {"code": "s_or_saveexec_b{mask} t, a"}),
    ],
)
def test_a_fault_in_a_mapping(name, fault):
    kind = table.KINDS[name.partition(".")[0]]
    (mapping,) = (each for each in kind.mappings if name.endswith(each.name))
    assert status(banks.prove_mapping, kind, mapping) == "proved"
    assert status(banks.prove_mapping, kind, mapping._replace(**fault)) == "refuted"


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("word.VGPR-SGPR", {"needs_uniform": False}),
        ("word.VGPR-SGPR", {"code": "s_mov_b32 d, a"}),
        ("truth.VCC-SCC", {"needs_uniform": False}),
        ("truth.VCC-SCC", {"code": "s_cmp_lg_u32 a, 0"}),  # an inactive lane's bit may be set
        ("truth.SCC-SGPR", {"code": "s_cselect_b{mask} d, 1, 0"}),
        ("truth.SGPR-VCC", {"source": VCC, "destination": SGPR}),
        ("truth.VCC-VGPR", {"code": "v_cndmask_b32 d, 1, 0, a"}),
        ("truth.VGPR-VCC", {"code": "v_cmp_eq_u32 d, 0, a"}),
    ],
)
def test_a_fault_in_a_repair(name, fault):
    (repair,) = (each for each in table.REPAIRS if each.name == name)
    assert status(banks.prove_repair, repair) == "proved"
    assert status(banks.prove_repair, repair._replace(**fault)) == "refuted"


def test_a_kind_with_only_a_scalar_mapping():
    kind = table.KINDS["select"]
    assert status(banks.prove_exists, kind) == "proved"
    assert status(banks.prove_exists, kind._replace(mappings=kind.mappings[:1])) == "refuted"


# A mask in SGPRs could also reach SCC as a lane mask.
NEEDED = [each for each in table.REPAIRS if each.name != "truth.SGPR-SCC"]


@pytest.mark.parametrize("lost", NEEDED, ids=lambda repair: repair.name)
def test_a_repair_that_is_missing(lost, monkeypatch):
    monkeypatch.setattr(table, "REPAIRS", [each for each in table.REPAIRS if each != lost])
    monkeypatch.setattr(table, "route", table.route.__wrapped__)
    assert status(banks.prove_exists, table.KINDS["phi"]) == "refuted"
