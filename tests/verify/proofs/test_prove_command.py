"""`waveproof prove`, and its page in the manual."""

import json
import re

import cvc5
import pytest

import support
from waveproof._cli import execute
from waveproof.specs.terms import build as T
from waveproof.verify.check.smt.solver import Undecided, counterexample
from waveproof.verify.proofs import runner
from waveproof.verify.proofs.framework import Proof, Refuted

PAGE = support.ROOT / "docs" / "rules.md"


def prove(capsys, *arguments):
    code = execute(["prove", *arguments])
    return code, "".join(capsys.readouterr())


def test_results_as_json_from_two_processes(capsys):
    code, text = prove(
        capsys, "--only", "select/*/add64", "--only", "lemma/fdiv.fast", "-j2", "--json"
    )
    report = json.loads(text)
    assert (code, report["status"]) == (0, "proved")
    assert [(r["name"], r["status"], r["method"]) for r in report["results"]] == [
        ("lemma/fdiv.fast", "assumed", "assumed"),
        ("select/scalar/add64", "proved", "smt"),
        ("select/vector/add64", "proved", "smt"),
    ]
    assert all(r["seconds"] >= 0 for r in report["results"])


def test_the_summary_counts_a_sample_as_one(capsys):
    code, text = prove(capsys, "--only=banks/sources/s_max_i32", "--only=fold/ite", "-j1")
    rows = {line.split()[0]: line.split()[1:] for line in text.splitlines()}
    counts = dict(zip(rows["family"], map(int, rows["all"]), strict=True))
    assert (code, counts["sampled"], counts["exhaustive"]) == (0, 1, 1)


def test_a_name_that_matches_nothing(capsys):
    code, text = prove(capsys, "--only", "selects/*")
    assert code == 2 and "select/*" in text


@pytest.mark.parametrize(("failure", "expected"), [(Refuted, 1), (Undecided, 3)])
def test_a_failure_has_a_place_and_an_exit_code(failure, expected, capsys, monkeypatch):
    def check(session):
        raise failure("x = 0x1")

    monkeypatch.setitem(runner.catalog(), "select/wrong", Proof("select/wrong", check, check))
    code, text = prove(capsys, "--only", "select/wrong")
    assert code == expected
    assert re.search(r"test_prove_command.py:\d+: select/wrong: ", text) and "x = 0x1" in text


def second_opinion(path):
    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("rlimit", "2000000")
    parser = cvc5.InputParser(solver)
    parser.setFileInput(cvc5.InputLanguage.SMT_LIB_2_6, str(path))
    answer = ""
    while not (command := parser.nextCommand()).isNull():
        answer = command.invoke(solver, parser.getSymbolManager())
    return answer.strip()


def test_cvc5_agrees_with_the_exported_queries(capsys, tmp_path):
    names = [
        "select/vector/bit_select*",
        "select/vector/add64",
        "select/condition/*64",
        "select/rewrite/word.high*",
    ]
    names += ["lemma/mul.offset", "lemma/r600.canonical", "known-bits/xor"]
    code, _ = prove(capsys, *(f"--only={name}" for name in names), "-j1", f"--smtlib={tmp_path}")
    queries = sorted(tmp_path.glob("*.smt2"))
    assert code == 0 and len(queries) >= 20
    assert {
        path.name: answer for path in queries if (answer := second_opinion(path)) != "unsat"
    } == {}


TWO_KERNELS = "".join(
    f"""
define amdgpu_kernel void @k{n}(ptr addrspace(1) %out, i64 %x, i64 %y) {{
  %v = {operation} i64 %x, %y
  store i64 %v, ptr addrspace(1) %out
  ret void
}}"""
    for n, operation in enumerate(("add", "sub"))
)


def test_cvc5_agrees_with_the_queries_of_one_proof(tmp_path):
    source, binary = tmp_path / "k.ll", tmp_path / "k.hsaco"
    source.write_text(TWO_KERNELS)
    compile_ = ["compile", str(source), "--mcpu=gfx1100", "--verify"]
    verify = ["verify", str(source), str(binary)]
    assert execute(compile_) == 0  # this fills the caches
    written = []
    for number, command in enumerate((compile_, verify, [*verify, "--jobs=2"])):
        folder = tmp_path / str(number)
        assert execute([*command, f"--smtlib={folder}"]) == 0
        written.append({path.name: path.read_text() for path in folder.iterdir()})
    assert written[0] == written[1] == written[2]
    answers = {name: second_opinion(tmp_path / "0" / name) for name in written[0]}
    assert list(answers.values()).count("unsat") >= 2
    assert all(name.startswith(f"{answer}.") for name, answer in answers.items())


def test_queries_need_a_folder(tmp_path, capsys):
    source = tmp_path / "k.ll"
    source.write_text(TWO_KERNELS)
    assert execute(["compile", str(source), "--mcpu=gfx1100", f"--smtlib={source}"]) == 2
    assert "cannot create" in capsys.readouterr().err and source.read_text() == TWO_KERNELS


def test_an_answer_does_not_depend_on_earlier_queries():
    x, y, z = (T.var(name, 16) for name in "xyz")
    claim = T.ne(T.add(T.mul(x, y), z), T.xor(T.mul(y, z), 12345))
    first = counterexample(claim, exact=True)
    for n in range(3, 9):
        counterexample(T.ne(T.mul(T.add(z, n), y), T.mul(x, n)), exact=True)
        assert counterexample(claim, exact=True) == first


def test_the_examples_in_the_manual():
    examples = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.M | re.S)
    assert examples
    for example in examples:
        exec(example, {})
