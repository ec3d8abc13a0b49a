"""Operations across lanes are compiled, proved, and run as the interpreter has them."""

import pytest

import waveproof
from support.backend_kernels import ITEMS, TARGETS, compile_and_compare, inputs, kernel, outputs

STORE = "\n  store i32 %r, ptr addrspace(1) %dst\n  ret void"
GFX9, RDNA = TARGETS[:2], TARGETS[2:]
WIDE = "%y = zext i32 %x to i64\n%w = mul i64 %y, 81985529216486895\n"
FOLD = "\n%h = lshr i64 %b, 29\n%m = xor i64 %h, %b\n%r = trunc i64 %m to i32"
NEAR = "%n = and i32 %x, 3\n%l = xor i32 %n, %t\n%a = shl i32 %l, 2\n"
FEW = "%n = and i32 %u, 7\n"


def call(name, args, result="%r = call i32"):
    return f"{result} @llvm.amdgcn.{name}({args})"


def dpp(control, rows=15, banks=15, zero=0, old="%t"):
    return call(
        "update.dpp", f"i32 {old}, i32 %x, i32 {control}, i32 {rows}, i32 {banks}, i1 {zero}"
    )


EVERYWHERE = {
    "first": call("readfirstlane", "i32 %x"),
    "first of a scalar": call("readfirstlane", "i32 %u"),
    "first of 64 bits": WIDE + call("readfirstlane.i64", "i64 %w", "%b = call i64") + FOLD,
    "first of a bit": "%c = trunc i32 %x to i1\n"
    + call("readfirstlane.i1", "i1 %c", "%b = call i1")
    + "\n%r = select i1 %b, i32 %t, i32 %x",
    "readlane": FEW + call("readlane", "i32 %x, i32 %n"),
    "readlane by a vector": "%n = and i32 %x, 7\n" + call("readlane", "i32 %x, i32 %n"),
    "writelane": FEW + call("writelane", "i32 %u, i32 %n, i32 %x"),
    "ballot": "%c = trunc i32 %x to i1\n" + call("ballot.i64", "i1 %c", "%b = call i64") + FOLD,
    "icmp": call("icmp.i64.i32", "i32 %x, i32 %u, i32 38", "%b = call i64") + FOLD,
    "mbcnt": call("mbcnt.lo", "i32 %u, i32 %x", "%l = call i32")
    + "\n"
    + call("mbcnt.hi", "i32 %u, i32 %l"),
    "size": call("wavefrontsize", ""),
    "bpermute": NEAR + call("ds.bpermute", "i32 %a, i32 %x"),
    "permute": NEAR + call("ds.permute", "i32 %a, i32 %x"),
    "swizzle": call("ds.swizzle", "i32 %x, i32 4127"),
    "swizzle by fours": call("ds.swizzle", "i32 %x, i32 32795"),
    "quads": dpp(177, zero=1, old="poison"),
    "shift": dpp(273),
    "banks": dpp(0x102, banks=5, zero=1),
    "zero": dpp(0x113, rows=10, old=0),
    "mov.dpp": call("mov.dpp", "i32 %x, i32 321, i32 15, i32 15, i1 0"),
    "sum": call("wave.reduce.add", "i32 %x, i32 0"),
    "difference": call("wave.reduce.sub", "i32 %x, i32 1"),
    "least of 64 bits": WIDE + call("wave.reduce.min.i64", "i64 %w, i32 0", "%b = call i64") + FOLD,
    "greatest float": "%f = uitofp i32 %x to float\n"
    + call("wave.reduce.fmax.f32", "float %f, i32 0", "%g = call float")
    + "\n%r = bitcast float %g to i32",
    "combined atomic": "%p = getelementptr i32, ptr addrspace(1) %in, i32 999\n"
    '%r = atomicrmw add ptr addrspace(1) %p, i32 3 syncscope("agent") monotonic',
    "meet": call("wave.barrier", "", "call void") + "\n%r = add i32 %x, 1",
}
ROWS = "i32 %t, i32 %x, i32 %u, i32 305419896, i1 0, i1 {}"
CASES = {
    **{name: (body, TARGETS) for name, body in EVERYWHERE.items()},
    "broadcast": (dpp(0x142, rows=10), GFX9),
    "wave shift": (dpp(0x138), GFX9),
    "xmask": (dpp(0x165), RDNA),
    "dpp8": (call("mov.dpp8", "i32 %x, i32 1234567"), RDNA),
    "permlane16": (call("permlane16", ROWS.format(0)), RDNA),
    "permlanex16": (call("permlanex16", ROWS.format(1)), RDNA),
}


