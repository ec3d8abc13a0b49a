"""The bits that are claimed of phis, and other things that a search only guesses."""

import pytest

from support.foreign import search, stores
from waveproof.specs.llvm.prepare import prepare
from waveproof.verify.check.refinement.failure import Failure
from waveproof.verify.check.unaided.promises import with_promises
from waveproof.verify.check.unaided.root_bits import checked_bits
from waveproof.verify.search.habits.bits import guess_bits

WORD = 2**32 - 1


def counting(limit="100", step=8):
    return stores(f"""br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %r, %loop ]
      %r = add i32 %i, {step}
      store volatile i32 %i, ptr addrspace(1) %dst
      %again = icmp ult i32 %r, {limit}
      br i1 %again, label %loop, label %done
    done:""")


def counter_of(text):
    kernel = with_promises(prepare(text, (), "", "k")[0], "k")
    (phi,) = (phi for block in kernel.blocks for phi in block.phis)
    return kernel, phi.result


@pytest.mark.parametrize(("limit", "zeros"), [("100", WORD ^ 0x78), ("%x", 7)])
def test_a_counter_keeps_its_low_zeros_and_its_limit(limit, zeros):
    kernel, counter = counter_of(counting(limit))
    assert checked_bits(kernel, guess_bits(kernel, 32), 32)[counter] == (zeros, 0)


@pytest.mark.parametrize("bits", [(15, 0), (0, 8), (WORD ^ 0x38, 0), (1, 1), (1 << 32, 0)])
def test_a_wrong_claim_is_refused(bits):
    kernel, counter = counter_of(counting())
    with pytest.raises(Failure, match="bits that were guessed"):
        checked_bits(kernel, {counter: bits}, 32)


def test_nothing_is_believed_of_a_load():
    kernel, _ = counter_of(counting("%x"))
    loaded = kernel.statements[0].result
    assert loaded not in checked_bits(kernel, {loaded: (1, 0)}, 32)


@pytest.mark.parametrize(("mask", "is_apart"), [(255, True), (511, False)])
def test_accesses_change_places_only_if_their_ranges_are_apart(mask, is_apart):
    cells = f"""%low = and i32 %x, {mask}
      %one = getelementptr i32, ptr addrspace(3) @tile, i32 %low
      %high = getelementptr i32, ptr addrspace(3) @tile, i32 256
    """
    store, load = "store i32 %t, ptr addrspace(3) %one\n", "%r = load i32, ptr addrspace(3) %high\n"
    tile = "\n@tile = internal addrspace(3) global [512 x i32] poison"
    ir, code = (stores(cells + steps) + tile for steps in (store + load, load + store))
    assert (search(ir, code).status == "proved") == is_apart


@pytest.mark.parametrize(("pointer", "status"), [("%dst", "unknown"), ("%src", "proved")])
def test_a_buffer_may_be_called_write_only_if_nothing_reads_it(pointer, status):
    ir = stores(f"%r = load volatile i32, ptr addrspace(1) {pointer}").replace(
        "%out)", "noalias %out)"
    )
    assert search(ir, ir.replace("noalias", "noalias writeonly")).status == status


def test_a_required_size_makes_the_largest_size_moot():
    def sized(largest, required):
        header = f'%out) "amdgpu-flat-work-group-size"="1,{largest}" {required} {{'
        return stores("%r = add i32 %x, 1").replace("%out) {", header)

    required = "!reqd_work_group_size !{i32 64, i32 1, i32 1}"
    assert search(sized(64, required), sized(256, required)).status == "proved"
    assert search(sized(64, required), sized(256, "")).status == "unknown"
    assert search(sized(64, ""), sized(256, required)).status == "unknown"
