"""Both entries of a kernel that preloads its arguments are right, or it is not proved."""

import numpy as np
import pytest

import waveproof
from support.foreign import llc
from waveproof.specs.objects.reader import read_code_object

CASTS = {"i32": "bitcast", "i64": "trunc"}


def summing(types, mark="inreg"):
    """Stores the sum of its integer arguments."""
    parameters = "".join(f", {type} %a{n}" for n, type in enumerate(types))
    sums = "\n".join(
        f"%w{n} = {CASTS.get(type, 'sext')} {type} %a{n} to i32\n%s{n + 1} = add i32 %s{n}, %w{n}"
        for n, (type, *_) in enumerate(map(str.split, types))
    )
    return f"""define amdgpu_kernel void @k(ptr addrspace(1) {mark} %out{parameters}) {{
      %s0 = add i32 0, 0
      {sums}
      store i32 %s{len(types)}, ptr addrspace(1) %out
      ret void
    }}"""


def preloaded_words(binary):
    return read_code_object(binary).kernels["k"].descriptor["user_sgpr_kernarg_preload_length"]


@pytest.mark.parametrize(
    ("types", "words"),
    [
        (["i32 inreg"], 3),
        (["i8 inreg", "i16 inreg", "i32 inreg", "i32", "i32 inreg"], 4),
        (["i32 inreg", *["i64 inreg"] * 7], 13),
    ],
)
def test_leading_arguments_are_preloaded(types, words):
    built = waveproof.compile(summing(types), mcpu="gfx942", verify=True)
    assert (built.verdict.status, preloaded_words(built.binary)) == ("proved", words)
    assert waveproof.check(waveproof.assemble(built.assembly, link=True)).status == "proved"
    values = [np.dtype(f"int{type.split()[0][1:]}").type(3 - n) for n, type in enumerate(types)]
    theirs = llc(summing(types), "gfx942")
    assert preloaded_words(theirs)
    assert waveproof.validate(summing(types), theirs).status == "proved"
    for binary in (built.binary, theirs):
        out = np.zeros(1, np.int32)
        waveproof.run(binary, "k", (1,), (1,), [out, *values])
        assert out[0] == sum(map(int, values))


def test_nothing_is_preloaded_after_an_argument_in_memory():
    text = summing(["i32 inreg"], mark="")
    assert preloaded_words(waveproof.compile(text, mcpu="gfx942").binary) == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("kernarg_preload_offset 0", "kernarg_preload_offset 1"),
        ("kernarg_preload_length 3", "kernarg_preload_length 2"),
        ("s_load_dword s4, s[0:1], 0x8", "s_load_dword s4, s[0:1], 0x4"),
        ("s_waitcnt lgkmcnt(0)", "s_nop 0"),
        ("s_waitcnt lgkmcnt(0)", "s_endpgm"),
        ("\ts_nop 0\n", ""),  # The first entry still works, and the second misses an instruction.
    ],
)
def test_entries_that_differ_are_not_proved(old, new):
    text = summing(["i32 inreg"])
    listing = waveproof.compile(text, mcpu="gfx942").assembly
    assert old in listing
    assert waveproof.validate(text, waveproof.assemble(listing, link=True)).status == "proved"
    changed = waveproof.assemble(listing.replace(old, new, 1), link=True)
    assert waveproof.validate(text, changed).status in ("unknown", "refuted")
