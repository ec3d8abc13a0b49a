"""For each row of the memory model: the compiler emits it, and the proof fails without it."""

from dataclasses import replace

import pytest

import waveproof
from waveproof.specs.gcn.encoding.decode import decode
from waveproof.specs.gcn.encoding.encode import encode
from waveproof.specs.gcn.isa.instruction import Instruction
from waveproof.specs.objects.reader import read_code_object

GROUP, AGENT = 'syncscope("workgroup")', 'syncscope("agent")'
P, Q, R = (f"ptr addrspace(1) %{name}" for name in "pqr")
STORE, USE = f"store i32 1, {Q}", f"store i32 %x, {R}"
LOCAL_STORE = "store i32 1, ptr addrspace(3) %l"

# Each gives what gfx900, gfx1030 and gfx1100 need: instructions, and then cache bits.
ROWS = {
    "release to the group": (
        f"{STORE}\n{LOCAL_STORE}\nstore atomic i32 2, {P} {GROUP} release, align 4",
        ("s_waitcnt", "s_waitcnt s_waitcnt_vscnt", "s_waitcnt s_waitcnt_vscnt"),
    ),
    "release to the agent": (
        f"{STORE}\nfence {AGENT} release\nstore atomic i32 2, {P} {AGENT} monotonic, align 4",
        ("s_waitcnt", "s_waitcnt_vscnt", "s_waitcnt_vscnt"),
    ),
    "acquire from the group": (
        f"%x = load atomic i32, {P} {GROUP} acquire, align 4\n{STORE}",
        ("", "glc s_waitcnt buffer_gl0_inv", "glc s_waitcnt buffer_gl0_inv"),
    ),
    "acquire from the agent": (
        f"%x = load atomic i32, {P} {AGENT} acquire, align 4\n{STORE}",
        (
            "glc s_waitcnt buffer_wbinvl1_vol",
            "glc dlc s_waitcnt buffer_gl1_inv buffer_gl0_inv",
            "glc s_waitcnt buffer_gl1_inv buffer_gl0_inv",
        ),
    ),
    "barrier": (
        f"{LOCAL_STORE}\nfence {GROUP} release\ncall void @llvm.amdgcn.s.barrier()\n"
        f"fence {GROUP} acquire\n{STORE}",
        ("s_waitcnt s_barrier", *["s_waitcnt s_barrier buffer_gl0_inv"] * 2),
    ),
    "volatile load": (
        f"%x = load volatile i32, {P}\n{STORE}",
        ("glc s_waitcnt", "glc dlc s_waitcnt", "glc dlc s_waitcnt"),
    ),
    "volatile store": (
        f"store volatile i32 2, {P}\n{STORE}",
        ("s_waitcnt", "s_waitcnt_vscnt", "dlc s_waitcnt_vscnt"),
    ),
}
# The same for gfx942, whose `sc0` is `glc` here. System scope needs more there than agent scope.
CDNA_ROWS = {
    "release to the group": "s_waitcnt glc",
    "release to the agent": "buffer_wbl2 buffer_wbl2.sc1 s_waitcnt sc1",
    "acquire from the group": "glc",
    "acquire from the agent": "sc1 s_waitcnt buffer_inv buffer_inv.sc1",
    "barrier": "s_waitcnt s_barrier",
    "volatile load": "glc sc1 s_waitcnt",
    "volatile store": "glc sc1 s_waitcnt",
}
CHIPS = ("gfx900", "gfx1030", "gfx1100")
CACHE_BITS = ("glc", "slc", "dlc", "sc1")


def kernel(body):
    return f"""
    target triple = "amdgcn-amd-amdhsa"
    define amdgpu_kernel void @k({P}, {Q}, {R}, ptr addrspace(3) %l) {{
      {body}
      ret void
    }}
    !0 = !{{i32 1}}"""


def removals(binary):
    """From the first vector access on: each item, and the object without it."""
    code = read_code_object(binary)
    loaded = code.kernels["k"]
    original = code.image[loaded.entry : loaded.entry + loaded.size]
    offset, has_begun = 0, False
    while offset < len(original):
        instruction = decode(original, offset, loaded.target)
        name, modifiers = instruction.name, instruction.modifiers
        has_begun |= name.startswith(("global_", "ds_"))
        prefix = f"{name}." if name.startswith("buffer_") else ""
        edits = {
            prefix + bit: encode(
                replace(instruction, modifiers={**modifiers, bit: 0}), loaded.target
            )
            for bit in CACHE_BITS
            if bit in modifiers
        }
        if has_begun and name.startswith(("s_waitcnt", "s_barrier", "buffer_")):
            edits[name] = encode(Instruction("s_nop", (0,)), loaded.target) * (
                instruction.size // 4
            )
        for item, data in edits.items():
            edited = original[:offset] + data + original[offset + len(data) :]
            yield item, binary.replace(original, edited)
        offset += instruction.size


def demanded(body, mcpu):
    built = waveproof.compile(kernel(body), mcpu=mcpu, verify=True)
    assert built.verdict.status == "proved"
    return {
        item
        for item, binary in removals(built.binary)
        if waveproof.validate(kernel(body), binary).status != "proved"
    }


@pytest.mark.parametrize("mcpu", [*CHIPS, "gfx942"])
@pytest.mark.parametrize("row", ROWS)
def test_each_item_is_emitted_and_demanded(row, mcpu):
    body, needs = ROWS[row]
    wanted = needs[CHIPS.index(mcpu)] if mcpu in CHIPS else CDNA_ROWS[row]
    assert demanded(body, mcpu) == set(wanted.split())


def test_system_scope_needs_both_bits_on_gfx942():
    body = f"{STORE}\n%x = atomicrmw add {P}, i32 1 acq_rel\n{STORE}"
    caches = [name + bit for name in ("buffer_wbl2", "buffer_inv") for bit in ("", ".glc", ".sc1")]
    assert demanded(body, "gfx942") == {*caches, "sc1", "s_waitcnt"}


@pytest.mark.parametrize(
    ("scope", "caches"), [("", "buffer_wbl2 buffer_invl2"), ('syncscope("agent")', "")]
)
def test_only_system_scope_maintains_the_l2_of_gfx90a(scope, caches):
    body = f"{STORE}\n%x = atomicrmw add {P}, i32 1 {scope} acq_rel\n{STORE}"
    assert demanded(body, "gfx90a") == {*caches.split(), "buffer_wbinvl1_vol", "s_waitcnt"}


@pytest.mark.parametrize(
    ("mcpu", "bits"),
    [
        ("gfx942", "slc slc"),
        ("gfx900", "glc slc glc slc"),
        ("gfx1030", "slc glc slc"),
        ("gfx1100", "slc dlc glc slc dlc"),
    ],
)
def test_nontemporal_bits_are_emitted(mcpu, bits):
    """They are only hints, so no check demands them."""
    body = f"{STORE}\n%x = load i32, {P}, !nontemporal !0\n{USE}, !nontemporal !0"
    items = [item for item, _ in removals(waveproof.compile(kernel(body), mcpu=mcpu).binary)]
    assert [item for item in items if item in CACHE_BITS] == bits.split()
