"""A witness whose choice of banks breaks a rule, or is not the code's, costs the proof."""

from dataclasses import replace

import pytest

import waveproof
from support.backend_kernels import kernel
from waveproof.specs.llvm.reader import read_module
from waveproof.specs.objects.reader import read_code_object
from waveproof.specs.witness.stored import unpack
from waveproof.verify.check.gcn import check_kernel

SOURCE = kernel(
    """
  %c = icmp ult i32 %x, 9
  %half = lshr i32 %u, 1
  %f = uitofp i32 %half to float
  %bits = bitcast float %f to i32
  %r = select i1 %c, i32 %x, i32 %bits
  store i32 %r, ptr addrspace(1) %dst
  ret void
"""
)


@pytest.fixture(scope="module")
def judge():
    code = read_code_object(waveproof.compile(SOURCE, mcpu="gfx1100", verify=True).binary)
    (subject,), (witness,) = read_module(SOURCE).kernels, unpack(code.witness).values()
    return lambda edit: check_kernel(subject, code, replace(witness, banks=edit(witness.banks)))


def test_the_choices_are_counted_and_may_be_absent(judge):
    verdict, older = judge(list), judge(lambda choices: [])
    assert verdict.status == older.status == "proved"
    assert verdict.counts["bank choices"] > 8 and "bank choices" not in older.counts


@pytest.mark.parametrize(
    ("op", "fault", "message"),
    [
        ("ult", {"result": "SCC", "home": "SCC"}, "scalar unit cannot read VGPR"),
        ("ult", {"result": "SCC", "operands": ("SGPR", "SGPR")}, "may differ from lane to lane"),
        ("ult", {"home": "SGPR"}, "may differ from lane to lane"),
        ("ite", {"operands": ("SCC", "VGPR", "VGPR")}, "vector unit cannot read SCC"),
        ("ite", {"operands": ("VCC", "VCC", "VGPR")}, "cannot read"),
        ("ite", {"operands": ("VCC",)}, "a bank for each operand"),
        ("ite", {"home": "VCC"}, "cannot hold 32 bits"),
        ("uitofp", {"result": "SGPR", "operands": ("SGPR",)}, "only the vector unit"),
        ("lshr", {"result": "VGPR", "operands": ("VGPR", "VGPR")}, "does not compute it in VGPR"),
    ],
)
def test_an_unlawful_choice(judge, op, fault, message):
    verdict = judge(lambda all: [c._replace(**fault) if c.term.op == op else c for c in all])
    (finding,) = verdict.findings
    assert (verdict.status, finding.rule) == ("unknown", "banks") and message in finding.message