def in_a_loop(body):
    """Lanes leave the loop in different trips, and some pass the operation by."""
    inner = body.replace("%x", "%own")
    return f"""
  br label %loop
loop:
  %own = phi i32 [ %x, %entry ], [ %next, %latch ]
  %i = phi i32 [ 0, %entry ], [ %more, %latch ]
  %bits = lshr i32 %t, %i
  %skip = and i32 %bits, 8
  %skips = icmp ne i32 %skip, 0
  br i1 %skips, label %latch, label %inner
inner:
{inner}
  br label %latch
latch:
  %got = phi i32 [ %r, %inner ], [ %t, %loop ]
  %next = add i32 %got, %own
  %more = add i32 %i, 1
  %trips = lshr i32 %t, 4
  %again = icmp ule i32 %more, %trips
  br i1 %again, label %loop, label %done
done:
  store i32 %next, ptr addrspace(1) %dst
  ret void"""


@pytest.mark.parametrize(("number", "name"), list(enumerate(CASES)))
def test_an_operation_is_proved_and_runs(number, name):
    body, targets = CASES[name]
    built = compile_and_compare(kernel(body + STORE), *targets[number % len(targets)])
    relies = any("same trip" in each for each in built.verdict.assumptions)
    assert relies == (name not in ("mbcnt", "size"))
    # The lane that is read must take part, and the order of an atomic among waves is open.
    if not name.startswith(("readlane", "combined")):
        compile_and_compare(kernel(in_a_loop(body)), *targets[(number + 2) % len(targets)])


@pytest.mark.parametrize("mattr", [None, "+wavefrontsize64"])
def test_halves_are_swapped_only_in_a_wide_wave(mattr):
    text = kernel(call("permlane64", "i32 %x") + STORE)
    built = waveproof.compile(text, mcpu="gfx1100", mattr=mattr, verify=True)
    assert built.verdict.status == "proved"
    assert ("v_permlane64_b32" in built.assembly) == bool(mattr)


@pytest.mark.parametrize(
    ("use", "mnemonic"),
    [
        ("add i32 %t, %r", "v_add_nc_u32_dpp"),
        ("sub i32 %r, %t", "v_sub_nc_u32_dpp"),
        ("sub i32 %t, %r", "v_mov_b32_dpp"),
        ("shl i32 %t, %r", "v_mov_b32_dpp"),
        ("mul i32 %r, %r", "v_mov_b32_dpp"),
    ],
)
def test_dpp_is_folded_into_a_user_that_takes_it_as_its_first_source(use, mnemonic):
    body = f"{dpp(0x111, zero=1)}\n%s = {use}{STORE.replace('%r', '%s')}"
    assert mnemonic in compile_and_compare(kernel(body)).assembly


@pytest.mark.parametrize("target", [TARGETS[1], TARGETS[3]])
def test_a_scan_in_whole_wave_mode_passes_through_idle_lanes(target):
    lines = ["%on = trunc i32 %x to i1", "br i1 %on, label %scan, label %done", "scan:"]
    lines.append(call("set.inactive", "i32 %x, i32 1", "%s0 = call i32"))
    for n in range(4):
        args = f"i32 0, i32 %s{n}, i32 {0x110 + (1 << n)}, i32 15, i32 15, i1 0"
        lines += [
            call("update.dpp", args, f"%m{n} = call i32"),
            f"%s{n + 1} = add i32 %s{n}, %m{n}",
        ]
    lines += [call("strict.wwm", "i32 %s4") + STORE, "done:", "ret void"]
    words = [int(word) if word & 1 else 1 for word in inputs()[:ITEMS]]
    sums = [sum(words[t & -16 : t + 1]) % 2**32 * int(inputs()[t] & 1) for t in range(ITEMS)]
    assert outputs(compile_and_compare(kernel("\n".join(lines)), *target)).tolist() == sums


def test_whole_wave_mode_is_refused_where_an_idle_lane_has_no_value():
    with pytest.raises(waveproof.Error, match="whole-wave mode is supported only"):
        waveproof.compile(kernel(call("strict.wwm", "i32 %x") + STORE), mcpu="gfx1100")


def test_reductions_and_combined_atomics_have_the_plain_values():
    words = inputs()[:ITEMS].astype(object)
    built = waveproof.compile(kernel(CASES["sum"][0] + STORE), mcpu="gfx1100")
    assert outputs(built).tolist() == [sum(words[t & -32 :][:32]) % 2**32 for t in range(ITEMS)]
    built = waveproof.compile(kernel(CASES["combined atomic"][0] + STORE), mcpu="gfx900")
    assert sorted((outputs(built) - inputs()[999]).tolist()) == list(range(0, 3 * ITEMS, 3))


def test_only_the_lanes_that_take_a_branch_are_counted_in_a_combined_atomic():
    body = """
  %on = trunc i32 %x to i1
  br i1 %on, label %count, label %done
count:
  %p = getelementptr i32, ptr addrspace(1) %in, i32 999
  %r = atomicrmw sub ptr addrspace(1) %p, i32 5 monotonic, !amdgpu.no.remote.memory !{}"""
    built = compile_and_compare(kernel(body + STORE + "\ndone:\n  ret void"), *TARGETS[4])
    assert any("one addition of their sum" in each for each in built.verdict.assumptions)
