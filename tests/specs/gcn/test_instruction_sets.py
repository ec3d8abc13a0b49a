"""A new chip or opcode fails closed: whatever it leaves out is an error, and never a guess."""

import re
import subprocess
import sys
from dataclasses import MISSING, fields, replace

import generate_opcodes
import pytest

from waveproof.specs.errors import Error
from waveproof.specs.gcn.isa import opcodes
from waveproof.specs.gcn.isa.chips import CHIPS, ISAS, Chip
from waveproof.specs.gcn.isa.features import Feature
from waveproof.specs.gcn.isa.generations.gfx11 import GFX11
from waveproof.specs.gcn.isa.instruction import SCC, Register
from waveproof.specs.gcn.isa.instruction_set import InstructionSet
from waveproof.specs.gcn.isa.matrix import MATRICES
from waveproof.specs.gcn.isa.traits import Trait
from waveproof.specs.gcn.timing.caches import PLAIN, CachePolicy
from waveproof.specs.gcn.timing.events import COUNTERS

EVERY_ISA = pytest.mark.parametrize("isa", ISAS, ids=lambda isa: isa.name)


@pytest.mark.parametrize("part", [field.name for field in fields(InstructionSet)])
def test_a_part_cannot_be_left_out(part):
    given = {name: value for name, value in vars(GFX11).items() if name != part}
    with pytest.raises(TypeError, match=part):
        InstructionSet(**given)


def test_no_part_of_a_part_has_a_default():
    parts = GFX11.encoding, GFX11.symbols, GFX11.counters, GFX11.barrier, GFX11.memory_model
    assert not any(part._field_defaults for part in (*parts, GFX11.memory_model.agent))
    assert all(field.default is MISSING for field in fields(Chip))


def test_an_instruction_set_without_opcodes_is_an_error_at_import():
    script = """
from dataclasses import replace
from waveproof.specs.gcn.isa import chips
chips.ISAS += (replace(chips.ISAS[0], name="gfx13"),)
import waveproof.specs.gcn.isa.opcodes
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "the opcode tables have no column for gfx13" in done.stderr


def test_a_feature_is_no_string():
    assert CHIPS["gfx1100"].has(Feature.WAVE32)
    with pytest.raises(TypeError):
        CHIPS["gfx1100"].has("wave32")


def test_a_chip_has_the_features_of_its_instruction_set():
    with pytest.raises(Error, match="lacks features"):
        replace(CHIPS["gfx1100"], features=Feature.WAVE32)


@EVERY_ISA
def test_events_raise_counters_that_the_waits_know(isa):
    raised = {counter for counter in isa.counters if isinstance(counter, str)}
    assert {*raised, *isa.counters.waitcnt, *isa.barrier.drained} <= set(COUNTERS)


@EVERY_ISA
def test_a_record_names_only_its_own_instructions(isa):
    levels = isa.memory_model.group, isa.memory_model.agent, isa.memory_model.system
    named = {name for level in levels for name in level.invalidate + level.write_back}
    named |= {name for pair in isa.hazards for name in pair.first.names + pair.then.names}
    assert named | set(isa.barrier.instructions) <= set(opcodes.names(isa))


@pytest.mark.parametrize("isa", [isa for isa in ISAS if isa.has(Feature.ACCUMULATORS)])
def test_each_matrix_instruction_has_wait_states_and_a_layout(isa):
    timed = {name for row in isa.hazards if row.name == "matrix-result" for name in row.first.names}
    assert timed == {name for name in opcodes.names(isa) if opcodes.has_trait(name, Trait.MATRIX)}
    assert timed == {matrix.mnemonic for matrix in MATRICES[isa.name]}


@EVERY_ISA
def test_every_opcode_has_its_traits(isa):
    implicit = Trait.READS_M0 | Trait.READS_M0_EARLY | Trait.ACCUMULATES
    for name in opcodes.names(isa):
        opcode = opcodes.find(name, isa, 64)
        assert opcode.traits | implicit == opcodes.traits_of(name) | implicit, name
        if opcode.format in ("ds", "scratch"):
            assert opcodes.access_size(name) > 0


def test_a_new_opcode_gets_no_traits_from_its_name(monkeypatch):
    known = generate_opcodes.known_traits()
    operands = ["sdst:f32", "ssrc0:f32", "ssrc1:f32"]
    old, new = (
        generate_opcodes.Row(name, "sop2", operands, {"gfx11": "40"}).text(known)
        for name in ("s_add_i32", "s_add_f64")
    )
    assert old.endswith("| writes_scc\n")
    assert new.endswith("| ?\n")

    def added(row):
        name, format, *_, rest = row.split(None, 2 + len(opcodes.COLUMNS))
        monkeypatch.setattr(opcodes, "rows_of", lambda _: {name: (format, "40", rest)})
        return opcodes.find(name, replace(GFX11), 32)

    assert added(old).implicit_writes == (Register("s", SCC),)
    assert added(new.replace("?", "float")).implicit_writes == ()
    for word in ("?", "writes_sc"):
        with pytest.raises(Error, match=f"no traits for s_add_f64: it says '{re.escape(word)}'"):
            added(new.replace("?", word))


def test_cache_policies_are_ordered_by_value():
    device, system = CachePolicy(scope=2), CachePolicy(scope=3)
    assert PLAIN <= device <= system
    assert not system <= device
    assert system.unmet_by({"scope": 1, "glc": 1}) == ["scope"]
    assert not CachePolicy(glc=1, sc1=1) <= {"sc1": 1}
