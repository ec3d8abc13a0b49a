"""Another compiler's code, which has no witness: proved where it is right, refuted where not."""

import re
import shlex
import subprocess

import pytest
from refine.mutants import HERE

import waveproof
from support import tool
from waveproof._cli import execute

CASES = sorted((HERE.parent / "cases").glob("*.ll"))
# Of the builds that each case names, the last.
MISCOMPILED = [
    pytest.param(path, level, mcpu, id=f"{path.stem}{level}-{mcpu}")
    for path in CASES
    for level, mcpu in re.findall(r"llc-22 (-O\d) (\w+)", path.read_text())[-1:]
]


def llc(text, mcpu="gfx1100", level="-O2"):
    triple = "amdgcn-amd-amdhsa" if mcpu.startswith("gfx") else "r600"
    command = [tool("llc-22"), f"-mtriple={triple}", f"-mcpu={mcpu}", level, "-filetype=obj"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


def kernel(body):
    return f"""
    define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
    entry:
      %t = call i32 @llvm.amdgcn.workitem.id.x()
      %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
      %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
      %x = load i32, ptr addrspace(1) %src
      {body}
      ret void
    }}
    define internal i32 @triple(i32 %x) noinline {{
      %r = mul i32 %x, 3
      ret i32 %r
    }}"""


def stores(computation):
    return kernel(f"{computation}\nstore i32 %r, ptr addrspace(1) %dst")


@pytest.mark.parametrize(("path", "level", "mcpu"), MISCOMPILED)
def test_known_miscompilations_are_refuted(path, level, mcpu):
    verdict = waveproof.validate(path, llc(path.read_text(), mcpu, level), budget=20)
    assert verdict.status == "refuted"
    assert verdict.findings[0].rule == ("fence" if "wait" in path.name else "counterexample")


@pytest.mark.parametrize(
    "computation",
    [
        "%y = lshr i32 %x, %t\n%r = xor i32 %y, 5",
        "%r = call i32 @triple(i32 %x)",
        """%odd = trunc i32 %x to i1
           br i1 %odd, label %then, label %join
         then:
           store i32 0, ptr addrspace(1) %src
           br label %join
         join:
           %r = phi i32 [ %x, %then ], [ 7, %entry ]""",
    ],
    ids=["shift", "call", "branch"],
)
def test_right_code_is_proved(computation):
    assert waveproof.validate(stores(computation), llc(stores(computation))).status == "proved"


def test_a_refutation_replays(tmp_path, capsys):
    binary = llc(stores("%r = ashr i32 %x, 3"))
    finding = waveproof.validate(stores("%r = lshr i32 %x, 3"), binary).findings[0]
    pattern = r"word 0 of argument 1 becomes (\w+), .* by `store i32 %r.* `waveproof (.*)`"
    wrong, command = re.fullmatch(pattern, finding.message).groups()
    (tmp_path / "k.o").write_bytes(binary)
    assert execute(shlex.split(command.replace("OBJECT", str(tmp_path / "k.o")))) == 0
    assert str(int(wrong, 16)) in capsys.readouterr().out


FLOAT = "%f = bitcast i32 %x to float\n{}\n%r = bitcast float %g to i32"


@pytest.mark.parametrize(
    ("ir", "code"),
    [
        # Poison, and what freezing it picks.
        (
            "%y = add nsw i32 %x, 1\n%r = freeze i32 %y",
            "%r = call i32 @llvm.sadd.sat(i32 %x, i32 1)",
        ),
        # The payload of a NaN.
        (FLOAT.format("%g = fmul float %f, 1.0"), "%r = add i32 %x, 0"),
        # The sign of a zero, which the flag leaves open.
        (FLOAT.format("%g = fsub nsz float 0.0, %f"), FLOAT.format("%g = fneg float %f")),
        # Where a variable lies.
        (
            "%p = alloca i32, addrspace(5)\n%r = ptrtoint ptr addrspace(5) %p to i32",
            "%r = add i32 64, 0",
        ),
    ],
    ids=["freeze", "nan", "nsz", "layout"],
)
def test_a_difference_that_the_ir_allows_refutes_nothing(ir, code):
    assert waveproof.validate(stores(ir), llc(stores(code))).status == "unknown"


def test_a_race_refutes_nothing():
    """With one work-item the two agree, and with more they race."""
    ir, code = (kernel(f"store i32 {value}, ptr addrspace(1) %out") for value in ("%t", "0"))
    assert waveproof.validate(ir, llc(code)).status == "unknown"


def test_the_budget_bounds_the_search():
    rounds = "\n".join(
        f"%h{n + 1} = call i32 @llvm.fshl(i32 %h{n}, i32 %x, i32 %t)" for n in range(99)
    )
    text = stores(f"%h0 = add i32 %x, 1\n{rounds}\n%r = add i32 %h99, 1")
    assert "budget" in {
        finding.rule for finding in waveproof.validate(text, llc(text), budget=1).findings
    }
