"""Where the IR has `undef` or poison the code may have anything, and nowhere else."""

import pytest

from support.foreign import kernel, search, stores


def pair(first, second):
    return kernel(f"""%a = insertelement <2 x i32> {first}, i32 %x, i32 0
      %b = {second}
      store <2 x i32> %b, ptr addrspace(1) %dst""")


KEPT = "bitcast <2 x i32> %a to <2 x i32>"
SATURATED = stores("%r = call i32 @llvm.uadd.sat.i32(i32 %x, i32 %x)")
SEVENS = "<i32 7, i32 7>"


@pytest.mark.parametrize(
    ("ir", "compiled", "status"),
    [
        (pair("poison", KEPT), pair(SEVENS, KEPT), "proved"),
        (pair("poison", KEPT), stores("%r = add i32 %x, 0"), "proved"),
        (pair("poison", KEPT), stores("%r = add i32 %x, 1"), "unknown"),
        (pair(SEVENS, KEPT), stores("%r = add i32 %x, 0"), "unknown"),
        (pair("undef", "insertelement <2 x i32> %a, i32 1, i32 0"), None, "proved"),
        (pair("undef", "and <2 x i32> %a, <i32 1, i32 1>"), pair(SEVENS, KEPT), "unknown"),
        (pair("poison", "freeze <2 x i32> %a"), stores("%r = add i32 %x, 0"), "unknown"),
        (stores("%r = shl nuw i32 %x, 1"), SATURATED, "proved"),
        (stores("%r = shl i32 %x, 1"), SATURATED, "unknown"),
    ],
)
def test_stored_values(ir, compiled, status):
    assert search(ir, compiled or ir).status == status


def test_an_undefined_address_leaves_the_data_to_be_shown():
    ir = kernel("store volatile i32 %x, ptr addrspace(1) undef")
    assert search(ir, ir).status == "proved"
    assert search(ir, ir.replace("volatile i32 %x", "volatile i32 %t")).status == "unknown"
    assert search(ir.replace("undef", "null"), ir.replace("undef", "%dst")).status == "unknown"


def test_stray_bits_in_one_member_excuse_no_other():
    ir = stores("%s = load {i1, i32}, ptr addrspace(1) %in\n%r = extractvalue {i1, i32} %s, 1")
    wrong = stores("""%s = load {i8, i32}, ptr addrspace(1) %in
      %word = extractvalue {i8, i32} %s, 1
      %byte = extractvalue {i8, i32} %s, 0
      %is_bit = icmp ult i8 %byte, 2
      %r = select i1 %is_bit, i32 %word, i32 7""")
    assert (search(ir, ir).status, search(ir, wrong).status) == ("proved", "unknown")
