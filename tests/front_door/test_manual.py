"""The commands and the Python in the manual and among the examples do what they say."""

import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

import support
from support import tool

ROOT = support.ROOT
PAGES = ["README.md", "examples/README.md", *(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
SET_UP = ("make", "pip")  # CI itself runs `make` and tools/check_install.sh


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def follow(page, cli):
    """Run the page's commands in order, and return all that they print."""
    printed = ""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        program, *words = shlex.split(line, comments=True)
        if any(word.endswith(".cl") for word in words):
            tool("clang-22")
        if program == "waveproof":
            outcome = cli("", *words)
            expected = int(line.partition("# exits ")[2] or 0)
            assert outcome.code == expected, f"{line}\n{outcome.text}{outcome.err}"
            printed += outcome.text
        elif program == "python":
            runpy.run_path(*words)
        elif program not in SET_UP:
            subprocess.run([tool(program), *words], check=True)
    return printed


def test_the_readme(cli):
    Path("examples").symlink_to(".")
    printed = follow("README.md", cli)
    for shown in "".join(blocks("README.md", "text")).splitlines():
        assert shown.removesuffix("...").strip() in printed


def test_the_examples(cli):
    printed = follow("examples/README.md", cli)
    assert "[  0   1   7   8  16  19 111 118]" in printed
    assert f"arg1: [{sum(range(256))}]" in printed
    assert "arg2: [1. 3. 5. 7.]" in printed
    assert "mad24: refuted" in printed and "mad24: proved" in printed


def test_the_worked_proof_shows_the_compilers_own_code(cli):
    assert "sum: proved" in follow("docs/worked-proof.md", cli)
    printed = cli("compile sum.ll --mcpu gfx1030 --print-after read -S -o -")
    (code,), (kernel,) = (blocks("docs/worked-proof.md", kind) for kind in ("asm", "text"))
    lines = [line.partition(";")[0].strip() for line in code.splitlines() if "branch" not in line]
    assert [line for line in lines if f"\t{line}\n" not in printed.text] == []
    assert kernel in printed.err


def test_the_page_of_commands(cli):
    assert "saxpy: proved" in follow("docs/commands.md", cli)


def test_the_page_of_races(cli):
    printed = follow("docs/races.md", cli)
    assert "no race in LDS" in printed and f"arg1: [{sum(range(256))}]" in printed


def test_the_page_of_python(cli):
    (block,) = blocks("docs/python.md", "python")
    exec(block, {})


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", (ROOT / page).read_text())
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


def test_the_page_of_shaders(cli):
    Path("tint.ll").write_text(*blocks("docs/pal.md", "llvm"))
    printed = follow("docs/pal.md", cli)
    for shown in "".join(blocks("docs/pal.md", "text")).splitlines():
        assert shown.removesuffix("...").strip() in printed
    assert re.search(r"^tint( +\d+){5} +[1-9] +[1-9] ", printed, re.M)  # the registers of the note
