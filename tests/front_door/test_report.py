import html
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support import tool
from support.backend_kernels import kernel
from waveproof._driver import load
from waveproof._report.r600 import why_not_earlier
from waveproof._report.view import pressure
from waveproof.specs.r600.chips import CHIPS
from waveproof.specs.r600.opcodes import OPCODES
from waveproof.specs.r600.program import LITERAL, PREVIOUS_VECTOR, Alu, Group, Source

MARKUP = "</script><img src=x onerror=alert(1)>"
PROBE = """<script>
const litBy = (pane, text) => {
  const lines = [...document.querySelectorAll(pane + " > div")];
  const line = lines.find((e) => e.innerText.includes(text));
  line.dispatchEvent(new MouseEvent("mouseover", { bubbles: true }));
  return [...document.querySelectorAll(".lit code")].map((e) => e.textContent.trim());
};
document.title = JSON.stringify({
  fromIr: litBy(".ir", "%half = "),
  fromCode: litBy(".code", "global_store"),
  heading: document.querySelector("h2").textContent,
  images: document.images.length,
  loaded: performance.getEntriesByType("resource").length,
});
</script>"""


def test_the_page_in_a_browser(cli, tmp_path):
    Path("k.ll").write_text(Path("collatz.ll").read_text().replace("@collatz", f'@"{MARKUP}"'))
    assert cli("compile k.ll --mcpu gfx1100 --verify --report k.html").code == 0
    Path("probed.html").write_text(Path("k.html").read_text() + PROBE)
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    command = [tool("chromium"), "--headless", "--no-first-run", f"--user-data-dir={tmp_path}/user"]
    command += [f"--disable-{feature}" for feature in quiet]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []  # it will not start as root otherwise
    command += ["--dump-dom", (tmp_path / "probed.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seen = json.loads(html.unescape(re.search("<title>(.*)</title>", page)[1]))
    assert [line.split()[0][:9] for line in seen["fromIr"]] == ["%half", "v_lshrrev"]
    assert [line.split()[0] for line in seen["fromCode"]] == ["store", "global_store_b32"]
    assert (seen["heading"], seen["images"], seen["loaded"]) == (f"{MARKUP} proved", 0, 0)


def test_a_fault_is_marked_in_the_code(cli):
    cli("compile saxpy.ll --mcpu gfx1100 -S")
    Path("bad.s").write_text(Path("saxpy.s").read_text().replace("s_waitcnt vmcnt(0)", "s_nop 0"))
    assert cli("asm bad.s --mcpu gfx1100 -o bad.o").code == 0
    assert cli("verify saxpy.ll bad.o --report bad.html").code == 1
    page = Path("bad.html").read_text()
    assert '<div class="finding refuted">' in page
    assert re.search(r'<div class="refuted".*<code>v_fma', page)


def test_pressure_counts_live_registers(cli):
    cli("asm missing_wait.s --mcpu gfx1100 -o twice.o")
    counts = pressure(load(Path("twice.o").read_bytes(), None).view("twice"))
    assert counts == {"VGPRs": [1, 1, 1, 2, 2, 0, 0], "SGPRs": [2, 2, 2, 2, 2, 0, 0]}


def test_vliw_groups_are_drawn_and_linked(cli):
    tool("clang-22")
    assert cli("compile saxpy.cl --mcpu cypress --report saxpy.html").code == 0
    page = Path("saxpy.html").read_text()
    assert page.count('<span class="slot"') + page.count("slot empty") == 5 * page.count('"slots"')
    assert re.search(r'data-lines="\d[^"]*"><i>\w+</i><span class="group">', page)


def alu(name, channel, *sources, register=9):
    return Alu(OPCODES[name], tuple(Source(*s) for s in sources), register, channel, writes=True)


@pytest.mark.parametrize(
    ("instruction", "reason"),
    [
        (alu("MOV", 1, (PREVIOUS_VECTOR, 0)), "needs a result"),
        (alu("MOV", 1, (9, 0)), "writes one of its registers"),
        (alu("MOV", 0, (1, 1), register=8), "x taken"),
        (alu("MOV", 1, (4, 0)), "read port"),
        (alu("MOV", 1, (LITERAL, 0)), "would fit"),
        (alu("MOV", 1, (3, 0)), "would fit"),
    ],
)
def test_why_an_instruction_did_not_fit(instruction, reason):
    earlier = Group([alu("CNDE_INT", 0, (1, 0), (2, 0), (3, 0))])
    group = Group([instruction], [7])
    assert reason in why_not_earlier(instruction, group, earlier, CHIPS["cayman"])


def test_the_page_says_which_banks_were_chosen_and_why(cli):
    body = "  %c = icmp ult i32 %u, 9\n  %r = select i1 %c, i32 %x, i32 3\n"
    Path("k.ll").write_text(kernel(body + "  store i32 %r, ptr addrspace(1) %dst\n  ret void\n"))
    assert cli("compile k.ll --mcpu gfx1100 --verify --report k.html").code == 0
    (row,) = re.findall("<tr><td><code>%c = icmp.*?uses: 1 in VCC", Path("k.html").read_text())
    assert "compare.vector" in row and "vector in VCC for 5 (work 5), over condition" in row
