"""An `unknown` in the words of the IR, and a report of code that came with no witness."""

import re

import pytest

from support.foreign import kernel, llc, search, stores
from waveproof._cli import execute

CHAIN = "%y = lshr i32 %x, 3\n%z = mul i32 %y, %x\n%r = xor i32 %z, %t"


def lines(ir, compiled):
    (finding,) = search(ir, compiled).findings
    assert finding.status == "unknown"
    return finding.message.splitlines()


def test_the_smallest_part_that_differs_is_named_with_its_line():
    first, line, code, ir, values, shown = lines(
        stores(CHAIN), stores(CHAIN.replace("lshr", "ashr"))
    )
    assert "the data was not shown to be the IR's, for `store i32 %r" in first
    assert line == "it parts from the IR at `%y = lshr i32 %x, 3`"
    assert "%x" in code and "%x" in ir and code.split()[3:] != ir.split()[3:]
    by_code, by_ir, x = (int(each, 16) for each in re.findall(r"0x\w+", values))
    assert by_ir == x >> 3 and by_code == by_ir | 0xE0000000
    assert "up to `%x = load i32" in shown


def test_a_difference_that_no_sample_shows_is_told_from_one_that_does():
    rare = stores("%hit = icmp eq i32 %x, 98765\n%r = select i1 %hit, i32 0, i32 %x")
    assert any(
        "no sample tells them apart" in each for each in lines(stores("%r = add i32 %x, 0"), rare)
    )


def test_what_holds_before_a_loop_is_told():
    text = kernel("""br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %loop ]
      %v = xor i32 %i, %x
      store volatile i32 %v, ptr addrspace(1) %dst
      %next = add i32 %i, 1
      %again = icmp ult i32 %next, %x
      br i1 %again, label %loop, label %done
    done:""")
    found = lines(text, text.replace("xor", "sub"))
    assert "it parts from the IR at `%v = xor i32 %i, %x`" in found
    assert re.match(r"shown so far: every path from block %?entry", found[-1])


@pytest.mark.parametrize("options", [[], ["--timeout", "100"]], ids=["here", "in a worker"])
def test_a_report_links_llcs_code_to_the_ir(options, tmp_path):
    ir, binary, report = (tmp_path / name for name in ("k.ll", "k.o", "k.html"))
    ir.write_text(stores(CHAIN))
    binary.write_bytes(llc(stores(CHAIN)))
    assert execute(["verify", str(ir), str(binary), "--report", str(report), *options]) == 0
    page = report.read_text()
    for statement, instruction in [("%z = mul", "v_mul_lo"), ("store i32 %r", "global_store")]:
        line = re.search(rf'data-lines="(\d+)"><code>\s*{statement}', page)[1]
        assert re.search(rf'data-lines="{line}"><i>\w+</i><code>{instruction}', page)
