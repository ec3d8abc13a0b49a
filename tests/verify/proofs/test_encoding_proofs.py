"""Each encoding proof must fail on a fault of its kind."""

from dataclasses import replace

import pytest

from waveproof.specs.gcn.encoding import decode, formats, layouts, places
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.generations.gfx10 import GFX10
from waveproof.verify.proofs import encoding, runner


@pytest.fixture(autouse=True)
def few_opcodes(monkeypatch):
    monkeypatch.setattr(opcodes, "names", lambda _: ["v_add_f32", "scratch_load_b32", "s_load_b32"])


def status(part):
    (proof,) = (each for each in encoding.proofs() if each.name == f"encoding/gfx10/{part}")
    return runner.attempt(proof).status


@pytest.mark.parametrize("part", ["fields", "operands", "modifiers", "opcodes"])
def test_it_holds(part):
    assert status(part) == "proved"


def test_overlapping_fields(monkeypatch):
    real = layouts.layouts
    monkeypatch.setattr(
        layouts,
        "layouts",
        lambda opcode: [each.change("src1", formats.vgpr(10)) for each in real(opcode)],
    )
    assert status("fields") == "refuted"


def test_a_register_that_decodes_as_another(monkeypatch):
    real = places.code_register
    monkeypatch.setattr(
        places,
        "code_register",
        lambda code, *rest: real(300 if code == 301 else code, *rest),
    )
    try:
        assert status("operands") == "refuted"
    finally:
        for _, layout in encoding._layouts(GFX10):
            for place in layout.places:
                place.operand_of.clear()


def test_a_field_that_loses_a_value(monkeypatch):
    class Lossy(formats.Field):
        def get(self, word):
            return super().get(word) & ~4

    real, lossy = layouts.layouts, {"offset": (Lossy(((0, 5),)), 31)}
    monkeypatch.setattr(
        layouts, "layouts", lambda opcode: [replace(each, modifiers=lossy) for each in real(opcode)]
    )
    assert status("modifiers") == "refuted"


def test_two_layouts_with_the_same_bits(monkeypatch):
    real = decode.trial_order
    monkeypatch.setattr(decode, "trial_order", lambda opcode: real(opcode) * 2)
    assert status("opcodes") == "refuted"
