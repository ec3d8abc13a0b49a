"""The validator passes a small function, and fails it after each edit that breaks it."""

import re

import pytest

from support.backend_kernels import tangled
from waveproof.backend.driving import Options
from waveproof.backend.gcn.allocate import allocator
from waveproof.backend.gcn.amdhsa import compile_module
from waveproof.backend.gcn.mir.parser import parse
from waveproof.backend.gcn.mir.validator import InvalidCode, validate
from waveproof.specs.gcn.isa.chips import CHIPS, Target
from waveproof.specs.llvm.reader import read_module

GFX900 = Target(CHIPS["gfx900"], 64)

ALLOCATED = """
function k vgpr_limit:8
  tuple %v0 pinned:0
  tuple %s[4:7] pinned:4
  tuple %s[8:9] mask parked variable
block body0 source:0 lanes:body1,body2 target:head2
  %s[8:9]@8 = s_mov_b64 s[126:127]
  %s10@0 = s_load_b32 %s[4:5]@4, off !early
  %v1@1 = v_add_nc_u32 %s10@0, %v0@0
  s_cbranch_execz 0
block body1 source:1 lanes:body1,body2 target:body1
  %s11@1 = s_mov_b32 0x1
  %v2@2 = v_add_nc_u32 %s11@1, %v1@1
  %v3@3 = v_add_nc_u32 %s10@0, %v2@2
  ds_store_b32 %v0@0, %v3@3
  s_cbranch_execnz 0
block head2
  s[126:127] = s_mov_b64 %s[8:9]@8
block body2 source:2
  ds_store_b32 %v0@0, %v0@0
block end stops
  s_endpgm
"""
SELECTED = re.sub(r"@\d+", "", ALLOCATED)


def check(text):
    validate(*parse(text, GFX900))


def test_the_function_is_valid_before_and_after_allocation():
    check(SELECTED)
    check(ALLOCATED)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("%v0, %v0", "%v0, %v3", "%v3 may be undefined"),
        ("%s11, %v1", "%s11, %v3", "%v3 may be undefined"),
        ("  %s[8:9] = s_mov_b64 s[126:127]\n", "", "%s[89] may be undefined"),
        ("%v0, %v3", "%v0, %s11", "ds_store_b32"),
        ("%v0, %v3", "%v0, %v11", "%v11 is not a part of %s11"),
        ("%s[4:5], off", "%s[7:8], off", "is not a part of"),
        ("%s[4:5], off", "%s[5:6], off", "is not aligned"),
        ("%s[4:5], off", "%s4, off", "s_load_b32"),
        ("%s11, %v1", "%s11, %s10", "constant bus"),
        ("%s11, %v1", "%s11", "expected 3 operands"),
        ("s_mov_b32 0x1", "s_move 0x1", "s_move"),
        ("%s11 = s_mov_b32", "s_mov_b32 %s11,", "it has 1 results"),
        ("s_mov_b32 0x1", "copy %v1", "from a VGPR to an SGPR"),
        ("s_mov_b32 0x1", "copy %s[4:5]", "one word"),
        ("s_cbranch_execz 0", "s_cbranch_execz 0\ns_nop 0", "must end its block"),
        (" target:head2", "", "has a target just if"),
        ("s_cbranch_execz 0", "s_nop 0", "has a target just if"),
        ("s_cbranch_execz 0", "s_branch 0", "fall through a jump"),
        ("source:0 lanes:body1,body2", "source:0 lanes:body1,head2", "only to the body"),
        ("s_endpgm", "s_nop 0", "the wave would run on"),
        ("end stops", "end", "runs off the end"),
        ("ds_store_b32 %v0, %v0", "bundle a after:b\nbundle b after:a", "in a cycle"),
    ],
)
def test_a_fault_before_allocation_is_found(old, new, message):
    assert old in SELECTED
    with pytest.raises(InvalidCode, match=message):
        check(SELECTED.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("%v2@2", "%v2@0", "%v0 was overwritten"),
        ("%v3@3", "%v3@1", "%v1 was overwritten"),  # only the loop's next trip reads it
        ("%s11@1", "%s11@0", "%s10 was overwritten"),
        ("%s11@1", "%s11@9", "%s9 was overwritten"),  # only the wave reads it, and no lane
        ("%s10@0", "%s10@4", "shares a register with a source"),
        ("%v0@0", "%v0@5", "pinned"),
        ("%v3@3", "%v3@8", "beyond the limit"),
        ("%v3@3", "%v3", "has no run of registers"),
        ("%s[8:9]@8", "%s[8:9]@9", "alignment"),
    ],
)
def test_a_fault_of_allocation_is_found(old, new, message):
    assert old in ALLOCATED
    with pytest.raises(InvalidCode, match=message):
        check(ALLOCATED.replace(old, new))


def test_a_faulty_allocator_is_found_in_a_compile(monkeypatch):
    monkeypatch.setattr(allocator, "_is_free", lambda *_: True)
    with pytest.raises(InvalidCode, match=r"overwritten|share"):
        compile_module(read_module(tangled(0)), [GFX900], Options(validates=True))
